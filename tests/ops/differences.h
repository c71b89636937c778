/* Checks a function's gradients against central finite differences. */
#ifndef SINGA_TESTS_DIFFERENCES_H
#define SINGA_TESTS_DIFFERENCES_H

#include "arrays.h"

enum { MOST_INPUTS = 7 };

/* A call of the function under test. Its arguments other than the inputs are drawn beforehand. */
typedef struct problem problem;
struct problem {
    singa_tensor *(*compute)(const problem *drawn, singa_tensor *const *inputs);
    /* The same from simpler functions, or NULL. */
    singa_tensor *(*definition)(const problem *drawn, singa_tensor *const *inputs);
    int input_count;
    singa_shape shapes[MOST_INPUTS];
    double low; /* of the inputs' values; both 0 stands for -1 to 1 */
    double high;
    bool rounds; /* passes through float32, so it is linear only over long steps */

    size_t row; /* of the table that `compute` reads */
    int axis;
    bool flag;
    singa_axes axes;
    singa_shape shape;
    singa_tensor *index;
    singa_conv_options conv;
    singa_pooling_options pool;
    const void *details; /* whatever else `compute` needs */
};

/* The gradient of a random projection of the result, for inputs with random strides, in float64
 * and in float32. Both must match differences taken in float64. */
void check_gradients(const problem *drawn);

/* The result and its gradients from a poisoned plan, against those of the eager call. The plan is
 * replayed twice, on inputs other than those that it was recorded with. */
void check_replay(const problem *drawn);

/* Both of these, and the result against the definition's. */
void check_problem(const problem *drawn);

#endif
