/* Fuzzes checkpoints: an input is an outline, which gets its checksums, or else the file itself.
 * Its "run" says who loads it. A run that is restored goes on to its end. */
#include "budget.h"
#include "history.h"
#include "outline.h"
#include "support.h"

#include <singa/checkpoint.h>
#include <singa/cpd.h>

#include <stdlib.h>

/* Each kind of run either saves a checkpoint half-way, or loads one and says whether it could. */
enum action { SAVE, LOAD };

static singa_module *small_net(singa_scope *scope)
{
    return singa_module_parse(scope, "{\"type\": \"linear\", \"inputs\": 2, \"outputs\": 2}", NULL);
}

/* Five samples, of which one is held out. */
static singa_dataset *small_data(singa_scope *scope)
{
    static const char table[] = "a,b,label\n1,2,x\n3,1,y\n0,4,x\n2,2,y\n5,0,x\n";
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.validation = 0.2;
    const char *path = fuzz_file("data.csv", (blob){(uint8_t *)table, sizeof table - 1});
    return singa_dataset_open(scope, path, &options);
}

static bool until_half_way(void *user, const singa_progress *progress)
{
    history_add(user, progress);
    return progress->step < 3;
}

static bool use_trainer(singa_scope *scope, const char *path, enum action action)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adam";
    recipe.schedule = "cosine";
    recipe.epochs = 2;
    recipe.batch_size = 2;
    recipe.patience = 2;
    recipe.keep_best = recipe.alone = recipe.eager = true;
    singa_module *net = small_net(scope);
    singa_dataset *data = small_data(scope);
    singa_named_tensor rows = {"history", NULL};
    singa_checkpoint parts = SINGA_CHECKPOINT_DEFAULTS;
    parts.trainer = singa_trainer_create(scope, net, &recipe);
    parts.data = data;
    parts.tensors = &rows;
    parts.tensor_count = 1;

    run_history history = {0};
    bool is_loaded = action == LOAD && singa_load_checkpoint(scope, path, &parts);
    if (is_loaded)
        history = history_from_tensor(scope, rows.tensor);
    singa_fit(scope, parts.trainer, data, until_half_way, &history);
    if (action == SAVE) {
        rows.tensor = history_as_tensor(scope, &history);
        singa_save_checkpoint(scope, path, &parts);
    }
    free(history.rows);
    singa_trainer_destroy(parts.trainer);
    singa_dataset_close(data);
    singa_module_destroy(net);
    return is_loaded;
}

static bool use_own_loop(singa_scope *scope, const char *path, enum action action)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.precision = "f16";
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = 3;
    options.workers = 0;
    singa_dataset *data = small_data(scope);
    singa_checkpoint parts = SINGA_CHECKPOINT_DEFAULTS;
    parts.model = small_net(scope);
    singa_optimizer *optimizer = singa_optimizer_create(scope, parts.model, &recipe);
    parts.optimizers = &optimizer;
    parts.optimizer_count = 1;
    parts.loader = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);

    bool is_loaded = action == LOAD && singa_load_checkpoint(scope, path, &parts);
    singa_batch batch = singa_loader_next(scope, parts.loader);
    singa_tensor *output = singa_forward(scope, parts.model, batch.samples, SINGA_TRAINING);
    singa_optimizer_backward(scope, optimizer, singa_sum(scope, output, SINGA_ALL_AXES, false));
    singa_optimizer_step(scope, optimizer);
    if (action == SAVE)
        singa_save_checkpoint(scope, path, &parts);
    singa_loader_destroy(parts.loader);
    singa_optimizer_destroy(optimizer);
    singa_module_destroy(parts.model);
    singa_dataset_close(data);
    return is_loaded;
}

static bool use_decomposition(singa_scope *scope, const char *path, enum action action)
{
    singa_cpd_options options = SINGA_CPD_DEFAULTS;
    options.rank = 2;
    options.iterations = action == SAVE ? 1 : 2;
    singa_tensor *x = sample_tensor(scope, SINGA_FLOAT64, SINGA_SHAPE(3, 2, 2));
    singa_cpd *cpd = singa_cpd_from_dense(scope, x, &options);
    bool is_loaded = action == LOAD && singa_load_cpd(scope, path, cpd);
    singa_cpd_run(scope, cpd, NULL, NULL);
    singa_cpd_factor(scope, cpd, 0, NULL);
    if (action == SAVE)
        singa_save_cpd(scope, path, cpd);
    singa_cpd_destroy(cpd);
    return is_loaded;
}

static bool (*const runs[])(singa_scope *scope, const char *path, enum action action) = {
    use_trainer,
    use_own_loop,
    use_decomposition,
};

static bool run(singa_scope *scope, blob input)
{
    json_t *outline = object_from(input);
    const char *path = outline ? outline_write(scope, outline, true) : fuzz_file("file", input);
    size_t kind = (size_t)json_integer_value(json_object_get(outline, "run")) % COUNT_OF(runs);
    json_decref(outline);
    /* The sizes are now the run's own, so all that takes long is a finding. */
    budget_end(scope);
    bool is_whole = singa_checkpoint_verify(scope, path) == SINGA_OK;
    bool is_loaded = is_whole && runs[kind](scope, path, LOAD);
    fuzz_accepted(scope);
    return is_loaded;
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    for (size_t kind = 0; kind < COUNT_OF(runs); kind++) {
        const char *path = fuzz_path("seed");
        runs[kind](scope, path, SAVE);
        if (kind == 0)
            add(read_file(path));
        json_t *outline = outline_of(scope, path);
        json_object_set_new(outline, "run", json_integer((json_int_t)kind));
        /* As a job of several ranks leaves it. */
        json_object_set_new(
            json_object_get(outline, "metadata"), "singa.checkpoint.ranks",
            json_pack("{s:i, s:b, s:b}", "count", 2, "residuals", true, "replicas", true));
        add(text_of(outline));
    }
}

const fuzz_target checkpoint_target = {
    .name = "checkpoint",
    .run = run,
    .seed = seed,
    .mutate = mutate_json,
    .backend = "cpu",
    .longest = 8192,
};
