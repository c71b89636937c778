/* Copies between plain arrays and matrices in panels. */
#include "panel.h"

void put_row(panel_matrix target, int64_t row, const float *source, int64_t count)
{
    for (int64_t column = 0; column < count; column += LANES)
        vector_store(panel_cell(target, row, column),
                     vector_load_up_to(source + column, count - column));
}

void take_row(float *target, panel_matrix source, int64_t row, int64_t count)
{
    for (int64_t column = 0; column < count; column += LANES)
        vector_store_up_to(target + column, vector_load(panel_cell(source, row, column)),
                           count - column);
}

/* Once inlined, whole squares have no tests for the edges. */
ALWAYS_INLINE void put_square(float *target, const float *const *sources, int count, int64_t first,
                              int64_t rows)
{
    vector square[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        square[lane] =
            lane < count ? vector_load_up_to(sources[lane] + first, rows) : vector_splat(0);
    vector_transpose(square);
    UNROLL
    for (int row = 0; row < LANES; row++)
        if (row < rows)
            vector_store(target + (first + row) * PANEL_COLUMNS, square[row]);
}

void put_columns(float *target, const float *const *sources, int count, int64_t length)
{
    int64_t first = 0;
    for (; count == LANES && first + LANES <= length; first += LANES)
        put_square(target, sources, LANES, first, LANES);
    for (; first < length; first += LANES)
        put_square(target, sources, count, first, length - first);
}

ALWAYS_INLINE void take_square(float *const *targets, int count, const float *source, int64_t first,
                               int64_t rows)
{
    vector square[LANES];
    UNROLL
    for (int row = 0; row < LANES; row++)
        square[row] =
            row < rows ? vector_load(source + (first + row) * PANEL_COLUMNS) : vector_splat(0);
    vector_transpose(square);
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count)
            vector_store_up_to(targets[lane] + first, square[lane], rows);
}

void take_columns(float *const *targets, int count, const float *source, int64_t length)
{
    int64_t first = 0;
    for (; count == LANES && first + LANES <= length; first += LANES)
        take_square(targets, LANES, source, first, LANES);
    for (; first < length; first += LANES)
        take_square(targets, count, source, first, length - first);
}
