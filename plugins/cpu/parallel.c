/* Static slices of work on OpenMP's threads. */
#include "cpu.h"

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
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

void parallel_for(const cpu_device *device, int slices, cpu_task *task, const void *context)
{
    if (slices == 1 || device->threads == 1) {
        for (int slice = 0; slice < slices; slice++)
            task(context, slice, slices);
        return;
    }
    /* Always the whole team, since libgomp ends the threads that a smaller one leaves out. */
#ifdef _OPENMP
#pragma omp parallel for schedule(static) num_threads(device->threads)
#endif
    for (int slice = 0; slice < slices; slice++)
        task(context, slice, slices);
}

#ifdef _OPENMP
/* A child would wait for ever on the team of its parent. Both start a new one when they need it. */
static void dismiss_team(void)
{
    omp_pause_resource_all(omp_pause_soft);
}
#endif

void parallel_initialize(void)
{
#ifdef _OPENMP
    if (pthread_atfork(dismiss_team, NULL, NULL) != 0)
        cpu_host->log(SINGA_LOG_WARNING, "cpu: no memory for a fork handler; a child may hang");
#endif
}
