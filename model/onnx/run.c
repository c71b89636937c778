/* The interpreter: runs a graph's nodes in turn, each on the device or on the host. Folding is the
 * same, done once, for the nodes that read only constants. */
#include "onnx/frame.h"
#include "onnx/model.h"

#include <stdlib.h>

static struct onnx_frame open_frame(singa_scope *scope, const struct onnx_model *model,
                                    singa_mode mode)
{
    struct onnx_frame frame = {.device = scope, .host = onnx_enter_host(model), .mode = mode};
    onnx_frame_is_sound(&frame);
    frame.data = allocate(scope, model->value_count, sizeof *frame.data);
    return frame;
}

static void close_frame(struct onnx_frame *frame, const struct onnx_model *model)
{
    for (size_t index = 0; frame->data && index < model->value_count; index++)
        onnx_datum_clear(&frame->data[index]);
    free(frame->data);
    singa_scope_leave(frame->device, frame->host);
}

/* Whether the outputs are tensors that follow from the inputs alone. */
static bool is_plain(const struct onnx_node *node)
{
    size_t position = 0;
    return !node->op->is_random && !node->op->uses_sequences &&
           !onnx_next_subgraph(node, &position);
}

static bool suits_host(const struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    for (size_t index = 0; index < node->input_count; index++)
        if (node->inputs[index] && !onnx_is_known(call, index))
            return false;
    for (size_t index = 0; index < node->attribute_count; index++)
        if (node->attributes[index].kind == ONNX_TENSOR && !node->attributes[index].tensor->host)
            return false;
    return is_plain(node);
}

static void check_outputs(struct onnx_frame *frame, const struct onnx_node *node)
{
    for (size_t index = 0; index < node->output_count; index++) {
        const struct onnx_value *value = node->outputs[index];
        const struct onnx_datum *datum = value ? &frame->data[value->index] : NULL;
        if (datum && !datum->tensor && !datum->host && !datum->items)
            singa_fail(frame->device, SINGA_ERROR_UNSUPPORTED, "its output %zu is not supported",
                       index);
    }
}

static void run_node(struct onnx_frame *frame, const struct onnx_node *node)
{
    struct onnx_call call = {.node = node, .mode = frame->mode, .frame = frame};
    call.scope = suits_host(&call) ? frame->host : frame->device;
    singa_mark device_mark = singa_scope_mark(frame->device);
    singa_mark host_mark = singa_scope_mark(frame->host);
    singa_tensor *first = node->op->run(call.scope, &call);
    if (first)
        onnx_set_output(&call, 0, first);
    /* So that a bad index is laid to this node. */
    if (call.scope == frame->host)
        singa_sync(frame->host);
    if (onnx_frame_is_sound(frame))
        check_outputs(frame, node);
    onnx_free_scratch(&call);
    singa_scope_unwind(frame->host, host_mark, NULL);
    singa_scope_unwind(frame->device, device_mark, NULL);
    singa_fail_context(frame->device, "node \"%.100s\" (%s)", node->name, node->op->name);
}

void onnx_run_graph(struct onnx_frame *frame, const struct onnx_graph *graph)
{
    for (size_t index = 0; index < graph->node_count && !failed(frame->device); index++) {
        const struct onnx_node *node = graph->nodes[index];
        if (node->is_folded)
            continue;
        run_node(frame, node);
        for (size_t dead = 0; dead < node->dead_count; dead++)
            onnx_datum_clear(&frame->data[node->dead[dead]->index]);
    }
}

static bool fits(singa_shape declared, singa_shape given, int first_axis)
{
    bool does = declared.rank < 0 || declared.rank == given.rank;
    for (int axis = first_axis; does && axis < declared.rank; axis++)
        does = declared.sizes[axis] < 0 || declared.sizes[axis] == given.sizes[axis];
    return does;
}

/* Returns the input, retained. Bytes where floats are wanted are pixels, as in our own models. */
static singa_tensor *admit(singa_scope *scope, const singa_port *port, singa_tensor *x)
{
    singa_mark mark = singa_scope_mark(scope);
    if (singa_tensor_dtype(x) == SINGA_UINT8 && singa_dtype_is_float(port->dtype))
        x = singa_div(scope, singa_cast(scope, x, port->dtype), singa_scalar(scope, UINT8_MAX));
    singa_dtype dtype = singa_tensor_dtype(x);
    singa_shape shape = singa_tensor_shape(x);
    if (dtype != port->dtype)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input \"%.100s\" must be %s, not %s",
                   port->name, singa_dtype_name(port->dtype), singa_dtype_name(dtype));
    if (!fits(port->shape, shape, 1))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input \"%.100s\" must be %s, not %s",
                   port->name, singa_format_shape(port->shape).text,
                   singa_format_shape(shape).text);
    /* The graph may have that size built in anywhere, and mix the samples without an error. */
    if (!fits(port->shape, shape, 0))
        singa_fail(
            scope, SINGA_ERROR_ARGUMENT,
            "the model was exported for a fixed batch size: its input \"%.100s\" must be %s, "
            "not %s; export it again with a dynamic first axis",
            port->name, singa_format_shape(port->shape).text, singa_format_shape(shape).text);
    singa_retain(x);
    singa_scope_unwind(scope, mark, NULL);
    return x;
}

void onnx_run(singa_scope *scope, const struct onnx_model *model, singa_tensor *const *inputs,
              singa_tensor **outputs, size_t output_count, singa_mode mode)
{
    const struct onnx_graph *graph = model->graph;
    struct onnx_frame frame = open_frame(scope, model, mode);
    for (size_t index = 0; frame.data && index < graph->input_count; index++)
        frame.data[graph->inputs[index]->index].tensor =
            admit(scope, &graph->input_ports[index], inputs[index]);
    onnx_run_graph(&frame, graph);
    for (size_t index = 0; index < output_count && !failed(scope); index++) {
        const struct onnx_value *value = graph->outputs[index];
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *tensor = onnx_datum_tensor(&frame, onnx_datum_of(&frame, value), scope);
        /* The caller may write to a result, but not to the model. */
        if (value->source != ONNX_COMPUTED)
            tensor = singa_clone(scope, tensor);
        outputs[index] = singa_scope_unwind(scope, mark, tensor);
    }
    close_frame(&frame, model);
}

/* ---- Folding ---- */

static bool reads_only_constants(const struct onnx_node *node)
{
    for (size_t index = 0; index < node->input_count; index++)
        if (node->inputs[index] && node->inputs[index]->source != ONNX_CONSTANT)
            return false;
    return true;
}

static void fold_node(struct onnx_frame *frame, struct onnx_model *model, struct onnx_node *node)
{
    singa_scope *scope = frame->device;
    singa_mark mark = singa_scope_mark(scope);
    run_node(frame, node);
    singa_sync(scope);
    for (size_t index = 0; index < node->output_count; index++) {
        struct onnx_value *value = node->outputs[index];
        if (!value)
            continue;
        struct onnx_datum *datum = &frame->data[value->index];
        onnx_set_constant(scope, model, value, onnx_datum_tensor(frame, datum, scope));
        onnx_datum_clear(datum);
    }
    node->is_folded = !failed(scope);
    singa_scope_unwind(scope, mark, NULL);
}

static void fold_graph(struct onnx_frame *frame, struct onnx_model *model, struct onnx_graph *graph)
{
    for (size_t index = 0; index < graph->node_count && !failed(frame->device); index++) {
        struct onnx_node *node = graph->nodes[index];
        if (is_plain(node) && reads_only_constants(node))
            fold_node(frame, model, node);
        /* A branch that is never taken may be wrong. If it is taken, the run will say so. */
        if (graph != model->graph && singa_scope_status(frame->device) == SINGA_ERROR_ARGUMENT) {
            singa_scope_clear_error(frame->device);
            singa_scope_clear_error(frame->host);
        }
        struct onnx_graph *subgraph;
        for (size_t position = 0; (subgraph = onnx_next_subgraph(node, &position));)
            fold_graph(frame, model, subgraph);
    }
}

void onnx_fold(singa_scope *scope, struct onnx_model *model)
{
    if (failed(scope))
        return;
    singa_dtype autocast = singa_set_autocast(scope, SINGA_FLOAT32);
    struct onnx_frame frame = open_frame(scope, model, SINGA_EVALUATION);
    fold_graph(&frame, model, model->graph);
    close_frame(&frame, model);
    singa_set_autocast(scope, autocast);
}
