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
    double mean;
};

static bool is_named(const singa_recipe *recipe, const char *optimizer)
{
    return strcmp(recipe->optimizer, optimizer) == 0;
}

/* The gradient as AdaGrad and RMSProp rescale it. */
static double normalised(const singa_recipe *recipe, double gradient, struct reference *state)
{
    if (is_named(recipe, "adagrad")) {
        state->second += gradient * gradient;
        return gradient / (sqrt(state->second) + recipe->epsilon);
    }
    state->second += (1 - recipe->alpha) * (gradient * gradient - state->second);
    if (recipe->centered)
        state->mean += (1 - recipe->alpha) * (gradient - state->mean);
    return gradient / (sqrt(state->second - state->mean * state->mean) + recipe->epsilon);
}

static void reference_step(const singa_recipe *recipe, double rate, int step, double gradient,
                           struct reference *state)
{
    if (is_named(recipe, "adamw"))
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
    if (is_named(recipe, "adagrad") || is_named(recipe, "rmsprop"))
        gradient = normalised(recipe, gradient, state);
    state->first = (is_named(recipe, "adagrad") ? 0 : recipe->momentum) * state->first + gradient;
    bool nesterov = is_named(recipe, "nesterov");
    state->weight -= rate * (nesterov ? gradient + recipe->momentum * state->first : state->first);
}

/* Gives every tensor a random gradient, and keeps them cut off at `limit`. Returns their norm. */
static double set_gradients(const singa_module *net, double size, double limit,
                            double gradients[TENSORS][MOST])
{
    double squares = 0;
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        singa_tensor *weight = singa_module_member(net, tensor).tensor;
        singa_tensor *gradient =
            singa_mul(scope, random_tensor(singa_tensor_shape(weight)), singa_scalar(scope, size));
        singa_set_grad(scope, weight, gradient);
        struct values values = values_of(gradient);
        for (int index = 0; index < values.count; index++) {
            gradients[tensor][index] = fmax(-limit, fmin(values.at[index], limit));
            squares += pow(gradients[tensor][index], 2);
        }
    }
    return sqrt(squares);
}

/* "2.bias", the sixth tensor, matches the first two. */
static const singa_parameter_group groups[] = {
    {"2.*", 0, -1}, {"*.bias", 2, 0}, {"[05].weight", 0.5, 0.3}, {"9.*", 3, -1}};

/* The recipe for one tensor alone, with its factor as the rate. */
static singa_recipe settings_for(const singa_recipe *recipe, int tensor)
{
    singa_recipe own = *recipe;
    own.rate = 1;
    if (recipe->group_count == 0)
        return own;
    if (tensor / 2 == 2) {
        own.rate = 0;
    } else if (tensor % 2 == 1) {
        own.rate = 2;
        own.weight_decay = 0;
    } else if (tensor == 0 || tensor == 10) {
        own.rate = 0.5;
        own.weight_decay = 0.3;
    } else if (tensor == 18) {
        own.rate = 3;
    }
    return own;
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
        struct values values = values_of(singa_module_member(net, tensor).tensor);
        for (int index = 0; index < values.count; index++)
            states[tensor][index].weight = values.at[index];
    }

    for (int step = 1; step <= 6; step++) {
        /* The norm is about 5 or 0.5, so a limit of 1 clips every other step. */
        double gradients[TENSORS][MOST] = {0};
        double norm =
            set_gradients(net, step % 2 ? 1 : 0.1,
                          recipe->clip_value > 0 ? recipe->clip_value : INFINITY, gradients);
        double scale = recipe->clip > 0 ? fmin(1, recipe->clip / (norm + 1e-6)) : 1;
        double rate = recipe->rate / step;
        if (step > 1)
            singa_optimizer_set_rate(scope, optimizer, rate);
        singa_optimizer_step(scope, optimizer);

        for (int tensor = 0; tensor < TENSORS; tensor++) {
            singa_tensor *weight = singa_module_member(net, tensor).tensor;
            struct values expected = {.count = singa_tensor_count(weight)};
            singa_recipe own = settings_for(recipe, tensor);
            for (int index = 0; index < expected.count; index++) {
                struct reference *state = &states[tensor][index];
                reference_step(&own, rate * own.rate, step, scale * gradients[tensor][index],
                               state);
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
    recipe.epsilon = 1e-2;
    recipe.alpha = 0.7;
    recipe.groups = groups;
    size_t index = 0;
    for (; (recipe.optimizer = singa_catalog_at(SINGA_OPTIMIZERS, index)); index++) {
        for (int extras = 0; extras < (is_named(&recipe, "rmsprop") ? 64 : 32); extras++) {
            recipe.momentum = extras & 1 ? 0.9 : 0;
            recipe.weight_decay = extras & 2 ? 0.1 : 0;
            recipe.clip = extras & 4 ? 1 : 0;
            recipe.clip_value = extras & 8 ? 0.6 : 0;
            recipe.group_count = extras & 16 ? COUNT_OF(groups) : 0;
            recipe.centered = extras & 32;
            singa_mark mark = singa_scope_mark(scope);
            follow_the_reference(&recipe);
            singa_scope_unwind(scope, mark, NULL);
        }
    }
    CHECK_EQUAL(index, 6);
    CHECK_CONTAINS(warnings, "the momentum has no effect on adam");
}

static singa_tensor *leaf_of(double value)
{
    singa_tensor *leaf = singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(1), value);
    singa_set_requires_grad(scope, leaf, true);
    return leaf;
}

/* A first step is rate g / (c g + epsilon), so a g with c g = epsilon makes it rate / (2 c). */
static void each_optimizer_has_its_own_default_epsilon(void)
{
    const struct {
        const char *optimizer;
        double gradient;
        double change;
    } rows[] = {
        {"adagrad", 1e-10, 0.5}, {"rmsprop", 1e-7, 5}, {"adam", 1e-8, 0.5}, {"adamw", 1e-8, 0.5}};
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
        recipe.optimizer = rows[index].optimizer;
        recipe.rate = 1;
        singa_tensor *weight = leaf_of(0);
        singa_optimizer *optimizer = singa_optimizer_from_tensors(scope, &weight, 1, &recipe);
        singa_set_grad(scope, weight, singa_full_like(scope, weight, rows[index].gradient));
        singa_optimizer_step(scope, optimizer);
        CHECK_NEAR(singa_item(scope, weight), -rows[index].change, 1e-6);
        singa_optimizer_destroy(optimizer);
    }
}

static void optimizers_of_lists_keep_to_their_own_tensors(void)
{
    singa_tensor *a = leaf_of(2);
    singa_tensor *b = leaf_of(3);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.5;
    singa_optimizer *of_a =
        singa_optimizer_from_tensors(scope, (singa_tensor *[]){a, a}, 2, &recipe);
    recipe.groups = &(singa_parameter_group){"0", 0.5, -1};
    recipe.group_count = 1;
    singa_optimizer *of_b = singa_optimizer_from_tensors(scope, &b, 1, &recipe);

    singa_optimizer_backward(scope, of_a, singa_mul(scope, a, b));
    singa_optimizer_step(scope, of_a);
    CHECK(singa_item(scope, a) == 0.5 && singa_item(scope, b) == 3 && singa_grad(b));
    singa_optimizer_clear_gradients(scope, of_b);
    singa_optimizer_backward(scope, of_b, singa_mul(scope, a, b));
    singa_optimizer_step(scope, of_b);
    CHECK(singa_item(scope, a) == 0.5 && singa_item(scope, b) == 2.875);
    singa_optimizer_destroy(of_a);
    singa_optimizer_destroy(of_b);

    CHECK(!singa_optimizer_from_tensors(scope, (singa_tensor *[]){a, singa_detach(scope, b)}, 2,
                                        NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "tensor 1 needs singa_set_requires_grad");
}

/* One kernel for the weight, and one for each moment. */
static void a_plan_fuses_the_pointwise_optimizers(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    const char *const optimizers[] = {"adagrad", "rmsprop", "rmsprop"};
    for (int index = 0; index < 3; index++) {
        recipe.optimizer = optimizers[index];
        recipe.centered = index == 2;
        recipe.momentum = index == 2 ? 0.9 : 0;
        singa_tensor *weight = random_tensor(SINGA_SHAPE(5, 7));
        singa_set_requires_grad(scope, weight, true);
        singa_optimizer *optimizer = singa_optimizer_from_tensors(scope, &weight, 1, &recipe);
        singa_set_grad(scope, weight, random_tensor(SINGA_SHAPE(5, 7)));
        singa_recording_begin(scope);
        singa_optimizer_step(scope, optimizer);
        singa_plan *plan = singa_recording_end(scope, NULL);
        CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_KERNELS), index == 2 ? 4 : 2);
        singa_plan_destroy(plan);
        singa_optimizer_destroy(optimizer);
    }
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
    check_refused(&recipe,
                  "\"adan\"; the choices are sgd, nesterov, adagrad, rmsprop, adam, adamw");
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
    recipe.accumulate = 0;
    check_refused(&recipe, "batches to accumulate must be at least 1");
    recipe.accumulate = INT64_MAX;
    check_refused(&recipe, "batches to accumulate must be at most");
    recipe.precision = "fp16";
    check_refused(&recipe, "the choices are f32, tf32, bf16, f16");
    recipe.loss_scale = 0;
    check_refused(&recipe, "the loss scale cannot be 0");
    recipe.group_count = 1;
    check_refused(&recipe, "the list of groups is NULL");
    recipe.groups = &(singa_parameter_group){"*.bias", 1, 0};
    recipe.group_count = 1;
    check_refused(&recipe, "\"*.bias\" matches none of the parameters: weight, bias");
    recipe.groups = &(singa_parameter_group){"bias", -1, 0};
    recipe.group_count = 1;
    check_refused(&recipe, "parameter group 0: the rate factor must be 0 or more");
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.reduction = SINGA_LOSS_NONE;
    recipe.loss_options = &options;
    check_refused(&recipe, "the mean or the sum");
}

int main(void)
{
    TEST(every_optimizer_follows_the_reference);
    TEST(each_optimizer_has_its_own_default_epsilon);
    TEST(optimizers_of_lists_keep_to_their_own_tensors);
    TEST(a_plan_fuses_the_pointwise_optimizers);
    TEST(frozen_and_unused_parameters_do_not_decay);
    TEST(every_schedule_follows_the_reference);
    TEST(schedules_at_the_edges_of_a_run);
    TEST(a_bad_recipe_is_named);
    return tap_finish();
}
