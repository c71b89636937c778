/* Measures this machine's float32 multiply-add peak and copy bandwidth on OMP_NUM_THREADS threads,
 * and prints them as JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#endif

enum {
#ifdef __aarch64__
    CHAINS = 24, /* independent sums: enough to fill every pipeline, and all in registers */
#else
    CHAINS = 12,
#endif
    STEPS = 1 << 22,       /* about ten milliseconds a trial */
    TRIALS = 8,            /* the best counts, since other work can only slow a trial down */
    COPY_BYTES = 256 << 20 /* each way: more than the caches hold */
};

/* Volatile, so that the compiler can neither fold the chains nor drop them. */
static volatile float half = 0.5F;
static _Thread_local volatile float sink;

/* Defines a function that runs the chains on vectors of `lanes` floats, and counts its FLOPs. */
#define DEFINE_CHAINS(name, lanes)                                                                 \
    static double name(void)                                                                       \
    {                                                                                              \
        typedef float vector __attribute__((vector_size((lanes) * sizeof(float))));                \
        const vector factor = (vector){0} + half;                                                  \
        vector sums[CHAINS];                                                                       \
        for (int chain = 0; chain < CHAINS; chain++)                                               \
            sums[chain] = factor + half;                                                           \
        for (int step = 0; step < STEPS; step++) {                                                 \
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
        return 2.0 * (lanes)*CHAINS * STEPS;                                                       \
    }

/* clang-format off */
DEFINE_CHAINS(baseline_chains, 4)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_CHAINS(avx2_chains, 8)
__attribute__((target("avx512f"))) DEFINE_CHAINS(avx512_chains, 16)
#endif

typedef struct instruction_set {
    const char *name;
    double (*chains)(void);
} instruction_set;
/* clang-format on */

static instruction_set widest_instruction_set(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return (instruction_set){"avx512", avx512_chains};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (instruction_set){"avx2", avx2_chains};
#endif
    return (instruction_set){"baseline", baseline_chains};
}

static int thread_count(void)
{
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double flops_a_second(instruction_set set, int threads)
{
    double flops = 0;
    double start = now();
#pragma omp parallel for reduction(+ : flops)
    for (int thread = 0; thread < threads; thread++)
        flops += set.chains();
    return flops / (now() - start);
}

/* Counts both the reads and the writes. */
static double bytes_a_second(char *destination, const char *source, int threads)
{
    size_t share = COPY_BYTES / (size_t)threads;
    double start = now();
#pragma omp parallel for
    for (int thread = 0; thread < threads; thread++)
        memcpy(destination + thread * share, source + thread * share, share);
    return 2.0 * (double)share * threads / (now() - start);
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

    instruction_set set = widest_instruction_set();
    int threads = thread_count();
    double peak = 0;
    double bandwidth = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        peak = larger(peak, flops_a_second(set, threads));
        bandwidth = larger(bandwidth, bytes_a_second(memory + COPY_BYTES, memory, threads));
    }
    free(memory);

    printf(
        "{\"isa\": \"%s\", \"threads\": %d, \"flops_a_second\": %.0f, \"bytes_a_second\": %.0f}\n",
        set.name, threads, peak, bandwidth);
    return EXIT_SUCCESS;
}
