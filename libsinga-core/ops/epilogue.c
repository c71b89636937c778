/* The epilogue that products, convolutions and norms share. */
#include "ops/op.h"
#include "ops/program.h"

bool call_has_epilogue(const struct call *call)
{
    return call->definition->has_epilogue &&
           (call->parameters.activation || call->inputs[SINGA_INPUT_BIAS] ||
            call->inputs[SINGA_INPUT_RESIDUAL] || call->inputs[SINGA_INPUT_GATE]);
}

bool expect_epilogue(const struct call *call)
{
    singa_function activation = call->parameters.activation;
    if (activation && !is_activation(activation))
        return call_fail(call, "the activation %d is not a function of one operand",
                         (int)activation);
    const singa_tensor *y = call->outputs[0];
    return expect_operand(call, call->inputs[SINGA_INPUT_RESIDUAL], "the residual", dtype_of(y),
                          shape_of(y)) &&
           expect_operand(call, call->inputs[SINGA_INPUT_GATE], "the gate", dtype_of(y),
                          shape_of(y));
}

void finish_with_epilogue(const struct call *call, singa_tensor *result, singa_tensor *bias)
{
    singa_scope *scope = call->scope;
    singa_tensor *residual = call->inputs[SINGA_INPUT_RESIDUAL];
    singa_tensor *gate = call->inputs[SINGA_INPUT_GATE];
    if (bias)
        result = singa_add(scope, result, bias);
    if (residual)
        result = singa_add(scope, result, residual);
    if (call->parameters.activation)
        result = map_into(scope, call->parameters.activation, result, NULL, NULL, NULL);
    if (gate)
        result = map_into(scope, SINGA_FN_GATE, result, gate, NULL, NULL);
    singa_assign(scope, call->outputs[0], result);
}

singa_tensor *per_channel(singa_scope *scope, singa_tensor *vector, int rank)
{
    for (int axis = 2; vector && axis < rank; axis++)
        vector = singa_unsqueeze(scope, vector, -1);
    return vector;
}
