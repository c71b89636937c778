/* A model's forward pass as a list of our ops, with sizes that may follow those of its input. */
#ifndef SINGA_MODEL_ONNX_EXPORT_TRACE_H
#define SINGA_MODEL_ONNX_EXPORT_TRACE_H

#include "support.h"

#include <singa/module.h>

/* ---- Sizes ---- */

/* Each term is a multiple of the input's sizes that its bits name. */
enum size_term { FIXED = 0, BATCH = 1, LENGTH = 2, BOTH = BATCH | LENGTH, TERM_COUNT };
struct size {
    int64_t terms[TERM_COUNT];
};

static inline bool size_varies(struct size size)
{
    return size.terms[BATCH] || size.terms[LENGTH] || size.terms[BOTH];
}

static inline bool size_is(struct size size, int64_t number)
{
    return !size_varies(size) && size.terms[FIXED] == number;
}

static inline bool sizes_equal(const struct size *first, const struct size *second, int count)
{
    for (int axis = 0; axis < count; axis++)
        for (int term = 0; term < TERM_COUNT; term++)
            if (first[axis].terms[term] != second[axis].terms[term])
                return false;
    return true;
}

/* ---- The trace ---- */

struct value {
    struct value *next;
    size_t number;
    singa_tensor *tensor;  /* once the trace is made, only of members and other given tensors */
    singa_member member;   /* if it is one */
    struct step *producer; /* NULL for those, and for the input */

    singa_dtype dtype;
    singa_shape shape; /* as it was traced */
    struct size sizes[SINGA_MAX_RANK];

    bool is_needed;
    const char *name; /* in the ONNX graph */
};

/* No op that can be exported has more. */
enum { MAX_STEP_INPUTS = SINGA_MAX_CONCAT_INPUTS, MAX_STEP_OUTPUTS = 3 };

/* Whatever the outputs' sizes already tell is left at zero. */
union step_parameters {
    singa_pointwise_parameters pointwise;
    singa_arg_reduce_parameters arg_reduce;
    singa_attention_parameters attention;
    singa_batch_norm_parameters batch_norm;
    singa_concat_parameters concat;
    singa_conv_parameters conv;
    singa_fill_parameters fill;
    singa_gather_parameters gather;
    singa_layer_norm_parameters layer_norm;
    singa_map_parameters map;
    singa_matmul_parameters matmul;
    singa_pool_parameters pool;
    singa_recurrent_parameters recurrent;
    singa_reduce_parameters reduce;
    singa_response_norm_parameters response_norm;
    singa_scan_parameters scan;
    singa_scatter_parameters scatter;
    singa_softmax_parameters softmax;
    singa_sort_parameters sort; /* of TOP_K too */
    singa_view_parameters view;
};

struct step {
    struct step *next;
    struct step *previous;
    singa_op op;
    union step_parameters parameters;
    struct value *inputs[MAX_STEP_INPUTS]; /* NULL where absent */
    struct value *outputs[MAX_STEP_OUTPUTS];
    bool overwrites;
    singa_dtype promoted; /* of MAP's operands */

    /* The start of a FILL or a SLICE: as it was traced, and as a size. A FILL's may be any number
     * unless it varies. */
    double traced_start;
    struct size start;
};

struct trace {
    struct value *input; /* the first of all values */
    struct value *output;
    struct step *first;
    struct step *last;
};

/* Follows an evaluation on an input of that shape, without computing it. All sizes come out fixed.
 * The trace is to be freed after an error too. */
void trace_model(singa_scope *scope, struct trace *trace, const singa_module *module,
                 singa_dtype dtype, singa_shape shape);
void trace_free(struct trace *trace);

/* Traces at several sizes of the batch, and of axis 1 if `any_length`, to learn what follows them.
 * Returns NULL, or what stands in the way; the trace's sizes then mean nothing. */
const char *trace_with_sizes(singa_scope *scope, struct trace *trace, const singa_module *module,
                             singa_dtype dtype, bool any_length);

/* The step that made the value, if it is of that op. Takes NULL. */
static inline const struct step *made_by(const struct value *value, singa_op op)
{
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

static inline bool same_sizes(const struct value *first, const struct value *second)
{
    return first->shape.rank == second->shape.rank &&
           sizes_equal(first->sizes, second->sizes, first->shape.rank);
}

#endif
