/* NVRTC, behind the disk cache. */
#include "compiler.h"

#include "disk_cache.h"
#include "libraries/libraries.h"

#include <cuda.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcGetCUBIN)                                                                               \
    X(nvrtcGetCUBINSize)                                                                           \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcGetNumSupportedArchs)                                                                   \
    X(nvrtcGetPTX)                                                                                 \
    X(nvrtcGetPTXSize)                                                                             \
    X(nvrtcGetProgramLog)                                                                          \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetSupportedArchs)                                                                      \
    X(nvrtcVersion)

static struct {
    NVRTC_FUNCTIONS(LIBRARY_FIELD)
} nvrtc;

static singa_status check(const singa_host *host, nvrtcResult result, const char *function)
{
    if (result == NVRTC_SUCCESS)
        return SINGA_OK;
    bool is_memory = result == NVRTC_ERROR_OUT_OF_MEMORY;
    return host->fail(is_memory ? SINGA_ERROR_MEMORY : SINGA_ERROR_BACKEND, "%s gave %s", function,
                      nvrtc.nvrtcGetErrorString(result));
}

static singa_status load_nvrtc(const singa_host *host)
{
    static const char *const names[] = {NVRTC_FUNCTIONS(LIBRARY_NAME) NULL};
    static bool loaded;
    char file[32];
    snprintf(file, sizeof file, "libnvrtc.so.%d", CUDA_VERSION / 1000);
    library_reason reason;
    if (!loaded && !library_load(file, names, &nvrtc, &reason))
        return host->fail(SINGA_ERROR_BACKEND,
                          "NVRTC, which compiles the kernels, is missing; install that of CUDA "
                          "%d, or add its folder to LD_LIBRARY_PATH (%s)",
                          CUDA_VERSION / 1000, reason.text);
    loaded = true;
    return SINGA_OK;
}

/* NVRTC seeks this file only on the loader's path, where the toolkit may not be. Should it be
 * missing, the first compilation says so. */
static void load_builtins(int major, int minor)
{
    char file[64];
    snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", major, minor);
    library_load(file, (const char *const[]){NULL}, NULL, &(library_reason){{0}});
}

/* The latest architecture that NVRTC knows and the card is not older than. */
static singa_status choose_architecture(compiler *opened, int capability)
{
    const singa_host *host = opened->host;
    int count = 0;
    singa_status status =
        check(host, nvrtc.nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
    if (status != SINGA_OK)
        return status;
    int *known = calloc(count + 1, sizeof *known);
    if (!known)
        return host->fail(SINGA_ERROR_MEMORY, "no memory for a device");
    status = check(host, nvrtc.nvrtcGetSupportedArchs(known), "nvrtcGetSupportedArchs");
    int chosen = 0;
    for (int index = 0; index < count && known[index] <= capability; index++)
        chosen = known[index];
    if (status == SINGA_OK && !chosen)
        status = host->fail(SINGA_ERROR_UNSUPPORTED,
                            "the GPU is too old: its compute capability is %d.%d, and %s needs "
                            "%d.%d; use the opencl backend, or build with an older toolkit",
                            capability / 10, capability % 10, opened->version, known[0] / 10,
                            known[0] % 10);
    free(known);
    opened->makes_cubin = chosen == capability;
    snprintf(opened->architecture, sizeof opened->architecture, "-arch=%s_%d",
             opened->makes_cubin ? "sm" : "compute", chosen);
    return status;
}

singa_status compiler_open(const singa_host *host, int capability, compiler *opened)
{
    int major = 0;
    int minor = 0;
    singa_status status = load_nvrtc(host);
    if (status == SINGA_OK)
        status = check(host, nvrtc.nvrtcVersion(&major, &minor), "nvrtcVersion");
    if (status != SINGA_OK)
        return status;
    load_builtins(major, minor);
    const char *extra = secure_getenv("SINGA_NVRTC_OPTION");
    *opened = (compiler){.host = host, .extra = extra && *extra ? extra : NULL};
    snprintf(opened->version, sizeof opened->version, "NVRTC %d.%d", major, minor);
    return choose_architecture(opened, capability);
}

/* NULL if the log is empty, or cannot be had. */
static char *read_log(nvrtcProgram program)
{
    size_t size = 0;
    if (nvrtc.nvrtcGetProgramLogSize(program, &size) != NVRTC_SUCCESS || size <= 1)
        return NULL;
    char *log = malloc(size);
    if (log && nvrtc.nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS)
        return log;
    free(log);
    return NULL;
}

static singa_status build(const compiler *chosen, nvrtcProgram program, const char *const *options,
                          int option_count)
{
    const singa_host *host = chosen->host;
    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, option_count, options);
    singa_status status = check(host, result, "nvrtcCompileProgram");
    char *log = read_log(program);
    if (log && status != SINGA_OK)
        host->fail(status, "%s cannot compile a kernel: %s", chosen->version, log);
    else if (log)
        host->log(chosen->extra ? SINGA_LOG_WARNING : SINGA_LOG_INFO, "%s remarks: %s",
                  chosen->version, log);
    free(log);
    return status;
}

static singa_status take_image(const compiler *chosen, nvrtcProgram program, void **image,
                               size_t *size)
{
    const singa_host *host = chosen->host;
    bool cubin = chosen->makes_cubin;
    singa_status status =
        check(host, (cubin ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, size),
              cubin ? "nvrtcGetCUBINSize" : "nvrtcGetPTXSize");
    if (status != SINGA_OK)
        return status;
    *image = malloc(*size);
    if (!*image)
        return host->fail(SINGA_ERROR_MEMORY, "no memory for a compiled kernel");
    return check(host, (cubin ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, *image),
                 cubin ? "nvrtcGetCUBIN" : "nvrtcGetPTX");
}

singa_status compiler_run(const compiler *chosen, const char *source, void **image)
{
    /* The last parts are NVRTC's options. A program leaves most of what it includes unused, which
     * is all that 177 and 550 would say. */
    enum { FIRST_OPTION = 2 };
    const char *const parts[] = {
        chosen->version,
        source,
        chosen->architecture,
        "-default-device",
        "-fmad=false",
        "-minimal",
        "-diag-suppress=177,550",

#if CUDA_VERSION >= 13000
        "-no-cache", /* or the driver would keep a second copy */
#endif
        chosen->extra,
    };
    disk_cache_key key = {parts, sizeof parts / sizeof parts[0] - !chosen->extra};
    size_t size = 0;
    *image = disk_cache_load(key, &size);
    if (*image)
        return SINGA_OK;

    const singa_host *host = chosen->host;
    nvrtcProgram program = NULL;
    singa_status status =
        check(host, nvrtc.nvrtcCreateProgram(&program, source, "kernel", 0, NULL, NULL),
              "nvrtcCreateProgram");
    if (status != SINGA_OK)
        return status;
    status = build(chosen, program, parts + FIRST_OPTION, (int)key.count - FIRST_OPTION);
    if (status == SINGA_OK)
        status = take_image(chosen, program, image, &size);
    nvrtcResult destroyed = nvrtc.nvrtcDestroyProgram(&program);
    if (status == SINGA_OK)
        status = check(host, destroyed, "nvrtcDestroyProgram");
    if (status == SINGA_OK) {
        disk_cache_store(key, *image, size);
    } else {
        free(*image);
        *image = NULL;
    }
    return status;
}
