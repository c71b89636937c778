/* Replaces a producer and its only consumer by one node, when a rule in merge.c offers one, the
 * order of reads and writes allows it, and a plugin has a kernel for it. */
#include "dispatch/launch.h"
#include "graph/graph.h"
#include "ops/program.h"

#include <stdlib.h>
#include <string.h>

/* Epilogues come first, since they need the consumer while it is still a single function. */
static merge_rule *const rules[] = {merge_into_epilogue, merge_into_gate, merge_into_destination,
                                    merge_programs};

bool writes_what_other_uses(const struct node *node, const struct node *other)
{
    for (int written = node_read_count(node); written < node_operand_count(node); written++) {
        int value = node->operands[written].value;
        for (int used = 0; value != NO_VALUE && used < node_operand_count(other); used++)
            if (other->operands[used].value == value)
                return true;
    }
    return false;
}

/* Whether `node` can trade places with everything strictly between two positions. */
static bool can_cross(const struct recording *recording, const struct node *node, size_t first,
                      size_t last)
{
    for (size_t position = first + 1; position < last; position++) {
        const struct node *other = recording->nodes[position];
        if (other && (writes_what_other_uses(node, other) || writes_what_other_uses(other, node)))
            return false;
    }
    return true;
}

/* Whether two views of one storage, with equal strides, take turns in memory without meeting: each
 * repeats a run at multiples of one of those strides, and both runs fit in that period. */
static bool interleave(const struct view *a, const struct view *b)
{
    if (a->dtype != b->dtype || !view_same_layout(a, b))
        return false;
    int64_t distance = llabs(a->offset - b->offset);
    for (int outer = 0; outer < a->shape.rank; outer++) {
        int64_t period = a->strides[outer];
        int64_t run = 1;
        for (int axis = 0; period > 0 && axis < a->shape.rank; axis++)
            if (a->strides[axis] % period != 0)
                run += (a->shape.sizes[axis] - 1) * a->strides[axis];
        if (run <= distance && distance + run <= period)
            return true;
    }
    return false;
}

static bool operands_are_separate(struct node *node)
{
    const struct op_definition *definition = op_definition_of(node->op);
    for (int slot = 0; slot < node->output_count; slot++) {
        const struct operand *output = node_output(node, slot);
        for (int index = 0; output->value != NO_VALUE && index < node_read_count(node) + slot;
             index++) {
            const struct operand *other = &node->operands[index];
            if (other->value == output->value &&
                operands_conflict(definition, index, &other->view, slot, &output->view) &&
                !(index >= node_read_count(node) && interleave(&other->view, &output->view)))
                return false;
        }
    }
    return true;
}

/* Work may pass to another plugin only if that can change no bit of its result. */
static bool may_run_on(const struct node *node, const struct device *device)
{
    return node->kernel->device == device || node->op == SINGA_OP_COPY ||
           node->op == SINGA_OP_FILL ||
           (node->op == SINGA_OP_POINTWISE && program_is_exact(&node->parameters.pointwise));
}

static bool prepare(singa_scope *scope, struct node *node, const struct node *producer,
                    const struct node *consumer)
{
    const struct kernel *replaced = (node->op == producer->op ? producer : consumer)->kernel;
    struct signature signature = {.op = node->op,
                                  .parameters = &node->parameters,
                                  .allow_tf32 = replaced->allow_tf32,
                                  .forward = replaced->forward,
                                  .input_count = node->input_count,
                                  .output_count = node->output_count};
    for (int index = 0; index < node->input_count + node->output_count; index++) {
        const struct operand *operand = index < node->input_count
                                            ? &node->operands[index]
                                            : node_output(node, index - node->input_count);
        signature.views[index] = operand->value == NO_VALUE ? NULL : &operand->view;
    }
    for (struct device *device = scope->device; device && !node->kernel && !scope_failed(scope);
         device = device->fallback)
        if (may_run_on(producer, device) && may_run_on(consumer, device))
            node->kernel = kernel_find(&scope->failure, device, &signature);
    /* Other strides may lead a plugin to another method, and so to other bits. */
    return node->kernel &&
           (!op_definition_of(node->op)->writes_in_place ||
            strcmp(node->kernel->prepared.implementation, replaced->prepared.implementation) == 0);
}

/* Lets later merges in this pass find the node that now writes each value. */
static void move_uses(struct recording *recording, const struct node *node, size_t from,
                      size_t position)
{
    for (int index = 0; index < node_operand_count(node); index++) {
        if (node->operands[index].value == NO_VALUE)
            continue;
        struct value *value = &recording->values[node->operands[index].value];
        if (value->first_node == from)
            value->first_node = position;
    }
}

static bool try_pair(singa_scope *scope, struct recording *recording, merge_rule *rule,
                     size_t first, size_t last)
{
    struct node *producer = recording->nodes[first];
    struct node *consumer = recording->nodes[last];
    if (is_round_trip(scope->device, producer->kernel) ||
        is_round_trip(scope->device, consumer->kernel))
        return false;
    struct node *merged = rule(&scope->failure, producer, consumer);
    if (!merged)
        return false;

    /* The earlier place is preferred, since there the producer's inputs can die sooner. */
    bool moves_up = can_cross(recording, consumer, first, last);
    if (!(moves_up || can_cross(recording, producer, first, last)) ||
        !operands_are_separate(merged) || !prepare(scope, merged, producer, consumer)) {
        node_destroy(merged);
        return false;
    }
    node_destroy(producer);
    node_destroy(consumer);
    size_t kept = moves_up ? first : last;
    size_t emptied = moves_up ? last : first;
    recording->nodes[kept] = merged;
    recording->nodes[emptied] = NULL;
    move_uses(recording, merged, emptied, kept);
    return true;
}

static bool try_consumer(singa_scope *scope, struct recording *recording, merge_rule *rule,
                         size_t position)
{
    const struct node *consumer = recording->nodes[position];
    for (int slot = 0; slot < consumer->input_count; slot++) {
        int number = consumer->operands[slot].value;
        if (number == NO_VALUE)
            continue;
        const struct value *value = &recording->values[number];
        if (!value->temporary || value->readers != 1 || value->writers != 1 ||
            value->first_node >= position)
            continue;
        struct node *producer = recording->nodes[value->first_node];
        if ((node_output(producer, 0)->value == number || rule == merge_into_destination) &&
            try_pair(scope, recording, rule, value->first_node, position))
            return true;
    }
    return false;
}

bool fuse(singa_scope *scope, struct recording *recording)
{
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        /* A merge can leave a value with one reader where it had two, hence the repeats. */
        size_t count_before;
        do {
            count_before = recording->node_count;
            for (size_t position = 0; position < count_before && !scope_failed(scope); position++)
                try_consumer(scope, recording, rules[rule], position);
            count_uses(recording);
        } while (recording->node_count < count_before);
    }
    return !scope_failed(scope);
}
