/* Running out of memory while models are built, trained, saved, loaded and imported. */
#include "../onnx/message.h"
#include "sweep.h"

#include <glob.h>
#include <singa/onnx.h>
#include <stdlib.h>

/* Made before the trials, which must not draw on the tests' random numbers. */
static blob onnx_file;
static blob branching_file;

/* ---- Parts of runs ---- */

static singa_tensor *noise(singa_shape shape)
{
    return singa_uniform(scope, SINGA_FLOAT32, shape, 0, 1);
}

static singa_dataset *noisy_images(void)
{
    singa_tensor *samples = noise(SINGA_SHAPE(6, 1, SIDE, SIDE));
    singa_tensor *labels =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(6), (int64_t[]){0, 1, 2, 2, 1, 0});
    return singa_dataset_from_tensors(scope, samples, labels, samples, labels);
}

static singa_module *named_classes(singa_module *net)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(1, SIDE, SIDE);
    info.class_count = CLASSES;
    info.class_names = (const char *const[]){"one", "two", "three"};
    singa_module_set_info(scope, net, &info);
    return net;
}

struct run {
    singa_dataset *data;
    singa_module *net;
    singa_checkpoint checkpoint;
};

static struct run run_begin(singa_module *net)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adamw";
    recipe.schedule = "cosine";
    recipe.clip = 1;
    recipe.epochs = 2;
    recipe.batch_size = 4;
    struct run run = {noisy_images(), named_classes(net), SINGA_CHECKPOINT_DEFAULTS};
    run.checkpoint.trainer = singa_trainer_create(scope, net, &recipe);
    run.checkpoint.data = run.data;
    return run;
}

static struct run short_run_begin(void)
{
    singa_seed(scope, 1);
    return run_begin(singa_sequential(scope, singa_flatten_layer(scope),
                                      singa_dropout_layer(scope, 0.5),
                                      singa_linear_layer(scope, SIDE * SIDE, CLASSES, true)));
}

static bool stop(void *user, const singa_progress *progress)
{
    (void)user;
    (void)progress;
    return false;
}

static void run_step(const struct run *run)
{
    singa_fit(scope, run->checkpoint.trainer, run->data, stop, NULL);
}

static void run_end(const struct run *run)
{
    singa_trainer_destroy(run->checkpoint.trainer);
    singa_module_destroy(run->net);
    singa_dataset_close(run->data);
}

/* ---- Starting ---- */

/* The plugin is loaded already: libgomp ends the process if it cannot set itself up. */
static void opening_a_device(void)
{
    singa_scope_destroy(scope);
    failures_begin();
    scope = singa_scope_create("cpu");
    singa_tensor *x = noise(SINGA_SHAPE(4, 4));
    singa_tensor *product = singa_matmul(scope, x, x);
    if (failures_end())
        note_tensor(product);
}

/* ---- Training ---- */

static void a_training_run(void)
{
    failures_begin();
    struct run run = run_begin(small_net(1, CLASSES));
    const singa_trainer_report *report =
        singa_fit(scope, run.checkpoint.trainer, run.data, NULL, NULL);
    if (failures_end()) {
        note_bytes(&report->test->loss, sizeof(double));
        note_module(run.net);
    }
    run_end(&run);
}

static void an_eager_step_of_sequence_layers(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.schedule = "constant";
    recipe.eager = true;
    singa_tensor *tokens = singa_full(scope, SINGA_INT64, SINGA_SHAPE(2, 3), 1);
    const char *block = "{\"type\": \"transformer\", \"width\": 4, \"heads\": 2}";
    singa_module *net = singa_sequential(scope, singa_embedding_layer(scope, 3, 4, -1),
                                         singa_rnn_layer(scope, SINGA_CELL_LSTM, 4, 4, NULL),
                                         singa_module_parse(scope, block, NULL));
    failures_begin();
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_train_step(scope, trainer, tokens, tokens);
    if (failures_end())
        note_module(net);
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

static void preparing_mixed_precision_and_metrics(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.precision = "f16";
    singa_module *net = singa_linear_layer(scope, 2, 2, true);
    failures_begin();
    singa_trainer_destroy(singa_trainer_create(scope, net, &recipe));
    singa_metrics_destroy(singa_metrics_for_classes(scope, CLASSES, NULL));
    singa_metrics_destroy(singa_metrics_for_regression(scope, 1));
    if (failures_end())
        note_module(net);
    singa_module_destroy(net);
}

/* ---- Models' files ---- */

static void check_no_temporary_file(const char *pattern, size_t expected)
{
    glob_t found;
    glob(pattern, GLOB_PERIOD, NULL, &found);
    CHECK_EQUAL(found.gl_pathc, expected);
    globfree(&found);
}

static void saving_a_model(void)
{
    singa_module *net = named_classes(small_net(1, CLASSES));
    failures_begin();
    singa_save_model(scope, "model", net);
    bool is_saved = failures_end();
    if (is_saved)
        note_file("model");
    check_no_temporary_file("*[a-z]*", is_saved);
    singa_module_destroy(net);
}

static void note_description(const singa_module *net)
{
    const singa_module_info *info = singa_module_get_info(net, &SINGA_MODULE_INFO_DEFAULTS);
    for (int64_t index = 0; index < info->class_count; index++)
        note_text(info->class_names[index]);
    note_text(singa_format_shape(info->input_shape).text);
    char *description = singa_module_describe(scope, net);
    note_text(description);
    free(description);
    note_module(net);
}

static void loading_a_model(void)
{
    singa_module *net = named_classes(small_net(1, CLASSES));
    singa_save_model(scope, "model", net);
    singa_module_destroy(net);
    failures_begin();
    net = singa_load_model(scope, "model", NULL);
    if (failures_end())
        note_description(net);
    singa_module_destroy(net);
}

static void building_a_described_net(void)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = SINGA_SHAPE(4);
    options.outputs = CLASSES;
    failures_begin();
    singa_module *net = singa_module_parse(
        scope,
        "{\"type\": \"graph\", \"layers\": ["
        "{\"type\": \"linear\", \"name\": \"first\", \"outputs\": 4, \"init\": \"orthogonal\"},"
        "{\"type\": \"add\", \"from\": [\"first\", \"input\"]}, {\"type\": \"linear\"}]}",
        &options);
    if (failures_end())
        note_description(net);
    singa_module_destroy(net);
}

/* ---- ONNX ---- */

static void import_and_predict(bool for_inference)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = for_inference;
    write_file("net.onnx", onnx_file);
    singa_tensor *x = noise(SINGA_SHAPE(2, 1, SIDE, SIDE));
    failures_begin();
    singa_module *net = singa_load_model(scope, "net.onnx", &options);
    singa_tensor *y = singa_predict(scope, net, x);
    if (failures_end())
        note_tensor(y);
    singa_module_destroy(net);
}

static void an_import_and_its_first_run(void)
{
    import_and_predict(false);
}

static void an_import_for_inference_and_its_first_run(void)
{
    import_and_predict(true);
}

static void an_imported_model_saved_and_loaded(void)
{
    write_file("net.onnx", branching_file);
    singa_tensor *x = noise(SINGA_SHAPE(2, 2));
    failures_begin();
    singa_module *imported = singa_load_model(scope, "net.onnx", NULL);
    singa_save_model(scope, "model", imported);
    singa_module *net = singa_load_model(scope, "model", NULL);
    singa_tensor *y = singa_predict(scope, net, x);
    if (failures_end())
        note_tensor(y);
    singa_module_destroy(net);
    singa_module_destroy(imported);
}

static void an_export(void)
{
    singa_module *net = singa_sequential(scope, singa_embedding_layer(scope, 3, 2, -1),
                                         singa_rnn_layer(scope, SINGA_CELL_GRU, 2, 2, NULL));
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(4);
    singa_module_set_info(scope, net, &info);
    failures_begin();
    singa_save_onnx(scope, "net.onnx", net, NULL);
    if (failures_end())
        note_file("net.onnx");
    singa_module_destroy(net);
}

/* ---- Checkpoints ---- */

/* Takes a step from the newest checkpoint, and returns that step's number. */
static int64_t resume(const struct run *run)
{
    CHECK(singa_load_checkpoint(scope, "checkpoint", &run->checkpoint));
    run_step(run);
    CHECK_OK(scope);
    return singa_trainer_get_report(run->checkpoint.trainer)->steps;
}

static void saving_a_checkpoint_keeps_the_old_one(void)
{
    struct run run = short_run_begin();
    run_step(&run);
    singa_save_checkpoint(scope, "checkpoint", &run.checkpoint);
    run_step(&run);
    failures_begin();
    singa_save_checkpoint(scope, "checkpoint", &run.checkpoint);
    bool is_saved = failures_end();
    check_no_temporary_file("*[a-z]*", 1 + is_saved);
    note_file("checkpoint");
    CHECK_EQUAL(resume(&run), 2 + is_saved);
    run_end(&run);
}

static void a_snapshot_keeps_the_old_checkpoint(void)
{
    struct run run = short_run_begin();
    run_step(&run);
    singa_save_checkpoint(scope, "checkpoint", &run.checkpoint);
    run_step(&run);
    failures_begin();
    run.checkpoint.saver = singa_saver_create(scope, &run.checkpoint, NULL, 0);
    singa_checkpoint_snapshot(scope, "checkpoint", &run.checkpoint);
    singa_saver_wait(scope, run.checkpoint.saver);
    singa_saver_destroy(run.checkpoint.saver);
    run.checkpoint.saver = NULL;
    bool is_saved = failures_end();
    note_file("checkpoint");
    CHECK_EQUAL(resume(&run), 2 + is_saved);
    run_end(&run);
}

/* A load that fails may have restored a part, and another load puts that right. */
static void loading_a_checkpoint_never_falls_back(void)
{
    struct run saved = short_run_begin();
    for (int step = 0; step < 2; step++) {
        run_step(&saved);
        singa_save_checkpoint(scope, "checkpoint", &saved.checkpoint);
    }
    run_step(&saved);

    struct run run = short_run_begin();
    failures_begin();
    bool is_loaded = singa_load_checkpoint(scope, "checkpoint", &run.checkpoint);
    CHECK_EQUAL(is_loaded, failures_end());
    if (is_loaded)
        run_step(&run);
    else
        resume(&run);
    CHECK(same_tensors(run.net, saved.net));
    note_module(run.net);
    run_end(&run);
    run_end(&saved);
}

static void make_files(void)
{
    onnx_file = classifier();
    blob branch = JOIN(node("z = local:F h"), output("z"));
    blob branches =
        JOIN(graph_attribute("then_branch", branch), graph_attribute("else_branch", branch));
    branching_file =
        JOIN(MODEL(input("x", FLOAT, SINGA_SHAPE(-1, 2)), weights("w", SINGA_SHAPE(2, 2)),
                   initializer("c", BOOL, SINGA_SCALAR_SHAPE, BYTES("\x01")),
                   node("h = MatMul x w"), node_with("y = If c", branches), output("y")),
             function("F", bytes_field(7, node_message("b = Neg a", NOTHING))));
}

void test_models(void)
{
    make_files();
    SWEEP(opening_a_device);
    SWEEP(a_training_run);
    SWEEP(an_eager_step_of_sequence_layers);
    SWEEP(preparing_mixed_precision_and_metrics);
    SWEEP(saving_a_model);
    SWEEP(loading_a_model);
    SWEEP(building_a_described_net);
    SWEEP(an_import_and_its_first_run);
    SWEEP(an_import_for_inference_and_its_first_run);
    SWEEP(an_imported_model_saved_and_loaded);
    SWEEP(an_export);
    SWEEP(saving_a_checkpoint_keeps_the_old_one);
    SWEEP(a_snapshot_keeps_the_old_checkpoint);
    SWEEP(loading_a_checkpoint_never_falls_back);
}
