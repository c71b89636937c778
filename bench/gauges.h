/* What the benchmarks' programs share: the clock, the memory gauge, medians and giving up. */
#ifndef SINGA_BENCH_GAUGES_H
#define SINGA_BENCH_GAUGES_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* getrusage would give no less than the size of the process that started this one. */
static inline long peak_kibibytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    long peak = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            peak = strtol(line + strlen(key), NULL, 10);
    if (status)
        fclose(status);
    return peak;
}

static inline void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "bench: %s\n", otherwise);
        exit(1);
    }
}

static inline int compare_reals(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Sorts the values. */
static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_reals);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

#endif
