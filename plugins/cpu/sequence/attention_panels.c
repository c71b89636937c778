/* Packs the rows of a head into panels, and multiplies panels a register tile at a time. */
#include "attention_panels.h"

enum {
    /* A tile is two vectors wide. Four rows are the fewest that hide a multiply-add's latency. */
    TALL_TILE = VECTOR_REGISTERS == 32 ? 8 : 6,
    SHORT_TILE = 4,
    /* About what memory delivers to a core in the time of a row of tiles. */
    LINES_AHEAD = 16
};

void pack_as_rows(panel_matrix packed, row_span source, float factor)
{
    for (int64_t column = 0; column < source.columns; column += PANEL) {
        int64_t count = smaller(PANEL, source.columns - column);
        for (int64_t row = 0; row < source.rows; row++) {
            const float *from = source.data + row * source.stride + column;
            float *to = panel_row(packed, row, column);
            UNROLL
            for (int lane = 0; lane < PANEL; lane += LANES)
                if (lane < count)
                    vector_store(to + lane, vector_load_up_to(from + lane, count - lane) * factor);
        }
    }
}

/* `rows` and `columns` are what remains of the source, from the square's corner on. */
ALWAYS_INLINE void transpose_square(float *to, const float *from, int64_t stride, int64_t rows,
                                    int64_t columns, float factor)
{
    vector square[LANES];
    UNROLL
    for (int row = 0; row < LANES; row++)
        square[row] =
            row < rows ? vector_load_up_to(from + row * stride, columns) * factor : vector_splat(0);
    vector_transpose(square);
    UNROLL
    for (int column = 0; column < LANES; column++)
        if (column < columns)
            vector_store(to + column * PANEL, square[column]);
}

void pack_as_columns(float *panel, row_span source, float factor)
{
    for (int64_t row = 0; row < source.rows; row += LANES) {
        for (int64_t column = 0; column < source.columns; column += LANES) {
            float *to = panel + column * PANEL + row;
            const float *from = source.data + row * source.stride + column;
            int64_t rows = source.rows - row;
            int64_t columns = source.columns - column;
            if (rows >= LANES && columns >= LANES)
                transpose_square(to, from, source.stride, LANES, LANES, factor);
            else
                transpose_square(to, from, source.stride, rows, columns, factor);
        }
    }
}

void unpack_rows(row_span destination, panel_matrix packed, int64_t first, const float *factors,
                 int factor_step)
{
    for (int64_t column = 0; column < destination.columns; column += PANEL) {
        int64_t count = smaller(PANEL, destination.columns - column);
        for (int64_t row = 0; row < destination.rows; row++) {
            const float *from = panel_row(packed, first + row, column);
            float *to = destination.data + row * destination.stride + column;
            float factor = factors[row * factor_step];
            UNROLL
            for (int lane = 0; lane < PANEL; lane += LANES)
                if (lane < count)
                    vector_store_up_to(to + lane, vector_load(from + lane) * factor, count - lane);
        }
    }
}

ALWAYS_INLINE void look_ahead(lookahead *ahead)
{
    if (ahead->count == 0)
        return;
    row_span span = ahead->spans[ahead->count - 1];
    int64_t row = 0;
    for (int lines = 0; lines < LINES_AHEAD && row < span.rows; row++)
        for (int64_t column = 0; column < span.columns; column += LINE_FLOATS, lines++)
            __builtin_prefetch(span.data + row * span.stride + column, 0, 2);
    if (row == span.rows) {
        ahead->count--;
    } else {
        ahead->spans[ahead->count - 1].data += row * span.stride;
        ahead->spans[ahead->count - 1].rows -= row;
    }
}

/* What the rows, the depth and the columns of a product are. */
typedef enum product_kind {
    PAIRS,     /* keys, features, queries */
    TO_KEYS,   /* keys, queries, features */
    TO_QUERIES /* queries, keys, features; its `a` lies transposed */
} product_kind;

/* c = a b, or += with `add`, where each is one panel. */
typedef struct panel_product {
    float *c;
    const float *a;
    const float *b;
    cpu_range depth;
    cpu_range columns;
    bool add;
} panel_product;

/* Clang needs the constant bounds, since it unrolls before it inlines. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_SUM(row, part, rows, vectors)                                                         \
    UNROLL                                                                                         \
    for (int row = 0; row < TALL_TILE; row++)                                                      \
        UNROLL                                                                                     \
    for (int part = 0; part < 2; part++)                                                           \
        if (row < (rows) && part < (vectors))
// NOLINTEND(bugprone-macro-parentheses)

ALWAYS_INLINE void multiply_tile(panel_product product, product_kind kind, int64_t first,
                                 int64_t column, int rows, int vectors)
{
    int row_step = kind == TO_QUERIES ? 1 : PANEL;
    int depth_step = kind == TO_QUERIES ? PANEL : 1;
    const float *a = product.a + first * row_step + product.depth.begin * depth_step;
    const float *b = product.b + product.depth.begin * PANEL + column;
    const float *end = b + length_of(product.depth) * PANEL;
    vector sums[TALL_TILE][2];
    EACH_SUM (row, part, rows, vectors)
        sums[row][part] = vector_splat(0);
    for (; b < end; a += depth_step, b += PANEL)
        EACH_SUM (row, part, rows, vectors)
            sums[row][part] = vector_fma(vector_splat(a[row * row_step]),
                                         vector_load(b + part * LANES), sums[row][part]);
    float *c = product.c + first * PANEL + column;
    if (product.add)
        EACH_SUM (row, part, rows, vectors)
            sums[row][part] += vector_load(c + row * PANEL + part * LANES);
    EACH_SUM (row, part, rows, vectors)
        vector_store(c + row * PANEL + part * LANES, sums[row][part]);
}

/* The tiles of `rows` rows from `first` on, less what is hidden from all of them. */
ALWAYS_INLINE void multiply_tiles(const score_block *block, panel_product product,
                                  product_kind kind, int64_t first, int rows)
{
    int64_t blind_queries = larger(0, first - block->lead);
    if (kind == PAIRS)
        product.columns.begin = blind_queries / LANES * LANES;
    else if (kind == TO_KEYS)
        product.depth.begin = blind_queries;
    else
        product.depth.end = rows_seen(block, first + rows);
    look_ahead(block->ahead);
    int64_t column = product.columns.begin;
    for (; column + LANES < product.columns.end; column += 2 * LANES)
        multiply_tile(product, kind, first, column, rows, 2);
    if (column < product.columns.end)
        multiply_tile(product, kind, first, column, rows, 1);
}

ALWAYS_INLINE void multiply_panel(const score_block *block, panel_product product,
                                  product_kind kind)
{
    int64_t rows = kind == TO_QUERIES ? block->queries : block->keys;
    int64_t first = 0;
    /* Two short tiles do eight rows sooner than one of six and two single rows. */
    for (; rows - first >= TALL_TILE && (TALL_TILE == 8 || rows - first != 8); first += TALL_TILE)
        multiply_tiles(block, product, kind, first, TALL_TILE);
    for (; rows - first >= SHORT_TILE; first += SHORT_TILE)
        multiply_tiles(block, product, kind, first, SHORT_TILE);
    for (; first < rows; first++)
        multiply_tiles(block, product, kind, first, 1);
}

void multiply_pairs(const score_block *block, float *scores, panel_matrix key_rows,
                    const float *query_columns, bool add)
{
    for (int64_t feature = 0; feature < key_rows.columns; feature += PANEL) {
        panel_product product = {.c = scores,
                                 .a = panel_row(key_rows, block->first_key, feature),
                                 .b = query_columns + feature * PANEL,
                                 .depth = {0, smaller(PANEL, key_rows.columns - feature)},
                                 .columns = {0, block->queries},
                                 .add = add || feature > 0};
        multiply_panel(block, product, PAIRS);
    }
}

void add_to_keys(const score_block *block, panel_matrix sums, const float *weights,
                 panel_matrix query_rows)
{
    for (int64_t feature = 0; feature < sums.columns; feature += PANEL) {
        panel_product product = {.c = panel_row(sums, block->first_key, feature),
                                 .a = weights,
                                 .b = panel_row(query_rows, 0, feature),
                                 .depth = {0, block->queries},
                                 .columns = {0, smaller(PANEL, sums.columns - feature)},
                                 .add = true};
        multiply_panel(block, product, TO_KEYS);
    }
}

void add_to_queries(const score_block *block, panel_matrix sums, const float *weights,
                    panel_matrix key_rows)
{
    for (int64_t feature = 0; feature < sums.columns; feature += PANEL) {
        panel_product product = {.c = panel_row(sums, 0, feature),
                                 .a = weights,
                                 .b = panel_row(key_rows, block->first_key, feature),
                                 .depth = {0, block->keys},
                                 .columns = {0, smaller(PANEL, sums.columns - feature)},
                                 .add = block->first_key > 0};
        multiply_panel(block, product, TO_QUERIES);
    }
}
