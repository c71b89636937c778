/* The backward pass. Nodes run from the latest to the earliest, so each has its whole gradient by
 * its turn, and the leaves come last. */
#include "backward.h"
#include "node.h"

#include <stdlib.h>

/* The nodes that have received a gradient, as a binary heap by sequence. It holds a reference to
 * each. */
struct queue {
    struct node **nodes;
    size_t count;
    size_t capacity;
};

static bool queue_push(singa_scope *scope, struct queue *queue, struct node *node)
{
    if (node->queued)
        return true;
    struct node **nodes =
        grow_array(scope, queue->nodes, queue->count, &queue->capacity, sizeof *nodes);
    if (!nodes)
        return false;
    queue->nodes = nodes;
    size_t place = queue->count++;
    for (; place > 0 && queue->nodes[(place - 1) / 2]->sequence < node->sequence;
         place = (place - 1) / 2)
        queue->nodes[place] = queue->nodes[(place - 1) / 2];
    queue->nodes[place] = node;
    node->queued = true;
    node->references++;
    return true;
}

static struct node *queue_pop(struct queue *queue)
{
    struct node **nodes = queue->nodes;
    struct node *latest = nodes[0];
    struct node *moved = nodes[--queue->count];
    size_t place = 0;
    for (size_t child = 1; child < queue->count; child = 2 * place + 1) {
        if (child + 1 < queue->count && nodes[child + 1]->sequence > nodes[child]->sequence)
            child++;
        if (nodes[child]->sequence <= moved->sequence)
            break;
        nodes[place] = nodes[child];
        place = child;
    }
    nodes[place] = moved;
    latest->queued = false;
    return latest;
}

/* Undoes broadcasting and promotion. */
static singa_tensor *fit_to_port(singa_scope *scope, singa_tensor *gradient,
                                 const struct port *port)
{
    int added = singa_tensor_rank(gradient) - port->shape.rank;
    singa_axes broadcast = {0};
    for (int axis = 0; axis < singa_tensor_rank(gradient); axis++)
        if (singa_tensor_size(gradient, axis) !=
            (axis < added ? 1 : port->shape.sizes[axis - added]))
            broadcast.axes[broadcast.count++] = axis;
    if (broadcast.count)
        gradient = singa_sum(scope, gradient, broadcast, true);
    if (added)
        gradient = singa_reshape(scope, gradient, port->shape);
    return singa_cast(scope, gradient, port->dtype);
}

static void send(singa_scope *scope, struct queue *queue, struct port *port, singa_tensor *gradient)
{
    gradient = fit_to_port(scope, gradient, port);
    if (port->gradient)
        gradient = singa_add(scope, port->gradient, gradient);
    if (gradient && queue_push(scope, queue, port->node))
        replace_tensor(&port->gradient, gradient);
}

static bool is_runnable(singa_scope *scope, const struct node *node)
{
    if (node->spent) {
        singa_fail(scope, SINGA_ERROR_STATE,
                   "an earlier backward pass has freed what it saved; run the forward pass again");
    } else if (!node->rule) {
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "it has no gradient in this form; detach its inputs");
    }
    for (int index = 0; index < node->input_count + node->output_count; index++) {
        const struct saved *saved = &node->saved[index];
        if (saved->tensor && singa_tensor_version(saved->tensor) != saved->version)
            singa_fail(scope, SINGA_ERROR_STATE,
                       "the saved %s %s was overwritten after the forward pass; write to a clone, "
                       "or after backward",
                       index < node->input_count ? "input" : "result",
                       singa_format_shape(singa_tensor_shape(saved->tensor)).text);
    }
    return !failed(scope);
}

static void run_rule(singa_scope *scope, struct queue *queue, struct node *node)
{
    /* Padded, since a call may leave out its last optional inputs. */
    singa_tensor *inputs[MOST_RULE_OPERANDS] = {0};
    struct port *sources[MOST_RULE_OPERANDS] = {0};
    singa_tensor *results[MOST_RULE_OPERANDS] = {0};
    singa_tensor *outputs[MOST_RULE_OPERANDS] = {0};
    singa_tensor *output_gradients[MOST_RULE_OPERANDS] = {0};
    for (int slot = 0; slot < node->input_count; slot++) {
        inputs[slot] = node->saved[slot].tensor;
        sources[slot] = node->sources[slot];
    }
    for (int slot = 0; slot < node->output_count; slot++) {
        outputs[slot] = node->saved[node->input_count + slot].tensor;
        output_gradients[slot] = node->ports[slot].gradient;
    }
    struct pass pass = {.scope = scope,
                        .parameters = node->parameters,
                        .state = node->state,
                        .inputs = inputs,
                        .outputs = outputs,
                        .sources = sources,
                        .output_gradients = output_gradients,
                        .gradient = output_gradients[0],
                        .results = results};
    node->rule->backward(&pass);
    if (node->rule->gives_piece) {
        if (sources[0] && queue_push(scope, queue, sources[0]->node))
            port_add_piece(scope, sources[0], node->parameters, results[0]);
        return;
    }
    for (int slot = 0; slot < node->input_count; slot++)
        if (sources[slot] && results[slot])
            send(scope, queue, sources[slot], results[slot]);
}

static bool same_strides(const singa_tensor *a, const singa_tensor *b)
{
    for (int axis = 0; axis < singa_tensor_rank(a); axis++)
        if (singa_tensor_size(a, axis) > 1 &&
            singa_tensor_stride(a, axis) != singa_tensor_stride(b, axis))
            return false;
    return true;
}

static singa_tensor *copy_for_leaf(singa_scope *scope, const struct node *leaf,
                                   singa_tensor *gradient)
{
    singa_tensor *copy = singa_empty_like(scope, leaf->leaf);
    return singa_assign(scope, copy, gradient) == SINGA_OK ? copy : NULL;
}

static void deliver_to_leaf(singa_scope *scope, struct node *node)
{
    singa_tensor *gradient = node->ports[0].gradient;
    if (node->leaf_gradient) {
        if (!singa_detach(scope, node->leaf_gradient))
            singa_fail_context(scope, "clear its earlier gradient with singa_set_grad");
        singa_assign(scope, node->leaf_gradient, singa_add(scope, node->leaf_gradient, gradient));
        return;
    }
    /* Later passes add in place, so the memory is taken over only if nothing else can see it. */
    if (!singa_tensor_is_exclusive(gradient) || !same_strides(gradient, node->leaf))
        gradient = copy_for_leaf(scope, node, gradient);
    replace_tensor(&node->leaf_gradient, gradient);
}

/* A tensor on the device where the node's inputs are. */
static const singa_tensor *home_of(const struct node *node)
{
    const singa_tensor *tensor = node->state;
    for (int slot = 0; !tensor && slot < node->output_count; slot++)
        tensor = node->ports[slot].gradient;
    return tensor;
}

static void run_node(singa_scope *scope, struct queue *queue, struct node *node)
{
    singa_mark mark = singa_scope_mark(scope);
    if (node->leaf) {
        deliver_to_leaf(scope, node);
    } else if (is_runnable(scope, node)) {
        run_rule(scope, queue, node);
        node_spend(node);
    }
    singa_scope_unwind(scope, mark, NULL);
    singa_fail_context(scope, "backward through %s", node->name);
}

/* After an error it only drops the node's gradients. */
static void visit(singa_scope *scope, struct queue *queue, struct node *node)
{
    for (int slot = 0; slot < node->output_count; slot++)
        port_join_pieces(scope, &node->ports[slot]);
    singa_scope *home = singa_scope_enter(scope, home_of(node));
    if (!failed(home))
        run_node(home, queue, node);
    singa_scope_leave(scope, home);
    for (int slot = 0; slot < node->output_count; slot++)
        replace_tensor(&node->ports[slot].gradient, NULL);
}

singa_status singa_backward(singa_scope *scope, singa_tensor *loss)
{
    if (failed(scope))
        return singa_scope_status(scope);
    struct port *port = port_of(loss);
    if (!port)
        return singa_fail(scope, SINGA_ERROR_STATE,
                          "backward: the loss does not depend on a tensor that requires a "
                          "gradient, or was computed with gradients off");
    if (singa_tensor_count(loss) != 1)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "backward: the loss must have one element, but has the shape %s; sum it "
                          "or take its mean",
                          singa_format_shape(port->shape).text);

    /* Each gradient has the dtype that its forward op chose. */
    singa_dtype precision = singa_set_autocast(scope, SINGA_FLOAT32);
    bool enabled = singa_set_grad_enabled(scope, false);
    singa_mark mark = singa_scope_mark(scope);
    struct queue queue = {0};
    send(scope, &queue, port, singa_full_like(scope, loss, 1));
    singa_scope_unwind(scope, mark, NULL);
    while (queue.count > 0) {
        struct node *node = queue_pop(&queue);
        visit(scope, &queue, node);
        node_release(node);
    }
    free(queue.nodes);
    singa_set_grad_enabled(scope, enabled);
    singa_set_autocast(scope, precision);
    return singa_scope_status(scope);
}

static bool is_among(const struct node *node, singa_tensor *const *leaves, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (port_of(leaves[index]) && port_of(leaves[index])->node == node)
            return true;
    return false;
}

bool reaches_other_leaf(singa_scope *scope, const singa_tensor *loss, singa_tensor *const *leaves,
                        size_t count)
{
    bool does = false;
    struct queue queue = {0};
    if (port_of(loss))
        queue_push(scope, &queue, port_of(loss)->node);
    while (queue.count > 0) {
        struct node *node = queue_pop(&queue);
        does |= node->leaf && !is_among(node, leaves, count);
        for (int slot = 0; slot < node->input_count; slot++)
            if (node->sources[slot])
                queue_push(scope, &queue, node->sources[slot]->node);
        node_release(node);
    }
    free(queue.nodes);
    return does;
}

singa_status singa_set_grad(singa_scope *scope, singa_tensor *leaf, singa_tensor *gradient)
{
    struct port *port = port_of(leaf);
    if (!gradient) {
        if (port)
            replace_tensor(&port->node->leaf_gradient, NULL);
        return singa_scope_status(scope);
    }
    if (!port || !port->node->leaf)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "set_grad: the tensor is not a leaf");
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *copy = copy_for_leaf(scope, port->node, singa_detach(scope, gradient));
    if (copy)
        replace_tensor(&port->node->leaf_gradient, copy);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}
