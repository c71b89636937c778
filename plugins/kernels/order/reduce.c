/* REDUCE and SCAN. Long lines go in stages: first each part, then the parts' results. */
#include "order.h"

#include <math.h>

extern const char order_reduce_source[];

typedef struct folding {
    singa_reduction reduction;
    double identity;
    bool exclusive;
} folding;

static double identity_of(singa_reduction reduction, singa_dtype dtype)
{
    if (reduction == SINGA_REDUCE_SUM || reduction == SINGA_REDUCE_PRODUCT)
        return reduction == SINGA_REDUCE_PRODUCT;
    bool from_top = reduction == SINGA_REDUCE_MIN;
    if (dtype == SINGA_INT32)
        return from_top ? INT32_MAX : INT32_MIN;
    if (dtype == SINGA_UINT8)
        return from_top ? UINT8_MAX : 0;
    if (dtype == SINGA_BOOL)
        return from_top;
    return from_top ? INFINITY : -INFINITY;
}

static folding folding_of(recipe *plan, singa_reduction reduction, const array *x)
{
    if ((unsigned)reduction > SINGA_REDUCE_MAX)
        recipe_decline(plan, "it does not know the reduction");
    return (folding){.reduction = reduction, .identity = identity_of(reduction, x->dtype)};
}

static void launch_folding(recipe *plan, const char *kernel, const teams *work,
                           const line_operands *operands, const folding *fold)
{
    launch_teams(plan, team_source(plan, work, order_reduce_source), kernel, work, operands);
    pass_int(plan, fold->reduction);
    pass_value(plan, singa_dtype_arithmetic(work->fast_dtype), fold->identity);
}

static array reduce_parts(recipe *plan, const teams *work, const array *x, int axis,
                          const folding *fold)
{
    array totals =
        scratch_like(plan, x, singa_dtype_arithmetic(x->dtype), axis, work->shape.parts.value);
    launch_folding(plan, "reduce", work, &(line_operands){axis, 2, {x, &totals}}, fold);
    return totals;
}

static void reduce_lines(recipe *plan, const line_operands *operands, const void *fold)
{
    const array *x = operands->of[0];
    teams work = form_teams(plan, operands, x->dtype, IN_PARTS | MIXED);
    if (work.shape.parts.value == 1) {
        launch_folding(plan, "reduce", &work, operands, fold);
        return;
    }
    array totals = reduce_parts(plan, &work, x, operands->axis, fold);
    reduce_lines(plan, &(line_operands){operands->axis, 2, {&totals, operands->of[1]}}, fold);
}

/* Folds into one axis of `mask` each other one that continues it in memory. */
static void join_axes(array *x, uint32_t mask)
{
    for (int pair = 0; pair < x->rank * x->rank; pair++) {
        int inner = pair / x->rank;
        int outer = pair % x->rank;
        if (inner == outer || !(mask >> inner & mask >> outer & 1) || x->shape[inner] == 1 ||
            x->shape[outer] == 1 || x->strides[outer] != x->strides[inner] * x->shape[inner])
            continue;
        x->shape[inner] *= x->shape[outer];
        *x = array_slice(x, outer, 0, 1);
        pair = -1;
    }
}

/* Returns -1 if no axis of `mask` is longer than 1. */
static int longest_axis(const array *x, uint32_t mask)
{
    int longest = -1;
    for (int axis = 0; axis < x->rank; axis++)
        if (mask >> axis & 1 && x->shape[axis] > (longest < 0 ? 1 : x->shape[longest]))
            longest = axis;
    return longest;
}

void plan_reduce(recipe *plan, const call *request)
{
    const singa_reduce_parameters *reduce = request->parameters;
    const array *y = request->outputs[0];
    array x = *request->inputs[0];
    folding fold = folding_of(plan, reduce->reduction, &x);
    recipe_name(plan, "teams");
    join_axes(&x, reduce->axes);
    int axis = longest_axis(&x, reduce->axes);
    if (axis < 0)
        recipe_copy(plan, y, &x);
    /* The longest axis goes first, which leaves the least for the others. */
    while (axis >= 0) {
        bool is_last = longest_axis(&x, reduce->axes & ~(1U << axis)) < 0;
        array rest =
            is_last ? *y : scratch_like(plan, &x, singa_dtype_arithmetic(x.dtype), axis, 1);
        add_in_slices(plan, reduce_lines, &(line_operands){axis, 2, {&x, &rest}}, &fold);
        x = rest;
        join_axes(&x, reduce->axes);
        axis = longest_axis(&x, reduce->axes);
    }
}

static void scan_lines(recipe *plan, const line_operands *operands, const void *options)
{
    const folding *fold = options;
    const array *x = operands->of[0];
    int axis = operands->axis;
    teams work = form_teams(plan, operands, x->dtype, IN_PARTS | IN_SEQUENCE | MIXED);
    line_operands all = {axis, 3, {x, operands->of[1]}};
    array carries;
    if (work.shape.parts.value > 1) {
        carries = reduce_parts(plan, &work, x, axis, fold);
        scan_lines(plan, &(line_operands){axis, 2, {&carries, &carries}},
                   &(folding){fold->reduction, fold->identity, .exclusive = true});
        all.of[2] = &carries;
    }
    launch_folding(plan, "scan", &work, &all, fold);
    pass_int(plan, fold->exclusive);
}

/* Only for the kernels here: no other takes a negative stride. */
static array reversed(const array *x, int axis)
{
    array result = array_slice(x, axis, x->shape[axis] - 1, x->shape[axis]);
    result.strides[axis] = -result.strides[axis];
    return result;
}

void plan_scan(recipe *plan, const call *request)
{
    const singa_scan_parameters *scan = request->parameters;
    array x = scan->reverse ? reversed(request->inputs[0], scan->axis) : *request->inputs[0];
    array y = scan->reverse ? reversed(request->outputs[0], scan->axis) : *request->outputs[0];
    folding fold = folding_of(plan, scan->reduction, &x);
    fold.exclusive = scan->exclusive;
    add_in_slices(plan, scan_lines, &(line_operands){scan->axis, 2, {&x, &y}}, &fold);
    recipe_name(plan, "teams");
}
