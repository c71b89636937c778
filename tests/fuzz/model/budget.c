/* Enforces the budget, by a tracer and by standing in for a few functions; see local.mk. */
#include "budget.h"

#include "onnx/frame.h"

#include <singa/autograd.h>

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    MOST_BLOCK_BYTES = 4 << 20, /* room for a product's scratch */
    MOST_ELEMENTS = 1 << 14,
    MOST_STEPS = 3000,
    FREE_SIZE = 2 /* of an axis that a model leaves open */
};

static bool is_on;
static int steps;

static void refuse(singa_scope *scope)
{
    singa_fail(scope, SINGA_ERROR_MEMORY, "over the fuzzer's budget");
}

static void take_step(singa_scope *scope)
{
    if (is_on && ++steps > MOST_STEPS)
        refuse(scope);
}

/* A view can be vast and take no memory. An empty one can still have a vast axis to loop over. */
static bool is_large(singa_shape shape)
{
    double elements = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        elements *= shape.sizes[axis] ? (double)shape.sizes[axis] : 1;
    return elements > MOST_ELEMENTS;
}

static void watch(singa_scope *scope, void *user, const singa_call *call)
{
    (void)user;
    take_step(scope);
    for (int index = 0; index < call->output_count && !singa_scope_is_recording(scope); index++)
        if (is_large(singa_tensor_shape(call->outputs[index])))
            refuse(scope);
}

void budget_begin(singa_scope *scope)
{
    is_on = true;
    steps = 0;
    singa_scope_set_tracer(scope, watch, NULL);
}

void budget_end(singa_scope *scope)
{
    is_on = false;
    singa_scope_set_tracer(scope, NULL, NULL);
}

/* ---- Stand-ins. Only tensors come from posix_memalign, so a parser's malloc stays in view ---- */

__attribute__((visibility("default"))) int posix_memalign(void **memptr, size_t alignment,
                                                          size_t size)
{
    *memptr = is_on && size > MOST_BLOCK_BYTES ? NULL : memalign(alignment, size);
    return *memptr ? 0 : ENOMEM;
}

__typeof__(singa_recurrent) real_recurrent __asm__("__real_singa_recurrent");
__typeof__(singa_recurrent) bounded_recurrent __asm__("__wrap_singa_recurrent");

/* It may be recorded as ops for each step, which a tracer is not shown. */
singa_tensor *bounded_recurrent(singa_scope *scope, singa_tensor *x, singa_tensor *input_weight,
                                singa_tensor *hidden_weight, singa_tensor **state,
                                const singa_recurrent_options *options)
{
    if (is_on && singa_tensor_size(x, 0) > MOST_STEPS)
        refuse(scope);
    return real_recurrent(scope, x, input_weight, hidden_weight, state, options);
}

#ifdef FUZZ_ONNX
singa_scope *real_enter_host(const struct onnx_model *model) __asm__("__real_onnx_enter_host");
singa_scope *bounded_enter_host(const struct onnx_model *model) __asm__("__wrap_onnx_enter_host");
void *real_scratch(struct onnx_call *call, size_t count,
                   size_t size) __asm__("__real_onnx_scratch");
void *bounded_scratch(struct onnx_call *call, size_t count,
                      size_t size) __asm__("__wrap_onnx_scratch");
void real_run_graph(struct onnx_frame *frame,
                    const struct onnx_graph *graph) __asm__("__real_onnx_run_graph");
void bounded_run_graph(struct onnx_frame *frame,
                       const struct onnx_graph *graph) __asm__("__wrap_onnx_run_graph");

singa_scope *bounded_enter_host(const struct onnx_model *model)
{
    singa_scope *host = real_enter_host(model);
    if (is_on)
        singa_scope_set_tracer(host, watch, NULL);
    return host;
}

/* Ops compute tables in it that are as large as their results. */
void *bounded_scratch(struct onnx_call *call, size_t count, size_t size)
{
    if (is_on && (double)count * (double)size > MOST_BLOCK_BYTES)
        refuse(call->scope);
    return real_scratch(call, count, size);
}

/* A loop's body may have no ops. */
void bounded_run_graph(struct onnx_frame *frame, const struct onnx_graph *graph)
{
    take_step(frame->device);
    real_run_graph(frame, graph);
}
#endif

/* ---- Running a model ---- */

singa_tensor *sample_tensor(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    if (is_large(shape))
        refuse(scope);
    int64_t count = singa_tensor_count(singa_empty(scope, SINGA_UINT8, shape));
    float *values = fuzz_allocate(count * sizeof *values);
    for (int64_t index = 0; index < count; index++)
        values[index] = singa_dtype_is_float(dtype) ? 1 - 0.375F * (float)(index % 7)
                                                    : (float)((index + 1) % 2);
    return singa_cast(scope, singa_tensor_from(scope, SINGA_FLOAT32, shape, values), dtype);
}

static singa_shape shape_for(const singa_port *port)
{
    singa_shape shape = port->shape.rank < 0 ? SINGA_SHAPE(FREE_SIZE, FREE_SIZE) : port->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] < 0)
            shape.sizes[axis] = FREE_SIZE;
    return shape;
}

static singa_tensor *input_for(singa_scope *scope, const singa_port *port)
{
    return (singa_scope_is_recording(scope) ? singa_empty : sample_tensor)(scope, port->dtype,
                                                                           shape_for(port));
}

static struct outputs call_model(singa_scope *scope, const singa_module *model, singa_mode mode)
{
    singa_tensor *inputs[MOST_PORTS];
    size_t input_count = 0;
    for (; input_count < MOST_PORTS && singa_module_input(model, input_count); input_count++)
        inputs[input_count] = input_for(scope, singa_module_input(model, input_count));
    if (mode == SINGA_TRAINING && input_count && singa_dtype_is_float(singa_tensor_dtype(*inputs)))
        singa_set_requires_grad(scope, inputs[0], true);

    struct outputs outputs = {0};
    while (outputs.count < MOST_PORTS && singa_module_output(model, outputs.count))
        outputs.count++;
    singa_forward_all(scope, model, inputs, input_count, outputs.tensors, outputs.count, mode);
    if (mode == SINGA_TRAINING && singa_requires_grad(outputs.tensors[0]))
        singa_backward(scope, singa_sum(scope, outputs.tensors[0], SINGA_ALL_AXES, false));
    return outputs;
}

struct outputs run_model(singa_scope *scope, const singa_module *model, singa_mode mode)
{
    bool is_vast = false;
    for (size_t index = 0; singa_module_input(model, index); index++)
        is_vast |= is_large(shape_for(singa_module_input(model, index)));
    singa_seed(scope, 0);
    if (!is_vast) {
        struct outputs outputs = call_model(scope, model, mode);
        singa_sync(scope);
        return outputs;
    }
    if (singa_recording_begin(scope) == SINGA_OK) {
        call_model(scope, model, mode);
        singa_plan_destroy(singa_recording_end(scope, NULL));
    }
    return (struct outputs){0};
}
