/* Which initializers are trained. ONNX does not say, so it is told from what reads them. */
#include "onnx/model.h"

#include <ctype.h>
#include <singa/functions.h>
#include <stdlib.h>
#include <string.h>

/* ---- Weights that PyTorch merged ---- */

/* Its older exporter keeps one of several equal weights, such as the ones of fresh norms, and gives
 * the others' names to Identity nodes. Weights that are really tied have one name, and no such
 * node. From the newer one, an Identity is a clone() of the one weight. */
static const Onnx__Tensor *merged_into(const Onnx__Graph *graph, const json_t *numbers,
                                       const Onnx__Node *node)
{
    if (strcmp(onnx_field(node->op_type), "Identity") != 0 || *onnx_field(node->domain) ||
        node->n_input != 1 || node->n_output != 1 || node->n_attribute > 0)
        return NULL;
    const json_t *number = json_object_get(numbers, node->input[0]);
    return number ? graph->initializer[json_integer_value(number)] : NULL;
}

/* The node's output becomes an initializer. Returns whether it did. */
static bool add_copy(singa_scope *scope, struct onnx_model *model, const Onnx__Tensor *original,
                     Onnx__Node *node)
{
    Onnx__Graph *graph = model->file->graph;
    onnx_spend(scope, model, onnx__tensor__get_packed_size(original));
    Onnx__Tensor *copy = onnx_copy_message(scope, original);
    if (!copy)
        return false;
    void *grown = reallocarray((void *)graph->initializer, graph->n_initializer + 1, sizeof copy);
    if (!grown) {
        onnx_free_message(copy);
        out_of_memory(scope);
        return false;
    }
    graph->initializer = (Onnx__Tensor **)grown;
    graph->initializer[graph->n_initializer++] = copy;
    char *old_name = copy->name;
    copy->name = node->output[0];
    node->output[0] = old_name;
    return true;
}

void onnx_untie(singa_scope *scope, struct onnx_model *model)
{
    Onnx__Graph *graph = model->file->graph;
    /* Before version 4, an initializer had to be an input too. */
    if (strcmp(onnx_field(model->file->producer_name), "pytorch") != 0 ||
        model->file->ir_version < 4 || onnx_has_marks(graph))
        return;
    json_t *numbers = json_object();
    for (size_t index = 0; index < graph->n_initializer; index++)
        if (json_object_set_new_nocheck(numbers, onnx_field(graph->initializer[index]->name),
                                        json_integer((json_int_t)index)) != 0)
            out_of_memory(scope);
    size_t kept = 0;
    for (size_t index = 0; index < graph->n_node; index++) {
        Onnx__Node *node = graph->node[index];
        const Onnx__Tensor *original = merged_into(graph, numbers, node);
        if (original && add_copy(scope, model, original, node))
            onnx_free_message(node);
        else
            graph->node[kept++] = node;
    }
    graph->n_node = kept;
    json_decref(numbers);
}

/* ---- Uses, followed from the last node back to the first ---- */

enum use { AS_WEIGHT = 1, AS_ADDEND = 2, AS_STATISTIC = 4 };

static void find_uses(const struct onnx_graph *graph, uint8_t *uses);

static void find_uses_by(const struct onnx_node *node, uint8_t *uses)
{
    uint8_t passed_on = 0;
    for (size_t index = 0; index < node->output_count; index++)
        if (node->outputs[index])
            passed_on |= uses[node->outputs[index]->index];
    const struct onnx_graph *subgraph;
    for (size_t position = 0; (subgraph = onnx_next_subgraph(node, &position));) {
        for (size_t index = 0; index < subgraph->output_count; index++)
            uses[subgraph->outputs[index]->index] |= passed_on;
        find_uses(subgraph, uses);
    }

    const uint8_t by_letter[] = {
        ['w'] = AS_WEIGHT, ['a'] = AS_ADDEND, ['s'] = AS_STATISTIC, ['p'] = passed_on, ['x'] = 0};
    for (size_t index = 0; index < node->input_count; index++)
        if (node->inputs[index])
            uses[node->inputs[index]->index] |=
                by_letter[tolower(onnx_input_letter(node->op, index))];
}

static void find_uses(const struct onnx_graph *graph, uint8_t *uses)
{
    for (size_t index = graph->node_count; index-- > 0;)
        find_uses_by(graph->nodes[index], uses);
}

/* ---- Roles ---- */

/* BERT adds -10000 to the scores that it hides, and other models add less still. */
static const double hiding_score = -1e4;

static bool holds_anywhere(singa_scope *scope, singa_tensor *condition)
{
    return singa_item(scope, singa_any(scope, condition, SINGA_ALL_AXES, false)) == 1;
}

/* A mask hides by adding, or has zeros and ones and nothing else. */
static bool looks_like_mask(singa_scope *scope, singa_tensor *x)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *zeros = singa_eq(scope, x, singa_scalar(scope, 0));
    singa_tensor *ones = singa_eq(scope, x, singa_scalar(scope, 1));
    singa_tensor *others = singa_logical_not(scope, singa_logical_or(scope, zeros, ones));
    bool is_mask = holds_anywhere(scope, singa_le(scope, x, singa_scalar(scope, hiding_score))) ||
                   (!holds_anywhere(scope, others) && holds_anywhere(scope, zeros) &&
                    holds_anywhere(scope, ones));
    singa_scope_unwind(scope, mark, NULL);
    return is_mask;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool is_trained(singa_scope *scope, const struct onnx_value *value, uint8_t uses)
{
    int64_t count = singa_tensor_count(value->tensor);
    if (count == 0 || !(uses & (AS_WEIGHT | AS_ADDEND)))
        return false;
    if (uses & AS_WEIGHT)
        return true;
    /* A lone number is a scale, unless it is named as a layer's own. */
    if (count == 1 && !ends_with(value->name, "bias") && !ends_with(value->name, "weight"))
        return false;
    return !looks_like_mask(scope, value->tensor);
}

void onnx_assign_roles(singa_scope *scope, struct onnx_model *model)
{
    uint8_t *uses = allocate(scope, model->value_count, sizeof *uses);
    if (!uses)
        return;
    find_uses(model->graph, uses);
    json_t *marks = onnx_read_marks(scope, model->file->graph);
    for (size_t index = 0; index < model->file->graph->n_initializer; index++) {
        struct onnx_value *value = model->initializers[index];
        uint8_t use = uses[value->index];
        const json_t *mark = json_object_get(marks, value->name);
        if (!singa_dtype_is_float(singa_tensor_dtype(value->tensor)))
            continue;
        if (use & AS_STATISTIC && use & AS_WEIGHT)
            singa_log_message(SINGA_LOG_WARNING,
                              "\"%.200s\" is a running statistic too, so it is not trained",
                              value->name);
        if (use & AS_STATISTIC)
            value->source = ONNX_STATE;
        else if (mark ? json_is_true(mark) : is_trained(scope, value, use))
            value->source = ONNX_PARAMETER;
        if (value->source != ONNX_CONSTANT) {
            singa_release(value->host);
            value->host = NULL;
        }
    }
    json_decref(marks);
    free(uses);
}
