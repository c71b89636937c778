/* Imported models as modules: what is trained, fine-tuning, new heads, saving and the info. */
#include "message.h"

#include <math.h>
#include <string.h>

#define X input("x", FLOAT, SINGA_SHAPE(-1, 2))
#define Y output("y")

/* The names of the parameters, with a space after each. */
static void check_parameters(blob file, const char *expected)
{
    singa_module *model = load(file);
    char names[512] = "";
    char *end = names;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++) {
        CHECK_EQUAL(singa_requires_grad(member.tensor), member.role == SINGA_PARAMETER);
        if (member.role == SINGA_PARAMETER)
            end = stpcpy(stpcpy(end, member.name), " ");
    }
    CHECK_THAT(strcmp(names, expected) == 0, "the parameters are %s", names);
    singa_module_destroy(model);
}

static blob pair(const char *name, float first, float second)
{
    return initializer(name, FLOAT, SINGA_SHAPE(2), ARRAY(float, first, second));
}

static blob batch_norm_tensors(void)
{
    return JOIN(pair("gamma", 1, 1), pair("beta", 0, 0), pair("mean", 0, 0),
                pair("variance", 1, 1));
}

static void only_weights_are_trained(void)
{
    check_parameters(
        MODEL(X, batch_norm_tensors(), weights("größe/w:0", SINGA_SHAPE(4)),
              integers("square", SINGA_SHAPE(2, 2)), weights("shift", SINGA_SHAPE(2)),
              weights("out.bias", SINGA_SHAPE(1)), weights("scale", SINGA_SHAPE(1)),
              weights("bound", SINGA_SCALAR_SHAPE), weights("unused", SINGA_SHAPE(2)),
              pair("added_mask", 0, -INFINITY), pair("mask", 0, 1), pair("deviation", 2, 3),
              node("a = BatchNormalization x gamma beta mean variance"),
              node("w1 = Reshape größe/w:0 square"), node("w2 = Transpose w1"),
              node("w3 = Identity w2"), node("b = MatMul a w3"), node("c = Add shift b"),
              node("d = Add c out.bias"), node("e = Mul d scale"), node("f = Clip e bound"),
              node("g = Mul f mask"), node("h = Div g deviation"), node("y = Add h added_mask"), Y),
        "gamma beta größe/w:0 shift out.bias ");
}

static void weights_that_pytorch_merged_are_parted(void)
{
    blob file = MODEL(X, pair("norm1.weight", 1, 1), node("norm2.weight = Identity norm1.weight"),
                      node("h = Mul x norm1.weight"), node("y = Mul h norm2.weight"), Y);
    check_parameters(file, "norm1.weight ");
    check_parameters(JOIN(file, text_field(2, "pytorch")), "norm1.weight norm2.weight ");
}

static blob entry(int field, const char *key, const char *value)
{
    return bytes_field(field, JOIN(text_field(1, key), text_field(2, value)));
}

static blob annotated(const char *name, const char *key, const char *value)
{
    return bytes_field(13, JOIN(text_field(1, name), entry(4, key, value)));
}

static blob marked(const char *name, const char *kind)
{
    return annotated(name, "pkg.torch.export.graph_signature.InputSpec.kind", kind);
}

static blob folded(const char *name, const char *origins)
{
    return annotated(name, "pkg.onnxscript.optimizer.folded_from", origins);
}

static blob signature(void)
{
    return entry(16, "pkg.torch.export.ExportedProgram.graph_signature",
                 "\n# inputs\np_l_weight: PARAMETER target='l.weight'\n"
                 "b_table: BUFFER target='table' persistent=True\nx: USER_INPUT\n");
}

static void marks_from_pytorch_come_first(void)
{
    blob graph = JOIN(X, weights("positions", SINGA_SHAPE(2)), weights("heat", SINGA_SHAPE(1)),
                      node("h = Add x positions"), node("y = Div h heat"), Y);
    check_parameters(MODEL(graph), "positions ");
    check_parameters(MODEL(graph, marked("positions", "BUFFER"), marked("heat", "PARAMETER")),
                     "heat ");
}

static void what_the_exporter_computed_follows_its_origins(void)
{
    blob graph = JOIN(X, weights("rows", SINGA_SHAPE(2)), weights("turned", SINGA_SHAPE(2, 2)),
                      weights("sines", SINGA_SHAPE(2, 2)), node("a = Add x rows"),
                      node("b = MatMul a turned"), node("y = MatMul b sines"), Y,
                      folded("rows", "['table', 'val_0']"), folded("sines", "['arange']"),
                      folded("turned", "['arange', 'l.weight']"));
    check_parameters(MODEL(graph, signature()), "turned ");
    CHECK(!*warnings);
    check_parameters(MODEL(graph), "rows turned sines ");
}

static void a_tie_that_the_exporter_cut_is_reported(void)
{
    check_parameters(MODEL(X, weights("l.weight", SINGA_SHAPE(2, 2)),
                           weights("turned", SINGA_SHAPE(2, 2)), node("h = MatMul x l.weight"),
                           node("y = MatMul h turned"), Y, marked("l.weight", "PARAMETER"),
                           folded("turned", "['l.weight']"), signature()),
                     "l.weight turned ");
    CHECK_CONTAINS(warnings, "\"turned\" from ['l.weight']");
}

static void a_clone_is_no_new_weight(void)
{
    blob file = MODEL(X, weights("l.weight", SINGA_SHAPE(2)), weights("table", SINGA_SHAPE(2)),
                      node("clone = Identity l.weight"), node("clone_1 = Identity table"),
                      node("h = Mul x clone"), node("y = Add h clone_1"), Y,
                      marked("l.weight", "PARAMETER"), marked("table", "BUFFER"), signature());
    check_parameters(JOIN(file, text_field(2, "pytorch")), "l.weight ");
}

static void a_tied_weight_gets_both_gradients(void)
{
    singa_module *model =
        load(MODEL(X, initializer("w", FLOAT, SINGA_SHAPE(2, 1), ARRAY(float, 3, 4)),
                   node("h = MatMul x w"), node("t = Transpose w"), node("y = MatMul h t"), Y));
    singa_tensor *y = singa_forward(scope, model, FLOATS(SINGA_SHAPE(1, 2), 1, 2), SINGA_TRAINING);
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
    /* The sum is (x . w)(w0 + w1), so its gradient is 7 x + 11. */
    CHECK_VALUES(singa_grad(singa_module_tensor(model, "w")), VALUES(18, 25), 0);
    singa_module_destroy(model);
}

static void batch_norm_trains_as_it_was_exported(void)
{
    singa_tensor *x = FLOATS(SINGA_SHAPE(2, 2), 1, 10, 3, 30);
    for (int is_training = 0; is_training < 2; is_training++) {
        singa_module *model =
            load(MODEL(X, batch_norm_tensors(),
                       node_with("y = BatchNormalization x gamma beta mean variance",
                                 integer_attribute("training_mode", is_training)),
                       Y));
        const struct values *as_given = VALUES(1, 10, 3, 30);
        CHECK_VALUES(singa_predict(scope, model, x), as_given, 1e-3);
        CHECK_VALUES(singa_forward(scope, model, x, SINGA_TRAINING),
                     is_training ? VALUES(-1, -1, 1, 1) : as_given, 1e-3);
        CHECK_VALUES(singa_module_tensor(model, "mean"),
                     is_training ? VALUES(0.2, 2) : VALUES(0, 0), 1e-6);
        singa_module_destroy(model);
    }
}

static void train(singa_module *model, singa_batch batch, bool eager)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adam";
    recipe.rate = 0.05;
    recipe.eager = eager;
    singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);
    double first = singa_train_step(scope, trainer, batch.samples, batch.targets);
    double last = first;
    for (int step = 0; step < 40; step++)
        last = singa_train_step(scope, trainer, batch.samples, batch.targets);
    CHECK_THAT(last < first / 4, "the loss goes from %g to %g", first, last);
    singa_trainer_destroy(trainer);
}

static void a_tuned_model_is_saved_and_loads_again(void)
{
    blob file = classifier();
    singa_batch batch = striped_images(12);
    singa_module *model = load(file);
    singa_module *eager = load(file);
    train(model, batch, false);
    train(eager, batch, true);
    CHECK(same_tensors(model, eager) && !*warnings);
    CHECK_VALUES(singa_module_tensor(model, "scale"), VALUES(0.25), 0);

    singa_save_model(scope, "tuned", model);
    singa_archive *archive = singa_archive_open(scope, "tuned");
    const singa_entry *entry = singa_archive_find(archive, "onnx::Conv_7");
    CHECK(entry && strcmp(singa_format_shape(entry->shape).text, "[2, 1, 3, 3]") == 0);
    singa_archive_close(archive);
    singa_module *loaded = singa_load_model(scope, "tuned", NULL);
    singa_tensor *y = singa_predict(scope, model, batch.samples);
    CHECK(same_tensors(model, loaded) && same_bits(y, singa_predict(scope, loaded, batch.samples)));
    CHECK_EQUAL(singa_module_parameter_count(loaded), singa_module_parameter_count(model));

    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = true;
    singa_module *fast = singa_load_model(scope, "tuned", &options);
    struct values expected = values_of(y);
    CHECK_VALUES(singa_predict(scope, fast, batch.samples), &expected, 1e-4);
    singa_save_model(scope, "fast", fast);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "loaded for inference");

    singa_module_destroy(fast);
    singa_module_destroy(loaded);
    singa_module_destroy(eager);
    singa_module_destroy(model);
}

/* The branch depends on the batch's values, so no plan can hold it. */
static void a_model_that_cannot_be_recorded_still_trains(void)
{
    blob branches = JOIN(graph_attribute("then_branch", JOIN(node("t = MatMul x w"), output("t"))),
                         graph_attribute("else_branch", JOIN(node("e = MatMul x v"), output("e"))));
    singa_module *model = load(MODEL(X, weights("w", SINGA_SHAPE(2, 2)),
                                     weights("v", SINGA_SHAPE(2, 2)), node("most = ReduceMax x"),
                                     node_with("c = Cast most", integer_attribute("to", BOOL)),
                                     node_with("y = If c", branches), Y));
    struct values idle = values_named(model, "v");
    singa_batch batch = {.samples = FLOATS(SINGA_SHAPE(2, 2), 1, 0, 0, 1),
                         .targets = singa_arange(scope, SINGA_INT64, 0, 2, 1)};
    train(model, batch, false);
    CHECK_CONTAINS(warnings, "without a plan: node \"y\" (If)");
    CHECK_VALUES(singa_module_tensor(model, "v"), &idle, 0);
    singa_module_destroy(model);
}

static blob property(const char *key, const char *value)
{
    return entry(14, key, value);
}

static void the_info_comes_from_the_metadata(void)
{
    blob file = classifier();
    singa_module *model = load(JOIN(file, property("singa.class_names", "[\"a\", \"b\", \"c\"]"),
                                    property("singa.loss", "mse"), property("author", "someone")));
    const singa_module_info *info = singa_module_get_info(model, &SINGA_MODULE_INFO_DEFAULTS);
    CHECK(info->class_count == 3 && strcmp(info->class_names[2], "c") == 0);
    CHECK(info->loss && strcmp(info->loss, "mse") == 0);
    CHECK_CONTAINS(singa_format_shape(info->input_shape).text, "[1, 8, 8]");
    singa_module_destroy(model);
    CHECK_REFUSED(JOIN(file, property("singa.class_names", "7")), SINGA_ERROR_FORMAT,
                  "singa.class_names");
}

static void a_new_head_replaces_the_last_layer(void)
{
    blob file = JOIN(classifier(), property("singa.class_names", "[\"a\", \"b\", \"c\"]"));
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.new_head = true;
    options.outputs = 5;
    singa_module *old = load(file);
    singa_module *renewed = singa_load_model_memory(scope, file.data, file.size, &options);
    singa_save_model(scope, "renewed", renewed);
    singa_module *model = singa_load_model(scope, "renewed", NULL);
    if (CHECK_OK(scope)) {
        CHECK(same_bits(singa_module_tensor(model, "onnx::Conv_7"),
                        singa_module_tensor(old, "onnx::Conv_7")));
        CHECK_EQUAL(singa_module_output(model, 0)->shape.sizes[1], 5);
        CHECK_EQUAL(singa_module_get_info(model, &SINGA_MODULE_INFO_DEFAULTS)->class_count, 0);
        singa_batch batch = striped_images(12);
        CHECK_EQUAL(singa_tensor_size(singa_predict(scope, model, batch.samples), 1), 5);
        train(model, batch, false);
    }
    singa_module_destroy(model);
    singa_module_destroy(renewed);
    singa_module_destroy(old);

    file = MODEL(X, node("y = Relu x"), Y);
    CHECK(!singa_load_model_memory(scope, file.data, file.size, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "for a new head");
}

static void an_imported_model_can_be_a_layer(void)
{
    singa_module *inner = singa_named(scope, "body", load(classifier()));
    singa_module *model = singa_sequential(scope, inner);
    CHECK(singa_module_tensor(model, "body.onnx::Conv_7"));
    train(model, striped_images(12), false);
    singa_save_model(scope, "nested", model);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "not as the layer body");
    singa_module_destroy(model);
}

void test_tuning(void)
{
    TEST(only_weights_are_trained);
    TEST(weights_that_pytorch_merged_are_parted);
    TEST(marks_from_pytorch_come_first);
    TEST(what_the_exporter_computed_follows_its_origins);
    TEST(a_tie_that_the_exporter_cut_is_reported);
    TEST(a_clone_is_no_new_weight);
    TEST(a_tied_weight_gets_both_gradients);
    TEST(batch_norm_trains_as_it_was_exported);
    TEST(a_tuned_model_is_saved_and_loads_again);
    TEST(a_model_that_cannot_be_recorded_still_trains);
    TEST(the_info_comes_from_the_metadata);
    TEST(a_new_head_replaces_the_last_layer);
    TEST(an_imported_model_can_be_a_layer);
}
