/* The loader's workers and ranks, validation splits, and data that stays on the disk. */
#include "../support/tap.h"
#include "files.h"

#include <singa/data.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SAMPLES = 400, WIDTH = 3 };

static singa_scope *scope;

/* Sample i has the label i, and is made of i, i + 0.25 and i + 0.5, as float64 in the file. */
static const char *write_counting(int64_t count, int flags)
{
    blob x = random_blob(count * WIDTH * sizeof(double), tap_random);
    blob y = random_blob(count * sizeof(int32_t), tap_random);
    for (int64_t sample = 0; sample < count; sample++) {
        ((int32_t *)y.data)[sample] = (int32_t)sample;
        for (int place = 0; place < WIDTH; place++)
            ((double *)x.data)[sample * WIDTH + place] = (double)sample + place / 4.0;
    }
    char shapes[2][32];
    snprintf(shapes[0], sizeof shapes[0], "(%d, %d)", (int)count, WIDTH);
    snprintf(shapes[1], sizeof shapes[1], "(%d,)", (int)count);
    return write_file("a.npz", ZIP(flags, {"x.npy", npy_file("<f8", shapes[0], x)},
                                   {"y.npy", npy_file("<i4", shapes[1], y)}));
}

static singa_dataset *open_with(const char *path, double validation, int64_t memory_limit)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.validation = validation;
    options.seed = tap_random();
    options.memory_limit = memory_limit;
    options.context = 4;
    return singa_dataset_open(scope, path, &options);
}

/* Stores the next batch's labels, after checking that its samples belong to them. */
static singa_batch take(singa_loader *loader, int64_t *labels)
{
    singa_batch batch = singa_loader_next(scope, loader);
    float *x = calloc(batch.size * WIDTH + 1, sizeof *x);
    singa_read(scope, batch.samples, x, batch.size * WIDTH * sizeof *x);
    singa_read(scope, batch.targets, labels, batch.size * sizeof *labels);
    int64_t wrong = 0;
    for (int64_t row = 0; row < batch.size; row++)
        for (int place = 0; place < WIDTH; place++)
            wrong += x[row * WIDTH + place] != (double)labels[row] + place / 4.0;
    CHECK_EQUAL(wrong, 0);
    CHECK_OK(scope);
    free(x);
    return batch;
}

static int64_t take_split(const singa_dataset *data, singa_dataset_split split, bool shuffle,
                          int64_t *labels)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.shuffle = shuffle;
    options.batch_size = 1000;
    singa_loader *loader = singa_loader_create(scope, data, split, &options);
    int64_t count = 0;
    for (int64_t batch = 0; batch < singa_loader_batches(loader); batch++)
        count += take(loader, labels + count).size;
    singa_loader_destroy(loader);
    return count;
}

/* The plain loader reads memory with no workers. The ranks read the disk with some, and seek. */
static void ranks_with_workers_divide_the_plain_batches(void)
{
    enum { MOST_RANKS = 4 };
    for (int round = 0; round < 30; round++) {
        const char *path = write_counting(tap_random_between(1, 60), round % 2);
        singa_dataset *held = open_with(path, 0, 0);
        singa_dataset *streamed = open_with(path, 0, 1);
        CHECK(!singa_dataset_get_info(held)->streamed &&
              singa_dataset_get_info(streamed)->streamed);
        singa_loader_options options = SINGA_LOADER_DEFAULTS;
        options.batch_size = tap_random_between(1, 25);
        options.seed = tap_random();
        singa_loader *plain = singa_loader_create(scope, held, SINGA_SPLIT_TRAIN, &options);
        singa_loader *ranks[MOST_RANKS];
        options.ranks = (int)tap_random_between(1, MOST_RANKS);
        for (options.rank = 0; options.rank < options.ranks; options.rank++) {
            options.workers = (int)tap_random_between(0, 3);
            ranks[options.rank] = singa_loader_create(scope, streamed, SINGA_SPLIT_TRAIN, &options);
        }

        for (int step = 0; step < 20 && CHECK_OK(scope); step++) {
            if (step % 7 == 6) {
                int64_t last = singa_loader_batches(plain) - 1;
                singa_loader_position position = {tap_random_between(0, 3),
                                                  tap_random_between(0, last)};
                singa_loader_seek(scope, plain, position);
                for (int rank = 0; rank < options.ranks; rank++)
                    singa_loader_seek(scope, ranks[rank], position);
            }
            int64_t whole[MOST_SAMPLES] = {0};
            int64_t joined[MOST_SAMPLES] = {0};
            int64_t size = take(plain, whole).size;
            int64_t count = 0;
            for (int rank = 0; rank < options.ranks; rank++) {
                singa_batch share = take(ranks[rank], joined + count);
                CHECK_EQUAL(share.total, size);
                CHECK(share.size == size / options.ranks || share.size == size / options.ranks + 1);
                count += share.size;
            }
            CHECK(count == size && memcmp(whole, joined, sizeof whole) == 0);
        }
        for (int rank = 0; rank < options.ranks; rank++)
            singa_loader_destroy(ranks[rank]);
        singa_loader_destroy(plain);
        singa_dataset_close(streamed);
        singa_dataset_close(held);
    }
}

static void validation_takes_its_share_of_every_stretch(void)
{
    const char *path = write_counting(MOST_SAMPLES, ZIP_STORED);
    for (int round = 0; round < 100; round++) {
        double share = tap_random_real(0.01, 0.99);
        singa_dataset *data = open_with(path, share, 0);
        int64_t labels[2 * MOST_SAMPLES];
        int64_t held_out = take_split(data, SINGA_SPLIT_VALIDATION, false, labels);
        CHECK_EQUAL(held_out + take_split(data, SINGA_SPLIT_TRAIN, false, labels + held_out),
                    MOST_SAMPLES);
        CHECK_THAT((double)held_out > share * MOST_SAMPLES - 1.01, "too few for %g", share);
        int seen[MOST_SAMPLES] = {0};
        for (int64_t index = 0; index < MOST_SAMPLES && !tap_is_failing(); index++) {
            CHECK_EQUAL(++seen[labels[index]], 1);
            CHECK(index == 0 || index == held_out || labels[index] > labels[index - 1]);
            double surplus = (double)index - share * (double)labels[index];
            CHECK(index >= held_out || (surplus > -1.01 && surplus < 0.01));
        }
        singa_dataset_close(data);
    }
    CHECK(!open_with(path, 1, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "from 0 to below 1");
    CHECK(!open_with(path, 1e-9, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "leaves none for validation");
    CHECK(!open_with(write_counting(1, 0), 0.9999, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "of 1 training samples leaves none");
}

/* More samples than are shuffled as a list, in many pieces of the file. */
static void a_vast_set_is_shuffled_without_a_list(void)
{
    enum { COUNT = (1 << 20) + 12345, TENTHS = 10 };
    if (tap_is_quick()) {
        tap_skip("too slow for a quick run");
        return;
    }
    singa_dataset *data = open_with(write_counting(COUNT, ZIP_STORED), 0, 0);
    int64_t *labels = calloc(COUNT, sizeof *labels);
    bool *seen = calloc(COUNT, sizeof *seen);
    CHECK_EQUAL(take_split(data, SINGA_SPLIT_TRAIN, true, labels), COUNT);
    int64_t repeats = 0;
    double moves[TENTHS][TENTHS] = {0};
    for (int64_t index = 0; index < COUNT; index++) {
        repeats += seen[labels[index]];
        seen[labels[index]] = true;
        moves[index * TENTHS / COUNT][labels[index] * TENTHS / COUNT]++;
    }
    CHECK_EQUAL(repeats, 0);
    /* With 81 degrees of freedom it passes 160 about once in two million times. */
    double expected = (double)COUNT / TENTHS / TENTHS;
    double chi_squared = 0;
    for (int from = 0; from < TENTHS; from++)
        for (int to = 0; to < TENTHS; to++)
            chi_squared += (moves[from][to] - expected) * (moves[from][to] - expected) / expected;
    CHECK_THAT(chi_squared < 160, "chi-squared is %g", chi_squared);
    /* Worked out apart from the library, from the steps that docs/data.md gives. */
    CHECK(labels[0] == 476458 && labels[1] == 121511 && labels[COUNT - 1] == 195835);
    free(seen);
    free(labels);
    singa_dataset_close(data);
}

/* Each byte tells its own place. */
static const char *write_text(void)
{
    blob text = random_blob(200, tap_random);
    for (size_t place = 0; place < text.size; place++)
        text.data[place] = ' ' + place;
    return write_file("a.txt", text);
}

static void no_shift_trains_on_a_validation_byte(void)
{
    singa_dataset *data = open_with(write_text(), 0.25, 1);
    bool is_target[SINGA_SPLIT_VALIDATION + 1][UINT8_MAX + 1] = {0};
    for (int split = SINGA_SPLIT_TRAIN; split <= SINGA_SPLIT_VALIDATION; split++) {
        singa_loader *loader = singa_loader_create(scope, data, split, NULL);
        for (int epoch = 0; epoch < 60; epoch++) {
            singa_batch batch = singa_loader_next(scope, loader);
            int64_t targets[MOST_SAMPLES] = {0};
            singa_read(scope, batch.targets, targets, batch.size * 4 * sizeof *targets);
            for (int64_t index = 0; index < batch.size * 4; index++)
                is_target[split][targets[index]] = true;
        }
        singa_loader_destroy(loader);
    }
    CHECK_OK(scope);
    for (int place = 1; place < 180; place++) {
        CHECK_EQUAL(is_target[SINGA_SPLIT_TRAIN][' ' + place], place < 136);
        CHECK_EQUAL(is_target[SINGA_SPLIT_VALIDATION][' ' + place], place >= 136);
    }
    singa_dataset_close(data);
}

static void a_failed_read_is_reported_and_can_be_tried_again(void)
{
    singa_dataset *data = open_with(write_text(), 0, 1);
    CHECK_EQUAL(truncate("a.txt", 100), 0);
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = 20;
    options.shuffle = false;
    options.workers = 3;
    singa_loader *loader = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
    CHECK(singa_loader_next(scope, loader).samples);
    CHECK(!singa_loader_next(scope, loader).samples);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "has shrunk");
    CHECK_EQUAL(singa_loader_tell(loader).batch, 1);
    write_text();
    int64_t samples[20 * 4] = {0};
    singa_read(scope, singa_loader_next(scope, loader).samples, samples, sizeof samples);
    CHECK_OK(scope);
    CHECK_EQUAL(samples[79], ' ' + 159);
    singa_loader_destroy(loader);
    singa_dataset_close(data);
}

static void a_spill_with_nowhere_to_go_says_so(void)
{
    const char *path = write_counting(5, 0);
    setenv("TMPDIR", "absent", 1);
    CHECK(!open_with(path, 0, 1));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "cannot be kept in absent: No such file");
}

int main(void)
{
    scope = singa_scope_create("none");
    enter_scratch_folder();
    setenv("TMPDIR", ".", 1);
    RUN(ranks_with_workers_divide_the_plain_batches);
    RUN(validation_takes_its_share_of_every_stretch);
    RUN(a_vast_set_is_shuffled_without_a_list);
    RUN(no_shift_trains_on_a_validation_byte);
    RUN(a_failed_read_is_reported_and_can_be_tried_again);
    RUN(a_spill_with_nowhere_to_go_says_so);
    singa_scope_destroy(scope);
    return tap_finish();
}
