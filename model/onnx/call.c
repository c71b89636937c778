/* What an op may ask of its call, and the values of a run that lie behind that. */
#include "onnx/frame.h"
#include "onnx/model.h"

#include <inttypes.h>
#include <stdlib.h>

struct onnx_scratch {
    struct onnx_scratch *next;
    max_align_t data[];
};

/* ---- Helpers ---- */

void *onnx_scratch(struct onnx_call *call, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        out_of_memory(call->scope);
    struct onnx_scratch *scratch = allocate(call->scope, 1, sizeof *scratch + bytes);
    if (!scratch)
        return NULL;
    scratch->next = call->scratch;
    call->scratch = scratch;
    return scratch->data;
}

void onnx_free_scratch(struct onnx_call *call)
{
    while (call->scratch) {
        struct onnx_scratch *scratch = call->scratch;
        call->scratch = scratch->next;
        free(scratch);
    }
}

int onnx_axis(singa_scope *scope, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "there is no axis %" PRId64 " among %d", axis, rank);
    return 0;
}

singa_shape onnx_shape(singa_scope *scope, struct onnx_integers sizes)
{
    singa_shape shape = SINGA_SCALAR_SHAPE;
    if (sizes.count > SINGA_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "a tensor has at most %d axes, not %zu",
                   SINGA_MAX_RANK, sizes.count);
    else
        for (size_t axis = 0; axis < sizes.count; axis++)
            shape.sizes[shape.rank++] = sizes.values[axis];
    return shape;
}

/* ---- Data ---- */

bool onnx_frame_is_sound(struct onnx_frame *frame)
{
    if (failed(frame->host))
        singa_fail(frame->device, singa_scope_status(frame->host), "%s",
                   singa_scope_error(frame->host));
    return !failed(frame->device);
}

struct onnx_datum *onnx_datum_of(struct onnx_frame *frame, const struct onnx_value *value)
{
    struct onnx_datum *datum = &frame->data[value->index];
    if (!datum->tensor && !datum->host) {
        datum->tensor = singa_retain(value->tensor);
        datum->host = singa_retain(value->host);
    }
    return datum;
}

void onnx_datum_clear(struct onnx_datum *datum)
{
    singa_release(datum->tensor);
    singa_release(datum->host);
    for (size_t index = 0; index < datum->item_count; index++)
        singa_release(datum->items[index]);
    free((void *)datum->items);
    *datum = (struct onnx_datum){0};
}

void onnx_datum_copy(struct onnx_frame *frame, struct onnx_datum *target,
                     const struct onnx_datum *source)
{
    struct onnx_datum copy = {singa_retain(source->tensor), singa_retain(source->host)};
    if (source->items)
        copy.items = allocate(frame->device, source->item_count, sizeof *copy.items);
    for (; copy.items && copy.item_count < source->item_count; copy.item_count++)
        copy.items[copy.item_count] = singa_retain(source->items[copy.item_count]);
    onnx_datum_clear(target);
    *target = copy;
}

singa_tensor *onnx_datum_tensor(struct onnx_frame *frame, struct onnx_datum *datum,
                                singa_scope *scope)
{
    if (!datum->tensor && !datum->host)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a tensor is needed, not a sequence");
    if (failed(scope))
        return NULL;
    if (scope == frame->host)
        return datum->host;
    if (!datum->tensor)
        datum->tensor = singa_retain(onnx_transfer(scope, frame->host, datum->host));
    return datum->tensor;
}

const void *onnx_datum_read(struct onnx_call *call, struct onnx_datum *datum, singa_dtype dtype,
                            size_t *count)
{
    struct onnx_frame *frame = call->frame;
    singa_scope *scope = datum->host ? frame->host : frame->device;
    singa_tensor *tensor = onnx_datum_tensor(frame, datum, scope);
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE,
                   "it needs the values of a tensor, which the host cannot reach while recording");
    *count = singa_tensor_count(tensor);
    void *values = onnx_scratch(call, *count, singa_dtype_size(dtype));
    if (values && singa_tensor_dtype(tensor) != dtype)
        tensor = singa_cast(scope, singa_detach(scope, tensor), dtype);
    if (values)
        singa_read(scope, tensor, values, *count * singa_dtype_size(dtype));
    if (onnx_frame_is_sound(frame))
        return values;
    *count = 0;
    return NULL;
}

void onnx_datum_from(struct onnx_frame *frame, struct onnx_datum *datum, singa_dtype dtype,
                     singa_shape shape, const void *values)
{
    singa_mark mark = singa_scope_mark(frame->host);
    struct onnx_datum made = {.host = singa_tensor_from(frame->host, dtype, shape, values)};
    onnx_datum_copy(frame, datum, &made);
    singa_scope_unwind(frame->host, mark, NULL);
    onnx_frame_is_sound(frame);
}

/* ---- Inputs ---- */

bool onnx_has_input(const struct onnx_call *call, size_t index)
{
    return index < call->node->input_count && call->node->inputs[index];
}

static struct onnx_datum *input_datum(const struct onnx_call *call, size_t index)
{
    return onnx_has_input(call, index) ? onnx_datum_of(call->frame, call->node->inputs[index])
                                       : NULL;
}

singa_tensor *onnx_input(struct onnx_call *call, size_t index)
{
    struct onnx_datum *datum = input_datum(call, index);
    return datum ? onnx_datum_tensor(call->frame, datum, call->scope) : NULL;
}

singa_tensor **onnx_inputs(struct onnx_call *call)
{
    singa_tensor **tensors = onnx_scratch(call, call->node->input_count, sizeof *tensors);
    for (size_t index = 0; tensors && index < call->node->input_count; index++)
        tensors[index] = onnx_input(call, index);
    return failed(call->scope) ? NULL : tensors;
}

enum onnx_source onnx_input_source(const struct onnx_call *call, size_t index)
{
    return onnx_has_input(call, index) ? call->node->inputs[index]->source : ONNX_COMPUTED;
}

bool onnx_is_known(const struct onnx_call *call, size_t index)
{
    const struct onnx_datum *datum = input_datum(call, index);
    return datum && datum->host;
}

struct onnx_integers onnx_input_integers(struct onnx_call *call, size_t index)
{
    struct onnx_integers list = {0};
    if (onnx_has_input(call, index))
        list.values = onnx_datum_read(call, input_datum(call, index), SINGA_INT64, &list.count);
    return list;
}

struct onnx_reals onnx_input_reals(struct onnx_call *call, size_t index)
{
    struct onnx_reals list = {0};
    if (onnx_has_input(call, index))
        list.values = onnx_datum_read(call, input_datum(call, index), SINGA_FLOAT64, &list.count);
    return list;
}

static bool is_single(struct onnx_call *call, size_t index, size_t count)
{
    if (count != 1)
        singa_fail(call->scope, SINGA_ERROR_ARGUMENT, "input %zu must have one element, not %zu",
                   index, count);
    return count == 1;
}

int64_t onnx_input_integer(struct onnx_call *call, size_t index, int64_t fallback)
{
    struct onnx_integers list = onnx_input_integers(call, index);
    return list.values && is_single(call, index, list.count) ? list.values[0] : fallback;
}

double onnx_input_real(struct onnx_call *call, size_t index, double fallback)
{
    struct onnx_reals list = onnx_input_reals(call, index);
    return list.values && is_single(call, index, list.count) ? list.values[0] : fallback;
}

struct onnx_sequence onnx_input_sequence(struct onnx_call *call, size_t index)
{
    const struct onnx_datum *datum = input_datum(call, index);
    if (datum && datum->items && !failed(call->scope))
        return (struct onnx_sequence){datum->item_count, datum->items};
    singa_fail(call->scope, SINGA_ERROR_ARGUMENT, "input %zu must be a sequence", index);
    return (struct onnx_sequence){0};
}

singa_tensor *onnx_tensor_attribute(struct onnx_call *call, const char *name)
{
    const struct onnx_attribute *attribute = onnx_attribute(call->node, name);
    if (!attribute)
        return NULL;
    const struct onnx_value *value = attribute->tensor;
    return call->scope == call->frame->host ? value->host : value->tensor;
}

/* ---- Outputs ---- */

bool onnx_has_output(const struct onnx_call *call, size_t index)
{
    return index < call->node->output_count && call->node->outputs[index];
}

static void set_datum(struct onnx_call *call, size_t index, struct onnx_datum datum)
{
    struct onnx_frame *frame = call->frame;
    if (onnx_has_output(call, index) && !failed(call->scope))
        onnx_datum_copy(frame, &frame->data[call->node->outputs[index]->index], &datum);
}

void onnx_set_output(struct onnx_call *call, size_t index, singa_tensor *tensor)
{
    struct onnx_frame *frame = call->frame;
    if (!onnx_has_output(call, index) || !present(call->scope, tensor, "output"))
        return;
    struct onnx_datum datum = {0};
    if (call->scope == frame->device)
        datum.tensor = tensor;
    else if (singa_tensor_count(tensor) <= ONNX_SMALL)
        datum.host = tensor;
    else
        datum.tensor = onnx_transfer(frame->device, frame->host, tensor);
    set_datum(call, index, datum);
}

void onnx_set_integers(struct onnx_call *call, size_t index, singa_shape shape,
                       const int64_t *values)
{
    struct onnx_frame *frame = call->frame;
    if (onnx_has_output(call, index) && !failed(call->scope))
        onnx_datum_from(frame, &frame->data[call->node->outputs[index]->index], SINGA_INT64, shape,
                        values);
}

void onnx_set_sequence(struct onnx_call *call, size_t index, struct onnx_sequence sequence)
{
    singa_tensor *none = NULL;
    singa_tensor **items = sequence.count ? (singa_tensor **)sequence.tensors : &none;
    set_datum(call, index, (struct onnx_datum){.items = items, .item_count = sequence.count});
}
