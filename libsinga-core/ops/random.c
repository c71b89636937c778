/* RANDOM, the scope's stream, and the distributions made from uniform numbers. */
#include "ops/op.h"

#include <float.h>
#include <math.h>

static bool check_random(struct call *call)
{
    const singa_tensor *y = call->outputs[0];
    if (!y || (dtype_of(y) != SINGA_FLOAT32 && dtype_of(y) != SINGA_INT32))
        return call_fail(call, "the output must be given, as float32 or int32");
    return expect_operand(call, call->inputs[0], "the state", SINGA_INT64, SINGA_SHAPE(2));
}

const struct op_definition op_random = {
    .name = "random",
    .input_count = 1,
    .output_count = 1,
    .base = true,
    .check = check_random,
};

singa_tensor *singa_random_state(singa_scope *scope)
{
    if (scope_failed(scope))
        return NULL;
    if (!scope->random_state) {
        const int64_t start[2] = {0, 0};
        struct view layout = view_row_major(SINGA_INT64, SINGA_SHAPE(2));
        scope->random_state = singa_retain(tensor_constant(scope, layout, start));
    }
    return scope->random_state;
}

singa_status singa_seed(singa_scope *scope, uint64_t seed)
{
    const uint64_t state[2] = {seed, 0};
    return singa_write(scope, singa_random_state(scope), state, sizeof state);
}

/* The stream moves on by an op, so that each replay of a plan draws new numbers. */
static singa_tensor *draw(singa_scope *scope, singa_shape shape)
{
    singa_tensor *state = singa_random_state(scope);
    singa_tensor *uniform = singa_empty(scope, SINGA_FLOAT32, shape);
    apply_into(scope, SINGA_OP_RANDOM, NULL, INPUTS(state), uniform);
    singa_tensor *stream = singa_select(scope, state, 0, 1);
    map_into(scope, SINGA_FN_ADD, stream, singa_scalar(scope, 1), NULL, stream);
    return uniform;
}

static singa_tensor *uniform_of(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    singa_tensor *uniform = draw(scope, shape);
    if (dtype == SINGA_FLOAT64) {
        singa_tensor *low_bits =
            singa_mul(scope, draw(scope, shape), singa_scalar(scope, ldexp(1, -FLT_MANT_DIG)));
        return singa_add(scope, singa_cast(scope, uniform, dtype), low_bits);
    }
    if (dtype != SINGA_FLOAT32) {
        /* Cut to the digits that the dtype has, since rounding could reach 1. */
        singa_tensor *levels = singa_scalar(scope, dtype == SINGA_FLOAT16 ? 0x1p11 : 0x1p8);
        uniform = singa_div(scope, singa_floor(scope, singa_mul(scope, uniform, levels)), levels);
    }
    return singa_cast(scope, uniform, dtype);
}

singa_tensor *singa_rand(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    if (!singa_dtype_is_float(dtype))
        return refuse(scope, "rand: the dtype is %s, but must be a float", singa_dtype_name(dtype));
    singa_mark mark = singa_scope_mark(scope);
    return singa_scope_unwind(scope, mark, uniform_of(scope, dtype, shape));
}

/* Box and Muller: sqrt(-2 log(1 - u)) cos(2 pi v) */
singa_tensor *singa_randn(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    if (!singa_dtype_is_float(dtype))
        return refuse(scope, "randn: the dtype is %s, but must be a float",
                      singa_dtype_name(dtype));
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *u = singa_rand(scope, singa_dtype_arithmetic(dtype), shape);
    singa_tensor *v = singa_rand(scope, singa_dtype_arithmetic(dtype), shape);
    singa_tensor *logarithm = singa_log1p(scope, singa_neg(scope, u));
    singa_tensor *radius = singa_sqrt(scope, singa_mul(scope, logarithm, singa_scalar(scope, -2)));
    singa_tensor *angle = singa_mul(scope, v, singa_scalar(scope, 2 * M_PI));
    singa_tensor *normal = singa_mul(scope, radius, singa_cos(scope, angle));
    return singa_scope_unwind(scope, mark, singa_cast(scope, normal, dtype));
}

singa_tensor *singa_dropout(singa_scope *scope, singa_tensor *x, double probability)
{
    if (!check_tensor(scope, "dropout", x))
        return NULL;
    if (!(probability >= 0 && probability <= 1))
        return refuse(scope, "dropout: the probability is %g, but must be from 0 to 1",
                      probability);
    if (probability == 0)
        return singa_scope_hold(scope, x);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *uniform = singa_rand(scope, SINGA_FLOAT32, shape_of(x));
    singa_tensor *kept = singa_ge(scope, uniform, singa_scalar(scope, probability));
    singa_tensor *scale = singa_scalar(scope, probability < 1 ? 1 / (1 - probability) : 0);
    return singa_scope_unwind(scope, mark, singa_mul(scope, singa_mul(scope, x, kept), scale));
}
