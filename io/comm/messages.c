/* Sends and receives a tensor: a header, then the elements piece by piece. */
#include "comm/communicator.h"

#include <stdlib.h>
#include <string.h>

enum { FIXED_HEADER_BYTES = offsetof(wire_header, metadata) };

/* The size of the piece at `*start`, which is 0 past the last. */
static size_t locate_piece(const singa_transfer *transfer, size_t whole, size_t *start)
{
    size_t most = (size_t)transfer->comm->options.piece_bytes;
    *start = (size_t)(transfer->round - 1) * most;
    if (*start >= whole)
        return 0;
    return whole - *start < most ? whole - *start : most;
}

static bool check_peer(singa_scope *scope, const singa_comm *comm, const char *name, int peer)
{
    if (peer < 0 || peer >= comm->size)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: there is no rank %d; the ranks are 0 to %d",
                   name, peer, comm->size - 1);
    else if (peer == comm->rank)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: rank %d is this one", name, peer);
    return singa_scope_status(scope) == SINGA_OK;
}

/* ---- Sending ---- */

static void send_round(singa_transfer *transfer)
{
    const wire_header *header = &transfer->header;
    if (transfer->round == 0) {
        post_send(transfer, transfer->peer, HEADER_TAG, header,
                  FIXED_HEADER_BYTES + strlen(header->metadata) + 1);
        return;
    }
    size_t start;
    size_t bytes = locate_piece(transfer, transfer->input.bytes, &start);
    transfer->done = bytes == 0;
    if (bytes)
        post_send(transfer, transfer->peer, header->tag, transfer->input.data + start, bytes);
}

singa_status singa_comm_send(singa_scope *scope, singa_comm *comm, singa_tensor *tensor,
                             const char *metadata, int destination, singa_transfer **transfer)
{
    if (!comm_is_ready(scope, comm, "send", transfer) ||
        !check_peer(scope, comm, "send", destination))
        return singa_scope_status(scope);
    size_t length = metadata ? strlen(metadata) : 0;
    if (length >= SINGA_MESSAGE_METADATA_BYTES)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "send: the metadata has %zu bytes, and the most is %d; send it as a "
                          "uint8 tensor",
                          length, SINGA_MESSAGE_METADATA_BYTES - 1);
    singa_transfer *self = transfer_acquire(scope, comm, "send");
    if (!self)
        return singa_scope_status(scope);

    singa_shape shape = singa_tensor_shape(tensor);
    self->header = (wire_header){
        .version = WIRE_VERSION,
        .tag = 2 + 2 * (int)(comm->sends_begun++ % (comm->highest_tag / 2)),
        .dtype = singa_tensor_dtype(tensor),
        .rank = shape.rank,
    };
    memcpy(self->header.sizes, shape.sizes, (size_t)shape.rank * sizeof *shape.sizes);
    memcpy(self->header.metadata, metadata ? metadata : "", length);
    self->peer = destination;
    self->next_round = send_round;
    operand_bind(scope, &self->input, tensor, USE_READ);
    return transfer_launch(scope, self, transfer);
}

/* ---- Receiving ---- */

/* Returns what is wrong with a header of that length, or NULL. */
static const char *header_defect(const wire_header *header, int length, int highest_tag,
                                 int64_t *bytes)
{
    if (length <= FIXED_HEADER_BYTES || header->metadata[length - FIXED_HEADER_BYTES - 1] != '\0')
        return "is cut short";
    if (header->tag <= 0 || header->tag > highest_tag || header->tag % 2 != 0)
        return "has a bad tag";
    *bytes = (int64_t)singa_dtype_size((singa_dtype)header->dtype);
    if (*bytes == 0)
        return "has an unknown dtype";
    if (header->rank < 0 || header->rank > SINGA_MAX_RANK)
        return "has a bad count of axes";
    for (int axis = 0; axis < header->rank; axis++)
        if (header->sizes[axis] < 0 || __builtin_mul_overflow(*bytes, header->sizes[axis], bytes))
            return "has an impossible shape";
    return NULL;
}

/* A refusal fails the communicator: the elements are on their way, and have nowhere to go. */
static bool accept_header(singa_transfer *transfer, const exchange *arrived)
{
    singa_comm *comm = transfer->comm;
    const wire_header *header = &transfer->header;
    int64_t bytes = 0;
    const char *defect = header_defect(header, arrived->bytes, comm->highest_tag, &bytes);
    transfer->peer = arrived->peer;
    if (arrived->bytes >= (int)sizeof header->version && header->version != WIRE_VERSION)
        problem_set(&comm->problem, SINGA_ERROR_FORMAT,
                    "receive: the message from rank %d has version %u, not %d", transfer->peer,
                    header->version, WIRE_VERSION);
    else if (defect)
        problem_set(&comm->problem, SINGA_ERROR_FORMAT, "receive: the header from rank %d %s",
                    transfer->peer, defect);
    else if (bytes > comm->options.receive_limit)
        problem_set(&comm->problem, SINGA_ERROR_FORMAT,
                    "receive: rank %d sent %lld bytes, and receive_limit is %lld", transfer->peer,
                    (long long)bytes, (long long)comm->options.receive_limit);
    else if (!room_reserve(&transfer->output.copy, (size_t)bytes))
        problem_set(&comm->problem, SINGA_ERROR_MEMORY,
                    "receive: no room on the host for %lld bytes from rank %d", (long long)bytes,
                    transfer->peer);
    transfer->output.bytes = (size_t)bytes;
    return !comm->problem.status;
}

static void receive_round(singa_transfer *transfer)
{
    wire_header *header = &transfer->header;
    if (transfer->round == 0) {
        exchange *posted =
            post_receive(transfer, transfer->peer, HEADER_TAG, header, sizeof *header);
        if (posted)
            posted->may_be_shorter = true;
        return;
    }
    if (transfer->round == 1 && !accept_header(transfer, &transfer->exchanges[0]))
        return;
    size_t start;
    size_t bytes = locate_piece(transfer, transfer->output.bytes, &start);
    transfer->done = bytes == 0;
    if (bytes)
        post_receive(transfer, transfer->peer, header->tag, transfer->output.copy.data + start,
                     bytes);
}

static singa_tensor *make_tensor(singa_scope *scope, singa_transfer *transfer)
{
    const wire_header *header = &transfer->header;
    singa_dtype dtype = (singa_dtype)header->dtype;
    singa_shape shape = {.rank = header->rank};
    memcpy(shape.sizes, header->sizes, (size_t)shape.rank * sizeof *shape.sizes);
    return singa_tensor_from(scope, dtype, shape, transfer->output.copy.data);
}

static void deliver(singa_scope *scope, singa_transfer *transfer)
{
    singa_message *message = transfer->message;
    message->tensor = make_tensor(scope, transfer);
    message->source = transfer->peer;
    memcpy(message->metadata, transfer->header.metadata, strlen(transfer->header.metadata) + 1);
}

singa_status singa_comm_receive(singa_scope *scope, singa_comm *comm, singa_message *message,
                                int source, singa_transfer **transfer)
{
    if (message)
        *message = (singa_message){.source = SINGA_ANY_RANK};
    if (!comm_is_ready(scope, comm, "receive", transfer) ||
        (source != SINGA_ANY_RANK && !check_peer(scope, comm, "receive", source)))
        return singa_scope_status(scope);
    if (!message)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "receive: the message is NULL");
    if (comm->size == 1)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "receive: there is no other rank");
    singa_transfer *self = transfer_acquire(scope, comm, "receive");
    if (!self)
        return singa_scope_status(scope);
    self->peer = source;
    self->message = message;
    self->next_round = receive_round;
    self->finish = deliver;
    return transfer_launch(scope, self, transfer);
}
