/* The pointwise functions that read alike for floats and integers. */
INLINE NUMBER NAMED(same)(NUMBER a)
{
    return a;
}

INLINE NUMBER NAMED(sign)(NUMBER a)
{
    return (NUMBER)((a > 0) - (a < 0));
}

INLINE NUMBER NAMED(is_false)(NUMBER a)
{
    return a == 0;
}

INLINE NUMBER NAMED(relu)(NUMBER a)
{
    return a < 0 ? 0 : a;
}

INLINE NUMBER NAMED(eq)(NUMBER a, NUMBER b)
{
    return a == b;
}

INLINE NUMBER NAMED(ne)(NUMBER a, NUMBER b)
{
    return a != b;
}

INLINE NUMBER NAMED(lt)(NUMBER a, NUMBER b)
{
    return a < b;
}

INLINE NUMBER NAMED(le)(NUMBER a, NUMBER b)
{
    return a <= b;
}

INLINE NUMBER NAMED(both)(NUMBER a, NUMBER b)
{
    return a != 0 && b != 0;
}

INLINE NUMBER NAMED(either)(NUMBER a, NUMBER b)
{
    return a != 0 || b != 0;
}

INLINE NUMBER NAMED(just_one)(NUMBER a, NUMBER b)
{
    return (a != 0) != (b != 0);
}

INLINE NUMBER NAMED(gate)(NUMBER a, NUMBER b)
{
    return b <= 0 ? 0 : a;
}

INLINE NUMBER NAMED(where)(NUMBER a, NUMBER b, NUMBER c)
{
    return a != 0 ? b : c;
}
