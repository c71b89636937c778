/* The gradient of SILU and of both forms of GELU, whose slopes take many elementwise functions. */
#include "ops/op.h"

#include <math.h>

enum { DY, X };

#define NUMBER(value) singa_scalar(scope, value)
#define ADD(a, b) singa_add(scope, a, b)
#define MUL(a, b) singa_mul(scope, a, b)

static bool check_gradient(struct call *call)
{
    singa_function function = call->parameters.activation_gradient.function;
    const singa_tensor *x = call->inputs[X];
    if (function != SINGA_FN_SILU && function != SINGA_FN_GELU && function != SINGA_FN_GELU_TANH)
        return call_fail(call, "the function %d is not silu, gelu or gelu_tanh", (int)function);
    return expect_float(call, x, "the input") &&
           expect_operand(call, call->inputs[DY], "the gradient", dtype_of(x), shape_of(x)) &&
           expect_output_like(call, 0, dtype_of(x), &x->view);
}

/* The slope of x sigmoid(u), where x_du is x du/dx. */
static singa_tensor *gated_slope(singa_scope *scope, singa_tensor *u, singa_tensor *x_du)
{
    singa_tensor *s = singa_sigmoid(scope, u);
    return MUL(s, ADD(MUL(x_du, singa_sub(scope, NUMBER(1), s)), NUMBER(1)));
}

static singa_tensor *gelu_slope(singa_scope *scope, singa_tensor *x)
{
    singa_tensor *erf = singa_erf(scope, MUL(x, NUMBER(M_SQRT1_2)));
    singa_tensor *distribution = MUL(ADD(erf, NUMBER(1)), NUMBER(0.5));
    singa_tensor *bell = singa_exp(scope, MUL(MUL(x, x), NUMBER(-0.5)));
    return ADD(distribution, MUL(x, MUL(bell, NUMBER(0.5 * M_2_SQRTPI * M_SQRT1_2))));
}

/* (1 + tanh(u / 2)) / 2 is sigmoid(u), with u = 2 sqrt(2 / pi) (x + 0.044715 x^3). */
static singa_tensor *gelu_tanh_slope(singa_scope *scope, singa_tensor *x)
{
    const double linear = M_2_SQRTPI * M_SQRT2;
    const double cubic = 0.044715 * linear;
    singa_tensor *square = MUL(x, x);
    singa_tensor *u = MUL(x, ADD(MUL(square, NUMBER(cubic)), NUMBER(linear)));
    return gated_slope(scope, u, MUL(x, ADD(MUL(square, NUMBER(3 * cubic)), NUMBER(linear))));
}

/* A plan fuses it into one program. */
static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_function function = call->parameters.activation_gradient.function;
    singa_tensor *x = call->inputs[X];
    singa_tensor *slope = function == SINGA_FN_SILU   ? gated_slope(scope, x, x)
                          : function == SINGA_FN_GELU ? gelu_slope(scope, x)
                                                      : gelu_tanh_slope(scope, x);
    singa_assign(scope, call->outputs[0], MUL(call->inputs[DY], slope));
}

const struct op_definition op_activation_gradient = {
    .name = "activation_gradient",
    .parameter_size = sizeof(singa_activation_gradient_parameters),
    .input_count = 2,
    .output_count = 1,
    .check = check_gradient,
    .decompose = decompose_gradient,
};
