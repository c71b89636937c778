/* Reductions, scans and TopK. */
#include "onnx/ops/tensor.h"

enum reduction { SUM, MEAN, PRODUCT, SMALLEST, LARGEST, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

/* Of no values, the largest is the dtype's least, and the smallest its greatest. */
static double extreme_of_nothing(singa_dtype dtype, bool largest)
{
    switch (dtype) {
    case SINGA_BOOL:
        return !largest;
    case SINGA_UINT8:
        return largest ? 0 : UINT8_MAX;
    case SINGA_INT32:
        return largest ? INT32_MIN : INT32_MAX;
    default: /* an int64 saturates */
        return largest ? -INFINITY : INFINITY;
    }
}

static singa_tensor *extreme(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep,
                             bool largest)
{
    if (singa_tensor_count(x) > 0)
        return (largest ? singa_max : singa_min)(scope, x, axes, keep);
    singa_dtype dtype = singa_tensor_dtype(x);
    return singa_full(scope, dtype, singa_tensor_shape(singa_sum(scope, x, axes, keep)),
                      extreme_of_nothing(dtype, largest));
}

static singa_tensor *mean(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    if (holds_floats(x))
        return singa_mean(scope, x, axes, keep);
    singa_tensor *sum = singa_sum(scope, x, axes, keep);
    if (singa_tensor_count(x) == 0)
        return sum;
    int64_t terms = singa_tensor_count(x) / singa_tensor_count(sum);
    return truncated_quotient(scope, sum, NUMBER(terms));
}

/* Roots and logarithms of integers are truncated, so they need all the precision there is. */
static singa_tensor *as_floats(singa_scope *scope, singa_tensor *x)
{
    return holds_floats(x) ? as_arithmetic(scope, x) : singa_cast(scope, x, SINGA_FLOAT64);
}

static singa_tensor *reduce(singa_scope *scope, enum reduction reduction, singa_tensor *x,
                            singa_axes axes, bool keep)
{
    switch (reduction) {
    case MEAN:
        return mean(scope, x, axes, keep);
    case PRODUCT:
        return singa_prod(scope, x, axes, keep);
    case SMALLEST:
    case LARGEST:
        return extreme(scope, x, axes, keep, reduction == LARGEST);
    case L1:
        return singa_sum(scope, singa_abs(scope, x), axes, keep);
    case L2:
        return singa_norm(scope, as_floats(scope, x), 2, axes, keep);
    case SUM_SQUARE:
        x = as_arithmetic(scope, x);
        return singa_sum(scope, MUL(x, x), axes, keep);
    case LOG_SUM:
        return singa_log(scope, singa_sum(scope, as_floats(scope, x), axes, keep));
    case LOG_SUM_EXP:
        return singa_logsumexp(scope, as_floats(scope, x), axes, keep);
    default:
        return singa_sum(scope, x, axes, keep);
    }
}

static singa_tensor *run_reduce(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_axes axes = distinct_axes(scope, listed(call, "axes", 1), singa_tensor_rank(x));
    bool keep = onnx_integer(call->node, "keepdims", 1);
    /* Over no axes an op still squares, say, as it does over a new axis of size 1. */
    if (axes.count == 0 && onnx_integer(call->node, "noop_with_empty_axes", 0)) {
        x = singa_unsqueeze(scope, x, -1);
        axes = SINGA_AXES(-1);
        keep = false;
    }
    return cast_like(scope, reduce(scope, call->node->op->variant, x, axes, keep), x);
}

static singa_tensor *run_find_extreme(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = axis_of(call, x, 0);
    bool from_end = onnx_integer(call->node, "select_last_index", 0);
    singa_tensor *position = (call->node->op->variant == LARGEST ? singa_argmax : singa_argmin)(
        scope, from_end ? singa_flip(scope, x, axis) : x, axis,
        onnx_integer(call->node, "keepdims", 1));
    return from_end ? SUB(NUMBER(singa_tensor_size(x, axis) - 1), position) : position;
}

static singa_tensor *run_scan(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_scan_parameters scan = {
        .reduction = call->node->op->variant == SUM ? SINGA_REDUCE_SUM : SINGA_REDUCE_PRODUCT,
        .axis = onnx_axis(scope, onnx_input_integer(call, 1, 0), singa_tensor_rank(x)),
        .exclusive = (int32_t)onnx_integer(call->node, "exclusive", 0),
        .reverse = (int32_t)onnx_integer(call->node, "reverse", 0)};
    return cast_like(scope, singa_apply_one(scope, SINGA_OP_SCAN, &scan, sizeof scan, &x, 1), x);
}

static singa_tensor *log_add_exp(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    singa_tensor *pair = singa_stack(scope, (singa_tensor *[]){a, b}, 2, 0);
    return singa_logsumexp(scope, pair, SINGA_AXES(0), false);
}

static singa_tensor *run_log_scan(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = axis_of(call, x, 0);
    return cast_like(scope, scan_by(scope, log_add_exp, as_floats(scope, x), axis, NULL), x);
}

/* In order, whatever `sorted` says: without it any order is right. */
static singa_tensor *run_top(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int64_t count = onnx_input_integer(call, 1, onnx_integer(call->node, "k", 0));
    singa_tensor *positions;
    singa_tensor *values = singa_topk(scope, x, count, axis_of(call, x, -1),
                                      onnx_integer(call->node, "largest", 1), &positions);
    onnx_set_output(call, 1, positions);
    return values;
}

/* The axes became an input in opset 13 for ReduceSum, and in 18 for the others. */
#define REDUCE_RULES(input_since)                                                                  \
    {                                                                                              \
        {FLAG("keepdims")}, {"axes", ONNX_INTEGERS, .until = (input_since)-1},                     \
            {FLAG("noop_with_empty_axes"), .since = (input_since)}, {0},                           \
    }
static const struct onnx_rule sum_rules[] = REDUCE_RULES(13);
static const struct onnx_rule reduce_rules[] = REDUCE_RULES(18);
static const struct onnx_rule find_rules[] = {
    {"axis", ONNX_INTEGER}, {FLAG("keepdims")}, {FLAG("select_last_index"), .since = 12}, {0}};
static const struct onnx_rule scan_rules[] = {{FLAG("exclusive")}, {FLAG("reverse")}, {0}};

const struct onnx_op onnx_reducing_ops[] = {
    {"ArgMax", run_find_extreme, "x", .rules = find_rules, .variant = LARGEST},
    {"ArgMin", run_find_extreme, "x", .rules = find_rules, .variant = SMALLEST},
    {"CumProd", run_scan, "xx", .since = 26, .rules = scan_rules, .variant = PRODUCT},
    {"CumSum", run_scan, "xx", .since = 11, .rules = scan_rules, .variant = SUM},
    {"LogCumSumExp", run_log_scan, "x", .since = 29, .rules = ONNX_RULES({"axis", ONNX_INTEGER})},
    {"ReduceL1", run_reduce, "xX", .rules = reduce_rules, .variant = L1},
    {"ReduceL2", run_reduce, "xX", .rules = reduce_rules, .variant = L2},
    {"ReduceLogSum", run_reduce, "xX", .rules = reduce_rules, .variant = LOG_SUM},
    {"ReduceLogSumExp", run_reduce, "xX", .rules = reduce_rules, .variant = LOG_SUM_EXP},
    {"ReduceMax", run_reduce, "xX", .rules = reduce_rules, .variant = LARGEST},
    {"ReduceMean", run_reduce, "xX", .rules = reduce_rules, .variant = MEAN},
    {"ReduceMin", run_reduce, "xX", .rules = reduce_rules, .variant = SMALLEST},
    {"ReduceProd", run_reduce, "xX", .rules = reduce_rules, .variant = PRODUCT},
    {"ReduceSum", run_reduce, "xX", .rules = sum_rules, .variant = SUM},
    {"ReduceSumSquare", run_reduce, "xX", .rules = reduce_rules, .variant = SUM_SQUARE},
    {"TopK", run_top, "x", 2, .until = 9,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {"k", ONNX_INTEGER, .is_required = true})},
    {"TopK", run_top, "xx", 2, .since = 10,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {FLAG("largest"), .since = 11},
                         {FLAG("sorted"), .since = 11})},
    {0},
};
