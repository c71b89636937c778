/* The rounds of a collective on the host. Once the calls agree, the elements are cut into a
 * part for each rank, and travel piece by piece in two kinds of round: a scatter takes part r to
 * rank r, and a gather takes it from there to all. An all-reduce is both, with a sum in between.
 *
 * That sends as few bytes as a ring, but in two rounds however many ranks there are, so it needs
 * few polls; it sums in rank order, and it knows which rank is late. */
#include "comm/communicator.h"

#include <string.h>

static const struct recipe {
    bool scatters;
    bool reduces;
    bool gathers;
} recipes[KIND_COUNT] = {
    [KIND_OPEN] = {.gathers = true},
    [KIND_BROADCAST] = {.scatters = true, .gathers = true},
    [KIND_ALL_REDUCE] = {.scatters = true, .reduces = true, .gathers = true},
    [KIND_REDUCE_SCATTER] = {.scatters = true, .reduces = true},
    [KIND_ALL_GATHER] = {.gathers = true},
    [KIND_ALL_TO_ALL] = {.scatters = true},
    [KIND_JOIN_DEVICES] = {.gathers = true},
};

static const wire_call *call_of(const singa_transfer *transfer)
{
    return &transfer->calls[transfer->comm->rank];
}

typedef struct span {
    size_t start;
    size_t bytes;
} span;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The last parts are shorter, or empty, if the count does not divide. */
static size_t part_bytes(const singa_transfer *transfer)
{
    const wire_call *call = call_of(transfer);
    int64_t count = (call->count + transfer->comm->size - 1) / transfer->comm->size;
    return (size_t)count * singa_dtype_size((singa_dtype)call->dtype);
}

static size_t piece_bytes(const singa_transfer *transfer)
{
    const wire_call *call = call_of(transfer);
    size_t most = (size_t)call->piece_bytes;
    return smaller(part_bytes(transfer), most - most % singa_dtype_size((singa_dtype)call->dtype));
}

/* Where a piece of a rank's part lies in the whole. */
static span piece_of(const singa_transfer *transfer, int rank, size_t piece)
{
    const wire_call *call = call_of(transfer);
    size_t whole = (size_t)call->count * singa_dtype_size((singa_dtype)call->dtype);
    size_t part_start = (size_t)rank * part_bytes(transfer);
    size_t end = smaller(part_start + part_bytes(transfer), whole);
    size_t start = smaller(part_start + piece * piece_bytes(transfer), end);
    return (span){start, smaller(piece_bytes(transfer), end - start)};
}

static const char *source_of(const singa_transfer *transfer)
{
    return transfer->input.tensor ? transfer->input.data : transfer->output.data;
}

static void post_scatter(singa_transfer *transfer, size_t piece)
{
    const singa_comm *comm = transfer->comm;
    const wire_call *call = call_of(transfer);
    bool is_broadcast = call->kind == KIND_BROADCAST;
    span own = piece_of(transfer, comm->rank, piece);
    for (int distance = 1; distance < comm->size; distance++) {
        int peer = peer_at(comm, distance);
        span theirs = piece_of(transfer, peer, piece);
        char *landing = recipes[call->kind].reduces
                            ? transfer->scratch.data + (size_t)peer * piece_bytes(transfer)
                            : transfer->output.data + (is_broadcast ? own : theirs).start;
        if (own.bytes && (!is_broadcast || peer == call->root))
            post_receive(transfer, peer, transfer->tag, landing, own.bytes);
        if (theirs.bytes && (!is_broadcast || comm->rank == call->root))
            post_send(transfer, peer, transfer->tag, source_of(transfer) + theirs.start,
                      theirs.bytes);
    }
}

/* What this rank does with its own piece, between the scatter and the gather. */
static void settle(singa_transfer *transfer, size_t piece)
{
    const singa_comm *comm = transfer->comm;
    const wire_call *call = call_of(transfer);
    span own = piece_of(transfer, comm->rank, piece);
    size_t within_part = piece * piece_bytes(transfer);
    if (own.bytes == 0)
        return;
    const char *from =
        source_of(transfer) + (call->kind == KIND_ALL_GATHER ? within_part : own.start);
    char *to =
        transfer->output.data + (call->kind == KIND_REDUCE_SCATTER ? within_part : own.start);
    if (recipes[call->kind].reduces && comm->size > 1)
        reduce_parts(&(reduction_job){.dtype = (singa_dtype)call->dtype,
                                      .reduction = (singa_reduction)call->reduction,
                                      .rank = comm->rank,
                                      .size = comm->size,
                                      .parts = transfer->scratch.data,
                                      .stride = piece_bytes(transfer),
                                      .own = from,
                                      .result = to,
                                      .count = own.bytes / singa_dtype_size(call->dtype)});
    else if (to != from)
        memcpy(to, from, own.bytes);
}

static void post_gather(singa_transfer *transfer, size_t piece)
{
    const singa_comm *comm = transfer->comm;
    const wire_call *call = call_of(transfer);
    int has_all = call->kind == KIND_BROADCAST ? call->root : SINGA_ANY_RANK;
    span own = piece_of(transfer, comm->rank, piece);
    char *whole = transfer->output.data;
    for (int distance = 1; distance < comm->size; distance++) {
        int peer = peer_at(comm, distance);
        span theirs = piece_of(transfer, peer, piece);
        if (theirs.bytes && comm->rank != has_all)
            post_receive(transfer, peer, transfer->tag, whole + theirs.start, theirs.bytes);
        if (own.bytes && peer != has_all)
            post_send(transfer, peer, transfer->tag, whole + own.start, own.bytes);
    }
}

/* Round 0 has the calls. Then each piece has two, of which one may be empty. */
static void next_round(singa_transfer *transfer)
{
    if (transfer->round == 0) {
        calls_post(transfer);
        return;
    }
    const struct recipe *recipe = &recipes[call_of(transfer)->kind];
    size_t piece = (size_t)(transfer->round - 1) / 2;
    transfer->done = (transfer->round == 1 && !calls_agree(transfer)) || !transfer->output.data ||
                     piece * piece_bytes(transfer) >= part_bytes(transfer);
    if (transfer->done)
        return;
    if (transfer->round % 2 == 0) {
        settle(transfer, piece);
        if (recipe->gathers)
            post_gather(transfer, piece);
    } else if (recipe->scatters) {
        post_scatter(transfer, piece);
    }
}

static void finish(singa_scope *scope, singa_transfer *transfer)
{
    operand_write_back(scope, &transfer->output);
}

void collective_plan(singa_scope *scope, singa_transfer *transfer, wire_call call)
{
    singa_comm *comm = transfer->comm;
    call.piece_bytes = (int32_t)comm->options.piece_bytes;
    transfer->calls[comm->rank] = call;
    size_t scratch = (size_t)comm->size * piece_bytes(transfer);
    if (recipes[call.kind].reduces && comm->size > 1 && !room_reserve(&transfer->scratch, scratch))
        singa_fail(scope, SINGA_ERROR_MEMORY, "no room on the host for %zu bytes", scratch);
    if (singa_scope_status(scope) != SINGA_OK)
        return;
    calls_begin(transfer, call);
    transfer->next_round = next_round;
    transfer->finish = finish;
}

int64_t collective_bytes_to_send(const singa_transfer *transfer)
{
    const singa_comm *comm = transfer->comm;
    const wire_call *call = call_of(transfer);
    size_t whole = (size_t)call->count * singa_dtype_size((singa_dtype)call->dtype);
    size_t start = smaller((size_t)comm->rank * part_bytes(transfer), whole);
    size_t own = smaller(part_bytes(transfer), whole - start);
    if (call->kind == KIND_BROADCAST && call->root != comm->rank)
        return (int64_t)own * (comm->size - 2);
    return (int64_t)((recipes[call->kind].scatters ? whole - own : 0) +
                     (recipes[call->kind].gathers ? own * (size_t)(comm->size - 1) : 0));
}

bool collective_share(singa_scope *scope, singa_comm *comm, collective_kind kind, void *all,
                      size_t bytes)
{
    singa_transfer *transfer = transfer_acquire(scope, comm, collective_name(kind));
    if (!transfer)
        return false;
    transfer->output.data = all;
    wire_call call = {.kind = kind, .dtype = SINGA_UINT8, .count = (int64_t)bytes * comm->size};
    collective_plan(scope, transfer, call);
    return transfer_launch(scope, transfer, NULL) == SINGA_OK;
}
