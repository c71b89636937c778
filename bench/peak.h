/* The float32 multiply-add peak. Compile with OpenMP and -ffp-contract=fast. */
#ifndef SINGA_BENCH_PEAK_H
#define SINGA_BENCH_PEAK_H

#include "gauges.h"

/* Independent sums: enough to fill every pipeline, and all in registers. */
#ifdef __aarch64__
enum { CHAINS = 24 };
#else
enum { CHAINS = 12 };
#endif

/* Volatile, so that the compiler can neither fold the chains nor drop them. */
static volatile float half = 0.5F;
static _Thread_local volatile float sink;

/* Defines a function that runs the chains on vectors of `lanes` floats, and counts its FLOPs. */
#define DEFINE_CHAINS(name, lanes)                                                                 \
    static double name(int steps)                                                                  \
    {                                                                                              \
        typedef float vector __attribute__((vector_size((lanes) * sizeof(float))));                \
        const vector factor = (vector){0} + half;                                                  \
        vector sums[CHAINS];                                                                       \
        for (int chain = 0; chain < CHAINS; chain++)                                               \
            sums[chain] = factor + half;                                                           \
        for (int step = 0; step < steps; step++) {                                                 \
            _Pragma("GCC unroll 24") for (int chain = 0; chain < CHAINS; chain++)                  \
            {                                                                                      \
                sums[chain] = sums[chain] * factor + factor;                                       \
            }                                                                                      \
        }                                                                                          \
        vector total = {0};                                                                        \
        for (int chain = 0; chain < CHAINS; chain++)                                               \
            total += sums[chain];                                                                  \
        for (int lane = 0; lane < (lanes); lane++)                                                 \
            sink = total[lane];                                                                    \
        return 2.0 * (lanes)*CHAINS * steps;                                                       \
    }

/* clang-format off */
DEFINE_CHAINS(baseline_chains, 4)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_CHAINS(avx2_chains, 8)
__attribute__((target("avx512f"))) DEFINE_CHAINS(avx512_chains, 16)
#endif

typedef struct instruction_set {
    const char *name;
    double (*chains)(int steps);
} instruction_set;
/* clang-format on */

/* Of those with at most so many lanes. */
static inline instruction_set widest_instruction_set(int lanes)
{
#ifdef __x86_64__
    if (lanes >= 16 && __builtin_cpu_supports("avx512f"))
        return (instruction_set){"avx512", avx512_chains};
    if (lanes >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (instruction_set){"avx2", avx2_chains};
#endif
    (void)lanes;
    return (instruction_set){"baseline", baseline_chains};
}

static inline double flops_a_second(instruction_set set, int threads, int steps)
{
    double flops = 0;
    double start = seconds_now();
#pragma omp parallel for num_threads(threads) reduction(+ : flops)
    for (int thread = 0; thread < threads; thread++)
        flops += set.chains(steps);
    return flops / (seconds_now() - start);
}

#endif
