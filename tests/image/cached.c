/* Data sets on a pool serve the very samples that they serve without one. */
#include "config.h"

#include "../support/warnings.h"
#include "writers.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 64, EPOCHS = 3, KIB = 1024 };

static singa_dataset_options options;
static singa_pool *pool;

static bool begin(int64_t byte_size, int64_t quota)
{
    singa_scope_reset(scope);
    singa_pool_close(pool);
    enter_scratch_folder();
    CHECK(mkdir("data", 0777) == 0 && mkdir("data/a", 0777) == 0 && mkdir("data/b", 0777) == 0);
    options = SINGA_DATASET_DEFAULTS;
    warnings[0] = '\0';
    singa_pool_create_options making = SINGA_POOL_CREATE_DEFAULTS;
    making.byte_size = byte_size;
    making.cache_quota = quota;
    pool = singa_pool_create(scope, "pool", &making);
#ifdef HAVE_POOL
    return CHECK_OK(scope);
#else
    singa_scope_reset(scope);
    tap_skip("this build has no pool");
    return false;
#endif
}

static void put(int index, blob file)
{
    char path[32];
    snprintf(path, sizeof path, "data/%c/%02d.jpg", "ab"[index % 2], index);
    write_file(path, file);
}

static singa_pool_usage usage(void)
{
    singa_pool_usage measured = {.size = sizeof measured};
    singa_pool_get_usage(scope, pool, &measured);
    return measured;
}

static blob bytes_of(singa_tensor *tensor)
{
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    return (blob){singa_tensor_data(scope, tensor), tensor ? bytes : 0};
}

/* Some epochs with and without the pool, side by side. Returns whether the epochs differ. */
static bool check_epochs(const char *path, uint64_t seed)
{
    singa_loader_options loading = SINGA_LOADER_DEFAULTS;
    loading.batch_size = MOST_FILES;
    loading.shuffle = false;
    loading.seed = seed;
    singa_dataset *sets[2];
    singa_loader *loaders[2];
    for (int side = 0; side < 2; side++) {
        options.pool = side ? pool : NULL;
        loading.workers = 2 * side;
        sets[side] = singa_dataset_open(scope, path, &options);
        loaders[side] = singa_loader_create(scope, sets[side], SINGA_SPLIT_TRAIN, &loading);
    }
    blob first = {0};
    bool varies = false;
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        singa_batch plain = singa_loader_next(scope, loaders[0]);
        singa_batch cached = singa_loader_next(scope, loaders[1]);
        if (!CHECK_OK(scope))
            break;
        blob samples = bytes_of(cached.samples);
        CHECK_THAT(blobs_equal(bytes_of(plain.samples), samples) &&
                       blobs_equal(bytes_of(plain.targets), bytes_of(cached.targets)),
                   "epoch %d differs under \"%s\"", epoch,
                   options.training_transform ? options.training_transform : "");
        first = epoch == 0 ? blob_of(samples.data, samples.size) : first;
        varies |= !blobs_equal(first, samples);
    }
    for (int side = 0; side < 2; side++) {
        singa_loader_destroy(loaders[side]);
        singa_dataset_close(sets[side]);
    }
    return varies;
}

static void put_photographs(void)
{
    for (int index = 0; index < 4; index++) {
        int64_t channels = index == 1 ? 1 : 3;
        /* The first is large enough for the decoder to reduce it. */
        planes image = noise(channels, index == 0 ? 523 : tap_random_between(64, 110),
                             index == 0 ? 150 : tap_random_between(64, 110));
        blob exif = exif_data((int)tap_random_between(1, 8), false);
        put(index, index == 3 ? plain_png(image) : jpeg_with_exif(jpeg_file(image, 0), exif));
    }
}

/* One pool serves them all, so an entry under too vague a name would be served wrongly. */
static void every_transform_gives_the_same_bits_cold_and_warm(void)
{
    static const struct {
        const char *steps;
        bool is_random;
    } rows[] = {
        {"resize:20 center-crop:16", false},
        {"resize:20,bicubic center-crop:16", false},
        {"center-crop:60 resize:16x16", false},
        {"resize:20 random-crop:16 mirror", true},
        {"mirror resize:20 center-crop:16", true},
        {"resize:20 mirror center-crop:16", true},
        {"random-resized-crop:16 mirror", true},
        {"random-crop:16", true},
        {"resize:12 pad:3 random-crop:16 erase", true},
        {"resize:40 random-resized-crop:16", true},
    };
    if (!begin(8 << 20, -1))
        return;
    put_photographs();
    for (size_t row = 0; row < COUNT_OF(rows); row += tap_is_quick() ? 3 : 1) {
        options.transform = "resize:16x16";
        options.training_transform = rows[row].steps;
        options.channels = row % 4 == 3 ? 1 : 3;
        uint64_t seed = tap_random();
        CHECK_EQUAL(check_epochs("data", seed), rows[row].is_random);
        singa_pool_usage cold = usage();
        check_epochs("data", seed);
        CHECK(usage().hits[0] >= cold.hits[0] + EPOCHS * INT64_C(4));
        /* Workers read ahead into epochs that the first pass may not have reached. */
        if (!rows[row].is_random)
            CHECK_EQUAL(usage().misses, cold.misses);
    }
    CHECK_THAT(!warnings[0], "%s", warnings);
}

/* The two files have one size, and the second gets the first one's inode and times. */
static void check_rewriting(int64_t side)
{
    blob before = jpeg_file(noise(3, side, side), 0);
    blob after = jpeg_file(waves(3, side, side), 0);
    blob padding = random_blob(before.size - after.size, tap_random);
    memset(padding.data, 0, padding.size);
    put(0, before);
    put(1, before);
    check_epochs("data", 0);
    CHECK(usage().cache_bytes > 0);
    struct stat status;
    CHECK(stat("data/a/00.jpg", &status) == 0);
    put(0, concatenate(after, padding));
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    CHECK(utimensat(AT_FDCWD, "data/a/00.jpg", times, 0) == 0);
    check_epochs("data", 0);
}

static void a_file_that_is_rewritten_in_place_is_read_again(void)
{
    if (!begin(1 << 20, -1))
        return;
    options.memory_limit = 1;
    check_rewriting(70);
    begin(1 << 20, -1);
    check_rewriting(32);
    CHECK_EQUAL(usage().objects[0], 2);
}

static void a_set_ten_times_the_byte_tier_streams(void)
{
    enum { COUNT = 54, ENTRY_BYTES = 12 * KIB };
    if (!begin(64 * KIB, -1))
        return;
    for (int index = 0; index < COUNT; index++)
        put(index, jpeg_file(waves(3, 64, 64), 0));
    options.memory_limit = 1;
    check_epochs("data", 0);
    singa_pool_usage cold = usage();
    check_epochs("data", 0);
    CHECK(cold.cache_bytes == (int64_t)COUNT * ENTRY_BYTES &&
          cold.cache_bytes > 10 * cold.byte_size);
    CHECK_EQUAL(usage().misses, cold.misses);
    CHECK(usage().hits[0] > cold.hits[0] && usage().hits[1] > cold.hits[1]);
}

static void a_full_quota_is_kept_and_costs_no_sample(void)
{
    if (!begin(64 * KIB, 40 * KIB))
        return;
    for (int index = 0; index < 12; index++)
        put(index, jpeg_file(waves(3, 64, 64), 0));
    options.memory_limit = 1;
    check_epochs("data", 0);
    CHECK(usage().cache_bytes > 0 && usage().cache_bytes <= 40 * KIB);
    CHECK_EQUAL(usage().evictions, 0);
    CHECK_THAT(!warnings[0], "%s", warnings);
    options.memory_limit = 0;
    check_epochs("data", 0);
    CHECK_CONTAINS(warnings, "larger than the pool's quota");
}

static void a_store_that_takes_no_more_is_a_warning(void)
{
    if (!begin(64 * KIB, -1))
        return;
    for (int index = 0; index < 2; index++)
        put(index, jpeg_file(waves(3, 200, 200), 0));
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 * KIB, usual.rlim_max}) == 0);
    for (options.memory_limit = 0; options.memory_limit < 2; options.memory_limit++) {
        warnings[0] = '\0';
        check_epochs("data", 0);
        CHECK_CONTAINS(warnings, "no more samples are cached");
    }
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK_EQUAL(usage().cache_bytes, 0);
}

static void damage_block_files(void)
{
    glob_t files;
    if (!CHECK(glob("pool/blocks/*", 0, NULL, &files) == 0))
        return;
    for (size_t index = 0; index < files.gl_pathc; index++) {
        blob content = read_file(files.gl_pathv[index]);
        content.data[content.size / 2] ^= 1;
        CHECK(chmod(files.gl_pathv[index], 0600) == 0);
        write_file(files.gl_pathv[index], content);
    }
    globfree(&files);
}

static void a_damaged_entry_is_made_anew(void)
{
    if (!begin(64 * KIB, -1))
        return;
    for (int index = 0; index < 2; index++)
        put(index, jpeg_file(waves(3, 160, 160), 0));
    for (options.memory_limit = 0; options.memory_limit < 2; options.memory_limit++) {
        check_epochs("data", 0);
        damage_block_files();
        warnings[0] = '\0';
        check_epochs("data", 0);
        CHECK_CONTAINS(warnings, "is damaged");
        warnings[0] = '\0';
        check_epochs("data", 0);
        CHECK_THAT(!warnings[0], "%s", warnings);
    }
}

/* Each is held in memory, of which the pool gets one copy however often it is opened. */
static void arrays_tables_and_text_are_shared(void)
{
    enum { ROWS = 2000 };
    if (!begin(8 << 20, -1))
        return;
    FILE *files[] = {fopen("table.csv", "w"), fopen("sparse.svm", "w"), fopen("book.txt", "w")};
    fputs("width,label\n", files[0]);
    for (int row = 0; row < ROWS; row++) {
        fprintf(files[0], "%f,%d\n", tap_random_real(0, 1), row % 2);
        fprintf(files[1], "%d %d:%f\n", row % 2, 1 + row % 5, tap_random_real(0, 1));
        fprintf(files[2], "word%c", (char)tap_random_between('a', 'z'));
    }
    for (size_t index = 0; index < COUNT_OF(files); index++)
        fclose(files[index]);
    write_file("pairs.npz",
               ZIP(ZIP_STORED,
                   {"x.npy", npy_file("|u1", "(80, 100)", random_blob(8000, tap_random))},
                   {"y.npy", npy_file("|u1", "(80,)", random_blob(80, tap_random))}));
    static const char *const paths[] = {"table.csv", "sparse.svm", "book.txt", "pairs.npz"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        check_epochs(paths[index], 0);
        check_epochs(paths[index], 0);
        CHECK_EQUAL(usage().objects[0], index + 1);
        CHECK_EQUAL(usage().misses, index + 1);
    }
}

void run_cache_tests(void)
{
    singa_set_log(keep_warning, NULL);
    RUN(every_transform_gives_the_same_bits_cold_and_warm);
    RUN(a_file_that_is_rewritten_in_place_is_read_again);
    RUN(a_set_ten_times_the_byte_tier_streams);
    RUN(a_full_quota_is_kept_and_costs_no_sample);
    RUN(a_store_that_takes_no_more_is_a_warning);
    RUN(a_damaged_entry_is_made_anew);
    RUN(arrays_tables_and_text_are_shared);
    singa_pool_close(pool);
}
