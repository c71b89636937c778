/* The instruction sets of this build, and the choice among them. */
#include "base/base_ops.h"
#include "base/loops.h"
#include "config.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define DECLARE_TABLES(isa)                                                                        \
    extern const cpu_op product_ops_##isa[], network_ops_##isa[], sequence_ops_##isa[];            \
    extern const base_loops base_loops_##isa
#define TABLES(isa)                                                                                \
    {base_ops, product_ops_##isa, network_ops_##isa, sequence_ops_##isa}, &base_loops_##isa

DECLARE_TABLES(baseline);
DECLARE_TABLES(avx2);
DECLARE_TABLES(avx512);
DECLARE_TABLES(generic16);

#if defined(HAVE_CPU_AVX2) && !defined(ISA_GENERIC16)
/* The builtin also asks whether the system saves the wide registers. Clang's knows no F16C. */
static bool has_avx2(void)
{
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

#if defined(HAVE_CPU_AVX512) && !defined(ISA_GENERIC16)
static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

/* The values of SINGA_CPU_ISA, each with the most lanes that it allows. */
static const struct {
    const char *name;
    int lanes;
} caps[] = {{"baseline", 4}, {"neon", 4}, {"avx2", 8}, {"avx512", 16}};

/* From the narrowest to the widest. The first is always usable. */
static const struct {
    cpu_isa isa;
    int lanes;
    bool (*usable)(void);
} choices[] = {
#if defined(ISA_GENERIC16)
    {{"generic16", TABLES(generic16)}, 16, NULL},
#elif defined(__aarch64__)
    {{"neon", TABLES(baseline)}, 4, NULL},
#else
    {{"baseline", TABLES(baseline)}, 4, NULL},
#ifdef HAVE_CPU_AVX2
    {{"avx2", TABLES(avx2)}, 8, has_avx2},
#endif
#ifdef HAVE_CPU_AVX512
    {{"avx512", TABLES(avx512)}, 16, has_avx512},
#endif
#endif
};

const cpu_isa *isa_baseline(void)
{
    return &choices[0].isa;
}

/* 0 for an unknown name. */
static int lanes_allowed(const char *cap)
{
    if (!cap || !*cap)
        return INT32_MAX;
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++)
        if (strcmp(cap, caps[i].name) == 0)
            return caps[i].lanes;
    return 0;
}

singa_status isa_choose(const cpu_isa **isa)
{
    const char *cap = getenv("SINGA_CPU_ISA");
    int lanes = lanes_allowed(cap);
    *isa = isa_baseline();
    if (lanes == 0)
        return cpu_host->fail(SINGA_ERROR_ARGUMENT,
                              "SINGA_CPU_ISA is \"%s\"; use baseline, avx2, avx512 or neon", cap);
    for (size_t i = 1; i < sizeof choices / sizeof *choices; i++)
        if (choices[i].lanes <= lanes && choices[i].usable())
            *isa = &choices[i].isa;
    return SINGA_OK;
}
