/* What <singa/opset.h> asks of a sort and CUB does not give, for the device and for the host. */
#ifndef SINGA_CUDA_CUB_ORDER_H
#define SINGA_CUDA_CUB_ORDER_H

#include <singa/types.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

/* How to read the bits of a dtype. */
typedef struct key_format {
    int bytes;
    uint64_t sign;     /* 0 if it has none */
    uint64_t infinity; /* 0 for an integer */
    uint64_t flip;     /* every bit, for a descending sort */
} key_format;

static inline key_format key_format_of(singa_dtype dtype, bool descending)
{
    /* In the order of singa_dtype, which starts with the floats. */
    static const uint64_t infinities[] = {0x7f800000, 0x7ff0000000000000, 0x7c00, 0x7f80};
    int bytes = (int)singa_dtype_size(dtype);
    uint64_t every_bit = UINT64_MAX >> (64 - 8 * bytes);
    key_format format = {bytes, bytes == 1 ? 0 : every_bit / 2 + 1,
                         singa_dtype_is_float(dtype) ? infinities[dtype] : 0,
                         descending ? every_bit : 0};
    return format;
}

/* Keys rise in the order wanted. All NaNs share the largest value, and both zeros share one. */
ANYWHERE static inline uint64_t whole_key(key_format format, uint64_t bits)
{
    if (!format.infinity)
        return bits ^ format.sign ^ format.flip;
    uint64_t magnitude = bits & (format.sign - 1);
    if (magnitude > format.infinity)
        return (format.sign + format.infinity + 1) ^ format.flip;
    return (bits & format.sign ? format.sign - magnitude : format.sign + magnitude) ^ format.flip;
}

/* Keys of 64 bits take two stable sorts, low half first. A sort of their own would move as many
 * digits, and is slow to compile. */
static inline int sort_rounds(key_format format)
{
    return format.bytes > (int)sizeof(uint32_t) ? 2 : 1;
}

ANYWHERE static inline uint32_t sort_key(key_format format, uint64_t bits, int round)
{
    return (uint32_t)(whole_key(format, bits) >> 32 * round);
}

#endif
