/* Turns a signature into a request, and asks a plugin for its kernel. */
#include "dispatch/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

singa_operand signature_operand(const struct signature *signature, int index)
{
    const struct view *view = signature->views[index];
    singa_operand operand = {
        .size = sizeof operand, .dtype = view->dtype, .rank = view->shape.rank, .alias = -1};
    for (int axis = 0; axis < operand.rank; axis++) {
        operand.shape[axis] = view->shape.sizes[axis];
        operand.strides[axis] = operand.shape[axis] == 1 ? 0 : view->strides[axis];
    }

    size_t offset_bits = (size_t)view->offset * singa_dtype_size(view->dtype) | SINGA_ALIGNMENT;
    operand.alignment = 1U << __builtin_ctzll(offset_bits);

    const struct view *const *outputs = signature->views + signature->input_count;
    for (int output = 0; index < signature->input_count && output < signature->output_count;
         output++)
        if (outputs[output] && view_same_elements(view, outputs[output]))
            operand.alias = output;
    return operand;
}

struct signature_text signature_describe(const struct signature *signature)
{
    struct signature_text result = {""};
    size_t used = 0;
    for (int index = 0; index < signature->input_count + signature->output_count; index++) {
        const struct view *view = signature->views[index];
        if (!view)
            continue;
        size_t room = sizeof result.text - sizeof " ..." - used;
        size_t length = snprintf(result.text + used, room, "%s%s%s%s", used ? " " : "",
                                 index == signature->input_count ? "-> " : "",
                                 view->dtype == SINGA_FLOAT32 ? "" : singa_dtype_name(view->dtype),
                                 singa_format_shape(view->shape).text);
        if (length >= room) {
            memcpy(result.text + used, " ...", sizeof " ...");
            break;
        }
        used += length;
    }
    return result;
}

/* A plugin must never ignore, in silence, an option that is newer than it is. */
static bool plugin_understands(const struct plugin *plugin, const struct signature *signature)
{
    _Static_assert(SINGA_ABI_MINOR == 0,
                   "refuse here each field and enum value that is later than plugin->abi_minor");
    const singa_known_op *known = plugin->known_ops[signature->op];
    return known &&
           significant_bytes(signature->parameters, SINGA_PARAMETER_BYTES) <= known->parameter_size;
}

/* Nor may the core run a kernel that asks for something newer than the core is. */
static singa_status take_answer(struct kernel *kernel, const singa_request *request)
{
    const struct device *device = kernel->device;
    PADDED(singa_prepared) answer = {0};
    answer.fields.size = sizeof answer.fields;
    singa_status status = device->plugin->math.prepare(device->handle, request, &answer.fields);
    kernel->prepared = answer.fields;
    if (kernel->prepared.packing_is_optional && !device->plugin->packing.pack)
        kernel->prepared.packed_bytes = 0;
    if (status != SINGA_OK || significant_bytes(&answer, sizeof answer) <= sizeof answer.fields)
        return status;
    device->plugin->math.release(device->handle, answer.fields.kernel);
    return plugin_give_reason(SINGA_ERROR_UNSUPPORTED, "its kernel needs a later version of singa");
}

typedef PADDED(singa_operand) padded_operand;

static singa_status ask_plugin(struct kernel *kernel, const struct signature *signature,
                               padded_operand *operands)
{
    const singa_operand *slots[MOST_VIEWS] = {0};
    for (int index = 0; index < signature->input_count + signature->output_count; index++) {
        if (!signature->views[index])
            continue;
        operands[index].fields = signature_operand(signature, index);
        slots[index] = &operands[index].fields;
        kernel->operands[index].span = view_span(signature->views[index]);
        kernel->operands[index].alias = operands[index].fields.alias;
    }
    PADDED(singa_request) request = {0};
    request.fields = (singa_request){
        .size = sizeof request.fields,
        .op = signature->op,
        .keep_state = signature->keep_state,
        .parameters = signature->parameters,
        .input_count = signature->input_count,
        .output_count = signature->output_count,
        .inputs = slots,
        .outputs = slots + signature->input_count,
        .forward = signature->forward ? signature->forward->prepared.kernel : NULL,
        .allow_tf32 = signature->allow_tf32,
    };
    return take_answer(kernel, &request.fields);
}

static bool packing_is_possible(const struct kernel *kernel)
{
    int slot = kernel->prepared.packed_input;
    return !kernel->prepared.packed_bytes ||
           (kernel->device->plugin->packing.pack && slot >= 0 && slot < kernel->input_count &&
            kernel->operands[slot].span && kernel->operands[slot].alias < 0);
}

bool kernel_prepare(struct failure *failure, struct kernel *kernel,
                    const struct signature *signature)
{
    const struct plugin *plugin = kernel->device->plugin;
    kernel->op = signature->op;
    kernel->allow_tf32 = signature->allow_tf32;
    kernel->input_count = signature->input_count;
    kernel->output_count = signature->output_count;
    kernel->declined = true;
    if (!plugin_understands(plugin, signature))
        return true;

    size_t count = signature->input_count + signature->output_count;
    padded_operand *operands = calloc(count, sizeof *operands);
    kernel->operands = calloc(count, sizeof *kernel->operands);
    kernel->description = strdup(signature_describe(signature).text);
    if (!operands || !kernel->operands || !kernel->description) {
        free(operands);
        return failure_out_of_memory(failure);
    }
    singa_status status = ask_plugin(kernel, signature, operands);
    free(operands);

    if (status == SINGA_ERROR_UNSUPPORTED) {
        singa_log_message(SINGA_LOG_DEBUG, "backend %s declined %s %s: %s", plugin->name,
                          singa_op_name(kernel->op), kernel->description, plugin_take_reason());
        return true;
    }
    if (!device_check(failure, plugin, singa_op_name(kernel->op), status))
        return false;
    kernel->declined = false;
    kernel->prepared.implementation[sizeof kernel->prepared.implementation - 1] = '\0';
    kernel->forward = kernel_retain(signature->forward);
    kernel->device->statistics[SINGA_KERNELS_PREPARED]++;
    return packing_is_possible(kernel) ||
           failure_set(failure, SINGA_ERROR_BACKEND,
                       "backend %s: its kernel for %s packs input %d, which is absent or an output "
                       "too, or it lacks the extension " SINGA_PACKING_EXTENSION,
                       plugin->name, singa_op_name(kernel->op), kernel->prepared.packed_input);
}
