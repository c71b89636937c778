/* Fallback. In order: the device's own kernel; a plugin in the same memory; each of the two on
 * converted operands; the op's decomposition; a round trip through the host. */
#include "dispatch/launch.h"
#include "graph/graph.h"
#include "ops/op.h"

#include <string.h>

/* What may be changed about the operands, by copying them, so that a plugin accepts the call. */
enum conversion { REARRANGE = 1, WIDEN = 2, EVERY_CONVERSION = REARRANGE | WIDEN };

static singa_tensor **operand_at(struct call *call, int index)
{
    return index < call->input_count ? &call->inputs[index]
                                     : &call->outputs[index - call->input_count];
}

static void describe_call(struct call *call, struct signature *signature)
{
    signature->op = call->op;
    signature->parameters = &call->parameters;
    signature->keep_state = call->keep_state;
    signature->allow_tf32 = call->scope->allow_tf32;
    signature->forward = call->state ? call->state->view.storage->saved_by : NULL;
    signature->input_count = call->input_count;
    signature->output_count = call->output_count;
    for (int index = 0; index < call->input_count + call->output_count; index++) {
        singa_tensor *tensor = *operand_at(call, index);
        signature->views[index] = tensor ? &tensor->view : NULL;
    }
}

static void run_now(struct call *call, struct kernel *kernel)
{
    singa_scope *scope = call->scope;
    singa_buffer buffers[MOST_VIEWS];
    for (int index = 0; index < call->input_count + call->output_count; index++) {
        singa_tensor *tensor = *operand_at(call, index);
        buffers[index] = tensor ? view_buffer(&tensor->view) : (singa_buffer){0};
    }
    struct step step = {.kernel = kernel,
                        .arguments = {.size = sizeof step.arguments,
                                      .inputs = buffers,
                                      .outputs = buffers + call->input_count}};
    if (call->state)
        step.arguments.state = view_buffer(&call->state->view);
    if (kernel->prepared.packed_bytes)
        step.packed_source = call->inputs[kernel->prepared.packed_input]->view.storage;

    struct block *scratch = NULL;
    size_t scratch_bytes = launch_scratch_bytes(scope->device, kernel);
    size_t guard = guard_bytes(scope, scratch_bytes);
    if (scratch_bytes) {
        scratch = block_acquire(&scope->failure, scope->device, scratch_bytes + 2 * guard);
        if (!scratch)
            return;
        step.arguments.scratch = (singa_buffer){.handle = scratch->handle, .offset = guard};
    }
    size_t saved_bytes = call->keep_state ? kernel->prepared.state_bytes : 0;
    if (scope->strict)
        launch_guarded(scope, &step, scratch_bytes, saved_bytes);
    else
        launch(scope, &step);
    block_release(scope->device, scratch);
}

static singa_tensor *create_state(singa_scope *scope, struct kernel *kernel)
{
    size_t bytes = kernel->prepared.state_bytes;
    size_t guard = guard_bytes(scope, bytes);
    singa_tensor *state =
        singa_empty(scope, SINGA_UINT8, SINGA_SHAPE((int64_t)(bytes + 2 * guard)));
    if (!state)
        return NULL;
    state->view.offset = (int64_t)guard;
    state->view.shape = SINGA_SHAPE((int64_t)bytes);
    state->view.storage->saved_by = kernel_retain(kernel);
    return state;
}

static void execute(struct call *call, struct kernel *kernel)
{
    if (call->keep_state) {
        call->state = create_state(call->scope, kernel);
        if (!call->state)
            return;
    }
    if (call->scope->recording) {
        for (int slot = 0; slot < call->output_count; slot++)
            if (call->outputs[slot])
                call->outputs[slot]->view.storage->version++;
        recording_add_call(call, kernel);
        return;
    }
    for (int slot = 0; slot < call->input_count; slot++)
        if (call->inputs[slot] &&
            !check_computed(call->scope, singa_op_name(call->op), call->inputs[slot]))
            return;
    for (int slot = 0; slot < call->output_count; slot++)
        if (call->outputs[slot])
            storage_note_write(call->outputs[slot]->view.storage);
    run_now(call, kernel);
}

/* Each of the try functions returns whether the matter is settled, be it by an error. */
static bool try_as_given(struct call *call, struct device *device)
{
    struct signature signature;
    describe_call(call, &signature);
    struct kernel *kernel = kernel_find(&call->scope->failure, device, &signature);
    if (!kernel)
        return scope_failed(call->scope);
    execute(call, kernel);
    kernel_release(kernel);
    return true;
}

static singa_dtype widened(singa_dtype dtype)
{
    return singa_dtype_is_float(dtype) ? singa_dtype_arithmetic(dtype) : dtype;
}

/* Writes the layout that the conversion gives the operand, and returns whether that is a change. */
static bool plan_conversion(struct call *call, int index, enum conversion conversion,
                            struct view *target)
{
    const struct view *view = &(*operand_at(call, index))->view;
    bool is_input = index < call->input_count;
    uint64_t images = is_input ? call->definition->image_inputs : call->definition->image_outputs;
    bool is_image = images & SLOT(is_input ? index : index - call->input_count);
    singa_dtype dtype = conversion & WIDEN ? widened(view->dtype) : view->dtype;
    if (conversion & REARRANGE) {
        *target = (is_image ? view_channels_last : view_row_major)(dtype, view->shape);
        return dtype != view->dtype || !view_same_layout(view, target);
    }
    /* A broadcast stays one, so that a bias is not copied once for every row. */
    struct view distinct = *view;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->strides[axis] == 0)
            distinct.shape.sizes[axis] = 1;
    *target = view_like(dtype, &distinct);
    view_expand(target, &view->shape);
    return dtype != view->dtype;
}

/* Copies into a tensor that may be broadcast as its source is. */
static void copy_distinct(singa_scope *scope, const singa_tensor *destination,
                          const singa_tensor *source)
{
    struct view to = destination->view;
    struct view from = source->view;
    for (int axis = 0; axis < to.shape.rank; axis++)
        if (to.strides[axis] == 0)
            to.shape.sizes[axis] = from.shape.sizes[axis] = 1;
    singa_assign(scope, tensor_of_view(scope, &to), tensor_of_view(scope, &from));
}

/* `signature` points into `targets` for the operands that need a stand-in. */
static void execute_converted(struct call *call, struct kernel *kernel,
                              const struct signature *signature, const struct view *targets)
{
    singa_scope *scope = call->scope;
    struct call converted = *call;
    for (int index = call->input_count + call->output_count - 1; index >= 0; index--) {
        singa_tensor *original = *operand_at(call, index);
        if (!original || signature->views[index] == &original->view)
            continue;
        int owner = (int)(signature->views[index] - targets);
        singa_tensor *stand_in =
            owner == index ? tensor_create(scope, targets[index]) : *operand_at(&converted, owner);
        if (!stand_in)
            return;
        if (index < call->input_count || call->definition->updates_outputs)
            copy_distinct(scope, stand_in, original);
        *operand_at(&converted, index) = stand_in;
    }
    if (!scope_failed(scope))
        execute(&converted, kernel);
    call->state = converted.state;
    for (int slot = 0; slot < call->output_count; slot++)
        if (converted.outputs[slot] != call->outputs[slot])
            singa_assign(scope, call->outputs[slot], converted.outputs[slot]);
}

/* Kept out of line so that the common path does not pay for its large frame. */
__attribute__((noinline)) static bool try_converted(struct call *call, struct device *device,
                                                    enum conversion conversion)
{
    struct signature signature = {0};
    struct view targets[MOST_VIEWS];
    describe_call(call, &signature);
    bool changed = false;
    for (int index = call->input_count + call->output_count - 1; index >= 0; index--) {
        const struct view *view = signature.views[index];
        if (!view)
            continue;
        /* TF32 is finer than bfloat16, and keeps the widened call on the tensor cores. */
        if (conversion & WIDEN && view->dtype == SINGA_BFLOAT16)
            signature.allow_tf32 = true;
        /* An input that is output 0 must stay so. */
        if (index < call->input_count && view_same_elements(view, &call->outputs[0]->view)) {
            if (signature.views[call->input_count] == &targets[call->input_count])
                signature.views[index] = &targets[call->input_count];
        } else if (plan_conversion(call, index, conversion, &targets[index])) {
            signature.views[index] = &targets[index];
            changed = true;
        }
    }
    struct kernel *kernel = changed ? kernel_find(&call->scope->failure, device, &signature) : NULL;
    if (!kernel)
        return scope_failed(call->scope);
    execute_converted(call, kernel, &signature, targets);
    kernel_release(kernel);
    return true;
}

/* Saved state is private to the plugin that wrote it. */
static bool may_ask(const struct call *call, const struct device *device)
{
    if (!device || !call->definition->reads_state)
        return device != NULL;
    const struct kernel *forward = call->state ? call->state->view.storage->saved_by : NULL;
    return forward && forward->device == device;
}

/* `second` shares the memory of `first`, or is NULL. */
static bool try_devices(struct call *call, struct device *first, struct device *second)
{
    struct device *const devices[] = {first, second};
    for (size_t index = 0; index < COUNT_OF(devices); index++)
        if (may_ask(call, devices[index]) && try_as_given(call, devices[index]))
            return true;
    /* Conversions are copies, so a copy cannot lean on them. */
    if (call->op == SINGA_OP_COPY)
        return false;
    for (int conversion = REARRANGE; conversion <= EVERY_CONVERSION; conversion++)
        for (size_t index = 0; index < COUNT_OF(devices); index++)
            if (may_ask(call, devices[index]) &&
                try_converted(call, devices[index], (enum conversion)conversion))
                return true;
    return false;
}

static void decompose(struct call *call)
{
    for (int slot = 0; slot < call->input_count; slot++) {
        singa_tensor *input = call->inputs[slot];
        if (input)
            call->inputs[slot] = singa_cast(call->scope, input, widened(dtype_of(input)));
    }
    if (!scope_failed(call->scope))
        call->definition->decompose(call);
}

static void report_declined(struct call *call, const char *remedy)
{
    struct signature signature;
    describe_call(call, &signature);
    singa_fail(call->scope, SINGA_ERROR_UNSUPPORTED, "%s: backend %s has no kernel for %s%s",
               call->definition->name, singa_scope_backend(call->scope),
               signature_describe(&signature).text, remedy);
}

static void go_through_host(struct call *call)
{
    struct device *device = call->scope->device;
    if (device->fallback_policy == FALLBACK_ERROR) {
        report_declined(call, ", and SINGA_FALLBACK=error forbids the round trip through the host");
        return;
    }
    const char *name = device->plugin->name;
    bool is_last_resort = strcmp(name, HOST_BACKEND) == 0 || strcmp(name, NO_BACKEND) == 0;
    struct failure cause = {0};
    struct device *host = is_last_resort ? NULL : device_host(&cause, device);
    if (!host || !try_devices(call, host, NULL)) {
        report_declined(call, cause.status ? ", and the host cannot stand in: " : "");
        failure_append(&call->scope->failure, "%s", cause.message);
    } else if (device->fallback_policy == FALLBACK_WARN &&
               !atomic_exchange(&device->warned[call->op], true)) {
        singa_log_message(SINGA_LOG_WARNING,
                          "%s runs on the host, which is slow, since backend %s declined it; "
                          "SINGA_FALLBACK=allow or error changes this",
                          call->definition->name, device->plugin->name);
    }
}

static int count_empty(singa_tensor *const *tensors, int count, int *present)
{
    int empty = 0;
    *present = 0;
    for (int index = 0; index < count; index++) {
        *present += tensors[index] != NULL;
        empty += singa_tensor_count(tensors[index]) == 0;
    }
    return empty;
}

void call_resolve(struct call *call)
{
    const struct op_definition *definition = call->definition;
    struct device *device = call->scope->device;
    if (scope_failed(call->scope))
        return;

    /* Plugins never see an empty operand. Base ops have dealt with their empty inputs by now. */
    int present;
    int empty = count_empty(call->outputs, call->output_count, &present);
    if (empty == present)
        return;
    if (empty || count_empty(call->inputs, call->input_count, &present)) {
        decompose(call);
        return;
    }

    if (call->scope->strict) {
        if (!may_ask(call, device) || !try_as_given(call, device))
            report_declined(call, "");
        return;
    }
    if (try_devices(call, device, device->fallback))
        return;
    if (!definition->base || call_has_epilogue(call))
        decompose(call);
    else
        go_through_host(call);
}
