/* Multiplies one cache block, a register tile at a time. */
#include "tile.h"

/* Four rows are the fewest that hide the latency of a multiply-add. */
enum { SHORT_TILE_ROWS = 4 };

/* The block's rows in one tile. A tile with too few repeats the last, so that it needs no edge
 * case: all its loads come before its stores. */
typedef struct tile_rows {
    int count;
    int64_t numbers[TILE_ROWS];
    const float *a[TILE_ROWS];
} tile_rows;

typedef vector tile[TILE_ROWS][TILE_VECTORS];

/* Unrolled, so that a tile stays in registers. Clang needs the constant bound, since it unrolls
 * before it inlines. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_BELOW(index, count, most)                                                             \
    UNROLL                                                                                         \
    for (int index = 0; index < (most); index++)                                                   \
        if (index < (count))
// NOLINTEND(bugprone-macro-parentheses)
#define EACH_ROW(row, rows) EACH_BELOW(row, rows, TILE_ROWS)
#define EACH_CELL(row, part, rows, vectors)                                                        \
    EACH_ROW (row, rows)                                                                           \
    EACH_BELOW(part, vectors, TILE_VECTORS)

ALWAYS_INLINE tile_rows rows_from(const tile_block *block, int64_t first, int rows)
{
    tile_rows result = {.count = (int)smaller(rows, block->rows - first)};
    EACH_ROW (row, rows) {
        result.numbers[row] = smaller(first + row, block->rows - 1);
        result.a[row] = block->a + block->row_offsets[result.numbers[row]];
    }
    return result;
}

ALWAYS_INLINE float *element(const matrix *m, int64_t row, int64_t column)
{
    return (float *)m->data + row * m->row_stride + column * m->column_stride;
}

/* For a matrix whose column stride is 1. */
ALWAYS_INLINE float *cell(const matrix *m, int64_t row, int64_t column, int part)
{
    return (float *)m->data + column + row * m->row_stride + part * LANES;
}

/* The way out for ragged edges and strided outputs. */
static void finish_values(const product_output *output, int64_t row, int64_t first,
                          const float *values, int64_t count)
{
    for (int64_t index = 0; index < count; index++) {
        int64_t column = first + index;
        float value = values[index];
        if (output->bias.data)
            value += *element(&output->bias, row, column);
        if (output->residual.data)
            value += *element(&output->residual, row, column);
        if (output->relu)
            value = vector_relu(vector_splat(value))[0];
        if (output->gate.data)
            value = vector_gate(vector_splat(value),
                                vector_splat(*element(&output->gate, row, column)))[0];
        *element(&output->y, row, column) = value;
    }
}

ALWAYS_INLINE void finish_tile(const product_output *output, const int64_t *targets, int64_t column,
                               tile sums, int rows, int vectors)
{
    if (output->bias.data)
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] += vector_load(cell(&output->bias, targets[row], column, part));
    if (output->residual.data)
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] += vector_load(cell(&output->residual, targets[row], column, part));
    if (output->relu)
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] = vector_relu(sums[row][part]);
    if (output->gate.data)
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] = vector_gate(
                sums[row][part], vector_load(cell(&output->gate, targets[row], column, part)));
    matrix y = output->y;
    EACH_CELL (row, part, rows, vectors)
        vector_store(cell(&y, targets[row], column, part), sums[row][part]);
}

ALWAYS_INLINE void store_tile(const tile_block *block, const tile_rows *at, int64_t column,
                              bool in_vectors, tile sums, int rows, int vectors)
{
    matrix carried = {block->sums, block->sums_stride, 1};
    if (block->add_sums)
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] += vector_load(cell(&carried, at->numbers[row], column, part));
    if (!block->output) {
        EACH_CELL (row, part, rows, vectors)
            vector_store(cell(&carried, at->numbers[row], column, part), sums[row][part]);
        return;
    }
    int64_t targets[TILE_ROWS];
    EACH_ROW (row, rows)
        targets[row] = block->output_rows[at->numbers[row]];
    int64_t columns = smaller(vectors * LANES, block->columns - column);
    if (in_vectors && columns == vectors * LANES) {
        finish_tile(block->output, targets, column, sums, rows, vectors);
        return;
    }
    float values[TILE_ROWS][TILE_COLUMNS];
    EACH_CELL (row, part, rows, vectors)
        vector_store(&values[row][part * LANES], sums[row][part]);
    for (int row = 0; row < rows && row < at->count; row++)
        finish_values(block->output, block->output_rows[at->numbers[0] + row], column, values[row],
                      columns);
}

/* The tiles of `rows` x `vectors` from row `first`, side by side over the given columns. */
ALWAYS_INLINE void multiply_tiles(const tile_block *block, int64_t first, cpu_range columns,
                                  bool in_vectors, bool depthwise, int rows, int vectors)
{
    tile_rows at = rows_from(block, first, rows);
    for (int64_t column = columns.begin; column < columns.end; column += TILE_COLUMNS) {
        const float *b = block->b.data + column / TILE_COLUMNS * block->b.panel_stride;
        tile sums;
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] = vector_splat(0);
        if (block->add_sums) {
            EACH_ROW (row, rows)
                __builtin_prefetch(block->sums + at.numbers[row] * block->sums_stride + column);
        }
        /* Fewer instructions matter when another thread shares the core. */
#pragma GCC unroll 4
        for (int64_t k = 0; k < block->depth; k++) {
            const float *b_row = b + k * block->b.depth_stride;
            int64_t offset = block->depth_offsets[k];
            EACH_CELL (row, part, rows, vectors) {
                vector a = depthwise ? vector_load(at.a[row] + offset + column + part * LANES)
                                     : vector_splat(at.a[row][offset]);
                sums[row][part] = vector_fma(a, vector_load(b_row + part * LANES), sums[row][part]);
            }
        }
        store_tile(block, &at, column, in_vectors, sums, rows, vectors);
    }
}

typedef void tile_function(const tile_block *block, int64_t first, cpu_range columns,
                           bool in_vectors);

#define DEFINE_TILE(name, depthwise, rows, vectors)                                                \
    static void name(const tile_block *block, int64_t first, cpu_range columns, bool in_vectors)   \
    {                                                                                              \
        multiply_tiles(block, first, columns, in_vectors, depthwise, rows, vectors);               \
    }
#define DEFINE_TILES(vectors)                                                                      \
    DEFINE_TILE(full_##vectors, false, TILE_ROWS, vectors)                                         \
    DEFINE_TILE(short_##vectors, false, SHORT_TILE_ROWS, vectors)                                  \
    DEFINE_TILE(depthwise_##vectors, true, SHORT_TILE_ROWS, vectors)

DEFINE_TILES(1)
DEFINE_TILES(2)
#if TILE_VECTORS == 4
DEFINE_TILES(3)
DEFINE_TILES(4)
#define BY_WIDTH(name) name##_1, name##_2, name##_3, name##_4
#else
#define BY_WIDTH(name) name##_1, name##_2
#endif

static tile_function *const full_tiles[] = {BY_WIDTH(full)};
static tile_function *const short_tiles[] = {BY_WIDTH(short)};
static tile_function *const depthwise_tiles[] = {BY_WIDTH(depthwise)};

static void multiply_dots(const tile_block *block, int64_t first, int64_t column)
{
    tile_rows at = rows_from(block, first, TILE_ROWS);
    const float *b = block->b.data + column * block->b.panel_stride;
    vector sums[TILE_ROWS] = {0};
    int64_t k = 0;
    for (; k + LANES <= block->depth; k += LANES) {
        EACH_ROW (row, TILE_ROWS)
            sums[row] = vector_fma(vector_load(at.a[row] + block->depth_offsets[k]),
                                   vector_load(b + k), sums[row]);
    }
    float values[TILE_ROWS];
    EACH_ROW (row, TILE_ROWS)
        values[row] = vector_sum(sums[row]);
    for (; k < block->depth; k++) {
        EACH_ROW (row, TILE_ROWS)
            values[row] += at.a[row][block->depth_offsets[k]] * b[k];
    }
    for (int row = 0; row < at.count; row++) {
        int64_t carried = (first + row) * block->sums_stride + column;
        if (block->add_sums)
            values[row] += block->sums[carried];
        if (block->output)
            finish_values(block->output, block->output_rows[first + row], column, &values[row], 1);
        else
            block->sums[carried] = values[row];
    }
}

static bool has_adjacent_columns(const matrix *m)
{
    return !m->data || m->column_stride == 1;
}

void multiply_block(const tile_block *block)
{
    if (block->method == METHOD_DOTS) {
        for (int64_t first = 0; first < block->rows; first += TILE_ROWS)
            for (int64_t column = 0; column < block->columns; column++)
                multiply_dots(block, first, column);
        return;
    }
    const product_output *output = block->output;
    bool in_vectors =
        output && has_adjacent_columns(&output->y) && has_adjacent_columns(&output->bias) &&
        has_adjacent_columns(&output->residual) && has_adjacent_columns(&output->gate);
    int64_t vectors = divide_up(block->columns, LANES);
    cpu_range wide = {0, vectors / TILE_VECTORS * TILE_COLUMNS};
    cpu_range narrow = {wide.end, block->columns};
    for (int64_t first = 0; first < block->rows;) {
        /* Two short tiles do the last seven or eight rows sooner than a full one and a short. */
        int64_t left = block->rows - first;
        bool full = left > 2 * SHORT_TILE_ROWS || (left > SHORT_TILE_ROWS && left <= TILE_ROWS);
        tile_function *const *by_width = block->method == METHOD_DEPTHWISE ? depthwise_tiles
                                         : full                            ? full_tiles
                                                                           : short_tiles;
        by_width[TILE_VECTORS - 1](block, first, wide, in_vectors);
        if (vectors % TILE_VECTORS != 0)
            by_width[vectors % TILE_VECTORS - 1](block, first, narrow, in_vectors);
        first += by_width == full_tiles ? TILE_ROWS : SHORT_TILE_ROWS;
    }
}
