/* Select and histogram, against plain loops. */
#include "rig.h"

#include <math.h>
#include <string.h>

/* `flags` has no buffer if the plan has a predicate, but holds what the predicate gives. */
static void check_selection(singa_prim_plan *plan, const rig_shape *shape, rig_array input,
                            rig_array flags, rig_array transformed)
{
    uint64_t room = shape->count % 2 ? shape->count : shape->count / 5;
    rig_array output = rig_make(transformed.type, room);
    rig_array expected = rig_make(transformed.type, room);
    rig_array selected = rig_make(SINGA_PRIM_UINT64, 1);
    rig_array scratch = rig_scratch(plan, shape, 0);
    memcpy(expected.host, output.host, room * output.element_bytes);
    uint64_t kept = 0;
    for (uint64_t i = 0; i < shape->count; i++) {
        if (flags.host[i] && kept < room)
            rig_set(expected, kept, rig_get(transformed, i));
        kept += flags.host[i] != 0;
    }
    CHECK_DONE(singa_prim_select(plan, NULL, scratch.range, input.range, flags.range, output.range,
                                 selected.range));
    rig_download(scratch);
    rig_download(output);
    rig_download(selected);
    CHECK_EQUAL(rig_get(selected, 0), kept);
    rig_same(output, expected, true);
}

static void check_flagged(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make(SINGA_PRIM_INT32, shape->count);
    rig_array flags = rig_make(SINGA_PRIM_UINT8, shape->count);
    for (uint64_t i = 0; i < shape->count; i++)
        flags.host[i] &= 0x82;
    rig_upload(flags);
    check_selection(plan, shape, input, flags, input);
}

static void selects_by_flags(void)
{
    rig_each_shape(
        (singa_prim_plan_options){.algorithm = SINGA_PRIM_SELECT, .input = SINGA_PRIM_INT32}, WHOLE,
        check_flagged);
}

static void check_positions(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make(SINGA_PRIM_FLOAT32, shape->count);
    rig_array flags = rig_make(SINGA_PRIM_UINT8, shape->count);
    rig_array positions = rig_make(SINGA_PRIM_INT64, shape->count);
    for (uint64_t i = 0; i < shape->count; i++) {
        flags.host[i] = rig_get(input, i) > 0.5;
        rig_set(positions, i, i);
    }
    flags.range = SINGA_PRIM_NO_RANGE;
    check_selection(plan, shape, input, flags, positions);
}

static void selects_positions_by_a_predicate(void)
{
    rig_each_shape((singa_prim_plan_options){.algorithm = SINGA_PRIM_SELECT,
                                             .input = SINGA_PRIM_FLOAT32,
                                             .accumulator = SINGA_PRIM_INT64,
                                             .predicate = "x > 0.5f",
                                             .transform = "index"},
                   WHOLE, check_positions);
}

static void check_bins(singa_prim_plan *plan, const rig_shape *shape, rig_array input, double lower,
                       double upper, uint64_t bin_count)
{
    rig_array bins = rig_make(SINGA_PRIM_UINT64, bin_count);
    rig_array expected = rig_make(SINGA_PRIM_UINT64, bin_count);
    rig_array scratch = rig_scratch(plan, shape, bin_count);
    memset(expected.host, 0, bin_count * sizeof(uint64_t));
    for (uint64_t i = 0; i < shape->count; i++) {
        long double value = rig_get(input, i);
        if (value >= lower && value < upper)
            ((uint64_t *)
                 expected.host)[(uint64_t)((value - lower) * bin_count / (upper - lower))]++;
    }
    CHECK_DONE(singa_prim_histogram(plan, NULL, scratch.range, rig_upload(input), lower, upper,
                                    bins.range));
    rig_download(scratch);
    rig_download(bins);
    rig_same(bins, expected, true);
}

static void check_integer_bins(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make(SINGA_PRIM_INT16, shape->count);
    check_bins(plan, shape, input, -20000, 30001, 7);
    /* More bins than local memory holds, each one wide. */
    check_bins(plan, shape, input, -1000, 4003, 5003);
}

static void bins_integers_exactly(void)
{
    rig_each_shape(
        (singa_prim_plan_options){.algorithm = SINGA_PRIM_HISTOGRAM, .input = SINGA_PRIM_INT16},
        WHOLE, check_integer_bins);
}

static void check_whole_range_bins(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make(SINGA_PRIM_UINT64, shape->count);
    check_bins(plan, shape, input, 0x1p62, 0x1p64, 12);
}

static void bins_the_largest_integers(void)
{
    rig_each_shape(
        (singa_prim_plan_options){.algorithm = SINGA_PRIM_HISTOGRAM, .input = SINGA_PRIM_UINT64},
        WHOLE, check_whole_range_bins);
}

static singa_prim_type float_type;

/* Eighths, in bins a quarter wide: many lie on an edge, and nothing rounds. */
static void check_float_bins(singa_prim_plan *plan, const rig_shape *shape)
{
    static const double oddities[] = {NAN, INFINITY, -INFINITY, -0.0};
    rig_array input = rig_make(float_type, shape->count);
    for (uint64_t i = 0; i < shape->count; i++)
        rig_set(input, i, i % 9 ? tap_random_between(-40, 40) / 8.0 : oddities[i % 4]);
    check_bins(plan, shape, input, -2, 3, 20);
    /* The lower bound is no float, and rounds to 1, which is outside. */
    check_bins(plan, shape, input, 1 + 0x1p-40, 2 + 0x1p-40, 1);
}

static void bins_floats(void)
{
    rig_each_shape(
        (singa_prim_plan_options){.algorithm = SINGA_PRIM_HISTOGRAM, .input = float_type}, WHOLE,
        check_float_bins);
}

int main(void)
{
    RUN_ON_PATHS(selects_by_flags, ALWAYS_IN_CHUNKS);
    RUN_ON_PATHS(selects_positions_by_a_predicate, WHEN_LONG);
    RUN_ON_PATHS(bins_integers_exactly, ALWAYS_IN_CHUNKS);
    RUN_ON_PATHS(bins_the_largest_integers, WHEN_LONG);
    float_type = SINGA_PRIM_FLOAT32;
    rig_run("bins_float32", bins_floats, WHEN_LONG);
    float_type = SINGA_PRIM_FLOAT64;
    rig_run("bins_float64", bins_floats, WHEN_LONG);
    return tap_finish();
}
