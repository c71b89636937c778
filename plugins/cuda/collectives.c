/* The collectives extension, on NCCL. Its communicators are non-blocking, so that no call waits for
 * another rank and the caller can keep a timeout. */
#include "device.h"

#include <nccl.h>
#include <stdlib.h>
#include <string.h>

#define NCCL_FILE "libnccl.so.2"

#define NCCL_FUNCTIONS(X)                                                                          \
    X(ncclAllGather)                                                                               \
    X(ncclAllReduce)                                                                               \
    X(ncclBroadcast)                                                                               \
    X(ncclCommAbort)                                                                               \
    X(ncclCommGetAsyncError)                                                                       \
    X(ncclCommInitRankConfig)                                                                      \
    X(ncclGetErrorString)                                                                          \
    X(ncclGetUniqueId)                                                                             \
    X(ncclGroupEnd)                                                                                \
    X(ncclGroupStart)                                                                              \
    X(ncclRecv)                                                                                    \
    X(ncclReduceScatter)                                                                           \
    X(ncclSend)

_Static_assert(sizeof(ncclUniqueId) <= SINGA_INVITATION_BYTES, "NCCL's id does not fit");

static struct {
    NCCL_FUNCTIONS(LIBRARY_FIELD)
} nccl;
static bool is_loaded;
static library_reason absence;

typedef struct membership {
    ncclComm_t communicator;
    int size;
} membership;

static void load(void)
{
    static const char *const names[] = {NCCL_FUNCTIONS(LIBRARY_NAME) NULL};
    is_loaded = library_load(NCCL_FILE, names, &nccl, &absence);
}

static bool is_good(ncclResult_t result)
{
    return result == ncclSuccess || result == ncclInProgress;
}

static singa_status check(ncclResult_t result, const char *action)
{
    if (is_good(result))
        return SINGA_OK;
    return cuda_host->fail(SINGA_ERROR_BACKEND, "NCCL failed %s: %s%s", action,
                           nccl.ncclGetErrorString(result),
                           result == ncclInvalidUsage ? "; each rank needs a GPU of its own" : "");
}

static singa_status probe(void *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)device;
    pthread_once(&once, load);
    if (is_loaded)
        return SINGA_OK;
    return cuda_host->fail(SINGA_ERROR_UNSUPPORTED, "install NCCL 2.14 or later (%s)",
                           absence.text);
}

static singa_status invite(void *device, void *invitation)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    ncclUniqueId id = {{0}};
    status = check(nccl.ncclGetUniqueId(&id), "to make an id");
    memcpy(invitation, &id, sizeof id);
    context_leave();
    return status;
}

/* Destroying would wait for the other ranks, and aborting frees the same resources. */
static void leave(void *device, void *group)
{
    membership *self = group;
    if (self->communicator && context_try_enter(device)) {
        ncclResult_t result = nccl.ncclCommAbort(self->communicator);
        if (!is_good(result))
            cuda_host->log(SINGA_LOG_WARNING, "cuda: NCCL failed to leave: %s",
                           nccl.ncclGetErrorString(result));
        context_leave();
    }
    free(self);
}

static singa_status join(void *device, const void *invitation, int32_t rank, int32_t size,
                         void **group)
{
    membership *self = malloc(sizeof *self);
    if (!self)
        return cuda_host->fail(SINGA_ERROR_MEMORY, "no memory for a group");
    *self = (membership){.size = size};
    singa_status status = context_enter(device);
    if (status == SINGA_OK) {
        ncclUniqueId id;
        memcpy(&id, invitation, sizeof id);
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        status = check(nccl.ncclCommInitRankConfig(&self->communicator, size, id, rank, &config),
                       "to join");
        context_leave();
    }
    if (status == SINGA_OK)
        *group = self;
    else
        leave(device, self);
    return status;
}

static singa_status poll_group(void *device, void *group, bool *ready)
{
    const membership *self = group;
    (void)device;
    ncclResult_t state = ncclSuccess;
    ncclResult_t result = nccl.ncclCommGetAsyncError(self->communicator, &state);
    *ready = state == ncclSuccess;
    return check(is_good(result) ? state : result, "in the background");
}

static char *pointer_to(singa_buffer buffer)
{
    return (char *)buffer.handle + buffer.offset;
}

/* NCCL has an all-to-all of its own only since 2.28. */
static ncclResult_t all_to_all(const membership *self, const singa_collective *call,
                               CUstream stream)
{
    size_t bytes = (size_t)call->count / self->size * singa_dtype_size(call->dtype);
    ncclResult_t result = nccl.ncclGroupStart();
    if (!is_good(result))
        return result;
    for (int peer = 0; peer < self->size && is_good(result); peer++) {
        result = nccl.ncclSend(pointer_to(call->input) + peer * bytes, bytes, ncclUint8, peer,
                               self->communicator, stream);
        if (is_good(result))
            result = nccl.ncclRecv(pointer_to(call->output) + peer * bytes, bytes, ncclUint8, peer,
                                   self->communicator, stream);
    }
    ncclResult_t ended = nccl.ncclGroupEnd();
    return is_good(result) ? ended : result;
}

static ncclResult_t enqueue(const membership *self, const singa_collective *call, CUstream stream)
{
    static const ncclDataType_t types[] = {
        [SINGA_FLOAT32] = ncclFloat32, [SINGA_FLOAT64] = ncclFloat64,
        [SINGA_FLOAT16] = ncclFloat16, [SINGA_BFLOAT16] = ncclBfloat16,
        [SINGA_INT32] = ncclInt32,     [SINGA_INT64] = ncclInt64,
        [SINGA_UINT8] = ncclUint8,     [SINGA_BOOL] = ncclUint8};
    static const ncclRedOp_t operations[] = {[SINGA_REDUCE_SUM] = ncclSum,
                                             [SINGA_REDUCE_PRODUCT] = ncclProd,
                                             [SINGA_REDUCE_MIN] = ncclMin,
                                             [SINGA_REDUCE_MAX] = ncclMax};
    const char *input = pointer_to(call->input);
    char *output = pointer_to(call->output);
    size_t count = (size_t)call->count;
    size_t part = count / self->size;
    ncclDataType_t type = types[call->dtype];
    ncclRedOp_t operation = operations[call->reduction];
    ncclComm_t ranks = self->communicator;
    switch (call->kind) {
    case SINGA_COLLECTIVE_BROADCAST:
        return nccl.ncclBroadcast(input, output, count, type, call->root, ranks, stream);
    case SINGA_COLLECTIVE_ALL_REDUCE:
        return nccl.ncclAllReduce(input, output, count, type, operation, ranks, stream);
    case SINGA_COLLECTIVE_REDUCE_SCATTER:
        return nccl.ncclReduceScatter(input, output, part, type, operation, ranks, stream);
    case SINGA_COLLECTIVE_ALL_GATHER:
        return nccl.ncclAllGather(input, output, part, type, ranks, stream);
    case SINGA_COLLECTIVE_ALL_TO_ALL:
        return all_to_all(self, call, stream);
    }
    return ncclInvalidArgument;
}

static singa_status run(void *device, void *queue, void *group, const singa_collective *call)
{
    if (call->dtype > SINGA_BOOL || call->reduction > SINGA_REDUCE_MAX)
        return cuda_host->fail(SINGA_ERROR_UNSUPPORTED,
                               "the dtype or the reduction is newer than this plugin");
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    status = check(enqueue(group, call, stream_of(device, queue)), "to queue a collective");
    context_leave();
    return status;
}

const singa_collectives_extension cuda_collectives = {.size = sizeof cuda_collectives,
                                                      .probe = probe,
                                                      .invite = invite,
                                                      .join = join,
                                                      .poll = poll_group,
                                                      .run = run,
                                                      .leave = leave};
