/* The iterator of the base ops. */
#include "walk.h"

typedef struct walk_axis walk_axis;

/* The first operand that moves along both axes decides. */
static bool lies_inside(const walk_axis *a, const walk_axis *b, int operands)
{
    for (int operand = 0; operand < operands; operand++)
        if (a->strides[operand] && b->strides[operand] &&
            a->strides[operand] != b->strides[operand])
            return a->strides[operand] < b->strides[operand];
    return false;
}

static bool continues(const walk_axis *inner, const walk_axis *outer, int operands)
{
    for (int operand = 0; operand < operands; operand++)
        if (outer->strides[operand] != inner->strides[operand] * inner->size)
            return false;
    return true;
}

static void move_inwards(walk *plan, int from, int to)
{
    walk_axis moved = plan->axes[from];
    for (int axis = from; axis > to; axis--)
        plan->axes[axis] = plan->axes[axis - 1];
    plan->axes[to] = moved;
}

static void sort_axes(walk *plan)
{
    for (int axis = 1; axis < plan->rank; axis++) {
        int place = 0;
        while (place < axis &&
               !lies_inside(&plan->axes[axis], &plan->axes[place], plan->operand_count))
            place++;
        move_inwards(plan, axis, place);
    }
}

static void merge_axes(walk *plan)
{
    int rank = 0;
    for (int axis = 0; axis < plan->rank; axis++) {
        if (rank > 0 && continues(&plan->axes[rank - 1], &plan->axes[axis], plan->operand_count))
            plan->axes[rank - 1].size *= plan->axes[axis].size;
        else
            plan->axes[rank++] = plan->axes[axis];
    }
    while (rank < 2)
        plan->axes[rank++] = (walk_axis){.size = 1};
    plan->rank = rank;
}

walk walk_plan(const singa_operand *const *operands, int count, uint32_t axes, walk_order order)
{
    walk plan = {.operand_count = count, .count = 1};
    for (int operand = 0; operand < count; operand++)
        plan.dtypes[operand] = operands[operand]->dtype;
    for (int axis = operands[0]->rank - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1) || operands[0]->shape[axis] == 1)
            continue;
        walk_axis *added = &plan.axes[plan.rank++];
        added->size = operands[0]->shape[axis];
        for (int operand = 0; operand < count; operand++)
            added->strides[operand] = operands[operand]->strides[axis];
        plan.count *= added->size;
    }
    if (order == MEMORY_ORDER)
        sort_axes(&plan);
    merge_axes(&plan);
    return plan;
}

bool walk_prefer_rows(walk *plan, int operand)
{
    if (plan->axes[0].strides[operand] <= 1)
        return false;
    for (int axis = 1; axis < plan->rank; axis++) {
        if (plan->axes[axis].strides[operand] == 1) {
            move_inwards(plan, axis, 1);
            return true;
        }
    }
    return false;
}

static void step(const walk *plan, walk_block *block, int axis, int64_t steps)
{
    block->index[axis] += steps;
    for (int operand = 0; operand < plan->operand_count; operand++)
        block->offsets[operand] += steps * plan->axes[axis].strides[operand];
}

walk_block walk_start(const walk *plan, cpu_range range)
{
    walk_block block = {.position = range.begin, .end = range.end};
    int64_t rest = range.begin;
    for (int axis = 0; axis < plan->rank && rest > 0; axis++) {
        step(plan, &block, axis, rest % plan->axes[axis].size);
        rest /= plan->axes[axis].size;
    }
    return block;
}

bool walk_next_row(const walk *plan, walk_block *block, int64_t limit)
{
    block->position += block->rows * block->columns;
    if (block->position >= block->end)
        return false;
    int axis = block->columns == plan->axes[0].size;
    step(plan, block, axis, axis == 1 ? block->rows : block->columns);
    for (; block->index[axis] == plan->axes[axis].size; axis++) {
        step(plan, block, axis, -plan->axes[axis].size);
        step(plan, block, axis + 1, 1);
    }
    block->rows = 1;
    block->columns =
        smaller(smaller(limit, block->end - block->position), plan->axes[0].size - block->index[0]);
    return true;
}

bool walk_next(const walk *plan, walk_block *block, int64_t limit)
{
    if (!walk_next_row(plan, block, limit))
        return false;
    if (block->columns == plan->axes[0].size) {
        int64_t room = smaller(limit, block->end - block->position);
        block->rows = smaller(room / block->columns, plan->axes[1].size - block->index[1]);
    }
    return true;
}
