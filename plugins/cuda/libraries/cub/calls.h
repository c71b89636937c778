/* The C interface of cuda-cub.so, which holds CUB's kernels. As a module of its own, it keeps C++
 * and the CUDA runtime out of the plugin. */
#ifndef SINGA_CUDA_CUB_CALLS_H
#define SINGA_CUDA_CUB_CALLS_H

#include <singa/opset.h>

SINGA_BEGIN_DECLARATIONS

/* An op on one line of adjacent elements.
 * REDUCE: x is a float or int64, and y has the dtype singa_dtype_arithmetic(x's).
 * SCAN:   x and y are int64, and may be one array.
 * SORT:   x and y have any one dtype. */
typedef struct cub_call {
    singa_op op;
    singa_dtype dtype;
    int32_t count;
    singa_reduction reduction;
    bool exclusive;
    bool descending;
} cub_call;

typedef struct cub_buffers {
    const void *x;
    void *y;
    int64_t *positions;
    void *workspace; /* aligned to SINGA_ALIGNMENT */
    size_t workspace_bytes;
} cub_buffers;

/* Queues the call or, without a workspace, only sets workspace_bytes, which is then never 0.
 * Returns NULL, or the name of the CUDA runtime's error. The module and the plugin may be upgraded
 * apart, so any change to this file raises the number in the name. */
SINGA_API const char *singa_cub_run_1(const cub_call *call, cub_buffers *buffers, void *stream);

SINGA_END_DECLARATIONS

#endif
