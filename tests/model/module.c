/* The module tree: names, ownership, sharing between threads, a program's own layer, and the zoo.
 */
#include "fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Such as "0.weight[2, 3] 0.bias[2] ", of the tensors that are saved. */
static const char *listing(const singa_module *module)
{
    static char text[2048];
    char *end = text;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(module, index)).name; index++)
        if (member.role != SINGA_CONSTANT)
            end += sprintf(end, "%s%s ", member.name,
                           singa_format_shape(singa_tensor_shape(member.tensor)).text);
    *end = '\0';
    return text;
}

static void names_are_paths_from_the_module_asked(void)
{
    singa_module *net = small_net(1, CLASSES);
    singa_module *features = singa_module_child(net, 1);
    CHECK_CONTAINS(listing(net), "features.0.weight[4, 1, 3, 3] features.1.weight[4] ");
    CHECK_CONTAINS(listing(net), "2.num_batches_tracked[] head.weight[3, 16] head.bias[3] ");
    CHECK(strncmp(listing(features), "0.weight[", 9) == 0);
    CHECK(singa_module_tensor(net, "features.1.bias") != NULL);
    CHECK(singa_module_tensor(net, "features.1.bias") == singa_module_tensor(features, "1.bias"));
    CHECK(singa_requires_grad(singa_module_tensor(net, "2.weight")));
    CHECK(!singa_requires_grad(singa_module_tensor(net, "2.running_mean")));
    CHECK(!singa_module_tensor(net, "weight"));
    singa_module_destroy(net);
}

static void the_seed_and_the_written_order_decide_the_weights(void)
{
    singa_seed(scope, 5);
    singa_module *nested = singa_sequential(scope, singa_linear_layer(scope, 2, 3, true),
                                            singa_linear_layer(scope, 3, 4, true));
    singa_seed(scope, 5);
    singa_module *first = singa_linear_layer(scope, 2, 3, true);
    singa_module *second = singa_linear_layer(scope, 3, 4, true);
    singa_module *stepwise = singa_sequential(scope, first, second);
    CHECK(same_tensors(nested, stepwise));
    singa_module_destroy(nested);
    singa_module_destroy(stepwise);

    first = small_net(1, CLASSES);
    second = small_net(2, CLASSES);
    CHECK(!same_tensors(first, second));
    singa_module_destroy(first);
    singa_module_destroy(second);
}

/* The fixture finds any tensor that these leave alive. */
static void a_failing_constructor_frees_its_siblings(void)
{
    CHECK(!singa_sequential(scope, singa_linear_layer(scope, 2, 2, true),
                            singa_sequential(scope, singa_batch_norm_layer(scope, 2, NULL),
                                             singa_linear_layer(scope, 2, -1, true)),
                            singa_linear_layer(scope, 2, 2, true)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"outputs\"");
    CHECK(!singa_sequential(scope, NULL, singa_linear_layer(scope, 2, 2, true)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "child 0 is NULL");
    CHECK(!singa_named(scope, "a.b", singa_linear_layer(scope, 2, 2, true)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"a.b\"");
    CHECK(!singa_sequential(scope, singa_named(scope, "0", singa_relu_layer(scope)),
                            singa_linear_layer(scope, 2, 2, true)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "two layers have the name \"0\"");
}

static void a_module_has_one_parent(void)
{
    singa_module *twice = singa_linear_layer(scope, 2, 2, true);
    CHECK(!singa_sequential(scope, twice, twice));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "child 1 already belongs");
    twice = singa_linear_layer(scope, 2, 2, true);
    CHECK(!singa_sequential(scope, NULL, twice, twice));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "is NULL");

    singa_module *net = small_net(1, CLASSES);
    CHECK(!singa_sequential(scope, singa_module_child(net, 1)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "already belongs");
    singa_module_destroy(singa_module_child(net, 1));
    CHECK(singa_predict(scope, net, striped_images(2).samples));
    singa_module_destroy(net);
}

static void an_error_in_forward_names_the_layer(void)
{
    singa_module *net = small_net(1, CLASSES);
    CHECK(!singa_predict(scope, net, random_tensor(SINGA_SHAPE(2, 3, SIDE, SIDE))));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "layer features.0 (conv2d): ");
    singa_module_destroy(net);
}

static void prediction_frees_each_intermediate_at_once(void)
{
    enum { LAYERS = 20, BYTES = 1 << 20 };
    singa_module *layers[LAYERS];
    for (int index = 0; index < LAYERS; index++)
        layers[index] = singa_relu_layer(scope);
    singa_module *net = singa_sequential_of(scope, layers, LAYERS);
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(BYTES / 4));
    singa_scope_trim(scope);
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    singa_predict(scope, net, x);
    CHECK_EQUAL((singa_scope_statistic(scope, SINGA_BYTES_IN_USE) - before) / BYTES, 1);
    CHECK_EQUAL((singa_scope_statistic(scope, SINGA_BYTES_PEAK) - before) / BYTES, 2);
    singa_module_destroy(net);
}

enum { THREADS = 8, ROWS = 16 };

struct prediction {
    const singa_module *net;
    singa_tensor *input;
    float logits[ROWS * CLASSES];
    singa_status status;
};

static void *predict_alone(void *argument)
{
    struct prediction *prediction = argument;
    singa_scope *own = singa_scope_create("cpu");
    for (int round = 0; round < 5; round++)
        prediction->status = singa_read(own, singa_predict(own, prediction->net, prediction->input),
                                        prediction->logits, sizeof prediction->logits);
    singa_scope_destroy(own);
    return NULL;
}

static uint64_t sum_of_versions(const singa_module *module)
{
    uint64_t sum = 0;
    for (size_t index = 0; singa_module_member(module, index).name; index++)
        sum += singa_tensor_version(singa_module_member(module, index).tensor);
    return sum;
}

static void threads_share_one_set_of_weights(void)
{
    singa_module *net = small_net(1, CLASSES);
    uint64_t versions = sum_of_versions(net);
    struct prediction predictions[THREADS];
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        predictions[index] = (struct prediction){.net = net, .input = striped_images(ROWS).samples};
    for (int index = 0; index < THREADS; index++)
        if (pthread_create(&threads[index], NULL, predict_alone, &predictions[index]) != 0)
            abort();
    for (int index = 0; index < THREADS; index++) {
        const struct prediction *prediction = &predictions[index];
        pthread_join(threads[index], NULL);
        CHECK_EQUAL(prediction->status, SINGA_OK);
        CHECK(same_bits(singa_predict(scope, net, prediction->input),
                        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(ROWS, CLASSES),
                                          prediction->logits)));
    }
    CHECK_EQUAL(sum_of_versions(net), versions);
    singa_module_destroy(net);
}

/* A program's own container with a parameter: y = x + gain * child(x). */

static void declare_gain(singa_scope *own, singa_module *module)
{
    singa_module_declare(own, module, "gain", SINGA_PARAMETER, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
}

static void initialize_gain(singa_scope *own, singa_module *module)
{
    const double *start = singa_module_settings(module);
    singa_init_constant(own, singa_module_tensor(module, "gain"), *start);
}

static singa_tensor *forward_gated(singa_scope *own, const singa_module *module, singa_tensor *x,
                                   singa_mode mode)
{
    singa_tensor *branch = singa_forward(own, singa_module_child(module, 0), x, mode);
    return singa_add(own, x, singa_mul(own, singa_module_tensor(module, "gain"), branch));
}

static const singa_layer_type gated = {
    .size = sizeof(singa_layer_type),
    .name = "gated",
    .settings = (const singa_setting[]){{"start", SINGA_SETTING_REAL, 0, 0, 1}, {0}},
    .settings_size = sizeof(double),
    .least_children = 1,
    .most_children = 1,
    .declare = declare_gain,
    .initialize = initialize_gain,
    .forward = forward_gated,
};

static void a_program_defines_trains_saves_and_loads_its_own_layer(void)
{
    singa_module *child = singa_relu_layer(scope);
    singa_module *net = singa_module_create(scope, &gated, &(double){0.5}, &child, 1);
    singa_tensor *x = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2), (float[]){-2, 2});
    CHECK_VALUES(singa_predict(scope, net, x), (&(struct values){2, {-2, 3}}), 0);

    /* Against x as the target, the loss is (2 gain)^2 / 2, and its gradient 4 gain. */
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.125;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    CHECK_NEAR(singa_train_step(scope, trainer, x, x), 0.5, 0);
    singa_trainer_destroy(trainer);

    singa_save_model(scope, scratch_path("gated"), net);
    CHECK(!singa_load_model(scope, scratch_path("gated"), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "unknown \"type\" \"gated\"");
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.types = (const singa_layer_type *const[]){&gated, NULL};
    singa_module *loaded = singa_load_model(scope, scratch_path("gated"), &options);
    CHECK_VALUES(singa_predict(scope, loaded, x), (&(struct values){2, {-2, 2.5}}), 0);

    CHECK(!singa_module_create(scope, &gated, NULL, NULL, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "gated: it takes at least 1");
    declare_gain(scope, net);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "outside its type's declare");
    singa_module_destroy(loaded);
    singa_module_destroy(net);
}

static void the_zoo_has_pytorchs_names_and_sizes(void)
{
    singa_module *mlp = singa_zoo_model(scope, "mlp", SINGA_SHAPE(1, 28, 28), 10, NULL);
    singa_module *cnn = singa_zoo_model(scope, "cnn", SINGA_SHAPE(1, 28, 28), 10, NULL);
    CHECK_EQUAL(singa_module_parameter_count(mlp), 235146);
    CHECK_EQUAL(singa_module_parameter_count(cnn), 421738);
    CHECK_CONTAINS(listing(mlp), "1.weight[256, 784] 1.bias[256] 3.weight[128, 256] 3.bias[128] "
                                 "5.weight[10, 128] 5.bias[10] ");
    CHECK_CONTAINS(listing(cnn),
                   "0.weight[32, 1, 3, 3] 1.weight[32] 1.bias[32] 1.running_mean[32] "
                   "1.running_var[32] 1.num_batches_tracked[] 4.weight[64, 32, 3, 3] 5.weight[64] "
                   "5.bias[64] 5.running_mean[64] 5.running_var[64] 5.num_batches_tracked[] "
                   "9.weight[128, 3136] 9.bias[128] 11.weight[10, 128] 11.bias[10] ");
    singa_module_destroy(mlp);
    singa_module_destroy(cnn);
}

static void the_zoo_takes_its_sizes_from_the_data(void)
{
    const char *name;
    for (size_t index = 0; (name = singa_catalog_at(SINGA_MODELS, index)); index++) {
        if (singa_zoo_context(name) || (tap_is_quick() && strcmp(name, "resnet50") == 0))
            continue;
        singa_module *net = singa_zoo_model(scope, name, SINGA_SHAPE(3, 9, 14), 7, NULL);
        singa_tensor *y = singa_predict(scope, net, random_tensor(SINGA_SHAPE(2, 3, 9, 14)));
        CHECK_EQUAL(singa_tensor_size(y, 1), 7);
        CHECK_EQUAL(singa_module_get_info(net, &SINGA_MODULE_INFO_DEFAULTS)->input_shape.sizes[2],
                    14);
        singa_module_destroy(net);
    }
    CHECK(!singa_zoo_model(scope, "cnn", SINGA_SHAPE(784), 10, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "cnn: it takes images");
    CHECK(!singa_zoo_model(scope, "mlp", SINGA_SHAPE(INT64_MAX, 2), 10, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a sample must have");
    CHECK(!singa_zoo_model(scope, "vgg", SINGA_SHAPE(4), 10, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "unknown model \"vgg\"; the choices are mlp, cnn");
}

/* The two large ResNets need many more steps than a test has time for. */
static void the_small_image_models_learn(void)
{
    static const char *const names[] = {"mlp", "cnn", "resnet20"};
    singa_dataset *data = striped_dataset(256, 64);
    size_t count = tap_is_quick() ? 2 : sizeof names / sizeof names[0];
    for (size_t index = 0; index < count; index++) {
        const char *name = names[index];
        singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
        singa_zoo_recipe(scope, name, &recipe);
        recipe.steps = 40;
        recipe.batch_size = 16;
        singa_module *net = singa_zoo_model(scope, name, SINGA_SHAPE(1, SIDE, SIDE), CLASSES, NULL);
        singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
        const singa_trainer_report *report = singa_fit(scope, trainer, data, NULL, NULL);
        CHECK_THAT(report && report->test->accuracy > 0.95, "%s has not learnt", name);
        singa_trainer_destroy(trainer);
        singa_module_destroy(net);
    }
    singa_dataset_close(data);
}

int main(void)
{
    TEST(names_are_paths_from_the_module_asked);
    TEST(the_seed_and_the_written_order_decide_the_weights);
    TEST(a_failing_constructor_frees_its_siblings);
    TEST(a_module_has_one_parent);
    TEST(an_error_in_forward_names_the_layer);
    TEST(prediction_frees_each_intermediate_at_once);
    TEST(threads_share_one_set_of_weights);
    TEST(a_program_defines_trains_saves_and_loads_its_own_layer);
    TEST(the_zoo_has_pytorchs_names_and_sizes);
    TEST(the_zoo_takes_its_sizes_from_the_data);
    TEST(the_small_image_models_learn);
    return tap_finish();
}
