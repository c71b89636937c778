/* Casts of consecutive elements, written without branches so that the compiler vectorises them. */
#include "loops.h"
#include "simd.h"

/* At -O2, GCC vectorises a loop of unknown length only when asked. */
#if defined(_OPENMP) && !defined(__clang__)
#define VECTORISE _Pragma("omp simd")
#else
#define VECTORISE
#endif

enum { FLOAT_INFINITY = 0x7f800000, FLOAT_QUIET = 0x400000, HALF_INFINITY = 0x7c00 };

ALWAYS_INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ALWAYS_INLINE uint32_t choose(bool condition, uint32_t a, uint32_t b)
{
    uint32_t mask = -(uint32_t)condition;
    return (a & mask) | (b & ~mask);
}

/* Drops the low `count` bits, rounding to nearest even. */
ALWAYS_INLINE uint32_t round_off(uint32_t bits, int count)
{
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

ALWAYS_INLINE uint16_t to_bfloat(uint32_t bits)
{
    bool is_nan = (int32_t)(bits & INT32_MAX) > FLOAT_INFINITY;
    return choose(is_nan, (bits | FLOAT_QUIET) >> 16, round_off(bits, 16));
}

/* A half has 13 fewer bits of fraction, and the bias of its exponent is less by 112. */
ALWAYS_INLINE uint32_t from_half(uint32_t half)
{
    int32_t size = (int32_t)(half & 0x7fff);
    uint32_t bits = ((uint32_t)size << 13) + (112 << 23);
    bits = choose(size < 0x400, bits_of((float)size * 0x1p-24F), bits);
    bits |= choose(size >= HALF_INFINITY, FLOAT_INFINITY, 0);
    return bits | choose(size > HALF_INFINITY, FLOAT_QUIET, 0) | (half & 0x8000) << 16;
}

ALWAYS_INLINE uint16_t to_half(uint32_t bits)
{
    int32_t size = (int32_t)(bits & INT32_MAX);
    uint32_t half = round_off((uint32_t)size - (112 << 23), 13);
    /* The last place of 0.5 is a denormal half's, so the addition does the rounding. */
    uint32_t denormal = bits_of(float_of(size) + 0.5F) - bits_of(0.5F);
    half = choose(size < (int32_t)bits_of(0x1p-14F), denormal, half);
    half = choose(size >= (int32_t)bits_of(0x1p16F), HALF_INFINITY, half);
    half |= choose(size > FLOAT_INFINITY, (size | FLOAT_QUIET) >> 13 & 0x3ff, 0);
    return half | (bits >> 16 & 0x8000);
}

ALWAYS_INLINE int64_t to_integer(double value)
{
    if (fabs(value) < 0x1p63)
        return (int64_t)value;
    if (isnan(value))
        return 0;
    return value > 0 ? INT64_MAX : INT64_MIN;
}

/* The low byte of to_integer. From 2^31 on a float is a multiple of 256, until it saturates. */
ALWAYS_INLINE uint8_t to_byte(uint32_t bits)
{
    bool small = (int32_t)(bits & INT32_MAX) < (int32_t)bits_of(0x1p31F);
    bool saturated = bits - bits_of(0x1p63F) <= FLOAT_INFINITY - bits_of(0x1p63F);
    return (int32_t)float_of(choose(small, bits, 0)) | -(int32_t)saturated;
}

/* For a float32 that is handled as bits. */
typedef uint32_t float_bits __attribute__((may_alias));

#define CAST(name, from_type, to_type, expression)                                                 \
    static void name(void *to, const void *from, int64_t count)                                    \
    {                                                                                              \
        VECTORISE                                                                                  \
        for (int64_t i = 0; i < count; i++) {                                                      \
            from_type x = ((const from_type *)from)[i];                                            \
            ((to_type *)to)[i] = (to_type)(expression);                                            \
        }                                                                                          \
    }

CAST(float_to_double, float, double, x)
CAST(float_to_half_portably, float_bits, uint16_t, to_half(x))
CAST(float_to_bfloat, float_bits, uint16_t, to_bfloat(x))
CAST(float_to_int64, float, int64_t, to_integer(x))
CAST(float_to_byte, float_bits, uint8_t, to_byte(x))
CAST(float_to_bool, float_bits, uint8_t, (x << 1) != 0)
CAST(double_to_float, double, float, x)
CAST(double_to_int64, double, int64_t, to_integer(x))
CAST(double_to_bool, double, uint8_t, x != 0)
CAST(half_to_float_portably, uint16_t, float_bits, from_half(x))
CAST(bfloat_to_float, uint16_t, float_bits, (uint32_t)x << 16)
CAST(int32_to_float, int32_t, float, x)
CAST(int32_to_int64, int32_t, int64_t, x)
CAST(int64_to_float, int64_t, float, x)
CAST(int64_to_double, int64_t, double, x)
CAST(int64_to_int32, int64_t, int32_t, x)
CAST(int64_to_byte, int64_t, uint8_t, x)
CAST(int64_to_bool, int64_t, uint8_t, x != 0)
CAST(byte_to_float, uint8_t, float, x)
CAST(byte_to_int64, uint8_t, int64_t, x)

/* F16C gives the same bits as the portable code, which takes what is left over. */
static void half_to_float(void *to, const void *from, int64_t count)
{
    int64_t done = 0;
#if defined(ISA_AVX2) || defined(ISA_AVX512)
    for (; done + 8 <= count; done += 8) {
        __m128i halves = _mm_loadu_si128((const void *)((const uint16_t *)from + done));
        _mm256_storeu_ps((float *)to + done, _mm256_cvtph_ps(halves));
    }
#endif
    half_to_float_portably((float *)to + done, (const uint16_t *)from + done, count - done);
}

static void float_to_half(void *to, const void *from, int64_t count)
{
    int64_t done = 0;
#if defined(ISA_AVX2) || defined(ISA_AVX512)
    for (; done + 8 <= count; done += 8) {
        __m256 floats = _mm256_loadu_ps((const float *)from + done);
        _mm_storeu_si128((void *)((uint16_t *)to + done),
                         _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
    }
#endif
    float_to_half_portably((uint16_t *)to + done, (const float *)from + done, count - done);
}

cast_loop *const ISA(cast_loops)[DTYPES][DTYPES] = {
    [SINGA_FLOAT32][SINGA_FLOAT64] = float_to_double,
    [SINGA_FLOAT32][SINGA_FLOAT16] = float_to_half,
    [SINGA_FLOAT32][SINGA_BFLOAT16] = float_to_bfloat,
    [SINGA_FLOAT32][SINGA_INT64] = float_to_int64,
    [SINGA_FLOAT32][SINGA_UINT8] = float_to_byte,
    [SINGA_FLOAT32][SINGA_BOOL] = float_to_bool,
    [SINGA_FLOAT64][SINGA_FLOAT32] = double_to_float,
    [SINGA_FLOAT64][SINGA_INT64] = double_to_int64,
    [SINGA_FLOAT64][SINGA_BOOL] = double_to_bool,
    [SINGA_FLOAT16][SINGA_FLOAT32] = half_to_float,
    [SINGA_BFLOAT16][SINGA_FLOAT32] = bfloat_to_float,
    [SINGA_INT32][SINGA_FLOAT32] = int32_to_float,
    [SINGA_INT32][SINGA_INT64] = int32_to_int64,
    [SINGA_INT64][SINGA_FLOAT32] = int64_to_float,
    [SINGA_INT64][SINGA_FLOAT64] = int64_to_double,
    [SINGA_INT64][SINGA_INT32] = int64_to_int32,
    [SINGA_INT64][SINGA_UINT8] = int64_to_byte,
    [SINGA_INT64][SINGA_BOOL] = int64_to_bool,
    [SINGA_UINT8][SINGA_FLOAT32] = byte_to_float,
    [SINGA_UINT8][SINGA_INT64] = byte_to_int64,
    [SINGA_BOOL][SINGA_FLOAT32] = byte_to_float,
    [SINGA_BOOL][SINGA_INT64] = byte_to_int64,
};
