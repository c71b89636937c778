/* Mixed precision, and the loss scale. */
#include "fixture.h"

#include <math.h>

struct outcome {
    singa_module *net;
    singa_scores scores;
    double first_scale;
    double last_scale;
};

static bool watch(void *user, const singa_progress *progress)
{
    struct outcome *outcome = user;
    if (progress->step == 1)
        outcome->first_scale = progress->loss_scale;
    outcome->last_scale = progress->loss_scale;
    if (progress->test)
        outcome->scores = *progress->test;
    return true;
}

static struct outcome fit(const singa_recipe *recipe, const singa_dataset *data)
{
    struct outcome outcome = {.net = small_net(1, CLASSES)};
    singa_trainer *trainer = singa_trainer_create(scope, outcome.net, recipe);
    singa_fit(scope, trainer, data, watch, &outcome);
    singa_trainer_destroy(trainer);
    return outcome;
}

static singa_recipe recipe_with(const char *optimizer, const char *precision)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = optimizer;
    recipe.precision = precision;
    recipe.rate = 0.01;
    recipe.clip = 1;
    recipe.batch_size = 16;
    recipe.epochs = 8;
    return recipe;
}

static void every_precision_converges_like_float32(void)
{
    singa_dataset *data = striped_dataset(16 * 4 + 5, 30);
    singa_recipe recipe = recipe_with("adamw", "f32");
    struct outcome exact = fit(&recipe, data);
    CHECK(exact.scores.accuracy == 1 && exact.scores.loss < 0.2);
    size_t index = 1;
    for (; (recipe.precision = singa_catalog_at(SINGA_PRECISIONS, index)); index++) {
        struct outcome mixed = fit(&recipe, data);
        CHECK_NEAR(mixed.scores.accuracy, 1, 0);
        CHECK_NEAR(mixed.scores.loss, exact.scores.loss, 0.03);
        CHECK_EQUAL(same_tensors(mixed.net, exact.net), index == 1);
        CHECK_EQUAL(mixed.last_scale > 1, index == 3);
        CHECK_EQUAL(singa_tensor_dtype(singa_module_tensor(mixed.net, "head.weight")),
                    SINGA_FLOAT32);
        singa_module_destroy(mixed.net);
    }
    CHECK_EQUAL(index, 4);
    CHECK_EQUAL(singa_set_autocast(scope, SINGA_FLOAT32), SINGA_FLOAT32);
    singa_module_destroy(exact.net);
    singa_dataset_close(data);
}

/* The scale starts far too high, and keeps growing back into overflow. */
static void replay_gives_the_bits_of_eager_execution(void)
{
    singa_dataset *data = striped_dataset(16 * 4 + 5, 10);
    const char *const pairs[][2] = {{"adam", "f16"}, {"rmsprop", "f16"}, {"adagrad", "bf16"}};
    for (size_t index = 0; index < COUNT_OF(pairs); index++) {
        singa_recipe recipe = recipe_with(pairs[index][0], pairs[index][1]);
        recipe.loss_scale = 0x1p22;
        recipe.growth_steps = 2;
        recipe.accumulate = index == 1 ? 2 : 1;
        recipe.clip_value = index == 1 ? 0.05 : 0;
        recipe.groups = &(singa_parameter_group){"head.*", 2, 0.1};
        recipe.group_count = 1;
        recipe.poison = true;
        struct outcome replayed = fit(&recipe, data);
        recipe.eager = true;
        struct outcome eager = fit(&recipe, data);
        CHECK(same_tensors(replayed.net, eager.net) && replayed.last_scale == eager.last_scale);
        CHECK(replayed.scores.loss == eager.scores.loss && eager.scores.loss < 0.7);
        CHECK_NEAR(eager.first_scale, index < 2 ? 0x1p21 : 1, 0);
        singa_module_destroy(replayed.net);
        singa_module_destroy(eager.net);
    }
    singa_dataset_close(data);
}

struct hand_loop {
    singa_tensor *weight;
    singa_optimizer *optimizer;
};

static struct hand_loop begin_loop(const singa_recipe *recipe)
{
    singa_tensor *weight = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(2), 0.5);
    singa_set_requires_grad(scope, weight, true);
    return (struct hand_loop){weight, singa_optimizer_from_tensors(scope, &weight, 1, recipe)};
}

static void step_with(struct hand_loop loop, singa_tensor *gradient)
{
    singa_tensor *loss =
        singa_sum(scope, singa_mul(scope, loop.weight, gradient), SINGA_ALL_AXES, false);
    singa_optimizer_backward(scope, loop.optimizer, loss);
    singa_optimizer_step(scope, loop.optimizer);
}

/* Powers of two scale exactly, so the good steps must give the bits of a run with no scale that
 * never met the others. That covers the moments, Adam's count and both kinds of clipping. */
static void an_overflow_is_skipped_and_moves_the_scale(void)
{
    const float firsts[] = {3, -0.1F, INFINITY, 2, 0.2F, -4, NAN, 1e38F, 0.3F};
    const double scales[] = {64, 64, 32, 32, 32, 64, 32, 16, 16};
    for (size_t index = 0; index < 12; index++) {
        singa_recipe recipe = recipe_with(singa_catalog_at(SINGA_OPTIMIZERS, index / 2), "f32");
        recipe.momentum = 0.9;
        recipe.weight_decay = 0.1;
        recipe.clip_value = index % 2 ? 2.5 : 0;
        struct hand_loop plain = begin_loop(&recipe);
        recipe.precision = "f16";
        recipe.loss_scale = 64;
        recipe.growth_steps = 3;
        struct hand_loop scaled = begin_loop(&recipe);
        for (size_t step = 0; step < COUNT_OF(firsts); step++) {
            singa_tensor *gradient = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2),
                                                       (float[]){firsts[step], 0.4F});
            step_with(scaled, gradient);
            if (firsts[step] < 1e38F)
                step_with(plain, gradient);
            CHECK(same_bits(scaled.weight, plain.weight));
            CHECK_NEAR(singa_item(scope, singa_optimizer_loss_scale(scaled.optimizer)),
                       scales[step], 0);
        }
        CHECK(!singa_optimizer_loss_scale(plain.optimizer) && values_of(plain.weight).at[1] < 0.5);
        singa_optimizer_destroy(plain.optimizer);
        singa_optimizer_destroy(scaled.optimizer);
    }
}

static singa_tensor *faint_loss(singa_scope *own, void *user, singa_tensor *output,
                                singa_tensor *targets)
{
    *(singa_dtype *)user = singa_tensor_dtype(output);
    return singa_mul(own, singa_mse_loss(own, output, targets, NULL), singa_scalar(own, 1e-8));
}

/* The slope of y = 2 x, learnt from 0 with gradients below float16's least value, 6e-8. */
static double slope_learnt(double loss_scale)
{
    singa_tensor *x = random_tensor(SINGA_SHAPE(16, 1));
    singa_tensor *y = singa_add(scope, x, x);
    singa_module *net = singa_linear_layer(scope, 1, 1, false);
    singa_init_constant(scope, singa_module_tensor(net, "weight"), 0);
    singa_dtype seen = SINGA_BOOL;
    singa_recipe recipe = recipe_with("sgd", "f16");
    recipe.rate = 0.7e8;
    recipe.loss_scale = loss_scale;
    recipe.custom_loss = faint_loss;
    recipe.custom_loss_user = &seen;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    for (int step = 0; step < 50; step++)
        singa_train_step(scope, trainer, x, y);
    CHECK_EQUAL(seen, SINGA_FLOAT32);
    double slope = values_named(net, "weight").at[0];
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
    return slope;
}

static void the_scale_saves_gradients_that_would_underflow(void)
{
    CHECK_NEAR(slope_learnt(1), 0, 0);
    CHECK_NEAR(slope_learnt(SINGA_RECIPE_DEFAULTS.loss_scale), 2, 0.01);
}

static void gradients_that_missed_the_scale_are_refused(void)
{
    singa_recipe recipe = recipe_with("sgd", "f16");
    struct hand_loop loop = begin_loop(&recipe);
    step_with(loop, singa_scalar(scope, 0));
    singa_backward(scope, singa_sum(scope, loop.weight, SINGA_ALL_AXES, false));
    singa_optimizer_step(scope, loop.optimizer);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "singa_optimizer_backward");
    CHECK(singa_grad(loop.weight) && values_of(loop.weight).at[0] == 0.5);
    singa_optimizer_destroy(loop.optimizer);
}

int main(void)
{
    TEST(every_precision_converges_like_float32);
    TEST(replay_gives_the_bits_of_eager_execution);
    TEST(an_overflow_is_skipped_and_moves_the_scale);
    TEST(the_scale_saves_gradients_that_would_underflow);
    TEST(gradients_that_missed_the_scale_are_refused);
    return tap_finish();
}
