/* Static slices of work on OpenMP's threads. */
#include "cpu.h"

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#endif

/* About two microseconds, which is what starting and joining a team of waiting threads costs. */
enum { WORK_PER_SLICE = 16384 };

int slices_for(const cpu_device *device, int64_t work)
{
    return (int)larger(1, smaller(device->threads, work / WORK_PER_SLICE));
}

cpu_range slice_range(int64_t count, int64_t granule, int slice, int slices)
{
    int64_t granules = divide_up(count, granule);
    int64_t share = granules / slices;
    int64_t extra = granules % slices;
    int64_t first = slice * share + smaller(slice, extra);
    int64_t last = first + share + (slice < extra);
    return (cpu_range){smaller(first * granule, count), smaller(last * granule, count)};
}

#ifdef _OPENMP

/* OpenMP's threads spin while they wait for each other. When one of them has no core, a region of
 * microseconds costs a time slice of milliseconds. So each calling thread keeps an account of the
 * time that its team has saved, and works alone for a while when that is overdrawn. The slices are
 * the same either way, and so are the results. */
enum {
    MOST_CREDIT_NANOSECONDS = 30000000,  /* rides out a few stray stalls */
    FRESH_CREDIT_NANOSECONDS = 10000000, /* after a rest: enough for the one stall of waking up */
    REST_NANOSECONDS = 200000000         /* so trying again on a busy machine costs under a tenth */
};

static _Thread_local struct {
    int64_t credit;
    int64_t resting_until;
} account = {.credit = MOST_CREDIT_NANOSECONDS};

static int64_t nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Linux often wakes a thread on its waker's core, above all in a virtual machine, and a pair that
 * takes turns to sleep is never parted. Its affinity is narrowed only for the move. */
static void leave_core(int core)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        CPU_COUNT(&allowed) < omp_get_num_threads())
        return;
    cpu_set_t elsewhere = allowed;
    CPU_CLR(core, &elsewhere);
    if (sched_setaffinity(0, sizeof elsewhere, &elsewhere) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

/* Returns false, having done nothing, while the team rests. */
static bool run_on_team(int threads, int slices, cpu_task *task, const void *context)
{
    int64_t start = nanoseconds_now();
    if (start < account.resting_until)
        return false;
    int callers_core = sched_getcpu();
    int64_t worked = 0;

    /* Always the whole team, since libgomp ends the threads that a smaller one leaves out. With
     * Clang, `omp for` would allocate each time, and a reduction would export its lock. */
#pragma omp parallel num_threads(threads)
    {
        if (omp_get_thread_num() > 0 && callers_core >= 0 && sched_getcpu() == callers_core)
            leave_core(callers_core);
        int64_t own_start = nanoseconds_now();
        cpu_range own = slice_range(slices, 1, omp_get_thread_num(), omp_get_num_threads());
        for (int slice = (int)own.begin; slice < own.end; slice++)
            task(context, slice, slices);
        int64_t own_time = nanoseconds_now() - own_start;
#pragma omp atomic
        worked += own_time;
    }

    int64_t end = nanoseconds_now();
    account.credit = smaller(account.credit + worked - (end - start), MOST_CREDIT_NANOSECONDS);
    if (account.credit < 0) {
        account.resting_until = end + REST_NANOSECONDS;
        account.credit = FRESH_CREDIT_NANOSECONDS;
    }
    return true;
}

/* A child would wait for ever on the team of its parent. Both start a new one when they need it. */
static void dismiss_team(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

#endif

void parallel_for(const cpu_device *device, int slices, cpu_task *task, const void *context)
{
#ifdef _OPENMP
    if (slices > 1 && device->threads > 1 && run_on_team(device->threads, slices, task, context))
        return;
#else
    (void)device;
#endif
    for (int slice = 0; slice < slices; slice++)
        task(context, slice, slices);
}

void parallel_initialize(void)
{
#ifdef _OPENMP
    if (pthread_atfork(dismiss_team, NULL, NULL) != 0)
        cpu_host->log(SINGA_LOG_WARNING, "cpu: no memory for a fork handler; a child may hang");
#endif
}
