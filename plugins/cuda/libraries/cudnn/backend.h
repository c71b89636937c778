/* cuDNN's backend API: descriptors for a graph, and an execution plan for it. */
#ifndef SINGA_CUDA_CUDNN_BACKEND_H
#define SINGA_CUDA_CUDNN_BACKEND_H

#include "../context.h"
#include "graph.h"

#define CUDNN_FUNCTIONS(X)                                                                         \
    X(cudnnBackendCreateDescriptor)                                                                \
    X(cudnnBackendDestroyDescriptor)                                                               \
    X(cudnnBackendExecute)                                                                         \
    X(cudnnBackendFinalize)                                                                        \
    X(cudnnBackendGetAttribute)                                                                    \
    X(cudnnBackendSetAttribute)                                                                    \
    X(cudnnCreate)                                                                                 \
    X(cudnnDestroy)                                                                                \
    X(cudnnGetCudartVersion)                                                                       \
    X(cudnnGetErrorString)                                                                         \
    X(cudnnGetLastErrorString)                                                                     \
    X(cudnnGetVersion)                                                                             \
    X(cudnnSetStream)

typedef cudnnBackendDescriptor_t descriptor;

/* One thread at a time may use the handle, and holds the shared lock to do so. */
typedef struct cudnn_context {
    library_context shared;
    struct {
        CUDNN_FUNCTIONS(LIBRARY_FIELD)
    } api;
    size_t version;
    bool tunes;
    cudnnHandle_t handle;
    /* If not NULL, plans are made for the GPU that this describes, and need no handle. */
    descriptor described_device;
} cudnn_context;

bool cudnn_load(cudnn_context *library, library_reason *reason);

/* A run of calls. After the first failure, the functions that take it do nothing. */
typedef struct attempt {
    const cudnn_context *library;
    cudnnStatus_t status;
    library_reason reason;
} attempt;

/* Records a failure, with cuDNN's account of it. Returns whether all is well. */
bool succeeds(attempt *trying, const char *step, cudnnStatus_t status);

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count; /* 0 leaves the attribute unset */
    const void *values;
} attribute;

/* An attribute that is a descriptor, or is unset for NULL. */
static inline attribute child(cudnnBackendAttributeName_t name, const descriptor *value)
{
    return (attribute){name, CUDNN_TYPE_BACKEND_DESCRIPTOR, *value != NULL, value};
}

/* An empty descriptor, and a finalized one. Both give NULL on failure. */
descriptor create_descriptor(attempt *trying, cudnnBackendDescriptorType_t type);
descriptor build_descriptor(attempt *trying, cudnnBackendDescriptorType_t type, const char *what,
                            const attribute *attributes, size_t count);
void destroy_descriptor(const cudnn_context *library, descriptor destroyed);

/* A plan, with the descriptors that it was made from: one for each tensor, two for each node, the
 * graph, its heuristics and an engine's configuration. */
enum { HEURISTIC_COUNT = 2, MOST_PARTS = MOST_TENSORS + 2 * MOST_NODES + HEURISTIC_COUNT + 2 };
typedef struct plan {
    descriptor execution;
    size_t workspace_bytes;
    int64_t engine;
    int part_count;
    descriptor parts[MOST_PARTS];
} plan;

/* Gives the descriptor to the plan, and returns it. */
descriptor keep_part(plan *owner, descriptor part);
descriptor build_operation_graph(attempt *trying, const graph *described, plan *owner);

/* Starts from zeros, and needs the lock. Even after a failure, the plan needs destroying. */
void make_plan(attempt *trying, const graph *described, plan *made);
void destroy_plan(const cudnn_context *library, plan *made);

/* `addresses` has one for each tensor's number. Needs the lock. */
void execute_plan(attempt *trying, descriptor execution, const graph *described,
                  void *const *addresses, void *workspace, void *stream);

/* Seconds for a run on scratch memory, or infinity if that cannot be had. Needs the lock. */
double time_plan(const cudnn_context *library, const graph *described, descriptor execution,
                 size_t workspace_bytes);

#endif
