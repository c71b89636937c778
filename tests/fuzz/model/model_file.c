/* Fuzzes model files, as models and as weights. An input is an outline, or else the file itself. */
#include "budget.h"
#include "heritage.h"
#include "outline.h"

#include <singa/onnx.h>

#include <stdlib.h>

static singa_module *small_net(singa_scope *scope)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = SINGA_SHAPE(3);
    return singa_module_parse(
        scope,
        "{\"type\": \"sequential\", \"layers\": ["
        "{\"type\": \"scaling\", \"mean\": [0.5], \"deviation\": [2]},"
        "{\"type\": \"batch_norm\"}, {\"type\": \"linear\", \"outputs\": 2}]}",
        &options);
}

static bool load_as_model(singa_scope *scope, const char *path, const singa_load_options *options)
{
    singa_module *model = singa_load_model(scope, path, options);
    bool is_accepted = fuzz_accepted(scope);
    FUZZ_REQUIRE(is_accepted == (model != NULL));
    if (model)
        run_model(scope, model, SINGA_EVALUATION);
    singa_module_destroy(model);
    fuzz_accepted(scope);
    return is_accepted;
}

static bool load_as_weights(singa_scope *scope, const char *path, const singa_load_options *options)
{
    singa_module *net = small_net(scope);
    singa_load_weights(scope, path, net, options);
    singa_module_destroy(net);
    bool is_accepted = fuzz_accepted(scope);

    heritage known = heritage_read(scope, NULL, path);
    heritage_is_for(&known, "image");
    heritage_free(&known);
    fuzz_accepted(scope);
    return is_accepted;
}

static bool run(singa_scope *scope, blob input)
{
    json_t *outline = object_from(input);
    const char *path = outline ? outline_write(scope, outline, false) : fuzz_file("file", input);
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.partial = json_is_true(json_object_get(outline, "partial"));
    options.new_head = json_is_true(json_object_get(outline, "new_head"));
    options.for_inference = json_is_true(json_object_get(outline, "for_inference"));
    options.outputs = json_integer_value(json_object_get(outline, "outputs"));
    json_decref(outline);

    budget_begin(scope);
    bool is_accepted = fuzz_accepted(scope);
    if (is_accepted) {
        is_accepted = load_as_model(scope, path, &options);
        is_accepted |= load_as_weights(scope, path, &options);
    }
    budget_end(scope);
    return is_accepted;
}

/* Takes over the model. */
static void add_saved(singa_scope *scope, singa_module *model, void (*add)(blob input))
{
    const char *path = fuzz_path("seed");
    singa_save_model(scope, path, model);
    singa_module_destroy(model);
    add(read_file(path));
    json_t *outline = outline_of(scope, path);
    json_object_update_new(outline, json_pack("{s:b, s:b, s:b, s:i}", "partial", false, "new_head",
                                              false, "for_inference", false, "outputs", 0));
    add(text_of(outline));
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    singa_module *net = small_net(scope);
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    singa_module_get_info(net, &info);
    info.class_count = 2;
    info.class_names = (const char *const[]){"no", "yes"};
    info.loss = "cross-entropy";
    info.preparation = "{\"kind\": \"image\"}";
    singa_module_set_info(scope, net, &info);
#ifdef FUZZ_ONNX
    const char *path = fuzz_path("seed.onnx");
    singa_save_onnx(scope, path, net, NULL);
    add_saved(scope, singa_load_model(scope, path, NULL), add);
#endif
    add_saved(scope, net, add);
    add(text_of(json_pack("{s:b, s:{s:[i, [i], f]}}", "partial", true, "tensors", "2.bias",
                          SINGA_FLOAT16, 2, 1.0)));
}

const fuzz_target model_file_target = {
    .name = "model_file",
    .run = run,
    .seed = seed,
    .mutate = mutate_json,
    .backend = "cpu",
};
