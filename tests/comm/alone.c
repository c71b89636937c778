/* A world of one, and the refusals that need no other rank. */
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static singa_scope *scope;

static bool is_mapped(const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    bool found = false;
    while (maps && fgets(line, sizeof line, maps))
        found |= strstr(line, name) != NULL;
    if (maps)
        fclose(maps);
    return found;
}

static void one_process_loads_no_mpi(void)
{
    setenv("SLURM_NTASKS", "8", 1); /* as in a batch script */
    setenv("OMPI_COMM_WORLD_SIZE", "1", 1);
    singa_comm *comm = open_with_pieces(scope, 40);
    CHECK(singa_comm_rank(comm) == 0 && singa_comm_size(comm) == 1);
    CHECK(singa_comm_host_rank(comm) == 0 && singa_comm_host_size(comm) == 1);
    try_collectives(scope, comm, (trial_limits){20, 50, true, true});
    singa_comm_barrier(scope, comm, NULL);
    singa_comm_end_job(comm, 3, "there is no job");
    CHECK_EQUAL(singa_comm_bytes_sent(comm), 0);
    singa_comm_close(scope, comm);
    CHECK_OK(scope);
    CHECK(is_mapped("libsinga-io") && !is_mapped("comm-mpi.so") && !is_mapped("libmpi"));
    unsetenv("OMPI_COMM_WORLD_SIZE");
}

static void refuse_backend(void *user, const singa_backend_info *info)
{
    ++*(int *)user;
    CHECK(!strstr(info->path, "comm-mpi"));
}

static void the_module_is_no_backend(void)
{
    int count = 0;
    singa_list_backends(refuse_backend, &count);
    CHECK(count > 0);
}

static void bad_settings_are_named(void)
{
    CHECK(!open_with_pieces(scope, 7));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "comm_open: piece_bytes must be from 8");
    CHECK(!open_with_pieces(scope, INT64_C(1) << 31));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not 2147483648");
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.timeout_seconds = -1;
    CHECK(!singa_comm_open(scope, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "timeout_seconds");
    static const char *const variables[] = {"SINGA_COMM_TIMEOUT", "SLURM_STEP_NUM_TASKS"};
    for (int index = 0; index < 2; index++) {
        setenv(variables[index], "2x", 1);
        CHECK(!singa_comm_open(scope, NULL));
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, variables[index]);
        unsetenv(variables[index]);
    }
}

static void bad_arguments_are_named(void)
{
    singa_comm *comm = singa_comm_open(scope, NULL);
    singa_tensor *six = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(6));
    singa_tensor *bools = singa_zeros(scope, SINGA_BOOL, SINGA_SHAPE(6));
    singa_tensor *front = singa_slice(scope, six, 0, 0, 4, 1);
    singa_transfer *transfer = (singa_transfer *)six;
    singa_comm_broadcast(scope, comm, six, 1, &transfer);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "broadcast: the root is 1");
    CHECK(!transfer && singa_transfer_test(transfer));
    singa_comm_all_reduce(scope, comm, bools, SINGA_REDUCE_SUM, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "bools have only");
    singa_comm_all_reduce(scope, comm, six, (singa_reduction)9, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no reduction 9");
    singa_comm_all_reduce(scope, comm, singa_expand(scope, six, SINGA_SHAPE(2, 6)), 0, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "whose elements overlap");
    singa_comm_all_gather(scope, comm, six, bools, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the input is bool, but the output float32");
    singa_comm_all_gather(scope, comm, six, front, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the output [6] does not fit the input [4]");
    singa_comm_all_to_all(scope, comm, singa_slice(scope, six, 0, 2, 6, 1), front, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "overlaps the input");
    singa_comm_all_to_all(scope, comm, six, NULL, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a tensor is NULL");
    singa_comm_barrier(scope, NULL, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the communicator is NULL");
    singa_comm_send(scope, comm, six, NULL, 0, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "rank 0 is this one");
    singa_comm_receive(scope, comm, &(singa_message){0}, SINGA_ANY_RANK, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no other rank");
    CHECK_EQUAL(singa_comm_close(scope, comm), SINGA_OK);
}

static void misplaced_calls_are_named(void)
{
    singa_comm *comm = singa_comm_open(scope, NULL);
    singa_recording_begin(scope);
    singa_comm_barrier(scope, comm, NULL);
    CHECK(!singa_recording_end(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "barrier cannot be recorded");

    singa_transfer *transfer;
    singa_comm_barrier(scope, comm, &transfer);
    CHECK_EQUAL(singa_transfer_wait(scope, transfer), SINGA_OK);
    singa_transfer_wait(scope, transfer);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "was waited for");
    singa_comm_barrier(scope, comm, &transfer);
    singa_comm_close(scope, comm);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "nothing has waited for a transfer of barrier");
}

int main(void)
{
    /* The suite itself may have been started by a launcher. */
    unsetenv("PMI_SIZE");
    unsetenv("SLURM_STEP_NUM_TASKS");
    scope = singa_scope_create("cpu");
    RUN(one_process_loads_no_mpi);
    RUN(the_module_is_no_backend);
    RUN(bad_settings_are_named);
    RUN(bad_arguments_are_named);
    RUN(misplaced_calls_are_named);
    singa_scope_destroy(scope);
    return tap_finish();
}
