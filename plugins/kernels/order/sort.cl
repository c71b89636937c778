/* SORT: a bitonic network within tiles of TILE elements, then merges. */

/* The last pass has no `entries` to write, and writes the results. */
#define OUTPUT_PARAMETERS LINES(x), LINES(values), LINES(positions), BUFFER(entries)
#define PUT(job, place, sorted)                                                                    \
    if (PRESENT(entries)) {                                                                        \
        ADDRESS(entry, entries)[(job).bundle * shape.length + (place)] = sorted;                   \
    } else {                                                                                       \
        LINE(x, &(job));                                                                           \
        LINE(values, &(job));                                                                      \
        LINE(positions, &(job));                                                                   \
        move_element(&values, place, &x, (sorted).position);                                       \
        INDEX_AT(positions, place) = (sorted).position;                                            \
    }

#if GROUP_SIZE > 1
#define WAIT_FOR_TILE() BARRIER()
#else
#define WAIT_FOR_TILE()
#endif

/* Orders each slot that has the bit `distance` clear with the slot that differs by `mask`. */
INLINE void order_pairs(LOCAL ulong *keys, LOCAL ushort *slots, int used, int distance, int mask)
{
    for (int pair = LOCAL_ID; pair < used / 2; pair += GROUP_SIZE) {
        int low = 2 * pair - (pair & (distance - 1));
        int high = low ^ mask;
        ulong low_key = keys[low];
        ulong high_key = keys[high];
        ushort low_slot = slots[low];
        ushort high_slot = slots[high];
        bool swaps = (high_key < low_key) | ((high_key == low_key) & (high_slot < low_slot));
        keys[low] = swaps ? high_key : low_key;
        keys[high] = swaps ? low_key : high_key;
        slots[low] = swaps ? high_slot : low_slot;
        slots[high] = swaps ? low_slot : high_slot;
    }
}

/* A part has 2^shift slots, and a tile holds as many parts as fit. */
KERNEL void sort_tiles(lines shape, OUTPUT_PARAMETERS, key_rule rule, int shift)
{
    SHARED ulong keys[TILE];
    SHARED ushort slots[TILE];
    int within = (1 << shift) - 1;
    long slot_count = TASK_COUNT(shape) << shift;
    FOR_EACH_GROUP(tile, (slot_count + TILE - 1) / TILE) {
        int used = (int)min(slot_count - tile * TILE, (long)TILE);
        for (int slot = LOCAL_ID; slot < used; slot += GROUP_SIZE) {
            task job = task_of(&shape, (tile * TILE + slot) >> shift, false);
            LINE(x, &job);
            long position = job.first + (slot & within);
            keys[slot] = position < job.end ? key_of(bits_at(&x, position), &rule) : ULONG_MAX;
            slots[slot] = (ushort)(slot & within);
        }
        WAIT_FOR_TILE();
        for (int run = 1, distance = 1; run <= within;) {
            order_pairs(keys, slots, used, distance, distance == run ? 2 * run - 1 : distance);
            run = distance == 1 ? 2 * run : run;
            distance = distance == 1 ? run : distance / 2;
            WAIT_FOR_TILE();
        }
        for (int slot = LOCAL_ID; slot < used; slot += GROUP_SIZE) {
            task job = task_of(&shape, (tile * TILE + slot) >> shift, false);
            long place = job.first + (slot & within);
            entry sorted = {keys[slot], job.first + slots[slot]};
            if (place < job.end) {
                PUT(job, place, sorted)
            }
        }
        WAIT_FOR_TILE();
    }
}

/* How many of the first `count` entries of the merger come from the left. */
HELPER long taken_from_left(const GLOBAL entry *left, long left_count, long right_count, long count)
{
    const GLOBAL entry *right = left + left_count;
    long low = max(count - right_count, 0L);
    long high = min(count, left_count);
    while (low < high) {
        long middle = low + (high - low) / 2;
        if (left[middle].key <= right[count - 1 - middle].key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Merges pairs of sorted runs, whose length is a power of two. A task makes one part of that. */
KERNEL void merge_runs(lines shape, OUTPUT_PARAMETERS, BUFFER(runs), long run_length)
{
    FOR_EACH(index, TASK_COUNT(shape)) {
        task job = task_of(&shape, index, false);
        long start = job.first & ~(2 * run_length - 1);
        const GLOBAL entry *pair = ADDRESS(entry, runs) + job.bundle * shape.length + start;
        long middle = min(run_length, shape.length - start);
        long end = min(2 * run_length, shape.length - start);
        long left = taken_from_left(pair, middle, end - middle, job.first - start);
        long right = middle + job.first - start - left;
        for (long place = job.first; place < job.end; place++) {
            bool takes_left = right == end || (left < middle && pair[left].key <= pair[right].key);
            entry sorted = pair[takes_left ? left : right];
            left += takes_left;
            right += !takes_left;
            PUT(job, place, sorted)
        }
    }
}
