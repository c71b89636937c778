/* LAYER_NORM and its gradient: a team for each row, and sums over the columns for the vectors. */
#include "network.h"

extern const char network_layer_norm_source[], network_layer_norm_gradient_source[];

/* One saved number for each row of x. */
static array saved_column(recipe *plan, const array *x)
{
    singa_dtype dtype = singa_dtype_arithmetic(x->dtype);
    place start = recipe_state(plan, x->shape[0] * singa_dtype_size(dtype));
    return array_row_major(start, dtype, 2, (int64_t[]){x->shape[0], 1});
}

static void launch_on_rows(recipe *plan, const char *file, const char *kernel,
                           const line_operands *operands, const singa_layer_norm_parameters *norm,
                           int rules)
{
    singa_dtype dtype = operands->of[0]->dtype;
    teams work = form_teams(plan, operands, dtype, ALONG | rules);
    source *code = norm_source(plan, &work, file);
    launch_teams(plan, code, kernel, &work, operands);
    pass_value(plan, singa_dtype_arithmetic(dtype), norm->epsilon);
    pass_int(plan, norm->rms);
    recipe_name(plan, "teams");
}

void plan_layer_norm(recipe *plan, const call *request)
{
    const array *x = request->inputs[0];
    array weight = as_row(request->inputs[1]);
    array bias = as_row(request->inputs[2]);
    line_operands operands = {1, 6, {x, request->outputs[0], &weight, &bias}};
    array means;
    array variances;
    if (request->keep_state) {
        means = saved_column(plan, x);
        variances = saved_column(plan, x);
        operands.of[4] = &means;
        operands.of[5] = &variances;
    }
    launch_on_rows(plan, network_layer_norm_source, "layer_norm", &operands, request->parameters,
                   0);
}

void plan_layer_norm_gradient(recipe *plan, const call *request)
{
    const singa_layer_norm_parameters *norm = request->parameters;
    const array *dy = request->inputs[0];
    const array *x = request->inputs[1];
    const array *residual = request->inputs[SINGA_INPUT_RESIDUAL];
    const array *gate = request->inputs[SINGA_INPUT_GATE];
    array means = saved_column(plan, x);
    array variances = saved_column(plan, x);
    array weight = as_row(request->inputs[2]);
    array dweight = as_row(request->outputs[1]);
    array dbias = as_row(request->outputs[2]);

    line_operands operands = {0, 4, {dy, x, &means, &variances}};
    add_column_sums(plan, "sum_features", &operands, &dweight, &dbias, norm->epsilon);
    norm_epilogue epilogue = begin_epilogue(plan, norm->activation, gate, request->outputs[0]);
    operands = (line_operands){
        1, 8, {dy, x, &means, &variances, &weight, residual, epilogue.own_gate, &epilogue.result}};
    launch_on_rows(plan, network_layer_norm_gradient_source, "layer_norm_gradient", &operands, norm,
                   epilogue.rules);
    end_epilogue(plan, &epilogue);
}
