/* The packed matrices of attention, and its three kinds of product. Heads are too small for the
 * tiles of product/: here every stride is a constant, and a causal block skips its hidden half. */
#ifndef SINGA_CPU_ATTENTION_PANELS_H
#define SINGA_CPU_ATTENTION_PANELS_H

#include "sequence.h"

#define pack_as_rows ISA(pack_as_rows)
#define pack_as_columns ISA(pack_as_columns)
#define unpack_rows ISA(unpack_rows)
#define multiply_pairs ISA(multiply_pairs)
#define add_to_keys ISA(add_to_keys)
#define add_to_queries ISA(add_to_queries)

/* The floats in a row of every packed matrix, and so the queries in a block. */
enum { PANEL = 32 };

/* Rows of floats in an operand. */
typedef struct row_span {
    float *data;
    int64_t rows;
    int64_t columns;
    int64_t stride;
} row_span;

/* Vertical strips of PANEL columns, one after another, each with room for `rows`. */
typedef struct panel_matrix {
    float *data;
    int64_t rows;
    int64_t columns;
} panel_matrix;

static inline int64_t panel_floats(int64_t rows, int64_t columns)
{
    return rows * round_up(columns, PANEL);
}

/* `column` is a multiple of PANEL. */
static inline float *panel_row(panel_matrix packed, int64_t row, int64_t column)
{
    return packed.data + column * packed.rows + row * PANEL;
}

static inline void clear_panels(panel_matrix packed)
{
    clear_floats(packed.data, panel_floats(packed.rows, packed.columns));
}

/* These two multiply by a factor, and complete the last vector of each packed row with zeros. */
void pack_as_rows(panel_matrix packed, row_span source, float factor);
/* Transposes at most PANEL rows into one panel. */
void pack_as_columns(float *panel, row_span source, float factor);

/* Row i of the destination is the packed row `first` + i, times factors[i * factor_step]. */
void unpack_rows(row_span destination, panel_matrix packed, int64_t first, const float *factors,
                 int factor_step);

/* What the next head will touch. Its rows are short and far apart, so the processor does not
 * foresee them; the products ask for a few with each tile, which hides the wait. */
enum { MOST_SPANS = 8 };
typedef struct lookahead {
    int count;
    row_span spans[MOST_SPANS]; /* used up from the last to the first */
} lookahead;

/* A panel with a row for each of some keys, and a column for each of at most PANEL queries. */
typedef struct score_block {
    int64_t first_key;
    int64_t keys;
    int64_t queries;
    int64_t lead; /* column j sees row i only if i <= j + lead */
    lookahead *ahead;
} score_block;

/* How many of a block's keys the columns before `end` see. */
static inline int64_t rows_seen(const score_block *block, int64_t end)
{
    return larger(0, smaller(block->keys, end + block->lead));
}

/* scores = key_rows query_columns, or += with `add`. It may skip vectors that are wholly hidden. */
void multiply_pairs(const score_block *block, float *scores, panel_matrix key_rows,
                    const float *query_columns, bool add);

/* sums += weights query_rows, and sums += weights^T key_rows. Hidden weights must be 0.
 * The block of the first keys starts the queries' sums afresh. */
void add_to_keys(const score_block *block, panel_matrix sums, const float *weights,
                 panel_matrix query_rows);
void add_to_queries(const score_block *block, panel_matrix sums, const float *weights,
                    panel_matrix key_rows);

#endif
