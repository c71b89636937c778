/* One pass of a radix sort over one piece, by a work-group. Each tile is put in order in local
 * memory first, so that the keys of one digit go out side by side. */

SINGA_PRIM_DEFINE_SCAN(prim_group_scan, uint, SINGA_PRIM_SUM)

/* A gap after each run of RADIX counters keeps the work-items that add runs in different banks. */
typedef struct prim_shared {
    ulong totals[RADIX];
    ulong targets[RADIX];
    ulong own_totals[GROUP];
    ulong own_targets[GROUP];
    prim_input keys[TILE];
    uint counters[(RADIX + 1) * GROUP];
    uint scan[GROUP];
    ushort origins[TILE];
} prim_shared;

/* Counters are in the order of the output: by digit, and then by work-item. */
FUNCTION __local uint *prim_counter(__local prim_shared *shared, uint digit, uint item)
{
    uint number = digit * GROUP + item;
    return &shared->counters[number + number / RADIX];
}

FUNCTION void prim_clear_counters(__local prim_shared *shared)
{
    for (uint digit = 0; digit < RADIX; digit++)
        *prim_counter(shared, digit, ITEM) = 0;
}

/* Sets the totals to the digits' counts, from the piece's beginning up to `end`. */
FUNCTION void prim_count_digits(const prim_job *job, const prim_piece *piece, ulong end,
                                __local prim_shared *shared)
{
    prim_input threshold = prim_threshold_of(job, piece);
    prim_clear_counters(shared);
    for (ulong place = piece->begin + ITEM; place < end; place += GROUP)
        *prim_counter(shared, prim_digit_of(job, threshold, job->input[place]), ITEM) += 1;
    SYNCHRONISE();
    if (ITEM < RADIX) {
        ulong total = 0;
        for (uint item = 0; item < GROUP; item++)
            total += *prim_counter(shared, ITEM, item);
        shared->totals[ITEM] = total;
    }
    SYNCHRONISE();
}

/* Adds the counts of `parts` pieces to the totals, and sets the targets to those before `own`.
 * GROUP is a multiple of RADIX, so each work-item meets one digit only. */
FUNCTION void prim_add_counts(const __global ulong *counts, ulong parts, ulong own,
                              __local prim_shared *shared)
{
    ulong total = 0;
    ulong before = 0;
    for (ulong place = ITEM; place < parts * RADIX; place += GROUP) {
        total += counts[place];
        before += place < own * RADIX ? counts[place] : 0;
    }
    shared->own_totals[ITEM] = total;
    shared->own_targets[ITEM] = before;
    SYNCHRONISE();
    if (ITEM < RADIX) {
        shared->targets[ITEM] = 0;
        for (uint item = ITEM; item < GROUP; item += RADIX) {
            shared->totals[ITEM] += shared->own_totals[item];
            shared->targets[ITEM] += shared->own_targets[item];
        }
    }
    SYNCHRONISE();
}

FUNCTION void prim_scan_counters(__local prim_shared *shared)
{
    __local uint *run = &shared->counters[ITEM * (RADIX + 1)];
    uint total = 0;
    for (uint k = 0; k < RADIX; k++)
        total += run[k];
    uint running = 0;
    uint before = prim_group_scan_exclusive(total, &running, shared->scan);
    for (uint k = 0; k < RADIX; k++) {
        uint count = run[k];
        run[k] = before;
        before += count;
    }
}

/* Sets origins[r] to the place in the tile of the key that comes rth. Afterwards the counter of a
 * digit's last work-item tells where that digit ends. */
FUNCTION void prim_order_tile(const prim_job *job, prim_input threshold, uint valid,
                              __local prim_shared *shared)
{
    uint begin = ITEM * ITEMS;
    uint end = min(begin + ITEMS, valid);
    prim_clear_counters(shared);
    for (uint place = begin; place < end; place++)
        *prim_counter(shared, prim_digit_of(job, threshold, shared->keys[place]), ITEM) += 1;
    SYNCHRONISE();
    prim_scan_counters(shared);
    SYNCHRONISE();
    for (uint place = begin; place < end; place++) {
        uint digit = prim_digit_of(job, threshold, shared->keys[place]);
        shared->origins[(*prim_counter(shared, digit, ITEM))++] = place;
    }
    SYNCHRONISE();
}

FUNCTION uint prim_digit_begin(__local prim_shared *shared, uint digit)
{
    return digit == 0 ? 0 : *prim_counter(shared, digit - 1, GROUP - 1);
}

FUNCTION void prim_scatter_piece(const prim_job *job, const prim_piece *piece,
                                 __local prim_shared *shared)
{
    prim_input threshold = prim_threshold_of(job, piece);
    for (ulong tile = piece->begin; tile < piece->end; tile += TILE) {
        uint valid = min(piece->end - tile, (ulong)TILE);
        for (uint place = ITEM; place < valid; place += GROUP)
            shared->keys[place] = job->input[tile + place];
        SYNCHRONISE();
        prim_order_tile(job, threshold, valid, shared);
        for (uint rank = ITEM; rank < valid; rank += GROUP) {
            uint origin = shared->origins[rank];
            prim_input key = shared->keys[origin];
            uint digit = prim_digit_of(job, threshold, key);
            ulong target = shared->targets[digit] + (rank - prim_digit_begin(shared, digit));
            prim_move(job, piece, tile + origin, key, target);
        }
        SYNCHRONISE();
        if (ITEM < RADIX)
            shared->targets[ITEM] +=
                prim_digit_begin(shared, ITEM + 1) - prim_digit_begin(shared, ITEM);
        SYNCHRONISE();
    }
}
