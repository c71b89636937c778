/* The Math vtable. A request, and each part of one, goes to the vendor libraries in order and then
 * to the planners. */
#include "internal.h"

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
    {SINGA_OP_CONV, sizeof(singa_conv_parameters)},
    {SINGA_OP_CONV_INPUT_GRADIENT, sizeof(singa_conv_parameters)},
    {SINGA_OP_CONV_WEIGHT_GRADIENT, sizeof(singa_conv_parameters)},
    {SINGA_OP_POOL, sizeof(singa_pool_parameters)},
    {SINGA_OP_POOL_GRADIENT, sizeof(singa_pool_parameters)},
    {SINGA_OP_BATCH_NORM, sizeof(singa_batch_norm_parameters)},
    {SINGA_OP_BATCH_NORM_GRADIENT, sizeof(singa_batch_norm_parameters)},
    {SINGA_OP_SOFTMAX, sizeof(singa_softmax_parameters)},
    {SINGA_OP_SOFTMAX_GRADIENT, sizeof(singa_softmax_parameters)},
    {SINGA_OP_CROSS_ENTROPY, sizeof(singa_cross_entropy_parameters)},
    {SINGA_OP_CROSS_ENTROPY_GRADIENT, sizeof(singa_cross_entropy_parameters)},
    {SINGA_OP_SGD_STEP, sizeof(singa_sgd_parameters)},
    {SINGA_OP_ADAM_STEP, sizeof(singa_adam_parameters)},
    {SINGA_OP_LAYER_NORM, sizeof(singa_layer_norm_parameters)},
    {SINGA_OP_LAYER_NORM_GRADIENT, sizeof(singa_layer_norm_parameters)},
    {SINGA_OP_ATTENTION, sizeof(singa_attention_parameters)},
    {SINGA_OP_ATTENTION_GRADIENT, sizeof(singa_attention_parameters)},
    {SINGA_OP_RECURRENT, sizeof(singa_recurrent_parameters)},
    {SINGA_OP_RECURRENT_GRADIENT, sizeof(singa_recurrent_parameters)},
    {SINGA_OP_SPARSE_MATMUL, sizeof(singa_sparse_matmul_parameters)},
    {SINGA_OP_TOP_K, sizeof(singa_top_k_parameters)},
    {SINGA_OP_RESPONSE_NORM, sizeof(singa_response_norm_parameters)},
    {SINGA_OP_RESPONSE_NORM_GRADIENT, sizeof(singa_response_norm_parameters)},
    {SINGA_OP_MTTKRP, sizeof(singa_mttkrp_parameters)},
};
enum { KNOWN_OP_COUNT = sizeof known_ops / sizeof known_ops[0] };

static const op_row *const tables[] = {elementwise_ops, product_ops, order_ops, network_ops,
                                       sequence_ops};

size_t parameter_bytes(singa_op op)
{
    for (int index = 0; index < KNOWN_OP_COUNT; index++)
        if (known_ops[index].op == op)
            return known_ops[index].parameter_size;
    return 0;
}

/* Returns whether the attempt since `before` settles the matter, be it by an error. */
static bool settled(recipe *plan, const progress *before)
{
    if (plan->status != SINGA_ERROR_UNSUPPORTED)
        return true;
    plan->status = SINGA_OK;
    plan->made = *before;
    return false;
}

static bool try_libraries(recipe *plan, const call *part, const singa_request *request)
{
    const progress before = plan->made;
    for (int index = 0; index < MOST_VENDOR_LIBRARIES; index++) {
        const vendor_library *library = &plan->set->backend.libraries[index];
        if (!library->math)
            continue;
        vendor_plan(plan, library, part, request, NULL);
        if (settled(plan, &before))
            return true;
    }
    return false;
}

static bool try_planners(recipe *plan, const call *part)
{
    const progress before = plan->made;
    for (size_t table = 0; table < sizeof tables / sizeof tables[0]; table++) {
        for (const op_row *row = tables[table]; row->plan; row++) {
            if (row->op != part->op)
                continue;
            row->plan(plan, part);
            if (settled(plan, &before))
                return true;
        }
    }
    return false;
}

bool recipe_try(recipe *plan, const call *part)
{
    if (recipe_failed(plan))
        return true;
    size_t scratch_in_use = plan->made.scratch_in_use;
    plan->depth++;
    bool accepted = try_libraries(plan, part, NULL) || try_planners(plan, part);
    plan->depth--;
    plan->made.scratch_in_use = scratch_in_use;
    return accepted;
}

void recipe_add(recipe *plan, const call *part)
{
    if (!recipe_try(plan, part))
        recipe_decline(plan, plan->reason);
}

void recipe_copy(recipe *plan, const array *to, const array *from)
{
    recipe_add(plan, &(call){.op = SINGA_OP_COPY, .inputs = {from}, .outputs = {to}});
}

void recipe_fill(recipe *plan, const array *to, double value)
{
    singa_fill_parameters fill = {.start = value};
    recipe_add(plan, &(call){.op = SINGA_OP_FILL, .parameters = &fill, .outputs = {to}});
}

/* An input that is also an output gets the output's place, so that arrays_alias can tell. */
static const array *adopt_operand(recipe *plan, const singa_operand *operand, area where, int slot,
                                  array *x)
{
    if (!operand)
        return NULL;
    if (singa_dtype_size(operand->dtype) == 0)
        recipe_decline(plan, "it does not know a dtype");
    if (operand->dtype == SINGA_FLOAT64 && !recipe_device(plan)->has_float64)
        recipe_decline(plan, "the device has no float64");
    bool aliased = where == IN_INPUT && operand->alias >= 0;
    *x = array_of_operand(operand);
    x->place.area = aliased ? IN_OUTPUT : where;
    x->place.slot = aliased ? operand->alias : slot;
    return x;
}

/* Saved state is private, so a gradient goes to whoever did its forward op. */
static bool try_request(recipe *plan, const call *whole, const singa_request *request)
{
    const recipe *forward = request->forward;
    if (!forward)
        return try_libraries(plan, whole, request) || try_planners(plan, whole);
    if (!forward->whole)
        return try_planners(plan, whole);
    vendor_plan(plan, forward->whole->library, whole, request, forward->whole->prepared.kernel);
    return true;
}

static void plan_request(recipe *plan, const singa_request *request)
{
    const recipe *forward = request->forward;
    array inputs[MOST_INPUTS];
    array outputs[MOST_OUTPUTS];
    call whole = {.op = request->op,
                  .parameters = request->parameters,
                  .keep_state = request->keep_state,
                  .forward_note = forward ? forward->made.note : 0};
    if (request->input_count > MOST_INPUTS || request->output_count > MOST_OUTPUTS) {
        recipe_decline(plan, "it has too many operands");
        return;
    }
    for (int slot = 0; slot < request->input_count; slot++)
        whole.inputs[slot] =
            adopt_operand(plan, request->inputs[slot], IN_INPUT, slot, &inputs[slot]);
    for (int slot = 0; slot < request->output_count; slot++)
        whole.outputs[slot] =
            adopt_operand(plan, request->outputs[slot], IN_OUTPUT, slot, &outputs[slot]);
    if (!recipe_failed(plan) && !try_request(plan, &whole, request))
        recipe_decline(plan, plan->reason);
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    kernel_set *set = *(kernel_set **)device;
    const singa_host *host = set->backend.host;
    recipe *plan = malloc(sizeof *plan);
    if (!plan)
        return host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    *plan = (recipe){.set = set,
                     .reason = "no kernel takes it",
                     .allow_tf32 =
                         SINGA_HAS_FIELD(singa_request, request, allow_tf32) && request->allow_tf32,
                     .depth = 1};
    plan_request(plan, request);
    recipe_compile(plan);
    singa_status status = plan->status;
    if (status != SINGA_OK) {
        const char *reason = plan->reason;
        recipe_free(plan);
        return status == SINGA_ERROR_UNSUPPORTED ? host->fail(status, "%s", reason) : status;
    }
    prepared->kernel = plan;
    prepared->scratch_bytes = plan->made.scratch_bytes;
    prepared->state_bytes = request->keep_state ? plan->made.state_bytes : 0;
    memcpy(prepared->implementation, plan->made.name, sizeof prepared->implementation);
    return SINGA_OK;
}

static singa_status run(void *device, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    (void)device;
    return recipe_run(kernel, queue, arguments);
}

static void release(void *device, void *kernel)
{
    (void)device;
    recipe_free(kernel);
}

const singa_math_vtable kernels_math = {.size = sizeof kernels_math,
                                        .ops = known_ops,
                                        .op_count = KNOWN_OP_COUNT,
                                        .prepare = prepare,
                                        .run = run,
                                        .release = release};
