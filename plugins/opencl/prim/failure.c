/* The calling thread's latest message, and the checks that every entry point shares. */
#include "failure.h"

#include <CL/cl_ext.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for the first screens of a compiler's log. */
static _Thread_local char message[8192];

const char *singa_prim_error(void)
{
    return message;
}

void prim_set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

/* clang-format off */
#define NAMED(code) {code, #code}
/* clang-format on */

static const struct {
    cl_int code;
    const char *name;
} error_names[] = {
    NAMED(CL_SUCCESS),
    NAMED(CL_DEVICE_NOT_FOUND),
    NAMED(CL_DEVICE_NOT_AVAILABLE),
    NAMED(CL_COMPILER_NOT_AVAILABLE),
    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    NAMED(CL_OUT_OF_RESOURCES),
    NAMED(CL_OUT_OF_HOST_MEMORY),
    NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
    NAMED(CL_MEM_COPY_OVERLAP),
    NAMED(CL_BUILD_PROGRAM_FAILURE),
    NAMED(CL_MAP_FAILURE),
    NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
    NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAMED(CL_INVALID_VALUE),
    NAMED(CL_INVALID_DEVICE_TYPE),
    NAMED(CL_INVALID_PLATFORM),
    NAMED(CL_INVALID_DEVICE),
    NAMED(CL_INVALID_CONTEXT),
    NAMED(CL_INVALID_QUEUE_PROPERTIES),
    NAMED(CL_INVALID_COMMAND_QUEUE),
    NAMED(CL_INVALID_HOST_PTR),
    NAMED(CL_INVALID_MEM_OBJECT),
    NAMED(CL_INVALID_BINARY),
    NAMED(CL_INVALID_BUILD_OPTIONS),
    NAMED(CL_INVALID_PROGRAM),
    NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
    NAMED(CL_INVALID_KERNEL_NAME),
    NAMED(CL_INVALID_KERNEL_DEFINITION),
    NAMED(CL_INVALID_KERNEL),
    NAMED(CL_INVALID_ARG_INDEX),
    NAMED(CL_INVALID_ARG_VALUE),
    NAMED(CL_INVALID_ARG_SIZE),
    NAMED(CL_INVALID_KERNEL_ARGS),
    NAMED(CL_INVALID_WORK_DIMENSION),
    NAMED(CL_INVALID_WORK_GROUP_SIZE),
    NAMED(CL_INVALID_WORK_ITEM_SIZE),
    NAMED(CL_INVALID_GLOBAL_OFFSET),
    NAMED(CL_INVALID_EVENT_WAIT_LIST),
    NAMED(CL_INVALID_EVENT),
    NAMED(CL_INVALID_OPERATION),
    NAMED(CL_INVALID_BUFFER_SIZE),
    NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
    NAMED(CL_INVALID_PROPERTY),
    NAMED(CL_PLATFORM_NOT_FOUND_KHR),
};

const char *singa_prim_opencl_error_name(cl_int code)
{
    for (size_t i = 0; i < sizeof error_names / sizeof *error_names; i++) {
        if (error_names[i].code == code)
            return error_names[i].name;
    }
    return "an unknown OpenCL error";
}

singa_prim_status prim_check(cl_int code, const char *call)
{
    if (code == CL_SUCCESS)
        return SINGA_PRIM_OK;
    bool is_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    return PRIM_FAIL(is_memory ? SINGA_PRIM_ERROR_MEMORY : SINGA_PRIM_ERROR_OPENCL,
                     "%s failed with %s (%d)", call, singa_prim_opencl_error_name(code), code);
}

singa_prim_status prim_check_struct_size(size_t size)
{
    /* No struct comes near this; a larger size is an uninitialised one. */
    const size_t largest_size = 4096;
    if (size <= sizeof(size_t) || size > largest_size)
        return PRIM_REFUSE("a struct has the size %zu; start it from its DEFAULTS macro", size);
    return SINGA_PRIM_OK;
}

singa_prim_status prim_merge_options(void *defaults, const void *given)
{
    if (!given)
        return SINGA_PRIM_OK;
    size_t known_size = *(const size_t *)defaults;
    size_t given_size = *(const size_t *)given;
    singa_prim_status status = prim_check_struct_size(given_size);
    if (status)
        return status;
    for (size_t i = known_size; i < given_size; i++) {
        if (((const char *)given)[i])
            return PRIM_FAIL(SINGA_PRIM_ERROR_UNSUPPORTED,
                             "an option is set that this libsinga-prim does not have; upgrade it");
    }
    size_t shared_size = given_size < known_size ? given_size : known_size;
    memcpy((size_t *)defaults + 1, (const size_t *)given + 1, shared_size - sizeof(size_t));
    return SINGA_PRIM_OK;
}
