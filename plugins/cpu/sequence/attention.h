/* What attention and its gradient share. Both hold scores transposed, a key in each row and a query
 * in each lane, so that the softmax needs no sum across lanes and k is read where it lies. */
#ifndef SINGA_CPU_ATTENTION_H
#define SINGA_CPU_ATTENTION_H

#include "multiply.h"
#include "vector_math.h"

#define describe_attention ISA(describe_attention)
#define pack_queries ISA(pack_queries)
#define compute_scores ISA(compute_scores)
#define prefetch_next_head ISA(prefetch_next_head)

enum { INPUT_Q, INPUT_K, INPUT_V, INPUT_Y = SINGA_INPUT_MASK + 1, INPUT_DY };

/* The saved state has two rows for each head: every query's largest score, and the inverse of its
 * sum of exponentials. As one logarithm, a large score would round the sum away. */
enum { STATE_LARGEST, STATE_INVERSE, STATE_ROWS };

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
    int block; /* queries in a row of scores */
    int parts; /* a head's blocks are dealt in turn to so many slices */
    int slices;
    bool gradient;
    bool prefetches;
    stride_table adjacent;
    stride_table block_stride;
    stride_table k_stride;
    stride_table v_stride;
    stride_table mask_stride; /* from one key to the next */
} attention;

/* Fails for what the kernels do not handle. */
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

static inline int64_t row_offset(const head *at, const int64_t *strides, int64_t row)
{
    return at->item * strides[0] + at->within_item * strides[1] + row * strides[2];
}

static inline const float *head_input(const head *at, int slot, int64_t row)
{
    return (const float *)present_address(at->arguments->inputs[slot]) +
           row_offset(at, at->shape->strides.inputs[slot], row);
}

static inline float *head_output(const head *at, int slot, int64_t row)
{
    return (float *)present_address(at->arguments->outputs[slot]) +
           row_offset(at, at->shape->strides.outputs[slot], row);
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

/* Transposes some rows of q, or of dy, into rows of `block` floats, times a factor. */
panels pack_queries(const head *at, int slot, cpu_range queries, float factor, float *destination);

/* Fills a row of `block` floats for each key, with -infinity where a query may not look. */
void compute_scores(const head *at, panels packed_q, cpu_range queries, cpu_range keys,
                    float *scores);

/* Asks for these rows of the next head's inputs, if heads are small enough to gain by it. */
void prefetch_next_head(const head *at, cpu_range rows);

/* e^x for x <= 0. What would be a denormal is 0, since those are slow in the next product. */
ALWAYS_INLINE vector vector_weight(vector x)
{
    const float lowest = -87;
    vector_int exponent;
    vector fraction = vector_exp_parts(x, &exponent);
    vector power = vector_keep(~(x < lowest), (vector)(((vector_bits)exponent + 127) << 23));
    return vector_fma(fraction, power, power);
}

#endif
