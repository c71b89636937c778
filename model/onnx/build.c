/* Makes a graph from its messages: resolves names, expands functions and checks each node. All that
 * is unsupported is gathered on the way, to be reported at once. */
#include "onnx/build.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void build_nodes(const struct place *place, Onnx__Node *const *messages, size_t count);

static bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

/* An op that has not changed since before the first opset that we know is taken in that one. The
 * rules refuse the older forms of the others, which differ in their attributes or inputs. */
static int read_opset(struct builder *builder, Onnx__Opset *const *imports, size_t count, int outer)
{
    for (size_t index = 0; index < count; index++) {
        int64_t version = imports[index]->version;
        if (!is_default_domain(imports[index]->domain))
            continue;
        if (version >= 1 && version <= ONNX_LAST_OPSET)
            return version < ONNX_FIRST_OPSET ? ONNX_FIRST_OPSET : (int)version;
        onnx_problem(&builder->problems, "opset %" PRId64 " (the last known is %d)", version,
                     ONNX_LAST_OPSET);
        return ONNX_LAST_OPSET;
    }
    return outer;
}

/* ---- Names ---- */

static void bind_name(const struct place *place, const char *name, const struct onnx_value *value)
{
    singa_scope *scope = place->builder->scope;
    if (!*name)
        singa_fail(scope, SINGA_ERROR_FORMAT, "an input or an initializer has no name");
    if (json_object_get(place->names, name))
        singa_fail(scope, SINGA_ERROR_FORMAT, "two values have the name \"%.200s\"", name);
    json_t *number = value ? json_integer((json_int_t)value->index) : json_null();
    if (json_object_set_new_nocheck(place->names, name, number) != 0)
        out_of_memory(scope);
}

static struct onnx_value *define(const struct place *place, const char *name)
{
    struct onnx_value *value = onnx_add_value(place->builder->scope, place->builder->model, name);
    bind_name(place, name, value);
    return value;
}

static struct onnx_value *look_up(const struct place *place, const char *name)
{
    struct builder *builder = place->builder;
    for (; place; place = place->outer) {
        const json_t *number = json_object_get(place->names, name);
        if (number)
            return json_is_null(number) ? NULL : builder->model->values[json_integer_value(number)];
    }
    singa_fail(builder->scope, SINGA_ERROR_FORMAT,
               "\"%.200s\" is read, but is no input, initializer or node's output", name);
    return NULL;
}

/* For free(). An empty name stands for an absent value. */
static struct onnx_value **look_up_all(const struct place *place, char *const *names, size_t count)
{
    struct onnx_value **values = allocate(place->builder->scope, count, sizeof *values);
    for (size_t index = 0; values && index < count; index++)
        values[index] = *names[index] ? look_up(place, names[index]) : NULL;
    return values;
}

/* A place within another, with no names yet. */
static struct place open_place(const struct place *outer)
{
    struct place place = *outer;
    place.outer = outer;
    place.names = json_object();
    if (!place.names)
        out_of_memory(outer->builder->scope);
    if (place.depth++ > ONNX_MAX_NESTING)
        singa_fail(outer->builder->scope, SINGA_ERROR_FORMAT,
                   "graphs and functions nest more than %d deep", ONNX_MAX_NESTING);
    return place;
}

/* ---- Nodes ---- */

static void append(const struct place *place, struct onnx_node *node)
{
    struct onnx_graph *graph = place->graph;
    size_t count = graph->node_count;
    bool is_full = (count & (count - 1)) == 0;
    if (is_full) {
        struct onnx_node **nodes = onnx_allocate(place->builder->scope, place->builder->model,
                                                 count ? 2 * count : 1, sizeof *nodes);
        if (!nodes)
            return;
        for (size_t index = 0; index < count; index++)
            nodes[index] = graph->nodes[index];
        graph->nodes = nodes;
    }
    graph->nodes[graph->node_count++] = node;
}

static const struct onnx_op *find_op(const struct place *place, const Onnx__Node *message)
{
    struct onnx_problems *problems = &place->builder->problems;
    const char *name = onnx_field(message->op_type);
    if (!is_default_domain(message->domain)) {
        onnx_problem(problems, "the op %s.%s", message->domain, name);
        return NULL;
    }
    if (place->opset == 0)
        singa_fail(problems->scope, SINGA_ERROR_FORMAT, "it imports no opset for %.200s", name);
    const struct onnx_op *op = onnx_find_op(name, place->opset);
    if (!op && onnx_find_op(name, ONNX_LAST_OPSET))
        onnx_problem(problems, "the op %s in opset %d", name, place->opset);
    else if (!op)
        onnx_problem(problems, "the op %s", name);
    return op;
}

/* For free(). */
static char *function_key(singa_scope *scope, const char *domain, const char *name,
                          const char *overload)
{
    char *key;
    if (asprintf(&key, "%s\n%s\n%s", onnx_field(domain), onnx_field(name), onnx_field(overload)) >=
        0)
        return key;
    out_of_memory(scope);
    return NULL;
}

static const Onnx__Function *find_function(const struct builder *builder, const Onnx__Node *message)
{
    if (json_object_size(builder->functions) == 0)
        return NULL;
    char *key = function_key(builder->scope, message->domain, message->op_type, message->overload);
    const json_t *number = key ? json_object_get(builder->functions, key) : NULL;
    free(key);
    return number ? builder->model->file->functions[json_integer_value(number)] : NULL;
}

/* Puts the function's nodes in the caller's graph. Its results reach the call's outputs through
 * Identity nodes. */
static void expand(const struct place *outer, const struct expansion *expansion,
                   const struct onnx_node *call)
{
    struct builder *builder = outer->builder;
    singa_scope *scope = builder->scope;
    const Onnx__Function *function = expansion->function;
    if (call->input_count > function->n_input || call->output_count > function->n_output)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is called with too many inputs or outputs");
    onnx_check_call(builder, expansion);

    struct place place = open_place(outer);
    place.outer = NULL;
    place.expansion = expansion;
    place.opset =
        read_opset(builder, function->opset_import, function->n_opset_import, place.opset);
    onnx_spend(scope, builder->model, function->n_input * sizeof(struct onnx_value));
    for (size_t index = 0; index < function->n_input && !failed(scope); index++)
        bind_name(&place, function->input[index],
                  index < call->input_count ? call->inputs[index] : NULL);
    build_nodes(&place, function->node, function->n_node);

    const struct onnx_op *identity = onnx_find_op("Identity", ONNX_LAST_OPSET);
    for (size_t index = 0; index < call->output_count && !failed(scope); index++) {
        if (!call->outputs[index])
            continue;
        struct onnx_value *result = look_up(&place, function->output[index]);
        if (!result)
            singa_fail(scope, SINGA_ERROR_FORMAT, "its output %zu is an absent input", index);
        append(&place, onnx_make_node(scope, builder->model, identity, &result, 1,
                                      &call->outputs[index], 1));
    }
    json_decref(place.names);
    if (!expansion->outer)
        singa_fail_context(scope, "function %.200s", onnx_field(function->name));
}

static void build_node(const struct place *place, const Onnx__Node *message)
{
    struct builder *builder = place->builder;
    singa_scope *scope = builder->scope;
    if (++builder->node_count > ONNX_MAX_NODES)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "the graph has more than %d nodes",
                   ONNX_MAX_NODES);
    struct onnx_value **inputs = look_up_all(place, message->input, message->n_input);
    struct onnx_value **outputs = look_up_all(place, message->output, message->n_output);
    struct onnx_node *node = onnx_make_node(scope, builder->model, NULL, inputs, message->n_input,
                                            outputs, message->n_output);
    free((void *)outputs);
    free((void *)inputs);
    if (!node)
        return;

    const Onnx__Function *function = find_function(builder, message);
    if (function) {
        expand(place, &(struct expansion){function, message, place->expansion}, node);
        return;
    }
    node->op = find_op(place, message);
    node->opset = place->opset;
    if (message->name && *message->name)
        node->name = message->name;
    onnx_build_attributes(place, message, node);
    if (node->op && !failed(scope))
        onnx_check_node(&builder->problems, node);
    append(place, node);
}

/* All outputs are named first, so that the nodes may come in any order. */
static void build_nodes(const struct place *place, Onnx__Node *const *messages, size_t count)
{
    singa_scope *scope = place->builder->scope;
    for (size_t index = 0; index < count && !failed(scope); index++)
        for (size_t output = 0; output < messages[index]->n_output; output++)
            if (*messages[index]->output[output])
                define(place, messages[index]->output[output]);
    for (size_t index = 0; index < count && !failed(scope); index++)
        build_node(place, messages[index]);
}

/* ---- Graphs ---- */

/* Whether we have the type. If not, that is a problem. */
static bool onnx_check_type(struct builder *builder, int64_t type)
{
    singa_dtype dtype;
    bool is_known = onnx_to_dtype(type, &dtype);
    if (!is_known)
        onnx_problem(&builder->problems, "the type %s", onnx_type_name(type));
    return is_known;
}

void onnx_build_constant(struct builder *builder, struct onnx_value *value, Onnx__Tensor *message)
{
    singa_scope *scope = builder->scope;
    if (failed(scope) || !onnx_check_type(builder, message->data_type))
        return;
    singa_mark mark = singa_scope_mark(scope);
    onnx_set_constant(scope, builder->model, value,
                      onnx_load_tensor(scope, message, builder->path));
    onnx_spend(scope, builder->model, singa_tensor_count(value->tensor));
    singa_scope_unwind(scope, mark, NULL);
    singa_fail_context(scope, "tensor \"%.200s\"", value->name);
}

static bool is_main(const struct place *place)
{
    return place->depth == 1;
}

static const char *other_than_tensor(const Onnx__Type *type)
{
    if (type->has_sequence_type)
        return "a sequence";
    if (type->has_optional_type)
        return "an optional";
    if (type->has_map_type)
        return "a map";
    return type->has_sparse_tensor_type || type->has_opaque_type ? "a sparse or opaque value"
                                                                 : NULL;
}

/* A subgraph may leave its types out, and pass sequences. */
static singa_port read_port(const struct place *place, const Onnx__ValueInfo *message)
{
    struct builder *builder = place->builder;
    singa_port port = {.name = onnx_field(message->name), .shape = {.rank = -1}};
    const char *other = message->type ? other_than_tensor(message->type) : NULL;
    const Onnx__TensorType *type = message->type ? message->type->tensor_type : NULL;
    if (other && is_main(place))
        onnx_problem(&builder->problems, "%s as the model's input or output", other);
    if (type && type->elem_type != 0 && onnx_check_type(builder, type->elem_type))
        onnx_to_dtype(type->elem_type, &port.dtype);
    if (!type || !type->shape)
        return port;
    if (type->shape->n_dim > SINGA_MAX_RANK) {
        onnx_problem(&builder->problems, "more than %d axes", SINGA_MAX_RANK);
        return port;
    }
    port.shape.rank = (int)type->shape->n_dim;
    for (int axis = 0; axis < port.shape.rank; axis++) {
        const Onnx__Dimension *size = type->shape->dim[axis];
        port.shape.sizes[axis] = size->has_dim_value && size->dim_value >= 0 ? size->dim_value : -1;
    }
    return port;
}

static void build_initializers(const struct place *place, const Onnx__Graph *message)
{
    struct builder *builder = place->builder;
    for (size_t index = 0; index < message->n_sparse_initializer; index++) {
        const Onnx__Tensor *values = message->sparse_initializer[index]->values;
        onnx_problem(&builder->problems, "sparse initializers");
        define(place, values ? onnx_field(values->name) : "");
    }
    for (size_t index = 0; index < message->n_initializer && !failed(builder->scope); index++) {
        Onnx__Tensor *tensor = message->initializer[index];
        struct onnx_value *value = define(place, onnx_field(tensor->name));
        if (!value)
            return;
        value->source = ONNX_CONSTANT;
        if (is_main(place)) {
            onnx_check_type(builder, tensor->data_type);
            builder->model->initializers[index] = value;
        } else {
            onnx_build_constant(builder, value, tensor);
        }
    }
}

/* Older files list the initializers among the inputs too. */
static void build_inputs(const struct place *place, const Onnx__Graph *message)
{
    struct onnx_graph *graph = place->graph;
    for (size_t index = 0; index < message->n_input && !failed(place->builder->scope); index++) {
        const char *name = onnx_field(message->input[index]->name);
        if (json_object_get(place->names, name) && look_up(place, name)->source == ONNX_CONSTANT)
            continue;
        graph->input_ports[graph->input_count] = read_port(place, message->input[index]);
        graph->inputs[graph->input_count++] = define(place, name);
    }
}

static void build_outputs(const struct place *place, const Onnx__Graph *message)
{
    struct onnx_graph *graph = place->graph;
    singa_scope *scope = place->builder->scope;
    for (size_t index = 0; index < message->n_output && !failed(scope); index++) {
        graph->output_ports[index] = read_port(place, message->output[index]);
        graph->outputs[graph->output_count++] = look_up(place, graph->output_ports[index].name);
        if (!graph->outputs[index])
            singa_fail(scope, SINGA_ERROR_FORMAT, "a graph's output is an absent input");
    }
}

struct onnx_graph *onnx_build_subgraph(const struct place *outer, const Onnx__Graph *message)
{
    singa_scope *scope = outer->builder->scope;
    struct onnx_model *model = outer->builder->model;
    struct onnx_graph *graph = onnx_allocate(scope, model, 1, sizeof *graph);
    if (!graph)
        return NULL;
    graph->inputs = onnx_allocate(scope, model, message->n_input, sizeof *graph->inputs);
    graph->outputs = onnx_allocate(scope, model, message->n_output, sizeof *graph->outputs);
    graph->input_ports = onnx_allocate(scope, model, message->n_input, sizeof(singa_port));
    graph->output_ports = onnx_allocate(scope, model, message->n_output, sizeof(singa_port));

    struct place place = open_place(outer);
    place.graph = graph;
    build_initializers(&place, message);
    build_inputs(&place, message);
    build_nodes(&place, message->node, message->n_node);
    build_outputs(&place, message);
    json_decref(place.names);
    return graph;
}

/* ---- The model ---- */

static void list_functions(struct builder *builder)
{
    singa_scope *scope = builder->scope;
    const Onnx__Model *file = builder->model->file;
    for (size_t index = 0; index < file->n_functions && !failed(scope); index++) {
        const Onnx__Function *function = file->functions[index];
        char *key = function_key(scope, function->domain, function->name, function->overload);
        if (!key)
            return;
        if (json_object_get(builder->functions, key))
            singa_fail(scope, SINGA_ERROR_FORMAT, "two functions have the name %.200s",
                       onnx_field(function->name));
        json_t *number = json_integer((json_int_t)index);
        if (json_object_set_new_nocheck(builder->functions, key, number) != 0)
            out_of_memory(scope);
        free(key);
    }
}

void onnx_build(singa_scope *scope, struct onnx_model *model, const char *path)
{
    const Onnx__Model *file = model->file;
    struct builder builder = {scope, model, path, {.scope = scope}, json_object()};
    if (file->ir_version > ONNX_LAST_IR_VERSION)
        onnx_problem(&builder.problems, "IR version %" PRId64 " (the last known is %d)",
                     file->ir_version, ONNX_LAST_IR_VERSION);
    if (file->n_training_info > 0)
        singa_log_message(SINGA_LOG_WARNING, "the model's own recipe for training is not used");
    list_functions(&builder);

    struct place outside = {.builder = &builder};
    outside.opset = read_opset(&builder, file->opset_import, file->n_opset_import, 0);
    model->initializers =
        onnx_allocate(scope, model, file->graph->n_initializer, sizeof *model->initializers);
    model->graph = onnx_build_subgraph(&outside, file->graph);
    json_decref(builder.functions);
    onnx_report(&builder.problems);
    onnx_sort(scope, model);
}
