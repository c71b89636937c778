/* The gradient of every differentiable function in <singa/ops.h>, against finite differences.
 * Each family has a function that draws a problem, and one that computes it. */
#include "differences.h"
#include "elementwise_table.h"

#include <stdio.h>

/* Problems drawn for each function. Their turn picks among the function's forms. */
enum { TURNS = 12 };

static void draw_any_axis(problem *drawn, int turn)
{
    drawn->shapes[0] = random_shape(1, 3, 4);
    drawn->axis = draw_axis(choices, drawn->shapes[0]);
    drawn->axis -= one_in(choices, 2) ? drawn->shapes[0].rank : 0;
    drawn->flag = turn % 2;
}

/* ---- Elementwise ---- */

static void draw_unary(problem *drawn, int turn)
{
    drawn->shapes[0] = random_shape(turn > 0, 3, 3);
    drawn->low = unary_functions[drawn->row].low;
    drawn->high = unary_functions[drawn->row].high;
}

static singa_tensor *unary(const problem *drawn, singa_tensor *const *inputs)
{
    return unary_functions[drawn->row].call(scope, inputs[0]);
}

static void draw_broadcast_pair(problem *drawn, int turn)
{
    drawn->shape = random_shape(1, 3, 3);
    drawn->input_count = 2;
    for (int input = 0; input < 2; input++)
        drawn->shapes[input] =
            turn >> input & 1 ? shrink_for_broadcast(drawn->shape) : drawn->shape;
}

static void draw_binary(problem *drawn, int turn)
{
    draw_broadcast_pair(drawn, turn);
    drawn->low = binary_functions[drawn->row].low;
    drawn->high = binary_functions[drawn->row].high;
}

static singa_tensor *binary(const problem *drawn, singa_tensor *const *inputs)
{
    return binary_functions[drawn->row].call(scope, inputs[0], inputs[1]);
}

static void draw_with_scalar(problem *drawn, int turn)
{
    draw_binary(drawn, turn);
    drawn->input_count = 1;
    drawn->flag = turn % 2;
}

static singa_tensor *with_scalar(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *scalar = singa_scalar(scope, 1.7);
    return drawn->flag ? binary(drawn, (singa_tensor *[]){scalar, inputs[0]})
                       : binary(drawn, (singa_tensor *[]){inputs[0], scalar});
}

static singa_tensor *cube_of_any_sign(const problem *drawn, singa_tensor *const *inputs)
{
    (void)drawn;
    return singa_pow(scope, inputs[0], singa_scalar(scope, 3));
}

static void draw_where(problem *drawn, int turn)
{
    draw_broadcast_pair(drawn, turn);
    drawn->index = random_array(SINGA_BOOL, shrink_for_broadcast(drawn->shape), 0, 1).tensor;
}

static singa_tensor *where(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_where(scope, drawn->index, inputs[0], inputs[1]);
}

/* One input on several paths, whose gradients must add up. */
static singa_tensor *reused_input(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *x = inputs[0];
    singa_tensor *square = singa_mul(scope, x, x);
    singa_tensor *total = singa_sum(scope, square, SINGA_AXES(drawn->axis), true);
    return singa_add(scope, singa_mul(scope, singa_add(scope, square, x), total), x);
}

/* ---- Views and copies ---- */

static void draw_block(problem *drawn, int turn)
{
    drawn->shapes[0] = SINGA_SHAPE(2, 3, 1, 4);
    drawn->axes = draw_permutation(choices, 4);
    drawn->axis = turn % 4;
    drawn->flag = turn / 4 % 2;
}

static singa_tensor *reshape(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_reshape(scope, inputs[0], drawn->flag ? SINGA_SHAPE(4, -1) : SINGA_SHAPE(6, 2, 2));
}

static singa_tensor *flatten(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_flatten(scope, inputs[0], drawn->axis);
}

static singa_tensor *squeeze_and_unsqueeze(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_unsqueeze(scope, singa_squeeze(scope, inputs[0], 2), drawn->axis);
}

static singa_tensor *permute(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_permute(scope, inputs[0], drawn->axes);
}

static singa_tensor *transpose(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_transpose(scope, inputs[0], drawn->axes.axes[0], drawn->axis);
}

static singa_tensor *slice(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_slice(scope, inputs[0], drawn->axis, drawn->axis % 2, 4, drawn->flag ? 2 : 1);
}

static singa_tensor *select_one(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_select(scope, inputs[0], drawn->axis, drawn->flag ? -1 : 0);
}

static singa_tensor *overlapping_slices(const problem *drawn, singa_tensor *const *inputs)
{
    (void)drawn;
    return singa_mul(scope, singa_slice(scope, inputs[0], 3, 0, 3, 1),
                     singa_slice(scope, inputs[0], 3, 1, 4, 1));
}

static singa_tensor *expand(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_expand(scope, inputs[0],
                        drawn->flag ? SINGA_SHAPE(2, 3, 5, 4) : SINGA_SHAPE(3, 2, 3, 2, 4));
}

static singa_tensor *copies(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *x = drawn->flag ? singa_clone(scope, inputs[0]) : inputs[0];
    return singa_contiguous(scope, singa_channels_last(scope, x));
}

static void draw_cast(problem *drawn, int turn)
{
    draw_broadcast_pair(drawn, turn);
    drawn->rounds = true;
}

/* Both an explicit cast and the one that promotion makes. */
static singa_tensor *cast(const problem *drawn, singa_tensor *const *inputs)
{
    (void)drawn;
    singa_tensor *product = singa_mul(scope, singa_cast(scope, inputs[0], SINGA_FLOAT32),
                                      singa_cast(scope, inputs[1], SINGA_FLOAT64));
    return singa_cast(scope, product, singa_tensor_dtype(inputs[0]));
}

/* ---- Along axes ---- */

static singa_tensor *(*const reducers[])(singa_scope *, singa_tensor *, singa_axes, bool) = {
    singa_sum, singa_mean, singa_prod, singa_min, singa_max};

static void draw_reduction(problem *drawn, int turn)
{
    draw_any_axis(drawn, turn);
    drawn->axes = draw_permutation(choices, drawn->shapes[0].rank);
    drawn->axes.count = (int)tap_random_between(0, drawn->axes.count);
    drawn->low = -2;
    drawn->high = 2;
}

static singa_tensor *reduce(const problem *drawn, singa_tensor *const *inputs)
{
    return reducers[drawn->row](scope, inputs[0], drawn->axes, drawn->flag);
}

/* Rows with no zero, one and two, where dividing the product by a factor would give NaN. */
static void draw_product_with_zeros(problem *drawn, int turn)
{
    drawn->shapes[0] = SINGA_SHAPE(3, 3);
    drawn->axis = turn % 2;
    drawn->flag = turn / 2 % 2;
    drawn->index = strided(SINGA_BOOL, drawn->shapes[0], VALUES(0, 0, 0, 0, 1, 0, 0, 1, 1));
}

/* Taking off the nearest point of the inputs' grid leaves a zero whose slope is 1. */
static singa_tensor *with_zeros(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *points = singa_scalar(scope, 0x1p13);
    singa_tensor *fixed = singa_mul(scope, singa_detach(scope, inputs[0]), points);
    fixed = singa_div(scope, singa_round(scope, fixed), points);
    return singa_sub(scope, inputs[0], singa_mul(scope, fixed, drawn->index));
}

static singa_tensor *product_with_zeros(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_prod(scope, with_zeros(drawn, inputs), SINGA_AXES(drawn->axis), false);
}

static singa_tensor *running_product(const problem *drawn, singa_tensor *const *inputs)
{
    singa_scan_parameters scan = {.reduction = SINGA_REDUCE_PRODUCT,
                                  .axis = drawn->axis,
                                  .exclusive = (int32_t)drawn->row,
                                  .reverse = drawn->flag};
    singa_tensor *factors = with_zeros(drawn, inputs);
    return singa_apply_one(scope, SINGA_OP_SCAN, &scan, sizeof scan, &factors, 1);
}

static singa_tensor *cumsum(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_cumsum(scope, inputs[0], drawn->axis);
}

static singa_tensor *sort(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_sort(scope, inputs[0], drawn->axis, drawn->flag, NULL);
}

static void draw_gather(problem *drawn, int turn)
{
    drawn->shapes[0] = drawn->shapes[1] = random_shape(1, 3, 3);
    drawn->axis = draw_axis(choices, drawn->shapes[0]);
    drawn->shapes[1].sizes[drawn->axis] = tap_random_between(1, 5);
    double last = (double)drawn->shapes[0].sizes[drawn->axis] - 1;
    drawn->index =
        random_array(turn % 2 ? SINGA_INT32 : SINGA_INT64, drawn->shapes[1], 0, last).tensor;
}

static singa_tensor *gather(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_gather(scope, inputs[0], drawn->axis, drawn->index);
}

static void draw_index_select(problem *drawn, int turn)
{
    draw_any_axis(drawn, turn);
    int rank = drawn->shapes[0].rank;
    double last = (double)drawn->shapes[0].sizes[(drawn->axis + rank) % rank] - 1;
    drawn->index = random_array(SINGA_INT64, random_shape(1, 1, 5), 0, last).tensor;
}

static singa_tensor *index_select(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_index_select(scope, inputs[0], drawn->axis, drawn->index);
}

static void draw_scatter(problem *drawn, int turn)
{
    draw_gather(drawn, turn);
    drawn->input_count = 2;
}

static singa_tensor *scatter(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_scatter(scope, inputs[0], drawn->axis, drawn->index, inputs[1]);
}

static singa_tensor *scatter_add(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_scatter_add(scope, inputs[0], drawn->axis, drawn->index, inputs[1]);
}

/* ---- Networks ---- */

static void draw_matmul(problem *drawn, int turn)
{
    static const singa_shape forms[TURNS][2] = {
        {{2, {3, 4}}, {2, {4, 5}}},       {{1, {4}}, {1, {4}}},
        {{1, {4}}, {2, {4, 3}}},          {{2, {3, 4}}, {1, {4}}},
        {{1, {4}}, {3, {2, 4, 3}}},       {{3, {2, 3, 4}}, {1, {4}}},
        {{3, {2, 3, 4}}, {2, {4, 2}}},    {{2, {3, 4}}, {3, {2, 4, 2}}},
        {{3, {2, 3, 4}}, {3, {2, 4, 2}}}, {{4, {2, 1, 2, 3}}, {3, {3, 3, 2}}},
        {{2, {1, 1}}, {2, {1, 17}}},      {{4, {2, 2, 1, 3}}, {4, {1, 2, 3, 1}}},
    };
    drawn->input_count = 2;
    drawn->shapes[0] = forms[turn][0];
    drawn->shapes[1] = forms[turn][1];
}

static singa_tensor *matmul(const problem *drawn, singa_tensor *const *inputs)
{
    (void)drawn;
    return singa_matmul(scope, inputs[0], inputs[1]);
}

static void draw_linear(problem *drawn, int turn)
{
    singa_shape x = random_shape(1 + turn % 3, 1 + turn % 3, 4);
    int64_t outputs = tap_random_between(1, 5);
    drawn->input_count = 2 + turn % 2;
    drawn->shapes[0] = x;
    drawn->shapes[1] = SINGA_SHAPE(outputs, x.sizes[x.rank - 1]);
    drawn->shapes[2] = SINGA_SHAPE(outputs);
}

static singa_tensor *linear(const problem *drawn, singa_tensor *const *inputs)
{
    (void)drawn;
    return singa_linear(scope, inputs[0], inputs[1], inputs[2]);
}

static void draw_conv(problem *drawn, int turn)
{
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    singa_shape x = random_shape(4, 4, 2);
    singa_shape weight = random_shape(4, 4, 2);
    options.groups = turn % 3 == 2 ? 2 : 1;
    options.same = turn % 4 == 3;
    for (int side = 0; side < 2; side++) {
        weight.sizes[2 + side] = tap_random_between(1, 3);
        options.stride[side] = tap_random_between(1, 2);
        options.dilation[side] = tap_random_between(1, 2);
        options.padding[side] = options.same ? 0 : tap_random_between(0, 2);
        options.extra_padding[side] = options.same ? 0 : tap_random_between(0, 1);
        x.sizes[2 + side] += 1 + options.dilation[side] * (weight.sizes[2 + side] - 1);
    }
    x.sizes[1] = weight.sizes[1] * options.groups;
    weight.sizes[0] *= options.groups;
    drawn->conv = options;
    drawn->input_count = 2 + turn % 2;
    drawn->shapes[0] = x;
    drawn->shapes[1] = weight;
    drawn->shapes[2] = SINGA_SHAPE(weight.sizes[0]);
}

static singa_tensor *conv(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_conv2d(scope, inputs[0], inputs[1], inputs[2], &drawn->conv);
}

static void draw_pool(problem *drawn, int turn)
{
    singa_pooling_options options = SINGA_POOLING_DEFAULTS;
    drawn->shapes[0] = random_shape(4, 4, 2);
    options.ceil_mode = turn % 2;
    options.count_padding = turn / 2 % 2;
    for (int side = 0; side < 2; side++) {
        drawn->shapes[0].sizes[2 + side] += 4;
        if (turn == 0)
            continue;
        options.kernel[side] = tap_random_between(2, 3);
        options.stride[side] = tap_random_between(0, 2);
        options.dilation[side] = one_in(choices, 4) ? 2 : 1;
        options.padding[side] = tap_random_between(0, 1);
    }
    drawn->pool = options;
}

static singa_tensor *max_pool(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_max_pool2d(scope, inputs[0], &drawn->pool);
}

static singa_tensor *avg_pool(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_avg_pool2d(scope, inputs[0], &drawn->pool);
}

static void draw_batch_norm(problem *drawn, int turn)
{
    drawn->shapes[0] = random_shape(2, 4, 3);
    drawn->shapes[0].sizes[0] += 3;
    drawn->shapes[1] = drawn->shapes[2] = SINGA_SHAPE(drawn->shapes[0].sizes[1]);
    drawn->input_count = 1 + turn % 3;
}

/* Row 0 trains, and row 1 uses the running statistics. */
static singa_tensor *batch_norm(const problem *drawn, singa_tensor *const *inputs)
{
    singa_dtype dtype = singa_tensor_dtype(inputs[0]);
    singa_tensor *mean = singa_arange(scope, dtype, 0, (double)drawn->shapes[1].sizes[0], 1);
    singa_tensor *variance = singa_add(scope, mean, singa_scalar(scope, 0.5));
    singa_batch_norm_options options = {sizeof options, 0.01, 0.1, drawn->row == 0};
    return singa_batch_norm(scope, inputs[0], mean, variance, inputs[1], inputs[2], &options);
}

static singa_tensor *dropout(const problem *drawn, singa_tensor *const *inputs)
{
    singa_seed(scope, (uint64_t)count_of(drawn->shapes[0]));
    return singa_dropout(scope, inputs[0], drawn->flag ? 0.5 : 0.2);
}

static singa_tensor *softmax(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_softmax(scope, inputs[0], drawn->axis);
}

static singa_tensor *log_softmax(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_log_softmax(scope, inputs[0], drawn->axis);
}

static void draw_cross_entropy(problem *drawn, int turn)
{
    singa_shape shape = random_shape(1 + turn % 3, 1 + turn % 3, 4);
    shape.sizes[shape.rank - 1]++;
    drawn->shapes[0] = shape;
    int64_t classes = shape.sizes[--shape.rank];
    array labels = new_array(shape);
    for (int64_t row = 0; row < labels.count; row++)
        labels.values[row] = row % 3 == 1 ? -100 : (double)tap_random_between(0, classes - 1);
    drawn->index = strided(SINGA_INT64, shape, labels.values);
}

static singa_tensor *cross_entropy(const problem *drawn, singa_tensor *const *inputs)
{
    return singa_cross_entropy(scope, inputs[0], drawn->index);
}

/* ---- The table ---- */

typedef struct family {
    const char *name;
    void (*draw)(problem *drawn, int turn);
    singa_tensor *(*compute)(const problem *drawn, singa_tensor *const *inputs);
    size_t row;
} family;

static const family families[] = {
    {"pow with a negative base", draw_any_axis, cube_of_any_sign, 0},
    {"where", draw_where, where, 0},
    {"a reused input", draw_any_axis, reused_input, 0},
    {"reshape", draw_block, reshape, 0},
    {"flatten", draw_block, flatten, 0},
    {"squeeze and unsqueeze", draw_block, squeeze_and_unsqueeze, 0},
    {"permute", draw_block, permute, 0},
    {"transpose", draw_block, transpose, 0},
    {"slice", draw_block, slice, 0},
    {"select", draw_block, select_one, 0},
    {"overlapping slices", draw_block, overlapping_slices, 0},
    {"expand", draw_block, expand, 0},
    {"clone, channels_last and contiguous", draw_block, copies, 0},
    {"cast", draw_cast, cast, 0},
    {"sum", draw_reduction, reduce, 0},
    {"mean", draw_reduction, reduce, 1},
    {"prod", draw_reduction, reduce, 2},
    {"min along axes", draw_reduction, reduce, 3},
    {"max along axes", draw_reduction, reduce, 4},
    {"prod with zeros", draw_product_with_zeros, product_with_zeros, 0},
    {"cumsum", draw_any_axis, cumsum, 0},
    {"running product", draw_product_with_zeros, running_product, 0},
    {"exclusive running product", draw_product_with_zeros, running_product, 1},
    {"sort", draw_any_axis, sort, 0},
    {"gather", draw_gather, gather, 0},
    {"index_select", draw_index_select, index_select, 0},
    {"scatter", draw_scatter, scatter, 0},
    {"scatter_add", draw_scatter, scatter_add, 0},
    {"matmul", draw_matmul, matmul, 0},
    {"linear", draw_linear, linear, 0},
    {"conv2d", draw_conv, conv, 0},
    {"max_pool2d", draw_pool, max_pool, 0},
    {"avg_pool2d", draw_pool, avg_pool, 0},
    {"batch_norm in training", draw_batch_norm, batch_norm, 0},
    {"batch_norm in evaluation", draw_batch_norm, batch_norm, 1},
    {"dropout", draw_any_axis, dropout, 0},
    {"softmax", draw_any_axis, softmax, 0},
    {"log_softmax", draw_any_axis, log_softmax, 0},
    {"cross_entropy", draw_cross_entropy, cross_entropy, 0},
};

static family current;

static void test_family(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        problem drawn = {.compute = current.compute, .input_count = 1, .row = current.row};
        current.draw(&drawn, turn);
        check_gradients(&drawn);
    }
}

static void run_family(family chosen, const char *suffix)
{
    char name[96];
    snprintf(name, sizeof name, "gradient of %s%s", chosen.name, suffix);
    current = chosen;
    run_in_scope(name, test_family);
}

int main(void)
{
    for (size_t row = 0; row < LENGTH(unary_functions); row++) {
        const char *name = singa_function_name(unary_functions[row].function);
        if (unary_functions[row].kind != TRUTH)
            run_family((family){name, draw_unary, unary, row}, "");
    }
    for (size_t row = 0; row < LENGTH(binary_functions); row++) {
        const char *name = singa_function_name(binary_functions[row].function);
        if (binary_functions[row].kind == TRUTH)
            continue;
        run_family((family){name, draw_binary, binary, row}, "");
        run_family((family){name, draw_with_scalar, with_scalar, row}, " with a scalar");
    }
    for (size_t index = 0; index < LENGTH(families); index++)
        run_family(families[index], "");
    return tap_finish();
}
