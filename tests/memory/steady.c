/* Nothing is allocated once training is warm. */
#include "heap.h"
#include "sweep.h"

struct counts {
    int64_t host;
    int64_t device;
    int64_t kernels;
};

static struct counts count_now(void)
{
    return (struct counts){heap_calls(), singa_scope_statistic(scope, SINGA_ALLOCATIONS),
                           singa_scope_statistic(scope, SINGA_KERNELS_PREPARED)};
}

static void check_nothing_between(struct counts first, struct counts last)
{
    CHECK_EQUAL(last.host - first.host, 0);
    CHECK_EQUAL(last.device - first.device, 0);
    CHECK_EQUAL(last.kernels - first.kernels, 0);
}

enum { EPOCHS = 3 };

static bool count_at_epochs(void *user, const singa_progress *progress)
{
    ((struct counts *)user)[progress->epoch] = count_now();
    return true;
}

static singa_recipe busy_recipe(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adamw";
    recipe.schedule = "cosine";
    recipe.clip = 1;
    recipe.epochs = EPOCHS;
    recipe.batch_size = 16;
    return recipe;
}

static void a_fit_allocates_nothing_after_its_first_epoch(void)
{
    singa_dataset *data = striped_dataset(16 * 3 + 5, 16 + 3);
    singa_recipe recipe = busy_recipe();
    singa_module *nets[] = {
        small_net(1, CLASSES),
        singa_zoo_model(scope, "cnn", SINGA_SHAPE(1, SIDE, SIDE), CLASSES, NULL),
        small_net(1, CLASSES),
    };
    for (size_t index = 0; index < COUNT_OF(nets); index++) {
        if (index == 2) {
            recipe.optimizer = "rmsprop";
            recipe.accumulate = 2;
            recipe.precision = "f16";
        }
        singa_trainer *trainer = singa_trainer_create(scope, nets[index], &recipe);
        struct counts counts[1 + EPOCHS] = {count_now()};
        singa_fit(scope, trainer, data, count_at_epochs, counts);
        CHECK(counts[1].host > counts[0].host && counts[1].device > counts[0].device);
        check_nothing_between(counts[1], counts[EPOCHS]);
        singa_trainer_destroy(trainer);
        singa_module_destroy(nets[index]);
    }
    singa_dataset_close(data);
}

static void steps_on_new_tensors_allocate_nothing(void)
{
    singa_recipe recipe = busy_recipe();
    recipe.steps = 4;
    singa_module *net = small_net(1, CLASSES);
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    for (int step = 0; step < recipe.steps; step++) {
        singa_batch batch = striped_images(8);
        struct counts before = count_now();
        singa_train_step(scope, trainer, batch.samples, batch.targets);
        if (step > 0)
            check_nothing_between(before, count_now());
    }
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

void test_steady_state(void)
{
    TEST(a_fit_allocates_nothing_after_its_first_epoch);
    TEST(steps_on_new_tensors_allocate_nothing);
}
