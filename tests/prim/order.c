/* Sort and top-k, against qsort. */
#include "rig.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct order_case {
    const char *name;
    rig_when when;
    singa_prim_algorithm algorithm;
    singa_prim_type keys;
    singa_prim_type values;
    bool descending;
    bool positions;
} order_case;

#define CASE(when, algorithm, keys, values, descending, positions)                                 \
    {                                                                                              \
#algorithm " of " #keys " with " #values ", descending " #descending                       \
                   ", positions " #positions,                                                      \
            when, SINGA_PRIM_##algorithm, SINGA_PRIM_##keys, SINGA_PRIM_##values, descending,      \
            positions                                                                              \
    }

static const order_case cases[] = {
    CASE(ALWAYS, SORT, FLOAT32, INT64, true, true),
    CASE(ON_CHUNKS, SORT, INT64, NO_TYPE, false, false),
    CASE(WHEN_LONG, SORT, UINT8, CUSTOM, false, false),
    CASE(WHEN_LONG, SORT, INT8, FLOAT32, true, false),
    CASE(WHEN_LONG, SORT, BFLOAT16, UINT32, false, true),
    CASE(ALWAYS_IN_CHUNKS, TOP_K, FLOAT16, INT32, true, true),
    CASE(WHEN_LONG, TOP_K, INT8, UINT16, false, false),
    CASE(WHEN_LONG, TOP_K, FLOAT64, NO_TYPE, false, false),
};

enum { CUSTOM_BYTES = 12 };

static const order_case *current;

typedef struct entry {
    long double key;
    uint64_t index;
} entry;

static int compare_entries(const void *left, const void *right)
{
    const entry *first = left;
    const entry *second = right;
    int order = isnan(first->key) || isnan(second->key)
                    ? !!isnan(first->key) - !!isnan(second->key)
                    : (first->key > second->key) - (first->key < second->key);
    if (order != 0)
        return current->descending ? -order : order;
    return first->index < second->index ? -1 : 1;
}

/* Half are noise, which has NaNs of both signs and many payloads. The rest tie. */
static rig_array make_keys(uint64_t count)
{
    static const double common[] = {0, 1, -1, 100, -0.0, INFINITY, -INFINITY, NAN, -NAN};
    rig_array keys = rig_make(current->keys, count);
    size_t choices = rig_is_float(keys.type) ? LENGTH(common) : 4;
    for (uint64_t i = 0; i < count; i++) {
        if (tap_random() % 2)
            rig_set(keys, i, common[tap_random() % choices]);
    }
    rig_upload(keys);
    return keys;
}

static rig_array make_values(uint64_t count)
{
    if (current->values == SINGA_PRIM_NO_TYPE)
        return (rig_array){0};
    if (current->values == SINGA_PRIM_CUSTOM)
        return rig_make_custom(CUSTOM_BYTES, count);
    return rig_make(current->values, count);
}

static void copy_element(rig_array target, uint64_t place, rig_array source, uint64_t index)
{
    if (target.host && source.host)
        memcpy(target.host + place * target.element_bytes,
               source.host + index * source.element_bytes, source.element_bytes);
}

typedef struct pairs {
    rig_array keys;
    rig_array values;
} pairs;

/* Writes the first `kept` of the sorted elements from `begin` up to `end`, starting at `place`. */
static void sort_on_host(pairs input, uint64_t begin, uint64_t end, uint64_t kept, pairs expected,
                         uint64_t place)
{
    entry *entries = calloc(end - begin + 1, sizeof *entries);
    if (!entries)
        abort();
    for (uint64_t i = begin; i < end; i++)
        entries[i - begin] = (entry){rig_get(input.keys, i), i};
    qsort(entries, end - begin, sizeof *entries, compare_entries);
    for (uint64_t i = 0; i < kept; i++) {
        copy_element(expected.keys, place + i, input.keys, entries[i].index);
        if (current->positions)
            rig_set(expected.values, place + i, entries[i].index - begin);
        else
            copy_element(expected.values, place + i, input.values, entries[i].index);
    }
    free(entries);
}

static void compare(pairs output, pairs expected, rig_array scratch)
{
    rig_download(scratch);
    rig_download(output.keys);
    rig_same(output.keys, expected.keys, true);
    if (output.values.host) {
        rig_download(output.values);
        rig_same(output.values, expected.values, true);
    }
}

static void check_sort(singa_prim_plan *plan, const rig_shape *shape)
{
    uint64_t count = shape->count;
    pairs input = {make_keys(count), make_values(count)};
    pairs output = tap_random() % 2 ? input : (pairs){make_keys(count), make_values(count)};
    pairs expected = {rig_make(current->keys, count), make_values(count)};
    rig_array scratch = rig_scratch(plan, shape, 0);
    /* What no segment covers stays as it is. */
    for (uint64_t i = 0; i < count; i++) {
        copy_element(expected.keys, i, output.keys, i);
        copy_element(expected.values, i, output.values, i);
    }
    for (const uint64_t *edge = shape->offsets; edge < shape->offsets + shape->segment_count;
         edge++)
        sort_on_host(input, edge[0], edge[1], edge[1] - edge[0], expected, edge[0]);
    CHECK_DONE(singa_prim_sort(plan, NULL, scratch.range, input.keys.range,
                               current->positions ? SINGA_PRIM_NO_RANGE : input.values.range,
                               shape->segments, output.keys.range, output.values.range));
    compare(output, expected, scratch);
}

static void check_one_k(singa_prim_plan *plan, const rig_shape *shape, uint64_t k)
{
    uint64_t winners = k * shape->segment_count;
    pairs input = {make_keys(shape->count), make_values(shape->count)};
    pairs output = {rig_make(current->keys, winners), make_values(winners)};
    pairs expected = {rig_make(current->keys, winners), make_values(winners)};
    rig_array scratch = rig_scratch(plan, shape, k);
    for (uint64_t segment = 0; segment < shape->segment_count; segment++)
        sort_on_host(input, shape->offsets[segment], shape->offsets[segment + 1], k, expected,
                     segment * k);
    CHECK_DONE(singa_prim_top_k(plan, NULL, scratch.range, input.keys.range,
                                current->positions ? SINGA_PRIM_NO_RANGE : input.values.range,
                                shape->segments, k, output.keys.range, output.values.range));
    compare(output, expected, scratch);
}

static void check_top_k(singa_prim_plan *plan, const rig_shape *shape)
{
    uint64_t length = shape->segment_count ? shape->count / shape->segment_count : 0;
    check_one_k(plan, shape, length / 3 + (length > 0));
    if (!rig_is_simulated()) {
        uint64_t extremes[] = {0, length > 0, length};
        check_one_k(plan, shape, extremes[shape->count % LENGTH(extremes)]);
    }
}

static void agrees_with_qsort(void)
{
    bool is_custom = current->values == SINGA_PRIM_CUSTOM;
    singa_prim_plan_options options = {
        .algorithm = current->algorithm,
        .input = current->keys,
        .values = current->values,
        .descending = current->descending,
        .positions = current->positions,
        .source = is_custom ? "typedef struct { int parts[3]; } custom;" : NULL,
        .custom_bytes = is_custom ? CUSTOM_BYTES : 0};
    if (current->algorithm == SINGA_PRIM_SORT)
        rig_each_shape(options, ANY_SHAPE, check_sort);
    else
        rig_each_shape(options, WHOLE | EQUAL, check_top_k);
}

int main(void)
{
    for (current = cases; current < cases + LENGTH(cases); current++)
        rig_run(current->name, agrees_with_qsort, current->when);
    return tap_finish();
}
