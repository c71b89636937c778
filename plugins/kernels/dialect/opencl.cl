/* The dialect's prelude in OpenCL C 1.2. cuda.cl defines the same names. */
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
/* Where the compiler can be told so, it leaves registers for a second group on the same unit. */
#define PAIRED_KERNEL KERNEL
#define INLINE static inline __attribute__((always_inline))
/* What a pointer points to. */
#define GLOBAL __global
#define LOCAL __local
/* Declares local memory, at the top level of a kernel only. */
#define SHARED __local

#define SINGA_PRIM_FUNCTION INLINE

#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((long)get_group_id(0))
#define GROUP_COUNT ((long)get_num_groups(0))

/* Waits for the group, and makes its writes to local memory, or to any memory, visible to it. */
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

INLINE float half_bits_to_float(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

INLINE ushort float_to_half_bits(float value)
{
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

