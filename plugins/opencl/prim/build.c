/* Builds programs, from the disk cache where it can. */
#include "environment.h"

#include "../../kernels/disk_cache.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

extern const char prim_work_group_source[];

const char *singa_prim_work_group_source(void)
{
    return prim_work_group_source;
}

static singa_prim_status fail_with_log(cl_device_id device, cl_program program, cl_int code)
{
    if (code != CL_BUILD_PROGRAM_FAILURE && code != CL_INVALID_BUILD_OPTIONS)
        return prim_check(code, "clBuildProgram");
    size_t size = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    prim_set_error("the OpenCL program did not build (%s):\n%s", singa_prim_opencl_error_name(code),
                   log ? log : "");
    free(log);
    return SINGA_PRIM_ERROR_BUILD;
}

static singa_prim_status compile(const singa_prim_environment *environment,
                                 const char *const *sources, size_t count, const char *options,
                                 cl_program *program)
{
    cl_int code;
    cl_program made = clCreateProgramWithSource(environment->context, (cl_uint)count,
                                                (const char **)sources, NULL, &code);
    if (code != CL_SUCCESS)
        return prim_check(code, "clCreateProgramWithSource");
    code = clBuildProgram(made, 1, &environment->device, options, NULL, NULL);
    if (code == CL_SUCCESS) {
        *program = made;
        return SINGA_PRIM_OK;
    }
    singa_prim_status status = fail_with_log(environment->device, made, code);
    clReleaseProgram(made);
    return status;
}

/* NULL if there is no binary, or if the driver turns it down. */
static cl_program load(const singa_prim_environment *environment, disk_cache_key key,
                       const char *options)
{
    size_t size;
    unsigned char *binary = disk_cache_load(key, &size);
    if (!binary)
        return NULL;
    cl_program program =
        clCreateProgramWithBinary(environment->context, 1, &environment->device, &size,
                                  (const unsigned char **)&binary, NULL, NULL);
    free(binary);
    if (program &&
        clBuildProgram(program, 1, &environment->device, options, NULL, NULL) != CL_SUCCESS) {
        clReleaseProgram(program);
        return NULL;
    }
    return program;
}

/* A program has a slot for each device of its context, and only ours has been built for. */
static void store(disk_cache_key key, cl_program program)
{
    enum { MOST_SLOTS = 64 };
    size_t sizes[MOST_SLOTS] = {0};
    unsigned char *binaries[MOST_SLOTS] = {0};
    size_t written = 0;
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &written) !=
        CL_SUCCESS)
        return;
    size_t slots = written / sizeof *sizes;
    size_t own = 0;
    size_t built = 0;
    for (size_t slot = 0; slot < slots; slot++) {
        if (sizes[slot] > 0) {
            own = slot;
            built++;
        }
    }
    if (built != 1)
        return;
    binaries[own] = malloc(sizes[own]);
    if (binaries[own] && clGetProgramInfo(program, CL_PROGRAM_BINARIES, slots * sizeof *binaries,
                                          binaries, NULL) == CL_SUCCESS)
        disk_cache_store(key, binaries[own], sizes[own]);
    free(binaries[own]);
}

static singa_prim_status build_through_cache(const singa_prim_environment *environment,
                                             const char *const *sources, size_t count,
                                             const char *options, cl_program *program)
{
    const singa_prim_capabilities *device = &environment->capabilities;
    const char *setting[] = {"opencl",        device->platform, device->vendor, device->name,
                             device->version, device->driver,   options};
    size_t setting_count = sizeof setting / sizeof *setting;
    const char **parts = malloc(sizeof setting + count * sizeof *parts);
    if (!parts)
        return PRIM_OUT_OF_MEMORY();
    memcpy(parts, setting, sizeof setting);
    memcpy(parts + setting_count, sources, count * sizeof *parts);
    disk_cache_key key = {parts, setting_count + count};

    singa_prim_status status = SINGA_PRIM_OK;
    *program = load(environment, key, options);
    if (!*program) {
        status = compile(environment, sources, count, options, program);
        if (!status && disk_cache_is_usable())
            store(key, *program);
    }
    free(parts);
    return status;
}

singa_prim_status singa_prim_build(const singa_prim_environment *environment,
                                   const char *const *sources, size_t source_count,
                                   const char *options, cl_program *program)
{
    if (program)
        *program = NULL;
    if (!environment || !sources || !program)
        return PRIM_REFUSE("singa_prim_build was given a NULL pointer");
    if (source_count == 0 || source_count > INT_MAX)
        return PRIM_REFUSE("a program cannot have %zu sources", source_count);
    for (size_t i = 0; i < source_count; i++) {
        if (!sources[i])
            return PRIM_REFUSE("source %zu is NULL", i);
    }
    options = options ? options : "";
    if (environment->uses_disk_cache)
        return build_through_cache(environment, sources, source_count, options, program);
    return compile(environment, sources, source_count, options, program);
}
