/* A program's own layers export with no code of their own, or are refused with the reason. */
#include "export.h"

#include <math.h>
#include <string.h>

#define NUMBER(number) singa_scalar(scope, (number))
#define SIZE(axis) singa_tensor_size(x, (axis))

typedef singa_tensor *formula(singa_tensor *x);

static singa_tensor *forward(singa_scope *own, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)own;
    (void)mode;
    return (*(formula *const *)singa_module_settings(module))(x);
}

static singa_module *layer_of(formula *compute, singa_shape sample)
{
    static const singa_layer_type type = {
        .size = sizeof type, .name = "own", .settings_size = sizeof compute, .forward = forward};
    return taking(singa_module_create(scope, &type, (const void *)&compute, NULL, 0), sample);
}

static singa_tensor *joined(singa_tensor *const *parts, size_t count)
{
    return singa_concat(scope, parts, count, -1);
}
#define JOINED(...)                                                                                \
    joined((singa_tensor *[]){__VA_ARGS__}, COUNT_OF(((singa_tensor *[]){__VA_ARGS__})))

/* ---- Every elementwise function ---- */

static singa_function function;

static singa_tensor *apply_function(singa_tensor *x)
{
    singa_tensor *inputs[] = {x, singa_flip(scope, x, 1), singa_neg(scope, x)};
    bool is_float = singa_dtype_is_float(singa_tensor_dtype(x));
    if (function == SINGA_FN_WHERE)
        inputs[0] = singa_gt(scope, x, NUMBER(2));
    if (function == SINGA_FN_FMOD && !is_float)
        inputs[1] = NUMBER(3);
    if (function == SINGA_FN_NOT || (function >= SINGA_FN_EQ && function <= SINGA_FN_XOR))
        for (int slot = 0; slot < 2; slot++)
            inputs[slot] = singa_floor(scope, singa_relu(scope, inputs[slot]));
    singa_map_parameters map = {function};
    singa_tensor *y = singa_apply_one(scope, SINGA_OP_MAP, &map, sizeof map, inputs,
                                      singa_function_arity(function));
    /* Outside its domain a function gives NaN, and near a pole it has no digits to compare. */
    bool is_truth = singa_tensor_dtype(y) == SINGA_BOOL;
    return is_truth ? y
                    : singa_where(scope, singa_lt(scope, singa_abs(scope, y), NUMBER(20)), y,
                                  NUMBER(-1));
}

static void every_function_makes_the_round_trip(void)
{
    singa_module *layer = layer_of(apply_function, SINGA_SHAPE(16));
    for (function = SINGA_FN_NEG; function <= SINGA_FN_WHERE; function++) {
        const char *name = singa_function_name(function);
        bool takes_integers = function <= SINGA_FN_TRUNC || function >= SINGA_FN_ADD;
        if (name)
            check_round_trip(name, layer, random_batch(SINGA_FLOAT32, 5, SINGA_SHAPE(16)));
        if (name && takes_integers && !tap_is_quick())
            check_round_trip(name, layer, random_batch(SINGA_INT64, 5, SINGA_SHAPE(16)));
    }
    singa_module_destroy(layer);
}

/* ---- The other ops, on x [batch, 4, 6] ---- */

static singa_tensor *reductions(singa_tensor *x)
{
    singa_axes last = SINGA_AXES(2);
    return JOINED(singa_div(scope, singa_prod(scope, x, last, true), NUMBER(100)),
                  singa_min(scope, x, last, true), singa_argmin(scope, x, 2, true),
                  singa_var(scope, x, last, 1, true), singa_logsumexp(scope, x, last, true),
                  singa_any(scope, singa_gt(scope, x, NUMBER(3)), last, true),
                  singa_cumsum(scope, x, 1));
}

static singa_tensor *orders(singa_tensor *x)
{
    singa_tensor *positions;
    singa_tensor *sorted = singa_sort(scope, singa_round(scope, x), 2, true, &positions);
    singa_tensor *moved = singa_scatter(scope, x, 2, positions, sorted);
    singa_tensor *halves = singa_floor_divide(scope, positions, NUMBER(2));
    return JOINED(moved, singa_scatter_add(scope, x, 2, halves, x),
                  singa_gather(scope, x, 2, halves), singa_topk(scope, x, 2, 2, false, NULL));
}

/* Sizes and numbers that follow the batch. */
static singa_tensor *across_the_batch(singa_tensor *x)
{
    singa_tensor *centred = singa_sub(scope, x, singa_mean(scope, x, SINGA_AXES(0), true));
    singa_tensor *ramp = singa_arange(scope, SINGA_FLOAT32, 1, 1 + 2.0 * (double)SIZE(0), 0.5);
    ramp = singa_reshape(scope, ramp, SINGA_SHAPE(-1, 4, 1));
    singa_tensor *last = singa_expand(scope, singa_select(scope, x, 0, -1), singa_tensor_shape(x));
    singa_tensor *count = singa_full_like(scope, x, (double)SIZE(0));
    return singa_slice(scope, JOINED(centred, ramp, last, count, singa_flip(scope, x, 0)), 0, 1,
                       INT64_MAX, 1);
}

static singa_tensor *products(singa_tensor *x)
{
    singa_tensor *given =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(6, 1), (float[]){1, 2, 3, -1, -2, 0});
    singa_tensor *square = singa_matmul(scope, x, singa_transpose(scope, x, 1, 2));
    return JOINED(singa_tril(scope, square, 0), singa_matmul(scope, singa_detach(scope, x), given));
}

static singa_tensor *epilogue(singa_tensor *x)
{
    singa_tensor *square = singa_slice(scope, x, 2, 0, 4, 1);
    singa_tensor *other = singa_slice(scope, x, 2, 2, 6, 1);
    singa_matmul_parameters matmul = {SINGA_FN_TANH};
    singa_tensor *inputs[] = {square, other, square, other, square};
    return singa_apply_one(scope, SINGA_OP_MATMUL, &matmul, sizeof matmul, inputs, 5);
}

/* The first query sees no key. */
static singa_tensor *masked_attention(singa_tensor *x)
{
    singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
    options.mask = singa_gt(scope, singa_select(scope, x, 2, 0), NUMBER(-2));
    options.mask = singa_unsqueeze(scope, options.mask, 1);
    options.causal = true;
    options.diagonal = -1;
    return singa_attention(scope, x, x, singa_sin(scope, x), &options);
}

static singa_tensor *padded_sequences(singa_tensor *x)
{
    singa_tensor *weight = singa_sin(scope, singa_arange(scope, SINGA_FLOAT32, 0, 24 * 6, 1));
    weight = singa_reshape(scope, singa_div(scope, weight, NUMBER(4)), SINGA_SHAPE(24, 6));
    singa_recurrent_options options = SINGA_RECURRENT_DEFAULTS;
    options.reverse = true;
    options.lengths = singa_argmax(scope, singa_select(scope, x, 2, 0), 1, false);
    options.lengths = singa_add(scope, options.lengths, NUMBER(1));
    singa_tensor *state[] = {singa_select(scope, x, 1, 0), singa_select(scope, x, 1, 1)};
    singa_tensor *y =
        singa_recurrent(scope, singa_transpose(scope, x, 0, 1), weight, weight, state, &options);
    return JOINED(singa_sum(scope, y, SINGA_AXES(0), false), state[0], state[1]);
}

static singa_tensor *other_dtypes(singa_tensor *x)
{
    singa_tensor *half = singa_cast(scope, x, SINGA_FLOAT16);
    singa_tensor *wide = singa_mul(scope, singa_cast(scope, x, SINGA_FLOAT64), NUMBER(0.1));
    singa_tensor *whole = singa_cast(scope, x, SINGA_INT32);
    return JOINED(wide, singa_abs(scope, half), singa_lt(scope, whole, NUMBER(0.5)));
}

static void own_layers_make_the_round_trip(void)
{
    static const struct {
        const char *title;
        formula *compute;
    } cases[] = {
        {"reductions", reductions},
        {"orders", orders},
        {"across the batch", across_the_batch},
        {"products", products},
        {"epilogue", epilogue},
        {"masked attention", masked_attention},
        {"padded sequences", padded_sequences},
        {"other dtypes", other_dtypes},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        singa_module *layer = layer_of(cases[index].compute, SINGA_SHAPE(4, 6));
        check_round_trip(cases[index].title, layer,
                         random_batch(SINGA_FLOAT32, 7, SINGA_SHAPE(4, 6)));
        singa_module_destroy(layer);
    }
}

/* ---- The number of tokens ---- */

static singa_tensor *mean_and_last(singa_tensor *x)
{
    singa_tensor *all = singa_mean(scope, singa_flatten(scope, x, 0), SINGA_AXES(0), false);
    return JOINED(singa_mean(scope, x, SINGA_AXES(1), true),
                  singa_mul(scope, singa_slice(scope, x, 1, -1, INT64_MAX, 1), all));
}

static singa_tensor *first_five(singa_tensor *x)
{
    return singa_slice(scope, x, 1, 0, 5, 1);
}

static void the_length_varies_only_where_it_can(void)
{
    singa_module *layer = layer_of(mean_and_last, SINGA_SHAPE(8));
    check_round_trip("any length", layer, random_batch(SINGA_INT64, 4, SINGA_SHAPE(13)));
    CHECK(!warnings[0]);
    singa_module_destroy(layer);

    layer = layer_of(first_five, SINGA_SHAPE(8));
    check_round_trip("fixed length", layer, random_batch(SINGA_INT64, 4, SINGA_SHAPE(8)));
    CHECK_CONTAINS(warnings, "exactly 8 tokens");
    singa_module *copy = singa_load_model(scope, exported_path(), NULL);
    singa_predict(scope, copy, random_batch(SINGA_INT64, 4, SINGA_SHAPE(4)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[-1, 8]");
    singa_module_destroy(copy);
    singa_module_destroy(layer);
}

/* ---- Refusals ---- */

static singa_tensor *many_faults(singa_tensor *x)
{
    singa_tensor *y = singa_clone(scope, x);
    singa_assign(scope, singa_select(scope, y, 1, 0), NUMBER(0));
    singa_batch_norm_options options = SINGA_BATCH_NORM_DEFAULTS;
    options.training = true;
    y = singa_batch_norm(scope, y, NULL, NULL, NULL, NULL, &options);
    return singa_div(scope, singa_dropout(scope, y, 0.5), NUMBER(sqrt((double)SIZE(0))));
}

static singa_tensor *reads_its_data(singa_tensor *x)
{
    return singa_item(scope, singa_sum(scope, x, SINGA_ALL_AXES, false)) > 0 ? x
                                                                             : singa_neg(scope, x);
}

static singa_tensor *first_hundred(singa_tensor *x)
{
    return singa_slice(scope, x, 0, 0, 100, 1);
}

static singa_tensor *branches_on_the_batch(singa_tensor *x)
{
    return SIZE(0) > 64 ? singa_exp(scope, x) : singa_sin(scope, x);
}

static singa_tensor *counts_on_the_host(singa_tensor *x)
{
    float count = (float)SIZE(0);
    return singa_add(scope, x, singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1), &count));
}

static singa_tensor *huge_table;

static singa_tensor *reads_a_huge_table(singa_tensor *x)
{
    return singa_add(scope, x, singa_slice(scope, huge_table, 0, 0, SIZE(1), 1));
}

static void refusals_say_why_and_keep_the_old_file(void)
{
    static const struct {
        formula *compute;
        singa_status status;
        const char *reason;
    } cases[] = {
        {many_faults, SINGA_ERROR_UNSUPPORTED, "writing in place (copy)"},
        {many_faults, SINGA_ERROR_UNSUPPORTED, "the op random"},
        {many_faults, SINGA_ERROR_UNSUPPORTED, "batch's own statistics"},
        {many_faults, SINGA_ERROR_UNSUPPORTED, "a number that is not linear in the batch's size"},
        {reads_its_data, SINGA_ERROR_STATE, "recording"},
        {first_hundred, SINGA_ERROR_UNSUPPORTED, "a size that is not linear in the batch's size"},
        {branches_on_the_batch, SINGA_ERROR_UNSUPPORTED, "ops or settings that depend on"},
        {counts_on_the_host, SINGA_ERROR_UNSUPPORTED, "data from the host"},
        {reads_a_huge_table, SINGA_ERROR_UNSUPPORTED, "take 4.00 GiB"},
    };
    huge_table = singa_expand(scope, singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1)),
                              SINGA_SHAPE(1 << 30));
    singa_module *old = singa_activation_layer(scope, "tanh");
    check_round_trip("old", taking(old, SINGA_SHAPE(4)),
                     random_batch(SINGA_FLOAT32, 1, SINGA_SHAPE(4)));
    singa_module_destroy(old);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        singa_module *layer = layer_of(cases[index].compute, SINGA_SHAPE(4));
        singa_save_onnx(scope, exported_path(), layer, NULL);
        CHECK_FAILS(scope, cases[index].status, cases[index].reason);
        CHECK(exported_has("Tanh"));
        singa_module_destroy(layer);
    }
}

void test_own_exports(void)
{
    TEST(every_function_makes_the_round_trip);
    TEST(own_layers_make_the_round_trip);
    TEST(the_length_varies_only_where_it_can);
    TEST(refusals_say_why_and_keep_the_old_file);
}
