/* Hooks in plans: when they run, what they see, and the copies that they save. */
#include "support.h"

#include <singa/extend.h>

enum { SIDE = 8, PART = SIDE * SIDE };

struct witness {
    singa_tensor *bucket;
    float seen[2 * PART];
    int runs;
    int polls;
};

static void double_bucket(singa_scope *scope, void *user)
{
    struct witness *witness = user;
    float doubled[2 * PART];
    singa_read(scope, witness->bucket, witness->seen, sizeof witness->seen);
    for (int index = 0; index < 2 * PART; index++)
        doubled[index] = 2 * witness->seen[index];
    singa_write(scope, witness->bucket, doubled, sizeof doubled);
    witness->runs++;
}

static void count_poll(singa_scope *scope, void *user)
{
    (void)scope;
    ((struct witness *)user)->polls++;
}

static void refuse(singa_scope *scope, void *user)
{
    (void)user;
    singa_fail(scope, SINGA_ERROR_IO, "the line is down");
}

static singa_tensor *part_of(singa_scope *scope, singa_tensor *bucket, int64_t part)
{
    return singa_reshape(scope, singa_slice(scope, bucket, 0, part * PART, (part + 1) * PART, 1),
                         SINGA_SHAPE(SIDE, SIDE));
}

/* With x all ones, its powers hold 8, 64, 512 and 4096. The first two go in the bucket. */
static singa_tensor *issue(singa_scope *scope, singa_tensor *x, struct witness *witness, bool early)
{
    singa_tensor *powers[5] = {x};
    for (int index = 1; index < 5; index++)
        powers[index] = singa_matmul(scope, powers[index - 1], x);
    singa_assign(scope, part_of(scope, witness->bucket, 0), powers[1]);
    singa_assign(scope, part_of(scope, witness->bucket, 1), powers[2]);
    singa_hook hook = {sizeof hook, double_bucket, count_poll, witness, early};
    singa_run_hook(scope, &hook, witness->bucket);
    singa_tensor *sum = singa_add(scope, powers[4], part_of(scope, witness->bucket, 1));
    return singa_max(scope, sum, SINGA_ALL_AXES, false);
}

static int polls_in_a_replay(bool early)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(SIDE, SIDE), 1);
    struct witness witness = {.bucket = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2 * PART))};
    CHECK_NEAR(singa_item(scope, issue(scope, x, &witness, early)), 4096 + 128, 0);
    singa_recording_begin(scope);
    singa_tensor *result = singa_retain(issue(scope, x, &witness, early));
    singa_plan_options options = {sizeof options, .fuse = false, .poison = true};
    singa_plan *plan = singa_recording_end(scope, &options);
    CHECK_EQUAL(witness.runs, 1);
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_RECORDED_KERNELS) -
                    singa_plan_statistic(plan, SINGA_PLAN_KERNELS),
                2);

    singa_replay(scope, plan);
    CHECK_EQUAL(witness.runs, 2);
    CHECK_NEAR(witness.seen[0], 8, 0);
    CHECK_NEAR(witness.seen[PART], 64, 0);
    CHECK_NEAR(singa_item(scope, result), 4096 + 128, 0);
    CHECK_OK(scope);
    singa_release(result);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
    return witness.polls;
}

/* The third power reads the second, which the hook would change; only the fourth can follow it. */
static void an_early_hook_runs_once_its_tensor_is_free(void)
{
    CHECK_EQUAL(polls_in_a_replay(true) - polls_in_a_replay(false), 1);
}

/* Its count is taken after the products, but needs none of them. */
static void light_work_for_an_early_hook_goes_first(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(SIDE, SIDE), 1);
    struct witness witness = {.bucket = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2 * PART))};
    singa_recording_begin(scope);
    singa_tensor *cube = singa_retain(singa_matmul(scope, singa_matmul(scope, x, x), x));
    singa_tensor *positive = singa_gt(scope, x, singa_scalar(scope, 0));
    singa_assign(scope, witness.bucket, singa_sum(scope, positive, SINGA_ALL_AXES, false));
    singa_hook hook = {sizeof hook, double_bucket, count_poll, &witness, true};
    singa_run_hook(scope, &hook, witness.bucket);
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_NEAR(witness.seen[0], PART, 0);
    CHECK_EQUAL(witness.polls, 2);
    CHECK_OK(scope);
    singa_release(cube);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static void a_copy_stays_if_its_place_is_still_in_use(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    struct witness witness = {.bucket = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(2 * PART), 1)};
    singa_tensor *part = part_of(scope, witness.bucket, 0);
    singa_recording_begin(scope);
    singa_assign(scope, part, singa_matmul(scope, part, part));
    singa_hook hook = {sizeof hook, double_bucket, NULL, &witness, true};
    singa_run_hook(scope, &hook, witness.bucket);
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_KERNELS), 3);
    singa_replay(scope, plan);
    CHECK_NEAR(witness.seen[PART - 1], 8, 0);
    CHECK_OK(scope);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static void a_failed_hook_ends_the_replay(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    singa_hook hook = {.size = sizeof hook, .run = refuse};
    singa_recording_begin(scope);
    singa_run_hook(scope, &hook, x);
    singa_assign(scope, x, singa_scalar(scope, 1));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "the line is down");
    CHECK_NEAR(singa_item(scope, x), 0, 0);
    singa_plan_destroy(plan);

    singa_run_hook(scope, NULL, x);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no function");
    singa_recording_begin(scope);
    singa_run_hook(scope, &hook, singa_neg(scope, x));
    CHECK(!singa_recording_end(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "before the recording");
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN(an_early_hook_runs_once_its_tensor_is_free);
    RUN(light_work_for_an_early_hook_goes_first);
    RUN(a_copy_stays_if_its_place_is_still_in_use);
    RUN(a_failed_hook_ends_the_replay);
    return tap_finish();
}
