/* Convolutions work on bands of a few hundred output pixels. The part of the image that a band
 * needs is copied once into a zero-padded patch, where every window has the same offsets. */
#ifndef SINGA_CPU_BAND_H
#define SINGA_CPU_BAND_H

#include "simd.h"

#define bands_cut ISA(bands_cut)
#define band_at ISA(band_at)
#define band_offsets ISA(band_offsets)
#define band_copy ISA(band_copy)
#define window_offsets ISA(window_offsets)

enum {
    SWEEP_AXES = 3, /* image, height and width */
    /* A patch takes an eighth of the second-level cache, since the weights need half. */
    PATCH_SHARE = 8
};

/* Output i and tap t meet the source at origin + i * stride + t * dilation. Outside [0, size) the
 * source is zero. */
typedef struct sweep_axis {
    int64_t size;
    int64_t outputs;
    int64_t taps;
    int64_t origin;
    int64_t stride;
    int64_t dilation;
} sweep_axis;

/* The forward convolution's sweep, given the shape of y. */
static inline sweep_axis forward_sweep(const singa_window *window, const int64_t *shape, int axis)
{
    if (axis == 0)
        return (sweep_axis){shape[0], shape[0], 1, 0, 1, 1};
    return (sweep_axis){.size = window->image[axis - 1],
                        .outputs = shape[axis + 1],
                        .taps = window->kernel[axis - 1],
                        .origin = -window->pad_before[axis - 1],
                        .stride = window->stride[axis - 1],
                        .dilation = window->dilation[axis - 1]};
}

/* A band spans the inner axes whole, part of the next and one step of the outer ones. So its
 * pixels are consecutive, and a short band is the start of a full one. */
typedef struct bands {
    sweep_axis axes[SWEEP_AXES];
    int64_t count;
    int64_t pixels; /* in a full band */
    int64_t taps;
    int64_t extents[SWEEP_AXES];
    int64_t pitch; /* floats from one pixel of the patch to the next */
    int64_t patch_floats;
    int64_t skips[SWEEP_AXES];         /* the patch leaves out what no window meets */
    int64_t patch_strides[SWEEP_AXES]; /* floats for one step of `skips` */
    int64_t output_steps[SWEEP_AXES];  /* floats in the patch from one window to the next */
    int64_t tap_steps[SWEEP_AXES];
} bands;

/* Bands of at most `most_pixels`, whose patches take about `patch_bytes` at most. */
bands bands_cut(const sweep_axis axes[SWEEP_AXES], int64_t pitch, int64_t most_pixels,
                int64_t patch_bytes);

typedef struct band {
    int64_t first[SWEEP_AXES];
    int64_t extents[SWEEP_AXES];
    int64_t pixels;
} band;

band band_at(const bands *all, int64_t index);

/* The sum of the first pixel's coordinates times `steps`. */
static inline int64_t band_start(const band *one, const int64_t steps[SWEEP_AXES])
{
    return one->first[0] * steps[0] + one->first[1] * steps[1] + one->first[2] * steps[2];
}

/* For each pixel of a full band, the sum of its coordinates times `steps`. */
void band_offsets(const bands *all, const int64_t steps[SWEEP_AXES], int64_t *table);

/* For each channel and tap, channel * channel_step + the sum of the tap's coordinates times
 * `steps`. Channels vary slowest, but for runs of `run` of them, which vary fastest. */
void window_offsets(const bands *all, int64_t channels, int run, int64_t channel_step,
                    const int64_t steps[SWEEP_AXES], int64_t *table);

/* Copies the first `channels` of each pixel. The source's pixels are `source_pitch` apart. */
void band_copy(const bands *all, const band *one, const float *source, int64_t source_pitch,
               int64_t channels, float *patch);

#endif
