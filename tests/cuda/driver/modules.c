/* Modules and launches. PTX is run; a cubin is only checked. */
#include "driver.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FUNCTIONS = 16 };

struct CUfunc_st {
    CUmodule module;
    const ptx_function *kernel;
    int asked_count; /* of the parameters, by cuFuncGetParamInfo */
};

struct CUmod_st {
    object header;
    ptx_module *ptx;
    ptx_function *cubin_kernels;
    int function_count;
    struct CUfunc_st functions[MOST_FUNCTIONS];
};

typedef struct launch {
    CUfunction function;
    uint32_t groups;
    uint32_t threads;
    char parameters[MOST_PARAMETER_BYTES];
} launch;

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    BEGIN(IN_CONTEXT | UNSAFE);
    *module = new_object(MODULE, sizeof **module);
    int card = current_context()->capability;
    if (memcmp(image, ELFMAG, SELFMAG) == 0) {
        int target = 0;
        (*module)->cubin_kernels = read_cubin(image, &target);
        REQUIRE(target / 10 == card / 10 && target <= card);
    } else {
        (*module)->ptx = ptx_parse(image);
        REQUIRE(ptx_target((*module)->ptx) <= card);
    }
    return outcome;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    BEGIN(IN_CONTEXT | UNSAFE | ALWAYS_ACTS);
    check_object(hmod, MODULE);
    REQUIRE(!any_work_mentions(STREAM, hmod, sizeof *hmod));
    REQUIRE(!any_work_mentions(EXECUTABLE, hmod, sizeof *hmod) || current_context()->may_leak);
    if (hmod->ptx)
        ptx_free(hmod->ptx);
    ptx_free_functions(hmod->cubin_kernels);
    free_object(hmod, MODULE);
    return outcome;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    BEGIN(IN_CONTEXT | UNSAFE);
    check_object(hmod, MODULE);
    const ptx_function *kernel =
        ptx_find(hmod->ptx ? ptx_functions(hmod->ptx) : hmod->cubin_kernels, name);
    if (!kernel || !kernel->is_kernel)
        return CUDA_ERROR_NOT_FOUND;
    REQUIRE(hmod->function_count < MOST_FUNCTIONS);
    *hfunc = &hmod->functions[hmod->function_count++];
    **hfunc = (struct CUfunc_st){.module = hmod, .kernel = kernel};
    return outcome;
}

static const ptx_function *kernel_of(const struct CUfunc_st *function)
{
    check_object(function->module, MODULE);
    return function->kernel;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    BEGIN(IN_CONTEXT);
    const ptx_function *kernel = kernel_of(func);
    REQUIRE(paramIndex < (size_t)kernel->parameter_count);
    *paramOffset = kernel->parameters[paramIndex].offset;
    *paramSize = kernel->parameters[paramIndex].size;
    func->asked_count = (int)paramIndex + 1;
    return outcome;
}

static void run_launch(const void *payload)
{
    static bool backwards;
    const launch *queued = payload;
    if (getenv("STANDIN_CUDA_IDLE"))
        return;
    bool is_not_machine_code = queued->function->module->ptx;
    REQUIRE(is_not_machine_code);
    backwards = !backwards;
    ptx_outcome result =
        ptx_run(&(ptx_launch){kernel_of(queued->function), queued->groups, queued->threads,
                              queued->parameters, backwards, allocation_at});
    if (result != PTX_DONE)
        current_context()->lasting_error = result == PTX_ILLEGAL_ADDRESS
                                               ? CUDA_ERROR_ILLEGAL_ADDRESS
                                               : CUDA_ERROR_MISALIGNED_ADDRESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    BEGIN(IN_CONTEXT);
    const ptx_function *kernel = kernel_of(f);
    REQUIRE(gridDimY == 1 && gridDimZ == 1 && blockDimY == 1 && blockDimZ == 1);
    REQUIRE(gridDimX >= 1 && gridDimX <= INT32_MAX);
    /* Fewer would be legal, but the shared kernels take their launch bound for their size. */
    REQUIRE(blockDimX <= MOST_THREADS && blockDimX == (unsigned)kernel->most_threads);
    REQUIRE(sharedMemBytes == 0 && kernel->shared_bytes <= MOST_SHARED_BYTES);
    REQUIRE(!extra && kernel->parameter_bytes <= MOST_PARAMETER_BYTES);
    /* The array has no length, but the plugin has asked the size of each argument that it has. */
    REQUIRE(f->asked_count == kernel->parameter_count);

    launch queued = {f, gridDimX, .threads = blockDimX};
    for (int index = 0; index < kernel->parameter_count; index++)
        memcpy(queued.parameters + kernel->parameters[index].offset, kernelParams[index],
               kernel->parameters[index].size);
    queue_work(hStream, run_launch, &queued,
               offsetof(launch, parameters) + kernel->parameter_bytes);
    hStream->has_launched = true;
    standin_driver.launches += !hStream->capture;
    return outcome;
}
