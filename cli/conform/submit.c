/* Makes a case's call: once to judge its results, and perhaps again to compare their bits. */
#include "trial.h"

#include <singa/ops.h>

#include <stdio.h>
#include <string.h>

/* The first replay keeps the packed input that the second run met, and the next is captured. */
typedef enum repetition { SECOND_RUN, FIRST_REPLAY, SECOND_REPLAY, REPETITIONS } repetition;

static int upload_all(conform_trial *trial, operand *const *operands, singa_tensor **tensors)
{
    int count = 0;
    for (int slot = 0; slot < SINGA_MAX_OPERANDS; slot++) {
        tensors[slot] = upload(trial, operands[slot]);
        if (operands[slot])
            count = slot + 1;
    }
    return count;
}

/* Returns the saved state. */
static singa_tensor *apply(conform_trial *trial, const request *call)
{
    singa_tensor *inputs[SINGA_MAX_OPERANDS];
    singa_tensor *outputs[SINGA_MAX_OPERANDS];
    singa_call applied = {
        .size = sizeof applied,
        .op = call->op,
        .parameters = call->parameters,
        .parameter_size = call->parameter_size,
        .input_count = upload_all(trial, call->inputs, inputs),
        .output_count = upload_all(trial, call->outputs, outputs),
        .inputs = inputs,
        .outputs = outputs,
        .keep_state = call->keep_state,
        .state = call->state,
    };
    bool allowed = singa_set_tf32(trial->scope, call->allows_tf32);
    singa_apply(trial->scope, &applied);
    singa_set_tf32(trial->scope, allowed);
    return applied.state;
}

static void note_implementation(conform_trial *trial, singa_op op)
{
    char *name = trial->result.implementation;
    name[0] = '\0';
    const singa_profile_row *row = NULL;
    for (size_t index = 0; (row = singa_profile_at(trial->scope, index)); index++) {
        if (strcmp(row->op, singa_op_name(op)) == 0 &&
            strcmp(row->plugin, singa_scope_backend(trial->scope)) == 0)
            snprintf(name, sizeof trial->result.implementation, "%s",
                     *row->implementation ? row->implementation : "unnamed");
    }
}

/* ---- Declined calls ---- */

static bool is_strict(singa_scope *scope)
{
    bool strict = singa_scope_set_strict(scope, false);
    singa_scope_set_strict(scope, strict);
    return strict;
}

static bool is_essential_dtype(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT32 || dtype == SINGA_INT64;
}

/* What an ordinary training step needs, and cannot afford to send through the host. */
static bool is_essential(const conform_trial *trial, const request *call)
{
    bool essential = trial->tidy && call->op <= SINGA_OP_SCATTER;
    for (int slot = 0; slot < SINGA_MAX_OPERANDS; slot++) {
        essential &= !call->inputs[slot] || is_essential_dtype(call->inputs[slot]->form.dtype);
        essential &= !call->outputs[slot] || is_essential_dtype(call->outputs[slot]->form.dtype);
    }
    const singa_pointwise_parameters *program = call->parameters;
    for (int index = 0; call->op == SINGA_OP_POINTWISE && index < program->count; index++)
        essential &= program->instructions[index].dtype == SINGA_FLOAT32;
    return essential;
}

/* Only fallback can tell: the plugin may take the call in another form, or name one that does. */
static bool needs_the_host(conform_trial *trial, const request *call)
{
    singa_scope *scope = trial->scope;
    int64_t earlier = singa_scope_statistic(scope, SINGA_HOST_FALLBACKS);
    singa_scope_set_strict(scope, false);
    apply(trial, call);
    singa_scope_set_strict(scope, true);
    return singa_sync(scope) == SINGA_ERROR_UNSUPPORTED ||
           singa_scope_statistic(scope, SINGA_HOST_FALLBACKS) != earlier;
}

static void conclude_declined(conform_trial *trial, const request *call)
{
    char reason[sizeof trial->result.reason];
    snprintf(reason, sizeof reason, "%s", singa_scope_error(trial->scope));
    singa_scope_clear_error(trial->scope);
    if (is_essential(trial, call) && needs_the_host(trial, call))
        conclude(trial, CONFORM_FAILED,
                 "training needs this base op, so take it or name a fallback; %s", reason);
    conclude(trial, CONFORM_DECLINED, "%s", reason);
}

/* ---- Repeating ---- */

static void *read_memory(conform_trial *trial, const operand *output)
{
    void *bytes = allocate(trial, 1, memory_bytes(output));
    singa_read(trial->scope, output->memory, bytes, memory_bytes(output));
    return bytes;
}

/* Integers stay, since they may be indices. */
static void blank_float_inputs(conform_trial *trial, const request *call)
{
    for (int slot = 0; slot < SINGA_MAX_OPERANDS; slot++) {
        operand *input = call->inputs[slot];
        if (upload(trial, input) && singa_dtype_is_float(input->form.dtype))
            singa_write(trial->scope, input->memory, allocate(trial, 1, memory_bytes(input)),
                        memory_bytes(input));
    }
}

static void restore_all(conform_trial *trial, operand *const *operands)
{
    for (int slot = 0; slot < SINGA_MAX_OPERANDS; slot++)
        if (operands[slot])
            singa_write(trial->scope, operands[slot]->memory, operands[slot]->image,
                        memory_bytes(operands[slot]));
}

/* Shows a kernel that keeps something of the first values that it met, such as packed weights.
 * Any error comes again in the call that is judged. */
static void rehearse(conform_trial *trial, const request *call)
{
    blank_float_inputs(trial, call);
    apply(trial, call);
    singa_sync(trial->scope);
    singa_scope_clear_error(trial->scope);
    restore_all(trial, call->inputs);
    restore_all(trial, call->outputs);
}

/* Shows a kernel that keeps an address. The old memories stay, so the new ones lie elsewhere. */
static void move_operands(conform_trial *trial, const request *call)
{
    blank_float_inputs(trial, call);
    for (int slot = 0; slot < SINGA_MAX_OPERANDS; slot++) {
        if (call->inputs[slot])
            call->inputs[slot]->tensor = NULL;
        if (call->outputs[slot])
            call->outputs[slot]->tensor = NULL;
    }
    singa_tensor *moved[SINGA_MAX_OPERANDS];
    upload_all(trial, call->inputs, moved);
    upload_all(trial, call->outputs, moved);
}

static singa_plan *record(conform_trial *trial, const request *call)
{
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.fuse = false;
    singa_recording_begin(trial->scope);
    apply(trial, call);
    return singa_recording_end(trial->scope, &options);
}

static void repeat(conform_trial *trial, const request *call)
{
    static const char *const names[] = {"a second run", "a replay", "a second replay"};
    singa_scope *scope = trial->scope;
    operand *const *outputs = call->outputs;
    const void *first[SINGA_MAX_OPERANDS] = {0};
    for (int slot = 0; slot < SINGA_MAX_OPERANDS && outputs[slot]; slot++)
        first[slot] = read_memory(trial, outputs[slot]);
    move_operands(trial, call);
    singa_plan *plan = record(trial, call);
    for (repetition turn = 0; turn < REPETITIONS; turn++) {
        restore_all(trial, outputs);
        if (turn == SECOND_RUN)
            apply(trial, call);
        else
            singa_replay(scope, plan);
        for (int slot = 0; slot < SINGA_MAX_OPERANDS && first[slot]; slot++) {
            const void *again = read_memory(trial, outputs[slot]);
            if (singa_scope_status(scope) != SINGA_OK)
                conclude(trial, CONFORM_FAILED, "in %s: %s", names[turn], singa_scope_error(scope));
            if (memcmp(first[slot], again, memory_bytes(outputs[slot])) != 0)
                conclude(trial, CONFORM_FAILED, "%s gave other bits in %s", names[turn],
                         outputs[slot]->form.name);
        }
    }
    singa_plan_destroy(plan);
}

/* ---- Judging ---- */

static void inspect_all(conform_trial *trial, const request *call)
{
    for (int slot = 0; slot < SINGA_MAX_OPERANDS; slot++) {
        if (trial->result.outcome != CONFORM_PASSED)
            break;
        operand *output = call->outputs[slot];
        for (int64_t position = 0; output && call->faults && position < output->count; position++)
            output->expected[position] = anything();
        if (output)
            inspect(trial, output);
        if (call->inputs[slot] && !call->inputs[slot]->expected)
            inspect(trial, call->inputs[slot]);
    }
}

bool submit(conform_trial *trial, request *call)
{
    singa_scope *scope = trial->scope;
    if (trial->announce)
        trial->announce(trial->result.description);
    bool repeats = trial->repeats && !call->faults;
    if (repeats)
        rehearse(trial, call);
    singa_profile_start(scope);
    singa_tensor *state = apply(trial, call);
    singa_status status = singa_sync(scope);
    singa_profile_stop(scope);
    if (trial->result.outcome == CONFORM_PASSED)
        note_implementation(trial, call->op);

    if (status == SINGA_ERROR_UNSUPPORTED && is_strict(scope))
        conclude_declined(trial, call);
    else if (call->faults && status == SINGA_OK)
        conclude(trial, CONFORM_FAILED, "a bad index or label went unreported");
    else if (status != (call->faults ? SINGA_ERROR_ARGUMENT : SINGA_OK))
        conclude(trial, CONFORM_FAILED, "%s", singa_scope_error(scope));
    singa_scope_clear_error(scope);

    inspect_all(trial, call);
    if (repeats && trial->result.outcome == CONFORM_PASSED && *trial->result.implementation)
        repeat(trial, call);
    call->state = state;
    return status == SINGA_OK;
}
