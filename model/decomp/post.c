/* Host arrays among the ranks: sums, and items that each go to one rank. */
#include "decomp.h"

#include <stdlib.h>
#include <string.h>

void sum_over_ranks(singa_scope *scope, struct team *team, singa_dtype dtype, void *values,
                    int64_t count)
{
    if (team->size == 1 || failed(scope))
        return;
    singa_mark mark = singa_scope_mark(team->host);
    singa_tensor *sums = singa_tensor_from(team->host, dtype, SINGA_SHAPE(count), values);
    singa_comm_all_reduce(team->host, team->comm, sums, SINGA_REDUCE_SUM, NULL);
    singa_read(team->host, sums, values, count * singa_dtype_size(dtype));
    team_conclude(scope, team, mark);
}

struct post post_open(singa_scope *scope, struct team *team, const int32_t *destinations,
                      int64_t count)
{
    struct post post = {.team = team, .destinations = destinations, .count = count};
    post.sent = allocate(scope, team->size, sizeof(int64_t));
    post.received = allocate(scope, team->size, sizeof(int64_t));
    if (!post.sent || !post.received)
        return post;
    for (int64_t item = 0; item < count; item++)
        post.sent[destinations[item]]++;

    singa_scope *host = team->host;
    singa_mark mark = singa_scope_mark(host);
    singa_tensor *sent = singa_tensor_from(host, SINGA_INT64, SINGA_SHAPE(team->size), post.sent);
    singa_tensor *received = singa_empty_like(host, sent);
    singa_comm_all_to_all(host, team->comm, received, sent, NULL);
    singa_read(host, received, post.received, team->size * sizeof(int64_t));
    team_conclude(scope, team, mark);
    for (int rank = 0; rank < team->size; rank++)
        post.received_count += post.received[rank];
    return post;
}

void post_close(struct post *post)
{
    free(post->sent);
    free(post->received);
}

static int64_t sum_before(const int64_t *counts, int rank)
{
    int64_t sum = 0;
    while (rank-- > 0)
        sum += counts[rank];
    return sum;
}

/* Both arrays are grouped by rank. One pair of ranks talks at a time, which bounds the copies. */
static char *swap(singa_scope *scope, struct team *team, const char *items, size_t item_size,
                  const int64_t *sent, const int64_t *received)
{
    char *arrived = allocate(scope, sum_before(received, team->size), item_size);
    if (!arrived)
        return NULL;
    singa_scope *host = team->host;
    memcpy(arrived + sum_before(received, team->rank) * item_size,
           items + sum_before(sent, team->rank) * item_size, sent[team->rank] * item_size);
    for (int step = 1; step < team->size && !failed(scope); step++) {
        int to = (team->rank + step) % team->size;
        int from = (team->rank + team->size - step) % team->size;
        singa_mark mark = singa_scope_mark(host);
        singa_tensor *parcel =
            singa_tensor_from(host, SINGA_UINT8, SINGA_SHAPE(sent[to], (int64_t)item_size),
                              items + sum_before(sent, to) * item_size);
        singa_transfer *sending;
        singa_message message = {0};
        singa_comm_send(host, team->comm, parcel, NULL, to, &sending);
        singa_comm_receive(host, team->comm, &message, from, NULL);
        singa_transfer_wait(host, sending);
        singa_read(host, message.tensor, arrived + sum_before(received, from) * item_size,
                   received[from] * item_size);
        team_conclude(scope, team, mark);
        singa_scope_trim(host);
    }
    if (!failed(scope))
        return arrived;
    free(arrived);
    return NULL;
}

/* A copy of the items, either grouped by destination or back in the caller's order. */
static char *reorder(singa_scope *scope, const struct post *post, const char *items,
                     size_t item_size, bool groups)
{
    int64_t *next = allocate(scope, post->team->size, sizeof *next);
    char *copy = next && items ? allocate(scope, post->count, item_size) : NULL;
    for (int rank = 1; copy && rank < post->team->size; rank++)
        next[rank] = next[rank - 1] + post->sent[rank - 1];
    for (int64_t item = 0; copy && item < post->count; item++) {
        int64_t place = next[post->destinations[item]]++;
        memcpy(copy + (groups ? place : item) * item_size,
               items + (groups ? item : place) * item_size, item_size);
    }
    free(next);
    return copy;
}

void *post_send(singa_scope *scope, const struct post *post, const void *items, size_t item_size)
{
    char *grouped = reorder(scope, post, post->count ? items : "", item_size, true);
    char *arrived =
        grouped ? swap(scope, post->team, grouped, item_size, post->sent, post->received) : NULL;
    free(grouped);
    return arrived;
}

void *post_reply(singa_scope *scope, const struct post *post, const void *items, size_t item_size)
{
    if (failed(scope) || !items)
        return NULL;
    char *grouped = swap(scope, post->team, items, item_size, post->received, post->sent);
    char *replies = reorder(scope, post, grouped, item_size, false);
    free(grouped);
    return replies;
}
