/* CUB as the peer of bench/prim.c. CUDA cannot see OpenCL's buffers, so it works on copies. */
#include "../prim_peer.h"

#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/version.cuh>
#include <string>
#include <vector>

/* The count is the same in every call. The scratch grows in an algorithm's first, untimed turn. */
static std::vector<uint32_t> staged;
static void *source;
static void *target;
static void *scratch;
static size_t scratch_bytes;

static bool succeeds(cudaError_t code)
{
    if (code != cudaSuccess)
        fprintf(stderr, "CUB: %s\n", cudaGetErrorString(code));
    return code == cudaSuccess;
}

template <typename Algorithm> static bool run(Algorithm algorithm)
{
    size_t bytes = 0;
    if (!succeeds(algorithm(nullptr, bytes)))
        return false;
    if (bytes > scratch_bytes) {
        if (!succeeds(cudaFree(scratch)) || !succeeds(cudaMalloc(&scratch, bytes)))
            return false;
        scratch_bytes = bytes;
    }
    return succeeds(algorithm(scratch, bytes)) && succeeds(cudaDeviceSynchronize());
}

const char *peer_name(void)
{
    static const std::string name =
        "CUB " + std::to_string(CUB_MAJOR_VERSION) + "." + std::to_string(CUB_MINOR_VERSION);
    return name.c_str();
}

/* It ends with a copy on the device, which is also what comes before our side's turn. */
bool peer_fetch(cl_command_queue queue, cl_mem input, size_t count)
{
    size_t bytes = count * sizeof(uint32_t);
    if (!source && !(succeeds(cudaMalloc(&source, bytes)) && succeeds(cudaMalloc(&target, bytes))))
        return false;
    staged.resize(count);
    return clEnqueueReadBuffer(queue, input, CL_TRUE, 0, bytes, staged.data(), 0, NULL, NULL) ==
               CL_SUCCESS &&
           succeeds(cudaMemcpy(source, staged.data(), bytes, cudaMemcpyHostToDevice)) &&
           succeeds(cudaMemcpy(target, source, bytes, cudaMemcpyDeviceToDevice)) &&
           succeeds(cudaDeviceSynchronize());
}

bool peer_deliver(cl_command_queue queue, cl_mem output, size_t count)
{
    size_t bytes = count * sizeof(uint32_t);
    return succeeds(cudaMemcpy(staged.data(), target, bytes, cudaMemcpyDeviceToHost)) &&
           clEnqueueWriteBuffer(queue, output, CL_TRUE, 0, bytes, staged.data(), 0, NULL, NULL) ==
               CL_SUCCESS;
}

bool peer_reduce(cl_command_queue, cl_mem, cl_mem, size_t count)
{
    return run([=](void *memory, size_t &bytes) {
        return cub::DeviceReduce::Sum(memory, bytes, (const float *)source, (float *)target,
                                      (uint32_t)count);
    });
}

bool peer_scan(cl_command_queue, cl_mem, cl_mem, size_t count)
{
    return run([=](void *memory, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(memory, bytes, (const float *)source, (float *)target,
                                             (uint32_t)count);
    });
}

bool peer_radix_sort(cl_command_queue, cl_mem, cl_mem, size_t count)
{
    return run([=](void *memory, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(memory, bytes, (const uint32_t *)source,
                                              (uint32_t *)target, (uint32_t)count);
    });
}

bool peer_sort(cl_command_queue queue, cl_mem unused, cl_mem keys, size_t count)
{
    return peer_radix_sort(queue, unused, keys, count);
}
