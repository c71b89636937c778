/* The loader: its order, its batches and its position. */
#include "../support/tap.h"

#include <singa/data.h>

#include <string.h>

enum { MAX_SAMPLES = 64, FEATURES = 3 };

static singa_scope *scope;

/* Sample i has the label i, and the features 3i, 3i + 1 and 3i + 2. */
static singa_dataset *counting_data(int64_t count)
{
    float x[MAX_SAMPLES * FEATURES];
    int64_t y[MAX_SAMPLES];
    for (int index = 0; index < MAX_SAMPLES * FEATURES; index++) {
        x[index] = (float)index;
        y[index / FEATURES] = index / FEATURES;
    }
    return singa_dataset_from_tensors(
        scope, singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(count, FEATURES), x),
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), y), NULL, NULL);
}

static singa_loader *shuffler(const singa_dataset *data, int64_t batch_size, uint64_t seed)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = batch_size;
    options.seed = seed;
    return singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
}

/* The samples that the next batches hold, after checking that features kept to their labels. */
typedef struct sample_order {
    int64_t count;
    int64_t samples[MAX_SAMPLES];
} sample_order;

static sample_order take(singa_loader *loader, int64_t batches)
{
    sample_order order = {0};
    for (; batches > 0; batches--) {
        singa_batch batch = singa_loader_next(scope, loader);
        float x[MAX_SAMPLES * FEATURES] = {0};
        int64_t *labels = order.samples + order.count;
        singa_read(scope, batch.samples, x, batch.size * FEATURES * sizeof *x);
        singa_read(scope, batch.targets, labels, batch.size * sizeof *labels);
        for (int64_t index = 0; index < batch.size * FEATURES; index++)
            CHECK_EQUAL(x[index], labels[index / FEATURES] * FEATURES + index % FEATURES);
        order.count += batch.size;
    }
    CHECK_OK(scope);
    return order;
}

static bool same_order(sample_order a, sample_order b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static void an_epoch_holds_each_sample_once(void)
{
    for (int round = 0; round < 200; round++) {
        int64_t count = tap_random_between(1, MAX_SAMPLES);
        singa_loader_options options = SINGA_LOADER_DEFAULTS;
        options.batch_size = tap_random_between(1, count + 3);
        options.seed = tap_random();
        options.shuffle = round % 4 > 0;
        options.drop_last = round % 3 == 0 && options.batch_size <= count;
        singa_dataset *data = counting_data(count);
        singa_loader *loader = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
        for (int epoch = 0; epoch < 2; epoch++) {
            sample_order order = take(loader, singa_loader_batches(loader));
            CHECK_EQUAL(order.count, count - (options.drop_last ? count % options.batch_size : 0));
            int seen[MAX_SAMPLES] = {0};
            for (int64_t index = 0; index < order.count; index++) {
                CHECK_EQUAL(++seen[order.samples[index]], 1);
                CHECK(options.shuffle || order.samples[index] == index);
            }
        }
        singa_loader_destroy(loader);
        singa_dataset_close(data);
    }
}

static sample_order order_of(const singa_dataset *data, int64_t batch_size, uint64_t seed,
                             int64_t epoch)
{
    singa_loader *loader = shuffler(data, batch_size, seed);
    singa_loader_seek(scope, loader, (singa_loader_position){epoch, 0});
    sample_order order = take(loader, singa_loader_batches(loader));
    singa_loader_destroy(loader);
    return order;
}

static void the_order_follows_seed_and_epoch_alone(void)
{
    singa_dataset *data = counting_data(10);
    /* Worked out apart from the library, from the steps that docs/data.md gives. */
    sample_order expected = {10, {9, 6, 7, 1, 5, 2, 8, 0, 3, 4}};
    CHECK(same_order(order_of(data, 3, 42, 1), expected));
    CHECK(same_order(order_of(data, 10, 42, 1), expected));
    CHECK(!same_order(order_of(data, 3, 42, 0), expected));
    CHECK(!same_order(order_of(data, 3, 43, 0), expected));
    singa_dataset_close(data);
}

/* Chi-squared with 23 degrees of freedom passes 70 about once in a million times. */
static void every_order_is_equally_likely(void)
{
    enum { ORDERS = 24, EACH = 400 };
    singa_dataset *data = counting_data(4);
    singa_loader *loader = shuffler(data, 4, tap_random());
    int counts[256] = {0};
    for (int epoch = 0; epoch < ORDERS * EACH; epoch++) {
        sample_order order = take(loader, 1);
        const int64_t *s = order.samples;
        counts[s[0] * 64 + s[1] * 16 + s[2] * 4 + s[3]]++;
    }
    int orders = 0;
    double chi_squared = 0;
    for (int code = 0; code < 256; code++) {
        orders += counts[code] > 0;
        chi_squared +=
            counts[code] ? (counts[code] - EACH) * (counts[code] - EACH) / (double)EACH : 0;
    }
    CHECK_EQUAL(orders, ORDERS);
    CHECK_THAT(chi_squared < 70, "chi-squared is %g", chi_squared);
    singa_loader_destroy(loader);
    singa_dataset_close(data);
}

static void a_position_can_be_saved_and_restored(void)
{
    singa_dataset *data = counting_data(10);
    singa_loader *loader = shuffler(data, 4, 7);
    take(loader, 4);
    singa_loader_position position = singa_loader_tell(loader);
    CHECK(position.epoch == 1 && position.batch == 1);
    sample_order rest = take(loader, 6);
    singa_loader_seek(scope, loader, position);
    CHECK(same_order(take(loader, 6), rest));
    singa_loader_seek(scope, loader, (singa_loader_position){0, 3});
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "an epoch has 3 batches");
    singa_loader_destroy(loader);
    singa_dataset_close(data);
}

static void batches_of_one_size_share_tensors_and_allocate_nothing(void)
{
    singa_dataset *data = counting_data(10);
    singa_loader *loader = shuffler(data, 4, 0);
    singa_scope_reset(scope);
    int64_t allocations = singa_scope_statistic(scope, SINGA_ALLOCATIONS);
    singa_batch batches[9];
    for (int index = 0; index < 9; index++) {
        batches[index] = singa_loader_next(scope, loader);
        const singa_batch *first = &batches[index % 3 == 2 ? 2 : 0];
        CHECK_EQUAL(batches[index].size, index % 3 == 2 ? 2 : 4);
        CHECK(batches[index].samples == first->samples && batches[index].targets == first->targets);
    }
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_ALLOCATIONS), allocations);
    CHECK_EQUAL(singa_scope_mark(scope), 0);
    singa_loader_destroy(loader);
    singa_dataset_close(data);
}

static void impossible_requests(void)
{
    singa_dataset *data = counting_data(10);
    CHECK(!shuffler(data, 0, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "at least 1");
    CHECK(!singa_loader_create(scope, data, SINGA_SPLIT_TEST, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no test split");
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.drop_last = true;
    CHECK(!singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "10 samples do not fill one batch of 64");
    singa_dataset_close(data);
}

int main(void)
{
    scope = singa_scope_create("none");
    RUN(an_epoch_holds_each_sample_once);
    RUN(the_order_follows_seed_and_epoch_alone);
    RUN(every_order_is_equally_likely);
    RUN(a_position_can_be_saved_and_restored);
    RUN(batches_of_one_size_share_tensors_and_allocate_nothing);
    RUN(impossible_requests);
    singa_scope_destroy(scope);
    return tap_finish();
}
