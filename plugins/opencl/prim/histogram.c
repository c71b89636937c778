/* Histograms: turns the bounds into the kernel's arithmetic. See device/histogram.cl. */
#include "call.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The meanings of `settings`. LIMIT is the upper bound of floats, and the span of integers. */
enum { LOWER, LIMIT, SCALE, DIVISOR };

/* A bin's number fits 32 bits, with room to round. */
static const uint64_t most_bins = UINT64_C(1) << 31;

static uint64_t parts_of(const singa_prim_plan *plan, uint64_t count, uint64_t bins)
{
    uint64_t parts = prim_parts_of(plan, count, 1);
    /* A chunk has a row to itself, and must do more than clear it. */
    if (!plan->has_tiles && parts > count / bins)
        parts = count / bins;
    uint64_t fewest = count / ROW_CAPACITY + 1;
    return parts > fewest ? parts : fewest;
}

static uint64_t rows_of(const singa_prim_plan *plan, uint64_t count, uint64_t bins)
{
    return plan->has_tiles ? count / ROW_CAPACITY + 1 : parts_of(plan, count, bins);
}

uint64_t prim_histogram_scratch(const singa_prim_plan *plan, uint64_t count, uint64_t bins)
{
    if (bins == 0 || bins > most_bins)
        return UINT64_MAX;
    uint64_t row_bytes = prim_divide_up(bins, ROW_GRAIN) * ROW_GRAIN * sizeof(cl_uint);
    return rows_of(plan, count, bins) * row_bytes;
}

static uint64_t common_divisor(uint64_t first, uint64_t second)
{
    return second == 0 ? first : common_divisor(second, first % second);
}

static uint64_t bits_of_whole(double number)
{
    return number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
}

/* bin = (x - lower) * bins / span, in unsigned 64 bits, with the fraction in its lowest terms. */
static singa_prim_status set_integer_bounds(prim_call *call, double lower, double upper)
{
    bool is_uint64 = call->plan->options.accumulator == SINGA_PRIM_UINT64;
    if (lower != floor(lower) || upper != floor(upper))
        return PRIM_REFUSE("the bounds of integers are whole numbers, unlike %g and %g", lower,
                           upper);
    if (lower < (is_uint64 ? 0 : -0x1p63) || upper > (is_uint64 ? 0x1p64 : 0x1p63))
        return PRIM_REFUSE("the bounds %g and %g are beyond 64-bit integers", lower, upper);
    uint64_t span = (upper == 0x1p64 ? 0 : bits_of_whole(upper)) - bits_of_whole(lower);
    uint64_t common = common_divisor(span, call->numbers.outputs);
    uint64_t scale = call->numbers.outputs / common;
    if (span == 0 || span > UINT64_MAX / scale)
        return PRIM_FAIL(SINGA_PRIM_ERROR_UNSUPPORTED,
                         "%" PRIu64 " exact bins from %g to %g need more than 64 bits; shift the "
                         "elements down with a transform",
                         (uint64_t)call->numbers.outputs, lower, upper);
    cl_ulong *settings = call->numbers.settings;
    settings[LOWER] = bits_of_whole(lower);
    settings[LIMIT] = span;
    settings[SCALE] = scale;
    settings[DIVISOR] = span / common;
    return SINGA_PRIM_OK;
}

/* A float is below a bound exactly when it is below the bound rounded up. */
static uint64_t bits_of_real(double number, bool is_float64)
{
    uint64_t wide_bits;
    uint32_t narrow_bits;
    float narrow = (float)number;
    if (narrow < number)
        narrow = nextafterf(narrow, INFINITY);
    memcpy(&wide_bits, &number, sizeof number);
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    return is_float64 ? wide_bits : narrow_bits;
}

static singa_prim_status set_float_bounds(prim_call *call, double lower, double upper)
{
    bool is_float64 = call->plan->options.accumulator == SINGA_PRIM_FLOAT64;
    double largest = is_float64 ? DBL_MAX : FLT_MAX;
    double scale = (double)call->numbers.outputs / (upper - lower);
    if (lower < -largest || upper > largest || upper - lower > largest || scale > largest)
        return PRIM_REFUSE("bins from %g to %g are beyond the accumulator's range", lower, upper);
    call->numbers.settings[LOWER] = bits_of_real(lower, is_float64);
    call->numbers.settings[LIMIT] = bits_of_real(upper, is_float64);
    call->numbers.settings[SCALE] = bits_of_real(scale, is_float64);
    return SINGA_PRIM_OK;
}

static singa_prim_status set_bins(prim_call *call, double lower, double upper, uint64_t bins)
{
    if (bins == 0 || bins > most_bins)
        return PRIM_REFUSE("a histogram has from 1 to 2^31 bins, not %" PRIu64, bins);
    if (!(lower < upper))
        return PRIM_REFUSE("the lower bound, %g, is not below the upper, %g", lower, upper);
    call->numbers.outputs = bins;
    if (prim_is_float(call->plan->options.accumulator))
        return set_float_bounds(call, lower, upper);
    return set_integer_bounds(call, lower, upper);
}

singa_prim_status singa_prim_histogram(singa_prim_plan *plan, cl_command_queue queue,
                                       singa_prim_range scratch, singa_prim_range input,
                                       double lower, double upper, singa_prim_range bins)
{
    prim_call call;
    singa_prim_status status =
        prim_begin(&call, __func__, plan, SINGA_PRIM_HISTOGRAM, SINGA_PRIM_HISTOGRAM, queue);
    if (!status)
        status = set_bins(&call, lower, upper, bins.count);
    if (status)
        return status;
    prim_bind_input(&call, "input", input, NULL);
    prim_bind(&call, SLOT_OUTPUT, "bins", bins, plan->options.output, bins.count);
    prim_bind_scratch(&call, scratch, false);

    prim_clear_scratch(&call, 0, prim_histogram_scratch(plan, input.count, bins.count));
    call.numbers.parts = parts_of(plan, input.count, bins.count);
    prim_launch_pieces(&call, KERNEL_TALLY);

    call.numbers.count = bins.count;
    call.numbers.parts = prim_parts_of(plan, bins.count, 1);
    call.numbers.outputs = rows_of(plan, input.count, bins.count);
    prim_launch_pieces(&call, KERNEL_ADD_ROWS);
    return call.status;
}
