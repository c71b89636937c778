/* The pointwise functions of int64 alone. Arithmetic wraps, and nothing traps. */
INLINE NUMBER NAMED(neg)(NUMBER a)
{
    return (long)(0 - (ulong)a);
}

INLINE NUMBER NAMED(abs)(NUMBER a)
{
    return (long)abs(a);
}

INLINE NUMBER NAMED(add)(NUMBER a, NUMBER b)
{
    return (long)((ulong)a + (ulong)b);
}

INLINE NUMBER NAMED(sub)(NUMBER a, NUMBER b)
{
    return (long)((ulong)a - (ulong)b);
}

INLINE NUMBER NAMED(mul)(NUMBER a, NUMBER b)
{
    return (long)((ulong)a * (ulong)b);
}

INLINE NUMBER NAMED(div)(NUMBER a, NUMBER b)
{
    if (b == -1)
        return NAMED(neg)(a);
    return b == 0 ? 0 : a / b;
}

INLINE NUMBER NAMED(fmod)(NUMBER a, NUMBER b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

INLINE NUMBER NAMED(pow)(NUMBER a, NUMBER b)
{
    if (b < 0 && a != 1 && a != -1)
        return 0;
    ulong result = 1;
    ulong square = (ulong)a;
    for (ulong bits = (ulong)b; bits; bits >>= 1) {
        if (bits & 1)
            result *= square;
        square *= square;
    }
    return (long)result;
}

INLINE NUMBER NAMED(min)(NUMBER a, NUMBER b)
{
    return a < b ? a : b;
}

INLINE NUMBER NAMED(max)(NUMBER a, NUMBER b)
{
    return a > b ? a : b;
}
