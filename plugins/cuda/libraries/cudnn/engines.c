/* Chooses an engine for a graph: the first that cuDNN's heuristics name and <singa/opset.h> allows
 * or, when tuning, the fastest of the first few. */
#include "backend.h"

#include <stdio.h>

/* Each candidate may cost a compilation, and the best is nearly always among the first few. */
enum { MOST_CONFIGURATIONS = 128, MOST_TIMED = 8 };

/* The deterministic gradient of attention keeps every score, which has to stop somewhere. */
static const int64_t most_workspace_bytes = INT64_C(1) << 30;

/* Added in cuDNN 9.8, and so missing from older headers. */
enum { HEURISTICS_DEVICE = 204, PLAN_DEVICE = 407 };

typedef struct search {
    attempt *trying;
    const graph *described;
    plan *best;
    descriptor best_configuration;
    double best_seconds;
    int wanted; /* how many more plans to build */
} search;

static uint32_t forbidden_notes(const graph *described)
{
    /* The two transforms lose accuracy, and spread a NaN to outputs that never read it. */
    uint32_t notes = 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                     1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION |
                     1U << CUDNN_NUMERICAL_NOTE_FFT | 1U << CUDNN_NUMERICAL_NOTE_WINOGRAD;
    if (!is_narrow(described->dtype))
        notes |= 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
    /* On float32, tensor cores mean TF32. */
    if (described->dtype == SINGA_FLOAT32 && !described->allow_tf32)
        notes |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    return notes;
}

/* Returns how many values there were. */
static int64_t get_attribute(attempt *trying, descriptor source, cudnnBackendAttributeName_t name,
                             cudnnBackendAttributeType_t type, int64_t room, void *values)
{
    int64_t count = 0;
    if (trying->status || !succeeds(trying, "cudnnBackendGetAttribute",
                                    trying->library->api.cudnnBackendGetAttribute(
                                        source, name, type, room, &count, values)))
        return 0;
    return count;
}

static bool is_allowed(const search *state, descriptor configuration, int64_t *engine_number)
{
    attempt *trying = state->trying;
    descriptor engine = create_descriptor(trying, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    get_attribute(trying, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                  1, &engine);
    get_attribute(trying, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1,
                  engine_number);
    /* With room for the notes of later versions. */
    enum { MOST_NOTES = 32 };
    cudnnBackendNumericalNote_t notes[MOST_NOTES];
    int64_t count = get_attribute(trying, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                  CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, notes);
    destroy_descriptor(trying->library, engine);
    for (int64_t index = 0; index < count && index < MOST_NOTES; index++)
        if ((int)notes[index] < MOST_NOTES && forbidden_notes(state->described) >> notes[index] & 1)
            return false;
    return !trying->status;
}

/* The heuristics name engines that then turn out not to fit, so a failure here is no error. */
static descriptor build_execution(const search *state, descriptor configuration,
                                  int64_t *workspace_bytes)
{
    const cudnn_context *library = state->trying->library;
    attempt trying = {.library = library};
    const attribute attributes[] = {
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, library->handle != NULL,
         &library->handle},
        child((cudnnBackendAttributeName_t)PLAN_DEVICE, &library->described_device),
        child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &configuration),
    };
    descriptor execution = build_descriptor(&trying, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                            "a plan", attributes, LENGTH(attributes));
    get_attribute(&trying, execution, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                  workspace_bytes);
    if (!trying.status && *workspace_bytes <= most_workspace_bytes)
        return execution;
    library->shared.device.host->log(SINGA_LOG_DEBUG, "cuDNN: passing over an engine: %s",
                                     trying.status ? trying.reason.text
                                                   : "its workspace is over 1 GiB");
    destroy_descriptor(library, execution);
    return NULL;
}

/* Takes the configuration, and destroys it unless it is the best so far. */
static void consider(search *state, descriptor configuration)
{
    const cudnn_context *library = state->trying->library;
    int64_t engine = 0;
    int64_t workspace_bytes = 0;
    descriptor execution = state->wanted && is_allowed(state, configuration, &engine)
                               ? build_execution(state, configuration, &workspace_bytes)
                               : NULL;
    double seconds = execution && library->tunes
                         ? time_plan(library, state->described, execution, workspace_bytes)
                         : 0;
    state->wanted -= execution != NULL;
    plan *best = state->best;
    if (!execution || (best->execution && seconds >= state->best_seconds)) {
        destroy_descriptor(library, execution);
        destroy_descriptor(library, configuration);
        return;
    }
    destroy_descriptor(library, best->execution);
    destroy_descriptor(library, state->best_configuration);
    best->execution = execution;
    best->workspace_bytes = workspace_bytes;
    best->engine = engine;
    state->best_configuration = configuration;
    state->best_seconds = seconds;
}

static void ask_heuristics(search *state, descriptor operations, cudnnBackendHeurMode_t mode)
{
    attempt *trying = state->trying;
    const attribute attributes[] = {
        child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &operations),
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
        child((cudnnBackendAttributeName_t)HEURISTICS_DEVICE, &trying->library->described_device),
    };
    descriptor heuristics =
        keep_part(state->best, build_descriptor(trying, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                                "the heuristics", attributes, LENGTH(attributes)));
    int64_t room = get_attribute(trying, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);
    room = room < MOST_CONFIGURATIONS ? room : MOST_CONFIGURATIONS;
    descriptor configurations[MOST_CONFIGURATIONS];
    for (int64_t index = 0; index < room; index++)
        configurations[index] = create_descriptor(trying, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int64_t count = room ? get_attribute(trying, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, room, configurations)
                         : 0;
    for (int64_t index = 0; index < room; index++) {
        if (index < count)
            consider(state, configurations[index]);
        else
            destroy_descriptor(trying->library, configurations[index]);
    }
}

void make_plan(attempt *trying, const graph *described, plan *made)
{
    static const cudnnBackendHeurMode_t modes[HEURISTIC_COUNT] = {CUDNN_HEUR_MODE_A,
                                                                  CUDNN_HEUR_MODE_FALLBACK};
    descriptor operations = build_operation_graph(trying, described, made);
    search state = {trying, described, made, .wanted = trying->library->tunes ? MOST_TIMED : 1};
    for (int index = 0; !trying->status && !made->execution && index < HEURISTIC_COUNT; index++) {
        ask_heuristics(&state, operations, modes[index]);
        if (CUDNN_STATUS_CATEGORY(trying->status) == CUDNN_STATUS_NOT_SUPPORTED)
            trying->status = CUDNN_STATUS_SUCCESS;
    }
    keep_part(made, state.best_configuration);
    if (!trying->status && !made->execution) {
        trying->status = CUDNN_STATUS_NOT_SUPPORTED;
        snprintf(trying->reason.text, sizeof trying->reason.text,
                 "no engine for the graph is deterministic and precise enough");
    }
}
