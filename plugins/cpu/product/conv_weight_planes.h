/* CONV_WEIGHT_GRADIENT as products of planes, which is a part of the general kernel. */
#ifndef SINGA_CPU_CONV_WEIGHT_PLANES_H
#define SINGA_CPU_CONV_WEIGHT_PLANES_H

#include "winograd.h"

#define plan_plane_gradient ISA(plan_plane_gradient)
#define run_plane_gradient ISA(run_plane_gradient)

typedef struct plane_gradient {
    square_grid squares;
    filter_shape filters;
    int64_t weight_strides[4];
    work_grid grid;
    int64_t square_block;
    bool streams_sums;  /* they do not stay in the second-level cache */
    bool fetches_ahead; /* the next block's x and dy fit there beside this one */
    int store_slices;
    int64_t stored_channels; /* at a time */
    /* Scratch holds the sums of each part of the squares, then each thread's zeros and planes. */
    int64_t part_floats;
    int64_t zero_floats;
    planes pixels;
    planes gradients;
    int64_t slice_floats;
    size_t scratch_bytes;
} plane_gradient;

/* For a convolution with one group. Returns whether the method suits it. */
bool plan_plane_gradient(const cpu_device *device, const sweep_axis axes[SWEEP_AXES],
                         const singa_operand *dweight, plane_gradient *plan);

/* Fails if Winograd's method gave a result that is not finite, and so may be wrong. */
bool run_plane_gradient(const cpu_device *device, const plane_gradient *plan,
                        const singa_arguments *arguments);

#endif
