/* A command as one of the processes of mpirun or srun. */
#include "ranks.h"

#include "backend.h"
#include "progress.h"

#include <singa/extend.h>
#include <singa/ops.h>

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long a rank that has failed waits to hear whether rank 0 has said the same. */
static const double seconds_for_last_words = 2;
enum { POLL_MICROSECONDS = 2000 };

/* ---- Starting ---- */

static bool is_binding_asked_for(void)
{
    static const char *const prefixes[] = {"OMPI_MCA_hwloc_base_", "OMPI_MCA_rmaps_base_mapping",
                                           "OMPI_MCA_rmaps_base_cpus", "OMPI_MCA_rmaps_rank_file",
                                           "OMPI_MCA_orte_rankfile"};
    for (char **variable = environ; *variable; variable++)
        for (size_t index = 0; index < COUNT_OF(prefixes); index++)
            if (strncmp(*variable, prefixes[index], strlen(prefixes[index])) == 0)
                return true;
    return false;
}

/* Unasked, Open MPI binds each of up to two ranks to one core, and leaves all the others idle. */
static void undo_default_binding(void)
{
    const char *neighbours = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    cpu_set_t own;
    cpu_set_t launcher;
    if (!neighbours || !getenv("OMPI_MCA_orte_bound_at_launch") || is_binding_asked_for() ||
        sched_getaffinity(0, sizeof own, &own) != 0 ||
        sched_getaffinity(getppid(), sizeof launcher, &launcher) != 0)
        return;
    long count = strtol(neighbours, NULL, 10);
    if (count > 0 && CPU_COUNT(&own) < CPU_COUNT(&launcher) / count)
        sched_setaffinity(0, sizeof launcher, &launcher);
}

singa_scope *open_ranks(const invocation *call, singa_comm **comm)
{
    undo_default_binding();
    singa_scope *host = singa_scope_create("none");
    *comm = singa_comm_open(host, NULL);
    if (!*comm)
        return host;
    singa_scope_destroy(host);
    print_mute(singa_comm_rank(*comm) > 0);
    singa_scope *scope = open_backend(call);
    if (singa_comm_size(*comm) > 1)
        print_note("ranks    %d, of which %d on this host", singa_comm_size(*comm),
                   singa_comm_host_size(*comm));
    return scope;
}

bool as_first_rank_says(singa_scope *scope, singa_comm *comm, bool answer)
{
    if (singa_comm_size(comm) == 1)
        return answer;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *said = singa_tensor_from(scope, SINGA_BOOL, SINGA_SCALAR_SHAPE, &answer);
    singa_comm_broadcast(scope, comm, said, 0, NULL);
    answer = singa_item(scope, said) == 1;
    singa_scope_unwind(scope, mark, NULL);
    return answer;
}

/* ---- Ending. An error that all ranks meet is told once, and any other by the rank that has it */

static bool ends_by(singa_scope *host, singa_transfer *transfer, double deadline)
{
    while (!singa_transfer_test(transfer)) {
        if (clock_seconds() > deadline)
            return false;
        usleep(POLL_MICROSECONDS);
    }
    return singa_transfer_wait(host, transfer) == SINGA_OK;
}

static void tell_other_ranks(singa_scope *host, singa_comm *comm, const char *error)
{
    double deadline = clock_seconds() + seconds_for_last_words;
    singa_tensor *nothing = singa_empty(host, SINGA_UINT8, SINGA_SHAPE(0));
    for (int rank = 1; rank < singa_comm_size(comm); rank++) {
        singa_transfer *transfer;
        singa_comm_send(host, comm, nothing, error, rank, &transfer);
        ends_by(host, transfer, deadline);
    }
}

static bool first_rank_has_told(singa_scope *host, singa_comm *comm, const char *error)
{
    static singa_message told; /* a receive that is given up may outlive this call */
    singa_transfer *transfer;
    singa_comm_receive(host, comm, &told, 0, &transfer);
    return ends_by(host, transfer, clock_seconds() + seconds_for_last_words) &&
           strcmp(told.metadata, error) == 0;
}

static void tell_once(singa_comm *comm, const char *error, const char *advice)
{
    singa_scope *host = singa_scope_create("none");
    if (singa_comm_rank(comm) == 0) {
        print_note("singa: %s", error);
        if (advice)
            print_note("%s", advice);
        tell_other_ranks(host, comm, error);
    } else if (!first_rank_has_told(host, comm, error)) {
        print_mute(false);
        print_note("singa: rank %d: %s", singa_comm_rank(comm), error);
    }
    singa_scope_destroy(host);
}

int close_ranks(singa_scope *scope, singa_comm *comm)
{
    if (singa_scope_status(scope) == SINGA_OK || singa_comm_size(comm) == 1) {
        /* The launcher may end all ranks as soon as one has gone. */
        print_flush();
        singa_comm_close(scope, comm);
        print_mute(false);
        return close_scope(scope);
    }
    tell_once(comm, singa_scope_error(scope), NULL);
    singa_comm_close(scope, comm);
    singa_scope_destroy(scope);
    return EXIT_FAILURE;
}

bool refuse_as_ranks(const char *error, const char *advice)
{
    singa_scope *host = singa_scope_create("none");
    singa_comm *comm = singa_comm_open(host, NULL);
    bool has_company = comm && singa_comm_size(comm) > 1;
    if (has_company)
        tell_once(comm, error, advice);
    /* Closing under an error waits for no other rank. */
    singa_fail(host, SINGA_ERROR_ARGUMENT, "%s", error);
    singa_comm_close(host, comm);
    singa_scope_destroy(host);
    return has_company;
}
