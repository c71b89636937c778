/* The residual and language models of the zoo. Counts, names and shapes are those of PyTorch's and
 * torchvision's state dicts. */
#include "../model/fixture.h"

#include <math.h>
#include <singa/sequence.h>

static void check_tensor(const singa_module *model, const char *name, const char *shape)
{
    singa_tensor *tensor = singa_module_tensor(model, name);
    if (CHECK_THAT(tensor != NULL, "there is no %s", name))
        CHECK_CONTAINS(singa_format_shape(singa_tensor_shape(tensor)).text, shape);
}

static void check_counts(const singa_module *model, int64_t parameters, size_t tensors)
{
    CHECK_EQUAL(singa_module_parameter_count(model), parameters);
    CHECK(singa_module_member(model, tensors - 1).name &&
          !singa_module_member(model, tensors).name);
}

static void check_spread(const singa_module *model, const char *name, double deviation)
{
    singa_tensor *tensor = singa_module_tensor(model, name);
    singa_tensor *squares = singa_mul(scope, tensor, tensor);
    double spread = sqrt(singa_item(scope, singa_mean(scope, squares, SINGA_ALL_AXES, false)));
    CHECK_THAT(fabs(spread / deviation - 1) < 0.05, "%s has the spread %g, not %g", name, spread,
               deviation);
}

/* The deviation of values that are uniform within 1 / sqrt(fan). */
static double uniform_spread(double fan)
{
    return 1 / sqrt(3 * fan);
}

static void check_output(const singa_module *model, singa_dtype dtype, singa_shape input,
                         const char *shape)
{
    singa_tensor *y = singa_predict(scope, model, singa_zeros(scope, dtype, input));
    CHECK_CONTAINS(singa_format_shape(singa_tensor_shape(y)).text, shape);
}

static void resnet20(void)
{
    singa_module *model = singa_zoo_model(scope, "resnet20", SINGA_SHAPE(3, 32, 32), 10, NULL);
    check_counts(model, 272474, 128);
    check_tensor(model, "0.weight", "[16, 3, 3, 3]");
    check_tensor(model, "3.body.4.running_var", "[16]");
    check_tensor(model, "6.body.0.weight", "[32, 16, 3, 3]");
    check_tensor(model, "9.skip.0.weight", "[64, 32, 1, 1]");
    check_tensor(model, "14.weight", "[10, 64]");
    singa_module_destroy(model);

    model = singa_zoo_model(scope, "resnet20", SINGA_SHAPE(1, 7, 9), 3, NULL);
    check_output(model, SINGA_UINT8, SINGA_SHAPE(2, 1, 7, 9), "[2, 3]");
    singa_module_destroy(model);
}

static void resnet18(void)
{
    singa_module *model = singa_zoo_model(scope, "resnet18", SINGA_SHAPE(3, 224, 224), 1000, NULL);
    check_counts(model, 11689512, 122);
    check_tensor(model, "conv1.weight", "[64, 3, 7, 7]");
    check_tensor(model, "layer1.1.bn2.num_batches_tracked", "[]");
    check_tensor(model, "layer2.0.downsample.0.weight", "[128, 64, 1, 1]");
    check_tensor(model, "layer4.1.conv2.weight", "[512, 512, 3, 3]");
    check_tensor(model, "fc.weight", "[1000, 512]");
    check_spread(model, "layer2.0.conv1.weight", sqrt(2.0 / (128 * 9)));
    check_spread(model, "fc.weight", uniform_spread(512));
    check_output(model, SINGA_FLOAT32, SINGA_SHAPE(1, 3, 33, 20), "[1, 1000]");
    singa_module_destroy(model);
}

/* Recording runs nothing, so a full-sized batch costs no time. */
static void check_arena(singa_module *model)
{
    enum { BATCH = 8 };
    singa_tensor *images = singa_empty(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, 3, 224, 224));
    singa_tensor *labels = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(BATCH));
    singa_optimizer *optimizer = singa_optimizer_create(scope, model, NULL);
    singa_recording_begin(scope);
    singa_tensor *logits = singa_forward(scope, model, images, SINGA_TRAINING);
    singa_backward(scope, singa_cross_entropy(scope, logits, labels));
    singa_optimizer_step(scope, optimizer);
    singa_plan *plan = singa_recording_end(scope, NULL);
    int64_t arena = singa_plan_statistic(plan, SINGA_PLAN_ARENA_BYTES);
    int64_t live = singa_plan_statistic(plan, SINGA_PLAN_LIVE_BYTES);
    CHECK_THAT(live > 0 && arena >= live && arena <= live + live / 10,
               "the arena has %ld bytes for %ld live ones", (long)arena, (long)live);
    singa_plan_destroy(plan);
    singa_optimizer_destroy(optimizer);
}

static void resnet50(void)
{
    singa_module *model = singa_zoo_model(scope, "resnet50", SINGA_SHAPE(3, 224, 224), 1000, NULL);
    check_counts(model, 25557032, 320);
    check_tensor(model, "layer1.0.downsample.0.weight", "[256, 64, 1, 1]");
    check_tensor(model, "layer3.5.conv2.weight", "[256, 256, 3, 3]");
    check_tensor(model, "layer4.2.bn3.bias", "[2048]");
    check_tensor(model, "fc.weight", "[1000, 2048]");
    check_arena(model);
    singa_module_destroy(model);
}

/* Also after saving and loading, and at the context that the decoder finds by itself. */
static void check_language_model(singa_module *built, int64_t context)
{
    singa_save_model(scope, scratch_path("language.safetensors"), built);
    singa_module *model = singa_load_model(scope, scratch_path("language.safetensors"), NULL);
    int64_t text[128];
    for (int64_t index = 0; index < context; index++)
        text[index] = tap_random_between(0, 255);
    singa_tensor *x = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1, context), text);
    struct values expected = values_of(singa_select(scope, singa_predict(scope, built, x), 1, -1));
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    CHECK_VALUES(singa_decoder_feed(scope, decoder, text, context), &expected, 1e-4);
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
    singa_module_destroy(built);
}

static void lstm(void)
{
    singa_module *model = singa_zoo_model(scope, "lstm", SINGA_SHAPE(64), 256, NULL);
    check_counts(model, 938240, 11);
    check_tensor(model, "embed.weight", "[256, 64]");
    check_tensor(model, "rnn.weight_ih_l0", "[1024, 64]");
    check_tensor(model, "rnn.bias_hh_l1", "[1024]");
    check_tensor(model, "head.bias", "[256]");
    check_spread(model, "embed.weight", 1);
    check_spread(model, "rnn.weight_ih_l0", uniform_spread(256));
    check_language_model(model, 64);
}

static void gpt(void)
{
    singa_module *model = singa_zoo_model(scope, "gpt", SINGA_SHAPE(128), 256, NULL);
    check_counts(model, 875264, 53);
    check_tensor(model, "token.weight", "[256, 128]");
    check_tensor(model, "position.weight", "[128, 128]");
    check_tensor(model, "blocks.3.qkv.weight", "[384, 128]");
    check_tensor(model, "norm.bias", "[128]");
    check_tensor(model, "head.weight", "[256, 128]");
    check_spread(model, "position.weight", 1);
    check_spread(model, "blocks.0.norm2.weight", 1);
    check_spread(model, "blocks.0.down.weight", uniform_spread(512));
    check_language_model(model, 128);
}

static void multihead_starts_as_in_pytorch(void)
{
    singa_module *layer = singa_multihead_layer(scope, 64, 4, NULL);
    check_spread(layer, "in_proj_weight", sqrt(2.0 / (64 + 3 * 64)));
    check_spread(layer, "out_proj.weight", uniform_spread(64));
    singa_module_destroy(layer);
}

static void models_say_what_they_take(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    singa_zoo_recipe(scope, "lstm", &recipe);
    CHECK(singa_zoo_context("lstm") == 64 && recipe.batch_size == 32);
    singa_zoo_recipe(scope, "gpt", &recipe);
    CHECK(singa_zoo_context("gpt") == 128 && recipe.batch_size == 16);
    CHECK(!singa_zoo_context("cnn") && !singa_zoo_context("net.json") && !singa_zoo_context(NULL));

    CHECK(!singa_zoo_model(scope, "gpt", SINGA_SHAPE(1, 28, 28), 10, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "gpt: it takes tokens");
    CHECK(!singa_zoo_model(scope, "resnet18", SINGA_SHAPE(64), 256, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "resnet18: it takes images");
}

int main(void)
{
    TEST(resnet20);
    TEST(resnet18);
    TEST(resnet50);
    TEST(lstm);
    TEST(gpt);
    TEST(multihead_starts_as_in_pytorch);
    TEST(models_say_what_they_take);
    return tap_finish();
}
