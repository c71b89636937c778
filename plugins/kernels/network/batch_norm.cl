/* BATCH_NORM's last pass, across the columns of a matrix whose rows are the pixels. */
KERNEL void batch_norm(lines shape, LINES(x), LINES(y), LINES(residual), LINES(gate),
                       LINES(weights), LINES(biases), LINES(means), LINES(variances),
                       number epsilon, int rectifies)
{
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(y, &own.job);
        LINE(residual, &own.job);
        LINE(gate, &own.job);
        LINE(weights, &own.job);
        LINE(biases, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        number values[LANES];
        number mean[LANES];
        number scale[LANES];
        number bias[LANES];
        load_statistics(&own, &means, &variances, epsilon, mean, scale);
        load_wide(&weights, 0, own.width, values);
        load_wide(&biases, 0, own.width, bias);
        EACH_LANE(lane)
            scale[lane] *= values[lane];
        EACH_TURN(row, own) {
            load_lanes(&x, row, own.width, values);
            EACH_LANE(lane)
                values[lane] = (values[lane] - mean[lane]) * scale[lane] + bias[lane];
            apply_epilogue(&residual, rectifies, &gate, row, own.width, values);
            store_lanes(&y, row, own.width, values);
        }
    }
}
