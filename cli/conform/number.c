/* Rounding, conversion and comparison of values, and their bits in memory. */
#include "number.h"

#include <float.h>
#include <string.h>

/* An intermediate such as exp(-x) leaves the range a little before the result does. */
enum { UNDERFLOW_MARGIN = 256 };

enum { STEP_ROUNDINGS = 2 };

enum { SIGN_BIT = 0x8000 };

typedef struct narrow_format {
    int fraction_bits;
    int bias;
} narrow_format;

static narrow_format format_of(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT16 ? (narrow_format){10, 15} : (narrow_format){7, 127};
}

/* The bits of the nearest 16-bit float. A significand that rounds up carries into the exponent. */
static uint16_t encode_narrow(double real, narrow_format format)
{
    int sign = signbit(real) ? SIGN_BIT : 0;
    int infinity = (2 * format.bias + 1) << format.fraction_bits;
    if (isnan(real))
        return (uint16_t)(infinity | 1 << (format.fraction_bits - 1));
    int exponent = real == 0 ? -format.bias : ilogb(real);
    if (exponent > format.bias)
        return (uint16_t)(sign | infinity);
    if (exponent < 1 - format.bias)
        exponent = 1 - format.bias;
    int significand = (int)rint(ldexp(fabs(real), format.fraction_bits - exponent));
    return (uint16_t)(sign |
                      (((exponent + format.bias - 1) << format.fraction_bits) + significand));
}

static double decode_narrow(uint16_t bits, narrow_format format)
{
    int one = 1 << format.fraction_bits;
    int fraction = bits % one;
    int exponent = bits % SIGN_BIT / one;
    double magnitude = 0;
    if (exponent == 2 * format.bias + 1)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(fraction, 1 - format.bias - format.fraction_bits);
    else
        magnitude = ldexp(one + fraction, exponent - format.bias - format.fraction_bits);
    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static double round_to(singa_dtype dtype, double real)
{
    if (dtype == SINGA_FLOAT64)
        return real;
    if (dtype == SINGA_FLOAT32)
        return (float)real;
    return decode_narrow(encode_narrow(real, format_of(dtype)), format_of(dtype));
}

double epsilon_of(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
}

number within(double real, double error, singa_dtype dtype)
{
    /* Otherwise an infinite term would excuse every result. */
    if (!isfinite(real))
        return with_either_zero(exactly(real));
    double underflow = UNDERFLOW_MARGIN * (dtype == SINGA_FLOAT64 ? DBL_MIN : FLT_MIN);
    return (number){.real = real, .error = error + underflow};
}

number with_either_zero(number value)
{
    if (value.real == 0 && value.error == 0)
        value.error = DBL_MIN;
    return value;
}

number as_factor(number value, singa_dtype dtype)
{
    if (singa_dtype_size(dtype) != 2 || !isfinite(value.real))
        return value;
    narrow_format format = format_of(dtype);
    double least_normal = ldexp(1, 1 - format.bias);
    value.error +=
        ldexp(fmax(fabs(value.real) + value.error, least_normal), -format.fraction_bits - 1);
    return value;
}

bool may_flush(double real, singa_dtype dtype)
{
    return (dtype == SINGA_FLOAT32 || dtype == SINGA_BFLOAT16) && real != 0 && fabs(real) < FLT_MIN;
}

number flushed(number value, singa_dtype dtype)
{
    return may_flush(value.real, dtype) ? exactly(copysign(0, value.real)) : value;
}

static int64_t truncate_saturating(double real)
{
    if (isnan(real))
        return 0;
    if (fabs(real) >= 0x1p63)
        return real > 0 ? INT64_MAX : INT64_MIN;
    return (int64_t)real;
}

static number convert_to_integer(number value, singa_dtype from, singa_dtype to)
{
    if (to == SINGA_BOOL) {
        bool unsure = value.error > 0 && fabs(value.real) <= value.error;
        return unsure ? anything() : integer(value.real != 0);
    }
    int64_t whole = value.whole;
    if (singa_dtype_is_float(from)) {
        whole = truncate_saturating(value.real - value.error);
        if (whole != truncate_saturating(value.real + value.error))
            return anything();
    }
    if (to == SINGA_INT64)
        return integer(whole);
    return integer(to == SINGA_INT32 ? (int32_t)(uint32_t)whole : (uint8_t)whole);
}

static double distance(double a, double b)
{
    return a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b);
}

number convert(number value, singa_dtype from, singa_dtype to)
{
    if (isinf(value.error))
        return value;
    if (!singa_dtype_is_float(to))
        return convert_to_integer(value, from, to);
    /* By way of a double, a long integer would be rounded twice. */
    if (!singa_dtype_is_float(from) && to == SINGA_FLOAT32)
        return exactly((float)value.whole);

    number result = exactly(round_to(to, value.real));
    if (value.error > 0) {
        result.error = fmax(distance(round_to(to, value.real - value.error), result.real),
                            distance(round_to(to, value.real + value.error), result.real));
        result = with_either_zero(result);
    }
    /* PyTorch reaches 16 bits by way of float32, so that rounding twice is allowed too. */
    if (singa_dtype_size(to) == 2)
        result.error = fmax(result.error, distance(round_to(to, (float)value.real), result.real));
    return result;
}

bool matches(number expected, number actual, singa_dtype dtype)
{
    if (isinf(expected.error))
        return true;
    if (!singa_dtype_is_float(dtype))
        return actual.whole == expected.whole;
    if (isnan(expected.real))
        return isnan(actual.real);
    if (expected.error == 0 && !signbit(actual.real) != !signbit(expected.real))
        return false;
    return round_to(dtype, expected.real - expected.error) <= actual.real &&
           actual.real <= round_to(dtype, expected.real + expected.error);
}

number load_element(const void *array, int64_t index, singa_dtype dtype)
{
    switch (dtype) {
    case SINGA_FLOAT32:
        return exactly(((const float *)array)[index]);
    case SINGA_FLOAT64:
        return exactly(((const double *)array)[index]);
    case SINGA_FLOAT16:
    case SINGA_BFLOAT16:
        return exactly(decode_narrow(((const uint16_t *)array)[index], format_of(dtype)));
    case SINGA_INT32:
        return integer(((const int32_t *)array)[index]);
    case SINGA_INT64:
        return integer(((const int64_t *)array)[index]);
    default:
        return integer(((const uint8_t *)array)[index]);
    }
}

void store_bits(void *array, int64_t index, singa_dtype dtype, uint64_t bits)
{
    uint32_t word = (uint32_t)bits;
    uint16_t half = (uint16_t)bits;
    switch (singa_dtype_size(dtype)) {
    case sizeof bits:
        memcpy((uint64_t *)array + index, &bits, sizeof bits);
        break;
    case sizeof word:
        memcpy((uint32_t *)array + index, &word, sizeof word);
        break;
    case sizeof half:
        memcpy((uint16_t *)array + index, &half, sizeof half);
        break;
    default:
        ((uint8_t *)array)[index] = (uint8_t)bits;
    }
}

void store_element(void *array, int64_t index, singa_dtype dtype, number value)
{
    if (dtype == SINGA_FLOAT32)
        ((float *)array)[index] = (float)value.real;
    else if (dtype == SINGA_FLOAT64)
        ((double *)array)[index] = value.real;
    else if (singa_dtype_is_float(dtype))
        store_bits(array, index, dtype, encode_narrow(value.real, format_of(dtype)));
    else
        store_bits(array, index, dtype, (uint64_t)value.whole & (dtype == SINGA_BOOL ? 1 : ~0ULL));
}

/* Roundings add up like a random walk. Even for terms of one sign, added one by one, this is
 * several standard deviations; the constant covers short sums and the rounding of each term. */
double relative_sum_error(int64_t terms, singa_dtype dtype)
{
    return (2 + sqrt((double)terms)) * epsilon_of(dtype);
}

number total_of(sum running, singa_dtype dtype)
{
    double rounding = relative_sum_error(running.terms, dtype) * running.magnitude;
    return within(running.total, rounding + running.inherited, dtype);
}

number dot(const number *a, int64_t a_step, const number *b, int64_t b_step, int64_t count,
           singa_dtype dtype)
{
    sum products = {0};
    for (int64_t index = 0; index < count; index++)
        add_product(&products, a[index * a_step], b[index * b_step]);
    return total_of(products, dtype);
}

number plus(number a, number b, singa_dtype dtype)
{
    double rounding = STEP_ROUNDINGS * epsilon_of(dtype) * (fabs(a.real) + fabs(b.real));
    return within(a.real + b.real, a.error + b.error + rounding, dtype);
}

number minus(number a, number b, singa_dtype dtype)
{
    b.real = -b.real;
    return plus(a, b, dtype);
}

number times(number a, number b, singa_dtype dtype)
{
    double rounding = STEP_ROUNDINGS * epsilon_of(dtype) * fabs(a.real * b.real);
    return within(a.real * b.real, product_error(a, b) + rounding, dtype);
}
