/* Lists the kernels that would have run, and the storages that they name. */
#include "graph/graph.h"

#include <stdlib.h>

singa_status singa_recording_begin(singa_scope *scope)
{
    if (scope_failed(scope))
        return singa_scope_status(scope);
    if (scope->recording)
        return singa_fail(scope, SINGA_ERROR_STATE,
                          "recording_begin: the scope is already recording");
    scope->recording = calloc(1, sizeof *scope->recording);
    if (scope->recording)
        scope->recording->mark = singa_scope_mark(scope);
    else
        failure_out_of_memory(&scope->failure);
    return singa_scope_status(scope);
}

bool singa_scope_is_recording(const singa_scope *scope)
{
    return scope && scope->recording;
}

static int add_value(struct failure *failure, struct recording *recording, struct storage *storage)
{
    struct value *values = grow_array(failure, recording->values, recording->value_count,
                                      &recording->value_capacity, sizeof *values);
    if (!values)
        return NO_VALUE;
    recording->values = values;
    values[recording->value_count] = (struct value){.storage = storage_retain(storage)};
    return (int)recording->value_count++;
}

bool recording_add_pending(struct failure *failure, struct recording *recording,
                           struct storage *storage)
{
    storage->pending = true;
    storage->recording = recording;
    storage->value = add_value(failure, recording, storage);
    return storage->value != NO_VALUE;
}

/* Other threads may be recording the same weights, so their numbers are not kept in them. */
static int number_of(struct failure *failure, struct recording *recording, struct storage *storage)
{
    if (storage->pending)
        return storage->value;
    for (size_t index = 0; index < recording->outside_count; index++)
        if (recording->values[recording->outside_values[index]].storage == storage)
            return recording->outside_values[index];

    int *outside = grow_array(failure, recording->outside_values, recording->outside_count,
                              &recording->outside_capacity, sizeof *outside);
    if (!outside)
        return NO_VALUE;
    recording->outside_values = outside;
    int value = add_value(failure, recording, storage);
    if (value != NO_VALUE)
        outside[recording->outside_count++] = value;
    return value;
}

struct node *node_create(struct failure *failure, singa_op op, int input_count, int output_count)
{
    struct node model = {.op = op, .input_count = input_count, .output_count = output_count};
    struct node *node =
        calloc(1, sizeof *node + node_operand_count(&model) * sizeof node->operands[0]);
    if (!node) {
        failure_out_of_memory(failure);
        return NULL;
    }
    *node = model;
    for (int index = 0; index < node_operand_count(node); index++)
        node->operands[index].value = NO_VALUE;
    return node;
}

void node_destroy(struct node *node)
{
    if (node)
        kernel_release(node->kernel);
    free(node);
}

static void set_operand(singa_scope *scope, struct operand *operand, const singa_tensor *tensor)
{
    if (tensor) {
        operand->view = tensor->view;
        operand->value = number_of(&scope->failure, scope->recording, tensor->view.storage);
    }
}

static struct node *add_node(singa_scope *scope, singa_op op, int input_count, int output_count)
{
    struct recording *recording = scope->recording;
    struct node **nodes = grow_array(&scope->failure, recording->nodes, recording->node_count,
                                     &recording->node_capacity, sizeof *nodes);
    if (!nodes)
        return NULL;
    recording->nodes = nodes;
    struct node *node = node_create(&scope->failure, op, input_count, output_count);
    if (node)
        nodes[recording->node_count++] = node;
    return node;
}

void recording_add_hook(singa_scope *scope, const singa_hook *hook, const singa_tensor *tensor)
{
    struct node *node = add_node(scope, 0, 0, 1);
    if (!node)
        return;
    node->hook = *hook;
    set_operand(scope, node_output(node, 0), tensor);
    scope->recording->has_hooks = true;
}

void recording_add_call(struct call *call, struct kernel *kernel)
{
    singa_scope *scope = call->scope;
    struct node *node = add_node(scope, call->op, call->input_count, call->output_count);
    if (!node)
        return;
    node->kernel = kernel_retain(kernel);
    node->parameters = call->parameters;
    for (int slot = 0; slot < call->input_count; slot++)
        set_operand(scope, &node->operands[slot], call->inputs[slot]);
    for (int slot = 0; slot < call->output_count; slot++)
        set_operand(scope, node_output(node, slot), call->outputs[slot]);
    set_operand(scope,
                call->keep_state ? node_output(node, call->output_count)
                                 : &node->operands[call->input_count],
                call->state);
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    for (size_t index = 0; index < recording->node_count; index++)
        node_destroy(recording->nodes[index]);
    for (size_t index = 0; index < recording->value_count; index++) {
        struct storage *storage = recording->values[index].storage;
        if (storage->recording == recording)
            storage->recording = NULL;
        storage_release(storage);
    }
    free(recording->nodes);
    free(recording->values);
    free(recording->outside_values);
    free(recording);
}
