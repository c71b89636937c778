/* Decides which reductions, scans and sorts go to CUB. Calls no library. */
#include "line.h"

static bool is_one_line(const singa_operand *layout, int axis)
{
    return layout->shape[axis] == element_count(layout) && layout->strides[axis] == 1;
}

static const char *describe_reduce(const singa_request *request, line *described, staging *staged)
{
    const singa_reduce_parameters *parameters = request->parameters;
    singa_dtype dtype = described->call.dtype;
    view y = output_view(request, 0);
    if (element_count(&y.layout) != 1 || !is_dense(request->inputs[0]))
        return "it reduces only the whole of an array without gaps";
    if (!singa_dtype_is_float(dtype) && dtype != SINGA_INT64)
        return "it reduces only floats and int64";
    described->call.reduction = parameters->reduction;
    if (is_narrow(dtype)) {
        singa_operand unrounded = y.layout;
        unrounded.dtype = SINGA_FLOAT32;
        described->y = stage_output(staged, y, unrounded).place;
    }
    return NULL;
}

static const char *describe_scan(const singa_request *request, line *described, staging *staged)
{
    const singa_scan_parameters *parameters = request->parameters;
    view y = output_view(request, 0);
    if (y.layout.dtype != SINGA_INT64)
        return "it scans only into int64, since its sums of floats vary from run to run";
    if (parameters->reverse || !is_one_line(request->inputs[0], parameters->axis) ||
        !is_one_line(&y.layout, parameters->axis))
        return "it scans only one line of adjacent elements, forwards";
    described->call.reduction = parameters->reduction;
    described->call.exclusive = parameters->exclusive;
    if (described->call.dtype != SINGA_INT64) {
        stage_copy(staged, input_view(request, 0), y);
        described->call.dtype = SINGA_INT64;
        described->x = y.place;
    }
    return NULL;
}

static const char *describe_sort(const singa_request *request, line *described)
{
    const singa_sort_parameters *parameters = request->parameters;
    if (!is_one_line(request->inputs[0], parameters->axis) ||
        !is_one_line(request->outputs[0], parameters->axis) ||
        !is_one_line(request->outputs[1], parameters->axis))
        return "it sorts only one line of adjacent elements";
    described->call.descending = parameters->descending;
    described->positions = output_view(request, 1).place;
    return NULL;
}

const char *describe_line(const singa_request *request, line *described, staging *staged)
{
    view x = input_view(request, 0);
    int64_t count = element_count(&x.layout);
    if (count < SHORTEST_LINE || count > INT32_MAX)
        return "it takes from 2^14 to 2^31 - 1 elements";
    if (singa_dtype_size(x.layout.dtype) == 0)
        return "the dtype is unknown";
    *staged = (staging){0};
    *described = (line){.call = {.op = request->op, .dtype = x.layout.dtype, .count = count},
                        .x = x.place,
                        .y = output_view(request, 0).place};
    if (request->op == SINGA_OP_SORT)
        return describe_sort(request, described);
    const char *refusal = request->op == SINGA_OP_SCAN
                              ? describe_scan(request, described, staged)
                              : describe_reduce(request, described, staged);
    if (!refusal && (unsigned)described->call.reduction > SINGA_REDUCE_MAX)
        return "the reduction is unknown";
    return refusal;
}
