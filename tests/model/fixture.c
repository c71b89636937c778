/* What the model tests share. */
#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

singa_scope *scope;

static void (*current_test)(void);

static void run_current(void)
{
    warnings[0] = '\0';
    singa_set_log(keep_warning, NULL);
    const char *backend = getenv("SINGA_BACKEND") ? NULL : "cpu";
    singa_scope *witness = singa_scope_create(backend);
    int64_t before = singa_scope_statistic(witness, SINGA_BYTES_IN_USE);
    scope = singa_scope_create(backend);
    if (CHECK_OK(scope))
        current_test();
    CHECK_OK(scope);
    singa_scope_destroy(scope);
    CHECK_EQUAL(singa_scope_statistic(witness, SINGA_BYTES_IN_USE), before);
    singa_scope_destroy(witness);
}

void run_in_scope(const char *name, void (*test)(void))
{
    current_test = test;
    tap_run(name, run_current);
}

static char *folder;

static void remove_folder(void)
{
    tap_remove_tree(folder);
}

const char *scratch_path(const char *name)
{
    static char pattern[] = "model-test-XXXXXX";
    static char path[256];
    if (!folder) {
        folder = mkdtemp(pattern);
        if (!folder)
            abort();
        atexit(remove_folder);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void *zeroed(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);
    if (!memory)
        abort();
    return memory;
}

singa_tensor *random_tensor(singa_shape shape)
{
    singa_tensor *tensor = singa_empty(scope, SINGA_FLOAT32, shape);
    int64_t count = singa_tensor_count(tensor);
    float *data = zeroed(count * sizeof *data);
    for (int64_t index = 0; index < count; index++)
        data[index] = (float)tap_random_real(-1, 1);
    singa_write(scope, tensor, data, count * sizeof *data);
    free(data);
    return tensor;
}

struct values values_of(singa_tensor *tensor)
{
    struct values values = {0};
    if (CHECK_OK(scope) && CHECK(tensor && singa_tensor_count(tensor) <= MAX_TEST_VALUES)) {
        values.count = singa_tensor_count(tensor);
        singa_tensor *wide = singa_cast(scope, singa_detach(scope, tensor), SINGA_FLOAT64);
        singa_read(scope, wide, values.at, values.count * sizeof(double));
    }
    return values;
}

struct values values_named(const singa_module *module, const char *name)
{
    return values_of(singa_module_tensor(module, name));
}

bool check_values(const char *file, int line, singa_tensor *tensor, const struct values *expected,
                  double tolerance)
{
    struct values actual = values_of(tensor);
    bool held = tap_equal(file, line, "the count", actual.count, expected->count);
    for (int64_t index = 0; held && index < actual.count; index++)
        held = tap_check(file, line, fabs(actual.at[index] - expected->at[index]) <= tolerance,
                         "value %d is %.9g, not %.9g", (int)index, actual.at[index],
                         expected->at[index]);
    return held;
}

bool same_bits(singa_tensor *first, singa_tensor *second)
{
    size_t bytes = singa_tensor_count(first) * singa_dtype_size(singa_tensor_dtype(first));
    char *data = zeroed(2 * bytes);
    singa_read(scope, first, data, bytes);
    singa_read(scope, second, data + bytes, bytes);
    bool same = CHECK_OK(scope) && memcmp(data, data + bytes, bytes) == 0;
    free(data);
    return same;
}

bool same_tensors(const singa_module *first, const singa_module *second)
{
    for (size_t index = 0;; index++) {
        singa_member one = singa_module_member(first, index);
        singa_member other = singa_module_member(second, index);
        if (!one.name || !other.name)
            return index > 0 && one.name == other.name;
        if (strcmp(one.name, other.name) != 0 || !same_bits(one.tensor, other.tensor))
            return false;
    }
}

singa_module *small_net(uint64_t seed, int64_t classes)
{
    const double mean = 0.3;
    const double deviation = 1.0 / 3;
    singa_conv_options same = SINGA_CONV_DEFAULTS;
    same.same = true;
    singa_pooling_options sideways = SINGA_POOLING_DEFAULTS;
    sideways.kernel[0] = 1;
    singa_seed(scope, seed);
    /* clang-format off */
    return singa_sequential(scope,
        singa_named(scope, "input", singa_scaling_layer(scope, &mean, &deviation, 1)),
        singa_named(scope, "features", singa_sequential(scope,
            singa_conv2d_layer(scope, 1, 4, SINGA_SHAPE(3, 3), false, &same),
            singa_batch_norm_layer(scope, 4, NULL),
            singa_relu_layer(scope),
            singa_max_pool2d_layer(scope, NULL),
            singa_avg_pool2d_layer(scope, &sideways))),
        singa_flatten_layer(scope),
        singa_linear_layer(scope, 4 * (SIDE / 2) * (SIDE / 4), 16, true),
        singa_batch_norm_layer(scope, 16, NULL),
        singa_relu_layer(scope),
        singa_dropout_layer(scope, 0.2),
        singa_named(scope, "head", singa_linear_layer(scope, 16, classes, true)));
    /* clang-format on */
}

singa_batch striped_images(int64_t count)
{
    uint8_t(*pixels)[SIDE][SIDE] = zeroed(count * sizeof *pixels);
    int64_t *labels = zeroed(count * sizeof *labels);
    for (int64_t sample = 0; sample < count; sample++) {
        labels[sample] = sample < CLASSES ? sample : tap_random_between(0, CLASSES - 1);
        for (int row = 0; row < SIDE; row++)
            for (int column = 0; column < SIDE; column++)
                pixels[sample][row][column] =
                    tap_random_between(0, 100) + (row == 3 * labels[sample] ? 150 : 0);
    }
    singa_batch batch = {
        singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(count, 1, SIDE, SIDE), pixels),
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), labels),
        count,
        count,
    };
    free(pixels);
    free(labels);
    return batch;
}

singa_dataset *striped_dataset(int64_t train_count, int64_t test_count)
{
    singa_batch train = striped_images(train_count);
    singa_batch test = test_count ? striped_images(test_count) : (singa_batch){0};
    return singa_dataset_from_tensors(scope, train.samples, train.targets, test.samples,
                                      test.targets);
}
