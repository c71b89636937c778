/* What the tests of the composed functions share. */
#ifndef SINGA_TESTS_TENSOR_COMMON_H
#define SINGA_TESTS_TENSOR_COMMON_H

#include "../ops/arrays.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <singa/functions.h>
#include <singa/nn.h>
#include <singa/sparse.h>

#include <stdlib.h>
#include <string.h>

enum { TRIALS = 40 };

#define INTEGERS(...) ((const int64_t[]){__VA_ARGS__})
#define REFUSED(call, part) (CHECK(!(call)), CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, part))

static inline singa_tensor *ones(singa_shape shape)
{
    return singa_full(scope, SINGA_FLOAT32, shape, 1);
}

static inline array random_reals(singa_shape shape)
{
    return random_array(SINGA_FLOAT64, shape, -2, 2);
}

static inline int random_axis(singa_shape shape)
{
    return (int)tap_random_between(0, shape.rank - 1);
}

static inline double element(array x, singa_shape index)
{
    return x.values[position_of(x.shape, index)];
}

static inline singa_tensor *as_leaf(singa_tensor *x)
{
    singa_set_requires_grad(scope, x, true);
    return x;
}

static inline singa_tensor *gradient_of_sum(singa_tensor *y, singa_tensor *leaf)
{
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
    return singa_grad(leaf);
}

#endif
