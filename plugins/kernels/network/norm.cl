/* What the norms share: sums that go in pairs, the use of statistics, and the epilogue. */
typedef struct pair {
    number first;
    number second;
} pair;

INLINE pair add_pairs(pair a, pair b)
{
    a.first += b.first;
    a.second += b.second;
    return a;
}

DEFINE_TEAM_REDUCE(team_sum_pairs, pair, add_pairs)

HELPER void team_sums(const share *own, number *first, number *second, LOCAL pair *scratch)
{
    pair sums[LANES];
    EACH_LANE(lane) {
        sums[lane].first = first[lane];
        sums[lane].second = second[lane];
    }
    team_sum_pairs(own, sums, scratch);
    EACH_LANE(lane) {
        first[lane] = sums[lane].first;
        second[lane] = sums[lane].second;
    }
}

HELPER void load_statistics(const share *own, const line *means, const line *variances,
                            number epsilon, number *mean, number *inverse)
{
    load_wide(means, 0, own->width, mean);
    load_wide(variances, 0, own->width, inverse);
    EACH_LANE(lane)
        inverse[lane] = 1 / sqrt(inverse[lane] + epsilon);
}

HELPER void load_normalised(const line *x, long position, int count, number mean, number inverse,
                            number *values)
{
    load_lanes(x, position, count, values);
    EACH_LANE(lane)
        values[lane] = (values[lane] - mean) * inverse;
}

HELPER void apply_gate(const line *gate, long position, int count, number *values)
{
    if (!gate->start)
        return;
    number gates[LANES];
    load_lanes(gate, position, count, gates);
    EACH_LANE(lane)
        values[lane] = gates[lane] <= 0 ? 0 : values[lane];
}

HELPER void apply_epilogue(const line *residual, int rectifies, const line *gate, long position,
                           int count, number *values)
{
    if (residual->start) {
        number residuals[LANES];
        load_lanes(residual, position, count, residuals);
        EACH_LANE(lane)
            values[lane] += residuals[lane];
    }
    EACH_LANE(lane)
        values[lane] = rectifies && values[lane] < 0 ? 0 : values[lane];
    apply_gate(gate, position, count, values);
}

