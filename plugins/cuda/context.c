/* Makes a device's context current for the length of a call. */
#include "device.h"

singa_status context_enter(const cuda_device *device)
{
    return CALL(cuCtxPushCurrent, device->context);
}

bool context_try_enter(const cuda_device *device)
{
    CUresult result = driver.cuCtxPushCurrent(device->context);
    driver_warn(result, "cuCtxPushCurrent");
    return result == CUDA_SUCCESS;
}

void context_leave(void)
{
    TIDY(cuCtxPopCurrent, &(CUcontext){NULL});
}
