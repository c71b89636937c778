/* The entry of the network kernel tests, and their helpers. variants.sh runs them as
 *     kernels ISA THREADS */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARRAYS = 512, EXIT_SKIPPED = 77 };

singa_scope *scope;
static const char *isa;
static void *arrays[MOST_ARRAYS];
static int array_count;

void end_case(void)
{
    CHECK_OK(scope);
    singa_scope_reset(scope);
    while (array_count > 0)
        free(arrays[--array_count]);
}

void *allocate(int64_t count, size_t size)
{
    void *array = array_count < MOST_ARRAYS ? calloc(count, size) : NULL;
    if (!array) {
        puts("Bail out! No room for another array");
        exit(EXIT_FAILURE);
    }
    return arrays[array_count++] = array;
}

double *zeros(int64_t count)
{
    return allocate(count, sizeof(double));
}

double *random_values(int64_t count, double low, double high)
{
    double *values = zeros(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)tap_random_real(low, high);
    return values;
}

int64_t element_count(singa_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

singa_tensor *tensor_of(singa_shape shape, const double *values)
{
    int64_t count = element_count(shape);
    float *narrow = allocate(count, sizeof(float));
    for (int64_t i = 0; i < count; i++)
        narrow[i] = (float)values[i];
    return singa_tensor_from(scope, SINGA_FLOAT32, shape, narrow);
}

/* The axes of an image from the outermost in memory: 0, 2, 3, ..., 1. */
static singa_axes memory_order(int rank)
{
    singa_axes order = {.count = rank};
    for (int position = 1; position < rank; position++)
        order.axes[position] = position < rank - 1 ? position + 1 : 1;
    return order;
}

singa_tensor *image_of(singa_shape shape, const double *values)
{
    singa_axes order = memory_order(shape.rank);
    singa_axes inverse = order;
    singa_shape stored = shape;
    for (int position = 0; position < shape.rank; position++) {
        stored.sizes[position] = shape.sizes[order.axes[position]];
        inverse.axes[order.axes[position]] = position;
    }
    return singa_permute(scope, tensor_of(stored, values), inverse);
}

double *values_of(singa_tensor *tensor)
{
    if (!CHECK_OK(scope))
        exit(EXIT_FAILURE);
    int64_t count = singa_tensor_count(tensor);
    float *narrow = allocate(count, sizeof(float));
    singa_read(scope, tensor, narrow, count * sizeof(float));
    double *values = zeros(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = narrow[i];
    return values;
}

double *pixels_of(singa_tensor *image)
{
    return values_of(singa_permute(scope, image, memory_order(singa_tensor_rank(image))));
}

void apply(singa_call call, const char *implementation, singa_tensor **state)
{
    call.state = state ? *state : NULL;
    call.keep_state = state && call.op == SINGA_OP_POOL;
    singa_profile_start(scope);
    singa_apply(scope, &call);
    singa_profile_stop(scope);
    if (state)
        *state = call.state;

    char expected[64];
    snprintf(expected, sizeof expected, "%s-%s", implementation, isa);
    const singa_profile_row *row = singa_profile_at(scope, 0);
    const char *ran = row ? row->implementation : "nothing";
    CHECK_THAT(strcmp(ran, expected) == 0 && !singa_profile_at(scope, 1),
               "%s was not %s alone, but began with %s", singa_op_name(call.op), expected, ran);
}

void check_close(const char *file, int line, const double *actual, const double *expected,
                 int64_t count, double tolerance)
{
    for (int64_t i = 0; i < count; i++) {
        bool close = isfinite(expected[i])
                         ? fabs(actual[i] - expected[i]) <= tolerance * (1 + fabs(expected[i]))
                         : actual[i] == expected[i] || (isnan(actual[i]) && isnan(expected[i]));
        if (!close) {
            tap_check(file, line, false, "value %lld of %lld is %.9g, not %.9g", (long long)i,
                      (long long)count, actual[i], expected[i]);
            return;
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s ISA THREADS\n", argv[0]);
        return EXIT_FAILURE;
    }
    isa = argv[1];
    singa_set_threads((int)strtol(argv[2], NULL, 10));
    scope = singa_scope_create("cpu");
    if (singa_scope_status(scope) == SINGA_OK && !strstr(singa_scope_device(scope), isa)) {
        printf("the device is %s\n", singa_scope_device(scope));
        singa_scope_destroy(scope);
        return EXIT_SKIPPED;
    }
    run_batch_norm_tests();
    run_pool_tests();
    run_softmax_tests();
    run_optimizer_tests();
    run_sequence_tests();
    singa_scope_destroy(scope);
    return tap_finish();
}
