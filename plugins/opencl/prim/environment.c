/* Opens an environment: adopts the caller's OpenCL objects and makes the rest. */
#include "environment.h"

#include <stdlib.h>
#include <string.h>

typedef struct queue_facts {
    cl_context context;
    cl_device_id device;
    cl_command_queue_properties properties;
} queue_facts;

static singa_prim_status read_queue(cl_command_queue queue, queue_facts *facts)
{
    cl_int code = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof facts->context,
                                        &facts->context, NULL);
    if (code == CL_SUCCESS)
        code = clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof facts->device, &facts->device,
                                     NULL);
    if (code == CL_SUCCESS)
        code = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof facts->properties,
                                     &facts->properties, NULL);
    return prim_check(code, "clGetCommandQueueInfo");
}

singa_prim_status prim_check_queue(const singa_prim_environment *environment,
                                   cl_command_queue queue)
{
    queue_facts facts = {0};
    singa_prim_status status = read_queue(queue, &facts);
    if (status)
        return status;
    if (facts.context != environment->context || facts.device != environment->device)
        return PRIM_REFUSE("the queue belongs to another context or device");
    if (facts.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return PRIM_REFUSE("the queue runs commands out of order; an in-order one is needed");
    return SINGA_PRIM_OK;
}

/* Fills in the context and device that the options imply. */
static singa_prim_status complete_options(singa_prim_environment_options *options)
{
    if (!options->queue)
        return options->device ? SINGA_PRIM_OK : prim_choose_device(options, &options->device);
    queue_facts facts = {0};
    singa_prim_status status = read_queue(options->queue, &facts);
    if (!options->context)
        options->context = facts.context;
    if (!options->device)
        options->device = facts.device;
    return status;
}

/* An option that is automatic (0) or one of two choices (1 and 2), with a variable to match. */
typedef struct setting {
    const char *option;
    const char *variable;
    const char *choices[2];
} setting;

static singa_prim_status read_setting(setting names, int given, int *chosen)
{
    const char *text = getenv(names.variable);
    if (given < 0 || given > 2)
        return PRIM_REFUSE("the option `%s` cannot be %d", names.option, given);
    if (given > 0)
        *chosen = given;
    else if (text && strcmp(text, names.choices[0]) == 0)
        *chosen = 1;
    else if (text && strcmp(text, names.choices[1]) == 0)
        *chosen = 2;
    else if (text && *text)
        return PRIM_REFUSE("%s is '%s'; it can be %s or %s", names.variable, text, names.choices[0],
                           names.choices[1]);
    return SINGA_PRIM_OK;
}

static singa_prim_status read_settings(singa_prim_environment *environment,
                                       const singa_prim_environment_options *options)
{
    const singa_prim_capabilities *device = &environment->capabilities;
    /* PoCL has a cache of its own, and compiles every kernel a second time to make a binary. */
    bool is_pocl = strcmp(device->platform, "Portable Computing Language") == 0;
    int cache = is_pocl ? SINGA_PRIM_CACHE_OFF : SINGA_PRIM_CACHE_ON;
    int path = device->is_cpu ? SINGA_PRIM_PATH_CHUNKS : SINGA_PRIM_PATH_TILES;
    singa_prim_status status = read_setting(
        (setting){"path", "SINGA_PRIM_PATH", {"tiles", "chunks"}}, options->path, &path);
    if (!status)
        status = read_setting((setting){"cache", "SINGA_PRIM_CACHE", {"on", "off"}}, options->cache,
                              &cache);
    environment->path = path;
    environment->uses_disk_cache = cache == SINGA_PRIM_CACHE_ON;
    return status;
}

static singa_prim_status take_context(singa_prim_environment *environment, cl_context given)
{
    if (given) {
        cl_int code = clRetainContext(given);
        environment->context = code == CL_SUCCESS ? given : NULL;
        return prim_check(code, "clRetainContext");
    }
    cl_platform_id platform = NULL;
    cl_int code =
        clGetDeviceInfo(environment->device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    if (code == CL_SUCCESS)
        environment->context =
            clCreateContext(properties, 1, &environment->device, NULL, NULL, &code);
    return prim_check(code, "clCreateContext");
}

static singa_prim_status take_queue(singa_prim_environment *environment,
                                    const singa_prim_environment_options *options)
{
    cl_int code;
    if (options->queue) {
        code = clRetainCommandQueue(options->queue);
        environment->queue = code == CL_SUCCESS ? options->queue : NULL;
        return prim_check(code, "clRetainCommandQueue");
    }
    environment->queue = clCreateCommandQueue(environment->context, environment->device,
                                              options->queue_properties, &code);
    return prim_check(code, "clCreateCommandQueue");
}

static singa_prim_status set_up(singa_prim_environment *environment,
                                const singa_prim_environment_options *options)
{
    environment->device = options->device;
    environment->capabilities = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    singa_prim_status status =
        singa_prim_get_capabilities(options->device, &environment->capabilities);
    if (!status && prim_is_too_old(options->device))
        status = PRIM_FAIL(SINGA_PRIM_ERROR_UNSUPPORTED, "%s has %s, but 1.2 is needed",
                           environment->capabilities.name, environment->capabilities.version);
    if (!status)
        status = read_settings(environment, options);
    if (!status)
        status = take_context(environment, options->context);
    if (!status)
        status = take_queue(environment, options);
    return status ? status : prim_check_queue(environment, environment->queue);
}

singa_prim_status singa_prim_open(const singa_prim_environment_options *options,
                                  singa_prim_environment **environment)
{
    if (!environment)
        return PRIM_REFUSE("singa_prim_open was given nowhere to put the environment");
    *environment = NULL;
    singa_prim_environment_options merged = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    singa_prim_status status = prim_merge_options(&merged, options);
    if (!status)
        status = complete_options(&merged);
    if (status)
        return status;

    singa_prim_environment *opened = calloc(1, sizeof *opened);
    if (!opened)
        return PRIM_OUT_OF_MEMORY();
    status = set_up(opened, &merged);
    if (status)
        singa_prim_close(opened);
    else
        *environment = opened;
    return status;
}

void singa_prim_close(singa_prim_environment *environment)
{
    if (!environment)
        return;
    if (environment->queue)
        clReleaseCommandQueue(environment->queue);
    if (environment->context)
        clReleaseContext(environment->context);
    free(environment);
}

cl_device_id singa_prim_device(const singa_prim_environment *environment)
{
    return environment ? environment->device : NULL;
}

cl_context singa_prim_context(const singa_prim_environment *environment)
{
    return environment ? environment->context : NULL;
}

cl_command_queue singa_prim_queue(const singa_prim_environment *environment)
{
    return environment ? environment->queue : NULL;
}

singa_prim_path singa_prim_chosen_path(const singa_prim_environment *environment)
{
    return environment ? environment->path : SINGA_PRIM_PATH_TILES;
}
