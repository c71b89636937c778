/* One description serves matrix products and convolutions:
 *     y[batch, row, column] = the sum over k of a[batch, row, k] * b[batch, k, column]
 * where each index stands for up to three coordinates. product.cl has the same structs. */
#ifndef KERNELS_PRODUCT_H
#define KERNELS_PRODUCT_H

#include "recipe.h"

enum { COORDINATES = 3 };

/* The values of one index. Coordinate 0 changes fastest. */
typedef struct space {
    int64_t count;
    divisor sizes[COORDINATES - 1];
} space;

static inline space space_of(int64_t inner, int64_t middle, int64_t outer)
{
    return (space){inner * middle * outer,
                   {divisor_of(larger(inner, 1)), divisor_of(larger(middle, 1))}};
}

typedef struct product_shape {
    space batch;
    space rows;
    space columns; /* has one coordinate */
    space depth;   /* may be empty */
} product_shape;

/* An element's offset and its place in an image, or a step in both. */
typedef struct position {
    int64_t offset;
    int32_t y;
    int32_t x;
} position;

/* Images and their padding are smaller than this, so that sums of positions cannot overflow. */
enum { LARGEST_IMAGE = 1 << 28 };

/* a or b, whose lines are its rows or its columns. It is 0 outside its image. */
typedef struct factor {
    position start;
    position lines[COORDINATES];
    position depth[COORDINATES];
    int64_t batch[COORDINATES];
    int32_t height;
    int32_t width;
    /* add_product works these out. */
    int32_t along_depth; /* whether neighbours in memory differ in k, or else in their line */
    int32_t in_quads;    /* whether each four such neighbours are one aligned access */
} factor;

/* The strides of y, or of an operand of the epilogue. */
typedef struct layout {
    int64_t batch[COORDINATES];
    int64_t rows[COORDINATES];
    int64_t column;
} layout;

enum { RESULT, BIAS, RESIDUAL, GATE, LAYOUTS };

typedef struct product {
    singa_dtype dtype;
    singa_function activation;
    product_shape shape;
    factor a;
    factor b;
    int64_t a_column_step; /* not 0 if each column has an `a` of its own */
    layout layouts[LAYOUTS];
    place a_place;
    place b_place;
    place places[LAYOUTS];
} product;

/* How the work is shared out. A task is one split of the depth, for one tile. */
typedef struct tiling {
    int64_t tasks;
    divisor column_tiles;
    divisor row_tiles;
    divisor splits;
    int64_t split_depth;
    int32_t tile_rows;
    int32_t tile_columns;
} tiling;

/* A kernel, and the tiling that suits it. */
typedef struct method {
    enum { DIRECT, BLOCKED, TILED } kind;
    tiling tiles;
    int lanes;   /* the columns that the epilogue takes at once */
    int quads;   /* TILED: a work-item has this many fours of rows, and of columns */
    double cost; /* to compare the methods of one device */
} method;

/* method.c */
enum { TILED_DEPTH = 16, TILED_TABLE = 128, TILED_PADDING = 4 };
enum { BLOCKED_ROWS = 96, BLOCKED_COLUMNS = 128, BLOCKED_STRIP = 6 };
method choose_method(const recipe *plan, const product *work);
bool runs_along_depth(const product *work, const factor *x, const space *lines);
int sum_vector_width(const recipe *plan, singa_dtype dtype);

/* product.c */
void add_product(recipe *plan, const product *work);

/* matmul.c and conv.c */
planner plan_matmul, plan_conv, plan_conv_input_gradient, plan_conv_weight_gradient;

#endif
