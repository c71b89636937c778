/* Measures this machine's float32 multiply-add peak and copy bandwidth on OMP_NUM_THREADS threads,
 * and prints them as JSON. */
#include "peak.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
#endif

enum {
    STEPS = 1 << 22,       /* about ten milliseconds a trial */
    TRIALS = 8,            /* the best counts, since other work can only slow a trial down */
    COPY_BYTES = 256 << 20 /* each way: more than the caches hold */
};

static int thread_count(void)
{
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

/* Counts both the reads and the writes. */
static double bytes_a_second(char *destination, const char *source, int threads)
{
    size_t share = COPY_BYTES / (size_t)threads;
    double start = seconds_now();
#pragma omp parallel for
    for (int thread = 0; thread < threads; thread++)
        memcpy(destination + thread * share, source + thread * share, share);
    return 2.0 * (double)share * threads / (seconds_now() - start);
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

int main(void)
{
    char *memory = malloc(2 * (size_t)COPY_BYTES);
    if (!memory) {
        perror("machine");
        return EXIT_FAILURE;
    }
    /* Untouched pages would all be the one page of zeros, which stays in the cache. */
    memset(memory, 1, COPY_BYTES);

    instruction_set set = widest_instruction_set(INT_MAX);
    int threads = thread_count();
    double peak = 0;
    double bandwidth = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        peak = larger(peak, flops_a_second(set, threads, STEPS));
        bandwidth = larger(bandwidth, bytes_a_second(memory + COPY_BYTES, memory, threads));
    }
    free(memory);

    printf(
        "{\"isa\": \"%s\", \"threads\": %d, \"flops_a_second\": %.0f, \"bytes_a_second\": %.0f}\n",
        set.name, threads, peak, bandwidth);
    return EXIT_SUCCESS;
}
