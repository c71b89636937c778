/* Who uses each value, and the removal of work that nobody can see. */
#include "graph/graph.h"

#include <stdlib.h>

static bool is_named_earlier(const struct node *node, int first, int index)
{
    for (int earlier = first; earlier < index; earlier++)
        if (node->operands[earlier].value == node->operands[index].value)
            return true;
    return false;
}

static void count_node(struct recording *recording, size_t position)
{
    const struct node *node = recording->nodes[position];
    for (int index = 0; index < node_operand_count(node); index++) {
        bool is_read = index < node_read_count(node);
        if (node->operands[index].value == NO_VALUE ||
            is_named_earlier(node, is_read ? 0 : node_read_count(node), index))
            continue;
        struct value *value = &recording->values[node->operands[index].value];
        if (value->readers + value->writers == 0)
            value->first_node = position;
        value->last_node = position;
        if (is_read)
            value->readers++;
        else
            value->writers++;
    }
}

void count_uses(struct recording *recording)
{
    for (size_t index = 0; index < recording->value_count; index++) {
        recording->values[index].readers = 0;
        recording->values[index].writers = 0;
    }
    size_t kept = 0;
    for (size_t position = 0; position < recording->node_count; position++) {
        if (recording->nodes[position]) {
            recording->nodes[kept] = recording->nodes[position];
            count_node(recording, kept++);
        }
    }
    recording->node_count = kept;
}

static bool has_effect(const struct recording *recording, const struct node *node,
                       const bool *needed)
{
    for (int index = node_read_count(node); index < node_operand_count(node); index++) {
        int value = node->operands[index].value;
        if (value != NO_VALUE && (needed[value] || !recording->values[value].temporary))
            return true;
    }
    return false;
}

bool prune(struct failure *failure, struct recording *recording)
{
    bool *needed = calloc(recording->value_count + 1, sizeof *needed);
    if (!needed)
        return failure_out_of_memory(failure);
    for (size_t position = recording->node_count; position-- > 0;) {
        struct node *node = recording->nodes[position];
        if (node->hook.run)
            continue;
        if (!has_effect(recording, node, needed)) {
            node_destroy(node);
            recording->nodes[position] = NULL;
            continue;
        }
        int reads = op_definition_of(node->op)->updates_outputs ? node_operand_count(node)
                                                                : node_read_count(node);
        for (int index = 0; index < reads; index++)
            if (node->operands[index].value != NO_VALUE)
                needed[node->operands[index].value] = true;
    }
    free(needed);
    count_uses(recording);
    return true;
}
