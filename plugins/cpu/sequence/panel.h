/* Matrices in panels a register tile wide, and products of them. One layout serves both operands
 * and the result, so the result of one product is an operand of the next without a copy. */
#ifndef SINGA_CPU_PANEL_H
#define SINGA_CPU_PANEL_H

#include "sequence.h"

#define multiply_panel ISA(multiply_panel)
#define put_row ISA(put_row)
#define take_row ISA(take_row)
#define put_columns ISA(put_columns)
#define take_columns ISA(take_columns)

/* A tile's sums fill three quarters of the registers. */
#define PANEL_VECTORS (VECTOR_REGISTERS / 8)
enum { PANEL_COLUMNS = PANEL_VECTORS * LANES, PANEL_TILE_ROWS = 6 };

/* So many rows of b serve all the tiles of a panel before the next are read. */
enum { PANEL_DEPTH = 256 };

/* Each panel is a dense array of rows of PANEL_COLUMNS floats. */
typedef struct panel_matrix {
    float *data;
    int64_t panel_stride;
} panel_matrix;

static inline float *panel_cell(panel_matrix source, int64_t row, uint64_t column)
{
    return source.data + (int64_t)(column / PANEL_COLUMNS) * source.panel_stride +
           row * PANEL_COLUMNS + column % PANEL_COLUMNS;
}

static inline panel_matrix rows_after(panel_matrix source, int64_t rows)
{
    return (panel_matrix){source.data + rows * PANEL_COLUMNS, source.panel_stride};
}

/* Where a matrix lies in a block of memory that has no address yet. */
typedef struct panel_place {
    int64_t start;
    int64_t panel_stride;
} panel_place;

/* Panels are an odd number of cache lines apart, so that a row spreads over the sets of a cache. */
static inline panel_place reserve_panels(int64_t *block_floats, int64_t rows, int64_t columns)
{
    int64_t stride = (divide_up(rows * PANEL_COLUMNS, LINE_FLOATS) | 1) * LINE_FLOATS;
    return (panel_place){reserve(block_floats, divide_up(columns, PANEL_COLUMNS) * stride), stride};
}

static inline panel_matrix panels_in(singa_buffer block, panel_place place)
{
    return (panel_matrix){(float *)present_address(block) + place.start, place.panel_stride};
}

/* How many rows of a left operand to use at once: they and the next stay in the second-level cache
 * while b streams through it. */
static inline int64_t cached_rows(const cpu_device *device, int64_t depth)
{
    enum { FEWEST = 4 * PANEL_TILE_ROWS, MOST = 32 * PANEL_TILE_ROWS };
    return larger(FEWEST,
                  smaller(MOST, device->level2_bytes / 5 / (depth * (int64_t)sizeof(float))));
}

/* ---- Copies ---- */

/* Between a row and `count` adjacent floats. put_row completes the last vector with zeros. */
void put_row(panel_matrix target, int64_t row, const float *source, int64_t count);
void take_row(float *target, panel_matrix source, int64_t row, int64_t count);

/* Between the first `length` rows of LANES columns, and `count` arrays, one for each column.
 * put_columns makes the other columns zero. */
void put_columns(float *target, const float *const *sources, int count, int64_t length);
void take_columns(float *const *targets, int count, const float *source, int64_t length);

/* ---- Products ---- */

/* Memory that is wanted next, in pieces of PANEL_COLUMNS floats. Products fetch it at an even pace
 * between their multiply-adds, where waiting for it costs nothing. */
enum { FETCH_CAPACITY = 4096 };
typedef struct fetch_queue {
    int64_t next;
    int64_t count;
    const float *pieces[FETCH_CAPACITY];
} fetch_queue;

static inline void fetch_none(fetch_queue *queue)
{
    queue->next = 0;
    queue->count = 0;
}

/* What does not fit is not fetched. */
static inline void fetch_floats(fetch_queue *queue, const float *first, int64_t count)
{
    int64_t pieces = smaller(divide_up(count, PANEL_COLUMNS), FETCH_CAPACITY - queue->count);
    const float **end = queue->pieces + queue->count;
    for (int64_t piece = 0; piece < pieces; piece++)
        end[piece] = first + piece * PANEL_COLUMNS;
    queue->count += pieces;
}

/* The columns begin with a panel. */
static inline void fetch_panels(fetch_queue *queue, panel_matrix source, int64_t rows,
                                cpu_range columns)
{
    for (int64_t column = columns.begin; column < columns.end; column += PANEL_COLUMNS)
        fetch_floats(queue, panel_cell(source, 0, column), rows * PANEL_COLUMNS);
}

/* c [rows, columns] = a [rows, depth] b, where b and c are one panel each. Whole vectors are read
 * and written. The order of each sum depends on the depth alone. */
typedef struct panel_product {
    int64_t rows;
    int64_t columns; /* only the first PANEL_COLUMNS count */
    int64_t depth;
    panel_matrix a;
    const float *b;
    const float *next_b; /* of the next product, to be fetched meanwhile; or NULL */
    float *c;
    bool add;          /* to what c holds */
    const float *bias; /* or else to this row, unless it is NULL */
} panel_product;

void multiply_panel(const panel_product *product, fetch_queue *queue);

/* A tile takes one piece from the queue for so many steps of the depth. It divides PANEL_COLUMNS.
 */
enum { TURN_DEPTH = 8 };

static inline int64_t pieces_fetched(int64_t rows, int64_t depth)
{
    return divide_up(rows, PANEL_TILE_ROWS) * (depth / TURN_DEPTH);
}

#endif
