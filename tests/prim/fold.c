/* Reduce, arg-reduce and scan with the built-in operations, against plain loops. */
#include "rig.h"

#include <math.h>
#include <string.h>

typedef struct fold_case {
    const char *name;
    rig_when when;
    singa_prim_algorithm algorithm;
    singa_prim_operation operation;
    singa_prim_type input;
    singa_prim_type output; /* and accumulator */
    bool reverse;
} fold_case;

#define CASE(when, algorithm, operation, input, output, reverse)                                   \
    {                                                                                              \
#algorithm " " #operation " of " #input " into " #output ", reverse " #reverse, when,      \
            SINGA_PRIM_##algorithm, SINGA_PRIM_##operation, SINGA_PRIM_##input,                    \
            SINGA_PRIM_##output, reverse                                                           \
    }

static const fold_case cases[] = {
    CASE(ALWAYS_IN_CHUNKS, REDUCE, SUM, FLOAT32, FLOAT32, false),
    CASE(ON_CHUNKS, REDUCE, MIN, FLOAT32, FLOAT32, false),
    CASE(WHEN_LONG, REDUCE, SUM, INT8, INT64, false),
    CASE(WHEN_LONG, REDUCE, PRODUCT, INT32, INT32, false),
    CASE(WHEN_LONG, REDUCE, MAX, UINT64, UINT64, false),
    CASE(WHEN_LONG, REDUCE, SUM, BFLOAT16, BFLOAT16, false),
    CASE(ALWAYS_IN_CHUNKS, ARG_MIN, MIN, FLOAT32, FLOAT32, false),
    CASE(WHEN_LONG, ARG_MAX, MAX, UINT8, UINT8, false),
    CASE(WHEN_LONG, ARG_MAX, MAX, FLOAT16, FLOAT16, false),
    CASE(ALWAYS, INCLUSIVE_SCAN, SUM, FLOAT32, FLOAT32, false),
    CASE(ON_CHUNKS, EXCLUSIVE_SCAN, SUM, INT32, INT32, false),
    CASE(ON_CHUNKS, EXCLUSIVE_SCAN, MAX, FLOAT64, FLOAT64, true),
    CASE(WHEN_LONG, INCLUSIVE_SCAN, SUM, FLOAT16, FLOAT16, true),
    CASE(WHEN_LONG, INCLUSIVE_SCAN, PRODUCT, UINT16, INT64, false),
    CASE(WHEN_LONG, EXCLUSIVE_SCAN, MIN, INT16, INT16, false),
};

static const fold_case *current;

static singa_prim_plan_options options_of(const fold_case *tried)
{
    bool is_arg = tried->algorithm == SINGA_PRIM_ARG_MIN || tried->algorithm == SINGA_PRIM_ARG_MAX;
    return (singa_prim_plan_options){.algorithm = tried->algorithm,
                                     .operation = is_arg ? SINGA_PRIM_SUM : tried->operation,
                                     .input = tried->input,
                                     .accumulator = tried->output,
                                     .reverse = tried->reverse};
}

/* Floats are small whole numbers, whose sums are exact in any order, and which tie often. */
static rig_array make_input(uint64_t count)
{
    rig_array input = rig_make(current->input, count);
    bool compares = current->operation >= SINGA_PRIM_MIN;
    for (uint64_t i = 0; i < count; i++) {
        if (rig_is_float(input.type))
            rig_set(input, i, compares ? tap_random_between(-999, 999) : tap_random_between(-4, 4));
        else if (current->operation == SINGA_PRIM_PRODUCT)
            input.host[i * input.element_bytes] |= 1;
    }
    if (rig_is_float(input.type) && count > 0 && tap_random() % 3 == 0) {
        rig_set(input, tap_random() % count, -INFINITY);
        rig_set(input, tap_random() % count, NAN);
        rig_set(input, tap_random() % count, NAN);
    }
    rig_upload(input);
    return input;
}

static long double identity(void)
{
    if (current->operation <= SINGA_PRIM_PRODUCT)
        return current->operation == SINGA_PRIM_PRODUCT;
    bool is_min = current->operation == SINGA_PRIM_MIN;
    if (rig_is_float(current->output))
        return is_min ? INFINITY : -INFINITY;
    /* The integer types of the cases that compare. */
    return current->output == SINGA_PRIM_INT16 ? INT16_MAX : 0;
}

static bool beats(long double value, long double best)
{
    if (isnan(value) || isnan(best))
        return !isnan(best);
    return current->operation == SINGA_PRIM_MIN ? value < best : value > best;
}

static uint64_t bits_of(long double whole)
{
    return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

static long double combine(long double total, long double value)
{
    bool is_sum = current->operation == SINGA_PRIM_SUM;
    if (current->operation >= SINGA_PRIM_MIN)
        return beats(value, total) ? value : total;
    /* Arithmetic on a long double NaN is very slow. */
    if (rig_is_float(current->output))
        return is_sum ? (double)total + (double)value : (double)total * (double)value;
    return is_sum ? bits_of(total) + bits_of(value) : bits_of(total) * bits_of(value);
}

static void check_reduce(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = make_input(shape->count);
    rig_array output = rig_make(current->output, shape->segment_count);
    rig_array expected = rig_make(current->output, shape->segment_count);
    rig_array scratch = rig_scratch(plan, shape, 0);
    for (uint64_t segment = 0; segment < shape->segment_count; segment++) {
        long double total = identity();
        for (uint64_t i = shape->offsets[segment]; i < shape->offsets[segment + 1]; i++)
            total = combine(total, rig_get(input, i));
        rig_set(expected, segment, total);
    }
    CHECK_DONE(
        singa_prim_reduce(plan, NULL, scratch.range, input.range, shape->segments, output.range));
    rig_download(scratch);
    rig_download(output);
    rig_same(output, expected, false);
}

static void check_arg_reduce(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = make_input(shape->count);
    rig_array extremes = rig_make(current->output, shape->segment_count);
    rig_array positions = rig_make(SINGA_PRIM_INT64, shape->segment_count);
    rig_array expected_extremes = rig_make(current->output, shape->segment_count);
    rig_array expected_positions = rig_make(SINGA_PRIM_INT64, shape->segment_count);
    rig_array scratch = rig_scratch(plan, shape, 0);
    for (uint64_t segment = 0; segment < shape->segment_count; segment++) {
        long double best = identity();
        int64_t position = -1;
        for (uint64_t i = shape->offsets[segment]; i < shape->offsets[segment + 1]; i++) {
            if (position < 0 || beats(rig_get(input, i), best)) {
                best = rig_get(input, i);
                position = i - shape->offsets[segment];
            }
        }
        rig_set(expected_extremes, segment, best);
        rig_set(expected_positions, segment, position);
    }
    bool wants_extremes = shape->count % 4 != 1;
    CHECK_DONE(singa_prim_arg_reduce(plan, NULL, scratch.range, input.range, shape->segments,
                                     wants_extremes ? extremes.range : SINGA_PRIM_NO_RANGE,
                                     positions.range));
    rig_download(scratch);
    rig_download(extremes);
    rig_download(positions);
    rig_same(positions, expected_positions, true);
    if (wants_extremes)
        rig_same(extremes, expected_extremes, false);
}

static void check_scan(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = make_input(shape->count);
    bool is_in_place = current->input == current->output && tap_random() % 2;
    rig_array output = is_in_place ? input : rig_make(current->output, shape->count);
    rig_array expected = rig_make(current->output, shape->count);
    rig_array scratch = rig_scratch(plan, shape, 0);
    /* What no segment covers stays as it is. */
    memcpy(expected.host, output.host, shape->count * output.element_bytes);
    for (uint64_t segment = 0; segment < shape->segment_count; segment++) {
        uint64_t begin = shape->offsets[segment];
        uint64_t end = shape->offsets[segment + 1];
        long double total = identity();
        for (uint64_t step = 0; step < end - begin; step++) {
            uint64_t i = current->reverse ? end - 1 - step : begin + step;
            long double next = combine(total, rig_get(input, i));
            rig_set(expected, i, current->algorithm == SINGA_PRIM_EXCLUSIVE_SCAN ? total : next);
            total = next;
        }
    }
    CHECK_DONE(
        singa_prim_scan(plan, NULL, scratch.range, input.range, shape->segments, output.range));
    rig_download(scratch);
    rig_download(output);
    rig_same(output, expected, false);
}

static void agrees_with_a_loop(void)
{
    void (*check)(singa_prim_plan *, const rig_shape *) = check_scan;
    if (current->algorithm <= SINGA_PRIM_ARG_MAX)
        check = current->algorithm == SINGA_PRIM_REDUCE ? check_reduce : check_arg_reduce;
    rig_each_shape(options_of(current), ANY_SHAPE, check);
}

static rig_array make_copies(long double value, uint64_t count)
{
    rig_array array = rig_make(SINGA_PRIM_FLOAT32, count);
    for (uint64_t i = 0; i < count; i++)
        rig_set(array, i, value);
    rig_upload(array);
    return array;
}

static void minimum_of_infinities_is_infinity(void)
{
    singa_prim_plan *plan = rig_plan((singa_prim_plan_options){
        .algorithm = SINGA_PRIM_REDUCE, .input = SINGA_PRIM_FLOAT32, .operation = SINGA_PRIM_MIN});
    rig_array output = make_copies(0, 1);
    CHECK_DONE(singa_prim_reduce(plan, NULL, SINGA_PRIM_NO_RANGE, make_copies(INFINITY, 10).range,
                                 NULL, output.range));
    rig_download(output);
    CHECK(rig_get(output, 0) == INFINITY);
    singa_prim_plan_destroy(plan);
}

static void least_of_infinities_is_the_first(void)
{
    singa_prim_plan *plan = rig_plan(
        (singa_prim_plan_options){.algorithm = SINGA_PRIM_ARG_MIN, .input = SINGA_PRIM_FLOAT32});
    rig_array extreme = make_copies(0, 1);
    rig_array position = rig_make(SINGA_PRIM_INT64, 1);
    CHECK_DONE(singa_prim_arg_reduce(plan, NULL, SINGA_PRIM_NO_RANGE,
                                     make_copies(INFINITY, 10).range, NULL, extreme.range,
                                     position.range));
    rig_download(extreme);
    rig_download(position);
    CHECK(rig_get(extreme, 0) == INFINITY);
    CHECK_EQUAL(rig_get(position, 0), 0);
    singa_prim_plan_destroy(plan);
}

static void exclusive_scan_in_place_reads_before_it_writes(void)
{
    singa_prim_plan *plan = rig_plan((singa_prim_plan_options){
        .algorithm = SINGA_PRIM_EXCLUSIVE_SCAN, .input = SINGA_PRIM_INT32});
    rig_array values = rig_make(SINGA_PRIM_INT32, 2);
    rig_set(values, 0, 7);
    rig_set(values, 1, 0);
    CHECK_DONE(
        singa_prim_scan(plan, NULL, SINGA_PRIM_NO_RANGE, rig_upload(values), NULL, values.range));
    rig_download(values);
    CHECK_EQUAL(rig_get(values, 0), 0);
    CHECK_EQUAL(rig_get(values, 1), 7);
    singa_prim_plan_destroy(plan);
}

static void scan_of_tenths_has_the_same_bits_each_time(void)
{
    enum { COUNT = 250000, RUNS = 20 };
    if (rig_is_simulated()) {
        tap_skip("too long for a simulator");
        return;
    }
    singa_prim_plan *plan = rig_plan((singa_prim_plan_options){
        .algorithm = SINGA_PRIM_INCLUSIVE_SCAN, .input = SINGA_PRIM_FLOAT32});
    rig_array input = make_copies(0.1, COUNT);
    rig_array scratch = rig_scratch(plan, &(rig_shape){.count = COUNT, .segment_count = 1}, 0);
    rig_array outputs[RUNS];
    for (int run = 0; run < RUNS; run++) {
        outputs[run] = rig_make(SINGA_PRIM_FLOAT32, COUNT);
        CHECK_DONE(
            singa_prim_scan(plan, NULL, scratch.range, input.range, NULL, outputs[run].range));
        rig_download(outputs[run]);
        CHECK(memcmp(outputs[run].host, outputs[0].host, COUNT * sizeof(float)) == 0);
    }
    /* A plain float loop ends 60 away. */
    CHECK_NEAR(rig_get(outputs[0], COUNT - 1), 0.1 * COUNT, 0.5);
    singa_prim_plan_destroy(plan);
}

int main(void)
{
    for (current = cases; current < cases + LENGTH(cases); current++)
        rig_run(current->name, agrees_with_a_loop, current->when);
    RUN_ON_PATHS(minimum_of_infinities_is_infinity, ON_CHUNKS);
    RUN_ON_PATHS(least_of_infinities_is_the_first, ON_CHUNKS);
    RUN_ON_PATHS(exclusive_scan_in_place_reads_before_it_writes, ON_CHUNKS);
    RUN_ON_PATHS(scan_of_tenths_has_the_same_bits_each_time, ON_BOTH);
    return tap_finish();
}
