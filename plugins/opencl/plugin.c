/* The plugin's entry, and the opening and closing of a device. */
#include "opencl.h"

#include <stdlib.h>
#include <string.h>

const singa_host *opencl_host;

singa_status opencl_check(cl_int code, const char *call)
{
    if (code == CL_SUCCESS)
        return SINGA_OK;
    const char *name = singa_prim_opencl_error_name(code);
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY)
        return opencl_host->fail(SINGA_ERROR_MEMORY, "memory ran out in %s (%s)", call, name);
    return opencl_host->fail(SINGA_ERROR_BACKEND, "%s failed with %s (%d)", call, name, code);
}

singa_status opencl_check_prim(singa_prim_status status)
{
    if (status == SINGA_PRIM_OK)
        return SINGA_OK;
    bool is_memory = status == SINGA_PRIM_ERROR_MEMORY;
    return opencl_host->fail(is_memory ? SINGA_ERROR_MEMORY : SINGA_ERROR_BACKEND, "%s",
                             singa_prim_error());
}

static void close_device(void *handle)
{
    opencl_device *device = handle;
    if (device->queue)
        opencl_sync(device, NULL);
    kernels_close(device->kernels);
    primitives_close(device);
    clblast_close(device);
    if (device->allocation_queue)
        clReleaseCommandQueue(device->allocation_queue);
    singa_prim_close(device->environment);
    if (device->part)
        clReleaseDevice(device->part);
    pthread_mutex_destroy(&device->upload_lock);
    pthread_mutex_destroy(&device->plan_lock);
    free(device);
}

/* A CPU that cannot be divided is used whole. */
static void keep_to_threads(opencl_device *device, cl_device_id whole, int32_t threads)
{
    singa_prim_capabilities *found = &device->capabilities;
    if (!found->is_cpu || threads < 1 || (uint32_t)threads >= found->compute_units)
        return;
    const cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, threads,
                                                   CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part;
    if (clCreateSubDevices(whole, counts, 1, &part, NULL) == CL_SUCCESS) {
        device->part = part;
        found->compute_units = threads;
    } else {
        opencl_host->log(SINGA_LOG_INFO, "%s cannot be kept to %d threads", found->name, threads);
    }
}

static singa_status open_queues(opencl_device *device, cl_device_id id)
{
    singa_prim_environment_options options = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    options.device = device->part ? device->part : id;
    options.queue_properties = CL_QUEUE_PROFILING_ENABLE;
    singa_status status = opencl_check_prim(singa_prim_open(&options, &device->environment));
    if (status != SINGA_OK)
        return status;
    device->context = singa_prim_context(device->environment);
    device->queue = singa_prim_queue(device->environment);
    cl_int code;
    device->allocation_queue = clCreateCommandQueue(device->context, options.device, 0, &code);
    return opencl_check(code, "clCreateCommandQueue");
}

static int vector_width(uint32_t native)
{
    return native == 4 || native == 8 || native == 16 ? (int)native : 1;
}

static singa_status open_kernels(opencl_device *device, cl_device_id id)
{
    const singa_prim_capabilities *found = &device->capabilities;
    size_t argument_bytes = 0;
    cl_device_fp_config floats = 0;
    cl_int code = clGetDeviceInfo(id, CL_DEVICE_MAX_PARAMETER_SIZE, sizeof argument_bytes,
                                  &argument_bytes, NULL);
    if (code == CL_SUCCESS)
        code = clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
    if (code != CL_SUCCESS)
        return opencl_check(code, "clGetDeviceInfo");
    /* Without -w, some drivers print their warnings. */
    device->build_options = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                                ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                                : "-w";
    kernel_backend backend = {.host = opencl_host,
                              .traits = {.units = (int)found->compute_units,
                                         .most_group_size = (int)found->largest_group,
                                         .local_bytes = found->local_bytes,
                                         .argument_bytes = argument_bytes,
                                         .has_float64 = found->has_float64,
                                         .cpu_style = found->is_cpu,
                                         .vector_width = vector_width(found->float_vector_width)},
                              .prelude = dialect_opencl_source,
                              .hooks = opencl_hooks,
                              .context = device,
                              .libraries = {{&primitives_math, device}}};
    singa_status status = clblast_open(device, &backend.libraries[1]);
    return status == SINGA_OK ? kernels_open(&backend, &device->kernels) : status;
}

static singa_status open_device(const singa_open_options *options, void **result)
{
    cl_device_id id = NULL;
    singa_device_info info;
    singa_status status = opencl_find_device(options->index, &id, &info);
    if (status != SINGA_OK)
        return status;
    opencl_device *device = malloc(sizeof *device);
    if (!device)
        return opencl_host->fail(SINGA_ERROR_MEMORY, "no memory for a device");
    *device = (opencl_device){.capabilities = SINGA_PRIM_CAPABILITIES_DEFAULTS,
                              .upload_lock = PTHREAD_MUTEX_INITIALIZER,
                              .plan_lock = PTHREAD_MUTEX_INITIALIZER};
    status = opencl_check_prim(singa_prim_get_capabilities(id, &device->capabilities));
    if (status == SINGA_OK) {
        keep_to_threads(device, id, options->threads);
        status = open_queues(device, id);
    }
    if (status == SINGA_OK)
        status = open_kernels(device, id);
    if (status == SINGA_OK)
        *result = device;
    else
        close_device(device);
    return status;
}

static const void *find_extension(const char *name)
{
    return strcmp(name, SINGA_TIMER_EXTENSION) == 0 ? &opencl_timer : NULL;
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static const singa_device_vtable device = {.size = sizeof device,
                                               .enumerate = opencl_enumerate,
                                               .open = open_device,
                                               .close = close_device,
                                               .alloc = opencl_alloc,
                                               .free = opencl_free,
                                               .upload = opencl_upload,
                                               .download = opencl_download,
                                               .sync = opencl_sync};
    static const singa_plugin plugin = {.size = sizeof plugin,
                                        .abi_major = SINGA_ABI_MAJOR,
                                        .abi_minor = SINGA_ABI_MINOR,
                                        .name = "opencl",
                                        .device = &device,
                                        .math = &kernels_math,
                                        .extension = find_extension};
    opencl_host = host;
    return &plugin;
}
