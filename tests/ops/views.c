/* Views and assignment. The model of a view is the array of its values, rearranged on the host. */
#include "arrays.h"

static array counting(singa_shape shape)
{
    array made = new_array(shape);
    for (int64_t position = 0; position < made.count; position++)
        made.values[position] = (double)position;
    made.tensor = strided(SINGA_FLOAT32, shape, made.values);
    return made;
}

/* Half of the time, counted from the end. */
static int64_t spell(int64_t position, int64_t length)
{
    return position < length && one_in(choices, 2) ? position - length : position;
}

static singa_shape without_axis(singa_shape shape, int axis)
{
    shape.rank--;
    for (; axis < shape.rank; axis++)
        shape.sizes[axis] = shape.sizes[axis + 1];
    return shape;
}

static array permuted(array x, singa_axes order)
{
    singa_shape shape = x.shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = x.shape.sizes[order.axes[axis]];
    array y = new_array(shape);
    for (int64_t position = 0; position < y.count; position++) {
        singa_shape index = index_of(shape, position);
        singa_shape source = index;
        for (int axis = 0; axis < shape.rank; axis++)
            source.sizes[order.axes[axis]] = index.sizes[axis];
        y.values[position] = x.values[position_of(x.shape, source)];
    }
    return y;
}

static array sliced(array x, int axis, int64_t start, int64_t length, int64_t step)
{
    singa_shape shape = x.shape;
    shape.sizes[axis] = length;
    array y = new_array(shape);
    for (int64_t position = 0; position < y.count; position++) {
        singa_shape source = index_of(shape, position);
        source.sizes[axis] = start + source.sizes[axis] * step;
        y.values[position] = x.values[position_of(x.shape, source)];
    }
    return y;
}

static array apply_permute(array x)
{
    singa_axes order = draw_permutation(choices, x.shape.rank);
    array y = permuted(x, order);
    for (int axis = 0; axis < order.count; axis++)
        order.axes[axis] = (int)spell(order.axes[axis], order.count);
    y.tensor = singa_permute(scope, x.tensor, order);
    return y;
}

static array apply_transpose(array x)
{
    int first = draw_axis(choices, x.shape);
    int second = draw_axis(choices, x.shape);
    singa_axes order = {.count = x.shape.rank};
    for (int axis = 0; axis < order.count; axis++)
        order.axes[axis] = axis;
    order.axes[first] = second;
    order.axes[second] = first;
    array y = permuted(x, order);
    y.tensor = singa_transpose(scope, x.tensor, first, (int)spell(second, order.count));
    return y;
}

static array apply_slice(array x)
{
    int axis = draw_axis(choices, x.shape);
    int64_t size = x.shape.sizes[axis];
    int64_t start = tap_random_between(0, (size - 1) / 2);
    int64_t stop = tap_random_between(size / 2 + 1, size);
    int64_t step = tap_random_between(1, 3);
    array y = sliced(x, axis, start, (stop - start + step - 1) / step, step);
    start = spell(start, size);
    stop = spell(stop, size);
    y.tensor = singa_slice(scope, x.tensor, (int)spell(axis, x.shape.rank), start, stop, step);
    return y;
}

static array apply_select(array x)
{
    int axis = draw_axis(choices, x.shape);
    int64_t index = tap_random_between(0, x.shape.sizes[axis] - 1);
    array y = sliced(x, axis, index, 1, 1);
    y.shape = without_axis(x.shape, axis);
    index = spell(index, x.shape.sizes[axis]);
    int spelled = (int)spell(axis, x.shape.rank);
    y.tensor = x.shape.sizes[axis] == 1 ? singa_squeeze(scope, x.tensor, spelled)
                                        : singa_select(scope, x.tensor, spelled, index);
    return y;
}

/* Deals the prime factors of the count to the axes, in order half of the time so that a view is
 * often possible. */
static array apply_reshape(array x)
{
    singa_shape shape = random_shape(1, 6, 1);
    bool in_order = one_in(choices, 2);
    int axis = 0;
    for (int source = 0; source < x.shape.rank; source++) {
        for (int64_t rest = x.shape.sizes[source], factor = 2; rest > 1; factor++) {
            for (; rest % factor == 0; rest /= factor) {
                axis = in_order ? axis + (axis + 1 < shape.rank && one_in(choices, 2))
                                : draw_axis(choices, shape);
                shape.sizes[axis] *= factor;
            }
        }
    }
    x.shape = shape;
    if (one_in(choices, 2))
        shape.sizes[draw_axis(choices, shape)] = -1;
    x.tensor = singa_reshape(scope, x.tensor, shape);
    return x;
}

static array apply_flatten(array x)
{
    int first = draw_axis(choices, x.shape);
    x.tensor = singa_flatten(scope, x.tensor, (int)spell(first, x.shape.rank));
    x.shape.sizes[first] *= lines_along(x.shape, first).step;
    x.shape.rank = first + 1;
    return x;
}

static array apply_unsqueeze_and_expand(array x)
{
    int axis = (int)tap_random_between(0, x.shape.rank);
    x.shape.rank++;
    for (int later = x.shape.rank - 1; later > axis; later--)
        x.shape.sizes[later] = x.shape.sizes[later - 1];
    x.shape.sizes[axis] = 1;
    array y = sliced(x, axis, 0, tap_random_between(1, 3), 0);
    if (axis > 0)
        x.tensor = singa_unsqueeze(scope, x.tensor, (int)spell(axis, x.shape.rank));
    y.tensor = singa_expand(scope, x.tensor, y.shape);
    return y;
}

static void random_chains_of_views_match_index_arithmetic(void)
{
    static array (*const steps[])(array x) = {
        apply_permute, apply_transpose, apply_slice,   apply_select,
        apply_reshape, apply_reshape,   apply_flatten, apply_unsqueeze_and_expand,
    };
    for (int chain = 0; chain < 300; chain++) {
        array x = counting(random_shape(1, 4, 6));
        for (int length = 0; length < 6; length++) {
            x = x.shape.rank > 0 ? DRAW_FROM(choices, steps)(x) : apply_unsqueeze_and_expand(x);
            if (!CHECK_ARRAY(x.tensor, x, 0))
                return;
        }
    }
}

static void writing_to_a_view_changes_its_source_there_and_nowhere_else(void)
{
    static array (*const steps[])(array x) = {apply_permute, apply_transpose, apply_slice,
                                              apply_select};
    for (int chain = 0; chain < 100; chain++) {
        array source = counting(random_shape(3, 4, 5));
        array view = source;
        for (int length = 0; length < 3; length++)
            view = DRAW_FROM(choices, steps)(view);
        array written = random_array(SINGA_FLOAT32, view.shape, -2, -1);
        singa_assign(scope, singa_detach(scope, view.tensor), written.tensor);
        array expected = array_of(source.shape, source.values);
        for (int64_t position = 0; position < view.count; position++)
            expected.values[(int64_t)view.values[position]] = written.values[position];
        CHECK_ARRAY(source.tensor, expected, 0);
    }
}

static void reshape_then_a_six_axis_permute_then_reshape(void)
{
    singa_tensor *x = singa_arange(scope, SINGA_FLOAT32, 0, 144, 1);
    x = singa_reshape(scope, x, SINGA_SHAPE(2, 3, 2, 2, 3, 2));
    x = singa_reshape(scope, singa_permute(scope, x, SINGA_AXES(4, 0, 5, 2, 1, 3)),
                      SINGA_SHAPE(12, 12));
    array expected = new_array(SINGA_SHAPE(12, 12));
    for (int64_t position = 0; position < expected.count; position++) {
        singa_shape index = index_of(SINGA_SHAPE(3, 2, 2, 2, 3, 2), position);
        for (int axis = 0; axis < index.rank; axis++)
            expected.values[position] += VALUES(2, 72, 1, 12, 24, 6)[axis] * index.sizes[axis];
    }
    CHECK_ARRAY(x, expected, 0);
    CHECK_VALUES(singa_select(scope, x, 0, 7), SINGA_SHAPE(12), 75, 81, 99, 105, 123, 129, 87, 93,
                 111, 117, 135, 141);
}

static void reshape_copies_only_when_it_must(void)
{
    singa_tensor *source = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 3, 4));
    singa_tensor *columns = singa_slice(scope, source, 2, 0, 2, 1);
    singa_tensor *view = singa_reshape(scope, columns, SINGA_SHAPE(3, 2, 2));
    singa_tensor *copy = singa_reshape(scope, columns, SINGA_SHAPE(12));
    singa_assign(scope, source, singa_scalar(scope, 1));
    CHECK_NEAR(singa_item(scope, singa_sum(scope, view, SINGA_ALL_AXES, false)), 12, 0);
    CHECK_NEAR(singa_item(scope, singa_sum(scope, copy, SINGA_ALL_AXES, false)), 0, 0);
}

static void slices_clamp_as_in_python(void)
{
    singa_tensor *x = counting(SINGA_SHAPE(5)).tensor;
    CHECK_VALUES(singa_slice(scope, x, 0, -100, 100, 2), SINGA_SHAPE(3), 0, 2, 4);
    CHECK_VALUES(singa_slice(scope, x, 0, 3, INT64_MAX, 1), SINGA_SHAPE(2), 3, 4);
    CHECK_VALUES(singa_slice(scope, x, 0, INT64_MIN, -1, INT64_MAX), SINGA_SHAPE(1), 0);
    CHECK_ARRAY(singa_slice(scope, x, 0, 4, 2, 1), new_array(SINGA_SHAPE(0)), 0);
    CHECK_ARRAY(singa_slice(scope, x, 0, 7, 9, 1), new_array(SINGA_SHAPE(0)), 0);
}

static void assign_broadcasts_and_casts(void)
{
    array destination = random_array(SINGA_INT32, SINGA_SHAPE(2, 3), 0, 0);
    singa_assign(scope, destination.tensor, VECTOR(SINGA_FLOAT64, 1.9, -2.9, 3));
    CHECK_VALUES(destination.tensor, SINGA_SHAPE(2, 3), 1, -2, 3, 1, -2, 3);
}

static void assign_between_overlapping_slices_reads_before_it_writes(void)
{
    for (int turn = 0; turn < 100; turn++) {
        int64_t length = tap_random_between(1, 70);
        array x = counting(SINGA_SHAPE(3 * length + 4));
        singa_tensor *ends[2];
        int64_t starts[2];
        int64_t steps[2];
        for (int end = 0; end < 2; end++) {
            starts[end] = tap_random_between(0, 4);
            steps[end] = tap_random_between(1, 3);
            ends[end] = singa_slice(scope, x.tensor, 0, starts[end],
                                    starts[end] + length * steps[end], steps[end]);
        }
        singa_assign(scope, ends[0], ends[1]);
        for (int64_t index = 0; index < length; index++)
            x.values[starts[0] + index * steps[0]] = (double)(starts[1] + index * steps[1]);
        CHECK_ARRAY(x.tensor, x, 0);
    }
}

static void assign_from_its_own_transpose_or_row(void)
{
    array x = counting(SINGA_SHAPE(37, 37));
    singa_assign(scope, x.tensor, singa_transpose(scope, x.tensor, 0, 1));
    array transposed = permuted(x, SINGA_AXES(1, 0));
    CHECK_ARRAY(x.tensor, transposed, 0);
    singa_assign(scope, x.tensor, singa_select(scope, x.tensor, 1, 5));
    CHECK_ARRAY(x.tensor, sliced(x, 0, 5, 37, 0), 0);
}

int main(void)
{
    RUN_IN_SCOPE(random_chains_of_views_match_index_arithmetic);
    RUN_IN_SCOPE(writing_to_a_view_changes_its_source_there_and_nowhere_else);
    RUN_IN_SCOPE(reshape_then_a_six_axis_permute_then_reshape);
    RUN_IN_SCOPE(reshape_copies_only_when_it_must);
    RUN_IN_SCOPE(slices_clamp_as_in_python);
    RUN_IN_SCOPE(assign_broadcasts_and_casts);
    RUN_IN_SCOPE(assign_between_overlapping_slices_reads_before_it_writes);
    RUN_IN_SCOPE(assign_from_its_own_transpose_or_row);
    return tap_finish();
}
