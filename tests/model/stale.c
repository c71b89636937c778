/* What a program changes between steps reaches the trainer, and nothing stale stands in for it. */
#include "fixture.h"

#include <singa/onnx.h>

enum { WIDTH = 4, ROWS = 8 };

static singa_module *linear(int64_t outputs)
{
    return singa_linear_layer(scope, WIDTH, outputs, true);
}

static singa_module *taking_rows(singa_module *module)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(WIDTH);
    singa_module_set_info(scope, module, &info);
    return module;
}

static singa_tensor *copy_of(const singa_module *module, const char *name)
{
    return singa_clone(scope, singa_detach(scope, singa_module_tensor(module, name)));
}

static void fill(const singa_module *module, const char *name, double value)
{
    singa_assign(scope, singa_detach(scope, singa_module_tensor(module, name)),
                 singa_scalar(scope, value));
}

static singa_batch random_rows(int64_t count)
{
    return (singa_batch){singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(count, WIDTH)),
                         singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(count, 1)), count, count};
}

static double step(singa_trainer *trainer, singa_batch batch)
{
    return singa_train_step(scope, trainer, batch.samples, batch.targets);
}

static double loss_of(const singa_module *net, singa_batch batch)
{
    singa_tensor *output = singa_predict(scope, net, batch.samples);
    return singa_item(scope, singa_mse_loss(scope, output, batch.targets, NULL));
}

/* Its training split is 9 rows, so a batch of ROWS leaves a lone last one. */
static singa_dataset *data_with_validation(void)
{
    singa_batch batch = random_rows(12);
    singa_named_tensor tensors[] = {{"x", batch.samples}, {"y", batch.targets}};
    singa_save_npz(scope, scratch_path("rows.npz"), tensors, COUNT_OF(tensors));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.validation = 0.25;
    return singa_dataset_open(scope, scratch_path("rows.npz"), &options);
}

/* ---- A tensor that a layer makes on first use ---- */

static singa_tensor *table;

static singa_tensor *times_table(singa_scope *own, const singa_module *module, singa_tensor *x,
                                 singa_mode mode)
{
    (void)module;
    (void)mode;
    if (!table)
        table = singa_retain(singa_arange(own, SINGA_FLOAT32, 1, WIDTH + 1, 1));
    return singa_mul(own, x, table);
}

static singa_module *lazy_net(void)
{
    static const singa_layer_type type = {
        .size = sizeof type, .name = "lazy", .forward = times_table};
    table = NULL;
    return singa_sequential(scope, singa_module_create(scope, &type, NULL, NULL, 0), linear(1));
}

static void a_layer_that_keeps_a_table_trains(void)
{
    singa_dataset *data = data_with_validation();
    for (int eager = 0; eager < 2; eager++) {
        singa_module *net = lazy_net();
        singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
        recipe.batch_size = ROWS;
        recipe.eager = eager;
        singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
        singa_fit(scope, trainer, data, NULL, NULL);
        CHECK_VALUES(table, (&(struct values){WIDTH, {1, 2, 3, 4}}), 0);
        singa_trainer_destroy(trainer);
        singa_module_destroy(net);
        singa_release(table);
    }
    singa_dataset_close(data);
}

static void a_table_from_a_trace_is_refused(void)
{
    singa_module *net = taking_rows(lazy_net());
    singa_save_onnx(scope, scratch_path("lazy.onnx"), net, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "never computed");
    singa_predict(scope, net, random_rows(1).samples);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "never computed");
    singa_module_destroy(net);
    singa_release(table);
}

/* ---- What a plan builds in ---- */

static void freezing_and_thawing_reach_a_recorded_step(void)
{
    singa_module *net = singa_sequential(scope, linear(WIDTH), linear(1));
    singa_trainer *trainer = singa_trainer_create(scope, net, NULL);
    singa_batch batch = random_rows(ROWS);
    for (int round = 0; round < 3; round++) {
        bool frozen = round == 1;
        singa_module_freeze(scope, net, "0.*", frozen);
        singa_tensor *before = copy_of(net, "0.weight");
        step(trainer, batch);
        CHECK_EQUAL(same_bits(before, copy_of(net, "0.weight")), frozen);
    }
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

static void dropout_follows_the_scope_of_the_step(void)
{
    singa_module *net = singa_sequential(scope, singa_dropout_layer(scope, 0.5), linear(1));
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_batch batch = random_rows(ROWS);
    singa_seed(scope, 7);
    double first = step(trainer, batch);
    singa_scope *other = singa_scope_create(singa_scope_backend(scope));
    singa_seed(other, 7);
    CHECK(singa_train_step(other, trainer, batch.samples, batch.targets) == first);
    CHECK(singa_train_step(other, trainer, batch.samples, batch.targets) != first);
    CHECK_OK(other);
    singa_scope_destroy(other);
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

static singa_tensor *judged_loss(singa_scope *own, void *judge, singa_tensor *output,
                                 singa_tensor *targets)
{
    return singa_mse_loss(own, singa_forward(own, judge, output, SINGA_TRAINING), targets, NULL);
}

/* Returns the weight of a judge that is part of the loss, and has an optimizer of its own. */
static singa_tensor *train_with_judge(bool eager, bool frozen)
{
    singa_seed(scope, 1);
    singa_module *net = linear(WIDTH);
    singa_module *judge = linear(1);
    singa_optimizer *optimizer = singa_optimizer_create(scope, judge, NULL);
    singa_module_freeze(scope, judge, "*", frozen);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.eager = eager;
    recipe.custom_loss = judged_loss;
    recipe.custom_loss_user = judge;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_batch batch = random_rows(ROWS);
    for (int round = 0; round < 3; round++) {
        step(trainer, batch);
        singa_optimizer_step(scope, optimizer);
    }
    singa_tensor *weight = copy_of(judge, "weight");
    singa_trainer_destroy(trainer);
    singa_optimizer_destroy(optimizer);
    singa_module_destroy(judge);
    singa_module_destroy(net);
    return weight;
}

static void a_parameter_of_the_loss_gets_every_gradient(void)
{
    singa_tensor *untrained = train_with_judge(false, true);
    singa_tensor *expected = train_with_judge(true, false);
    CHECK(!warnings[0] && !same_bits(untrained, expected));
    CHECK(same_bits(train_with_judge(false, false), expected));
    CHECK_CONTAINS(warnings, "that the trainer does not update");
}

/* ---- Weights that are replaced ---- */

static void weights_loaded_after_keeping_the_best_stay(void)
{
    singa_dataset *data = data_with_validation();
    singa_module *other = linear(1);
    singa_save_model(scope, scratch_path("other"), other);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.keep_best = true;
    recipe.rate = 0;
    for (int saves = 0; saves < 2; saves++) {
        singa_module *net = linear(1);
        singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
        checkpoint.trainer = singa_trainer_create(scope, net, &recipe);
        singa_fit(scope, checkpoint.trainer, data, NULL, NULL);
        singa_load_weights(scope, scratch_path("other"), net, NULL);
        if (saves) {
            singa_save_checkpoint(scope, scratch_path("best"), &checkpoint);
            singa_load_checkpoint(scope, scratch_path("best"), &checkpoint);
        } else {
            step(checkpoint.trainer, random_rows(ROWS));
        }
        CHECK(same_tensors(net, other));
        singa_trainer_destroy(checkpoint.trainer);
        singa_module_destroy(net);
    }
    singa_module_destroy(other);
    singa_dataset_close(data);
}

static void declare_own(singa_scope *own, singa_module *module)
{
    singa_module_declare(own, module, "variance", SINGA_BUFFER, SINGA_FLOAT32, SINGA_SHAPE(WIDTH));
    singa_module_declare(own, module, "shift", SINGA_BUFFER, SINGA_FLOAT32, SINGA_SHAPE(WIDTH));
    singa_module_declare(own, module, "heat", SINGA_PARAMETER, SINGA_FLOAT32, SINGA_SHAPE(1));
}

/* Import folds the root, and by their uses would train the shift and not the heat. */
static singa_tensor *forward_own(singa_scope *own, const singa_module *module, singa_tensor *x,
                                 singa_mode mode)
{
    (void)mode;
    x = singa_div(own, x, singa_sqrt(own, singa_module_tensor(module, "variance")));
    x = singa_add(own, x, singa_module_tensor(module, "shift"));
    return singa_div(own, x, singa_module_tensor(module, "heat"));
}

static singa_module *imported_with(double variance)
{
    static const singa_layer_type type = {
        .size = sizeof type, .name = "own", .declare = declare_own, .forward = forward_own};
    singa_seed(scope, 1);
    singa_module *net =
        singa_sequential(scope, singa_module_create(scope, &type, NULL, NULL, 0), linear(1));
    fill(net, "0.variance", variance);
    fill(net, "0.shift", 0.25);
    fill(net, "0.heat", 2);
    singa_save_onnx(scope, scratch_path("own.onnx"), taking_rows(net), NULL);
    singa_module_destroy(net);
    return singa_load_model(scope, scratch_path("own.onnx"), NULL);
}

static void an_export_says_which_tensors_train(void)
{
    singa_module *net = imported_with(1);
    CHECK(singa_requires_grad(singa_module_tensor(net, "0.heat")));
    CHECK(!singa_requires_grad(singa_module_tensor(net, "0.shift")));
    singa_module_destroy(net);
}

static void a_checkpoint_reaches_folded_constants(void)
{
    singa_module *saved = imported_with(100);
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.model = saved;
    singa_save_checkpoint(scope, scratch_path("folded"), &checkpoint);
    checkpoint.model = imported_with(1);
    CHECK(singa_load_checkpoint(scope, scratch_path("folded"), &checkpoint));
    singa_batch batch = random_rows(ROWS);
    CHECK_NEAR(loss_of(checkpoint.model, batch), loss_of(saved, batch), 0);
    singa_module_destroy(checkpoint.model);
    singa_module_destroy(saved);
}

static void folded_constants_follow_loaded_and_best_weights(void)
{
    singa_module *other = imported_with(100);
    singa_save_model(scope, scratch_path("other"), other);
    singa_module *net = imported_with(1);
    singa_dataset *data = data_with_validation();
    singa_batch batch = random_rows(ROWS);
    double own_loss = loss_of(net, batch);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.keep_best = true;
    recipe.rate = 0;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_fit(scope, trainer, data, NULL, NULL);
    step(trainer, batch);

    singa_load_weights(scope, scratch_path("other"), net, NULL);
    CHECK_NEAR(step(trainer, batch), loss_of(other, batch), 1e-6);
    singa_trainer_destroy(trainer);

    /* The best epoch has the other's buffers, and the latest weights have the net's own. */
    singa_module *own = imported_with(1);
    singa_save_model(scope, scratch_path("own"), own);
    trainer = singa_trainer_create(scope, net, &recipe);
    singa_fit(scope, trainer, data, NULL, NULL);
    singa_load_weights(scope, scratch_path("own"), net, NULL);
    singa_fit(scope, trainer, data, NULL, NULL);
    CHECK_NEAR(loss_of(net, batch), loss_of(other, batch), 1e-6);
    CHECK_NEAR(step(trainer, batch), own_loss, 1e-6);

    singa_trainer_destroy(trainer);
    singa_dataset_close(data);
    singa_module_destroy(own);
    singa_module_destroy(net);
    singa_module_destroy(other);
}

int main(void)
{
    TEST(a_layer_that_keeps_a_table_trains);
    TEST(a_table_from_a_trace_is_refused);
    TEST(freezing_and_thawing_reach_a_recorded_step);
    TEST(dropout_follows_the_scope_of_the_step);
    TEST(a_parameter_of_the_loss_gets_every_gradient);
    TEST(weights_loaded_after_keeping_the_best_stay);
    TEST(an_export_says_which_tensors_train);
    TEST(a_checkpoint_reaches_folded_constants);
    TEST(folded_constants_follow_loaded_and_best_weights);
    return tap_finish();
}
