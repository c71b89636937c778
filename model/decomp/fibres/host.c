/* Threads and large arrays, for the work on the host that a layout takes. */
#include "host.h"
#include "io/thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LEAST_SHARE = 1 << 16, /* elements that repay starting a thread */
    CACHE_LINE = 64,
    HUGE_PAGE_BYTES = 2 << 20
};

struct helper {
    void (*task)(void *context, struct share share);
    void *context;
    struct share share;
    pthread_t thread;
    bool started;
};

int count_shares(const singa_scope *scope, int64_t count)
{
    int64_t shares =
        least_of(least_of(singa_scope_threads(scope), MOST_SHARES), count / LEAST_SHARE);
    return shares > 1 ? (int)shares : 1;
}

static void *help(void *argument)
{
    struct helper *helper = argument;
    helper->task(helper->context, helper->share);
    return NULL;
}

void for_each_share(const singa_scope *scope, int64_t count,
                    void (*task)(void *context, struct share share), void *context)
{
    struct helper helpers[MOST_SHARES];
    int shares = count_shares(scope, count);
    for (int number = 0; number < shares; number++) {
        struct helper *helper = &helpers[number];
        struct share share = {number, count * number / shares, count * (number + 1) / shares};
        *helper = (struct helper){task, context, .share = share};
        helper->started = number > 0 && start_background_thread(&helper->thread, help, helper) == 0;
    }
    for (int number = 0; number < shares; number++) {
        if (helpers[number].started)
            pthread_join(helpers[number].thread, NULL);
        else
            help(&helpers[number]);
    }
}

void *allocate_array(singa_scope *scope, int64_t count, size_t size)
{
    if (failed(scope))
        return NULL;
    size_t bytes = count > 0 ? (size_t)count * size : size;
    bool huge = bytes >= HUGE_PAGE_BYTES;
    void *array;
    if (posix_memalign(&array, huge ? HUGE_PAGE_BYTES : CACHE_LINE, bytes) != 0) {
        singa_fail(scope, SINGA_ERROR_MEMORY,
                   "out of host memory: the sparse layout needed %zu more bytes", bytes);
        return NULL;
    }
    /* Only advice: it spares page faults, and TLB misses in a gather. */
    if (huge)
        madvise(array, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return array;
}

void *allocate_cleared(singa_scope *scope, int64_t count, size_t size)
{
    void *array = allocate_array(scope, count, size);
    return array ? memset(array, 0, (size_t)count * size) : NULL;
}

bool computes_in_host_memory(singa_scope *scope)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_place place = {.size = sizeof place};
    singa_tensor_place(scope, singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(1)), false, &place);
    singa_scope_unwind(scope, mark, NULL);
    return place.in_host_memory;
}

singa_tensor *vector_of_array(singa_scope *scope, singa_dtype dtype, int64_t count, void *array)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *vector;
    if (computes_in_host_memory(scope)) {
        vector = singa_tensor_wrap(scope, dtype, SINGA_SHAPE(count), NULL, array, free, array);
    } else {
        vector = singa_tensor_from(scope, dtype, SINGA_SHAPE(count), array);
        free(array);
    }
    singa_retain(vector);
    singa_scope_unwind(scope, mark, NULL);
    return vector;
}
