/* Checkpoints of several ranks. Rank 0 alone has the file: it collects what differs among the
 * ranks before it writes, and hands everything out after it has read. */
#include "checkpoint.h"
#include "optim/optim.h"
#include "train/parallel/parallel.h"

#include <stdio.h>
#include <stdlib.h>

static const char ranks_key[] = CHECKPOINT_PREFIX "ranks";

/* What a file holds of each rank. */
struct own_parts {
    int ranks;
    bool residuals;
    bool replicas; /* the model and the optimizer of every rank but the first */
    bool are_apart;
};

/* The caller frees it. */
static char *name_for_rank(singa_scope *scope, int rank, const char *kind, const char *name)
{
    char *joined;
    if (asprintf(&joined, CHECKPOINT_PREFIX "rank%d.%s%s", rank, kind, name) >= 0)
        return joined;
    out_of_memory(scope);
    return NULL;
}

static struct inventory inventory_of_replica(singa_scope *scope, const singa_checkpoint *parts)
{
    singa_checkpoint shared = *parts;
    shared.tensor_count = 0;
    return inventory_create(scope, &shared, parts->trainer->latest, NULL);
}

/* From one rank's tensor to a tensor in another's scope. Any other rank gets NULL. */
static singa_tensor *pass_on(singa_scope *scope, const struct team *team, singa_tensor *tensor,
                             int source, int destination)
{
    singa_message message = {0};
    if (source == destination)
        return team->rank == source ? tensor : NULL;
    if (team->rank == source)
        singa_comm_send(scope, team->comm, tensor, NULL, destination, NULL);
    else if (team->rank == destination)
        singa_comm_receive(scope, team->comm, &message, source, NULL);
    return message.tensor;
}

/* ---- Saving ---- */

static void collect(singa_scope *scope, const struct team *team, struct inventory *inventory,
                    const char *kind, singa_named_tensor own, int first_rank)
{
    for (int rank = first_rank; rank < team->size; rank++) {
        singa_tensor *tensor = pass_on(scope, team, own.tensor, rank, 0);
        char *name = tensor ? name_for_rank(scope, rank, kind, own.name) : NULL;
        if (name)
            inventory_add(scope, inventory, tensor, "%s", name);
        free(name);
    }
}

void ranks_collect(singa_scope *scope, const singa_checkpoint *parts, struct inventory *inventory,
                   json_t *metadata)
{
    const struct replica *replica = parts->trainer->replica;
    const struct team *team = &replica->team;
    for (size_t index = 0; replica->sparse && index < replica->slot_count; index++) {
        const struct slot *slot = &replica->slots[index];
        collect(scope, team, inventory, "residual.",
                (singa_named_tensor){slot->name, slot->residual}, 0);
    }
    if (replica->averaging) {
        struct inventory own = inventory_of_replica(scope, parts);
        for (size_t index = 0; index < own.count; index++)
            collect(scope, team, inventory, "", own.items[index], 1);
        inventory_free(&own);
    }
    if (team->rank == 0)
        store_json(scope, metadata, ranks_key,
                   json_pack("{s:i, s:b, s:b, s:b}", "count", team->size, "residuals",
                             replica->sparse != NULL, "replicas", replica->averaging != NULL,
                             "apart", replica->are_apart));
}

/* ---- Loading ---- */

static struct own_parts stored_parts(singa_scope *scope, const singa_archive *archive)
{
    if (!archive || !singa_archive_metadata(archive, ranks_key))
        return (struct own_parts){.ranks = 1, .are_apart = true};
    json_t *object = stored_json(scope, archive, ranks_key);
    json_int_t count = json_integer_value(json_object_get(object, "count"));
    struct own_parts own = {(int)count, json_is_true(json_object_get(object, "residuals")),
                            json_is_true(json_object_get(object, "replicas")),
                            json_is_true(json_object_get(object, "apart"))};
    if (count < 1 || count > INT32_MAX)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its number of ranks is not a count");
    json_decref(object);
    return own;
}

void ranks_compare(singa_scope *scope, const singa_checkpoint *parts, const singa_archive *archive,
                   struct list *changes)
{
    const struct replica *replica = parts->trainer ? parts->trainer->replica : NULL;
    struct own_parts saved = stored_parts(scope, archive);
    if (saved.residuals && !(replica && replica->sparse))
        list_add(changes, "the residuals of its sparse gradients are dropped");
    if (saved.replicas && !(replica && replica->averaging && replica->team.size == saved.ranks))
        list_add(changes, "of its %d ranks' weights and moments, only rank 0's are kept",
                 saved.ranks);
}

/* Gives `destination` a tensor that the file has of the rank `owner`. */
static singa_tensor *hand_out(singa_scope *scope, const struct team *team, singa_archive *archive,
                              const char *kind, const char *name, int owner, int destination)
{
    char *full_name = archive ? name_for_rank(scope, owner, kind, name) : NULL;
    singa_tensor *tensor = full_name ? singa_archive_load(scope, archive, full_name) : NULL;
    free(full_name);
    return pass_on(scope, team, tensor, 0, destination);
}

/* Every residual goes to some rank, so their sum, which the weights are still owed, is kept. */
static void hand_out_residuals(singa_scope *scope, const struct replica *replica,
                               singa_archive *archive, int owners)
{
    const struct team *team = &replica->team;
    for (const struct slot *slot = replica->slots; slot < replica->slots + replica->slot_count;
         slot++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_assign(scope, slot->residual, singa_scalar(scope, 0));
        for (int owner = 0; owner < owners && !failed(scope); owner++) {
            singa_tensor *residual =
                hand_out(scope, team, archive, "residual.", slot->name, owner, owner % team->size);
            if (residual)
                singa_assign(scope, slot->residual, singa_add(scope, slot->residual, residual));
            singa_scope_unwind(scope, mark, NULL);
        }
        singa_scope_unwind(scope, mark, NULL);
    }
}

static void hand_out_replicas(singa_scope *scope, const singa_checkpoint *parts,
                              singa_archive *archive)
{
    const struct team *team = &parts->trainer->replica->team;
    struct inventory own = inventory_of_replica(scope, parts);
    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; index < own.count; index++) {
        for (int rank = 1; rank < team->size; rank++) {
            singa_tensor *tensor =
                hand_out(scope, team, archive, "", own.items[index].name, rank, rank);
            if (tensor)
                singa_assign(scope, singa_detach(scope, own.items[index].tensor), tensor);
            singa_scope_unwind(scope, mark, NULL);
        }
    }
    inventory_free(&own);
}

/* Those of the program's own that were NULL are made, as they were on rank 0. */
static void make_own_tensors(singa_scope *scope, const singa_checkpoint *parts, struct team *team)
{
    for (size_t index = 0; index < parts->tensor_count; index++) {
        singa_tensor **tensor = &parts->tensors[index].tensor;
        singa_dtype dtype = singa_tensor_dtype(*tensor);
        singa_shape shape = singa_tensor_shape(*tensor);
        team_broadcast(scope, team, &dtype, sizeof dtype, 0);
        team_broadcast(scope, team, &shape, sizeof shape, 0);
        if (!*tensor)
            *tensor = singa_empty(scope, dtype, shape);
    }
}

static void broadcast_state(singa_scope *scope, const singa_checkpoint *parts, struct team *team)
{
    singa_trainer *trainer = parts->trainer;
    struct place place = trainer->place;
    bool has_best = trainer->best != NULL;
    team_broadcast(scope, team, &place, sizeof place, 0);
    team_broadcast(scope, team, &has_best, sizeof has_best, 0);
    if (team->rank > 0 && !failed(scope))
        trainer_move(trainer, place, has_best ? copies_create(scope, trainer->model) : NULL);
    if (parts->loader) {
        singa_loader_position position = singa_loader_tell(parts->loader);
        team_broadcast(scope, team, &position, sizeof position, 0);
        singa_loader_seek(scope, parts->loader, position);
    }

    make_own_tensors(scope, parts, team);
    struct inventory inventory = inventory_create(scope, parts, NULL, trainer->best);
    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; index < inventory.count; index++)
        singa_comm_broadcast(scope, team->comm, singa_detach(scope, inventory.items[index].tensor),
                             0, NULL);
    singa_scope_unwind(scope, mark, NULL);
    inventory_free(&inventory);
}

bool ranks_hand_out(singa_scope *scope, const singa_checkpoint *parts, singa_archive *archive)
{
    struct replica *replica = parts->trainer->replica;
    struct team *team = &replica->team;
    struct own_parts saved = stored_parts(scope, archive);
    if (!team_share_error(scope, team) || !replica_any(scope, replica, archive != NULL))
        return false;
    team_broadcast(scope, team, &saved, sizeof saved, 0);
    broadcast_state(scope, parts, team);
    replica_take_random_key(scope, replica);
    if (replica->sparse)
        hand_out_residuals(scope, replica, archive, saved.residuals ? saved.ranks : 0);
    if (replica->averaging && saved.replicas && saved.ranks == team->size)
        hand_out_replicas(scope, parts, archive);
    replica->are_apart = saved.are_apart;
    return !failed(scope);
}
