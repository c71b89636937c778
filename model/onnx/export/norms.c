/* Batch, layer, RMS and local response norms. */
#include "onnx/export/translate.h"

enum { X, WEIGHT, BIAS };

const char *translate_batch_norm(struct writer *writer, const struct step *step)
{
    const singa_batch_norm_parameters *norm = &step->parameters.batch_norm;
    if (!norm->frozen)
        onnx_problem(&writer->problems, "batch_norm with the batch's own statistics");
    singa_dtype wide = step->inputs[WEIGHT]->dtype;
    const char *y = NODE("BatchNormalization", write_as(writer, step->inputs[X], wide),
                         operand(step, WEIGHT), operand(step, BIAS),
                         operand(step, SINGA_INPUT_MEAN), operand(step, SINGA_INPUT_VARIANCE));
    add_real(writer, "epsilon", norm->epsilon);
    y = write_cast(writer, y, wide, step->outputs[0]->dtype);
    return write_epilogue(writer, step, norm->activation, y);
}

/* ---- Layer and RMS norm ---- */

static bool is_zeros(const struct value *value)
{
    const struct step *fill = made_by(behind(value, SINGA_OP_RESHAPE), SINGA_OP_FILL);
    return fill && fill->traced_start == 0 && !size_varies(fill->start) &&
           fill->parameters.fill.step == 0;
}

static const char *write_rms_norm(struct writer *writer, const struct step *step, const char *x)
{
    const char *epsilon =
        write_number(writer, step->inputs[WEIGHT]->dtype, step->parameters.layer_norm.epsilon);
    const char *square = NODE("ReduceMean", NODE("Mul", x, x), INTEGERS(-1));
    const char *y = NODE("Div", x, NODE("Sqrt", NODE("Add", square, epsilon)));
    y = NODE("Mul", y, operand(step, WEIGHT));
    return is_zeros(step->inputs[BIAS]) ? y : NODE("Add", y, operand(step, BIAS));
}

const char *write_layer_norm(struct writer *writer, const struct step *step, const char *x)
{
    singa_dtype dtype = step->outputs[0]->dtype;
    singa_dtype wide = step->inputs[WEIGHT]->dtype;
    x = write_cast(writer, x, dtype, wide);
    if (step->parameters.layer_norm.rms)
        return write_cast(writer, write_rms_norm(writer, step, x), wide, dtype);
    const char *y = NODE("LayerNormalization", x, operand(step, WEIGHT), operand(step, BIAS));
    add_real(writer, "epsilon", step->parameters.layer_norm.epsilon);
    return write_cast(writer, y, wide, dtype);
}

const char *translate_layer_norm(struct writer *writer, const struct step *step)
{
    return write_layer_norm(writer, step, operand(step, X));
}

/* ---- Local response norm ---- */

/* The channels become the rows of one image, which an average pool slides down. */
static const char *write_pooled_norm(struct writer *writer, const struct step *step)
{
    const singa_response_norm_parameters *norm = &step->parameters.response_norm;
    const struct value *x = step->inputs[X];
    const char *squares = NODE("Reshape", NODE("Mul", x->name, x->name), INTEGERS(0, 0, -1));
    const char *means = NODE("AveragePool", NODE("Unsqueeze", squares, INTEGERS(1)));
    add_integers(writer, "kernel_shape", (const int64_t[]){norm->size, 1}, 2);
    add_integers(writer, "pads", (const int64_t[]){norm->size / 2, 0, (norm->size - 1) / 2, 0}, 4);
    add_integer(writer, "count_include_pad", 1);
    means = NODE("Reshape", means, write_sizes(writer, x->sizes, x->shape.rank));
    const char *base = NODE("Add", NODE("Mul", means, write_number(writer, x->dtype, norm->alpha)),
                            write_number(writer, x->dtype, norm->k));
    return NODE("Div", x->name, NODE("Pow", base, write_number(writer, x->dtype, norm->beta)));
}

/* LRN centres an even window on the other side, and ONNX Runtime's asks for all of this. */
const char *translate_response_norm(struct writer *writer, const struct step *step)
{
    const singa_response_norm_parameters *norm = &step->parameters.response_norm;
    if (norm->size % 2 == 0 || step->inputs[X]->shape.rank != 4 || norm->alpha <= 0 ||
        norm->beta <= 0)
        return write_pooled_norm(writer, step);
    const char *y = NODE("LRN", operand(step, X));
    add_integer(writer, "size", norm->size);
    add_real(writer, "alpha", norm->alpha);
    add_real(writer, "beta", norm->beta);
    add_real(writer, "bias", norm->k);
    return y;
}
