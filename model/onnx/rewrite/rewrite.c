/* Applies each rule to every node of a graph. */
#include "onnx/rewrite/rewrite.h"

#include <string.h>

static rewrite_rule *const rules[] = {fold_batch_norm, recognise_attention, recognise_gelu,
                                      recognise_norm,  join_affine,         join_bias};

struct onnx_node *replacement(const struct rewriter *rewriter, const struct onnx_node *last,
                              const struct onnx_op *op, struct onnx_value *const *inputs,
                              size_t input_count, const void *detail, size_t detail_size)
{
    struct onnx_node *node =
        onnx_make_node(rewriter->scope, rewriter->model, op, inputs, input_count, last->outputs, 1);
    void *copy = detail ? onnx_allocate(rewriter->scope, rewriter->model, 1, detail_size) : NULL;
    if (!node || (detail && !copy))
        return NULL;
    node->name = last->name;
    node->detail = detail ? memcpy(copy, detail, detail_size) : NULL;
    return node;
}

/* Returns whether it replaced any node. */
static bool apply(const struct rewriter *rewriter, rewrite_rule *rule, struct onnx_graph *graph)
{
    bool changed = false;
    for (size_t index = 0; index < graph->node_count && !failed(rewriter->scope); index++) {
        singa_mark mark = singa_scope_mark(rewriter->scope);
        struct onnx_node *node = rule(rewriter, graph->nodes[index]);
        singa_scope_unwind(rewriter->scope, mark, NULL);
        if (!node)
            continue;
        graph->nodes[index] = node;
        node->outputs[0]->producer = node;
        changed = true;
    }
    return changed;
}

void onnx_rewrite(singa_scope *scope, struct onnx_model *model, struct onnx_graph *graph,
                  bool for_inference)
{
    const struct rewriter rewriter = {scope, model, for_inference};
    for (size_t index = 0; index < COUNT_OF(rules); index++)
        if (apply(&rewriter, rules[index], graph))
            onnx_analyze(scope, model);
}
