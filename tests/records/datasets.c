/* Data sets of LIBSVM text, of CIFAR's batches and of image records. */
#include "common.h"

#include <sys/stat.h>

enum { CIFAR_BYTES = 3 * 32 * 32 };

/* Whether the split holds just these, in this order. */
static bool serves(const singa_dataset *data, singa_split split, blob samples, blob targets)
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
    const singa_dataset_info *info = singa_dataset_describe(data);
    return info->class_names && label < info->classes &&
           strcmp(info->class_names[label], name) == 0;
}

static void libsvm_is_read_again_as_it_was_in_training(void)
{
    singa_dataset *data =
        singa_dataset_open(scope, write_file("a9a", BYTES("10 0:1 2:3\n-1\n+2 1:2\n")), NULL);
    CHECK(serves(data, SINGA_TRAIN, ARRAY(float, 1, 0, 3, 0, 0, 0, 0, 2, 0),
                 ARRAY(int64_t, 2, 0, 1)));
    CHECK(names_class(data, 0, "-1") && names_class(data, 2, "10"));

    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.preparation = singa_dataset_describe(data)->preparation;
    CHECK_CONTAINS(options.preparation, "\"version\":1,\"kind\":\"libsvm\"");
    singa_dataset *test =
        singa_dataset_open(scope, write_file("t", BYTES("10 1:5 7:1\n")), &options);
    CHECK(serves(test, SINGA_TRAIN, ARRAY(float, 0, 5, 0), ARRAY(int64_t, 2)));
    CHECK_CONTAINS(warning, "past the 3 that training had");
    singa_dataset_destroy(test);
    CHECK(!singa_dataset_open(scope, write_file("t", BYTES("3 1:5\n")), &options));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "t: sample 1 has the label 3");
    options.preparation = "{\"version\":2,\"kind\":\"libsvm\"}";
    CHECK(!singa_dataset_open(scope, "t", &options));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "version 2");
    singa_dataset_destroy(data);
}

static void libsvm_labels_may_be_amounts(void)
{
    singa_dataset *data =
        singa_dataset_open(scope, write_file("s", BYTES("1.5 1:1\n2 1:4\n")), NULL);
    CHECK(serves(data, SINGA_TRAIN, ARRAY(float, 1, 4), ARRAY(float, 1.5, 2)));
    singa_dataset_destroy(data);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.label_kind = SINGA_LABEL_NUMBERS;
    data = singa_dataset_open(scope, write_file("s", BYTES("7 1:1\n")), &options);
    CHECK(serves(data, SINGA_TRAIN, ARRAY(float, 1), ARRAY(float, 7)));
    singa_dataset_destroy(data);
    CHECK(!singa_dataset_open(scope, write_file("s", BYTES("1 9000000000:1\n")), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "9000000000 columns, over the limit");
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
    write_file("batches.meta.txt", BYTES("a\nb\nc\nd\ne\nf\ng\nh\ni\ntruck\n\n"));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    for (options.memory_limit = 0; options.memory_limit <= 8000; options.memory_limit += 8000) {
        singa_dataset *data =
            singa_dataset_open(scope, options.memory_limit ? "." : "..", &options);
        CHECK(serves(data, SINGA_TRAIN, images, ARRAY(int64_t, 1, 2, 3, 4, 5)));
        CHECK(serves(data, SINGA_TEST, image, ARRAY(int64_t, 6)) && names_class(data, 9, "truck"));
        CHECK_EQUAL(singa_dataset_describe(data)->streamed, options.memory_limit > 0);
        singa_dataset_destroy(data);
    }
    singa_dataset *data = singa_dataset_open(scope, "test_batch.bin", NULL);
    CHECK(serves(data, SINGA_TRAIN, image, ARRAY(int64_t, 6)) && names_class(data, 0, "a"));
    singa_dataset_destroy(data);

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
        CHECK(serves(data, SINGA_TRAIN, image, ARRAY(int64_t, is_coarse ? 19 : 99)));
        CHECK_EQUAL(singa_dataset_describe(data)->classes, is_coarse ? 20 : 100);
        singa_dataset_destroy(data);
    }
    CHECK(unlink("train.bin") == 0 && mkdir("cifar-100-python", 0777) == 0);
    CHECK(!singa_dataset_open(scope, ".", NULL));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "get the binary version");
}

void run_dataset_tests(void)
{
    RUN(libsvm_is_read_again_as_it_was_in_training);
    RUN(libsvm_labels_may_be_amounts);
    RUN(cifar_10_from_its_folder_or_one_batch);
    RUN(cifar_100_has_fine_and_coarse_labels);
}
