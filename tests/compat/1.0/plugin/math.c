/* The Math vtable: what this backend accepts, and how it cuts a request into tasks. */
#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A task covers the inner axes, by lines along `axis`. There is one for each place on the rest. */
typedef struct cut {
    int axis;
    uint32_t inner;
} cut;

/* What prepare keeps of a request. An absent operand has the size 0. */
typedef struct kernel {
    singa_op op;
    cut cut;
    singa_operand x[MOST_INPUTS];
    singa_operand y[MOST_OUTPUTS];
    parameters parameters;
} kernel;

static const singa_known_op known_ops[] = {
    {SINGA_OP_COPY, 0},
    {SINGA_OP_FILL, sizeof(singa_fill_parameters)},
    {SINGA_OP_RANDOM, 0},
    {SINGA_OP_POINTWISE, sizeof(singa_pointwise_parameters)},
    {SINGA_OP_REDUCE, sizeof(singa_reduce_parameters)},
    {SINGA_OP_ARG_REDUCE, sizeof(singa_arg_reduce_parameters)},
    {SINGA_OP_MATMUL, sizeof(singa_matmul_parameters)},
    {SINGA_OP_GATHER, sizeof(singa_gather_parameters)},
    {SINGA_OP_SCATTER, sizeof(singa_scatter_parameters)},
    {SINGA_OP_SCAN, sizeof(singa_scan_parameters)},
    {SINGA_OP_SORT, sizeof(singa_sort_parameters)},
};

/* The core widens 16-bit floats for a backend that declines them. */
static bool can_hold(singa_dtype dtype)
{
    return dtype != SINGA_FLOAT16 && dtype != SINGA_BFLOAT16;
}

static bool keep(singa_operand *kept, int room, const singa_operand *const *given, int count)
{
    for (int slot = 0; slot < count; slot++) {
        if (given[slot] && (slot >= room || !can_hold(given[slot]->dtype)))
            return false;
        if (given[slot])
            kept[slot] = *given[slot];
    }
    return true;
}

/* Of `axes`, the densest of those whose lines are long enough to repay finding them. */
static int best_axis(const singa_operand *operand, uint32_t axes)
{
    enum { LONG_ENOUGH = 16 };
    int best = 0;
    double best_merit = 0;
    for (int axis = 0; axis < operand->rank; axis++) {
        double merit = fmin(operand->shape[axis], LONG_ENOUGH) + 1.0 / (2 + operand->strides[axis]);
        if ((axes >> axis & 1) && merit > best_merit) {
            best = axis;
            best_merit = merit;
        }
    }
    return best;
}

static cut along(int axis)
{
    return (cut){axis, 1U << axis};
}

/* clang-format off */
static cut choose_cut(const singa_request *request, const parameters *given)
{
    const singa_operand *y = request->outputs[0];
    switch (request->op) {
    case SINGA_OP_RANDOM:     return (cut){0, ~0U};
    case SINGA_OP_MATMUL:     return (cut){y->rank - 1, ~0U << (y->rank - 2)};
    case SINGA_OP_ARG_REDUCE: return along(given->arg_reduce.axis);
    case SINGA_OP_GATHER:     return along(given->gather.axis);
    case SINGA_OP_SCATTER:    return along(given->scatter.axis);
    case SINGA_OP_SCAN:       return along(given->scan.axis);
    case SINGA_OP_SORT:       return along(given->sort.axis);
    case SINGA_OP_REDUCE:
        return (cut){best_axis(request->inputs[0], given->reduce.axes), given->reduce.axes};
    default:                  return along(best_axis(y, ~0U));
    }
}
/* clang-format on */

/* Rare forms are left to the core, which computes them on the host, and so are epilogues, which it
 * makes into pointwise programs. */
static bool accepts(const singa_request *request, const parameters *given)
{
    const singa_operand *const *x = request->inputs;
    if (request->op == SINGA_OP_MATMUL)
        return x[0]->dtype == SINGA_FLOAT32 && !given->matmul.activation && !x[SINGA_INPUT_BIAS] &&
               !x[SINGA_INPUT_RESIDUAL] && !x[SINGA_INPUT_GATE];
    if (request->op == SINGA_OP_SCAN && given->scan.exclusive)
        return x[0]->dtype == singa_dtype_arithmetic(x[0]->dtype); /* which its identity has */
    for (int k = 0; request->op == SINGA_OP_POINTWISE && k < given->pointwise.count; k++)
        if (!can_hold(given->pointwise.instructions[k].dtype))
            return false;
    return true;
}

static singa_status prepare(UNUSED void *device, const singa_request *request,
                            singa_prepared *prepared)
{
    kernel draft = {.op = request->op};
    memcpy(&draft.parameters, request->parameters, sizeof draft.parameters);
    if (!keep(draft.x, MOST_INPUTS, request->inputs, request->input_count) ||
        !keep(draft.y, MOST_OUTPUTS, request->outputs, request->output_count) ||
        !accepts(request, &draft.parameters))
        return SINGA_ERROR_UNSUPPORTED;
    draft.cut = choose_cut(request, &draft.parameters);
    if (draft.op == SINGA_OP_MATMUL)
        prepared->scratch_bytes = draft.x->shape[draft.cut.axis] * PANEL * sizeof(float);
    prepared->kernel = malloc(sizeof draft);
    if (!prepared->kernel)
        return host->fail(SINGA_ERROR_MEMORY, "no room for a kernel");
    memcpy(prepared->kernel, &draft, sizeof draft);
    snprintf(prepared->implementation, sizeof prepared->implementation, "plain");
    return SINGA_OK;
}

static line line_at(cut tasks, const singa_operand *operand, singa_buffer buffer, int64_t position)
{
    line first = {.operand = operand,
                  .first = address_of(buffer),
                  .stride = operand->strides[tasks.axis],
                  .length = count_on(operand, tasks.inner & 1U << tasks.axis)};
    return moved(first, ~tasks.inner, position);
}

static singa_status run(UNUSED void *device, UNUSED void *queue, const void *prepared,
                        const singa_arguments *arguments)
{
    const kernel *self = prepared;
    task work = {.parameters = &self->parameters,
                 .other_axes = self->cut.inner & ~(1U << self->cut.axis),
                 .scratch = address_of(arguments->scratch),
                 .fault = address_of(arguments->fault)};
    int64_t count = count_on(&self->y[0], ~self->cut.inner);
    for (int64_t position = 0; position < count; position++) {
        for (int slot = 0; slot < MOST_INPUTS && self->x[slot].size; slot++)
            work.x[slot] = line_at(self->cut, &self->x[slot], arguments->inputs[slot], position);
        for (int slot = 0; slot < MOST_OUTPUTS && self->y[slot].size; slot++)
            work.y[slot] = line_at(self->cut, &self->y[slot], arguments->outputs[slot], position);
        runners[self->op](&work);
    }
    return SINGA_OK;
}

static void release(UNUSED void *device, void *prepared)
{
    free(prepared);
}

const singa_math_vtable math_vtable = {
    .size = sizeof math_vtable,
    .ops = known_ops,
    .op_count = sizeof known_ops / sizeof *known_ops,
    .prepare = prepare,
    .run = run,
    .release = release,
};
