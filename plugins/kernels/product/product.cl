/* What the product's kernels share: product.h's structs, tasks, and the epilogue. */
typedef element_value number;

/* A GPU needs everything inlined, to keep structs in registers. Compilers for CPUs take seconds
 * over such a kernel, and gain nothing. */
#if defined __OPENCL_VERSION__ && (CPU_STYLE || defined __x86_64__ || defined __aarch64__)
#define ROUTINE OUTLINED
#define UNROLL_DEPTH ROLLED
#else
#define ROUTINE INLINE
#define UNROLL_DEPTH UNROLL
#endif
#define ROLLED _Pragma("unroll 1")

typedef struct space {
    long count;
    divisor sizes[2];
} space;

typedef struct product_shape {
    space batch;
    space rows;
    space columns;
    space depth;
} product_shape;

typedef struct position {
    long offset;
    int y;
    int x;
} position;

typedef struct factor {
    position start;
    position lines[3];
    position depth[3];
    long batch[3];
    int height;
    int width;
    int along_depth;
    int in_quads;
} factor;

typedef struct layout {
    long batch[3];
    long rows[3];
    long column;
} layout;

typedef struct layouts {
    layout y;
    layout bias;
    layout residual;
    layout gate;
} layouts;

typedef struct tiling {
    long tasks;
    divisor column_tiles;
    divisor row_tiles;
    divisor splits;
    long split_depth;
    int tile_rows;
    int tile_columns;
} tiling;

#define RESULT_PARAMETERS                                                                          \
    product_shape shape, tiling tiles, layouts strides_of, BUFFER(y), BUFFER(bias),                \
        BUFFER(residual), BUFFER(gate), BUFFER(partials), int activation
#define FACTOR_PARAMETERS BUFFER(a), factor a_factor, BUFFER(b), factor b_factor

/* ---- Indices ---- */

typedef struct point {
    long of[3];
} point;

INLINE point point_of(const space *within, long index)
{
    point at;
    long rest = quotient(index, within->sizes[0]);
    at.of[0] = index - rest * within->sizes[0].value;
    at.of[2] = quotient(rest, within->sizes[1]);
    at.of[1] = rest - at.of[2] * within->sizes[1].value;
    return at;
}

INLINE long offset_to(point at, const long *steps)
{
    return at.of[0] * steps[0] + at.of[1] * steps[1] + at.of[2] * steps[2];
}

INLINE position moved(position from, position step, long times)
{
    from.offset += times * step.offset;
    from.y += (int)times * step.y;
    from.x += (int)times * step.x;
    return from;
}

INLINE position position_of(point at, const position *steps)
{
    position sum = {0, 0, 0};
    UNROLL
    for (int coordinate = 0; coordinate < 3; coordinate++)
        sum = moved(sum, steps[coordinate], at.of[coordinate]);
    return sum;
}

/* The position of a factor's first element in one product of the batch. */
INLINE position origin_of(const factor *x, point batch)
{
    position origin = x->start;
    origin.offset += offset_to(batch, x->batch);
    return origin;
}

INLINE bool is_inside(const factor *x, position at)
{
    return ((uint)at.y < (uint)x->height) & ((uint)at.x < (uint)x->width);
}

typedef struct task {
    point batch;
    long slab; /* the number of its matrix among the partial sums */
    long row;
    long column;
    long first_k;
    long end_k;
} task;

ROUTINE task task_of(const product_shape *shape, const tiling *tiles, long index)
{
    task own;
    long band = quotient(index, tiles->column_tiles);
    own.column = (index - band * tiles->column_tiles.value) * tiles->tile_columns;
    own.slab = quotient(band, tiles->row_tiles);
    own.row = (band - own.slab * tiles->row_tiles.value) * tiles->tile_rows;
    long batch = quotient(own.slab, tiles->splits);
    own.batch = point_of(&shape->batch, batch);
    own.first_k = (own.slab - batch * tiles->splits.value) * tiles->split_depth;
    own.end_k = min(own.first_k + tiles->split_depth, shape->depth.count);
    return own;
}

/* ---- Results ---- */

/* Where sums go: to `partials` as they are, or else through the epilogue. Any but y may be null. */
typedef struct outlet {
    GLOBAL element_stored *y;
    GLOBAL element_stored *bias;
    GLOBAL element_stored *residual;
    GLOBAL element_stored *gate;
    GLOBAL number *partials;
    int activation;
} outlet;

#define OUTLET                                                                                     \
    {                                                                                              \
        ADDRESS(element_stored, y), ADDRESS(element_stored, bias),                                 \
            ADDRESS(element_stored, residual), ADDRESS(element_stored, gate),                      \
            ADDRESS(number, partials), activation                                                  \
    }

INLINE GLOBAL element_stored *row_in(GLOBAL element_stored *x, const layout *steps, point batch,
                                     point row)
{
    return x + offset_to(batch, steps->batch) + offset_to(row, steps->rows);
}

ROUTINE outlet outlet_of_row(outlet to, const product_shape *shape, const layouts *strides_of,
                             const task *own, long row)
{
    if (to.partials) {
        to.partials += (own->slab * shape->rows.count + row) * shape->columns.count;
        return to;
    }
    point at = point_of(&shape->rows, row);
    to.y = row_in(to.y, &strides_of->y, own->batch, at);
    if (to.bias)
        to.bias = row_in(to.bias, &strides_of->bias, own->batch, at);
    if (to.residual)
        to.residual = row_in(to.residual, &strides_of->residual, own->batch, at);
    if (to.gate)
        to.gate = row_in(to.gate, &strides_of->gate, own->batch, at);
    return to;
}

INLINE void add_operand(const GLOBAL element_stored *row, long step, long column, int count,
                        number *sums)
{
    number addends[LANES];
    element_load_lanes(row + column * step, step, count, addends);
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        sums[lane] += addends[lane];
}

#ifdef EACH_ACTIVATION
#define ACTIVATION_CASE(function)                                                                  \
    case function:                                                                                 \
        return activation_##function(x);

ROUTINE number activated(int function, number x)
{
    switch (function) {
        EACH_ACTIVATION(ACTIVATION_CASE)
    }
    return x;
}
#endif

/* Sends LANES sums, less those past the last column, to the outlet of their row. */
ROUTINE void deliver(const outlet *to, const product_shape *shape, const layouts *strides_of,
                     long column, number *sums)
{
    int count = (int)min(shape->columns.count - column, (long)LANES);
    if (to->partials) {
        partial_store_lanes(to->partials + column, 1, count, sums);
        return;
    }
    if (to->bias)
        add_operand(to->bias, strides_of->bias.column, column, count, sums);
    if (to->residual)
        add_operand(to->residual, strides_of->residual.column, column, count, sums);
    if (to->activation == RELU) {
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] = rectified(sums[lane]);
    }
#ifdef EACH_ACTIVATION
    if (to->activation && to->activation != RELU) {
        UNROLL_ON_GPU
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] = activated(to->activation, sums[lane]);
    }
#endif
    if (to->gate) {
        number gates[LANES];
        long step = strides_of->gate.column;
        element_load_lanes(to->gate + column * step, step, count, gates);
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] = gated(sums[lane], gates[lane]);
    }
    element_store_lanes(to->y + column * strides_of->y.column, strides_of->y.column, count, sums);
}
