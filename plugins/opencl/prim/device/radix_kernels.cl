/* The launches of one pass of a sort, or of top-k: count each piece's digits, then use the counts.
 * A segment of one piece needs no first launch, since its group can count for itself. */

KERNEL(prim_count)
{
    __local prim_shared shared;
    prim_job job = JOB;
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        prim_count_digits(&job, &piece, piece.end, &shared);
        for (uint digit = ITEM; digit < RADIX; digit += GROUP)
            prim_counts(&job, number)[digit] = shared.totals[digit];
    }
}

/* Sets the totals to the segment's counts, and the targets to those of the pieces before this. */
FUNCTION void prim_survey(const prim_job *job, const prim_piece *piece, __local prim_shared *shared)
{
    ulong parts = job->numbers.parts;
    bool is_alone = parts == 1;
    prim_count_digits(job, piece, is_alone ? piece->end : piece->begin, shared);
    prim_add_counts(prim_counts(job, is_alone ? 0 : piece->segment * parts), is_alone ? 0 : parts,
                    piece->part, shared);
}

KERNEL(prim_scatter)
{
    __local prim_shared shared;
    prim_job job = JOB;
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        prim_survey(&job, &piece, &shared);
        if (ITEM == 0) {
            ulong lower_digits = 0;
            for (uint digit = 0; digit < RADIX; digit++) {
                shared.targets[digit] += lower_digits;
                lower_digits += shared.totals[digit];
            }
        }
        SYNCHRONISE();
        prim_scatter_piece(&job, &piece, &shared);
    }
}

#if TOP_K

/* Adds to each segment's threshold the digit that its kth key has. */
KERNEL(prim_narrow)
{
    __local prim_shared shared;
    prim_job job = JOB;
    EACH_TASK (segment, &job) {
        prim_piece piece = prim_locate(&job, segment * numbers.parts);
        prim_survey(&job, &piece, &shared);
#if TILES
        /* Every work-item has read the threshold before it changes. */
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
        if (ITEM == 0) {
            ulong digit = 0;
            for (ulong seen = shared.totals[0]; seen < numbers.outputs && digit < RADIX - 1;)
                seen += shared.totals[++digit];
            prim_thresholds(&job)[segment] += digit << numbers.settings[PRIM_SHIFT];
        }
    }
}

#endif
