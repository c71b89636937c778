/* Places the temporaries in one arena: the largest first, each in the tightest gap among those that
 * are alive at the same time. */
#include "dispatch/launch.h"
#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

static void add_range(struct arena_layout *layout, size_t bytes, size_t first_node,
                      size_t last_node, size_t *owner)
{
    if (bytes)
        layout->ranges[layout->range_count++] = (struct arena_range){.bytes = align_bytes(bytes),
                                                                     .first_node = first_node,
                                                                     .last_node = last_node,
                                                                     .owner = owner};
}

static int largest_first(const void *left, const void *right)
{
    const struct arena_range *a = left;
    const struct arena_range *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->first_node > b->first_node) - (a->first_node < b->first_node);
}

/* The first `placed` ranges are in order of their offsets. */
static size_t find_gap(const struct arena_range *ranges, size_t placed,
                       const struct arena_range *range)
{
    size_t best_offset = 0;
    size_t best_gap = SIZE_MAX;
    size_t end = 0;
    for (const struct arena_range *other = ranges; other < ranges + placed; other++) {
        if (other->last_node < range->first_node || other->first_node > range->last_node)
            continue;
        if (other->offset >= end + range->bytes && other->offset - end < best_gap) {
            best_gap = other->offset - end;
            best_offset = end;
        }
        if (other->offset + other->bytes > end)
            end = other->offset + other->bytes;
    }
    return best_gap == SIZE_MAX ? end : best_offset;
}

static void place_ranges(struct arena_layout *layout)
{
    struct arena_range *ranges = layout->ranges;
    qsort(ranges, layout->range_count, sizeof *ranges, largest_first);
    for (size_t placed = 0; placed < layout->range_count; placed++) {
        struct arena_range range = ranges[placed];
        range.offset = *range.owner = find_gap(ranges, placed, &range);
        if (range.offset + range.bytes > layout->bytes)
            layout->bytes = range.offset + range.bytes;

        size_t position = placed;
        while (position > 0 && ranges[position - 1].offset > range.offset)
            position--;
        memmove(ranges + position + 1, ranges + position, (placed - position) * sizeof *ranges);
        ranges[position] = range;
    }
}

static bool measure_live_bytes(struct failure *failure, struct arena_layout *layout,
                               size_t node_count)
{
    size_t *changes = calloc(node_count + 1, sizeof *changes);
    if (!changes)
        return failure_out_of_memory(failure);
    for (size_t index = 0; index < layout->range_count; index++) {
        const struct arena_range *range = &layout->ranges[index];
        changes[range->first_node] += range->bytes;
        changes[range->last_node + 1] -= range->bytes;
    }
    size_t live = 0;
    for (size_t position = 0; position < node_count; position++) {
        live += changes[position];
        if (live > layout->live_bytes)
            layout->live_bytes = live;
    }
    free(changes);
    return true;
}

bool lay_out_arena(singa_scope *scope, struct recording *recording, struct arena_layout *layout)
{
    layout->ranges =
        calloc(recording->value_count + recording->node_count + 1, sizeof *layout->ranges);
    if (!layout->ranges)
        return failure_out_of_memory(&scope->failure);
    for (size_t index = 0; index < recording->value_count; index++) {
        struct value *value = &recording->values[index];
        if (value->temporary && value->readers + value->writers > 0)
            add_range(layout, value->storage->bytes, value->first_node, value->last_node,
                      &value->arena_offset);
    }
    for (size_t position = 0; position < recording->node_count; position++) {
        struct node *node = recording->nodes[position];
        if (node->kernel)
            add_range(layout, launch_scratch_bytes(scope->device, node->kernel), position, position,
                      &node->scratch_offset);
    }

    /* Recording allocates nothing, so nothing has refused an absurd size yet. */
    int64_t total = 0;
    for (size_t index = 0; index < layout->range_count; index++)
        if (__builtin_add_overflow(total, layout->ranges[index].bytes, &total))
            return failure_set(&scope->failure, SINGA_ERROR_MEMORY,
                               "recording_end: the size of the plan's tensors overflows");
    place_ranges(layout);
    return measure_live_bytes(&scope->failure, layout, recording->node_count);
}
