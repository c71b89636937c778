/* Factor rows on their way between the ranks. */
#include "decomp.h"

#include <stdlib.h>

/* ---- In each update: only between ranks that need the same row ---- */

static singa_tensor *receive(singa_scope *scope, const struct team *team, int source)
{
    singa_message message = {0};
    singa_comm_receive(scope, team->comm, &message, source, NULL);
    return message.tensor;
}

static singa_tensor *borrowed_rows(singa_scope *scope, singa_tensor *matrix,
                                   const struct peer *peer)
{
    return row_range(scope, matrix, peer->first_borrowed, peer->borrowed_count);
}

void add_to_rows(singa_scope *scope, singa_tensor *matrix, singa_tensor *places,
                 singa_tensor *addends)
{
    singa_scatter_parameters parameters = {.axis = 0, .accumulate = true};
    singa_tensor *index =
        singa_expand(scope, singa_unsqueeze(scope, places, 1), singa_tensor_shape(addends));
    singa_tensor *inputs[] = {matrix, index, addends};
    singa_apply(scope, &(singa_call){.size = sizeof(singa_call),
                                     .op = SINGA_OP_SCATTER,
                                     .parameters = &parameters,
                                     .parameter_size = sizeof parameters,
                                     .input_count = COUNT_OF(inputs),
                                     .output_count = 1,
                                     .inputs = inputs,
                                     .outputs = &matrix});
}

static void finish_sending(singa_scope *scope, const struct team *team, singa_transfer **sendings)
{
    for (int rank = 0; rank < team->size; rank++)
        singa_transfer_wait(scope, sendings[rank]);
    free(sendings);
}

/* Parts are added in the order of the ranks, so a run repeats to the bit. */
void rows_reduce(singa_scope *scope, struct team *team, const struct rows *rows,
                 singa_tensor *matrix)
{
    singa_transfer **sendings = rows->peers ? allocate(scope, team->size, sizeof *sendings) : NULL;
    if (!sendings)
        return;
    singa_mark mark = singa_scope_mark(scope);
    for (int rank = 0; rank < team->size; rank++)
        if (rows->peers[rank].borrowed_count)
            singa_comm_send(scope, team->comm, borrowed_rows(scope, matrix, &rows->peers[rank]),
                            NULL, rank, &sendings[rank]);
    singa_tensor *owned = row_range(scope, matrix, 0, rows->owned_count);
    for (int rank = 0; rank < team->size; rank++)
        if (rows->peers[rank].lent)
            add_to_rows(scope, owned, rows->peers[rank].lent, receive(scope, team, rank));
    finish_sending(scope, team, sendings);
    singa_scope_unwind(scope, mark, NULL);
}

void rows_spread(singa_scope *scope, struct team *team, const struct rows *rows,
                 singa_tensor *matrix)
{
    singa_transfer **sendings = rows->peers ? allocate(scope, team->size, sizeof *sendings) : NULL;
    if (!sendings)
        return;
    singa_mark mark = singa_scope_mark(scope);
    for (int rank = 0; rank < team->size; rank++)
        if (rows->peers[rank].lent)
            singa_comm_send(scope, team->comm,
                            singa_index_select(scope, matrix, 0, rows->peers[rank].lent), NULL,
                            rank, &sendings[rank]);
    for (int rank = 0; rank < team->size; rank++)
        if (rows->peers[rank].borrowed_count)
            singa_assign(scope, borrowed_rows(scope, matrix, &rows->peers[rank]),
                         receive(scope, team, rank));
    finish_sending(scope, team, sendings);
    singa_scope_unwind(scope, mark, NULL);
}

/* ---- For results and checkpoints: whole factors on rank 0 ---- */

/* Each rank's tensor in turn on rank 0, and no rows elsewhere. */
static singa_tensor *concatenate(singa_scope *scope, const struct team *team, singa_tensor *own)
{
    if (team->rank > 0) {
        singa_comm_send(scope, team->comm, own, NULL, 0, NULL);
        return row_range(scope, own, 0, 0);
    }
    singa_tensor **parts = allocate(scope, team->size, sizeof *parts);
    if (!parts)
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    for (int rank = 0; rank < team->size; rank++)
        parts[rank] = rank == 0 ? own : receive(scope, team, rank);
    singa_tensor *all = singa_concat(scope, parts, team->size, 0);
    free(parts);
    return singa_scope_unwind(scope, mark, all);
}

struct whole rows_gather(singa_scope *scope, struct team *team, const struct rows *rows,
                         singa_tensor *matrix)
{
    struct whole whole = {
        .matrix = row_range(scope, matrix, 0, rows->owned_count),
        .indices =
            singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(rows->owned_count), rows->indices),
    };
    if (team->size == 1)
        return whole;
    whole.indices =
        singa_sort(scope, concatenate(scope, team, whole.indices), 0, false, &whole.arrivals);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *all = concatenate(scope, team, whole.matrix);
    whole.matrix =
        singa_scope_unwind(scope, mark, singa_index_select(scope, all, 0, whole.arrivals));
    return whole;
}

void rows_scatter(singa_scope *scope, struct team *team, const struct rows *rows,
                  struct whole whole, singa_tensor *matrix)
{
    int64_t *counts = team->size > 1 ? allocate(scope, team->size, sizeof *counts) : NULL;
    if (!counts)
        return;
    counts[team->rank] = rows->owned_count;
    sum_over_ranks(scope, team, SINGA_INT64, counts, team->size);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *owned = row_range(scope, matrix, 0, rows->owned_count);
    if (team->rank == 0) {
        singa_tensor *places = NULL;
        singa_sort(scope, whole.arrivals, 0, false, &places);
        singa_tensor *all = singa_index_select(scope, whole.matrix, 0, places);
        singa_assign(scope, owned, row_range(scope, all, 0, counts[0]));
        int64_t first = counts[0];
        for (int rank = 1; rank < team->size; first += counts[rank++])
            singa_comm_send(scope, team->comm, row_range(scope, all, first, counts[rank]), NULL,
                            rank, NULL);
    } else {
        singa_assign(scope, owned, receive(scope, team, 0));
    }
    singa_scope_unwind(scope, mark, NULL);
    free(counts);
    rows_spread(scope, team, rows, matrix);
}
