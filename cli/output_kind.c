/* What a model's first output stands for: logits, probabilities or plain numbers. */
#include "output_kind.h"

#include <singa/extend.h>
#include <singa/functions.h>

#include <string.h>

/* ---- By its loss ---- */

static bool is_named(const char *loss, const char *name)
{
    return loss && strcmp(loss, name) == 0;
}

bool is_loss_of_classes(const char *loss)
{
    return is_named(loss, "cross-entropy") || is_named(loss, "log-loss");
}

bool is_loss_of_bits(const char *loss)
{
    return is_named(loss, "bce") || is_named(loss, "bce-with-logits");
}

bool is_loss_of_numbers(const char *loss)
{
    return is_named(loss, "mse") || is_named(loss, "l1") || is_named(loss, "huber");
}

bool is_loss_on_probabilities(const char *loss)
{
    return is_named(loss, "bce") || is_named(loss, "log-loss");
}

const char *loss_on_logits(const char *loss)
{
    if (is_loss_of_classes(loss))
        return "cross-entropy";
    return is_loss_of_bits(loss) ? "bce-with-logits" : loss;
}

void set_loss(singa_scope *scope, singa_module *model, const char *loss)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    singa_module_get_info(model, &info);
    info.loss = loss;
    singa_module_set_info(scope, model, &info);
}

/* ---- By its last op ---- */

static struct watched_result *find_result(ending_watch *watch, const singa_tensor *tensor)
{
    for (size_t index = 0; tensor && index < WATCHED_RESULTS; index++)
        if (watch->results[index].tensor == tensor)
            return &watch->results[index];
    return NULL;
}

static model_ending ending_of_tensor(ending_watch *watch, const singa_tensor *tensor)
{
    const struct watched_result *result = find_result(watch, tensor);
    return result ? result->ending : ENDS_OTHERWISE;
}

/* Some of a softmax's classes no longer sum to 1, and are as a sigmoid's. */
static model_ending ending_of_part(ending_watch *watch, const singa_tensor *whole,
                                   const singa_tensor *part)
{
    model_ending ending = ending_of_tensor(watch, whole);
    bool has_all = singa_tensor_size(part, -1) == singa_tensor_size(whole, -1);
    return ending == ENDS_IN_SOFTMAX && !has_all ? ENDS_IN_SIGMOID : ending;
}

static model_ending ending_of_call(ending_watch *watch, const singa_call *call)
{
    const singa_softmax_parameters *softmax = call->parameters;
    const singa_map_parameters *map = call->parameters;
    switch (call->op) {
    case SINGA_OP_SOFTMAX:
        return softmax->logarithm ? ENDS_OTHERWISE : ENDS_IN_SOFTMAX;
    case SINGA_OP_MAP:
        return map->function == SINGA_FN_SIGMOID ? ENDS_IN_SIGMOID : ENDS_OTHERWISE;
    case SINGA_OP_COPY:
    case SINGA_OP_PERMUTE:
    case SINGA_OP_RESHAPE:
        return ending_of_tensor(watch, call->inputs[0]);
    case SINGA_OP_GATHER:
    case SINGA_OP_SLICE:
        return ending_of_part(watch, call->inputs[0], call->outputs[0]);
    default:
        return ENDS_OTHERWISE;
    }
}

static void watch_call(singa_scope *scope, void *user, const singa_call *call)
{
    (void)scope;
    ending_watch *watch = user;
    model_ending ending = ending_of_call(watch, call);
    /* A new tensor may have the address of one that is gone. */
    for (int slot = 0; slot < call->output_count; slot++) {
        struct watched_result *stale = find_result(watch, call->outputs[slot]);
        if (stale)
            stale->tensor = NULL;
    }
    if (ending != ENDS_OTHERWISE)
        watch->results[watch->count++ % WATCHED_RESULTS] =
            (struct watched_result){call->outputs[0], ending};
}

void ending_watch_begin(singa_scope *scope, ending_watch *watch)
{
    *watch = (ending_watch){0};
    singa_scope_set_tracer(scope, watch_call, watch);
}

/* For a softmax that is spelt otherwise, or is followed by a clamp or a mean over several. */
static bool looks_like_softmax(singa_scope *scope, singa_tensor *output)
{
    /* Some roundings of float32, which leaves logits next to no chance to pass. */
    static const double tolerance = 1e-5;
    if (singa_tensor_dtype(output) != SINGA_FLOAT32 || singa_tensor_rank(output) < 2 ||
        singa_tensor_size(output, -1) < 2 || singa_tensor_count(output) == 0)
        return false;
    singa_tensor *sums = singa_sum(scope, output, SINGA_AXES(-1), false);
    singa_tensor *errors = singa_abs(scope, singa_sub(scope, sums, singa_scalar(scope, 1)));
    return singa_item(scope, singa_max(scope, errors, SINGA_ALL_AXES, false)) <= tolerance &&
           singa_item(scope, singa_min(scope, output, SINGA_ALL_AXES, false)) > 0;
}

model_ending ending_watch_end(singa_scope *scope, ending_watch *watch, singa_tensor *output)
{
    singa_scope_set_tracer(scope, NULL, NULL);
    model_ending ending = ending_of_tensor(watch, output);
    return ending == ENDS_OTHERWISE && looks_like_softmax(scope, output) ? ENDS_IN_SOFTMAX : ending;
}
