/* One pass of a radix sort over one contiguous piece, by one work-item. */

typedef struct prim_shared {
    ulong totals[RADIX];
    ulong targets[RADIX];
} prim_shared;

/* Sets the totals to the digits' counts, from the piece's beginning up to `end`. */
FUNCTION void prim_count_digits(const prim_job *job, const prim_piece *piece, ulong end,
                                __local prim_shared *shared)
{
    prim_input threshold = prim_threshold_of(job, piece);
    for (uint digit = 0; digit < RADIX; digit++) {
        shared->totals[digit] = 0;
        shared->targets[digit] = 0;
    }
    /* With two sets of counters, a run of one digit waits half as long for its own stores. */
    ulong place = piece->begin;
    for (; place + 2 <= end; place += 2) {
        shared->totals[prim_digit_of(job, threshold, job->input[place])]++;
        shared->targets[prim_digit_of(job, threshold, job->input[place + 1])]++;
    }
    if (place < end)
        shared->totals[prim_digit_of(job, threshold, job->input[place])]++;
    for (uint digit = 0; digit < RADIX; digit++)
        shared->totals[digit] += shared->targets[digit];
}

/* Adds the counts of `parts` pieces to the totals, and sets the targets to those before `own`. */
FUNCTION void prim_add_counts(const __global ulong *counts, ulong parts, ulong own,
                              __local prim_shared *shared)
{
    for (uint digit = 0; digit < RADIX; digit++)
        shared->targets[digit] = 0;
    for (ulong part = 0; part < parts; part++) {
        for (uint digit = 0; digit < RADIX; digit++) {
            if (part == own)
                shared->targets[digit] = shared->totals[digit];
            shared->totals[digit] += counts[part * RADIX + digit];
        }
    }
}

FUNCTION void prim_scatter_piece(const prim_job *job, const prim_piece *piece,
                                 __local prim_shared *shared)
{
    prim_input threshold = prim_threshold_of(job, piece);
    for (ulong place = piece->begin; place < piece->end; place++) {
        prim_input key = job->input[place];
        prim_move(job, piece, place, key, shared->targets[prim_digit_of(job, threshold, key)]++);
    }
}
