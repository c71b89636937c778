/* Makes a case's call, and judges what it did to memory. */
#include "trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void report_mismatch(conform_trial *trial, const operand *output, int64_t position,
                            number actual)
{
    singa_shape index = index_of(output->form.shape, position);
    number expected = output->expected[position];
    if (singa_dtype_is_float(output->form.dtype))
        conclude(trial, CONFORM_FAILED, "%s%s is %.17g, not within %.3g of %.17g",
                 output->form.name, singa_format_shape(index).text, actual.real, expected.error,
                 expected.real);
    else
        conclude(trial, CONFORM_FAILED, "%s%s is %" PRId64 ", not %" PRId64, output->form.name,
                 singa_format_shape(index).text, actual.whole, expected.whole);
}

void inspect(conform_trial *trial, const operand *subject)
{
    singa_dtype dtype = subject->form.dtype;
    size_t size = singa_dtype_size(dtype);
    size_t bytes = (size_t)subject->memory_count * size;
    const unsigned char *before = subject->image;
    unsigned char *after = allocate(trial, subject->memory_count, size);
    if (singa_read(trial->scope, subject->memory, after, bytes) != SINGA_OK) {
        conclude(trial, CONFORM_FAILED, "%s", singa_scope_error(trial->scope));
        return;
    }
    for (int64_t position = 0; subject->expected && position < subject->count; position++) {
        int64_t place = subject->places[position];
        number actual = load_element(after, place, dtype);
        if (!matches(subject->expected[position], actual, dtype)) {
            report_mismatch(trial, subject, position, actual);
            return;
        }
        memcpy(after + place * size, before + place * size, size);
    }
    if (memcmp(after, before, bytes) == 0)
        return;
    size_t byte = 0;
    while (after[byte] == before[byte])
        byte++;
    conclude(trial, CONFORM_FAILED, "a stray write to %s %s, %" PRId64 " elements from its start",
             subject->expected ? "the memory around" : "the input", subject->form.name,
             (int64_t)(byte / size) - subject->offset);
}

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

static void note_implementation(conform_trial *trial, singa_op op)
{
    char *name = trial->result.implementation;
    name[0] = '\0';
    const singa_profile_row *row = NULL;
    for (size_t index = 0; (row = singa_profile_at(trial->scope, index)); index++) {
        if (strcmp(row->op, singa_op_name(op)) == 0 &&
            strcmp(row->plugin, singa_scope_backend(trial->scope)) == 0)
            snprintf(name, sizeof trial->result.implementation, "%s", row->implementation);
    }
}

static singa_status apply(conform_trial *trial, request *call)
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
    singa_profile_start(trial->scope);
    singa_apply(trial->scope, &applied);
    singa_status status = singa_sync(trial->scope);
    singa_profile_stop(trial->scope);
    note_implementation(trial, call->op);
    call->state = applied.state;
    return status;
}

static bool is_strict(singa_scope *scope)
{
    bool strict = singa_scope_set_strict(scope, false);
    singa_scope_set_strict(scope, strict);
    return strict;
}

bool submit(conform_trial *trial, request *call)
{
    if (trial->announce)
        trial->announce(trial->result.description);
    singa_status status = apply(trial, call);
    if (status == SINGA_ERROR_UNSUPPORTED && is_strict(trial->scope))
        conclude(trial, CONFORM_DECLINED, "%s", singa_scope_error(trial->scope));
    else if (call->faults && status == SINGA_OK)
        conclude(trial, CONFORM_FAILED, "a bad index or label went unreported");
    else if (status != (call->faults ? SINGA_ERROR_ARGUMENT : SINGA_OK))
        conclude(trial, CONFORM_FAILED, "%s", singa_scope_error(trial->scope));
    singa_scope_clear_error(trial->scope);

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
    return trial->result.outcome == CONFORM_PASSED;
}
