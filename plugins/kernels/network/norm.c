/* What the norms' planners share. */
#include "network.h"

extern const char network_norm_source[], network_column_sums_source[];

source *norm_source(recipe *plan, const teams *work, const char *file, singa_function activation)
{
    source *code = team_source(plan, work, "");
    if (activation != SINGA_FN_NONE && activation != SINGA_FN_RELU)
        source_function(code, "ACTIVATION", activation, work->fast_dtype);
    source_include(code, network_norm_source);
    source_include(code, file);
    return code;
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
    source *code = norm_source(plan, &work, network_column_sums_source, SINGA_FN_NONE);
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
