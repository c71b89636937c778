/* The rig's elements as numbers, worked out from each format's definition. */
#include "rig.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const struct {
    size_t bytes;
    bool is_signed;
    int fraction_bits; /* of a float */
} formats[] = {
    [SINGA_PRIM_INT8] = {1, true, 0},     [SINGA_PRIM_UINT8] = {1, false, 0},
    [SINGA_PRIM_INT16] = {2, true, 0},    [SINGA_PRIM_UINT16] = {2, false, 0},
    [SINGA_PRIM_INT32] = {4, true, 0},    [SINGA_PRIM_UINT32] = {4, false, 0},
    [SINGA_PRIM_INT64] = {8, true, 0},    [SINGA_PRIM_UINT64] = {8, false, 0},
    [SINGA_PRIM_FLOAT16] = {2, true, 10}, [SINGA_PRIM_BFLOAT16] = {2, true, 7},
    [SINGA_PRIM_FLOAT32] = {4, true, 23}, [SINGA_PRIM_FLOAT64] = {8, true, 52},
};

bool rig_is_float(singa_prim_type type)
{
    return formats[type].fraction_bits > 0;
}

rig_array rig_make(singa_prim_type type, uint64_t count)
{
    rig_array array = rig_make_custom(formats[type].bytes, count);
    array.type = type;
    return array;
}

static long double decode_short_float(unsigned bits, int fraction_bits)
{
    int top = (1 << (15 - fraction_bits)) - 1;
    int exponent = (int)(bits & 0x7fff) >> fraction_bits;
    unsigned fraction = bits & ((1u << fraction_bits) - 1);
    double magnitude =
        exponent == 0 ? ldexp(fraction, 1 - top / 2 - fraction_bits)
                      : ldexp(fraction + (1u << fraction_bits), exponent - top / 2 - fraction_bits);
    if (exponent == top)
        magnitude = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

static unsigned encode_short_float(double value, int fraction_bits)
{
    int top = (1 << (15 - fraction_bits)) - 1;
    unsigned infinity = (unsigned)top << fraction_bits;
    unsigned sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return sign | infinity | (isnan(value) ? 1 : 0);
    int lowest = 1 - top / 2;
    int exponent = value == 0 || ilogb(value) < lowest ? lowest : ilogb(value);
    unsigned steps = (unsigned)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
    unsigned bits = ((unsigned)(exponent - lowest) << fraction_bits) + steps;
    return sign | (bits < infinity ? bits : infinity);
}

/* Hosts are taken to be little-endian. */
long double rig_get(rig_array array, uint64_t index)
{
    if (array.type == SINGA_PRIM_FLOAT32)
        return ((float *)array.host)[index];
    if (array.type == SINGA_PRIM_FLOAT64)
        return ((double *)array.host)[index];
    uint64_t bits = 0;
    memcpy(&bits, array.host + index * array.element_bytes, array.element_bytes);
    if (rig_is_float(array.type))
        return decode_short_float(bits, formats[array.type].fraction_bits);
    uint64_t sign =
        formats[array.type].is_signed ? UINT64_C(1) << (8 * array.element_bytes - 1) : 0;
    return (long double)(bits & ~sign) - (long double)(bits & sign);
}

void rig_set(rig_array array, uint64_t index, long double value)
{
    if (array.type == SINGA_PRIM_FLOAT32) {
        ((float *)array.host)[index] = (float)value;
    } else if (array.type == SINGA_PRIM_FLOAT64) {
        ((double *)array.host)[index] = (double)value;
    } else {
        uint64_t bits;
        if (rig_is_float(array.type))
            bits = encode_short_float((double)value, formats[array.type].fraction_bits);
        else
            bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
        memcpy(array.host + index * array.element_bytes, &bits, array.element_bytes);
    }
}

bool rig_same(rig_array actual, rig_array expected, bool by_bits)
{
    size_t bytes = expected.element_bytes;
    for (uint64_t i = 0; i < expected.range.count; i++) {
        if (memcmp(actual.host + i * bytes, expected.host + i * bytes, bytes) == 0)
            continue;
        if (expected.type == SINGA_PRIM_CUSTOM)
            return CHECK_THAT(false, "element %" PRIu64 " differs", i);
        long double found = rig_get(actual, i);
        long double wanted = rig_get(expected, i);
        if (by_bits || !(found == wanted || (isnan(found) && isnan(wanted))))
            return CHECK_THAT(false, "element %" PRIu64 " is %.20Lg, not %.20Lg", i, found, wanted);
    }
    return true;
}
