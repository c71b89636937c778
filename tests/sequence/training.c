/* Whole sequence models: files, replay against eager execution, threads and leaks. */
#include "../model/fixture.h"

#include <malloc.h>
#include <pthread.h>
#include <singa/sequence.h>
#include <stdlib.h>
#include <string.h>

enum { TOKENS = 5, WIDTH = 4, LENGTH = 6 };

/* One of each layer that can generate, with dropout. One seed gives one model. */
static singa_module *mixed_model(uint64_t seed)
{
    singa_seed(scope, seed);
    singa_rnn_options stacked = SINGA_RNN_DEFAULTS;
    stacked.depth = 2;
    stacked.dropout = 0.3;
    singa_multihead_options heads = SINGA_MULTIHEAD_DEFAULTS;
    heads.causal = true;
    singa_transformer_options block = SINGA_TRANSFORMER_DEFAULTS;
    block.causal = true;
    block.dropout = 0.1;
    /* clang-format off */
    return singa_sequential(scope,
        singa_embedding_layer(scope, TOKENS, WIDTH, 0),
        singa_position_layer(scope, LENGTH, WIDTH),
        singa_multihead_layer(scope, WIDTH, 2, &heads),
        singa_transformer_layer(scope, WIDTH, 2, &block),
        singa_rnn_layer(scope, SINGA_CELL_LSTM, WIDTH, WIDTH, &stacked),
        singa_rnn_layer(scope, SINGA_CELL_GRU, WIDTH, WIDTH, NULL),
        singa_linear_layer(scope, WIDTH, TOKENS, true));
    /* clang-format on */
}

static singa_tensor *random_tokens(int64_t count, int64_t length)
{
    singa_tensor *unit = singa_rand(scope, SINGA_FLOAT32, SINGA_SHAPE(count, length));
    return singa_cast(scope, singa_mul(scope, unit, singa_scalar(scope, TOKENS)), SINGA_INT64);
}

/* ---- Files ---- */

static void check_round_trip(singa_module *model)
{
    singa_save_model(scope, scratch_path("model.safetensors"), model);
    singa_module *loaded = singa_load_model(scope, scratch_path("model.safetensors"), NULL);
    singa_tensor *x = random_tokens(2, LENGTH);
    CHECK(same_tensors(model, loaded));
    CHECK(same_bits(singa_predict(scope, model, x), singa_predict(scope, loaded, x)));
    singa_module_destroy(loaded);
    singa_module_destroy(model);
}

static void saved_models_predict_the_same(void)
{
    check_round_trip(mixed_model(1));
    singa_rnn_options classifier = {sizeof classifier, 2, 0, true, false, true};
    check_round_trip(
        singa_sequential(scope, singa_embedding_layer(scope, TOKENS, WIDTH, -1),
                         singa_rnn_layer(scope, SINGA_CELL_RELU, WIDTH, 8, &classifier)));
}

/* ---- Replay ---- */

static singa_module *train(const singa_dataset *data, bool eager)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.5;
    recipe.momentum = 0.9;
    recipe.schedule = "cosine";
    recipe.warmup = 2;
    recipe.epochs = 3;
    recipe.batch_size = 4;
    recipe.eager = eager;
    recipe.poison = true;
    singa_module *model = mixed_model(2);
    singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);
    singa_fit(scope, trainer, data, NULL, NULL);
    singa_trainer_destroy(trainer);
    return model;
}

static void replay_trains_as_eager_execution_does(void)
{
    /* Ten samples end each epoch on a batch of two. */
    singa_tensor *tokens = random_tokens(10, LENGTH);
    singa_dataset *data = singa_dataset_from_tensors(scope, tokens, tokens, NULL, NULL);
    singa_module *initial = mixed_model(2);
    singa_module *eager = train(data, true);
    singa_module *replayed = train(data, false);
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(eager, index)).name; index++) {
        struct values expected = values_of(member.tensor);
        CHECK_VALUES(singa_module_tensor(replayed, member.name), &expected, 1e-5);
        CHECK_THAT(!same_bits(member.tensor, singa_module_tensor(initial, member.name)),
                   "%s never moved", member.name);
    }
    singa_module_destroy(replayed);
    singa_module_destroy(eager);
    singa_module_destroy(initial);
    singa_dataset_close(data);
}

/* ---- Threads ---- */

enum { THREADS = 8, REPEATS = 10, GENERATED = 20 };

struct results {
    float logits[LENGTH * TOKENS];
    int64_t generated[GENERATED];
    int64_t count;
};

struct job {
    const singa_module *model;
    int64_t tokens[LENGTH];
    struct results expected;
    int agreements;
};

static bool append(void *user, int64_t token)
{
    struct results *results = user;
    results->generated[results->count++] = token;
    return true;
}

static struct results run_job(singa_scope *own, const struct job *job)
{
    struct results results = {0};
    singa_tensor *x = singa_tensor_from(own, SINGA_INT64, SINGA_SHAPE(1, LENGTH), job->tokens);
    singa_read(own, singa_predict(own, job->model, x), results.logits, sizeof results.logits);
    singa_decoder *decoder = singa_decoder_create(own, job->model, 0);
    singa_decoder_feed(own, decoder, job->tokens, LENGTH);
    singa_generate(own, decoder, GENERATED, NULL, append, &results);
    singa_decoder_destroy(decoder);
    return results;
}

static void *repeat_job(void *argument)
{
    struct job *job = argument;
    singa_scope *own = singa_scope_create(NULL);
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        struct results results = run_job(own, job);
        bool same = results.count == GENERATED;
        for (size_t index = 0; index < COUNT_OF(results.logits); index++)
            same = same && results.logits[index] == job->expected.logits[index];
        job->agreements += same && memcmp(results.generated, job->expected.generated,
                                          sizeof results.generated) == 0;
    }
    singa_scope_destroy(own);
    return NULL;
}

static void eight_threads_share_one_set_of_weights(void)
{
    singa_module *model = mixed_model(3);
    struct job jobs[THREADS];
    for (int index = 0; index < THREADS; index++) {
        jobs[index] = (struct job){.model = model};
        singa_read(scope, random_tokens(1, LENGTH), jobs[index].tokens, sizeof jobs[index].tokens);
        jobs[index].expected = run_job(scope, &jobs[index]);
    }
    pthread_t threads[THREADS];
    int started = 0;
    while (started < THREADS &&
           CHECK(pthread_create(&threads[started], NULL, repeat_job, &jobs[started]) == 0))
        started++;
    for (int index = 0; index < started; index++) {
        pthread_join(threads[index], NULL);
        CHECK_EQUAL(jobs[index].agreements, REPEATS);
    }
    singa_module_destroy(model);
}

/* ---- Leaks ---- */

enum { WARM_ROUNDS = 20, ROUNDS = 1000 };

static void load_train_and_free(const char *path, singa_tensor *tokens, int rounds)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adam";
    for (int round = 0; round < rounds; round++) {
        singa_module *model = singa_load_model(scope, path, NULL);
        singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);
        singa_train_step(scope, trainer, tokens, tokens);
        singa_trainer_destroy(trainer);
        singa_module_destroy(model);
    }
}

static int64_t host_bytes(void)
{
    singa_sync(scope); /* queued work holds memory of the driver's */
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static int64_t device_bytes(void)
{
    return singa_scope_statistic(scope, SINGA_BYTES_IN_USE) +
           singa_scope_statistic(scope, SINGA_BYTES_CACHED);
}

static void a_thousand_rounds_leak_nothing(void)
{
    singa_module *model =
        singa_sequential(scope, singa_embedding_layer(scope, TOKENS, WIDTH, -1),
                         singa_rnn_layer(scope, SINGA_CELL_TANH, WIDTH, TOKENS, NULL));
    const char *path = scratch_path("tiny.safetensors");
    singa_save_model(scope, path, model);
    singa_module_destroy(model);
    singa_tensor *tokens = random_tokens(2, 2);

    load_train_and_free(path, tokens, WARM_ROUNDS);
    int64_t host = host_bytes();
    int64_t device = device_bytes();
    load_train_and_free(path, tokens, ROUNDS);
    CHECK_EQUAL(device_bytes(), device);
    /* The smallest block takes 32 bytes, and malloc's own caches move the count a little. Under a
     * sanitizer the count stays 0, and its leak checker is the judge. */
    CHECK_THAT(host_bytes() - host < (int64_t)24 * ROUNDS, "the heap grew by %ld bytes",
               (long)(host_bytes() - host));
}

int main(void)
{
    TEST(saved_models_predict_the_same);
    TEST(replay_trains_as_eager_execution_does);
    TEST(eight_threads_share_one_set_of_weights);
    TEST(a_thousand_rounds_leak_nothing);
    return tap_finish();
}
