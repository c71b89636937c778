/* Hooks: the caller's functions between a plan's kernels, and the passes that let them start
 * early and without copies. A plan that has none is left as it is. */
#include "graph/graph.h"

singa_status singa_run_hook(singa_scope *scope, const singa_hook *hook, singa_tensor *tensor)
{
    singa_hook ours = {.size = sizeof ours};
    if (!check_tensor(scope, "run_hook", tensor) ||
        singa_merge_options(scope, &ours, hook) != SINGA_OK)
        return singa_scope_status(scope);
    if (!ours.run)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "run_hook: the hook has no function");
    if (tensor->view.storage->pending)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "run_hook: the tensor must be from before the recording");
    if (scope->recording)
        recording_add_hook(scope, &ours, tensor);
    else
        ours.run(scope, ours.user);
    return singa_scope_status(scope);
}

/* ---- Computing in place of copying ---- */

static bool has_hook(const struct recording *recording, int value)
{
    for (size_t position = 0; position < recording->node_count; position++) {
        struct node *node = recording->nodes[position];
        if (node && node->hook.run && node_output(node, 0)->value == value)
            return true;
    }
    return false;
}

static bool is_touched(const struct recording *recording, const struct operand *operand,
                       size_t first, size_t end)
{
    for (size_t position = first; position < end; position++) {
        const struct node *node = recording->nodes[position];
        for (int index = 0; node && index < node_operand_count(node); index++)
            if (node->operands[index].value == operand->value &&
                view_overlaps(&node->operands[index].view, &operand->view))
                return true;
    }
    return false;
}

/* The kernels are already prepared, so the new place must look to them like the old one. */
static bool can_live_there(const struct recording *recording, size_t position)
{
    struct node *copy = recording->nodes[position];
    const struct operand *from = &copy->operands[0];
    const struct operand *to = node_output(copy, 0);
    const struct value *source = &recording->values[from->value];
    return source->temporary && source->last_node == position &&
           from->view.dtype == to->view.dtype && view_same_layout(&from->view, &to->view) &&
           view_is_dense(&from->view) && view_span(&from->view) == source->storage->bytes &&
           view_buffer(&to->view).offset % SINGA_ALIGNMENT == 0 && has_hook(recording, to->value) &&
           !is_touched(recording, to, source->first_node, position);
}

static void remove_copy(struct recording *recording, size_t copy_position)
{
    struct node *copy = recording->nodes[copy_position];
    int source = copy->operands[0].value;
    const struct operand *to = node_output(copy, 0);
    for (size_t position = recording->values[source].first_node; position < copy_position;
         position++) {
        struct node *node = recording->nodes[position];
        for (int index = 0; node && index < node_operand_count(node); index++) {
            struct operand *operand = &node->operands[index];
            if (operand->value == source) {
                operand->value = to->value;
                operand->view.storage = to->view.storage;
                operand->view.offset += to->view.offset;
            }
        }
    }
    node_destroy(copy);
    recording->nodes[copy_position] = NULL;
}

/* ---- Starting early ---- */

static void move_up(struct recording *recording, size_t position)
{
    struct node **nodes = recording->nodes;
    struct node *node = nodes[position];
    for (; position > 0; position--) {
        struct node *other = nodes[position - 1];
        if ((node->hook.run && other->hook.run) || writes_what_other_uses(node, other) ||
            writes_what_other_uses(other, node))
            break;
        nodes[position] = other;
    }
    nodes[position] = node;
}

static bool is_light_feeder(const struct recording *recording, struct node *node)
{
    bool is_light = node->op == SINGA_OP_COPY || node->op == SINGA_OP_POINTWISE ||
                    node->op == SINGA_OP_REDUCE || node->op == SINGA_OP_GATHER ||
                    node->op == SINGA_OP_FILL;
    int value = node_output(node, 0)->value;
    return is_light && value != NO_VALUE && recording->values[value].feeds_hook;
}

/* The light kernels that fill the hook's tensor go up first, or they would hold it back. */
static void start_early(struct recording *recording, size_t hook_position)
{
    /* A larger temporary would cost memory by living longer. */
    const size_t most_bytes = 256 << 10;
    recording->values[node_output(recording->nodes[hook_position], 0)->value].feeds_hook = true;
    for (size_t position = hook_position; position-- > 0;) {
        struct node *node = recording->nodes[position];
        for (int slot = 0; slot < node->input_count && is_light_feeder(recording, node); slot++) {
            if (node->operands[slot].value == NO_VALUE)
                continue;
            struct value *input = &recording->values[node->operands[slot].value];
            input->feeds_hook |= input->temporary && input->storage->bytes <= most_bytes;
        }
    }
    for (size_t position = 0; position < hook_position; position++)
        if (is_light_feeder(recording, recording->nodes[position]))
            move_up(recording, position);
    move_up(recording, hook_position);
    for (size_t index = 0; index < recording->value_count; index++)
        recording->values[index].feeds_hook = false;
}

void arrange_hooks(struct recording *recording)
{
    if (!recording->has_hooks)
        return;
    for (size_t position = 0; position < recording->node_count; position++)
        if (recording->nodes[position]->op == SINGA_OP_COPY && can_live_there(recording, position))
            remove_copy(recording, position);
    count_uses(recording);
    for (size_t position = 0; position < recording->node_count; position++)
        if (recording->nodes[position]->hook.early)
            start_early(recording, position);
    count_uses(recording);
}
