/* What the kernels of this folder share: operands as rows of floats, and scratch memory. */
#ifndef SINGA_CPU_SEQUENCE_H
#define SINGA_CPU_SEQUENCE_H

#include "product/work.h"
#include "simd.h"

cpu_prepare ISA(prepare_layer_norm); /* and its gradient */
cpu_prepare ISA(prepare_attention);
cpu_prepare ISA(prepare_attention_gradient);
cpu_prepare ISA(prepare_recurrent);
cpu_prepare ISA(prepare_recurrent_gradient);
cpu_prepare ISA(prepare_sparse_matmul);
cpu_prepare ISA(prepare_mttkrp);

enum { MOST_INPUTS = SINGA_RECURRENT_DC + 1, MOST_OUTPUTS = SINGA_RECURRENT_C + 1, MOST_AXES = 4 };
enum { LINE_FLOATS = CACHE_LINE / sizeof(float) };

/* All 0 for an absent operand, and past an operand's rank. */
typedef struct operand_strides {
    int64_t inputs[MOST_INPUTS][MOST_AXES];
    int64_t outputs[MOST_OUTPUTS][MOST_AXES];
} operand_strides;

/* Fails unless the operand is absent, or is float32 with a last axis that vectors can load. */
static inline bool read_rows(const singa_operand *operand, bool any_layout, int64_t *strides)
{
    if (!operand)
        return true;
    int last = operand->rank - 1;
    memcpy(strides, operand->strides, operand->rank * sizeof *strides);
    return any_layout ||
           (operand->dtype == SINGA_FLOAT32 && (strides[last] == 1 || operand->shape[last] == 1));
}

/* The same for a whole request. Bit k of `exempt` lets input k have any dtype and strides. */
static inline bool read_strides(const singa_request *request, unsigned exempt,
                                operand_strides *strides)
{
    for (int slot = 0; slot < request->input_count; slot++)
        if (!read_rows(request->inputs[slot], exempt >> slot & 1, strides->inputs[slot]))
            return false;
    for (int slot = 0; slot < request->output_count; slot++)
        if (!read_rows(request->outputs[slot], false, strides->outputs[slot]))
            return false;
    return true;
}

/* Adds an array of floats, on cache lines of its own, to a block. Returns where it starts. */
static inline int64_t reserve(int64_t *block_floats, int64_t floats)
{
    int64_t start = *block_floats;
    *block_floats += round_up(floats, LINE_FLOATS);
    return start;
}

static inline float *scratch_at(const singa_arguments *arguments, int64_t start)
{
    return (float *)present_address(arguments->scratch) + start;
}

static inline int64_t length_of(cpu_range range)
{
    return range.end - range.begin;
}

/* The first `count` of what remains of [first, end). */
static inline cpu_range range_from(int64_t first, int64_t count, int64_t end)
{
    return (cpu_range){first, smaller(first + count, end)};
}

/* Inline, since rows are often too short to pay for a call of memcpy. */
static inline void scale_row(float *to, const float *from, float factor, int64_t count)
{
    for (int64_t index = 0; index < count; index += LANES)
        vector_store_up_to(to + index, vector_load_up_to(from + index, count - index) * factor,
                           count - index);
}

/* to += factor * from */
static inline void add_row(float *to, const float *from, float factor, int64_t count)
{
    for (int64_t index = 0; index < count; index += LANES) {
        int64_t left = count - index;
        vector sum = vector_fma(vector_load_up_to(from + index, left), vector_splat(factor),
                                vector_load_up_to(to + index, left));
        vector_store_up_to(to + index, sum, left);
    }
}

static inline void clear_floats(float *floats, int64_t count)
{
    memset(floats, 0, count * sizeof(float));
}

#endif
