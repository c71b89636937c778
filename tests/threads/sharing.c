/* Plugins, models, data sets and pools, each used by several threads at once.
 *
 * The threads only compute, and the first thread compares their results. `make check-threads` runs
 * this under ThreadSanitizer. */
#include "../onnx/message.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 6 };

/* Returns a figure that depends on `number` and on what is shared, and on nothing else. */
typedef double job(singa_scope *own, void *shared, int number);

struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    job *work;
    void *shared;
    int number;
    double result;
    char error[256];
};

static void work_alone(struct worker *worker)
{
    singa_scope *own = singa_scope_create("cpu");
    worker->result = worker->work(own, worker->shared, worker->number);
    snprintf(worker->error, sizeof worker->error, "%s", singa_scope_error(own));
    singa_scope_destroy(own);
}

static void *work_with_others(void *argument)
{
    struct worker *worker = argument;
    pthread_barrier_wait(worker->start);
    work_alone(worker);
    return NULL;
}

/* The threads go first, so that they are the ones to fill every cache. */
static void check_together_as_alone(job *work, void *shared)
{
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    struct worker workers[THREADS];
    for (int number = 0; number < THREADS; number++) {
        struct worker *worker = &workers[number];
        *worker =
            (struct worker){.start = &start, .work = work, .shared = shared, .number = number};
        if (pthread_create(&worker->thread, NULL, work_with_others, worker) != 0)
            abort();
    }
    for (int number = 0; number < THREADS; number++)
        pthread_join(workers[number].thread, NULL);
    pthread_barrier_destroy(&start);

    for (int number = 0; number < THREADS; number++) {
        struct worker alone = workers[number];
        work_alone(&alone);
        CHECK_THAT(!workers[number].error[0], "%s", workers[number].error);
        CHECK(alone.result != 0 && workers[number].result == alone.result);
    }
}

static double sum_of(singa_scope *own, singa_tensor *tensor)
{
    tensor = singa_cast(own, tensor, SINGA_FLOAT64);
    return singa_item(own, singa_sum(own, tensor, SINGA_ALL_AXES, false));
}

static bool is_absent(const char *package)
{
    if (singa_scope_status(scope) != SINGA_ERROR_UNSUPPORTED ||
        !strstr(singa_scope_error(scope), package))
        return false;
    tap_skip(singa_scope_error(scope));
    singa_scope_clear_error(scope);
    return true;
}

/* ---- Plugins ---- */

static void count_backend(void *user, const singa_backend_info *info)
{
    *(double *)user += strcmp(info->name, "cpu") == 0 && info->available;
}

static double open_and_close(singa_scope *own, void *shared, int number)
{
    (void)own;
    (void)shared;
    double result = 0;
    for (int round = 0; round < ROUNDS; round++) {
        singa_scope_destroy(singa_scope_create("missing"));
        singa_scope *brief = singa_scope_create(round % 2 ? "cpu:0" : "cpu");
        result += sum_of(brief, singa_full(brief, SINGA_FLOAT32, SINGA_SHAPE(round + 1), number));
        singa_scope_destroy(brief);
        singa_set_threads(2);
        singa_set_log(NULL, NULL);
        singa_list_backends(count_backend, &result);
    }
    return result;
}

static void threads_load_plugins_and_open_devices(void)
{
    check_together_as_alone(open_and_close, NULL);
}

/* ---- Models ---- */

struct served {
    singa_module *net;
    singa_tensor *samples;
};

/* Threads meet the same sizes at different times, both op by op and in plans of their own. */
static double predict(singa_scope *own, void *shared, int number)
{
    const struct served *served = shared;
    double result = 0;
    for (int round = 0; round < ROUNDS; round++) {
        singa_tensor *x = singa_slice(own, served->samples, 0, 0, 4 + (number + round) % 3, 1);
        result += sum_of(own, singa_predict(own, served->net, x));

        singa_recording_begin(own);
        singa_tensor *y = singa_retain(singa_predict(own, served->net, x));
        singa_plan *plan = singa_recording_end(own, NULL);
        singa_replay(own, plan);
        result += sum_of(own, y);
        singa_plan_destroy(plan);
        singa_release(y);
        singa_scope_trim(own);
    }
    return result;
}

static void check_serving(singa_module *net, singa_tensor *samples)
{
    if (CHECK_OK(scope))
        check_together_as_alone(predict, &(struct served){net, samples});
    singa_module_destroy(net);
}

static void threads_share_a_convolutional_net(void)
{
    check_serving(small_net(1, CLASSES), striped_images(8).samples);
}

static void threads_share_sequence_models(void)
{
    singa_tensor *tokens = singa_full(scope, SINGA_INT64, SINGA_SHAPE(8, 4), 1);
    check_serving(singa_sequential(scope, singa_embedding_layer(scope, 3, 8, -1),
                                   singa_rnn_layer(scope, SINGA_CELL_LSTM, 8, 8, NULL)),
                  tokens);
    const char *transformer = "{\"type\": \"transformer\", \"width\": 8, \"heads\": 2}";
    check_serving(singa_module_parse(scope, transformer, NULL),
                  random_tensor(SINGA_SHAPE(8, 4, 8)));
}

static void threads_share_an_imported_model(void)
{
    blob file = classifier();
    for (int rewritten = 0; rewritten < 2; rewritten++) {
        singa_load_options options = SINGA_LOAD_DEFAULTS;
        options.for_inference = rewritten;
        singa_module *net = singa_load_model_memory(scope, file.data, file.size, &options);
        if (is_absent("protobuf"))
            return;
        check_serving(net, random_tensor(SINGA_SHAPE(8, 1, SIDE, SIDE)));
    }
}

/* ---- Data ---- */

static double load_batches(singa_scope *own, void *data, int number)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = 7;
    options.seed = number;
    options.workers = 3;
    singa_loader *loader = singa_loader_create(own, data, SINGA_SPLIT_TRAIN, &options);
    double result = 0;
    for (int round = 0; round < 4 * ROUNDS; round++) {
        if (round % ROUNDS == 2)
            singa_loader_seek(own, loader, (singa_loader_position){round, 1});
        result += round * sum_of(own, singa_loader_next(own, loader).samples);
    }
    singa_loader_destroy(loader);
    return result;
}

static void loaders_with_workers_share_a_data_set(void)
{
    singa_dataset *striped = striped_dataset(30, 5);
    singa_save_dataset(scope, "striped.npz", striped, SINGA_SPLIT_TRAIN, "npz");
    singa_save_dataset(scope, "striped.csv", striped, SINGA_SPLIT_TRAIN, "csv");
    singa_dataset_close(striped);
    const struct {
        const char *path;
        int64_t memory_limit;
        bool augment;
    } ways[] = {
        {"striped.npz", 0, true},
        {"striped.npz", 1, false},
        {"striped.csv", 0, false},
        {"striped.csv", 1, false},
    };
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        singa_dataset_options options = SINGA_DATASET_DEFAULTS;
        options.memory_limit = ways[way].memory_limit;
        options.augment = ways[way].augment;
        singa_dataset *data = singa_dataset_open(scope, ways[way].path, &options);
        if (CHECK_OK(scope))
            check_together_as_alone(load_batches, data);
        singa_dataset_close(data);
    }
}

/* ---- The pool ---- */

static void ignore_object(void *user, const singa_pool_object *object)
{
    (void)user;
    (void)object;
}

/* Each thread has a name of its own, and all replace and read one more. */
static double use_pool(singa_scope *own, void *pool, int number)
{
    const char name[] = {(char)('a' + number), '\0'};
    double result = 0;
    for (int round = 0; round < ROUNDS; round++) {
        singa_pool_batch *batch = singa_pool_begin(own, pool);
        singa_tensor *value = singa_full(own, SINGA_FLOAT32, SINGA_SHAPE(2000), number + round);
        singa_pool_put(own, batch, name, value, 0);
        singa_pool_put(own, batch, "all", singa_full(own, SINGA_FLOAT32, SINGA_SHAPE(9), 1), 0);
        singa_pool_put(own, batch, "cached", value, SINGA_POOL_CACHE | SINGA_POOL_IF_ABSENT);
        singa_pool_end(own, batch);

        singa_pool_tier tier = round % 2 ? SINGA_POOL_BYTE_TIER : SINGA_POOL_BLOCK_TIER;
        singa_pool_move(own, pool, name, tier, false);
        result += sum_of(own, singa_pool_tensor(own, singa_pool_get(own, pool, name, 0)));
        singa_pool_object *common = singa_pool_get(own, pool, "all", SINGA_POOL_VERIFY);
        result += sum_of(own, singa_pool_tensor(own, common));
        singa_pool_release(singa_pool_get(own, pool, "cached", SINGA_POOL_OPTIONAL));
        singa_pool_list(own, pool, "", ignore_object, NULL);
        singa_pool_get_usage(own, pool, &(singa_pool_usage){.size = sizeof(singa_pool_usage)});
    }
    return result;
}

static double open_and_use_pool(singa_scope *own, void *path, int number)
{
    singa_pool *pool = singa_pool_open(own, path);
    double result = use_pool(own, pool, number);
    singa_pool_close(pool);
    return result;
}

static void threads_share_a_pool(void)
{
    char path[] = "pool";
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 1 << 20;
    singa_pool *pool = singa_pool_create(scope, path, &options);
    if (is_absent("liblmdb-dev") || !CHECK_OK(scope))
        return;
    check_together_as_alone(use_pool, pool);
    singa_pool_check(scope, pool, NULL, NULL);
    singa_pool_close(pool);
    check_together_as_alone(open_and_use_pool, path);
}

int main(void)
{
    enter_scratch_folder();
    RUN(threads_load_plugins_and_open_devices); /* first, while none is loaded */
    TEST(threads_share_a_convolutional_net);
    TEST(threads_share_sequence_models);
    TEST(threads_share_an_imported_model);
    TEST(loaders_with_workers_share_a_data_set);
    TEST(threads_share_a_pool);
    return tap_finish();
}
