/* What being made of ops promises, for one use of each function: a gradient that matches finite
 * differences, a replay that matches the eager result, and no temporaries left behind. */
#include "../ops/differences.h"
#include "common.h"

enum use {
    PRELU,
    GROUP_NORM,
    RESPONSE_NORM,
    CONV,
    CONV_TRANSPOSE,
    MAX_POOL,
    AVG_POOL,
    ADAPTIVE_MAX,
    ADAPTIVE_AVG,
    NEAREST,
    LINEAR,
    PAD,
    REFLECT,
    ELU,
    HARD_SWISH,
    SOFTPLUS,
    CLAMP,
    REMAINDER,
    VAR,
    STD,
    NORM_2,
    NORM_3,
    NORM_INFINITY,
    LOGSUMEXP,
    TOPK,
    EINSUM,
    DIAGONAL,
    STACK,
    TILE,
    FLIP,
    TRIU,
    SPARSE_PRODUCT,
    SPARSE_TRANSPOSE,
    RECORDABLE_USES,
    MASKED_SELECT = RECORDABLE_USES,
    COALESCE,
    USES
};

enum { INPUT_COUNT = 3 };
#define X_SHAPE SINGA_SHAPE(2, 4, 5)
#define VECTOR_SHAPE SINGA_SHAPE(4)
#define KERNEL_SHAPE SINGA_SHAPE(4, 4, 2)

/* These take several calls, so they unwind for themselves. */
static singa_tensor *compute_sparse(enum use use, singa_tensor *x, singa_tensor *values)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_sparse a =
        singa_sparse_coo(scope, SINGA_SHAPE(3, 4), INTEGERS(2, 0, 2, 2, 1, 3, 1, 0), values);
    singa_tensor *y;
    if (use == SPARSE_PRODUCT)
        y = singa_sparse_matmul(scope, a, singa_select(scope, x, 0, 1));
    else if (use == SPARSE_TRANSPOSE)
        y = singa_sparse_to_dense(scope,
                                  singa_sparse_transpose(scope, singa_sparse_to_csr(scope, a)));
    else
        y = singa_sparse_coalesce(scope, a).values;
    return singa_scope_unwind(scope, mark, y);
}

static singa_tensor *labels;
static singa_tensor *mask;

static singa_tensor *compute(enum use use, singa_tensor *const *inputs)
{
    singa_tensor *x = inputs[0];
    singa_tensor *vector = inputs[1];
    singa_tensor *kernel = inputs[2];
    singa_axes axes = SINGA_AXES(0, -1);
    /* clang-format off */
    switch (use) {
    case PRELU:          return singa_prelu(scope, x, vector);
    case GROUP_NORM:     return singa_group_norm(scope, x, 2, vector, vector, 1e-5);
    case RESPONSE_NORM:  return singa_local_response_norm(scope, x, 3, 0.5, 0.75, 1);
    case CONV:           return singa_conv1d(scope, x, kernel, vector, NULL);
    case CONV_TRANSPOSE: return singa_conv_transpose1d(scope, x, kernel, vector, 0, NULL);
    case MAX_POOL:       return singa_max_pool1d(scope, x, NULL);
    case AVG_POOL:       return singa_avg_pool1d(scope, x, NULL);
    case ADAPTIVE_MAX:   return singa_adaptive_max_pool1d(scope, x, 3);
    case ADAPTIVE_AVG:   return singa_adaptive_avg_pool1d(scope, x, 3);
    case NEAREST:        return singa_resize(scope, x, SINGA_SHAPE(7, 3), SINGA_RESIZE_NEAREST);
    case LINEAR:         return singa_resize(scope, x, SINGA_SHAPE(7, 3), SINGA_RESIZE_LINEAR);
    case PAD:            return singa_pad(scope, x, INTEGERS(2, -1, 0, 1), 4, SINGA_PAD_CONSTANT, 7);
    case REFLECT:        return singa_pad(scope, x, INTEGERS(2, -1, 0, 1), 4, SINGA_PAD_REFLECT, 0);
    case ELU:            return singa_elu(scope, x, 2);
    case HARD_SWISH:     return singa_hard_swish(scope, x);
    case SOFTPLUS:       return singa_softplus(scope, x);
    case CLAMP:          return singa_clamp(scope, x, -0.5, 0.5);
    case REMAINDER:      return singa_remainder(scope, x, labels);
    case VAR:            return singa_var(scope, x, axes, 1, false);
    case STD:            return singa_std(scope, x, axes, 0, true);
    case NORM_2:         return singa_norm(scope, x, 2, axes, false);
    case NORM_3:         return singa_norm(scope, x, 3, axes, false);
    case NORM_INFINITY:  return singa_norm(scope, x, INFINITY, axes, false);
    case LOGSUMEXP:      return singa_logsumexp(scope, x, axes, false);
    case TOPK:           return singa_topk(scope, x, 2, 1, true, NULL);
    case EINSUM:         return singa_einsum(scope, "abc,b,bda->dc", inputs, 3);
    case DIAGONAL:       return singa_einsum(scope, "iij->ji", &kernel, 1);
    case STACK:          return singa_stack(scope, (singa_tensor *[]){x, x}, 2, 1);
    case TILE:           return singa_tile(scope, x, SINGA_SHAPE(2, 2));
    case FLIP:           return singa_flip(scope, x, 1);
    case TRIU:           return singa_triu(scope, x, 1);
    case MASKED_SELECT:  return singa_masked_select(scope, x, mask);
    default:             return compute_sparse(use, x, vector);
    }
    /* clang-format on */
}

static void make_constants(void)
{
    labels = VECTOR(SINGA_INT64, 1, 3, 3, 2, 1);
    mask = VECTOR(SINGA_BOOL, 1, 0, 0, 1, 1);
}

/* Adds the inputs' sums, so that those a use ignores have a gradient too. */
static singa_tensor *compute_row(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *y = compute((enum use)drawn->row, inputs);
    for (int input = 0; input < INPUT_COUNT; input++)
        y = singa_add(scope, y, singa_mean(scope, inputs[input], SINGA_ALL_AXES, false));
    return y;
}

static void gradients_match_differences(void)
{
    make_constants();
    for (size_t use = 0; use < USES && !tap_is_failing(); use++) {
        check_gradients(&(problem){.compute = compute_row,
                                   .input_count = INPUT_COUNT,
                                   .shapes = {X_SHAPE, VECTOR_SHAPE, KERNEL_SHAPE},
                                   .row = use});
        if (tap_is_failing())
            tap_note("for use %zu", use);
    }
}

static void draw_inputs(singa_tensor **inputs)
{
    const singa_shape shapes[] = {X_SHAPE, VECTOR_SHAPE, KERNEL_SHAPE};
    for (int input = 0; input < INPUT_COUNT; input++) {
        singa_tensor *drawn = random_array(SINGA_FLOAT32, shapes[input], -2, 2).tensor;
        if (inputs[input])
            singa_assign(scope, inputs[input], drawn);
        else
            inputs[input] = drawn;
    }
}

static void replays_follow_new_inputs(void)
{
    make_constants();
    singa_tensor *inputs[INPUT_COUNT] = {NULL};
    draw_inputs(inputs);
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = true;
    for (enum use use = 0; use < RECORDABLE_USES; use++) {
        singa_recording_begin(scope);
        singa_tensor *y = singa_retain(compute(use, inputs));
        singa_plan *plan = singa_recording_end(scope, &options);
        for (int replay = 0; replay < 2; replay++) {
            draw_inputs(inputs);
            singa_replay(scope, plan);
            if (!CHECK_ARRAY(y, read_array(compute(use, inputs)), 1e-6))
                tap_note("for use %d", (int)use);
        }
        singa_plan_destroy(plan);
        singa_release(y);
    }
}

static void only_the_result_stays_in_the_scope(void)
{
    make_constants();
    singa_tensor *inputs[INPUT_COUNT] = {NULL};
    draw_inputs(inputs);
    for (enum use use = 0; use < USES; use++) {
        singa_mark mark = singa_scope_mark(scope);
        compute(use, inputs);
        CHECK_THAT(singa_scope_mark(scope) == mark + 1, "use %d leaves temporaries", (int)use);
    }
}

static void an_earlier_error_passes_through_unchanged(void)
{
    make_constants();
    singa_tensor *inputs[INPUT_COUNT] = {NULL};
    draw_inputs(inputs);
    singa_fail(scope, SINGA_ERROR_IO, "earlier");
    for (enum use use = 0; use < USES; use++)
        CHECK(!compute(use, inputs) && !compute(use, (singa_tensor *[INPUT_COUNT]){NULL}));
    CHECK(strcmp(singa_scope_error(scope), "earlier") == 0);
    singa_scope_clear_error(scope);
}

static void check_not_recordable(const char *part)
{
    CHECK(!singa_recording_end(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, part);
}

static void shapes_that_depend_on_data_cannot_be_recorded(void)
{
    make_constants();
    singa_recording_begin(scope);
    singa_nonzero(scope, mask);
    check_not_recordable("nonzero: the result's shape depends on the data");
    singa_recording_begin(scope);
    singa_masked_select(scope, labels, mask);
    check_not_recordable("masked_select: the result's shape depends on the data");
    singa_recording_begin(scope);
    singa_sparse_from_dense(scope, labels);
    check_not_recordable("sparse_from_dense: the result's shape depends on the data");
    singa_recording_begin(scope);
    compute_sparse(COALESCE, NULL, ones(VECTOR_SHAPE));
    check_not_recordable("sparse_coalesce: the result's shape depends on the data");
}

static void a_replay_reports_a_bad_class(void)
{
    singa_tensor *label = VECTOR(SINGA_INT64, 1);
    singa_recording_begin(scope);
    singa_tensor *y = singa_retain(singa_one_hot(scope, label, 2));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_VALUES(y, SINGA_SHAPE(1, 2), 0, 1);
    singa_assign(scope, label, singa_scalar(scope, 2));
    singa_replay(scope, plan);
    singa_sync(scope);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "past the end of its axis");
    singa_plan_destroy(plan);
    singa_release(y);
}

int main(void)
{
    RUN_IN_SCOPE(gradients_match_differences);
    RUN_IN_SCOPE(replays_follow_new_inputs);
    RUN_IN_SCOPE(only_the_result_stays_in_the_scope);
    RUN_IN_SCOPE(an_earlier_error_passes_through_unchanged);
    RUN_IN_SCOPE(shapes_that_depend_on_data_cannot_be_recorded);
    RUN_IN_SCOPE(a_replay_reports_a_bad_class);
    return tap_finish();
}
