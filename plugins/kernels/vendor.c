/* Offers a call to a vendor library, and makes a step of the kernel that it returns. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_OPERANDS = MOST_INPUTS + MOST_OUTPUTS };

/* All that a library is told of a part. It is zeroed first, so that bytes can be compared. */
typedef struct vendor_request {
    _Alignas(max_align_t) char parameters[SINGA_PARAMETER_BYTES];
    singa_op op;
    int input_count;
    int output_count;
    singa_operand operands[]; /* an absent one has the size 0 */
} vendor_request;

static size_t request_bytes(int operand_count)
{
    return sizeof(vendor_request) + operand_count * sizeof(singa_operand);
}

static int count_slots(const array *const *slots, int count)
{
    while (count > 0 && !slots[count - 1])
        count--;
    return count;
}

static void describe_operand(const array *x, const call *part, bool is_input,
                             singa_operand *operand)
{
    if (!x)
        return;
    operand->size = sizeof *operand;
    operand->dtype = x->dtype;
    operand->rank = x->rank;
    memcpy(operand->shape, x->shape, x->rank * sizeof x->shape[0]);
    memcpy(operand->strides, x->strides, x->rank * sizeof x->strides[0]);
    operand->alignment = array_alignment(x);
    operand->alias = -1;
    for (int slot = 0; is_input && slot < MOST_OUTPUTS; slot++)
        if (part->outputs[slot] && arrays_alias(x, part->outputs[slot]))
            operand->alias = slot;
}

static vendor_request *describe_part(const call *part)
{
    int inputs = count_slots(part->inputs, MOST_INPUTS);
    int outputs = count_slots(part->outputs, MOST_OUTPUTS);
    vendor_request *described = calloc(1, request_bytes(inputs + outputs));
    if (!described)
        return NULL;
    if (part->parameters)
        memcpy(described->parameters, part->parameters, parameter_bytes(part->op));
    described->op = part->op;
    described->input_count = inputs;
    described->output_count = outputs;
    for (int slot = 0; slot < inputs; slot++)
        describe_operand(part->inputs[slot], part, true, &described->operands[slot]);
    for (int slot = 0; slot < outputs; slot++)
        describe_operand(part->outputs[slot], part, false, &described->operands[inputs + slot]);
    return described;
}

static vendor_kernel *prepare_kernel(recipe *plan, const vendor_library *library,
                                     const singa_request *request)
{
    vendor_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        recipe_out_of_memory(plan);
        return NULL;
    }
    kernel->prepared.size = sizeof kernel->prepared;
    plan->status = library->math->prepare(library->context, request, &kernel->prepared);
    if (recipe_failed(plan)) {
        free(kernel);
        return NULL;
    }
    kernel->library = library;
    kernel->input_count = request->input_count;
    kernel->output_count = request->output_count;
    kernel->next = plan->vendor_kernels;
    plan->vendor_kernels = kernel;
    return kernel;
}

static vendor_kernel *prepare_described(recipe *plan, const vendor_library *library,
                                        const vendor_request *described)
{
    const singa_operand *slots[MOST_OPERANDS] = {0};
    for (int index = 0; index < described->input_count + described->output_count; index++) {
        int slot =
            index + (index < described->input_count ? 0 : MOST_INPUTS - described->input_count);
        if (described->operands[index].size)
            slots[slot] = &described->operands[index];
    }
    singa_request request = {.size = sizeof request,
                             .op = described->op,
                             .parameters = described->parameters,
                             .input_count = described->input_count,
                             .output_count = described->output_count,
                             .inputs = slots,
                             .outputs = slots + MOST_INPUTS,
                             .allow_tf32 = plan->allow_tf32};
    return prepare_kernel(plan, library, &request);
}

static vendor_kernel *kernel_for_part(recipe *plan, const vendor_library *library, const call *part)
{
    vendor_request *described = describe_part(part);
    if (!described) {
        recipe_out_of_memory(plan);
        return NULL;
    }
    int operand_count = described->input_count + described->output_count;
    vendor_kernel *kernel = plan->vendor_kernels;
    while (kernel && !(kernel->library == library && kernel->request &&
                       kernel->input_count + kernel->output_count == operand_count &&
                       memcmp(kernel->request, described, request_bytes(operand_count)) == 0))
        kernel = kernel->next;
    if (!kernel)
        kernel = prepare_described(plan, library, described);
    if (kernel && !kernel->request)
        kernel->request = described;
    else
        free(described);
    return kernel;
}

void vendor_plan(recipe *plan, const vendor_library *library, const call *part,
                 const singa_request *request, const void *forward)
{
    const vendor_kernel *kernel;
    if (request) {
        singa_request own = {0};
        memcpy(&own, request, smaller((int64_t)request->size, sizeof own));
        own.size = sizeof own;
        own.forward = forward;
        kernel = prepare_kernel(plan, library, &own);
        plan->whole = kernel;
    } else {
        kernel = kernel_for_part(plan, library, part);
    }
    step *added = recipe_step(plan);
    if (!kernel || !added)
        return;
    added->vendor = kernel;
    for (int slot = 0; slot < kernel->input_count; slot++)
        pass_array(plan, part->inputs[slot]);
    for (int slot = 0; slot < kernel->output_count; slot++)
        pass_array(plan, part->outputs[slot]);
    size_t scratch_bytes = kernel->prepared.scratch_bytes;
    pass_place(plan, scratch_bytes ? recipe_scratch(plan, scratch_bytes) : (place){0});
    pass_place(plan, request ? recipe_state(plan, kernel->prepared.state_bytes) : (place){0});
    recipe_name(plan, kernel->prepared.implementation);
}

void vendor_kernels_free(recipe *plan)
{
    while (plan->vendor_kernels) {
        vendor_kernel *kernel = plan->vendor_kernels;
        plan->vendor_kernels = kernel->next;
        kernel->library->math->release(kernel->library->context, kernel->prepared.kernel);
        free(kernel->request);
        free(kernel);
    }
}
