/* Fits y = w x to the points (1, 2) and (2, 4). The gradient of the mean squared error is
 * 5 (w - 2), so each step at the rate 0.1 halves the distance to 2. */
#include "client.h"

#include <stdio.h>

static singa_module *zero_line(void)
{
    singa_module *line = singa_linear_layer(scope, 1, 1, false);
    singa_init_constant(scope, singa_module_tensor(line, "weight"), 0);
    return line;
}

static singa_recipe halving_recipe(void)
{
    static const singa_parameter_group groups[] = {{"weight", 0.5, -1}};
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.2;
    recipe.groups = groups;
    recipe.group_count = 1;
    recipe.epochs = 3;
    recipe.alone = true;
    return recipe;
}

static singa_dataset *two_points(void)
{
    return singa_dataset_from_tensors(scope, FLOATS(SINGA_SHAPE(2, 1), 1, 2),
                                      FLOATS(SINGA_SHAPE(2, 1), 2, 4), NULL, NULL);
}

/* Takes the first step or, if the folder has that step's checkpoint, the second. */
static void take_a_step(singa_checkpoint *checkpoint)
{
    singa_optimizer *optimizer = checkpoint->optimizers[0];
    bool resumed = singa_load_checkpoint(scope, "loop.safetensors", checkpoint);
    singa_batch batch = singa_loader_next(scope, checkpoint->loader);
    EXPECT(batch.size == 2 && singa_loader_tell(checkpoint->loader).epoch == 1 + resumed);
    EXPECT_VALUES(batch.targets, 2, 4);

    singa_tensor *output = singa_forward(scope, checkpoint->model, batch.samples, SINGA_TRAINING);
    singa_optimizer_backward(scope, optimizer, singa_mse_loss(scope, output, batch.targets, NULL));
    singa_optimizer_step(scope, optimizer);
    singa_tensor *weight = singa_module_tensor(checkpoint->model, "weight");
    EXPECT_VALUES(weight, resumed ? 1.5 : 1);
    EXPECT_VALUES(singa_optimizer_loss_scale(optimizer), resumed ? 16 : 8);
    singa_save_checkpoint(scope, "loop.safetensors", checkpoint);
    puts(resumed ? "resumed" : "started");
}

void use_a_loop(void)
{
    singa_dataset *data = two_points();
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.shuffle = false;
    singa_recipe recipe = halving_recipe();
    recipe.precision = "f16";
    recipe.loss_scale = 8;
    recipe.growth_steps = 2;

    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.model = zero_line();
    checkpoint.loader = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
    singa_optimizer *optimizer = singa_optimizer_create(scope, checkpoint.model, &recipe);
    checkpoint.optimizers = &optimizer;
    checkpoint.optimizer_count = 1;
    take_a_step(&checkpoint);

    singa_optimizer_destroy(optimizer);
    singa_loader_destroy(checkpoint.loader);
    singa_module_destroy(checkpoint.model);
    singa_dataset_close(data);
}

static bool stop_at_second_step(void *user, const singa_progress *progress)
{
    (void)user;
    EXPECT(progress->steps == 3 && progress->epoch_ended);
    return progress->step != 2;
}

/* Goes on from the checkpoint, if there is one. */
static void fit_until_stopped(const singa_dataset *data, int64_t steps, double weight)
{
    singa_module *line = zero_line();
    singa_recipe recipe = halving_recipe();
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.trainer = singa_trainer_create(scope, line, &recipe);
    checkpoint.data = data;
    checkpoint.settings = &(singa_metadata){"purpose", "a line"};
    checkpoint.setting_count = 1;
    bool resumed = singa_load_checkpoint(scope, "line.safetensors", &checkpoint);
    const singa_trainer_report *report =
        singa_fit(scope, checkpoint.trainer, data, stop_at_second_step, NULL);
    EXPECT(report && report->steps == steps && report->stopped == !resumed && report->ranks == 1);
    EXPECT_VALUES(singa_module_tensor(line, "weight"), weight);
    singa_save_checkpoint(scope, "line.safetensors", &checkpoint);

    const singa_scores *scores = singa_evaluate(scope, checkpoint.trainer, data, SINGA_SPLIT_TRAIN);
    EXPECT(scores && scores->samples == 2);
    EXPECT_NEAR(scores->loss, 2.5 * (2 - weight) * (2 - weight));
    singa_trainer_destroy(checkpoint.trainer);
    singa_module_destroy(line);
}

void use_a_trainer(void)
{
    singa_dataset *data = two_points();
    fit_until_stopped(data, 2, 1.5);
    fit_until_stopped(data, 3, 1.75);
    singa_dataset_close(data);
}
