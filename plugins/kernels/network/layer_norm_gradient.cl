/* LAYER_NORM_GRADIENT's dx, with a team for each row. */
HELPER void load_weighted(const line *dy, const line *weights, long column, int count,
                          number *values)
{
    number weight[LANES];
    load_lanes(dy, column, count, values);
    load_wide(weights, column, count, weight);
    EACH_LANE(lane)
        values[lane] *= weight[lane];
}

/* With g = dy weight: dx = (g - mean(g) - normalised mean(g normalised)) / deviation */
KERNEL void layer_norm_gradient(lines shape, LINES(dy), LINES(x), LINES(means), LINES(variances),
                                LINES(weights), LINES(residual), LINES(gate), LINES(dx),
                                number epsilon, int rms, int rectifies)
{
    SHARED pair scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(dy, &own.job);
        LINE(x, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        LINE(weights, &own.job);
        LINE(residual, &own.job);
        LINE(gate, &own.job);
        LINE(dx, &own.job);
        number mean = WIDE_AT(means, 0);
        number inverse = 1 / sqrt(WIDE_AT(variances, 0) + epsilon);
        number gradient[LANES];
        number values[LANES];
        number weighted[LANES];
        number plain[LANES];
        fill_lanes(weighted, 0);
        fill_lanes(plain, 0);
        EACH_TURN(column, own) {
            int count = lanes_at(&own, column);
            load_weighted(&dy, &weights, column, count, gradient);
            load_normalised(&x, column, count, mean, inverse, values);
            pad_lanes(gradient, count, 0);
            EACH_LANE(lane) {
                weighted[lane] += gradient[lane] * values[lane];
                plain[lane] += gradient[lane];
            }
        }
        team_sums(&own, weighted, plain, scratch);
        number slope = weighted[0] / (number)shape.length;
        number shift = rms ? 0 : plain[0] / (number)shape.length;
        EACH_TURN(column, own) {
            int count = lanes_at(&own, column);
            load_weighted(&dy, &weights, column, count, gradient);
            load_normalised(&x, column, count, mean, inverse, values);
            EACH_LANE(lane)
                values[lane] = (gradient[lane] - (values[lane] * slope + shift)) * inverse;
            apply_epilogue(&residual, rectifies, &gate, column, count, values);
            store_lanes(&dx, column, count, values);
        }
    }
}
