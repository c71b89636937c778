/* Who reads what: the order of a graph's nodes, which of them are needed, and when values die. */
#include "onnx/model.h"

#include <stdlib.h>

struct onnx_graph *onnx_next_subgraph(const struct onnx_node *node, size_t *position)
{
    while (*position < node->attribute_count) {
        const struct onnx_attribute *attribute = &node->attributes[(*position)++];
        if (attribute->kind == ONNX_GRAPH)
            return attribute->graph;
    }
    return NULL;
}

/* A growing list of values. */
struct reads {
    singa_scope *scope;
    struct onnx_value **values;
    size_t count;
    size_t capacity;
};

static void add_read(struct reads *reads, struct onnx_value *value)
{
    if (!value || failed(reads->scope))
        return;
    struct onnx_value **values =
        grow_array(reads->scope, reads->values, reads->count, &reads->capacity, sizeof value);
    if (!values)
        return;
    reads->values = values;
    reads->values[reads->count++] = value;
}

/* Appends a node's inputs, and all that its subgraphs read. */
static void add_reads(struct reads *reads, const struct onnx_node *node)
{
    for (size_t index = 0; index < node->input_count; index++)
        add_read(reads, node->inputs[index]);
    const struct onnx_graph *graph;
    for (size_t position = 0; (graph = onnx_next_subgraph(node, &position));) {
        for (size_t index = 0; index < graph->node_count; index++)
            add_reads(reads, graph->nodes[index]);
        for (size_t index = 0; index < graph->output_count; index++)
            add_read(reads, graph->outputs[index]);
    }
}

static void find_producers(struct onnx_graph *graph)
{
    for (size_t index = 0; index < graph->input_count; index++)
        graph->inputs[index]->home = graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        struct onnx_node *node = graph->nodes[index];
        for (size_t output = 0; output < node->output_count; output++) {
            if (node->outputs[output]) {
                node->outputs[output]->producer = node;
                node->outputs[output]->home = graph;
            }
        }
    }
}

/* ---- Sorting: a depth-first walk on a stack of its own, since a chain may be very long ---- */

enum progress { UNSEEN = 0, OPEN, PLACED };

struct sorter {
    struct onnx_graph *graph;
    uint8_t *progress; /* of each value's producer */
    struct reads stack;
    struct onnx_node **sorted;
    size_t count;
};

static void mark_outputs(struct sorter *sorter, const struct onnx_node *node,
                         enum progress progress)
{
    for (size_t index = 0; index < node->output_count; index++)
        if (node->outputs[index])
            sorter->progress[node->outputs[index]->index] = progress;
}

/* Pushes the values that the node waits for. */
static void open_node(struct sorter *sorter, const struct onnx_node *node)
{
    struct reads *stack = &sorter->stack;
    size_t kept = stack->count;
    mark_outputs(sorter, node, OPEN);
    add_reads(stack, node);
    for (size_t index = kept; index < stack->count; index++) {
        struct onnx_value *value = stack->values[index];
        if (value->home != sorter->graph || !value->producer)
            continue;
        if (sorter->progress[value->index] == OPEN)
            singa_fail(stack->scope, SINGA_ERROR_FORMAT,
                       "the graph has a cycle: \"%.200s\" is computed from itself", value->name);
        stack->values[kept++] = value;
    }
    stack->count = kept;
}

static void place(struct sorter *sorter, struct onnx_value *first)
{
    struct reads *stack = &sorter->stack;
    add_read(stack, first);
    while (stack->count > 0 && !failed(stack->scope)) {
        const struct onnx_value *value = stack->values[stack->count - 1];
        if (sorter->progress[value->index] == UNSEEN) {
            open_node(sorter, value->producer);
            continue;
        }
        if (sorter->progress[value->index] == OPEN) {
            mark_outputs(sorter, value->producer, PLACED);
            sorter->sorted[sorter->count++] = value->producer;
        }
        stack->count--;
    }
}

/* A graph that is in order keeps its order. A node with no output is dropped. */
static void sort_graph(singa_scope *scope, struct onnx_graph *graph, uint8_t *progress)
{
    find_producers(graph);
    struct sorter sorter = {.graph = graph, .progress = progress, .stack = {.scope = scope}};
    sorter.sorted = allocate(scope, graph->node_count, sizeof *sorter.sorted);
    for (size_t index = 0; index < graph->node_count && !failed(scope); index++) {
        const struct onnx_node *node = graph->nodes[index];
        if (node->output_count > 0)
            place(&sorter, node->outputs[node->output_count - 1]);
        struct onnx_graph *subgraph;
        for (size_t position = 0; (subgraph = onnx_next_subgraph(node, &position));)
            sort_graph(scope, subgraph, progress);
    }
    for (size_t index = 0; index < sorter.count; index++)
        graph->nodes[index] = sorter.sorted[index];
    graph->node_count = sorter.count;
    free((void *)sorter.sorted);
    free((void *)sorter.stack.values);
}

void onnx_sort(singa_scope *scope, struct onnx_model *model)
{
    uint8_t *progress = allocate(scope, model->value_count, sizeof *progress);
    if (progress)
        sort_graph(scope, model->graph, progress);
    free(progress);
}

/* ---- Lifetimes: from the last node to the first, so that the first read seen is the last ---- */

struct analysis {
    struct onnx_model *model;
    bool *is_read_later; /* in the value's own graph */
    struct reads reads;
};

static bool is_needed(const struct onnx_node *node)
{
    for (size_t index = 0; index < node->output_count; index++)
        if (node->outputs[index] && node->outputs[index]->read_count > 0)
            return true;
    return false;
}

static void find_dead(struct analysis *analysis, const struct onnx_graph *graph,
                      struct onnx_node *node)
{
    struct reads *reads = &analysis->reads;
    reads->count = 0;
    add_reads(reads, node);
    for (size_t index = 0; index < node->output_count; index++)
        add_read(reads, node->outputs[index]);

    node->dead_count = 0;
    for (size_t index = 0; index < reads->count; index++) {
        struct onnx_value *value = reads->values[index];
        if (value->home == graph && !analysis->is_read_later[value->index]) {
            analysis->is_read_later[value->index] = true;
            reads->values[node->dead_count++] = value;
        }
    }
    node->dead = onnx_allocate(reads->scope, analysis->model, node->dead_count, sizeof *node->dead);
    for (size_t index = 0; node->dead && index < node->dead_count; index++)
        node->dead[index] = reads->values[index];
}

static void analyze_graph(struct analysis *analysis, struct onnx_graph *graph)
{
    find_producers(graph);
    for (size_t index = 0; index < graph->output_count; index++) {
        struct onnx_value *value = graph->outputs[index];
        value->read_count++;
        analysis->is_read_later[value->index] |= value->home == graph;
    }
    size_t first_kept = graph->node_count;
    for (size_t index = graph->node_count; index-- > 0;) {
        struct onnx_node *node = graph->nodes[index];
        if (!is_needed(node))
            continue;
        for (size_t input = 0; input < node->input_count; input++)
            if (node->inputs[input])
                node->inputs[input]->read_count++;
        for (size_t position = 0; position < node->attribute_count; position++)
            if (node->attributes[position].kind == ONNX_TENSOR)
                node->attributes[position].tensor->read_count++;
        struct onnx_graph *subgraph;
        for (size_t position = 0; (subgraph = onnx_next_subgraph(node, &position));)
            analyze_graph(analysis, subgraph);
        find_dead(analysis, graph, node);
        graph->nodes[--first_kept] = node;
    }
    graph->node_count -= first_kept;
    for (size_t index = 0; index < graph->node_count; index++)
        graph->nodes[index] = graph->nodes[first_kept + index];
}

singa_status onnx_analyze(singa_scope *scope, struct onnx_model *model)
{
    struct analysis analysis = {.model = model, .reads = {.scope = scope}};
    analysis.is_read_later = allocate(scope, model->value_count, sizeof(bool));
    if (!analysis.is_read_later)
        return singa_scope_status(scope);
    for (size_t index = 0; index < model->value_count; index++) {
        model->values[index]->home = NULL;
        model->values[index]->producer = NULL;
        model->values[index]->read_count = 0;
    }
    analyze_graph(&analysis, model->graph);
    free(analysis.is_read_later);
    free((void *)analysis.reads.values);
    return singa_scope_status(scope);
}
