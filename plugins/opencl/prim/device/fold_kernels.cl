/* The two launches of a reduction or a scan. The first leaves one partial result for each piece;
 * the second joins them in their order, so that no result depends on which group ran when. */

KERNEL(prim_reduce)
{
    __local prim_result shared[SHARED_COUNT];
    prim_job job = JOB;
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        prim_result result = prim_reduce_piece(&job, &piece, shared);
        if (ITEM == 0 && numbers.parts > 1)
            prim_partials(&job)[number] = result;
        else if (ITEM == 0 && !SCAN)
            prim_finish(&job, piece.segment, result);
    }
}

#if SCAN

KERNEL(prim_scan)
{
    __local prim_result shared[SHARED_COUNT];
    prim_job job = JOB;
    EACH_TASK (number, &job) {
        prim_piece piece = prim_locate(&job, number);
        prim_total before =
            prim_join_partials(prim_partials(&job) + (number - piece.part), piece.part, shared);
        prim_total total = prim_scan_piece(&job, &piece, before, shared);
#if SELECT
        if (ITEM == 0 && piece.part == numbers.parts - 1)
            job.second[0] = total;
#endif
    }
}

#else

KERNEL(prim_merge)
{
    __local prim_result shared[SHARED_COUNT];
    prim_job job = JOB;
    EACH_TASK (segment, &job) {
        prim_result result = prim_join_partials(prim_partials(&job) + segment * numbers.parts,
                                                numbers.parts, shared);
        if (ITEM == 0)
            prim_finish(&job, segment, result);
    }
}

#endif
