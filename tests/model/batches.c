/* Cutting data into batches changes nothing: in accumulating gradients, and in evaluation. */
#include "fixture.h"

#include <math.h>

enum { SAMPLES = 47, LENGTH = 3, FEATURES = 4, PADDING = 0 };

/* Sequences with a label at each position. The labels of samples 4 to 7 are all padding. */
static singa_batch padded_sequences(void)
{
    int64_t labels[SAMPLES][LENGTH];
    for (int sample = 0; sample < SAMPLES; sample++)
        for (int position = 0; position < LENGTH; position++)
            labels[sample][position] =
                sample / 4 == 1 ? PADDING : tap_random_between(0, CLASSES - 1);
    return (singa_batch){
        random_tensor(SINGA_SHAPE(SAMPLES, LENGTH, FEATURES)),
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(SAMPLES, LENGTH), labels), SAMPLES,
        SAMPLES};
}

static singa_loss_options padded_options(void)
{
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.ignored_label = PADDING;
    options.label_smoothing = 0.1;
    options.weight =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(CLASSES), (float[]){1, 0.3F, 2});
    return options;
}

static singa_module *tagger(void)
{
    singa_seed(scope, 1);
    return singa_sequential(scope, singa_linear_layer(scope, FEATURES, 8, true),
                            singa_relu_layer(scope), singa_linear_layer(scope, 8, CLASSES, true));
}

struct outcome {
    singa_module *net;
    double loss;
};

static struct outcome fit(singa_module *net, const singa_recipe *recipe, const singa_dataset *data,
                          int64_t steps)
{
    singa_trainer *trainer = singa_trainer_create(scope, net, recipe);
    const singa_trainer_report *report = singa_fit(scope, trainer, data, NULL, NULL);
    struct outcome outcome = {net, report ? report->loss : NAN};
    CHECK(report && report->steps == steps);
    singa_trainer_destroy(trainer);
    return outcome;
}

/* An epoch is two steps of five batches of 4, and then one of a batch of 4 and a batch of 3. */
static void check_accumulation(singa_recipe recipe, const singa_dataset *data)
{
    recipe.rate = 0.02;
    recipe.momentum = 0.9;
    recipe.shuffle = false;
    recipe.epochs = 2;
    recipe.batch_size = 20;
    struct outcome whole = fit(tagger(), &recipe, data, 6);
    recipe.batch_size = 4;
    recipe.accumulate = 5;
    recipe.poison = true;
    struct outcome replayed = fit(tagger(), &recipe, data, 6);
    recipe.eager = true;
    struct outcome eager = fit(tagger(), &recipe, data, 6);

    CHECK(same_tensors(replayed.net, eager.net) && replayed.loss == eager.loss);
    CHECK_NEAR(replayed.loss / whole.loss, 1, 1e-5);
    for (size_t index = 0; singa_module_member(whole.net, index).name; index++) {
        struct values expected = values_of(singa_module_member(whole.net, index).tensor);
        CHECK_VALUES(singa_module_member(replayed.net, index).tensor, &expected, 1e-5);
    }
    singa_module_destroy(whole.net);
    singa_module_destroy(replayed.net);
    singa_module_destroy(eager.net);
}

static singa_tensor *doubled_loss(singa_scope *own, void *user, singa_tensor *output,
                                  singa_tensor *targets)
{
    (void)user;
    return singa_mul(own, singa_mse_loss(own, output, targets, NULL), singa_scalar(own, 2));
}

static void accumulating_equals_the_large_batch(void)
{
    singa_batch all = padded_sequences();
    singa_dataset *data = singa_dataset_from_tensors(scope, all.samples, all.targets, NULL, NULL);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    check_accumulation(recipe, data);
    singa_loss_options options = padded_options();
    recipe.loss_options = &options;
    check_accumulation(recipe, data);
    options.reduction = SINGA_LOSS_SUM;
    recipe.clip = 5;
    check_accumulation(recipe, data);

    recipe = SINGA_RECIPE_DEFAULTS;
    recipe.loss = "huber";
    check_accumulation(recipe, data);
    recipe.custom_loss = doubled_loss;
    check_accumulation(recipe, data);
    singa_dataset_close(data);
}

/* The net has batch norm over [N, C], which cannot train on one sample. */
static void a_lone_last_sample_joins_the_batch_before(void)
{
    singa_dataset *data = striped_dataset(12 + 5, 0);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.batch_size = 4;
    recipe.accumulate = 3;
    singa_module_destroy(fit(small_net(1, CLASSES), &recipe, data, 2).net);
    CHECK(!warnings[0]);
    singa_dataset_close(data);
}

static int64_t peak_bytes(int64_t batch_size, int64_t accumulate)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.batch_size = batch_size;
    recipe.accumulate = accumulate;
    singa_batch batch = striped_images(batch_size * accumulate);
    singa_module *net = small_net(1, CLASSES);
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_scope_trim(scope);
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    singa_train_step(scope, trainer, batch.samples, batch.targets);
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
    return singa_scope_statistic(scope, SINGA_BYTES_PEAK) - before;
}

static void accumulating_saves_memory(void)
{
    int64_t whole = peak_bytes(2048, 1);
    int64_t in_parts = peak_bytes(256, 8);
    CHECK_THAT(in_parts < whole / 3, "%d bytes against %d", (int)in_parts, (int)whole);
}

static void evaluation_weighs_batches_by_their_labels(void)
{
    singa_batch all = padded_sequences();
    singa_dataset *data = singa_dataset_from_tensors(scope, all.samples, all.targets, NULL, NULL);
    singa_module *net = tagger();
    singa_loss_options options = padded_options();
    singa_tensor *logits = singa_predict(scope, net, all.samples);
    double loss = singa_item(scope, singa_cross_entropy_loss(scope, logits, all.targets, &options));
    struct values predictions = values_of(singa_argmax(scope, logits, -1, false));
    struct values labels = values_of(all.targets);
    double correct = 0;
    double counted = 0;
    for (int index = 0; index < labels.count; index++) {
        counted += labels.at[index] != PADDING;
        correct += labels.at[index] != PADDING && labels.at[index] == predictions.at[index];
    }

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.batch_size = 4;
    recipe.loss_options = &options;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    const singa_scores *scores = singa_evaluate(scope, trainer, data, SINGA_SPLIT_TRAIN);
    CHECK(scores && fabs(scores->loss - loss) < 1e-6 && scores->accuracy == correct / counted);
    singa_metrics_options metrics_options = SINGA_METRICS_DEFAULTS;
    metrics_options.ignored_label = PADDING;
    singa_metrics *metrics = singa_metrics_for_classes(scope, CLASSES, &metrics_options);
    singa_evaluate_metrics(scope, trainer, data, SINGA_SPLIT_TRAIN, metrics);
    CHECK_NEAR(singa_metrics_accuracy(scope, metrics, 1), correct / counted, 0);
    singa_metrics_destroy(metrics);
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
    singa_dataset_close(data);
}

/* The model gives its input back, which is on the label's side in 31 samples of 40. */
static void check_binary_classifier(const char *loss, singa_dtype dtype, float low, float high)
{
    float inputs[40];
    float labels[40];
    for (int sample = 0; sample < 40; sample++) {
        labels[sample] = (float)(sample % 2);
        inputs[sample] = (sample % 2 == 1) == (sample < 31) ? high : low;
    }
    singa_tensor *y = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(40), labels);
    singa_dataset *data = singa_dataset_from_tensors(
        scope, singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(40, 1), inputs),
        singa_cast(scope, y, dtype), NULL, NULL);
    singa_module *net = singa_flatten_layer(scope);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.batch_size = 16;
    recipe.loss = loss;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    const singa_scores *scores = singa_evaluate(scope, trainer, data, SINGA_SPLIT_TRAIN);
    double expected = -0.775 * log(0.75) - 0.225 * log(0.25);
    CHECK(scores && scores->accuracy == 0.775 && fabs(scores->loss - expected) < 1e-6);
    singa_metrics *metrics = singa_metrics_for_classes(scope, 2, NULL);
    singa_evaluate_metrics(scope, trainer, data, SINGA_SPLIT_TRAIN, metrics);
    CHECK_NEAR(singa_metrics_accuracy(scope, metrics, 1), 0.775, 0);
    CHECK_NEAR(singa_metrics_perplexity(scope, metrics), exp(expected), 1e-6);
    singa_metrics_destroy(metrics);
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
    singa_dataset_close(data);
}

static void a_classifier_with_one_output_has_an_accuracy(void)
{
    check_binary_classifier(NULL, SINGA_INT64, -logf(3), logf(3));
    check_binary_classifier("bce-with-logits", SINGA_FLOAT32, -logf(3), logf(3));
    check_binary_classifier("bce", SINGA_INT64, 0.25F, 0.75F);
}

int main(void)
{
    TEST(accumulating_equals_the_large_batch);
    TEST(a_lone_last_sample_joins_the_batch_before);
    TEST(accumulating_saves_memory);
    TEST(evaluation_weighs_batches_by_their_labels);
    TEST(a_classifier_with_one_output_has_an_accuracy);
    return tap_finish();
}
