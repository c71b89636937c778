/* SOFTMAX, CROSS_ENTROPY and their gradients: one launch each, with a team for each line. */
#include "network.h"

extern const char network_softmax_source[];

static void launch_on_lines(recipe *plan, const char *kernel, const line_operands *operands,
                            int rules)
{
    teams work = form_teams(plan, operands, operands->of[0]->dtype, rules);
    launch_teams(plan, team_source(plan, &work, network_softmax_source), kernel, &work, operands);
    recipe_name(plan, "teams");
}

static void softmax_lines(recipe *plan, const line_operands *operands, const void *options)
{
    const call *request = options;
    const singa_softmax_parameters *softmax = request->parameters;
    launch_on_lines(plan, request->op == SINGA_OP_SOFTMAX ? "softmax" : "softmax_gradient",
                    operands, 0);
    pass_int(plan, softmax->logarithm);
}

void plan_softmax(recipe *plan, const call *request)
{
    const singa_softmax_parameters *softmax = request->parameters;
    line_operands operands = {softmax->axis, 1, {request->inputs[0]}};
    if (request->op == SINGA_OP_SOFTMAX_GRADIENT)
        operands.of[operands.count++] = request->inputs[1];
    operands.of[operands.count++] = request->outputs[0];
    add_in_slices(plan, softmax_lines, &operands, request);
}

void plan_cross_entropy(recipe *plan, const call *request)
{
    const singa_cross_entropy_parameters *entropy = request->parameters;
    bool is_gradient = request->op == SINGA_OP_CROSS_ENTROPY_GRADIENT;
    const array *const *inputs = request->inputs + is_gradient;
    array labels = array_repeat(inputs[1], 1, 1);
    array loss = array_repeat(is_gradient ? request->inputs[0] : request->outputs[0], 1, 1);
    const array *dlogits = is_gradient ? request->outputs[0] : NULL;
    launch_on_lines(plan, "cross_entropy",
                    &(line_operands){1, 4, {inputs[0], &labels, &loss, dlogits}}, ALONG);
    pass_place(plan, FAULT_WORD);
    pass_int(plan, request->op);
    pass_long(plan, entropy->ignored_label);
}
