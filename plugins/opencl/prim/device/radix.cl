/* The digits of keys. Keys are handled as unsigned bits, so no float is ever changed by a sort, and
 * a device needs no arithmetic of their type. */

#define RADIX (1u << DIGIT_BITS)
#define SIGN ((prim_input)1 << (8 * sizeof(prim_input) - 1))

/* The meanings of `mode` and `settings`, as in sort.c. */
enum { PRIM_SORT, PRIM_NARROW, PRIM_GATHER };
enum { PRIM_SHIFT, PRIM_MAKES_POSITIONS, PRIM_THRESHOLDS };

/* A number whose unsigned order is the order asked for. */
FUNCTION prim_input prim_rank_of(prim_input key)
{
#if defined(INFINITY_BITS)
    prim_input magnitude = key & (SIGN - 1);
    prim_input rank = key & SIGN ? SIGN - magnitude : SIGN + magnitude;
    rank = magnitude > INFINITY_BITS ? ~(prim_input)0 : rank;
#else
    prim_input rank = KEY_IS_SIGNED ? key ^ SIGN : key;
#endif
    return DESCENDING ? ~rank : rank;
}

/* Top-k finds each segment's kth rank a digit at a time, from the top. This is what it has so far. */
FUNCTION __global ulong *prim_thresholds(const prim_job *job)
{
    return (__global ulong *)(job->work + job->numbers.settings[PRIM_THRESHOLDS]);
}

FUNCTION ulong prim_mode(const prim_job *job)
{
    return TOP_K ? job->numbers.mode : PRIM_SORT;
}

FUNCTION prim_input prim_threshold_of(const prim_job *job, const prim_piece *piece)
{
    return prim_mode(job) == PRIM_SORT ? 0 : prim_thresholds(job)[piece->segment];
}

FUNCTION uint prim_digit_of(const prim_job *job, prim_input threshold, prim_input key)
{
    prim_input rank = prim_rank_of(key);
    uint shift = job->numbers.settings[PRIM_SHIFT];
    if (prim_mode(job) == PRIM_SORT)
        return rank >> shift & (RADIX - 1);
    /* Winners, then ties with the kth, then losers. */
    if (prim_mode(job) == PRIM_GATHER)
        return (rank >= threshold) + (rank > threshold);
    /* Keys that earlier digits have settled count with the lowest or the highest. */
    prim_input distance = sub_sat(rank, threshold);
    return min((ulong)(distance >> shift), (ulong)(RADIX - 1));
}

/* A CPU's own prefetcher cannot follow one stream of stores for each digit. OpenCL's prefetch()
 * does nothing on PoCL, so this uses the compiler's where the target is a real CPU. */
FUNCTION void prim_fetch_next_line(const __global void *address)
{
#if !TILES && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    const size_t line_bytes = 64;
    __builtin_prefetch((void *)((size_t)address + line_bytes), 1);
#endif
}

/* Moves the element at `place` to the position `target` of its segment. */
FUNCTION void prim_move(const prim_job *job, const prim_piece *piece, ulong place, prim_input key,
                        ulong target)
{
    if (prim_mode(job) == PRIM_SORT)
        target += piece->segment_begin;
    else if (target < job->numbers.outputs)
        target += piece->segment * job->numbers.outputs;
    else
        return;
    prim_fetch_next_line(&job->output[target]);
    job->output[target] = key;
#if HAS_VALUES
    prim_fetch_next_line(&job->second[target]);
#if POSITIONS
    if (job->numbers.settings[PRIM_MAKES_POSITIONS]) {
        job->second[target] = place - piece->segment_begin;
        return;
    }
#endif
    job->second[target] = job->side[place];
#endif
}

/* How many keys of each digit a piece has. */
FUNCTION __global ulong *prim_counts(const prim_job *job, ulong number)
{
    return (__global ulong *)job->work + number * RADIX;
}
