/* The Math vtable and the packing extension, over the cpu plugin's kernels. */
#include "planted.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool declines(const singa_request *request)
{
    return has_flaw("no kernels") || has_flaw("no kernels but a fallback") ||
           (has_flaw("no reduce") && request->op == SINGA_OP_REDUCE) ||
           (has_flaw("no float64") && request->outputs[0]->dtype == SINGA_FLOAT64);
}

/* Gives the cpu plugin the second matrix of a float32 product as it will be once packed. */
static void choose_packing(kernel *self, const singa_request *request, singa_operand *b)
{
    self->packs = request->op == SINGA_OP_MATMUL && self->y.rank == 2 &&
                  self->y.dtype == SINGA_FLOAT32 && request->inputs[1]->alias < 0;
    if (!self->packs)
        return;
    self->rounds_to_tf32 = request->allow_tf32 || has_flaw("TF32 unasked");
    *b = self->packed = *request->inputs[1];
    b->strides[0] = b->shape[0] > 1 ? b->shape[1] : 0;
    b->strides[1] = b->shape[1] > 1;
    b->alignment = SINGA_ALIGNMENT;
}

static void describe_packing(const kernel *self, singa_prepared *prepared)
{
    const singa_operand *b = &self->packed;
    const int64_t fields[] = {b->shape[0], b->shape[1], b->strides[0], b->strides[1],
                              self->rounds_to_tf32};
    prepared->packed_input = 1;
    prepared->packed_bytes = (size_t)(b->shape[0] * b->shape[1]) * sizeof(float);
    for (size_t index = 0; index < sizeof fields / sizeof *fields; index++)
        prepared->packed_layout = (prepared->packed_layout + fields[index]) * 0x9e3779b97f4a7c15U;
    if (has_flaw("one name for all layouts"))
        prepared->packed_layout = 0;
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    (void)device;
    if (declines(request))
        return SINGA_ERROR_UNSUPPORTED;
    kernel *self = calloc(1, sizeof *self + sizeof(memento));
    if (!self)
        return SINGA_ERROR_MEMORY;
    self->first_run = (memento *)(self + 1);
    self->op = request->op;
    self->input_count = request->input_count;
    self->output_count = request->output_count;
    self->y = *request->outputs[0];
    const singa_operand *inputs[MOST_OPERANDS] = {0};
    for (int slot = 0; slot < request->input_count; slot++)
        inputs[slot] = request->inputs[slot];
    if (inputs[0])
        self->x = *inputs[0];
    singa_operand b;
    choose_packing(self, request, &b);
    if (self->packs)
        inputs[1] = &b;

    singa_request inner = *request;
    inner.inputs = inputs;
    inner.forward = request->forward ? ((const kernel *)request->forward)->inner : NULL;
    singa_status status = cpu->math->prepare(cpu_device, &inner, prepared);
    if (status != SINGA_OK) {
        free(self);
        return status;
    }
    self->inner = prepared->kernel;
    self->scratch_bytes = prepared->scratch_bytes;
    self->state_bytes = request->keep_state ? prepared->state_bytes : 0;
    prepared->kernel = self;
    /* The cpu plugin's kernels can do without their own packing. */
    prepared->packed_bytes = 0;
    prepared->packing_is_optional = false;
    snprintf(prepared->implementation, sizeof prepared->implementation, "planted # \"\n\xff");
    if (self->packs)
        describe_packing(self, prepared);
    return SINGA_OK;
}

static void perform_run(const job *self)
{
    job copy = *self;
    copy.arguments.inputs = copy.inputs;
    copy.arguments.outputs = copy.outputs;
    if (self->kernel->packs)
        copy.inputs[1] = copy.arguments.packed;
    copy.arguments.packed = (singa_buffer){0};
    run_with_flaw(self->kernel, &copy.arguments, copy.inputs);
}

/* As with a driver's context, which is current on one thread alone. */
static bool is_first_thread(void)
{
    static _Thread_local bool is_first;
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_taken))
        is_first = true;
    return is_first;
}

static singa_status run(void *device, void *queue, const void *prepared,
                        const singa_arguments *arguments)
{
    (void)device;
    if (has_flaw("context on one thread") && !is_first_thread())
        return SINGA_OK;
    job wanted = {.perform = perform_run, .kernel = prepared, .arguments = *arguments};
    for (int slot = 0; slot < wanted.kernel->input_count; slot++)
        wanted.inputs[slot] = arguments->inputs[slot];
    for (int slot = 0; slot < wanted.kernel->output_count; slot++)
        wanted.outputs[slot] = arguments->outputs[slot];
    return enqueue(queue, &wanted);
}

static void release(void *device, void *prepared)
{
    (void)device;
    drain();
    cpu->math->release(cpu_device, ((kernel *)prepared)->inner);
    free(prepared);
}

static void perform_pack(const job *self)
{
    const uint32_t tf32_bits = 0xffffe000;
    const singa_operand *b = &self->kernel->packed;
    const uint32_t *source = self->source;
    uint32_t *packed = self->destination;
    for (int64_t row = 0; row < b->shape[0]; row++)
        for (int64_t column = 0; column < b->shape[1]; column++)
            *packed++ = source[row * b->strides[0] + column * b->strides[1]] &
                        (self->kernel->rounds_to_tf32 ? tf32_bits : UINT32_MAX);
}

static singa_status pack(void *device, void *queue, const void *prepared, singa_buffer source,
                         singa_buffer destination)
{
    (void)device;
    return enqueue(queue, &(job){.perform = perform_pack,
                                 .kernel = prepared,
                                 .source = address_of(source),
                                 .destination = address_of(destination)});
}

singa_math_vtable planted_math = {
    .size = sizeof planted_math, .prepare = prepare, .run = run, .release = release};
const singa_packing_extension packing_extension = {sizeof packing_extension, pack};
