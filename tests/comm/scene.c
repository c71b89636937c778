/* scene open|end|large|linger: jobs that a script judges by their output and exit status. */
#include <singa/comm.h>
#include <singa/extend.h>
#include <singa/ops.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void show(void *user, singa_log_level level, const char *message)
{
    (void)user;
    if (level == SINGA_LOG_WARNING)
        fprintf(stderr, "%s\n", message);
}

static void end(singa_scope *scope, singa_comm *comm)
{
    if (singa_comm_rank(comm) == 1)
        singa_comm_end_job(comm, 7, "the disk is full");
    singa_comm_barrier(scope, comm, NULL);
}

/* The period is prime, so a piece in the wrong place shows. */
static uint8_t pattern_at(int64_t index, int factor)
{
    return (uint8_t)(index % 83 * factor);
}

static void expect(singa_scope *scope, singa_tensor *tensor, int64_t count, int factor)
{
    const uint8_t *bytes = singa_tensor_data(scope, tensor);
    if (singa_tensor_count(tensor) != count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the count is wrong");
    if (singa_scope_status(scope) != SINGA_OK)
        return;
    int64_t index = 0;
    while (index < count && bytes[index] == pattern_at(index, factor))
        index++;
    if (index < count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "byte %lld is wrong", (long long)index);
}

/* More elements than an int counts, on two ranks. */
static void large(singa_scope *scope, singa_comm *comm)
{
    const int64_t count = (INT64_C(1) << 31) + 12345;
    int rank = singa_comm_rank(comm);
    singa_tensor *tensor = singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(count));
    uint8_t *bytes = singa_tensor_data(scope, tensor);
    for (int64_t index = 0; bytes && index < count; index++)
        bytes[index] = pattern_at(index, rank + 1);
    singa_comm_all_reduce(scope, comm, tensor, SINGA_REDUCE_SUM, NULL);
    expect(scope, tensor, count, 3);
    if (rank == 0) {
        singa_comm_send(scope, comm, tensor, NULL, 1, NULL);
        return;
    }
    singa_scope_unwind(scope, 0, NULL);
    singa_scope_trim(scope);
    singa_message message;
    singa_comm_receive(scope, comm, &message, 0, NULL);
    expect(scope, message.tensor, count, 3);
}

int main(int count, char **arguments)
{
    singa_set_log(show, NULL);
    singa_scope *scope = singa_scope_create("none");
    singa_comm *comm = singa_comm_open(scope, NULL);
    if (count > 1 && strcmp(arguments[1], "end") == 0)
        end(scope, comm);
    if (count > 1 && strcmp(arguments[1], "large") == 0)
        large(scope, comm);
    bool lingers = count > 1 && strcmp(arguments[1], "linger") == 0 && singa_comm_rank(comm) == 1;
    bool failed = singa_comm_close(scope, comm) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    if (lingers)
        pause();
    return failed;
}
