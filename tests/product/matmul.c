/* The cpu plugin's matrix product, on shapes that cross its blocks, tiles and thread splits. */
#include "config.h"
#include "trial.h"

#include <singa/ops.h>

static const layout by_rows = {0};
static const layout by_columns = {.order = {4, {0, 1, 3, 2}}};
static const layout padded_rows = {.gap = 3};
static const layout padded_columns = {.order = {4, {0, 1, 3, 2}}, .gap = 5};
static const layout spread = {.spread = true};

typedef struct product {
    int64_t rows;
    int64_t depth;
    int64_t columns;
    layout a;
    layout b;
    layout y;
} product;

static void try_batch(const char *implementation, singa_dtype dtype, int64_t outer, int64_t inner,
                      product p)
{
    singa_matmul_parameters parameters = {0};
    trial one = {.op = SINGA_OP_MATMUL,
                 .dtype = dtype,
                 .parameters = &parameters,
                 .parameter_size = sizeof parameters,
                 .inputs = {array_random(SINGA_SHAPE(outer, inner, p.rows, p.depth), p.a),
                            array_random(SINGA_SHAPE(outer, inner, p.depth, p.columns), p.b)},
                 .expected = array_zeros(SINGA_SHAPE(outer, inner, p.rows, p.columns), p.y),
                 .depth = p.depth,
                 .bias_axis = dtype == SINGA_FLOAT32 ? 3 : 0,
                 .implementation = implementation,
                 .fuses_gelu = p.rows < 64 && p.columns > 1 && p.y.order.count == 0 && !p.y.spread};
#ifdef HAVE_OPENBLAS
    if (p.rows >= 64 && p.depth >= 64 && p.columns >= 64)
        one.on_baseline = "openblas";
#endif
    for (int64_t row = 0; row < outer * inner * p.rows; row++) {
        const double *a = one.inputs[0].values + row * p.depth;
        const double *b = one.inputs[1].values + row / p.rows * p.depth * p.columns;
        for (int64_t k = 0; k < p.depth; k++)
            for (int64_t column = 0; column < p.columns; column++)
                one.expected.values[row * p.columns + column] += a[k] * b[k * p.columns + column];
    }
    trial_run(&one);
}

static void try_product(const char *implementation, product p)
{
    try_batch(implementation, SINGA_FLOAT32, 1, 1, p);
}

static void every_ragged_tile(void)
{
    for (int64_t rows = 1; rows <= 14; rows++)
        try_product("tiled", (product){rows, 7, 5 * rows - 2, by_rows, padded_rows, padded_rows});
    /* One vector wide, which has taller tiles. */
    for (int64_t rows = 19; rows <= 31; rows += 4)
        try_product("tiled", (product){rows, 7, 4, padded_rows, padded_rows, padded_rows});
}

static void every_transposition(void)
{
    for (int flags = 0; flags < 8; flags++)
        try_product("tiled", (product){53, 37, 139, flags & 1 ? padded_columns : padded_rows,
                                       flags & 2 ? padded_columns : padded_rows,
                                       flags & 4 ? padded_columns : padded_rows});
}

static void across_cache_blocks(void)
{
    try_product("tiled", (product){1051, 331, 19, by_rows, by_columns, by_rows});
    try_product("tiled", (product){1027, 9, 133, by_columns, by_rows, by_rows});
    try_product("tiled", (product){51, 701, 135, by_columns, by_rows, by_rows});
    /* Wider than a column block for any second-level cache up to 4 MB. */
    try_product("tiled", (product){13, 300, 1801, by_rows, by_columns, by_rows});
    try_product("tiled", (product){20, 333, 192, by_rows, by_rows, by_rows});
    try_product("tiled", (product){3, 333, 1003, by_rows, by_rows, by_rows});
}

/* With 2 and 3 threads, each takes a part of the depth. */
static void deep_products_with_small_outputs(void)
{
    try_product("tiled", (product){21, 1501, 43, padded_columns, padded_rows, padded_rows});
    try_product("tiled", (product){11, 1100, 141, by_columns, by_rows, by_rows});
    try_product("tiled", (product){9, 9007, 19, by_rows, by_columns, by_columns});
    try_product("dots", (product){3, 9001, 2, by_rows, by_columns, by_rows});
}

/* The weights are read where they lie, and the sums are transposed as they are stored. */
static void few_rows_by_a_transposed_weight(void)
{
    try_product("tiled", (product){16, 131, 301, padded_rows, padded_columns, padded_rows});
    try_product("tiled", (product){31, 600, 150, by_rows, by_columns, by_rows});
}

static void large_products_on_the_baseline(void)
{
    try_product("tiled", (product){67, 64, 130, by_rows, padded_columns, by_rows});
    try_product("tiled", (product){130, 70, 64, by_columns, padded_rows, padded_rows});
}

static void narrow_products_are_dots(void)
{
    try_product("dots", (product){1031, 70, 1, padded_rows, by_rows, by_rows});
    try_product("dots", (product){29, 4203, 2, by_rows, by_rows, padded_rows});
    try_product("dots", (product){1, 203, 301, by_rows, padded_columns, by_rows});
    try_product("dots", (product){2, 131, 77, spread, by_columns, by_rows});
    try_product("tiled", (product){301, 70, 1, by_columns, by_rows, by_rows});
}

static void zero_and_wide_strides(void)
{
    layout one_row = {.repeated = 1 << 2};
    layout one_column = {.repeated = 1 << 3};
    try_product("tiled", (product){25, 41, 150, spread, spread, spread});
    try_product("tiled", (product){25, 41, 150, one_row, one_column, by_rows});
    try_product("tiled", (product){25, 41, 150, one_column, one_row, by_columns});
}

static void batches(void)
{
    layout shared = {.repeated = 1 << 0};
    layout heads = {.order = {4, {0, 2, 1, 3}}};
    layout transposed_heads = {.order = {4, {0, 3, 1, 2}}};
    try_batch("tiled", SINGA_FLOAT32, 5, 3,
              (product){17, 24, 33, heads, transposed_heads, by_rows});
    try_batch("tiled", SINGA_FLOAT32, 2, 2, (product){40, 30, 64, by_rows, shared, heads});
}

static void float64(void)
{
#ifdef HAVE_OPENBLAS
    const char *library = "openblas";
#else
    const char *library = "loops";
#endif
    for (int flags = 0; flags < 8; flags++)
        try_batch(library, SINGA_FLOAT64, 1, 1 + flags % 2,
                  (product){53, 37, 75, flags & 1 ? padded_columns : padded_rows,
                            flags & 2 ? padded_columns : padded_rows,
                            flags & 4 ? padded_columns : padded_rows});
    try_batch(library, SINGA_FLOAT64, 2, 1, (product){1, 90, 70, by_rows, by_columns, by_rows});
    try_batch(library, SINGA_FLOAT64, 1, 1, (product){90, 1, 1, by_rows, by_rows, by_rows});
    try_batch("loops", SINGA_FLOAT64, 1, 2, (product){53, 37, 75, spread, by_columns, spread});
    try_batch("loops", SINGA_FLOAT64, 1, 1,
              (product){9, 8, 7, {.repeated = 1 << 2}, by_rows, by_rows});
}

/* Every count of vectors in a row, with and without an overlapping last one. */
static void narrow_float64(void)
{
    for (int64_t columns = 8; columns <= 43; columns += 7) {
        try_batch("tall", SINGA_FLOAT64, 1, 1,
                  (product){257 + columns, columns + 1, columns,
                            columns % 2 ? padded_columns : padded_rows, padded_rows, padded_rows});
        try_batch("deep", SINGA_FLOAT64, 1, 1,
                  (product){columns - 7, 301, columns, padded_columns, padded_rows, padded_rows});
    }
}

/* Both operands are one tensor, so only a triangle is computed. */
static void gram_matrices(void)
{
    enum { ROWS = 300, MOST_COLUMNS = 35 };
    static double x[ROWS * MOST_COLUMNS];
    static double gram[MOST_COLUMNS * MOST_COLUMNS];
    singa_scope *scope = singa_scope_create("cpu");
    for (int64_t columns = 2; columns <= MOST_COLUMNS; columns++) {
        for (int64_t at = 0; at < ROWS * columns; at++)
            x[at] = (double)tap_random_between(-9, 9);
        singa_tensor *tall = singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SHAPE(ROWS, columns), x);
        singa_read(scope, singa_matmul(scope, singa_transpose(scope, tall, 0, 1), tall), gram,
                   columns * columns * sizeof(double));
        int64_t wrong = 0;
        for (int64_t at = 0; at < columns * columns; at++) {
            for (const double *row = x; row < x + ROWS * columns; row += columns)
                gram[at] -= row[at / columns] * row[at % columns];
            wrong += gram[at] != 0;
        }
        CHECK_EQUAL(wrong, 0);
    }
    CHECK_OK(scope);
    singa_scope_destroy(scope);
}

/* What the device holds, beyond the operands, after so many products by one weight. */
static int64_t bytes_kept(int64_t rows, int uses, bool rewritten)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(rows, 40), 1);
    singa_tensor *weight = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(128, 40), 1);
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    for (int use = 1; use <= uses; use++) {
        singa_mark mark = singa_scope_mark(scope);
        if (rewritten)
            singa_assign(scope, weight, singa_scalar(scope, use));
        singa_tensor *y = singa_linear(scope, x, weight, NULL);
        CHECK(singa_item(scope, singa_min(scope, y, SINGA_ALL_AXES, false)) ==
              40 * (rewritten ? use : 1));
        singa_scope_unwind(scope, mark, NULL);
    }
    int64_t kept = singa_scope_statistic(scope, SINGA_BYTES_IN_USE) - before;
    singa_scope_destroy(scope);
    return kept;
}

static void only_weights_that_stay_are_kept_packed(void)
{
    CHECK(bytes_kept(9, 3, false) >= 128 * 40 * (int64_t)sizeof(float));
    CHECK_EQUAL(bytes_kept(9, 1, false), 0);
    CHECK_EQUAL(bytes_kept(9, 3, true), 0);
    CHECK_EQUAL(bytes_kept(5000, 3, false), 0);
}

int main(void)
{
    RUN(every_ragged_tile);
    RUN(every_transposition);
    RUN(across_cache_blocks);
    RUN(deep_products_with_small_outputs);
    RUN(few_rows_by_a_transposed_weight);
    RUN(large_products_on_the_baseline);
    RUN(narrow_products_are_dots);
    RUN(zero_and_wide_strides);
    RUN(batches);
    RUN(float64);
    RUN(narrow_float64);
    RUN(gram_matrices);
    RUN(only_weights_that_stay_are_kept_packed);
    return tap_finish();
}
