/* POOL and its gradient. A work-item makes up to LANES channels of one pixel, so the gradient
 * gathers from the windows over that pixel. Max pooling saves the number of each winning pixel. */

/* pool.c makes these. */
typedef struct side {
    divisor stride;
    divisor dilation;
    long image;
    long output;
    long taps;
    long pad_before;
    long counted_first; /* the cells that an average divides by */
    long counted_end;
} side;

typedef struct image_steps {
    long sample;
    long channel;
    long row;
    long column;
} image_steps;

/* Its axes are the runs of channels, the columns, the rows and the samples. */
typedef struct pixel {
    coordinates point;
    int count;
} pixel;

typedef struct span {
    long first;
    long end;
} span;

HELPER pixel pixel_of(const axes *shape, long index, long channels)
{
    pixel found;
    found.point = coordinates_of(shape, index);
    found.point.of[0] *= LANES;
    found.count = (int)min(channels - found.point.of[0], (long)LANES);
    return found;
}

/* The image of one sample as a line, in which a position is a cell_at. */
INLINE line plane_of(GLOBAL char *handle, ulong offset, const image_steps *steps, int dtype,
                     int bytes, const pixel *own)
{
    long first = own->point.of[0] * steps->channel + own->point.of[3] * steps->sample;
    line plane = {handle + offset + first * bytes, 1, steps->channel, dtype, bytes};
    return plane;
}

INLINE long cell_at(const image_steps *steps, long row, long column)
{
    return row * steps->row + column * steps->column;
}

#define IMAGE(name) BUFFER(name), image_steps name##_steps
#define PLANE(name, own)                                                                           \
    line name = plane_of(name##_handle, name##_offset, &name##_steps, dtype, bytes, own)
#define POOL_PARAMETERS                                                                            \
    axes shape, long runs, long channels, side rows, side columns, BUFFER(winners), int dtype,     \
        int bytes, int takes_max

INLINE long start_of(const side *along, long window)
{
    return window * along->stride.value - along->pad_before;
}

/* Of a number above -by. */
INLINE long quotient_up(long number, divisor by)
{
    return quotient(number + by.value - 1, by);
}

/* The taps of a window that fall in [first, end). */
HELPER span taps_within(const side *along, long window, long first, long end)
{
    long start = start_of(along, window);
    span taps = {quotient_up(max(first - start, 0L), along->dilation),
                 min(quotient_up(end - start, along->dilation), along->taps)};
    return taps;
}

INLINE long counted_taps(const side *along, long window)
{
    span taps = taps_within(along, window, along->counted_first, along->counted_end);
    return taps.end - taps.first;
}

INLINE long winner_index(const side *rows, const side *columns, long channels, const pixel *own,
                         long row, long column)
{
    long output = (own->point.of[3] * rows->output + row) * columns->output + column;
    return output * channels + own->point.of[0];
}

KERNEL void pool(POOL_PARAMETERS, IMAGE(x), IMAGE(y))
{
    FOR_EACH(index, runs) {
        pixel own = pixel_of(&shape, index, channels);
        PLANE(x, &own);
        PLANE(y, &own);
        long row = own.point.of[2];
        long column = own.point.of[1];
        span down = taps_within(&rows, row, 0, rows.image);
        span right = taps_within(&columns, column, 0, columns.image);
        long top = start_of(&rows, row) + down.first * rows.dilation.value;
        long left = start_of(&columns, column) + right.first * columns.dilation.value;

        number results[LANES];
        winner_pack chosen;
        fill_lanes(results, takes_max ? -INFINITY : 0);
        EACH_LANE(lane)
            chosen.of[lane] = (int)(top * columns.image + left);
        for (long tap = 0; tap < down.end - down.first; tap++) {
            long from_row = top + tap * rows.dilation.value;
            for (long next = 0; next < right.end - right.first; next++) {
                long from_column = left + next * columns.dilation.value;
                int cell = (int)(from_row * columns.image + from_column);
                number values[LANES];
                load_lanes(&x, cell_at(&x_steps, from_row, from_column), own.count, values);
                EACH_LANE(lane) {
                    bool wins = (values[lane] > results[lane]) | (values[lane] != values[lane]);
                    number largest = wins ? values[lane] : results[lane];
                    chosen.of[lane] = wins ? cell : chosen.of[lane];
                    results[lane] = takes_max ? largest : results[lane] + values[lane];
                }
            }
        }
        if (!takes_max) {
            number cells = (number)(counted_taps(&rows, row) * counted_taps(&columns, column));
            EACH_LANE(lane)
                results[lane] /= cells;
        }
        store_lanes(&y, cell_at(&y_steps, row, column), own.count, results);
        if (PRESENT(winners)) {
            long first = winner_index(&rows, &columns, channels, &own, row, column);
            winner_store_pack(ADDRESS(int, winners) + first, 1, own.count, &chosen);
        }
    }
}

/* The windows that reach from before a cell to after it. With dilation, some skip it. */
HELPER span windows_over(const side *along, long cell)
{
    long padded = cell + along->pad_before;
    long reach = (along->taps - 1) * along->dilation.value;
    span windows = {quotient_up(max(padded - reach, 0L), along->stride),
                    min(quotient(padded, along->stride) + 1, along->output)};
    return windows;
}

INLINE bool has_tap_at(const side *along, long window, long cell)
{
    long distance = cell - start_of(along, window);
    return quotient(distance, along->dilation) * along->dilation.value == distance;
}

KERNEL void pool_gradient(POOL_PARAMETERS, IMAGE(dy), IMAGE(dx))
{
    FOR_EACH(index, runs) {
        pixel own = pixel_of(&shape, index, channels);
        PLANE(dy, &own);
        PLANE(dx, &own);
        long own_row = own.point.of[2];
        long own_column = own.point.of[1];
        int cell = (int)(own_row * columns.image + own_column);
        span down = windows_over(&rows, own_row);
        span right = windows_over(&columns, own_column);

        number totals[LANES];
        fill_lanes(totals, 0);
        for (long row = down.first; row < down.end; row++) {
            for (long column = right.first; column < right.end; column++) {
                number values[LANES];
                load_lanes(&dy, cell_at(&dy_steps, row, column), own.count, values);
                if (takes_max) {
                    long first = winner_index(&rows, &columns, channels, &own, row, column);
                    winner_pack chosen =
                        winner_load_pack(ADDRESS(int, winners) + first, 1, own.count);
                    EACH_LANE(lane)
                        totals[lane] += chosen.of[lane] == cell ? values[lane] : 0;
                } else if (has_tap_at(&rows, row, own_row) &&
                           has_tap_at(&columns, column, own_column)) {
                    long cells = counted_taps(&rows, row) * counted_taps(&columns, column);
                    EACH_LANE(lane)
                        totals[lane] += values[lane] / (number)cells;
                }
            }
        }
        store_lanes(&dx, cell_at(&dx_steps, own_row, own_column), own.count, totals);
    }
}
