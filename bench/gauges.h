/* The clock and the memory gauge of the benchmarks' programs. */
#ifndef SINGA_BENCH_GAUGES_H
#define SINGA_BENCH_GAUGES_H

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

#endif
