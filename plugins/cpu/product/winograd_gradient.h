/* CONV_WEIGHT_GRADIENT by Winograd's method, as a part of the general kernel. */
#ifndef SINGA_CPU_WINOGRAD_GRADIENT_H
#define SINGA_CPU_WINOGRAD_GRADIENT_H

#include "winograd.h"

#define plan_winograd_gradient ISA(plan_winograd_gradient)
#define run_winograd_gradient ISA(run_winograd_gradient)

typedef struct winograd_gradient {
    square_grid squares;
    filter_shape filters;
    int64_t weight_strides[4];
    work_grid grid;
    int64_t square_block;
    bool streams_sums; /* they do not stay in the second-level cache */
    /* Scratch holds the sums of each part of the squares, then each thread's zeros and planes. */
    int64_t part_floats;
    int64_t zero_floats;
    planes pixels;
    planes gradients;
    int64_t slice_floats;
    size_t scratch_bytes;
} winograd_gradient;

/* For a convolution with one group. Returns whether the method suits it. */
bool plan_winograd_gradient(const cpu_device *device, const sweep_axis axes[SWEEP_AXES],
                            const singa_operand *dweight, winograd_gradient *plan);

/* Returns whether the result is finite. If not, it is wrong. */
bool run_winograd_gradient(const cpu_device *device, const winograd_gradient *plan,
                           const singa_arguments *arguments);

#endif
