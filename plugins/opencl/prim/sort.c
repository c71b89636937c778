/* Radix sort, from the lowest digit up, and top-k, which finds the kth key from the highest digit
 * down, gathers the winners and sorts only those. See device/radix_kernels.cl. */
#include "call.h"

#include <inttypes.h>

/* The meanings of `mode` and `settings`. */
enum { MODE_SORT, MODE_NARROW, MODE_GATHER };
enum { SHIFT, MAKES_POSITIONS, THRESHOLDS };

/* Offsets in the scratch, which starts with the pieces' counts. */
typedef struct scratch_layout {
    uint64_t thresholds;
    uint64_t keys;
    uint64_t values;
    uint64_t end;
} scratch_layout;

static scratch_layout lay_out(const singa_prim_plan *plan, uint64_t count, uint64_t segments,
                              uint64_t k)
{
    bool is_top_k = plan->options.algorithm == SINGA_PRIM_TOP_K;
    uint64_t sorted = is_top_k ? segments * k : count;
    uint64_t parts = prim_parts_of(plan, count, segments);
    uint64_t counts = parts > 1 ? segments * parts << plan->digit_bits : 0;
    scratch_layout layout;
    layout.thresholds = prim_align(counts * sizeof(cl_ulong));
    layout.keys = layout.thresholds + prim_align(is_top_k ? segments * sizeof(cl_ulong) : 0);
    layout.values = layout.keys + prim_align(sorted * prim_bytes_of(plan, plan->options.input));
    layout.end = layout.values + sorted * prim_bytes_of(plan, plan->options.values);
    return layout;
}

uint64_t prim_radix_scratch(const singa_prim_plan *plan, uint64_t count, uint64_t segments,
                            uint64_t k)
{
    if (plan->options.algorithm == SINGA_PRIM_TOP_K && segments > 0 && k > count / segments)
        return UINT64_MAX;
    return lay_out(plan, count, segments, k).end;
}

/* Keys and their values, in two buffers. */
typedef struct pair_place {
    cl_mem buffers[2];
    uint64_t starts[2];
} pair_place;

/* `keys` is INPUT or OUTPUT; the slot after each holds the values. */
static pair_place place_of(const prim_call *call, prim_slot keys)
{
    return (pair_place){{call->buffers[keys], call->buffers[keys + 1]},
                        {call->numbers.starts[keys], call->numbers.starts[keys + 1]}};
}

static void set_place(prim_call *call, prim_slot keys, pair_place place)
{
    for (int i = 0; i < 2; i++) {
        call->buffers[keys + i] = place.buffers[i];
        call->numbers.starts[keys + i] = place.starts[i];
    }
}

static void count_digits(prim_call *call)
{
    if (call->numbers.parts > 1)
        prim_launch_pieces(call, KERNEL_COUNT);
}

static uint64_t key_bits(const singa_prim_plan *plan)
{
    return 8 * prim_bytes_of(plan, plan->options.input);
}

/* Passes alternate between scratch and the output, so only the first one reads the input. */
static void sort_passes(prim_call *call, scratch_layout layout)
{
    cl_mem work = call->buffers[SLOT_WORK];
    uint64_t start = call->numbers.starts[SLOT_WORK];
    pair_place targets[] = {{{work, work}, {start + layout.keys, start + layout.values}},
                            place_of(call, SLOT_OUTPUT)};
    call->numbers.mode = MODE_SORT;
    for (uint64_t pass = 0; pass < key_bits(call->plan) / call->plan->digit_bits; pass++) {
        call->numbers.settings[SHIFT] = pass * call->plan->digit_bits;
        set_place(call, SLOT_OUTPUT, targets[pass % 2]);
        count_digits(call);
        prim_launch_pieces(call, KERNEL_SCATTER);
        set_place(call, SLOT_INPUT, targets[pass % 2]);
        call->numbers.settings[MAKES_POSITIONS] = false;
    }
}

static void check_positions_fit(prim_call *call)
{
    const prim_type *type = prim_type_of(call->plan->options.values);
    const prim_numbers *numbers = &call->numbers;
    if (call->status || !call->plan->options.positions || type->bytes == 8 || !numbers->segments)
        return;
    uint64_t longest = numbers->is_ragged ? numbers->count : numbers->count / numbers->segments;
    if (longest > UINT64_C(1) << (8 * type->bytes - type->is_signed))
        call->status =
            PRIM_REFUSE("the positions of %" PRIu64 " keys do not fit %s", longest, type->name);
}

static void bind_inputs(prim_call *call, singa_prim_range keys, singa_prim_range values,
                        const singa_prim_segments *segments)
{
    const singa_prim_plan_options *options = &call->plan->options;
    prim_bind_input(call, "keys", keys, segments);
    prim_bind(call, SLOT_SIDE, "values", values,
              options->positions ? SINGA_PRIM_NO_TYPE : options->values, keys.count);
    check_positions_fit(call);
    call->numbers.settings[MAKES_POSITIONS] = options->positions;
}

singa_prim_status singa_prim_sort(singa_prim_plan *plan, cl_command_queue queue,
                                  singa_prim_range scratch, singa_prim_range keys,
                                  singa_prim_range values, const singa_prim_segments *segments,
                                  singa_prim_range sorted_keys, singa_prim_range sorted_values)
{
    prim_call call;
    singa_prim_status status =
        prim_begin(&call, __func__, plan, SINGA_PRIM_SORT, SINGA_PRIM_SORT, queue);
    if (status)
        return status;
    bind_inputs(&call, keys, values, segments);
    prim_bind(&call, SLOT_OUTPUT, "sorted_keys", sorted_keys, plan->options.input, keys.count);
    prim_bind(&call, SLOT_SECOND, "sorted_values", sorted_values, plan->options.values, keys.count);
    prim_bind_scratch(&call, scratch, true);
    if (!call.status && keys.count > 0)
        sort_passes(&call, lay_out(plan, keys.count, call.numbers.segments, 0));
    return call.status;
}

/* Leaves each segment's k winners in the output, with equal keys in their first order. */
static void gather_winners(prim_call *call, scratch_layout layout)
{
    prim_numbers *numbers = &call->numbers;
    numbers->settings[THRESHOLDS] = layout.thresholds;
    prim_clear_scratch(call, layout.thresholds, numbers->segments * sizeof(cl_ulong));
    numbers->mode = MODE_NARROW;
    for (uint64_t bits = key_bits(call->plan); bits > 0; bits -= call->plan->digit_bits) {
        numbers->settings[SHIFT] = bits - call->plan->digit_bits;
        count_digits(call);
        prim_launch(call, KERNEL_NARROW, numbers->segments);
    }
    numbers->mode = MODE_GATHER;
    count_digits(call);
    prim_launch_pieces(call, KERNEL_SCATTER);
}

singa_prim_status singa_prim_top_k(singa_prim_plan *plan, cl_command_queue queue,
                                   singa_prim_range scratch, singa_prim_range keys,
                                   singa_prim_range values, const singa_prim_segments *segments,
                                   uint64_t k, singa_prim_range top_keys,
                                   singa_prim_range top_values)
{
    prim_call call;
    prim_numbers *numbers = &call.numbers;
    singa_prim_status status =
        prim_begin(&call, __func__, plan, SINGA_PRIM_TOP_K, SINGA_PRIM_TOP_K, queue);
    if (status)
        return status;
    if (segments && segments->offsets)
        return PRIM_FAIL(SINGA_PRIM_ERROR_UNSUPPORTED, "top-k takes equal segments, not offsets");
    bind_inputs(&call, keys, values, segments);
    if (call.status || numbers->segments == 0)
        return call.status;
    if (k > keys.count / numbers->segments)
        return PRIM_REFUSE("k is %" PRIu64 ", but a segment has %" PRIu64 " keys", k,
                           (uint64_t)(keys.count / numbers->segments));
    uint64_t winners = numbers->segments * k;
    numbers->outputs = k;
    prim_bind(&call, SLOT_OUTPUT, "top_keys", top_keys, plan->options.input, winners);
    prim_bind(&call, SLOT_SECOND, "top_values", top_values, plan->options.values, winners);
    prim_bind_scratch(&call, scratch, false);
    if (call.status || k == 0)
        return call.status;

    scratch_layout layout = lay_out(plan, keys.count, numbers->segments, k);
    gather_winners(&call, layout);
    set_place(&call, SLOT_INPUT, place_of(&call, SLOT_OUTPUT));
    numbers->count = winners;
    numbers->parts = prim_parts_of(plan, winners, numbers->segments);
    numbers->settings[MAKES_POSITIONS] = false;
    if (k > 1)
        sort_passes(&call, layout);
    return call.status;
}
