/* Softmax and its kin, and the losses over classes. */
#include "onnx/ops/network.h"

#define REDUCTIONS "mean|sum|none"
enum reduction { MEAN, SUM, NONE };

/* The logarithm of a probability near 1 rounds to 0 in the core's op, as in PyTorch. ONNX's tests
 * ask for its digits, which the other classes' probabilities hold. */
static singa_tensor *log_softmax(singa_scope *scope, singa_tensor *x, int axis)
{
    /* Above this logarithm, one class has more than 60%. */
    static const double dominant = -0.5;
    singa_tensor *y = singa_log_softmax(scope, widened(scope, x), axis);
    singa_tensor *dominates = singa_gt(scope, y, NUMBER(dominant));
    singa_tensor *rest =
        singa_sum(scope, WHERE(dominates, NUMBER(0), singa_exp(scope, y)), SINGA_AXES(axis), true);
    /* Where no class dominates, the bound keeps an infinity out of the gradient. */
    singa_tensor *exact = singa_log1p(scope, singa_neg(scope, singa_clamp(scope, rest, 0, 0.5)));
    return cast_like(scope, WHERE(dominates, exact, y), x);
}

static singa_tensor *hardmax(singa_scope *scope, singa_tensor *x, int axis)
{
    if (singa_tensor_count(x) == 0)
        return x;
    singa_tensor *places = along_axis(scope, counting(scope, singa_tensor_size(x, axis)), x, axis);
    return cast_like(scope, singa_eq(scope, places, singa_argmax(scope, x, axis, true)), x);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };
static singa_tensor *(*const functions[])(singa_scope *scope, singa_tensor *x, int axis) = {
    [SOFTMAX] = singa_softmax, [LOG_SOFTMAX] = log_softmax, [HARDMAX] = hardmax};

/* Before opset 13, all the axes from `axis` on count as one. */
static singa_tensor *run_softmax(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    singa_tensor *x = float_input(call, 0);
    bool flattens = node->opset < 13;
    int axis =
        onnx_axis(scope, onnx_integer(node, "axis", flattens ? 1 : -1), singa_tensor_rank(x));
    if (!flattens)
        return functions[node->op->variant](scope, x, axis);
    singa_tensor *y = functions[node->op->variant](scope, singa_flatten(scope, x, axis), axis);
    return singa_reshape(scope, y, singa_tensor_shape(x));
}

/* Logarithms of probabilities [N, C, ...], and the call's labels [N, ...] and weights [C]. */
static singa_tensor *likelihood_loss(singa_scope *scope, struct onnx_call *call,
                                     singa_tensor *logarithms)
{
    singa_tensor *labels = onnx_input(call, 1);
    singa_tensor *class_weights = widened(scope, float_input(call, 2));
    singa_shape shape = singa_tensor_shape(logarithms);
    if (!require_rank(scope, logarithms, "the input", 2, SINGA_MAX_RANK))
        return NULL;
    require_shape(scope, class_weights, "the weight", SINGA_SHAPE(shape.sizes[1]));
    shape.rank--;
    for (int axis = 1; axis < shape.rank; axis++)
        shape.sizes[axis] = shape.sizes[axis + 1];
    require_shape(scope, labels, "the target", shape);

    singa_tensor *counts = singa_full(scope, SINGA_BOOL, shape, true);
    if (onnx_attribute(call->node, "ignore_index")) {
        int64_t label = onnx_integer(call->node, "ignore_index", 0);
        counts =
            singa_ne(scope, labels, singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1), &label));
        labels = WHERE(counts, labels, NUMBER(0));
    }
    singa_tensor *weights = cast_like(scope, counts, logarithms);
    if (class_weights) {
        class_weights =
            singa_index_select(scope, class_weights, 0, singa_flatten(scope, labels, 0));
        weights = MUL(weights, singa_reshape(scope, class_weights, shape));
    }
    singa_tensor *chosen = singa_gather(scope, logarithms, 1, singa_unsqueeze(scope, labels, 1));
    singa_tensor *losses =
        MUL(WHERE(counts, singa_neg(scope, singa_squeeze(scope, chosen, 1)), NUMBER(0)), weights);

    enum reduction reduction = place_among(onnx_text(call->node, "reduction", "mean"), REDUCTIONS);
    if (reduction == NONE)
        return losses;
    singa_tensor *total = singa_sum(scope, losses, SINGA_ALL_AXES, false);
    return reduction == SUM ? total : DIV(total, singa_sum(scope, weights, SINGA_ALL_AXES, false));
}

static singa_tensor *run_likelihood_loss(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    return cast_like(scope, likelihood_loss(scope, call, widened(scope, x)), x);
}

static singa_tensor *run_cross_entropy_loss(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *logarithms = log_softmax(scope, widened(scope, x), 1);
    onnx_set_output(call, 1, cast_like(scope, logarithms, x));
    return cast_like(scope, likelihood_loss(scope, call, logarithms), x);
}

static const struct onnx_rule axis_rules[] = {{.name = "axis", .kind = ONNX_INTEGER}, {0}};

static const struct onnx_rule loss_rules[] = {
    {.name = "ignore_index", .kind = ONNX_INTEGER},
    {.name = "reduction", .kind = ONNX_TEXT, .choices = REDUCTIONS},
    {0},
};

const struct onnx_op onnx_softmax_ops[] = {
    {.name = "Hardmax", .run = run_softmax, .inputs = "x", .rules = axis_rules, .variant = HARDMAX},
    {.name = "LogSoftmax",
     .run = run_softmax,
     .inputs = "w",
     .rules = axis_rules,
     .variant = LOG_SOFTMAX},
    {.name = "NegativeLogLikelihoodLoss",
     .run = run_likelihood_loss,
     .inputs = "wxX",
     .since = 12,
     .rules = loss_rules},
    {.name = "Softmax", .run = run_softmax, .inputs = "w", .rules = axis_rules, .variant = SOFTMAX},
    {.name = "SoftmaxCrossEntropyLoss",
     .run = run_cross_entropy_loss,
     .inputs = "wxX",
     .most_outputs = 2,
     .since = 12,
     .rules = loss_rules},
    {0},
};
