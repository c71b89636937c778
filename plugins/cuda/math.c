/* The Math vtable: the shared kernels, with NVIDIA's libraries in front of them. */
#include "device.h"

#include <stdlib.h>
#include <string.h>

#define LIBRARIES_SETTING "SINGA_CUDA_LIBRARIES"

/* ---- A library, as the shared kernels see it ---- */

static singa_status prepare_in_library(void *context, const singa_request *request,
                                       singa_prepared *prepared)
{
    const open_library *opened = context;
    const singa_math_vtable *math = &opened->library->math;
    for (size_t index = 0; index < math->op_count; index++)
        if (math->ops[index].op == request->op)
            return math->prepare(opened->context, request, prepared);
    return SINGA_ERROR_UNSUPPORTED;
}

static singa_status run_in_library(void *context, void *queue, const void *kernel,
                                   const singa_arguments *arguments)
{
    const open_library *opened = context;
    return opened->library->math.run(opened->context, queue, kernel, arguments);
}

static void release_in_library(void *context, void *kernel)
{
    const open_library *opened = context;
    TIDY(cuStreamSynchronize, opened->device->stream);
    opened->library->math.release(opened->context, kernel);
}

static const singa_math_vtable library_math = {.size = sizeof library_math,
                                               .prepare = prepare_in_library,
                                               .run = run_in_library,
                                               .release = release_in_library};

void libraries_before_capture(const cuda_device *device)
{
    for (int index = 0; index < device->library_count; index++)
        if (device->libraries[index].library->before_capture)
            device->libraries[index].library->before_capture(device->libraries[index].context);
}

void libraries_after_capture(const cuda_device *device)
{
    for (int index = 0; index < device->library_count; index++)
        if (device->libraries[index].library->after_capture)
            device->libraries[index].library->after_capture(device->libraries[index].context);
}

/* ---- Opening and closing ---- */

/* Sets a bit for each of nvidia_libraries that is to be used. */
static singa_status read_wanted_libraries(unsigned *wanted)
{
    const char *list = getenv(LIBRARIES_SETTING);
    *wanted = list && *list ? 0 : ~0U;
    if (*wanted || strcmp(list, "none") == 0)
        return SINGA_OK;
    for (const char *word = list;; word++) {
        size_t length = strcspn(word, ",");
        int index = 0;
        while (nvidia_libraries[index] &&
               (strlen(nvidia_libraries[index]->name) != length ||
                strncasecmp(nvidia_libraries[index]->name, word, length) != 0))
            index++;
        if (!nvidia_libraries[index])
            return cuda_host->fail(SINGA_ERROR_ARGUMENT,
                                   LIBRARIES_SETTING
                                   " names \"%.*s\", which this build lacks; "
                                   "write none, or a list such as cublaslt,cudnn,cub",
                                   (int)length, word);
        *wanted |= 1U << index;
        word += length;
        if (!*word)
            return SINGA_OK;
    }
}

singa_status math_open(cuda_device *device, device_traits traits)
{
    kernel_backend backend = {.host = cuda_host,
                              .traits = traits,
                              .prelude = dialect_cuda_source,
                              .hooks = cuda_hooks,
                              .context = device};
    const library_device lent = {.host = cuda_host,
                                 .compute_capability = device->capability,
                                 .kernels = &kernels_math,
                                 .kernels_context = device,
                                 .memory = &cuda_device_vtable,
                                 .timer = &cuda_timer,
                                 .device = device,
                                 .stream = device->stream};
    unsigned wanted = 0;
    singa_status status = read_wanted_libraries(&wanted);
    for (int index = 0; nvidia_libraries[index] && status == SINGA_OK; index++) {
        if (!(wanted >> index & 1))
            continue;
        open_library *opened = &device->libraries[device->library_count];
        *opened = (open_library){.device = device, .library = nvidia_libraries[index]};
        status = opened->library->open(&lent, &opened->context);
        if (status == SINGA_OK)
            backend.libraries[device->library_count++] = (vendor_library){&library_math, opened};
    }
    return status == SINGA_OK ? kernels_open(&backend, &device->kernels) : status;
}

void math_close(cuda_device *device)
{
    for (int index = 0; index < device->library_count; index++)
        device->libraries[index].library->close(device->libraries[index].context);
    kernels_close(device->kernels);
}

/* ---- The vtable ---- */

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    status = kernels_math.prepare(device, request, prepared);
    context_leave();
    return status;
}

static singa_status run(void *device, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    status = kernels_math.run(device, stream_of(device, queue), kernel, arguments);
    context_leave();
    return status;
}

static void release(void *device, void *kernel)
{
    if (!context_try_enter(device))
        return;
    kernels_math.release(device, kernel);
    context_leave();
}

singa_math_vtable cuda_math(void)
{
    singa_math_vtable math = kernels_math;
    math.prepare = prepare;
    math.run = run;
    math.release = release;
    return math;
}
