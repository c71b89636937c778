/* Makes a trace. The model runs under a recording, so it takes no memory, changes nothing, and
 * cannot choose its way by its data. */
#include "onnx/export/trace.h"

#include <search.h>
#include <singa/extend.h>
#include <stdlib.h>
#include <string.h>

struct tracer {
    struct trace *trace;
    struct value *last_value;
    void *tree; /* of the values, by their tensors, which are retained to keep their addresses */
};

/* ---- Values ---- */

static int compare_tensors(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct value *)first)->tensor;
    uintptr_t b = (uintptr_t)((const struct value *)second)->tensor;
    return (a > b) - (a < b);
}

static struct value *find_value(const struct tracer *tracer, singa_tensor *tensor)
{
    struct value key = {.tensor = tensor};
    struct value **found = (struct value **)tfind(&key, &tracer->tree, compare_tensors);
    return found ? *found : NULL;
}

static struct value *value_of(singa_scope *scope, struct tracer *tracer, singa_tensor *tensor)
{
    struct value *value = find_value(tracer, tensor);
    if (value || !tensor)
        return value;
    value = allocate(scope, 1, sizeof *value);
    if (!value)
        return NULL;
    value->tensor = singa_retain(tensor);
    value->dtype = singa_tensor_dtype(tensor);
    value->shape = singa_tensor_shape(tensor);
    for (int axis = 0; axis < value->shape.rank; axis++)
        value->sizes[axis].terms[FIXED] = value->shape.sizes[axis];

    if (tracer->last_value) {
        value->number = tracer->last_value->number + 1;
        tracer->last_value->next = value;
    } else {
        tracer->trace->input = value;
    }
    tracer->last_value = value;
    if (!tsearch(value, &tracer->tree, compare_tensors))
        out_of_memory(scope);
    return value;
}

/* ---- Steps ---- */

static void take_parameters(struct step *step, const singa_call *call)
{
    union step_parameters *kept = &step->parameters;
    const singa_view_parameters *view = call->parameters;
    switch (call->op) {
    case SINGA_OP_RESHAPE:
    case SINGA_OP_EXPAND:
        break;
    case SINGA_OP_PERMUTE:
        memcpy(kept->view.order.axes, view->order.axes, view->order.count * sizeof(int));
        break;
    case SINGA_OP_SLICE:
        kept->view.axis = view->axis;
        kept->view.step = view->step;
        step->traced_start = (double)view->start;
        step->start.terms[FIXED] = view->start;
        break;
    case SINGA_OP_FILL:
        kept->fill.step = ((const singa_fill_parameters *)call->parameters)->step;
        step->traced_start = ((const singa_fill_parameters *)call->parameters)->start;
        break;
    case SINGA_OP_CONCAT:
        kept->concat.axis = ((const singa_concat_parameters *)call->parameters)->axis;
        break;
    case SINGA_OP_TOP_K:
        kept->sort.axis = ((const singa_top_k_parameters *)call->parameters)->axis;
        kept->sort.descending = ((const singa_top_k_parameters *)call->parameters)->descending;
        break;
    default:
        if (call->parameter_size <= sizeof *kept)
            memcpy(kept, call->parameters, call->parameter_size);
    }
}

/* A comparison's bool result does not show in what dtype it was made, but a maximum's does. */
static singa_dtype promoted_dtype(singa_scope *scope, const singa_call *call)
{
    singa_dtype dtype = singa_tensor_dtype(call->outputs[0]);
    if (dtype != SINGA_BOOL || call->input_count != 2)
        return dtype;
    return singa_tensor_dtype(singa_maximum(scope, call->inputs[0], call->inputs[1]));
}

static void add_step(singa_scope *scope, void *user, const singa_call *call)
{
    struct tracer *tracer = user;
    struct trace *trace = tracer->trace;
    struct step *step = allocate(scope, 1, sizeof *step);
    if (!step)
        return;
    step->previous = trace->last;
    *(trace->last ? &trace->last->next : &trace->first) = step;
    trace->last = step;

    step->op = call->op;
    take_parameters(step, call);
    if (call->op == SINGA_OP_MAP)
        step->promoted = promoted_dtype(scope, call);
    for (int slot = 0; slot < call->input_count && slot < MAX_STEP_INPUTS; slot++)
        step->inputs[slot] = value_of(scope, tracer, call->inputs[slot]);
    for (int slot = 0; slot < call->output_count && slot < MAX_STEP_OUTPUTS; slot++) {
        if (find_value(tracer, call->outputs[slot])) {
            step->overwrites = true;
            continue;
        }
        step->outputs[slot] = value_of(scope, tracer, call->outputs[slot]);
        if (step->outputs[slot])
            step->outputs[slot]->producer = step;
    }
}

/* ---- The trace ---- */

static void add_members(singa_scope *scope, struct tracer *tracer, const singa_module *module)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(module, index)).name; index++) {
        struct value *value = value_of(scope, tracer, member.tensor);
        if (value)
            value->member = member;
    }
}

static void keep_value(void *value)
{
    (void)value;
}

void trace_model(singa_scope *scope, struct trace *trace, const singa_module *module,
                 singa_dtype dtype, singa_shape shape)
{
    if (singa_recording_begin(scope) != SINGA_OK)
        return;
    struct tracer tracer = {.trace = trace};
    singa_tensor *input = singa_empty(scope, dtype, shape);
    value_of(scope, &tracer, input);
    add_members(scope, &tracer, module);

    singa_dtype precision = singa_set_autocast(scope, SINGA_FLOAT32);
    singa_scope_set_tracer(scope, add_step, &tracer);
    trace->output = value_of(scope, &tracer, singa_predict(scope, module, input));
    singa_scope_set_tracer(scope, NULL, NULL);
    singa_set_autocast(scope, precision);
    tdestroy(tracer.tree, keep_value);

    /* Tensors that outlived the recording would be given memory. */
    for (struct value *value = trace->input; value; value = value->next) {
        if (value->producer || value == trace->input) {
            singa_release(value->tensor);
            value->tensor = NULL;
        }
    }
    singa_plan_destroy(singa_recording_end(scope, NULL));
}

void trace_free(struct trace *trace)
{
    while (trace->input) {
        struct value *value = trace->input;
        trace->input = value->next;
        singa_release(value->tensor);
        free(value);
    }
    while (trace->first) {
        struct step *step = trace->first;
        trace->first = step->next;
        free(step);
    }
    *trace = (struct trace){0};
}
