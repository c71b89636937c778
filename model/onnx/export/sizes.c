/* Learns how a trace's sizes follow the input's. Two small batches, each at two small lengths, give
 * every size a formula, and one more trace, far from those, tests it. */
#include "onnx/export/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A size of 1 would broadcast. The far batch is a prime, so that no rounding goes unseen. */
enum { NEAR = 2, FAR_BATCH = 1031 };

/* The near traces are numbered as the terms are: a bit adds 1 to that size. */
enum { FAR = TERM_COUNT, TRACE_COUNT };

struct fitting {
    singa_scope *scope;
    int near_count;
    int64_t far_length;
    struct trace traces[TRACE_COUNT];
};

/* Without `any_length`, the traces that would lengthen the input stand for those that do not. */
static const struct trace *trace_at(const struct fitting *fitting, int index)
{
    return &fitting->traces[index == FAR ? FAR : index % fitting->near_count];
}

/* ---- Formulas ---- */

/* Past this, the formula's products could leave the whole numbers that a double holds. */
static const double largest_size = 0x1p48;

static bool fit(const struct fitting *fitting, const double seen[TRACE_COUNT], struct size *size)
{
    for (int index = 0; index < TRACE_COUNT; index++)
        if (seen[index] != trunc(seen[index]) || fabs(seen[index]) > largest_size)
            return false;
    double both = seen[BOTH] - seen[BATCH] - seen[LENGTH] + seen[FIXED];
    double batch = seen[BATCH] - seen[FIXED] - NEAR * both;
    double length = seen[LENGTH] - seen[FIXED] - NEAR * both;
    double fixed = seen[FIXED] - NEAR * (batch + length + NEAR * both);
    *size = (struct size){{(int64_t)fixed, (int64_t)batch, (int64_t)length, (int64_t)both}};
    return seen[FAR] ==
           fixed + batch * FAR_BATCH + (length + both * FAR_BATCH) * (double)fitting->far_length;
}

/* ---- Comparing ---- */

static bool same_bytes(const void *first, const void *second, size_t bytes)
{
    return memcmp(first, second, bytes) == 0;
}

static bool same_operands(struct value *const *first, struct value *const *second, int count)
{
    for (int slot = 0; slot < count; slot++)
        if (!first[slot] != !second[slot] ||
            (first[slot] && first[slot]->number != second[slot]->number))
            return false;
    return true;
}

static bool same_steps(const struct trace *first, const struct trace *second)
{
    const struct step *a = first->first;
    const struct step *b = second->first;
    for (; a && b; a = a->next, b = b->next)
        if (a->op != b->op || !same_bytes(&a->parameters, &b->parameters, sizeof a->parameters) ||
            !same_operands(a->inputs, b->inputs, MAX_STEP_INPUTS) ||
            !same_operands(a->outputs, b->outputs, MAX_STEP_OUTPUTS))
            return false;
    return !a && !b && same_operands(&first->output, &second->output, 1);
}

/* For the tensors that a layer makes from host memory. */
static bool same_contents(singa_scope *scope, const struct value *first, const struct value *second)
{
    if (first->tensor == second->tensor)
        return true;
    if (!same_shape(first->shape, second->shape))
        return false;
    size_t bytes = singa_tensor_count(first->tensor) * singa_dtype_size(first->dtype);
    char *data = allocate(scope, bytes, 2);
    bool same = data && singa_read(scope, first->tensor, data, bytes) == SINGA_OK &&
                singa_read(scope, second->tensor, data + bytes, bytes) == SINGA_OK &&
                same_bytes(data, data + bytes, bytes);
    free(data);
    return same;
}

/* ---- Fitting traces that have the same steps, and so the same values ---- */

static const char *fit_value(const struct fitting *fitting, struct value *const *values)
{
    struct value *value = values[0];
    for (int index = 1; index < TRACE_COUNT; index++) {
        if (values[index]->dtype != value->dtype || values[index]->shape.rank != value->shape.rank)
            return "a tensor whose dtype or rank depends on";
        if (!same_contents(fitting->scope, value, values[index]))
            return "data from the host that depends on";
    }
    for (int axis = 0; axis < value->shape.rank; axis++) {
        double seen[TRACE_COUNT];
        for (int index = 0; index < TRACE_COUNT; index++)
            seen[index] = (double)values[index]->shape.sizes[axis];
        if (!fit(fitting, seen, &value->sizes[axis]))
            return "a size that is not linear in";
    }
    return NULL;
}

static const char *fit_values(const struct fitting *fitting)
{
    struct value *values[TRACE_COUNT];
    for (int index = 0; index < TRACE_COUNT; index++)
        values[index] = trace_at(fitting, index)->input;
    const char *obstacle = NULL;
    while (values[0] && !obstacle) {
        obstacle = fit_value(fitting, values);
        for (int index = 0; index < TRACE_COUNT; index++)
            values[index] = values[index]->next;
    }
    return obstacle;
}

static const char *fit_starts(const struct fitting *fitting)
{
    struct step *steps[TRACE_COUNT];
    for (int index = 0; index < TRACE_COUNT; index++)
        steps[index] = trace_at(fitting, index)->first;
    while (steps[0]) {
        struct step *step = steps[0];
        double seen[TRACE_COUNT];
        bool varies = false;
        for (int index = 0; index < TRACE_COUNT; index++) {
            seen[index] = steps[index]->traced_start;
            varies = varies || !same_bytes(&seen[index], &seen[0], sizeof seen[0]);
            steps[index] = steps[index]->next;
        }
        if (varies && !fit(fitting, seen, &step->start))
            return "a number that is not linear in";
    }
    return NULL;
}

static const char *fit_traces(const struct fitting *fitting)
{
    for (int index = 1; index < TRACE_COUNT; index++)
        if (!same_steps(&fitting->traces[0], trace_at(fitting, index)))
            return "ops or settings that depend on";
    const char *obstacle = fit_values(fitting);
    return obstacle ? obstacle : fit_starts(fitting);
}

/* ---- Tracing ---- */

static singa_shape input_at(int index, singa_shape sample, bool any_length)
{
    singa_shape shape = SINGA_SHAPE(index == FAR ? FAR_BATCH : NEAR + !!(index & BATCH));
    for (int axis = 0; axis < sample.rank; axis++)
        shape.sizes[shape.rank++] = sample.sizes[axis];
    if (any_length && index != FAR)
        shape.sizes[1] = NEAR + !!(index & LENGTH);
    return shape;
}

const char *trace_with_sizes(singa_scope *scope, struct trace *trace, const singa_module *module,
                             singa_dtype dtype, bool any_length)
{
    singa_shape sample = singa_module_get_info(module, &SINGA_MODULE_INFO_DEFAULTS)->input_shape;
    if (any_length && sample.sizes[0] <= NEAR + 1)
        return "too few tokens to tell what depends on";
    struct fitting fitting = {.scope = scope,
                              .near_count = any_length ? TERM_COUNT : LENGTH,
                              .far_length = sample.sizes[0]};
    for (int index = 0; index < TRACE_COUNT && !failed(scope); index++) {
        if (index >= fitting.near_count && index != FAR)
            continue;
        singa_shape shape = input_at(index, sample, any_length);
        trace_model(scope, &fitting.traces[index], module, dtype, shape);
        singa_fail_context(scope, "tracing an input of %s %s", singa_dtype_name(dtype),
                           singa_format_shape(shape).text);
    }
    const char *obstacle = failed(scope) ? NULL : fit_traces(&fitting);
    *trace = fitting.traces[0];
    for (int index = 1; index < TRACE_COUNT; index++)
        trace_free(&fitting.traces[index]);
    return obstacle;
}
