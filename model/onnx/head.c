/* A new last layer for an imported model, to fine-tune it on other classes. */
#include "onnx/model.h"

#include <math.h>
#include <singa/functions.h>
#include <string.h>

/* These may follow the head, since they work for any number of outputs. */
static const char *const followers[] = {
    "Cast",       "Dropout", "Flatten", "GlobalAveragePool", "GlobalMaxPool", "Identity",
    "LogSoftmax", "Relu",    "Sigmoid", "Softmax",           "Squeeze",       "Tanh",
};

struct head {
    struct onnx_value *weight;
    struct onnx_value *bias; /* or NULL */
    int weight_axis;         /* of the outputs */
    int output_axis;         /* of the same in the model's output */
};

static bool is_op(const struct onnx_node *node, const char *name)
{
    return node && strcmp(node->op->name, name) == 0;
}

static bool is_follower(const struct onnx_node *node)
{
    for (size_t index = 0; index < COUNT_OF(followers); index++)
        if (is_op(node, followers[index]))
            return true;
    return false;
}

/* The node behind a value that nothing else reads. */
static const struct onnx_node *sole_source(const struct onnx_value *value)
{
    return value->read_count == 1 ? value->producer : NULL;
}

/* `weight` is NULL if the model ends in no such layer. */
static struct head find_head(const struct onnx_graph *graph)
{
    const struct onnx_node *node = sole_source(graph->outputs[0]);
    while (is_follower(node))
        node = sole_source(node->inputs[0]);

    struct head head = {.output_axis = -1};
    if (is_op(node, "Add")) {
        int side = node->inputs[0]->producer ? 0 : 1;
        head.bias = node->inputs[1 - side];
        node = sole_source(node->inputs[side]);
    }
    if (!is_op(node, "Gemm") && !is_op(node, "MatMul") && !is_op(node, "Conv"))
        return head;
    if ((head.bias && node->input_count > 2) || onnx_integer(node, "group", 1) != 1)
        return head;
    if (node->input_count > 2)
        head.bias = node->inputs[2];
    head.weight = node->inputs[1];
    head.weight_axis = is_op(node, "Conv") || onnx_integer(node, "transB", 0) ? 0 : 1;
    if (is_op(node, "Conv"))
        head.output_axis = 1;

    const struct onnx_node *before = sole_source(head.weight);
    struct onnx_integers order = before ? onnx_integers(before, "perm") : (struct onnx_integers){0};
    if (is_op(before, "Transpose") && !is_op(node, "Conv") &&
        (!order.values || (order.count == 2 && order.values[0] == 1))) {
        head.weight = before->inputs[0];
        head.weight_axis = 1 - head.weight_axis;
    }
    return head;
}

/* The message of an initializer that only the head reads, or NULL. */
static Onnx__Tensor *own_message(const struct onnx_model *model, const struct onnx_value *value)
{
    const Onnx__Graph *graph = model->file->graph;
    for (size_t index = 0; value && index < graph->n_initializer; index++)
        if (model->initializers[index] == value && value->read_count == 1)
            return graph->initializer[index];
    return NULL;
}

static bool is_renewable(const struct onnx_model *model, struct head head)
{
    if (!own_message(model, head.weight) || (head.bias && !own_message(model, head.bias)))
        return false;
    const singa_tensor *weight = head.weight->tensor;
    int rank = singa_tensor_rank(weight);
    if (singa_tensor_count(weight) == 0 || rank < 2 || (rank > 2 && head.output_axis != 1))
        return false;
    return !head.bias || singa_tensor_rank(head.bias->tensor) == 1;
}

static void renew(singa_scope *scope, struct onnx_model *model, struct onnx_value *value, int axis,
                  int64_t outputs, double bound)
{
    singa_shape shape = singa_tensor_shape(value->tensor);
    shape.sizes[axis] = outputs;
    own_message(model, value)->dims[axis] = outputs;
    singa_mark mark = singa_scope_mark(scope);
    singa_dtype dtype = singa_tensor_dtype(value->tensor);
    onnx_set_constant(scope, model, value, singa_uniform(scope, dtype, shape, -bound, bound));
    singa_scope_unwind(scope, mark, NULL);
}

/* The file's other statements of shapes may now be wrong, and none is needed. */
static void mend_shapes(struct onnx_model *model, int axis, int64_t outputs)
{
    Onnx__Graph *graph = model->file->graph;
    for (size_t index = 0; index < graph->n_value_info; index++) {
        const Onnx__Type *type = graph->value_info[index]->type;
        if (type && type->tensor_type) {
            onnx_free_message(type->tensor_type->shape);
            type->tensor_type->shape = NULL;
        }
    }

    singa_shape *shape = &model->graph->output_ports[0].shape;
    axis += axis < 0 ? shape->rank : 0;
    if (axis < 0 || axis >= shape->rank || shape->sizes[axis] < 0)
        return;
    shape->sizes[axis] = outputs;
    graph->output[0]->type->tensor_type->shape->dim[axis]->dim_value = outputs;
}

void onnx_renew_head(singa_scope *scope, struct onnx_model *model, int64_t outputs)
{
    struct head head = find_head(model->graph);
    if (!is_renewable(model, head)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "for a new head, the first output must come from a Gemm, MatMul or Conv with "
                   "weights of its own");
        return;
    }
    int64_t old_outputs = singa_tensor_size(head.weight->tensor, head.weight_axis);
    int64_t inputs = singa_tensor_count(head.weight->tensor) / old_outputs;
    outputs = outputs ? outputs : old_outputs;
    /* As PyTorch starts a linear or convolutional layer. */
    double bound = 1 / sqrt((double)inputs);
    renew(scope, model, head.weight, head.weight_axis, outputs, bound);
    if (head.bias)
        renew(scope, model, head.bias, 0, outputs, bound);
    mend_shapes(model, head.output_axis, outputs);
}
