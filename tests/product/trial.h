/* Runs a product or a convolution on every instruction set and with 1, 2 and 3 threads. */
#ifndef SINGA_TESTS_TRIAL_H
#define SINGA_TESTS_TRIAL_H

#include "../support/tap.h"

#include <singa/extend.h>

/* How an operand lies in memory. */
typedef struct layout {
    singa_axes order;  /* its axes from the outermost in; none stands for row-major */
    int gap;           /* NaNs after each run of the innermost axis */
    bool spread;       /* a NaN after each element */
    unsigned repeated; /* bit k gives axis k the stride 0 */
} layout;

/* Row-major values, each of which is a float32. */
typedef struct array {
    singa_shape shape;
    layout layout;
    int64_t count;
    double *values;
} array;

array array_zeros(singa_shape shape, layout where);
array array_random(singa_shape shape, layout where);

typedef struct trial {
    singa_op op;
    singa_dtype dtype;
    void *parameters; /* they start with the activation */
    size_t parameter_size;
    array inputs[2];
    array expected; /* its layout is the output's */
    int64_t depth;  /* the most terms in one sum */
    /* The output's axis that a bias runs along, or 0 if the op has no epilogue. */
    int bias_axis;
    const char *implementation;
    bool fuses_gelu; /* must; otherwise it may */
    /* If not NULL, what runs instead on the baseline instruction set, and declines epilogues. */
    const char *on_baseline;
} trial;

/* Checks the values, the implementation and, bit for bit, each kind of epilogue. Frees the arrays.
 */
void trial_run(trial *one);

#endif
