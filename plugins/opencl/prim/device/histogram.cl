/* Histograms. Pieces count into rows of 32-bit counters in scratch, and a second kernel adds the
 * rows. Only integers are added, so the order of the atomics changes nothing. */

/* The meanings of `settings`, as in histogram.c. */
enum { PRIM_LOWER, PRIM_LIMIT, PRIM_SCALE, PRIM_DIVISOR };

#if VALUE_IS_FLOAT64
#define REAL(bits) as_double(bits)
#else
#define REAL(bits) as_float((uint)(bits))
#endif

/* The number of bins, if the value is in none. */
FUNCTION ulong prim_bin_of(const prim_job *job, prim_value value)
{
    const ulong *settings = job->numbers.settings;
    ulong bins = job->numbers.outputs;
#if VALUE_IS_FLOAT
    if (!(value >= REAL(settings[PRIM_LOWER]) && value < REAL(settings[PRIM_LIMIT])))
        return bins;
    uint bin = (uint)((value - REAL(settings[PRIM_LOWER])) * REAL(settings[PRIM_SCALE]));
    return min((ulong)bin, bins - 1);
#else
    ulong distance = (ulong)value - settings[PRIM_LOWER];
    if (distance >= settings[PRIM_LIMIT])
        return bins;
    distance *= settings[PRIM_SCALE];
    return settings[PRIM_DIVISOR] > 1 ? distance / settings[PRIM_DIVISOR] : distance;
#endif
}

/* Rows share no cache line. */
FUNCTION __global uint *prim_row(const prim_job *job, ulong row, ulong bins)
{
    return (__global uint *)job->work + row * prim_divide_up(bins, ROW_GRAIN) * ROW_GRAIN;
}

#if TILES

KERNEL(prim_tally)
{
    __local uint counters[LOCAL_BINS];
    prim_job job = JOB;
    uint local_bins = min(numbers.outputs, (ulong)LOCAL_BINS);
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        __global uint *row = prim_row(&job, piece.begin / ROW_CAPACITY, numbers.outputs);
        for (uint bin = ITEM; bin < local_bins; bin += GROUP)
            counters[bin] = 0;
        SYNCHRONISE();
        for (ulong place = piece.begin + ITEM; place < piece.end; place += GROUP) {
            ulong bin = prim_bin_of(&job, prim_value_at(&job, place));
            if (bin < local_bins)
                atomic_inc(&counters[bin]);
            else if (bin < numbers.outputs)
                atomic_inc(&row[bin]);
        }
        SYNCHRONISE();
        for (uint bin = ITEM; bin < local_bins; bin += GROUP) {
            if (counters[bin] > 0)
                atomic_add(&row[bin], counters[bin]);
        }
    }
}

#else

KERNEL(prim_tally)
{
    prim_job job = JOB;
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        __global uint *row = prim_row(&job, number, numbers.outputs);
        for (ulong place = piece.begin; place < piece.end; place++) {
            ulong bin = prim_bin_of(&job, prim_value_at(&job, place));
            if (bin < numbers.outputs)
                row[bin]++;
        }
    }
}

#endif

/* Here the pieces are of the bins, and `outputs` is the number of rows. */
KERNEL(prim_add_rows)
{
    prim_job job = JOB;
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        for (ulong bin = piece.begin + ITEM; bin < piece.end; bin += GROUP) {
            ulong total = 0;
            for (ulong row = 0; row < numbers.outputs; row++)
                total += prim_row(&job, row, numbers.count)[bin];
            job.output[bin] = total;
        }
    }
}
