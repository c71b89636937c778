/* Loads the driver, and puts its errors into words. */
#include "driver.h"

#include <stdatomic.h>
#include <stdio.h>

#define DRIVER_FILE "libcuda.so.1"
#define VERSION_FUNCTIONS(X) X(cuDriverGetVersion)

/* A version is 1000 * major + 10 * minor. The driver of a major version runs the machine code of
 * all its minor ones, but cuFuncGetParamInfo came only in 12.4. */
enum { OLDEST_DRIVER = CUDA_VERSION < 13000 ? 12040 : CUDA_VERSION / 1000 * 1000 };

driver_table driver;
const singa_host *cuda_host;

/* After these, which a queued kernel causes, every later call gives the same error. */
static const CUresult lasting_errors[] = {
    CUDA_ERROR_ASSERT,

    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_MISALIGNED_ADDRESS,
};

static const struct remedy {
    CUresult result;
    const char *text;
} remedies[] = {
    {CUDA_ERROR_OUT_OF_MEMORY,
     "memory is exhausted; nvidia-smi shows what else is using the GPU's"},
    {CUDA_ERROR_NO_DEVICE,
     "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"},
    {CUDA_ERROR_STUB_LIBRARY,
     DRIVER_FILE " is the toolkit's stub; take its folder out of LD_LIBRARY_PATH"},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
     "the driver's library and its kernel module differ in version; reboot after an upgrade"},
    {CUDA_ERROR_DEVICE_UNAVAILABLE,
     "the GPU is busy or reserved; check its compute mode with nvidia-smi"},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
     "NVRTC does not know this GPU, and the driver is too old for its PTX; upgrade either"},
};

static bool is_lasting(CUresult result)
{
    for (size_t index = 0; index < sizeof lasting_errors / sizeof lasting_errors[0]; index++)
        if (lasting_errors[index] == result)
            return true;
    return false;
}

static const char *remedy_for(CUresult result)
{
    for (size_t index = 0; index < sizeof remedies / sizeof remedies[0]; index++)
        if (remedies[index].result == result)
            return remedies[index].text;
    if (is_lasting(result))
        return "a kernel that was queued earlier failed, and the GPU is lost to this process; "
               "to find the kernel, run again under compute-sanitizer";
    return "the NVIDIA driver refused a call";
}

static library_reason explain(CUresult result, const char *function)
{
    const char *name = NULL;
    if (!driver.cuGetErrorName || driver.cuGetErrorName(result, &name) != CUDA_SUCCESS)
        name = "an error";
    library_reason reason;
    snprintf(reason.text, sizeof reason.text, "%s (%s gave %s, number %d)", remedy_for(result),
             function, name, (int)result);
    return reason;
}

singa_status driver_check(CUresult result, const char *function)
{
    if (result == CUDA_SUCCESS)
        return SINGA_OK;
    return cuda_host->fail(result == CUDA_ERROR_OUT_OF_MEMORY ? SINGA_ERROR_MEMORY
                                                              : SINGA_ERROR_BACKEND,
                           "%s", explain(result, function).text);
}

void driver_warn(CUresult result, const char *function)
{
    static atomic_flag loss_is_known = ATOMIC_FLAG_INIT;
    if (result == CUDA_SUCCESS || (is_lasting(result) && atomic_flag_test_and_set(&loss_is_known)))
        return;
    cuda_host->log(SINGA_LOG_WARNING, "cuda: %s", explain(result, function).text);
}

/* This comes first, since an old driver would otherwise be known only by a missing symbol. */
static singa_status check_version(void)
{
    static const char *const names[] = {VERSION_FUNCTIONS(LIBRARY_NAME) NULL};
    struct {
        VERSION_FUNCTIONS(LIBRARY_FIELD)
    } early;
    library_reason reason;
    if (!library_load(DRIVER_FILE, names, &early, &reason))
        return cuda_host->fail(SINGA_ERROR_UNSUPPORTED,
                               "there is no NVIDIA driver; install one, or give this container "
                               "the host's (%s)",
                               reason.text);
    int version = 0;
    singa_status status = driver_check(early.cuDriverGetVersion(&version), "cuDriverGetVersion");
    if (status != SINGA_OK || version >= OLDEST_DRIVER)
        return status;
    return cuda_host->fail(SINGA_ERROR_UNSUPPORTED,
                           "the NVIDIA driver is too old: it is for CUDA %d.%d, and this build "
                           "needs %d.%d; upgrade it, or build with an older toolkit",
                           version / 1000, version % 1000 / 10, OLDEST_DRIVER / 1000,
                           OLDEST_DRIVER % 1000 / 10);
}

singa_status driver_start(void)
{
    static const char *const names[] = {DRIVER_FUNCTIONS(LIBRARY_NAME) NULL};
    static bool started;
    if (started)
        return SINGA_OK;
    singa_status status = check_version();
    library_reason reason;
    if (status == SINGA_OK && !library_load(DRIVER_FILE, names, &driver, &reason))
        status = cuda_host->fail(SINGA_ERROR_UNSUPPORTED, "%s; upgrade the driver", reason.text);
    THEN(status, cuInit, 0);
    started = status == SINGA_OK;
    return status;
}
