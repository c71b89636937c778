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

static size_t scratch_bytes(const struct kernel *kernel)
{
    const singa_prepared *prepared = &kernel->prepared;
    if (!prepared->packed_bytes || prepared->packing_is_optional)
        return prepared->scratch_bytes;
    return align_bytes(prepared->scratch_bytes) + prepared->packed_bytes;
}

size_t launch_scratch_bytes(const struct device *device, const struct kernel *kernel)
{
    return is_round_trip(device, kernel) ? 0 : scratch_bytes(kernel);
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

static bool run(singa_scope *scope, void *queue, const struct step *step, singa_buffer fault)
{
    const struct kernel *kernel = step->kernel;
    const struct device *device = kernel->device;
    PADDED(singa_arguments) arguments = {0};
    arguments.fields = step->arguments;
    arguments.fields.fault = fault;
    if (kernel->prepared.packed_bytes &&
        !pack_input(&scope->failure, queue, step, &arguments.fields.packed))
        return false;
    singa_status status =
        device->plugin->math.run(device->handle, queue, kernel->prepared.kernel, &arguments.fields);
    return status == SINGA_OK ||
           device_check(&scope->failure, device->plugin, singa_op_name(kernel->op), status);
}

/* `staging` holds the scratch and then each operand's span. Outputs come down too, since their gaps
 * go back up with them. Only base ops come here, and those save no state. */
static bool run_staged(singa_scope *scope, const struct step *step, char *staging)
{
    const struct kernel *kernel = step->kernel;
    const singa_arguments *arguments = &step->arguments;
    struct failure *failure = &scope->failure;
    singa_buffer buffers[MOST_VIEWS] = {0};
    int inputs = kernel->input_count;
    char *place = staging + align_bytes(scratch_bytes(kernel));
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
    struct step staged = {.kernel = step->kernel,
                          .arguments = {.size = sizeof staged.arguments,
                                        .inputs = buffers,
                                        .outputs = buffers + inputs,
                                        .scratch = {.handle = staging}}};
    if (!run(scope, NULL, &staged, (singa_buffer){.handle = &fault}))
        return false;
    if (fault)
        return report_fault(scope, fault);
    for (int output = 0; output < kernel->output_count; output++)
        if (!device_upload(failure, scope->device, arguments->outputs[output],
                           buffers[inputs + output].handle, kernel->operands[inputs + output].span))
            return false;
    return true;
}

static bool run_round_trip(singa_scope *scope, const struct step *step)
{
    const struct kernel *kernel = step->kernel;
    size_t bytes = align_bytes(scratch_bytes(kernel));
    for (int index = 0; index < kernel->input_count + kernel->output_count; index++)
        bytes += align_bytes(kernel->operands[index].span);
    struct block *staging = block_acquire(&scope->failure, kernel->device, bytes);
    bool ran = staging && run_staged(scope, step, staging->handle);
    block_release(kernel->device, staging);
    scope->device->statistics[SINGA_HOST_FALLBACKS]++;
    return ran;
}

bool launch_on(singa_scope *scope, void *queue, const struct step *step)
{
    return run(scope, queue, step, start_of(scope->fault));
}

/* On the host the word is free to read, so a bad label stops a step before its update. */
bool expect_fault(singa_scope *scope)
{
    scope->fault_unchecked = true;
    return !scope->device->plugin->host_memory || check_fault(scope);
}

static bool run_anywhere(singa_scope *scope, const struct step *step)
{
    if (is_round_trip(scope->device, step->kernel))
        return run_round_trip(scope, step);
    return launch_on(scope, NULL, step) &&
           (!op_definition_of(step->kernel->op)->fault || expect_fault(scope));
}

bool launch(singa_scope *scope, const struct step *step)
{
    if (!scope->profiling)
        return run_anywhere(scope, step);
    struct stopwatch stopwatch = {0};
    if (!profile_start(scope, step->kernel, &stopwatch))
        return false;
    run_anywhere(scope, step);
    return profile_stop(scope, step->kernel, &stopwatch);
}
