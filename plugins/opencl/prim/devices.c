/* Finds the machine's OpenCL devices and reads what they can do. */
#include "environment.h"

#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Far more than any machine has. */
enum { MOST_PLATFORMS = 32, MOST_DEVICES = 256 };

typedef struct device_list {
    cl_device_id devices[MOST_DEVICES];
    size_t count;
} device_list;

static bool flag_of(cl_device_id device, cl_device_info what)
{
    cl_bool flag = CL_FALSE;
    clGetDeviceInfo(device, what, sizeof flag, &flag, NULL);
    return flag;
}

static cl_device_type type_of(cl_device_id device)
{
    cl_device_type type = 0;
    clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    return type;
}

static cl_platform_id platform_of(cl_device_id device)
{
    cl_platform_id platform = NULL;
    clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    return platform;
}

static int preference_of(cl_device_id device)
{
    cl_device_type type = type_of(device);
    if (type & CL_DEVICE_TYPE_GPU)
        return 2;
    return type & CL_DEVICE_TYPE_ACCELERATOR ? 1 : 0;
}

static void insert_by_preference(device_list *list, cl_device_id device)
{
    size_t place = list->count++;
    for (; place > 0 && preference_of(list->devices[place - 1]) < preference_of(device); place--)
        list->devices[place] = list->devices[place - 1];
    list->devices[place] = device;
}

bool prim_is_too_old(cl_device_id device)
{
    /* The specification fixes the form: "OpenCL MAJOR.MINOR", a space, and the vendor's words. */
    char version[1024] = "";
    clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL);
    size_t length = strlen("OpenCL 1.0 ");
    return strncmp(version, "OpenCL 1.0 ", length) == 0 ||
           strncmp(version, "OpenCL 1.1 ", length) == 0;
}

/* A platform that fails is passed over, since a stale driver must not hide a working one. */
static void add_platform(device_list *list, cl_platform_id platform)
{
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MOST_DEVICES && list->count < MOST_DEVICES; i++) {
        if (flag_of(devices[i], CL_DEVICE_AVAILABLE) &&
            flag_of(devices[i], CL_DEVICE_COMPILER_AVAILABLE) && !prim_is_too_old(devices[i]))
            insert_by_preference(list, devices[i]);
    }
}

static singa_prim_status list_machine(device_list *list)
{
    /* Drivers start up in their first calls, and not all of them bear a second thread then. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    list->count = 0;
    pthread_mutex_lock(&lock);
    cl_int code = clGetPlatformIDs(MOST_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; code == CL_SUCCESS && i < count && i < MOST_PLATFORMS; i++)
        add_platform(list, platforms[i]);
    pthread_mutex_unlock(&lock);

    if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && count == 0))
        return PRIM_FAIL(SINGA_PRIM_ERROR_NO_DEVICE,
                         "there is no OpenCL platform; install your device's OpenCL driver, or for "
                         "the CPU, PoCL (on Debian, pocl-opencl-icd)");
    if (code == CL_SUCCESS && list->count == 0)
        return PRIM_FAIL(
            SINGA_PRIM_ERROR_NO_DEVICE,
            "no OpenCL platform has an available device with OpenCL 1.2 and a compiler");
    return prim_check(code, "clGetPlatformIDs");
}

static singa_prim_status list_context(device_list *list, cl_context context)
{
    size_t bytes = 0;
    cl_int code =
        clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof list->devices, list->devices, &bytes);
    list->count = bytes / sizeof *list->devices;
    return prim_check(code, "clGetContextInfo");
}

singa_prim_status singa_prim_list_devices(cl_device_id *devices, size_t capacity, size_t *count)
{
    if (!count || (!devices && capacity > 0))
        return PRIM_REFUSE("singa_prim_list_devices was given a NULL pointer");
    device_list list;
    singa_prim_status status = list_machine(&list);
    *count = list.count;
    for (size_t i = 0; i < list.count && i < capacity; i++)
        devices[i] = list.devices[i];
    return status;
}

singa_prim_status prim_choose_device(const singa_prim_environment_options *options,
                                     cl_device_id *device)
{
    device_list list;
    singa_prim_status status =
        options->context ? list_context(&list, options->context) : list_machine(&list);
    if (status)
        return status;
    size_t matches = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (options->platform && platform_of(list.devices[i]) != options->platform)
            continue;
        if (options->device_type && !(type_of(list.devices[i]) & options->device_type))
            continue;
        if (matches++ == options->device_index) {
            *device = list.devices[i];
            return SINGA_PRIM_OK;
        }
    }
    return PRIM_FAIL(SINGA_PRIM_ERROR_NO_DEVICE,
                     "there is no OpenCL device at index %zu: %zu of the %zu found are of the "
                     "platform and type asked for",
                     options->device_index, matches, list.count);
}

/* ---- Capabilities ---- */

/* A string of the platform if there is one, or else of the device. The caller frees it. */
static singa_prim_status read_text(cl_device_id device, cl_platform_id platform, cl_uint what,
                                   char **text)
{
    size_t size = 0;
    cl_int code = platform ? clGetPlatformInfo(platform, what, 0, NULL, &size)
                           : clGetDeviceInfo(device, what, 0, NULL, &size);
    *text = calloc(size + 1, 1);
    if (!*text)
        return PRIM_OUT_OF_MEMORY();
    if (code == CL_SUCCESS)
        code = platform ? clGetPlatformInfo(platform, what, size, *text, NULL)
                        : clGetDeviceInfo(device, what, size, *text, NULL);
    return prim_check(code, platform ? "clGetPlatformInfo" : "clGetDeviceInfo");
}

static singa_prim_status read_names(cl_device_id device, singa_prim_capabilities *found)
{
    const struct {
        cl_platform_id platform;
        cl_uint what;
        char *target;
    } names[] = {
        {NULL, CL_DEVICE_NAME, found->name},
        {NULL, CL_DEVICE_VENDOR, found->vendor},
        {NULL, CL_DEVICE_VERSION, found->version},
        {NULL, CL_DRIVER_VERSION, found->driver},
        {platform_of(device), CL_PLATFORM_NAME, found->platform},
    };
    singa_prim_status status = SINGA_PRIM_OK;
    for (size_t i = 0; !status && i < sizeof names / sizeof *names; i++) {
        char *text;
        status = read_text(device, names[i].platform, names[i].what, &text);
        if (!status)
            snprintf(names[i].target, sizeof found->name, "%s", text);
        free(text);
    }
    return status;
}

static singa_prim_status read_numbers(cl_device_id device, singa_prim_capabilities *found)
{
    const struct {
        cl_device_info what;
        size_t size;
        void *target;
    } numbers[] = {
        {CL_DEVICE_TYPE, sizeof(cl_device_type), &found->type},
        {CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &found->global_bytes},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &found->largest_buffer_bytes},
        {CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong), &found->local_bytes},
        {CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t), &found->largest_group},
        {CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &found->compute_units},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof(cl_uint), &found->float_vector_width},
    };
    cl_int code = CL_SUCCESS;
    for (size_t i = 0; code == CL_SUCCESS && i < sizeof numbers / sizeof *numbers; i++)
        code = clGetDeviceInfo(device, numbers[i].what, numbers[i].size, numbers[i].target, NULL);
    return prim_check(code, "clGetDeviceInfo");
}

static singa_prim_status read_features(cl_device_id device, singa_prim_capabilities *found)
{
    char *extensions;
    singa_prim_status status = read_text(device, NULL, CL_DEVICE_EXTENSIONS, &extensions);
    if (!status) {
        found->has_float16 = strstr(extensions, "cl_khr_fp16");
        found->has_float64 = strstr(extensions, "cl_khr_fp64");
        found->is_cpu = (found->type & ~CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU;
        found->shares_host_memory = flag_of(device, CL_DEVICE_HOST_UNIFIED_MEMORY);
    }
    free(extensions);
    return status;
}

singa_prim_status singa_prim_get_capabilities(cl_device_id device,
                                              singa_prim_capabilities *capabilities)
{
    if (!device || !capabilities)
        return PRIM_REFUSE("singa_prim_get_capabilities was given a NULL pointer");
    singa_prim_capabilities found = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    singa_prim_status status = prim_check_struct_size(capabilities->size);
    if (!status)
        status = read_numbers(device, &found);
    if (!status)
        status = read_names(device, &found);
    if (!status)
        status = read_features(device, &found);
    if (status)
        return status;
    found.size = capabilities->size;
    memcpy(capabilities, &found, found.size < sizeof found ? found.size : sizeof found);
    return SINGA_PRIM_OK;
}
