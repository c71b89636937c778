/* How many host threads a device gets. */
#include "device/device.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* A thread library ends the process when it cannot start the threads asked of it. */
enum { MOST_THREADS = 1024 };

static atomic_int requested_threads;

void singa_set_threads(int threads)
{
    requested_threads = threads;
}

/* A launcher may have bound this rank to cores that are its own, or that it shares. So what the
 * ranks divide is the launcher's own cores. */
static long limit_by_neighbours(long cores)
{
    int ranks = find_neighbours().count;
    if (ranks == 1)
        return cores;
    cpu_set_t mask;
    long all = sched_getaffinity(getppid(), sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : cores;
    long share = limit_by_cgroups("/", all > cores ? all : cores) / ranks;
    if (share < 1)
        return 1;
    return share < cores ? share : cores;
}

static int available_cores(void)
{
    cpu_set_t mask;
    long cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
    cores = limit_by_cgroups("/", cores < 1 ? 1 : cores);
    cores = limit_by_neighbours(cores);
    return cores > MOST_THREADS ? MOST_THREADS : (int)cores;
}

int choose_thread_count(struct failure *failure)
{
    int requested = requested_threads;
    if (requested < 0 || requested > MOST_THREADS) {
        failure_set(failure, SINGA_ERROR_ARGUMENT, "%d threads were asked for; use 1 to %d",
                    requested, MOST_THREADS);
        return 0;
    }
    if (requested)
        return requested;

    const char *text = getenv("SINGA_THREADS");
    if (!text || !*text)
        return available_cores();
    char *rest;
    long threads = strtol(text, &rest, 10);
    if (*rest || threads < 1 || threads > MOST_THREADS) {
        failure_set(failure, SINGA_ERROR_ARGUMENT,
                    "SINGA_THREADS is \"%s\"; use a whole number from 1 to %d", text, MOST_THREADS);
        return 0;
    }
    return (int)threads;
}
