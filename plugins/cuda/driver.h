/* NVIDIA's driver API, loaded at run time, and the checking of its results. */
#ifndef SINGA_CUDA_DRIVER_H
#define SINGA_CUDA_DRIVER_H

#include "libraries/libraries.h"

#include <cuda.h>

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDeviceTotalMem)                                                                            \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventElapsedTime)                                                                          \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphLaunch)                                                                               \
    X(cuInit)                                                                                      \
    X(cuLaunchKernel)                                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeHost)                                                                               \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemcpyDtoDAsync)                                                                           \
    X(cuMemcpyDtoHAsync)                                                                           \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamEndCapture)                                                                          \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)

typedef struct driver_table {
    DRIVER_FUNCTIONS(LIBRARY_FIELD)
} driver_table;

extern driver_table driver;
extern const singa_host *cuda_host;

/* Loads and starts the driver, unless that is done. Not for two threads at once. */
singa_status driver_start(void);

singa_status driver_check(CUresult result, const char *function);
void driver_warn(CUresult result, const char *function);

/* Calls the driver, and gives a status whose reason the core has been told. */
#define CALL(function, ...) driver_check(driver.function(__VA_ARGS__), #function)

/* The same, into `status`, unless that holds a failure already. */
#define THEN(status, function, ...)                                                                \
    ((status) = (status) ? (status) : driver_check(driver.function(__VA_ARGS__), #function))

/* For cleaning up, where a failure is only logged: it must not replace an earlier one's reason. */
#define TIDY(function, ...) driver_warn(driver.function(__VA_ARGS__), #function)

#endif
