/* Autograd's bookkeeping: what is tracked, saved, freed and refused. */
#include "support.h"

static singa_tensor *leaf(singa_scope *scope, int64_t count, double value)
{
    singa_tensor *tensor = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(count), value);
    singa_set_requires_grad(scope, tensor, true);
    return tensor;
}

static singa_tensor *total(singa_scope *scope, singa_tensor *x)
{
    return singa_sum(scope, x, SINGA_ALL_AXES, false);
}

static void gradients_add_up_and_are_not_shared(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *a = leaf(scope, 1, 2);
    singa_tensor *b = leaf(scope, 1, 3);
    singa_tensor *sum = singa_add(scope, a, b);
    singa_backward(scope, singa_mul(scope, sum, sum));
    singa_backward(scope, singa_mul(scope, a, singa_scalar(scope, 7)));
    CHECK_NEAR(singa_item(scope, singa_grad(a)), 17, 0);
    CHECK_NEAR(singa_item(scope, singa_grad(b)), 10, 0);

    singa_set_grad(scope, a, NULL);
    CHECK(!singa_grad(a));
    singa_set_grad(scope, a, b);
    singa_backward(scope, a);
    CHECK_NEAR(singa_item(scope, singa_grad(a)), 4, 0);
    CHECK_NEAR(singa_item(scope, b), 3, 0);
    CHECK_OK(scope);
    singa_scope_destroy(scope);
}

static void a_scalar_can_be_a_leaf(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_scalar(scope, 3);
    singa_set_requires_grad(scope, x, true);
    singa_backward(scope, singa_mul(scope, x, x));
    CHECK_NEAR(singa_item(scope, singa_grad(x)), 6, 0);
    singa_scope_destroy(scope);
}

static void a_view_of_a_leaf_serves_many_passes(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *weight = leaf(scope, 1, 2);
    singa_tensor *view = singa_transpose(scope, singa_unsqueeze(scope, weight, 0), 0, 1);
    for (int pass = 0; pass < 3; pass++)
        singa_backward(scope, singa_mul(scope, view, view));
    CHECK_NEAR(singa_item(scope, singa_grad(weight)), 12, 0);
    singa_scope_destroy(scope);
}

static void the_gradient_of_an_abandoned_recording_is_named(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_retain(leaf(scope, 1, 2));
    singa_recording_begin(scope);
    singa_backward(scope, singa_exp(scope, x));
    singa_scope_reset(scope);
    singa_backward(scope, x);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "clear its earlier gradient");
    singa_release(x);
    singa_scope_destroy(scope);
}

static void detach_and_no_grad_cut_the_graph(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = leaf(scope, 1, 3);
    singa_backward(scope, singa_mul(scope, x, singa_detach(scope, x)));
    CHECK_NEAR(singa_item(scope, singa_grad(x)), 3, 0);
    CHECK(!singa_requires_grad(singa_gt(scope, x, x)));

    CHECK(singa_set_grad_enabled(scope, false));
    singa_tensor *y = singa_exp(scope, x);
    singa_assign(scope, x, y);
    CHECK(!singa_set_grad_enabled(scope, true));
    CHECK_OK(scope);
    singa_backward(scope, y);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "does not depend on");
    singa_assign(scope, x, y);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "in place is not differentiable");
    singa_scope_destroy(scope);
}

static void an_overwritten_saved_tensor_is_reported(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *weight = leaf(scope, 4, 1);
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(4));
    singa_recording_begin(scope);
    singa_assign(scope, x, singa_scalar(scope, 5));
    singa_plan *plan = singa_recording_end(scope, NULL);

    const float value = 1;
    for (int way = 0; way < 3; way++) {
        singa_tensor *loss = total(scope, singa_mul(scope, weight, x));
        if (way == 0)
            singa_assign(scope, singa_select(scope, x, 0, 2), singa_scalar(scope, 1));
        else if (way == 1)
            singa_write(scope, singa_select(scope, x, 0, 0), &value, sizeof value);
        else
            singa_replay(scope, plan);
        singa_backward(scope, loss);
        CHECK_FAILS(scope, SINGA_ERROR_STATE, "through mul: the saved input [4] was overwritten");
        CHECK(!singa_grad(weight));
    }

    /* A sum saves nothing, so its operand is free to change. */
    singa_tensor *loss = total(scope, singa_add(scope, weight, x));
    singa_replay(scope, plan);
    CHECK_EQUAL(singa_backward(scope, loss), SINGA_OK);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static void misuse_is_refused(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = leaf(scope, 3, 1);
    singa_tensor *y = singa_exp(scope, x);
    singa_backward(scope, y);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "one element, but has the shape [3]");
    singa_backward(scope, total(scope, y));
    singa_backward(scope, total(scope, y));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "through exp: an earlier backward pass");
    singa_set_requires_grad(scope, y, false);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "a result of exp");
    singa_set_requires_grad(scope, singa_zeros(scope, SINGA_INT32, SINGA_SHAPE(1)), true);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "int32");

    singa_matmul_parameters fused = {.activation = SINGA_FN_RELU};
    singa_tensor *inputs[] = {singa_unsqueeze(scope, x, 0), singa_unsqueeze(scope, x, 1)};
    singa_backward(scope, singa_apply_one(scope, SINGA_OP_MATMUL, &fused, sizeof fused, inputs, 2));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "through matmul: it has no gradient");
    singa_scope_destroy(scope);
}

static void backward_frees_as_it_goes(void)
{
    enum { COUNT = 1 << 14, BYTES = COUNT * sizeof(float), DEPTH = 20 };
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = leaf(scope, COUNT, 0.5);
    int64_t at_start = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = x;
    for (int layer = 0; layer < DEPTH; layer++)
        y = singa_relu(scope, singa_add(scope, y, y));
    singa_tensor *loss = singa_scope_unwind(scope, mark, total(scope, y));
    CHECK_EQUAL((singa_scope_statistic(scope, SINGA_BYTES_IN_USE) - at_start) / BYTES, DEPTH);

    singa_scope_trim(scope);
    singa_backward(scope, loss);
    CHECK((singa_scope_statistic(scope, SINGA_BYTES_PEAK) - at_start) / BYTES <= DEPTH + 2);
    CHECK_EQUAL((singa_scope_statistic(scope, SINGA_BYTES_IN_USE) - at_start) / BYTES, 1);
    CHECK_NEAR(singa_item(scope, singa_select(scope, singa_grad(x), 0, 0)), 1 << DEPTH, 0);
    singa_scope_destroy(scope);
}

static void a_graph_deeper_than_the_stack_is_freed(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *y = leaf(scope, 1, 1);
    singa_mark mark = singa_scope_mark(scope);
    for (int step = 0; step < 100000; step++)
        y = singa_scope_unwind(scope, mark, singa_reshape(scope, y, SINGA_SHAPE(1)));
    CHECK(singa_requires_grad(y));
    singa_scope_destroy(scope);
}

static singa_plan *record_backward(singa_scope *scope, singa_tensor *x)
{
    singa_recording_begin(scope);
    singa_backward(scope, singa_mul(scope, x, x));
    return singa_recording_end(scope, NULL);
}

static void a_plan_adds_only_to_a_gradient_that_it_found(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = leaf(scope, 1, 3);
    singa_plan *overwriting = record_backward(scope, x);
    singa_plan *adding = record_backward(scope, x);
    singa_replay(scope, overwriting);
    singa_replay(scope, overwriting);
    CHECK_NEAR(singa_item(scope, singa_grad(x)), 6, 0);
    singa_replay(scope, adding);
    singa_replay(scope, adding);
    CHECK_NEAR(singa_item(scope, singa_grad(x)), 18, 0);
    singa_plan_destroy(overwriting);
    singa_plan_destroy(adding);
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN(a_plan_adds_only_to_a_gradient_that_it_found);
    RUN(gradients_add_up_and_are_not_shared);
    RUN(a_scalar_can_be_a_leaf);
    RUN(a_view_of_a_leaf_serves_many_passes);
    RUN(the_gradient_of_an_abandoned_recording_is_named);
    RUN(detach_and_no_grad_cut_the_graph);
    RUN(an_overwritten_saved_tensor_is_reported);
    RUN(misuse_is_refused);
    RUN(backward_frees_as_it_goes);
    RUN(a_graph_deeper_than_the_stack_is_freed);
    return tap_finish();
}
