/* Threads and large arrays, for the work on the host that a layout takes. */
#ifndef SINGA_MODEL_FIBRES_HOST_H
#define SINGA_MODEL_FIBRES_HOST_H

#include "support.h"

enum { MOST_SHARES = 64 };

static inline int64_t least_of(int64_t first, int64_t second)
{
    return first < second ? first : second;
}

/* One thread's part of [0, count). */
struct share {
    int number;
    int64_t begin;
    int64_t end;
};

/* How many shares `count` elements are cut into: from 1 to MOST_SHARES. */
int count_shares(const singa_scope *scope, int64_t count);
/* Calls `task` for each of them, side by side if threads can be had. */
void for_each_share(const singa_scope *scope, int64_t count,
                    void (*task)(void *context, struct share share), void *context);

/* Memory for free(), or NULL after an error. */
void *allocate_array(singa_scope *scope, int64_t count, size_t size);
void *allocate_cleared(singa_scope *scope, int64_t count, size_t size);
/* Takes such an array, after an error too, and gives a retained vector on the scope's device. */
singa_tensor *vector_of_array(singa_scope *scope, singa_dtype dtype, int64_t count, void *array);

bool computes_in_host_memory(singa_scope *scope);

#endif
