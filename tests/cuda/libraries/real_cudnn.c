/* The real cuDNN plans the layer's graphs for GPUs that it is only told about. Its heuristics then
 * check each graph against its engines. Only the long run has them compile their kernels too. */
#include "../../../plugins/cuda/libraries/cudnn/backend.h"
#include "requests.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The versions that describe a device, and that have attention too. */
#define DESCRIBES_DEVICES (CUDNN_VERSION >= 91300)

static const struct gpu {
    const char *name;
    int capability;
    int multiprocessors;
    int shared_bytes;
} gpus[] = {{"A100", 80, 108, 166912}, {"H100", 90, 132, 232448}};

static const struct gpu *gpu;
static client user;
static cudnn_context real;
static bool compiles;
static bool uses_tensor_cores; /* the last engine that was asked, which is the one chosen */

/* Finalizing a plan ends by loading its kernel into a GPU, so these three leave that out. */
static descriptor last_plan;
static descriptor last_configuration;

static cudnnStatus_t set(descriptor owner, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
        last_plan = owner;
        last_configuration = *(const descriptor *)values;
    }
    return real.api.cudnnBackendSetAttribute(owner, name, type, count, values);
}

static cudnnStatus_t finalize(descriptor finished)
{
    if (finished != last_plan)
        return real.api.cudnnBackendFinalize(finished);
    last_plan = NULL;
    cudnnStatus_t status =
        compiles ? real.api.cudnnBackendFinalize(finished) : CUDNN_STATUS_SUCCESS;
    return status == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER ? CUDNN_STATUS_SUCCESS : status;
}

static cudnnStatus_t get(descriptor owner, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t room, int64_t *count,
                         void *values)
{
#if DESCRIBES_DEVICES
    if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
        owner = last_configuration;
        name = CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE;
    }
#endif
    cudnnStatus_t status =
        real.api.cudnnBackendGetAttribute(owner, name, type, room, count, values);
    if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
        const cudnnBackendNumericalNote_t *notes = values;
        uses_tensor_cores = false;
        for (int64_t index = 0; index < *count; index++)
            uses_tensor_cores |= notes[index] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    }
    return status;
}

static descriptor describe_gpu(attempt *trying)
{
    char text[1024];
    int length = snprintf(
        text, sizeof text,
        "{\"deviceName\":\"%s\",\"deviceVer\":%d,\"multiProcessorCount\":%d,"
        "\"maxSharedMemoryPerBlockOptin\":%d,\"maxSharedMemoryPerBlock\":49152,"
        "\"reservedSharedMemoryPerBlock\":1024,\"warpSize\":32,\"maxRegistersPerSM\":65536,"
        "\"regsPerBlock\":65536,\"maxCtasPerSM\":32,\"maxThreadsPerBlock\":1024,"
        "\"maxThreadsPerSM\":2048,\"maxBlockSize\":[1024,1024,64],"
        "\"maxGridSize\":[2147483647,65535,65535],\"totalGlobalMem\":80000000000,"
        "\"l2CacheSize\":40000000,\"smClockRateKHz\":1400000,\"memClockRateKHz\":1600000,"
        "\"supportCoopLaunch\":1,\"pciDeviceId\":0,\"isTccDriver\":0,\"cudaDeviceId\":0,"
        "\"driverVer\":%d}",
        gpu->name, gpu->capability * 10, gpu->multiprocessors, gpu->shared_bytes, CUDART_VERSION);
#if DESCRIBES_DEVICES
    attribute json = {CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, length, text};
    return build_descriptor(trying, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, "a device", &json, 1);
#else
    (void)length;
    (void)trying;
    return NULL;
#endif
}

static void check_planned(const offer *call, const char *what)
{
    const char *outcome = outcome_of(&user, call);
    CHECK_THAT(strncmp(outcome, "cudnn-engine", strlen("cudnn-engine")) == 0,
               "%s, op %d, dtype %d: %s", what, (int)call->op, (int)call->outputs[0].dtype,
               outcome);
}

static void plan_convolutions(void)
{
    static const struct {
        const char *name;
        conv_sizes sizes;
    } cases[] = {{"3x3", {32, 64, 64, 32, 3, 1, 1, 1, 1, 1}},
                 {"one channel", {64, 1, 32, 28, 5, 1, 2, 2, 1, 1}},
                 {"7x7 by 2", {32, 3, 64, 224, 7, 2, 3, 3, 1, 1}},
                 {"uneven pads", {8, 16, 16, 32, 4, 1, 1, 2, 1, 1}},
                 {"dilated groups", {8, 32, 32, 32, 3, 1, 2, 2, 2, 4}},
                 {"depthwise", {8, 32, 32, 32, 3, 2, 1, 1, 1, 32}},
                 {"ragged", {1, 5, 7, 9, 1, 2, 0, 0, 1, 1}}};
    for (size_t index = 0; index < LENGTH(cases); index++) {
        for (singa_op op = SINGA_OP_CONV; op <= SINGA_OP_CONV_WEIGHT_GRADIENT; op++) {
            for (singa_dtype dtype = SINGA_FLOAT32; dtype <= SINGA_BFLOAT16; dtype++) {
                offer call = conv_offer(op, dtype, cases[index].sizes);
                check_planned(&call, cases[index].name);
                /* Only the first case is sure to be worth them. */
                if (index == 0 && dtype != SINGA_FLOAT64)
                    CHECK_EQUAL(uses_tensor_cores, is_narrow(dtype));
            }
        }
        offer call = conv_offer(SINGA_OP_CONV, SINGA_BFLOAT16, cases[index].sizes);
        add_bias(&call);
        check_planned(&call, "with a bias");
        add_residual(&call, false);
        check_planned(&call, "with a bias and a residual");
        call = conv_offer(SINGA_OP_CONV_INPUT_GRADIENT, SINGA_BFLOAT16, cases[index].sizes);
        add_residual(&call, true);
        check_planned(&call, "accumulating");
    }
}

static void plan_attention(void)
{
    offer call = attention_offer(SINGA_BFLOAT16, 1, 77, 64);
    check_planned(&call, "one query");
    call = attention_offer(SINGA_BFLOAT16, 256, 256, 64);
    call.keep_state = true;
    check_planned(&call, "with the gradient");
    call = attention_offer(SINGA_BFLOAT16, 128, 128, 32);
    call.parameters.attention.causal = true;
    call.keep_state = true;
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++)
        for (int axis = 0; axis <= 2; axis += 2)
            call.inputs[slot].strides[axis] *= 3;
    check_planned(&call, "causal, from one packed projection, with the gradient");
    call = attention_offer(SINGA_FLOAT16, 100, real.version > 91500 ? 130 : 128, 40);
    call.parameters.attention = (singa_attention_parameters){1, true, 30};
    call.keep_state = true;
    check_planned(&call, "from a diagonal, with the gradient");
}

/* Returns NULL, or why the test cannot run here. */
static const char *load(void)
{
    static library_reason reason;
    if (!DESCRIBES_DEVICES)
        return "cuDNN is older than 9.13";
    /* cuDNN offers no engine that it compiles unless a driver loads, and this one does no more. */
    if (!dlopen(TOOLKIT_FOLDER "/stubs/libcuda.so", RTLD_NOW))
        return "the toolkit has no stub of the driver";
    if (cudnn_load(&real, &reason))
        return NULL;
    CHECK_CONTAINS(reason.text, "cannot open");
    return reason.text;
}

static void plan_for_gpu(void)
{
    const char *absence = load();
    if (absence) {
        tap_skip(absence);
        return;
    }
    if (!CHECK_EQUAL(open_client(&user, &cudnn_library, gpu->capability), SINGA_OK))
        return;
    cudnn_context *library = user.context;
    library->shared.state = STARTED;
    library->version = real.version;
    library->api = real.api;
    library->api.cudnnBackendSetAttribute = set;
    library->api.cudnnBackendFinalize = finalize;
    library->api.cudnnBackendGetAttribute = get;
    attempt trying = {.library = library};
    library->described_device = describe_gpu(&trying);
    if (CHECK_THAT(library->described_device, "%s", trying.reason.text)) {
        plan_convolutions();
        plan_attention();
        CHECK_THAT(warning_count == 0, "%s", last_warning);
    }
    destroy_descriptor(library, library->described_device);
    close_client(&user);
}

static void without_a_gpu_it_warns_and_declines(void)
{
    const char *absence = load();
    if (absence) {
        tap_skip(absence);
    } else if (CHECK_EQUAL(open_client(&user, &cudnn_library, 90), SINGA_OK)) {
        offer call = attention_offer(SINGA_BFLOAT16, 8, 8, 8);
        CHECK_CONTAINS(outcome_of(&user, &call), "cuDNN: cudnnCreate gave CUDNN_STATUS_");
        CHECK_EQUAL(warning_count, 1);
        close_client(&user);
    }
}

int main(void)
{
    const char *depth = getenv("TEST_DEPTH");
    compiles = depth && strcmp(depth, "long") == 0;
    unsetenv("SINGA_CUDA_TUNE");
    ignore_leaks();
    for (gpu = gpus; gpu < gpus + LENGTH(gpus); gpu++)
        tap_run(gpu->name, plan_for_gpu);
    RUN(without_a_gpu_it_warns_and_declines);
    return tap_finish();
}
