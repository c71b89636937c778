/* Takes a model through the steps of importing, and makes a module of it. */
#include "onnx/import.h"
#include "module/tree.h"
#include "module/weights.h"
#include "onnx/model.h"

#include <singa/autograd.h>
#include <string.h>

/* ---- Initializers ---- */

static singa_tensor *load_saved(singa_scope *scope, const Onnx__Tensor *message,
                                singa_archive *archive)
{
    singa_dtype dtype = SINGA_FLOAT32;
    onnx_to_dtype(message->data_type, &dtype);
    singa_shape shape = onnx_tensor_shape(scope, message);
    const singa_entry *entry = singa_archive_find(archive, message->name);
    if (!entry || !same_shape(entry->shape, shape) ||
        singa_dtype_is_float(entry->dtype) != singa_dtype_is_float(dtype))
        singa_fail(scope, SINGA_ERROR_FORMAT, "the file has no such tensor of %s %s",
                   singa_dtype_name(dtype), singa_format_shape(shape).text);
    return singa_cast(scope, singa_archive_load(scope, archive, message->name), dtype);
}

static void load_initializers(singa_scope *scope, struct onnx_model *model, const char *path,
                              singa_archive *archive)
{
    const Onnx__Graph *graph = model->file->graph;
    for (size_t index = 0; index < graph->n_initializer && !failed(scope); index++) {
        Onnx__Tensor *message = graph->initializer[index];
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *tensor =
            archive ? load_saved(scope, message, archive) : onnx_load_tensor(scope, message, path);
        onnx_set_constant(scope, model, model->initializers[index], tensor);
        onnx_drop_data(message);
        singa_scope_unwind(scope, mark, NULL);
        singa_fail_context(scope, "initializer \"%.200s\"", message->name);
    }
}

/* ---- Rewriting ---- */

static void rewrite(singa_scope *scope, struct onnx_model *model)
{
    bool enabled = singa_set_grad_enabled(scope, false);
    onnx_rewrite(scope, model, model->graph, model->is_for_inference);
    singa_set_grad_enabled(scope, enabled);
}

static void prepare_for_training(singa_scope *scope, struct onnx_model *model)
{
    const struct onnx_graph *graph = model->graph;
    model->plain_nodes = onnx_allocate(scope, model, graph->node_count, sizeof *graph->nodes);
    if (!model->plain_nodes)
        return;
    for (; model->plain_node_count < graph->node_count; model->plain_node_count++)
        model->plain_nodes[model->plain_node_count] = graph->nodes[model->plain_node_count];
    rewrite(scope, model);
}

static void undo_rewrites(singa_scope *scope, struct onnx_model *model)
{
    struct onnx_graph *graph = model->graph;
    for (graph->node_count = 0; graph->node_count < model->plain_node_count; graph->node_count++)
        graph->nodes[graph->node_count] = model->plain_nodes[graph->node_count];
    onnx_analyze(scope, model);
}

static struct onnx_value *behind_identity(struct onnx_value *value)
{
    const struct onnx_node *node = value ? value->producer : NULL;
    bool is_copy = node && !node->is_folded && strcmp(node->op->name, "Identity") == 0;
    return is_copy ? node->inputs[0] : value;
}

/* Leaves the main graph with only the nodes that do work. In order, so chains need no loop. */
static void drop_idle_nodes(struct onnx_graph *graph)
{
    size_t kept = 0;
    for (size_t index = 0; index < graph->node_count; index++) {
        struct onnx_node *node = graph->nodes[index];
        for (size_t input = 0; input < node->input_count; input++)
            node->inputs[input] = behind_identity(node->inputs[input]);
        if (!node->is_folded)
            graph->nodes[kept++] = node;
    }
    graph->node_count = kept;
    for (size_t index = 0; index < graph->output_count; index++)
        graph->outputs[index] = behind_identity(graph->outputs[index]);
}

static void release_unread(singa_scope *scope, struct onnx_model *model)
{
    if (onnx_analyze(scope, model) != SINGA_OK)
        return;
    for (size_t index = 0; index < model->value_count; index++)
        if (model->values[index]->read_count == 0)
            onnx_release_value(model->values[index]);
}

static void prepare_for_inference(singa_scope *scope, struct onnx_model *model)
{
    drop_idle_nodes(model->graph);
    release_unread(scope, model);
    rewrite(scope, model);
    release_unread(scope, model);
}

/* ---- The module ---- */

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    singa_tensor *y;
    singa_forward_all(scope, module, &x, 1, &y, 1, mode);
    return y;
}

static singa_tensor *join(singa_scope *scope, const singa_module *module,
                          singa_tensor *const *inputs, size_t count, singa_mode mode)
{
    singa_tensor *y;
    singa_forward_all(scope, module, inputs, count, &y, 1, mode);
    return y;
}

static const singa_layer_type onnx_type = {
    .size = sizeof onnx_type,
    .name = "onnx",
    .forward = forward,
    .join = join,
};

static void refresh(singa_scope *scope, struct onnx_model *model)
{
    if (model->is_for_inference || failed(scope))
        return;
    for (size_t index = 0; index < model->file->graph->n_initializer; index++) {
        struct onnx_value *value = model->initializers[index];
        if (value->source == ONNX_CONSTANT)
            onnx_set_constant(scope, model, value, value->tensor);
    }
    undo_rewrites(scope, model);
    onnx_fold(scope, model);
    rewrite(scope, model);
}

static const char *find_property(const void *source, const char *key)
{
    const Onnx__Model *file = source;
    return onnx_property(file->metadata_props, file->n_metadata_props, key);
}

/* That of the first input without its first axis, if the rest is fixed. */
static singa_shape sample_shape(const struct onnx_graph *graph)
{
    singa_shape sample = SINGA_SCALAR_SHAPE;
    singa_shape batch = graph->input_count > 0 ? graph->input_ports[0].shape : sample;
    for (int axis = 1; axis < batch.rank; axis++) {
        if (batch.sizes[axis] <= 0)
            return SINGA_SCALAR_SHAPE;
        sample.sizes[sample.rank++] = batch.sizes[axis];
    }
    return sample;
}

/* Takes over the model. */
static singa_module *make_module(singa_scope *scope, struct onnx_model *model)
{
    singa_module *module = failed(scope) ? NULL : module_declare(scope, &onnx_type, NULL, NULL, 0);
    if (!module) {
        onnx_model_destroy(model);
        return NULL;
    }
    const struct onnx_graph *graph = model->graph;
    module->imported = (struct imported){
        .model = model,
        .inputs = graph->input_ports,
        .input_count = graph->input_count,
        .outputs = graph->output_ports,
        .output_count = graph->output_count,
        .run = onnx_run,
        .refresh = refresh,
        .encode = onnx_encode,
        .destroy = onnx_model_destroy,
    };
    size_t count = model->is_for_inference ? 0 : model->file->graph->n_initializer;
    for (size_t index = 0; index < count; index++) {
        const struct onnx_value *value = model->initializers[index];
        singa_role role = value->source == ONNX_PARAMETER ? SINGA_PARAMETER : SINGA_BUFFER;
        module_adopt_tensor(scope, module, value->name, role, value->tensor);
    }
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = sample_shape(graph);
    singa_module_set_info(scope, module, &info);
    return module_finish(scope, module);
}

/* Takes over the file. The initializers' data is the archive's, if there is one. */
static singa_module *import(singa_scope *scope, Onnx__Model *file, const char *path,
                            singa_archive *archive, const singa_load_options *options)
{
    if (!file)
        return NULL;
    if (!file->graph || file->graph->n_output == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it has no graph, or one with no output");
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "a module cannot be made while recording");
    struct onnx_model *model = onnx_model_create(scope, file);
    if (!model)
        return NULL;
    model->is_for_inference = options->for_inference;

    if (!model->is_for_inference && !archive)
        onnx_untie(scope, model);
    onnx_build(scope, model, path);
    load_initializers(scope, model, path, archive);
    if (onnx_analyze(scope, model) == SINGA_OK && options->new_head)
        onnx_renew_head(scope, model, options->outputs);
    if (!model->is_for_inference)
        onnx_assign_roles(scope, model);
    onnx_fold(scope, model);
    if (!failed(scope))
        (model->is_for_inference ? prepare_for_inference : prepare_for_training)(scope, model);
    return make_module(scope, model);
}

singa_module *onnx_load(singa_scope *scope, const char *path, const void *data, size_t bytes,
                        const singa_load_options *options)
{
    Onnx__Model *file = path ? onnx_unpack_file(scope, &onnx__model__descriptor, path)
                             : onnx_unpack(scope, &onnx__model__descriptor, data, bytes);
    singa_module *module = import(scope, file, path, NULL, options);
    if (module && model_version_is_known(scope, find_property(file, MODEL_VERSION_KEY)))
        model_read_info(scope, module, find_property, file);
    return module_finish(scope, module);
}

singa_module *onnx_restore(singa_scope *scope, const char *graph, singa_archive *archive,
                           const singa_load_options *options)
{
    return import(scope, onnx_decode(scope, graph), NULL, archive, options);
}
