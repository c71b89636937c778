/* Products inside other kernels: on operands that the caller packs once and uses many times. */
#ifndef SINGA_CPU_MULTIPLY_H
#define SINGA_CPU_MULTIPLY_H

#include "product/product.h"
#include "sequence.h"

#define pack_strip ISA(pack_strip)
#define pack_matrix ISA(pack_matrix)
#define multiply_small ISA(multiply_small)
#define dot_rows ISA(dot_rows)

/* Longer axes go in blocks of this size, which keep a tile's rows in the first-level cache. */
enum { TABLE_LENGTH = 256 };

/* The multiples of a stride, as the tiles want them. A kernel fills it in when it is prepared. */
typedef struct stride_table {
    int64_t offsets[TABLE_LENGTH];
} stride_table;

static inline void set_stride(stride_table *table, int64_t stride)
{
    fill_offsets(table->offsets, TABLE_LENGTH, stride);
}

static inline int64_t stride_of(const stride_table *table)
{
    return table->offsets[1];
}

/* A matrix to be packed. */
typedef struct source_matrix {
    const float *data;
    int64_t rows;
    int64_t columns;
    const stride_table *row_stride;
    int64_t column_stride;
} source_matrix;

/* Copies into rows of `width` floats, a multiple of LANES. Zeros complete each last vector. */
panels pack_strip(float *destination, int width, source_matrix source);

/* Copies into one strip for each tile's columns, which takes packed_floats. */
panels pack_matrix(float *destination, source_matrix source);

static inline int64_t packed_floats(int64_t rows, int64_t columns)
{
    return rows * round_up(columns, TILE_COLUMNS);
}

static inline panels panels_from_row(panels b, int64_t row)
{
    b.data += row * b.depth_stride;
    return b;
}

/* sums [rows, columns] = a [rows, depth] b, or += with `add`. Rows of sums are whole vectors. */
typedef struct small_product {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    const float *a;
    const stride_table *row_stride;
    const stride_table *depth_stride;
    panels b;
    float *sums;
    int64_t sums_stride;
    bool add;
} small_product;

void multiply_small(const small_product *small);

/* sums[i] = the dot product of x with the row that starts at rows[i * stride]. Nothing is packed,
 * and the sums are stored in whole vectors.
 */
void dot_rows(float *sums, const float *rows, int64_t stride, int64_t count, const float *x,
              int64_t depth);

#endif
