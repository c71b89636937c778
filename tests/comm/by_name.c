/* Passing objects of a pool between ranks, in the folder where the job was started. */
#include "config.h"

#include "trial.h"

#include <string.h>

enum { COUNT = 100000 };

static singa_pool *open_pool(singa_scope *scope, const char *path)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 1 << 20;
    options.may_exist = true;
    return singa_pool_create(scope, path, &options);
}

static void put_multiples(singa_scope *scope, singa_pool *pool, int32_t factor)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    int32_t *values = singa_pool_reserve(scope, batch, "x", SINGA_INT32, SINGA_SHAPE(COUNT), 0);
    for (int32_t index = 0; values && index < COUNT; index++)
        values[index] = factor * index;
    singa_pool_end(scope, batch);
}

static void send_to_all(singa_scope *scope, singa_comm *comm, singa_pool *pool)
{
    put_multiples(scope, pool, 3);
    for (int rank = 1; rank < singa_comm_size(comm); rank++) {
        int64_t before = singa_comm_bytes_sent(comm);
        singa_comm_send_name(scope, comm, pool, "x", rank);
        bool was_copied = singa_comm_bytes_sent(comm) - before >= COUNT;
        CHECK_EQUAL(was_copied, rank > 1);
    }
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_remove(scope, batch, "x");
    singa_pool_end(scope, batch);
    CHECK_OK(scope);
    singa_comm_send_name(scope, comm, pool, "x", 1);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no object named");
    singa_comm_send_name(scope, comm, pool, "x", 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "to itself");
}

/* Rank 1 shares the sender's pool. The others stand for other hosts, where the name is taken. */
void try_passing_by_name(singa_scope *scope, singa_comm *comm)
{
#ifndef HAVE_POOL
    tap_skip("this build has no pool");
    return;
#endif
    int rank = singa_comm_rank(comm);
    singa_pool *pool = open_pool(scope, rank > 1 ? "far" : "near");
    singa_message message = {0};
    if (rank > 1)
        put_multiples(scope, pool, 5);
    if (rank == 0)
        send_to_all(scope, comm, pool);
    else
        singa_comm_receive_name(scope, comm, pool, &message, SINGA_ANY_RANK);
    CHECK_OK(scope);
    if (rank == 1) {
        singa_message none;
        singa_comm_receive_name(scope, comm, pool, &none, 0);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "rank 0 has nothing to send");
    }
    singa_comm_barrier(scope, comm, NULL);
    singa_pool_close(pool);
    if (rank == 0)
        return;
    static int32_t values[COUNT];
    singa_read(scope, message.tensor, values, sizeof values);
    int32_t same = 0;
    while (same < COUNT && values[same] == 3 * same)
        same++;
    CHECK_EQUAL(same, COUNT);
    CHECK(message.source == 0 && strcmp(message.metadata, "x") == 0);
    CHECK_OK(scope);
}
