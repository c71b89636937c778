/* The one way in for every op: check it, compute it, show it to the observer. */
#include "ops/op.h"

#include <string.h>

static bool take_parameters(struct call *call, const singa_call *given)
{
    size_t size = given->parameters ? given->parameter_size : 0;
    size_t known_size = call->definition->parameter_size;
    if (size > known_size && significant_bytes(given->parameters, size) > known_size)
        return failure_set(&call->scope->failure, SINGA_ERROR_UNSUPPORTED,
                           "%s: a parameter is set that this version of singa does not have",
                           call->name);
    if (size)
        memcpy(&call->parameters, given->parameters, size < known_size ? size : known_size);
    if (call->op == SINGA_OP_MAP && singa_function_name(call->parameters.map.function))
        call->name = singa_function_name(call->parameters.map.function);
    return true;
}

static bool take_operands(struct call *call, const singa_call *given)
{
    const struct op_definition *definition = call->definition;
    bool any_inputs = definition->input_count == ANY_COUNT;
    bool any_outputs = definition->output_count == ANY_COUNT;
    call->input_count = any_inputs ? given->input_count : definition->input_count;
    call->output_count = any_outputs ? given->output_count : definition->output_count;
    if (given->input_count < 0 || given->input_count > call->input_count ||
        given->output_count < 1 || given->output_count > call->output_count ||
        call->input_count > SINGA_MAX_OPERANDS || call->output_count > SINGA_MAX_OPERANDS)
        return call_fail(call, "cannot take %d inputs and %d outputs", given->input_count,
                         given->output_count);
    if ((given->input_count && !given->inputs) || !given->outputs)
        return call_fail(call, "the array of inputs or of outputs is NULL");

    for (int slot = 0; slot < call->input_count; slot++) {
        singa_tensor *input = slot < given->input_count ? given->inputs[slot] : NULL;
        bool required = !(definition->optional_inputs & SLOT(slot));
        if ((input || required) && !check_tensor(call->scope, call->name, input))
            return false;
        call->inputs[slot] = input;
    }
    for (int slot = 0; slot < given->output_count; slot++) {
        singa_tensor *output = given->outputs[slot];
        if (output && !check_writable(call->scope, call->name, output))
            return false;
        call->outputs[slot] = output;
    }
    if (definition->reads_state && given->state) {
        if (!check_tensor(call->scope, call->name, given->state))
            return false;
        call->state = given->state;
    }
    return true;
}

/* An output can hold only one note, so a second observer would lose track of it unawares. */
static bool find_observer(const struct call *call, const singa_observer **found)
{
    for (int slot = 0; slot < call->input_count; slot++) {
        const singa_observer *observer = call->inputs[slot] ? call->inputs[slot]->observer : NULL;
        if (!observer || observer == *found)
            continue;
        if (*found)
            return failure_set(&call->scope->failure, SINGA_ERROR_STATE,
                               "%s: the inputs have notes of different observers, and a tensor "
                               "that requires a gradient has autograd's; detach one of them",
                               call->name);
        *found = observer;
    }
    return true;
}

static bool has_noted_output(const struct call *call)
{
    for (int slot = 0; slot < call->output_count; slot++)
        if (call->outputs[slot] && call->outputs[slot]->observer)
            return true;
    return false;
}

static bool has_given_output(const struct call *call)
{
    for (int slot = 0; slot < call->output_count; slot++)
        if (call->outputs[slot])
            return true;
    return false;
}

bool operands_conflict(const struct op_definition *definition, int input_slot,
                       const struct view *input, int output_slot, const struct view *output)
{
    bool may_alias = output_slot == 0 && (definition->aliasing_inputs & SLOT(input_slot));
    return view_overlaps(input, output) && !(may_alias && view_same_elements(input, output));
}

/* Callers may overlap their operands as they like; kernels are spared that by a copy. */
static bool separate_operands(struct call *call)
{
    for (int slot = 0; slot < call->output_count; slot++) {
        if (!call->outputs[slot])
            continue;
        const struct view *output = &call->outputs[slot]->view;
        for (int earlier = 0; earlier < slot; earlier++)
            if (call->outputs[earlier] && view_overlaps(&call->outputs[earlier]->view, output))
                return call_fail(call, "outputs %d and %d overlap", earlier, slot);
        for (int input_slot = 0; input_slot < call->input_count; input_slot++) {
            singa_tensor **input = &call->inputs[input_slot];
            if (*input &&
                operands_conflict(call->definition, input_slot, &(*input)->view, slot, output))
                *input = singa_clone(call->scope, *input);
        }
    }
    return !scope_failed(call->scope);
}

static void compute(struct call *call, bool outputs_given)
{
    singa_mark mark = singa_scope_mark(call->scope);
    if (!outputs_given || separate_operands(call)) {
        if (call->definition->lower)
            call->definition->lower(call);
        else
            call_resolve(call);
    }
    singa_tensor *saved = call->definition->saves_state ? call->state : NULL;
    call->state = singa_scope_unwind(call->scope, mark, saved);
}

static void apply(struct call *call, singa_call *given, bool observed, singa_tracer tracer)
{
    singa_scope *scope = call->scope;
    if (!take_parameters(call, given) || !take_operands(call, given))
        return;
    bool outputs_given = has_given_output(call);
    const singa_observer *observer = NULL;
    if (observed && !find_observer(call, &observer))
        return;
    if (observed && outputs_given && (observer || has_noted_output(call))) {
        singa_fail(scope, SINGA_ERROR_STATE,
                   "%s: writing in place is not differentiable, and an operand requires a "
                   "gradient; detach it, or turn gradients off",
                   call->name);
        return;
    }
    call->keep_state = call->definition->saves_state && (given->keep_state || observer);
    if (!call->definition->check(call))
        return;

    /* Computing may replace the call's inputs, so the observer is shown the caller's. */
    compute(call, outputs_given);
    if (call->definition->saves_state)
        given->state = call->state;
    if ((observer || tracer) && !scope_failed(scope)) {
        singa_call shown = *given;
        shown.parameters = &call->parameters;
        shown.parameter_size = call->definition->parameter_size;
        shown.outputs = call->outputs;
        shown.output_count = call->output_count;
        if (observer)
            observer->observe(scope, &shown);
        if (tracer && !scope_failed(scope))
            tracer(scope, scope->tracer_user, &shown);
    }
    if (!scope_failed(scope))
        memcpy(given->outputs, call->outputs, given->output_count * sizeof call->outputs[0]);
}

static singa_status dispatch(singa_scope *scope, singa_call *given, const struct view *layout)
{
    if (scope_failed(scope))
        return singa_scope_status(scope);
    const struct op_definition *definition = op_definition_of(given->op);
    if (!definition)
        return singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "apply: there is no op %d",
                          (int)given->op);
    struct call call = {.scope = scope,
                        .op = given->op,
                        .definition = definition,
                        .name = definition->name,
                        .output_layout = layout};
    bool observed = singa_scope_set_observed(scope, false);
    singa_dtype precision = singa_set_autocast(scope, SINGA_FLOAT32);
    singa_tracer tracer = scope->tracer;
    scope->tracer = NULL;
    apply(&call, given, observed, tracer);
    scope->tracer = tracer;
    singa_set_autocast(scope, precision);
    singa_scope_set_observed(scope, observed);
    return singa_scope_status(scope);
}

singa_status singa_apply(singa_scope *scope, singa_call *call)
{
    /* The first version of the struct ends with `state`; the caller's may be any later one. */
    if (!call || !SINGA_HAS_FIELD(singa_call, call, state))
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "apply: the call's size is not set");
    singa_call ours = {.size = sizeof ours};
    singa_merge_options(scope, &ours, call);
    if (dispatch(scope, &ours, NULL) == SINGA_OK)
        call->state = ours.state;
    return singa_scope_status(scope);
}

static singa_tensor *dispatch_one(singa_scope *scope, singa_call call, const struct view *layout)
{
    singa_tensor *output = NULL;
    call.size = sizeof call;
    call.output_count = 1;
    call.outputs = &output;
    dispatch(scope, &call, layout);
    return output;
}

singa_tensor *singa_apply_one(singa_scope *scope, singa_op op, const void *parameters,
                              size_t parameter_size, singa_tensor *const *inputs, int input_count)
{
    singa_call call = {.op = op,
                       .parameters = parameters,
                       .parameter_size = parameter_size,
                       .inputs = inputs,
                       .input_count = input_count};
    return dispatch_one(scope, call, NULL);
}

singa_tensor *apply_copy(singa_scope *scope, singa_tensor *x, struct view layout)
{
    singa_call call = {.op = SINGA_OP_COPY, .inputs = &x, .input_count = 1};
    return dispatch_one(scope, call, &layout);
}

singa_status apply_many(singa_scope *scope, singa_op op, const void *parameters,
                        singa_tensor *const *inputs, int input_count, singa_tensor **outputs,
                        int output_count)
{
    singa_call call = {.size = sizeof call,
                       .op = op,
                       .parameters = parameters,
                       .parameter_size = op_definition_of(op)->parameter_size,
                       .inputs = inputs,
                       .input_count = input_count,
                       .outputs = outputs,
                       .output_count = output_count};
    return dispatch(scope, &call, NULL);
}

singa_tensor *apply_into(singa_scope *scope, singa_op op, const void *parameters,
                         singa_tensor *const *inputs, int input_count, singa_tensor *output)
{
    singa_status status = apply_many(scope, op, parameters, inputs, input_count, &output, 1);
    return status == SINGA_OK ? output : NULL;
}
