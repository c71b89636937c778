/* Reduce and scan of one contiguous piece by one work-item, in vectors where the operator allows. */

#define SHARED_COUNT 1

/* Four vectors of floats in flight hide an addition's latency. */
#define LANES 32
/* Sums restart at each block, which bounds their rounding error. */
#define BLOCK 4096

FUNCTION prim_total prim_reduce_block(const prim_job *job, const prim_piece *piece, ulong place,
                                      ulong end)
{
    prim_total total = prim_identity();
#if COMMUTATIVE
    if (place + LANES <= end) {
        prim_total lanes[LANES];
#pragma unroll
        for (uint lane = 0; lane < LANES; lane++)
            lanes[lane] = prim_identity();
        for (; place + LANES <= end; place += LANES) {
#pragma unroll
            for (uint lane = 0; lane < LANES; lane++)
                lanes[lane] = prim_combine(lanes[lane], prim_load(job, piece, place + lane));
        }
        for (uint lane = 0; lane < LANES; lane++)
            total = prim_combine(total, lanes[lane]);
    }
#endif
    for (; place < end; place++)
        total = prim_combine(total, prim_load(job, piece, place));
    return total;
}

FUNCTION prim_result prim_reduce_piece(const prim_job *job, const prim_piece *piece,
                                       __local prim_result *shared)
{
    prim_result result = prim_no_result();
    for (ulong block = piece->begin; block < piece->end; block += BLOCK) {
        prim_total total = prim_reduce_block(job, piece, block, min(block + BLOCK, piece->end));
        result = prim_join(result, prim_result_of(piece, block, total));
    }
#if ARG
    /* So far the position is that of the first block that holds the extreme. */
    if (piece->begin < piece->end) {
        ulong place = piece->segment_begin + result.position;
        while (place + 1 < piece->end && !prim_ties(prim_load(job, piece, place), result.value))
            place++;
        result = prim_result_of(piece, place, prim_load(job, piece, place));
    }
#endif
    return result;
}

FUNCTION prim_result prim_join_partials(const __global prim_result *partials, ulong count,
                                        __local prim_result *shared)
{
    return prim_join_serially(partials, 0, count);
}

#if SELECT

/* Lists the kept elements of a batch first, so that no branch depends on the data. */
FUNCTION prim_total prim_scan_piece(const prim_job *job, const prim_piece *piece,
                                    prim_total running, __local prim_total *shared)
{
    enum { BATCH = 512 };
    for (ulong batch = piece->begin; batch < piece->end; batch += BATCH) {
        ushort kept[BATCH];
        uint kept_count = 0;
        uint length = min(piece->end - batch, (ulong)BATCH);
        for (uint k = 0; k < length; k++) {
            kept[kept_count] = k;
            kept_count += prim_load(job, piece, batch + k);
        }
        for (uint k = 0; k < kept_count && running + k < job->numbers.outputs; k++)
            prim_write(job, running + k, prim_value_at(job, batch + kept[k]));
        running += kept_count;
    }
    return running;
}

#elif SCAN && defined(OPERATION)

FUNCTION prim_vector prim_scan_vector(prim_vector values)
{
    prim_vector none = (prim_vector)(prim_identity());
    prim_vector earlier = (prim_vector)(none.s0, values.s012, none.s0, values.s456);
    values = OPERATION(earlier, values);
    earlier = (prim_vector)(none.s01, values.s01, none.s01, values.s45);
    values = OPERATION(earlier, values);
    earlier = (prim_vector)(none.lo, values.s3333);
    return OPERATION(earlier, values);
}

/* The piece's own total is kept apart from what came before, which may dwarf it. */
FUNCTION prim_total prim_scan_piece(const prim_job *job, const prim_piece *piece, prim_total before,
                                    __local prim_total *shared)
{
    enum { WIDTH = 8 };
    prim_vector running = (prim_vector)(prim_identity());
    ulong place = piece->begin;
    for (; place + WIDTH <= piece->end; place += WIDTH) {
        union {
            prim_vector whole;
            prim_total lanes[WIDTH];
        } values;
#pragma unroll
        for (uint lane = 0; lane < WIDTH; lane++)
            values.lanes[lane] = prim_load(job, piece, place + lane);
        prim_vector scanned = prim_scan_vector(values.whole);
        prim_vector own = OPERATION(running, scanned);
        if (EXCLUSIVE)
            own = (prim_vector)(running.s0, own.s012, own.s3456);
        running = OPERATION(running, scanned.s77777777);
        values.whole = OPERATION((prim_vector)(before), own);
#pragma unroll
        for (uint lane = 0; lane < WIDTH; lane++)
            prim_store(job, piece, place + lane, values.lanes[lane]);
    }
    return prim_scan_serially(job, piece, place, prim_combine(before, running.s0));
}

#elif SCAN

FUNCTION prim_total prim_scan_piece(const prim_job *job, const prim_piece *piece, prim_total before,
                                    __local prim_total *shared)
{
    return prim_scan_serially(job, piece, piece->begin, before);
}

#endif
