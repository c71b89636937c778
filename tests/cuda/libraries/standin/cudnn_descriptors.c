/* A stand-in for cuDNN's backend API: handles, descriptors, engines and heuristics. */
#include "cudnn.h"

#include <stdatomic.h>
#include <stdio.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

struct cudnnContext {
    cudaStream_t stream;
    atomic_bool busy;
};

/* In the heuristics' order. All before the one for tensor cores give wrong results. */
static const struct engine {
    uint32_t notes;
    bool lacks_plan;
    int64_t workspace_bytes;
    double seconds;
} engines[] = {
    {NOTE(TENSOR_CORE) | NOTE(NONDETERMINISTIC), .seconds = 1},
    {NOTE(REDUCED_PRECISION_REDUCTION), .seconds = 1},
    {NOTE(FFT), .seconds = 1},
    {NOTE(WINOGRAD), .seconds = 1},
    {.lacks_plan = true},
    {.workspace_bytes = INT64_C(1) << 40},
    {NOTE(DOWN_CONVERT_INPUTS), .workspace_bytes = 131, .seconds = 5},
    {NOTE(TENSOR_CORE), .workspace_bytes = 4096, .seconds = 5},
    {NOTE(STRICT_NAN_PROP), .seconds = 4},
    {.workspace_bytes = 700, .seconds = 2},
    {.seconds = 3},
};

typedef struct rule {
    cudnnBackendDescriptorType_t owner;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type; /* a float may also be a double */
    int count;                        /* 0 for any */
    bool optional;
} rule;

#define RULE(owner, name, type, ...)                                                               \
    {                                                                                              \
        CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##name, CUDNN_TYPE_##type, __VA_ARGS__      \
    }
#define NEEDS(owner, name, type, count) RULE(owner, name, type, count, false)
#define TAKES(owner, name, type, count) RULE(owner, name, type, count, true)
#define CONVOLUTION_RULES(owner, prefix, a, b, c)                                                  \
    NEEDS(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##prefix##_ALPHA, FLOAT, 1),        \
        NEEDS(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##prefix##_BETA, FLOAT, 1),     \
        CHILD(CONVOLUTION_##owner, CONVOLUTION_##prefix##_CONV_DESC),                              \
        CHILD(CONVOLUTION_##owner, CONVOLUTION_##prefix##_##a),                                    \
        CHILD(CONVOLUTION_##owner, CONVOLUTION_##prefix##_##b),                                    \
        CHILD(CONVOLUTION_##owner, CONVOLUTION_##prefix##_##c)
#define CHILD(owner, name) NEEDS(OPERATION_##owner, OPERATION_##name, BACKEND_DESCRIPTOR, 1)

static const rule rules[] = {
    NEEDS(TENSOR, TENSOR_UNIQUE_ID, INT64, 1),
    NEEDS(TENSOR, TENSOR_DATA_TYPE, DATA_TYPE, 1),
    NEEDS(TENSOR, TENSOR_DIMENSIONS, INT64, 4),
    NEEDS(TENSOR, TENSOR_STRIDES, INT64, 4),
    NEEDS(TENSOR, TENSOR_BYTE_ALIGNMENT, INT64, 1),
    TAKES(TENSOR, TENSOR_IS_VIRTUAL, BOOLEAN, 1),
    TAKES(TENSOR, TENSOR_IS_BY_VALUE, BOOLEAN, 1),
    NEEDS(CONVOLUTION, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1),
    NEEDS(CONVOLUTION, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1),
    NEEDS(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, INT64, 1),
    NEEDS(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, INT64, 2),
    NEEDS(CONVOLUTION, CONVOLUTION_POST_PADDINGS, INT64, 2),
    NEEDS(CONVOLUTION, CONVOLUTION_DILATIONS, INT64, 2),
    NEEDS(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, INT64, 2),
    CONVOLUTION_RULES(FORWARD, FORWARD, X, W, Y),
    CONVOLUTION_RULES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    CONVOLUTION_RULES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
    NEEDS(POINTWISE, POINTWISE_MODE, POINTWISE_MODE, 1),
    NEEDS(POINTWISE, POINTWISE_MATH_PREC, DATA_TYPE, 1),
    TAKES(POINTWISE, POINTWISE_AXIS, INT64, 1),
    CHILD(POINTWISE, POINTWISE_PW_DESCRIPTOR),
    CHILD(POINTWISE, POINTWISE_XDESC),
    CHILD(POINTWISE, POINTWISE_YDESC),
    TAKES(OPERATION_POINTWISE, OPERATION_POINTWISE_BDESC, BACKEND_DESCRIPTOR, 1),
    TAKES(OPERATION_POINTWISE, OPERATION_POINTWISE_TDESC, BACKEND_DESCRIPTOR, 1),
    NEEDS(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA1, FLOAT, 1),
    NEEDS(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA2, FLOAT, 1),
    NEEDS(REDUCTION, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, 1),
    NEEDS(REDUCTION, REDUCTION_COMP_TYPE, DATA_TYPE, 1),
    CHILD(REDUCTION, REDUCTION_DESC),
    CHILD(REDUCTION, REDUCTION_XDESC),
    CHILD(REDUCTION, REDUCTION_YDESC),
    NEEDS(MATMUL, MATMUL_COMP_TYPE, DATA_TYPE, 1),
    CHILD(MATMUL, MATMUL_DESC),
    CHILD(MATMUL, MATMUL_ADESC),
    CHILD(MATMUL, MATMUL_BDESC),
    CHILD(MATMUL, MATMUL_CDESC),
    CHILD(RESHAPE, RESHAPE_XDESC),
    CHILD(RESHAPE, RESHAPE_YDESC),
    NEEDS(OPERATIONGRAPH, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 0),
    NEEDS(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, HANDLE, 1),
    NEEDS(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1),
    NEEDS(ENGINEHEUR, ENGINEHEUR_MODE, HEUR_MODE, 1),
    NEEDS(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, HANDLE, 1),
    NEEDS(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1),
    NEEDS(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, INT64, 0),
    NEEDS(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, VOID_PTR, 0),
    NEEDS(VARIANT_PACK, VARIANT_PACK_WORKSPACE, VOID_PTR, 1),
};

size_t cudnnGetVersion(void)
{
    return standin_state.version;
}

size_t cudnnGetCudartVersion(void)
{
    return standin_state.runtime_version ? standin_state.runtime_version : CUDART_VERSION;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    static const char *const categories[] = {
        "CUDNN_STATUS_SUCCESS",        "CUDNN_STATUS_NOT_INITIALIZED",
        "CUDNN_STATUS_BAD_PARAM",      "CUDNN_STATUS_NOT_SUPPORTED",
        "CUDNN_STATUS_INTERNAL_ERROR", "CUDNN_STATUS_EXECUTION_FAILED"};
    return categories[status / 1000];
}

void cudnnGetLastErrorString(char *message, size_t max_size)
{
    snprintf(message, max_size, "as planted");
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    cudnnStatus_t status = planted_failure();
    if (!status)
        *handle = new_object(sizeof **handle);
    return status;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    free_object(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    REQUIRE(!handle->busy);
    handle->stream = streamId;
    standin_state.handle_stream = streamId;
    return planted_failure();
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor)
{
    cudnnStatus_t status = planted_failure();
    if (status)
        return status;
    object *made = new_object(sizeof *made);
    made->type = descriptorType;
    *descriptor = made;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    free_object(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

const setting *find_setting(const object *owner, cudnnBackendAttributeName_t name)
{
    for (int index = 0; index < owner->setting_count; index++)
        if (owner->settings[index].name == name)
            return &owner->settings[index];
    return NULL;
}

union value value_of(const object *owner, cudnnBackendAttributeName_t name)
{
    const setting *found = find_setting(owner, name);
    return found ? found->values[0] : (union value){0};
}

static union value read_value(cudnnBackendAttributeType_t type, const void *array, int64_t index)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
        return (union value){.whole = ((const bool *)array)[index]};
    case CUDNN_TYPE_INT64:
        return (union value){.whole = ((const int64_t *)array)[index]};
    case CUDNN_TYPE_FLOAT:
        return (union value){.real = ((const float *)array)[index]};
    case CUDNN_TYPE_DOUBLE:
        return (union value){.real = ((const double *)array)[index]};
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        REQUIRE(((object *const *)array)[index]->finalized);
        return (union value){.pointer = ((void *const *)array)[index]};
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
        return (union value){.pointer = ((void *const *)array)[index]};
    default:
        return (union value){.whole = ((const int *)array)[index]};
    }
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements)
{
    object *changed = descriptor;
    const rule *known = rules;
    while (known->name != attributeName)
        REQUIRE(++known < rules + LENGTH(rules));
    REQUIRE(known->owner == changed->type && !changed->finalized);
    REQUIRE(known->type == (attributeType == CUDNN_TYPE_DOUBLE ? CUDNN_TYPE_FLOAT : attributeType));
    REQUIRE(known->count ? elementCount == known->count : elementCount <= MOST_VALUES);
    REQUIRE(!find_setting(changed, attributeName));
    setting *added = &changed->settings[changed->setting_count++];
    added->name = attributeName;
    added->count = elementCount;
    for (int64_t index = 0; index < elementCount; index++)
        added->values[index] = read_value(attributeType, arrayOfElements, index);
    return planted_failure();
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    object *finished = descriptor;
    REQUIRE(!finished->finalized);
    for (const rule *known = rules; known < rules + LENGTH(rules); known++)
        REQUIRE(known->owner != finished->type || known->optional ||
                find_setting(finished, known->name));
    const setting *operations = find_setting(finished, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (int64_t index = 0; operations && index < operations->count; index++)
        check_operation(operations->values[index].pointer);
    const object *chosen = value_of(finished, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).pointer;
    if (chosen) {
        if (engines[chosen->engine].lacks_plan)
            return CUDNN_STATUS_NOT_SUPPORTED;
        finished->graph = chosen->graph;
        finished->engine = chosen->engine;
    }
    finished->finalized = true;
    return planted_failure();
}

static void choose_engine(object *empty, cudnnBackendDescriptorType_t type, const object *graph,
                          int engine)
{
    REQUIRE(empty->type == type && !empty->finalized);
    empty->finalized = true;
    empty->graph = graph;
    empty->engine = engine;
}

/* Only the fallback mode has engines for the gradient of the weights. */
static int64_t list_configurations(const object *heuristics, int64_t room, object **results)
{
    const object *graph = value_of(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).pointer;
    const object *first = value_of(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS).pointer;
    if (first->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR &&
        value_of(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE).whole != CUDNN_HEUR_MODE_FALLBACK)
        return 0;
    for (int index = 0; index < room && index < (int)LENGTH(engines); index++)
        choose_engine(results[index], CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, graph, index);
    return LENGTH(engines);
}

static int64_t list_notes(uint32_t notes, int64_t room, cudnnBackendNumericalNote_t *results)
{
    int64_t count = 0;
    for (int note = 0; note < CUDNN_NUMERICAL_NOTE_TYPE_COUNT && count < room; note++)
        if (notes >> note & 1)
            results[count++] = note;
    return count;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    static const rule readable[] = {
        NEEDS(ENGINEHEUR, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, 0),
        NEEDS(ENGINECFG, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1),
        NEEDS(ENGINE, ENGINE_GLOBAL_INDEX, INT64, 1),
        NEEDS(ENGINE, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, 0),
        NEEDS(EXECUTION_PLAN, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1),
    };
    const object *source = descriptor;
    const rule *known = readable;
    while (known->name != attributeName)
        REQUIRE(++known < readable + LENGTH(readable));
    REQUIRE(source->finalized && known->owner == source->type && known->type == attributeType);
    REQUIRE(requestedElementCount >= known->count);
    const struct engine *engine = &engines[source->engine];
    *elementCount = 1;
    if (attributeName == CUDNN_ATTR_ENGINEHEUR_RESULTS)
        *elementCount = list_configurations(source, requestedElementCount, arrayOfElements);
    else if (attributeName == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE)
        *elementCount = list_notes(engine->notes, requestedElementCount, arrayOfElements);
    else if (attributeName == CUDNN_ATTR_ENGINECFG_ENGINE)
        choose_engine(*(object **)arrayOfElements, CUDNN_BACKEND_ENGINE_DESCRIPTOR, source->graph,
                      source->engine);
    else if (attributeName == CUDNN_ATTR_ENGINE_GLOBAL_INDEX)
        *(int64_t *)arrayOfElements = source->engine;
    else
        *(int64_t *)arrayOfElements = engine->workspace_bytes;
    return planted_failure();
}

typedef struct execution {
    const object *graph;
    object pack;
    uint32_t notes;
} execution;

static void execute(const void *payload)
{
    const execution *job = payload;
    compute_graph(job->graph, &job->pack, job->notes);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    const object *plan = executionPlan;
    const object *pack = variantPack;
    REQUIRE(plan->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && plan->finalized);
    REQUIRE(pack->type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR && pack->finalized);
    bool shared_with_another_thread = atomic_exchange(&handle->busy, true);
    REQUIRE(!shared_with_another_thread);
    const struct engine *engine = &engines[plan->engine];
    begin_run(handle->stream, value_of(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE).pointer,
              engine->workspace_bytes);
    queue_run(handle->stream, execute, &(execution){plan->graph, *pack, engine->notes},
              sizeof(execution));
    standin_state.clock += engine->seconds;
    handle->busy = false;
    return planted_failure();
}
