/* Builds the graph as the core's observer, and keeps the leaves. */
#include "node.h"

#include <stdlib.h>
#include <string.h>

static void observe(singa_scope *scope, const singa_call *call);
static void release_note(void *note);

static const singa_observer observer = {
    .size = sizeof observer, .observe = observe, .release = release_note};

static _Atomic uint64_t last_sequence;

struct port *port_of(const singa_tensor *tensor)
{
    return singa_tensor_note(tensor, &observer);
}

/* Adds each source whose last reference this was to the list `dead`, and returns the list. */
static struct node *let_go(struct node *node, struct node *dead)
{
    for (int index = 0; index < node->input_count + node->output_count; index++) {
        singa_release(node->saved[index].tensor);
        node->saved[index].tensor = NULL;
    }
    singa_release(node->state);
    node->state = NULL;
    for (int slot = 0; slot < node->input_count; slot++) {
        struct node *source = node->sources[slot] ? node->sources[slot]->node : NULL;
        node->sources[slot] = NULL;
        if (source && atomic_fetch_sub(&source->references, 1) == 1) {
            source->next_dead = dead;
            dead = source;
        }
    }
    return dead;
}

/* A loop, since a recurrent net's graph can be deeper than the stack. */
static void bury(struct node *dead)
{
    while (dead) {
        struct node *node = dead;
        dead = let_go(node, node->next_dead);
        singa_release(node->leaf);
        singa_release(node->leaf_gradient);
        free(node);
    }
}

static bool has_saved_anything(const struct node *node)
{
    for (int index = 0; index < node->input_count + node->output_count; index++)
        if (node->saved[index].tensor)
            return true;
    return node->state != NULL;
}

void node_spend(struct node *node)
{
    if (!has_saved_anything(node))
        return;
    node->spent = true;
    bury(let_go(node, NULL));
}

void node_release(struct node *node)
{
    if (atomic_fetch_sub(&node->references, 1) == 1)
        bury(node);
}

static void release_note(void *note)
{
    node_release(((struct port *)note)->node);
}

/* One allocation holds the node and its arrays. Each is a whole number of pointers long. */
static struct node *node_create(singa_scope *scope, int input_count, int output_count,
                                size_t parameter_size)
{
    size_t operand_count = input_count + output_count;
    struct node *node = calloc(1, sizeof *node + output_count * sizeof(struct port) +
                                      input_count * sizeof(struct port *) +
                                      operand_count * sizeof(struct saved) + parameter_size);
    if (!node) {
        out_of_memory(scope);
        return NULL;
    }
    node->references = 1;
    node->input_count = input_count;
    node->output_count = output_count;
    node->sources = (struct port **)(node->ports + output_count);
    node->saved = (struct saved *)(node->sources + input_count);
    node->parameters = node->saved + operand_count;
    return node;
}

static void attach(struct node *node, int slot, singa_tensor *tensor)
{
    node->ports[slot] = (struct port){
        .node = node,
        .dtype = singa_tensor_dtype(tensor),
        .shape = singa_tensor_shape(tensor),
        .column_major = singa_tensor_stride(tensor, -2) == 1 && singa_tensor_stride(tensor, -1) > 1,
    };
    node->references++;
    singa_tensor_set_note(tensor, &observer, &node->ports[slot]);
}

/* Returns a reference, and leaves none with the scope. */
static singa_tensor *detached(singa_scope *scope, singa_tensor *tensor)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *view = singa_retain(singa_detach(scope, tensor));
    singa_scope_unwind(scope, mark, NULL);
    return view;
}

static void save(singa_scope *scope, struct saved *saved, singa_tensor *tensor)
{
    if (tensor)
        *saved = (struct saved){detached(scope, tensor), singa_tensor_version(tensor)};
}

static void save_needed(singa_scope *scope, struct node *node, const singa_call *call)
{
    const struct rule *rule = node->rule;
    uint64_t needs = 0;
    for (int slot = 0; slot < call->input_count; slot++)
        if (node->sources[slot])
            needs |= rule->needs_of ? rule->needs_of(call, slot) : rule->needs[slot];
    for (int slot = 0; slot < call->input_count; slot++)
        if (needs & INPUT(slot))
            save(scope, &node->saved[slot], call->inputs[slot]);
    for (int slot = 0; slot < call->output_count; slot++)
        if (needs & OUTPUT(slot))
            save(scope, &node->saved[call->input_count + slot], call->outputs[slot]);
    node->state = singa_retain(call->state);
}

static const char *name_of(const singa_call *call)
{
    if (call->op == SINGA_OP_MAP)
        return singa_function_name(((const singa_map_parameters *)call->parameters)->function);
    return singa_op_name(call->op);
}

void node_record(singa_scope *scope, const singa_call *call, const char *name,
                 const struct rule *rule)
{
    if (!singa_dtype_is_float(singa_tensor_dtype(call->outputs[0])))
        return;
    struct node *node =
        node_create(scope, call->input_count, call->output_count, call->parameter_size);
    if (!node)
        return;
    node->sequence = ++last_sequence;
    node->name = name;
    node->rule = rule;
    memcpy(node->parameters, call->parameters, call->parameter_size);
    for (int slot = 0; slot < call->input_count; slot++) {
        node->sources[slot] = port_of(call->inputs[slot]);
        if (node->sources[slot])
            node->sources[slot]->node->references++;
    }
    if (node->rule)
        save_needed(scope, node, call);
    for (int slot = 0; slot < call->output_count; slot++) {
        bool is_constant = node->rule && (node->rule->constant_outputs >> slot & 1);
        if (call->outputs[slot] && !is_constant)
            attach(node, slot, call->outputs[slot]);
    }
    node_release(node);
}

/* A call with no rule gets a node too, so that backward can say so if the loss depends on it. */
static void observe(singa_scope *scope, const singa_call *call)
{
    node_record(scope, call, name_of(call), rule_for(call));
}

singa_status singa_set_requires_grad(singa_scope *scope, singa_tensor *tensor, bool required)
{
    if (failed(scope))
        return singa_scope_status(scope);
    const struct port *port = port_of(tensor);
    if (!tensor)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "set_requires_grad: the tensor is NULL");
    if (port && !port->node->leaf)
        return singa_fail(scope, SINGA_ERROR_STATE,
                          "set_requires_grad: the tensor is a result of %s; detach it first",
                          port->node->name);
    if (required == (port != NULL))
        return SINGA_OK;
    if (!required) {
        singa_tensor_set_note(tensor, NULL, NULL);
        return SINGA_OK;
    }
    if (!singa_dtype_is_float(singa_tensor_dtype(tensor)))
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "set_requires_grad: the tensor is %s, but only floats have gradients",
                          singa_dtype_name(singa_tensor_dtype(tensor)));

    struct node *node = node_create(scope, 0, 1, 0);
    if (node) {
        node->name = "leaf";
        node->leaf = detached(scope, tensor);
        if (node->leaf)
            attach(node, 0, tensor);
        node_release(node);
    }
    return singa_scope_status(scope);
}

bool singa_requires_grad(const singa_tensor *tensor)
{
    return port_of(tensor) != NULL;
}

bool singa_set_grad_enabled(singa_scope *scope, bool enabled)
{
    return singa_scope_set_observed(scope, enabled);
}

singa_tensor *singa_grad(const singa_tensor *leaf)
{
    const struct port *port = port_of(leaf);
    return port ? port->node->leaf_gradient : NULL;
}
