/* FILL: one value through the pointwise kernel, or a ramp. */
#include "elementwise.h"

#include <math.h>

extern const char elementwise_ramp_source[];

/* Then int64 gives what float64 would, and a device needs no float64. */
static bool is_whole(const singa_fill_parameters *fill, int64_t count)
{
    return fill->start == trunc(fill->start) && fill->step == trunc(fill->step) &&
           fabs(fill->start) + fabs(fill->step) * (double)count < 0x1p53;
}

static void add_ramp(recipe *plan, const singa_fill_parameters *fill, const array *y)
{
    int64_t count = y->shape[0];
    singa_dtype type = is_whole(fill, count) ? SINGA_INT64 : SINGA_FLOAT64;
    source *code = source_create(plan, usual_group_size(plan));
    source_operand(code, "y", y->dtype);
    source_operand(code, "ramp", type);
    source_print(code, "#define y_from_ramp %s_from_%s\n", dtype_name(y->dtype), dtype_name(type));
    source_include(code, elementwise_ramp_source);

    recipe_launch(plan, code, "ramp", groups_for(code, count, 1));
    pass_array(plan, y);
    pass_long(plan, y->strides[0]);
    pass_long(plan, count);
    pass_value(plan, type, fill->start);
    pass_value(plan, type, fill->step);
    recipe_name(plan, "ramp");
}

void plan_fill(recipe *plan, const call *request)
{
    const singa_fill_parameters *fill = request->parameters;
    const array *y = request->outputs[0];
    if (fill->step != 0) {
        add_ramp(plan, fill, y);
        return;
    }
    singa_pointwise_parameters constant = {
        1, {{.function = SINGA_FN_CONSTANT, .dtype = y->dtype, .constant = fill->start}}};
    add_program(plan, &constant, (const array *[]){NULL}, y);
}
