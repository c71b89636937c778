/* Shares lines out among teams of work-items, and launches kernels over them. */
#include "lines.h"

#include <stdlib.h>

extern const char order_number_source[], order_team_source[];

enum {
    ACCESS_BYTES = 16, /* the widest that a GPU's work-item has */
    CPU_LANES = 16,    /* a cache line of floats */
    SMALL_GROUP = 32,  /* a warp */
    LEAST_TEAMS = 8,   /* side by side, their accesses fill a GPU's cache line */
    SHORT_LINE = 16,   /* below this, a line leaves most of a warp idle */
    ITEMS_PER_UNIT = 1024,
    /* A turn is one access by each member of a team. */
    LEAST_TURNS = 2,
    LAUNCH_TURNS = 16, /* as slow as another launch */
    MOST_TURNS = 256   /* bounds the rounding error of a running sum */
};

/* Returns -1 if a kernel takes the lines as they are. */
static int axis_to_slice(const line_operands *operands)
{
    const array *x = operands->of[0];
    int count = 0;
    int shortest = -1;
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis == operands->axis || x->shape[axis] == 1)
            continue;
        count++;
        if (shortest < 0 || x->shape[axis] < x->shape[shortest])
            shortest = axis;
    }
    return count > MOST_AXES ? shortest : -1;
}

void add_in_slices(recipe *plan, line_planner *add, const line_operands *operands,
                   const void *options)
{
    int axis = axis_to_slice(operands);
    if (axis < 0) {
        add(plan, operands, options);
        return;
    }
    array slices[MOST_LINE_OPERANDS];
    line_operands sliced = *operands;
    for (int64_t position = 0; position < operands->of[0]->shape[axis]; position++) {
        for (int index = 0; index < operands->count; index++) {
            if (!operands->of[index])
                continue;
            slices[index] = array_slice(operands->of[index], axis, position, 1);
            sliced.of[index] = &slices[index];
        }
        add_in_slices(plan, add, &sliced, options);
    }
}

array scratch_like(recipe *plan, const array *model, singa_dtype dtype, int axis, int64_t size)
{
    array result = *model;
    result.dtype = dtype;
    result.shape[axis] = size;
    result.place = recipe_scratch(plan, array_count(&result) * singa_dtype_size(dtype));
    for (int own = 0; own < model->rank; own++) {
        int64_t own_stride = llabs(model->strides[own]);
        result.strides[own] = result.shape[own] > 1;
        for (int other = 0; other < model->rank; other++) {
            int64_t stride = llabs(model->strides[other]);
            if (stride < own_stride || (stride == own_stride && other > own))
                result.strides[own] *= result.shape[other];
        }
    }
    return result;
}

static void cut_into_parts(lines *shape, int64_t part_length)
{
    shape->part_length = part_length;
    shape->parts = divisor_of(divide_up(shape->length, part_length));
}

/* Completes the shape for these operands, since they decide which axes merge. */
static void bundle_lines(lines *shape, const line_operands *operands, int lanes, strides *between)
{
    merge_axes(operands->of, operands->count, ~(1U << operands->axis), MEMORY_ORDER, &shape->shape,
               between);
    shape->width = shape->shape.sizes[0].value;
    if (shape->across)
        shape->shape.sizes[0] = divisor_of(divide_up(shape->width, lanes));
    shape->bundles = divisor_of(axes_count(&shape->shape));
}

lines cut_lines(const line_operands *operands, int64_t part_length)
{
    const array *x = operands->of[0];
    strides between[MOST_LINE_OPERANDS];
    lines shape = {.length = x->shape[operands->axis]};
    bundle_lines(&shape, operands, 1, between);
    shape.across = shape.width > 1 && between[0].of[0] < llabs(x->strides[operands->axis]);
    cut_into_parts(&shape, part_length);
    return shape;
}

/* Returns the members of a team. */
static int64_t size_teams(const recipe *plan, teams *work, int rules)
{
    int64_t length = work->shape.length;
    if (!work->shape.across) {
        if (length < (int64_t)work->group_size * work->lanes)
            work->group_size = (int)smaller(work->group_size, SMALL_GROUP);
        return work->group_size;
    }
    int64_t bundles = work->shape.bundles.value;
    int64_t side_by_side = smaller(power_of_two_from(bundles), LEAST_TEAMS);
    int64_t wanted = divide_up((int64_t)recipe_device(plan)->units * ITEMS_PER_UNIT, bundles);
    int64_t members = power_of_two_from(smaller(wanted, length / LEAST_TURNS));
    members = rules & IN_SEQUENCE ? 1 : smaller(members, divide_up(work->group_size, side_by_side));
    work->shape.team_shift = __builtin_ctzll(work->group_size / members);
    return members;
}

static int64_t choose_part_length(const recipe *plan, const teams *work, int64_t members)
{
    const device_traits *device = recipe_device(plan);
    int64_t turn_length = work->shape.across ? members : members * work->lanes;
    int64_t turns = divide_up(work->shape.length, turn_length);
    if (!device->cpu_style && turns > LAUNCH_TURNS) {
        int64_t items = work->shape.bundles.value * members;
        int64_t parts = divide_up((int64_t)device->units * ITEMS_PER_UNIT, items);
        turns = larger(divide_up(turns, parts), members > 1 ? LEAST_TURNS : LAUNCH_TURNS);
    }
    return smaller(turns, MOST_TURNS) * turn_length;
}

teams lanes_for(const recipe *plan, singa_dtype dtype)
{
    /* A CPU's compiler is slow, so there one program serves all the dtypes of an arithmetic. */
    bool cpu_style = recipe_device(plan)->cpu_style;
    bool shared = cpu_style || !singa_dtype_is_float(dtype);
    singa_dtype fast_dtype = shared ? singa_dtype_arithmetic(dtype) : dtype;
    return (teams){.fast_dtype = fast_dtype,
                   .any_dtype = shared,
                   .lanes =
                       cpu_style ? CPU_LANES : ACCESS_BYTES / (int)singa_dtype_size(fast_dtype),
                   .group_size = usual_group_size(plan)};
}

teams form_teams(const recipe *plan, const line_operands *operands, singa_dtype dtype, int rules)
{
    teams work = lanes_for(plan, dtype);
    work.any_dtype |= (rules & MIXED) != 0;
    work.shape = cut_lines(operands, operands->of[0]->shape[operands->axis]);
    lines *shape = &work.shape;
    shape->across |= shape->length < SHORT_LINE && shape->width > shape->length;
    if (rules & (ALONG | ACROSS))
        shape->across = !(rules & ALONG);
    strides between[MOST_LINE_OPERANDS];
    bundle_lines(shape, operands, work.lanes, between);
    int64_t members = size_teams(plan, &work, rules);
    if (rules & IN_PARTS)
        cut_into_parts(shape, choose_part_length(plan, &work, members));
    return work;
}

source *number_source(recipe *plan, int group_size, singa_dtype dtype)
{
    source *code = source_create(plan, group_size);
    source_define(code, "DTYPE_FLOAT16", SINGA_FLOAT16);
    source_define(code, "DTYPE_BFLOAT16", SINGA_BFLOAT16);
    source_define(code, "DTYPE_INT32", SINGA_INT32);
    source_define(code, "DTYPE_UINT8", SINGA_UINT8);
    source_define(code, "DTYPE_BOOL", SINGA_BOOL);
    source_define(code, "IS_INTEGER", !singa_dtype_is_float(dtype));
    source_operand(code, "wide", singa_dtype_arithmetic(dtype));
    source_include(code, dialect_axes_source);
    source_include(code, order_lines_source);
    source_include(code, order_number_source);
    return code;
}

source *team_source(recipe *plan, const teams *work, const char *file)
{
    source *code = number_source(plan, work->group_size, work->fast_dtype);
    source_define(code, "LANES", work->lanes);
    source_define(code, "ACROSS", work->group_size > 1 && work->shape.across);
    source_define(code, "FAST_DTYPE", work->fast_dtype);
    source_define(code, "ANY_DTYPE", work->any_dtype);
    source_operand(code, "fast", work->fast_dtype);
    source_lanes(code, "fast");
    source_lanes(code, "wide");
    source_include(code, prim_work_group_source);
    source_include(code, order_team_source);
    source_include(code, file);
    return code;
}

void pass_lines(recipe *plan, const lines *shape, const line_operands *operands, int lanes)
{
    lines own = *shape;
    strides between[MOST_LINE_OPERANDS];
    bundle_lines(&own, operands, lanes, between);
    PASS_STRUCT(plan, own);
    for (int index = 0; index < operands->count; index++) {
        const array *x = operands->of[index];
        line_steps steps = {.between = between[index]};
        if (x) {
            steps.along = x->strides[operands->axis];
            steps.dtype = x->dtype;
            steps.bytes = (int32_t)singa_dtype_size(x->dtype);
        }
        pass_array(plan, x);
        PASS_STRUCT(plan, steps);
    }
}

void launch_parts(recipe *plan, source *code, const char *kernel, const lines *shape,
                  const line_operands *operands)
{
    enum { TASK_COST = 8 }; /* of finding a part, in element updates */
    int64_t tasks = shape->bundles.value * shape->parts.value;
    recipe_launch(plan, code, kernel, groups_for(code, tasks, TASK_COST + shape->part_length));
    pass_lines(plan, shape, operands, 1);
}

void launch_teams(recipe *plan, source *code, const char *kernel, const teams *work,
                  const line_operands *operands)
{
    const lines *shape = &work->shape;
    int64_t tasks = shape->bundles.value * shape->parts.value;
    int64_t rounds = divide_up(tasks, INT64_C(1) << shape->team_shift);
    int64_t cost = shape->part_length * (shape->across ? work->lanes : 1);
    recipe_launch(plan, code, kernel, groups_for(code, rounds * work->group_size, cost));
    pass_lines(plan, shape, operands, work->lanes);
}
