/* Bad options and bad calls get errors that name the cause; threads may share a plan. */
#include "rig.h"

#include <math.h>
#include <pthread.h>

#define CHECK_BAD(call, part) CHECK_REFUSED(call, SINGA_PRIM_ERROR_ARGUMENT, part)
#define NONE SINGA_PRIM_NO_RANGE
#define OPTIONS(name, ...) ((singa_prim_plan_options){.algorithm = SINGA_PRIM_##name, __VA_ARGS__})
#define OF_FLOATS .input = SINGA_PRIM_FLOAT32

static singa_prim_status try_planning(singa_prim_plan_options options)
{
    singa_prim_plan *plan;
    options.size = sizeof options;
    singa_prim_status status = singa_prim_plan_create(rig_environment, &options, &plan);
    CHECK((plan != NULL) == (status == SINGA_PRIM_OK));
    singa_prim_plan_destroy(plan);
    return status;
}

static void refuses_options_that_make_no_sense(void)
{
    const struct {
        singa_prim_plan_options options;
        const char *message;
    } cases[] = {
        {{OF_FLOATS}, "no algorithm 0"},
        {OPTIONS(REDUCE, .input = 99), "no type 99"},
        {OPTIONS(REDUCE, OF_FLOATS, .operation = 4), "no operation 4"},
        {OPTIONS(REDUCE, .transform = "index"), "without an `input` type"},
        {OPTIONS(REDUCE, OF_FLOATS, .descending = true), "no use for the option `descending`"},
        {OPTIONS(REDUCE, OF_FLOATS, .combine = "a + b"), "needs an `identity`"},
        {OPTIONS(REDUCE, OF_FLOATS, .combine = "a", .identity = "0", .operation = SINGA_PRIM_MAX),
         "both set"},
        {OPTIONS(REDUCE, .input = SINGA_PRIM_CUSTOM), "needs `source`"},
        {OPTIONS(REDUCE, OF_FLOATS, .custom_bytes = 4), "no type is custom"},
        {OPTIONS(REDUCE, .input = SINGA_PRIM_CUSTOM, .source = "", .custom_bytes = 4),
         "needs `combine`"},
        {OPTIONS(HISTOGRAM, OF_FLOATS, .output = SINGA_PRIM_FLOAT32), "counts are integers"},
        {OPTIONS(SORT, OF_FLOATS, .transform = "-x"), "no use for the option `transform`"},
        {OPTIONS(SORT, .positions = true), "keys are integers or floats"},
        {OPTIONS(TOP_K, OF_FLOATS, .positions = true, .values = SINGA_PRIM_FLOAT32),
         "positions are integers"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        CHECK_BAD(try_planning(cases[i].options), cases[i].message);
}

static void bad_source_comes_back_with_the_log(void)
{
    CHECK_REFUSED(try_planning(OPTIONS(REDUCE, OF_FLOATS, .combine = "a + typo", .identity = "0")),
                  SINGA_PRIM_ERROR_BUILD, "typo");
    CHECK_REFUSED(try_planning(OPTIONS(SELECT, .input = SINGA_PRIM_CUSTOM, .custom_bytes = 8,
                                       .source = "typedef int custom;")),
                  SINGA_PRIM_ERROR_BUILD, "custom_bytes_is_its_size");
}

static singa_prim_range part_of(singa_prim_range range, uint64_t offset, uint64_t count)
{
    return SINGA_PRIM_RANGE(range.buffer, range.offset + offset, count);
}

enum { COUNT = 100000 };

static void refuses_bad_ranges(void)
{
    singa_prim_plan *plan = rig_plan(OPTIONS(INCLUSIVE_SCAN, OF_FLOATS));
    singa_prim_range in = rig_make(SINGA_PRIM_FLOAT32, COUNT).range;
    singa_prim_range out = rig_make(SINGA_PRIM_FLOAT32, COUNT).range;
    singa_prim_range scratch = rig_scratch(plan, &(rig_shape){COUNT, 1, NULL, NULL}, 0).range;
    CHECK_BAD(singa_prim_scan(plan, NULL, part_of(scratch, 0, scratch.count - 1), in, NULL, out),
              "bytes, but the call needs");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, part_of(in, 4, COUNT), NULL, out),
              "its buffer holds 100006");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, part_of(in, UINT64_MAX - 5, 9), NULL, out),
              "its buffer holds");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, part_of(in, 0, UINT64_MAX), NULL, out), "2^48");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, in, NULL, part_of(out, 0, 5)),
              "`output` has 5 elements");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, SINGA_PRIM_RANGE(NULL, 0, 5), NULL, out),
              "`input` has no buffer");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, in, NULL, part_of(in, 1, COUNT)),
              "`output` and `input` overlap");
    CHECK_BAD(singa_prim_scan(plan, NULL, out, in, NULL, out), "`output` and `scratch` overlap");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, in, &(singa_prim_segments){.count = 7}, out),
              "do not make 7 equal segments");
    CHECK_BAD(singa_prim_reduce(plan, NULL, scratch, in, NULL, out), "a plan for inclusive scan");
    CHECK_BAD(singa_prim_scan(NULL, NULL, scratch, in, NULL, out), "no plan");
    CHECK(singa_prim_scratch_bytes(plan, UINT64_MAX, 1, 0) == UINT64_MAX);

    singa_prim_environment *other;
    CHECK_DONE(singa_prim_open(NULL, &other));
    cl_mem foreign = clCreateBuffer(singa_prim_context(other), 0, 64, NULL, NULL);
    CHECK_BAD(singa_prim_scan(plan, singa_prim_queue(other), scratch, in, NULL, out),
              "queue belongs to another context");
    CHECK_BAD(singa_prim_scan(plan, NULL, scratch, SINGA_PRIM_RANGE(foreign, 0, 1), NULL, out),
              "`input` belongs to another context");
    clReleaseMemObject(foreign);
    singa_prim_close(other);
    singa_prim_plan_destroy(plan);
}

static void bad_offsets_stay_inside_the_range(void)
{
    singa_prim_plan *plan = rig_plan(OPTIONS(INCLUSIVE_SCAN, OF_FLOATS));
    rig_array values = rig_make(SINGA_PRIM_FLOAT32, 10);
    rig_array offsets = rig_make(SINGA_PRIM_UINT64, 3);
    for (int i = 0; i < 10; i++)
        rig_set(values, i, 1);
    rig_set(offsets, 0, 8);
    rig_set(offsets, 1, 1000000);
    rig_set(offsets, 2, 2);
    singa_prim_segments segments = {rig_upload(offsets).buffer, offsets.range.offset, 2};
    CHECK_DONE(singa_prim_scan(plan, NULL, NONE, rig_upload(values), &segments, values.range));
    rig_download(values);
    CHECK(rig_get(values, 7) == 1 && rig_get(values, 9) == 2);
    singa_prim_plan_destroy(plan);
}

static void refuses_bad_bins(void)
{
    singa_prim_plan *plan = rig_plan(OPTIONS(HISTOGRAM, .input = SINGA_PRIM_INT16));
    singa_prim_range in = rig_make(SINGA_PRIM_INT16, 9).range;
    singa_prim_range bins = rig_make(SINGA_PRIM_UINT64, 7).range;
    CHECK_BAD(singa_prim_histogram(plan, NULL, NONE, in, 0, 1, NONE), "bins, not 0");
    CHECK_BAD(singa_prim_histogram(plan, NULL, NONE, in, 0, NAN, bins), "not below the upper");
    CHECK_BAD(singa_prim_histogram(plan, NULL, NONE, in, 0, 2.5, bins), "whole numbers");
    CHECK_BAD(singa_prim_histogram(plan, NULL, NONE, in, 0, INFINITY, bins), "beyond 64-bit");
    CHECK_REFUSED(singa_prim_histogram(plan, NULL, NONE, in, 0, 0x1p63, bins),
                  SINGA_PRIM_ERROR_UNSUPPORTED, "more than 64 bits");
    singa_prim_plan_destroy(plan);
}

static void refuses_bad_top_k(void)
{
    singa_prim_plan *plan = rig_plan(
        OPTIONS(TOP_K, .input = SINGA_PRIM_FLOAT16, .positions = true, .values = SINGA_PRIM_UINT8));
    singa_prim_range keys = rig_make(SINGA_PRIM_FLOAT16, 257).range;
    singa_prim_range few = part_of(keys, 0, 4);
    singa_prim_segments ragged = {keys.buffer, 0, 1};
    CHECK_BAD(singa_prim_top_k(plan, NULL, NONE, few, NONE, NULL, 5, NONE, NONE), "k is 5");
    CHECK_BAD(singa_prim_top_k(plan, NULL, NONE, few, few, NULL, 1, NONE, NONE),
              "no use for the range `values`");
    CHECK_BAD(singa_prim_top_k(plan, NULL, NONE, keys, NONE, NULL, 1, NONE, NONE),
              "257 keys do not fit uint8");
    CHECK_REFUSED(singa_prim_top_k(plan, NULL, NONE, few, NONE, &ragged, 1, NONE, NONE),
                  SINGA_PRIM_ERROR_UNSUPPORTED, "equal segments");
    singa_prim_plan_destroy(plan);
}

/* ---- Threads ---- */

enum { THREADS = 4, CALLS = 200 };

typedef struct worker {
    pthread_t thread;
    singa_prim_plan *plan;
    rig_array pairs;
    int failures;
} worker;

/* Scans each pair once, so a call that took another's arguments leaves one wrong. */
static void *scan_pairs(void *argument)
{
    worker *self = argument;
    cl_command_queue queue = clCreateCommandQueue(singa_prim_context(rig_environment),
                                                  singa_prim_device(rig_environment), 0, NULL);
    for (uint64_t call = 0; call < CALLS; call++) {
        singa_prim_range pair = part_of(self->pairs.range, 2 * call, 2);
        self->failures += singa_prim_scan(self->plan, queue, NONE, pair, NULL, pair) != 0;
    }
    clFinish(queue);
    clReleaseCommandQueue(queue);
    return NULL;
}

static void threads_share_a_plan(void)
{
    worker workers[THREADS];
    singa_prim_plan *plan = rig_plan(OPTIONS(INCLUSIVE_SCAN, OF_FLOATS));
    rig_array expected = rig_make(SINGA_PRIM_FLOAT32, 2 * CALLS);
    for (worker *each = workers; each < workers + THREADS; each++) {
        *each = (worker){.plan = plan, .pairs = rig_make(SINGA_PRIM_FLOAT32, 2 * CALLS)};
        for (int i = 0; i < 2 * CALLS; i++) {
            rig_set(each->pairs, i, 1);
            rig_set(expected, i, 1 + i % 2);
        }
        rig_upload(each->pairs);
    }
    for (worker *each = workers; each < workers + THREADS; each++)
        CHECK_EQUAL(pthread_create(&each->thread, NULL, scan_pairs, each), 0);
    for (worker *each = workers; each < workers + THREADS; each++) {
        pthread_join(each->thread, NULL);
        CHECK_EQUAL(each->failures, 0);
        rig_download(each->pairs);
        rig_same(each->pairs, expected, true);
    }
    singa_prim_plan_destroy(plan);
}

int main(void)
{
    RUN_ON_DEVICE(refuses_options_that_make_no_sense);
    RUN_ON_DEVICE(bad_source_comes_back_with_the_log);
    RUN_ON_DEVICE(refuses_bad_ranges);
    RUN_ON_DEVICE(bad_offsets_stay_inside_the_range);
    RUN_ON_DEVICE(refuses_bad_bins);
    RUN_ON_DEVICE(refuses_bad_top_k);
    RUN_ON_DEVICE(threads_share_a_plan);
    return tap_finish();
}
