/* Copies a block of a matrix into the order in which the register tiles read it. */
#include "tile.h"

/* The processor foresees the rest of a row, but not the rows of other pages. */
enum { PREFETCH_ROWS = 8 };

typedef struct packing {
    float *destination;
    int width;
    const float *source;
    const int64_t *depth_offsets;
    int64_t depth;
    int64_t column_stride;
} packing;

/* Where a column starts. Its values are `width` apart. */
static float *packed_column(const packing *job, int64_t column)
{
    int64_t within = column % job->width;
    return job->destination + (column - within) * job->depth + within;
}

static void pack_values(packing job, int64_t columns)
{
    for (int64_t column = 0; column < columns; column++) {
        float *packed = packed_column(&job, column);
        const float *source = job.source + column * job.column_stride;
        for (int64_t k = 0; k < job.depth; k++)
            packed[k * job.width] = source[job.depth_offsets[k]];
    }
}

/* For whole vectors of columns that share cache lines, as an input gradient's filters have. */
static void pack_gathered(packing job, int64_t columns)
{
    for (int64_t k = 0; k < job.depth; k++) {
        const float *source = job.source + job.depth_offsets[k];
        for (int64_t panel = 0; panel < columns; panel += job.width) {
            float *packed = job.destination + panel * job.depth + k * job.width;
            for (int64_t lane = 0; lane < smaller(job.width, columns - panel); lane += LANES) {
                const float *first = source + (panel + lane) * job.column_stride;
#define COLUMN(number) first[(number)*job.column_stride]
                vector_store(packed + lane, (vector){EACH_LANE(COLUMN)});
#undef COLUMN
            }
        }
    }
}

/* For adjacent columns. */
static void pack_rows(packing job, int64_t columns)
{
    for (int64_t k = 0; k < job.depth; k++) {
        const float *source = job.source + job.depth_offsets[k];
        int64_t packed = k * job.width;
        const float *later =
            job.source + job.depth_offsets[smaller(k + PREFETCH_ROWS, job.depth - 1)];
        int within = 0;
        for (int64_t column = 0; column < columns; column += LANES) {
            vector_store(job.destination + packed + within,
                         vector_load_up_to(source + column, columns - column));
            __builtin_prefetch(later + column);
            within += LANES;
            if (within == job.width) {
                within = 0;
                packed += job.depth * job.width;
            }
        }
    }
}

/* For adjacent depths: a vector of `count` columns from `column` on, and zeros after them. */
ALWAYS_INLINE void pack_transposed(packing job, int64_t column, int count)
{
    float *packed = packed_column(&job, column);
    const float *source = job.source + job.depth_offsets[0] + column * job.column_stride;
    for (int64_t next = 0; next < job.depth; next += LANES) {
        /* The last square overlaps the one before it rather than pass the end. */
        int64_t k = smaller(next, job.depth - LANES);
        vector square[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            square[lane] =
                lane < count ? vector_load(source + lane * job.column_stride + k) : vector_splat(0);
        vector_transpose(square);
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            vector_store(packed + (k + lane) * job.width, square[lane]);
    }
}

panels pack_panels(float *destination, int width, const float *source, const int64_t *depth_offsets,
                   int64_t depth, int64_t column_stride, int64_t columns)
{
    packing job = {destination, width, source, depth_offsets, depth, column_stride};
    panels result = {destination, width, depth * width};
    if (width > 1 && column_stride == 1) {
        pack_rows(job, columns);
        return result;
    }
    int64_t whole = width > 1 ? columns / LANES * LANES : columns;
    if (width > 1 && depth >= LANES && are_adjacent(depth_offsets, depth)) {
        for (int64_t column = 0; column < whole; column += LANES)
            pack_transposed(job, column, LANES);
        if (whole < columns)
            pack_transposed(job, whole, (int)(columns - whole));
        return result;
    }
    if (width > 1 && whole == columns && column_stride < CACHE_LINE / (int64_t)sizeof(float)) {
        pack_gathered(job, columns);
        return result;
    }
    if (whole < columns) {
        float *last = packed_column(&job, whole);
        for (int64_t k = 0; k < depth; k++)
            vector_store(last + k * width, vector_splat(0));
    }
    pack_values(job, columns);
    return result;
}
