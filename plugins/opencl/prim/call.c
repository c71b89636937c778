/* Checks a call's ranges, cuts its input into pieces, and launches its kernels. */
#include "call.h"

#include <inttypes.h>

/* Beyond any device, and low enough that no size in bytes overflows. */
static const uint64_t largest_count = UINT64_C(1) << 48;

/* ---- Sizes ---- */

uint64_t prim_divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

uint64_t prim_align(uint64_t bytes)
{
    return prim_divide_up(bytes, SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT;
}

uint64_t prim_parts_of(const singa_prim_plan *plan, uint64_t count, uint64_t segments)
{
    /* A piece is worth a launch, and all of them fill a large GPU or balance a large CPU. */
    enum { TILES_A_PIECE = 2, MOST_TILED_PIECES = 1024, CHUNK = 32768, MOST_CHUNKS = 256 };
    if (segments == 0)
        return 1;
    uint64_t shortest = plan->has_tiles ? TILES_A_PIECE * plan->group * plan->items : CHUNK;
    uint64_t most = prim_divide_up(plan->has_tiles ? MOST_TILED_PIECES : MOST_CHUNKS, segments);
    uint64_t parts = prim_divide_up(count / segments, shortest);
    parts = parts < most ? parts : most;
    return parts > 0 ? parts : 1;
}

uint64_t singa_prim_scratch_bytes(const singa_prim_plan *plan, uint64_t count, uint64_t segments,
                                  uint64_t outputs)
{
    if (!plan || count > largest_count || segments > largest_count)
        return UINT64_MAX;
    uint64_t bytes;
    if (plan->family == FAMILY_FOLD)
        bytes = prim_fold_scratch(plan, count, segments);
    else if (plan->family == FAMILY_HISTOGRAM)
        bytes = prim_histogram_scratch(plan, count, outputs);
    else
        bytes = prim_radix_scratch(plan, count, segments, outputs);
    /* The caller's offset may be anything. */
    return bytes == 0 || bytes == UINT64_MAX ? bytes : bytes + SCRATCH_ALIGNMENT - 1;
}

/* ---- Operands ---- */

singa_prim_status prim_begin(prim_call *call, const char *function, singa_prim_plan *plan,
                             singa_prim_algorithm first, singa_prim_algorithm last,
                             cl_command_queue queue)
{
    if (!plan)
        return PRIM_REFUSE("%s was given no plan", function);
    if (plan->options.algorithm < first || plan->options.algorithm > last)
        return PRIM_REFUSE("%s was given a plan for %s", function,
                           prim_algorithm_name(plan->options.algorithm));
    *call = (prim_call){.plan = plan, .queue = queue ? queue : plan->environment->queue};
    return queue ? prim_check_queue(plan->environment, queue) : SINGA_PRIM_OK;
}

static singa_prim_status check_range(const prim_call *call, const char *name,
                                     singa_prim_range range, size_t element_bytes)
{
    if (!range.buffer)
        return PRIM_REFUSE("the range `%s` has no buffer", name);
    size_t bytes = 0;
    cl_context context = NULL;
    cl_int code = clGetMemObjectInfo(range.buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(range.buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    if (code != CL_SUCCESS)
        return prim_check(code, "clGetMemObjectInfo");
    if (context != call->plan->environment->context)
        return PRIM_REFUSE("the buffer of `%s` belongs to another context", name);
    uint64_t capacity = bytes / element_bytes;
    if (range.offset > capacity || range.count > capacity - range.offset)
        return PRIM_REFUSE("the range `%s` has %" PRIu64 " elements from offset %" PRIu64
                           ", but its buffer holds %" PRIu64,
                           name, range.count, range.offset, capacity);
    return SINGA_PRIM_OK;
}

void prim_bind(prim_call *call, prim_slot slot, const char *name, singa_prim_range range,
               singa_prim_type type, uint64_t needed)
{
    if (call->status)
        return;
    if (type == SINGA_PRIM_NO_TYPE && range.buffer)
        call->status = PRIM_REFUSE("the plan has no use for the range `%s`", name);
    if (type == SINGA_PRIM_NO_TYPE || needed == 0)
        return;
    size_t element_bytes = prim_bytes_of(call->plan, type);
    if (range.count < needed)
        call->status =
            PRIM_REFUSE("the range `%s` has %" PRIu64 " %s, but the call needs %" PRIu64, name,
                        range.count, slot == SLOT_WORK ? "bytes" : "elements", needed);
    else
        call->status = check_range(call, name, range, element_bytes);
    call->buffers[slot] = range.buffer;
    call->names[slot] = name;
    call->bytes[slot] = needed * element_bytes;
    call->numbers.starts[slot] = range.offset * element_bytes;
}

void prim_bind_input(prim_call *call, const char *name, singa_prim_range input,
                     const singa_prim_segments *segments)
{
    singa_prim_segments cut = segments ? *segments : (singa_prim_segments){.count = 1};
    if (input.count > largest_count || cut.count > largest_count) {
        call->status = PRIM_REFUSE("a call takes at most 2^48 elements, and as many segments");
        return;
    }
    if (!cut.offsets && (cut.count == 0 ? input.count > 0 : input.count % cut.count != 0)) {
        call->status = PRIM_REFUSE("%" PRIu64 " elements do not make %" PRIu64 " equal segments",
                                   input.count, cut.count);
        return;
    }
    call->numbers.count = input.count;
    call->numbers.segments = cut.count;
    call->numbers.is_ragged = cut.offsets != NULL;
    call->numbers.parts = prim_parts_of(call->plan, input.count, cut.count);
    prim_bind(call, SLOT_INPUT, name, input, call->plan->options.input, input.count);
    if (cut.offsets)
        prim_bind(call, SLOT_OFFSETS, "offsets",
                  SINGA_PRIM_RANGE(cut.offsets, cut.offset, cut.count + 1), SINGA_PRIM_UINT64,
                  cut.count + 1);
}

static bool overlap(const prim_call *call, prim_slot first, prim_slot second)
{
    const cl_ulong *starts = call->numbers.starts;
    return call->buffers[first] && call->buffers[first] == call->buffers[second] &&
           starts[first] < starts[second] + call->bytes[second] &&
           starts[second] < starts[first] + call->bytes[first];
}

static bool is_in_place(const prim_call *call, prim_slot written, prim_slot other)
{
    bool is_pair = (written == SLOT_OUTPUT && other == SLOT_INPUT) ||
                   (written == SLOT_SECOND && other == SLOT_SIDE);
    return is_pair && call->numbers.starts[written] == call->numbers.starts[other] &&
           call->bytes[written] == call->bytes[other];
}

void prim_bind_scratch(prim_call *call, singa_prim_range scratch, bool works_in_place)
{
    prim_numbers *numbers = &call->numbers;
    if (call->status)
        return;
    prim_bind(
        call, SLOT_WORK, "scratch", scratch, SINGA_PRIM_UINT8,
        singa_prim_scratch_bytes(call->plan, numbers->count, numbers->segments, numbers->outputs));
    for (prim_slot written = SLOT_OUTPUT; written <= SLOT_WORK; written++) {
        for (prim_slot other = 0; other < SLOT_COUNT && !call->status; other++) {
            if (other != written && overlap(call, written, other) &&
                !(works_in_place && is_in_place(call, written, other)))
                call->status = PRIM_REFUSE("the ranges `%s` and `%s` overlap", call->names[written],
                                           call->names[other]);
        }
    }
    numbers->starts[SLOT_WORK] = prim_align(numbers->starts[SLOT_WORK]);
}

/* ---- Launches ---- */

static cl_int enqueue(const prim_call *call, cl_kernel kernel, size_t groups)
{
    cl_int code = clSetKernelArg(kernel, SLOT_COUNT, sizeof call->numbers, &call->numbers);
    for (cl_uint slot = 0; code == CL_SUCCESS && slot < SLOT_COUNT; slot++)
        code = clSetKernelArg(kernel, slot, sizeof(cl_mem), &call->buffers[slot]);
    if (code != CL_SUCCESS)
        return code;
    size_t work_items = groups * call->plan->group;
    return clEnqueueNDRangeKernel(call->queue, kernel, 1, NULL, &work_items, &call->plan->group, 0,
                                  NULL, NULL);
}

void prim_launch(prim_call *call, prim_kernel kernel, uint64_t tasks)
{
    /* Past these, a group takes several tasks. A CPU pays for each group that it starts. */
    enum { MOST_TILED_GROUPS = 32768, MOST_CHUNKED_GROUPS = 1024 };
    if (call->status || tasks == 0)
        return;
    uint64_t most = call->plan->has_tiles ? MOST_TILED_GROUPS : MOST_CHUNKED_GROUPS;
    call->numbers.tasks = tasks;
    pthread_mutex_lock(&call->plan->lock);
    cl_int code = enqueue(call, call->plan->kernels[kernel], tasks < most ? tasks : most);
    pthread_mutex_unlock(&call->plan->lock);
    call->status = prim_check(code, "launching a kernel");
}

void prim_launch_pieces(prim_call *call, prim_kernel kernel)
{
    prim_launch(call, kernel, call->numbers.segments * call->numbers.parts);
}

void prim_clear_scratch(prim_call *call, uint64_t offset, uint64_t bytes)
{
    const cl_uint zero = 0;
    if (call->status || bytes == 0)
        return;
    cl_int code =
        clEnqueueFillBuffer(call->queue, call->buffers[SLOT_WORK], &zero, sizeof zero,
                            call->numbers.starts[SLOT_WORK] + offset, bytes, 0, NULL, NULL);
    call->status = prim_check(code, "clEnqueueFillBuffer");
}
