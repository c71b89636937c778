/* The ops that work along axes: reductions, scans, orders, indexing and softmax. */
#include "onnx/export/translate.h"

const char *write_axes(struct writer *writer, uint32_t axes)
{
    int64_t list[SINGA_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < SINGA_MAX_RANK; axis++)
        if (axes >> axis & 1)
            list[count++] = axis;
    return write_integers(writer, list, count);
}

/* Few runtimes compute in the narrow dtypes, and ONNX never does in bool. */
static const char *write_wide(struct writer *writer, const struct value *x)
{
    return write_as(writer, x, singa_dtype_arithmetic(x->dtype));
}

static const char *write_narrow(struct writer *writer, const struct step *step, const char *y)
{
    singa_dtype wide = singa_dtype_arithmetic(step->inputs[0]->dtype);
    return write_cast(writer, y, wide, step->outputs[0]->dtype);
}

const char *translate_reduce(struct writer *writer, const struct step *step)
{
    static const char *const types[] = {[SINGA_REDUCE_SUM] = "ReduceSum",
                                        [SINGA_REDUCE_PRODUCT] = "ReduceProd",
                                        [SINGA_REDUCE_MIN] = "ReduceMin",
                                        [SINGA_REDUCE_MAX] = "ReduceMax"};
    const singa_reduce_parameters *reduce = &step->parameters.reduce;
    const char *y = write_wide(writer, step->inputs[0]);
    if (reduce->axes)
        y = NODE(types[reduce->reduction], y, write_axes(writer, reduce->axes));
    return write_narrow(writer, step, y);
}

const char *translate_arg_reduce(struct writer *writer, const struct step *step)
{
    const singa_arg_reduce_parameters *reduce = &step->parameters.arg_reduce;
    const char *y = NODE(reduce->reduction == SINGA_REDUCE_MIN ? "ArgMin" : "ArgMax",
                         write_wide(writer, step->inputs[0]));
    add_integer(writer, "axis", reduce->axis);
    return y;
}

const char *translate_scan(struct writer *writer, const struct step *step)
{
    const singa_scan_parameters *scan = &step->parameters.scan;
    if (scan->reduction != SINGA_REDUCE_SUM)
        onnx_problem(&writer->problems, "a scan that is not a sum");
    const char *y = NODE("CumSum", write_wide(writer, step->inputs[0]),
                         write_number(writer, SINGA_INT64, scan->axis));
    add_integer(writer, "exclusive", scan->exclusive != 0);
    add_integer(writer, "reverse", scan->reverse != 0);
    return write_narrow(writer, step, y);
}

/* Returns the values. The positions are the node's next output. */
static const char *write_top_k(struct writer *writer, const struct step *step)
{
    const singa_sort_parameters *sort = &step->parameters.sort;
    const char *values = NODE("TopK", write_wide(writer, step->inputs[0]),
                              write_sizes(writer, &step->outputs[0]->sizes[sort->axis], 1));
    add_integer(writer, "axis", sort->axis);
    add_integer(writer, "largest", sort->descending != 0);
    return values;
}

const char *translate_sort(struct writer *writer, const struct step *step)
{
    const char *values = write_top_k(writer, step);
    step->outputs[1]->name = add_output(writer);
    return write_narrow(writer, step, values);
}

const char *translate_top_k(struct writer *writer, const struct step *step)
{
    write_top_k(writer, step);
    return add_output(writer);
}

const char *translate_gather(struct writer *writer, const struct step *step)
{
    const char *y = NODE("GatherElements", operand(step, 0), operand(step, 1));
    add_integer(writer, "axis", step->parameters.gather.axis);
    return y;
}

const char *translate_scatter(struct writer *writer, const struct step *step)
{
    const char *y = NODE("ScatterElements", operand(step, 0), operand(step, 1), operand(step, 2));
    add_integer(writer, "axis", step->parameters.scatter.axis);
    if (step->parameters.scatter.accumulate)
        add_text(writer, "reduction", "add");
    return y;
}

const char *translate_softmax(struct writer *writer, const struct step *step)
{
    const singa_softmax_parameters *softmax = &step->parameters.softmax;
    const char *y =
        NODE(softmax->logarithm ? "LogSoftmax" : "Softmax", write_wide(writer, step->inputs[0]));
    add_integer(writer, "axis", softmax->axis);
    return write_narrow(writer, step, y);
}
