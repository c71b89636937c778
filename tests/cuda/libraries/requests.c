/* Builds requests as the core would, and stands for the core as a library's host. */
#include "requests.h"

#include "lender.h"

#include <dlfcn.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Thread_local char last_failure[1024];
char last_warning[1024];
int warning_count;

SINGA_PRINTF(2) static void note_log(singa_log_level level, const char *format, ...)
{
    if (level != SINGA_LOG_WARNING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_warning, sizeof last_warning, format, arguments);
    va_end(arguments);
    warning_count++;
}

SINGA_PRINTF(2) static singa_status note_failure(singa_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_failure, sizeof last_failure, format, arguments);
    va_end(arguments);
    return status;
}

/* `order` lists the axes from the outermost. */
static singa_operand operand(singa_dtype dtype, int rank, const int64_t *shape, const int *order)
{
    singa_operand made = {sizeof made, dtype, rank, .alignment = SINGA_ALIGNMENT, .alias = -1};
    int64_t stride = 1;
    for (int position = rank - 1; position >= 0; position--) {
        int axis = order ? order[position] : position;
        made.shape[axis] = shape[axis];
        made.strides[axis] = shape[axis] == 1 ? 0 : stride;
        stride *= shape[axis];
    }
    return made;
}

offer matmul_offer(singa_dtype dtype, int64_t rows, int64_t depth, int64_t columns)
{
    return (offer){SINGA_OP_MATMUL,
                   .inputs = {operand(dtype, 2, (int64_t[]){rows, depth}, NULL),
                              operand(dtype, 2, (int64_t[]){depth, columns}, NULL)},
                   .outputs = {operand(dtype, 2, (int64_t[]){rows, columns}, NULL)}};
}

void add_bias(offer *call)
{
    const singa_operand *y = &call->outputs[0];
    singa_operand *bias = &call->inputs[SINGA_INPUT_BIAS];
    *bias = call->op == SINGA_OP_MATMUL ? *y : operand(y->dtype, 1, &y->shape[1], NULL);
    if (call->op == SINGA_OP_MATMUL)
        bias->strides[0] = 0;
}

void add_residual(offer *call, bool aliases_y)
{
    call->inputs[SINGA_INPUT_RESIDUAL] = call->outputs[0];
    call->inputs[SINGA_INPUT_RESIDUAL].alias = aliases_y ? 0 : -1;
}

offer conv_offer(singa_op op, singa_dtype dtype, conv_sizes sizes)
{
    static const int channels_last[] = {0, 2, 3, 1};
    int64_t padded = sizes.pad_before + sizes.image + sizes.pad_after;
    int64_t side = (padded - sizes.dilation * (sizes.kernel - 1) - 1) / sizes.stride + 1;
    singa_operand x = operand(
        dtype, 4, (int64_t[]){sizes.batch, sizes.inputs, sizes.image, sizes.image}, channels_last);
    singa_operand weight = operand(
        dtype, 4,
        (int64_t[]){sizes.outputs, sizes.inputs / sizes.groups, sizes.kernel, sizes.kernel}, NULL);
    singa_operand y =
        operand(dtype, 4, (int64_t[]){sizes.batch, sizes.outputs, side, side}, channels_last);
    offer call = {op, .inputs = {x, weight}, .outputs = {y}};
    if (op == SINGA_OP_CONV_INPUT_GRADIENT)
        call = (offer){op, .inputs = {y, weight}, .outputs = {x}};
    if (op == SINGA_OP_CONV_WEIGHT_GRADIENT)
        call = (offer){op, .inputs = {y, x}, .outputs = {weight}};
    call.parameters.conv.groups = (int32_t)sizes.groups;
    call.parameters.conv.window =
        (singa_window){{sizes.image, sizes.image},           {sizes.kernel, sizes.kernel},
                       {sizes.stride, sizes.stride},         {sizes.dilation, sizes.dilation},
                       {sizes.pad_before, sizes.pad_before}, {sizes.pad_after, sizes.pad_after}};
    return call;
}

offer attention_offer(singa_dtype dtype, int64_t queries, int64_t keys, int64_t features)
{
    static const int heads_inside[] = {0, 2, 1, 3};
    singa_operand q = operand(dtype, 4, (int64_t[]){2, 4, queries, features}, heads_inside);
    singa_operand k = operand(dtype, 4, (int64_t[]){2, 4, keys, features}, heads_inside);
    offer call = {SINGA_OP_ATTENTION, .inputs = {q, k, k}, .outputs = {q}};
    call.parameters.attention.scale = 1 / sqrt((double)features);
    return call;
}

offer attention_gradient_offer(const offer *forward, const void *forward_kernel)
{
    offer call = *forward;
    call.op = SINGA_OP_ATTENTION_GRADIENT;
    call.keep_state = false;
    call.forward = forward_kernel;
    call.inputs[4] = call.inputs[5] = forward->outputs[0];
    for (int slot = 0; slot < 3; slot++)
        call.outputs[slot] = forward->inputs[slot];
    return call;
}

const singa_request *request_of(const offer *call)
{
    static _Thread_local const singa_operand *inputs[LENGTH(call->inputs)];
    static _Thread_local const singa_operand *outputs[LENGTH(call->outputs)];
    static _Thread_local singa_request request;
    for (size_t slot = 0; slot < LENGTH(inputs); slot++)
        inputs[slot] = call->inputs[slot].rank ? &call->inputs[slot] : NULL;
    for (size_t slot = 0; slot < LENGTH(outputs); slot++)
        outputs[slot] = call->outputs[slot].rank ? &call->outputs[slot] : NULL;
    request = (singa_request){.size = sizeof request,
                              .op = call->op,
                              .keep_state = call->keep_state,
                              .parameters = &call->parameters,
                              .input_count = LENGTH(inputs),
                              .output_count = LENGTH(outputs),
                              .inputs = inputs,
                              .outputs = outputs,
                              .forward = call->forward,
                              .allow_tf32 = call->allow_tf32};
    return &request;
}

singa_status open_client(client *opened, const nvidia_library *library, int compute_capability)
{
    static const singa_host host = {sizeof host, SINGA_ABI_MAJOR, SINGA_ABI_MINOR, note_log,
                                    note_failure};
    *opened = (client){.library = library};
    warning_count = 0;
    *last_warning = *last_failure = '\0';
    if (!CHECK(open_lender(&host, compute_capability, &opened->lent)))
        return SINGA_ERROR_BACKEND;
    singa_status status = library->open(&opened->lent, &opened->context);
    if (status != SINGA_OK)
        close_lender(&opened->lent);
    return status;
}

void close_client(client *closed)
{
    closed->library->close(closed->context);
    close_lender(&closed->lent);
}

singa_status prepare_offer(const client *to, const offer *call, singa_prepared *prepared)
{
    *prepared = (singa_prepared){.size = sizeof *prepared};
    return to->library->math.prepare(to->context, request_of(call), prepared);
}

const char *outcome_of(const client *to, const offer *call)
{
    static singa_prepared prepared;
    singa_status status = prepare_offer(to, call, &prepared);
    if (status != SINGA_OK) {
        CHECK_THAT(status == SINGA_ERROR_UNSUPPORTED, "failed: %s", last_failure);
        return last_failure;
    }
    to->library->math.release(to->context, prepared.kernel);
    return prepared.implementation;
}

void check_taken(const char *file, int line, const char *outcome, const char *implementation)
{
    tap_check(file, line, strcmp(outcome, implementation) == 0, "'%s', and not '%s'", outcome,
              implementation);
}

static singa_buffer zeros(const client *owner, size_t bytes)
{
    singa_buffer made = {0};
    if (bytes)
        owner->lent.memory->alloc(NULL, bytes, &made.handle);
    return made;
}

static singa_buffer zeros_for(const client *owner, const singa_operand *layout)
{
    return zeros(owner, layout->rank ? element_span(layout) * singa_dtype_size(layout->dtype) : 0);
}

singa_status run_offer(const client *to, const offer *call, const singa_prepared *prepared,
                       void *stream)
{
    enum { OUTPUTS = LENGTH(call->inputs), SCRATCH = OUTPUTS + LENGTH(call->outputs), STATE };
    singa_buffer buffers[STATE + 1];
    for (int index = 0; index < SCRATCH; index++)
        buffers[index] =
            zeros_for(to, index < OUTPUTS ? &call->inputs[index] : &call->outputs[index - OUTPUTS]);
    buffers[SCRATCH] = zeros(to, prepared->scratch_bytes);
    buffers[STATE] = zeros(to, prepared->state_bytes);
    singa_arguments arguments = {sizeof arguments, buffers, buffers + OUTPUTS,
                                 .scratch = buffers[SCRATCH], .state = buffers[STATE]};
    singa_status status = to->library->math.run(to->context, stream, prepared->kernel, &arguments);
    for (int index = 0; index <= STATE; index++)
        to->lent.memory->free(NULL, buffers[index].handle);
    return status;
}

void ignore_leaks(void)
{
    void (*disable)(void) = dlsym(RTLD_DEFAULT, "__lsan_disable");
    if (disable)
        disable();
}
