/* The pointwise functions of float32 and float64 alone. */
INLINE NUMBER NAMED(neg)(NUMBER a)
{
    return -a;
}

INLINE NUMBER NAMED(abs)(NUMBER a)
{
    return fabs(a);
}

INLINE NUMBER NAMED(round)(NUMBER a)
{
    return rint(a);
}

INLINE NUMBER NAMED(floor)(NUMBER a)
{
    return floor(a);
}

INLINE NUMBER NAMED(ceil)(NUMBER a)
{
    return ceil(a);
}

INLINE NUMBER NAMED(trunc)(NUMBER a)
{
    return trunc(a);
}

INLINE NUMBER NAMED(exp)(NUMBER a)
{
    return exp(a);
}

INLINE NUMBER NAMED(expm1)(NUMBER a)
{
    return expm1(a);
}

INLINE NUMBER NAMED(log)(NUMBER a)
{
    return log(a);
}

INLINE NUMBER NAMED(log1p)(NUMBER a)
{
    return log1p(a);
}

INLINE NUMBER NAMED(sqrt)(NUMBER a)
{
    return sqrt(a);
}

INLINE NUMBER NAMED(erf)(NUMBER a)
{
    return erf(a);
}

INLINE NUMBER NAMED(sin)(NUMBER a)
{
    return sin(a);
}

INLINE NUMBER NAMED(cos)(NUMBER a)
{
    return cos(a);
}

INLINE NUMBER NAMED(tan)(NUMBER a)
{
    return tan(a);
}

INLINE NUMBER NAMED(asin)(NUMBER a)
{
    return asin(a);
}

INLINE NUMBER NAMED(acos)(NUMBER a)
{
    return acos(a);
}

INLINE NUMBER NAMED(atan)(NUMBER a)
{
    return atan(a);
}

INLINE NUMBER NAMED(sinh)(NUMBER a)
{
    return sinh(a);
}

INLINE NUMBER NAMED(cosh)(NUMBER a)
{
    return cosh(a);
}

INLINE NUMBER NAMED(tanh)(NUMBER a)
{
    return tanh(a);
}

INLINE NUMBER NAMED(asinh)(NUMBER a)
{
    return asinh(a);
}

INLINE NUMBER NAMED(acosh)(NUMBER a)
{
    return acosh(a);
}

INLINE NUMBER NAMED(atanh)(NUMBER a)
{
    return atanh(a);
}

INLINE NUMBER NAMED(rsqrt)(NUMBER a)
{
    return 1 / sqrt(a);
}

INLINE NUMBER NAMED(reciprocal)(NUMBER a)
{
    return 1 / a;
}

INLINE NUMBER NAMED(sigmoid)(NUMBER a)
{
    NUMBER small = NAMED(exp)(-fabs(a));
    return (a < 0 ? small : 1) / (1 + small);
}

INLINE NUMBER NAMED(silu)(NUMBER a)
{
    return a * NAMED(sigmoid)(a);
}

INLINE NUMBER NAMED(gelu)(NUMBER a)
{
    return a / 2 * erfc(-a * LITERAL(0.70710678118654752440));
}

INLINE NUMBER NAMED(gelu_tanh)(NUMBER a)
{
    return a * NAMED(sigmoid)(LITERAL(1.59576912160573071176) * (a + LITERAL(0.044715) * a * a * a));
}

INLINE NUMBER NAMED(add)(NUMBER a, NUMBER b)
{
    return a + b;
}

INLINE NUMBER NAMED(sub)(NUMBER a, NUMBER b)
{
    return a - b;
}

INLINE NUMBER NAMED(mul)(NUMBER a, NUMBER b)
{
    return a * b;
}

INLINE NUMBER NAMED(div)(NUMBER a, NUMBER b)
{
    return a / b;
}

INLINE NUMBER NAMED(fmod)(NUMBER a, NUMBER b)
{
    return fmod(a, b);
}

INLINE NUMBER NAMED(pow)(NUMBER a, NUMBER b)
{
    return b == 2 ? a * a : pow(a, b);
}
