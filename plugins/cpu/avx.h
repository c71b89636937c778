/* The intrinsics of AVX2, and of AVX-512 F and DQ. */
#ifndef SINGA_CPU_AVX_H
#define SINGA_CPU_AVX_H

/* GCC takes half a second over <immintrin.h>, and a fraction of that over the parts that we use.
 * They are private, so only a version that is known to allow it includes them directly. */
#if __GNUC__ == 12 && !defined(__clang__)
#include <nmmintrin.h>

#define _IMMINTRIN_H_INCLUDED
#include <avxintrin.h>

#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#ifdef __AVX512F__
#include <avx512fintrin.h>

#include <avx512dqintrin.h>
#endif
#else
#include <immintrin.h>
#endif

#endif
