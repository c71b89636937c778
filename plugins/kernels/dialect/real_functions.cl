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

INLINE NUMBER NAMED(gelu_tanh)(NUMBER a)
{
    NUMBER cubic = a + LITERAL(0.044715) * a * a * a;
    return a * NAMED(sigmoid)(LITERAL(1.59576912160573071176) * cubic);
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

INLINE NUMBER NAMED(min)(NUMBER a, NUMBER b)
{
    return a < b || a != a ? a : b;
}

INLINE NUMBER NAMED(max)(NUMBER a, NUMBER b)
{
    return a > b || a != a ? a : b;
}

#if CPU_STYLE && IS_FLOAT32
/* PoCL's own forms of these branch, and so keep a whole loop from being vectorised. The fits are
 * those of plugins/cpu/vector_math.h. */
INLINE float NAMED(tanh)(float a)
{
    float square = a * a;
    float series = fma(square, -1382.0f / 155925, 62.0f / 2835);
    series = fma(square, series, -17.0f / 315);
    series = fma(square, series, 2.0f / 15);
    series = fma(square, series, -1.0f / 3);
    float small = exp(-2 * fabs(a));
    float far = (1 - small) / (1 + small);
    return copysign(fabs(a) < 0.35f ? fma(a * square, series, a) : far, a);
}

/* The normal distribution's tail beyond |a|. */
INLINE float NAMED(tail)(float a)
{
    float size = fabs(a) > 16 ? 16 : fabs(a);
    float t = 3 / (size + 3);
    float series = fma(t, 0.0181117654f, -0.112549819f);
    series = fma(t, series, 0.281874567f);
    series = fma(t, series, -0.342274904f);
    series = fma(t, series, 0.190765023f);
    series = fma(t, series, -0.0791045427f);
    series = fma(t, series, 0.0745787621f);
    series = fma(t, series, 0.0839125365f);
    series = fma(t, series, 0.118760519f);
    series = fma(t, series, 0.132944331f);
    series = fma(t, series, 0.132981762f);
    float square = size * size;
    float lost = fma(size, size, -square);
    return t * series * fma(lost, -0.5f, 1.0f) * exp(-0.5f * square);
}

INLINE float NAMED(erf)(float a)
{
    float square = a * a;
    float series = fma(square, 7.92036808e-05f, -0.000803076138f);
    series = fma(square, series, 0.00519073382f);
    series = fma(square, series, -0.026855126f);
    series = fma(square, series, 0.112836182f);
    series = fma(square, series, -0.376126289f);
    series = fma(square, series, 0.128379166f);
    float far = fma(NAMED(tail)(a * 1.41421356f), -2.0f, 1.0f);
    return fabs(a) < 1 ? fma(a, series, a) : copysign(far, a);
}

INLINE float NAMED(gelu)(float a)
{
    float tail = NAMED(tail)(a);
    return a * (a < 0 ? tail : 1 - tail);
}
#else
INLINE NUMBER NAMED(tanh)(NUMBER a)
{
    return tanh(a);
}

INLINE NUMBER NAMED(erf)(NUMBER a)
{
    return erf(a);
}

INLINE NUMBER NAMED(gelu)(NUMBER a)
{
    return a / 2 * erfc(-a * LITERAL(0.70710678118654752440));
}
#endif
