/* Snapshots: written in the background, to a pool or a file, and resumed to the same bits. */
#include "config.h"

#include "run.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static singa_pool *pool;
static singa_dataset *data;
static singa_recipe recipe;

static bool begin(void)
{
#ifndef HAVE_POOL
    tap_skip("this build has no pool");
    return false;
#endif
    enter_scratch_folder();
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 1 << 20;
    pool = singa_pool_create(scope, "pool", &options);
    data = striped_dataset(37, 0);
    recipe = twenty_steps("adamw");
    return CHECK_OK(scope);
}

static void end(void)
{
    singa_dataset_close(data);
    singa_pool_close(pool);
}

static struct run start(uint64_t seed, singa_pool *store, double file_seconds)
{
    struct run run = run_begin(small_net(seed, CLASSES), &recipe, data);
    run.checkpoint.saver = singa_saver_create(scope, &run.checkpoint, store, file_seconds);
    return run;
}

/* The trainer goes first, which a saver must survive. */
static void stop(const struct run *run)
{
    run_end(run);
    singa_saver_destroy(run->checkpoint.saver);
}

static void snapshot_at(struct run *run, int64_t step)
{
    run_until(run, step);
    singa_checkpoint_snapshot(scope, NEWEST, &run->checkpoint);
}

static void durable_at(struct run *run, int64_t step)
{
    snapshot_at(run, step);
    singa_saver_wait(scope, run->checkpoint.saver);
}

static int64_t objects_in_pool(void)
{
    singa_pool_usage usage = {.size = sizeof usage};
    singa_pool_get_usage(scope, pool, &usage);
    return usage.objects[0] + usage.objects[1];
}

/* The step that a new process would go on from, which must lead to an undisturbed run's bits. */
static int64_t resumed_step(singa_pool *store)
{
    struct run whole = run_begin(small_net(1, CLASSES), &recipe, data);
    run_until(&whole, 0);
    struct run resumed = start(2, store, INFINITY);
    bool is_loaded = run_load(&resumed);
    run_until(&resumed, 0);
    CHECK(!is_loaded || same_tensors(whole.net, resumed.net));
    stop(&resumed);
    run_end(&whole);
    return is_loaded ? recipe.steps - resumed.calls : -1;
}

/* The net's convolutions lie channels-last, so this tests the reordering too. */
static void a_snapshot_gives_the_bytes_that_saving_does(void)
{
    if (!begin())
        return;
    struct run run = start(1, NULL, 0);
    snapshot_at(&run, 5);
    singa_checkpoint plain = run.checkpoint;
    plain.saver = NULL;
    singa_save_checkpoint(scope, "plain", &plain);
    run_until(&run, 9);
    singa_saver_wait(scope, run.checkpoint.saver);
    CHECK(read_file(NEWEST).size > 0 && blobs_equal(read_file(NEWEST), read_file("plain")));
    stop(&run);
    end();
}

static void the_pool_has_the_newest_and_the_file_an_older_one(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, INFINITY);
    durable_at(&run, 3);
    CHECK_EQUAL(objects_in_pool(), 0);
    durable_at(&run, 6);
    durable_at(&run, 9);
    CHECK_EQUAL(objects_in_pool(), 1);
    CHECK_EQUAL(resumed_step(pool), 9);
    CHECK_EQUAL(resumed_step(NULL), 3);

    /* The other runs have moved the random state. */
    CHECK(run_load(&run));
    run_until(&run, 11);
    run_save(&run);
    CHECK_EQUAL(objects_in_pool(), 0);
    CHECK_EQUAL(resumed_step(pool), 11);
    stop(&run);
    CHECK_THAT(!warnings[0], "%s", warnings);
    end();
}

static void a_file_is_written_when_it_is_due(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, 0);
    durable_at(&run, 3);
    durable_at(&run, 6);
    CHECK_EQUAL(objects_in_pool(), 0);
    CHECK_EQUAL(resumed_step(NULL), 6);
    stop(&run);
    end();
}

static void the_last_of_a_burst_is_kept(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, INFINITY);
    for (int64_t step = 1; step <= 12; step++)
        snapshot_at(&run, step);
    run_until(&run, 13);
    stop(&run);
    CHECK_EQUAL(resumed_step(pool), 12);
    end();
}

static void a_snapshot_goes_with_the_file_that_it_follows(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, INFINITY);
    durable_at(&run, 3);
    durable_at(&run, 9);
    stop(&run);
    struct run without_pool = run_begin(small_net(1, CLASSES), &recipe, data);
    run_until(&without_pool, 5);
    run_save(&without_pool);
    run_end(&without_pool);
    CHECK_EQUAL(resumed_step(pool), 5);
    CHECK(unlink(NEWEST) == 0 && unlink(PREVIOUS) == 0);
    CHECK_EQUAL(resumed_step(pool), -1);
    end();
}

static void damage_to_either_copy_leaves_the_other(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, INFINITY);
    durable_at(&run, 3);
    durable_at(&run, 9);
    stop(&run);
    blob tier = read_file("pool/bytes");
    static const char key[] = "singa.checkpoint.trainer";
    uint8_t *found = memmem(tier.data, tier.size, key, strlen(key));
    int descriptor = open("pool/bytes", O_WRONLY);
    CHECK(found && pwrite(descriptor, "S", 1, found - tier.data) == 1);
    CHECK_EQUAL(resumed_step(pool), 3);
    CHECK_CONTAINS(warnings, "a snapshot is damaged");
    CHECK(pwrite(descriptor, "s", 1, found - tier.data) == 1 && close(descriptor) == 0);

    struct stat status;
    CHECK(stat(NEWEST, &status) == 0);
    write_file(NEWEST, random_blob(status.st_size, tap_random));
    CHECK(utimensat(AT_FDCWD, NEWEST, (struct timespec[]){status.st_atim, status.st_mtim}, 0) == 0);
    CHECK_EQUAL(resumed_step(pool), 9);
    end();
}

static void fill(struct run *run, double value)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(run->net, index)).name; index++)
        if (member.role == SINGA_PARAMETER)
            singa_assign(scope, singa_detach(scope, member.tensor), singa_scalar(scope, value));
}

static void ruined_weights_replace_nothing(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, INFINITY);
    durable_at(&run, 3);
    run_until(&run, 4);
    fill(&run, 1e38);
    singa_checkpoint_snapshot(scope, NEWEST, &run.checkpoint);
    CHECK_OK(scope);
    run_until(&run, 5);
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "step 5");

    /* Without a trainer, no next step is awaited, and the values themselves must tell. */
    singa_checkpoint own = SINGA_CHECKPOINT_DEFAULTS;
    singa_optimizer *optimizer = singa_optimizer_create(scope, run.net, &recipe);
    own.model = run.net;
    own.optimizers = &optimizer;
    own.optimizer_count = 1;
    own.saver = run.checkpoint.saver;
    fill(&run, -INFINITY);
    singa_checkpoint_snapshot(scope, NEWEST, &own);
    singa_saver_wait(scope, own.saver);
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "no longer finite");
    singa_optimizer_destroy(optimizer);
    stop(&run);
    CHECK_EQUAL(resumed_step(pool), 3);
    end();
}

static void a_failure_to_write_is_reported(void)
{
    if (!begin())
        return;
    struct run run = start(1, pool, 0);
    durable_at(&run, 3);
    CHECK(mkdir(PREVIOUS, 0777) == 0 && mkdir(PREVIOUS "/full", 0777) == 0);
    durable_at(&run, 6);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "cannot rename it");
    CHECK_EQUAL(resumed_step(pool), 6);

    /* Whichever call comes next tells of it. */
    snapshot_at(&run, 7);
    run_until(&run, 8);
    stop(&run);
    CHECK_CONTAINS(warnings, "a snapshot was not saved");
    end();
}

static void the_file_stands_in_for_a_pool_that_fails(void)
{
    if (!begin())
        return;
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_put(scope, batch, "all", singa_zeros(scope, SINGA_UINT8, SINGA_SHAPE(1 << 20)),
                   SINGA_POOL_PINNED);
    singa_pool_end(scope, batch);
    CHECK(rmdir("pool/blocks") == 0);
    struct run run = start(1, pool, INFINITY);
    durable_at(&run, 3);
    durable_at(&run, 6);
    stop(&run);
    CHECK_CONTAINS(warnings, "does not go into the pool");
    CHECK_EQUAL(resumed_step(NULL), 6);
    end();
}

void test_background(void)
{
    TEST(a_snapshot_gives_the_bytes_that_saving_does);
    TEST(the_pool_has_the_newest_and_the_file_an_older_one);
    TEST(a_file_is_written_when_it_is_due);
    TEST(the_last_of_a_burst_is_kept);
    TEST(a_snapshot_goes_with_the_file_that_it_follows);
    TEST(damage_to_either_copy_leaves_the_other);
    TEST(ruined_weights_replace_nothing);
    TEST(a_failure_to_write_is_reported);
    TEST(the_file_stands_in_for_a_pool_that_fails);
}
