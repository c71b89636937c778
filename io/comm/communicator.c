/* Opens and closes communicators. */
#include "comm/communicator.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A piece holds any one element, and its size fits MPI's int. */
enum { SMALLEST_PIECE = 8, LARGEST_PIECE = 1 << 30 };

/* MPI cannot call back a message that has begun to move, and may go on using its memory. So a
 * communicator that closes with any in flight stays here, with their buffers and tensors. */
static singa_comm *abandoned;

static double default_timeout(singa_scope *scope)
{
    const double ten_minutes = 600;
    const char *text = getenv("SINGA_COMM_TIMEOUT");
    if (!text || !*text)
        return ten_minutes;
    char *end;
    long seconds = strtol(text, &end, 10);
    if (*end || seconds < 1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "SINGA_COMM_TIMEOUT is \"%s\"; use a whole number of seconds, from 1", text);
    return (double)seconds;
}

static bool settle_options(singa_scope *scope, singa_comm_options *options)
{
    if (options->timeout_seconds == 0)
        options->timeout_seconds = default_timeout(scope);
    if (!(options->timeout_seconds > 0))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "timeout_seconds must be above 0, not %g",
                   options->timeout_seconds);
    if (!(options->poll_seconds >= 0 && options->poll_seconds <= 1))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "poll_seconds must be from 0 to 1, not %g",
                   options->poll_seconds);
    if (options->piece_bytes < SMALLEST_PIECE || options->piece_bytes > LARGEST_PIECE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "piece_bytes must be from %d to %d, not %lld",
                   SMALLEST_PIECE, LARGEST_PIECE, (long long)options->piece_bytes);
    if (options->receive_limit < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "receive_limit must not be negative");
    return singa_scope_status(scope) == SINGA_OK;
}

/* A copy of its own keeps our messages apart from the program's. */
static bool duplicate_group(singa_scope *scope, singa_comm *comm)
{
    const mpi_module *mpi = comm->mpi;
    mpi_arrival arrival = {0};
    patience waiting = {0};
    pthread_mutex_lock(&mpi_lock);
    int code = mpi->duplicate(comm->options.mpi_comm, &comm->group, &comm->duplication);
    for (bool patient = true; !code && !arrival.done && patient;) {
        pthread_mutex_unlock(&mpi_lock);
        patient = patience_pause(&waiting, false, comm->options.timeout_seconds);
        pthread_mutex_lock(&mpi_lock);
        code = mpi->test(&comm->duplication, &arrival);
    }
    if (!code && arrival.done)
        code = mpi->adopt(comm->group, &comm->rank, &comm->size, &comm->highest_tag);
    if (comm_check(comm, "copying the communicator", code) && !arrival.done)
        problem_set(&comm->problem, SINGA_ERROR_IO,
                    "timed out after %g s; every rank must open the communicator",
                    comm->options.timeout_seconds);
    pthread_mutex_unlock(&mpi_lock);
    if (comm->problem.status)
        singa_fail(scope, comm->problem.status, "%s", comm->problem.text);
    return !comm->problem.status;
}

static bool meet_hosts(singa_scope *scope, singa_comm *comm)
{
    comm->hosts = calloc((size_t)comm->size, sizeof *comm->hosts);
    if (!comm->hosts) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of memory");
        return false;
    }
    char *own = comm->hosts[comm->rank].name;
    gethostname(own, sizeof comm->hosts->name - 1);
    if (!collective_share(scope, comm, KIND_OPEN, comm->hosts, sizeof *comm->hosts))
        return false;
    comm->host_size = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        comm->hosts[rank].name[sizeof comm->hosts->name - 1] = '\0';
        if (strcmp(comm->hosts[rank].name, own) != 0)
            continue;
        comm->host_rank += rank < comm->rank;
        comm->host_size++;
    }
    return true;
}

static void join_job(singa_scope *scope, singa_comm *comm)
{
    bool is_handed_over = comm->options.mpi_comm != NULL;
    launch job = {0};
    if (!is_handed_over && (!launch_detect(scope, &job) || job.size == 1))
        return;
    bool threads;
    comm->mpi = runtime_enter(scope, is_handed_over, comm->options.timeout_seconds, &threads);
    if (!comm->mpi || !duplicate_group(scope, comm))
        return;
    /* Otherwise each process would take itself for rank 0, and all would write the same files. */
    if (!is_handed_over && comm->size == 1)
        singa_fail(scope, SINGA_ERROR_STATE,
                   "%s says %d processes, but MPI sees only this one; use the mpirun of the MPI "
                   "that singa was built with, or srun --mpi=pmix",
                   job.variable, job.size);
    else if (meet_hosts(scope, comm) && threads && comm->options.poll_seconds > 0)
        helper_start(scope, comm);
}

singa_comm *singa_comm_open(singa_scope *scope, const singa_comm_options *options)
{
    if (singa_scope_status(scope) != SINGA_OK)
        return NULL;
    singa_comm_options merged = SINGA_COMM_DEFAULTS;
    singa_comm *comm = NULL;
    if (singa_merge_options(scope, &merged, options) == SINGA_OK && settle_options(scope, &merged))
        comm = malloc(sizeof *comm);
    if (comm) {
        *comm = (singa_comm){.options = merged, .size = 1, .host_size = 1};
        join_job(scope, comm);
    } else {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of memory");
    }
    if (singa_fail_context(scope, "comm_open") == SINGA_OK)
        return comm;
    singa_comm_close(scope, comm);
    return NULL;
}

static const singa_transfer *first_in_use(const singa_comm *comm)
{
    const singa_transfer *transfer = comm->transfers;
    while (transfer && !transfer->in_use)
        transfer = transfer->next;
    return transfer;
}

/* Returns whether every rank has come here with nothing in flight. */
static bool take_leave(singa_scope *scope, singa_comm *comm)
{
    if (singa_scope_status(scope) != SINGA_OK || comm->problem.status)
        return false;
    const singa_transfer *forgotten = first_in_use(comm);
    if (!forgotten)
        return !comm->mpi || collective_share(scope, comm, KIND_CLOSE, comm->hosts, 0);
    singa_fail(scope, SINGA_ERROR_STATE, "comm_close: nothing has waited for a transfer of %s",
               forgotten->name);
    return false;
}

singa_status singa_comm_close(singa_scope *scope, singa_comm *comm)
{
    if (!comm)
        return singa_scope_status(scope);
    helper_stop(comm);
    bool clean = take_leave(scope, comm);
    devices_close(comm);
    bool is_abandoned = comm->mpi && (comm->problem.status || first_in_use(comm));
    if (comm->mpi) {
        pthread_mutex_lock(&mpi_lock);
        if (clean && !comm_check(comm, "comm_close", comm->mpi->release(comm->group)))
            singa_fail(scope, comm->problem.status, "%s", comm->problem.text);
        if (is_abandoned) {
            comm->next_abandoned = abandoned;
            abandoned = comm;
        }
        pthread_mutex_unlock(&mpi_lock);
        runtime_leave(clean);
    }
    if (is_abandoned)
        return singa_scope_status(scope);

    while (comm->transfers) {
        singa_transfer *transfer = comm->transfers;
        comm->transfers = transfer->next;
        transfer_free(transfer);
    }
    free(comm->devices.offers);
    free(comm->hosts);
    free(comm);
    return singa_scope_status(scope);
}

int singa_comm_rank(const singa_comm *comm)
{
    return comm ? comm->rank : 0;
}

int singa_comm_size(const singa_comm *comm)
{
    return comm ? comm->size : 1;
}

int singa_comm_host_rank(const singa_comm *comm)
{
    return comm ? comm->host_rank : 0;
}

int singa_comm_host_size(const singa_comm *comm)
{
    return comm ? comm->host_size : 1;
}

int64_t singa_comm_bytes_sent(const singa_comm *comm)
{
    return comm ? comm->bytes_sent : 0;
}

void singa_comm_end_job(singa_comm *comm, int exit_status, const char *message)
{
    if (singa_comm_size(comm) == 1)
        return;
    pthread_mutex_lock(&mpi_lock);
    comm->mpi->end_job(comm->rank, exit_status, message ? message : "no reason given");
    pthread_mutex_unlock(&mpi_lock);
}
