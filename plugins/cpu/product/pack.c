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

static void pack_values(packing job, cpu_range depths, cpu_range columns)
{
    for (int64_t column = columns.begin; column < columns.end; column++) {
        float *packed = packed_column(&job, column);
        const float *source = job.source + column * job.column_stride;
        for (int64_t k = depths.begin; k < depths.end; k++)
            packed[k * job.width] = source[job.depth_offsets[k]];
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

/* For adjacent depths: LANES columns from `column` on. */
static void pack_transposed(packing job, int64_t column)
{
    float *packed = packed_column(&job, column);
    const float *source = job.source + job.depth_offsets[0] + column * job.column_stride;
    int64_t k = 0;
    for (; k + LANES <= job.depth; k += LANES) {
        vector square[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            square[lane] = vector_load(source + lane * job.column_stride + k);
        vector_transpose(square);
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            vector_store(packed + (k + lane) * job.width, square[lane]);
    }
    if (k < job.depth)
        pack_values(job, (cpu_range){k, job.depth}, (cpu_range){column, column + LANES});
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
    if (whole < columns) {
        float *last = packed_column(&job, whole);
        for (int64_t k = 0; k < depth; k++)
            vector_store(last + k * width, vector_splat(0));
    }
    int64_t column = 0;
    if (width > 1 && depth >= LANES && are_adjacent(depth_offsets, depth))
        for (; column < whole; column += LANES)
            pack_transposed(job, column);
    pack_values(job, (cpu_range){0, depth}, (cpu_range){column, columns});
    return result;
}
