/* Partial averaging: each rank updates by its own gradient, and each step averages the next part
 * of the weights, which are taken as one long vector. */
#include "parallel.h"

#include <stdlib.h>
#include <sys/param.h>

struct averaging {
    struct replica *replica;
    singa_tensor *values; /* one part */
    int64_t part_count;
    singa_plan *plans[]; /* one for each part */
};

static void sum_part(singa_scope *scope, void *user)
{
    struct averaging *averaging = user;
    singa_comm_all_reduce(scope, averaging->replica->team.comm, averaging->values, SINGA_REDUCE_SUM,
                          NULL);
}

/* Copies a part's weights to the vector, or else the mean from there to them. */
static void move_part(singa_scope *scope, const struct averaging *averaging, int64_t part,
                      bool outward)
{
    const struct replica *replica = averaging->replica;
    int64_t length = singa_tensor_count(averaging->values);
    int64_t offset = -part * length; /* of the present weight in the vector */
    for (size_t index = 0; index < replica->slot_count; index++) {
        singa_tensor *weight = replica->slots[index].weight;
        int64_t start = MAX(offset, 0);
        int64_t stop = MIN(offset + singa_tensor_count(weight), length);
        if (start < stop) {
            singa_tensor *shared = singa_slice(scope, averaging->values, 0, start, stop, 1);
            singa_tensor *own =
                singa_slice(scope, as_stored(scope, weight), 0, start - offset, stop - offset, 1);
            if (outward)
                singa_assign(scope, shared, own);
            else
                singa_assign(scope, own,
                             singa_div(scope, shared, singa_scalar(scope, replica->team.size)));
        }
        offset += singa_tensor_count(weight);
    }
}

/* The last part may be short, and what is left of the one before must not grow with every sum. */
static singa_plan *record_part(singa_scope *scope, struct averaging *averaging, int64_t part)
{
    if (singa_recording_begin(scope) != SINGA_OK)
        return NULL;
    singa_hook hook = {.size = sizeof hook, .run = sum_part, .user = averaging};
    if (part == averaging->part_count - 1)
        singa_assign(scope, averaging->values, singa_scalar(scope, 0));
    move_part(scope, averaging, part, true);
    singa_run_hook(scope, &hook, averaging->values);
    move_part(scope, averaging, part, false);
    return singa_recording_end(scope, NULL);
}

struct averaging *averaging_create(singa_scope *scope, struct replica *replica)
{
    int64_t count = 0;
    singa_dtype dtype = SINGA_FLOAT32;
    for (size_t index = 0; index < replica->slot_count; index++) {
        count += singa_tensor_count(replica->slots[index].weight);
        if (singa_tensor_dtype(replica->slots[index].weight) == SINGA_FLOAT64)
            dtype = SINGA_FLOAT64;
    }
    int64_t parts = replica->recipe->average_every;
    struct averaging *averaging =
        allocate(scope, 1, sizeof *averaging + parts * sizeof(singa_plan *));
    if (!averaging)
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    averaging->replica = replica;
    averaging->part_count = parts;
    averaging->values =
        singa_retain(singa_zeros(scope, dtype, SINGA_SHAPE((count + parts - 1) / parts)));
    singa_scope_unwind(scope, mark, NULL);
    for (int64_t part = 0; part < parts; part++)
        averaging->plans[part] = record_part(scope, averaging, part);
    return averaging;
}

void averaging_destroy(struct averaging *averaging)
{
    if (!averaging)
        return;
    for (int64_t part = 0; part < averaging->part_count; part++)
        singa_plan_destroy(averaging->plans[part]);
    singa_release(averaging->values);
    free(averaging);
}

void average_for_step(singa_scope *scope, struct averaging *averaging, int64_t step)
{
    singa_replay(scope, averaging->plans[step % averaging->part_count]);
}

void average_all(singa_scope *scope, struct averaging *averaging)
{
    for (int64_t part = 0; part < averaging->part_count; part++)
        singa_replay(scope, averaging->plans[part]);
}
