/* GATHER and SCATTER. A scatter gets each line of indices as sorted `targets`, with the `origins`
 * that they had, so that repeats are neighbours in their first order. A line of one needs neither
 * sorting nor origins. */
INLINE bool is_inside(long target, long limit, GLOBAL int *fault, int op)
{
    bool inside = (ulong)target < (ulong)limit;
    if (!inside)
        report_fault(fault, op);
    return inside;
}

/* `bytes` is that of what moves as one element. */
KERNEL void gather(lines shape, LINES(y), LINES(x), LINES(targets), BUFFER(fault), long limit,
                   int op, int bytes)
{
    y_steps.bytes = x_steps.bytes = bytes;
    FOR_EACH(index, TASK_COUNT(shape)) {
        task job = task_of(&shape, index, shape.across);
        LINE(y, &job);
        LINE(x, &job);
        LINE(targets, &job);
        long target = INDEX_AT(targets, job.first);
        if (is_inside(target, limit, ADDRESS(int, fault), op))
            move_element(&y, job.first, &x, target);
    }
}

#define SCATTER_PARAMETERS                                                                         \
    lines shape, LINES(terms), LINES(y), LINES(targets), LINES(origins), LINES(carries),           \
        BUFFER(fault), long limit, int op
#define ORIGIN_AT(origins, position) ((origins).start ? INDEX_AT(origins, position) : (position))

KERNEL void scatter_last(SCATTER_PARAMETERS)
{
    FOR_EACH(index, TASK_COUNT(shape)) {
        task job = task_of(&shape, index, shape.across);
        LINE(terms, &job);
        LINE(y, &job);
        LINE(targets, &job);
        LINE(origins, &job);
        long target = INDEX_AT(targets, job.first);
        bool is_last = job.end == shape.length || INDEX_AT(targets, job.end) != target;
        if (is_last && is_inside(target, limit, ADDRESS(int, fault), op))
            move_element(&y, target, &terms, ORIGIN_AT(origins, job.first));
    }
}

/* Sums the run of equal targets from `first`, as far as `end`. */
HELPER number sum_run(const line *terms, const line *targets, const line *origins, long first,
                      long end)
{
    long target = INDEX_AT(*targets, first);
    number total = LOAD_AT(*terms, ORIGIN_AT(*origins, first));
    for (long next = first + 1; next < end && INDEX_AT(*targets, next) == target; next++)
        total = SUM_OF(total, LOAD_AT(*terms, INDEX_AT(*origins, next)));
    return total;
}

/* A long run is summed in chunks of 2^shift. Without y, a task is a chunk, and stores as its carry
 * the sum of the run that enters it. With y, a task is one position, and where a run starts it adds
 * the run's first chunk and the carries of the others. */
KERNEL void scatter_add(SCATTER_PARAMETERS, int shift)
{
    FOR_EACH(index, TASK_COUNT(shape)) {
        task job = task_of(&shape, index, shape.across);
        LINE(targets, &job);
        long target = INDEX_AT(targets, job.first);
        bool starts = job.first == 0 || INDEX_AT(targets, job.first - 1) != target;
        if (starts != PRESENT(y))
            continue;

        LINE(terms, &job);
        LINE(y, &job);
        LINE(origins, &job);
        LINE(carries, &job);
        long chunk = (job.first >> shift) + 1;
        long end = min(chunk << shift, shape.length);
        number total = sum_run(&terms, &targets, &origins, job.first, end);
        if (!starts) {
            STORE_AT(carries, job.part, total);
            continue;
        }
        while (chunk << shift < shape.length && INDEX_AT(targets, chunk << shift) == target) {
            total = SUM_OF(total, LOAD_AT(carries, chunk));
            chunk++;
        }
        if (is_inside(target, limit, ADDRESS(int, fault), op))
            STORE_AT(y, target, SUM_OF(LOAD_AT(y, target), total));
    }
}
