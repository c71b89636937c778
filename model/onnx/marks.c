/* What PyTorch's newer exporter, and ours, record about which tensors were parameters. */
#include "onnx/model.h"

#include <stdlib.h>
#include <string.h>

static const char signature_key[] = "pkg.torch.export.ExportedProgram.graph_signature";
static const char origins_key[] = "pkg.onnxscript.optimizer.folded_from";

static const char *signature_of(const Onnx__Graph *graph)
{
    return onnx_property(graph->metadata_props, graph->n_metadata_props, signature_key);
}

bool onnx_has_marks(const Onnx__Graph *graph)
{
    return signature_of(graph) != NULL;
}

static void mark(singa_scope *scope, json_t *marks, const char *name, bool is_parameter)
{
    if (json_object_set_new_nocheck(marks, name, json_boolean(is_parameter)) != 0)
        out_of_memory(scope);
}

/* For free(). */
static char *copy_of(singa_scope *scope, const char *text)
{
    char *copy = strdup(onnx_field(text));
    if (!copy)
        out_of_memory(scope);
    return copy;
}

/* A parameter's line is "p_l_bias: PARAMETER target='l.bias'". */
static json_t *list_parameters(singa_scope *scope, const char *signature)
{
    json_t *parameters = json_object();
    char *text = copy_of(scope, signature);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        if (strstr(strsep(&line, "'"), ": PARAMETER target=") && line)
            mark(scope, parameters, strsep(&line, "'"), true);
    }
    free(text);
    return parameters;
}

/* The origins are a list in Python's notation: "['l.weight', 'val_3']". */
static bool names_a_parameter(singa_scope *scope, const char *origins, const json_t *marks)
{
    bool does = false;
    char *text = copy_of(scope, origins);
    for (char *rest = text; rest && !does;) {
        const json_t *found = json_object_get(marks, strsep(&rest, "'"));
        does = json_is_true(found);
    }
    free(text);
    return does;
}

/* The exporter computes what it can ahead, such as a weight's transpose or a table of sines. */
static void mark_folded(singa_scope *scope, const Onnx__Graph *graph, json_t *marks)
{
    json_t *parameters = list_parameters(scope, signature_of(graph));
    for (size_t index = 0; index < graph->n_value_info; index++) {
        const Onnx__ValueInfo *info = graph->value_info[index];
        const char *name = onnx_field(info->name);
        const char *origins =
            onnx_property(info->metadata_props, info->n_metadata_props, origins_key);
        if (!origins || json_object_get(marks, name))
            continue;
        if (names_a_parameter(scope, origins, marks))
            singa_log_message(SINGA_LOG_WARNING,
                              "the exporter computed \"%.100s\" from %.100s, so training moves "
                              "them apart; to keep them tied, export with optimize=False",
                              name, origins);
        else if (!names_a_parameter(scope, origins, parameters))
            mark(scope, marks, name, false);
    }
    json_decref(parameters);
}

json_t *onnx_read_marks(singa_scope *scope, const Onnx__Graph *graph)
{
    json_t *marks = json_object();
    for (size_t index = 0; index < graph->n_value_info; index++) {
        const Onnx__ValueInfo *info = graph->value_info[index];
        const char *kind =
            onnx_property(info->metadata_props, info->n_metadata_props, ONNX_KIND_KEY);
        if (kind)
            mark(scope, marks, onnx_field(info->name), strcmp(kind, "PARAMETER") == 0);
    }
    if (onnx_has_marks(graph))
        mark_folded(scope, graph, marks);
    return marks;
}
