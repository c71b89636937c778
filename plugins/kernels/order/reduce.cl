/* REDUCE and SCAN along one axis. The reduction is an argument, numbered as singa_reduction. */
enum { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MIN, REDUCE_MAX };

INLINE number combined(int reduction, number a, number b)
{
    if (reduction == REDUCE_SUM)
        return SUM_OF(a, b);
    if (reduction == REDUCE_PRODUCT)
        return PRODUCT_OF(a, b);
    return reduction == REDUCE_MIN ? SINGA_PRIM_MIN(a, b) : SINGA_PRIM_MAX(a, b);
}

/* The choice stays outside the loops, so that they vectorise. */
HELPER void combine_lanes(int reduction, number *restrict totals, const number *restrict values)
{
    if (reduction == REDUCE_SUM) {
        EACH_LANE(lane)
            totals[lane] = SUM_OF(totals[lane], values[lane]);
    } else if (reduction == REDUCE_PRODUCT) {
        EACH_LANE(lane)
            totals[lane] = PRODUCT_OF(totals[lane], values[lane]);
    } else if (reduction == REDUCE_MIN) {
        EACH_LANE(lane)
            totals[lane] = SINGA_PRIM_MIN(totals[lane], values[lane]);
    } else {
        EACH_LANE(lane)
            totals[lane] = SINGA_PRIM_MAX(totals[lane], values[lane]);
    }
}

/* The work-group functions give an operator its operands alone, so these carry their reduction. */
typedef struct term {
    number value;
    int reduction;
} term;

INLINE term term_of(int reduction, number value)
{
    term made = {value, reduction};
    return made;
}

INLINE term combine_terms(term a, term b)
{
    return term_of(a.reduction, combined(a.reduction, a.value, b.value));
}

DEFINE_TEAM_REDUCE(reduce_terms, term, combine_terms)

/* y has one element for each part. */
KERNEL void reduce(lines shape, LINES(x), LINES(y), int reduction, number identity)
{
    SHARED term scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(y, &own.job);
        number totals[LANES];
        number values[LANES];
        fill_lanes(totals, identity);
        EACH_TURN(position, own) {
            int count = lanes_at(&own, position);
            load_lanes(&x, position, count, values);
            pad_lanes(values, count, identity);
            combine_lanes(reduction, totals, values);
        }
        term terms[LANES];
        EACH_LANE(lane)
            terms[lane] = term_of(reduction, totals[lane]);
        reduce_terms(&own, terms, scratch);
        EACH_LANE(lane)
            values[lane] = terms[lane].value;
        if (own.leads)
            store_lanes(&y, own.job.part, own.width, values);
    }
}

#if GROUP_SIZE > 1
SINGA_PRIM_DEFINE_SCAN(scan_terms, term, combine_terms)
#endif

/* Each lane has a line of its own, which one work-item walks. */
HELPER void scan_across(const share *own, const line *x, const line *y, int reduction,
                        number *running, int exclusive)
{
    EACH_TURN(position, *own) {
        number values[LANES];
        load_lanes(x, position, own->width, values);
        if (exclusive)
            store_lanes(y, position, own->width, running);
        combine_lanes(reduction, running, values);
        if (!exclusive)
            store_lanes(y, position, own->width, running);
    }
}

HELPER void scan_along(const share *own, const line *x, const line *y, term running,
                       number identity, int exclusive, LOCAL term *scratch)
{
    int reduction = running.reduction;
    for (long tile = own->job.first; tile < own->job.end; tile += own->stride) {
        long position = tile + ITEM * LANES;
        int count = position < own->job.end ? lanes_at(own, position) : 0;
        number values[LANES];
        fill_lanes(values, identity);
        if (count > 0)
            load_lanes(x, position, count, values);
        pad_lanes(values, count, identity);

        number total = identity;
        FOR_UP_TO(lane, LANES, LANES) {
            number next = combined(reduction, total, values[lane]);
            values[lane] = exclusive ? total : next;
            total = next;
        }
#if GROUP_SIZE > 1
        term before = scan_terms_exclusive(term_of(reduction, total), &running, scratch);
#else
        term before = running;
        running = combine_terms(running, term_of(reduction, total));
#endif
        number results[LANES];
        fill_lanes(results, before.value);
        combine_lanes(reduction, results, values);
        if (count > 0)
            store_lanes(y, position, count, results);
    }
}

/* Told no number of groups, NVIDIA's assembler spills registers in one warp's scan of integers. */
#if IS_INTEGER && GROUP_SIZE <= 32
#define SCAN_KERNEL PAIRED_KERNEL
#else
#define SCAN_KERNEL KERNEL
#endif

/* `carries`, if present, has the result of all that comes before each part. */
SCAN_KERNEL void scan(lines shape, LINES(x), LINES(y), LINES(carries), int reduction,
                      number identity, int exclusive)
{
    SHARED term scratch[GROUP_SIZE];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(y, &own.job);
        LINE(carries, &own.job);
        number running[LANES];
        fill_lanes(running, identity);
        if (carries.start)
            load_wide(&carries, own.job.part, own.width, running);
        if (own.job.across)
            scan_across(&own, &x, &y, reduction, running, exclusive);
        else
            scan_along(&own, &x, &y, term_of(reduction, running[0]), identity, exclusive, scratch);
    }
}
