/* SOFTMAX, CROSS_ENTROPY and their gradients. A team reads its lines again from the cache, so
 * they may have any length. */
#define LARGER_OF(a, b) ((b) > (a) ? (b) : (a))

DEFINE_TEAM_REDUCE(team_max, number, LARGER_OF)
DEFINE_TEAM_REDUCE(team_sum, number, SUM_OF)

HELPER void exponentiate(number *values)
{
#if CPU_STYLE
    JOIN(vstore, LANES)(exp(JOIN(vload, LANES)(0, values)), 0, values);
#else
    EACH_LANE(lane)
        values[lane] = exp(values[lane]);
#endif
}

HELPER void load_shifted(const line *x, long position, int count, const number *largest,
                         number *values)
{
    load_lanes(x, position, count, values);
    EACH_LANE(lane)
        values[lane] -= largest[lane];
}

/* Finds max x, and the sum of exp(x - max x). A NaN may miss the first, but spoils the second. */
HELPER void measure_lines(const share *own, const line *x, number *largest, number *total,
                          LOCAL number *scratch)
{
    number values[LANES];
    fill_lanes(largest, -INFINITY);
    EACH_TURN(position, *own) {
        load_lanes(x, position, lanes_at(own, position), values);
        EACH_LANE(lane)
            largest[lane] = LARGER_OF(largest[lane], values[lane]);
    }
    team_max(own, largest, scratch);

    fill_lanes(total, 0);
    EACH_TURN(position, *own) {
        int count = lanes_at(own, position);
        load_shifted(x, position, count, largest, values);
        exponentiate(values);
        pad_lanes(values, count, 0);
        EACH_LANE(lane)
            total[lane] += values[lane];
    }
    team_sum(own, total, scratch);
}

KERNEL void softmax(lines shape, LINES(x), LINES(y), int logarithm)
{
    SHARED number scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(y, &own.job);
        number largest[LANES];
        number total[LANES];
        measure_lines(&own, &x, largest, total, scratch);
        FOR_UP_TO(lane, own.width, LANES)
            total[lane] = logarithm ? log(total[lane]) : 1 / total[lane];
        if (!own.job.across)
            fill_lanes(total, total[0]);
        EACH_TURN(position, own) {
            int count = lanes_at(&own, position);
            number values[LANES];
            load_shifted(&x, position, count, largest, values);
            if (!logarithm)
                exponentiate(values);
            EACH_LANE(lane)
                values[lane] = logarithm ? values[lane] - total[lane] : values[lane] * total[lane];
            store_lanes(&y, position, count, values);
        }
    }
}

/* dx = y (dy - sum dy y), or for the logarithm dx = dy - exp(y) sum dy */
KERNEL void softmax_gradient(lines shape, LINES(dy), LINES(y), LINES(dx), int logarithm)
{
    SHARED number scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(dy, &own.job);
        LINE(y, &own.job);
        LINE(dx, &own.job);
        number values[LANES];
        number results[LANES];
        number total[LANES];
        fill_lanes(total, 0);
        fill_lanes(results, 1);
        EACH_TURN(position, own) {
            int count = lanes_at(&own, position);
            load_lanes(&dy, position, count, values);
            if (!logarithm)
                load_lanes(&y, position, count, results);
            EACH_LANE(lane)
                total[lane] += lane < count ? values[lane] * results[lane] : 0;
        }
        team_sum(&own, total, scratch);
        EACH_TURN(position, own) {
            int count = lanes_at(&own, position);
            load_lanes(&dy, position, count, values);
            load_lanes(&y, position, count, results);
            if (logarithm)
                exponentiate(results);
            EACH_LANE(lane)
                values[lane] = logarithm ? values[lane] - results[lane] * total[lane]
                                         : results[lane] * (values[lane] - total[lane]);
            store_lanes(&dx, position, count, values);
        }
    }
}

/* Along lines only. Writes the loss or, if `dlogits` is present, reads its gradient there and gives
 * dlogits = dloss (softmax - one-hot). */
KERNEL void cross_entropy(lines shape, LINES(logits), LINES(labels), LINES(loss), LINES(dlogits),
                          BUFFER(fault), int op, long ignored_label)
{
    SHARED number scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(logits, &own.job);
        LINE(labels, &own.job);
        LINE(loss, &own.job);
        LINE(dlogits, &own.job);
        long label = INDEX_AT(labels, 0);
        bool counts = label != ignored_label && (ulong)label < (ulong)shape.length;
        if (own.leads && !counts && label != ignored_label)
            report_fault(ADDRESS(int, fault), op);
        number largest[LANES];
        number total[LANES];
        measure_lines(&own, &logits, largest, total, scratch);

        if (dlogits.start) {
            number inverse = 1 / total[0];
            number dloss = WIDE_AT(loss, 0);
            EACH_TURN(position, own) {
                int count = lanes_at(&own, position);
                int labelled = counts ? (int)clamp(label - position, -1L, (long)LANES) : -1;
                number values[LANES];
                load_shifted(&logits, position, count, largest, values);
                exponentiate(values);
                EACH_LANE(lane)
                    values[lane] =
                        counts ? dloss * (values[lane] * inverse - (lane == labelled)) : 0;
                store_lanes(&dlogits, position, count, values);
            }
        } else if (own.leads) {
            WIDE_AT(loss, 0) = counts ? log(total[0]) - (LOAD_AT(logits, label) - largest[0]) : 0;
        }
    }
}
