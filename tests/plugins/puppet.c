/* The puppet plugin. Each copy of its file is a plugin of its own, with its own `controls`. */
#include "puppet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SINGA_API puppet controls = {
    .abi_major = SINGA_ABI_MAJOR,
    .device_count = 1,
    .speed = 2,
    .memory_limit = SIZE_MAX,
};

enum { MOST_OPERANDS = 64, GARBAGE = 0xa5, GROWTH = 64, FUTURE_OP = 200 };

static const singa_host *host;
static const singa_plugin *real;

/* A block of memory or a kernel. The core sees these in place of the real plugin's. */
typedef struct wrapper {
    struct wrapper *next;
    void *real;
    size_t bytes;
    singa_request request; /* of which only the numbers stay valid, and `forward` */
} wrapper;

static wrapper *live;

static wrapper *wrap(void *inner, size_t bytes)
{
    wrapper *self = malloc(sizeof *self);
    if (!self)
        abort();
    *self = (wrapper){.next = live, .real = inner, .bytes = bytes};
    live = self;
    return self;
}

/* Ends the test at once if the core has made up a handle or a kernel, or kept a dead one. */
static wrapper **find(const void *given)
{
    for (wrapper **link = &live; *link; link = &(*link)->next)
        if (*link == given)
            return link;
    fprintf(stderr, "# the puppet was given %p, which is not its own\n", given);
    abort();
}

static wrapper unwrap(void *given)
{
    wrapper **link = find(given);
    wrapper self = **link;
    *link = self.next;
    free(given);
    return self;
}

static singa_buffer real_buffer(singa_buffer buffer)
{
    if (buffer.handle && real->device->alloc)
        buffer.handle = (*find(buffer.handle))->real;
    return buffer;
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    if (index >= controls.device_count)
        return host->fail(SINGA_ERROR_UNSUPPORTED, "the strings are cut");
    snprintf(info->name, sizeof info->name, "Puppet %d", index);
    info->speed = controls.speed;
    return SINGA_OK;
}

static singa_status open_device(const singa_open_options *options, void **device)
{
    if (controls.fails_to_open)
        return host->fail(SINGA_ERROR_BACKEND, "the strings are tangled");
    singa_open_options first = *options;
    first.index = 0;
    controls.opened_index = options->index;
    controls.open_devices++;
    return real->device->open(&first, device);
}

static void close_device(void *device)
{
    if (--controls.open_devices == 0 && live)
        controls.breach = "the device was closed before its memory and kernels were given back";
    real->device->close(device);
}

static singa_status allocate(void *device, size_t bytes, void **handle)
{
    if (bytes == 0)
        controls.breach = "an allocation was empty";
    if (bytes > controls.memory_limit - controls.live_bytes) {
        controls.refused_allocations++;
        return host->fail(SINGA_ERROR_MEMORY, "the puppet is full");
    }
    singa_status status = real->device->alloc(device, bytes, handle);
    if (status != SINGA_OK)
        return status;
    *handle = wrap(*handle, bytes);
    controls.live_handles++;
    controls.live_bytes += bytes;
    return SINGA_OK;
}

static void deallocate(void *device, void *handle)
{
    wrapper block = unwrap(handle);
    controls.live_handles--;
    controls.live_bytes -= block.bytes;
    real->device->free(device, block.real);
}

static void check_transfer(singa_buffer buffer, size_t bytes)
{
    if (bytes == 0 || buffer.offset + bytes > (*find(buffer.handle))->bytes)
        controls.breach = "a transfer was empty or out of bounds";
}

static singa_status upload(void *device, void *queue, singa_buffer destination, const void *source,
                           size_t bytes)
{
    check_transfer(destination, bytes);
    return real->device->upload(device, queue, real_buffer(destination), source, bytes);
}

static singa_status download(void *device, void *queue, void *destination, singa_buffer source,
                             size_t bytes)
{
    check_transfer(source, bytes);
    return real->device->download(device, queue, destination, real_buffer(source), bytes);
}

static bool is_row_major(const singa_operand *operand)
{
    int64_t stride = 1;
    for (int axis = operand->rank - 1; axis >= 0; stride *= operand->shape[axis--])
        if (operand->shape[axis] > 1 && operand->strides[axis] != stride)
            return false;
    return true;
}

static bool declines(const singa_request *request)
{
    if (request->op == SINGA_OP_MATMUL && controls.dense_products_only)
        return !is_row_major(request->inputs[0]) || !is_row_major(request->inputs[1]) ||
               !is_row_major(request->outputs[0]);
    if (request->op == SINGA_OP_POOL_GRADIENT && !request->forward)
        return true;
    return request->op == controls.declined;
}

static void check_padding(const singa_request *request)
{
    const unsigned char *bytes = request->parameters;
    for (size_t i = 0; i < real->math->op_count; i++) {
        singa_known_op known = real->math->ops[i];
        for (size_t at = known.parameter_size; at < SINGA_PARAMETER_BYTES; at++)
            if (known.op == request->op && bytes[at] != 0)
                controls.breach = "parameters were not padded with zeros";
    }
}

/* In host memory, a pooling kernel signs the state that it saves, ahead of the real state. */
static bool signs_state(const singa_request *request)
{
    return request->op == SINGA_OP_POOL && request->keep_state;
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    controls.offers[request->op]++;
    check_padding(request);
    if (request->op == controls.fails_to_prepare)
        return host->fail(SINGA_ERROR_BACKEND, "the puppet forgot its lines");
    singa_request passed = *request;
    if (request->forward)
        passed.forward = (*find(request->forward))->real;
    if (declines(request))
        return SINGA_ERROR_UNSUPPORTED;
    singa_status status = real->math->prepare(device, &passed, prepared);
    if (status != SINGA_OK)
        return status;

    wrapper *kernel = wrap(prepared->kernel, 0);
    kernel->request = *request;
    prepared->kernel = kernel;
    if (signs_state(request))
        prepared->state_bytes += SINGA_ALIGNMENT;
    snprintf(prepared->implementation, sizeof prepared->implementation, "strings");
    controls.live_kernels++;
    return SINGA_OK;
}

static singa_buffer pass_signature(const wrapper *kernel, singa_buffer state)
{
    const void **signature = (const void **)((char *)state.handle + state.offset);
    if (signs_state(&kernel->request))
        *signature = kernel;
    else if (*signature == kernel->request.forward)
        controls.paired_runs++;
    else
        controls.breach = "a gradient was given the state of another kernel";
    state.offset += SINGA_ALIGNMENT;
    return state;
}

static singa_status run(void *device, void *queue, const void *given,
                        const singa_arguments *arguments)
{
    const wrapper *kernel = *find(given);
    if (kernel->request.op == controls.fails_to_run)
        return host->fail(SINGA_ERROR_BACKEND, "a string snapped");

    singa_buffer inputs[MOST_OPERANDS];
    singa_buffer outputs[MOST_OPERANDS];
    for (int i = 0; i < kernel->request.input_count; i++)
        inputs[i] = real_buffer(arguments->inputs[i]);
    for (int i = 0; i < kernel->request.output_count; i++)
        outputs[i] = real_buffer(arguments->outputs[i]);
    singa_arguments passed = *arguments;
    passed.inputs = inputs;
    passed.outputs = outputs;
    passed.scratch = real_buffer(arguments->scratch);
    passed.fault = real_buffer(arguments->fault);
    if (signs_state(&kernel->request) || kernel->request.forward)
        passed.state = pass_signature(kernel, arguments->state);
    return real->math->run(device, queue, kernel->real, &passed);
}

static void release(void *device, void *kernel)
{
    controls.live_kernels--;
    real->math->release(device, unwrap(kernel).real);
}

/* A lasting copy of a table, as a plugin of the puppet's age would have it. Whatever lies past the
 * fields that both sides know is garbage. */
static const void *publish(const void *table, size_t size, size_t older_size)
{
    static max_align_t places[3][16];
    static int used;
    void *copy = memset(places[used++], GARBAGE, sizeof *places);
    size = controls.age == OLDER ? older_size : size;
    memcpy(copy, table, size);
    *(size_t *)copy = controls.age == NEWER ? size + GROWTH : size;
    return copy;
}

static const singa_math_vtable *publish_math(void)
{
    static singa_known_op ops[SINGA_OP_MAP];
    singa_math_vtable math = {.ops = ops, .prepare = prepare, .run = run, .release = release};
    for (size_t i = 0; i < real->math->op_count; i++) {
        singa_known_op known = real->math->ops[i];
        if (controls.age == NEWER)
            known.parameter_size += GROWTH;
        ops[math.op_count++] = known.op == controls.shortened.op ? controls.shortened : known;
    }
    if (controls.age == NEWER)
        ops[math.op_count++] = (singa_known_op){(singa_op)FUTURE_OP, GROWTH};
    return publish(&math, sizeof math, sizeof math);
}

static const singa_device_vtable *publish_device(void)
{
    singa_device_vtable device = {
        .enumerate = enumerate, .open = open_device, .close = close_device};
    if (real->device->alloc) {
        device.alloc = allocate;
        device.free = deallocate;
        device.upload = upload;
        device.download = download;
        device.sync = real->device->sync;
    }
    return publish(&device, sizeof device, offsetof(singa_device_vtable, alloc));
}

const singa_plugin *singa_plugin_entry(const singa_host *given)
{
    static const singa_plugin *published;
    if (controls.entries++ > 0)
        return published;
    host = given;
    real = controls.real_entry(host);
    singa_plugin plugin = {
        .abi_major = controls.abi_major,
        .abi_minor = SINGA_ABI_MINOR + (controls.age == NEWER),
        .name = controls.name,
        .device = publish_device(),
        .math = publish_math(),
        .fallback = controls.fallback,
    };
    published = publish(&plugin, sizeof plugin, offsetof(singa_plugin, fallback));
    return published;
}
