/* The mean and variance of a matrix's columns in one pass, by Welford's update and Chan's merger.
 * They work on x minus its first row, so that a large mean costs no accuracy. */
typedef struct moments {
    number count;
    number mean;
    number squares; /* of the distances from the mean */
} moments;

INLINE moments merge_moments(moments a, moments b)
{
    number count = a.count + b.count;
    number distance = b.mean - a.mean;
    number move = distance * (b.count / (count > 0 ? count : 1));
    a.squares += b.squares + a.count * move * distance;
    a.mean += move;
    a.count = count;
    return a;
}

DEFINE_TEAM_REDUCE(team_merge, moments, merge_moments)

HELPER void team_moments(const share *own, number count, number *mean, number *squares,
                         LOCAL moments *scratch)
{
    moments found[LANES];
    EACH_LANE(lane) {
        found[lane].count = count;
        found[lane].mean = mean[lane];
        found[lane].squares = squares[lane];
    }
    team_merge(own, found, scratch);
    EACH_LANE(lane) {
        mean[lane] = found[lane].mean;
        squares[lane] = found[lane].squares;
    }
}

/* Takes in `added` more rows, whose means are `values`, after `count` rows. */
HELPER void add_rows(number count, number added, const number *values, number *mean,
                     number *squares)
{
    number portion = added / (count + added);
    EACH_LANE(lane) {
        number distance = values[lane] - mean[lane];
        number move = distance * portion;
        squares[lane] += count * move * distance;
        mean[lane] += move;
    }
}

KERNEL void measure_parts(lines shape, LINES(x), LINES(part_means), LINES(part_squares))
{
    SHARED moments scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(part_means, &own.job);
        LINE(part_squares, &own.job);
        number origin[LANES];
        number mean[LANES];
        number squares[LANES];
        number count = 0;
        load_lanes(&x, 0, own.width, origin);
        fill_lanes(mean, 0);
        fill_lanes(squares, 0);
        EACH_TURN(row, own) {
            number values[LANES];
            load_lanes(&x, row, own.width, values);
            EACH_LANE(lane)
                values[lane] -= origin[lane];
            add_rows(count, 1, values, mean, squares);
            count += 1;
        }
        team_moments(&own, count, mean, squares, scratch);
        if (own.leads) {
            store_wide(&part_means, own.job.part, own.width, mean);
            store_wide(&part_squares, own.job.part, own.width, squares);
        }
    }
}

KERNEL void merge_parts(lines shape, LINES(part_means), LINES(part_squares), LINES(x), LINES(means),
                        LINES(variances), long rows, long part_rows)
{
    SHARED moments scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(part_means, &own.job);
        LINE(part_squares, &own.job);
        LINE(x, &own.job);
        LINE(means, &own.job);
        LINE(variances, &own.job);
        number values[LANES];
        number mean[LANES];
        number squares[LANES];
        number count = 0;
        fill_lanes(mean, 0);
        fill_lanes(squares, 0);
        EACH_TURN(part, own) {
            number within[LANES];
            number added = (number)min(part_rows, rows - part * part_rows);
            load_wide(&part_means, part, own.width, values);
            load_wide(&part_squares, part, own.width, within);
            add_rows(count, added, values, mean, squares);
            count += added;
            EACH_LANE(lane)
                squares[lane] += within[lane];
        }
        team_moments(&own, count, mean, squares, scratch);
        if (own.leads) {
            load_lanes(&x, 0, own.width, values);
            EACH_LANE(lane) {
                mean[lane] += values[lane];
                squares[lane] /= (number)rows;
            }
            store_wide(&means, 0, own.width, mean);
            store_wide(&variances, 0, own.width, squares);
        }
    }
}
