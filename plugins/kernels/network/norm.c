/* What the norms' planners share. */
#include "network.h"

extern const char network_norm_source[], network_column_sums_source[];

source *norm_source(recipe *plan, const teams *work, const char *file)
{
    source *code = team_source(plan, work, network_norm_source);
    source_include(code, file);
    return code;
}

static bool is_built_in(singa_function activation)
{
    return activation == SINGA_FN_NONE || activation == SINGA_FN_RELU;
}

norm_epilogue begin_epilogue(recipe *plan, singa_function activation, const array *gate,
                             const array *y)
{
    if (is_built_in(activation))
        return (norm_epilogue){activation, gate, y, .result = *y, .own_gate = gate};
    array result = scratch_array(plan, singa_dtype_arithmetic(y->dtype), y->rank, y->shape);
    return (norm_epilogue){activation, gate, y, .result = result, .rules = MIXED};
}

void end_epilogue(recipe *plan, const norm_epilogue *epilogue)
{
    pass_int(plan, epilogue->activation == SINGA_FN_RELU);
    if (is_built_in(epilogue->activation))
        return;
    singa_dtype type = epilogue->result.dtype;
    singa_pointwise_parameters program = {
        .count = epilogue->gate ? 4 : 2,
        .instructions = {{.function = SINGA_FN_LOAD, .dtype = type, .arguments = {0}},
                         {.function = epilogue->activation, .dtype = type, .arguments = {0}},
                         {.function = SINGA_FN_LOAD, .dtype = type, .arguments = {1}},
                         {.function = SINGA_FN_GATE, .dtype = type, .arguments = {1, 2}}}};
    recipe_add(plan, &(call){.op = SINGA_OP_POINTWISE,
                             .parameters = &program,
                             .inputs = {&epilogue->result, epilogue->gate},
                             .outputs = {epilogue->y}});
}

array part_results(recipe *plan, const teams *work, const array *row)
{
    return scratch_array(plan, row->dtype, 2, (int64_t[]){work->shape.parts.value, row->shape[1]});
}

void add_column_sums(recipe *plan, const char *kernel, const line_operands *inputs,
                     const array *dweight, const array *dbias, double epsilon)
{
    singa_dtype dtype = inputs->of[0]->dtype;
    teams work = form_teams(plan, inputs, dtype, ACROSS | IN_PARTS);
    source *code = norm_source(plan, &work, network_column_sums_source);
    bool in_parts = work.shape.parts.value > 1;
    array dweights = in_parts ? part_results(plan, &work, dweight) : *dweight;
    array dbiases = in_parts ? part_results(plan, &work, dbias) : *dbias;

    line_operands operands = *inputs;
    operands.of[operands.count++] = &dweights;
    operands.of[operands.count++] = &dbiases;
    launch_teams(plan, code, kernel, &work, &operands);
    pass_value(plan, dweight->dtype, epsilon);
    if (in_parts) {
        operands = (line_operands){0, 4, {&dweights, &dbiases, dweight, dbias}};
        work = form_teams(plan, &operands, dtype, ACROSS);
        launch_teams(plan, code, "add_parts", &work, &operands);
    }
}
