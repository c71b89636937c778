/* What attention and its gradient share. Both hold scores transposed, a key in each row and a query
 * in each lane, so that the softmax needs no sum across lanes. */
#ifndef SINGA_CPU_ATTENTION_H
#define SINGA_CPU_ATTENTION_H

#include "attention_panels.h"
#include "vector_math.h"

#define describe_attention ISA(describe_attention)
#define foresee_head ISA(foresee_head)
#define compute_scores ISA(compute_scores)

enum { INPUT_Q, INPUT_K, INPUT_V, INPUT_Y = SINGA_INPUT_MASK + 1, INPUT_DY };

/* The saved state has two rows for each head: every query's largest score, and the inverse of its
 * sum of exponentials. As one logarithm, a large score would round the sum away. */
enum { STATE_LARGEST, STATE_INVERSE, STATE_ROWS };

/* Whole tiles of either height, whose scores and panels stay in the first-level cache. */
enum { KEY_BLOCK = 96 };

typedef struct attention {
    cpu_kernel base;
    int64_t heads_per_item;
    int64_t heads; /* of the whole batch */
    int64_t queries;
    int64_t keys;
    int64_t depth; /* D */
    int64_t width; /* E */
    float scale;
    int64_t diagonal; /* `keys` unless causal */
    operand_strides strides;
    int parts; /* a head's blocks of queries are dealt in turn to so many slices */
    int slices;
    bool gradient;
    bool prefetches;
} attention;

/* `block` is the number of queries that go together. Fails for what the kernels do not handle. */
bool describe_attention(const cpu_device *device, const singa_request *request, int block,
                        attention *shape);

/* One head of one run. */
typedef struct head {
    const attention *shape;
    const singa_arguments *arguments;
    int64_t number;
    int64_t item;
    int64_t within_item;
} head;

static inline head head_at(const attention *shape, const singa_arguments *arguments, int64_t number)
{
    return (head){shape, arguments, number, number / shape->heads_per_item,
                  number % shape->heads_per_item};
}

static inline row_span head_rows(const head *at, singa_buffer buffer, const int64_t *strides,
                                 cpu_range rows, int64_t columns)
{
    int64_t offset = at->item * strides[0] + at->within_item * strides[1] + rows.begin * strides[2];
    return (row_span){(float *)present_address(buffer) + offset, length_of(rows), columns,
                      strides[2]};
}

static inline row_span head_input(const head *at, int slot, cpu_range rows)
{
    const attention *shape = at->shape;
    return head_rows(at, at->arguments->inputs[slot], shape->strides.inputs[slot], rows,
                     slot <= INPUT_K ? shape->depth : shape->width);
}

static inline row_span head_output(const head *at, int slot, cpu_range rows)
{
    const attention *shape = at->shape;
    return head_rows(at, at->arguments->outputs[slot], shape->strides.outputs[slot], rows,
                     shape->gradient && slot <= INPUT_K ? shape->depth : shape->width);
}

static inline float *head_state(const head *at, int row)
{
    return (float *)present_address(at->arguments->state) +
           (at->number * STATE_ROWS + row) * at->shape->queries;
}

/* How many keys the queries before `end` see. */
static inline int64_t keys_seen(const attention *shape, int64_t end)
{
    return larger(0, smaller(shape->keys, end + shape->diagonal));
}

static inline score_block block_of(const attention *shape, cpu_range queries, cpu_range keys,
                                   lookahead *ahead)
{
    return (score_block){keys.begin, length_of(keys), length_of(queries),
                         queries.begin + shape->diagonal - keys.begin, ahead};
}

/* The rows of the head after this one, if it is below `end` and small enough to gain by it. */
lookahead foresee_head(const head *at, int64_t end);

/* Fills the block of the queries from `first_query` on, with -infinity where one may not look.
 * In a vector's column, the rows past rows_seen are left undefined. */
void compute_scores(const head *at, const score_block *block, int64_t first_query,
                    panel_matrix key_rows, const float *query_columns, float *scores);

/* Zeroes those rows. */
static inline void clear_hidden(const score_block *block, int64_t lane, float *weights)
{
    for (int64_t key = rows_seen(block, lane + LANES); key < block->keys; key++)
        vector_store(weights + key * PANEL + lane, vector_splat(0));
}

/* e^x for x <= 0. What would be a denormal is 0, since those are slow in the next product. */
ALWAYS_INLINE vector vector_weight(vector x)
{
    return vector_keep(~(x < -EXP_NORMAL), vector_quick_exp(x));
}

#endif
