/* Distributions made from the scope's uniform and normal numbers. */
#include "compose/compose.h"

static bool check_float_layout(singa_scope *scope, const char *name, singa_dtype dtype,
                               singa_shape shape)
{
    if (check_layout(scope, name, dtype, shape) && !singa_dtype_is_float(dtype))
        refuse(scope, "%s: the dtype is %s, but must be a float", name, singa_dtype_name(dtype));
    return !scope_failed(scope);
}

singa_tensor *singa_uniform(singa_scope *scope, singa_dtype dtype, singa_shape shape, double low,
                            double high)
{
    if (!check_float_layout(scope, "uniform", dtype, shape))
        return NULL;
    if (!isfinite(high - low) || low > high)
        return refuse(scope, "uniform: from %g to %g is not a finite range", low, high);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *unit = singa_rand(scope, singa_dtype_arithmetic(dtype), shape);
    singa_tensor *y = singa_cast(scope, ADD(MUL(unit, NUMBER(high - low)), NUMBER(low)), dtype);
    /* What rounding took up to `high` wraps round. */
    return conclude(scope, mark, "uniform",
                    WHERE(singa_lt(scope, y, NUMBER(high)), y, NUMBER(low)));
}

singa_tensor *singa_normal(singa_scope *scope, singa_dtype dtype, singa_shape shape, double mean,
                           double deviation)
{
    if (!check_float_layout(scope, "normal", dtype, shape))
        return NULL;
    if (!isfinite(mean) || !isfinite(deviation) || deviation < 0)
        return refuse(scope, "normal: no distribution has the mean %g and the deviation %g", mean,
                      deviation);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *standard = singa_randn(scope, singa_dtype_arithmetic(dtype), shape);
    singa_tensor *y = ADD(MUL(standard, NUMBER(deviation)), NUMBER(mean));
    return conclude(scope, mark, "normal", singa_cast(scope, y, dtype));
}

singa_tensor *singa_bernoulli(singa_scope *scope, singa_tensor *probabilities)
{
    if (!check_tensor(scope, "bernoulli", probabilities) ||
        !check_float_layout(scope, "bernoulli", dtype_of(probabilities), shape_of(probabilities)))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *chance = singa_detach(scope, probabilities);
    if (is_ever_true(scope, singa_ne(scope, chance, singa_clamp(scope, chance, 0, 1))))
        refuse(scope, "a probability in %s is not from 0 to 1", SHAPE_TEXT(probabilities));
    singa_dtype dtype = dtype_of(probabilities);
    singa_tensor *unit = singa_rand(scope, singa_dtype_arithmetic(dtype), shape_of(probabilities));
    return conclude(scope, mark, "bernoulli",
                    singa_cast(scope, singa_lt(scope, unit, chance), dtype));
}

/* Uniform int64 from 0 to 2^63 - 1. A float32 draw is a multiple of 2^-24, so its top 21 bits are.
 */
static singa_tensor *random_bits(singa_scope *scope, singa_shape shape)
{
    enum { DRAWS = 3, LEVELS = 1 << 21 };
    singa_tensor *bits = NUMBER(0);
    for (int draw = 0; draw < DRAWS; draw++) {
        singa_tensor *digit = MUL(singa_rand(scope, SINGA_FLOAT32, shape), NUMBER(LEVELS));
        bits = ADD(MUL(bits, NUMBER(LEVELS)), singa_cast(scope, digit, SINGA_INT64));
    }
    return bits;
}

/* A literal is a double, which would round it. */
static singa_tensor *exact_integer(singa_scope *scope, int64_t value)
{
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, &value);
}

singa_tensor *singa_randint(singa_scope *scope, singa_shape shape, int64_t low, int64_t high)
{
    int64_t range;
    if (!check_layout(scope, "randint", SINGA_INT64, shape))
        return NULL;
    if (__builtin_sub_overflow(high, low, &range) || range < 1)
        return refuse(scope,
                      "randint: the range from %" PRId64 " to %" PRId64 " is empty or too wide",
                      low, high);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = singa_fmod(scope, random_bits(scope, shape), exact_integer(scope, range));
    return conclude(scope, mark, "randint", ADD(y, exact_integer(scope, low)));
}

/* Sorts random keys. Only a tie would favour an order, and keys of 63 bits all but never tie. */
singa_tensor *singa_randperm(singa_scope *scope, int64_t count)
{
    if (!check_layout(scope, "randperm", SINGA_INT64, SINGA_SHAPE(count)))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *order;
    singa_sort(scope, random_bits(scope, SINGA_SHAPE(count)), 0, false, &order);
    return conclude(scope, mark, "randperm", order);
}
