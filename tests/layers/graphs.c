/* Descriptions: graphs, sizes left to the data, files, errors, a program's own layers, freezing. */
#include "../model/fixture.h"
#include "quotes.h"

#include <stdio.h>

#define NET(layers) "{'type': 'sequential', 'layers': [" layers "]}"
#define GRAPH(layers) "{'type': 'graph', 'layers': [" layers "]}"

static void check_shape(const singa_tensor *tensor, const char *expected)
{
    CHECK_CONTAINS(singa_format_shape(singa_tensor_shape(tensor)).text, expected);
}

static void write_file(const char *path, const char *bytes, size_t length)
{
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, length, file) == length);
    if (file)
        fclose(file);
}

/* Copies the manual's first block of JSON to a file. */
static void extract_example(const char *path)
{
    static char manual[1 << 16];
    const char *root = getenv("TOP_SRCDIR");
    snprintf(manual, sizeof manual, "%s/docs/layers.md", root ? root : "..");
    FILE *file = fopen(manual, "rb");
    if (!file)
        return;
    manual[fread(manual, 1, sizeof manual - 1, file)] = '\0';
    fclose(file);
    const char *start = strstr(manual, "```json");
    start = start ? strchr(start, '{') : NULL;
    if (start)
        write_file(path, start, strcspn(start, "`"));
}

static void the_manuals_example_learns_and_is_saved(void)
{
    singa_load_options options = options_for(SINGA_SHAPE(0, 1, SIDE, SIDE), CLASSES);
    options.input_dtype = SINGA_UINT8;
    extract_example(scratch_path("net.json"));
    singa_module *net = singa_load_net(scope, scratch_path("net.json"), &options);
    check_shape(singa_module_tensor(net, "stem.weight"), "[16, 1, 3, 3]");
    check_shape(singa_module_tensor(net, "classes.weight"), "[3, 128]");
    CHECK_EQUAL(singa_module_get_info(net, &SINGA_MODULE_INFO_DEFAULTS)->input_shape.rank, 3);

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adam";
    recipe.rate = 0.003;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_batch batch = striped_images(12);
    double first = singa_train_step(scope, trainer, batch.samples, batch.targets);
    double last = first;
    for (int step = 0; step < 20; step++)
        last = singa_train_step(scope, trainer, batch.samples, batch.targets);
    CHECK_THAT(last < first / 4, "the loss went from %g to %g", first, last);

    singa_save_model(scope, scratch_path("net.safetensors"), net);
    singa_module *loaded = singa_load_model(scope, scratch_path("net.safetensors"), NULL);
    CHECK(same_bits(singa_predict(scope, net, batch.samples),
                    singa_predict(scope, loaded, batch.samples)));
    singa_module_destroy(loaded);
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

static void inference_changes_nothing_but_the_sizes(void)
{
    singa_seed(scope, 5);
    singa_module *inferred = parse_quoted(
        scope,
        NET("{'type': 'conv1d', 'outputs': 4, 'kernel': 3}, {'type': 'batch_norm'},"
            "{'type': 'dropout'}, {'type': 'flatten'}, {'type': 'linear'}, {'type': 'softmax'}"),
        options_for(SINGA_SHAPE(0, 2, 9), 5));
    singa_seed(scope, 5);
    singa_module *written =
        parse_quoted(scope,
                     NET("{'type': 'conv1d', 'inputs': 2, 'outputs': 4, 'kernel': 3},"
                         "{'type': 'batch_norm', 'channels': 4}, {'type': 'dropout'},"
                         "{'type': 'flatten'}, {'type': 'linear', 'inputs': 28, 'outputs': 5},"
                         "{'type': 'softmax'}"),
                     SINGA_LOAD_DEFAULTS);
    CHECK(inferred && same_tensors(inferred, written));
    singa_module_destroy(written);
    singa_module_destroy(inferred);
}

static void inference_allocates_no_activation(void)
{
    singa_scope_trim(scope);
    singa_module *net = parse_quoted(scope,
                                     NET("{'type': 'conv2d', 'outputs': 4, 'kernel': 1},"
                                         "{'type': 'global_avg_pool'}, {'type': 'linear'}"),
                                     options_for(SINGA_SHAPE(0, 3, 2048, 2048), 2));
    CHECK_EQUAL(singa_module_parameter_count(net), 16 + 10);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_PEAK) < 1 << 20);
    singa_module_destroy(net);
}

static void an_error_names_the_layer_and_the_key(void)
{
    static const char *const cases[][2] = {
        {NET("{'type': 'conv2D'}"), "layer 0: unknown \"type\" \"conv2D\"; did you mean 'conv2d'?"},
        {NET("{'type': 'conv2d', 'outputs': 2, 'kernel_size': 3}"), "did you mean 'kernel'?"},
        {GRAPH("{'type': 'relu', 'form': 'input'}"), "did you mean 'from'?"},
        {NET("{'type': 'conv2d', 'kernel': 1}, {'type': 'linear'}"),
         "layer 0: conv2d: the key \"outputs\" is missing"},
        {NET("{'type': 'reshape'}"), "layer 0: reshape: the key \"shape\" is missing"},
        {NET("{'type': 'pad', 'padding': [1, 1], 'mode': 'wrap'}"),
         "pad: \"mode\" must be one of constant, reflect, replicate, circular"},
        {NET("{'type': 'reshape', 'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}"),
         "\"shape\" must be a list of at most 12 integers"},
        {NET("{'type': 'resize'}"), "resize: it needs either \"size\" or \"scale\""},
        {NET("{'type': 'resize', 'size': [2, 2, 2]}"), "layer 0 (resize): the input [2, 3, 4, 4]"},
        {NET("{'type': 'split', 'part': 2}"), "split: \"part\" must be from 0 to 1"},
        {NET("{'type': 'split', 'part': 0}"), "layer 0 (split): \"parts\" is 2, which must divide"},
        {NET(NET("{'type': 'group_norm', 'name': 'norm', 'groups': 2}")),
         "layer 0.norm: group_norm: \"groups\" is 2, which must divide the 3 channels"},
        {NET(NET("{'type': 'relu'}, {'type': 'conv2d', 'outputs': 2, 'kernel': 5}")),
         "layer 0.1 (conv2d): "},
        {NET("{'type': 'linear', 'inputs': 7}"), "layer 0 (linear): "},
        {NET("{'type': 'layer_norm', 'features': 5, 'affine': false}"),
         "layer 0 (layer_norm): the input [2, 3, 4, 4] must end in the \"features\" [5]"},
        {NET("{'type': 'residual', 'layers': [{'type': 'conv2d', 'outputs': 1, 'kernel': 1}]}"),
         "layer 0 (residual): the body gives [2, 1, 4, 4] but the shortcut [2, 3, 4, 4]"},
        {NET("{'type': 'residual'}"), "residual: its \"layers\" must hold a body"},
        {NET("{'type': 'add'}"), "layer 0 (add): it needs two or more"},
        {NET("{'type': 'add', 'layers': [{'type': 'relu'}, {'type': 'global_avg_pool'}]}"),
         "layer 0 (add): the inputs [2, 3, 4, 4] and [2, 3] differ"},
        {NET("{'type': 'relu', 'from': 'input'}"), "which only a graph's layers take"},
        {"{'type': 'relu', 'from': 'input'}", "only a graph's layers take \"from\""},
        {GRAPH("{'type': 'relu', 'from': []}"), "layer 0: relu: \"from\" must be a name or a list"},
        {GRAPH("{'type': 'add', 'inputs': ['input', 'input']}"), "go under \"from\""},
        {GRAPH("{'type': 'relu', 'name': 'input'}"), "the name \"input\" is the graph's own"},
        {GRAPH("{'type': 'relu', 'name': 'left'}, {'type': 'add', 'from': ['input', 'lfet']}"),
         "its layer 0 (add): \"from\" names \"lfet\", which is not in the graph; did you mean "
         "'left'?"},
        {GRAPH("{'type': 'relu', 'name': 'a', 'from': 'b'}, {'type': 'relu', 'name': 'b'}"),
         "its layer a (relu): \"from\" names \"b\", which does not come before it"},
        {GRAPH("{'type': 'relu', 'name': 'a', 'from': 'a'}"), "a graph has no cycles"},
        {GRAPH("{'type': 'tanh', 'name': 'idle'}, {'type': 'relu', 'from': 'input'}"),
         "no \"from\" names its layer idle (tanh)"},
        {GRAPH("{'type': 'linear', 'from': ['input', 'input']}"),
         "its layer 0 (linear): \"from\" names 2 layers, but it takes one input"},
        {GRAPH("{'type': 'max_pool2d'}, {'type': 'concat', 'from': ['input', '0']}"),
         "layer 1 (concat): "},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        CHECK(!parse_quoted(scope, cases[index][0], options_for(SINGA_SHAPE(0, 3, 4, 4), 2)));
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, cases[index][1]);
        CHECK(!singa_scope_is_recording(scope));
    }
    CHECK(!parse_quoted(scope, "{'type': 'linear', 'outputs': 2}", SINGA_LOAD_DEFAULTS));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "linear: the key \"inputs\" is missing");
    CHECK(!parse_quoted(scope, "{'type': 'resize', 'scale': 65536}",
                        options_for(SINGA_SHAPE(0, 1, (INT64_C(1) << 48) + 1), 0)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "too large for this \"scale\"");
    CHECK(!singa_activation_layer(scope, "swoosh"));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "unknown activation \"swoosh\"; the choices are elu");
}

static void a_bad_file_is_named(void)
{
    CHECK(!singa_load_net(scope, scratch_path("absent.json"), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "absent.json: No such file");
    write_file(scratch_path("cut.json"), "{\n\"type\"", 8);
    CHECK(!singa_load_net(scope, scratch_path("cut.json"), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "cut.json: line 2");
    write_file(scratch_path("binary.json"), "{\"type\": \"relu\"}\0x", 18);
    CHECK(!singa_load_net(scope, scratch_path("binary.json"), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "binary.json: it holds a NUL byte");
}

static void a_graph_can_be_built_in_c(void)
{
    singa_module *children[] = {
        singa_named(scope, "a", singa_activation_layer(scope, "tanh")),
        singa_named(scope, "b",
                    singa_fed_from(scope, "input", singa_layer_norm_layer(scope, 3, 0.5))),
        singa_fed_from(scope, "a b  a",
                       singa_layer(scope, "{\"type\": \"concat\", \"axis\": %d}", 0)),
    };
    singa_module *graph = singa_graph_of(scope, children, COUNT_OF(children));
    singa_tensor *x = random_tensor(SINGA_SHAPE(2, 3));
    singa_tensor *parts[] = {singa_tanh(scope, x), singa_layer_norm(scope, x, 1, NULL, NULL, 0.5),
                             singa_tanh(scope, x)};
    struct values expected = values_of(singa_concat(scope, parts, COUNT_OF(parts), 0));
    CHECK_VALUES(singa_predict(scope, graph, x), &expected, 1e-6);
    singa_module_destroy(graph);
}

static void a_graph_frees_what_it_has_read(void)
{
    enum { LENGTH = 20, BYTES = 1 << 20 };
    singa_module *children[LENGTH];
    for (size_t index = 0; index < LENGTH; index++)
        children[index] = singa_relu_layer(scope);
    singa_module *graph = singa_graph_of(scope, children, LENGTH);
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(BYTES / sizeof(float)));
    singa_scope_trim(scope);
    singa_predict(scope, graph, x);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_PEAK) < 4 * (int64_t)BYTES);
    singa_module_destroy(graph);
}

/* ---- A program's own layer: weight * (a - b), or weight * (a + b) ---- */

struct blend {
    int64_t width;
    singa_choice sign;
};

static void declare_blend(singa_scope *owner, singa_module *module)
{
    const struct blend *blend = singa_module_settings(module);
    singa_module_declare(owner, module, "weight", SINGA_PARAMETER, SINGA_FLOAT32,
                         SINGA_SHAPE(blend->width));
}

static singa_tensor *forward_blend(singa_scope *owner, const singa_module *module, singa_tensor *x,
                                   singa_mode mode)
{
    (void)mode;
    return singa_mul(owner, x, singa_module_tensor(module, "weight"));
}

static singa_tensor *join_blend(singa_scope *owner, const singa_module *module,
                                singa_tensor *const *inputs, size_t count, singa_mode mode)
{
    const struct blend *blend = singa_module_settings(module);
    singa_tensor *last = inputs[count - 1];
    last = blend->sign.index == 0 ? last : singa_neg(owner, last);
    return forward_blend(owner, module, singa_add(owner, inputs[0], last), mode);
}

static const singa_layer_type blend_type = {
    .size = sizeof(singa_layer_type),
    .name = "blend",
    .settings =
        (const singa_setting[]){
            {"width", SINGA_SETTING_INTEGER, offsetof(struct blend, width), 1, 100},
            {"sign", SINGA_SETTING_CHOICE, offsetof(struct blend, sign), 0, 0},
            {0}},
    .settings_size = sizeof(struct blend),
    .defaults = &(const struct blend){0, {0, (const char *const[]){"plus", "minus", NULL}}},
    .declare = declare_blend,
    .forward = forward_blend,
    .input_key = "width",
    .input_axis = -1,
    .join = join_blend,
};

static void a_programs_own_layer_is_inferred_joined_and_saved(void)
{
    singa_load_options options = options_for(SINGA_SHAPE(0, 3), 0);
    options.types = (const singa_layer_type *[]){&blend_type, NULL};
    singa_module *net = parse_quoted(
        scope,
        GRAPH("{'type': 'relu'}, {'type': 'blend', 'sign': 'minus', 'from': ['input', '0'],"
              "'init': {'weight': {'type': 'constant', 'value': 2}}}"),
        options);
    singa_save_model(scope, scratch_path("blend.safetensors"), net);
    singa_module *loaded = singa_load_model(scope, scratch_path("blend.safetensors"), &options);
    singa_tensor *x =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 3), (float[]){-1, 2, -3});
    struct values expected = {3, {-2, 0, -6}};
    CHECK_VALUES(singa_predict(scope, loaded, x), &expected, 0);
    singa_module_destroy(loaded);
    singa_module_destroy(net);
}

/* ---- Freezing ---- */

static void train_once(singa_module *net)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.1;
    recipe.weight_decay = 0.1;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_train_step(scope, trainer, random_tensor(SINGA_SHAPE(4, 3)),
                     random_tensor(SINGA_SHAPE(4, 2)));
    singa_trainer_destroy(trainer);
}

/* One bit for each parameter that a step changes. */
static unsigned moved_by_a_step(singa_module *net)
{
    enum { COUNT = 4 };
    singa_tensor *before[COUNT];
    for (size_t index = 0; index < COUNT; index++)
        before[index] =
            singa_clone(scope, singa_detach(scope, singa_module_member(net, index).tensor));
    train_once(net);
    unsigned moved = 0;
    for (size_t index = 0; index < COUNT; index++)
        moved |= (unsigned)!same_bits(before[index], singa_module_member(net, index).tensor)
                 << index;
    return moved;
}

static void frozen_parameters_stay_as_they_are(void)
{
    singa_module *net = parse_quoted(scope,
                                     NET("{'type': 'linear', 'name': 'body', 'outputs': 4},"
                                         "{'type': 'linear', 'name': 'head'}"),
                                     options_for(SINGA_SHAPE(0, 3), 2));
    singa_module_freeze(scope, net, "body.*", true);
    CHECK_EQUAL(moved_by_a_step(net), 0xc);
    singa_module_freeze(scope, net, "*.bias", false);
    CHECK_EQUAL(moved_by_a_step(net), 0xe);
    singa_module_freeze(scope, net, "tail.*", true);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "no parameter matches \"tail.*\"; there are body.weight, body.bias, head.weight");
    singa_module_destroy(net);
}

int main(void)
{
    TEST(the_manuals_example_learns_and_is_saved);
    TEST(inference_changes_nothing_but_the_sizes);
    TEST(inference_allocates_no_activation);
    TEST(an_error_names_the_layer_and_the_key);
    TEST(a_bad_file_is_named);
    TEST(a_graph_can_be_built_in_c);
    TEST(a_graph_frees_what_it_has_read);
    TEST(a_programs_own_layer_is_inferred_joined_and_saved);
    TEST(frozen_parameters_stay_as_they_are);
    return tap_finish();
}
