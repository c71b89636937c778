/* Functions that we compose of several ops, and that other runtimes expect as one node. A missed
 * idiom costs only speed: its ops are then translated one by one. */
#include "onnx/export/translate.h"

#include <stdlib.h>
#include <string.h>

/* ---- Activations ---- */

/* In a pattern, x and w stand for any tensors, a for any number, and a function for its MAP. */
struct match {
    const char *rest; /* of the pattern */
    const struct value *x;
    const struct value *w;
    double a;
};

#define HARD_SIGMOID "where(le(x,-3),0,where(le(3,x),1,div(add(x,3),6)))"

static const struct activation {
    const char *type;
    const char *pattern;
    bool has_alpha;
    double alpha; /* unless the pattern gives it */
} activations[] = {
    {.type = "LeakyRelu", "where(lt(0,x),x,mul(x,a))", true},
    {.type = "PRelu", "where(lt(0,x),x,mul(where(lt(0,x),0,x),w))"},
    {.type = "Elu", "where(lt(0,x),x,mul(expm1(where(lt(0,x),0,x)),a))", true},
    {.type = "HardSigmoid", HARD_SIGMOID, true, 1.0 / 6},
    {.type = "HardSwish", "mul(x," HARD_SIGMOID ")"},
    {.type = "Softplus", "where(lt(20,x),x,log1p(exp(where(lt(20,x),0,x))))"},
    {.type = "Softsign", "div(x,add(abs(x),1))"},
};

static bool match_leaf(struct match *match, const char *word, const struct value *value)
{
    if (*word == 'x' || *word == 'w') {
        const struct value **bound = *word == 'x' ? &match->x : &match->w;
        if (!*bound)
            *bound = value;
        return *bound == value && value->dtype == SINGA_FLOAT32;
    }
    if (*word == 'a')
        return is_number(value, &match->a);
    double number;
    return is_number(value, &number) && number == (double)strtol(word, NULL, 10);
}

static bool match_value(struct match *match, const struct value *value)
{
    const char *word = match->rest;
    size_t length = strcspn(word, "(,)");
    match->rest += length;
    if (*match->rest != '(')
        return match_leaf(match, word, value);
    const struct step *map = made_by(value, SINGA_OP_MAP);
    const char *name = map ? singa_function_name(map->parameters.map.function) : "";
    if (!map || strlen(name) != length || strncmp(name, word, length) != 0)
        return false;
    for (int slot = 0; *match->rest++ != ')'; slot++)
        if (!match_value(match, map->inputs[slot]))
            return false;
    return true;
}

static const char *write_activation(struct writer *writer, const struct value *y)
{
    for (const struct activation *row = activations; row < activations + COUNT_OF(activations);
         row++) {
        struct match match = {.rest = row->pattern, .a = row->alpha};
        if (!match_value(&match, y) || !match.x || !same_sizes(match.x, y))
            continue;
        const char *name = NODE(row->type, match.x->name, match.w ? match.w->name : "");
        if (row->has_alpha)
            add_real(writer, "alpha", match.a);
        return name;
    }
    return NULL;
}

/* ---- A sum over its number of terms ---- */

static const char *write_mean(struct writer *writer, const struct step *step)
{
    const struct value *sum = behind(step->inputs[0], SINGA_OP_RESHAPE);
    const struct step *reduce = made_by(sum, SINGA_OP_REDUCE);
    double divisor;
    if (step->parameters.map.function != SINGA_FN_DIV || !reduce || sum->dtype != SINGA_FLOAT32 ||
        reduce->parameters.reduce.reduction != SINGA_REDUCE_SUM ||
        !is_number(step->inputs[1], &divisor))
        return NULL;
    const struct value *x = reduce->inputs[0];
    uint32_t axes = reduce->parameters.reduce.axes;
    double terms = 1;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!(axes >> axis & 1))
            continue;
        if (size_varies(x->sizes[axis]))
            return NULL;
        terms *= (double)x->shape.sizes[axis];
    }
    if (axes == 0 || terms != divisor)
        return NULL;
    uint32_t after_channels = ((1U << x->shape.rank) - 1) & ~3U;
    const char *mean = axes == after_channels
                           ? NODE("GlobalAveragePool", x->name)
                           : NODE("ReduceMean", x->name, write_axes(writer, axes));
    return write_reshape(writer, mean, sum, step->outputs[0]);
}

/* ---- A gather of whole slices ---- */

/* The index before it was expanded, if it changes only along the gather's axis; or NULL. */
static const struct value *slice_index(const struct step *gather)
{
    const struct value *full = gather->inputs[1];
    const struct value *index = behind(full, SINGA_OP_EXPAND);
    int axis = gather->parameters.gather.axis;
    int own_axis = axis - (full->shape.rank - index->shape.rank);
    if (own_axis < 0 || !sizes_equal(&index->sizes[own_axis], &full->sizes[axis], 1))
        return NULL;
    for (int other = 0; other < index->shape.rank; other++)
        if (other != own_axis && !size_is(index->sizes[other], 1))
            return NULL;
    return behind(index, SINGA_OP_RESHAPE);
}

static const char *write_slice_gather(struct writer *writer, const struct step *step)
{
    const struct value *index = slice_index(step);
    if (!index)
        return NULL;
    const char *vector =
        index->shape.rank == 1 ? index->name : NODE("Reshape", index->name, INTEGERS(-1));
    const char *y = NODE("Gather", operand(step, 0), vector);
    add_integer(writer, "axis", step->parameters.gather.axis);
    return y;
}

/* ---- Leading axes that were merged into rows for one op, and are parted again in y ---- */

/* What the rows were reshaped from, if it has y's leading axes; or NULL. */
static const struct value *unmerged(const struct value *rows, const struct value *y)
{
    for (; made_by(rows, SINGA_OP_RESHAPE); rows = rows->producer->inputs[0]) {
        const struct value *x = rows->producer->inputs[0];
        if (x->shape.rank == y->shape.rank && sizes_equal(x->sizes, y->sizes, y->shape.rank - 1))
            return x;
    }
    return NULL;
}

static bool is_plain_linear(const struct step *matmul)
{
    const struct value *bias = behind(matmul->inputs[SINGA_INPUT_BIAS], SINGA_OP_EXPAND);
    return matmul->parameters.matmul.activation == SINGA_FN_NONE &&
           !matmul->inputs[SINGA_INPUT_RESIDUAL] && !matmul->inputs[SINGA_INPUT_GATE] &&
           (!bias || bias->shape.rank < 2);
}

static const char *write_lookup(struct writer *writer, const struct step *gather,
                                const struct value *y)
{
    const struct value *index = gather->parameters.gather.axis == 0 ? slice_index(gather) : NULL;
    if (!index || index->shape.rank != y->shape.rank - 1 ||
        !sizes_equal(index->sizes, y->sizes, index->shape.rank))
        return NULL;
    return NODE("Gather", operand(gather, 0), index->name);
}

static const char *write_unmerged(struct writer *writer, const struct value *rows,
                                  const struct value *y)
{
    const struct step *step = rows->producer;
    if (!step || !step->inputs[0] || rows->shape.rank != 2 || y->shape.rank < 2 ||
        !sizes_equal(&rows->sizes[1], &y->sizes[y->shape.rank - 1], 1))
        return NULL;
    if (step->op == SINGA_OP_GATHER)
        return write_lookup(writer, step, y);
    const struct value *x = unmerged(step->inputs[0], y);
    if (x && step->op == SINGA_OP_LAYER_NORM)
        return write_layer_norm(writer, step, x->name);
    if (x && step->op == SINGA_OP_MATMUL && is_plain_linear(step))
        return write_product(writer, step, x->name);
    return NULL;
}

const char *translate_idiom(struct writer *writer, const struct step *step)
{
    const struct value *y = step->outputs[0];
    if (step->op == SINGA_OP_GATHER)
        return write_slice_gather(writer, step);
    if (step->op == SINGA_OP_RESHAPE)
        return write_unmerged(writer, step->inputs[0], y);
    if (step->op != SINGA_OP_MAP || y->dtype != SINGA_FLOAT32)
        return NULL;
    const char *activation = write_activation(writer, y);
    return activation ? activation : write_mean(writer, step);
}
