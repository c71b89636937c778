/* Compiles, launches and times kernels. */
#include "opencl.h"

/* A driver may hold commands back until a flush, which would leave the device idle. */
enum { LAUNCHES_PER_FLUSH = 16 };

static singa_status compile(void *context, const char *source, void **result)
{
    const opencl_device *device = context;
    cl_program program = NULL;
    singa_prim_status status =
        singa_prim_build(device->environment, &source, 1, device->build_options, &program);
    *result = program;
    return opencl_check_prim(status);
}

static singa_status find(void *context, void *program, const char *name, void **function)
{
    (void)context;
    cl_int code;
    *function = clCreateKernel(program, name, &code);
    return opencl_check(code, "clCreateKernel");
}

static singa_status enqueue(void *context, void *queue, const kernel_launch *launch)
{
    opencl_device *device = context;
    for (int index = 0; index < launch->argument_count; index++) {
        cl_int code =
            clSetKernelArg(launch->function, index, launch->sizes[index], launch->arguments[index]);
        if (code != CL_SUCCESS)
            return opencl_host->fail(SINGA_ERROR_BACKEND, "argument %d of a kernel is refused: %s",
                                     index, singa_prim_opencl_error_name(code));
    }
    cl_command_queue target = opencl_queue(device, queue);
    size_t items = launch->groups * launch->group_size;
    cl_int code = clEnqueueNDRangeKernel(target, launch->function, 1, NULL, &items,
                                         &launch->group_size, 0, NULL, NULL);
    if (code == CL_SUCCESS && ++device->launches % LAUNCHES_PER_FLUSH == 0)
        code = clFlush(target);
    return opencl_check(code, "clEnqueueNDRangeKernel");
}

static void release_function(void *context, void *function)
{
    (void)context;
    clReleaseKernel(function);
}

static void release_program(void *context, void *program)
{
    (void)context;
    clReleaseProgram(program);
}

const kernel_hooks opencl_hooks = {.compile = compile,
                                   .find = find,
                                   .launch = enqueue,
                                   .release_function = release_function,
                                   .release_program = release_program};

static singa_status mark(void *device, void *queue, void **marker)
{
    cl_event event = NULL;
    cl_int code = clEnqueueMarkerWithWaitList(opencl_queue(device, queue), 0, NULL, &event);
    *marker = event;
    return opencl_check(code, "clEnqueueMarkerWithWaitList");
}

static singa_status read_clock(cl_event marker, cl_ulong *nanoseconds)
{
    cl_int code = clWaitForEvents(1, &marker);
    if (code == CL_SUCCESS)
        code = clGetEventProfilingInfo(marker, CL_PROFILING_COMMAND_END, sizeof *nanoseconds,
                                       nanoseconds, NULL);
    return opencl_check(code, "clGetEventProfilingInfo");
}

static singa_status stop_timer(void *device, void *queue, void *timer, double *seconds)
{
    void *marker = NULL;
    cl_ulong start = 0;
    cl_ulong end = 0;
    singa_status status = mark(device, queue, &marker);
    if (status == SINGA_OK) {
        status = read_clock(marker, &end);
        clReleaseEvent(marker);
    }
    if (status == SINGA_OK)
        status = read_clock(timer, &start);
    clReleaseEvent(timer);
    *seconds = end > start ? (double)(end - start) * 1e-9 : 0;
    return status;
}

const singa_timer_extension opencl_timer = {
    .size = sizeof opencl_timer, .start = mark, .stop = stop_timer};
