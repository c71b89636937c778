/* SORT and TOP_K: one program each, for every dtype. Lines that fit a tile take one launch. */
#include "order.h"

extern const char order_keys_source[];
extern const char order_sort_source[];
extern const char order_top_k_source[];

enum {
    GPU_TILE = 2048, /* 20 KiB of the 32 KiB of local memory that OpenCL promises */
    CPU_TILE = 32,   /* past this, merging beats the network */
    SLOT_BYTES = 10,
    ENTRY_BYTES = 16,
    /* Entries that share one search. */
    GPU_MERGE_PART = 4,
    CPU_MERGE_PART = 1024,
    /* Top-k reads a line once for each result, in one group. Past these, a sort is quicker. */
    MOST_TOP_COUNT = 32,
    LONGEST_TOP_LINE = 1 << 16
};

typedef struct key_rule {
    uint64_t sign;
    uint64_t infinity;
    uint64_t flip;
} key_rule;

static const key_rule ascending_rules[] = {
    [SINGA_FLOAT32] = {.sign = 0x80000000, .infinity = 0x7f800000},
    [SINGA_FLOAT64] = {.sign = 0x8000000000000000, .infinity = 0x7ff0000000000000},
    [SINGA_FLOAT16] = {.sign = 0x8000, .infinity = 0x7c00},
    [SINGA_BFLOAT16] = {.sign = 0x8000, .infinity = 0x7f80},
    [SINGA_INT32] = {.sign = 0x80000000},
    [SINGA_INT64] = {.sign = 0x8000000000000000},
    [SINGA_UINT8] = {0},
    [SINGA_BOOL] = {0},
};

static int choose_tile(const device_traits *device)
{
    int tile = device->cpu_style ? CPU_TILE : GPU_TILE;
    while (tile > GPU_MERGE_PART && (size_t)tile * SLOT_BYTES > device->local_bytes)
        tile /= 2;
    return tile;
}

static key_rule rule_for(const array *x, bool descending)
{
    key_rule rule = ascending_rules[x->dtype];
    rule.flip = descending ? UINT64_MAX : 0;
    return rule;
}

static source *source_with_keys(recipe *plan)
{
    source *code = source_create(plan, usual_group_size(plan));
    source_include(code, dialect_axes_source);
    source_include(code, order_lines_source);
    source_include(code, order_keys_source);
    return code;
}

static void sort_lines(recipe *plan, const line_operands *operands, const void *rule)
{
    const device_traits *device = recipe_device(plan);
    int tile = choose_tile(device);
    source *code = source_with_keys(plan);
    source_define(code, "TILE", tile);
    source_include(code, order_sort_source);

    const array *x = operands->of[0];
    int64_t length = x->shape[operands->axis];
    size_t entry_bytes = array_count(x) * ENTRY_BYTES;
    int shift = __builtin_ctzll(power_of_two_from(smaller(length, tile)));
    place sorted = length > tile ? recipe_scratch(plan, entry_bytes) : (place){0};
    place spare = length > 2 * (int64_t)tile ? recipe_scratch(plan, entry_bytes) : (place){0};

    lines shape = cut_lines(operands, INT64_C(1) << shift);
    int64_t tiles = divide_up(shape.bundles.value * shape.parts.value << shift, tile);
    int64_t groups = groups_for(code, tiles * usual_group_size(plan), tile * (shift + INT64_C(1)));
    recipe_launch(plan, code, "sort_tiles", groups);
    pass_lines(plan, &shape, operands, 1);
    pass_place(plan, sorted);
    pass_bytes(plan, rule, sizeof(key_rule));
    pass_int(plan, shift);

    for (int64_t run = tile; run < length; run *= 2) {
        place runs = sorted;
        sorted = 2 * run < length ? spare : (place){0};
        spare = runs;
        shape = cut_lines(operands,
                          device->cpu_style ? smaller(2 * run, CPU_MERGE_PART) : GPU_MERGE_PART);
        launch_parts(plan, code, "merge_runs", &shape, operands);
        pass_place(plan, sorted);
        pass_place(plan, runs);
        pass_long(plan, run);
    }
}

void plan_sort(recipe *plan, const call *request)
{
    const singa_sort_parameters *sort = request->parameters;
    const array *x = request->inputs[0];
    key_rule rule = rule_for(x, sort->descending);
    line_operands operands = {sort->axis, 3, {x, request->outputs[0], request->outputs[1]}};
    add_in_slices(plan, sort_lines, &operands, &rule);
    recipe_name(plan, "merge");
}

static void take_top_of_lines(recipe *plan, const line_operands *operands, const void *parameters)
{
    const singa_top_k_parameters *top = parameters;
    source *code = source_with_keys(plan);
    source_include(code, prim_work_group_source);
    source_include(code, order_top_k_source);

    const array *x = operands->of[0];
    lines shape = cut_lines(operands, x->shape[operands->axis]);
    key_rule rule = rule_for(x, top->descending);
    int64_t items = shape.bundles.value * usual_group_size(plan);
    recipe_launch(plan, code, "top_k", groups_for(code, items, shape.length * top->count));
    pass_lines(plan, &shape, operands, 1);
    PASS_STRUCT(plan, rule);
    pass_int(plan, (int32_t)top->count);
}

void plan_top_k(recipe *plan, const call *request)
{
    const singa_top_k_parameters *top = request->parameters;
    const array *x = request->inputs[0];
    if (top->count > MOST_TOP_COUNT || x->shape[top->axis] > LONGEST_TOP_LINE)
        recipe_decline(plan, "a sort is quicker");
    line_operands operands = {top->axis, 2, {x, request->outputs[0]}};
    add_in_slices(plan, take_top_of_lines, &operands, top);
    recipe_name(plan, "rounds");
}
