/* A stand-in for the module of CUB's kernels. Its sort goes by the module's own keys. */
#include "../../../../cli/conform/number.h"
#include "../../../../plugins/cuda/libraries/cub/calls.h"
#include "../../../../plugins/cuda/libraries/cub/order.h"
#include "standin.h"

#include <stdlib.h>
#include <string.h>

typedef struct keyed {
    uint64_t key;
    int64_t position;
} keyed;

static number combine(singa_reduction reduction, number a, number b, bool is_float)
{
    if (reduction == SINGA_REDUCE_SUM)
        return is_float ? exactly(a.real + b.real)
                        : integer((int64_t)((uint64_t)a.whole + (uint64_t)b.whole));
    if (reduction == SINGA_REDUCE_PRODUCT)
        return is_float ? exactly(a.real * b.real)
                        : integer((int64_t)((uint64_t)a.whole * (uint64_t)b.whole));
    if (isnan(a.real) || isnan(b.real))
        return exactly(NAN);
    bool less = is_float ? a.real < b.real : a.whole < b.whole;
    return less == (reduction == SINGA_REDUCE_MIN) ? a : b;
}

static void reduce(const cub_call *call, const cub_buffers *buffers)
{
    bool is_float = singa_dtype_is_float(call->dtype);
    REQUIRE(is_float || call->dtype == SINGA_INT64);
    number total = load_element(buffers->x, 0, call->dtype);
    for (int32_t index = 1; index < call->count; index++)
        total =
            combine(call->reduction, total, load_element(buffers->x, index, call->dtype), is_float);
    store_element(buffers->y, 0, singa_dtype_arithmetic(call->dtype), total);
}

static void scan(const cub_call *call, const cub_buffers *buffers)
{
    static const int64_t identities[] = {0, 1, INT64_MAX, INT64_MIN};
    REQUIRE(call->dtype == SINGA_INT64);
    number total = integer(identities[call->reduction]);
    for (int32_t index = 0; index < call->count; index++) {
        number next =
            combine(call->reduction, total, load_element(buffers->x, index, SINGA_INT64), false);
        store_element(buffers->y, index, SINGA_INT64, call->exclusive ? total : next);
        total = next;
    }
}

static int compare_keyed(const void *first, const void *second)
{
    const keyed *a = first;
    const keyed *b = second;
    return a->key < b->key ? -1 : 1;
}

/* Each key is followed by its place so far, which makes the round stable. */
static void sort_round(key_format format, int round, const char *x, keyed *pairs, int32_t count)
{
    for (int64_t index = 0; index < count; index++) {
        int64_t position = round ? pairs[index].position : index;
        uint64_t bits = 0;
        memcpy(&bits, x + position * format.bytes, format.bytes);
        uint64_t key = sort_key(format, bits, round);
        /* The radix sort looks at no more bits. */
        REQUIRE(key >> 8 * format.bytes / sort_rounds(format) == 0);
        pairs[index] = (keyed){key << 32 | index, position};
    }
    qsort(pairs, count, sizeof *pairs, compare_keyed);
}

static void sort(const cub_call *call, const cub_buffers *buffers)
{
    key_format format = key_format_of(call->dtype, call->descending);
    keyed *pairs = buffers->workspace;
    for (int round = 0; round < sort_rounds(format); round++)
        sort_round(format, round, buffers->x, pairs, call->count);
    for (int64_t index = 0; index < call->count; index++) {
        buffers->positions[index] = pairs[index].position;
        memcpy((char *)buffers->y + index * format.bytes,
               (const char *)buffers->x + pairs[index].position * format.bytes, format.bytes);
    }
}

typedef struct job {
    cub_call call;
    cub_buffers buffers;
} job;

static void compute(const void *payload)
{
    const cub_call *call = &((const job *)payload)->call;
    const cub_buffers *buffers = &((const job *)payload)->buffers;
    if (call->op == SINGA_OP_REDUCE)
        reduce(call, buffers);
    else if (call->op == SINGA_OP_SCAN)
        scan(call, buffers);
    else
        sort(call, buffers);
}

const char *singa_cub_run_1(const cub_call *call, cub_buffers *buffers, void *stream)
{
    size_t needed = call->op == SINGA_OP_SORT ? call->count * sizeof(keyed) : 1;
    if (planted_failure())
        return "cudaErrorLaunchFailure";
    if (!buffers->workspace) {
        buffers->workspace_bytes = needed;
        return NULL;
    }
    REQUIRE(buffers->workspace_bytes >= needed);
    begin_run(stream, buffers->workspace, needed);
    queue_run(stream, compute, &(job){*call, *buffers}, sizeof(job));
    return NULL;
}
