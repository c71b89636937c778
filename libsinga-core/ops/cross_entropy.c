/* Cross-entropy of logits against class labels, and its gradient. */
#include "ops/op.h"

enum { PYTORCH_IGNORED_LABEL = -100 };

static bool expect_logits(const struct call *call, const singa_tensor *logits,
                          const singa_tensor *labels)
{
    if (!expect_rank(call, logits, "the logits", 2) || !expect_float(call, logits, "the logits"))
        return false;
    if (size_of(logits, 1) == 0)
        return call_fail(call, "the logits %s have no classes", SHAPE_TEXT(logits));
    return expect_operand(call, labels, "the labels", SINGA_INT64, SINGA_SHAPE(size_of(logits, 0)));
}

static bool check_cross_entropy(struct call *call)
{
    const singa_tensor *logits = call->inputs[0];
    return expect_logits(call, logits, call->inputs[1]) &&
           expect_output(call, 0, singa_dtype_arithmetic(dtype_of(logits)),
                         shape_of(call->inputs[1]), ROW_MAJOR);
}

static bool check_gradient(struct call *call)
{
    const singa_tensor *logits = call->inputs[1];
    return expect_logits(call, logits, call->inputs[2]) &&
           expect_operand(call, call->inputs[0], "the gradient",
                          singa_dtype_arithmetic(dtype_of(logits)), shape_of(call->inputs[2])) &&
           expect_output(call, 0, dtype_of(logits), shape_of(logits), ROW_MAJOR);
}

/* Both are columns [N, 1]. An ignored row reads class 0, and its result is then thrown away. */
struct rows {
    singa_tensor *counted;
    singa_tensor *index;
};

static struct rows examine_labels(const struct call *call, singa_tensor *labels)
{
    singa_scope *scope = call->scope;
    singa_tensor *column = singa_unsqueeze(scope, labels, 1);
    double ignored = (double)call->parameters.cross_entropy.ignored_label;
    singa_tensor *counted = singa_ne(scope, column, singa_scalar(scope, ignored));
    return (struct rows){counted, singa_mul(scope, column, counted)};
}

static void decompose_cross_entropy(struct call *call)
{
    singa_scope *scope = call->scope;
    struct rows rows = examine_labels(call, call->inputs[1]);
    singa_tensor *logarithms = singa_log_softmax(scope, call->inputs[0], 1);
    singa_tensor *loss = singa_neg(scope, singa_gather(scope, logarithms, 1, rows.index));
    loss = singa_where(scope, rows.counted, loss, singa_scalar(scope, 0));
    singa_assign(scope, singa_unsqueeze(scope, call->outputs[0], 1), loss);
}

/* dlogits = dloss (softmax - one-hot) */
static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    struct rows rows = examine_labels(call, call->inputs[2]);
    singa_tensor *error = singa_softmax(scope, call->inputs[1], 1);
    error = singa_scatter_add(scope, error, 1, rows.index, singa_scalar(scope, -1));
    error = singa_mul(scope, error, singa_unsqueeze(scope, call->inputs[0], 1));
    singa_assign(scope, call->outputs[0],
                 singa_where(scope, rows.counted, error, singa_scalar(scope, 0)));
}

static const char bad_label[] =
    "a label is negative, or not below the number of classes; check the data against the model";

const struct op_definition op_cross_entropy = {
    .name = "cross_entropy",
    .parameter_size = sizeof(singa_cross_entropy_parameters),
    .input_count = 2,
    .output_count = 1,
    .fault = bad_label,
    .check = check_cross_entropy,
    .decompose = decompose_cross_entropy,
};

const struct op_definition op_cross_entropy_gradient = {
    .name = "cross_entropy_gradient",
    .parameter_size = sizeof(singa_cross_entropy_parameters),
    .input_count = 3,
    .output_count = 1,
    .fault = bad_label,
    .check = check_gradient,
    .decompose = decompose_gradient,
};

singa_tensor *singa_cross_entropy(singa_scope *scope, singa_tensor *logits, singa_tensor *labels)
{
    singa_mark mark = singa_scope_mark(scope);
    labels = as_index(scope, "cross_entropy", labels);
    if (!check_tensor(scope, "cross_entropy", logits) || !labels)
        return NULL;
    singa_shape leading = shape_of(logits);
    if (leading.rank-- == 0 || !shape_equal(&leading, &labels->view.shape))
        return refuse(scope,
                      "cross_entropy: the logits %s do not fit the labels %s; they must be "
                      "[..., classes] and [...]",
                      SHAPE_TEXT(logits), SHAPE_TEXT(labels));

    int64_t rows = singa_tensor_count(labels);
    logits = singa_reshape(scope, logits, SINGA_SHAPE(rows, singa_tensor_size(logits, -1)));
    labels = singa_reshape(scope, labels, SINGA_SHAPE(rows));
    singa_cross_entropy_parameters parameters = {.ignored_label = PYTORCH_IGNORED_LABEL};
    singa_tensor *losses =
        apply_into(scope, SINGA_OP_CROSS_ENTROPY, &parameters, INPUTS(logits, labels), NULL);
    singa_tensor *total = singa_sum(scope, losses, SINGA_ALL_AXES, false);
    singa_tensor *counted = singa_ne(scope, labels, singa_scalar(scope, PYTORCH_IGNORED_LABEL));
    singa_tensor *mean = singa_div(scope, total, singa_sum(scope, counted, SINGA_ALL_AXES, false));
    return singa_scope_unwind(scope, mark, mean);
}
