/* Data sets from IDX folders, .npz files and tensors. */
#include "../support/tap.h"
#include "files.h"

#include <singa/data.h>
#include <singa/extend.h>

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static singa_scope *scope;

/* A whole split as one batch. */
static void check_split(const singa_dataset *data, singa_dataset_split split, blob samples,
                        blob targets)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.shuffle = false;
    singa_loader *loader = singa_loader_create(scope, data, split, &options);
    singa_batch batch = singa_loader_next(scope, loader);
    blob read = random_blob(samples.size + targets.size, tap_random);
    singa_read(scope, batch.samples, read.data, samples.size);
    singa_read(scope, batch.targets, read.data + samples.size, targets.size);
    CHECK_OK(scope);
    CHECK(blobs_equal(read, concatenate(samples, targets)));
    singa_loader_destroy(loader);
}

static void check_form(const singa_dataset *data, const char *expected)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    char form[1024];
    snprintf(form, sizeof form, "%s %d+%d %s %s -> %s %s of %d", info->format,
             (int)info->sizes[SINGA_SPLIT_TRAIN], (int)info->sizes[SINGA_SPLIT_TEST],
             singa_dtype_name(info->sample_dtype), singa_format_shape(info->sample_shape).text,
             singa_dtype_name(info->target_dtype), singa_format_shape(info->target_shape).text,
             (int)info->classes);
    CHECK_CONTAINS(form, expected);
}

static void refuse(const char *path, const char *cause)
{
    CHECK(!singa_dataset_open(scope, path, NULL));
    CHECK_CONTAINS(singa_scope_error(scope), cause);
    singa_scope_clear_error(scope);
}

static void write_training_pair(void)
{
    enter_scratch_folder();
    write_file("train-images-idx3-ubyte", idx_file(0x08, SINGA_SHAPE(3, 1, 2), BYTES("abcdef")));
    write_file("train-labels.idx1-ubyte", idx_file(0x08, SINGA_SHAPE(3), BYTES("\2\0\1")));
}

static void an_idx_folder_in_every_spelling(void)
{
    write_training_pair();
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.test_only = true;
    singa_dataset *data = singa_dataset_open(scope, ".", &options);
    check_form(data, "idx 3+0 uint8 [1, 1, 2] -> int64 [] of 3");
    singa_dataset_close(data);

    write_file("t10k-images-idx3-ubyte.gz",
               gzip_file(idx_file(0x08, SINGA_SHAPE(1, 1, 2), BYTES("yz"))));
    write_file("t10k-labels.idx1-ubyte.gz", gzip_file(idx_file(0x08, SINGA_SHAPE(1), BYTES("\4"))));
    data = singa_dataset_open(scope, ".", NULL);
    check_form(data, "idx 3+1 uint8 [1, 1, 2] -> int64 [] of 5");
    check_split(data, SINGA_SPLIT_TRAIN, BYTES("abcdef"), ARRAY(int64_t, 2, 0, 1));
    check_split(data, SINGA_SPLIT_TEST, BYTES("yz"), ARRAY(int64_t, 4));
    singa_dataset_close(data);

    data = singa_dataset_open(scope, ".", &options);
    check_form(data, "idx 0+1 ");
    singa_dataset_close(data);
}

static void faults_in_an_idx_folder_name_the_file(void)
{
    enter_scratch_folder();
    refuse(".", ".: not a data set");
    refuse("absent", "absent: cannot open it: No such file");
    write_training_pair();
    const char *labels = "train-labels.idx1-ubyte";
    write_file(labels, idx_file(0x08, SINGA_SHAPE(2), BYTES("\0\1")));
    refuse(".", "./train-images-idx3-ubyte has 3 samples, but ./train-labels.idx1-ubyte has 2");
    write_file(labels, idx_file(0x09, SINGA_SHAPE(3), BYTES("\0\xff\1")));
    refuse(".", "./train-labels.idx1-ubyte gives sample 1 the label -1");
    write_file(labels, idx_file(0x08, SINGA_SHAPE(3), BYTES("\0")));
    refuse(".", "./train-labels.idx1-ubyte: truncated");
    write_file(labels, read_file("train-images-idx3-ubyte"));
    refuse(".", "./train-labels.idx1-ubyte holds images, not labels");
    unlink(labels);
    refuse(".", ".: it lacks train-labels-idx1-ubyte");

    write_training_pair();
    write_file("t10k-images-idx3-ubyte", idx_file(0x08, SINGA_SHAPE(1, 2, 1), BYTES("yz")));
    refuse(".", ".: it lacks t10k-labels-idx1-ubyte");
    write_file("t10k-labels-idx1-ubyte", idx_file(0x08, SINGA_SHAPE(1), BYTES("\0")));
    refuse(".", "has uint8 [1, 1, 2] for each sample, but the other split uint8 [1, 2, 1]");
}

static const char *write_pair(blob x, blob y)
{
    return write_file("data.npz", ZIP(ZIP_DEFLATED, {"x.npy", x}, {"y.npy", y}));
}

static void npz_floats_keep_their_values(void)
{
    blob x = npy_file("<f8", "(2, 2)", ARRAY(double, 0.1, -300, 2, 1e4));
    blob y = npy_file("<f2", "(2, 2)", ARRAY(uint16_t, 0x3e00, 0xfbff, 0x0001, 0));
    singa_dataset *data = singa_dataset_open(scope, write_pair(x, y), NULL);
    check_form(data, "npz 2+0 float32 [2] -> float32 [2] of 0");
    check_split(data, SINGA_SPLIT_TRAIN, ARRAY(float, 0.1F, -300, 2, 1e4F),
                ARRAY(float, 1.5F, -65504, 0x1p-24F, 0));
    singa_dataset_close(data);
}

static void npz_under_keras_names_with_a_column_of_labels(void)
{
    write_file("keras.npz",
               ZIP(ZIP_STORED, {"x_train.npy", npy_file("|u1", "(2, 1, 2)", BYTES("abcd"))},
                   {"y_train.npy", npy_file("|u1", "(2, 1)", BYTES("\1\0"))},
                   {"x_test.npy", npy_file("|u1", "(1, 1, 2)", BYTES("yz"))},
                   {"y_test.npy", npy_file("<i4", "(1,)", ARRAY(int32_t, 2))},
                   {"names.npy", npy_file("<U1", "(1,)", BYTES("a\0\0\0"))}));
    singa_dataset *data = singa_dataset_open(scope, "keras.npz", NULL);
    check_form(data, "npz 2+1 uint8 [1, 1, 2] -> int64 [] of 3");
    check_split(data, SINGA_SPLIT_TEST, BYTES("yz"), ARRAY(int64_t, 2));
    singa_dataset_close(data);
}

static void faults_in_an_npz_name_the_file_and_the_array(void)
{
    blob two = npy_file("|u1", "(2,)", BYTES("\0\1"));
    blob none = npy_file("|u1", "(0,)", BYTES(""));
    refuse(write_pair(none, none), "x in data.npz holds no samples");
    refuse(write_pair(two, npy_file("|u1", "()", BYTES("a"))), "y in data.npz holds no samples");
    refuse(write_pair(npy_file("<f4", "(2, 0)", BYTES("")), two), "its shape is [2, 0]");
    refuse(write_pair(two, npy_file("<i8", "(2,)", ARRAY(int64_t, 0, INT64_MAX))),
           "y in data.npz gives sample 1 the label 9223372036854775807");
    refuse(write_pair(two, npy_file("<U1", "(2,)", BYTES("a\0\0\0b\0\0\0"))),
           "data.npz: tensor \"y\": its type, string, is not supported");
    refuse(write_file("a.npz", ZIP(0, {"x.npy", two})), "a.npz: it has no array named y;");
    refuse(write_file("a.npz", ZIP(0, {"x.npy", two}, {"y.npy", two}, {"x_test.npy", two})),
           "a.npz: it has no array named y_test");
}

static void keep_message(void *user, singa_log_level level, const char *message)
{
    if (level == SINGA_LOG_WARNING)
        snprintf(user, 256, "%s", message);
}

static void tensors_are_copied_and_a_nan_draws_a_warning(void)
{
    blob values = ARRAY(float, 1, 2, 3, NAN);
    singa_tensor *x = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 2), values.data);
    singa_tensor *y = singa_tensor_from(scope, SINGA_BOOL, SINGA_SHAPE(2), "\1\0");
    char warning[256] = "";
    singa_set_log(keep_message, warning);
    singa_dataset *data = singa_dataset_from_tensors(scope, x, y, NULL, NULL);
    singa_set_log(NULL, NULL);
    CHECK_CONTAINS(warning, "NaN or infinity, first in sample 1");
    CHECK(!singa_dataset_from_tensors(scope, x, y, x, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "`test_targets` is NULL");

    singa_scope_reset(scope);
    check_form(data, "tensors 2+0 float32 [2] -> int64 [] of 2");
    check_split(data, SINGA_SPLIT_TRAIN, values, ARRAY(int64_t, 1, 0));
    singa_dataset_close(data);
}

static void moments_by_channel_survive_a_large_mean(void)
{
    const float values[2][3][2] = {{{1, 2}, {16000001, 15999999}, {7, 7}},
                                   {{3, 6}, {15999999, 16000001}, {7, 7}}};
    singa_tensor *x = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 3, 2), values);
    singa_dataset *data = singa_dataset_from_tensors(scope, x, x, NULL, NULL);
    double means[3] = {0};
    double deviations[3] = {0};
    singa_dataset_moments(scope, data, means, deviations, 3);
    const double expected[3][2] = {{3, sqrt(3.5)}, {16000000, 1}, {7, 0}};
    for (int channel = 0; channel < 3; channel++) {
        CHECK_NEAR(means[channel], expected[channel][0], 1e-12);
        CHECK_NEAR(deviations[channel], expected[channel][1], 1e-12);
    }
    singa_dataset_moments(scope, data, means, deviations, 2);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "do not have 2 channels");
    singa_dataset_close(data);
}

int main(void)
{
    scope = singa_scope_create("none");
    enter_scratch_folder();
    RUN(an_idx_folder_in_every_spelling);
    RUN(faults_in_an_idx_folder_name_the_file);
    RUN(npz_floats_keep_their_values);
    RUN(npz_under_keras_names_with_a_column_of_labels);
    RUN(faults_in_an_npz_name_the_file_and_the_array);
    RUN(tensors_are_copied_and_a_nan_draws_a_warning);
    RUN(moments_by_channel_survive_a_large_mean);
    singa_scope_destroy(scope);
    return tap_finish();
}
