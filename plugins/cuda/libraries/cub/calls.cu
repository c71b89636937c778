/* CUB's device-wide reduce, scan and radix sort. Each instantiation costs seconds to compile, so
 * whatever leaves the inner loops bound by memory is chosen at run time. */
#include "calls.h"
#include "order.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace
{

/* Integers wrap, which only unsigned ones may do. */
template <typename Value>
using Wrapping = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;

template <typename Value> struct Combine {
    singa_reduction reduction;

    ANYWHERE Value operator()(Value a, Value b) const
    {
        if (reduction == SINGA_REDUCE_SUM)
            return Value(Wrapping<Value>(a) + Wrapping<Value>(b));
        if (reduction == SINGA_REDUCE_PRODUCT)
            return Value(Wrapping<Value>(a) * Wrapping<Value>(b));
        /* A NaN in b fails the comparison, and so wins too. */
        bool keeps_a = a != a || (reduction == SINGA_REDUCE_MIN ? a <= b : a >= b);
        return keeps_a ? a : b;
    }

    Value identity() const
    {
        using limits = std::numeric_limits<Value>;
        if (reduction == SINGA_REDUCE_MIN)
            return limits::has_infinity ? limits::infinity() : limits::max();
        if (reduction == SINGA_REDUCE_MAX)
            return limits::has_infinity ? -limits::infinity() : limits::min();
        return reduction == SINGA_REDUCE_PRODUCT ? 1 : 0;
    }
};

/* CUB accumulates in the type that the operator returns, and converts each element to it. */
template <typename Element, typename Value = Element>
cudaError_t reduce(const cub_call &call, cub_buffers &buffers, cudaStream_t stream)
{
    Combine<Value> combine{call.reduction};
    return cub::DeviceReduce::Reduce(
        buffers.workspace, buffers.workspace_bytes, static_cast<const Element *>(buffers.x),
        static_cast<Value *>(buffers.y), call.count, combine, combine.identity(), stream);
}

cudaError_t reduce_any(const cub_call &call, cub_buffers &buffers, cudaStream_t stream)
{
    switch (call.dtype) {
    case SINGA_FLOAT32:
        return reduce<float>(call, buffers, stream);
    case SINGA_FLOAT64:
        return reduce<double>(call, buffers, stream);
    case SINGA_FLOAT16:
        return reduce<__half, float>(call, buffers, stream);
    case SINGA_BFLOAT16:
        return reduce<__nv_bfloat16, float>(call, buffers, stream);
    case SINGA_INT64:
        return reduce<int64_t>(call, buffers, stream);
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t scan(const cub_call &call, cub_buffers &buffers, cudaStream_t stream)
{
    Combine<int64_t> combine{call.reduction};
    auto x = static_cast<const int64_t *>(buffers.x);
    auto y = static_cast<int64_t *>(buffers.y);
    if (call.exclusive)
        return cub::DeviceScan::ExclusiveScan(buffers.workspace, buffers.workspace_bytes, x, y,
                                              combine, combine.identity(), call.count, stream);
    return cub::DeviceScan::InclusiveScan(buffers.workspace, buffers.workspace_bytes, x, y, combine,
                                          call.count, stream);
}

constexpr unsigned BLOCK_THREADS = 256;

/* For a function of the device alone, nvcc would add a host stub that calls exit. */
ANYWHERE uint64_t load_bits(const void *array, uint32_t index, int bytes)
{
    if (bytes == 1)
        return static_cast<const uint8_t *>(array)[index];
    if (bytes == 2)
        return static_cast<const uint16_t *>(array)[index];
    if (bytes == 4)
        return static_cast<const uint32_t *>(array)[index];
    return static_cast<const uint64_t *>(array)[index];
}

ANYWHERE void store_bits(void *array, uint32_t index, int bytes, uint64_t bits)
{
    if (bytes == 1)
        static_cast<uint8_t *>(array)[index] = uint8_t(bits);
    else if (bytes == 2)
        static_cast<uint16_t *>(array)[index] = uint16_t(bits);
    else if (bytes == 4)
        static_cast<uint32_t *>(array)[index] = uint32_t(bits);
    else
        static_cast<uint64_t *>(array)[index] = bits;
}

/* The first round starts the order, and the second follows it. */
__global__ void make_keys(const void *x, key_format format, int round, uint32_t count,
                          uint32_t *keys, uint32_t *order)
{
    uint32_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (index >= count)
        return;
    if (round == 0)
        order[index] = index;
    keys[index] = sort_key(format, load_bits(x, order[index], format.bytes), round);
}

/* The values come from x, since a key forgets the sign of a zero and the bits of a NaN. */
__global__ void gather_sorted(cub_buffers buffers, int bytes, uint32_t count, const uint32_t *order)
{
    uint32_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (index >= count)
        return;
    store_bits(buffers.y, index, bytes, load_bits(buffers.x, order[index], bytes));
    buffers.positions[index] = order[index];
}

/* Takes two arrays from the workspace, which is NULL while it is being measured. */
cub::DoubleBuffer<uint32_t> take_arrays(void *workspace, size_t &used, size_t count)
{
    size_t bytes = cuda::ceil_div(count * sizeof(uint32_t), size_t{256}) * 256;
    uintptr_t first = reinterpret_cast<uintptr_t>(workspace) + used;
    used += 2 * bytes;
    return {reinterpret_cast<uint32_t *>(first), reinterpret_cast<uint32_t *>(first + bytes)};
}

cudaError_t sort(const cub_call &call, cub_buffers &buffers, cudaStream_t stream)
{
    key_format format = key_format_of(call.dtype, call.descending);
    uint32_t count = call.count;
    size_t used = 0;
    auto keys = take_arrays(buffers.workspace, used, count);
    auto order = take_arrays(buffers.workspace, used, count);
    auto sort_pairs = [&](void *storage, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, order, count, 0,
                                               8 * format.bytes / sort_rounds(format), stream);
    };
    if (!buffers.workspace) {
        cudaError_t error = sort_pairs(nullptr, buffers.workspace_bytes);
        buffers.workspace_bytes += used;
        return error;
    }

    unsigned blocks = cuda::ceil_div(count, BLOCK_THREADS);
    for (int round = 0; round < sort_rounds(format); round++) {
        make_keys<<<blocks, BLOCK_THREADS, 0, stream>>>(buffers.x, format, round, count,
                                                        keys.Current(), order.Current());
        if (cudaError_t error = cudaPeekAtLastError())
            return error;
        size_t rest = buffers.workspace_bytes - used;
        if (cudaError_t error = sort_pairs(static_cast<char *>(buffers.workspace) + used, rest))
            return error;
    }
    gather_sorted<<<blocks, BLOCK_THREADS, 0, stream>>>(buffers, format.bytes, count,
                                                        order.Current());
    return cudaPeekAtLastError();
}

cudaError_t dispatch(const cub_call &call, cub_buffers &buffers, cudaStream_t stream)
{
    if (call.op == SINGA_OP_REDUCE)
        return reduce_any(call, buffers, stream);
    return (call.op == SINGA_OP_SCAN ? scan : sort)(call, buffers, stream);
}

} // namespace

const char *singa_cub_run_1(const cub_call *call, cub_buffers *buffers, void *stream)
{
    cudaError_t error = cudaErrorUnknown;
    try {
        error = dispatch(*call, *buffers, static_cast<cudaStream_t>(stream));
    } catch (...) {
        /* A few of the runtime's errors reach CUB as exceptions, which must not meet C. */
    }
    if (error == cudaSuccess)
        return nullptr;
    /* CUB peeks at the thread's last error after each launch, so it must not outlive this call. */
    cudaGetLastError();
    return cudaGetErrorName(error);
}
