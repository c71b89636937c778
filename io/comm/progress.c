/* Moves transfers along. MPI does so only inside its own calls, so every call here polls all the
 * communicator's transfers, and between calls a helper thread does, sleeping in between. */
#include "comm/communicator.h"

#include <stdio.h>
#include <string.h>

/* Stops at the first message that is not done, so that an idle poll is one call of MPI. */
static void advance(singa_transfer *transfer)
{
    while (!transfer->done && !transfer->comm->problem.status) {
        if (transfer->awaited) {
            if (!transfer->awaited(transfer))
                return;
            transfer->awaited = NULL;
        } else if (transfer->completed == transfer->posted) {
            transfer->posted = 0;
            transfer->completed = 0;
            transfer->next_round(transfer);
            transfer->round++;
        } else if (exchange_test(transfer, &transfer->exchanges[transfer->completed])) {
            transfer->completed++;
        } else {
            return;
        }
        transfer->moves++;
    }
}

/* Returns whether anything is left to do. */
static bool advance_all(singa_comm *comm)
{
    bool busy = false;
    for (singa_transfer *transfer = comm->transfers; transfer; transfer = transfer->next) {
        advance(transfer);
        busy |= !transfer->done;
    }
    return busy && !comm->problem.status;
}

static bool has_ended(const singa_transfer *transfer)
{
    return transfer->done || transfer->comm->problem.status;
}

static void *help(void *argument)
{
    singa_comm *comm = argument;
    pthread_mutex_lock(&mpi_lock);
    while (!comm->helper_must_end) {
        if (!advance_all(comm))
            pthread_cond_wait(&comm->work, &mpi_lock);
        if (comm->helper_must_end)
            break;
        pthread_mutex_unlock(&mpi_lock);
        sleep_for(comm->options.poll_seconds);
        pthread_mutex_lock(&mpi_lock);
    }
    pthread_mutex_unlock(&mpi_lock);
    return NULL;
}

bool helper_start(singa_scope *scope, singa_comm *comm)
{
    comm->work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    comm->has_helper = thread_start(scope, &comm->helper, help, comm);
    return comm->has_helper;
}

void helper_stop(singa_comm *comm)
{
    if (!comm->has_helper)
        return;
    pthread_mutex_lock(&mpi_lock);
    comm->helper_must_end = true;
    pthread_cond_signal(&comm->work);
    pthread_mutex_unlock(&mpi_lock);
    pthread_join(comm->helper, NULL);
    comm->has_helper = false;
}

singa_status transfer_launch(singa_scope *scope, singa_transfer *transfer, singa_transfer **handle)
{
    if (singa_scope_status(scope) != SINGA_OK) {
        transfer_release(transfer);
        return singa_fail_context(scope, "%s", transfer->name);
    }
    singa_comm *comm = transfer->comm;
    pthread_mutex_lock(&mpi_lock);
    transfer->done = false;
    if (advance_all(comm) && handle && comm->has_helper)
        pthread_cond_signal(&comm->work);
    pthread_mutex_unlock(&mpi_lock);
    if (!handle)
        return singa_transfer_wait(scope, transfer);
    *handle = transfer;
    return SINGA_OK;
}

bool singa_transfer_test(singa_transfer *transfer)
{
    if (!transfer)
        return true;
    pthread_mutex_lock(&mpi_lock);
    advance_all(transfer->comm);
    bool ended = has_ended(transfer);
    pthread_mutex_unlock(&mpi_lock);
    return ended;
}

/* Lists the first few peers whose messages are not done. A peer's two messages are neighbours. */
static void name_laggards(singa_transfer *transfer, char *text, size_t capacity)
{
    const int most_named = 4;
    const singa_comm *comm = transfer->comm;
    int count = 0;
    int previous = SINGA_ANY_RANK;
    for (int index = transfer->completed; index < transfer->posted; index++) {
        exchange *message = &transfer->exchanges[index];
        bool is_late = index == transfer->completed || !exchange_test(transfer, message);
        if (!is_late || message->peer == previous)
            continue;
        previous = message->peer;
        if (++count > most_named)
            continue;
        const char *host = comm->hosts[previous].name;
        size_t used = strlen(text);
        snprintf(text + used, capacity - used, "%srank %d%s%.*s", count > 1 ? ", " : "", previous,
                 *host ? " on " : "", (int)sizeof comm->hosts->name, host);
    }
    size_t used = strlen(text);
    if (count > most_named)
        snprintf(text + used, capacity - used, " and %d more", count - most_named);
    else if (count == 0)
        snprintf(text, capacity, "%s", transfer->awaited ? "the devices" : "any rank");
}

static void time_out(singa_transfer *transfer)
{
    char laggards[400] = "";
    name_laggards(transfer, laggards, sizeof laggards);
    problem_set(&transfer->comm->problem, SINGA_ERROR_IO,
                "%s: timed out after %g s, waiting for %s", transfer->name,
                transfer->comm->options.timeout_seconds, laggards);
}

/* Returns whether it is done; if not, the communicator has failed. */
static bool await(singa_transfer *transfer)
{
    singa_comm *comm = transfer->comm;
    patience waiting = {0};
    bool patient = true;
    pthread_mutex_lock(&mpi_lock);
    for (uint64_t seen = transfer->moves;;) {
        advance_all(comm);
        bool moved = transfer->moves != seen;
        seen = transfer->moves;
        if (!has_ended(transfer) && !patient && !moved)
            time_out(transfer);
        if (has_ended(transfer))
            break;
        pthread_mutex_unlock(&mpi_lock);
        patient = patience_pause(&waiting, moved, comm->options.timeout_seconds);
        pthread_mutex_lock(&mpi_lock);
    }
    if (comm->problem.status)
        devices_leave(comm);
    pthread_mutex_unlock(&mpi_lock);
    return transfer->done;
}

singa_status singa_transfer_wait(singa_scope *scope, singa_transfer *transfer)
{
    if (!transfer || singa_scope_status(scope) != SINGA_OK)
        return singa_scope_status(scope);
    if (!transfer->in_use)
        return singa_fail(scope, SINGA_ERROR_STATE, "transfer_wait: this transfer was waited for");
    if (singa_scope_is_recording(scope))
        return singa_fail(scope, SINGA_ERROR_STATE,
                          "transfer_wait cannot be recorded; call it between replays");
    /* It stays in use, since MPI may still write to its memory. */
    if (!await(transfer))
        return singa_fail(scope, transfer->comm->problem.status, "%s",
                          transfer->comm->problem.text);

    if (transfer->problem.status)
        singa_fail(scope, transfer->problem.status, "%s", transfer->problem.text);
    else if (transfer->finish)
        transfer->finish(scope, transfer);
    transfer_release(transfer);
    return singa_fail_context(scope, "%s", transfer->name);
}
