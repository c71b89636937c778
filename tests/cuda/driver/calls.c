/* What every call goes through: the lock, the general rules, and planted failures. */
#include "driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

driver_control standin_driver = {.memory_bytes = (size_t)4 << 30};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void report_breach(const char *file, int line, const char *rule)
{
    fprintf(stderr, "%s:%d: a caller of the driver broke the rule %s\n", file, line, rule);
    abort();
}

void *new_memory(size_t bytes)
{
    void *memory = calloc(1, bytes);
    REQUIRE(memory);
    return memory;
}

CUresult begin_call(const char *function, int traits)
{
    pthread_mutex_lock(&lock);
    REQUIRE(!(traits & IN_CONTEXT) || (current_context() && current_context()->references));
    REQUIRE(!(traits & UNSAFE) || !captures_forbid_unsafe_calls());
    const char *spared = standin_driver.spared_function;
    if ((!spared || strcmp(function, spared) != 0) &&
        ++standin_driver.calls == standin_driver.failing_call) {
        standin_driver.failed_function = function;
        return standin_driver.failure;
    }
    return traits & IN_CONTEXT ? current_context()->lasting_error : CUDA_SUCCESS;
}

void end_call(const CUresult *outcome)
{
    (void)outcome;
    pthread_mutex_unlock(&lock);
}

/* NVRTC seeks the real driver's private tables, for a cache. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    (void)pExportTableId;
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_FOUND;
}

#define NAMED(result)                                                                              \
    {                                                                                              \
        result, #result                                                                            \
    }

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    static const struct {
        CUresult result;
        const char *name;
    } names[] = {NAMED(CUDA_ERROR_ILLEGAL_ADDRESS), NAMED(CUDA_ERROR_MISALIGNED_ADDRESS),
                 NAMED(CUDA_ERROR_NO_DEVICE),       NAMED(CUDA_ERROR_NOT_FOUND),
                 NAMED(CUDA_ERROR_OUT_OF_MEMORY),   NAMED(CUDA_ERROR_UNKNOWN)};
    *pStr = NULL;
    for (size_t index = 0; index < sizeof names / sizeof names[0]; index++)
        if (names[index].result == error)
            *pStr = names[index].name;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
