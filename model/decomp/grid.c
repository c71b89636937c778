/* Cuts a sparse tensor into one box for each rank. A box touches few rows of the modes that are
 * cut, and holds all the entries of one position. */
#include "decomp.h"

#include <stdlib.h>

/* From each rank. They place a cut within a few percent of a part's nonzeros. */
enum { SAMPLES = 2048 };

struct sample {
    int64_t index;
    int64_t weight; /* its rank's count of entries */
};

struct axis {
    struct sample *samples; /* of all ranks, by rising index */
    int64_t distinct;       /* among them */
    int parts;
    int64_t *ends; /* the last index of each part but the last */
};

static int compare_samples(const void *first, const void *second)
{
    int64_t a = ((const struct sample *)first)->index;
    int64_t b = ((const struct sample *)second)->index;
    return (a > b) - (a < b);
}

static void sample_axis(singa_scope *scope, struct team *team, struct column column, int64_t count,
                        struct axis *axis)
{
    size_t total = (size_t)team->size * SAMPLES;
    struct sample *own = allocate(scope, SAMPLES, sizeof *own);
    axis->samples = allocate(scope, total, sizeof *own);
    axis->ends = allocate(scope, team->size, sizeof *axis->ends);
    axis->parts = 1;
    if (own && axis->samples) {
        for (int64_t draw = 0; draw < SAMPLES && count > 0; draw++) {
            int64_t entry = (draw * count + (int64_t)(scramble(draw) % count)) / SAMPLES;
            own[draw] = (struct sample){column_at(column, entry), count};
        }
        team_gather(scope, team, axis->samples, own, SAMPLES * sizeof *own);
        qsort(axis->samples, total, sizeof *own, compare_samples);
        for (size_t at = 0; at < total; at++)
            axis->distinct += at == 0 || axis->samples[at].index != axis->samples[at - 1].index;
    }
    free(own);
}

/* Each prime factor of the ranks cuts the axis whose parts have the most rows, since those rows
 * then need not travel. */
static void choose_parts(struct axis *axes, int order, int ranks)
{
    for (int prime = 2; ranks > 1;) {
        if (ranks % prime != 0) {
            prime++;
            continue;
        }
        struct axis *longest = axes;
        for (struct axis *axis = axes; axis < axes + order; axis++)
            if (axis->distinct * longest->parts > longest->distinct * axis->parts)
                longest = axis;
        longest->parts *= prime;
        ranks /= prime;
    }
}

static void place_cuts(struct axis *axis, int ranks)
{
    const struct sample *end = axis->samples + (size_t)ranks * SAMPLES;
    int64_t total = 0;
    for (const struct sample *sample = axis->samples; sample < end; sample++)
        total += sample->weight;
    int64_t passed = 0;
    int part = 0;
    for (const struct sample *sample = axis->samples; sample < end; sample++) {
        passed += sample->weight;
        while (part < axis->parts - 1 && passed >= total / axis->parts * (part + 1))
            axis->ends[part++] = sample->index;
    }
}

static int part_of(const struct axis *axis, int64_t index)
{
    int low = 0;
    int high = axis->parts - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (index <= axis->ends[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int32_t *choose_ranks(singa_scope *scope, struct team *team, const struct entries *entries)
{
    int order = entries->shape.rank;
    struct axis axes[MOST_MODES] = {0};
    for (int mode = 0; mode < order; mode++)
        sample_axis(scope, team, entries->columns[mode], entries->count, &axes[mode]);
    int32_t *ranks = allocate(scope, entries->count, sizeof *ranks);
    if (ranks)
        choose_parts(axes, order, team->size);
    for (int mode = 0; mode < order; mode++) {
        struct axis *axis = &axes[mode];
        if (ranks && axis->parts > 1) {
            place_cuts(axis, team->size);
            for (int64_t entry = 0; entry < entries->count; entry++)
                ranks[entry] = ranks[entry] * axis->parts +
                               part_of(axis, column_at(entries->columns[mode], entry));
        }
        free(axis->samples);
        free(axis->ends);
    }
    return ranks;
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
