/* The table of translations, the walk over a trace, and sizes as the graph computes them. */
#include "onnx/export/translate.h"

#include <inttypes.h>
#include <string.h>

static translation *const translations[] = {
    [SINGA_OP_COPY] = translate_copy,
    [SINGA_OP_FILL] = translate_fill,
    [SINGA_OP_POINTWISE] = translate_pointwise,
    [SINGA_OP_REDUCE] = translate_reduce,
    [SINGA_OP_ARG_REDUCE] = translate_arg_reduce,
    [SINGA_OP_MATMUL] = translate_matmul,
    [SINGA_OP_GATHER] = translate_gather,
    [SINGA_OP_SCATTER] = translate_scatter,
    [SINGA_OP_SCAN] = translate_scan,
    [SINGA_OP_SORT] = translate_sort,

    [SINGA_OP_CONV] = translate_conv,
    [SINGA_OP_CONV_INPUT_GRADIENT] = translate_transposed_conv,
    [SINGA_OP_POOL] = translate_pool,
    [SINGA_OP_BATCH_NORM] = translate_batch_norm,
    [SINGA_OP_SOFTMAX] = translate_softmax,
    [SINGA_OP_LAYER_NORM] = translate_layer_norm,
    [SINGA_OP_ATTENTION] = translate_attention,
    [SINGA_OP_RECURRENT] = translate_recurrent,
    [SINGA_OP_RESPONSE_NORM] = translate_response_norm,
    [SINGA_OP_TOP_K] = translate_top_k,

    [SINGA_OP_MAP] = translate_map,
    [SINGA_OP_RESHAPE] = translate_reshape,
    [SINGA_OP_PERMUTE] = translate_permute,
    [SINGA_OP_SLICE] = translate_slice,
    [SINGA_OP_EXPAND] = translate_expand,
    [SINGA_OP_CONCAT] = translate_concat,
};

/* ---- Sizes ---- */

static const char *write_input_size(struct writer *writer, int axis)
{
    const char *key = writer_format(writer, "axis %d", axis);
    if (writer_recall(writer, key))
        return writer_recall(writer, key);
    const char *name = NODE("Shape", EXPORT_INPUT);
    add_integer(writer, "start", axis);
    add_integer(writer, "end", axis + 1);
    return writer_remember(writer, key, name);
}

static const char *write_term(struct writer *writer, int term, int64_t factor)
{
    if (term == FIXED)
        return INTEGERS(factor);
    const char *name = write_input_size(writer, term & BATCH ? 0 : 1);
    if (term == BOTH)
        name = NODE("Mul", name, write_input_size(writer, 1));
    return factor == 1 ? name : NODE("Mul", name, INTEGERS(factor));
}

/* As a vector of one. */
static const char *write_size(struct writer *writer, struct size size)
{
    const char *sum = NULL;
    for (int term = 0; term < TERM_COUNT; term++) {
        if (size.terms[term] == 0)
            continue;
        const char *name = write_term(writer, term, size.terms[term]);
        sum = sum ? NODE("Add", sum, name) : name;
    }
    return sum ? sum : INTEGERS(0);
}

const char *write_sizes(struct writer *writer, const struct size *sizes, int count)
{
    int64_t numbers[SINGA_MAX_RANK] = {0};
    bool varies = false;
    for (int axis = 0; axis < count; axis++) {
        numbers[axis] = sizes[axis].terms[FIXED];
        varies = varies || size_varies(sizes[axis]);
    }
    if (!varies)
        return write_integers(writer, numbers, count);
    const char *parts[SINGA_MAX_RANK + 1] = {0};
    for (int axis = 0; axis < count; axis++)
        parts[axis] = write_size(writer, sizes[axis]);
    if (count == 1)
        return parts[0];
    const char *name = write_node(writer, "Concat", parts);
    add_integer(writer, "axis", 0);
    return name;
}

const char *write_size_as(struct writer *writer, struct size size, singa_dtype dtype)
{
    if (!size_varies(size))
        return write_number(writer, dtype, (double)size.terms[FIXED]);
    const char *scalar = NODE("Squeeze", write_size(writer, size), INTEGERS(0));
    return write_cast(writer, scalar, SINGA_INT64, dtype);
}

/* ---- Values ---- */

/* A singa_scalar is a float32 only in name: it keeps its full value in any dtype. */
const char *write_as(struct writer *writer, const struct value *value, singa_dtype dtype)
{
    const struct step *fill = made_by(value, SINGA_OP_FILL);
    if (!fill || value->shape.rank > 0 || value->dtype != SINGA_FLOAT32)
        return write_cast(writer, value->name, value->dtype, dtype);
    return write_start(writer, fill, dtype);
}

static const char *write_given(struct writer *writer, const struct value *value)
{
    const char *name = value->member.role == SINGA_CONSTANT ? NULL : value->member.name;
    if (name && (strcmp(name, EXPORT_INPUT) == 0 || strcmp(name, EXPORT_OUTPUT) == 0))
        name = writer_format(writer, "/%s", name);
    return write_tensor(writer, name, value->tensor);
}

/* ---- The walk ---- */

static bool is_needed(const struct step *step)
{
    for (int slot = 0; slot < MAX_STEP_OUTPUTS; slot++)
        if (step->outputs[slot] && step->outputs[slot]->is_needed)
            return true;
    return false;
}

/* A write in place may reach the output through any view, so it always counts. */
static void mark_needed(struct writer *writer, struct trace *trace)
{
    trace->output->is_needed = true;
    for (const struct step *step = trace->last; step; step = step->previous) {
        if (step->overwrites)
            onnx_problem(&writer->problems, "writing in place (%s)", singa_op_name(step->op));
        for (int slot = 0; is_needed(step) && slot < MAX_STEP_INPUTS; slot++)
            if (step->inputs[slot])
                step->inputs[slot]->is_needed = true;
    }
}

static void translate_step(struct writer *writer, const struct step *step)
{
    translation *translate =
        (size_t)step->op < COUNT_OF(translations) ? translations[step->op] : NULL;
    if (!translate) {
        onnx_problem(&writer->problems, "the op %s", singa_op_name(step->op));
        return;
    }
    const char *idiom = translate_idiom(writer, step);
    step->outputs[0]->name = idiom ? idiom : translate(writer, step);
}

void translate_trace(struct writer *writer, struct trace *trace)
{
    mark_needed(writer, trace);
    trace->input->name = EXPORT_INPUT;
    for (struct value *value = trace->input->next; value; value = value->next)
        value->name = value->tensor && value->is_needed ? write_given(writer, value) : "";
    for (const struct step *step = trace->first; step; step = step->next)
        if (is_needed(step) && !step->overwrites)
            translate_step(writer, step);
}
