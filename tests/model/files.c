/* Model files: round trips, weights that do not fit, and damage. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct file {
    size_t size;
    char bytes[16384];
};

static struct file read_file(const char *name)
{
    struct file file = {0};
    FILE *stream = fopen(scratch_path(name), "rb");
    if (!stream)
        abort();
    file.size = fread(file.bytes, 1, sizeof file.bytes, stream);
    CHECK(feof(stream));
    fclose(stream);
    return file;
}

/* Its running statistics have moved, so that no tensor is as a new net's. */
static singa_module *saved_net(void)
{
    singa_module *net = small_net(1, CLASSES);
    singa_batch batch = striped_images(8);
    singa_trainer *trainer = singa_trainer_create(scope, net, NULL);
    singa_train_step(scope, trainer, batch.samples, batch.targets);
    singa_trainer_destroy(trainer);

    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(1, SIDE, SIDE);
    info.class_count = CLASSES;
    info.class_names = (const char *const[]){"7", "say \"hi\"\\\n", "caf\xc3\xa9"};
    info.loss = "mse";
    singa_module_set_info(scope, net, &info);
    singa_module_set_info(scope, net, singa_module_get_info(net, &SINGA_MODULE_INFO_DEFAULTS));
    singa_save_model(scope, scratch_path("net"), net);
    return net;
}

static void the_preparation_of_a_wide_table_is_kept(void)
{
    enum { BYTES = 9 << 20 };
    char *text = calloc(BYTES + 1, 1);
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.preparation = memset(text, ' ', BYTES);
    singa_module *net = singa_relu_layer(scope);
    singa_module_set_info(scope, net, &info);
    singa_save_model(scope, scratch_path("wide"), net);
    singa_module *loaded = singa_load_model(scope, scratch_path("wide"), NULL);
    if (CHECK_OK(scope))
        CHECK(strcmp(singa_module_get_info(loaded, &info)->preparation, text) == 0);
    singa_module_destroy(loaded);
    singa_module_destroy(net);
    free(text);
}

static void the_info_fills_only_what_the_caller_has(void)
{
    singa_module *net = saved_net();
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.size = offsetof(singa_module_info, loss);
    singa_module_get_info(net, &info);
    CHECK_EQUAL(info.class_count, CLASSES);
    CHECK(!info.loss && info.size == offsetof(singa_module_info, loss));
    singa_module_destroy(net);
}

static void a_model_loads_from_a_path_or_from_memory(void)
{
    singa_module *net = saved_net();
    struct file file = read_file("net");
    singa_module *loaded[] = {
        singa_load_model(scope, scratch_path("net"), NULL),
        singa_load_model_memory(scope, file.bytes, file.size, NULL),
    };
    singa_tensor *x = striped_images(5).samples;
    for (size_t index = 0; index < COUNT_OF(loaded) && CHECK_OK(scope); index++) {
        CHECK(same_tensors(loaded[index], net));
        CHECK(same_bits(singa_predict(scope, loaded[index], x), singa_predict(scope, net, x)));
        CHECK(singa_requires_grad(singa_module_tensor(loaded[index], "head.weight")));
        const singa_module_info *info =
            singa_module_get_info(loaded[index], &SINGA_MODULE_INFO_DEFAULTS);
        CHECK_CONTAINS(singa_format_shape(info->input_shape).text, "[1, 8, 8]");
        CHECK(info->class_count == CLASSES && strcmp(info->class_names[0], "7") == 0 &&
              strcmp(info->class_names[1], "say \"hi\"\\\n") == 0 &&
              strcmp(info->class_names[2], "caf\xc3\xa9") == 0);
        CHECK_CONTAINS(info->loss, "mse");

        singa_save_model(scope, scratch_path("again"), loaded[index]);
        struct file again = read_file("again");
        CHECK(again.size == file.size && memcmp(again.bytes, file.bytes, file.size) == 0);
        singa_module_destroy(loaded[index]);
    }
    singa_module_destroy(net);
}

static void bad_info_changes_nothing(void)
{
    singa_module *net = saved_net();
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.class_count = 2;
    info.class_names = (const char *const[]){"tea", "caf\xe9"};
    singa_module_set_info(scope, net, &info);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a class name is not UTF-8");
    CHECK_EQUAL(singa_module_get_info(net, &SINGA_MODULE_INFO_DEFAULTS)->class_count, CLASSES);
    singa_module_destroy(net);
}

static void another_class_count_is_listed_and_loads_in_part_on_request(void)
{
    singa_module *saved = saved_net();
    singa_module *net = small_net(2, 5);
    singa_module *before = small_net(2, 5);
    singa_load_weights(scope, scratch_path("net"), net, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "head.weight is [3, 16] in the file but [5, 16] in the model, "
                "head.bias is [3] in the file but [5] in the model");
    CHECK(same_tensors(net, before));

    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.partial = true;
    singa_load_weights(scope, scratch_path("net"), net, &options);
    CHECK_CONTAINS(warnings, "loaded in part: head.weight");
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(net, index)).name; index++) {
        const singa_module *source = strncmp(member.name, "head.", 5) == 0 ? before : saved;
        CHECK_THAT(same_bits(member.tensor, singa_module_tensor(source, member.name)), "%s differs",
                   member.name);
    }
    singa_module_destroy(before);
    singa_module_destroy(net);
    singa_module_destroy(saved);
}

static void every_kind_of_mismatch_is_named(void)
{
    singa_module *net = singa_batch_norm_layer(scope, 2, NULL);
    singa_tensor *half = singa_full(scope, SINGA_FLOAT16, SINGA_SHAPE(2), 1.5);
    const singa_named_tensor tensors[] = {
        {"extra", half},
        {"weight", half},
        {"bias", singa_zeros(scope, SINGA_INT32, SINGA_SHAPE(2))},
    };
    singa_save_npz(scope, scratch_path("mixed.npz"), tensors, 3);
    singa_load_weights(scope, scratch_path("mixed.npz"), net, NULL);
    CHECK_CONTAINS(singa_scope_error(scope), "bias is int32 in the file but float32 in the model");
    CHECK_CONTAINS(singa_scope_error(scope), "running_var is not in the file");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "extra is not in the model");

    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.partial = true;
    singa_load_weights(scope, scratch_path("mixed.npz"), net, &options);
    CHECK_VALUES(singa_module_tensor(net, "weight"), (&(struct values){2, {1.5, 1.5}}), 0);
    singa_module_destroy(net);

    net = singa_zoo_model(scope, "cnn", SINGA_SHAPE(1, 4, 4), 2, NULL);
    singa_load_weights(scope, scratch_path("mixed.npz"), net, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no tensor fits the model");
    singa_module_destroy(net);
}

/* An .npz has checksums, so damage to its last tensor shows only once the first has been read. */
static void damage_found_late_changes_no_weight(void)
{
    const float marker[] = {1.25F, -7.5F};
    const singa_named_tensor tensors[] = {
        {"weight", random_tensor(SINGA_SHAPE(2, 2))},
        {"bias", singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2), marker)},
    };
    singa_save_npz(scope, scratch_path("late.npz"), tensors, 2);
    struct file file = read_file("late.npz");
    char *place = memmem(file.bytes, file.size, marker, sizeof marker);
    FILE *stream = fopen(scratch_path("late.npz"), "wb");
    if (!place || !stream)
        abort();
    *place ^= 1;
    fwrite(file.bytes, 1, file.size, stream);
    fclose(stream);

    singa_module *net = singa_linear_layer(scope, 2, 2, true);
    struct values before = values_named(net, "weight");
    singa_load_weights(scope, scratch_path("late.npz"), net, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "late.npz");
    CHECK_VALUES(singa_module_tensor(net, "weight"), &before, 0);
    singa_module_destroy(net);
}

static void bad_metadata_is_refused_before_allocating(void)
{
    const char *fits = "{\"type\": \"linear\", \"inputs\": 2, \"outputs\": 2, \"bias\": false}";
    const char *huge = "{\"type\": \"linear\", \"inputs\": 200000, \"outputs\": 200000}";
    const struct {
        const char *version;
        const char *architecture;
        singa_metadata other;
        singa_status status;
        const char *message;
    } cases[] = {
        {"2", fits, {"a", "b"}, SINGA_ERROR_UNSUPPORTED, "singa.version is \"2\""},
        {"1", "{", {"a", "b"}, SINGA_ERROR_FORMAT, "singa.architecture: line 1"},
        {"1", huge, {"a", "b"}, SINGA_ERROR_FORMAT, "weight is [2, 2] in the file but [200000, "},
        {"1", fits, {"singa.input_shape", "[2.5]"}, SINGA_ERROR_FORMAT, "singa.input_shape: "},
        {"1", fits, {"singa.input_shape", "[-2]"}, SINGA_ERROR_ARGUMENT, "input shape"},
        {"1", fits, {"singa.class_names", "[1]"}, SINGA_ERROR_FORMAT, "singa.class_names: "},
    };
    const singa_named_tensor weight = {"weight", random_tensor(SINGA_SHAPE(2, 2))};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        const singa_metadata metadata[] = {
            {"singa.version", cases[index].version},
            {"singa.architecture", cases[index].architecture},
            cases[index].other,
        };
        singa_save_safetensors(scope, scratch_path("crafted"), &weight, 1, metadata, 3);
        int64_t allocations = singa_scope_statistic(scope, SINGA_ALLOCATIONS);
        CHECK(!singa_load_model(scope, scratch_path("crafted"), NULL));
        CHECK_CONTAINS(singa_scope_error(scope), "crafted: ");
        CHECK_FAILS(scope, cases[index].status, cases[index].message);
        CHECK_EQUAL(singa_scope_statistic(scope, SINGA_ALLOCATIONS), allocations);
    }
    singa_save_safetensors(scope, scratch_path("plain"), &weight, 1, NULL, 0);
    CHECK(!singa_load_model(scope, scratch_path("plain"), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "load it as weights");
}

static void a_truncated_or_corrupt_file_is_named(void)
{
    singa_module_destroy(saved_net());
    struct file file = read_file("net");
    for (size_t size = 0; size < file.size; size += 37) {
        CHECK(!singa_load_model_memory(scope, file.bytes, size, NULL));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "the model in memory");
    }

    /* A change to a value or to a setting can leave a valid model. */
    int64_t header = (uint8_t)file.bytes[0] | (uint8_t)file.bytes[1] << 8;
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        struct file damaged = file;
        damaged.bytes[tap_random_between(0, header + 7)] = (char)tap_random_between(' ', '~');
        singa_module *net = singa_load_model_memory(scope, damaged.bytes, damaged.size, NULL);
        if (!net && CHECK_CONTAINS(singa_scope_error(scope), "the model in memory"))
            refused++;
        singa_scope_clear_error(scope);
        singa_module_destroy(net);
    }
    CHECK(refused > 800);
}

int main(void)
{
    TEST(a_model_loads_from_a_path_or_from_memory);
    TEST(the_preparation_of_a_wide_table_is_kept);
    TEST(the_info_fills_only_what_the_caller_has);
    TEST(bad_info_changes_nothing);
    TEST(another_class_count_is_listed_and_loads_in_part_on_request);
    TEST(every_kind_of_mismatch_is_named);
    TEST(damage_found_late_changes_no_weight);
    TEST(bad_metadata_is_refused_before_allocating);
    TEST(a_truncated_or_corrupt_file_is_named);
    return tap_finish();
}
