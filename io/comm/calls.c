/* Every collective starts with the ranks comparing their calls. That round is all of a barrier. */
#include "comm/communicator.h"

#include <stdio.h>
#include <string.h>

const char *collective_name(unsigned kind)
{
    static const char *const names[KIND_COUNT] = {
        [KIND_OPEN] = "open",
        [KIND_CLOSE] = "close",
        [KIND_BARRIER] = "barrier",
        [KIND_BROADCAST] = "broadcast",
        [KIND_ALL_REDUCE] = "all_reduce",
        [KIND_REDUCE_SCATTER] = "reduce_scatter",
        [KIND_ALL_GATHER] = "all_gather",
        [KIND_ALL_TO_ALL] = "all_to_all",
        [KIND_JOIN_DEVICES] = "a first collective between devices",
    };
    return kind < KIND_COUNT ? names[kind] : "an unknown collective";
}

typedef struct call_text {
    char text[160];
} call_text;

static call_text describe(const wire_call *call)
{
    static const char *const reductions[] = {"sum", "product", "minimum", "maximum"};
    call_text result;
    char detail[32] = "";
    if (call->kind < KIND_BROADCAST || call->kind > KIND_ALL_TO_ALL) {
        snprintf(result.text, sizeof result.text, "%s", collective_name(call->kind));
        return result;
    }
    if (call->kind == KIND_BROADCAST)
        snprintf(detail, sizeof detail, " from rank %d", call->root);
    else if (call->kind <= KIND_REDUCE_SCATTER && call->reduction <= SINGA_REDUCE_MAX)
        snprintf(detail, sizeof detail, " to their %s", reductions[call->reduction]);
    snprintf(result.text, sizeof result.text, "%s of %lld %s elements%s%s",
             collective_name(call->kind), (long long)call->count,
             singa_dtype_name((singa_dtype)call->dtype), detail,
             call->on_device ? " between devices" : "");
    return result;
}

/* Every rank sees every call, so all of them give up together and the communicator survives. */
bool calls_agree(singa_transfer *transfer)
{
    const wire_call *own = &transfer->calls[transfer->comm->rank];
    for (int peer = 0; peer < transfer->comm->size; peer++) {
        const wire_call *other = &transfer->calls[peer];
        if (memcmp(other, own, sizeof *own) == 0)
            continue;
        if (other->version != own->version)
            problem_set(&transfer->problem, SINGA_ERROR_FORMAT,
                        "rank %d speaks version %u, and this rank %u; run one singa on all", peer,
                        other->version, own->version);
        else if (other->piece_bytes != own->piece_bytes)
            problem_set(&transfer->problem, SINGA_ERROR_ARGUMENT,
                        "piece_bytes is %d on rank %d, but %d on rank %d", other->piece_bytes, peer,
                        own->piece_bytes, transfer->comm->rank);
        else
            problem_set(&transfer->problem, SINGA_ERROR_ARGUMENT,
                        "rank %d called %s, but rank %d called %s", peer, describe(other).text,
                        transfer->comm->rank, describe(own).text);
        return false;
    }
    return true;
}

void calls_post(singa_transfer *transfer)
{
    for (int distance = 1; distance < transfer->comm->size; distance++) {
        int peer = peer_at(transfer->comm, distance);
        post_receive(transfer, peer, transfer->tag, &transfer->calls[peer], sizeof(wire_call));
        post_send(transfer, peer, transfer->tag, &transfer->calls[transfer->comm->rank],
                  sizeof(wire_call));
    }
}

void calls_begin(singa_transfer *transfer, wire_call call)
{
    singa_comm *comm = transfer->comm;
    call.version = WIRE_VERSION;
    call.piece_bytes = (int32_t)comm->options.piece_bytes;
    transfer->calls[comm->rank] = call;
    if (comm->size > 1)
        transfer->tag = 1 + 2 * (int)(comm->collectives_begun++ % (comm->highest_tag / 2));
}
