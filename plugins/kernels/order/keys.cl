/* An element of any dtype as an unsigned key in SORT's order. Positions break ties. */
typedef struct ALIGNED(16) entry {
    ulong key;
    long position;
} entry;

/* sort.c makes this. */
typedef struct key_rule {
    ulong sign;     /* the sign bit, or 0 */
    ulong infinity; /* its bits, or 0 for integers */
    ulong flip;     /* all ones for a descending order */
} key_rule;

HELPER ulong bits_at(const line *x, long position)
{
    long offset = position * x->along;
    if (x->bytes == 8)
        return ((GLOBAL ulong *)x->start)[offset];
    if (x->bytes == 4)
        return ((GLOBAL uint *)x->start)[offset];
    if (x->bytes == 2)
        return ((GLOBAL ushort *)x->start)[offset];
    return ((GLOBAL uchar *)x->start)[offset];
}

INLINE ulong key_of(ulong bits, const key_rule *rule)
{
    ulong size = bits & ~rule->sign;
    ulong key = bits ^ rule->sign;
    if (rule->infinity && size > rule->infinity)
        key = ULONG_MAX;
    else if (rule->infinity)
        key = bits & rule->sign ? rule->sign - size : rule->sign + size;
    return key ^ rule->flip;
}
