/* Data sets of LIBSVM text, of CIFAR's batches and of image records. */
#include "common.h"

#include <singa/image.h>

#include <sys/stat.h>

enum { CIFAR_BYTES = 3 * 32 * 32 };

/* Whether the split holds just these, in this order. */
static bool serves(const singa_dataset *data, singa_dataset_split split, blob samples, blob targets)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.shuffle = false;
    options.batch_size = 1;
    options.workers = 2;
    singa_loader *loader = singa_loader_create(scope, data, split, &options);
    blob served[2] = {0};
    for (int64_t step = 0; loader && step < singa_loader_batches(loader); step++) {
        singa_batch batch = singa_loader_next(scope, loader);
        for (int part = 0; part < 2; part++) {
            singa_tensor *tensor = part ? batch.targets : batch.samples;
            blob read = random_blob(singa_tensor_count(tensor) *
                                        singa_dtype_size(singa_tensor_dtype(tensor)),
                                    tap_random);
            singa_read(scope, tensor, read.data, read.size);
            served[part] = concatenate(served[part], read);
        }
    }
    singa_loader_destroy(loader);
    return CHECK_OK(scope) && blobs_equal(served[0], samples) && blobs_equal(served[1], targets);
}

static bool names_class(const singa_dataset *data, int64_t label, const char *name)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    return info->class_names && label < info->classes &&
           strcmp(info->class_names[label], name) == 0;
}

static void libsvm_is_read_again_as_it_was_in_training(void)
{
    singa_dataset *data =
        singa_dataset_open(scope, write_file("a9a", BYTES("10 0:1 2:3\n-1\n+2 1:2\n")), NULL);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, ARRAY(float, 1, 0, 3, 0, 0, 0, 0, 2, 0),
                 ARRAY(int64_t, 2, 0, 1)));
    CHECK(names_class(data, 0, "-1") && names_class(data, 2, "10"));

    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.preparation = singa_dataset_get_info(data)->preparation;
    CHECK_CONTAINS(options.preparation, "\"version\":1,\"kind\":\"libsvm\"");
    singa_dataset *test =
        singa_dataset_open(scope, write_file("t", BYTES("10 1:5 7:1\n")), &options);
    CHECK(serves(test, SINGA_SPLIT_TRAIN, ARRAY(float, 0, 5, 0), ARRAY(int64_t, 2)));
    CHECK_CONTAINS(warning, "past the 3 that training had");
    singa_dataset_close(test);
    CHECK(!singa_dataset_open(scope, write_file("t", BYTES("3 1:5\n")), &options));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "t: sample 1 has the label 3");
    options.new_label = true;
    test = singa_dataset_open(scope, write_file("t", BYTES("8 1:5\n3 1:1\n")), &options);
    CHECK(serves(test, SINGA_SPLIT_TRAIN, ARRAY(float, 0, 5, 0, 0, 1, 0), ARRAY(int64_t, 1, 0)));
    CHECK_CONTAINS(singa_dataset_get_info(test)->preparation, "\"classes\":[\"3\",\"8\"]");
    singa_dataset_close(test);
    options.preparation = "{\"version\":2,\"kind\":\"libsvm\"}";
    CHECK(!singa_dataset_open(scope, "t", &options));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "version 2");
    singa_dataset_close(data);
}

static void libsvm_labels_may_be_amounts(void)
{
    singa_dataset *data =
        singa_dataset_open(scope, write_file("s", BYTES("1.5 1:1\n2 1:4\n")), NULL);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, ARRAY(float, 1, 4), ARRAY(float, 1.5, 2)));
    singa_dataset_close(data);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.label_kind = SINGA_LABEL_NUMBERS;
    data = singa_dataset_open(scope, write_file("s", BYTES("7 1:1\n")), &options);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, ARRAY(float, 1), ARRAY(float, 7)));
    singa_dataset_close(data);
    CHECK(!singa_dataset_open(scope, write_file("s", BYTES("1 9000000000:1\n")), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "9000000000 columns, over the limit");
}

static void libsvm_streams_past_the_memory_limit(void)
{
    enum { ROWS = 300, COLUMNS = 64 };
    static float dense[ROWS][COLUMNS];
    int64_t labels[ROWS];
    FILE *file = fopen("large", "w");
    for (int row = 0; row < ROWS; row++) {
        labels[row] = row % 3;
        fprintf(file, "\n%d", row % 3);
        for (int column = 0; column < COLUMNS; column++) {
            dense[row][column] = (float)tap_random_between(-1, 2) / 4;
            if (dense[row][column] != 0)
                fprintf(file, " %d:%g", column + 1, dense[row][column]);
        }
    }
    fclose(file);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.memory_limit = 120000;
    singa_dataset *data = singa_dataset_open(scope, "large", &options);
    CHECK(singa_dataset_get_info(data)->streamed);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, blob_of(dense, sizeof dense),
                 blob_of(labels, sizeof labels)));
    singa_dataset_close(data);
}

static void cifar_10_from_its_folder_or_one_batch(void)
{
    enter_scratch_folder();
    CHECK(mkdir("cifar-10-batches-bin", 0777) == 0 && chdir("cifar-10-batches-bin") == 0);
    blob images = {0};
    blob image = {0};
    for (int batch = 1; batch <= 6; batch++) {
        char name[32];
        snprintf(name, sizeof name, batch < 6 ? "data_batch_%d.bin" : "test_batch.bin", batch);
        images = concatenate(images, image);
        image = random_blob(CIFAR_BYTES, tap_random);
        write_file(name, concatenate(ARRAY(uint8_t, batch), image));
    }
    write_file("batches.meta.txt", BYTES("a\nb\nc\nd\ne\nf\ng\nh\ni\ntruck \r\n \n\n"));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    for (options.memory_limit = 0; options.memory_limit <= 8000; options.memory_limit += 8000) {
        singa_dataset *data =
            singa_dataset_open(scope, options.memory_limit ? "." : "..", &options);
        CHECK(serves(data, SINGA_SPLIT_TRAIN, images, ARRAY(int64_t, 1, 2, 3, 4, 5)));
        CHECK(serves(data, SINGA_SPLIT_TEST, image, ARRAY(int64_t, 6)) &&
              names_class(data, 9, "truck"));
        CHECK_EQUAL(singa_dataset_get_info(data)->streamed, options.memory_limit > 0);
        singa_dataset_close(data);
    }
    singa_dataset *data = singa_dataset_open(scope, "test_batch.bin", NULL);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, image, ARRAY(int64_t, 6)) && names_class(data, 0, "a"));
    singa_dataset_close(data);

    write_file("data_batch_2.bin", concatenate(ARRAY(uint8_t, 10), image));
    CHECK(!singa_dataset_open(scope, ".", NULL));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "data_batch_2.bin: corrupt: image 1");
    for (off_t size = CIFAR_BYTES; size >= 0 && !tap_is_failing(); size--) {
        CHECK(truncate("test_batch.bin", size) == 0 &&
              !singa_dataset_open(scope, "test_batch.bin", NULL));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "test_batch.bin: truncated");
    }
}

static void cifar_100_has_fine_and_coarse_labels(void)
{
    enter_scratch_folder();
    blob image = random_blob(CIFAR_BYTES, tap_random);
    write_file("train.bin", concatenate(ARRAY(uint8_t, 19, 99), image));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    for (int is_coarse = 0; is_coarse < 2; is_coarse++) {
        options.label = is_coarse ? "coarse" : NULL;
        singa_dataset *data = singa_dataset_open(scope, ".", &options);
        CHECK(serves(data, SINGA_SPLIT_TRAIN, image, ARRAY(int64_t, is_coarse ? 19 : 99)));
        CHECK_EQUAL(singa_dataset_get_info(data)->classes, is_coarse ? 20 : 100);
        singa_dataset_close(data);
    }
    CHECK(unlink("train.bin") == 0 && mkdir("cifar-100-python", 0777) == 0);
    CHECK(!singa_dataset_open(scope, ".", NULL));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "get the binary version");
}

/* ---- Image records ---- */

enum { GREY_BYTES = 4 * 4 };

static bool has_image_records(void)
{
    enter_scratch_folder();
    singa_image_encode(scope, singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(1, 1, 1), "x"), 0);
    bool has_png = singa_scope_status(scope) != SINGA_ERROR_UNSUPPORTED;
    singa_scope_clear_error(scope);
    if (!has_png)
        tap_skip("built without libpng");
    return has_png && has_protobuf();
}

static blob image_record(blob pixels, blob labels, const char *class_name)
{
    singa_tensor *png = singa_image_encode(
        scope, singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(1, 4, 4), pixels.data), 0);
    blob file = random_blob(singa_tensor_count(png), tap_random);
    singa_read(scope, png, file.data, file.size);
    blob message = concatenate(labels, message_field(3, file));
    if (class_name)
        message = concatenate(message, message_field(1000, text_blob(class_name)));
    return stored_record(NULL, message);
}

static void a_folder_of_shards_streams_on_threads(void)
{
    if (!has_image_records())
        return;
    blob pixels[3];
    for (size_t index = 0; index < COUNT_OF(pixels); index++)
        pixels[index] = random_blob(GREY_BYTES, tap_random);
    write_file("train2.bin", image_record(pixels[0], BYTES("\x10\2"), "dog"));
    write_file("train10.bin", image_record(pixels[1], BYTES("\x10\0\x10\5"), "cat"));
    write_file("val.bin", image_record(pixels[2], BYTES("\x10\2"), NULL));
    write_file("train.txt", BYTES("a stray"));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.memory_limit = 1;
    options.channels = 1;
    singa_dataset *data = singa_dataset_open(scope, ".", &options);
    CHECK_CONTAINS(warning, "several labels");
    CHECK(singa_dataset_get_info(data)->streamed);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, concatenate(pixels[0], pixels[1]), ARRAY(int64_t, 2, 0)));
    CHECK(serves(data, SINGA_SPLIT_TEST, pixels[2], ARRAY(int64_t, 2)));
    CHECK(names_class(data, 0, "cat") && names_class(data, 1, "1") && names_class(data, 2, "dog"));
    singa_dataset_close(data);

    options.class_count = 2;
    options.class_names = (const char *[]){"dog", "bird"};
    data = singa_dataset_open(scope, "train2.bin", &options);
    CHECK(serves(data, SINGA_SPLIT_TRAIN, pixels[0], ARRAY(int64_t, 0)));
    singa_dataset_close(data);
    CHECK(!singa_dataset_open(scope, "train10.bin", &options));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "train10.bin: the model has no class \"cat\"");
}

static void faulty_image_records_are_named(void)
{
    if (!has_image_records())
        return;
    blob pixels = random_blob(GREY_BYTES, tap_random);
    const struct {
        blob record;
        const char *cause;
    } cases[] = {
        {image_record(pixels, BYTES(""), NULL), "it has no label"},
        {image_record(pixels, BYTES("\x10\xff\xff\xff\xff\x0f"), NULL), "its label is -1"},
        {image_record(pixels, BYTES("\x10\0"), "dog"), "an earlier record calls it \"cat\""},
        {stored_record(NULL, BYTES("text")), "not an image record"},
        {stored_record(NULL, concatenate(BYTES("\x10\0"), message_field(3, BYTES("\x89PNG")))), ""},
    };
    blob first = image_record(pixels, BYTES("\x10\0"), "cat");
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        CHECK(!singa_dataset_open(scope, write_file("set", concatenate(first, cases[row].record)),
                                  NULL));
        CHECK_CONTAINS(singa_scope_error(scope), "set: record 2: ");
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, cases[row].cause);
    }
}

static void class_names_never_become_paths_or_formulas(void)
{
    if (!has_image_records())
        return;
    const char *const names[] = {"../up", "_._up", "", "=1,2"};
    const char *const folders[] = {"out/_._up", "out/_._up-2", "out/_", "out/=1,2"};
    blob file = {0};
    for (size_t label = 0; label < COUNT_OF(names); label++)
        file = concatenate(file, image_record(random_blob(GREY_BYTES, tap_random),
                                              ARRAY(uint8_t, 0x10, label), names[label]));
    singa_dataset *data = singa_dataset_open(scope, write_file("set", file), NULL);
    singa_save_dataset(scope, "out", data, SINGA_SPLIT_TRAIN, "images");
    CHECK_EQUAL(count_entries("."), 2);
    for (size_t label = 0; label < COUNT_OF(folders); label++)
        CHECK_EQUAL(count_entries(folders[label]), 1);
    singa_save_dataset(scope, "out.csv", data, SINGA_SPLIT_TRAIN, "csv");
    CHECK_CONTAINS((const char *)read_file("out.csv").data, ",\"'=1,2\"\n");
    CHECK_OK(scope);
    singa_save_dataset(scope, "other", data, SINGA_SPLIT_TEST, "npz");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no such split");
    singa_dataset_close(data);
}

void run_dataset_tests(void)
{
    RUN(libsvm_is_read_again_as_it_was_in_training);
    RUN(libsvm_labels_may_be_amounts);
    RUN(libsvm_streams_past_the_memory_limit);
    RUN(cifar_10_from_its_folder_or_one_batch);
    RUN(cifar_100_has_fine_and_coarse_labels);
    RUN(a_folder_of_shards_streams_on_threads);
    RUN(faulty_image_records_are_named);
    RUN(class_names_never_become_paths_or_formulas);
}
