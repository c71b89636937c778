/* The module: the only code that sees MPI. */
#include "module.h"

#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

typedef union handle {
    mpi_handle bits;
    MPI_Comm group;
    MPI_Request request;
} handle;
_Static_assert(sizeof(handle) == sizeof(mpi_handle), "MPI's handles do not fit");
_Static_assert(MPI_SUCCESS == 0, "the table promises 0 for success");

static MPI_Comm group_of(mpi_handle bits)
{
    return (handle){.bits = bits}.group;
}

static mpi_state state(void)
{
    int ended = 0;
    int started = 0;
    int level = MPI_THREAD_SINGLE;
    MPI_Finalized(&ended);
    if (ended)
        return STATE_ENDED;
    MPI_Initialized(&started);
    if (!started)
        return STATE_UNSTARTED;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE ? STATE_RUNNING_FOR_ALL_THREADS : STATE_RUNNING;
}

static int start(bool *threads)
{
    int level = MPI_THREAD_SINGLE;
    int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    *threads = level >= MPI_THREAD_SERIALIZED;
    return code ? code : MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static int stop(void)
{
    return MPI_Finalize();
}

static void explain(int code, char *text, size_t capacity)
{
    char reason[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (MPI_Error_string(code, reason, &length) == MPI_SUCCESS)
        snprintf(text, capacity, "%s", reason);
    else
        snprintf(text, capacity, "code %d", code);
}

static int duplicate(const void *parent, mpi_handle *group, mpi_handle *request)
{
    MPI_Comm original = parent ? *(const MPI_Comm *)parent : MPI_COMM_WORLD;
    int joins_two_groups = 0;
    if (original == MPI_COMM_NULL || MPI_Comm_test_inter(original, &joins_two_groups) ||
        joins_two_groups)
        return MPI_ERR_COMM;

    /* The copy inherits the handler, and the program's own is most likely fatal. */
    MPI_Errhandler handler;
    int code = MPI_Comm_get_errhandler(original, &handler);
    if (code)
        return code;
    MPI_Comm_set_errhandler(original, MPI_ERRORS_RETURN);
    code = MPI_Comm_idup(original, &((handle *)group)->group, &((handle *)request)->request);
    MPI_Comm_set_errhandler(original, handler);
    MPI_Errhandler_free(&handler);
    return code;
}

static int adopt(mpi_handle group, int *rank, int *size, int *highest_tag)
{
    const int guaranteed_tag = 32767;
    int *bound = NULL;
    int found = 0;
    int code = MPI_Comm_set_errhandler(group_of(group), MPI_ERRORS_RETURN);
    code = code ? code : MPI_Comm_rank(group_of(group), rank);
    code = code ? code : MPI_Comm_size(group_of(group), size);
    code = code ? code : MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&bound, &found);
    *highest_tag = found ? *bound : guaranteed_tag;
    return code;
}

static int release(mpi_handle group)
{
    MPI_Comm copy = group_of(group);
    return MPI_Comm_free(&copy);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): `test` completes these requests. */
static int start_send(mpi_handle group, const void *data, int bytes, int destination, int tag,
                      mpi_handle *request)
{
    return MPI_Isend(data, bytes, MPI_BYTE, destination, tag, group_of(group),
                     &((handle *)request)->request);
}

static int start_receive(mpi_handle group, void *data, int bytes, int source, int tag,
                         mpi_handle *request)
{
    return MPI_Irecv(data, bytes, MPI_BYTE, source < 0 ? MPI_ANY_SOURCE : source, tag,
                     group_of(group), &((handle *)request)->request);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static int test(mpi_handle *request, mpi_arrival *arrival)
{
    MPI_Status status = {0};
    int done = 0;
    int code = MPI_Test(&((handle *)request)->request, &done, &status);
    *arrival = (mpi_arrival){.done = done, .source = status.MPI_SOURCE};
    return code || !done ? code : MPI_Get_count(&status, MPI_BYTE, &arrival->bytes);
}

static void end_job(int rank, int exit_status, const char *message)
{
    dprintf(STDERR_FILENO, "rank %d ends the job: %s\n", rank, message);
    MPI_Abort(MPI_COMM_WORLD, exit_status);
}

SINGA_API const mpi_module singa_mpi_module = {
    .version = MODULE_VERSION,
    .state = state,
    .start = start,
    .stop = stop,
    .explain = explain,
    .duplicate = duplicate,
    .adopt = adopt,
    .release = release,
    .send = start_send,
    .receive = start_receive,
    .test = test,
    .end_job = end_job,
};
