/* Users' own operators, types and transforms, and counts past 32 bits. */
#include "affine.h"
#include "rig.h"

#include <string.h>

/* The function is named as a user well might, to show that it meets none of the library's. */
static const char affine_source[] =
    "typedef struct { uint scale; uint shift; } custom;\n"
    "custom combine(custom a, custom b)\n"
    "{\n"
    "    return (custom){a.scale * b.scale, a.shift * b.scale + b.shift};\n"
    "}\n";

static singa_prim_plan_options affine_options(singa_prim_algorithm algorithm)
{
    return (singa_prim_plan_options){.algorithm = algorithm,
                                     .input = SINGA_PRIM_CUSTOM,
                                     .custom_bytes = sizeof(affine),
                                     .source = affine_source,
                                     .combine = "combine(a, b)",
                                     .identity = "(custom){1, 0}"};
}

static void check_affine_reduce(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make(SINGA_PRIM_UINT32, shape->count);
    rig_array output = rig_make_custom(sizeof(affine), shape->segment_count);
    rig_array expected = rig_make_custom(sizeof(affine), shape->segment_count);
    rig_array scratch = rig_scratch(plan, shape, 0);
    for (uint64_t segment = 0; segment < shape->segment_count; segment++) {
        affine total = affine_identity;
        for (uint64_t i = shape->offsets[segment]; i < shape->offsets[segment + 1]; i++)
            total = compose(total, (affine){((uint32_t *)input.host)[i] | 1, (uint32_t)i});
        ((affine *)expected.host)[segment] = total;
    }
    CHECK_DONE(
        singa_prim_reduce(plan, NULL, scratch.range, input.range, shape->segments, output.range));
    rig_download(scratch);
    rig_download(output);
    rig_same(output, expected, true);
}

static void reduce_keeps_the_order_of_a_transformed_input(void)
{
    singa_prim_plan_options options = affine_options(SINGA_PRIM_REDUCE);
    options.input = SINGA_PRIM_UINT32;
    options.accumulator = SINGA_PRIM_CUSTOM;
    options.transform = "(custom){x | 1, (uint)index}";
    rig_each_shape(options, ANY_SHAPE, check_affine_reduce);
}

static void check_affine_scan(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array values = rig_make_custom(sizeof(affine), shape->count);
    rig_array expected = rig_make_custom(sizeof(affine), shape->count);
    rig_array scratch = rig_scratch(plan, shape, 0);
    affine *maps = (affine *)values.host;
    for (uint64_t i = 0; i < shape->count; i++)
        maps[i].scale |= 1;
    memcpy(expected.host, maps, shape->count * sizeof(affine));
    for (uint64_t segment = 0; segment < shape->segment_count; segment++) {
        affine total = affine_identity;
        for (uint64_t i = shape->offsets[segment + 1]; i > shape->offsets[segment]; i--) {
            total = compose(total, maps[i - 1]);
            ((affine *)expected.host)[i - 1] = total;
        }
    }
    CHECK_DONE(singa_prim_scan(plan, NULL, scratch.range, rig_upload(values), shape->segments,
                               values.range));
    rig_download(scratch);
    rig_download(values);
    rig_same(values, expected, true);
}

static void reverse_scan_of_structs_keeps_the_order(void)
{
    singa_prim_plan_options options = affine_options(SINGA_PRIM_INCLUSIVE_SCAN);
    options.reverse = true;
    rig_each_shape(options, ANY_SHAPE, check_affine_scan);
}

static void check_affine_select(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make_custom(sizeof(affine), shape->count);
    rig_array output = rig_make_custom(sizeof(affine), shape->count);
    rig_array expected = rig_make_custom(sizeof(affine), shape->count);
    rig_array selected = rig_make(SINGA_PRIM_UINT64, 1);
    expected.range.count = 0;
    for (affine *map = (affine *)input.host; map < (affine *)input.host + shape->count; map++) {
        if (map->scale < map->shift)
            ((affine *)expected.host)[expected.range.count++] = *map;
    }
    CHECK_DONE(singa_prim_select(plan, NULL, rig_scratch(plan, shape, 0).range, input.range,
                                 SINGA_PRIM_NO_RANGE, output.range, selected.range));
    rig_download(output);
    rig_download(selected);
    CHECK_EQUAL(rig_get(selected, 0), expected.range.count);
    rig_same(output, expected, true);
}

static void selects_structs(void)
{
    singa_prim_plan_options options = affine_options(SINGA_PRIM_SELECT);
    options.combine = NULL;
    options.identity = NULL;
    options.predicate = "x.scale < x.shift";
    rig_each_shape(options, WHOLE, check_affine_select);
}

/* So large that a tile of the usual shape would not fit in local memory. */
enum { WIDE_COUNT = 40 };

static void check_wide_reduce(singa_prim_plan *plan, const rig_shape *shape)
{
    rig_array input = rig_make_custom(WIDE_COUNT * sizeof(uint32_t), shape->count % 1000);
    rig_array output = rig_make_custom(input.element_bytes, 1);
    rig_array expected = rig_make_custom(input.element_bytes, 1);
    memset(expected.host, 0, expected.element_bytes);
    for (size_t i = 0; i < input.range.count * input.element_bytes; i++)
        expected.host[i % input.element_bytes] ^= input.host[i];
    CHECK_DONE(singa_prim_reduce(plan, NULL, rig_scratch(plan, shape, 0).range, input.range, NULL,
                                 output.range));
    rig_download(output);
    rig_same(output, expected, true);
}

static void commutative_reduce_takes_a_wide_struct(void)
{
    rig_each_shape((singa_prim_plan_options){.algorithm = SINGA_PRIM_REDUCE,
                                             .input = SINGA_PRIM_CUSTOM,
                                             .custom_bytes = WIDE_COUNT * sizeof(uint32_t),
                                             .source =
                                                 "typedef struct { uint words[40]; } custom;\n"
                                                 "custom mix(custom a, custom b)\n"
                                                 "{\n"
                                                 "    for (int i = 0; i < 40; i++)\n"
                                                 "        a.words[i] ^= b.words[i];\n"
                                                 "    return a;\n"
                                                 "}\n",
                                             .combine = "mix(a, b)",
                                             .identity = "(custom){{0}}",
                                             .commutative = true},
                   WHOLE, check_wide_reduce);
}

static const uint64_t huge_count = (UINT64_C(1) << 32) + 12345;

static bool skips_huge_counts(void)
{
    if (rig_is_simulated())
        tap_skip("too long for a simulator");
    return rig_is_simulated();
}

static void sums_more_than_2_to_the_32_indices(void)
{
    if (skips_huge_counts())
        return;
    singa_prim_plan *plan = rig_plan((singa_prim_plan_options){
        .algorithm = SINGA_PRIM_REDUCE, .accumulator = SINGA_PRIM_UINT64, .transform = "index"});
    rig_array output = rig_make(SINGA_PRIM_UINT64, 1);
    rig_array scratch = rig_scratch(plan, &(rig_shape){.count = huge_count, .segment_count = 1}, 0);
    CHECK_DONE(singa_prim_reduce(plan, NULL, scratch.range, SINGA_PRIM_RANGE(NULL, 0, huge_count),
                                 NULL, output.range));
    rig_download(output);
    uint64_t half = (huge_count - 1) / 2;
    CHECK(rig_get(output, 0) == half * huge_count);
    singa_prim_plan_destroy(plan);
}

static void selects_an_index_past_2_to_the_32(void)
{
    if (skips_huge_counts())
        return;
    singa_prim_plan *plan = rig_plan((singa_prim_plan_options){.algorithm = SINGA_PRIM_SELECT,
                                                               .accumulator = SINGA_PRIM_UINT64,
                                                               .transform = "index",
                                                               .predicate = "(uint)index == 5"});
    rig_array output = rig_make(SINGA_PRIM_UINT64, 2);
    rig_array selected = rig_make(SINGA_PRIM_UINT64, 1);
    rig_array scratch = rig_scratch(plan, &(rig_shape){.count = huge_count, .segment_count = 1}, 0);
    CHECK_DONE(singa_prim_select(plan, NULL, scratch.range, SINGA_PRIM_RANGE(NULL, 0, huge_count),
                                 SINGA_PRIM_NO_RANGE, output.range, selected.range));
    rig_download(output);
    rig_download(selected);
    CHECK_EQUAL(rig_get(selected, 0), 2);
    CHECK_EQUAL(rig_get(output, 1), (INT64_C(1) << 32) + 5);
    singa_prim_plan_destroy(plan);
}

static void one_bin_counts_past_2_to_the_32(void)
{
    if (skips_huge_counts())
        return;
    singa_prim_plan *plan = rig_plan((singa_prim_plan_options){.algorithm = SINGA_PRIM_HISTOGRAM,
                                                               .accumulator = SINGA_PRIM_INT32,
                                                               .transform = "index > 6"});
    rig_array bins = rig_make(SINGA_PRIM_UINT64, 2);
    rig_array scratch = rig_scratch(plan, &(rig_shape){.count = huge_count, .segment_count = 1}, 2);
    CHECK_DONE(singa_prim_histogram(plan, NULL, scratch.range,
                                    SINGA_PRIM_RANGE(NULL, 0, huge_count), 0, 2, bins.range));
    rig_download(bins);
    CHECK_EQUAL(rig_get(bins, 0), 7);
    CHECK_EQUAL(rig_get(bins, 1), huge_count - 7);
    singa_prim_plan_destroy(plan);
}

int main(void)
{
    RUN_ON_PATHS(reduce_keeps_the_order_of_a_transformed_input, ALWAYS_IN_CHUNKS);
    RUN_ON_PATHS(reverse_scan_of_structs_keeps_the_order, ON_CHUNKS);
    RUN_ON_PATHS(selects_structs, WHEN_LONG);
    RUN_ON_PATHS(commutative_reduce_takes_a_wide_struct, WHEN_LONG);
    RUN_ON_PATHS(sums_more_than_2_to_the_32_indices, ON_CHUNKS);
    RUN_ON_PATHS(selects_an_index_past_2_to_the_32, WHEN_LONG);
    RUN_ON_PATHS(one_bin_counts_past_2_to_the_32, WHEN_LONG);
    return tap_finish();
}
