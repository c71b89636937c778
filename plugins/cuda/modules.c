/* Loads and launches the shared kernels. The Math vtable has made the context current. */
#include "device.h"

#include <stdlib.h>

typedef struct loaded_function {
    CUfunction handle;
    bool arguments_fit; /* known from its first launch on */
} loaded_function;

static singa_status compile(void *context, const char *source, void **program)
{
    const cuda_device *device = context;
    void *image = NULL;
    CUmodule module = NULL;
    singa_status status = compiler_run(&device->compiler, source, &image);
    THEN(status, cuModuleLoadData, &module, image);
    free(image);
    *program = module;
    return status;
}

static singa_status find(void *context, void *program, const char *name, void **function)
{
    (void)context;
    loaded_function *found = calloc(1, sizeof *found);
    if (!found)
        return cuda_host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    singa_status status = CALL(cuModuleGetFunction, &found->handle, program, name);
    if (status == SINGA_OK)
        *function = found;
    else
        free(found);
    return status;
}

/* The driver copies as many bytes as the kernel declares, and a struct might be laid out otherwise
 * on the device than on the host. */
static singa_status check_arguments(CUfunction function, const kernel_launch *launch)
{
    singa_status status = SINGA_OK;
    for (int index = 0; index < launch->argument_count && status == SINGA_OK; index++) {
        size_t size = 0;
        status = CALL(cuFuncGetParamInfo, function, index, &(size_t){0}, &size);
        if (status == SINGA_OK && size != launch->sizes[index])
            status = cuda_host->fail(SINGA_ERROR_BACKEND,
                                     "argument %d of a kernel has %zu bytes instead of %zu", index,
                                     launch->sizes[index], size);
    }
    return status;
}

static singa_status enqueue(void *context, void *queue, const kernel_launch *launch)
{
    (void)context;
    loaded_function *function = launch->function;
    singa_status status =
        function->arguments_fit ? SINGA_OK : check_arguments(function->handle, launch);
    function->arguments_fit = status == SINGA_OK;
    THEN(status, cuLaunchKernel, function->handle, launch->groups, 1, 1, launch->group_size, 1, 1,
         0, queue, launch->arguments, NULL);
    return status;
}

static void release_function(void *context, void *function)
{
    (void)context;
    free(function);
}

static void release_program(void *context, void *program)
{
    const cuda_device *device = context;
    TIDY(cuStreamSynchronize, device->stream);
    TIDY(cuModuleUnload, program);
}

const kernel_hooks cuda_hooks = {.compile = compile,
                                 .find = find,
                                 .launch = enqueue,
                                 .release_function = release_function,
                                 .release_program = release_program};
