/* Tensors on the caller's memory, and moves between devices. */
#include "refusals.h"

#include <singa/autograd.h>

#include <stdlib.h>

static void count_release(void *user)
{
    ++*(int *)user;
}

static singa_tensor *wrap(singa_shape shape, const int64_t *strides, void *data, int *releases)
{
    return singa_tensor_wrap(scope, SINGA_FLOAT32, shape, strides, data,
                             releases ? count_release : NULL, releases);
}

static float *counting_floats(int64_t count)
{
    float *data = allocate(choices, count, sizeof *data);
    for (int64_t position = 0; position < count; position++)
        data[position] = (float)position;
    return data;
}

static void a_wrapped_tensor_shares_the_callers_memory(void)
{
    float *data = counting_floats(6);
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    singa_tensor *x = wrap(SINGA_SHAPE(2, 3), NULL, data, NULL);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_IN_USE), before);
    CHECK(singa_tensor_data(scope, x) == data);
    CHECK(singa_tensor_data(scope, singa_select(scope, x, 0, 1)) == data + 3);
    data[4] = 40;
    CHECK_VALUES(x, SINGA_SHAPE(2, 3), 0, 1, 2, 3, 40, 5);
    singa_assign(scope, singa_select(scope, x, 1, 0), singa_scalar(scope, 9));
    CHECK(data[0] == 9 && data[1] == 1 && data[3] == 9);
}

static void any_alignment_and_strides_are_read_and_written(void)
{
    enum { ROWS = 3, COLUMNS = 37, ROOM = 400 };
    static const int64_t strides[][2] = {{COLUMNS, 1}, {COLUMNS + 2, 1}, {1, ROWS}, {101, 2}};
    for (int turn = 0; turn < 68; turn++) {
        const int64_t *steps = strides[turn % LENGTH(strides)];
        int start = turn / (int)LENGTH(strides);
        float *data = counting_floats(ROOM);
        singa_tensor *x = wrap(SINGA_SHAPE(ROWS, COLUMNS), steps, data + start, NULL);
        array memory = read_array(wrap(SINGA_SHAPE(ROOM), NULL, data, NULL));
        array sums = new_array(SINGA_SHAPE(ROWS));
        for (int position = 0; position < ROWS * COLUMNS; position++) {
            int64_t place = start + position / COLUMNS * steps[0] + position % COLUMNS * steps[1];
            sums.values[position / COLUMNS] += (double)place;
            memory.values[place] *= 2;
        }
        singa_tensor *ones = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(COLUMNS), 1);
        CHECK_ARRAY(singa_matmul(scope, x, ones), sums, 0);
        singa_assign(scope, x, singa_add(scope, x, x));
        CHECK_ARRAY(memory.tensor, memory, 0);
    }
    CHECK_VALUES(wrap(SINGA_SHAPE(2, 2), (int64_t[]){0, 1}, counting_floats(2), NULL),
                 SINGA_SHAPE(2, 2), 0, 1, 0, 1);
}

static void release_comes_once_after_the_last_view(void)
{
    int releases = 0;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *x = wrap(SINGA_SHAPE(4), NULL, counting_floats(4), &releases);
    singa_tensor *view = singa_retain(singa_slice(scope, x, 0, 1, 3, 1));
    singa_scope_unwind(scope, mark, NULL);
    CHECK_EQUAL(releases, 0);
    CHECK_VALUES(view, SINGA_SHAPE(2), 1, 2);
    singa_release(view);
    CHECK_EQUAL(releases, 1);

    CHECK(!singa_tensor_data(scope, wrap(SINGA_SHAPE(0, 3), NULL, NULL, &releases)));
    singa_scope_unwind(scope, mark, NULL);
    CHECK_EQUAL(releases, 2);
}

static void a_plan_holds_the_memory_and_sees_the_callers_writes(void)
{
    for (int inside = 0; inside < 2; inside++) {
        int releases = 0;
        float *input = counting_floats(3) + 1;
        float *output = counting_floats(2);
        singa_mark mark = singa_scope_mark(scope);
        if (inside)
            singa_recording_begin(scope);
        singa_tensor *x = wrap(SINGA_SHAPE(2), NULL, input, &releases);
        singa_tensor *y = wrap(SINGA_SHAPE(2), NULL, output, &releases);
        if (!inside)
            singa_recording_begin(scope);
        singa_assign(scope, y, singa_neg(scope, singa_mul(scope, x, x)));
        singa_plan_options options = SINGA_PLAN_DEFAULTS;
        options.poison = true;
        singa_plan *plan = singa_recording_end(scope, &options);
        singa_scope_unwind(scope, mark, NULL);
        CHECK_EQUAL(releases, 0);
        input[1] = 5;
        singa_replay(scope, plan);
        CHECK(output[0] == -1 && output[1] == -25);
        singa_plan_destroy(plan);
        CHECK_EQUAL(releases, 2);
    }
}

static void pass_wrapped(singa_scope *own, void *user, singa_tensor *gradient,
                         singa_tensor *const *inputs, singa_tensor *result,
                         singa_tensor **input_gradients)
{
    (void)gradient;
    (void)inputs;
    (void)result;
    input_gradients[0] =
        singa_tensor_wrap(own, SINGA_FLOAT32, SINGA_SHAPE(1), NULL, user, NULL, NULL);
}

static void a_gradient_never_takes_over_the_callers_memory(void)
{
    static _Alignas(256) float slope[] = {3};
    singa_tensor *x = ZEROS(1);
    singa_set_requires_grad(scope, x, true);
    for (int pass = 0; pass < 2; pass++)
        singa_backward(scope, singa_with_gradient(scope, x, &x, 1, pass_wrapped, slope));
    CHECK_VALUES(singa_grad(x), SINGA_SHAPE(1), 6);
    CHECK(slope[0] == 3);
}

static void a_failed_wrap_releases_at_once(void)
{
    int releases = 0;
    float *data = counting_floats(4);
    singa_shape pair = SINGA_SHAPE(2);
    CHECK_REFUSED(wrap(pair, NULL, NULL, &releases), "tensor_wrap", "NULL");
    CHECK_REFUSED(wrap(pair, NULL, (char *)data + 1, &releases), "aligned", "float32");
    CHECK_REFUSED(wrap(pair, (int64_t[]){-1}, data, &releases), "stride of axis 0");
    CHECK_REFUSED(wrap(pair, (int64_t[]){INT64_MAX}, data, &releases), "stride of axis 0");
    CHECK_REFUSED(wrap(SINGA_SHAPE(-2), NULL, data, &releases), "tensor_wrap", "[-2]");
    singa_neg(scope, NULL);
    CHECK_REFUSED(wrap(pair, NULL, data, &releases), "neg");
    CHECK(!singa_tensor_wrap(NULL, SINGA_FLOAT32, pair, NULL, data, count_release, &releases));
    CHECK_EQUAL(releases, 7);
}

static void data_is_refused_while_recording(void)
{
    singa_tensor *x = ZEROS(2);
    singa_recording_begin(scope);
    CHECK(!singa_tensor_data(scope, x));
    CHECK(!singa_recording_end(scope, NULL));
    CHECK_ERROR(SINGA_ERROR_STATE, "tensor_data", "recording");
    CHECK_REFUSED(singa_tensor_data(scope, NULL), "tensor_data", "NULL");
}

static void a_device_with_its_own_memory_shares_none(void)
{
    singa_scope *other = singa_scope_create("example");
    int releases = 0;
    float value = 1;
    CHECK(!singa_tensor_wrap(other, SINGA_FLOAT32, SINGA_SHAPE(1), NULL, &value, count_release,
                             &releases));
    CHECK_FAILS(other, SINGA_ERROR_UNSUPPORTED, "tensor_wrap: backend example");
    CHECK_EQUAL(releases, 1);
    CHECK(!singa_tensor_data(other, singa_zeros(other, SINGA_FLOAT32, SINGA_SHAPE(1))));
    CHECK_FAILS(other, SINGA_ERROR_UNSUPPORTED, "tensor_data: backend example");
    singa_scope_destroy(other);
}

static void values_cross_to_a_device_and_back_in_any_layout(void)
{
    singa_scope *other = singa_scope_create("example");
    for (int turn = 0; turn < 32; turn++) {
        singa_shape shape = turn ? random_shape(0, 4, 4) : SINGA_SHAPE(2, 0);
        singa_dtype dtype = (singa_dtype)(turn % (SINGA_BOOL + 1));
        array x = random_array(dtype, shape, 0, 1);
        singa_tensor *there = singa_to_device(other, x.tensor);
        CHECK(singa_to_device(other, there) == there);
        CHECK_EQUAL(singa_tensor_dtype(there), dtype);
        CHECK_ARRAY(singa_to_device(scope, there), x, 0);
        CHECK_ARRAY(singa_to_device(scope, singa_cast(other, there, SINGA_FLOAT64)), x, 0);
    }
    singa_tensor *half = singa_scalar(scope, 0.5);
    singa_tensor *pair = singa_to_device(other, singa_expand(scope, half, SINGA_SHAPE(2)));
    CHECK_VALUES(singa_to_device(scope, singa_add(other, pair, singa_to_device(other, half))),
                 SINGA_SHAPE(2), 1, 1);
    CHECK_OK(other);
    singa_scope_destroy(other);
}

static void a_move_cannot_be_recorded(void)
{
    singa_scope *other = singa_scope_create("example");
    singa_tensor *there = singa_to_device(other, VECTOR(SINGA_FLOAT32, 4));
    CHECK_NEAR(singa_item(other, there), 4, 0);

    singa_recording_begin(scope);
    CHECK(!singa_to_device(scope, there));
    CHECK(!singa_recording_end(scope, NULL));
    CHECK_ERROR(SINGA_ERROR_STATE, "to_device:", "recorded");
    CHECK_REFUSED(singa_to_device(scope, NULL), "to_device:", "NULL");
    singa_scope_destroy(other);
}

int main(void)
{
    setenv("SINGA_PLUGIN_PATH", PLUGIN_FOLDER, true);
    RUN_IN_SCOPE(a_wrapped_tensor_shares_the_callers_memory);
    RUN_IN_SCOPE(any_alignment_and_strides_are_read_and_written);
    RUN_IN_SCOPE(release_comes_once_after_the_last_view);
    RUN_IN_SCOPE(a_plan_holds_the_memory_and_sees_the_callers_writes);
    RUN_IN_SCOPE(a_gradient_never_takes_over_the_callers_memory);
    RUN_IN_SCOPE(a_failed_wrap_releases_at_once);
    RUN_IN_SCOPE(data_is_refused_while_recording);
    RUN_IN_SCOPE(a_device_with_its_own_memory_shares_none);
    RUN_IN_SCOPE(values_cross_to_a_device_and_back_in_any_layout);
    RUN_IN_SCOPE(a_move_cannot_be_recorded);
    return tap_finish();
}
