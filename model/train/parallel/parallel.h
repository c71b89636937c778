/* Training on several ranks. replica.c holds what a trainer then needs; team.c shares small things
 * among the ranks, buckets.c sums their gradients, sparse.c and averaging.c are the ways to send
 * less, and agreement.c makes sure that they run the same job. All ranks make the same calls. */
#ifndef SINGA_MODEL_PARALLEL_H
#define SINGA_MODEL_PARALLEL_H

#include "support.h"

#include <singa/comm.h>
#include <singa/train.h>

/* ---- team.c ---- */

enum { MOST_SUMS = 8 };

struct team {
    singa_comm *comm;
    bool is_lent; /* by the program, which closes it */
    int rank;
    int size;
    singa_scope *host;  /* for host memory, and for talking after an error */
    singa_tensor *sums; /* float64 [MOST_SUMS] */
};

/* Returns false if this process trains alone. Otherwise it must leave, even after an error. */
bool team_join(singa_scope *scope, struct team *team, const singa_recipe *recipe);
void team_leave(struct team *team);

/* Hands the host scope's error on, and unwinds it. */
void team_conclude(singa_scope *scope, struct team *team, singa_mark mark);

/* These do nothing once the scope has failed. */
void team_sum(singa_scope *scope, struct team *team, double *values, size_t count);
void team_broadcast(singa_scope *scope, struct team *team, void *data, size_t bytes, int root);
/* `all` gets each rank's bytes in turn. */
void team_gather(singa_scope *scope, struct team *team, void *all, void *own, size_t bytes);

/* If any rank's scope has failed, all get the error of the first such. Returns whether none has. */
bool team_share_error(singa_scope *scope, struct team *team);

/* ---- replica.c ---- */

/* A weight that is trained. The slots run from the model's last, whose gradient comes first. */
struct slot {
    const char *name;
    singa_tensor *weight;
    singa_tensor *gradient; /* its part of a bucket, in its layout */
    singa_tensor *residual; /* the same of the bucket's residual, if there is one */
};

/* A vector that the ranks sum. */
struct bucket {
    struct replica *replica;
    singa_tensor *values;
    singa_tensor *residual; /* what has not been sent yet, if gradients are sparse */
    singa_transfer *transfer;
    size_t first_slot;
    size_t end_slot;
};

struct replica {
    struct team team;
    const singa_recipe *recipe;
    const singa_module *model;
    singa_tensor *loss_scale; /* the optimizer's, or NULL */
    uint64_t random_key;      /* rank 0's */
    bool are_apart;           /* a step has been taken since the ranks' models were made one */

    struct slot *slots;
    size_t slot_count;
    struct bucket *buckets;
    size_t bucket_count;
    struct bucket denominator; /* of the mean loss */
    struct bucket tally;       /* the loss, then for each slot the ranks that have a gradient */
    float *tally_values;

    struct sparse *sparse;       /* NULL unless gradients are sparse */
    struct averaging *averaging; /* NULL unless weights are averaged */
};

/* NULL for a single process, and after an error. The trainer must have its optimizer. */
struct replica *replica_create(singa_scope *scope, singa_trainer *trainer);
void replica_destroy(struct replica *replica);

/* These take NULL, and then do nothing. */
void replica_begin_step(singa_scope *scope, struct replica *replica, int64_t step);
void replica_end_step(singa_scope *scope, struct replica *replica, int64_t step);
/* Gives all ranks one model: rank 0's buffers and, if weights are averaged, their mean. */
void replica_settle(singa_scope *scope, struct replica *replica);
/* Whether any rank says so. */
bool replica_any(singa_scope *scope, struct replica *replica, bool own);

void replica_take_random_key(singa_scope *scope, struct replica *replica);

/* The axes from the longest stride to the shortest. */
singa_axes stored_order(const singa_tensor *weight);
/* A view with the weight's shape and order of axes on a vector, and a vector on a dense weight. */
singa_tensor *shaped_like(singa_scope *scope, singa_tensor *vector, const singa_tensor *weight);
singa_tensor *as_stored(singa_scope *scope, singa_tensor *weight);

/* ---- buckets.c. All but the first two may be recorded ---- */

void buckets_create(singa_scope *scope, struct replica *replica);
void buckets_destroy(struct replica *replica);

/* Leaves the sum of every rank's `own` in the replica's denominator. */
void sum_denominators(singa_scope *scope, struct replica *replica, singa_tensor *own);
/* Gives each weight the sum of the ranks' gradients, unless weights are averaged instead. Returns
 * the sum of their losses. */
singa_tensor *sum_gradients(singa_scope *scope, struct replica *replica, singa_tensor *loss);

/* ---- sparse.c ---- */

struct sparse *sparse_create(singa_scope *scope, const struct replica *replica);
void sparse_destroy(struct sparse *sparse);
/* Replaces the bucket's values by the sum of what each rank chooses to send. */
void sparse_sum(singa_scope *scope, struct bucket *bucket);

/* ---- averaging.c ---- */

struct averaging *averaging_create(singa_scope *scope, struct replica *replica);
void averaging_destroy(struct averaging *averaging);
/* Gives all ranks the mean of that part of the weights, or of all parts. */
void average_for_step(singa_scope *scope, struct averaging *averaging, int64_t step);
void average_all(singa_scope *scope, struct averaging *averaging);

/* ---- agreement.c. Both fail on all ranks, and name the differences from rank 0 ---- */

void agree_on_training(singa_scope *scope, struct team *team, singa_trainer *trainer);
void agree_on_data(singa_scope *scope, struct team *team, const singa_dataset *data);

#endif
