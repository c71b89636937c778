/* Checkpoints of several ranks, in the working folder. */
#include "job.h"

#include <stdio.h>
#include <unistd.h>

static bool stop_at_five(void *user, const singa_progress *progress)
{
    (void)user;
    return progress->step != 5;
}

/* The other ranks name a folder that is not there, as on hosts that share no files. */
static const char *own_path(const char *path)
{
    return rank == 0 ? path : "elsewhere/checkpoint";
}

static void save_midway(const char *path, net_maker *make, singa_recipe recipe,
                        const singa_dataset *data)
{
    struct run run = run_begin(make, recipe);
    singa_named_tensor own = {"note", singa_full(scope, SINGA_INT32, SINGA_SHAPE(2, 3), 7)};
    singa_checkpoint checkpoint = {sizeof checkpoint, run.trainer, data, .tensors = &own,
                                   .tensor_count = 1};
    singa_fit(scope, run.trainer, data, stop_at_five, NULL);
    singa_save_checkpoint(scope, path, &checkpoint);
    run_end(run);
}

static struct run load(const char *path, net_maker *make, singa_recipe recipe,
                       const singa_dataset *data)
{
    struct run run = run_begin(make, recipe);
    singa_named_tensor own = {"note", NULL};
    singa_checkpoint checkpoint = {sizeof checkpoint, run.trainer, data, .tensors = &own,
                                   .tensor_count = 1};
    CHECK(singa_load_checkpoint(scope, path, &checkpoint));
    CHECK_NEAR(singa_item(scope, singa_sum(scope, own.tensor, SINGA_ALL_AXES, false)), 42, 0);
    return run;
}

static void check_same_bits(singa_recipe recipe)
{
    singa_dataset *data = make_data(23, true);
    struct run whole = run_begin(noisy_net, recipe);
    singa_fit(scope, whole.trainer, data, NULL, NULL);
    save_midway(own_path("same"), noisy_net, recipe, data);
    struct run resumed = load(own_path("same"), noisy_net, recipe, data);
    CHECK(distance(whole.model, resumed.model) > 0);
    singa_fit(scope, resumed.trainer, data, NULL, NULL);
    CHECK(distance(whole.model, resumed.model) == 0);
    run_end(resumed);
    run_end(whole);
    singa_dataset_close(data);
}

static void the_same_ranks_resume_to_the_same_bits(void)
{
    singa_recipe recipe = job_recipe();
    check_same_bits(recipe);
    recipe.sparse_share = 0.05;
    check_same_bits(recipe);
    recipe = job_recipe();
    recipe.average_every = 3;
    check_same_bits(recipe);
}

static void one_process_and_many_resume_each_other(void)
{
    singa_dataset *data = make_data(22, true);
    singa_recipe together = job_recipe();
    singa_recipe alone = together;
    alone.alone = true;
    struct run whole = run_begin(small_net, alone);
    singa_fit(scope, whole.trainer, data, NULL, NULL);
    if (rank == 0)
        save_midway("one", small_net, alone, data);
    save_midway(own_path("many"), small_net, together, data);

    struct run runs[2] = {load(own_path("one"), small_net, together, data),
                          load("many", small_net, alone, data)};
    for (int index = 0; index < 2; index++) {
        singa_fit(scope, runs[index].trainer, data, NULL, NULL);
        CHECK(distance(whole.model, runs[index].model) < 1e-5);
        run_end(runs[index]);
    }
    run_end(whole);
    singa_dataset_close(data);
}

static singa_tensor *sum_of_residuals(const char *path, int owners)
{
    singa_archive *archive = singa_archive_open(scope, path);
    singa_tensor *sum = singa_scalar(scope, 0);
    for (int owner = 0; owner < owners; owner++) {
        char name[64];
        snprintf(name, sizeof name, "singa.checkpoint.rank%d.residual.0.weight", owner);
        sum = singa_add(scope, sum, singa_archive_load(scope, archive, name));
    }
    singa_archive_close(archive);
    return sum;
}

/* The jobs of two and three ranks share a folder, so the later one reads the earlier one's file. */
static void other_ranks_keep_the_sum_of_the_residuals(void)
{
    singa_dataset *data = make_data(22, true);
    singa_recipe recipe = job_recipe();
    recipe.sparse_share = 0.05;
    if (ranks == 3)
        save_midway("three", small_net, recipe, data);
    if (ranks == 3 || access("three", F_OK) != 0) {
        tap_skip("this needs the file of an earlier job of three ranks");
    } else {
        struct run run = load("three", small_net, recipe, data);
        singa_checkpoint checkpoint = {.size = sizeof checkpoint, .trainer = run.trainer};
        singa_save_checkpoint(scope, "other", &checkpoint);
        singa_tensor *before = sum_of_residuals("three", 3);
        singa_tensor *change = singa_sub(scope, sum_of_residuals("other", ranks), before);
        CHECK(singa_item(scope, singa_max(scope, before, SINGA_ALL_AXES, false)) > 1e-3);
        CHECK(singa_item(scope, singa_max(scope, singa_abs(scope, change), SINGA_ALL_AXES, false)) <
              1e-6);
        run_end(run);
    }
    singa_dataset_close(data);
}

static void all_ranks_hear_of_the_file(void)
{
    struct run run = run_begin(small_net, job_recipe());
    singa_checkpoint checkpoint = {.size = sizeof checkpoint, .trainer = run.trainer};
    CHECK(!singa_load_checkpoint(scope, "absent", &checkpoint));
    CHECK_OK(scope);
    singa_save_checkpoint(scope, "absent/checkpoint", &checkpoint);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "absent/checkpoint");
    CHECK(!singa_load_checkpoint(scope, own_path("same"), &checkpoint));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "from another run");
    run_end(run);
}

void test_resuming(void)
{
    RUN(the_same_ranks_resume_to_the_same_bits);
    RUN(one_process_and_many_resume_each_other);
    RUN(other_ranks_keep_the_sum_of_the_residuals);
    RUN(all_ranks_hear_of_the_file);
}
