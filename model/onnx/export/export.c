/* Exports a model: traces it, translates the trace, and writes the file. */
#include "module/tree.h"
#include "onnx/export/translate.h"

#include <inttypes.h>
#include <singa/onnx.h>
#include <string.h>

/* ---- Tracing ---- */

/* Returns NULL, or what keeps the number of tokens fixed; the trace is then empty. */
static const char *trace_any_length(singa_scope *scope, struct trace *trace,
                                    const singa_module *module, singa_dtype dtype)
{
    const char *obstacle = trace_with_sizes(scope, trace, module, dtype, true);
    if (failed(scope) && singa_scope_status(scope) != SINGA_ERROR_MEMORY) {
        singa_scope_clear_error(scope);
        obstacle = "a layer that sets";
    }
    if (obstacle)
        trace_free(trace);
    return obstacle;
}

static void trace_for_export(struct writer *writer, struct trace *trace, const singa_module *module,
                             singa_dtype dtype)
{
    singa_shape sample = singa_module_get_info(module, &SINGA_MODULE_INFO_DEFAULTS)->input_shape;
    bool takes_tokens = sample.rank == 1 && (dtype == SINGA_INT64 || dtype == SINGA_INT32);
    const char *fixer = takes_tokens ? trace_any_length(writer->scope, trace, module, dtype) : NULL;
    if (takes_tokens && !fixer)
        return;
    const char *obstacle = trace_with_sizes(writer->scope, trace, module, dtype, false);
    if (obstacle)
        onnx_problem(&writer->problems, "%s the batch's size", obstacle);
    else if (fixer && !failed(writer->scope))
        singa_log_message(SINGA_LOG_WARNING,
                          "the export takes exactly %" PRId64
                          " tokens, since the model has %s their number",
                          sample.sizes[0], fixer);
}

/* ---- The file ---- */

/* The messages that declare an input or an output. */
struct port {
    Onnx__ValueInfo info;
    Onnx__Type type;
    Onnx__TensorType tensor;
    Onnx__Shape shape;
    Onnx__Dimension dimensions[SINGA_MAX_RANK];
    Onnx__Dimension *list[SINGA_MAX_RANK];
};

/* Any other size that varies is left unknown. */
static void describe_size(Onnx__Dimension *dimension, struct size size)
{
    onnx__dimension__init(dimension);
    dimension->has_dim_value = !size_varies(size);
    dimension->dim_value = size.terms[FIXED];
    if (sizes_equal(&size, &(struct size){{[BATCH] = 1}}, 1))
        dimension->dim_param = (char *)"batch";
    if (sizes_equal(&size, &(struct size){{[LENGTH] = 1}}, 1))
        dimension->dim_param = (char *)"length";
}

static Onnx__ValueInfo *describe(struct port *port, const char *name, const struct value *value)
{
    *port = (struct port){.info = ONNX__VALUE_INFO__INIT,
                          .type = ONNX__TYPE__INIT,
                          .tensor = ONNX__TENSOR_TYPE__INIT,
                          .shape = ONNX__SHAPE__INIT};
    for (int axis = 0; axis < value->shape.rank; axis++) {
        port->list[axis] = &port->dimensions[axis];
        describe_size(port->list[axis], value->sizes[axis]);
    }
    port->shape.n_dim = value->shape.rank;
    port->shape.dim = port->list;
    port->tensor.has_elem_type = true;
    port->tensor.elem_type = onnx_from_dtype(value->dtype);
    port->tensor.shape = &port->shape;
    port->type.tensor_type = &port->tensor;
    port->info.name = (char *)name;
    port->info.type = &port->type;
    return &port->info;
}

struct mark {
    struct port port;
    Onnx__Entry kind;
    Onnx__Entry *list[1];
};

static const struct value *member_named(const struct trace *trace, const char *name)
{
    const struct value *value = trace->input;
    while (value && !(value->member.name && strcmp(value->name, name) == 0))
        value = value->next;
    return value;
}

/* Without marks, import would guess from their uses which initializers are parameters. */
static void mark_initializers(struct writer *writer, const struct trace *trace, Onnx__Graph *graph)
{
    size_t count = graph->n_initializer;
    struct mark *marks = writer_allocate(writer, count, sizeof *marks);
    graph->value_info = (Onnx__ValueInfo **)writer_allocate(writer, count, sizeof(void *));
    for (size_t index = 0; marks && graph->value_info && index < count; index++) {
        const struct value *value = member_named(trace, graph->initializer[index]->name);
        if (!value)
            continue;
        struct mark *mark = &marks[index];
        onnx__entry__init(&mark->kind);
        mark->kind.key = (char *)ONNX_KIND_KEY;
        mark->kind.value = (char *)(value->member.role == SINGA_PARAMETER ? "PARAMETER" : "BUFFER");
        mark->list[0] = &mark->kind;
        Onnx__ValueInfo *info = describe(&mark->port, value->name, value);
        info->n_metadata_props = 1;
        info->metadata_props = mark->list;
        graph->value_info[graph->n_value_info++] = info;
    }
}

static void write_file(struct writer *writer, const struct trace *trace, const char *path,
                       const singa_module *module)
{
    struct port input;
    struct port output;
    Onnx__Graph graph = ONNX__GRAPH__INIT;
    graph.name = (char *)module->type.name;
    graph.n_input = 1;
    graph.input = (Onnx__ValueInfo *[]){describe(&input, EXPORT_INPUT, trace->input)};
    graph.n_output = 1;
    graph.output = (Onnx__ValueInfo *[]){describe(&output, EXPORT_OUTPUT, trace->output)};
    writer_finish(writer, &graph, trace->output->name, EXPORT_OUTPUT);
    mark_initializers(writer, trace, &graph);

    Onnx__Opset opset = ONNX__OPSET__INIT;
    opset.domain = (char *)"";
    opset.has_version = true;
    opset.version = EXPORT_OPSET;
    Onnx__Model file = ONNX__MODEL__INIT;
    file.has_ir_version = true;
    file.ir_version = EXPORT_IR_VERSION;
    file.producer_name = (char *)"singa";
    file.producer_version = (char *)singa_version();
    file.n_opset_import = 1;
    file.opset_import = (Onnx__Opset *[]){&opset};
    file.graph = &graph;
    onnx_write_with_info(writer->scope, path, file, module);
}

static void export_layers(singa_scope *scope, const char *path, const singa_module *module,
                          singa_dtype dtype)
{
    if (singa_module_get_info(module, &SINGA_MODULE_INFO_DEFAULTS)->input_shape.rank == 0) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model's info lacks its input's shape, which singa_module_set_info gives");
        return;
    }
    struct writer writer = {.scope = scope, .problems = {.scope = scope}};
    struct trace trace = {0};
    trace_for_export(&writer, &trace, module, dtype);
    if (!failed(scope))
        translate_trace(&writer, &trace);
    onnx_report(&writer.problems);
    if (!failed(scope))
        write_file(&writer, &trace, path, module);
    writer_free(&writer);
    trace_free(&trace);
}

singa_status singa_save_onnx(singa_scope *scope, const char *path, const singa_module *module,
                             const singa_onnx_options *options)
{
    singa_onnx_options chosen = SINGA_ONNX_DEFAULTS;
    if (!present(scope, path, "path") || !present(scope, module, "module") ||
        singa_merge_options(scope, &chosen, options) != SINGA_OK)
        return singa_scope_status(scope);
    bool keeps_dtype = chosen.input_dtype == SINGA_FLOAT32;
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "not allowed while recording");
    else if (module->imported.model && !keeps_dtype)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "an imported model keeps the dtypes of its inputs");
    else if (module->imported.model)
        onnx_write_imported(scope, path, module);
    else
        export_layers(scope, path, module, keeps_dtype ? module->input.dtype : chosen.input_dtype);
    /* An error in writing has the path already. */
    if (singa_scope_status(scope) != SINGA_ERROR_IO)
        singa_fail_context(scope, "exporting %s", path);
    return singa_scope_status(scope);
}
