/* A run that is saved, made anew and loaded ends on the bits of one that never stopped. */
#include "run.h"

#include <math.h>
#include <string.h>

/* The resumed net starts from another seed, so nothing that the file lacks can be right by luck. */
static void check_resumes(singa_module *(*make_net)(uint64_t seed), const singa_recipe *recipe,
                          const singa_dataset *data, int64_t pause)
{
    enter_scratch_folder();
    struct run whole = run_begin(make_net(1), recipe, data);
    run_until(&whole, 0);
    struct run first = run_begin(make_net(1), recipe, data);
    run_until(&first, pause);
    run_save(&first);
    struct run second = run_begin(make_net(2), recipe, data);
    CHECK(run_load(&second));
    CHECK_EQUAL(run_until(&second, 0).steps, recipe->steps);
    CHECK_EQUAL(second.calls, recipe->steps - pause);
    CHECK_THAT(same_tensors(whole.net, second.net) && !same_tensors(whole.net, first.net),
               "%s in %s, paused at step %d", recipe->optimizer, recipe->precision, (int)pause);
    for (int64_t step = pause + 1; step <= recipe->steps; step++)
        CHECK(second.losses[step] == whole.losses[step]);
    run_end(&whole);
    run_end(&first);
    run_end(&second);
}

/* With batch norm and dropout. */
static singa_module *image_net(uint64_t seed)
{
    return small_net(seed, CLASSES);
}

static void ten_steps_and_ten_more_are_twenty_with_every_optimizer(void)
{
    singa_dataset *data = striped_dataset(16 * 2 + 5, 8);
    const char *name;
    for (size_t index = 0; (name = singa_catalog_at(SINGA_OPTIMIZERS, index)); index++) {
        singa_recipe recipe = twenty_steps(name);
        recipe.momentum = strncmp(name, "ada", 3) == 0 ? 0 : 0.9;
        recipe.centered = true;
        check_resumes(image_net, &recipe, data, 10);
    }
    CHECK(!warnings[0]);
    singa_dataset_close(data);
}

static void so_they_are_at_an_epochs_end_with_accumulation_and_eagerly(void)
{
    singa_dataset *data = striped_dataset(16 * 2 + 5, 0);
    singa_recipe recipe = twenty_steps("adam");
    check_resumes(image_net, &recipe, data, 3);
    recipe.batch_size = 6;
    recipe.accumulate = 3;
    check_resumes(image_net, &recipe, data, tap_random_between(1, 18));
    recipe.eager = true;
    check_resumes(image_net, &recipe, data, tap_random_between(1, 18));
    singa_dataset_close(data);
}

/* The scale starts too high and keeps probing upwards, so it decides which steps are skipped. */
static void the_loss_scale_resumes(void)
{
    singa_dataset *data = striped_dataset(40, 0);
    singa_recipe recipe = twenty_steps("adamw");
    recipe.precision = "f16";
    recipe.loss_scale = 0x1p20;
    recipe.growth_steps = 3;
    check_resumes(image_net, &recipe, data, 10);
    check_resumes(image_net, &recipe, data, 11);
    singa_dataset_close(data);
}

enum { CONTEXT = 6, BYTE_VALUES = 256 };

static singa_module *text_net(uint64_t seed)
{
    singa_seed(scope, seed);
    return singa_module_parse(scope,
                              "{\"version\": 1, \"type\": \"sequential\", \"layers\": ["
                              "{\"type\": \"embedding\", \"tokens\": 256, \"width\": 4},"
                              "{\"type\": \"dropout\", \"probability\": 0.1},"
                              "{\"type\": \"linear\", \"inputs\": 4, \"outputs\": 256}]}",
                              NULL);
}

static void text_is_cut_in_the_same_places(void)
{
    enter_scratch_folder();
    blob text = random_blob(400, tap_random);
    for (size_t index = 0; index < text.size; index++)
        text.data[index] = 'a' + text.data[index] % 26;
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.context = CONTEXT;
    singa_dataset *data = singa_dataset_open(scope, write_file("book.txt", text), &options);
    singa_recipe recipe = twenty_steps("adamw");
    check_resumes(text_net, &recipe, data, 10);
    singa_dataset_close(data);
}

static void saving_leaves_no_trace_in_the_run(void)
{
    enter_scratch_folder();
    singa_dataset *data = striped_dataset(37, 0);
    singa_recipe recipe = twenty_steps("adam");
    struct run whole = run_begin(image_net(1), &recipe, data);
    run_until(&whole, 0);
    struct run saved = run_begin(image_net(1), &recipe, data);
    for (int64_t step = 1; step <= recipe.steps; step += 6) {
        run_until(&saved, step);
        run_save(&saved);
    }
    singa_module *loaded = singa_load_model(scope, NEWEST, NULL);
    CHECK(same_tensors(loaded, saved.net));
    singa_load_weights(scope, PREVIOUS, loaded, NULL);
    CHECK(!same_tensors(loaded, saved.net));
    run_until(&saved, 0);
    CHECK(same_tensors(whole.net, saved.net));
    singa_module_destroy(loaded);
    run_end(&whole);
    run_end(&saved);
    singa_dataset_close(data);
}

/* ---- A loop of the program's own, with a weight outside the model ---- */

struct loop {
    singa_module *net;
    singa_tensor *gain;
    singa_optimizer *optimizers[2];
    singa_loader *loader;
};

static struct loop loop_begin(uint64_t seed, const singa_dataset *data)
{
    singa_recipe recipe = twenty_steps("adam");
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = 8;
    struct loop loop = {.net = image_net(seed)};
    loop.gain = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(CLASSES), (double)seed);
    singa_set_requires_grad(scope, loop.gain, true);
    loop.optimizers[0] = singa_optimizer_create(scope, loop.net, &recipe);
    loop.optimizers[1] = singa_optimizer_from_tensors(scope, &loop.gain, 1, &recipe);
    loop.loader = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
    return loop;
}

static void loop_train(const struct loop *loop, int steps)
{
    for (int step = 0; step < steps; step++) {
        singa_batch batch = singa_loader_next(scope, loop->loader);
        singa_tensor *output = singa_forward(scope, loop->net, batch.samples, SINGA_TRAINING);
        output = singa_mul(scope, output, loop->gain);
        singa_backward(scope, singa_cross_entropy(scope, output, batch.targets));
        singa_optimizer_step(scope, loop->optimizers[0]);
        singa_optimizer_step(scope, loop->optimizers[1]);
    }
}

static singa_checkpoint loop_checkpoint(const struct loop *loop, singa_named_tensor own[2])
{
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.model = loop->net;
    checkpoint.optimizers = loop->optimizers;
    checkpoint.optimizer_count = 2;
    checkpoint.loader = loop->loader;
    checkpoint.tensors = own;
    checkpoint.tensor_count = 2;
    return checkpoint;
}

static void loop_end(const struct loop *loop)
{
    singa_loader_destroy(loop->loader);
    singa_optimizer_destroy(loop->optimizers[0]);
    singa_optimizer_destroy(loop->optimizers[1]);
    singa_module_destroy(loop->net);
}

static void a_loop_of_ones_own_resumes(void)
{
    enter_scratch_folder();
    singa_dataset *data = striped_dataset(30, 0);
    struct loop first = loop_begin(1, data);
    singa_named_tensor saved[] = {{"mean", random_tensor(SINGA_SHAPE(2))},
                                  {"log", random_tensor(SINGA_SHAPE(7))}};
    singa_checkpoint checkpoint = loop_checkpoint(&first, saved);
    CHECK(!singa_load_checkpoint(scope, NEWEST, &checkpoint));
    loop_train(&first, 5);
    singa_optimizer_set_rate(scope, first.optimizers[0], 0.005);
    singa_save_checkpoint(scope, NEWEST, &checkpoint);
    loop_train(&first, 5);

    struct loop second = loop_begin(2, data);
    singa_named_tensor loaded[] = {{"mean", random_tensor(SINGA_SHAPE(3))}, {"log", NULL}};
    checkpoint = loop_checkpoint(&second, loaded);
    CHECK(!singa_load_checkpoint(scope, NEWEST, &checkpoint));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "own.mean was float32 [2] and is now float32 [3]");
    CHECK(singa_loader_tell(second.loader).epoch == 0 && values_of(second.gain).at[0] == 2);
    loaded[0].tensor = random_tensor(SINGA_SHAPE(2));
    CHECK(singa_load_checkpoint(scope, NEWEST, &checkpoint));
    loop_train(&second, 5);
    CHECK(same_tensors(first.net, second.net) && same_bits(first.gain, second.gain));
    CHECK(same_bits(saved[0].tensor, loaded[0].tensor));
    CHECK(same_bits(saved[1].tensor, loaded[1].tensor));

    singa_init_constant(scope, second.gain, INFINITY);
    singa_save_checkpoint(scope, NEWEST, &checkpoint);
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "the weights are no longer finite");
    loop_end(&first);
    loop_end(&second);
    singa_dataset_close(data);
}

/* ---- Other runs ---- */

/* Takes over the net. */
static void check_refused(singa_module *net, singa_recipe recipe, const singa_dataset *data,
                          const char *message)
{
    struct run run = run_begin(net, &recipe, data);
    struct values before = values_named(net, "head.bias");
    CHECK(!run_load(&run));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, message);
    CHECK_VALUES(singa_module_tensor(net, "head.bias"), &before, 0);
    run_end(&run);
}

static void another_run_is_refused_with_what_differs(void)
{
    enter_scratch_folder();
    singa_dataset *data = striped_dataset(37, 0);
    singa_dataset *larger = striped_dataset(38, 0);
    const singa_recipe usual = twenty_steps("adam");
    struct run run = run_begin(image_net(1), &usual, data);
    run_until(&run, 2);
    run_save(&run);
    run_end(&run);

    check_refused(small_net(1, CLASSES + 1), usual, data, "the model's architecture");
    check_refused(image_net(1), usual, larger, "training samples was 37 and is now 38");
    check_refused(image_net(1), twenty_steps("adamw"), data, "optimizer was adam and is now adamw");
    singa_module *frozen = image_net(1);
    singa_module_freeze(scope, frozen, "head.weight", true);
    check_refused(frozen, usual, data, "the freezing of head.weight was unset and is now on");
    singa_recipe other = usual;
    other.batch_size = 8;
    other.seed = 6;
    check_refused(image_net(1), other, data, "batch size was 16 and is now 8, the seed was 5 and");

    other = usual;
    other.steps = 25;
    run = run_begin(image_net(1), &other, data);
    CHECK(run_load(&run));
    CHECK_CONTAINS(warnings, "the number of steps was 20 and is now 25");
    CHECK(run_until(&run, 0).steps == 25 && run.calls == 23);
    run_end(&run);

    singa_dataset *alike = striped_dataset(37, 0);
    CHECK(!strstr(warnings, "samples"));
    run = run_begin(image_net(1), &usual, alike);
    CHECK(run_load(&run));
    CHECK_CONTAINS(warnings, "the checksum of the data's first samples was");
    run_end(&run);
    singa_dataset_close(alike);
    singa_dataset_close(larger);
    singa_dataset_close(data);
}

void test_bits(void)
{
    TEST(ten_steps_and_ten_more_are_twenty_with_every_optimizer);
    TEST(so_they_are_at_an_epochs_end_with_accumulation_and_eagerly);
    TEST(the_loss_scale_resumes);
    TEST(text_is_cut_in_the_same_places);
    TEST(saving_leaves_no_trace_in_the_run);
    TEST(a_loop_of_ones_own_resumes);
    TEST(another_run_is_refused_with_what_differs);
}
