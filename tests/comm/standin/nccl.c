/* See control.h. The library polls from one thread at a time, so MPI may be called from here. */
#include "../../cuda/driver/control.h"
#include "control.h"

#pragma GCC visibility push(default)
#include <nccl.h>
/* The header gives these two no prototype. */
ncclResult_t ncclGroupStart(void); // NOLINT(readability-redundant-declaration)
ncclResult_t ncclGroupEnd(void);   // NOLINT(readability-redundant-declaration)
#pragma GCC visibility pop

#include <cuda.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(rule)                                                                              \
    ((rule) ? (void)0 : (fprintf(stderr, "a caller of NCCL broke the rule %s\n", #rule), abort()))

enum { MOST_RANKS = 8 };

typedef enum kind { BROADCAST, ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, EXCHANGE } kind;

typedef struct job {
    kind kind;
    const void *input;
    void *output;
    int count;
    ncclDataType_t type;
    ncclRedOp_t operation;
    int root;
    struct {
        const void *input;
        void *output;
    } peers[MOST_RANKS];
} job;

/* A call's work reaches its stream only at the second poll. */
struct ncclComm {
    CUcontext context;
    int polls_left;
    ncclResult_t error;
    job pending;
    cudaStream_t stream;
};

nccl_control standin_nccl;

static const ncclUniqueId the_id = {"an id that only rank 0 asks for"};
static bool is_grouping;
static ncclComm_t grouped;

static MPI_Datatype mpi_type(ncclDataType_t type)
{
    /* 16-bit floats can only be moved. */
    MPI_Datatype types[ncclNumTypes] = {
        [ncclUint8] = MPI_UINT8_T,    [ncclInt32] = MPI_INT32_T,     [ncclInt64] = MPI_INT64_T,
        [ncclFloat16] = MPI_UINT16_T, [ncclBfloat16] = MPI_UINT16_T, [ncclFloat32] = MPI_FLOAT,
        [ncclFloat64] = MPI_DOUBLE};
    return types[type];
}

static void exchange(const job *work)
{
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int distance = 0; distance < size; distance++) {
        int to = (rank + distance) % size;
        int from = (rank + size - distance) % size;
        MPI_Sendrecv(work->peers[to].input, work->count, mpi_type(work->type), to, 0,
                     work->peers[from].output, work->count, mpi_type(work->type), from, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void perform(const void *payload)
{
    const job *work = payload;
    MPI_Op operations[] = {
        [ncclSum] = MPI_SUM, [ncclProd] = MPI_PROD, [ncclMax] = MPI_MAX, [ncclMin] = MPI_MIN};
    MPI_Op operation = operations[work->operation];
    MPI_Datatype type = mpi_type(work->type);
    MPI_Comm world = MPI_COMM_WORLD;
    const void *input = work->input == work->output ? MPI_IN_PLACE : work->input;
    if (work->kind == BROADCAST)
        MPI_Bcast(work->output, work->count, type, work->root, world);
    else if (work->kind == ALL_REDUCE)
        MPI_Allreduce(input, work->output, work->count, type, operation, world);
    else if (work->kind == REDUCE_SCATTER)
        MPI_Reduce_scatter_block(input, work->output, work->count, type, operation, world);
    else if (work->kind == ALL_GATHER)
        MPI_Allgather(input, work->count, type, work->output, work->count, type, world);
    else
        exchange(work);
}

static ncclResult_t submit(ncclComm_t comm, job work, cudaStream_t stream)
{
    REQUIRE(comm->polls_left == 0 && comm->error == ncclSuccess && stream && !is_grouping);
    comm->polls_left = 2;
    comm->pending = work;
    comm->stream = stream;
    comm->error = standin_nccl.loses_a_peer ? ncclRemoteError : ncclSuccess;
    return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    if (comm->polls_left > 0 && --comm->polls_left == 0 && comm->stream && !comm->error) {
        /* NCCL's own thread does this, with the device's context current. */
        cuCtxPushCurrent(comm->context);
        standin_queue(comm->stream, perform, &comm->pending, sizeof comm->pending);
        cuCtxPopCurrent(&comm->context);
        standin_nccl.collectives++;
    }
    *asyncError = comm->polls_left ? ncclInProgress : comm->error;
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    *uniqueId = the_id;
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    REQUIRE(memcmp(&commId, &the_id, sizeof the_id) == 0 && config->blocking == 0);
    REQUIRE(rank >= 0 && rank < nranks && nranks <= MOST_RANKS);
    *comm = malloc(sizeof **comm);
    REQUIRE(*comm);
    **comm = (struct ncclComm){
        .polls_left = 2, .error = standin_nccl.refuses_to_join ? ncclInvalidUsage : ncclSuccess};
    REQUIRE(cuCtxPopCurrent(&(*comm)->context) == CUDA_SUCCESS);
    cuCtxPushCurrent((*comm)->context);
    standin_nccl.members++;
    return ncclInProgress;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    standin_nccl.members--;
    free(comm);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "a remote process exited" : "invalid usage";
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    REQUIRE(sendbuff == recvbuff);
    job work = {BROADCAST, sendbuff, recvbuff, (int)count, datatype, .root = root};
    return submit(comm, work, stream);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    job work = {ALL_REDUCE, sendbuff, recvbuff, (int)count, datatype, .operation = op};
    return submit(comm, work, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream)
{
    job work = {REDUCE_SCATTER, sendbuff, recvbuff, (int)recvcount, datatype, .operation = op};
    return submit(comm, work, stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    job work = {ALL_GATHER, sendbuff, recvbuff, (int)sendcount, .type = datatype};
    return submit(comm, work, stream);
}

ncclResult_t ncclGroupStart(void)
{
    is_grouping = true;
    return ncclSuccess;
}

static job *join_group(ncclComm_t comm, size_t count, ncclDataType_t type, cudaStream_t stream)
{
    REQUIRE(is_grouping && comm->polls_left == 0);
    grouped = comm;
    comm->stream = stream;
    comm->pending.kind = EXCHANGE;
    comm->pending.count = (int)count;
    comm->pending.type = type;
    return &comm->pending;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    join_group(comm, count, datatype, stream)->peers[peer].input = sendbuff;
    return ncclSuccess;
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    join_group(comm, count, datatype, stream)->peers[peer].output = recvbuff;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    is_grouping = false;
    return submit(grouped, grouped->pending, grouped->stream);
}
