/* The entry of the network kernel tests, and their helpers. variants.sh runs them as
 *     kernels ISA THREADS */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77 };

static const char *isa;

void end_case(void)
{
    CHECK_OK(scope);
    singa_scope_reset(scope);
    end_trial(choices);
}

double *zeros(int64_t count)
{
    return new_array(SINGA_SHAPE(count)).values;
}

double *random_values(int64_t count, double low, double high)
{
    return random_array(SINGA_FLOAT32, SINGA_SHAPE(count), low, high).values;
}

singa_tensor *tensor_of(singa_shape shape, const double *values)
{
    return singa_cast(scope, singa_tensor_from(scope, SINGA_FLOAT64, shape, values), SINGA_FLOAT32);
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
    return read_array(tensor).values;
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

static bool lacks_isa(void)
{
    singa_scope *probe = singa_scope_create("cpu");
    bool lacks = singa_scope_status(probe) == SINGA_OK && !strstr(singa_scope_device(probe), isa);
    if (lacks)
        printf("the device is %s\n", singa_scope_device(probe));
    singa_scope_destroy(probe);
    return lacks;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s ISA THREADS\n", argv[0]);
        return EXIT_FAILURE;
    }
    isa = argv[1];
    singa_set_threads((int)strtol(argv[2], NULL, 10));
    if (lacks_isa())
        return EXIT_SKIPPED;
    run_batch_norm_tests();
    run_pool_tests();
    run_softmax_tests();
    run_optimizer_tests();
    run_sequence_tests();
    return tap_finish();
}
