/* The dialect's prelude in CUDA C++, for NVRTC with -default-device and -fmad=false. It defines
 * what opencl.cl does, and the part of OpenCL C's own library that kernels may use. */
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE)
#define PAIRED_KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, 2)
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__

#define LOCAL_ID ((int)threadIdx.x)
#define GROUP_ID ((long)blockIdx.x)
#define GROUP_COUNT ((long)gridDim.x)

#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()

#define restrict __restrict__
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define FLT_MAX 3.402823466e38f
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define LONG_MAX 9223372036854775807L
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 18446744073709551615UL

INLINE float half_bits_to_float(ushort bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE ushort float_to_half_bits(float value)
{
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#if __CUDA_ARCH__ >= 800
#define PRELUDE_ROUNDS_BFLOAT16
INLINE ushort bfloat16_from_float32(float value)
{
    ushort bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

template <typename To, typename From> INLINE To same_bits(From value)
{
    static_assert(sizeof(To) == sizeof(From), "as_type keeps the size");
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

#define as_int same_bits<int>
#define as_uint same_bits<uint>
#define as_ulong same_bits<ulong>
#define as_float same_bits<float>
#define as_double same_bits<double>

INLINE uint clz(uint bits)
{
    return __clz(bits);
}

template <typename Number> INLINE Number clamp(Number value, Number low, Number high)
{
    return min(max(value, low), high);
}

#define atomic_add atomicAdd
#define atomic_xchg atomicExch
#define atomic_inc(address) atomicAdd(address, 1)

/* For the primitives' work-group functions. */
#define __global
#define __local
#define barrier(fence) __syncthreads()
#define get_local_id(dimension) ((dimension) == 0 ? threadIdx.x : 0U)
#define get_local_size(dimension) ((dimension) == 0 ? (uint)GROUP_SIZE : 1U)
#define SINGA_PRIM_FUNCTION INLINE
#define SINGA_PRIM_LANES 32
#define SINGA_PRIM_SHUFFLE value_in_lane

template <typename Value> INLINE Value value_in_lane(Value value, uint lane)
{
    uint words[(sizeof value + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (uint &word : words)
        word = __shfl_sync(0xffffffffU, word, lane);
    memcpy(&value, words, sizeof value);
    return value;
}
