/* Each layer's definition in plain float64, one element of its output at a time. */
#ifndef SINGA_TESTS_LAYERS_REFERENCE_H
#define SINGA_TESTS_LAYERS_REFERENCE_H

#include "../ops/arrays.h"

/* The input, and then the parameters in the module's order. An absent one has no values. */
enum { X, WEIGHT, BIAS, THIRD, FOURTH, MOST_OPERANDS };

typedef struct example example;
/* Tensors count as having four axes, with sizes of 1 at the end. */
typedef double reference(const example *row, const array *operands, const int64_t *index);

struct example {
    const char *description;
    singa_shape input;
    singa_shape output;
    const char *parameters; /* their names and shapes in PyTorch */
    reference *value;

    /* What the description means, for the reference. A stride, dilation or groups of 0 is 1. */
    double (*function)(double x);
    int64_t kernel[2];
    int64_t stride[2];
    int64_t dilation[2];
    int64_t before[2]; /* padding */
    int64_t groups;
    int axis;
    int kind;
    double number;
};

enum { MAXIMUM, AVERAGE, AVERAGE_INSIDE };       /* kinds of pool */
enum { CENTRED, UNCENTRED };                     /* of norm */
enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR }; /* of padding */
enum { NEAREST, LINEAR, ALIGNED };               /* of resizing */
enum { PROBABILITY, LOGARITHM };                 /* of softmax */

reference each_of, prelu_of, softmax_of, linear_of;
reference conv_of, transposed_of, separable_of;
reference pool_of, adaptive_of;
reference norm_of, group_norm_of, response_of;
reference same_order_of, swapped_of, slice_of, pad_of, resize_of;
reference concat_of, residual_of, gate_of;

#endif
