/* Cuts a sparse tensor into one box for each rank. A box touches few rows of the modes that are
 * cut, and holds all the entries of one position. Each box is cut by its own quantiles, so that
 * modes that go together, such as a time and a serial number, leave no rank idle. */
#include "decomp.h"

#include <stdlib.h>

/* From each rank. They place a cut within a few percent of a part's nonzeros. */
enum { SAMPLES = 2048 };

struct sample {
    int64_t box;
    int64_t index;
    int64_t weight; /* its rank's count of entries */
};

struct grid {
    struct team *team;
    const struct entries *entries;
    int32_t *boxes;         /* of each entry, after the cuts so far */
    struct sample *samples; /* of all ranks, by rising box and index */
    struct sample *samples_end;
    int64_t *ends; /* [boxes, parts]: the last index of each part */
};

static int compare_samples(const void *first, const void *second)
{
    const struct sample *a = first;
    const struct sample *b = second;
    if (a->box != b->box)
        return a->box < b->box ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void take_samples(singa_scope *scope, struct grid *grid, int mode)
{
    int64_t count = grid->entries->count;
    struct sample *own = grid->samples + (size_t)grid->team->rank * SAMPLES;
    for (int64_t draw = 0; draw < SAMPLES; draw++) {
        own[draw] = (struct sample){0};
        if (count == 0)
            continue;
        int64_t entry = (draw * count + (int64_t)(scramble(draw) % count)) / SAMPLES;
        own[draw] = (struct sample){grid->boxes[entry],
                                    column_at(grid->entries->columns[mode], entry), count};
    }
    team_gather(scope, grid->team, grid->samples, own, SAMPLES * sizeof *own);
    qsort(grid->samples, grid->samples_end - grid->samples, sizeof *own, compare_samples);
}

/* Each prime factor of the ranks cuts the mode whose parts have the most rows, since those rows
 * then need not travel. */
static void choose_parts(singa_scope *scope, struct grid *grid, int *parts)
{
    int order = grid->entries->shape.rank;
    int64_t distinct[MOST_MODES] = {0};
    for (int mode = 0; mode < order; mode++) {
        take_samples(scope, grid, mode);
        for (const struct sample *sample = grid->samples; sample < grid->samples_end; sample++)
            distinct[mode] += sample == grid->samples || sample->index != sample[-1].index;
        parts[mode] = 1;
    }
    for (int prime = 2, ranks = grid->team->size; ranks > 1;) {
        if (ranks % prime != 0) {
            prime++;
            continue;
        }
        int longest = 0;
        for (int mode = 1; mode < order; mode++)
            if (distinct[mode] * parts[longest] > distinct[longest] * parts[mode])
                longest = mode;
        parts[longest] *= prime;
        ranks /= prime;
    }
}

/* Returns the first sample of the next box. */
static const struct sample *place_cuts(const struct grid *grid, const struct sample *first,
                                       int parts)
{
    int64_t total = 0;
    const struct sample *end = first;
    for (; end < grid->samples_end && end->box == first->box; end++)
        total += end->weight;
    int64_t passed = 0;
    int part = 0;
    for (const struct sample *sample = first; sample < end; sample++) {
        passed += sample->weight;
        while (part < parts && passed >= total / parts * (part + 1))
            grid->ends[first->box * parts + part++] = sample->index;
    }
    return end;
}

static int part_of(const int64_t *ends, int parts, int64_t index)
{
    int low = 0;
    int high = parts - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (index <= ends[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void cut_boxes(singa_scope *scope, struct grid *grid, int mode, int parts)
{
    take_samples(scope, grid, mode);
    if (failed(scope))
        return;
    for (const struct sample *first = grid->samples; first < grid->samples_end;)
        first = place_cuts(grid, first, parts);
    for (int64_t entry = 0; entry < grid->entries->count; entry++) {
        int32_t first_part = grid->boxes[entry] * parts;
        grid->boxes[entry] = first_part + part_of(grid->ends + first_part, parts,
                                                  column_at(grid->entries->columns[mode], entry));
    }
}

static int32_t *choose_ranks(singa_scope *scope, struct team *team, const struct entries *entries)
{
    size_t sample_count = (size_t)team->size * SAMPLES;
    struct grid grid = {.team = team, .entries = entries};
    grid.samples = allocate(scope, sample_count, sizeof *grid.samples);
    grid.ends = grid.samples ? allocate(scope, team->size, sizeof *grid.ends) : NULL;
    grid.boxes = grid.ends ? allocate(scope, entries->count, sizeof *grid.boxes) : NULL;
    if (grid.boxes) {
        grid.samples_end = grid.samples + sample_count;
        int parts[MOST_MODES] = {0};
        choose_parts(scope, &grid, parts);
        for (int mode = 0; mode < entries->shape.rank; mode++)
            if (parts[mode] > 1)
                cut_boxes(scope, &grid, mode, parts[mode]);
    }
    free(grid.ends);
    free(grid.samples);
    return grid.boxes;
}

void entries_distribute(singa_scope *scope, struct team *team, struct entries *entries)
{
    int32_t *ranks = choose_ranks(scope, team, entries);
    if (!ranks)
        return;
    struct post post = post_open(scope, team, ranks, entries->count);
    for (int mode = 0; mode < entries->shape.rank; mode++) {
        struct column *column = &entries->columns[mode];
        void *arrived = post_send(scope, &post, column->indices,
                                  column->is_wide ? sizeof(int64_t) : sizeof(int32_t));
        free(column->indices);
        column->indices = arrived;
    }
    double *values = post_send(scope, &post, entries->values, sizeof *values);
    free(entries->values);
    entries->values = values;
    entries->count = post.received_count;
    post_close(&post);
    free(ranks);
}
