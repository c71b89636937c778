/* SGD_STEP and ADAM_STEP: one pass, over as many weights in a launch as its arguments can name. */
#include "elementwise.h"

#include <math.h>

extern const char elementwise_step_source[];

enum {
    ARRAYS = 4, /* of a weight: its gradient, itself and two moments */
    SLOT_BYTES = ARRAYS * sizeof(singa_buffer) + sizeof(int64_t),
    OTHER_BYTES = 160, /* a bound on the rest of the arguments */
    ACCESS_BYTES = 16,
    CPU_LANES = 32,
    CHUNK = 2048 /* elements of one weight that a group takes at a time */
};

/* The kernel's settings, which it names in this order. */
enum { MOST_SETTINGS = 8 };
typedef struct step_rule {
    bool is_adam;
    int count;
    int moments;
    double settings[MOST_SETTINGS];
    int setting_count;
} step_rule;

/* Any order of the axes will do, if a weight, its gradient and its moments share it. */
static void check_operands(recipe *plan, const call *request, const step_rule *rule)
{
    singa_dtype dtype = request->outputs[0]->dtype;
    if (dtype != singa_dtype_arithmetic(dtype))
        recipe_decline(plan, "its weights have 16 bits");
    for (int weight = 0; weight < rule->count; weight++) {
        const array *gradient = request->inputs[SINGA_INPUT_GRADIENTS + weight];
        if (gradient->dtype != dtype || !array_is_dense(gradient))
            recipe_decline(plan, "its gradients are not dense and of one dtype");
        for (int kind = 0; kind <= rule->moments; kind++)
            if (!arrays_match(request->outputs[kind * rule->count + weight], gradient))
                recipe_decline(plan, "a gradient's layout is not its weight's");
    }
}

static source *write_source(recipe *plan, singa_dtype dtype, bool is_adam, int slots)
{
    source *code = source_create(plan, usual_group_size(plan));
    bool cpu_style = recipe_device(plan)->cpu_style;
    source_define(code, "LANES", cpu_style ? CPU_LANES : ACCESS_BYTES / singa_dtype_size(dtype));
    source_define(code, "CHUNK", CHUNK);
    source_define(code, "IS_ADAM", is_adam);
    source_print(code, "#define EACH_SLOT(DO)");
    for (int slot = 0; slot < slots; slot++)
        source_print(code, " DO(%d)", slot);
    source_print(code, "\n");
    source_operand(code, "real", dtype);
    source_lanes(code, "real");
    source_include(code, elementwise_step_source);
    return code;
}

static int64_t size_of(const call *request, const step_rule *rule, int weight)
{
    return weight < rule->count ? array_count(request->outputs[weight]) : 0;
}

static void add_step(recipe *plan, const call *request, const step_rule *rule)
{
    check_operands(plan, request, rule);
    singa_dtype dtype = request->outputs[0]->dtype;
    int64_t room = ((int64_t)recipe_device(plan)->argument_bytes - OTHER_BYTES) / SLOT_BYTES;
    int slots = (int)smaller(room, SINGA_MAX_STEP_WEIGHTS);
    source *code = write_source(plan, dtype, rule->is_adam, slots);

    for (int first = 0; first < rule->count; first += slots) {
        int64_t chunks = 0;
        for (int weight = first; weight < first + slots; weight++)
            chunks += divide_up(size_of(request, rule, weight), CHUNK);
        recipe_launch(plan, code, "update",
                      groups_for(code, chunks * usual_group_size(plan), ARRAYS * CHUNK));
        for (int slot = SINGA_INPUT_RATE; slot < SINGA_INPUT_GRADIENTS; slot++)
            pass_array(plan, request->inputs[slot]);
        pass_long(plan, chunks);
        for (int setting = 0; setting < rule->setting_count; setting++)
            pass_value(plan, dtype, rule->settings[setting]);
        for (int weight = first; weight < first + slots; weight++) {
            bool present = weight < rule->count;
            pass_long(plan, size_of(request, rule, weight));
            pass_array(plan, present ? request->inputs[SINGA_INPUT_GRADIENTS + weight] : NULL);
            for (int kind = 0; kind < ARRAYS - 1; kind++)
                pass_array(plan, present && kind <= rule->moments
                                     ? request->outputs[kind * rule->count + weight]
                                     : NULL);
        }
    }
    recipe_name(plan, "one-pass");
}

void plan_sgd(recipe *plan, const call *request)
{
    const singa_sgd_parameters *sgd = request->parameters;
    step_rule rule = {.count = sgd->count,
                      .moments = sgd->momentum != 0,
                      .settings = {sgd->weight_decay, sgd->momentum, sgd->nesterov != 0},
                      .setting_count = 3};
    add_step(plan, request, &rule);
}

void plan_adam(recipe *plan, const call *request)
{
    const singa_adam_parameters *adam = request->parameters;
    step_rule rule = {.is_adam = true,
                      .count = adam->count,
                      .moments = 2,
                      .settings = {adam->decoupled ? 0 : adam->weight_decay,
                                   adam->decoupled ? adam->weight_decay : 0, 1 - adam->beta1,
                                   log(adam->beta1), adam->beta2, 1 - adam->beta2, log(adam->beta2),
                                   adam->epsilon},
                      .setting_count = 8};
    add_step(plan, request, &rule);
}
