/* Text files as data sets, and tokens in an .npz. */
#include "../support/tap.h"
#include "files.h"

#include <singa/data.h>
#include <singa/extend.h>

#include <string.h>

enum { PERIOD = 200, FIRST_BYTE = 40, CONTEXT = 8, TEST_START = 180, WINDOWS = 21 };

static singa_scope *scope;

/* Within a period, each byte tells its own place. */
static blob counting_text(size_t size)
{
    blob text = random_blob(size, tap_random);
    for (size_t place = 0; place < size; place++)
        text.data[place] = FIRST_BYTE + place % PERIOD;
    return text;
}

static singa_dataset *open_text(const char *path, int64_t context)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.context = context;
    return singa_dataset_open(scope, path, &options);
}

/* Checks that each window of an epoch is a run of the text, and returns their number. */
static int read_starts(const singa_dataset *data, singa_dataset_split split, uint64_t seed,
                       int64_t epoch, int64_t starts[WINDOWS])
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = 4;
    options.seed = seed;
    options.shuffle = split == SINGA_SPLIT_TRAIN;
    singa_loader *loader = singa_loader_create(scope, data, split, &options);
    singa_loader_seek(scope, loader, (singa_loader_position){epoch, 0});
    int count = 0;
    for (int64_t step = 0; step < singa_loader_batches(loader); step++) {
        singa_batch batch = singa_loader_next(scope, loader);
        int64_t x[4][CONTEXT];
        int64_t y[4][CONTEXT];
        singa_read(scope, batch.samples, x, batch.size * sizeof *x);
        singa_read(scope, batch.targets, y, batch.size * sizeof *y);
        for (int row = 0; row < batch.size && CHECK_OK(scope) && CHECK(count < WINDOWS); row++) {
            starts[count++] = x[row][0] - FIRST_BYTE;
            for (int place = 0; place < CONTEXT; place++)
                CHECK(x[row][place] == x[row][0] + place && y[row][place] == x[row][place] + 1);
        }
    }
    singa_loader_destroy(loader);
    return count;
}

static void test_windows_tile_the_last_tenth(void)
{
    singa_dataset *data = open_text(write_file("a.txt", counting_text(PERIOD)), CONTEXT);
    const singa_dataset_info *info = singa_dataset_get_info(data);
    CHECK_CONTAINS(info->format, "text");
    CHECK(info->sample_dtype == SINGA_INT64 && info->target_dtype == SINGA_INT64);
    CHECK_EQUAL(info->classes, 256);
    for (int epoch = 0; epoch < 3; epoch++) {
        int64_t starts[WINDOWS] = {0};
        CHECK_EQUAL(read_starts(data, SINGA_SPLIT_TEST, epoch, epoch, starts), 2);
        CHECK(starts[0] == TEST_START && starts[1] == TEST_START + CONTEXT);
    }
    double moments[CONTEXT];
    singa_dataset_moments(scope, data, moments, moments, CONTEXT);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "text");
    singa_dataset_close(data);
}

static void training_windows_reach_every_start_and_no_test_byte(void)
{
    singa_dataset *data = open_text(write_file("a.txt", counting_text(PERIOD)), CONTEXT);
    int64_t starts[WINDOWS] = {0};
    bool seen[PERIOD] = {false};
    for (int epoch = 0; epoch < 100; epoch++) {
        CHECK_EQUAL(read_starts(data, SINGA_SPLIT_TRAIN, 0, epoch, starts), WINDOWS);
        for (int window = 0; window < WINDOWS; window++)
            seen[starts[window] % PERIOD] = true;
    }
    for (int start = 0; start < PERIOD; start++)
        CHECK_THAT(seen[start] == (start + CONTEXT < TEST_START), "start %d", start);

    int64_t again[WINDOWS] = {0};
    read_starts(data, SINGA_SPLIT_TRAIN, 0, 99, again);
    CHECK(memcmp(starts, again, sizeof starts) == 0);
    read_starts(data, SINGA_SPLIT_TRAIN, 1, 99, again);
    CHECK(memcmp(starts, again, sizeof starts) != 0);
    singa_dataset_close(data);
}

static void refuse(const char *path, blob content, int64_t context, const char *cause)
{
    CHECK(!open_text(write_file(path, content), context));
    CHECK_CONTAINS(singa_scope_error(scope), cause);
    singa_scope_clear_error(scope);
}

static void a_short_text_says_what_it_needs(void)
{
    refuse("a.txt", counting_text(89), 8,
           "a.txt: the text has 89 bytes, but a context of 8 needs 90");
    refuse("a.txt", BYTES(""), 0, "the text has 0 bytes, but a context of 128");
    refuse("a.txt", counting_text(90), -1, "the context must be");
    refuse("a.txt", counting_text(90), INT64_MAX, "the context must be");
    singa_dataset *data = open_text("a.txt", 8);
    CHECK_EQUAL(singa_dataset_get_info(data)->sizes[SINGA_SPLIT_TEST], 1);
    singa_dataset_close(data);
}

static void other_files_are_never_taken_for_text(void)
{
    blob text = counting_text(2000);
    blob array = npy_file("|u1", "(2000,)", text);
    blob zip = ZIP(ZIP_STORED, {"x.npy", array}, {"y.npy", array});
    refuse("cut", blob_of(zip.data, zip.size / 2), 8, "zip");
    zip.data[0] = 'Q';
    refuse("headless", zip, 8, "headless: it is binary");
    refuse("headless.npz", zip, 8, "not an IDX, .npy, .npz");
    refuse("page.npz", concatenate(BYTES("<html>"), text), 8, "a web page");
    refuse("one.npy", array, 8, "it is binary");
    refuse("text.gz", gzip_file(text), 8, "it is binary");
    refuse("late", concatenate(text, BYTES("\0")), 8, "it is binary");
    blob noise = random_blob(2000, tap_random);
    for (size_t place = 0; place < noise.size; place++)
        noise.data[place] |= 1;
    refuse("noise", noise, 8, "it is binary");
}

static void an_npz_of_tokens_keeps_its_rows(void)
{
    blob x = npy_file("<i8", "(2, 2)", ARRAY(int64_t, 9, 1, 2, 3));
    blob y = npy_file("<i8", "(2, 2)", ARRAY(int64_t, 1, 2, 3, 4));
    singa_dataset *data = open_text(write_file("a.npz", ZIP(0, {"x.npy", x}, {"y.npy", y})), 64);
    const singa_dataset_info *info = singa_dataset_get_info(data);
    CHECK(info->sample_dtype == SINGA_INT64 && info->target_dtype == SINGA_INT64);
    CHECK_CONTAINS(singa_format_shape(info->sample_shape).text, "[2]");
    CHECK_CONTAINS(singa_format_shape(info->target_shape).text, "[2]");
    CHECK(info->tokens == 10 && info->classes == 5);
    singa_dataset_close(data);
}

int main(void)
{
    scope = singa_scope_create("none");
    enter_scratch_folder();
    RUN(test_windows_tile_the_last_tenth);
    RUN(training_windows_reach_every_start_and_no_test_byte);
    RUN(a_short_text_says_what_it_needs);
    RUN(other_files_are_never_taken_for_text);
    RUN(an_npz_of_tokens_keeps_its_rows);
    singa_scope_destroy(scope);
    return tap_finish();
}
