/* The register tiles and the packing that every product and convolution is built from. */
#ifndef SINGA_CPU_TILE_H
#define SINGA_CPU_TILE_H

#include "epilogue.h"

#define multiply_block ISA(multiply_block)
#define pack_panels ISA(pack_panels)

/* A tile's sums fill three quarters of the registers; a row of b and a value of a take the rest. */
#define TILE_VECTORS (VECTOR_REGISTERS / 8)
enum { TILE_ROWS = 6, TILE_COLUMNS = TILE_VECTORS * LANES };

typedef enum tile_method {
    /* Lanes run along the columns. */
    METHOD_TILED,
    /* Lanes run along the depth, for outputs too narrow to fill them. The depth offsets come in
     * runs of LANES adjacent ones, and b's panels are single columns. */
    METHOD_DOTS
} tile_method;

/* A dot product for each column beats a vector of mostly idle lanes, once it is deep enough to pay
 * for summing its lanes. */
static inline bool suits_dots(int64_t columns, int64_t depth)
{
    return 2 * columns <= LANES && depth >= 2 * columns * LANES;
}

static inline int panel_width(tile_method method)
{
    return method == METHOD_DOTS ? 1 : TILE_COLUMNS;
}

static inline const char *method_name(tile_method method)
{
    static const char *const names[] = {"tiled", "dots"};
    return names[method];
}

static inline bool are_adjacent(const int64_t *offsets, int64_t count)
{
    for (int64_t k = 1; k < count; k++)
        if (offsets[k] != offsets[0] + k)
            return false;
    return true;
}

/* A matrix in vertical strips. Rows of a strip are read in whole vectors. */
typedef struct panels {
    const float *data;
    int64_t depth_stride;
    int64_t panel_stride;
} panels;

static inline const float *panel_at(panels b, int64_t column)
{
    return b.data + column / TILE_COLUMNS * b.panel_stride;
}

/* Copies b(k, j) = source[depth_offsets[k] + j * column_stride] into dense panels of `width`
 * columns, which is 1 or a multiple of LANES. Zeros complete the last vector of each row. */
panels pack_panels(float *destination, int width, const float *source, const int64_t *depth_offsets,
                   int64_t depth, int64_t column_stride, int64_t columns);

/* Memory that tiles ask for while they multiply, so that it is in the cache when its turn comes.
 * Each of the next `tiles` goes `step` bytes on for each step of the depth, and starts `advance`
 * bytes after the one before. The addresses need not exist. */
typedef struct fetch_run {
    uintptr_t next;
    int64_t step;
    int64_t advance;
    int64_t tiles;
} fetch_run;
enum { FETCH_RUNS = 2 };

/* r(i, j) = the sum over k of a[row_offsets[i] + depth_offsets[k]] * b(k, j).
 * The two tables let `a` be a matrix of any strides, or the windows of an image. */
typedef struct tile_block {
    tile_method method;
    int64_t rows;
    int64_t columns;
    int64_t depth;
    const float *a;
    const int64_t *row_offsets;
    const int64_t *depth_offsets;
    panels b;
    /* If not NULL, b is in no cache yet, and this is the b of the next block, with equal strides.
     */
    const float *next_b;
    /* NULL, or FETCH_RUNS runs, which the tiles use up in order. */
    fetch_run *fetches;

    /* Carries r from one block of the depth to the next. Its rows are padded to whole vectors. */
    float *sums;
    int64_t sums_stride;
    bool add_sums;

    /* Row i of r goes to row output_rows[i] of the output, or to `sums` if `output` is NULL. */
    const product_output *output;
    const int64_t *output_rows;
    /* If not 0, a tile asks memory for what the epilogue needs this many output rows further on. */
    int64_t rows_ahead;
} tile_block;

void multiply_block(const tile_block *block);

#endif
