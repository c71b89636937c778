/* Collectives that the backend runs between devices, on a queue beside the default one. MPI still
 * carries the calls, and nothing is queued until they agree: a device that waited for an absent
 * rank would hang every later sync, which has no timeout. */
#include "comm/communicator.h"

#include <singa/ops.h>

#include <stdlib.h>

/* ---- The group ---- */

static bool check_slot(singa_comm *comm, const char *name, singa_status status)
{
    if (status != SINGA_OK)
        problem_set(&comm->problem, SINGA_ERROR_BACKEND, "%s: %s", name,
                    comm->devices.place.take_reason());
    return status == SINGA_OK;
}

void devices_leave(singa_comm *comm)
{
    device_group *self = &comm->devices;
    if (self->group)
        self->place.collectives->leave(self->place.device, self->group);
    self->group = NULL;
}

void devices_close(singa_comm *comm)
{
    device_group *self = &comm->devices;
    devices_leave(comm);
    for (singa_transfer *transfer = comm->transfers; transfer; transfer = transfer->next) {
        if (transfer->event)
            self->place.queues->destroy_event(self->place.device, transfer->event);
        transfer->event = NULL;
    }
    if (self->queue)
        self->place.queues->destroy(self->place.device, self->queue);
    singa_release(self->anchor);
    self->queue = NULL;
    self->anchor = NULL;
}

/* Returns why this rank cannot join, or NULL. */
static const char *join(singa_comm *comm)
{
    device_group *self = &comm->devices;
    const singa_collectives_extension *backend = self->place.collectives;
    void *device = self->place.device;
    if (backend->join(device, self->offers[0].invitation, comm->rank, comm->size, &self->group))
        return self->place.take_reason();
    patience waiting = {0};
    for (bool ready = false; !ready;) {
        if (backend->poll(device, self->group, &ready))
            return self->place.take_reason();
        if (!ready && !patience_pause(&waiting, false, comm->options.timeout_seconds))
            return "joining timed out";
    }
    return self->place.queues->create(device, &self->queue) ? self->place.take_reason() : NULL;
}

/* Returns whether no rank has an obstacle. */
static bool vote(singa_scope *scope, singa_comm *comm, const char *obstacle)
{
    wire_offer *offers = comm->devices.offers;
    offers[comm->rank].is_able = !obstacle;
    if (obstacle)
        singa_log_message(SINGA_LOG_WARNING, "rank %d: collectives go through the host: %s",
                          comm->rank, obstacle);
    if (!collective_share(scope, comm, KIND_JOIN_DEVICES, offers, sizeof *offers))
        return false;
    for (int rank = 0; rank < comm->size; rank++)
        if (!offers[rank].is_able)
            return false;
    return true;
}

/* All ranks end with a group, or none does. */
static void form_group(singa_scope *scope, singa_comm *comm, const singa_place *place)
{
    device_group *self = &comm->devices;
    if (!self->offers)
        self->offers = calloc((size_t)comm->size, sizeof *self->offers);
    if (!self->offers) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of memory");
        return;
    }
    self->place = *place;
    singa_status status = place->collectives->probe(place->device);
    if (status == SINGA_OK && comm->rank == 0)
        status = place->collectives->invite(place->device, self->offers[0].invitation);
    if (vote(scope, comm, status ? place->take_reason() : NULL) && vote(scope, comm, join(comm))) {
        singa_mark mark = singa_scope_mark(scope);
        self->anchor = singa_retain(singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(0)));
        singa_scope_unwind(scope, mark, NULL);
    }
    if (!self->anchor)
        devices_close(comm);
    self->is_decided = singa_scope_status(scope) == SINGA_OK;
}

bool devices_serve(singa_scope *scope, singa_comm *comm, singa_tensor *tensor)
{
    singa_place place = {.size = sizeof place};
    if (comm->size == 1 || !comm->options.device_collectives || singa_tensor_count(tensor) == 0 ||
        singa_tensor_place(scope, tensor, false, &place) != SINGA_OK || !place.collectives)
        return false;
    if (!comm->devices.is_decided)
        form_group(scope, comm, &place);
    const device_group *self = &comm->devices;
    return self->anchor && self->place.device == place.device &&
           self->place.collectives == place.collectives;
}

/* ---- Operands ---- */

void devices_bind(singa_scope *scope, operand *self, singa_tensor *tensor, operand_use use)
{
    singa_place place = {.size = sizeof place};
    if (singa_tensor_place(scope, tensor, use & USE_WRITE, &place) != SINGA_OK)
        return;
    self->tensor = singa_retain(tensor);
    if (!place.is_row_major) {
        singa_mark mark = singa_scope_mark(scope);
        self->dense = singa_retain(singa_contiguous(scope, singa_detach(scope, tensor)));
        self->write_back = use & USE_WRITE;
        singa_tensor_place(scope, self->dense, self->write_back, &place);
        singa_scope_unwind(scope, mark, NULL);
    }
    self->buffer = (singa_buffer){place.handle, place.offset};
}

static void finish(singa_scope *scope, singa_transfer *transfer)
{
    const operand *output = &transfer->output;
    if (!output->write_back)
        return;
    singa_scope *entered = singa_scope_enter(scope, output->tensor);
    singa_mark mark = singa_scope_mark(entered);
    singa_assign(entered, singa_detach(entered, output->tensor), output->dense);
    singa_scope_unwind(entered, mark, NULL);
    singa_scope_leave(scope, entered);
}

/* ---- Rounds ---- */

/* Calls may be agreed out of order, but every rank must queue them in order. */
static bool has_turn(singa_transfer *transfer)
{
    return transfer->turn == transfer->comm->devices.turns_taken;
}

static bool is_queued(singa_transfer *transfer)
{
    const device_group *self = &transfer->comm->devices;
    bool ready = false;
    singa_status status = self->place.collectives->poll(self->place.device, self->group, &ready);
    return check_slot(transfer->comm, transfer->name, status) && ready;
}

static bool has_run(singa_transfer *transfer)
{
    const device_group *self = &transfer->comm->devices;
    bool done = false;
    singa_status status = self->place.queues->query(self->place.device, transfer->event, &done);
    if (!check_slot(transfer->comm, transfer->name, status))
        return false;
    /* An event that follows a failed collective may pass, or never pass. */
    is_queued(transfer);
    return done;
}

static void enqueue(singa_transfer *transfer)
{
    static const singa_collective_kind kinds[KIND_COUNT] = {
        [KIND_BROADCAST] = SINGA_COLLECTIVE_BROADCAST,
        [KIND_ALL_REDUCE] = SINGA_COLLECTIVE_ALL_REDUCE,
        [KIND_REDUCE_SCATTER] = SINGA_COLLECTIVE_REDUCE_SCATTER,
        [KIND_ALL_GATHER] = SINGA_COLLECTIVE_ALL_GATHER,
        [KIND_ALL_TO_ALL] = SINGA_COLLECTIVE_ALL_TO_ALL};
    singa_comm *comm = transfer->comm;
    const device_group *self = &comm->devices;
    const wire_call *call = &transfer->calls[comm->rank];
    union {
        char padding[SINGA_STRUCT_BYTES];
        singa_collective fields;
    } work = {{0}};
    work.fields.size = sizeof work.fields;
    work.fields.kind = kinds[call->kind];
    work.fields.dtype = (singa_dtype)call->dtype;
    work.fields.reduction = (singa_reduction)call->reduction;
    work.fields.root = call->root;
    work.fields.count = call->count;
    work.fields.input = (transfer->input.tensor ? transfer->input : transfer->output).buffer;
    work.fields.output = transfer->output.buffer;

    void *device = self->place.device;
    singa_status status = self->place.queues->await(device, self->queue, transfer->event);
    if (status == SINGA_OK)
        status = self->place.collectives->run(device, self->queue, self->group, &work.fields);
    if (check_slot(comm, transfer->name, status))
        comm->bytes_sent += collective_bytes_to_send(transfer);
}

enum { ROUND_CALLS, ROUND_TURN, ROUND_ENQUEUE, ROUND_RUN };

static void next_round(singa_transfer *transfer)
{
    device_group *self = &transfer->comm->devices;
    if (transfer->round == ROUND_CALLS) {
        calls_post(transfer);
    } else if (transfer->round == ROUND_TURN) {
        transfer->awaited = has_turn;
    } else if (transfer->round == ROUND_ENQUEUE && calls_agree(transfer)) {
        enqueue(transfer);
        transfer->awaited = is_queued;
    } else if (transfer->round == ROUND_RUN) {
        check_slot(transfer->comm, transfer->name,
                   self->place.queues->record(self->place.device, self->queue, transfer->event));
        self->turns_taken++;
        transfer->awaited = has_run;
    } else {
        self->turns_taken += transfer->round == ROUND_ENQUEUE;
        transfer->done = true;
    }
}

void devices_plan(singa_scope *scope, singa_transfer *transfer, wire_call call)
{
    device_group *self = &transfer->comm->devices;
    const singa_queues_extension *queues = self->place.queues;
    if (singa_scope_status(scope) != SINGA_OK)
        return;
    /* The collective will follow what is on the default queue now, and nothing later. */
    if ((!transfer->event && queues->create_event(self->place.device, &transfer->event)) ||
        queues->record(self->place.device, NULL, transfer->event)) {
        singa_fail(scope, SINGA_ERROR_BACKEND, "%s", self->place.take_reason());
        return;
    }
    call.on_device = true;
    calls_begin(transfer, call);
    transfer->turn = self->turns_given++;
    transfer->next_round = next_round;
    transfer->finish = finish;
}
