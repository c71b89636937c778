/* What reduce, arg-reduce, scan and select combine, whichever the path. Select is an exclusive scan
 * of ones and zeros, which gives each kept element its place. */

FUNCTION ulong prim_index_of(const prim_piece *piece, ulong place)
{
    return REVERSE ? piece->segment_begin + piece->segment_end - 1 - place : place;
}

FUNCTION prim_total prim_load(const prim_job *job, const prim_piece *piece, ulong place)
{
#if SELECT && HAS_PREDICATE
    return prim_predicate(prim_read(job, place), place);
#elif SELECT
    return job->side[place] != 0;
#else
    return prim_value_at(job, prim_index_of(piece, place));
#endif
}

FUNCTION void prim_store(const prim_job *job, const prim_piece *piece, ulong place,
                         prim_total total)
{
#if SELECT
    if (prim_load(job, piece, place) && total < job->numbers.outputs)
        prim_write(job, total, prim_value_at(job, place));
#else
    prim_write(job, prim_index_of(piece, place), total);
#endif
}

/* A reduction's result is a total, or else an extreme with its position. */
#if ARG

typedef struct prim_result {
    prim_total value;
    ulong position;
} prim_result;

FUNCTION bool prim_ties(prim_total a, prim_total b)
{
    return a == b || (a != a && b != b);
}

FUNCTION prim_result prim_join(prim_result a, prim_result b)
{
    if (prim_ties(a.value, b.value))
        return b.position < a.position ? b : a;
    return prim_ties(prim_combine(a.value, b.value), b.value) ? b : a;
}

/* The position loses every tie, and reads as -1. */
FUNCTION prim_result prim_no_result(void)
{
    prim_result result = {prim_identity(), ULONG_MAX};
    return result;
}

FUNCTION prim_result prim_result_of(const prim_piece *piece, ulong place, prim_total value)
{
    prim_result result = {value, place - piece->segment_begin};
    return result;
}

FUNCTION void prim_finish(const prim_job *job, ulong segment, prim_result result)
{
    job->second[segment] = result.position;
    if (job->numbers.outputs > 0)
        prim_write(job, segment, result.value);
}

#else

typedef prim_total prim_result;
#define prim_join prim_combine
#define prim_no_result prim_identity

FUNCTION prim_result prim_result_of(const prim_piece *piece, ulong place, prim_total value)
{
    return value;
}

FUNCTION void prim_finish(const prim_job *job, ulong segment, prim_result result)
{
#if !SCAN
    prim_write(job, segment, result);
#endif
}

#endif

FUNCTION __global prim_result *prim_partials(const prim_job *job)
{
    return (__global prim_result *)job->work;
}

/* Of every `step`th element from `begin` up to `end`. */
FUNCTION prim_result prim_reduce_serially(const prim_job *job, const prim_piece *piece, ulong begin,
                                          ulong end, uint step)
{
    prim_result result = prim_no_result();
    for (ulong place = begin; place < end; place += step)
        result = prim_join(result, prim_result_of(piece, place, prim_load(job, piece, place)));
    return result;
}

FUNCTION prim_result prim_join_serially(const __global prim_result *partials, ulong begin, ulong end)
{
    prim_result result = prim_no_result();
    for (ulong part = begin; part < end; part++)
        result = prim_join(result, partials[part]);
    return result;
}

FUNCTION prim_total prim_scan_serially(const prim_job *job, const prim_piece *piece, ulong begin,
                                       prim_total running)
{
    for (ulong place = begin; place < piece->end; place++) {
        prim_total next = prim_combine(running, prim_load(job, piece, place));
        prim_store(job, piece, place, EXCLUSIVE ? running : next);
        running = next;
    }
    return running;
}
