/* What the ranks that read one file tell each other. They talk on a scope of their own, since the
 * caller's may have failed. */
#include "reading.h"

#include <stdio.h>
#include <sys/param.h>

static void hang_up(singa_scope *scope, singa_scope *line)
{
    if (failed(line))
        singa_fail(scope, singa_scope_status(line), "%s", singa_scope_error(line));
    singa_scope_destroy(line);
}

void ranks_reduce(singa_scope *scope, singa_comm *comm, int64_t *numbers, int count,
                  singa_reduction reduction)
{
    if (singa_comm_size(comm) == 1)
        return;
    singa_scope *line = singa_scope_create("none");
    singa_tensor *tensor = singa_tensor_from(line, SINGA_INT64, SINGA_SHAPE(count), numbers);
    singa_comm_all_reduce(line, comm, tensor, reduction, NULL);
    singa_read(line, tensor, numbers, count * sizeof *numbers);
    hang_up(scope, line);
}

static void spread_error(singa_scope *scope, singa_comm *comm, int root)
{
    struct {
        singa_status status;
        char message[4096];
    } error = {.status = singa_scope_status(scope)};
    snprintf(error.message, sizeof error.message, "%s", singa_scope_error(scope));
    singa_scope *line = singa_scope_create("none");
    singa_tensor *bytes = singa_tensor_from(line, SINGA_UINT8, SINGA_SHAPE(sizeof error), &error);
    singa_comm_broadcast(line, comm, bytes, root, NULL);
    if (singa_read(line, bytes, &error, sizeof error) == SINGA_OK) {
        singa_scope_clear_error(scope);
        singa_fail(scope, error.status, "%s", error.message);
    }
    hang_up(scope, line);
}

bool ranks_agree(singa_scope *scope, singa_comm *comm, uint64_t error_position)
{
    int64_t size = singa_comm_size(comm);
    if (size == 1)
        return !failed(scope);
    /* The least of these is the first error, on the first rank that has it. */
    int64_t position = (int64_t)MIN(error_position, (uint64_t)(INT64_MAX / size - 1));
    int64_t first = failed(scope) ? position * size + singa_comm_rank(comm) : INT64_MAX;
    ranks_reduce(scope, comm, &first, 1, SINGA_REDUCE_MIN);
    if (first != INT64_MAX)
        spread_error(scope, comm, (int)(first % size));
    return !failed(scope);
}
