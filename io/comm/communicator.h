/* A communicator and its transfers. A transfer is a series of rounds; a round is a set of MPI
 * messages that are posted together, and the next begins when all of them are done. */
#ifndef SINGA_IO_COMM_COMMUNICATOR_H
#define SINGA_IO_COMM_COMMUNICATOR_H

#include "comm/runtime.h"
#include "comm/wire.h"

#include <singa/comm.h>

#include <stdatomic.h>

typedef struct problem {
    singa_status status;
    char text[512];
} problem;

/* Host memory that a transfer keeps from one use to the next. */
typedef struct room {
    char *data;
    size_t capacity;
} room;

/* A tensor as row-major bytes: on the host, or for devices.c on its device. */
typedef struct operand {
    singa_tensor *tensor; /* retained */
    char *data;           /* the tensor's own memory, or the copy */
    size_t bytes;
    bool write_back;
    room copy;
    singa_tensor *dense; /* retained: the copy on the device */
    singa_buffer buffer;
} operand;

/* One MPI message. */
typedef struct exchange {
    mpi_handle request;
    int peer;
    int bytes;
    bool is_incoming;
    bool may_be_shorter; /* then `peer` and `bytes` become what arrived */
} exchange;

struct singa_transfer {
    singa_transfer *next;
    singa_comm *comm;
    const char *name;
    bool in_use;
    bool done;
    problem problem; /* one that spares the communicator */

    /* Posts a round, or sets `done`. Runs on any thread, with the lock held. */
    void (*next_round)(singa_transfer *transfer);
    /* A round may set this, and then ends only once it returns true. */
    bool (*awaited)(singa_transfer *transfer);
    /* Runs in the wait, after a success. May be NULL. */
    void (*finish)(singa_scope *scope, singa_transfer *transfer);

    exchange *exchanges; /* room for a send to each rank and a receive from each */
    int posted;
    int completed;
    uint64_t moves; /* grows with any progress */

    int tag;
    int64_t round;
    operand input;
    operand output;
    room scratch;

    wire_call *calls; /* of a collective: what each rank asked for */
    int64_t turn;     /* of one between devices, with the next */
    void *event;

    int peer; /* of a message, with the next two */
    singa_message *message;
    wire_header header;
};

/* The backend's group, on the first device that a collective meets. */
typedef struct device_group {
    bool is_decided;
    singa_tensor *anchor; /* keeps the device open; NULL if the ranks could not form a group */
    singa_place place;
    wire_offer *offers; /* of each rank */
    void *group;
    void *queue;
    int64_t turns_given;
    int64_t turns_taken;
} device_group;

struct singa_comm {
    singa_comm *next_abandoned;
    singa_comm_options options;
    const mpi_module *mpi; /* NULL in a world of one */
    mpi_handle group;
    mpi_handle duplication;
    int rank;
    int size;
    int host_rank;
    int host_size;
    wire_host *hosts; /* of each rank */
    _Atomic int64_t bytes_sent;

    int highest_tag;
    int64_t collectives_begun;
    int64_t sends_begun;
    singa_transfer *transfers; /* in use or not */
    problem problem;           /* once set, nothing more is posted or polled */

    device_group devices;

    bool has_helper;
    bool helper_must_end;
    pthread_t helper;
    pthread_cond_t work;
};

/* ---- transfer.c ---- */

/* Keeps only the first. */
void problem_set(problem *self, singa_status status, const char *format, ...) SINGA_PRINTF(3);
/* Returns whether the code is a success; if not, the communicator has failed. */
bool comm_check(singa_comm *comm, const char *name, int code);

/* The checks that every call starts with. Clears `*handle`. */
bool comm_is_ready(singa_scope *scope, singa_comm *comm, const char *name, singa_transfer **handle);
singa_transfer *transfer_acquire(singa_scope *scope, singa_comm *comm, const char *name);
void transfer_release(singa_transfer *transfer);
void transfer_free(singa_transfer *transfer);

void post_send(singa_transfer *transfer, int peer, int tag, const void *data, size_t bytes);
/* Returns NULL after a failure. */
exchange *post_receive(singa_transfer *transfer, int peer, int tag, void *data, size_t bytes);
/* Returns whether it is done. */
bool exchange_test(singa_transfer *transfer, exchange *message);

/* ---- operand.c ---- */

typedef enum operand_use { USE_READ = 1, USE_WRITE = 2, USE_BOTH = 3 } operand_use;

/* The contents are lost if it has to grow. */
bool room_reserve(room *self, size_t bytes);
void operand_bind(singa_scope *scope, operand *self, singa_tensor *tensor, operand_use use);
void operand_write_back(singa_scope *scope, operand *self);
size_t tensor_bytes(const singa_tensor *tensor);

/* ---- progress.c ---- */

/* Starts the transfer, and hands it over or waits for it. If the scope has failed, releases it. */
singa_status transfer_launch(singa_scope *scope, singa_transfer *transfer, singa_transfer **handle);
bool helper_start(singa_scope *scope, singa_comm *comm);
void helper_stop(singa_comm *comm);

/* ---- calls.c ---- */

const char *collective_name(unsigned kind);
/* Gives the transfer its place in the order of collectives. Nothing may fail after this. */
void calls_begin(singa_transfer *transfer, wire_call call);
/* A round, and the check that follows it. */
void calls_post(singa_transfer *transfer);
bool calls_agree(singa_transfer *transfer);

/* Each rank starts with its own neighbour, so that they do not all send to rank 0 at once. */
static inline int peer_at(const singa_comm *comm, int distance)
{
    return (comm->rank + distance) % comm->size;
}

/* ---- rounds.c ---- */

/* Makes the transfer that collective, on its operands. Those of a call in place are `output`. */
void collective_plan(singa_scope *scope, singa_transfer *transfer, wire_call call);
/* A blocking all-gather for our own use. `all` has `bytes` for each rank, with this one's filled
 * in, and must live as long as the communicator. */
bool collective_share(singa_scope *scope, singa_comm *comm, collective_kind kind, void *all,
                      size_t bytes);
/* What this rank sends of the elements, on the host's path. */
int64_t collective_bytes_to_send(const singa_transfer *transfer);

/* ---- devices.c ---- */

/* Whether the backend will move this tensor. The first such call waits for all the ranks. */
bool devices_serve(singa_scope *scope, singa_comm *comm, singa_tensor *tensor);
/* As operand_bind and collective_plan. */
void devices_bind(singa_scope *scope, operand *self, singa_tensor *tensor, operand_use use);
void devices_plan(singa_scope *scope, singa_transfer *transfer, wire_call call);
/* After the communicator has failed: frees the device of work that may never end. */
void devices_leave(singa_comm *comm);
void devices_close(singa_comm *comm);

/* ---- reduce.c ---- */

/* Reduces `count` elements from each of two or more ranks, in rank order. Rank r's are at
 * `parts + r * stride`, except for this rank's, which are at `own` and may be the result's. */
typedef struct reduction_job {
    singa_dtype dtype;
    singa_reduction reduction;
    int rank;
    int size;
    const char *parts;
    size_t stride;
    const char *own;
    char *result;
    size_t count;
} reduction_job;
void reduce_parts(const reduction_job *job);

#endif
