/* LAYER_NORM. The saved state is each row's mean and variance. */

/* Sums a row's distances from `centre`, and their squares, and divides both by its length. */
HELPER pair measure_row(const share *own, const line *x, number centre, LOCAL pair *scratch)
{
    number plain[LANES];
    number squares[LANES];
    fill_lanes(plain, 0);
    fill_lanes(squares, 0);
    EACH_TURN(column, *own) {
        int count = lanes_at(own, column);
        number values[LANES];
        load_lanes(x, column, count, values);
        pad_lanes(values, count, centre);
        EACH_LANE(lane) {
            number distance = values[lane] - centre;
            plain[lane] += distance;
            squares[lane] += distance * distance;
        }
    }
    team_sums(own, plain, squares, scratch);
    pair means = {plain[0] / (number)own->job.end, squares[0] / (number)own->job.end};
    return means;
}

KERNEL void layer_norm(lines shape, LINES(x), LINES(y), LINES(weights), LINES(biases), LINES(means),
                       LINES(variances), number epsilon, int rms)
{
    SHARED pair scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(y, &own.job);
        LINE(weights, &own.job);
        LINE(biases, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        /* A large mean is found only roughly at first; what it leaves over corrects it. */
        pair rough = measure_row(&own, &x, 0, scratch);
        pair fine = measure_row(&own, &x, rough.first, scratch);
        number centre = rms ? 0 : rough.first;
        number rest = rms ? 0 : fine.first;
        number variance = rms ? rough.second : fine.second - rest * rest;
        variance = variance < 0 ? 0 : variance;
        if (own.leads && means.start) {
            WIDE_AT(means, 0) = centre + rest;
            WIDE_AT(variances, 0) = variance;
        }
        number inverse = 1 / sqrt(variance + epsilon);
        EACH_TURN(column, own) {
            int count = lanes_at(&own, column);
            number values[LANES];
            number weight[LANES];
            number bias[LANES];
            load_lanes(&x, column, count, values);
            load_wide(&weights, column, count, weight);
            load_wide(&biases, column, count, bias);
            EACH_LANE(lane)
                values[lane] = (values[lane] - centre - rest) * inverse * weight[lane] + bias[lane];
            store_lanes(&y, column, count, values);
        }
    }
}

