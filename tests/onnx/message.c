/* Protobuf's wire format, and ONNX's messages in it. */
#include "message.h"

#include <stdio.h>
#include <string.h>

enum { VARINT = 0, DELIMITED = 2, FOUR_BYTES = 5 };

blob join(const blob *parts, size_t count)
{
    blob whole = BYTES("");
    for (size_t index = 0; index < count; index++)
        if (parts[index].size > 0)
            whole = concatenate(whole, parts[index]);
    return whole;
}

static blob varint(uint64_t value)
{
    uint8_t bytes[10];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    return blob_of(bytes, count);
}

blob number_field(int field, int64_t value)
{
    return JOIN(varint(field << 3 | VARINT), varint(value));
}

blob bytes_field(int field, blob content)
{
    return JOIN(varint(field << 3 | DELIMITED), varint(content.size), content);
}

blob text_field(int field, const char *text)
{
    return bytes_field(field, blob_of(text, strlen(text)));
}

static blob number_fields(int field, singa_shape values)
{
    blob fields = NOTHING;
    for (int index = 0; index < values.rank; index++)
        fields = JOIN(fields, number_field(field, values.sizes[index]));
    return fields;
}

blob tensor_head(const char *name, enum element type, singa_shape shape)
{
    return JOIN(number_fields(1, shape), number_field(2, type), text_field(8, name));
}

/* ---- Attributes ---- */

static blob attribute(const char *name, int kind, blob value)
{
    return bytes_field(5, JOIN(text_field(1, name), value, number_field(20, kind)));
}

blob real_attribute(const char *name, float value)
{
    return attribute(name, 1, JOIN(varint(2 << 3 | FOUR_BYTES), ARRAY(float, value)));
}

blob integer_attribute(const char *name, int64_t value)
{
    return attribute(name, 2, number_field(3, value));
}

blob text_attribute(const char *name, const char *text)
{
    return attribute(name, 3, text_field(4, text));
}

blob graph_attribute(const char *name, blob graph)
{
    return attribute(name, 5, bytes_field(6, graph));
}

blob integers_attribute(const char *name, singa_shape values)
{
    return attribute(name, 7, number_fields(8, values));
}

blob reference_attribute(const char *name, const char *function_attribute)
{
    return attribute(name, 1, text_field(21, function_attribute));
}

/* ---- Graphs ---- */

blob node_message(const char *line, blob attributes)
{
    enum { INPUT = 1, OUTPUT = 2, OP = 4, DOMAIN = 7 };
    char words[512];
    snprintf(words, sizeof words, "%s", line);
    blob fields = NOTHING;
    int field = OUTPUT;
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (strcmp(word, "=") == 0) {
            field = OP;
            continue;
        }
        if (field == OP && strchr(word, ':'))
            fields = JOIN(fields, text_field(DOMAIN, strsep(&word, ":")));
        fields = JOIN(fields, text_field(field, strcmp(word, "-") == 0 ? "" : word));
        field = field == OP ? INPUT : field;
    }
    return JOIN(fields, attributes);
}

blob node_with(const char *line, blob attributes)
{
    return bytes_field(1, node_message(line, attributes));
}

blob node(const char *line)
{
    return node_with(line, NOTHING);
}

static blob value_info(const char *name, enum element type, singa_shape shape)
{
    blob sizes = NOTHING;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.sizes[axis];
        sizes = JOIN(sizes, bytes_field(1, size < 0 ? text_field(2, "N") : number_field(1, size)));
    }
    blob tensor_type = JOIN(number_field(1, type), bytes_field(2, sizes));
    return JOIN(text_field(1, name), bytes_field(2, bytes_field(1, tensor_type)));
}

blob input(const char *name, enum element type, singa_shape shape)
{
    return bytes_field(11, value_info(name, type, shape));
}

blob output(const char *name)
{
    return bytes_field(12, text_field(1, name));
}

blob output_of(const char *name, enum element type, singa_shape shape)
{
    return bytes_field(12, value_info(name, type, shape));
}

blob initializer(const char *name, enum element type, singa_shape shape, blob raw_data)
{
    return bytes_field(5, JOIN(tensor_head(name, type, shape), bytes_field(9, raw_data)));
}

blob weights(const char *name, singa_shape shape)
{
    float values[MAX_TEST_VALUES];
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    for (int64_t index = 0; index < count; index++)
        values[index] = (float)tap_random_real(-1, 1);
    return initializer(name, FLOAT, shape, blob_of(values, count * sizeof *values));
}

blob integers(const char *name, singa_shape values)
{
    blob data = blob_of(values.sizes, values.rank * sizeof(int64_t));
    return initializer(name, INT64, SINGA_SHAPE(values.rank), data);
}

/* ---- Models ---- */

blob model_in_opset(int opset, blob graph)
{
    return JOIN(number_field(1, 8), bytes_field(7, graph), bytes_field(8, number_field(2, opset)));
}

blob function(const char *name, blob fields)
{
    return bytes_field(25, JOIN(text_field(1, name), text_field(4, "a"), text_field(5, "b"),
                                text_field(10, "local"), fields));
}

singa_module *load(blob model)
{
    return singa_load_model_memory(scope, model.data, model.size, NULL);
}

blob classifier(void)
{
    blob pads = integers_attribute("pads", SINGA_SHAPE(1, 1, 1, 1));
    return MODEL(input("x", FLOAT, SINGA_SHAPE(-1, 1, SIDE, SIDE)),
                 weights("onnx::Conv_7", SINGA_SHAPE(2, 1, 3, 3)),
                 weights("fc.weight", SINGA_SHAPE(CLASSES, 2 * SIDE * SIDE)),
                 weights("fc.bias", SINGA_SHAPE(CLASSES)), integers("first", SINGA_SHAPE(0)),
                 integers("rest", SINGA_SHAPE(-1)),
                 initializer("scale", FLOAT, SINGA_SCALAR_SHAPE, ARRAY(float, 0.25F)),
                 node_with("c = Conv x onnx::Conv_7", pads), node("r = Relu c"),
                 node("s = Mul r scale"), node("sizes = Shape s"), node("n = Gather sizes first"),
                 node_with("flat_sizes = Concat n rest", integer_attribute("axis", 0)),
                 node("flat = Reshape s flat_sizes"),
                 node_with("y = Gemm flat fc.weight fc.bias", integer_attribute("transB", 1)),
                 output_of("y", FLOAT, SINGA_SHAPE(-1, CLASSES)));
}
