/* Reduce, arg-reduce, scan and select: at most two launches each. See device/fold_kernels.cl. */
#include "call.h"

uint64_t prim_fold_scratch(const singa_prim_plan *plan, uint64_t count, uint64_t segments)
{
    uint64_t parts = prim_parts_of(plan, count, segments);
    return parts > 1 ? segments * parts * prim_result_bytes(plan) : 0;
}

/* Ragged segments may hide a long one, however short they are on average. */
static bool has_short_segments(const prim_call *call)
{
    /* A work-item's reads then stay within a cache line or two. */
    const uint64_t longest = 32;
    const prim_numbers *numbers = &call->numbers;
    return call->plan->has_tiles && !numbers->is_ragged && numbers->segments > 1 &&
           numbers->count / numbers->segments <= longest;
}

static singa_prim_status run(prim_call *call)
{
    const prim_numbers *numbers = &call->numbers;
    bool scans = prim_scans(call->plan->options.algorithm);
    if (has_short_segments(call)) {
        prim_launch(call, KERNEL_SHORT_SEGMENTS,
                    prim_divide_up(numbers->segments, call->plan->group));
        return call->status;
    }
    if (!scans || numbers->parts > 1)
        prim_launch_pieces(call, KERNEL_REDUCE);
    if (scans)
        prim_launch_pieces(call, KERNEL_SCAN);
    else if (numbers->parts > 1)
        prim_launch(call, KERNEL_MERGE, numbers->segments);
    return call->status;
}

singa_prim_status singa_prim_reduce(singa_prim_plan *plan, cl_command_queue queue,
                                    singa_prim_range scratch, singa_prim_range input,
                                    const singa_prim_segments *segments, singa_prim_range output)
{
    prim_call call;
    singa_prim_status status =
        prim_begin(&call, __func__, plan, SINGA_PRIM_REDUCE, SINGA_PRIM_REDUCE, queue);
    if (status)
        return status;
    prim_bind_input(&call, "input", input, segments);
    prim_bind(&call, SLOT_OUTPUT, "output", output, plan->options.output, call.numbers.segments);
    prim_bind_scratch(&call, scratch, false);
    return run(&call);
}

singa_prim_status singa_prim_arg_reduce(singa_prim_plan *plan, cl_command_queue queue,
                                        singa_prim_range scratch, singa_prim_range input,
                                        const singa_prim_segments *segments,
                                        singa_prim_range extremes, singa_prim_range positions)
{
    prim_call call;
    singa_prim_status status =
        prim_begin(&call, __func__, plan, SINGA_PRIM_ARG_MIN, SINGA_PRIM_ARG_MAX, queue);
    if (status)
        return status;
    prim_bind_input(&call, "input", input, segments);
    call.numbers.outputs = extremes.buffer ? call.numbers.segments : 0;
    prim_bind(&call, SLOT_OUTPUT, "extremes", extremes, plan->options.output, call.numbers.outputs);
    prim_bind(&call, SLOT_SECOND, "positions", positions, SINGA_PRIM_INT64, call.numbers.segments);
    prim_bind_scratch(&call, scratch, false);
    return run(&call);
}

singa_prim_status singa_prim_scan(singa_prim_plan *plan, cl_command_queue queue,
                                  singa_prim_range scratch, singa_prim_range input,
                                  const singa_prim_segments *segments, singa_prim_range output)
{
    prim_call call;
    singa_prim_status status = prim_begin(&call, __func__, plan, SINGA_PRIM_INCLUSIVE_SCAN,
                                          SINGA_PRIM_EXCLUSIVE_SCAN, queue);
    if (status)
        return status;
    prim_bind_input(&call, "input", input, segments);
    prim_bind(&call, SLOT_OUTPUT, "output", output, plan->options.output, input.count);
    prim_bind_scratch(&call, scratch, true);
    return run(&call);
}

singa_prim_status singa_prim_select(singa_prim_plan *plan, cl_command_queue queue,
                                    singa_prim_range scratch, singa_prim_range input,
                                    singa_prim_range flags, singa_prim_range output,
                                    singa_prim_range selected)
{
    prim_call call;
    singa_prim_status status =
        prim_begin(&call, __func__, plan, SINGA_PRIM_SELECT, SINGA_PRIM_SELECT, queue);
    if (status)
        return status;
    prim_bind_input(&call, "input", input, NULL);
    call.numbers.outputs = output.count;
    prim_bind(&call, SLOT_SIDE, "flags", flags,
              plan->has_predicate ? SINGA_PRIM_NO_TYPE : SINGA_PRIM_UINT8, input.count);
    prim_bind(&call, SLOT_OUTPUT, "output", output, plan->options.output, output.count);
    prim_bind(&call, SLOT_SECOND, "selected", selected, SINGA_PRIM_UINT64, 1);
    prim_bind_scratch(&call, scratch, false);
    return run(&call);
}
