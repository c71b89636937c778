/* Matrix products and attention. */
#include "onnx/export/translate.h"

#include <math.h>

/* ONNX broadcasts a bias or a mask by itself. */
static const char *unexpanded(const struct step *step, int slot)
{
    return step->inputs[slot] ? behind(step->inputs[slot], SINGA_OP_EXPAND)->name : "";
}

const char *write_product(struct writer *writer, const struct step *step, const char *x)
{
    const char *y = NODE("MatMul", x, operand(step, 1));
    return step->inputs[SINGA_INPUT_BIAS] ? NODE("Add", y, unexpanded(step, SINGA_INPUT_BIAS)) : y;
}

static const char *write_gemm(struct writer *writer, const struct step *step)
{
    const struct step *permute = made_by(step->inputs[1], SINGA_OP_PERMUTE);
    bool is_transposed = permute && permute->parameters.view.order.axes[0] == 1;
    const char *y =
        NODE("Gemm", operand(step, 0), is_transposed ? operand(permute, 0) : operand(step, 1),
             unexpanded(step, SINGA_INPUT_BIAS));
    add_integer(writer, "transB", is_transposed);
    return y;
}

const char *translate_matmul(struct writer *writer, const struct step *step)
{
    const char *y = step->outputs[0]->shape.rank == 2
                        ? write_gemm(writer, step)
                        : write_product(writer, step, operand(step, 0));
    return write_epilogue(writer, step, step->parameters.matmul.activation, y);
}

/* ---- Attention ---- */

enum { QUERY, KEY, VALUE };
enum { POSITION_AXIS = 2 };

/* Minus infinity where a query must not see a key, and 0 elsewhere. */
static const char *write_causal_mask(struct writer *writer, const struct step *step)
{
    const struct size sizes[] = {step->inputs[QUERY]->sizes[POSITION_AXIS],
                                 step->inputs[KEY]->sizes[POSITION_AXIS]};
    const char *hidden =
        write_filled(writer, step->outputs[0]->dtype, write_sizes(writer, sizes, 2), -INFINITY);
    double first_hidden = (double)step->parameters.attention.diagonal + 1;
    return NODE("Trilu", hidden, write_number(writer, SINGA_INT64, first_hidden));
}

/* Softmax would give NaN to a query that sees no key. */
static const char *write_guarded_softmax(struct writer *writer, singa_dtype dtype,
                                         const char *scores)
{
    const char *zero = write_number(writer, dtype, 0);
    const char *is_blind = NODE("Equal", NODE("ReduceMax", scores, INTEGERS(-1)),
                                write_number(writer, dtype, -INFINITY));
    return NODE("Where", is_blind, zero, NODE("Softmax", NODE("Where", is_blind, zero, scores)));
}

const char *translate_attention(struct writer *writer, const struct step *step)
{
    const singa_attention_parameters *attention = &step->parameters.attention;
    singa_dtype dtype = step->outputs[0]->dtype;
    const char *keys = NODE("Transpose", operand(step, KEY));
    add_integers(writer, "perm", (const int64_t[]){0, 1, 3, 2}, 4);
    const char *scores = NODE("Mul", NODE("MatMul", operand(step, QUERY), keys),
                              write_number(writer, dtype, attention->scale));
    if (step->inputs[SINGA_INPUT_MASK])
        scores = NODE("Add", scores, unexpanded(step, SINGA_INPUT_MASK));
    if (attention->causal)
        scores = NODE("Add", scores, write_causal_mask(writer, step));
    bool may_be_blind = step->inputs[SINGA_INPUT_MASK] || attention->diagonal < 0;
    const char *weights =
        may_be_blind ? write_guarded_softmax(writer, dtype, scores) : NODE("Softmax", scores);
    return NODE("MatMul", weights, operand(step, VALUE));
}
