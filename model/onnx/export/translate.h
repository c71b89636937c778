/* From a trace's steps to ONNX's nodes. A translation may look behind its inputs for a better form:
 * the nodes that it leaves unread are dropped at the end. */
#ifndef SINGA_MODEL_ONNX_EXPORT_TRANSLATE_H
#define SINGA_MODEL_ONNX_EXPORT_TRANSLATE_H

#include "onnx/export/trace.h"
#include "onnx/export/writer.h"

/* 18 is the first in which all reductions take their axes alike. */
enum { EXPORT_OPSET = 18, EXPORT_IR_VERSION = 8 };
#define EXPORT_INPUT "input"
#define EXPORT_OUTPUT "output"

/* ---- translate.c ---- */

/* Names every value that the output needs, or adds to the writer's problems. */
void translate_trace(struct writer *writer, struct trace *trace);

/* The value in that dtype. */
const char *write_as(struct writer *writer, const struct value *value, singa_dtype dtype);
/* An int64 vector of the sizes, and one size as a scalar of that dtype. */
const char *write_sizes(struct writer *writer, const struct size *sizes, int count);
const char *write_size_as(struct writer *writer, struct size size, singa_dtype dtype);

/* "" for an operand that is absent. */
static inline const char *operand(const struct step *step, int slot)
{
    return step->inputs[slot] ? step->inputs[slot]->name : "";
}

/* What the value was before a run of views of that op. Takes NULL. */
static inline const struct value *behind(const struct value *value, singa_op op)
{
    while (made_by(value, op))
        value = value->producer->inputs[0];
    return value;
}

/* Whether the value is a float32 scalar that is known now, and which. */
static inline bool is_number(const struct value *value, double *number)
{
    const struct step *fill = made_by(value, SINGA_OP_FILL);
    *number = fill ? fill->traced_start : 0;
    return fill && value->shape.rank == 0 && value->dtype == SINGA_FLOAT32 &&
           !size_varies(fill->start);
}

/* ---- The families. Each returns the name of its first output, and names any others itself ---- */

typedef const char *translation(struct writer *writer, const struct step *step);

/* axes.c */
translation translate_reduce, translate_arg_reduce, translate_scan, translate_sort, translate_top_k;
translation translate_gather, translate_scatter, translate_softmax;
/* A vector of the axes whose bits are set. */
const char *write_axes(struct writer *writer, uint32_t axes);

/* functions.c */
translation translate_map, translate_pointwise;
/* Applies the step's residual, activation and gate to y. */
const char *write_epilogue(struct writer *writer, const struct step *step,
                           singa_function activation, const char *y);

/* idioms.c: NULL unless the step ends several for which ONNX has one form. */
translation translate_idiom;

/* norms.c */
translation translate_batch_norm, translate_layer_norm, translate_response_norm;
/* The step's norm, of any x whose last axis is the rows'. */
const char *write_layer_norm(struct writer *writer, const struct step *step, const char *x);

/* products.c */
translation translate_matmul, translate_attention;
/* The step's product and bias, with any x in place of its first operand. */
const char *write_product(struct writer *writer, const struct step *step, const char *x);

/* recurrent.c */
translation translate_recurrent;

/* views.c */
translation translate_copy, translate_fill, translate_reshape, translate_permute, translate_slice;
translation translate_expand, translate_concat;
/* A FILL's first value. */
const char *write_start(struct writer *writer, const struct step *fill, singa_dtype dtype);
/* x has the sizes of `from`. */
const char *write_reshape(struct writer *writer, const char *x, const struct value *from,
                          const struct value *to);

/* windows.c */
translation translate_conv, translate_transposed_conv, translate_pool;

#endif
