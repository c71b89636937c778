/* Holding out a share of the training samples. They are cut into runs of 1 / share, and the seed
 * picks one sample of each. That takes no memory, keeps the stored order, and gives each class its
 * share when the samples are sorted by class. */
#include "dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The share is rounded to parts of this, so that all else is exact. */
enum { WHOLE = 1000000 };

static int64_t parts_held_out(const singa_dataset *dataset)
{
    return MIN(llround(dataset->options.validation * WHOLE), WHOLE - 1);
}

static int64_t start_of_run(int64_t run, int64_t parts)
{
    return (run * WHOLE + parts - 1) / parts;
}

static int64_t pick_of_run(const singa_dataset *dataset, int64_t run)
{
    int64_t parts = parts_held_out(dataset);
    int64_t start = start_of_run(run, parts);
    uint64_t state = random_derive(~dataset->options.seed, run);
    return start + (int64_t)random_below(&state, start_of_run(run + 1, parts) - start);
}

bool dataset_holds_out(const singa_dataset *dataset, int64_t index)
{
    if (dataset->options.validation == 0)
        return false;
    int64_t parts = parts_held_out(dataset);
    return parts > 0 && pick_of_run(dataset, index * parts / WHOLE) == index;
}

static int64_t count_held_out(const singa_dataset *dataset, int64_t stored)
{
    int64_t parts = parts_held_out(dataset);
    if (dataset->validation_tail > 0 || parts == 0)
        return dataset->validation_tail;
    int64_t whole_runs = stored * parts / WHOLE;
    return whole_runs + (pick_of_run(dataset, whole_runs) < stored);
}

/* Or else a run that is resumed without a damaged image would be scored on what it has learnt. */
void dataset_leave_out(singa_scope *scope, singa_dataset *dataset, singa_dataset_split split,
                       int64_t stored, int64_t *kept, int64_t kept_count)
{
    int64_t held_out = split == SINGA_SPLIT_TRAIN ? count_held_out(dataset, stored) : 0;
    dataset->info.left_out[split] = stored - kept_count;
    if (held_out == 0 || kept_count == stored)
        return;
    int64_t *tail = allocate_zeroed(scope, held_out, sizeof *tail);
    if (!tail)
        return;
    int64_t tail_count = 0;
    for (int64_t place = 0; place < kept_count; place++) {
        if (dataset_holds_out(dataset, kept[place]))
            tail[tail_count++] = kept[place];
        else
            kept[place - tail_count] = kept[place];
    }
    memcpy(kept + kept_count - tail_count, tail, tail_count * sizeof *tail);
    free(tail);
    if (tail_count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "none of the images for validation can be read");
    dataset->validation_tail = tail_count;
    dataset->info.left_out[SINGA_SPLIT_VALIDATION] = held_out - tail_count;
    dataset->info.left_out[SINGA_SPLIT_TRAIN] -= held_out - tail_count;
}

void dataset_count_splits(singa_scope *scope, singa_dataset *dataset)
{
    int64_t stored = dataset->sources[SINGA_SPLIT_TRAIN].count;
    int64_t held_out = count_held_out(dataset, stored);
    if (stored > 0 && dataset->options.validation > 0 && (held_out == 0 || held_out == stored))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "holding out %g of %" PRId64 " training samples leaves none for %s",
                   dataset->options.validation, stored, held_out ? "training" : "validation");
    dataset->info.sizes[SINGA_SPLIT_TRAIN] = stored - held_out;
    dataset->info.sizes[SINGA_SPLIT_VALIDATION] = held_out;
    dataset->info.sizes[SINGA_SPLIT_TEST] = dataset->sources[SINGA_SPLIT_TEST].count;
}

int64_t dataset_locate(const singa_dataset *dataset, singa_dataset_split split, int64_t index)
{
    const int64_t *sizes = dataset->info.sizes;
    if (split == SINGA_SPLIT_TEST || sizes[SINGA_SPLIT_VALIDATION] == 0)
        return index;
    if (dataset->validation_tail > 0)
        return split == SINGA_SPLIT_TRAIN ? index : sizes[SINGA_SPLIT_TRAIN] + index;
    if (split == SINGA_SPLIT_VALIDATION)
        return pick_of_run(dataset, index);

    /* Each earlier run has given up one sample, and this one may have too. */
    int64_t parts = parts_held_out(dataset);
    int64_t run = index * parts / (WHOLE - parts);
    return index + run + (index + run >= pick_of_run(dataset, run));
}
