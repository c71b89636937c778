/* What the files of the stand-in driver share. One lock covers all of it. */
#ifndef SINGA_TESTS_DRIVER_H
#define SINGA_TESTS_DRIVER_H

#include "../ptx/ptx.h"
#include "control.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#define REQUIRE(rule) ((rule) ? (void)0 : report_breach(__FILE__, __LINE__, #rule))
_Noreturn void report_breach(const char *file, int line, const char *rule);

enum { MOST_THREADS = 1024, MOST_SHARED_BYTES = 48 << 10, MOST_PARAMETER_BYTES = 4096 };

/* ---- Calls (calls.c) ---- */

enum {
    IN_CONTEXT = 1,
    /* It may allocate or wait, which a capture forbids according to its mode. */
    UNSAFE = 2,
    /* It does its job even when it reports a failure, so that leaks remain the caller's fault. */
    ALWAYS_ACTS = 4
};

/* Starts each function of the API, and holds the lock until that returns. `outcome` is what the
 * function is to return if nothing else goes wrong. */
#define BEGIN(traits)                                                                              \
    __attribute__((cleanup(end_call))) CUresult outcome = begin_call(__func__, (traits));          \
    if (outcome != CUDA_SUCCESS && !((traits)&ALWAYS_ACTS))                                        \
    return outcome
CUresult begin_call(const char *function, int traits);
void end_call(const CUresult *outcome);

typedef enum object_kind { MEMORY, PINNED, STREAM, EVENT, MODULE, GRAPH, EXECUTABLE } object_kind;

/* Every handle starts with this. */
typedef struct object {
    struct object *next;
    object_kind kind;
} object;

struct CUctx_st {
    int capability;
    int references;
    CUresult lasting_error;
    bool may_leak; /* a planted failure has kept the caller out of it */
    size_t allocated_bytes;
    object *objects;
};

/* ---- Cards and contexts (contexts.c) ---- */

CUcontext current_context(void);

/* These use the current context, and insist that a handle is alive and belongs to it. */
void *new_object(object_kind kind, size_t bytes);
void check_object(const void *handle, object_kind kind);
void free_object(void *handle, object_kind kind);
void *new_memory(size_t bytes);

/* ---- Queued work (streams.c) ---- */

typedef struct work {
    struct work *next;
    void (*run)(const void *payload);
    size_t bytes;
    _Alignas(max_align_t) char payload[];
} work;

typedef struct work_list {
    work *first;
    work *last;
} work_list;

struct CUstream_st {
    object header;
    work_list pending;
    uint64_t queued_count;
    uint64_t done_count;
    bool has_launched;
    CUgraph capture;
};

void append_work(work_list *list, void (*run)(const void *), const void *payload, size_t bytes);
void free_work(work_list *list);
/* Into the stream's capture, if it has one. */
void queue_work(CUstream stream, void (*run)(const void *), const void *payload, size_t bytes);
/* Whether a word of its payload points into the range. A holder is STREAM or EXECUTABLE. */
bool work_mentions(const work *item, const void *start, size_t bytes);
bool any_work_mentions(object_kind holder, const void *start, size_t bytes);
/* Whether what `stream` gets next comes after the first `count` items of `other`. */
bool waits_for(const struct CUstream_st *stream, const struct CUstream_st *other, uint64_t count);

/* ---- Graphs (graphs.c) ---- */

struct CUgraph_st {
    object header;
    work_list nodes;
};

struct CUgraphExec_st {
    object header;
    work_list nodes;
};

bool captures_forbid_unsafe_calls(void);

/* ---- Machine code (cubin.c) ---- */

/* Lists the kernels, with their parameters and limits, and gives the architecture. */
ptx_function *read_cubin(const char *image, int *target);

/* ---- Memory (memory.c) ---- */

ptx_range allocation_at(uintptr_t address);

#endif
