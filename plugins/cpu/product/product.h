/* A float32 matrix product on the calling thread, for any kernel of the plugin. */
#ifndef SINGA_CPU_PRODUCT_H
#define SINGA_CPU_PRODUCT_H

#include "tile.h"
#include "work.h"

#define product_choose ISA(product_choose)
#define product_choose_packed ISA(product_choose_packed)
#define product_multiply ISA(product_multiply)
#define block_columns ISA(block_columns)

/* The most rows whose sums wait in scratch memory. Packing b again for so many costs about 1%. */
enum { ROW_BLOCK = 1032 };

/* a [rows, depth] times b [depth, columns]. No size is 0. */
typedef struct product {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    matrix a;
    matrix b;
    /* NULL, or b as pack_weights leaves it. Only for a plan from product_choose_packed. */
    const float *packed_b;
    product_output output;
} product;

static inline product product_part(product whole, cpu_range rows, cpu_range columns)
{
    return (product){.rows = rows.end - rows.begin,
                     .columns = columns.end - columns.begin,
                     .depth = whole.depth,
                     .a = matrix_from(whole.a, rows.begin, 0),
                     .b = matrix_from(whole.b, 0, columns.begin),
                     .packed_b =
                         whole.packed_b ? whole.packed_b + columns.begin * whole.depth : NULL,
                     .output = output_from(whole.output, rows.begin, columns.begin)};
}

typedef struct product_plan {
    tile_method method;
    bool transpose; /* compute the transposed output, with a and b in each other's role */
    bool turn_sums; /* the output's rows are adjacent, so it is stored from the sums' transpose */
    bool pack_a;
    bool pack_b;
    int64_t row_block;
    int64_t column_block;
    int64_t depth_block;
    workspace_size space;
} product_plan;

/* Reads only sizes and strides. The order of summation depends on those of a and b alone. */
product_plan product_choose(const cpu_device *device, product whole);

/* The same for a product that will have `packed_b`, with the same order of summation. */
product_plan product_choose_packed(const cpu_device *device, product whole);

/* `piece` has the strides of the planned product, and is no larger. `space` has the plan's size. */
void product_multiply(const product_plan *plan, product piece, const workspace *space);

/* How many columns of b to pack at once, so that they stay in the second-level cache. */
int64_t block_columns(const cpu_device *device, int64_t columns, int64_t depth);

#endif
