/* Choosing and adopting OpenCL objects, and building programs through the disk cache. */
#include "rig.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Other drivers. The library finds these functions before the loader's. ---- */

static struct {
    const char *version;
    bool refuses_binaries;
    int builds_to_fail;
} pretence;

/* ISO C has no cast from dlsym's result to a function. */
static void find_original(const char *name, void *function)
{
    void *address = dlsym(RTLD_NEXT, name);
    memcpy(function, &address, sizeof address);
}

SINGA_PRIM_API cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name,
                                      size_t param_value_size, void *param_value,
                                      size_t *param_value_size_ret)
{
    __typeof__(clGetDeviceInfo) *original;
    find_original(__func__, &original);
    if (param_name != CL_DEVICE_VERSION || !pretence.version)
        return original(device, param_name, param_value_size, param_value, param_value_size_ret);
    size_t needed = (size_t)snprintf(param_value, param_value_size, "%s", pretence.version) + 1;
    if (param_value_size_ret)
        *param_value_size_ret = needed;
    return CL_SUCCESS;
}

SINGA_PRIM_API cl_program clCreateProgramWithBinary(cl_context context, cl_uint num_devices,
                                                    const cl_device_id *device_list,
                                                    const size_t *lengths,
                                                    const unsigned char **binaries,
                                                    cl_int *binary_status, cl_int *errcode_ret)
{
    __typeof__(clCreateProgramWithBinary) *original;
    find_original(__func__, &original);
    if (!pretence.refuses_binaries)
        return original(context, num_devices, device_list, lengths, binaries, binary_status,
                        errcode_ret);
    if (errcode_ret)
        *errcode_ret = CL_INVALID_BINARY;
    return NULL;
}

SINGA_PRIM_API cl_int clBuildProgram(cl_program program, cl_uint num_devices,
                                     const cl_device_id *device_list, const char *options,
                                     void (*pfn_notify)(cl_program, void *), void *user_data)
{
    __typeof__(clBuildProgram) *original;
    find_original(__func__, &original);
    if (pretence.builds_to_fail == 0)
        return original(program, num_devices, device_list, options, pfn_notify, user_data);
    pretence.builds_to_fail--;
    return CL_INVALID_BINARY;
}

/* ---- Devices and queues ---- */

static singa_prim_status try_opening(singa_prim_environment_options options)
{
    singa_prim_environment *environment;
    options.size = sizeof options;
    singa_prim_status status = singa_prim_open(&options, &environment);
    CHECK((environment != NULL) == (status == SINGA_PRIM_OK));
    singa_prim_close(environment);
    return status;
}

static void lists_and_describes_devices(void)
{
    cl_device_id first;
    size_t count = 0;
    CHECK_DONE(singa_prim_list_devices(&first, 1, &count));
    CHECK(count > 0 && first == singa_prim_device(rig_environment));

    singa_prim_capabilities device = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    char name[1024] = "";
    cl_ulong local_bytes = 0;
    CHECK_DONE(singa_prim_get_capabilities(first, &device));
    clGetDeviceInfo(first, CL_DEVICE_NAME, sizeof name, name, NULL);
    clGetDeviceInfo(first, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    CHECK(strcmp(device.name, name) == 0 && device.local_bytes == local_bytes);

    /* A program from when the struct was shorter. */
    singa_prim_capabilities older = {.size = offsetof(singa_prim_capabilities, vendor)};
    CHECK_DONE(singa_prim_get_capabilities(first, &older));
    CHECK(strcmp(older.name, name) == 0 && older.vendor[0] == '\0');

    CHECK_REFUSED(try_opening((singa_prim_environment_options){.device_index = count}),
                  SINGA_PRIM_ERROR_NO_DEVICE, "no OpenCL device at index");
    CHECK_DONE(try_opening((singa_prim_environment_options){.device_type = device.type}));
    CHECK_REFUSED(
        try_opening((singa_prim_environment_options){.device_type = CL_DEVICE_TYPE_CUSTOM}),
        SINGA_PRIM_ERROR_NO_DEVICE, "platform and type");
}

static void passes_over_a_device_older_than_1_2(void)
{
    singa_prim_environment_options named = {.device = singa_prim_device(rig_environment)};
    pretence.version = "OpenCL 1.1 Mesa";
    CHECK_REFUSED(try_opening((singa_prim_environment_options){0}), SINGA_PRIM_ERROR_NO_DEVICE,
                  "OpenCL 1.2");
    CHECK_REFUSED(try_opening(named), SINGA_PRIM_ERROR_UNSUPPORTED, "has OpenCL 1.1 Mesa");
    pretence.version = "OpenCL 1.2 Mesa";
    CHECK_DONE(try_opening((singa_prim_environment_options){0}));
    pretence.version = NULL;
}

static cl_uint references_to(cl_command_queue queue)
{
    cl_uint count = 0;
    clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL);
    return count;
}

static void adopts_a_queue_or_a_context(void)
{
    cl_command_queue queue = singa_prim_queue(rig_environment);
    cl_context context = singa_prim_context(rig_environment);
    cl_uint references = references_to(queue);
    singa_prim_environment *adopted;
    singa_prim_environment_options options = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    options.queue = queue;
    CHECK_DONE(singa_prim_open(&options, &adopted));
    CHECK(singa_prim_queue(adopted) == queue && singa_prim_context(adopted) == context);
    CHECK_EQUAL(references_to(queue), references + 1);
    singa_prim_close(adopted);
    CHECK_EQUAL(references_to(queue), references);

    options.queue = NULL;
    options.context = context;
    CHECK_DONE(singa_prim_open(&options, &adopted));
    CHECK(singa_prim_queue(adopted) != queue && singa_prim_context(adopted) == context);
    CHECK(singa_prim_device(adopted) == singa_prim_device(rig_environment));
    singa_prim_close(adopted);

    CHECK_DONE(singa_prim_open(NULL, &adopted));
    options.queue = singa_prim_queue(adopted);
    CHECK_REFUSED(try_opening(options), SINGA_PRIM_ERROR_ARGUMENT, "another context");
    singa_prim_close(adopted);
}

static void refuses_a_queue_that_runs_out_of_order(void)
{
    cl_command_queue queue = clCreateCommandQueue(singa_prim_context(rig_environment),
                                                  singa_prim_device(rig_environment),
                                                  CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!queue) {
        tap_skip("the device has no such queues");
        return;
    }
    CHECK_REFUSED(try_opening((singa_prim_environment_options){.queue = queue}),
                  SINGA_PRIM_ERROR_ARGUMENT, "out of order");
    clReleaseCommandQueue(queue);
}

static singa_prim_path path_for(singa_prim_path option, const char *variable)
{
    singa_prim_environment *environment;
    singa_prim_environment_options options = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    options.path = option;
    setenv("SINGA_PRIM_PATH", variable, 1);
    CHECK_DONE(singa_prim_open(&options, &environment));
    singa_prim_path path = singa_prim_chosen_path(environment);
    singa_prim_close(environment);
    return path;
}

static void the_option_then_the_variable_then_the_device_choose_the_path(void)
{
    singa_prim_capabilities device = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    singa_prim_get_capabilities(singa_prim_device(rig_environment), &device);
    CHECK_EQUAL(path_for(SINGA_PRIM_PATH_CHUNKS, "tiles"), SINGA_PRIM_PATH_CHUNKS);
    CHECK_EQUAL(path_for(SINGA_PRIM_PATH_AUTOMATIC, "tiles"), SINGA_PRIM_PATH_TILES);
    CHECK_EQUAL(path_for(SINGA_PRIM_PATH_AUTOMATIC, "chunks"), SINGA_PRIM_PATH_CHUNKS);
    CHECK_EQUAL(path_for(SINGA_PRIM_PATH_AUTOMATIC, ""),
                device.is_cpu ? SINGA_PRIM_PATH_CHUNKS : SINGA_PRIM_PATH_TILES);
    setenv("SINGA_PRIM_PATH", "gpu", 1);
    CHECK_REFUSED(try_opening((singa_prim_environment_options){0}), SINGA_PRIM_ERROR_ARGUMENT,
                  "SINGA_PRIM_PATH is 'gpu'");
    unsetenv("SINGA_PRIM_PATH");
}

#define ENDS_WITH(type, field) (offsetof(type, field) + sizeof((type *)0)->field == sizeof(type))

static void options_of_other_versions_are_understood(void)
{
    /* A later field in the padding would leave the size as it is, and be read from garbage. */
    CHECK(ENDS_WITH(singa_prim_capabilities, reserved));
    CHECK(ENDS_WITH(singa_prim_environment_options, cache));
    CHECK(ENDS_WITH(singa_prim_plan_options, reserved));

    singa_prim_environment *environment;
    struct {
        singa_prim_environment_options known;
        uint64_t later;
    } newer = {{.size = sizeof newer}, 0};
    CHECK_DONE(singa_prim_open(&newer.known, &environment));
    singa_prim_close(environment);
    newer.later = 1;
    CHECK_REFUSED(singa_prim_open(&newer.known, &environment), SINGA_PRIM_ERROR_UNSUPPORTED,
                  "upgrade");
    newer.known.size = 0;
    CHECK_REFUSED(singa_prim_open(&newer.known, &environment), SINGA_PRIM_ERROR_ARGUMENT,
                  "DEFAULTS");
}

/* ---- The cache ---- */

/* Builds and runs a kernel, and tells whether that took its source: a binary has none. */
static bool compiles(singa_prim_cache cache, int answer)
{
    const char *source = "__kernel void answer(__global int *output) { output[3] = ANSWER; }";
    char build_options[32];
    snprintf(build_options, sizeof build_options, "-DANSWER=%d", answer);
    singa_prim_environment *environment;
    singa_prim_environment_options options = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    options.queue = singa_prim_queue(rig_environment);
    options.cache = cache;
    cl_program program;
    CHECK_DONE(singa_prim_open(&options, &environment));
    CHECK_DONE(singa_prim_build(environment, &source, 1, build_options, &program));
    singa_prim_close(environment);

    const size_t one = 1;
    size_t source_size = 0;
    rig_array output = rig_make(SINGA_PRIM_INT32, 1);
    cl_kernel kernel = clCreateKernel(program, "answer", NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &output.range.buffer);
    clEnqueueNDRangeKernel(options.queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    rig_download(output);
    CHECK_EQUAL(rig_get(output, 0), answer);
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source_size);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    return source_size > 1;
}

/* Cuts each entry to this length, or with -1 removes it. Returns how many there were. */
static size_t cut_entries(const char *folder, off_t length)
{
    char pattern[PATH_MAX];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob(pattern, 0, NULL, &files);
    size_t count = files.gl_pathc;
    for (size_t i = 0; i < count; i++)
        CHECK((length < 0 ? unlink(files.gl_pathv[i]) : truncate(files.gl_pathv[i], length)) == 0);
    globfree(&files);
    return count;
}

static void builds_once_and_again_after_damage_or_a_refusal(void)
{
    char home[] = "/tmp/singa-prim-test-XXXXXX";
    char folder[sizeof home + sizeof "/singa"];
    if (!CHECK(mkdtemp(home) != NULL))
        return;
    snprintf(folder, sizeof folder, "%s/singa", home);
    setenv("XDG_CACHE_HOME", home, 1);
    unsetenv("SINGA_CACHE_MB");

    CHECK(compiles(SINGA_PRIM_CACHE_OFF, 1));
    CHECK_EQUAL(cut_entries(folder, -1), 0);
    CHECK(compiles(SINGA_PRIM_CACHE_ON, 1));
    CHECK(!compiles(SINGA_PRIM_CACHE_ON, 1));
    CHECK(compiles(SINGA_PRIM_CACHE_ON, 2));
    CHECK_EQUAL(cut_entries(folder, 1000), 2);
    CHECK(compiles(SINGA_PRIM_CACHE_ON, 1));
    CHECK(!compiles(SINGA_PRIM_CACHE_ON, 1));

    /* A driver may turn a sound entry down when it takes it, or when it builds it. */
    pretence.refuses_binaries = true;
    CHECK(compiles(SINGA_PRIM_CACHE_ON, 1));
    pretence.refuses_binaries = false;
    pretence.builds_to_fail = 1;
    CHECK(compiles(SINGA_PRIM_CACHE_ON, 1));
    CHECK(!compiles(SINGA_PRIM_CACHE_ON, 1));

    cut_entries(folder, -1);
    rmdir(folder);
    rmdir(home);
}

int main(void)
{
    RUN_ON_DEVICE(lists_and_describes_devices);
    RUN_ON_DEVICE(passes_over_a_device_older_than_1_2);
    RUN_ON_DEVICE(adopts_a_queue_or_a_context);
    RUN_ON_DEVICE(refuses_a_queue_that_runs_out_of_order);
    RUN_ON_DEVICE(the_option_then_the_variable_then_the_device_choose_the_path);
    RUN_ON_DEVICE(options_of_other_versions_are_understood);
    RUN_ON_DEVICE(builds_once_and_again_after_damage_or_a_refusal);
    return tap_finish();
}
