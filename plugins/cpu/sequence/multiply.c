/* Products inside other kernels, on the tiles of product/. */
#include "multiply.h"

panels pack_strip(float *destination, int width, source_matrix source)
{
    for (int64_t row = 0; row < source.rows; row += TABLE_LENGTH)
        pack_panels(destination + row * width, width,
                    source.data + row * stride_of(source.row_stride), source.row_stride->offsets,
                    smaller(TABLE_LENGTH, source.rows - row), source.column_stride, source.columns);
    return (panels){destination, width, TILE_COLUMNS};
}

panels pack_matrix(float *destination, source_matrix source)
{
    for (int64_t column = 0; column < source.columns; column += TILE_COLUMNS) {
        source_matrix strip = source;
        strip.data += column * source.column_stride;
        strip.columns = smaller(TILE_COLUMNS, source.columns - column);
        pack_strip(destination + column * source.rows, TILE_COLUMNS, strip);
    }
    return (panels){destination, TILE_COLUMNS, source.rows * TILE_COLUMNS};
}

void multiply_small(const small_product *small)
{
    for (int64_t k = 0; k < small->depth; k += TABLE_LENGTH) {
        for (int64_t row = 0; row < small->rows; row += TABLE_LENGTH) {
            multiply_block(&(tile_block){.rows = smaller(TABLE_LENGTH, small->rows - row),
                                         .columns = small->columns,
                                         .depth = smaller(TABLE_LENGTH, small->depth - k),
                                         .a = small->a + row * stride_of(small->row_stride) +
                                              k * stride_of(small->depth_stride),
                                         .row_offsets = small->row_stride->offsets,
                                         .depth_offsets = small->depth_stride->offsets,
                                         .b = panels_from_row(small->b, k),
                                         .sums = small->sums + row * small->sums_stride,
                                         .sums_stride = small->sums_stride,
                                         .add_sums = small->add || k > 0});
        }
    }
}

/* LANES rows at a time, so that one transposition sums the lanes of all. */
void dot_rows(float *sums, const float *rows, int64_t stride, int64_t count, const float *x,
              int64_t depth)
{
    for (int64_t first = 0; first < count; first += LANES) {
        const float *row[LANES];
        vector parts[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            row[lane] = rows + smaller(first + lane, count - 1) * stride;
            parts[lane] = vector_splat(0);
        }
        int64_t k = 0;
        for (; k + LANES <= depth; k += LANES) {
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] =
                    vector_fma(vector_load(row[lane] + k), vector_load(x + k), parts[lane]);
        }
        if (k < depth) {
            vector last = vector_load_partial(x + k, (int)(depth - k));
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] = vector_fma(vector_load_partial(row[lane] + k, (int)(depth - k)), last,
                                         parts[lane]);
        }
        vector_transpose(parts);
        UNROLL
        for (int lane = 1; lane < LANES; lane++)
            parts[0] += parts[lane];
        vector_store(sums + first, parts[0]);
    }
}
