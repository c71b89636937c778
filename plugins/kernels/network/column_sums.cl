/* The norms' dweight = sum dy normalised and dbias = sum dy, across the columns of a matrix. */

/* Each output has one element for each part. */
HELPER void store_sums(const share *own, const line *dweight, number *weighted, const line *dbias,
                       number *plain, LOCAL pair *scratch)
{
    team_sums(own, weighted, plain, scratch);
    if (own->leads) {
        store_wide(dweight, own->job.part, own->width, weighted);
        store_wide(dbias, own->job.part, own->width, plain);
    }
}

/* For BATCH_NORM_GRADIENT, whose statistics belong to the columns. */
KERNEL void sum_channels(lines shape, LINES(dy), LINES(x), LINES(gate), LINES(means),
                        LINES(variances), LINES(dweight), LINES(dbias), number epsilon)
{
    SHARED pair scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(dy, &own.job);
        LINE(x, &own.job);
        LINE(gate, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        LINE(dweight, &own.job);
        LINE(dbias, &own.job);
        number mean[LANES];
        number inverse[LANES];
        number weighted[LANES];
        number plain[LANES];
        load_statistics(&own, &means, &variances, epsilon, mean, inverse);
        fill_lanes(weighted, 0);
        fill_lanes(plain, 0);
        EACH_TURN(row, own) {
            number gradient[LANES];
            number values[LANES];
            load_lanes(&dy, row, own.width, gradient);
            load_lanes(&x, row, own.width, values);
            apply_gate(&gate, row, own.width, gradient);
            EACH_LANE(lane) {
                weighted[lane] += gradient[lane] * ((values[lane] - mean[lane]) * inverse[lane]);
                plain[lane] += gradient[lane];
            }
        }
        store_sums(&own, &dweight, weighted, &dbias, plain, scratch);
    }
}

/* For LAYER_NORM_GRADIENT, whose statistics belong to the rows. */
KERNEL void sum_features(lines shape, LINES(dy), LINES(x), LINES(means), LINES(variances),
                        LINES(dweight), LINES(dbias), number epsilon)
{
    SHARED pair scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(dy, &own.job);
        LINE(x, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        LINE(dweight, &own.job);
        LINE(dbias, &own.job);
        number weighted[LANES];
        number plain[LANES];
        fill_lanes(weighted, 0);
        fill_lanes(plain, 0);
        EACH_TURN(row, own) {
            number gradient[LANES];
            number values[LANES];
            number inverse = 1 / sqrt(WIDE_AT(variances, row) + epsilon);
            load_lanes(&dy, row, own.width, gradient);
            load_normalised(&x, row, own.width, WIDE_AT(means, row), inverse, values);
            EACH_LANE(lane) {
                weighted[lane] += gradient[lane] * values[lane];
                plain[lane] += gradient[lane];
            }
        }
        store_sums(&own, &dweight, weighted, &dbias, plain, scratch);
    }
}

/* The second stage of both gradients' sums. */
KERNEL void add_parts(lines shape, LINES(dweights), LINES(dbiases), LINES(dweight), LINES(dbias))
{
    SHARED pair scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(dweights, &own.job);
        LINE(dbiases, &own.job);
        LINE(dweight, &own.job);
        LINE(dbias, &own.job);
        number weighted[LANES];
        number plain[LANES];
        fill_lanes(weighted, 0);
        fill_lanes(plain, 0);
        EACH_TURN(part, own) {
            number first[LANES];
            number second[LANES];
            load_wide(&dweights, part, own.width, first);
            load_wide(&dbiases, part, own.width, second);
            EACH_LANE(lane) {
                weighted[lane] += first[lane];
                plain[lane] += second[lane];
            }
        }
        store_sums(&own, &dweight, weighted, &dbias, plain, scratch);
    }
}
