/* See extended.h. */
#include "extended.h"

#include <singa/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SINGA_API extended controls;

enum { MOST_LISTED = 8 };

static const singa_host *host;

typedef struct kernel {
    singa_op op;
    singa_operand a, b, y;
} kernel;

/* A run or, with only `b` and `packed`, a packing. */
typedef struct work {
    const kernel *kernel;
    const float *a;
    const void *b;
    float *packed;
    float *y;
    int32_t *fault;
} work;

/* A capturing queue, and then its graph. */
typedef struct list {
    int count;
    work works[MOST_LISTED];
} list;

static void *address(singa_buffer buffer)
{
    return (char *)buffer.handle + buffer.offset;
}

static void gather(const work *job)
{
    const int64_t *index = job->b;
    for (int64_t i = 0; i < job->kernel->y.shape[0]; i++) {
        if (index[i] >= 0 && index[i] < job->kernel->a.shape[0])
            job->y[i] = job->a[index[i]];
        else
            *job->fault = SINGA_OP_GATHER;
    }
}

/* The packed form is b's transpose, row-major. */
static void transpose(const work *job)
{
    const singa_operand *b = &job->kernel->b;
    for (int64_t n = 0; n < b->shape[1]; n++)
        for (int64_t k = 0; k < b->shape[0]; k++)
            job->packed[n * b->shape[0] + k] =
                ((const float *)job->b)[k * b->strides[0] + n * b->strides[1]];
    controls.packs++;
}

static void multiply(const work *job)
{
    const singa_operand *a = &job->kernel->a;
    const singa_operand *y = &job->kernel->y;
    for (int64_t m = 0; m < y->shape[0]; m++) {
        for (int64_t n = 0; n < y->shape[1]; n++) {
            float sum = 0;
            for (int64_t k = 0; k < a->shape[1]; k++)
                sum += job->a[m * a->strides[0] + k * a->strides[1]] *
                       job->packed[n * a->shape[1] + k];
            job->y[m * y->strides[0] + n * y->strides[1]] = sum;
        }
    }
}

static void perform(const work *job)
{
    if (!job->a || !job->y || !job->fault)
        transpose(job);
    else if (job->kernel->op == SINGA_OP_GATHER)
        gather(job);
    else
        multiply(job);
}

static singa_status submit(list *queue, work job)
{
    if (!queue)
        perform(&job);
    else if (queue->count == MOST_LISTED)
        return host->fail(SINGA_ERROR_BACKEND, "the list is full");
    else
        queue->works[queue->count++] = job;
    return SINGA_OK;
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    (void)device;
    if (request->outputs[0]->dtype != SINGA_FLOAT32)
        return SINGA_ERROR_UNSUPPORTED;
    for (int slot = SINGA_INPUT_BIAS; slot < request->input_count; slot++)
        if (request->inputs[slot])
            return SINGA_ERROR_UNSUPPORTED;
    kernel *self = malloc(sizeof *self);
    if (!self)
        return SINGA_ERROR_MEMORY;
    *self = (kernel){request->op, *request->inputs[0], *request->inputs[1], *request->outputs[0]};
    prepared->kernel = self;
    controls.tf32_requests += request->allow_tf32;
    if (request->op == SINGA_OP_MATMUL) {
        const singa_operand *b = &self->b;
        prepared->scratch_bytes = 1;
        prepared->packed_input = controls.packed_input;
        prepared->packed_bytes = (size_t)(b->shape[0] * b->shape[1]) * sizeof(float);
        prepared->packed_layout = b->shape[0] << 32 | b->strides[0] << 16 | b->strides[1];
    }
    return SINGA_OK;
}

static singa_status run(void *device, void *queue, const void *self,
                        const singa_arguments *arguments)
{
    (void)device;
    controls.direct_runs += !queue;
    /* The scratch must lie apart from the packed input. */
    if (arguments->scratch.handle)
        *(char *)address(arguments->scratch) = 0x7f;
    return submit(queue, (work){.kernel = self,
                                .a = address(arguments->inputs[0]),
                                .b = address(arguments->inputs[1]),
                                .packed = address(arguments->packed),
                                .y = address(arguments->outputs[0]),
                                .fault = address(arguments->fault)});
}

static singa_status pack(void *device, void *queue, const void *self, singa_buffer source,
                         singa_buffer destination)
{
    (void)device;
    if (controls.fails_to_pack)
        return host->fail(SINGA_ERROR_BACKEND, "the box is torn");
    return submit(queue,
                  (work){.kernel = self, .b = address(source), .packed = address(destination)});
}

static void release(void *device, void *self)
{
    (void)device;
    free(self);
}

static singa_status start_timer(void *device, void *queue, void **timer)
{
    (void)device;
    (void)queue;
    *timer = &controls.live_timers;
    controls.live_timers++;
    return SINGA_OK;
}

static singa_status stop_timer(void *device, void *queue, void *timer, double *seconds)
{
    (void)device;
    (void)queue;
    --*(int *)timer;
    *seconds = EXTENDED_SECONDS;
    return SINGA_OK;
}

static singa_status begin_capture(void *device, void **queue)
{
    (void)device;
    controls.captures++;
    *queue = calloc(1, sizeof(list));
    return *queue ? SINGA_OK : SINGA_ERROR_MEMORY;
}

static singa_status end_capture(void *device, void *queue, void **graph)
{
    (void)device;
    if (controls.fails_to_capture) {
        free(queue);
        return host->fail(SINGA_ERROR_BACKEND, "the film ran out");
    }
    *graph = queue;
    controls.live_graphs++;
    return SINGA_OK;
}

static singa_status launch_graph(void *device, void *queue, void *graph)
{
    (void)device;
    (void)queue;
    const list *listed = graph;
    for (int index = 0; index < listed->count; index++)
        perform(&listed->works[index]);
    controls.launches++;
    return SINGA_OK;
}

static void release_graph(void *device, void *graph)
{
    controls.live_graphs--;
    release(device, graph);
}

static const void *find_extension(const char *name)
{
    static const singa_packing_extension packing = {.size = sizeof packing, .pack = pack};
    static const singa_timer_extension timer = {
        .size = sizeof timer, .start = start_timer, .stop = stop_timer};
    static const singa_capture_extension capture = {.size = sizeof capture,
                                                    .begin = begin_capture,
                                                    .end = end_capture,
                                                    .launch = launch_graph,
                                                    .release = release_graph};
    if (strcmp(name, SINGA_PACKING_EXTENSION) == 0)
        return &packing;
    if (strcmp(name, SINGA_TIMER_EXTENSION) == 0)
        return &timer;
    return strcmp(name, SINGA_CAPTURE_EXTENSION) == 0 ? &capture : NULL;
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    snprintf(info->name, sizeof info->name, "Extended");
    return index == 0 ? SINGA_OK : SINGA_ERROR_UNSUPPORTED;
}

static singa_status open_device(const singa_open_options *options, void **device)
{
    (void)options;
    *device = &controls;
    return SINGA_OK;
}

static void close_device(void *device)
{
    (void)device;
}

const singa_plugin *singa_plugin_entry(const singa_host *given)
{
    static const singa_known_op ops[] = {{SINGA_OP_MATMUL, 0}, {SINGA_OP_GATHER, 0}};
    static const singa_device_vtable device = {
        .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = close_device};
    static const singa_math_vtable math = {.size = sizeof math,
                                           .ops = ops,
                                           .op_count = sizeof ops / sizeof *ops,
                                           .prepare = prepare,
                                           .run = run,
                                           .release = release};
    static const singa_plugin plugin = {.size = sizeof plugin,
                                        .abi_major = SINGA_ABI_MAJOR,
                                        .abi_minor = SINGA_ABI_MINOR,
                                        .name = "extended",
                                        .device = &device,
                                        .math = &math,
                                        .fallback = "cpu",
                                        .extension = find_extension};
    host = given;
    return &plugin;
}
