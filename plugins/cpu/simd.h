/* Vectors of LANES floats, for the files that are compiled once for each instruction set.
 * Arithmetic, comparisons and [] are the compiler's own; a cast between vector types keeps bits. */
#ifndef SINGA_CPU_SIMD_H
#define SINGA_CPU_SIMD_H

#include "cpu.h"

#include <math.h>
#include <string.h>

/* ISA(name) makes a name that files share unique to this instruction set.
 * NATIVE(name) is an x86 intrinsic at this width. */
#if defined(ISA_AVX512)
#define ISA(name) name##_avx512
#define NATIVE(name) _mm512_##name
#define LANES 16
#define VECTOR_REGISTERS 32
#elif defined(ISA_GENERIC16)
#define ISA(name) name##_generic16
#define LANES 16
#define VECTOR_REGISTERS 32
#elif defined(ISA_AVX2)
#define ISA(name) name##_avx2
#define NATIVE(name) _mm256_##name
#define LANES 8
#define VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#define ISA_NEON
#define ISA(name) name##_baseline
#define LANES 4
#define VECTOR_REGISTERS 32
#else
#define ISA(name) name##_baseline
#ifdef __x86_64__
#define NATIVE(name) _mm_##name
#endif
#define LANES 4
#define VECTOR_REGISTERS 16
#endif

#if defined(ISA_AVX512) || defined(ISA_AVX2)
#include "avx.h"
#elif defined(NATIVE)
#include <emmintrin.h>
#elif defined(ISA_NEON)
#include <arm_neon.h>
#endif

/* For loops over arrays of registers. */
#ifdef __clang__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

/* Unrolled. Clang needs the constant bound `most`, since it unrolls before it inlines. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_BELOW(index, count, most)                                                             \
    UNROLL                                                                                         \
    for (int index = 0; index < (most); index++)                                                   \
        if (index < (count))
// NOLINTEND(bugprone-macro-parentheses)

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int32_t vector_int __attribute__((vector_size(4 * LANES))); /* a true lane is -1 */
typedef uint32_t vector_bits __attribute__((vector_size(4 * LANES)));

/* f(0), f(1), ... for every lane. */
#define FOUR_LANES(f, first) f((first)), f((first) + 1), f((first) + 2), f((first) + 3)
#if LANES == 4
#define EACH_LANE(f) FOUR_LANES(f, 0)
#elif LANES == 8
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#else
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#endif

/* Lane i of the result is lane f(i) of a followed by b. */
#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (vector_int){EACH_LANE(f)})
#endif

ALWAYS_INLINE vector vector_splat(float value)
{
#define SAME_VALUE(lane) value
    return (vector){EACH_LANE(SAME_VALUE)};
#undef SAME_VALUE
}

/* 0, 1, 2, ... */
ALWAYS_INLINE vector_int vector_lane_numbers(void)
{
    return (vector_int){EACH_LANE(+)};
}

/* Loads and stores need no alignment beyond a float's. */
typedef float unaligned_vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

ALWAYS_INLINE vector vector_load(const float *source)
{
    return *(const unaligned_vector *)source;
}

ALWAYS_INLINE void vector_store(float *destination, vector value)
{
    *(unaligned_vector *)destination = value;
}

/* Only the first `count` lanes, from 0 to LANES, touch memory. The others load as 0. */
ALWAYS_INLINE vector vector_load_partial(const float *source, int count)
{
#if defined(ISA_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), source);
#elif defined(ISA_AVX2)
    return _mm256_maskload_ps(source, (__m256i)(vector_lane_numbers() < count));
#else
    float lanes[LANES] = {0};
    memcpy(lanes, source, count * sizeof(float));
    return vector_load(lanes);
#endif
}

ALWAYS_INLINE void vector_store_partial(float *destination, vector value, int count)
{
#if defined(ISA_AVX512)
    _mm512_mask_storeu_ps(destination, (__mmask16)((1U << count) - 1), value);
#elif defined(ISA_AVX2)
    _mm256_maskstore_ps(destination, (__m256i)(vector_lane_numbers() < count), value);
#else
    memcpy(destination, &value, count * sizeof(float));
#endif
}

/* A whole vector if `remaining` elements allow it, or else those that remain. */
ALWAYS_INLINE vector vector_load_up_to(const float *source, int64_t remaining)
{
    return remaining >= LANES ? vector_load(source) : vector_load_partial(source, (int)remaining);
}

ALWAYS_INLINE void vector_store_up_to(float *destination, vector value, int64_t remaining)
{
    if (remaining >= LANES)
        vector_store(destination, value);
    else
        vector_store_partial(destination, value, (int)remaining);
}

/* a * b + c, rounded once where the instruction set can, and otherwise twice. */
ALWAYS_INLINE vector vector_fma(vector a, vector b, vector c)
{
#if defined(ISA_AVX512) || defined(ISA_AVX2)
    return NATIVE(fmadd_ps)(a, b, c);
#elif defined(ISA_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* mask ? a : b, where the mask comes from comparisons. */
ALWAYS_INLINE vector vector_select(vector_int mask, vector a, vector b)
{
#if defined(ISA_AVX2)
    return _mm256_blendv_ps(b, a, (vector)mask);
#else
    return (vector)((mask & (vector_int)a) | (~mask & (vector_int)b));
#endif
}

/* mask ? a : 0 */
ALWAYS_INLINE vector vector_keep(vector_int mask, vector a)
{
    return (vector)(mask & (vector_int)a);
}

ALWAYS_INLINE bool vector_any(vector_int mask)
{
#if defined(ISA_AVX512)
    return _mm512_movepi32_mask((__m512i)mask) != 0;
#elif defined(NATIVE)
    return NATIVE(movemask_ps)((vector)mask) != 0;
#elif defined(ISA_NEON)
    return vminvq_s32(mask) != 0;
#else
    int32_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= mask[lane];
    return any != 0;
#endif
}

ALWAYS_INLINE vector_int vector_is_nan(vector a)
{
    return a != a; // NOLINT(misc-redundant-expression)
}

/* a < b ? a : b and a > b ? a : b. So a NaN in b is kept, and one in a is not. */
ALWAYS_INLINE vector vector_min(vector a, vector b)
{
#ifdef NATIVE
    return NATIVE(min_ps)(a, b);
#else
    return vector_select(a < b, a, b);
#endif
}

ALWAYS_INLINE vector vector_max(vector a, vector b)
{
#ifdef NATIVE
    return NATIVE(max_ps)(a, b);
#else
    return vector_select(a > b, a, b);
#endif
}

/* SINGA_FN_MIN and SINGA_FN_MAX, which are NaN if either is. */
ALWAYS_INLINE vector vector_minimum(vector a, vector b)
{
    return (vector)((vector_int)vector_min(a, b) | vector_is_nan(a));
}

ALWAYS_INLINE vector vector_maximum(vector a, vector b)
{
    return (vector)((vector_int)vector_max(a, b) | vector_is_nan(a));
}

/* SINGA_FN_RELU and SINGA_FN_GATE. */
ALWAYS_INLINE vector vector_relu(vector a)
{
    return vector_max(vector_splat(0), a);
}

ALWAYS_INLINE vector vector_gate(vector a, vector gate)
{
    return vector_keep(~(gate <= 0), a);
}

ALWAYS_INLINE vector vector_abs(vector a)
{
    return (vector)((vector_int)a & INT32_MAX);
}

/* A value that is not negative, with the sign of another. */
ALWAYS_INLINE vector vector_with_sign(vector magnitude, vector sign)
{
    return (vector)((vector_int)magnitude | ((vector_int)sign & INT32_MIN));
}

ALWAYS_INLINE vector vector_sqrt(vector a)
{
#if defined(NATIVE)
    return NATIVE(sqrt_ps)(a);
#elif defined(ISA_NEON)
    return vsqrtq_f32(a);
#else
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = sqrtf(a[lane]);
    return a;
#endif
}

#define OTHER_OF_2(lane) ((lane) ^ 1)
#define OTHER_OF_4(lane) ((lane) ^ 2)
#define OTHER_OF_8(lane) (((lane) ^ 4) % LANES)
#define OTHER_OF_16(lane) (((lane) ^ 8) % LANES)

/* The sum of the lanes, in pairs. */
ALWAYS_INLINE float vector_sum(vector a)
{
    if (LANES >= 16)
        a += SHUFFLE(a, a, OTHER_OF_16);
    if (LANES >= 8)
        a += SHUFFLE(a, a, OTHER_OF_8);
    a += SHUFFLE(a, a, OTHER_OF_4);
    a += SHUFFLE(a, a, OTHER_OF_2);
    return a[0];
}

/* The largest lane. It may miss a NaN. */
ALWAYS_INLINE float vector_largest(vector a)
{
    if (LANES >= 16)
        a = vector_max(a, SHUFFLE(a, a, OTHER_OF_16));
    if (LANES >= 8)
        a = vector_max(a, SHUFFLE(a, a, OTHER_OF_8));
    a = vector_max(a, SHUFFLE(a, a, OTHER_OF_4));
    a = vector_max(a, SHUFFLE(a, a, OTHER_OF_2));
    return a[0];
}

/* Two vectors interleaved: lanes within each group of four, and then whole groups. */
#define ZIP_LANES_LOW(lane) ((lane) / 4 * 4 + (lane) % 4 / 2 + (lane) % 2 * LANES)
#define ZIP_LANES_HIGH(lane) (ZIP_LANES_LOW(lane) + 2)
#define ZIP_GROUPS_LOW(lane) ((lane) / 8 * 4 + (lane) % 4 + (lane) / 4 % 2 * LANES)
#define ZIP_GROUPS_HIGH(lane) (ZIP_GROUPS_LOW(lane) + LANES / 2)

/* Transposes a LANES x LANES matrix: first each 4 x 4 block, then the matrix of blocks. */
ALWAYS_INLINE void vector_transpose(vector rows[LANES])
{
    UNROLL
    for (int row = 0; row < LANES; row += 4) {
        vector even_low = SHUFFLE(rows[row], rows[row + 2], ZIP_LANES_LOW);
        vector even_high = SHUFFLE(rows[row], rows[row + 2], ZIP_LANES_HIGH);
        vector odd_low = SHUFFLE(rows[row + 1], rows[row + 3], ZIP_LANES_LOW);
        vector odd_high = SHUFFLE(rows[row + 1], rows[row + 3], ZIP_LANES_HIGH);
        rows[row] = SHUFFLE(even_low, odd_low, ZIP_LANES_LOW);
        rows[row + 1] = SHUFFLE(even_low, odd_low, ZIP_LANES_HIGH);
        rows[row + 2] = SHUFFLE(even_high, odd_high, ZIP_LANES_LOW);
        rows[row + 3] = SHUFFLE(even_high, odd_high, ZIP_LANES_HIGH);
    }
#if LANES > 4
    UNROLL
    for (int width = 4; width < LANES; width *= 2) {
        vector zipped[LANES];
        UNROLL
        for (int row = 0; row < LANES / 2; row++) {
            int low = row / 4 * 8 + row % 4;
            zipped[low] = SHUFFLE(rows[row], rows[row + LANES / 2], ZIP_GROUPS_LOW);
            zipped[low + 4] = SHUFFLE(rows[row], rows[row + LANES / 2], ZIP_GROUPS_HIGH);
        }
        UNROLL
        for (int row = 0; row < LANES; row++)
            rows[row] = zipped[row];
    }
#endif
}

#endif
