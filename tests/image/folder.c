/* Folders of images as data sets: their layouts, their defaults, and what the loader serves. */
#include "config.h"

#include "../support/warnings.h"
#include "writers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static singa_dataset_options options;
static singa_loader_options loading;
static singa_dataset *dataset;
static singa_loader *loader;

static void close_data(void)
{
    singa_loader_destroy(loader);
    singa_dataset_close(dataset);
    loader = NULL;
    dataset = NULL;
}

static void begin(void)
{
    singa_scope_reset(scope);
    enter_scratch_folder();
    options = SINGA_DATASET_DEFAULTS;
    loading = SINGA_LOADER_DEFAULTS;
    loading.shuffle = false;
}

static const singa_dataset_info *open_data(const char *path)
{
    close_data();
    warnings[0] = '\0';
    dataset = singa_dataset_open(scope, path, &options);
    return singa_dataset_get_info(dataset);
}

static singa_batch first_batch(singa_dataset_split split)
{
    singa_loader_destroy(loader);
    loader = singa_loader_create(scope, dataset, split, &loading);
    return singa_loader_next(scope, loader);
}

/* It makes the folders on the way. */
static void put(const char *path, blob content)
{
    char folder[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    write_file(path, content);
}

/* An image that is known by its one grey level, which is a letter. */
static void put_marked(const char *path, char mark)
{
    planes image = blank(1, 4, 6);
    memset(image.data, mark, 24);
    put(path, plain_png(image));
}

/* Each sample's mark and then its label, as in "a0 b1 ". */
static void check_samples(singa_dataset_split split, const char *expected)
{
    singa_batch batch = first_batch(split);
    if (!CHECK_OK(scope))
        return;
    const int64_t *labels = singa_tensor_data(scope, batch.targets);
    char actual[3 * 64 + 1] = "";
    for (int64_t index = 0; index < batch.size; index++)
        snprintf(actual + 3 * index, 4, "%c%c ", sample_of(batch, index).data[0],
                 (char)('0' + labels[index]));
    CHECK_THAT(strcmp(actual, expected) == 0, "the samples are %s", actual);
}

/* ---- Layouts ---- */

static void classes_are_subfolders_in_bytewise_order(void)
{
    begin();
    put_marked("data/ant/2.PNG", 'c');
    put_marked("data/ant/10.png", 'b');
    put_marked("data/ant/nested/deep/1.JPG", 'd');
    put_marked("data/Zebra/no extension", 'a');
    put_marked("data/caf\xe9/\xff.png", 'f');
    put_marked("data/caf\xc3\xa9/1.png", 'e');
    put_marked("elsewhere/1.png", 'g');
    CHECK(symlink("../elsewhere", "data/linked") == 0);
    const singa_dataset_info *info = open_data("data/");
    check_samples(SINGA_SPLIT_TRAIN, "a0 b1 c1 d1 e2 f3 g4 ");
    if (!CHECK_EQUAL(info->classes, 5))
        return;
    CHECK_CONTAINS(info->class_names[0], "Zebra");
    CHECK_CONTAINS(info->class_names[2], "caf\xc3\xa9");
    CHECK_CONTAINS(info->class_names[3], "caf\\xe9");
    CHECK_CONTAINS(info->format, "images");
    CHECK_EQUAL(strlen(warnings), 0);
}

static void strays_and_loops_are_passed_over(void)
{
    static const char *const strays[] = {
        "data/.DS_Store",   "data/README",           "data/a/._1.png",  "data/a/Thumbs.db",
        "data/b/notes.txt", "data/__MACOSX/a/1.png", "data/empty/notes"};
    begin();
    put_marked("data/a/1.png", 'a');
    put_marked("data/b/1.png", 'b');
    for (size_t row = 0; row < COUNT_OF(strays); row++)
        put(strays[row], BYTES("stray"));
    CHECK(symlink("..", "data/a/up") == 0 && symlink(".", "data/b/here") == 0);
    CHECK(mkfifo("data/b/pipe", 0666) == 0);
    CHECK_EQUAL(open_data("data")->classes, 2);
    check_samples(SINGA_SPLIT_TRAIN, "a0 b1 ");
    CHECK_CONTAINS(warnings, "passed over 8 stray files");
    CHECK_CONTAINS(warnings, "data/empty holds no images");
    open_data("data/b");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "data/b: its images have no classes");
    open_data("data/empty");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "not a data set");
}

static void splits_are_known_by_name(void)
{
    begin();
    put_marked("data/Train/cat/1.png", 'a');
    put_marked("data/Train/dog/1.png", 'b');
    CHECK_EQUAL(open_data("data")->sizes[SINGA_SPLIT_TEST], 0);
    check_samples(SINGA_SPLIT_TRAIN, "a0 b1 ");

    put_marked("data/val/dog/1.png", 'c');
    put_marked("data/test/unlabelled.png", 'd');
    open_data("data");
    check_samples(SINGA_SPLIT_TEST, "c1 ");
    CHECK_CONTAINS(warnings, "data/test is not used");
    options.test_only = true;
    CHECK_EQUAL(open_data("data")->sizes[SINGA_SPLIT_TRAIN], 0);
    check_samples(SINGA_SPLIT_TEST, "c1 ");

    put_marked("data/val/fox/1.png", 'e');
    open_data("data");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "data/val/fox is not one of the 2 classes");

    put_marked("vehicles/car/1.png", 'a');
    put_marked("vehicles/train/steam/1.png", 'b');
    open_data("vehicles");
    check_samples(SINGA_SPLIT_TRAIN, "a0 b1 ");
}

static void given_names_fix_the_numbering(void)
{
    begin();
    put_marked("data/cat/1.png", 'a');
    put_marked("data/dog/1.png", 'b');
    options.class_names = (const char *[]){"dog", "fox", "cat"};
    options.class_count = 3;
    CHECK_EQUAL(open_data("data")->classes, 3);
    check_samples(SINGA_SPLIT_TRAIN, "a2 b0 ");
    options.class_count = 2;
    open_data("data");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "data/cat is not one of the 2 classes");

    put_marked("padded/00/1.png", 'a');
    put_marked("padded/07/1.png", 'b');
    options.class_names = (const char *[]){"7", "0"};
    open_data("padded");
    check_samples(SINGA_SPLIT_TRAIN, "a1 b0 ");
}

static void accents_match_however_they_are_spelt(void)
{
#ifdef HAVE_UTF8PROC
    begin();
    put_marked("data/cafe\u0301/1.png", 'a');
    put_marked("data/th\u00E9/1.png", 'b');
    options.class_names = (const char *[]){"the\u0301", "cafe", "caf\u00E9"};
    options.class_count = 3;
    open_data("data");
    check_samples(SINGA_SPLIT_TRAIN, "a2 b0 ");
#else
    tap_skip("this build lacks utf8proc");
#endif
}

static void a_lone_class_gets_a_warning(void)
{
    begin();
    put_marked("pets/cat/1.png", 'a');
    put_marked("pets/cat/kittens/2.png", 'b');
    open_data("pets/cat");
    CHECK_CONTAINS(warnings, "pets/cat has only one class, kittens");
}

static void a_bad_image_is_named_or_left_out(void)
{
    begin();
    blob photograph = jpeg_file(noise(3, 40, 230), 0);
    put_marked("data/a/1.png", 'a');
    put_marked("data/b/3.png", 'b');
    /* This one's structure is sound, so it fails only when it is decoded. */
    put("data/b/2.jpg",
        concatenate((blob){photograph.data, photograph.size / 2}, BYTES("\xff\xd9")));
    open_data("data");
    CHECK_OK(scope);
    first_batch(SINGA_SPLIT_TRAIN);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "data/b/2.jpg: it is corrupt");

    put("data/b/1.webp", BYTES("RIFF....WEBP"));
    open_data("data");
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "data/b/1.webp: it is in the WebP format");
    put("data/a/2.jpg", (blob){photograph.data, photograph.size / 2});
    CHECK(symlink("nowhere", "data/b/4.jpg") == 0);
    open_data("data");
    CHECK_CONTAINS(singa_scope_error(scope), "--skip-unreadable");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "data/a/2.jpg: it is truncated");

    options.skip_unreadable = true;
    for (options.memory_limit = 0; options.memory_limit < 2; options.memory_limit++) {
        CHECK_EQUAL(open_data("data")->streamed, options.memory_limit == 1);
        check_samples(SINGA_SPLIT_TRAIN, "a0 b1 ");
    }
    CHECK_CONTAINS(warnings, "left out data/b/2.jpg: it is corrupt");
    CHECK_CONTAINS(warnings, "left out data/b/4.jpg: cannot open it");
    CHECK_CONTAINS(warnings, "4 of 6 images were left out");
    put("bad/a/1.png", BYTES("no"));
    open_data("bad");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "none of a split's 1 images can be read");
}

/* The marks of a split's samples, as bits. */
static unsigned marks_in(singa_dataset_split split)
{
    singa_batch batch = first_batch(split);
    unsigned marks = 0;
    for (int64_t index = 0; index < batch.size; index++)
        marks |= 1U << (sample_of(batch, index).data[0] - 'a');
    return marks;
}

static void leaving_out_moves_nothing_between_splits(void)
{
    enum { COUNT = 16 };
    begin();
    char paths[COUNT][32];
    for (int index = 0; index < COUNT; index++) {
        snprintf(paths[index], sizeof paths[index], "data/%d/%02d.png", index / 8, index);
        put_marked(paths[index], (char)('a' + index));
    }
    options.validation = 0.25;
    options.skip_unreadable = true;
    open_data("data");
    unsigned training = marks_in(SINGA_SPLIT_TRAIN);
    unsigned validation = marks_in(SINGA_SPLIT_VALIDATION);
    for (int index = 0; index < COUNT; index++) {
        put(paths[index], BYTES("no"));
        const singa_dataset_info *info = open_data("data");
        CHECK_EQUAL(marks_in(SINGA_SPLIT_TRAIN), training & ~(1U << index));
        CHECK_EQUAL(marks_in(SINGA_SPLIT_VALIDATION), validation & ~(1U << index));
        CHECK_EQUAL(info->left_out[SINGA_SPLIT_TRAIN], training >> index & 1);
        CHECK_EQUAL(info->left_out[SINGA_SPLIT_VALIDATION], validation >> index & 1);
        put_marked(paths[index], (char)('a' + index));
    }
    CHECK_OK(scope);
}

/* ---- Transforms ---- */

static void check_form(const char *path, singa_shape shape, const char *steps)
{
    const singa_dataset_info *info = open_data(path);
    if (!CHECK_OK(scope))
        return;
    char expected[256];
    snprintf(expected, sizeof expected,
             "{\"version\":1,\"kind\":\"image\",\"channels\":%d,\"transform\":\"%s\"}",
             (int)shape.sizes[0], steps);
    CHECK_CONTAINS(info->preparation, expected);
    CHECK_EQUAL(info->sample_shape.rank, 3);
    for (int axis = 0; axis < 3; axis++)
        CHECK_EQUAL(info->sample_shape.sizes[axis], shape.sizes[axis]);
}

static void put_three_folders(void)
{
    put("small/a/1.png", plain_png(noise(3, 20, 30)));
    put("small/a/2.jpg", jpeg_file(noise(1, 20, 30), 0));
    put("mixed/a/1.png", plain_png(noise(3, 20, 30)));
    put("mixed/a/2.png", plain_png(noise(3, 50, 40)));
    put("photographs/a/1.jpg", jpeg_file(noise(3, 120, 260), 0));
    put("photographs/a/2.jpg", jpeg_file(noise(3, 230, 90), JPEG_PROGRESSIVE));
}

static void defaults_follow_the_images(void)
{
    begin();
    put_three_folders();
    check_form("small", SINGA_SHAPE(3, 20, 30), "resize:20x30");
    check_form("mixed", SINGA_SHAPE(3, 32, 32), "resize:32 center-crop:32");
    check_form("photographs", SINGA_SHAPE(3, 224, 224), "resize:256 center-crop:224");
    options.image_size = 56;
    options.channels = 1;
    options.augment = true;
    check_form("small", SINGA_SHAPE(1, 56, 56), "resize:56 center-crop:56");
    check_form("photographs", SINGA_SHAPE(1, 56, 56), "resize:64 center-crop:56");

    /* A model is later given a file just as it was given that sample. */
    loading.augment = false;
    singa_dataset_options reading = SINGA_DATASET_DEFAULTS;
    reading.preparation = singa_dataset_get_info(dataset)->preparation;
    planes alone =
        planes_of(singa_image_prepare(scope, "photographs/a/2.jpg", SINGA_SCALAR_SHAPE, &reading));
    CHECK_EQUAL(difference(sample_of(first_batch(SINGA_SPLIT_TRAIN), 1), alone), 0);
}

static void options_override_only_what_they_give(void)
{
    begin();
    put_three_folders();
    options.preparation = "{\"version\":1,\"kind\":\"image\",\"channels\":1,"
                          "\"transform\":\"resize:9x9 normalize:0.5/0.5\"}";
    check_form("photographs", SINGA_SHAPE(1, 9, 9), "resize:9x9 normalize:0.5/0.5");
    options.augment = true;
    options.channels = 3;
    options.image_size = 14;
    check_form("photographs", SINGA_SHAPE(3, 14, 14), "resize:16 center-crop:14 normalize:0.5/0.5");
    CHECK_EQUAL(singa_tensor_dtype(first_batch(SINGA_SPLIT_TRAIN).samples), SINGA_FLOAT32);
    options.transform = "center-crop:8";
    open_data("small");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "the image size is 14, but the transform gives [3, 8, 8]");

    options = SINGA_DATASET_DEFAULTS;
    options.training_transform = "random-resized-crop:28 mirror";
    check_form("photographs", SINGA_SHAPE(3, 28, 28), "resize:32 center-crop:28");
    options.transform = "center-crop:8";
    open_data("small");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "gives uint8 [3, 28, 28], but the other one uint8 [3, 8, 8]");

    options.training_transform = NULL;
    options.transform = "pad:1";
    check_form("small", SINGA_SHAPE(3, 22, 32), "resize:20x30 pad:1");
    open_data("mixed");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the images differ in size");
}

/* The pixels of three epochs, end to end. */
static blob served(const char *path)
{
    open_data(path);
    blob all = {0};
    for (singa_batch batch = first_batch(SINGA_SPLIT_TRAIN);
         batch.samples && all.size < 36 * 3 * 16 * 16; batch = singa_loader_next(scope, loader))
        all = concatenate(all, (blob){singa_tensor_data(scope, batch.samples),
                                      singa_tensor_count(batch.samples)});
    CHECK_OK(scope);
    return all;
}

static void variations_depend_on_the_seed_and_the_epoch_alone(void)
{
    static const char *const paths[] = {"small", "photographs"};
    begin();
    for (int index = 0; index < 24; index++) {
        char path[64];
        snprintf(path, sizeof path, "%s/a/%d.jpg", paths[index % 2], index);
        put(path, jpeg_file(index % 2 ? noise(3, 40, 230 + index) : noise(3, 70, 70), 0));
    }
    options.augment = true;
    options.image_size = 16;
    for (size_t row = 0; row < COUNT_OF(paths); row++) {
        options.memory_limit = 0;
        loading.workers = 0;
        loading.batch_size = 12;
        blob alone = served(paths[row]);
        CHECK(memcmp(alone.data, alone.data + alone.size / 3, alone.size / 3) != 0);
        options.memory_limit = 1;
        for (loading.workers = 1; loading.workers < 6; loading.workers += 2) {
            loading.batch_size = 2 + loading.workers;
            CHECK(blobs_equal(served(paths[row]), alone));
        }
        loading.seed++;
        CHECK(!blobs_equal(served(paths[row]), alone));
    }
}

/* The sides are no multiples of 8, so that a turned image's reduced pixels overhang. */
static void training_reduces_large_photographs_in_place(void)
{
    begin();
    blob file = jpeg_file(waves(3, 521, 601), 0);
    options.transform = "resize:32 center-crop:30";
    for (int orientation = 1; orientation <= 8; orientation++) {
        put("data/a/1.jpg", jpeg_with_exif(file, exif_data(orientation, false)));
        planes exact = transformed(planes_of(singa_load_image(scope, "data/a/1.jpg", 3)),
                                   options.transform, 0);
        open_data("data");
        loading.augment = false;
        CHECK_EQUAL(difference(sample_of(first_batch(SINGA_SPLIT_TRAIN), 0), exact), 0);
        loading.augment = true;
        int error = difference(sample_of(first_batch(SINGA_SPLIT_TRAIN), 0), exact);
        CHECK_THAT(error > 0 && error <= 6, "orientation %d is off by %d", orientation, error);
    }
}

void run_folder_tests(void)
{
    singa_set_log(keep_warning, NULL);
    RUN(classes_are_subfolders_in_bytewise_order);
    RUN(strays_and_loops_are_passed_over);
    RUN(splits_are_known_by_name);
    RUN(given_names_fix_the_numbering);
    RUN(accents_match_however_they_are_spelt);
    RUN(a_lone_class_gets_a_warning);
    RUN(a_bad_image_is_named_or_left_out);
    RUN(leaving_out_moves_nothing_between_splits);
    RUN(defaults_follow_the_images);
    RUN(options_override_only_what_they_give);
    RUN(variations_depend_on_the_seed_and_the_epoch_alone);
    RUN(training_reduces_large_photographs_in_place);
    close_data();
}
