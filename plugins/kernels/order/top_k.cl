/* TOP_K: a group takes a line, and finds each entry as the least that follows the one before. */
INLINE bool comes_before(entry a, entry b)
{
    return a.key < b.key || (a.key == b.key && a.position < b.position);
}

INLINE entry earlier(entry a, entry b)
{
    return comes_before(b, a) ? b : a;
}

#if GROUP_SIZE > 1
SINGA_PRIM_DEFINE_REDUCE(earliest_in_group, entry, earlier)
#else
#define earliest_in_group(value, scratch) (value)
#endif

KERNEL void top_k(lines shape, LINES(x), LINES(positions), key_rule rule, int count)
{
    SHARED entry scratch[GROUP_SIZE];
    FOR_EACH_GROUP(index, shape.bundles.value) {
        task job = task_of(&shape, index, false);
        LINE(x, &job);
        LINE(positions, &job);
        entry last = {0, -1};
        for (int place = 0; place < count; place++) {
            entry next = {ULONG_MAX, shape.length};
            FOR_EACH_IN_GROUP(position, shape.length) {
                entry candidate = {key_of(bits_at(&x, position), &rule), position};
                if (comes_before(last, candidate))
                    next = earlier(next, candidate);
            }
            last = earliest_in_group(next, scratch);
            if (LOCAL_ID == 0)
                INDEX_AT(positions, place) = last.position;
        }
    }
}
