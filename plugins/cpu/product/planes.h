/* A convolution as one matrix product at each of several points: those of Winograd's method, for
 * squares of outputs, or the window's taps, for single ones. */
#ifndef SINGA_CPU_PLANES_H
#define SINGA_CPU_PLANES_H

#include "simd.h"

#define multiply_by_filters ISA(multiply_by_filters)
#define multiply_over_squares ISA(multiply_over_squares)

/* The vectors in the widest register tile. */
#define STRIP_PARTS (VECTOR_REGISTERS / 8)

enum {
    /* Channels that lie together. */
    RUN = CACHE_LINE / sizeof(float),
    STRIP_COLUMNS = STRIP_PARTS * LANES
};

/* ---- Layouts ---- */

/* A block of squares, as [point][run of channels][square][channel in the run]. So the
 * rows of a register tile lie at constant offsets, however many there are. */
typedef struct planes {
    float *data;
    int64_t point_stride;
    int64_t run_stride;
} planes;

/* An odd number of cache lines, which keeps planes and runs out of each other's cache sets. */
static inline int64_t plane_floats(int64_t floats)
{
    return (divide_up(floats, RUN) | 1) * RUN;
}

static inline planes planes_for(int64_t squares, int64_t channels)
{
    int64_t run_stride = plane_floats(squares * RUN);
    return (planes){NULL, plane_floats(run_stride * divide_up(channels, RUN)), run_stride};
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

/* Filters and their gradients are [point][strip of columns][channel][column]. */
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
