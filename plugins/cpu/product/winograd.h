/* 3 x 3 convolutions of stride 1 by Winograd's F(m x m, 3 x 3). A square of m x m outputs is
 *     A^T [the sum over channels of (G g G^T) * (B^T d B)] A
 * for weights g and the pixels d behind it. Each of the (m + 2)^2 points in the brackets is a
 * matrix product. An output takes 4 multiplications if m is 2, and 2.25 if m is 4, instead of 9. */
#ifndef SINGA_CPU_WINOGRAD_H
#define SINGA_CPU_WINOGRAD_H

#include "conv.h"
#include "planes.h"
#include "work.h"

#define largest_side ISA(largest_side)
#define transform_pixels ISA(transform_pixels)
#define transform_gradients ISA(transform_gradients)
#define transform_filters ISA(transform_filters)
#define finish_squares ISA(finish_squares)

enum {
    TAPS = 3,
    SMALL_SIDE = 2,
    LARGE_SIDE = 4,
    LARGE_SPAN = LARGE_SIDE + TAPS - 1,
    MOST_POINTS = LARGE_SPAN * LARGE_SPAN
};

#define EACH_PLACE(index, count) EACH_BELOW (index, count, LARGE_SPAN)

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

/* Squares of side 1 are the outputs of any window, and their points are its taps. */
static inline square_grid squares_of(const sweep_axis axes[SWEEP_AXES], int side)
{
    square_grid grid = {.height = axes[1],
                        .width = axes[2],
                        .side = side,
                        .points = (int)((side + axes[1].taps - 1) * (side + axes[2].taps - 1)),
                        .down = divide_up(axes[1].outputs, side),
                        .across = divide_up(axes[2].outputs, side)};
    grid.count = axes[0].outputs * grid.down * grid.across;
    return grid;
}

/* The side of the largest squares that suit a convolution, or 0 if none do. */
int largest_side(const sweep_axis axes[SWEEP_AXES], int64_t channels, int64_t columns);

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

/* A dy A^T of each large square. For squares of side 1, both this and the above only copy. */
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

/* ---- Memory to fetch ahead ---- */

/* The pixels of the rows of squares that begin among `squares`, in images of this size. */
static inline cpu_range rows_of(const square_grid *grid, cpu_range squares, int64_t height,
                                int64_t width, int64_t step, int64_t shift)
{
    int64_t first = divide_up(squares.begin, grid->across);
    int64_t last = divide_up(squares.end, grid->across);
    return (cpu_range){(first / grid->down * height + first % grid->down * step + shift) * width,
                       (last / grid->down * height + last % grid->down * step + shift) * width};
}

static inline cpu_range outputs_of(const square_grid *grid, cpu_range squares)
{
    if (grid->side == 1)
        return squares;
    return rows_of(grid, squares, grid->height.outputs, grid->width.outputs, grid->side, 0);
}

/* Roughly, those that earlier squares have not read. None if the windows leave gaps. */
static inline cpu_range pixels_behind(const square_grid *grid, cpu_range squares)
{
    const sweep_axis *height = &grid->height;
    if (height->stride > height->taps)
        return (cpu_range){0, 0};
    if (grid->points == 1 && grid->width.size == grid->width.outputs)
        return squares;
    return rows_of(grid, squares, height->size, grid->width.size, grid->side * height->stride,
                   height->origin + height->taps - height->stride);
}

#endif
