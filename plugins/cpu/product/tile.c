/* Multiplies one cache block, a register tile at a time. */
#include "tile.h"

/* Four rows are the fewest that hide the latency of a multiply-add. */
enum { SHORT_TILE_ROWS = 4 };
/* A tile of one vector needs more rows for that. Their addresses fill the scalar registers. */
enum { TALL_TILE_ROWS = 10 };

enum {
    /* Rows whose tiles take longer over a panel than memory takes to deliver the next. */
    STREAMED_ROWS = 8 * TILE_ROWS,
    /* Panels are fetched ahead by at least this many of their rows. */
    STREAMED_DEPTH = 256
};

/* Tiles side by side. */
typedef struct tile_strip {
    cpu_range columns;
    bool in_vectors; /* the output has adjacent columns */
    /* At each step of the depth, the first tile asks memory for the next `fetch_step` bytes from
     * `fetch` on, and each other tile for those a panel further. They need not exist. */
    uintptr_t fetch;
    int64_t fetch_step;
} tile_strip;

/* The block's rows in one tile. A tile with too few repeats the last, so that it needs no edge
 * case: all its loads come before its stores. */
typedef struct tile_rows {
    int count;
    int64_t numbers[TALL_TILE_ROWS];
    const float *a[TALL_TILE_ROWS];
} tile_rows;

typedef vector tile[TALL_TILE_ROWS][TILE_VECTORS];

#define EACH_ROW(row, rows) EACH_BELOW (row, rows, TALL_TILE_ROWS)
#define EACH_CELL(row, part, rows, vectors)                                                        \
    EACH_ROW (row, rows)                                                                           \
        EACH_BELOW (part, vectors, TILE_VECTORS)

ALWAYS_INLINE tile_rows rows_from(const tile_block *block, int64_t first, int rows)
{
    tile_rows result = {.count = (int)smaller(rows, block->rows - first)};
    EACH_ROW (row, rows) {
        result.numbers[row] = smaller(first + row, block->rows - 1);
        result.a[row] = block->a + block->row_offsets[result.numbers[row]];
    }
    return result;
}

/* For a matrix whose column stride is 1. */
ALWAYS_INLINE float *cell(const matrix *m, int64_t row, int64_t column, int part)
{
    return (float *)m->data + column + row * m->row_stride + part * LANES;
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
    int64_t targets[TALL_TILE_ROWS];
    EACH_ROW (row, rows)
        targets[row] = block->output_rows[at->numbers[row]];
    int64_t columns = smaller(vectors * LANES, block->columns - column);
    if (in_vectors && columns == vectors * LANES) {
        finish_tile(block->output, targets, column, sums, rows, vectors);
        return;
    }
    float values[TALL_TILE_ROWS][TILE_COLUMNS];
    EACH_CELL (row, part, rows, vectors)
        vector_store(&values[row][part * LANES], sums[row][part]);
    for (int row = 0; row < rows && row < at->count; row++)
        finish_values(block->output, block->output_rows[at->numbers[0] + row], column, values[row],
                      columns);
}

ALWAYS_INLINE void add_products(const tile_block *block, const tile_rows *at, int64_t column,
                                uintptr_t fetch, int64_t fetch_step, tile sums, int rows,
                                int vectors)
{
    const float *b = panel_at(block->b, column);
    /* Fewer instructions matter when another thread shares the core. */
#pragma GCC unroll 4
    for (int64_t k = 0; k < block->depth; k++) {
        const float *b_row = b + k * block->b.depth_stride;
        int64_t offset = block->depth_offsets[k];
        if (fetch_step != 0) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            __builtin_prefetch((const void *)(fetch + k * fetch_step), 0, 2);
        EACH_CELL (row, part, rows, vectors) {
            vector a = vector_splat(at->a[row][offset]);
            sums[row][part] = vector_fma(a, vector_load(b_row + part * LANES), sums[row][part]);
        }
    }
}

/* What the tile at `column` fetches. A step of 0 is for nothing. */
ALWAYS_INLINE fetch_run next_fetch(const tile_block *block, const tile_strip *strip, int64_t column)
{
    if (strip->fetch_step != 0) {
        int64_t ahead = (column - strip->columns.begin) / TILE_COLUMNS * block->b.panel_stride;
        return (fetch_run){.next = strip->fetch + ahead * sizeof(float), .step = strip->fetch_step};
    }
    for (int index = 0; block->fetches && index < FETCH_RUNS; index++) {
        fetch_run *run = &block->fetches[index];
        if (run->tiles > 0) {
            fetch_run own = *run;
            run->next += run->advance;
            run->tiles--;
            return own;
        }
    }
    return (fetch_run){0};
}

/* For a matrix whose column stride is 1. The row need not exist. */
ALWAYS_INLINE void fetch_cells(const matrix *m, int64_t row, int64_t column, int vectors)
{
    uintptr_t first = (uintptr_t)m->data + (row * m->row_stride + column) * sizeof(float);
    EACH_BELOW (part, vectors, TILE_VECTORS)
        if (part * sizeof(vector) % CACHE_LINE == 0) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            __builtin_prefetch((const void *)(first + part * sizeof(vector)), 0, 2);
}

ALWAYS_INLINE void fetch_outputs(const tile_block *block, int64_t first, int64_t column, int count,
                                 int vectors)
{
    const product_output *output = block->output;
    for (int row = 0; row < count; row++) {
        int64_t later = block->output_rows[first + row] + block->rows_ahead;
        fetch_cells(&output->y, later, column, vectors);
        if (output->residual.data)
            fetch_cells(&output->residual, later, column, vectors);
        if (output->gate.data)
            fetch_cells(&output->gate, later, column, vectors);
    }
}

/* The tiles of `rows` x `vectors` from row `first`. */
ALWAYS_INLINE void multiply_tiles(const tile_block *block, int64_t first, const tile_strip *strip,
                                  int rows, int vectors)
{
    tile_rows at = rows_from(block, first, rows);
    cpu_range columns = strip->columns;
    for (int64_t column = columns.begin; column < columns.end; column += TILE_COLUMNS) {
        tile sums;
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] = vector_splat(0);
        if (block->add_sums) {
            EACH_ROW (row, rows)
                __builtin_prefetch(block->sums + at.numbers[row] * block->sums_stride + column);
        }
        if (block->rows_ahead != 0)
            fetch_outputs(block, first, column, at.count, vectors);
        fetch_run fetch = next_fetch(block, strip, column);
        if (fetch.step != 0) {
            add_products(block, &at, column, fetch.next, fetch.step, sums, rows, vectors);
        } else {
            add_products(block, &at, column, 0, 0, sums, rows, vectors);
        }
        store_tile(block, &at, column, strip->in_vectors, sums, rows, vectors);
    }
}

typedef void tile_function(const tile_block *block, int64_t first, const tile_strip *strip);

#define DEFINE_TILE(name, rows, vectors)                                                           \
    static void name(const tile_block *block, int64_t first, const tile_strip *strip)              \
    {                                                                                              \
        multiply_tiles(block, first, strip, rows, vectors);                                        \
    }
#define DEFINE_TILES(vectors)                                                                      \
    DEFINE_TILE(full_##vectors, TILE_ROWS, vectors)                                                \
    DEFINE_TILE(short_##vectors, SHORT_TILE_ROWS, vectors)

DEFINE_TILE(tall_tile, TALL_TILE_ROWS, 1)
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

/* Two short tiles do the last seven or eight rows sooner than a full one and a short. */
static bool takes_full_tile(const tile_block *block, int64_t first)
{
    int64_t left = block->rows - first;
    return left > 2 * SHORT_TILE_ROWS || (left > SHORT_TILE_ROWS && left <= TILE_ROWS);
}

/* Takes tiles down the rows until it reaches their end, and returns where the last one ended. */
static int64_t multiply_rows(const tile_block *block, cpu_range rows, tile_strip wide)
{
    int64_t vectors = divide_up(wide.columns.end - wide.columns.begin, LANES);
    tile_strip narrow = wide;
    wide.columns.end = wide.columns.begin + vectors / TILE_VECTORS * TILE_COLUMNS;
    narrow.columns.begin = wide.columns.end;
    narrow.fetch_step = 0;
    int64_t first = rows.begin;
    if (block->columns <= LANES)
        for (; rows.end - first >= TALL_TILE_ROWS; first += TALL_TILE_ROWS)
            tall_tile(block, first, &narrow);
    while (first < rows.end) {
        bool full = takes_full_tile(block, first);
        tile_function *const *by_width = full ? full_tiles : short_tiles;
        if (vectors >= TILE_VECTORS)
            by_width[TILE_VECTORS - 1](block, first, &wide);
        if (vectors % TILE_VECTORS != 0)
            by_width[vectors % TILE_VECTORS - 1](block, first, &narrow);
        first += full ? TILE_ROWS : SHORT_TILE_ROWS;
        wide.fetch += wide.fetch_step * block->depth;
    }
    return first;
}

/* The first tiles to read a cold b would wait for all of it. So the first rows go a few panels at
 * a time, and their tiles share the fetching of the next few. Returns how many rows are done. */
static int64_t stream_rows(const tile_block *block, tile_strip strip)
{
    cpu_range rows = {0, smaller(block->rows, STREAMED_ROWS)};
    int64_t width = divide_up(STREAMED_DEPTH, block->depth) * TILE_COLUMNS;
    int64_t row_bytes = TILE_COLUMNS * sizeof(float);
    strip.fetch_step = smaller(CACHE_LINE, divide_up(row_bytes, divide_up(rows.end, TILE_ROWS)));
    int64_t done = 0;
    for (int64_t column = 0; column < block->columns; column += width) {
        strip.columns = (cpu_range){column, smaller(column + width, block->columns)};
        strip.fetch =
            (uintptr_t)(column + width < block->columns ? panel_at(block->b, column + width)
                                                        : block->next_b);
        done = multiply_rows(block, rows, strip);
    }
    return done;
}

void multiply_block(const tile_block *block)
{
    const product_output *output = block->output;
    if (block->method == METHOD_DOTS) {
        for (int64_t first = 0; first < block->rows; first += TILE_ROWS)
            for (int64_t column = 0; column < block->columns; column++)
                multiply_dots(block, first, column);
    } else {
        tile_strip strip = {.columns = {0, block->columns},
                            .in_vectors = output && has_adjacent_columns(output)};
        int64_t done = block->next_b ? stream_rows(block, strip) : 0;
        multiply_rows(block, (cpu_range){done, block->rows}, strip);
    }
    for (int64_t row = 0; output && output->activation && row < block->rows; row++)
        activate_row(output, block->output_rows[row], block->columns);
}
