/* Reduce and scan of one piece by a whole work-group. Neighbouring work-items touch neighbouring
 * elements, and local memory restores the order where the operator needs it. */

SINGA_PRIM_DEFINE_TRANSFER(prim_tile, prim_result)
SINGA_PRIM_DEFINE_REDUCE(prim_group_reduce, prim_result, prim_join)

#define SHARED_COUNT (COMMUTATIVE && !SCAN ? GROUP : TILE)

FUNCTION void prim_load_tile(const prim_job *job, const prim_piece *piece, ulong tile,
                             prim_result *items, __local prim_result *shared)
{
    for (uint k = 0; k < ITEMS; k++) {
        ulong place = tile + singa_prim_striped(k, ITEMS);
        items[k] = prim_no_result();
        if (place < piece->end)
            items[k] = prim_result_of(piece, place, prim_load(job, piece, place));
    }
    prim_tile_to_blocked(items, ITEMS, shared);
}

FUNCTION prim_result prim_reduce_piece(const prim_job *job, const prim_piece *piece,
                                       __local prim_result *shared)
{
#if COMMUTATIVE
    prim_result own = prim_reduce_serially(job, piece, piece->begin + ITEM, piece->end, GROUP);
    return prim_group_reduce(own, shared);
#else
    prim_result result = prim_no_result();
    for (ulong tile = piece->begin; tile < piece->end; tile += TILE) {
        prim_result items[ITEMS];
        prim_load_tile(job, piece, tile, items, shared);
        result = prim_join(result, prim_group_reduce_items(items, ITEMS, shared));
    }
    return result;
#endif
}

FUNCTION prim_result prim_join_partials(const __global prim_result *partials, ulong count,
                                        __local prim_result *shared)
{
    ulong share = prim_divide_up(count, GROUP);
    prim_result own = prim_join_serially(partials, ITEM * share, min((ITEM + 1) * share, count));
    return prim_group_reduce(own, shared);
}

#if SCAN

SINGA_PRIM_DEFINE_SCAN(prim_group_scan, prim_total, prim_combine)

FUNCTION prim_total prim_scan_piece(const prim_job *job, const prim_piece *piece,
                                    prim_total running, __local prim_total *shared)
{
    for (ulong tile = piece->begin; tile < piece->end; tile += TILE) {
        prim_total items[ITEMS];
        prim_load_tile(job, piece, tile, items, shared);
#if EXCLUSIVE
        prim_group_scan_exclusive_items(items, ITEMS, &running, shared);
#else
        prim_group_scan_inclusive_items(items, ITEMS, &running, shared);
#endif
        prim_tile_to_striped(items, ITEMS, shared);
        for (uint k = 0; k < ITEMS; k++) {
            ulong place = tile + singa_prim_striped(k, ITEMS);
            if (place < piece->end)
                prim_store(job, piece, place, items[k]);
        }
    }
    return running;
}

#endif

/* A group would idle on a short segment, so here each work-item takes one. */
KERNEL(prim_short_segments)
{
    prim_job job = JOB;
    for (ulong segment = get_global_id(0); segment < numbers.segments;
         segment += get_global_size(0)) {
        prim_piece piece = prim_locate(&job, segment);
#if SCAN
        prim_scan_serially(&job, &piece, piece.begin, prim_identity());
#else
        prim_finish(&job, segment, prim_reduce_serially(&job, &piece, piece.begin, piece.end, 1));
#endif
    }
}
