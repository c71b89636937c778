/* COPY's conversions. For each DTYPE: DTYPE_stored, its type in memory; DTYPE_widen, to its
 * arithmetic type; and DTYPE_from_float32, DTYPE_from_float64 and DTYPE_from_int64. */
typedef float float32_stored;
typedef ushort float16_stored;
typedef ushort bfloat16_stored;
typedef int int32_stored;
typedef long int64_stored;
typedef uchar uint8_stored;
typedef uchar boolean_stored;

#define float32_widen(x) (x)
#define float64_widen(x) (x)
#define float16_widen(x) half_bits_to_float(x)
#define bfloat16_widen(x) as_float((uint)(x) << 16)
#define int32_widen(x) ((long)(x))
#define int64_widen(x) (x)
#define uint8_widen(x) ((long)(x))
#define boolean_widen(x) ((long)(x))

#ifndef PRELUDE_ROUNDS_BFLOAT16
INLINE ushort bfloat16_from_float32(float x)
{
    uint bits = as_uint(x);
    uint rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (ushort)(x != x ? 0x7fc0 : rounded >> 16);
}
#endif

INLINE long int64_from_float32(float x)
{
    if (fabs(x) < 0x1p63f)
        return (long)x;
    return x != x ? 0 : x > 0 ? LONG_MAX : LONG_MIN;
}

#define float32_from_float32(x) (x)
#define float16_from_float32(x) float_to_half_bits(x)
#define int32_from_float32(x) ((int)int64_from_float32(x))
#define uint8_from_float32(x) ((uchar)int64_from_float32(x))
#define boolean_from_float32(x) ((uchar)((x) != 0))

/* An inexact float gets its last bit set, so that rounding it again to 16 bits gives what rounding
 * once would. */
INLINE float rounded_to_odd(float nearest, bool too_large, bool too_small)
{
    uint bits = as_uint(nearest) - (too_large ? 1 : 0);
    return as_float(too_large || too_small ? bits | 1 : bits);
}

INLINE float odd_float_from_int64(long x)
{
    float nearest = (float)x;
    ulong size = (ulong)abs(x);
    ulong rounded_size = (ulong)fabs(nearest);
    return rounded_to_odd(nearest, rounded_size > size, rounded_size < size);
}

#define float32_from_int64(x) ((float)(x))
#define float16_from_int64(x) float16_from_float32(odd_float_from_int64(x))
#define bfloat16_from_int64(x) bfloat16_from_float32(odd_float_from_int64(x))
#define int32_from_int64(x) ((int)(x))
#define int64_from_int64(x) (x)
#define uint8_from_int64(x) ((uchar)(x))
#define boolean_from_int64(x) ((uchar)((x) != 0))

#if HAS_FLOAT64
typedef double float64_stored;

INLINE float odd_float_from_float64(double x)
{
    float nearest = (float)x;
    double rounded_size = fabs(nearest);
    return rounded_to_odd(nearest, rounded_size > fabs(x), rounded_size < fabs(x));
}

INLINE long int64_from_float64(double x)
{
    if (fabs(x) < 0x1p63)
        return (long)x;
    return x != x ? 0 : x > 0 ? LONG_MAX : LONG_MIN;
}

#define float64_from_float32(x) ((double)(x))
#define float64_from_int64(x) ((double)(x))
#define float32_from_float64(x) ((float)(x))
#define float64_from_float64(x) (x)
#define float16_from_float64(x) float16_from_float32(odd_float_from_float64(x))
#define bfloat16_from_float64(x) bfloat16_from_float32(odd_float_from_float64(x))
#define int32_from_float64(x) ((int)int64_from_float64(x))
#define uint8_from_float64(x) ((uchar)int64_from_float64(x))
#define boolean_from_float64(x) ((uchar)((x) != 0))
#endif

