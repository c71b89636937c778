/* 3 x 3 convolutions of stride 1 by Winograd's F(m x m, 3 x 3). A square of m x m outputs is
 *     A^T [the sum over channels of (G g G^T) * (B^T d B)] A
 * for weights g and the pixels d behind it. Each of the (m + 2)^2 points in the brackets is a
 * matrix product. An output takes 4 multiplications if m is 2, and 2.25 if m is 4, instead of 9. */
#ifndef SINGA_CPU_WINOGRAD_H
#define SINGA_CPU_WINOGRAD_H

#include "conv.h"
#include "work.h"

#define winograd_side ISA(winograd_side)
#define transform_pixels ISA(transform_pixels)
#define transform_gradients ISA(transform_gradients)
#define transform_filters ISA(transform_filters)
#define finish_squares ISA(finish_squares)
#define multiply_by_filters ISA(multiply_by_filters)
#define multiply_over_squares ISA(multiply_over_squares)

/* The widest register tile. */
#define STRIP_PARTS (VECTOR_REGISTERS / 8)

enum {
    TAPS = 3,
    SMALL_SIDE = 2,
    LARGE_SIDE = 4,
    LARGE_SPAN = LARGE_SIDE + TAPS - 1,
    MOST_POINTS = LARGE_SPAN * LARGE_SPAN,
    /* Channels that lie together. */
    RUN = CACHE_LINE / sizeof(float),
    STRIP_COLUMNS = STRIP_PARTS * LANES
};

/* Unrolled, so that the values stay in registers. Clang needs the constant bound, since it unrolls
 * before it inlines. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_UP_TO(index, count, most)                                                             \
    UNROLL                                                                                         \
    for (int index = 0; index < (most); index++)                                                   \
        if (index < (count))
// NOLINTEND(bugprone-macro-parentheses)
#define EACH_PLACE(index, count) EACH_UP_TO(index, count, LARGE_SPAN)

/* ---- Squares ---- */

typedef struct square_grid {
    sweep_axis height;
    sweep_axis width;
    int side;
    int points;
    int64_t down; /* squares in an image */
    int64_t across;
    int64_t count;
} square_grid;

static inline square_grid squares_of(const sweep_axis axes[SWEEP_AXES], int side)
{
    square_grid grid = {.height = axes[1],
                        .width = axes[2],
                        .side = side,
                        .points = (side + TAPS - 1) * (side + TAPS - 1),
                        .down = divide_up(axes[1].outputs, side),
                        .across = divide_up(axes[2].outputs, side)};
    grid.count = axes[0].outputs * grid.down * grid.across;
    return grid;
}

/* The side of the squares that cost least, or 0 if the definition costs less. Moving the weights
 * is taken to cost as much as multiplying them by `overhead` more squares. */
int winograd_side(const sweep_axis axes[SWEEP_AXES], int64_t channels, int64_t columns,
                  int64_t overhead);

/* The first output of a square. */
typedef struct square {
    int64_t image;
    int64_t row;
    int64_t column;
} square;

static inline square square_at(const square_grid *grid, int64_t number)
{
    int64_t line = number / grid->across;
    return (square){line / grid->down, line % grid->down * grid->side,
                    number % grid->across * grid->side};
}

static inline square square_after(const square_grid *grid, square at)
{
    if (at.column + grid->side < grid->width.outputs)
        return (square){at.image, at.row, at.column + grid->side};
    if (at.row + grid->side < grid->height.outputs)
        return (square){at.image, at.row + grid->side, 0};
    return (square){at.image + 1, 0, 0};
}

static inline int64_t output_pixel(const square_grid *grid, square at)
{
    return (at.image * grid->height.outputs + at.row) * grid->width.outputs + at.column;
}

/* ---- Transformed operands ---- */

/* A block of transformed squares, as [point][run of channels][square][channel in the run]. So the
 * rows of a register tile lie at constant offsets, however many there are. */
typedef struct planes {
    float *data;
    int64_t point_stride;
    int64_t run_stride;
} planes;

/* An odd number of cache lines, which keeps planes out of each other's cache sets. */
static inline int64_t plane_floats(int64_t floats)
{
    return (divide_up(floats, RUN) | 1) * RUN;
}

static inline planes planes_for(int64_t squares, int64_t channels)
{
    return (planes){NULL, plane_floats(squares * round_up(channels, RUN)), squares * RUN};
}

static inline int64_t channel_offset(int64_t run_stride, int64_t channel)
{
    return (int64_t)((uint64_t)channel / RUN) * run_stride + (int64_t)((uint64_t)channel % RUN);
}

/* Hides the result from the compiler, which would keep a table of 36 offsets on the stack. */
ALWAYS_INLINE float *next_plane(float *values, int64_t point_stride)
{
    values += point_stride;
    __asm__("" : "+r"(values));
    return values;
}

/* Transformed filters and their gradients are [point][strip of columns][channel][column]. */
typedef struct filter_shape {
    int64_t channels;
    int64_t columns;
    int64_t point_stride;
} filter_shape;

static inline filter_shape filters_for(int64_t channels, int64_t columns)
{
    return (filter_shape){channels, columns, plane_floats(channels * round_up(columns, LANES))};
}

static inline int64_t strip_width(const filter_shape *shape, int64_t first_column)
{
    return smaller(STRIP_COLUMNS, round_up(shape->columns - first_column, LANES));
}

static inline int64_t filter_offset(const filter_shape *shape, int64_t channel, int64_t column)
{
    int64_t first = column / STRIP_COLUMNS * STRIP_COLUMNS;
    return first * shape->channels + channel * strip_width(shape, first) + column - first;
}

/* ---- Transforms ---- */

/* Some adjacent channels of channels-last images. */
typedef struct image_part {
    const float *data;
    int64_t pitch;
    int64_t channels;
    const float *zeros; /* LARGE_SPAN pixels of them */
} image_part;

/* B^T d B of the pixels behind each square. */
void transform_pixels(const square_grid *grid, const image_part *source, cpu_range squares,
                      planes destination);

/* A dy A^T of each large square. */
void transform_gradients(const square_grid *grid, const image_part *dy, cpu_range squares,
                         planes destination);

/* G g G^T of every filter, on all threads. */
void transform_filters(const cpu_device *device, const weight_source *source, int side,
                       const float *weights, float *destination);

/* The operands of a convolution, for the outputs that have to follow the definition. */
typedef struct square_operands {
    const square_grid *grid;
    const weight_source *filters;
    const float *pixels;
    const float *weights;
    product_output output;
} square_operands;

/* Stores A^T sums A, with the epilogue. The first channel of `sums` is the first of `columns`. */
void finish_squares(const square_operands *operands, planes sums, cpu_range squares,
                    cpu_range columns);

/* ---- Products ---- */

/* Memory that a product asks for bit by bit, for later use. It need not exist. */
typedef struct wanted_memory {
    uintptr_t start;
    int64_t bytes;
} wanted_memory;

static inline wanted_memory wanted_pixels(const float *images, int64_t pitch, cpu_range pixels)
{
    int64_t size = pitch * (int64_t)sizeof(float);
    return (wanted_memory){(uintptr_t)images + pixels.begin * size,
                           images ? (pixels.end - pixels.begin) * size : 0};
}

/* The pixels of the rows of squares that begin among `squares`, in images of this size. */
static inline cpu_range rows_of(const square_grid *grid, cpu_range squares, int64_t height,
                                int64_t width, int64_t shift)
{
    int64_t first = divide_up(squares.begin, grid->across);
    int64_t last = divide_up(squares.end, grid->across);
    return (cpu_range){
        (first / grid->down * height + first % grid->down * grid->side + shift) * width,
        (last / grid->down * height + last % grid->down * grid->side + shift) * width};
}

static inline cpu_range outputs_of(const square_grid *grid, cpu_range squares)
{
    return rows_of(grid, squares, grid->height.outputs, grid->width.outputs, 0);
}

/* Roughly, those that earlier squares have not read. */
static inline cpu_range pixels_behind(const square_grid *grid, cpu_range squares)
{
    return rows_of(grid, squares, grid->height.size, grid->width.size, 1);
}

enum { MOST_WANTED = 4 };

/* A block of squares at every point. The planes start at the first of `channels` and `columns`. */
typedef struct point_products {
    int points;
    int64_t squares;
    cpu_range channels;
    cpu_range columns;
    planes pixels;
    planes outputs; /* with the run stride of the pixels */
    filter_shape shape;
    float *filters;
    bool cold_filters; /* they do not stay in the second-level cache */
    /* The transforms would wait for memory that the products leave idle, so those fetch this. */
    wanted_memory wanted[MOST_WANTED];
} point_products;

/* outputs [squares, columns] = pixels [squares, channels] times filters [channels, columns] */
void multiply_by_filters(const point_products *all);

/* filters = the transposed pixels times outputs, or with `add` that much more. */
void multiply_over_squares(const point_products *all, bool add);

#endif
