/* Makes the twin of a causal model that runs one position at a time. The twin is a shallow copy of
 * the tree, so containers run as they always do, and only the layers that look back are replaced.
 */
#include "module/tree.h"
#include "sequence.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct twin {
    singa_module module; /* first, so that a forward function finds the rest */
    const singa_module *source;
    step_function *step;
    struct memory memory;
};

/* The layers that see other positions, or know their own. */
static const struct stateful {
    const singa_layer_type *type;
    step_function *step;
    bool attends;
} stateful_layers[] = {
    {&gru_type, rnn_step, false},
    {&lstm_type, rnn_step, false},
    {&rnn_type, rnn_step, false},
    {&position_type, position_step, false},
    {&multihead_type, multihead_step, true},
    {&transformer_type, transformer_step, true},
};

/* With the activations, the built-in layers that treat each position alone, unless an "axis" says
 * otherwise. */
static const char *const local_layers[] = {
    "add",    "concat",   "dropout",  "embedding", "graph",      "identity", "layer_norm",
    "linear", "multiply", "residual", "rms_norm",  "sequential", "slice",    "split",
};

/* ---- Judging a layer ---- */

static const void *setting_of(const singa_module *module, const char *key)
{
    for (const singa_setting *setting = module->type.settings; setting && setting->key; setting++)
        if (strcmp(setting->key, key) == 0)
            return (const char *)module->settings + setting->offset;
    return NULL;
}

static bool flag_is(const singa_module *module, const char *key, bool value)
{
    const bool *flag = setting_of(module, key);
    return flag && *flag == value;
}

static const struct stateful *find_stateful(const singa_module *module)
{
    for (size_t index = 0; index < COUNT_OF(stateful_layers); index++)
        if (is_layer(module, stateful_layers[index].type))
            return &stateful_layers[index];
    return NULL;
}

static bool is_among(const singa_module *module, const singa_layer_type *const *types)
{
    for (; *types; types++)
        if (is_layer(module, *types))
            return true;
    return false;
}

static bool is_local(const singa_module *module)
{
    /* A program's own type may have taken a built-in one's name. */
    bool builtin = false;
    for (size_t table = 0; builtin_tables[table]; table++)
        builtin |= is_among(module, builtin_tables[table]);
    for (size_t index = 0; builtin && index < COUNT_OF(local_layers); index++)
        if (strcmp(module->type.name, local_layers[index]) == 0)
            return true;
    return is_among(module, activation_layers);
}

/* Why the layer is not causal, or NULL if it is. */
static const char *objection_to(const singa_module *module)
{
    if (!find_stateful(module) && !is_local(module))
        return "its type may mix positions";
    if (flag_is(module, "causal", false))
        return "\"causal\" is false";
    if (flag_is(module, "bidirectional", true))
        return "it is \"bidirectional\"";
    if (flag_is(module, "last_only", true))
        return "\"last_only\" drops the positions";
    const int64_t *axis = setting_of(module, "axis");
    if (axis && *axis != -1 && *axis != 2)
        return "its \"axis\" is not the last";
    return NULL;
}

/* What the layers say of the whole model. A count of 0 is one that none has given. */
struct survey {
    int64_t tokens;
    int64_t positions;
    bool attends;
};

static void lower_to_rows(int64_t *count, const singa_module *module)
{
    int64_t rows = singa_tensor_size(singa_module_tensor(module, "weight"), 0);
    if (*count == 0 || rows < *count)
        *count = rows;
}

static void survey_tree(singa_scope *scope, const singa_module *module, struct survey *survey)
{
    const char *objection = objection_to(module);
    if (objection)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "generation needs causal layers, but %s",
                   objection);
    if (is_layer(module, &embedding_type))
        lower_to_rows(&survey->tokens, module);
    if (is_layer(module, &position_type))
        lower_to_rows(&survey->positions, module);
    const struct stateful *stateful = find_stateful(module);
    survey->attends |= stateful && stateful->attends;

    for (size_t index = 0; index < module->child_count && !failed(scope); index++)
        survey_tree(scope, module->children[index], survey);
    module_blame(scope, module);
    if (objection && !module->parent)
        singa_fail_context(scope, "%s", module->type.name);
}

/* A file's input shape is only a claim, unlike its positions, and the caches grow with it. */
enum { MAX_CLAIMED_CONTEXT = 1 << 16 };

static int64_t choose_context(singa_scope *scope, const singa_module *model,
                              const struct survey *survey, int64_t asked)
{
    int64_t most = survey->positions ? survey->positions : INT32_MAX;
    if (asked < 0 || asked > most)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the context is %" PRId64 ", but must be 0 to %" PRId64, asked, most);
    if (!survey->attends && !survey->positions)
        return 0;
    if (asked != 0)
        return asked;
    /* Positions past the length that it was trained on have learned nothing. */
    singa_shape trained = model->info.input_shape;
    if (!survey->positions && trained.rank == 1 && trained.sizes[0] > MAX_CLAIMED_CONTEXT)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model's input shape is %s, but a context over %d must be given outright",
                   singa_format_shape(trained).text, MAX_CLAIMED_CONTEXT);
    if (trained.rank == 1 && trained.sizes[0] > 0 && trained.sizes[0] <= most)
        return trained.sizes[0];
    if (!survey->positions)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model has neither positions nor an input shape, so give a context");
    return survey->positions;
}

/* ---- The twin ---- */

static singa_tensor *step_twin(singa_scope *scope, const singa_module *module, singa_tensor *x,
                               singa_mode mode)
{
    (void)mode;
    struct twin *twin = (struct twin *)module;
    return twin->step(scope, twin->source, x, &twin->memory);
}

static singa_module *make_twin(singa_scope *scope, const singa_module *source,
                               const struct memory *empty)
{
    struct twin *twin = allocate(scope, 1, sizeof *twin);
    if (!twin)
        return NULL;
    *twin = (struct twin){.module = *source, .source = source, .memory = *empty};
    const struct stateful *stateful = find_stateful(source);
    if (stateful) {
        twin->step = stateful->step;
        twin->module.type.forward = step_twin;
    }
    singa_module **children = allocate(scope, source->child_count, sizeof *children);
    for (size_t index = 0; children && index < source->child_count; index++)
        children[index] = make_twin(scope, source->children[index], empty);
    twin->module.children = children;
    return &twin->module;
}

static void free_twin(singa_module *module)
{
    if (!module)
        return;
    for (size_t index = 0; module->children && index < module->child_count; index++)
        free_twin(module->children[index]);
    struct twin *twin = (struct twin *)module;
    singa_release(twin->memory.kept[0]);
    singa_release(twin->memory.kept[1]);
    free(module->children);
    free(twin);
}

struct stepper stepper_create(singa_scope *scope, const singa_module *model, singa_tensor *position,
                              int64_t context)
{
    if (failed(scope))
        return (struct stepper){0};
    struct survey survey = {0};
    survey_tree(scope, model, &survey);
    if (survey.tokens == 0)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the model has no embedding layer, so it takes no tokens");
    struct memory empty = {position, choose_context(scope, model, &survey, context), {0}};
    return (struct stepper){make_twin(scope, model, &empty), singa_retain(position), survey.tokens,
                            empty.context};
}

void stepper_free(struct stepper *stepper)
{
    free_twin(stepper->root);
    singa_release(stepper->position);
}
