/* Runs a kernel on the scope's device or through the host, and reads the fault word. */
#include "dispatch/launch.h"
#include "ops/op.h"

static singa_buffer start_of(const struct block *block)
{
    return (singa_buffer){.handle = block ? block->handle : NULL};
}

bool is_round_trip(const struct device *device, const struct kernel *kernel)
{
    return kernel->device != device && kernel->device != device->fallback;
}

size_t launch_scratch_bytes(const struct device *device, const struct kernel *kernel)
{
    return is_round_trip(device, kernel) ? 0 : kernel->prepared.scratch_bytes;
}

bool clear_fault(singa_scope *scope)
{
    const int32_t none = 0;
    return device_upload(&scope->failure, scope->device, start_of(scope->fault), &none,
                         sizeof none);
}

static bool report_fault(singa_scope *scope, int32_t op)
{
    const struct op_definition *definition = op_definition_of((singa_op)op);
    if (!definition || !definition->fault)
        return failure_set(&scope->failure, SINGA_ERROR_BACKEND,
                           "backend %s reported the unknown fault %d", singa_scope_backend(scope),
                           op);
    return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT, "%s: %s", definition->name,
                       definition->fault);
}

bool check_fault(singa_scope *scope)
{
    if (!scope->fault_unchecked)
        return true;
    scope->fault_unchecked = false;
    int32_t op = 0;
    if (!device_download(&scope->failure, scope->device, &op, start_of(scope->fault), sizeof op))
        return false;
    return op == 0 || (clear_fault(scope) && report_fault(scope, op));
}

singa_status singa_sync(singa_scope *scope)
{
    if (!scope_failed(scope) && device_sync(&scope->failure, scope->device))
        check_fault(scope);
    return singa_scope_status(scope);
}

static bool run(singa_scope *scope, const struct kernel *kernel, const singa_arguments *arguments)
{
    const struct device *device = kernel->device;
    singa_status status =
        device->plugin->math.run(device->handle, NULL, kernel->prepared.kernel, arguments);
    return status == SINGA_OK ||
           device_check(&scope->failure, device->plugin, singa_op_name(kernel->op), status);
}

/* `staging` holds the scratch and then each operand's span. Outputs come down too, since their gaps
 * go back up with them. Only base ops come here, and those save no state. */
static bool run_staged(singa_scope *scope, const struct kernel *kernel,
                       const singa_arguments *arguments, char *staging)
{
    struct failure *failure = &scope->failure;
    singa_buffer buffers[MOST_VIEWS] = {0};
    int inputs = kernel->input_count;
    char *place = staging + align_bytes(kernel->prepared.scratch_bytes);
    for (int index = inputs + kernel->output_count - 1; index >= 0; index--) {
        const struct kernel_operand *operand = &kernel->operands[index];
        if (!operand->span)
            continue;
        if (operand->alias >= 0) {
            buffers[index] = buffers[inputs + operand->alias];
            continue;
        }
        singa_buffer source =
            index < inputs ? arguments->inputs[index] : arguments->outputs[index - inputs];
        if (!device_download(failure, scope->device, place, source, operand->span))
            return false;
        buffers[index].handle = place;
        place += align_bytes(operand->span);
    }

    int32_t fault = 0;
    singa_arguments staged = {.size = sizeof staged,
                              .inputs = buffers,
                              .outputs = buffers + inputs,
                              .scratch = {.handle = staging},
                              .fault = {.handle = &fault}};
    if (!run(scope, kernel, &staged))
        return false;
    if (fault)
        return report_fault(scope, fault);
    for (int output = 0; output < kernel->output_count; output++)
        if (!device_upload(failure, scope->device, arguments->outputs[output],
                           staged.outputs[output].handle, kernel->operands[inputs + output].span))
            return false;
    return true;
}

static bool run_round_trip(singa_scope *scope, const struct kernel *kernel,
                           const singa_arguments *arguments)
{
    size_t bytes = align_bytes(kernel->prepared.scratch_bytes);
    for (int index = 0; index < kernel->input_count + kernel->output_count; index++)
        bytes += align_bytes(kernel->operands[index].span);
    struct block *staging = block_acquire(&scope->failure, kernel->device, bytes);
    bool ran = staging && run_staged(scope, kernel, arguments, staging->handle);
    block_release(kernel->device, staging);
    scope->device->statistics[SINGA_HOST_FALLBACKS]++;
    return ran;
}

static bool run_anywhere(singa_scope *scope, const struct kernel *kernel,
                         singa_arguments *arguments)
{
    if (is_round_trip(scope->device, kernel))
        return run_round_trip(scope, kernel, arguments);
    arguments->fault = start_of(scope->fault);
    if (!run(scope, kernel, arguments))
        return false;
    if (!op_definition_of(kernel->op)->fault)
        return true;
    /* On the host the word is free to read, so a bad label stops a step before its update. */
    scope->fault_unchecked = true;
    return !scope->device->plugin->host_memory || check_fault(scope);
}

bool launch(singa_scope *scope, struct kernel *kernel, singa_arguments *arguments)
{
    if (!scope->profiling)
        return run_anywhere(scope, kernel, arguments);
    if (!device_sync(&scope->failure, scope->device))
        return false;
    double start = seconds_now();
    return run_anywhere(scope, kernel, arguments) && device_sync(&scope->failure, scope->device) &&
           profile_add(scope, kernel, seconds_now() - start);
}
