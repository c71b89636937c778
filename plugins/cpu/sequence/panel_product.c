/* Multiplies by one panel, a register tile at a time, and fetches what comes next meanwhile. */
#include "panel.h"

/* One block of the depth. */
typedef struct panel_block {
    panel_matrix a;
    const float *b;
    int64_t depth;
    float *c;
    const float *addend; /* NULL, or a row for each of c's */
    int64_t addend_stride;
    uintptr_t ahead; /* the rest of the next b; what few tiles leave, the processor foresees */
    uintptr_t ahead_end;
    fetch_queue *queue;
} panel_block;

typedef vector tile[PANEL_TILE_ROWS][PANEL_VECTORS];

#define EACH_CELL(row, part, rows, vectors)                                                        \
    EACH_BELOW (row, rows, PANEL_TILE_ROWS)                                                        \
        EACH_BELOW (part, vectors, PANEL_VECTORS)

/* Into the second-level cache. */
ALWAYS_INLINE void fetch_rows(uintptr_t address, int rows)
{
    UNROLL
    for (size_t byte = 0; byte < rows * sizeof(float[PANEL_COLUMNS]); byte += CACHE_LINE)
        __builtin_prefetch((const void *)(address + byte), 0, 2); // NOLINT(*-no-int-to-ptr)
}

ALWAYS_INLINE void add_products(tile sums, const float *a, const float *b, int rows, int vectors)
{
    EACH_CELL (row, part, rows, vectors)
        sums[row][part] = vector_fma(vector_splat(a[row * PANEL_COLUMNS]),
                                     vector_load(b + part * LANES), sums[row][part]);
}

ALWAYS_INLINE void multiply_tile(panel_block *block, int64_t first, int rows, int vectors)
{
    panel_matrix a = rows_after(block->a, first);
    const float *b = block->b;
    float *c = block->c + first * PANEL_COLUMNS;
    fetch_queue *queue = block->queue;
    uintptr_t ahead = block->ahead;
    int64_t next = queue->next;
    tile sums;
    EACH_CELL (row, part, rows, vectors)
        sums[row][part] = vector_splat(0);
    fetch_rows((uintptr_t)c, rows);

    int64_t k = 0;
    for (; k + TURN_DEPTH <= block->depth; k += TURN_DEPTH) {
        if (ahead < block->ahead_end) {
            fetch_rows(ahead, 1);
            ahead += sizeof(float[PANEL_COLUMNS]);
        }
        if (next < queue->count)
            fetch_rows((uintptr_t)queue->pieces[next++], 1);
        const float *values = panel_cell(a, 0, k);
#pragma GCC unroll 2
        for (int step = 0; step < TURN_DEPTH; step++, b += PANEL_COLUMNS)
            add_products(sums, values + step, b, rows, vectors);
    }
    for (; k < block->depth; k++, b += PANEL_COLUMNS)
        add_products(sums, panel_cell(a, 0, k), b, rows, vectors);
    block->ahead = ahead;
    queue->next = next;

    if (block->addend)
        EACH_CELL (row, part, rows, vectors)
            sums[row][part] +=
                vector_load(block->addend + (first + row) * block->addend_stride + part * LANES);
    EACH_CELL (row, part, rows, vectors)
        vector_store(c + row * PANEL_COLUMNS + part * LANES, sums[row][part]);
}

typedef void tile_function(panel_block *block, int64_t first);

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##_by_##vectors(panel_block *block, int64_t first)                      \
    {                                                                                              \
        multiply_tile(block, first, rows, vectors);                                                \
    }
#define NAME_TILE(rows, vectors) [(rows)-1][(vectors)-1] = tile_##rows##_by_##vectors,
#define EACH_HEIGHT(f, vectors)                                                                    \
    f(1, vectors) f(2, vectors) f(3, vectors) f(4, vectors) f(5, vectors) f(6, vectors)
#if PANEL_VECTORS == 4
#define EACH_TILE(f) EACH_HEIGHT(f, 1) EACH_HEIGHT(f, 2) EACH_HEIGHT(f, 3) EACH_HEIGHT(f, 4)
#else
#define EACH_TILE(f) EACH_HEIGHT(f, 1) EACH_HEIGHT(f, 2)
#endif

EACH_TILE(DEFINE_TILE)
static tile_function *const tiles[PANEL_TILE_ROWS][PANEL_VECTORS] = {EACH_TILE(NAME_TILE)};

/* The tiles differ by one row at most, since a short one cannot hide a multiply-add's latency. */
static void multiply_tiles(panel_block *block, int64_t rows, int64_t vectors)
{
    int64_t count = divide_up(rows, PANEL_TILE_ROWS);
    int64_t height = rows / count;
    int64_t taller = rows % count;
    for (int64_t index = 0, first = 0; index < count; index++) {
        int64_t own = height + (index < taller);
        tiles[own - 1][vectors - 1](block, first);
        first += own;
    }
}

void multiply_panel(const panel_product *product, fetch_queue *queue)
{
    int64_t vectors = smaller(PANEL_VECTORS, divide_up(product->columns, LANES));
    for (int64_t k = 0; k < product->depth; k += PANEL_DEPTH) {
        int64_t left = product->depth - k;
        bool add = product->add || k > 0;
        panel_block block = {.a = {panel_cell(product->a, 0, k), product->a.panel_stride},
                             .b = product->b + k * PANEL_COLUMNS,
                             .depth = smaller(PANEL_DEPTH, left),
                             .c = product->c,
                             .addend = add ? product->c : product->bias,
                             .addend_stride = add ? PANEL_COLUMNS : 0,
                             .queue = queue};
        if (product->next_b) {
            bool last = left <= PANEL_DEPTH;
            int64_t rows = smaller(PANEL_DEPTH, last ? product->depth : left - PANEL_DEPTH);
            block.ahead =
                (uintptr_t)(last ? product->next_b : block.b + PANEL_DEPTH * PANEL_COLUMNS);
            block.ahead_end = block.ahead + rows * sizeof(float[PANEL_COLUMNS]);
        }
        multiply_tiles(&block, product->rows, vectors);
    }
}
