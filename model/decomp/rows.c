/* The rows of a factor that a rank's nonzeros touch. No memory or time goes to any other. */
#include "decomp.h"

#include <stdlib.h>
#include <string.h>

/* Up to this many indices an entry, a table of all indices is about as small as a hash table. */
enum { TABLE_INDICES_AN_ENTRY = 4 };

static int compare_indices(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* ---- Numbering ---- */

static void number_by_table(singa_scope *scope, struct rows *rows, int32_t *column, int64_t count,
                            int64_t size)
{
    int32_t *places = allocate(scope, size, sizeof *places);
    if (!places)
        return;
    for (int64_t entry = 0; entry < count; entry++)
        places[column[entry]] = 1;
    for (int64_t index = 0; index < size; index++)
        rows->count += places[index];
    rows->indices = allocate(scope, rows->count, sizeof *rows->indices);
    int32_t place = 0;
    for (int64_t index = 0; rows->indices && index < size; index++)
        if (places[index]) {
            rows->indices[place] = index;
            places[index] = place++;
        }
    if (rows->count < size)
        for (int64_t entry = 0; entry < count; entry++)
            column[entry] = places[column[entry]];
    free(places);
}

/* A slot holds 0, or one more than a place in `indices`. */
struct index_set {
    int32_t *slots;
    size_t slot_count;
    const int64_t *indices;
};

static int32_t *slot_of(const struct index_set *set, int64_t index)
{
    size_t at = scramble(index) % set->slot_count;
    while (set->slots[at] && set->indices[set->slots[at] - 1] != index)
        at = at + 1 < set->slot_count ? at + 1 : 0;
    return &set->slots[at];
}

static void number_by_hashing(singa_scope *scope, struct rows *rows, struct column *column,
                              int64_t count)
{
    rows->indices = allocate(scope, count, sizeof *rows->indices);
    struct index_set set = {.slot_count = 2 * count + 1, .indices = rows->indices};
    set.slots = allocate(scope, set.slot_count, sizeof *set.slots);
    int32_t *places = allocate(scope, count, sizeof *places);
    if (rows->indices && set.slots && places) {
        for (int64_t entry = 0; entry < count; entry++) {
            int32_t *slot = slot_of(&set, column_at(*column, entry));
            if (!*slot) {
                rows->indices[rows->count++] = column_at(*column, entry);
                *slot = (int32_t)rows->count;
            }
        }
        qsort(rows->indices, rows->count, sizeof *rows->indices, compare_indices);
        memset(set.slots, 0, set.slot_count * sizeof *set.slots);
        for (int32_t place = 0; place < rows->count; place++)
            *slot_of(&set, rows->indices[place]) = place + 1;
        for (int64_t entry = 0; entry < count; entry++)
            places[entry] = *slot_of(&set, column_at(*column, entry)) - 1;
    }
    free(set.slots);
    free(column->indices);
    *column = (struct column){.indices = places};
}

void rows_from_column(singa_scope *scope, struct rows *rows, struct column *column, int64_t count,
                      int64_t size)
{
    if (!column->is_wide && size <= TABLE_INDICES_AN_ENTRY * count)
        number_by_table(scope, rows, column->indices, count, size);
    else
        number_by_hashing(scope, rows, column, count);
    rows->owned_count = rows->count;
}

/* ---- Owners ---- */

/* A rank's word that it needs a row. */
struct claim {
    int64_t index;
    int64_t arrival;
    int32_t rank;
};

static int compare_claims(const void *first, const void *second)
{
    const struct claim *a = first;
    const struct claim *b = second;
    int by_index = compare_indices(&a->index, &b->index);
    return by_index ? by_index : a->rank - b->rank;
}

/* A row goes to one of the ranks that need it, at random, which evens out the solves. */
static int32_t *settle_claims(singa_scope *scope, const struct post *post, const int64_t *indices)
{
    int64_t count = post->received_count;
    struct claim *claims = indices ? allocate(scope, count, sizeof *claims) : NULL;
    int32_t *owners = claims ? allocate(scope, count, sizeof *owners) : NULL;
    if (owners) {
        int64_t arrival = 0;
        for (int rank = 0; rank < post->team->size; rank++)
            for (int64_t left = post->received[rank]; left > 0; left--, arrival++)
                claims[arrival] = (struct claim){indices[arrival], arrival, rank};
        qsort(claims, count, sizeof *claims, compare_claims);
        for (int64_t first = 0, end; first < count; first = end) {
            end = first + 1;
            while (end < count && claims[end].index == claims[first].index)
                end++;
            uint64_t lot = scramble(scramble(claims[first].index)) % (end - first);
            for (int64_t at = first; at < end; at++)
                owners[claims[at].arrival] = claims[first + lot].rank;
        }
    }
    free(claims);
    return owners;
}

/* All claims to a row meet on one rank, so that none needs a table of the whole mode. */
static int32_t *find_owners(singa_scope *scope, struct team *team, const struct rows *rows)
{
    int32_t *judges = allocate(scope, rows->count, sizeof *judges);
    if (!judges)
        return NULL;
    for (int64_t row = 0; row < rows->count; row++)
        judges[row] = (int32_t)(scramble(rows->indices[row]) % team->size);
    struct post post = post_open(scope, team, judges, rows->count);
    int64_t *claimed = post_send(scope, &post, rows->indices, sizeof *claimed);
    int32_t *verdicts = settle_claims(scope, &post, claimed);
    int32_t *owners = post_reply(scope, &post, verdicts, sizeof *owners);
    free(verdicts);
    free(claimed);
    post_close(&post);
    free(judges);
    return owners;
}

/* `asked` has the rows that each rank needs of this one, and gets their local places. */
static void note_loans(singa_scope *scope, const struct post *post, struct rows *rows,
                       int64_t *asked)
{
    singa_mark mark = singa_scope_mark(scope);
    for (int rank = 0; rank < post->team->size; asked += post->received[rank++]) {
        int64_t count = post->received[rank];
        if (rank == post->team->rank || count == 0)
            continue;
        int64_t place = 0;
        for (int64_t at = 0; at < count; at++) {
            while (rows->indices[place] != asked[at])
                place++;
            asked[at] = place;
        }
        rows->peers[rank].lent =
            singa_retain(singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), asked));
    }
    singa_scope_unwind(scope, mark, NULL);
}

static void group_by_owner(const struct post *post, struct rows *rows, int64_t *grouped,
                           int32_t *places)
{
    int own_rank = post->team->rank;
    rows->owned_count = post->sent[own_rank];
    int64_t first = rows->owned_count;
    for (int rank = 0; rank < post->team->size; rank++)
        if (rank != own_rank) {
            rows->peers[rank].first_borrowed = first;
            first += post->sent[rank];
        }
    for (int64_t row = 0; row < rows->count; row++) {
        struct peer *owner = &rows->peers[post->destinations[row]];
        places[row] = (int32_t)(owner->first_borrowed + owner->borrowed_count++);
        grouped[places[row]] = rows->indices[row];
    }
    rows->peers[own_rank].borrowed_count = 0;
    free(rows->indices);
    rows->indices = grouped;
}

int32_t *rows_share(singa_scope *scope, struct team *team, struct rows *rows)
{
    int32_t *owners = find_owners(scope, team, rows);
    if (!owners)
        return NULL;
    struct post post = post_open(scope, team, owners, rows->count);
    int64_t *asked = post_send(scope, &post, rows->indices, sizeof *asked);
    rows->peers = allocate(scope, team->size, sizeof *rows->peers);
    int64_t *grouped = asked && rows->peers ? allocate(scope, rows->count, sizeof *grouped) : NULL;
    int32_t *places = grouped ? allocate(scope, rows->count, sizeof *places) : NULL;
    if (places) {
        group_by_owner(&post, rows, grouped, places);
        note_loans(scope, &post, rows, asked);
    } else {
        free(grouped);
    }
    free(asked);
    post_close(&post);
    free(owners);
    return places;
}

void rows_free(struct rows *rows, int ranks)
{
    for (int rank = 0; rows->peers && rank < ranks; rank++)
        singa_release(rows->peers[rank].lent);
    free(rows->peers);
    free(rows->indices);
}
