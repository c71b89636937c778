/* Antialiased resampling. One pass filters rows, several at a time, and writes them as columns; so
 * the same pass again filters the columns and turns the picture back. */
#include "resample.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* What 32 bits leave beside a pixel's 8, a sign and the overshoot of a cubic. */
enum { WEIGHT_BITS = 22 };

/* One pixel of each of several rows. */
typedef int32_t lanes
    __attribute__((vector_size(PIXEL_LANES * sizeof(pixel)), aligned(4), may_alias));

/* ---- Weights ---- */

static const double radii[] = {[BILINEAR] = 1, [BICUBIC] = 2};

/* The cubic is that of Keys (1981), with a = -1/2. */
static double weight_at(resample_filter filter, double distance)
{
    double x = fabs(distance);
    if (x >= radii[filter])
        return 0;
    if (filter == BILINEAR)
        return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

/* In source pixels. The filter widens as the picture shrinks, which is what antialiases. */
typedef struct footprint {
    double centre;
    double sharpness; /* the inverse of that widening */
    int64_t low;
    int64_t high;
} footprint;

static footprint footprint_of(span axis, int reduction, resample_filter filter, int64_t index)
{
    double start = (double)axis.start / reduction;
    double length = (double)axis.length / reduction;
    double scale = length / (double)axis.resized;
    double widening = MAX(scale, 1);
    double reach = radii[filter] * widening;
    double centre = ((double)(axis.offset + index) + 0.5) * scale;
    /* Counting from a whole pixel rounds as if the source had been cropped first. */
    int64_t base = (int64_t)start;
    centre += start - (double)base;
    int64_t end = howmany(axis.start + axis.length, reduction) - base;
    return (footprint){centre, 1 / widening, MAX((int64_t)(centre - reach + 0.5), 0),
                       MIN((int64_t)(centre + reach + 0.5), end)};
}

static void set_weights(int32_t *weights, footprint print, resample_filter filter)
{
    double total = 0;
    for (int64_t at = print.low; at < print.high; at++)
        total += weight_at(filter, ((double)at - print.centre + 0.5) * print.sharpness);
    for (int64_t at = print.low; at < print.high; at++) {
        double share =
            weight_at(filter, ((double)at - print.centre + 0.5) * print.sharpness) / total;
        weights[at - print.low] = (int32_t)(share * (1 << WEIGHT_BITS) + copysign(0.5, share));
    }
}

taps taps_create(singa_scope *scope, span axis, int reduction, resample_filter filter,
                 byte_buffer *buffer)
{
    int64_t low = footprint_of(axis, reduction, filter, 0).low;
    int64_t high = footprint_of(axis, reduction, filter, axis.count - 1).high;
    taps result = {
        .first = axis.start / reduction + low, .length = high - low, .count = axis.count};
    for (int64_t index = 0; index < axis.count; index++) {
        footprint print = footprint_of(axis, reduction, filter, index);
        result.width = MAX(result.width, print.high - print.low);
    }
    size_t strip_bytes = result.length * sizeof(lanes);
    size_t table_bytes = axis.count * (1 + result.width) * sizeof(int32_t);
    result.strip = buffer_reserve(scope, buffer, strip_bytes + table_bytes);
    if (!result.strip)
        return (taps){0};
    result.starts = memset(buffer->data + strip_bytes, 0, table_bytes);
    result.weights = result.starts + axis.count;

    /* One width for all, made up with zeros, lets the processor predict the inner loop. */
    for (int64_t index = 0; index < axis.count; index++) {
        footprint print = footprint_of(axis, reduction, filter, index);
        int64_t start = MIN(print.low, high - result.width);
        result.starts[index] = (int32_t)(start - low);
        set_weights(result.weights + index * result.width + print.low - start, print, filter);
    }
    return result;
}

/* ---- Filtering ---- */

#define INLINED static inline __attribute__((always_inline))

/* Lanes past the last row repeat it. */
INLINED void gather(picture from, int64_t top, lanes *strip)
{
    const pixel *rows[PIXEL_LANES];
    for (int lane = 0; lane < PIXEL_LANES; lane++)
        rows[lane] = from.origin + MIN(top + lane, from.size.height - 1) * from.down;
    for (int64_t x = 0; x < from.size.width; x++) {
        ptrdiff_t at = x * from.across;
        strip[x] = (lanes){rows[0][at], rows[1][at], rows[2][at], rows[3][at],
                           rows[4][at], rows[5][at], rows[6][at], rows[7][at]};
    }
}

/* Shifts stand in for comparisons, which compilers split into scalars on narrower machines. */
INLINED void round_to_bytes(lanes *sum)
{
    lanes value = (*sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS;
    value &= ~(value >> 31);
    *sum = (value | (UINT8_MAX - value) >> 31) & UINT8_MAX;
}

INLINED void filter_rows(picture from, taps along, picture to)
{
    lanes *strip = along.strip;
    for (int64_t top = 0; top < from.size.height; top += PIXEL_LANES) {
        gather(from, top, strip);
        for (int64_t index = 0; index < along.count; index++) {
            const lanes *source = strip + along.starts[index];
            const int32_t *weights = along.weights + index * along.width;
            lanes red = {0};
            lanes green = {0};
            lanes blue = {0};
            for (int64_t tap = 0; tap < along.width; tap++) {
                red += (source[tap] & UINT8_MAX) * weights[tap];
                green += (source[tap] >> 8 & UINT8_MAX) * weights[tap];
                blue += (source[tap] >> 16 & UINT8_MAX) * weights[tap];
            }
            round_to_bytes(&red);
            round_to_bytes(&green);
            round_to_bytes(&blue);
            *(lanes *)(to.origin + index * to.down + top) = red | green << 8 | blue << 16;
        }
    }
}

/* The first x86-64 processors cannot multiply vectors of 32-bit integers. */
#ifdef __x86_64__
#define WIDE_TARGET __attribute__((target("avx2")))
#define HAS_WIDE_TARGET __builtin_cpu_supports("avx2")
#else
#define WIDE_TARGET
#define HAS_WIDE_TARGET false
#endif

WIDE_TARGET static void filter_rows_wide(picture from, taps along, picture to)
{
    filter_rows(from, along, to);
}

static picture pass(singa_scope *scope, picture from, const taps *along, byte_buffer *buffer)
{
    picture to = picture_create(scope, (extent){along->count, from.size.height}, buffer);
    if (to.origin && HAS_WIDE_TARGET)
        filter_rows_wide(from, *along, to);
    else if (to.origin)
        filter_rows(from, *along, to);
    return to;
}

picture resample(singa_scope *scope, picture from, const taps *down, const taps *across,
                 byte_buffer *to, byte_buffer *spare)
{
    return pass(scope, pass(scope, from, across, spare), down, to);
}
