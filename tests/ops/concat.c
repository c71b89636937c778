/* singa_concat, and its mirror: the gradient of a tensor that is cut into slices. */
#include "differences.h"
#include "refusals.h"

#include <singa/autograd.h>

#define JOIN(axis, ...)                                                                            \
    singa_concat(scope, (singa_tensor *[]){__VA_ARGS__},                                           \
                 LENGTH(((singa_tensor *[]){__VA_ARGS__})), axis)

static singa_tensor *concat(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_concat(scope, inputs, (size_t)drawn->input_count, drawn->axis);
}

static singa_tensor *concat_definition(const problem *drawn, singa_tensor *const *inputs)
{
    int axis = drawn->axis + (drawn->axis < 0 ? drawn->shape.rank : 0);
    array joined = new_array(drawn->shape);
    int64_t start = 0;
    for (int input = 0; input < drawn->input_count; input++) {
        array part = read_array(inputs[input]);
        for (int64_t position = 0; position < part.count; position++) {
            singa_shape index = index_of(part.shape, position);
            index.sizes[axis] += start;
            joined.values[position_of(joined.shape, index)] = part.values[position];
        }
        start += part.shape.sizes[axis];
    }
    return singa_tensor_from(scope, SINGA_FLOAT64, joined.shape, joined.values);
}

static void parts_of_any_length_lie_side_by_side(void)
{
    for (int turn = 0; turn < 24; turn++) {
        problem drawn = {.compute = concat, .definition = concat_definition};
        drawn.input_count = 1 + turn % 4;
        drawn.shape = random_shape(1, 4, 3);
        int axis = draw_axis(choices, drawn.shape);
        drawn.axis = one_in(choices, 2) ? axis : axis - drawn.shape.rank;
        drawn.shape.sizes[axis] = 0;
        for (int input = 0; input < drawn.input_count; input++) {
            drawn.shapes[input] = drawn.shape;
            drawn.shapes[input].sizes[axis] = tap_random_between(0, 3);
            drawn.shape.sizes[axis] += drawn.shapes[input].sizes[axis];
        }
        check_problem(&drawn);
    }
}

/* Cuts an axis into `row` slices and joins them again, last first. */
static singa_tensor *reversed(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor **parts = allocate(choices, (int64_t)drawn->row, sizeof(singa_tensor *));
    for (int64_t index = 0; index < (int64_t)drawn->row; index++)
        parts[drawn->row - 1 - index] = singa_slice(scope, inputs[0], 0, index, index + 1, 1);
    return singa_concat(scope, parts, drawn->row, 0);
}

static void more_tensors_than_one_call_takes_keep_their_order(void)
{
    static const int64_t counts[] = {32, 33, 1100};
    for (size_t index = 0; index < LENGTH(counts); index++) {
        int64_t count = counts[index];
        problem drawn = {
            .compute = reversed, .input_count = 1, .shapes = {SINGA_SHAPE(count)}, .row = count};
        singa_tensor *rising = singa_arange(scope, SINGA_FLOAT32, 0, (double)count, 1);
        singa_tensor *x = singa_clone(scope, rising);
        array falling = new_array(SINGA_SHAPE(count));
        for (int64_t position = 0; position < count; position++)
            falling.values[position] = (double)(count - 1 - position);
        singa_set_requires_grad(scope, x, true);
        singa_tensor *y = reversed(&drawn, &x);
        CHECK_ARRAY(y, falling, 0);
        singa_backward(scope, singa_sum(scope, singa_mul(scope, y, rising), SINGA_ALL_AXES, false));
        CHECK_ARRAY(singa_grad(x), falling, 0);
        check_replay(&drawn);
    }
}

static void dtypes_are_promoted_and_gradients_keep_their_own(void)
{
    singa_tensor *narrow = VECTOR(SINGA_FLOAT16, 0.5);
    singa_set_requires_grad(scope, narrow, true);
    singa_tensor *joined = JOIN(0, VECTOR(SINGA_INT64, 3), narrow, VECTOR(SINGA_FLOAT64, 0.1));
    CHECK_VALUES(joined, SINGA_SHAPE(3), 3, 0.5, 0.1);
    singa_backward(scope, singa_sum(scope, joined, SINGA_ALL_AXES, false));
    CHECK_EQUAL(singa_tensor_dtype(singa_grad(narrow)), SINGA_FLOAT16);
    CHECK_EQUAL(singa_tensor_dtype(JOIN(0, VECTOR(SINGA_BOOL, 1), VECTOR(SINGA_UINT8, 7))),
                SINGA_UINT8);
    CHECK_EQUAL(singa_tensor_dtype(JOIN(0, narrow, VECTOR(SINGA_BFLOAT16, 7))), SINGA_FLOAT32);
}

static void one_tensor_is_copied(void)
{
    singa_tensor *x = VECTOR(SINGA_FLOAT32, 1, 2);
    singa_assign(scope, JOIN(0, x), singa_scalar(scope, 0));
    CHECK_VALUES(x, SINGA_SHAPE(2), 1, 2);
}

static void the_result_keeps_the_order_of_axes_in_memory(void)
{
    for (int axis = 0; axis < 4; axis++) {
        for (int64_t length = 0; length <= 2; length++) {
            singa_shape shape = SINGA_SHAPE(2, 3, 4, 5);
            singa_tensor *second = singa_zeros(scope, SINGA_FLOAT32, shape);
            shape.sizes[axis] = length;
            singa_tensor *first = singa_zeros(scope, SINGA_FLOAT32, shape);
            singa_tensor *rows = JOIN(axis, first, second);
            CHECK_THAT(singa_contiguous(scope, rows) == rows, "row-major, %d long on axis %d",
                       (int)length, axis);
            singa_tensor *images =
                JOIN(axis, singa_channels_last(scope, first), singa_channels_last(scope, second));
            CHECK_THAT(singa_channels_last(scope, images) == images,
                       "channels-last, %d long on axis %d", (int)length, axis);
        }
    }
}

static void stacked_rows_are_row_major(void)
{
    for (int axis = 0; axis < 3; axis++) {
        singa_tensor *part = singa_unsqueeze(scope, ZEROS(3, 4), axis);
        singa_tensor *stack = JOIN(axis, part, part);
        CHECK_THAT(singa_contiguous(scope, stack) == stack, "on axis %d", axis);
    }
}

static void bad_joins_are_refused(void)
{
    CHECK_REFUSED(singa_concat(scope, NULL, 0, 0), "concat", "no tensors");
    CHECK_REFUSED(JOIN(0, ZEROS(2, 3), ZEROS(2, 4)), "concat", "[2, 3]", "[2, 4]", "axis 0");
    CHECK_REFUSED(JOIN(1, ZEROS(2, 3), ZEROS(2)), "concat", "[2, 3]", "[2]");
    CHECK_REFUSED(JOIN(2, ZEROS(2, 3), ZEROS(2, 3)), "concat", "axis 2");
    CHECK_REFUSED(JOIN(0, ZEROS(2), NULL), "concat", "NULL");
    CHECK_REFUSED(JOIN(0, singa_scalar(scope, 1), singa_scalar(scope, 2)), "concat", "axis");
}

/* ---- Slices ---- */

/* A step of 0 ends a list, and a negative one stands for the whole tensor. */
typedef struct cut {
    int axis;
    int64_t start;
    int64_t stop;
    int64_t step;
} cut;

static const cut cuts[][4] = {
    {{0, 0, 1, 1}, {0, 1, 3, 1}, {0, 3, 4, 1}}, /* tiles */
    {{1, 2, 4, 1}, {1, 0, 2, 1}},               /* tiles out of order */
    {{1, 0, 2, 1}, {1, 2, 2, 1}, {1, 2, 4, 1}}, /* with an empty one */
    {{0, 0, 1, 1}, {0, 1, 3, 1}},               /* stops short */
    {{0, 0, 1, 1}, {0, 2, 4, 1}},               /* leaves a gap */
    {{0, 0, 3, 1}, {0, 1, 4, 1}},               /* overlaps */
    {{0, 0, 2, 1}, {0, 0, 2, 1}},               /* the lengths add up, in one place */
    {{0, 0, 4, 2}, {0, 2, 4, 1}},               /* the starts follow, but one has a step */
    {{1, 0, 4, 2}, {1, 1, 4, 2}},               /* interleaves */
    {{0, 0, 2, 1}, {1, 2, 4, 1}},               /* on two axes */
    {{.step = -1}, {0, 0, 2, 1}, {0, 2, 4, 1}}, /* the whole, then tiles */
    {{0, 0, 2, 1}, {.step = -1}, {0, 2, 4, 1}}, /* and between them */
};

/* `flag` cuts a computed tensor in place of the leaf. */
static singa_tensor *slices(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *x = drawn->flag ? singa_sin(scope, inputs[0]) : inputs[0];
    singa_tensor *parts[LENGTH(cuts[0])];
    size_t count = 0;
    for (const cut *next = cuts[drawn->row]; next->step; next++) {
        singa_tensor *part =
            next->step < 0 ? x
                           : singa_slice(scope, x, next->axis, next->start, next->stop, next->step);
        parts[count++] = singa_flatten(scope, singa_exp(scope, part), 0);
    }
    return singa_concat(scope, parts, count, 0);
}

static void the_gradients_of_slices_add_up(void)
{
    for (size_t turn = 0; turn < 2 * LENGTH(cuts); turn++)
        check_problem(&(problem){.compute = slices,
                                 .input_count = 1,
                                 .shapes = {SINGA_SHAPE(4, 4)},
                                 .row = turn / 2,
                                 .flag = turn % 2});
}

int main(void)
{
    RUN_IN_SCOPE(parts_of_any_length_lie_side_by_side);
    RUN_IN_SCOPE(more_tensors_than_one_call_takes_keep_their_order);
    RUN_IN_SCOPE(dtypes_are_promoted_and_gradients_keep_their_own);
    RUN_IN_SCOPE(one_tensor_is_copied);
    RUN_IN_SCOPE(the_result_keeps_the_order_of_axes_in_memory);
    RUN_IN_SCOPE(stacked_rows_are_row_major);
    RUN_IN_SCOPE(bad_joins_are_refused);
    RUN_IN_SCOPE(the_gradients_of_slices_add_up);
    return tap_finish();
}
