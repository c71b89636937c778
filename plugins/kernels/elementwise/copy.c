/* COPY: a transposition through local memory, or else the shortest pointwise program. */
#include "elementwise.h"

extern const char elementwise_transpose_source[];

enum {
    TILE = 32,
    LEAST_SIDE = TILE / 2 /* with less, most of a tile would be idle */
};

/* Copies without conversion share the programs of the integers. */
static void keep_only_size(array *x, array *y)
{
    if (x->dtype != y->dtype)
        return;
    if (x->dtype == SINGA_FLOAT32)
        x->dtype = SINGA_INT32;
    else if (x->dtype == SINGA_FLOAT64)
        x->dtype = SINGA_INT64;
    else if (x->dtype == SINGA_BOOL)
        x->dtype = SINGA_UINT8;
    y->dtype = x->dtype;
}

/* y's consecutive elements are along axis 0. Returns the other axis that has x's, or else 0. */
static int transposed_axis(const axes *shape, const strides *y_steps, const strides *x_steps)
{
    if (y_steps->of[0] != 1 || x_steps->of[0] <= 1 || shape->sizes[0].value < LEAST_SIDE)
        return 0;
    for (int axis = 1; axis < shape->rank; axis++)
        if (x_steps->of[axis] == 1 && shape->sizes[axis].value >= LEAST_SIDE)
            return axis;
    return 0;
}

static void swap_numbers(int64_t *a, int64_t *b)
{
    int64_t first = *a;
    *a = *b;
    *b = first;
}

static bool add_transpose(recipe *plan, const array *x, const array *y)
{
    axes shape;
    strides steps[2];
    if (recipe_interprets(plan, array_count(y)) ||
        recipe_device(plan)->local_bytes < TILE * (TILE + 1) * singa_dtype_size(y->dtype) ||
        !merge_axes((const array *[]){y, x}, 2, EVERY_AXIS, MEMORY_ORDER, &shape, steps))
        return false;
    int axis = transposed_axis(&shape, &steps[0], &steps[1]);
    if (axis == 0)
        return false;
    int64_t columns = shape.sizes[0].value;
    int64_t rows = shape.sizes[axis].value;
    shape.sizes[axis] = shape.sizes[1];
    shape.sizes[0] = divisor_of(divide_up(columns, TILE));
    shape.sizes[1] = divisor_of(divide_up(rows, TILE));
    swap_numbers(&steps[0].of[1], &steps[0].of[axis]);
    swap_numbers(&steps[1].of[1], &steps[1].of[axis]);

    int group_size = usual_group_size(plan);
    source *code = source_create(plan, group_size);
    source_define(code, "TILE", TILE);
    source_define(code, "ITEMS_ACROSS", smaller(group_size, TILE));
    source_operand(code, "x", x->dtype);
    source_operand(code, "y", y->dtype);
    source_print(code, "#define y_from_x(element) %s_from_%s(x_widen(element))\n",
                 dtype_name(y->dtype), dtype_name(singa_dtype_arithmetic(x->dtype)));
    source_include(code, dialect_axes_source);
    source_include(code, elementwise_transpose_source);

    int64_t tiles = axes_count(&shape);
    recipe_launch(plan, code, "transpose", groups_for(code, tiles * group_size, TILE * TILE));
    pass_array(plan, y);
    pass_array(plan, x);
    PASS_STRUCT(plan, shape);
    PASS_STRUCT(plan, steps[0]);
    PASS_STRUCT(plan, steps[1]);
    pass_long(plan, tiles);
    pass_long(plan, rows);
    pass_long(plan, columns);
    recipe_name(plan, "transpose");
    return true;
}

void plan_copy(recipe *plan, const call *request)
{
    array x = *request->inputs[0];
    array y = *request->outputs[0];
    keep_only_size(&x, &y);
    singa_pointwise_parameters load = {
        1, {{.function = SINGA_FN_LOAD, .dtype = singa_dtype_arithmetic(x.dtype)}}};
    if (!add_transpose(plan, &x, &y))
        add_program(plan, &load, (const array *[]){&x, NULL}, &y);
}
