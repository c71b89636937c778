/* What the methods of CONV and its input gradient share. */
#ifndef SINGA_CPU_CONV_H
#define SINGA_CPU_CONV_H

#include "band.h"
#include "weights.h"

#define prepare_winograd ISA(prepare_winograd)

/* A convolution of one channels-last image into another, whichever op it stands for. */
typedef struct convolution {
    sweep_axis axes[SWEEP_AXES];
    weight_source weights;
    product_output output; /* a row for each pixel, and no addresses */
} convolution;

static inline int64_t target_pixels(const convolution *whole)
{
    return whole->axes[0].outputs * whole->axes[1].outputs * whole->axes[2].outputs;
}

/* Returns SINGA_ERROR_UNSUPPORTED where the method does not apply or would not pay. */
singa_status prepare_winograd(const cpu_device *device, const convolution *whole,
                              singa_prepared *prepared);

#endif
