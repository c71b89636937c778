/* Sums gradients over the ranks, in buckets that leave while the backward pass goes on. */
#include "autograd/node.h"
#include "optim/optim.h"
#include "parallel.h"

#include <singa/plugin.h>
#include <stdlib.h>
#include <sys/param.h>

/* Several buckets let most of the sending overlap, while each is long enough to hide its latency,
 * and the last short enough to wait for. */
enum { WANTED_BUCKETS = 8, SMALLEST_BUCKET = 256 << 10, LARGEST_BUCKET = 16 << 20 };

/* ---- The layout ---- */

static singa_dtype dtype_sent(singa_scope *scope, const struct replica *replica, size_t slot)
{
    singa_dtype dtype = transfer_dtype(scope, replica->recipe);
    if (dtype != SINGA_FLOAT32 || sends_sparse_gradients(replica->recipe))
        return dtype;
    return singa_tensor_dtype(replica->slots[slot].weight);
}

/* Aligned, so that a kernel can write a gradient there as it would to a tensor of its own. */
static int64_t padded_count(const singa_tensor *weight, singa_dtype dtype)
{
    int64_t unit = (int64_t)(SINGA_ALIGNMENT / singa_dtype_size(dtype));
    return (singa_tensor_count(weight) + unit - 1) / unit * unit;
}

static int64_t wanted_bytes(singa_scope *scope, const struct replica *replica)
{
    int64_t bytes = 0;
    for (size_t slot = 0; slot < replica->slot_count; slot++)
        bytes += singa_tensor_count(replica->slots[slot].weight) *
                 (int64_t)singa_dtype_size(dtype_sent(scope, replica, slot));
    return MIN(MAX(bytes / WANTED_BUCKETS, SMALLEST_BUCKET), LARGEST_BUCKET);
}

static singa_tensor *place_of(singa_scope *scope, singa_tensor *vector, int64_t start,
                              const singa_tensor *weight)
{
    if (!vector)
        return NULL;
    singa_tensor *part =
        singa_slice(scope, vector, 0, start, start + singa_tensor_count(weight), 1);
    return singa_retain(shaped_like(scope, part, weight));
}

static struct bucket bucket_of(struct replica *replica, singa_tensor *values)
{
    return (struct bucket){.replica = replica, .values = singa_retain(values)};
}

/* MPI pins each page that another rank of the host reads, so a long bucket gets whole huge ones. */
static singa_tensor *bucket_values(singa_scope *scope, singa_dtype dtype, int64_t count)
{
    const int64_t huge_page_bytes = 2 << 20;
    int64_t page = huge_page_bytes / (int64_t)singa_dtype_size(dtype);
    int64_t room = count < page / 2 ? count : (count + page - 1) / page * page;
    return singa_slice(scope, singa_zeros(scope, dtype, SINGA_SHAPE(room)), 0, 0, count, 1);
}

/* Returns the first slot that is left. */
static size_t add_bucket(singa_scope *scope, struct replica *replica, size_t first, int64_t bytes)
{
    singa_dtype dtype = dtype_sent(scope, replica, first);
    int64_t count = 0;
    size_t end = first;
    while (end < replica->slot_count && dtype_sent(scope, replica, end) == dtype &&
           count * (int64_t)singa_dtype_size(dtype) < bytes)
        count += padded_count(replica->slots[end++].weight, dtype);

    struct bucket *bucket = &replica->buckets[replica->bucket_count++];
    *bucket = bucket_of(replica, bucket_values(scope, dtype, count));
    bucket->first_slot = first;
    bucket->end_slot = end;
    if (sends_sparse_gradients(replica->recipe))
        bucket->residual = singa_retain(singa_full_like(scope, bucket->values, 0));
    int64_t start = 0;
    for (struct slot *slot = replica->slots + first; slot < replica->slots + end; slot++) {
        slot->gradient = place_of(scope, bucket->values, start, slot->weight);
        slot->residual = place_of(scope, bucket->residual, start, slot->weight);
        start += padded_count(slot->weight, dtype);
    }
    return end;
}

void buckets_create(singa_scope *scope, struct replica *replica)
{
    singa_mark mark = singa_scope_mark(scope);
    int64_t tallied = 1 + (int64_t)replica->slot_count;
    replica->denominator =
        bucket_of(replica, singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE));
    replica->tally = bucket_of(replica, singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(tallied)));
    replica->tally_values = allocate(scope, tallied, sizeof *replica->tally_values);
    replica->buckets = allocate(scope, replica->slot_count, sizeof *replica->buckets);
    if (replica->buckets && replica->recipe->average_every == 0) {
        int64_t bytes = wanted_bytes(scope, replica);
        for (size_t slot = 0; slot < replica->slot_count && !failed(scope);)
            slot = add_bucket(scope, replica, slot, bytes);
    }
    singa_scope_unwind(scope, mark, NULL);
}

void buckets_destroy(struct replica *replica)
{
    for (size_t index = 0; index < replica->slot_count; index++) {
        singa_release(replica->slots[index].gradient);
        singa_release(replica->slots[index].residual);
    }
    for (size_t index = 0; index < replica->bucket_count; index++) {
        singa_release(replica->buckets[index].values);
        singa_release(replica->buckets[index].residual);
    }
    singa_release(replica->denominator.values);
    singa_release(replica->tally.values);
    free(replica->tally_values);
    free(replica->buckets);
}

/* ---- Hooks ---- */

static void start_sum(singa_scope *scope, void *user)
{
    struct bucket *bucket = user;
    if (!bucket->residual)
        singa_comm_all_reduce(scope, bucket->replica->team.comm, bucket->values, SINGA_REDUCE_SUM,
                              &bucket->transfer);
}

static void advance_sum(singa_scope *scope, void *user)
{
    (void)scope;
    const struct bucket *bucket = user;
    singa_transfer_test(bucket->transfer);
}

static void finish_sum(singa_scope *scope, void *user)
{
    struct bucket *bucket = user;
    if (bucket->residual)
        sparse_sum(scope, bucket);
    else
        singa_transfer_wait(scope, bucket->transfer);
    bucket->transfer = NULL;
}

static void start(singa_scope *scope, struct bucket *bucket)
{
    singa_hook hook = {sizeof hook, start_sum, advance_sum, bucket, .early = true};
    singa_run_hook(scope, &hook, bucket->values);
}

static void finish(singa_scope *scope, struct bucket *bucket)
{
    singa_hook hook = {.size = sizeof hook, .run = finish_sum, .user = bucket};
    singa_run_hook(scope, &hook, bucket->values);
}

/* ---- A step ---- */

void sum_denominators(singa_scope *scope, struct replica *replica, singa_tensor *own)
{
    singa_assign(scope, replica->denominator.values, singa_detach(scope, own));
    start(scope, &replica->denominator);
    finish(scope, &replica->denominator);
}

static void start_tally(singa_scope *scope, struct replica *replica, singa_tensor *loss)
{
    singa_tensor *tally = replica->tally.values;
    for (size_t index = 0; index < replica->slot_count; index++)
        replica->tally_values[1 + index] = singa_grad(replica->slots[index].weight) ? 1 : 0;
    singa_assign(
        scope, tally,
        singa_tensor_from(scope, SINGA_FLOAT32, singa_tensor_shape(tally), replica->tally_values));
    singa_assign(scope, singa_select(scope, tally, 0, 0), loss);
    start(scope, &replica->tally);
}

/* A weight without a gradient on any rank is not updated, as in one process. Whatever can be
 * recorded has the same gradients on every rank with samples, so then this rank's stand for all. */
static void finish_tally(singa_scope *scope, struct replica *replica)
{
    finish(scope, &replica->tally);
    if (!singa_scope_is_recording(scope))
        singa_read(scope, replica->tally.values, replica->tally_values,
                   (1 + replica->slot_count) * sizeof *replica->tally_values);
}

static void send_bucket(singa_scope *scope, struct replica *replica, struct bucket *bucket)
{
    for (size_t index = bucket->first_slot; index < bucket->end_slot; index++) {
        const struct slot *slot = &replica->slots[index];
        singa_tensor *gradient = singa_grad(slot->weight);
        singa_assign(scope, slot->gradient, gradient ? gradient : singa_scalar(scope, 0));
        singa_set_grad(scope, slot->weight, NULL);
    }
    start(scope, bucket);
}

/* singa_set_grad would copy them. */
static void receive_bucket(singa_scope *scope, struct replica *replica, struct bucket *bucket)
{
    finish(scope, bucket);
    for (size_t index = bucket->first_slot; index < bucket->end_slot; index++) {
        const struct slot *slot = &replica->slots[index];
        struct port *port = port_of(slot->weight);
        if (port && replica->tally_values[1 + index] > 0)
            replace_tensor(&port->node->leaf_gradient,
                           singa_cast(scope, slot->gradient, singa_tensor_dtype(slot->weight)));
    }
}

singa_tensor *sum_gradients(singa_scope *scope, struct replica *replica, singa_tensor *loss)
{
    singa_mark mark = singa_scope_mark(scope);
    start_tally(scope, replica, loss);
    for (size_t index = 0; index < replica->bucket_count; index++)
        send_bucket(scope, replica, &replica->buckets[index]);
    finish_tally(scope, replica);
    for (size_t index = 0; index < replica->bucket_count; index++)
        receive_bucket(scope, replica, &replica->buckets[index]);
    return singa_scope_unwind(scope, mark, singa_select(scope, replica->tally.values, 0, 0));
}
