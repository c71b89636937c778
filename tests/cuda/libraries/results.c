/* What few conformance cases suit, through the stand-ins: attention, long lines and fusion. */
#include "../../../cli/conform/number.h"
#include "../../support/tap.h"

#include "config.h"

#include <dlfcn.h>
#include <singa/extend.h>
#include <singa/ops.h>
#include <stdlib.h>
#include <string.h>

enum { LAYER, CPU, SIDES };
enum { LINE = 128 * 130, MOST_ELEMENTS = 2 * LINE };

static singa_scope *scopes[SIDES];

/* The same tensor on both sides. */
typedef struct pair {
    singa_tensor *on[SIDES];
} pair;

static pair upload(singa_dtype dtype, singa_shape shape, const void *data)
{
    return (pair){{singa_tensor_from(scopes[LAYER], dtype, shape, data),
                   singa_tensor_from(scopes[CPU], dtype, shape, data)}};
}

static void check_implementation(const char *op, const char *expected)
{
    const char *found = "nothing";
    const singa_profile_row *row = NULL;
    for (size_t index = 0; (row = singa_profile_at(scopes[LAYER], index)); index++)
        if (strcmp(row->op, op) == 0)
            found = strcmp(row->plugin, "layer") == 0 ? row->implementation : row->plugin;
    CHECK_CONTAINS(found, expected);
}

/* With no tolerance, even the bits of a NaN count. */
static void check_same(pair results, double tolerance)
{
    static double data[SIDES][MOST_ELEMENTS];
    singa_dtype dtypes[SIDES];
    int64_t count = singa_tensor_count(results.on[CPU]);
    for (int side = 0; side < SIDES; side++) {
        dtypes[side] = singa_tensor_dtype(results.on[side]);
        singa_read(scopes[side], results.on[side], data[side],
                   count * singa_dtype_size(dtypes[side]));
        CHECK_OK(scopes[side]);
    }
    if (tolerance == 0)
        CHECK(memcmp(data[LAYER], data[CPU], count * singa_dtype_size(dtypes[CPU])) == 0);
    for (int64_t index = 0; tolerance > 0 && index < count && !tap_is_failing(); index++) {
        double expected = load_element(data[CPU], index, dtypes[CPU]).real;
        CHECK_NEAR(load_element(data[LAYER], index, dtypes[LAYER]).real, expected,
                   tolerance * fmax(1, fabs(expected)));
    }
}

/* Random bits, with many ties, zeros of both signs, and NaNs of both signs. */
static pair wild_line(singa_dtype dtype)
{
    static const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 1, -1};
    static uint64_t data[LINE];
    for (int index = 0; index < LINE; index++) {
        store_bits(data, index, dtype, dtype == SINGA_BOOL ? tap_random() & 1 : tap_random());
        if (singa_dtype_is_float(dtype) && tap_random() % 2)
            store_element(data, index, dtype, exactly(special[tap_random() % LENGTH(special)]));
    }
    return upload(dtype, SINGA_SHAPE(1, LINE), data);
}

static pair tame(singa_dtype dtype, singa_shape shape, double low, double high)
{
    static uint64_t data[MOST_ELEMENTS];
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    for (int64_t index = 0; index < count; index++)
        store_element(data, index, dtype,
                      convert(exactly(tap_random_real(low, high)), SINGA_FLOAT64, dtype));
    return upload(dtype, shape, data);
}

static pair apply(singa_op op, const void *parameters, size_t parameter_size, pair x)
{
    pair y;
    singa_profile_start(scopes[LAYER]);
    for (int side = 0; side < SIDES; side++)
        y.on[side] = singa_apply_one(scopes[side], op, parameters, parameter_size, &x.on[side], 1);
    return y;
}

static void sorts_are_stable_in_every_dtype(void)
{
    for (int turn = 0; turn < 2 * (SINGA_BOOL + 1); turn++) {
        pair x = wild_line(turn / 2);
        pair values;
        pair positions;
        singa_profile_start(scopes[LAYER]);
        for (int side = 0; side < SIDES; side++)
            values.on[side] =
                singa_sort(scopes[side], x.on[side], 1, turn % 2, &positions.on[side]);
        check_implementation("sort", "cub");
        check_same(positions, 0);
        check_same(values, 0);
    }
}

static void integers_scan_and_floats_are_declined(void)
{
    static const singa_dtype dtypes[] = {SINGA_INT64, SINGA_INT32, SINGA_BOOL, SINGA_FLOAT32};
    for (int turn = 0; turn < 8 * (int)LENGTH(dtypes); turn++) {
        singa_dtype dtype = dtypes[turn / 8];
        singa_scan_parameters scan = {turn % 4, .axis = 1, .exclusive = turn / 4 % 2};
        pair y = apply(SINGA_OP_SCAN, &scan, sizeof scan, wild_line(dtype));
        bool is_taken = singa_tensor_dtype(y.on[CPU]) == SINGA_INT64;
        check_implementation("scan", is_taken ? "cub" : "cpu");
        if (is_taken)
            check_same(y, 0);
    }
    singa_scan_parameters backwards = {.axis = 1, .reverse = true};
    apply(SINGA_OP_SCAN, &backwards, sizeof backwards, wild_line(SINGA_INT64));
    check_implementation("scan", "cpu");
}

static void whole_arrays_without_gaps_reduce(void)
{
    static const singa_dtype dtypes[] = {SINGA_FLOAT32, SINGA_FLOAT64, SINGA_FLOAT16,
                                         SINGA_BFLOAT16, SINGA_INT64};
    for (int turn = 0; turn < 4 * (int)LENGTH(dtypes); turn++) {
        singa_reduce_parameters reduce = {turn % 4, .axes = 3};
        double reach = reduce.reduction == SINGA_REDUCE_PRODUCT ? 0.01 : 9;
        pair x = tame(dtypes[turn / 4], SINGA_SHAPE(128, 130), 1 - reach, 1 + reach);
        for (int side = 0; side < SIDES; side++)
            x.on[side] = singa_transpose(scopes[side], x.on[side], 0, 1);
        check_same(apply(SINGA_OP_REDUCE, &reduce, sizeof reduce, x), 1e-2);
        check_implementation("reduce", "cub");
    }
    pair x = tame(SINGA_FLOAT32, SINGA_SHAPE(2, LINE), 0, 1);
    singa_reduce_parameters reduce = {.axes = 2};
    apply(SINGA_OP_REDUCE, &reduce, sizeof reduce, x);
    check_implementation("reduce", "cpu");
    reduce.axes = 3;
    for (int side = 0; side < SIDES; side++)
        x.on[side] = singa_slice(scopes[side], x.on[side], 1, 1, LINE, 1);
    check_same(apply(SINGA_OP_REDUCE, &reduce, sizeof reduce, x), 1e-6);
    check_implementation("reduce", "cpu");
}

/* [B, H, L, F], with any axis swapped into the heads' place, and perhaps as part of longer rows.
 * The reference gets the same values in float64. */
static pair draw_heads(singa_dtype dtype, singa_shape shape)
{
    static const int64_t margins[] = {0, 0, 8, 3};
    int swapped = (int)tap_random_between(1, 3);
    int64_t margin = margins[tap_random() % LENGTH(margins)];
    singa_shape stored = shape;
    stored.sizes[3] += margin;
    int64_t heads = stored.sizes[1];
    stored.sizes[1] = stored.sizes[swapped];
    stored.sizes[swapped] = heads;
    pair made = tame(dtype, stored, -1, 1);
    for (int side = 0; side < SIDES; side++) {
        singa_tensor *whole = singa_transpose(scopes[side], made.on[side], 1, swapped);
        made.on[side] = singa_slice(scopes[side], whole, 3, margin, margin + shape.sizes[3], 1);
    }
    made.on[CPU] = singa_cast(scopes[CPU], made.on[CPU], SINGA_FLOAT64);
    return made;
}

/* `operands` are q, k, v and dy, and `results` y, dq, dk and dv. */
static void attend(int side, const singa_attention_parameters *parameters, const pair *operands,
                   bool with_gradient, pair *results)
{
    singa_tensor *inputs[6] = {operands[0].on[side], operands[1].on[side],
                               operands[2].on[side], [5] = operands[3].on[side]};
    singa_call call = {
        sizeof call, SINGA_OP_ATTENTION,         parameters, sizeof *parameters, 3, 1, inputs,
        &inputs[4],  .keep_state = with_gradient};
    singa_apply(scopes[side], &call);
    results[0].on[side] = inputs[4];
    if (!with_gradient)
        return;
    singa_tensor *gradients[3] = {0};
    call = (singa_call){
        sizeof call, SINGA_OP_ATTENTION_GRADIENT, parameters, sizeof *parameters, 6, 3, inputs,
        gradients,   .state = call.state};
    singa_apply(scopes[side], &call);
    for (int slot = 0; slot < 3; slot++)
        results[1 + slot].on[side] = gradients[slot];
}

static void attention_and_its_gradient_match_float64(void)
{
#ifndef HAVE_CUDNN
    tap_skip("cuDNN's headers were not found");
    return;
#endif
    for (int turn = 0; turn < 80 && !tap_is_failing(); turn++) {
        singa_dtype dtype = turn % 2 ? SINGA_FLOAT16 : SINGA_BFLOAT16;
        int64_t batch = tap_random_between(1, 2);
        int64_t heads = tap_random_between(1, 3);
        int64_t queries = tap_random_between(1, 7);
        int64_t keys = tap_random_between(queries == 1 ? 2 : 1, 9);
        int64_t depth = 8 * tap_random_between(1, 2);
        int64_t width = 8 * tap_random_between(1, 3);
        singa_attention_parameters parameters = {tap_random_real(0.2, 1), turn % 3 > 0,
                                                 turn % 3 == 2 ? tap_random_between(1, keys) : 0};
        pair operands[] = {draw_heads(dtype, SINGA_SHAPE(batch, heads, queries, depth)),
                           draw_heads(dtype, SINGA_SHAPE(batch, heads, keys, depth)),
                           draw_heads(dtype, SINGA_SHAPE(batch, heads, keys, width)),
                           draw_heads(dtype, SINGA_SHAPE(batch, heads, queries, width))};
        bool with_gradient = turn % 5 > 0;
        pair results[4];
        singa_profile_start(scopes[LAYER]);
        for (int side = 0; side < SIDES; side++)
            attend(side, &parameters, operands, with_gradient, results);
        check_implementation(with_gradient ? "attention_gradient" : "attention", "cudnn");
        /* A few roundings to 11 or to 8 bits. */
        for (int index = 0; index < (with_gradient ? 4 : 1); index++)
            check_same(results[index], dtype == SINGA_FLOAT16 ? 0x1p-8 : 0x1p-5);
    }
}

/* The plan fuses the sum into the product, which must change no bit. */
static void a_replayed_residual_has_the_bits_of_an_eager_one(void)
{
    singa_scope *scope = scopes[LAYER];
    singa_tensor *x = tame(SINGA_FLOAT32, SINGA_SHAPE(16, 16), -1, 1).on[LAYER];
    singa_tensor *bias = tame(SINGA_FLOAT32, SINGA_SHAPE(16), -1, 1).on[LAYER];
    singa_tensor *eager = singa_add(scope, singa_linear(scope, x, x, bias), x);
    singa_tensor *replayed = singa_full_like(scope, x, 0);
    singa_recording_begin(scope);
    singa_assign(scope, replayed, singa_add(scope, singa_linear(scope, x, x, bias), x));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_profile_start(scope);
    singa_replay(scope, plan);
    check_implementation("matmul", "cublaslt+pointwise");
    uint32_t bits[2][16 * 16];
    singa_read(scope, eager, bits[0], sizeof bits[0]);
    singa_read(scope, replayed, bits[1], sizeof bits[1]);
    if (CHECK_OK(scope))
        CHECK(memcmp(bits[0], bits[1], sizeof bits[0]) == 0);
    singa_plan_destroy(plan);
}

int main(void)
{
    const char *folder = BUILD_FOLDER "/tests/cuda/libraries/standin/.libs";
    setenv("SINGA_PLUGIN_PATH", folder, true);
    dlopen(BUILD_FOLDER "/tests/cuda/libraries/standin/.libs/libcublasLt.so", RTLD_NOW);
#ifdef HAVE_CUDNN
    dlopen(BUILD_FOLDER "/tests/cuda/libraries/standin/.libs/libcudnn.so", RTLD_NOW);
#endif
    singa_set_threads(1);
    scopes[LAYER] = singa_scope_create("layer");
    scopes[CPU] = singa_scope_create("cpu");
    RUN(sorts_are_stable_in_every_dtype);
    RUN(integers_scan_and_floats_are_declined);
    RUN(whole_arrays_without_gaps_reduce);
    RUN(attention_and_its_gradient_match_float64);
    RUN(a_replayed_residual_has_the_bits_of_an_eager_one);
    singa_scope_destroy(scopes[LAYER]);
    singa_scope_destroy(scopes[CPU]);
    return tap_finish();
}
