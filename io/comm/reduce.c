/* Reduces the ranks' parts on the host. It runs on the helper thread, which has no scope for ops.
 * Every loop covers one whole tile, a constant count that compilers vectorise at -O2. */
#include "comm/communicator.h"

#include <string.h>

enum { TILE = 256 };

typedef union tile {
    float float32[TILE];
    double float64[TILE];
    uint32_t bits32[TILE];
    int64_t int64[TILE];
    int32_t int32[TILE];
    uint16_t bits16[TILE];
    uint8_t uint8[TILE];
} tile;

typedef union word {
    float value;
    uint32_t bits;
} word;

/* By a mask, since compilers leave a branch in a choice that involves float arithmetic. */
static uint32_t choose(bool condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = 0 - (uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

static uint32_t widen_float16(uint32_t half)
{
    uint32_t magnitude = half & 0x7fff;
    uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
    uint32_t subnormal = (word){.value = (float)(int32_t)magnitude * 0x1p-24f}.bits;
    uint32_t bits = choose(magnitude < 0x0400, subnormal, normal);
    return (half & 0x8000) << 16 | choose(magnitude >= 0x7c00, bits | 0x7f800000, bits);
}

/* Both round to the nearest, and ties to even. */
static uint32_t narrow_float16(uint32_t bits)
{
    uint32_t magnitude = bits & 0x7fffffff;
    uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* The last place of 0.5 is the smallest float16, so the addition does the rounding. */
    word shifted = {.value = (word){.bits = magnitude}.value + 0.5f};
    uint32_t half = choose(magnitude < (127 - 14) << 23, shifted.bits & 0xffff, normal);
    half = choose(magnitude >= (127 + 16) << 23, 0x7c00, half);
    return (bits >> 16 & 0x8000) | choose(magnitude > 0x7f800000, 0x7e00, half);
}

static uint32_t narrow_bfloat16(uint32_t bits)
{
    uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return choose((bits & 0x7fffffff) > 0x7f800000, 0x7fc0, rounded);
}

static bool is_narrow(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT16 || dtype == SINGA_BFLOAT16;
}

/* 16-bit floats become float32, so that a sum is rounded only once. */
static void load(tile *restrict values, const char *data, size_t bytes, singa_dtype dtype)
{
    tile narrow;
    char *landing = is_narrow(dtype) ? (char *)&narrow : (char *)values;
    if (bytes < TILE * singa_dtype_size(dtype))
        memset(landing, 0, sizeof narrow);
    memcpy(landing, data, bytes);
    if (dtype == SINGA_FLOAT16)
        for (int index = 0; index < TILE; index++)
            values->bits32[index] = widen_float16(narrow.bits16[index]);
    if (dtype == SINGA_BFLOAT16)
        for (int index = 0; index < TILE; index++)
            values->bits32[index] = (uint32_t)narrow.bits16[index] << 16;
}

static void store(char *data, const tile *restrict values, size_t bytes, singa_dtype dtype)
{
    tile narrow;
    if (dtype == SINGA_FLOAT16)
        for (int index = 0; index < TILE; index++)
            narrow.bits16[index] = (uint16_t)narrow_float16(values->bits32[index]);
    if (dtype == SINGA_BFLOAT16)
        for (int index = 0; index < TILE; index++)
            narrow.bits16[index] = (uint16_t)narrow_bfloat16(values->bits32[index]);
    memcpy(data, is_narrow(dtype) ? &narrow : values, bytes);
}

/* Integers compute in an unsigned `arithmetic`, where overflow wraps. Only NaN is not itself. */
#define DEFINE_COMBINE(name, type, arithmetic)                                                     \
    static void name(type total[restrict], const type next[restrict], singa_reduction reduction)   \
    {                                                                                              \
        if (reduction == SINGA_REDUCE_SUM)                                                         \
            for (int at = 0; at < TILE; at++)                                                      \
                total[at] = (type)((arithmetic)total[at] + (arithmetic)next[at]);                  \
        if (reduction == SINGA_REDUCE_PRODUCT)                                                     \
            for (int at = 0; at < TILE; at++)                                                      \
                total[at] = (type)((arithmetic)total[at] * (arithmetic)next[at]);                  \
        if (reduction == SINGA_REDUCE_MIN)                                                         \
            for (int at = 0; at < TILE; at++)                                                      \
                total[at] = next[at] < total[at] || next[at] != next[at] ? next[at] : total[at];   \
        if (reduction == SINGA_REDUCE_MAX)                                                         \
            for (int at = 0; at < TILE; at++)                                                      \
                total[at] = next[at] > total[at] || next[at] != next[at] ? next[at] : total[at];   \
    }
DEFINE_COMBINE(combine_float32, float, float)
DEFINE_COMBINE(combine_float64, double, double)
DEFINE_COMBINE(combine_int32, int32_t, uint32_t)
DEFINE_COMBINE(combine_int64, int64_t, uint64_t)
DEFINE_COMBINE(combine_uint8, uint8_t, uint32_t)

static void combine(tile *total, const tile *next, singa_dtype dtype, singa_reduction reduction)
{
    switch (dtype) {
    case SINGA_FLOAT32:
    case SINGA_FLOAT16:
    case SINGA_BFLOAT16:
        combine_float32(total->float32, next->float32, reduction);
        break;
    case SINGA_FLOAT64:
        combine_float64(total->float64, next->float64, reduction);
        break;
    case SINGA_INT32:
        combine_int32(total->int32, next->int32, reduction);
        break;
    case SINGA_INT64:
        combine_int64(total->int64, next->int64, reduction);
        break;
    case SINGA_UINT8:
    case SINGA_BOOL:
        combine_uint8(total->uint8, next->uint8, reduction);
        break;
    }
}

static const char *part_of(const reduction_job *job, int rank)
{
    return rank == job->rank ? job->own : job->parts + (size_t)rank * job->stride;
}

/* Gradients are summed in every step, so they are spared the copies into tiles. Returns the bytes
 * that it has done. */
static size_t sum_whole_tiles(const reduction_job *job)
{
    size_t start = 0;
    float total[TILE];
    for (; start + sizeof total <= job->count * sizeof *total; start += sizeof total) {
        const float *first = (const float *)(part_of(job, 0) + start);
        const float *second = (const float *)(part_of(job, 1) + start);
        for (int at = 0; at < TILE; at++)
            total[at] = first[at] + second[at];
        for (int rank = 2; rank < job->size; rank++)
            combine_float32(total, (const float *)(part_of(job, rank) + start), SINGA_REDUCE_SUM);
        float *result = (float *)(job->result + start);
        for (int at = 0; at < TILE; at++)
            result[at] = total[at];
    }
    return start;
}

void reduce_parts(const reduction_job *job)
{
    size_t whole = job->count * singa_dtype_size(job->dtype);
    size_t step = TILE * singa_dtype_size(job->dtype);
    bool is_float_sum = job->dtype == SINGA_FLOAT32 && job->reduction == SINGA_REDUCE_SUM;
    for (size_t start = is_float_sum ? sum_whole_tiles(job) : 0; start < whole; start += step) {
        size_t bytes = whole - start < step ? whole - start : step;
        tile total;
        tile next;
        load(&total, part_of(job, 0) + start, bytes, job->dtype);
        for (int rank = 1; rank < job->size; rank++) {
            load(&next, part_of(job, rank) + start, bytes, job->dtype);
            combine(&total, &next, job->dtype, job->reduction);
        }
        store(job->result + start, &total, bytes, job->dtype);
    }
}
