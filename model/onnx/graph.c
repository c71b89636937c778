/* A model's memory, and making its values and nodes. */
#include "onnx/model.h"

#include <stdlib.h>

/* A graph may take this much memory, and a few times its file's size besides. */
enum { BASE_ALLOWANCE = 1 << 30, ALLOWANCE_FOR_A_BYTE = 4 };

struct onnx_block {
    struct onnx_block *next;
    max_align_t data[];
};

struct onnx_model *onnx_model_create(singa_scope *scope, Onnx__Model *file)
{
    struct onnx_model *model = allocate(scope, 1, sizeof *model);
    if (!model) {
        onnx_free_message(file);
        return NULL;
    }
    model->file = file;
    model->allowance = BASE_ALLOWANCE + ALLOWANCE_FOR_A_BYTE * onnx__model__get_packed_size(file);
    model->no_device = singa_scope_create("none");
    if (failed(model->no_device))
        out_of_memory(scope);
    singa_scope *host = singa_scope_create("cpu");
    model->on_host = singa_retain(singa_empty(host, SINGA_BOOL, SINGA_SCALAR_SHAPE));
    if (singa_scope_leave(scope, host) == SINGA_OK)
        return model;
    onnx_model_destroy(model);
    return NULL;
}

void onnx_model_destroy(struct onnx_model *model)
{
    if (!model)
        return;
    for (size_t index = 0; index < model->value_count; index++)
        onnx_release_value(model->values[index]);
    while (model->blocks) {
        struct onnx_block *block = model->blocks;
        model->blocks = block->next;
        free(block);
    }
    singa_release(model->on_host);
    singa_scope_destroy(model->no_device);
    onnx_free_message(model->file);
    free((void *)model->values);
    free(model);
}

bool onnx_spend(singa_scope *scope, struct onnx_model *model, size_t bytes)
{
    if (bytes > model->allowance)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the graph expands to over %d MiB more than %d times its file's size",
                   BASE_ALLOWANCE >> 20, ALLOWANCE_FOR_A_BYTE);
    else
        model->allowance -= bytes;
    return !failed(scope);
}

void *onnx_allocate(singa_scope *scope, struct onnx_model *model, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    if (!onnx_spend(scope, model, bytes))
        return NULL;
    struct onnx_block *block = allocate(scope, 1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = model->blocks;
    model->blocks = block;
    return block->data;
}

/* ---- The host ---- */

singa_scope *onnx_enter_host(const struct onnx_model *model)
{
    return singa_scope_enter(model->no_device, model->on_host);
}

singa_tensor *onnx_transfer(singa_scope *target, singa_scope *source, singa_tensor *tensor)
{
    singa_dtype dtype = singa_tensor_dtype(tensor);
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(dtype);
    void *data = allocate(target, bytes, 1);
    if (data && singa_read(source, tensor, data, bytes) != SINGA_OK)
        singa_fail(target, singa_scope_status(source), "%s", singa_scope_error(source));
    singa_tensor *copy = singa_tensor_from(target, dtype, singa_tensor_shape(tensor), data);
    free(data);
    return copy;
}

/* ---- Values and nodes ---- */

struct onnx_value *onnx_add_value(singa_scope *scope, struct onnx_model *model, const char *name)
{
    struct onnx_value *value = onnx_allocate(scope, model, 1, sizeof *value);
    if (!value)
        return NULL;
    size_t count = model->value_count;
    bool is_full = (count & (count - 1)) == 0;
    if (is_full) {
        void *values = reallocarray((void *)model->values, count ? 2 * count : 1, sizeof value);
        if (!values) {
            out_of_memory(scope);
            return NULL;
        }
        model->values = (struct onnx_value **)values;
    }
    *value = (struct onnx_value){.name = name, .index = count};
    model->values[model->value_count++] = value;
    return value;
}

void onnx_release_value(struct onnx_value *value)
{
    singa_release(value->tensor);
    singa_release(value->host);
    value->tensor = NULL;
    value->host = NULL;
}

void onnx_set_constant(singa_scope *scope, struct onnx_model *model, struct onnx_value *value,
                       singa_tensor *tensor)
{
    if (!present(scope, tensor, "constant"))
        return;
    singa_retain(tensor);
    onnx_release_value(value);
    value->source = ONNX_CONSTANT;
    value->tensor = tensor;
    if (singa_tensor_count(tensor) <= ONNX_SMALL) {
        singa_scope *host = onnx_enter_host(model);
        value->host = singa_retain(onnx_transfer(host, scope, tensor));
        singa_scope_leave(scope, host);
    }
}

struct onnx_value *onnx_add_constant(singa_scope *scope, struct onnx_model *model, const char *name,
                                     singa_tensor *tensor)
{
    struct onnx_value *value = onnx_add_value(scope, model, name);
    if (value)
        onnx_set_constant(scope, model, value, tensor);
    return failed(scope) ? NULL : value;
}

/* Leaves out the absent values at the end. */
static struct onnx_value **copy_values(singa_scope *scope, struct onnx_model *model,
                                       struct onnx_value *const *values, size_t *count)
{
    while (*count > 0 && !values[*count - 1])
        --*count;
    struct onnx_value **copy = onnx_allocate(scope, model, *count, sizeof *copy);
    for (size_t index = 0; copy && index < *count; index++)
        copy[index] = values[index];
    return copy;
}

struct onnx_node *onnx_make_node(singa_scope *scope, struct onnx_model *model,
                                 const struct onnx_op *op, struct onnx_value *const *inputs,
                                 size_t input_count, struct onnx_value *const *outputs,
                                 size_t output_count)
{
    struct onnx_node *node = onnx_allocate(scope, model, 1, sizeof *node);
    if (!node)
        return NULL;
    *node = (struct onnx_node){
        .op = op,
        .opset = ONNX_LAST_OPSET,
        .input_count = input_count,
        .output_count = output_count,
        .listed_output_count = output_count,
    };
    node->inputs = copy_values(scope, model, inputs, &node->input_count);
    node->outputs = copy_values(scope, model, outputs, &node->output_count);
    node->name = node->output_count > 0 && outputs[0] ? outputs[0]->name : "";
    return failed(scope) ? NULL : node;
}
