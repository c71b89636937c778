/* The Math vtable: which requests this backend accepts, and what it keeps of them for `run`. */
#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static void (*const runners[])(const kernel *, const singa_arguments *) = {
    [SINGA_OP_COPY] = run_pointwise,  [SINGA_OP_FILL] = run_fill,
    [SINGA_OP_RANDOM] = run_random,   [SINGA_OP_POINTWISE] = run_pointwise,
    [SINGA_OP_REDUCE] = run_reduce,   [SINGA_OP_ARG_REDUCE] = run_arg_reduce,
    [SINGA_OP_MATMUL] = run_matmul,   [SINGA_OP_GATHER] = run_gather,
    [SINGA_OP_SCATTER] = run_scatter, [SINGA_OP_SCAN] = run_scan,
    [SINGA_OP_SORT] = run_sort,
};

/* Copies the operands that are present, with a scalar as a vector of one. Returns how many, or -1
 * if one is beyond this backend. */
static int keep_operands(singa_operand *kept, int room, const singa_operand *const *given,
                         int count)
{
    int present = 0;
    for (int i = 0; i < count; i++) {
        if (!given[i])
            continue;
        if (i >= room || singa_dtype_size(given[i]->dtype) == 0)
            return -1;
        kept[i] = *given[i];
        if (kept[i].rank == 0)
            kept[i] = (singa_operand){.dtype = given[i]->dtype, .rank = 1, .shape = {1}};
        present++;
    }
    return present;
}

/* Of `axes`, the one along which lines are long enough to repay finding them, and densest. */
static int best_axis(const singa_operand *operand, uint32_t axes)
{
    enum { LONG_ENOUGH = 16 };
    int best = 0;
    int64_t best_length = 0;
    for (int axis = 0; axis < operand->rank; axis++) {
        int64_t length = operand->shape[axis] < LONG_ENOUGH ? operand->shape[axis] : LONG_ENOUGH;
        bool denser = operand->strides[axis] < operand->strides[best];
        if ((axes >> axis & 1) && (length > best_length || (length == best_length && denser))) {
            best = axis;
            best_length = length;
        }
    }
    return best;
}

/* A later version of singa may send functions and dtypes that this one has never heard of. */
static bool is_known_program(const singa_pointwise_parameters *program)
{
    for (int k = 0; k < program->count; k++) {
        const singa_instruction *instruction = &program->instructions[k];
        if (!is_known_function(instruction->function) || !singa_dtype_size(instruction->dtype))
            return false;
    }
    return true;
}

/* Chooses the kernel's axis and the size of its scratch. Returns whether it accepts the request. */
static bool configure(kernel *self, size_t *scratch_bytes)
{
    const singa_operand *x = &self->inputs[0];
    const singa_operand *y = &self->outputs[0];
    self->axis = best_axis(y, ~0U);
    switch (self->op) {
    case SINGA_OP_COPY:
        self->parameters.pointwise = (singa_pointwise_parameters){
            .count = 1,
            .instructions = {{.function = SINGA_FN_LOAD, .dtype = x->dtype}},
        };
        return true;
    case SINGA_OP_RANDOM:
        self->axis = y->rank - 1;
        return true;
    case SINGA_OP_POINTWISE:
        return is_known_program(&self->parameters.pointwise);
    case SINGA_OP_REDUCE:
        self->axis = best_axis(x, self->parameters.reduce.axes);
        return self->parameters.reduce.reduction <= SINGA_REDUCE_MAX;
    case SINGA_OP_ARG_REDUCE:
        self->axis = self->parameters.arg_reduce.axis;
        return self->parameters.arg_reduce.reduction <= SINGA_REDUCE_MAX;
    case SINGA_OP_MATMUL:
        self->axis = y->rank - 1;
        *scratch_bytes = x->shape[self->axis] * PANEL_WIDTH * sizeof(double);
        return self->input_count == 2 && self->parameters.matmul.activation == SINGA_FN_NONE;
    case SINGA_OP_GATHER:
        self->axis = self->parameters.gather.axis;
        return true;
    case SINGA_OP_SCATTER:
        self->axis = self->parameters.scatter.axis;
        *scratch_bytes = y->shape[self->axis] * sizeof(number);
        return true;
    case SINGA_OP_SCAN:
        self->axis = self->parameters.scan.axis;
        return self->parameters.scan.reduction <= SINGA_REDUCE_MAX;
    case SINGA_OP_SORT:
        self->axis = self->parameters.sort.axis;
        *scratch_bytes = 2 * y->shape[self->axis] * sizeof(int64_t);
        return true;
    default:
        return self->op == SINGA_OP_FILL;
    }
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    (void)device;
    kernel draft = {.op = request->op};
    memcpy(&draft.parameters, request->parameters, sizeof draft.parameters);
    draft.input_count = keep_operands(draft.inputs, SINGA_MAX_PROGRAM_INPUTS, request->inputs,
                                      request->input_count);
    int output_count = keep_operands(draft.outputs, 2, request->outputs, request->output_count);
    if (draft.input_count < 0 || output_count < 0 || !configure(&draft, &prepared->scratch_bytes))
        return SINGA_ERROR_UNSUPPORTED;

    kernel *self = malloc(sizeof *self);
    if (!self)
        return example_host->fail(SINGA_ERROR_MEMORY, "no room for a kernel");
    *self = draft;
    prepared->kernel = self;
    snprintf(prepared->implementation, sizeof prepared->implementation, "plain");
    return SINGA_OK;
}

static singa_status run(void *device, void *queue, const void *prepared,
                        const singa_arguments *arguments)
{
    (void)device;
    (void)queue;
    const kernel *self = prepared;
    runners[self->op](self, arguments);
    return SINGA_OK;
}

static void release(void *device, void *prepared)
{
    (void)device;
    free(prepared);
}

const singa_math_vtable example_math = {
    .size = sizeof(singa_math_vtable),
    .ops = known_ops,
    .op_count = sizeof known_ops / sizeof *known_ops,
    .prepare = prepare,
    .run = run,
    .release = release,
};
