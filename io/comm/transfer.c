/* The pool of transfers, and the MPI messages that they post. */
#include "comm/communicator.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Several times any gradient bucket. A larger buffer was for a rare call, and is given back. */
enum { LARGEST_KEPT_ROOM = 256 << 20 };

void problem_set(problem *self, singa_status status, const char *format, ...)
{
    if (self->status)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->text, sizeof self->text, format, arguments);
    va_end(arguments);
    self->status = status;
}

bool comm_check(singa_comm *comm, const char *name, int code)
{
    if (code == 0)
        return true;
    char reason[256];
    comm->mpi->explain(code, reason, sizeof reason);
    problem_set(&comm->problem, SINGA_ERROR_IO, "%s: %s", name, reason);
    return false;
}

bool comm_is_ready(singa_scope *scope, singa_comm *comm, const char *name, singa_transfer **handle)
{
    if (handle)
        *handle = NULL;
    if (singa_scope_status(scope) != SINGA_OK)
        return false;
    if (!comm) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: the communicator is NULL", name);
        return false;
    }
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "%s cannot be recorded; call it between replays",
                   name);
    pthread_mutex_lock(&mpi_lock);
    if (comm->problem.status)
        singa_fail(scope, comm->problem.status, "%s: the communicator has failed: %s", name,
                   comm->problem.text);
    pthread_mutex_unlock(&mpi_lock);
    return singa_scope_status(scope) == SINGA_OK;
}

static singa_transfer *transfer_create(singa_comm *comm)
{
    singa_transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer)
        return NULL;
    transfer->comm = comm;
    transfer->done = true;
    transfer->exchanges = calloc(2 * (size_t)comm->size, sizeof *transfer->exchanges);
    transfer->calls = calloc((size_t)comm->size, sizeof *transfer->calls);
    if (transfer->exchanges && transfer->calls)
        return transfer;
    transfer_free(transfer);
    return NULL;
}

/* Always the first that is free: a loop then gives each call the buffers that it had last time. */
singa_transfer *transfer_acquire(singa_scope *scope, singa_comm *comm, const char *name)
{
    singa_transfer **link = &comm->transfers;
    while (*link && (*link)->in_use)
        link = &(*link)->next;
    if (!*link) {
        pthread_mutex_lock(&mpi_lock);
        *link = transfer_create(comm);
        pthread_mutex_unlock(&mpi_lock);
    }
    singa_transfer *transfer = *link;
    if (!transfer) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "%s: out of memory", name);
        return NULL;
    }
    transfer->name = name;
    transfer->in_use = true;
    transfer->problem.status = SINGA_OK;
    transfer->finish = NULL;
    transfer->posted = 0;
    transfer->completed = 0;
    transfer->round = 0;
    return transfer;
}

static void room_trim(room *self)
{
    if (self->capacity <= LARGEST_KEPT_ROOM)
        return;
    free(self->data);
    *self = (room){0};
}

static void operand_release(operand *self)
{
    singa_release(self->tensor);
    singa_release(self->dense);
    room_trim(&self->copy);
    *self = (operand){.copy = self->copy};
}

void transfer_release(singa_transfer *transfer)
{
    operand_release(&transfer->input);
    operand_release(&transfer->output);
    room_trim(&transfer->scratch);
    transfer->in_use = false;
}

void transfer_free(singa_transfer *transfer)
{
    transfer_release(transfer);
    free(transfer->input.copy.data);
    free(transfer->output.copy.data);
    free(transfer->scratch.data);
    free(transfer->exchanges);
    free(transfer->calls);
    free(transfer);
}

static bool check_exchange(singa_transfer *transfer, const exchange *message, int code)
{
    if (code == 0)
        return true;
    char name[96];
    if (message->peer == SINGA_ANY_RANK)
        snprintf(name, sizeof name, "%s", transfer->name);
    else
        snprintf(name, sizeof name, "%s, with rank %d", transfer->name, message->peer);
    return comm_check(transfer->comm, name, code);
}

void post_send(singa_transfer *transfer, int peer, int tag, const void *data, size_t bytes)
{
    singa_comm *comm = transfer->comm;
    if (comm->problem.status)
        return;
    exchange *message = &transfer->exchanges[transfer->posted++];
    *message = (exchange){.peer = peer, .bytes = (int)bytes};
    int code = comm->mpi->send(comm->group, data, message->bytes, peer, tag, &message->request);
    if (check_exchange(transfer, message, code))
        comm->bytes_sent += message->bytes;
}

exchange *post_receive(singa_transfer *transfer, int peer, int tag, void *data, size_t bytes)
{
    singa_comm *comm = transfer->comm;
    if (comm->problem.status)
        return NULL;
    exchange *message = &transfer->exchanges[transfer->posted++];
    *message = (exchange){.peer = peer, .bytes = (int)bytes, .is_incoming = true};
    int code = comm->mpi->receive(comm->group, data, message->bytes, peer, tag, &message->request);
    return check_exchange(transfer, message, code) ? message : NULL;
}

bool exchange_test(singa_transfer *transfer, exchange *message)
{
    singa_comm *comm = transfer->comm;
    mpi_arrival arrival;
    int code = comm->mpi->test(&message->request, &arrival);
    if (!check_exchange(transfer, message, code) || !arrival.done)
        return false;
    if (message->may_be_shorter) {
        message->peer = arrival.source;
        message->bytes = arrival.bytes;
    } else if (message->is_incoming && arrival.bytes != message->bytes) {
        problem_set(&comm->problem, SINGA_ERROR_FORMAT, "%s: rank %d sent %d bytes, not %d",
                    transfer->name, message->peer, arrival.bytes, message->bytes);
    }
    return true;
}
