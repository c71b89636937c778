/* The runs that the tests of checkpoints share, and the program that calls them all. */
#include "run.h"

singa_recipe twenty_steps(const char *optimizer)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = optimizer;
    recipe.rate = 0.02;
    recipe.weight_decay = 0.01;
    recipe.schedule = "cosine";
    recipe.warmup = 3;
    recipe.steps = 20;
    recipe.batch_size = 16;
    recipe.seed = 5;
    return recipe;
}

struct run run_begin(singa_module *net, const singa_recipe *recipe, const singa_dataset *data)
{
    struct run run = {.net = net, .checkpoint = SINGA_CHECKPOINT_DEFAULTS};
    run.trainer = singa_trainer_create(scope, net, recipe);
    run.checkpoint.trainer = run.trainer;
    run.checkpoint.data = data;
    return run;
}

static bool watch(void *user, const singa_progress *progress)
{
    struct run *run = user;
    run->calls++;
    run->losses[progress->step] = progress->loss;
    if (progress->validation)
        run->validation_losses[progress->epoch] = progress->validation->loss;
    return progress->step != run->stop_at;
}

singa_trainer_report run_until(struct run *run, int64_t step)
{
    run->stop_at = step;
    const singa_trainer_report *report =
        singa_fit(scope, run->trainer, run->checkpoint.data, watch, run);
    return report ? *report : (singa_trainer_report){0};
}

void run_save(const struct run *run)
{
    singa_save_checkpoint(scope, NEWEST, &run->checkpoint);
}

bool run_load(const struct run *run)
{
    return singa_load_checkpoint(scope, NEWEST, &run->checkpoint);
}

void run_end(const struct run *run)
{
    singa_trainer_destroy(run->trainer);
    singa_module_destroy(run->net);
}

int main(void)
{
    test_bits();
    test_best();
    test_damage();
    test_background();
    test_upgrades();
    return tap_finish();
}
