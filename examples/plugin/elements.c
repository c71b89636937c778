/* Finding, reading, converting and writing the elements of strided operands of any dtype. */
#include "example.h"

#include <math.h>

int64_t count_over(const singa_operand *operand, uint32_t axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < operand->rank; axis++)
        if (axes >> axis & 1)
            count *= operand->shape[axis];
    return count;
}

int64_t offset_of(const singa_operand *operand, uint32_t axes, int64_t position)
{
    int64_t offset = 0;
    for (int axis = operand->rank - 1; axis >= 0 && position > 0; axis--) {
        if (axes >> axis & 1) {
            offset += position % operand->shape[axis] * operand->strides[axis];
            position /= operand->shape[axis];
        }
    }
    return offset * (int64_t)singa_dtype_size(operand->dtype);
}

int64_t line_count(const singa_operand *operand, int axis)
{
    return count_over(operand, ~(1U << axis));
}

line line_of(const singa_operand *operand, singa_buffer buffer, int axis, int64_t position)
{
    return (line){
        .first = address_of(buffer) + offset_of(operand, ~(1U << axis), position),
        .step = operand->strides[axis] * (int64_t)singa_dtype_size(operand->dtype),
        .length = operand->shape[axis],
        .dtype = operand->dtype,
    };
}

/* The two 16-bit floats differ only in where the exponent ends and the fraction begins. */
enum { HALF_SIGN = 0x8000 };
typedef struct half_format {
    int fraction_bits;
    int least_exponent;
    int infinity;
} half_format;

static half_format format_of(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT16 ? (half_format){10, -14, 0x7c00} : (half_format){7, -126, 0x7f80};
}

static uint16_t pack_half(double value, singa_dtype dtype)
{
    half_format format = format_of(dtype);
    if (isnan(value))
        return HALF_SIGN - 1;
    double exponent = fmax(logb(value), format.least_exponent);
    double bits = format.infinity;
    if (isfinite(value)) {
        /* The leading 1, and any carry from rounding, add to the exponent field. */
        double significand = rint(ldexp(fabs(value), format.fraction_bits - (int)exponent));
        bits = ldexp(exponent - format.least_exponent, format.fraction_bits) + significand;
    }
    return (signbit(value) ? HALF_SIGN : 0) | (int)fmin(bits, format.infinity);
}

static double unpack_half(uint16_t bits, singa_dtype dtype)
{
    half_format format = format_of(dtype);
    int magnitude = bits & ~HALF_SIGN;
    double value = magnitude == format.infinity ? INFINITY : NAN;
    if (magnitude < format.infinity) {
        int field = magnitude >> format.fraction_bits;
        int doublings = field > 0 ? field - 1 : 0;
        int significand = magnitude - (doublings << format.fraction_bits);
        value = ldexp(significand, format.least_exponent + doublings - format.fraction_bits);
    }
    return bits & HALF_SIGN ? -value : value;
}

static int64_t saturate(double value)
{
    if (fabs(value) < 0x1p63)
        return (int64_t)value;
    if (isnan(value))
        return 0;
    return value < 0 ? INT64_MIN : INT64_MAX;
}

/* The value that an element of dtype `to` would hold, by the rules of COPY. */
number convert(number value, singa_dtype from, singa_dtype to)
{
    bool is_real = singa_dtype_is_float(from);
    double real = is_real ? value.real : (double)value.integer;
    if (to == SINGA_FLOAT32)
        return (number){.real = is_real ? (float)real : (float)value.integer};
    if (to == SINGA_FLOAT64)
        return (number){.real = real};
    if (singa_dtype_is_float(to))
        return (number){.real = unpack_half(pack_half(real, to), to)};
    if (to == SINGA_BOOL)
        return (number){.integer = real != 0};
    int64_t integer = is_real ? saturate(real) : value.integer;
    if (to == SINGA_INT64)
        return (number){.integer = integer};
    return (number){.integer = to == SINGA_INT32 ? (int32_t)integer : (uint8_t)integer};
}

number get(const line *source, int64_t index)
{
    const void *element = source->first + index * source->step;
    switch (source->dtype) {
    case SINGA_FLOAT32:
        return (number){.real = *(const float *)element};
    case SINGA_FLOAT64:
        return (number){.real = *(const double *)element};
    case SINGA_FLOAT16:
    case SINGA_BFLOAT16:
        return (number){.real = unpack_half(*(const uint16_t *)element, source->dtype)};
    case SINGA_INT32:
        return (number){.integer = *(const int32_t *)element};
    case SINGA_INT64:
        return (number){.integer = *(const int64_t *)element};
    default:
        return (number){.integer = *(const uint8_t *)element};
    }
}

void put(const line *destination, int64_t index, number value, singa_dtype from)
{
    void *element = destination->first + index * destination->step;
    value = convert(value, from, destination->dtype);
    switch (destination->dtype) {
    case SINGA_FLOAT32:
        *(float *)element = (float)value.real;
        break;
    case SINGA_FLOAT64:
        *(double *)element = value.real;
        break;
    case SINGA_FLOAT16:
    case SINGA_BFLOAT16:
        *(uint16_t *)element = pack_half(value.real, destination->dtype);
        break;
    case SINGA_INT32:
        *(int32_t *)element = (int32_t)value.integer;
        break;
    case SINGA_INT64:
        *(int64_t *)element = value.integer;
        break;
    default:
        *(uint8_t *)element = (uint8_t)value.integer;
    }
}
