/* ARG_REDUCE. Long lines go in stages: first the best of each part, then the best of those. */
#include "order.h"

extern const char order_arg_reduce_source[];

enum { X, ORIGINS, BEST, POSITIONS, OPERAND_COUNT };

static void choose_in_lines(recipe *plan, const line_operands *operands, const void *smallest)
{
    const array *x = operands->of[X];
    singa_dtype wide = singa_dtype_arithmetic(x->dtype);
    teams work = form_teams(plan, operands, wide, IN_PARTS | MIXED);
    int64_t parts = work.shape.parts.value;
    line_operands stage = *operands;
    array best;
    array positions;
    if (parts > 1) {
        best = scratch_like(plan, x, wide, operands->axis, parts);
        positions = scratch_like(plan, x, SINGA_INT64, operands->axis, parts);
        stage.of[BEST] = &best;
        stage.of[POSITIONS] = &positions;
    }
    source *code = team_source(plan, &work, order_arg_reduce_source);
    launch_teams(plan, code, "arg_reduce", &work, &stage);
    pass_int(plan, *(const bool *)smallest);
    if (parts > 1) {
        line_operands rest = {
            operands->axis, OPERAND_COUNT, {&best, &positions, NULL, operands->of[POSITIONS]}};
        choose_in_lines(plan, &rest, &(bool){false});
    }
}

void plan_arg_reduce(recipe *plan, const call *request)
{
    const singa_arg_reduce_parameters *reduce = request->parameters;
    bool smallest = reduce->reduction == SINGA_REDUCE_MIN;
    if (!smallest && reduce->reduction != SINGA_REDUCE_MAX)
        recipe_decline(plan, "it does not know the reduction");
    line_operands operands = {
        reduce->axis, OPERAND_COUNT, {[X] = request->inputs[0], [POSITIONS] = request->outputs[0]}};
    add_in_slices(plan, choose_in_lines, &operands, &smallest);
    recipe_name(plan, "teams");
}
