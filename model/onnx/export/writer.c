/* The messages of an ONNX graph, in memory that is freed all at once. */
#include "onnx/export/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No node that we write has more. */
enum { MAX_ATTRIBUTES = 8, MAX_OUTPUTS = 3 };

struct writer_block {
    struct writer_block *next;
    max_align_t data[];
};

/* A node or, if that has no type, an initializer. */
struct writer_item {
    struct writer_item *previous;
    Onnx__Node node;
    Onnx__Attribute *attributes[MAX_ATTRIBUTES];
    char *outputs[MAX_OUTPUTS];
    Onnx__Tensor tensor;
    singa_tensor *source; /* of the tensor's data, if that is still to be read */
    bool is_needed;
};

/* ---- Memory ---- */

void *writer_allocate(struct writer *writer, size_t count, size_t size)
{
    struct writer_block *block = allocate(writer->scope, 1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->next = writer->blocks;
    writer->blocks = block;
    return block->data;
}

static void *copy_of(struct writer *writer, const void *data, size_t count, size_t size)
{
    void *copy = writer_allocate(writer, count, size);
    return copy && count > 0 ? memcpy(copy, data, count * size) : copy;
}

char *writer_format(struct writer *writer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        out_of_memory(writer->scope);
        return (char *)"";
    }
    char *copy = copy_of(writer, text, (size_t)length + 1, 1);
    free(text);
    return copy ? copy : (char *)"";
}

void writer_free(struct writer *writer)
{
    for (const struct writer_item *item = writer->last; item; item = item->previous)
        if (item->source)
            free(item->tensor.raw_data.data);
    while (writer->blocks) {
        struct writer_block *block = writer->blocks;
        writer->blocks = block->next;
        free(block);
    }
    json_decref(writer->known);
}

const char *writer_recall(const struct writer *writer, const char *key)
{
    return json_string_value(json_object_get(writer->known, key));
}

const char *writer_remember(struct writer *writer, const char *key, const char *name)
{
    if (!writer->known)
        writer->known = json_object();
    /* The first name is kept, since callers may hold its text. */
    if (!writer_recall(writer, key) &&
        json_object_set_new_nocheck(writer->known, key, json_string_nocheck(name)) != 0)
        out_of_memory(writer->scope);
    return name;
}

/* ---- Nodes ---- */

static struct writer_item *add_item(struct writer *writer)
{
    struct writer_item *item = writer_allocate(writer, 1, sizeof *item);
    if (!item)
        return NULL;
    onnx__node__init(&item->node);
    onnx__tensor__init(&item->tensor);
    item->node.attribute = item->attributes;
    item->node.output = item->outputs;
    item->previous = writer->last;
    writer->last = item;
    writer->item_count++;
    return item;
}

const char *write_node(struct writer *writer, const char *type, const char *const *inputs)
{
    struct writer_item *item = add_item(writer);
    if (!item)
        return "";
    Onnx__Node *node = &item->node;
    for (size_t index = 0; inputs[index]; index++)
        if (*inputs[index])
            node->n_input = index + 1;
    node->input = (char **)copy_of(writer, (const void *)inputs, node->n_input, sizeof *inputs);
    node->op_type = (char *)type;
    node->name = writer_format(writer, "/%s_%zu", type, writer->item_count);
    return add_output(writer);
}

const char *add_output(struct writer *writer)
{
    if (failed(writer->scope))
        return "";
    Onnx__Node *node = &writer->last->node;
    char *name = writer_format(writer, "%s:%zu", node->name, node->n_output);
    node->output[node->n_output++] = name;
    return name;
}

/* `value` has the one field that its kind names. */
static void add_attribute(struct writer *writer, const char *name, enum onnx_kind kind,
                          Onnx__Attribute value)
{
    value.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&onnx__attribute__descriptor);
    value.name = (char *)name;
    value.has_type = true;
    value.type = (int32_t)kind;
    Onnx__Attribute *attribute = copy_of(writer, &value, 1, sizeof value);
    if (attribute)
        writer->last->attributes[writer->last->node.n_attribute++] = attribute;
}

void add_integer(struct writer *writer, const char *name, int64_t value)
{
    add_attribute(writer, name, ONNX_INTEGER, (Onnx__Attribute){.has_i = true, .i = value});
}

void add_integers(struct writer *writer, const char *name, const int64_t *values, size_t count)
{
    int64_t *copy = copy_of(writer, values, count, sizeof *values);
    add_attribute(writer, name, ONNX_INTEGERS, (Onnx__Attribute){.n_ints = count, .ints = copy});
}

void add_real(struct writer *writer, const char *name, double value)
{
    add_attribute(writer, name, ONNX_REAL, (Onnx__Attribute){.has_f = true, .f = (float)value});
}

void add_text(struct writer *writer, const char *name, const char *text)
{
    ProtobufCBinaryData bytes = {strlen(text), (uint8_t *)text};
    add_attribute(writer, name, ONNX_TEXT, (Onnx__Attribute){.has_s = true, .s = bytes});
}

void add_texts(struct writer *writer, const char *name, const char *only_text)
{
    ProtobufCBinaryData bytes = {strlen(only_text), (uint8_t *)only_text};
    ProtobufCBinaryData *list = copy_of(writer, &bytes, 1, sizeof bytes);
    add_attribute(writer, name, ONNX_TEXTS, (Onnx__Attribute){.n_strings = 1, .strings = list});
}

const char *write_cast(struct writer *writer, const char *x, singa_dtype from, singa_dtype to)
{
    if (from == to)
        return x;
    const char *y = NODE("Cast", x);
    add_integer(writer, "to", onnx_from_dtype(to));
    return y;
}

/* ---- Constants ---- */

/* Gives the latest item a tensor, which is the "value" of a node. `data` may be NULL for now. */
static void add_tensor(struct writer *writer, singa_dtype dtype, singa_shape shape,
                       const void *data)
{
    if (failed(writer->scope))
        return;
    Onnx__Tensor *tensor = &writer->last->tensor;
    tensor->n_dims = shape.rank;
    tensor->dims = copy_of(writer, shape.sizes, shape.rank, sizeof shape.sizes[0]);
    tensor->has_data_type = true;
    tensor->data_type = onnx_from_dtype(dtype);
    tensor->has_raw_data = true;
    tensor->raw_data.len = singa_dtype_size(dtype);
    for (int axis = 0; axis < shape.rank; axis++)
        tensor->raw_data.len *= shape.sizes[axis];
    if (data)
        tensor->raw_data.data = copy_of(writer, data, tensor->raw_data.len, 1);
    if (writer->last->node.op_type)
        add_attribute(writer, "value", ONNX_TENSOR, (Onnx__Attribute){.t = tensor});
}

const char *write_data(struct writer *writer, singa_dtype dtype, singa_shape shape,
                       const void *data)
{
    const char *name = NODE("Constant", "");
    add_tensor(writer, dtype, shape, data);
    return name;
}

union number {
    float single;
    double real;
    int64_t integer;
};

/* In the dtype singa_dtype_arithmetic(dtype), and converted as by COPY. */
static union number number_of(singa_dtype dtype, double number)
{
    if (dtype == SINGA_FLOAT64)
        return (union number){.real = number};
    if (singa_dtype_is_float(dtype))
        return (union number){.single = (float)number};
    if (dtype == SINGA_BOOL)
        return (union number){.integer = number != 0};
    if (fabs(number) >= 0x1p63)
        return (union number){.integer = number > 0 ? INT64_MAX : INT64_MIN};
    return (union number){.integer = isnan(number) ? 0 : (int64_t)number};
}

const char *write_number(struct writer *writer, singa_dtype dtype, double number)
{
    const char *key = writer_format(writer, "%s %a", singa_dtype_name(dtype), number);
    if (writer_recall(writer, key))
        return writer_recall(writer, key);
    singa_dtype stored = singa_dtype_arithmetic(dtype);
    union number data = number_of(dtype, number);
    const char *name = write_data(writer, stored, SINGA_SCALAR_SHAPE, &data);
    return writer_remember(writer, key, write_cast(writer, name, stored, dtype));
}

const char *write_integers(struct writer *writer, const int64_t *values, size_t count)
{
    const char *key = "integers";
    for (size_t index = 0; index < count; index++)
        key = writer_format(writer, "%s %" PRId64, key, values[index]);
    if (writer_recall(writer, key))
        return writer_recall(writer, key);
    singa_shape shape = SINGA_SHAPE((int64_t)count);
    return writer_remember(writer, key, write_data(writer, SINGA_INT64, shape, values));
}

const char *write_filled(struct writer *writer, singa_dtype dtype, const char *shape, double number)
{
    singa_dtype stored = singa_dtype_arithmetic(dtype);
    union number data = number_of(dtype, number);
    const char *name = NODE("ConstantOfShape", shape);
    add_tensor(writer, stored, SINGA_SHAPE(1), &data);
    return write_cast(writer, name, stored, dtype);
}

const char *write_tensor(struct writer *writer, const char *name, singa_tensor *tensor)
{
    if (!name)
        name = NODE("Constant", "");
    else if (add_item(writer))
        writer->last->tensor.name = (char *)name;
    add_tensor(writer, singa_tensor_dtype(tensor), singa_tensor_shape(tensor), NULL);
    if (!failed(writer->scope))
        writer->last->source = tensor;
    return name;
}

/* ---- The end ---- */

static bool gives_any(const struct writer_item *item, const json_t *names)
{
    for (size_t index = 0; index < item->node.n_output; index++)
        if (json_object_get(names, item->outputs[index]))
            return true;
    return item->tensor.name && json_object_get(names, item->tensor.name);
}

static void mark_needed(struct writer *writer, const char *result)
{
    json_t *needed = json_object();
    int status = json_object_set_new_nocheck(needed, result, json_null());
    for (struct writer_item *item = writer->last; item; item = item->previous) {
        item->is_needed = gives_any(item, needed);
        for (size_t index = 0; item->is_needed && index < item->node.n_input; index++)
            status |= json_object_set_new_nocheck(needed, item->node.input[index], json_null());
    }
    if (status != 0)
        out_of_memory(writer->scope);
    json_decref(needed);
}

static void read_tensors(struct writer *writer)
{
    double bytes = 0;
    for (const struct writer_item *item = writer->last; item; item = item->previous)
        bytes += item->is_needed ? (double)item->tensor.raw_data.len : 0;
    onnx_check_weight_bytes(writer->scope, bytes);
    for (struct writer_item *item = writer->last; item; item = item->previous)
        if (item->is_needed && item->source)
            onnx_fill_tensor(writer->scope, &item->tensor, item->source);
}

void writer_finish(struct writer *writer, Onnx__Graph *graph, const char *result,
                   const char *output)
{
    if (!writer->last || strcmp(onnx_field(writer->last->outputs[0]), result) != 0)
        NODE("Identity", result);
    if (failed(writer->scope) || !writer->last)
        return;
    writer->last->outputs[0] = (char *)output;
    mark_needed(writer, output);
    read_tensors(writer);

    /* The lists are filled from their ends. */
    size_t room = writer->item_count;
    Onnx__Node **nodes = (Onnx__Node **)writer_allocate(writer, room, sizeof(void *));
    Onnx__Tensor **tensors = (Onnx__Tensor **)writer_allocate(writer, room, sizeof(void *));
    if (!nodes || !tensors)
        return;
    for (struct writer_item *item = writer->last; item; item = item->previous) {
        if (item->is_needed && item->node.op_type)
            nodes[room - ++graph->n_node] = &item->node;
        else if (item->is_needed)
            tensors[room - ++graph->n_initializer] = &item->tensor;
    }
    graph->node = nodes + room - graph->n_node;
    graph->initializer = tensors + room - graph->n_initializer;
}
