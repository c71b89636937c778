/* A step that is replayed as a graph gives the very bits that its kernels give one by one. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 16, COUNT = SIDE * SIDE, STEPS = 4 };

static singa_tensor *draw(singa_scope *scope, singa_shape shape)
{
    float values[COUNT];
    for (int index = 0; index < COUNT; index++)
        values[index] = (float)tap_random_real(-0.5, 0.5);
    return singa_tensor_from(scope, SINGA_FLOAT32, shape, values);
}

typedef singa_tensor *product(singa_scope *scope, singa_tensor *x, singa_tensor *weight);

static singa_tensor *convolve(singa_scope *scope, singa_tensor *x, singa_tensor *weight)
{
    return singa_conv2d(scope, x, weight, NULL, NULL);
}

static void advance(singa_scope *scope, product *multiply, singa_tensor *state, singa_tensor *input,
                    singa_tensor *weight)
{
    singa_assign(scope, state, multiply(scope, singa_add(scope, state, input), weight));
}

/* Each step has a new input, and nothing waits for the device until the end. */
static void compare(product *multiply, singa_shape shape, singa_shape weight_shape)
{
    singa_scope *scope = singa_scope_create("cuda:1");
    singa_tensor *weight = draw(scope, weight_shape);
    singa_tensor *input = draw(scope, shape);
    singa_tensor *states[2] = {singa_full_like(scope, input, 0), singa_full_like(scope, input, 0)};
    singa_recording_begin(scope);
    advance(scope, multiply, states[0], input, weight);
    singa_plan *plan = singa_recording_end(scope, NULL);

    int graph_launches = standin_driver.graph_launches;
    for (int step = 0; step < STEPS; step++) {
        singa_assign(scope, input, draw(scope, shape));
        int launches = standin_driver.launches;
        singa_replay(scope, plan);
        CHECK_EQUAL(standin_driver.launches > launches, step == 0);
        advance(scope, multiply, states[1], input, weight);
    }
    CHECK_EQUAL(standin_driver.graph_launches - graph_launches, STEPS - 1);

    uint32_t bits[2][COUNT];
    singa_read(scope, states[0], bits[0], sizeof bits[0]);
    singa_read(scope, states[1], bits[1], sizeof bits[1]);
    if (CHECK_OK(scope))
        CHECK(bits[0][0] != 0 && memcmp(bits[0], bits[1], sizeof bits[0]) == 0);

    singa_profile_start(scope);
    multiply(scope, input, weight);
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        tap_note("%s by %s", row->op, row->implementation);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
    const char *warnings = take_warnings();
    CHECK_THAT(!*warnings, "%s", warnings);
}

static void with_a_matrix_product(void)
{
    compare(singa_matmul, SINGA_SHAPE(SIDE, SIDE), SINGA_SHAPE(SIDE, SIDE));
}

static void with_a_convolution(void)
{
    compare(convolve, SINGA_SHAPE(1, SIDE, 4, 4), SINGA_SHAPE(SIDE, SIDE, 1, 1));
}

int main(void)
{
    start_harness();
    RUN(with_a_matrix_product);
    RUN(with_a_convolution);
    return tap_finish();
}
