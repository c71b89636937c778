/* BATCH_NORM_GRADIENT's last pass, across the columns of a matrix whose rows are the pixels:
 * dx = weight / deviation (dy - (dbias + dweight (x - mean) / deviation) / rows).
 * Frozen statistics leave only the first term. */
KERNEL void batch_norm_gradient(lines shape, LINES(dy), LINES(x), LINES(gate), LINES(means),
                                LINES(variances), LINES(weights), LINES(dweight), LINES(dbias),
                                LINES(dx), number epsilon, int frozen)
{
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(dy, &own.job);
        LINE(x, &own.job);
        LINE(gate, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        LINE(weights, &own.job);
        LINE(dweight, &own.job);
        LINE(dbias, &own.job);
        LINE(dx, &own.job);
        number mean[LANES];
        number inverse[LANES];
        number scale[LANES];
        number slope[LANES];
        number shift[LANES];
        load_statistics(&own, &means, &variances, epsilon, mean, inverse);
        load_wide(&weights, 0, own.width, scale);
        load_wide(&dweight, 0, own.width, slope);
        load_wide(&dbias, 0, own.width, shift);
        number portion = 1 / (number)shape.length;
        EACH_LANE(lane) {
            scale[lane] *= inverse[lane];
            slope[lane] *= inverse[lane] * portion;
            shift[lane] *= portion;
        }
        EACH_TURN(row, own) {
            number gradient[LANES];
            number values[LANES];
            load_lanes(&dy, row, own.width, gradient);
            load_lanes(&x, row, own.width, values);
            apply_gate(&gate, row, own.width, gradient);
            EACH_LANE(lane) {
                number shared = (values[lane] - mean[lane]) * slope[lane] + shift[lane];
                values[lane] = scale[lane] * (gradient[lane] - (frozen ? 0 : shared));
            }
            store_lanes(&dx, row, own.width, values);
        }
    }
}
