/* Turns a product into its launch, and a second one if the sums need finishing. */
#include "product.h"

#include <stdio.h>

extern const char product_product_source[], product_blocked_source[], product_tiled_source[],
    product_direct_source[], product_finish_source[];

/* One program has them all, since a program for each would take longer to compile. */
static void define_activations(source *code, singa_dtype dtype)
{
    for (int function = SINGA_FN_NEG; function <= SINGA_FN_GELU_TANH; function++) {
        char name[32];
        snprintf(name, sizeof name, "activation_%d", function);
        source_function(code, name, function, dtype);
    }
    source_print(code, "#define EACH_ACTIVATION(X)");
    for (int function = SINGA_FN_NEG; function <= SINGA_FN_GELU_TANH; function++)
        source_print(code, " X(%d)", function);
    source_print(code, "\n");
}

static source *start_source(recipe *plan, singa_dtype dtype, int lanes, bool has_all_activations)
{
    source *code = source_create(plan, usual_group_size(plan));
    source_define(code, "LANES", lanes);
    source_define(code, "RELU", SINGA_FN_RELU);
    source_operand(code, "element", dtype);
    source_lanes(code, "element");
    source_operand(code, "partial", singa_dtype_arithmetic(dtype));
    source_lanes(code, "partial");
    source_function(code, "rectified", SINGA_FN_RELU, dtype);
    source_function(code, "gated", SINGA_FN_GATE, dtype);
    if (has_all_activations)
        define_activations(code, dtype);
    source_include(code, dialect_axes_source);
    source_include(code, product_product_source);
    return code;
}

static void pass_results(recipe *plan, const product *work, const tiling *tiles, place partials)
{
    PASS_STRUCT(plan, work->shape);
    PASS_STRUCT(plan, *tiles);
    PASS_STRUCT(plan, work->layouts);
    for (int index = 0; index < LAYOUTS; index++)
        pass_place(plan, work->places[index]);
    pass_place(plan, partials);
    pass_int(plan, work->activation);
}

static bool moves_in_quads(const product *work, const factor *x, place start, const space *lines)
{
    const position *inner = x->along_depth ? x->depth : x->lines;
    const position *outer = x->along_depth ? x->lines : x->depth;
    const space *run = x->along_depth ? &work->shape.depth : lines;
    int64_t counts = run->sizes[0].value | x->start.offset;
    for (int coordinate = 0; coordinate < COORDINATES; coordinate++)
        counts |= x->batch[coordinate] | outer[coordinate].offset |
                  (coordinate > 0 ? inner[coordinate].offset : 0);
    size_t bytes = smaller(4 * (int64_t)singa_dtype_size(work->dtype), 16);
    return inner->offset == 1 && !inner->y && !inner->x && counts % 4 == 0 &&
           (start.offset | start.alignment) % bytes == 0;
}

static void pass_factor(recipe *plan, const product *work, factor x, place start,
                        const space *lines)
{
    x.along_depth = runs_along_depth(work, &x, lines);
    x.in_quads = moves_in_quads(work, &x, start, lines);
    pass_place(plan, start);
    PASS_STRUCT(plan, x);
}

static void launch_method(recipe *plan, const product *work, const method *chosen)
{
    const product_shape *shape = &work->shape;
    const tiling *tiles = &chosen->tiles;
    source *code = start_source(plan, work->dtype, chosen->lanes, false);
    switch (chosen->kind) {
    case DIRECT:
        source_include(code, product_direct_source);
        recipe_launch(plan, code, "direct_product",
                      groups_for(code, tiles->tasks, tiles->split_depth * chosen->lanes));
        break;
    case BLOCKED:
        source_print(code, "#define SUM_TYPE %s\n",
                     work->dtype == SINGA_FLOAT64 ? "double" : "float");
        source_define(code, "SUM_WIDTH", sum_vector_width(plan, work->dtype));
        source_define(code, "MOST_ROWS", BLOCKED_ROWS);
        source_define(code, "MOST_COLUMNS", BLOCKED_COLUMNS);
        source_define(code, "STRIP", BLOCKED_STRIP);
        source_include(code, product_blocked_source);
        recipe_launch(plan, code, "blocked_product", smaller(tiles->tasks, INT32_MAX));
        break;
    case TILED:
        source_define(code, "TILE_ROWS", tiles->tile_rows);
        source_define(code, "TILE_COLUMNS", tiles->tile_columns);
        source_define(code, "QUADS", chosen->quads);
        source_define(code, "DEPTH", TILED_DEPTH);
        source_define(code, "TABLE", TILED_TABLE);
        source_define(code, "PADDING", TILED_PADDING);
        /* The large tile has no registers to spare for the addresses of both directions. */
        if (chosen->quads > 1) {
            source_define(code, "A_ALONG_DEPTH", runs_along_depth(work, &work->a, &shape->rows));
            source_define(code, "B_ALONG_DEPTH", runs_along_depth(work, &work->b, &shape->columns));
        }
        source_include(code, product_tiled_source);
        recipe_launch(plan, code, "tiled_product", tiles->tasks);
        break;
    }
}

static void add_finish(recipe *plan, const product *work, const method *chosen, place partials)
{
    const product_shape *shape = &work->shape;
    int64_t splits = chosen->tiles.splits.value;
    int64_t runs = divide_up(shape->columns.count, chosen->lanes);
    tiling tiles = {.tasks = shape->batch.count * shape->rows.count * runs,
                    .column_tiles = divisor_of(runs),
                    .row_tiles = divisor_of(shape->rows.count),
                    .splits = divisor_of(1),
                    .tile_rows = 1,
                    .tile_columns = chosen->lanes};
    source *code = start_source(plan, work->dtype, chosen->lanes, true);
    source_include(code, product_finish_source);
    recipe_launch(plan, code, "finish_product",
                  groups_for(code, tiles.tasks, splits * chosen->lanes));
    pass_results(plan, work, &tiles, partials);
    pass_long(plan, splits);
}

static void name_method(recipe *plan, const method *chosen)
{
    static const char *const kinds[] = {
        [DIRECT] = "direct", [BLOCKED] = "blocked", [TILED] = "tiled"};
    const tiling *tiles = &chosen->tiles;
    char size[32] = "";
    if (chosen->kind == TILED)
        snprintf(size, sizeof size, "-%dx%d", tiles->tile_rows, tiles->tile_columns);
    char name[64];
    snprintf(name, sizeof name, "%s%s%s", kinds[chosen->kind], size,
             tiles->splits.value > 1 ? "-split" : "");
    recipe_name(plan, name);
}

void add_product(recipe *plan, const product *work)
{
    const product_shape *shape = &work->shape;
    method chosen = choose_method(plan, work);
    int64_t splits = chosen.tiles.splits.value;
    if (work->activation > SINGA_FN_GELU_TANH)
        recipe_decline(plan, "it does not know the activation");
    /* Any activation but RELU would crowd the sums out of their registers. */
    bool needs_finish = splits > 1 || (work->activation && work->activation != SINGA_FN_RELU);
    place partials = {0};
    if (needs_finish) {
        int64_t count = shape->batch.count * splits * shape->rows.count * shape->columns.count;
        partials =
            recipe_scratch(plan, count * singa_dtype_size(singa_dtype_arithmetic(work->dtype)));
    }

    launch_method(plan, work, &chosen);
    pass_results(plan, work, &chosen.tiles, partials);
    pass_factor(plan, work, work->a, work->a_place, &shape->rows);
    pass_factor(plan, work, work->b, work->b_place, &shape->columns);
    if (chosen.kind == DIRECT)
        pass_long(plan, work->a_column_step);
    if (needs_finish)
        add_finish(plan, work, &chosen, partials);
    name_method(plan, &chosen);
}
