/* Fuzzes what another rank sends. A communicator of one process is given a stand-in for MPI, in
 * which each part of the input arrives as a message from rank 1. */
#include "comm/communicator.h"
#include "readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RECEIVE, BARRIER, BROADCAST, ALL_REDUCE, ALL_GATHER, RECEIVE_NAME, CALL_COUNT };
enum { PIECE_BYTES = 16, RECEIVE_LIMIT = 1 << 20, MPI_FAILURE = 1 };

static blob incoming;

static int send_nowhere(mpi_handle group, const void *data, int bytes, int destination, int tag,
                        mpi_handle *request)
{
    (void)group;
    FUZZ_REQUIRE(destination == 1 && tag >= 0 && (data || bytes == 0));
    *request = bytes;
    return 0;
}

static int receive_part(mpi_handle group, void *data, int bytes, int source, int tag,
                        mpi_handle *request)
{
    (void)group;
    FUZZ_REQUIRE(source == 1 && tag >= 0);
    blob part = fuzz_take_part(&incoming);
    if (part.size > (size_t)bytes)
        return MPI_FAILURE;
    if (part.size > 0)
        memcpy(data, part.data, part.size);
    *request = part.size;
    return 0;
}

static int test(mpi_handle *request, mpi_arrival *arrival)
{
    *arrival = (mpi_arrival){.done = true, .source = 1, .bytes = (int)*request};
    return 0;
}

static void explain(int code, char *text, size_t capacity)
{
    snprintf(text, capacity, "error %d: the message is too long", code);
}

static const mpi_module stand_in = {
    .explain = explain, .send = send_nowhere, .receive = receive_part, .test = test};

static void make_call(singa_scope *scope, singa_comm *comm, int call)
{
    singa_tensor *pair = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2), (float[2]){0});
    singa_tensor *all = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(4), (float[4]){0});
    singa_message message;
    if (call == BARRIER)
        singa_comm_barrier(scope, comm, NULL);
    else if (call == BROADCAST)
        singa_comm_broadcast(scope, comm, pair, 1, NULL);
    else if (call == ALL_REDUCE)
        singa_comm_all_reduce(scope, comm, pair, SINGA_REDUCE_MAX, NULL);
    else if (call == ALL_GATHER)
        singa_comm_all_gather(scope, comm, all, pair, NULL);
    else if (call == RECEIVE_NAME)
        singa_comm_receive_name(scope, comm, NULL, &message, 1);
    else if (singa_comm_receive(scope, comm, &message, 1, NULL) == SINGA_OK)
        FUZZ_REQUIRE(fuzz_values(scope, message.tensor).size <= RECEIVE_LIMIT &&
                     memchr(message.metadata, 0, sizeof message.metadata));
}

static bool run(singa_scope *scope, blob input)
{
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.piece_bytes = PIECE_BYTES;
    options.receive_limit = RECEIVE_LIMIT;
    singa_comm *comm = singa_comm_open(scope, &options);
    FUZZ_REQUIRE(comm && !comm->mpi);
    comm->mpi = &stand_in;
    comm->size = 2;
    comm->highest_tag = INT16_MAX;
    comm->hosts = calloc(comm->size, sizeof *comm->hosts);

    incoming = input;
    while (incoming.size > 0 && singa_scope_status(scope) == SINGA_OK)
        make_call(scope, comm, fuzz_take_byte(&incoming) % CALL_COUNT);
    /* Nothing is in flight, so even a failed communicator can be freed. */
    comm->mpi = NULL;
    singa_comm_close(scope, comm);
    return true;
}

static blob call_of(collective_kind kind, int root, int64_t count)
{
    wire_call call = {WIRE_VERSION, .kind = kind, .root = root, .piece_bytes = PIECE_BYTES,
                      .count = count};
    call.dtype = count > 0 ? SINGA_FLOAT32 : 0;
    call.reduction = kind == KIND_ALL_REDUCE ? SINGA_REDUCE_MAX : 0;
    return blob_of(&call, sizeof call);
}

static blob message_of(blob data)
{
    wire_header header = {WIRE_VERSION, 2, SINGA_UINT8, 2, {1, (int64_t)data.size}, "note"};
    blob message = blob_of(&header, offsetof(wire_header, metadata) + sizeof "note");
    for (size_t start = 0; start < data.size; start += PIECE_BYTES)
        message = joined(message, blob_of(data.data + start, MIN(PIECE_BYTES, data.size - start)));
    return message;
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    blob message = message_of(BYTES("more than one piece"));
    add(led_by(RECEIVE, message));
    /* Its version, that there is an object, and then the checksum, dtype and shape. */
    int64_t announcement[5 + SINGA_MAX_RANK] = {1, true};
    add(led_by(RECEIVE_NAME,
               joined(message_of(blob_of(announcement, sizeof announcement)), message)));
    add(led_by(BARRIER, call_of(KIND_BARRIER, 0, 0)));
    blob halves = joined(ARRAY(float, 1), ARRAY(float, 2));
    add(led_by(BROADCAST, joined(call_of(KIND_BROADCAST, 1, 2), halves)));
    add(led_by(ALL_REDUCE, joined(call_of(KIND_ALL_REDUCE, 0, 2), halves)));
    add(led_by(ALL_GATHER, joined(call_of(KIND_ALL_GATHER, 0, 4), ARRAY(float, 1, 2))));
}

const fuzz_target wire_target = {.name = "wire", .run = run, .seed = seed, .longest = 2048};
