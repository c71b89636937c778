/* One of three ranks, with the cuda plugin on the stand-ins for the driver and for NCCL. The driver
 * does no work until something waits for it, so a missing order between queues gives wrong values.
 */
#include "../cuda/driver/control.h"
#include "standin/control.h"
#include "trial.h"

#include <mpi.h>
#include <stdio.h>

static singa_scope *scope;
static char warning[512];

static void keep_warning(void *user, singa_log_level level, const char *message)
{
    (void)user;
    if (level == SINGA_LOG_WARNING)
        snprintf(warning, sizeof warning, "%s", message);
}

static void close_cleanly(singa_comm *comm)
{
    singa_comm_close(scope, comm);
    CHECK_OK(scope);
    CHECK_EQUAL(standin_nccl.members, 0);
}

static singa_tensor *counting(const singa_comm *comm, int64_t rows)
{
    float values[12];
    for (int index = 0; index < 12; index++)
        values[index] = (float)(index + singa_comm_rank(comm));
    return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(rows, 3), values);
}

static void collectives_run_on_the_devices(void)
{
    singa_comm *comm = singa_comm_open(scope, NULL);
    try_collectives(scope, comm, (trial_limits){.batches = 15, .most_elements = 60});
    CHECK(standin_nccl.collectives > 40);
    CHECK_EQUAL(standin_nccl.members, 1);

    int64_t before = singa_comm_bytes_sent(comm);
    singa_comm_barrier(scope, comm, NULL);
    int64_t headers = singa_comm_bytes_sent(comm) - before;
    singa_comm_all_reduce(scope, comm, counting(comm, 4), SINGA_REDUCE_SUM, NULL);
    CHECK_EQUAL(singa_comm_bytes_sent(comm) - before - 2 * headers, 12 * sizeof(float) * 4 / 3);
    close_cleanly(comm);
}

static void a_view_goes_through_a_copy_on_the_device(void)
{
    if (tap_is_quick()) {
        tap_skip("the copy needs NVRTC, which is slow");
        return;
    }
    singa_comm *comm = singa_comm_open(scope, NULL);
    singa_tensor *matrix = counting(comm, 4);
    int before = standin_nccl.collectives;
    singa_comm_all_reduce(scope, comm, singa_slice(scope, matrix, 1, 0, 2, 1), SINGA_REDUCE_SUM,
                          NULL);
    float values[12] = {0};
    singa_read(scope, matrix, values, sizeof values);
    for (int index = 0; index < 12; index++)
        CHECK_NEAR(values[index], index % 3 < 2 ? 3 * index + 3 : index + singa_comm_rank(comm), 0);
    CHECK_EQUAL(standin_nccl.collectives, before + 1);
    close_cleanly(comm);
}

static void unlike_calls_never_reach_the_devices(void)
{
    singa_comm *comm = singa_comm_open(scope, NULL);
    int before = standin_nccl.collectives;
    singa_comm_broadcast(scope, comm, counting(comm, singa_comm_rank(comm) == 1 ? 3 : 4), 0, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "9 float32 elements from rank 0 between devices");
    CHECK_EQUAL(standin_nccl.collectives, before);
    try_collectives(scope, comm, (trial_limits){.batches = 1, .most_elements = 60});
    CHECK(standin_nccl.collectives > before);
    close_cleanly(comm);
}

static void check_staged(singa_comm *comm)
{
    int before = standin_nccl.collectives;
    try_collectives(scope, comm, (trial_limits){3, 60, false, true});
    CHECK_EQUAL(standin_nccl.collectives, before);
    CHECK_EQUAL(standin_nccl.members, 0);
    close_cleanly(comm);
}

static void all_stage_if_one_cannot_join(void)
{
    singa_comm *comm = singa_comm_open(scope, NULL);
    standin_nccl.refuses_to_join = singa_comm_rank(comm) == 2;
    check_staged(comm);
    if (standin_nccl.refuses_to_join)
        CHECK_CONTAINS(warning, "through the host: NCCL failed in the background: invalid usage");
    standin_nccl.refuses_to_join = false;
}

static void all_stage_if_asked(void)
{
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.device_collectives = false;
    check_staged(singa_comm_open(scope, &options));
}

/* The driver aborts if a context ends with a stream or an event alive. */
static void closing_frees_the_device(void)
{
    singa_scope_destroy(scope);
    CHECK_EQUAL(standin_driver.contexts, 0);
    scope = singa_scope_create("cuda");
}

static void a_failure_in_the_background_is_reported(void)
{
    singa_comm *comm = singa_comm_open(scope, NULL);
    standin_nccl.loses_a_peer = true;
    singa_comm_all_reduce(scope, comm, counting(comm, 4), SINGA_REDUCE_SUM, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "all_reduce: NCCL failed in the background: a remote");
    CHECK_EQUAL(standin_nccl.members, 0);
    close_cleanly(comm);
}

int main(void)
{
    /* The program runs MPI, because the library does not finalise it after a failure. */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    singa_set_log(keep_warning, NULL);
    scope = singa_scope_create("cuda");
    RUN(collectives_run_on_the_devices);
    RUN(a_view_goes_through_a_copy_on_the_device);
    RUN(unlike_calls_never_reach_the_devices);
    RUN(all_stage_if_one_cannot_join);
    RUN(all_stage_if_asked);
    RUN(closing_frees_the_device);
    RUN(a_failure_in_the_background_is_reported);
    singa_scope_destroy(scope);
    MPI_Finalize();
    return tap_finish();
}
