/* One rank's copy of a model in training: how it starts like the others, and stays so. */
#include "optim/optim.h"
#include "parallel.h"
#include "train/trainer.h"

#include <singa/autograd.h>
#include <stdlib.h>

/* ---- Layouts ---- */

singa_axes stored_order(const singa_tensor *weight)
{
    singa_axes order = {.count = singa_tensor_rank(weight)};
    for (int axis = 0; axis < order.count; axis++) {
        int64_t stride = singa_tensor_stride(weight, axis);
        int place = axis;
        for (; place > 0 && singa_tensor_stride(weight, order.axes[place - 1]) < stride; place--)
            order.axes[place] = order.axes[place - 1];
        order.axes[place] = axis;
    }
    return order;
}

singa_tensor *shaped_like(singa_scope *scope, singa_tensor *vector, const singa_tensor *weight)
{
    singa_axes order = stored_order(weight);
    singa_axes back = {.count = order.count};
    singa_shape stored = {.rank = order.count};
    for (int place = 0; place < order.count; place++) {
        stored.sizes[place] = singa_tensor_size(weight, order.axes[place]);
        back.axes[order.axes[place]] = place;
    }
    return singa_permute(scope, singa_reshape(scope, vector, stored), back);
}

singa_tensor *as_stored(singa_scope *scope, singa_tensor *weight)
{
    singa_tensor *stored = singa_permute(scope, singa_detach(scope, weight), stored_order(weight));
    int64_t count = 1;
    for (int axis = singa_tensor_rank(stored) - 1; axis >= 0; axis--) {
        if (singa_tensor_size(stored, axis) > 1 && singa_tensor_stride(stored, axis) != count)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "a weight has gaps in its memory");
        count *= singa_tensor_size(stored, axis);
    }
    return singa_reshape(scope, stored, SINGA_SHAPE(count));
}

/* ---- Lifetime ---- */

static bool is_listed(const struct replica *replica, const singa_tensor *weight)
{
    for (size_t index = 0; index < replica->slot_count; index++)
        if (replica->slots[index].weight == weight)
            return true;
    return false;
}

/* A shared weight counts where it first appears, since its gradient is whole only there. */
static void list_slots(singa_scope *scope, struct replica *replica, size_t count)
{
    replica->slots = allocate(scope, count, sizeof *replica->slots);
    if (!replica->slots)
        return;
    replica->slot_count = count;
    singa_member member;
    for (size_t index = 0; count && (member = singa_module_member(replica->model, index)).name;
         index++)
        if (member.role == SINGA_PARAMETER && singa_requires_grad(member.tensor) &&
            !is_listed(replica, member.tensor))
            replica->slots[--count] = (struct slot){.name = member.name, .weight = member.tensor};
}

static void broadcast_members(singa_scope *scope, struct replica *replica, bool parameters)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(replica->model, index)).name; index++)
        if (member.role == SINGA_BUFFER || (parameters && member.role == SINGA_PARAMETER))
            singa_comm_broadcast(scope, replica->team.comm, singa_detach(scope, member.tensor), 0,
                                 NULL);
    singa_scope_unwind(scope, mark, NULL);
}

void replica_take_random_key(singa_scope *scope, struct replica *replica)
{
    uint64_t state[2] = {0};
    singa_read(scope, singa_random_state(scope), state, sizeof state);
    team_broadcast(scope, &replica->team, state, sizeof state, 0);
    replica->random_key = state[0];
}

struct replica *replica_create(singa_scope *scope, singa_trainer *trainer)
{
    const singa_recipe *recipe = &trainer->recipe;
    struct team team;
    if (!team_join(scope, &team, recipe))
        return NULL;
    struct replica *replica = allocate(scope, 1, sizeof *replica);
    if (!replica) {
        team_leave(&team);
        return NULL;
    }
    replica->team = team;
    replica->recipe = recipe;
    replica->model = trainer->model;
    replica->loss_scale = trainer->optimizer->scaler.scale;
    agree_on_training(scope, &replica->team, trainer);
    broadcast_members(scope, replica, true);
    replica_take_random_key(scope, replica);

    list_slots(scope, replica, trainer->optimizer->count);
    buckets_create(scope, replica);
    if (sends_sparse_gradients(recipe))
        replica->sparse = sparse_create(scope, replica);
    if (recipe->average_every > 0)
        replica->averaging = averaging_create(scope, replica);
    if (!failed(scope))
        return replica;
    replica_destroy(replica);
    return NULL;
}

void replica_destroy(struct replica *replica)
{
    if (!replica)
        return;
    averaging_destroy(replica->averaging);
    sparse_destroy(replica->sparse);
    buckets_destroy(replica);
    team_leave(&replica->team);
    free(replica->slots);
    free(replica);
}

/* ---- Steps ---- */

/* Rank 0 keeps its random stream. Every other's follows from its rank and the step, so that no
 * checkpoint need hold it. */
void replica_begin_step(singa_scope *scope, struct replica *replica, int64_t step)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15); /* keeps near seeds' keys apart */
    const int draw_bits = 24;
    if (!replica || replica->team.rank == 0)
        return;
    uint64_t state[2] = {replica->random_key + golden_ratio * replica->team.rank,
                         (uint64_t)step << draw_bits};
    singa_write(scope, singa_random_state(scope), state, sizeof state);
}

void replica_end_step(singa_scope *scope, struct replica *replica, int64_t step)
{
    if (!replica)
        return;
    replica->are_apart = true;
    if (replica->averaging)
        average_for_step(scope, replica->averaging, step);
}

/* Rank 0's buffers stay as they are, so the run's bits do not depend on when this is done. */
void replica_settle(singa_scope *scope, struct replica *replica)
{
    if (!replica || !replica->are_apart)
        return;
    broadcast_members(scope, replica, false);
    if (replica->averaging)
        average_all(scope, replica->averaging);
    replica->are_apart = failed(scope);
}

bool replica_any(singa_scope *scope, struct replica *replica, bool own)
{
    double count = own;
    if (replica)
        team_sum(scope, &replica->team, &count, 1);
    return count > 0;
}
