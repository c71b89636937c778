/* What the tests of the cpu plugin's network kernels share. Host values are float64, in the order
 * that the kernels have them in memory, and last until the case ends. */
#ifndef SINGA_TESTS_NETWORK_HARNESS_H
#define SINGA_TESTS_NETWORK_HARNESS_H

#include "../support/tap.h"

#include <singa/extend.h>
#include <singa/ops.h>

#include <math.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

extern singa_scope *scope;

/* Frees the tensors and values made so far. */
void end_case(void);

void *allocate(int64_t count, size_t size);
double *zeros(int64_t count);
/* Uniform, and exact in float32. */
double *random_values(int64_t count, double low, double high);

int64_t element_count(singa_shape shape);

/* Float32 tensors: row-major, and channels-last. */
singa_tensor *tensor_of(singa_shape shape, const double *values);
singa_tensor *image_of(singa_shape shape, const double *values);
double *values_of(singa_tensor *tensor);
double *pixels_of(singa_tensor *image);

/* Makes the call, and checks that it ran as one kernel: `implementation`, for the ISA in use. */
void apply(singa_call call, const char *implementation, singa_tensor **state);
#define CALL(number, settings, in, out)                                                            \
    ((singa_call){.size = sizeof(singa_call),                                                      \
                  .op = (number),                                                                  \
                  .parameters = &(settings),                                                       \
                  .parameter_size = sizeof(settings),                                              \
                  .input_count = COUNT_OF(in),                                                     \
                  .output_count = COUNT_OF(out),                                                   \
                  .inputs = (in),                                                                  \
                  .outputs = (out)})

/* Each value must be within tolerance * (1 + |expected|). Reports the first that is not. */
#define CHECK_CLOSE(actual, expected, count, tolerance)                                            \
    check_close(__FILE__, __LINE__, actual, expected, count, tolerance)
void check_close(const char *file, int line, const double *actual, const double *expected,
                 int64_t count, double tolerance);

void run_batch_norm_tests(void);
void run_optimizer_tests(void);
void run_pool_tests(void);
void run_sequence_tests(void);
void run_softmax_tests(void);

#endif
