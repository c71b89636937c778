/* One of three ranks of a program that runs MPI itself. It stands between the library and
 * MPI_Isend, through MPI's profiling interface, to watch messages and to spoil them. */
#include "../../io/comm/wire.h"
#include "trial.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static singa_scope *scope;
static int rank;

static struct {
    int64_t bytes;
    int longest;
    bool misdirects;
    void (*spoil)(void *data, int *bytes); /* changes the next message */
    bool hurries;
    time_t gained_seconds;
} watch;

SINGA_API int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm, MPI_Request *request)
{
    static wire_header spoiled;
    watch.bytes += count;
    watch.longest = count > watch.longest ? count : watch.longest;
    if (watch.spoil) {
        buf = memcpy(&spoiled, buf, (size_t)count);
        watch.spoil(&spoiled, &count);
        watch.spoil = NULL;
    }
    return PMPI_Isend(buf, count, datatype, watch.misdirects ? 99 : dest, tag, comm, request);
}

/* Timeouts come by running the clock fast, so that a slow machine causes none. */
SINGA_API int clock_gettime(clockid_t clock, struct timespec *time) // NOLINT: libc's names
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    watch.gained_seconds += watch.hurries;
    time->tv_sec += clock == CLOCK_MONOTONIC ? watch.gained_seconds : 0;
    return result;
}

static singa_comm *hand_over(MPI_Comm group, int64_t piece_bytes)
{
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.mpi_comm = &group;
    options.piece_bytes = piece_bytes;
    options.timeout_seconds = 100;
    options.receive_limit = 1000;
    return singa_comm_open(scope, &options);
}

static void handing_over_needs_mpi_running(void)
{
    CHECK(!hand_over(MPI_COMM_WORLD, 64));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "call MPI_Init first");
}

static void a_part_of_the_world_serves(void)
{
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1, -rank, &part);
    singa_comm *comm = hand_over(part, 64);
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(part, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&part);
    CHECK_EQUAL(singa_comm_size(comm), rank == 1 ? 1 : 2);
    CHECK_EQUAL(singa_comm_rank(comm), rank == 0);
    try_collectives(scope, comm, (trial_limits){5, 40, true, true});
    singa_comm_close(scope, comm);
    CHECK_OK(scope);
    CHECK(!hand_over(MPI_COMM_NULL, 64));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "MPI_ERR_COMM");
}

static void results_and_counts_agree_with_mpi(void)
{
    enum { COUNT = 3000, PIECE = 1000 };
    int64_t ours[COUNT];
    int64_t theirs[COUNT];
    for (int index = 0; index < COUNT; index++)
        ours[index] = (int64_t)(tap_random() >> (4 + rank));
    MPI_Allreduce(ours, theirs, COUNT, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    watch.bytes = 0;
    watch.longest = 0;
    singa_comm *comm = hand_over(MPI_COMM_WORLD, PIECE);
    singa_tensor *tensor = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(COUNT), ours);
    int64_t before = singa_comm_bytes_sent(comm);
    singa_comm_all_reduce(scope, comm, tensor, SINGA_REDUCE_SUM, NULL);
    singa_read(scope, tensor, ours, sizeof ours);
    CHECK(memcmp(ours, theirs, sizeof ours) == 0);
    CHECK_EQUAL(singa_comm_bytes_sent(comm) - before, sizeof ours * 4 / 3 + 2 * sizeof(wire_call));
    CHECK_EQUAL(singa_comm_bytes_sent(comm), watch.bytes);
    CHECK_EQUAL(watch.longest, PIECE);
    singa_comm_close(scope, comm);
    CHECK_OK(scope);
}

static void settings_must_agree(void)
{
    CHECK(!hand_over(MPI_COMM_WORLD, rank == 2 ? 128 : 64));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "128 on rank 2");
}

static void mpi_errors_are_returned(void)
{
    singa_comm *comm = hand_over(MPI_COMM_WORLD, 64);
    watch.misdirects = true;
    singa_comm_barrier(scope, comm, NULL);
    watch.misdirects = false;
    CHECK_CONTAINS(singa_scope_error(scope), "barrier, with rank");
    CHECK_FAILS(scope, SINGA_ERROR_IO, "MPI_ERR_RANK");
    singa_comm_barrier(scope, comm, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "the communicator has failed");
    singa_comm_close(scope, comm);
}

static void a_timeout_names_the_late_rank(void)
{
    singa_comm *comm = hand_over(MPI_COMM_WORLD, 64);
    singa_transfer *transfer = NULL;
    singa_tensor *zeros = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(9));
    if (rank != 2)
        singa_comm_all_reduce(scope, comm, zeros, SINGA_REDUCE_SUM, &transfer);
    MPI_Barrier(MPI_COMM_WORLD);
    watch.hurries = true;
    if (rank == 2)
        singa_comm_receive(scope, comm, &(singa_message){0}, SINGA_ANY_RANK, NULL);
    singa_transfer_wait(scope, transfer);
    watch.hurries = false;
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    CHECK(rank == 2 || strstr(singa_scope_error(scope), host));
    CHECK_FAILS(scope, SINGA_ERROR_IO,
                rank == 2 ? "receive: timed out after 100 s, waiting for any rank"
                          : "all_reduce: timed out after 100 s, waiting for rank 2 on");
    CHECK_EQUAL(singa_comm_close(scope, comm), SINGA_OK);
}

static const struct flaw {
    size_t offset;
    int32_t value;
    int cut_bytes;
    const char *complaint;
} flaws[] = {
    {offsetof(wire_header, version), 2, 0, "from rank 1 has version 2"},
    {offsetof(wire_header, version), WIRE_VERSION, 50, "is cut short"},
    {offsetof(wire_header, tag), 3, 0, "a bad tag"},
    {offsetof(wire_header, dtype), 77, 0, "an unknown dtype"},
    {offsetof(wire_header, rank), 13, 0, "a bad count of axes"},
    {offsetof(wire_header, sizes) + 4, -1, 0, "an impossible shape"},
    {offsetof(wire_header, sizes) + 4, INT32_MAX, 0, "an impossible shape"},
    {offsetof(wire_header, sizes) + 4, 1000, 0, "receive_limit is 1000"},
    {offsetof(wire_header, sizes), 5, 0, "rank 1 sent 16 bytes, not 20"},
    {offsetof(wire_header, sizes), 3, 0, "MPI_ERR_TRUNCATE"},
};
static const struct flaw *flaw;

static void plant_flaw(void *data, int *bytes)
{
    memcpy((char *)data + flaw->offset, &flaw->value, sizeof flaw->value);
    *bytes -= flaw->cut_bytes;
}

/* A close on a failed scope does not wait for the ranks whose communicator has failed. */
static void drop(singa_comm *comm)
{
    CHECK_OK(scope);
    singa_fail(scope, SINGA_ERROR_STATE, "dropped");
    singa_comm_close(scope, comm);
    singa_scope_clear_error(scope);
}

static void bad_headers_are_refused(void)
{
    singa_tensor *four = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(4));
    for (flaw = flaws; flaw < flaws + sizeof flaws / sizeof *flaws; flaw++) {
        singa_comm *comm = hand_over(MPI_COMM_WORLD, 64);
        watch.spoil = rank == 1 ? plant_flaw : NULL;
        if (rank == 1)
            singa_comm_send(scope, comm, four, NULL, 0, NULL);
        if (rank == 0) {
            singa_message message;
            singa_comm_receive(scope, comm, &message, SINGA_ANY_RANK, NULL);
            CHECK(!message.tensor);
            CHECK_CONTAINS(singa_scope_error(scope), flaw->complaint);
            singa_scope_clear_error(scope);
        }
        drop(comm);
    }
}

/* Rank 1's first message goes to rank 2. */
static void a_call_of_another_version_is_refused(void)
{
    singa_comm *comm = hand_over(MPI_COMM_WORLD, 64);
    flaw = &(struct flaw){.offset = offsetof(wire_call, version), .value = 9};
    watch.spoil = rank == 1 ? plant_flaw : NULL;
    singa_comm_barrier(scope, comm, NULL);
    flaw = NULL;
    if (rank == 2)
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "rank 1 speaks version 9");
    singa_comm_close(scope, comm);
    CHECK_OK(scope);
}

static void opening_needs_mpi_not_ended(void)
{
    CHECK(!singa_comm_open(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "MPI_Finalize has been called");
}

int main(void)
{
    scope = singa_scope_create("cpu");
    RUN(handing_over_needs_mpi_running);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    RUN(a_part_of_the_world_serves);
    RUN(results_and_counts_agree_with_mpi);
    RUN(settings_must_agree);
    RUN(a_call_of_another_version_is_refused);
    RUN(mpi_errors_are_returned);
    RUN(a_timeout_names_the_late_rank);
    RUN(bad_headers_are_refused);
    MPI_Finalize();
    RUN(opening_needs_mpi_not_ended);
    singa_scope_destroy(scope);
    return tap_finish();
}
