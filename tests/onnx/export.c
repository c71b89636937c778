/* Export: round trips through the importer, and what becomes of files and info.
 * Given a folder, it also leaves each case there for ONNX Runtime; see crosscheck/onnx_export.py.
 */
#include "export.h"
#include "config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of the largest difference, over the largest output. */
static const double tolerance = 2e-5;

static const char *kept_folder;
static char path[512];

singa_module *taking(singa_module *module, singa_shape sample)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    singa_module_get_info(module, &info);
    info.input_shape = sample;
    singa_module_set_info(scope, module, &info);
    return module;
}

singa_tensor *random_batch(singa_dtype dtype, int64_t batch, singa_shape sample)
{
    singa_shape shape = SINGA_SHAPE(batch);
    for (int axis = 0; axis < sample.rank; axis++)
        shape.sizes[shape.rank++] = sample.sizes[axis];
    if (singa_dtype_is_float(dtype))
        return singa_uniform(scope, dtype, shape, -4, 4);
    int64_t end = dtype == SINGA_UINT8 ? UINT8_MAX + 1 : TOKENS;
    return singa_cast(scope, singa_randint(scope, shape, 0, end), dtype);
}

/* ---- Round trips ---- */

const char *exported_path(void)
{
    return path;
}

/* A node's type is its field 4, a string. */
bool exported_has(const char *type)
{
    static char data[1 << 20];
    char field[64];
    int length = snprintf(field, sizeof field, "\x22%c%s", (char)strlen(type), type);
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    size_t bytes = fread(data, 1, sizeof data, file);
    fclose(file);
    return memmem(data, bytes, field, length) != NULL;
}

static double largest(singa_tensor *x)
{
    return singa_item(scope, singa_max(scope, singa_abs(scope, x), SINGA_ALL_AXES, false));
}

static void check_same(const char *title, singa_tensor *actual, singa_tensor *expected)
{
    if (!CHECK_THAT(actual, "%s: %s", title, singa_scope_error(scope)))
        return;
    singa_shape_text shape = singa_format_shape(singa_tensor_shape(actual));
    bool fits = strcmp(shape.text, singa_format_shape(singa_tensor_shape(expected)).text) == 0 &&
                singa_tensor_dtype(actual) == singa_tensor_dtype(expected);
    if (!CHECK_THAT(fits, "%s: the output is %s %s", title,
                    singa_dtype_name(singa_tensor_dtype(actual)), shape.text))
        return;
    expected = singa_cast(scope, expected, SINGA_FLOAT32);
    double error = largest(singa_sub(scope, actual, expected)) / largest(expected);
    CHECK_THAT(error <= tolerance, "%s: the error is %g", title, error);
}

/* So that the export can be trained further, and its weights be loaded into the original. */
static void check_parameters(const char *title, const singa_module *model, const singa_module *copy)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++) {
        singa_tensor *tensor = singa_module_tensor(copy, member.name);
        if (member.role == SINGA_PARAMETER)
            CHECK_THAT(tensor && same_bits(tensor, member.tensor), "%s: %s", title, member.name);
    }
    CHECK_THAT(singa_module_parameter_count(copy) == singa_module_parameter_count(model),
               "%s: other tensors are trained", title);
}

static void keep_case(const char *title, singa_tensor *x, singa_tensor *y)
{
    char name[sizeof path + 8];
    snprintf(name, sizeof name, "%s.npz", path);
    singa_save_npz(scope, name, (singa_named_tensor[]){{"x", x}, {"y", y}}, 2);
    tap_note("kept %s as %s", path, title);
}

void check_round_trip(const char *title, const singa_module *model, singa_tensor *x)
{
    static int count;
    if (kept_folder)
        snprintf(path, sizeof path, "%s/%d.onnx", kept_folder, count++);
    else
        snprintf(path, sizeof path, "%s", scratch_path("model.onnx"));
    singa_onnx_options options = SINGA_ONNX_DEFAULTS;
    options.input_dtype = singa_tensor_dtype(x);
    singa_save_onnx(scope, path, model, &options);
    singa_tensor *expected = singa_predict(scope, model, x);
    if (kept_folder)
        keep_case(title, x, expected);

    for (int for_inference = 0; for_inference <= 1; for_inference++) {
        singa_load_options loading = SINGA_LOAD_DEFAULTS;
        loading.for_inference = for_inference;
        singa_module *copy = singa_load_model(scope, path, &loading);
        check_same(title, singa_predict(scope, copy, x), expected);
        if (copy && !for_inference)
            check_parameters(title, model, copy);
        singa_module_destroy(copy);
    }
    singa_scope_clear_error(scope);
}

/* ---- Files and info ---- */

static singa_module *classifier(void)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(1, SIDE, SIDE);
    info.class_count = CLASSES;
    info.class_names = (const char *[]){"cat", "dog", "émeu"};
    info.loss = "cross-entropy";
    info.preparation = "{\"size\": 8}";
    singa_module *model = small_net(1, CLASSES);
    singa_module_set_info(scope, model, &info);
    return model;
}

static void the_file_keeps_the_info_and_takes_pixels(void)
{
    singa_module *model = classifier();
    singa_save_onnx(scope, scratch_path("info.onnx"), model, NULL);
    singa_module *copy = singa_load_model(scope, scratch_path("info.onnx"), NULL);
    const singa_module_info *info = singa_module_get_info(copy, &SINGA_MODULE_INFO_DEFAULTS);
    if (CHECK_EQUAL(info->class_count, CLASSES)) {
        CHECK_CONTAINS(info->class_names[2], "émeu");
        CHECK_CONTAINS(info->loss, "cross-entropy");
        CHECK_CONTAINS(info->preparation, "{\"size\": 8}");
        CHECK_CONTAINS(singa_format_shape(singa_module_input(copy, 0)->shape).text,
                       "[-1, 1, 8, 8]");
        CHECK_CONTAINS(singa_format_shape(singa_module_output(copy, 0)->shape).text, "[-1, 3]");
    }
    singa_tensor *pixels = random_batch(SINGA_UINT8, 5, info->input_shape);
    check_same("pixels", singa_predict(scope, copy, pixels), singa_predict(scope, model, pixels));
    singa_module_destroy(copy);
    singa_module_destroy(model);
}

static void an_imported_model_goes_back_with_its_new_weights(void)
{
    singa_module *model = classifier();
    singa_save_onnx(scope, scratch_path("first.onnx"), model, NULL);
    singa_module *tuned = singa_load_model(scope, scratch_path("first.onnx"), NULL);
    singa_tensor *x = random_batch(SINGA_FLOAT32, 4, SINGA_SHAPE(1, SIDE, SIDE));
    singa_trainer *trainer = singa_trainer_create(scope, tuned, NULL);
    singa_train_step(scope, trainer, x, singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(4)));
    singa_trainer_destroy(trainer);
    CHECK(!same_bits(singa_predict(scope, tuned, x), singa_predict(scope, model, x)));
    check_round_trip("tuned", tuned, x);

    /* As a layer, it is traced like any other. */
    singa_module *larger =
        singa_sequential(scope, tuned, singa_linear_layer(scope, CLASSES, 2, true));
    check_round_trip("imported layer", taking(larger, SINGA_SHAPE(1, SIDE, SIDE)), x);
    singa_module_destroy(larger);
    singa_module_destroy(model);
}

static void bad_arguments_are_named(void)
{
    singa_module *model = singa_linear_layer(scope, 3, 2, true);
    const char *name = scratch_path("bad.onnx");
    singa_save_onnx(scope, name, model, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "lacks its input's shape");
    singa_save_onnx(scope, name, taking(model, SINGA_SHAPE(4)), NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "an input of float32 [2, 4]");
    singa_save_onnx(scope, name, NULL, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "module");
    singa_save_onnx(scope, "no/such/folder.onnx", taking(model, SINGA_SHAPE(3)), NULL);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "no/such/folder.onnx");
    singa_recording_begin(scope);
    singa_save_onnx(scope, name, model, NULL);
    singa_plan_destroy(singa_recording_end(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "while recording");
    CHECK(access(name, F_OK) != 0);

    singa_save_onnx(scope, name, model, NULL);
    singa_load_options loading = SINGA_LOAD_DEFAULTS;
    loading.for_inference = true;
    singa_module *copy = singa_load_model(scope, name, &loading);
    singa_onnx_options options = SINGA_ONNX_DEFAULTS;
    singa_save_onnx(scope, name, copy, &options);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "loaded for inference");
    options.input_dtype = SINGA_UINT8;
    singa_save_onnx(scope, name, copy, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "keeps the dtypes");
    singa_module_destroy(copy);
    singa_module_destroy(model);
}

static void export_says_what_it_needs(void)
{
    singa_module *model = classifier();
    singa_save_onnx(scope, scratch_path("absent.onnx"), model, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "libprotobuf-c-dev");
    singa_module_destroy(model);
    tap_skip("the rest needs protobuf-c");
}

#ifdef HAVE_PROTOBUF
static const bool has_protobuf = true;
#else
static const bool has_protobuf = false;
#endif

int main(int count, char **arguments)
{
    kept_folder = count > 1 ? arguments[1] : NULL;
    if (!has_protobuf) {
        TEST(export_says_what_it_needs);
        return tap_finish();
    }
    test_built_in_exports();
    test_own_exports();
    TEST(the_file_keeps_the_info_and_takes_pixels);
    TEST(an_imported_model_goes_back_with_its_new_weights);
    TEST(bad_arguments_are_named);
    return tap_finish();
}
