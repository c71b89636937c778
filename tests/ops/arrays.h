/* For tests of the public functions: tensors with random strides, and their values on the host. */
#ifndef SINGA_TESTS_ARRAYS_H
#define SINGA_TESTS_ARRAYS_H

#include "../../cli/conform/trial.h"
#include "../support/tap.h"

#include <singa/ops.h>

/* Each test gets a new scope, on SINGA_BACKEND or else cpu, which it must leave without an error,
 * and a trial whose choices follow tap_random's seed and whose memory lasts for the test. */
extern singa_scope *scope;
extern conform_trial *choices;
#define RUN_IN_SCOPE(test) run_in_scope(#test, test)
void run_in_scope(const char *name, void (*test)(void));

typedef struct array {
    singa_shape shape;
    int64_t count;
    double *values; /* row-major */
    singa_tensor *tensor;
} array;

/* Zeros, without a tensor. */
array new_array(singa_shape shape);
/* In a random layout, in which no two elements share an address. */
singa_tensor *strided(singa_dtype dtype, singa_shape shape, const double *values);
/* Integers for an integer dtype. The values are those that the tensor holds. */
array random_array(singa_dtype dtype, singa_shape shape, double low, double high);
/* After an error, one NaN. */
array read_array(singa_tensor *tensor);

#define VALUES(...) ((const double[]){__VA_ARGS__})
#define VECTOR(dtype, ...)                                                                         \
    strided(dtype, SINGA_SHAPE(LENGTH(VALUES(__VA_ARGS__))), VALUES(__VA_ARGS__))

singa_shape random_shape(int least_rank, int most_rank, int64_t largest_size);
/* Some sizes become 1, and some leading axes go. */
singa_shape shrink_for_broadcast(singa_shape shape);

/* The row-major position of an index, whose last `shape.rank` entries count. Axes of size 1
 * broadcast. */
int64_t position_of(singa_shape shape, singa_shape index);

/* The shape must be equal, and each value within tolerance * max(1, |expected|). */
#define CHECK_ARRAY(tensor, expected, tolerance)                                                   \
    check_array(__FILE__, __LINE__, (tensor), (expected), (tolerance))
#define CHECK_VALUES(tensor, shape, ...)                                                           \
    CHECK_ARRAY(tensor, array_of(shape, VALUES(__VA_ARGS__)), 0)
array array_of(singa_shape shape, const double *values);
bool check_array(const char *file, int line, singa_tensor *tensor, array expected,
                 double tolerance);

/* The same, for values that are on the host already. */
#define CHECK_CLOSE(actual, expected, count, tolerance)                                            \
    check_elements(__FILE__, __LINE__, (actual), array_of(SINGA_SHAPE(count), (expected)),         \
                   (tolerance))
bool check_elements(const char *file, int line, const double *actual, array expected,
                    double tolerance);

#endif
