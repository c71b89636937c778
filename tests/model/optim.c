/* Optimizers and schedules against plain float64 references of PyTorch's definitions. */
#include "fixture.h"

#include <math.h>
#include <string.h>

/* More tensors than one update op takes. */
enum { LAYERS = 10, TENSORS = 2 * LAYERS, MOST = 6 };

struct reference {
    double weight;
    double first;
    double second;
};

static void reference_step(const singa_recipe *recipe, double rate, int step, double gradient,
                           struct reference *state)
{
    if (strcmp(recipe->optimizer, "adamw") == 0)
        state->weight *= 1 - rate * recipe->weight_decay;
    else
        gradient += recipe->weight_decay * state->weight;

    if (strncmp(recipe->optimizer, "adam", 4) == 0) {
        state->first = recipe->beta1 * state->first + (1 - recipe->beta1) * gradient;
        state->second = recipe->beta2 * state->second + (1 - recipe->beta2) * gradient * gradient;
        double mean = state->first / (1 - pow(recipe->beta1, step));
        double variance = state->second / (1 - pow(recipe->beta2, step));
        state->weight -= rate * mean / (sqrt(variance) + recipe->epsilon);
        return;
    }
    state->first = recipe->momentum * state->first + gradient;
    bool nesterov = strcmp(recipe->optimizer, "nesterov") == 0;
    state->weight -= rate * (nesterov ? gradient + recipe->momentum * state->first : state->first);
}

/* Gives every tensor a random gradient, and returns their norm. */
static double set_gradients(const singa_module *net, double size, double gradients[TENSORS][MOST])
{
    double squares = 0;
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        singa_tensor *weight = singa_module_at(net, tensor).tensor;
        singa_tensor *gradient =
            singa_mul(scope, random_tensor(singa_tensor_shape(weight)), singa_scalar(scope, size));
        singa_set_grad(scope, weight, gradient);
        struct values values = values_of(gradient);
        for (int index = 0; index < values.count; index++) {
            gradients[tensor][index] = values.at[index];
            squares += pow(values.at[index], 2);
        }
    }
    return sqrt(squares);
}

static void follow_the_reference(const singa_recipe *recipe)
{
    singa_module *layers[LAYERS];
    for (int index = 0; index < LAYERS; index++)
        layers[index] = singa_linear_layer(scope, 3, 2, true);
    singa_module *net = singa_sequential_of(scope, layers, LAYERS);
    singa_optimizer *optimizer = singa_optimizer_create(scope, net, recipe);
    struct reference states[TENSORS][MOST] = {0};
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        struct values values = values_of(singa_module_at(net, tensor).tensor);
        for (int index = 0; index < values.count; index++)
            states[tensor][index].weight = values.at[index];
    }

    for (int step = 1; step <= 6; step++) {
        /* The norm is about 5 or 0.5, so a limit of 1 clips every other step. */
        double gradients[TENSORS][MOST] = {0};
        double norm = set_gradients(net, step % 2 ? 1 : 0.1, gradients);
        double scale = recipe->clip > 0 ? fmin(1, recipe->clip / (norm + 1e-6)) : 1;
        double rate = recipe->rate / step;
        if (step > 1)
            singa_optimizer_set_rate(scope, optimizer, rate);
        singa_optimizer_step(scope, optimizer);

        for (int tensor = 0; tensor < TENSORS; tensor++) {
            singa_tensor *weight = singa_module_at(net, tensor).tensor;
            struct values expected = {.count = singa_tensor_count(weight)};
            for (int index = 0; index < expected.count; index++) {
                struct reference *state = &states[tensor][index];
                reference_step(recipe, rate, step, scale * gradients[tensor][index], state);
                expected.at[index] = state->weight;
            }
            if (!CHECK_VALUES(weight, &expected, 1e-5))
                tap_note("%s, step %d, tensor %d", recipe->optimizer, step, tensor);
            CHECK(!singa_grad(weight));
        }
    }
    singa_optimizer_destroy(optimizer);
    singa_module_destroy(net);
}

static void every_optimizer_follows_the_reference(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.1;
    recipe.beta1 = 0.8;
    recipe.beta2 = 0.95;
    recipe.epsilon = 1e-3;
    size_t index = 0;
    for (; (recipe.optimizer = singa_catalog_at(SINGA_OPTIMIZERS, index)); index++) {
        for (int extras = 0; extras < 8; extras++) {
            recipe.momentum = extras & 1 ? 0.9 : 0;
            recipe.weight_decay = extras & 2 ? 0.1 : 0;
            recipe.clip = extras & 4 ? 1 : 0;
            follow_the_reference(&recipe);
        }
    }
    CHECK_EQUAL(index, 4);
    CHECK_CONTAINS(warnings, "the momentum has no effect on adam");
}

static void frozen_and_unused_parameters_do_not_decay(void)
{
    singa_module *net = small_net(1, CLASSES);
    singa_module *before = small_net(1, CLASSES);
    singa_set_requires_grad(scope, singa_module_tensor(net, "1.weight"), false);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.weight_decay = 0.5;
    recipe.clip = 1;
    singa_optimizer *optimizer = singa_optimizer_create(scope, net, &recipe);
    singa_optimizer_step(scope, optimizer);
    CHECK(same_tensors(net, before));

    singa_batch batch = striped_images(4);
    singa_tensor *logits = singa_forward(scope, net, batch.samples, SINGA_TRAINING);
    singa_backward(scope, singa_cross_entropy(scope, logits, batch.targets));
    singa_optimizer_step(scope, optimizer);
    const char *const names[] = {"features.0.weight", "1.weight", "head.weight"};
    for (int index = 0; index < 3; index++)
        CHECK_EQUAL(same_bits(singa_module_tensor(net, names[index]),
                              singa_module_tensor(before, names[index])),
                    index == 1);
    singa_optimizer_destroy(optimizer);
    singa_module_destroy(before);
    singa_module_destroy(net);
}

/* PyTorch defines each schedule by how one step's rate follows from the one before. */
static double next_rate(const char *schedule, double rate, int step, int length)
{
    if (strcmp(schedule, "step") == 0)
        return step % 4 == 0 ? rate * 0.5 : rate;
    if (strcmp(schedule, "exponential") == 0)
        return rate * sqrt(sqrt(0.5));
    if (strcmp(schedule, "cosine") == 0)
        return rate * (1 + cos(M_PI * step / length)) / (1 + cos(M_PI * (step - 1) / length));
    return rate;
}

static void every_schedule_follows_the_reference(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 2;
    recipe.steps = 20;
    recipe.decay = 0.5;
    recipe.decay_steps = 4;
    const double given_warmups[] = {0, 5, 0.25};
    size_t index = 0;
    for (; (recipe.schedule = singa_catalog_at(SINGA_SCHEDULES, index)); index++) {
        for (size_t form = 0; form < COUNT_OF(given_warmups); form++) {
            recipe.warmup = given_warmups[form];
            int warmup = form == 0 ? 0 : 5;
            for (int step = 0; step < warmup; step++)
                CHECK_NEAR(singa_scheduled_rate(scope, &recipe, step), 0.4 * (step + 1), 1e-12);
            double rate = 2;
            for (int step = 0; warmup + step < 20; step++) {
                CHECK_NEAR(singa_scheduled_rate(scope, &recipe, warmup + step), rate, 1e-12);
                rate = next_rate(recipe.schedule, rate, step + 1, 20 - warmup);
            }
        }
    }
    CHECK_EQUAL(index, 4);
}

static void schedules_at_the_edges_of_a_run(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 1;
    recipe.schedule = "step";
    recipe.steps = 30;
    CHECK_NEAR(singa_scheduled_rate(scope, &recipe, 9), 1, 1e-12);
    CHECK_NEAR(singa_scheduled_rate(scope, &recipe, 29), 0.01, 1e-12);
    recipe.schedule = "cosine";
    CHECK_NEAR(singa_scheduled_rate(scope, &recipe, 45), 0, 1e-12);
    recipe.warmup = 100;
    CHECK_NEAR(singa_scheduled_rate(scope, &recipe, 29), 0.3, 1e-12);

    recipe.steps = -1;
    CHECK(isnan(singa_scheduled_rate(scope, &recipe, 0)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the schedule depends on the length of the run");
    recipe.schedule = "constant";
    CHECK_NEAR(singa_scheduled_rate(scope, &recipe, 1000), 1, 0);
    recipe.warmup = 0.5;
    singa_scheduled_rate(scope, &recipe, 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the warm-up depends");
}

static void check_refused(singa_recipe *recipe, const char *message)
{
    singa_module *net = singa_linear_layer(scope, 1, 1, true);
    CHECK(!singa_trainer_create(scope, net, recipe));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, message);
    singa_module_destroy(net);
    *recipe = SINGA_RECIPE_DEFAULTS;
}

static void a_bad_recipe_is_named(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adan";
    check_refused(&recipe, "\"adan\"; the choices are sgd, nesterov, adam, adamw");
    recipe.schedule = NULL;
    check_refused(&recipe, "the schedule is NULL");
    recipe.loss = "hinge";
    check_refused(&recipe, "unknown loss");
    recipe.rate = NAN;
    check_refused(&recipe, "learning rate");
    recipe.beta2 = 1;
    check_refused(&recipe, "beta2 must be below 1");
    recipe.batch_size = 0;
    check_refused(&recipe, "batch size must be at least 1");
    recipe.epochs = INT64_MAX;
    check_refused(&recipe, "epochs must be at most");
}

int main(void)
{
    TEST(every_optimizer_follows_the_reference);
    TEST(frozen_and_unused_parameters_do_not_decay);
    TEST(every_schedule_follows_the_reference);
    TEST(schedules_at_the_edges_of_a_run);
    TEST(a_bad_recipe_is_named);
    return tap_finish();
}
