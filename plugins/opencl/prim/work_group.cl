/* Load, store, reduce and scan across a work-group, for use in your own kernels. It is OpenCL C 1.2,
 * and also C++ once a prelude defines __global, __local, barrier, get_local_id and get_local_size.
 *
 * The language has no templates, so each SINGA_PRIM_DEFINE macro writes a family of functions for
 * one type, which may be a struct. `combine(a, b)` is a function or a macro. It must be
 * associative, and need not commute: `a` always comes from earlier work-items than `b`.
 *
 * A group may have any size and shape. Every work-item must reach each call that takes `scratch`,
 * which holds one element for each work-item unless stated, and is free again on return.
 *
 * Where work-items run in lockstep, a prelude may define SINGA_PRIM_LANES, a power of two, and
 * SINGA_PRIM_SHUFFLE(value, lane), which gives the `value` of that lane of the caller's warp, for
 * any type. Groups of whole warps then use it. All work-items reach each shuffle together. */
#ifndef SINGA_PRIM_WORK_GROUP_CL
#define SINGA_PRIM_WORK_GROUP_CL

#ifndef SINGA_PRIM_FUNCTION
#define SINGA_PRIM_FUNCTION static inline
#endif

#define SINGA_PRIM_SUM(a, b) ((a) + (b))
#define SINGA_PRIM_PRODUCT(a, b) ((a) * (b))
/* A NaN wins both. Of equal values, the earlier one stays. */
#define SINGA_PRIM_MIN(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
#define SINGA_PRIM_MAX(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))

/* How many neighbours one work-item combines in local memory. It is near the square root of the
 * usual group sizes, and odd, so that those work-items meet in no bank. */
#define SINGA_PRIM_RUN 17u

/* This work-item's place in its group. Dimension 0 varies fastest. */
SINGA_PRIM_FUNCTION unsigned singa_prim_item(void)
{
    unsigned row = (unsigned)(get_local_id(1) + get_local_size(1) * get_local_id(2));
    return (unsigned)(get_local_id(0) + get_local_size(0) * row);
}

SINGA_PRIM_FUNCTION unsigned singa_prim_group_size(void)
{
    return (unsigned)(get_local_size(0) * get_local_size(1) * get_local_size(2));
}

SINGA_PRIM_FUNCTION unsigned singa_prim_run_end(unsigned first)
{
    unsigned size = singa_prim_group_size();
    return first + SINGA_PRIM_RUN < size ? first + SINGA_PRIM_RUN : size;
}

/* ---- Load and store ----
 *
 * A tile is `count` items for each work-item. Work-item i holds, as its item k, the tile's element
 *     blocked:  i * count + k         which is the order that a scan needs;
 *     striped:  k * group size + i    which is the order that a GPU's memory is fast in.
 * Only the first `valid` elements are read or written, and the other items load as `padding`.
 * The `transposed` pair holds items blocked but touches memory striped. Here `scratch` holds a tile.
 *
 *     void NAME_load_blocked(source, valid, padding, items, count)       also _striped
 *     void NAME_store_blocked(target, valid, items, count)               also _striped
 *     void NAME_load_transposed(source, valid, padding, items, count, scratch)
 *     void NAME_store_transposed(target, valid, items, count, scratch)
 *     void NAME_to_blocked(items, count, scratch)                        also _to_striped */
#define SINGA_PRIM_DEFINE_TRANSFER(name, type)                                                     \
    SINGA_PRIM_DEFINE_ARRANGEMENT(name, type, blocked, striped)                                    \
    SINGA_PRIM_DEFINE_ARRANGEMENT(name, type, striped, blocked)                                    \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_load_transposed(const __global type *source, unsigned valid,   \
                                                    type padding, type *items, unsigned count,     \
                                                    __local type *scratch)                         \
    {                                                                                              \
        name##_load_striped(source, valid, padding, items, count);                                 \
        name##_to_blocked(items, count, scratch);                                                  \
    }                                                                                              \
                                                                                                   \
    /* This leaves the items striped. */                                                           \
    SINGA_PRIM_FUNCTION void name##_store_transposed(                                              \
        __global type *target, unsigned valid, type *items, unsigned count, __local type *scratch) \
    {                                                                                              \
        name##_to_striped(items, count, scratch);                                                  \
        name##_store_striped(target, valid, items, count);                                         \
    }

SINGA_PRIM_FUNCTION unsigned singa_prim_blocked(unsigned k, unsigned count)
{
    return singa_prim_item() * count + k;
}

SINGA_PRIM_FUNCTION unsigned singa_prim_striped(unsigned k, unsigned count)
{
    (void)count;
    return k * singa_prim_group_size() + singa_prim_item();
}

#define SINGA_PRIM_DEFINE_ARRANGEMENT(name, type, order, other_order)                              \
    SINGA_PRIM_FUNCTION void name##_load_##order(const __global type *source, unsigned valid,      \
                                                 type padding, type *items, unsigned count)        \
    {                                                                                              \
        for (unsigned k = 0; k < count; k++) {                                                     \
            unsigned place = singa_prim_##order(k, count);                                         \
            items[k] = padding;                                                                    \
            if (place < valid)                                                                     \
                items[k] = source[place];                                                          \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_store_##order(__global type *target, unsigned valid,           \
                                                  const type *items, unsigned count)               \
    {                                                                                              \
        for (unsigned k = 0; k < count; k++) {                                                     \
            unsigned place = singa_prim_##order(k, count);                                         \
            if (place < valid)                                                                     \
                target[place] = items[k];                                                          \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_to_##order(type *items, unsigned count, __local type *scratch) \
    {                                                                                              \
        for (unsigned k = 0; k < count; k++)                                                       \
            scratch[singa_prim_##other_order(k, count)] = items[k];                                \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        for (unsigned k = 0; k < count; k++)                                                       \
            items[k] = scratch[singa_prim_##order(k, count)];                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }

/* The functions call the operator through this one, so that their variables cannot hide it. */
#define SINGA_PRIM_DEFINE_JOIN(name, type, combine)                                                \
    SINGA_PRIM_FUNCTION type name##_join(type singa_prim_left, type singa_prim_right)              \
    {                                                                                              \
        return combine(singa_prim_left, singa_prim_right);                                         \
    }

/* ---- Reduce ----
 *
 * Every work-item gets the result. One with nothing to add passes the operator's identity.
 *
 *     type NAME(value, scratch)
 *     type NAME_items(items, count, scratch)    blocked, or in any order if `combine` commutes */
#define SINGA_PRIM_DEFINE_REDUCE(name, type, combine)                                              \
    SINGA_PRIM_DEFINE_FOLD(name, type, combine)                                                    \
    SINGA_PRIM_DEFINE_WARP_REDUCE(name, type)                                                      \
                                                                                                   \
    SINGA_PRIM_FUNCTION type name(type value, __local type *scratch)                               \
    {                                                                                              \
        unsigned item = singa_prim_item();                                                         \
        unsigned size = singa_prim_group_size();                                                   \
        SINGA_PRIM_RETURN_FOR_WARPS(size, name##_by_warps(value, scratch));                        \
        scratch[item] = value;                                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (item * SINGA_PRIM_RUN < size)                                                          \
            name##_fold(scratch, item * SINGA_PRIM_RUN, singa_prim_run_end(item * SINGA_PRIM_RUN), \
                        1);                                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (item == 0)                                                                             \
            name##_fold(scratch, 0, size, SINGA_PRIM_RUN);                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        value = scratch[0];                                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return value;                                                                              \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION type name##_items(const type *items, unsigned count,                       \
                                          __local type *scratch)                                   \
    {                                                                                              \
        type total = items[0];                                                                     \
        for (unsigned k = 1; k < count; k++)                                                       \
            total = name##_join(total, items[k]);                                                  \
        return name(total, scratch);                                                               \
    }

/* Leaves in scratch[first] the result for every `step`th element before `end`. */
#define SINGA_PRIM_DEFINE_FOLD(name, type, combine)                                                \
    SINGA_PRIM_DEFINE_JOIN(name, type, combine)                                                    \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_fold(__local type *scratch, unsigned first, unsigned end,      \
                                         unsigned step)                                            \
    {                                                                                              \
        type total = scratch[first];                                                               \
        for (unsigned place = first + step; place < end; place += step) {                          \
            type next = scratch[place];                                                            \
            total = name##_join(total, next);                                                      \
        }                                                                                          \
        scratch[first] = total;                                                                    \
    }

/* ---- Scan ----
 *
 * `running` is the same in every work-item. It goes in as what comes before the tile (at first,
 * the identity) and comes out with the tile's total added, ready for the next tile.
 *
 *     type NAME_exclusive(value, &running, scratch)                  also _inclusive
 *     void NAME_exclusive_items(items, count, &running, scratch)     also _inclusive_; blocked */
#define SINGA_PRIM_DEFINE_SCAN(name, type, combine)                                                \
    SINGA_PRIM_DEFINE_JOIN(name, type, combine)                                                    \
    SINGA_PRIM_DEFINE_WARP_SCAN(name, type)                                                        \
    SINGA_PRIM_DEFINE_RUN_SCANS(name, type)                                                        \
                                                                                                   \
    SINGA_PRIM_FUNCTION type name##_exclusive(type value, type *running, __local type *scratch)    \
    {                                                                                              \
        unsigned item = singa_prim_item();                                                         \
        unsigned size = singa_prim_group_size();                                                   \
        SINGA_PRIM_RETURN_FOR_WARPS(size, name##_by_warps(value, running, scratch));               \
        scratch[item] = value;                                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (item * SINGA_PRIM_RUN < size)                                                          \
            name##_within_run(scratch, item * SINGA_PRIM_RUN);                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (item == 0)                                                                             \
            name##_across_runs(scratch, *running);                                                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        unsigned first = item - item % SINGA_PRIM_RUN;                                             \
        type before = *running;                                                                    \
        if (first > 0)                                                                             \
            before = scratch[first - 1];                                                           \
        if (item > first) {                                                                        \
            type within = scratch[item - 1];                                                       \
            before = name##_join(before, within);                                                  \
        }                                                                                          \
        *running = scratch[size - 1];                                                              \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return before;                                                                             \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION type name##_inclusive(type value, type *running, __local type *scratch)    \
    {                                                                                              \
        type before = name##_exclusive(value, running, scratch);                                   \
        return name##_join(before, value);                                                         \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_inclusive_items(type *items, unsigned count, type *running,    \
                                                    __local type *scratch)                         \
    {                                                                                              \
        for (unsigned k = 1; k < count; k++)                                                       \
            items[k] = name##_join(items[k - 1], items[k]);                                        \
        type before = name##_exclusive(items[count - 1], running, scratch);                        \
        for (unsigned k = 0; k < count; k++)                                                       \
            items[k] = name##_join(before, items[k]);                                              \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_exclusive_items(type *items, unsigned count, type *running,    \
                                                    __local type *scratch)                         \
    {                                                                                              \
        for (unsigned k = 1; k < count; k++)                                                       \
            items[k] = name##_join(items[k - 1], items[k]);                                        \
        type before = name##_exclusive(items[count - 1], running, scratch);                        \
        for (unsigned k = count - 1; k > 0; k--)                                                   \
            items[k] = name##_join(before, items[k - 1]);                                          \
        items[0] = before;                                                                         \
    }

/* Inclusive scans in local memory: of one run, and then of the runs' last elements. */
#define SINGA_PRIM_DEFINE_RUN_SCANS(name, type)                                                    \
    SINGA_PRIM_FUNCTION void name##_within_run(__local type *scratch, unsigned first)              \
    {                                                                                              \
        type total = scratch[first];                                                               \
        for (unsigned place = first + 1; place < singa_prim_run_end(first); place++) {             \
            type next = scratch[place];                                                            \
            total = name##_join(total, next);                                                      \
            scratch[place] = total;                                                                \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    SINGA_PRIM_FUNCTION void name##_across_runs(__local type *scratch, type total)                 \
    {                                                                                              \
        for (unsigned first = 0; first < singa_prim_group_size(); first += SINGA_PRIM_RUN) {       \
            unsigned last = singa_prim_run_end(first) - 1;                                         \
            type next = scratch[last];                                                             \
            total = name##_join(total, next);                                                      \
            scratch[last] = total;                                                                 \
        }                                                                                          \
    }

/* ---- The same by shuffles ---- */

#ifndef SINGA_PRIM_LANES

#define SINGA_PRIM_RETURN_FOR_WARPS(size, result)
#define SINGA_PRIM_DEFINE_WARP_REDUCE(name, type)
#define SINGA_PRIM_DEFINE_WARP_SCAN(name, type)

#else

#define SINGA_PRIM_RETURN_FOR_WARPS(size, result)                                                  \
    if ((size) % SINGA_PRIM_LANES == 0)                                                            \
    return result

#define SINGA_PRIM_DEFINE_WARP_REDUCE(name, type)                                                  \
    SINGA_PRIM_FUNCTION type name##_by_warps(type value, __local type *scratch)                    \
    {                                                                                              \
        unsigned lane = singa_prim_item() % SINGA_PRIM_LANES;                                      \
        unsigned warps = singa_prim_group_size() / SINGA_PRIM_LANES;                               \
        for (unsigned step = 1; step < SINGA_PRIM_LANES; step *= 2) {                              \
            type other = SINGA_PRIM_SHUFFLE(value, lane ^ step);                                   \
            type earlier = lane & step ? other : value;                                            \
            type later = lane & step ? value : other;                                              \
            value = name##_join(earlier, later);                                                   \
        }                                                                                          \
        if (lane == 0)                                                                             \
            scratch[singa_prim_item() / SINGA_PRIM_LANES] = value;                                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        value = scratch[0];                                                                        \
        for (unsigned warp = 1; warp < warps; warp++) {                                            \
            type next = scratch[warp];                                                             \
            value = name##_join(value, next);                                                      \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return value;                                                                              \
    }

#define SINGA_PRIM_DEFINE_WARP_SCAN(name, type)                                                    \
    SINGA_PRIM_FUNCTION type name##_by_warps(type value, type *running, __local type *scratch)     \
    {                                                                                              \
        unsigned lane = singa_prim_item() % SINGA_PRIM_LANES;                                      \
        unsigned own_warp = singa_prim_item() / SINGA_PRIM_LANES;                                  \
        for (unsigned step = 1; step < SINGA_PRIM_LANES; step *= 2) {                              \
            type earlier = SINGA_PRIM_SHUFFLE(value, (lane - step) % SINGA_PRIM_LANES);            \
            if (lane >= step)                                                                      \
                value = name##_join(earlier, value);                                               \
        }                                                                                          \
        type within = SINGA_PRIM_SHUFFLE(value, (lane - 1) % SINGA_PRIM_LANES);                    \
        if (lane == SINGA_PRIM_LANES - 1)                                                          \
            scratch[own_warp] = value;                                                             \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        type total = *running;                                                                     \
        type before = total;                                                                       \
        for (unsigned warp = 0; warp < singa_prim_group_size() / SINGA_PRIM_LANES; warp++) {       \
            if (warp == own_warp)                                                                  \
                before = total;                                                                    \
            type next = scratch[warp];                                                             \
            total = name##_join(total, next);                                                      \
        }                                                                                          \
        *running = total;                                                                          \
        if (lane > 0)                                                                              \
            before = name##_join(before, within);                                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return before;                                                                             \
    }

#endif

#endif
