/* The ranks of a job, and the small things that they tell each other. */
#include "parallel.h"

#include <stdio.h>
#include <string.h>

void team_conclude(singa_scope *scope, struct team *team, singa_mark mark)
{
    if (failed(team->host))
        singa_fail(scope, singa_scope_status(team->host), "%s", singa_scope_error(team->host));
    singa_scope_clear_error(team->host);
    singa_scope_unwind(team->host, mark, NULL);
}

bool team_join(singa_scope *scope, struct team *team, const singa_recipe *recipe)
{
    *team = (struct team){.comm = recipe->comm, .is_lent = recipe->comm != NULL};
    if (recipe->alone || failed(scope))
        return false;
    if (!team->is_lent)
        team->comm = singa_comm_open(scope, NULL);
    team->rank = singa_comm_rank(team->comm);
    team->size = singa_comm_size(team->comm);
    if (team->size == 1) {
        if (!team->is_lent)
            singa_comm_close(scope, team->comm);
        return false;
    }
    team->host = singa_scope_create("none");
    team->sums = singa_empty(team->host, SINGA_FLOAT64, SINGA_SHAPE(MOST_SUMS));
    team_conclude(scope, team, singa_scope_mark(team->host));
    return true;
}

void team_leave(struct team *team)
{
    /* Destroying a trainer returns nothing, yet this is where a late rank shows. */
    if (!team->is_lent && singa_comm_close(team->host, team->comm) != SINGA_OK)
        singa_log_message(SINGA_LOG_WARNING, "%s", singa_scope_error(team->host));
    singa_scope_destroy(team->host);
}

/* ---- Host data ---- */

void team_sum(singa_scope *scope, struct team *team, double *values, size_t count)
{
    if (failed(scope))
        return;
    double sums[MOST_SUMS] = {0};
    memcpy(sums, values, count * sizeof *values);
    singa_write(team->host, team->sums, sums, sizeof sums);
    singa_comm_all_reduce(team->host, team->comm, team->sums, SINGA_REDUCE_SUM, NULL);
    singa_read(team->host, team->sums, sums, sizeof sums);
    memcpy(values, sums, count * sizeof *values);
    team_conclude(scope, team, singa_scope_mark(team->host));
}

/* A transfer that timed out may still write to its tensor, so it gets no caller's memory. */
static singa_tensor *copy_of(struct team *team, const void *data, size_t bytes)
{
    return singa_tensor_from(team->host, SINGA_UINT8, SINGA_SHAPE((int64_t)bytes), data);
}

void team_broadcast(singa_scope *scope, struct team *team, void *data, size_t bytes, int root)
{
    if (failed(scope))
        return;
    singa_mark mark = singa_scope_mark(team->host);
    singa_tensor *tensor = copy_of(team, data, bytes);
    singa_comm_broadcast(team->host, team->comm, tensor, root, NULL);
    singa_read(team->host, tensor, data, bytes);
    team_conclude(scope, team, mark);
}

void team_gather(singa_scope *scope, struct team *team, void *all, void *own, size_t bytes)
{
    if (failed(scope))
        return;
    singa_mark mark = singa_scope_mark(team->host);
    singa_tensor *whole =
        singa_empty(team->host, SINGA_UINT8, SINGA_SHAPE(team->size, (int64_t)bytes));
    singa_comm_all_gather(team->host, team->comm, whole, copy_of(team, own, bytes), NULL);
    singa_read(team->host, whole, all, team->size * bytes);
    team_conclude(scope, team, mark);
}

/* ---- Errors ---- */

bool team_share_error(singa_scope *scope, struct team *team)
{
    struct {
        singa_status status;
        char message[1024];
    } error = {singa_scope_status(scope), ""};
    snprintf(error.message, sizeof error.message, "%s", singa_scope_error(scope));
    singa_scope_clear_error(scope);

    double first[MOST_SUMS] = {error.status ? team->rank : team->size};
    singa_write(team->host, team->sums, first, sizeof first);
    singa_comm_all_reduce(team->host, team->comm, team->sums, SINGA_REDUCE_MIN, NULL);
    singa_read(team->host, team->sums, first, sizeof first);
    team_conclude(scope, team, singa_scope_mark(team->host));
    int rank = (int)first[0];
    if (rank < team->size)
        team_broadcast(scope, team, &error, sizeof error, rank);
    if (!error.status)
        return !failed(scope);

    /* The cause says more than a failure to pass it on. */
    singa_scope_clear_error(scope);
    singa_fail(scope, error.status, "%.*s", (int)sizeof error.message, error.message);
    if (rank > 0)
        singa_fail_context(scope, "rank %d", rank);
    return false;
}
