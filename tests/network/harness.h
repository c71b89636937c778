/* What the tests of the cpu plugin's network kernels share. Host values are float64, in the order
 * that the kernels have them in memory, and last until the case ends. */
#ifndef SINGA_TESTS_NETWORK_HARNESS_H
#define SINGA_TESTS_NETWORK_HARNESS_H

#include "../ops/arrays.h"

#include <singa/extend.h>

#include <math.h>

/* Frees the tensors and values made so far. */
void end_case(void);

/* The values alone of new_array and random_array. */
double *zeros(int64_t count);
double *random_values(int64_t count, double low, double high);

/* Dense float32 tensors, since the layout picks the kernel: row-major, and channels-last. */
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
                  .input_count = LENGTH(in),                                                       \
                  .output_count = LENGTH(out),                                                     \
                  .inputs = (in),                                                                  \
                  .outputs = (out)})

void run_batch_norm_tests(void);
void run_optimizer_tests(void);
void run_pool_tests(void);
void run_sequence_tests(void);
void run_softmax_tests(void);

#endif
