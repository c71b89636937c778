/* The public collectives, and the checks of their arguments. */
#include "comm/communicator.h"

/* `input` is NULL for a call in place. */
typedef struct collective {
    collective_kind kind;
    singa_tensor *output;
    singa_tensor *input;
    singa_reduction reduction;
    int root;
} collective;

static bool is_in_place(const collective *call)
{
    return call->kind == KIND_BROADCAST || call->kind == KIND_ALL_REDUCE;
}

static operand_use output_use(const singa_comm *comm, const collective *call)
{
    if (call->kind == KIND_BROADCAST && call->root == comm->rank)
        return USE_READ;
    return call->kind == KIND_ALL_REDUCE ? USE_BOTH : USE_WRITE;
}

static void check_counts(singa_scope *scope, const singa_comm *comm, const collective *call)
{
    int64_t input = singa_tensor_count(call->input);
    int64_t output = singa_tensor_count(call->output);
    int64_t whole = call->kind == KIND_ALL_GATHER ? output : input;
    int64_t other = call->kind == KIND_ALL_GATHER ? input : output;
    if (whole % comm->size != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%lld elements do not divide among %d ranks",
                   (long long)whole, comm->size);
    else if (other != (call->kind == KIND_ALL_TO_ALL ? whole : whole / comm->size))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the output %s does not fit the input %s on %d ranks",
                   singa_format_shape(singa_tensor_shape(call->output)).text,
                   singa_format_shape(singa_tensor_shape(call->input)).text, comm->size);
}

/* Other layouts go through a copy, so only these can harm each other. */
static void check_apart(singa_scope *scope, const collective *call)
{
    singa_place input = {.size = sizeof input};
    singa_place output = {.size = sizeof output};
    singa_tensor_place(scope, call->input, false, &input);
    if (singa_tensor_place(scope, call->output, false, &output) != SINGA_OK ||
        !input.is_row_major || !output.is_row_major)
        return;
    if (input.in_host_memory) {
        input.offset += (uintptr_t)input.handle;
        output.offset += (uintptr_t)output.handle;
    } else if (input.handle != output.handle) {
        return;
    }
    if (input.offset < output.offset + tensor_bytes(call->output) &&
        output.offset < input.offset + tensor_bytes(call->input))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the output overlaps the input");
}

static bool check(singa_scope *scope, const singa_comm *comm, const collective *call)
{
    singa_dtype dtype = singa_tensor_dtype(call->output);
    bool reduces = call->kind == KIND_ALL_REDUCE || call->kind == KIND_REDUCE_SCATTER;
    if (!call->output || (!call->input && !is_in_place(call)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a tensor is NULL");
    if (call->root < 0 || call->root >= comm->size)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the root is %d, but the ranks are 0 to %d",
                   call->root, comm->size - 1);
    if ((unsigned)call->reduction > SINGA_REDUCE_MAX)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "there is no reduction %d", (int)call->reduction);
    if (reduces && dtype == SINGA_BOOL && call->reduction < SINGA_REDUCE_MIN)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "bools have only a minimum and a maximum");
    /* What several ranks would refuse, a world of one refuses too. */
    if (output_use(comm, call) & USE_WRITE)
        singa_tensor_place(scope, call->output, true, &(singa_place){.size = sizeof(singa_place)});
    if (call->input) {
        if (singa_tensor_dtype(call->input) != dtype)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input is %s, but the output %s",
                       singa_dtype_name(singa_tensor_dtype(call->input)), singa_dtype_name(dtype));
        check_counts(scope, comm, call);
        check_apart(scope, call);
    }
    return singa_scope_status(scope) == SINGA_OK;
}

static void plan(singa_scope *scope, singa_transfer *transfer, const collective *call,
                 bool on_device)
{
    const singa_comm *comm = transfer->comm;
    wire_call wire = {.kind = call->kind, .reduction = call->reduction, .root = call->root};
    if (call->output) {
        wire.dtype = singa_tensor_dtype(call->output);
        wire.count =
            singa_tensor_count(call->kind == KIND_REDUCE_SCATTER ? call->input : call->output);
    }
    void (*bind)(singa_scope *, operand *, singa_tensor *, operand_use) =
        on_device ? devices_bind : operand_bind;
    if (call->input)
        bind(scope, &transfer->input, call->input, USE_READ);
    if (call->output && !(comm->size == 1 && is_in_place(call)))
        bind(scope, &transfer->output, call->output, output_use(comm, call));
    if (on_device)
        devices_plan(scope, transfer, wire);
    else
        collective_plan(scope, transfer, wire);
}

static singa_status begin(singa_scope *scope, singa_comm *comm, collective call,
                          singa_transfer **handle)
{
    const char *name = collective_name(call.kind);
    if (!comm_is_ready(scope, comm, name, handle))
        return singa_scope_status(scope);
    bool on_device = call.kind != KIND_BARRIER && check(scope, comm, &call) &&
                     devices_serve(scope, comm, call.output);
    if (singa_scope_status(scope) != SINGA_OK)
        return singa_fail_context(scope, "%s", name);
    singa_transfer *transfer = transfer_acquire(scope, comm, name);
    if (!transfer)
        return singa_scope_status(scope);
    plan(scope, transfer, &call, on_device);
    return transfer_launch(scope, transfer, handle);
}

singa_status singa_comm_barrier(singa_scope *scope, singa_comm *comm, singa_transfer **transfer)
{
    return begin(scope, comm, (collective){.kind = KIND_BARRIER}, transfer);
}

singa_status singa_comm_broadcast(singa_scope *scope, singa_comm *comm, singa_tensor *tensor,
                                  int root, singa_transfer **transfer)
{
    collective call = {.kind = KIND_BROADCAST, .output = tensor, .root = root};
    return begin(scope, comm, call, transfer);
}

singa_status singa_comm_all_reduce(singa_scope *scope, singa_comm *comm, singa_tensor *tensor,
                                   singa_reduction reduction, singa_transfer **transfer)
{
    collective call = {.kind = KIND_ALL_REDUCE, .output = tensor, .reduction = reduction};
    return begin(scope, comm, call, transfer);
}

singa_status singa_comm_reduce_scatter(singa_scope *scope, singa_comm *comm, singa_tensor *output,
                                       singa_tensor *input, singa_reduction reduction,
                                       singa_transfer **transfer)
{
    collective call = {
        .kind = KIND_REDUCE_SCATTER, .output = output, .input = input, .reduction = reduction};
    return begin(scope, comm, call, transfer);
}

singa_status singa_comm_all_gather(singa_scope *scope, singa_comm *comm, singa_tensor *output,
                                   singa_tensor *input, singa_transfer **transfer)
{
    collective call = {.kind = KIND_ALL_GATHER, .output = output, .input = input};
    return begin(scope, comm, call, transfer);
}

singa_status singa_comm_all_to_all(singa_scope *scope, singa_comm *comm, singa_tensor *output,
                                   singa_tensor *input, singa_transfer **transfer)
{
    collective call = {.kind = KIND_ALL_TO_ALL, .output = output, .input = input};
    return begin(scope, comm, call, transfer);
}
