/* Makes a node's attributes from their messages, or from those of the function's caller. */
#include "onnx/build.h"

#include <string.h>

/* No op has 20. The limit keeps the searches by name short. */
enum { MAX_ATTRIBUTES = 256 };

static const Onnx__Attribute *find(Onnx__Attribute *const *messages, size_t count, const char *name)
{
    for (size_t index = 0; index < count; index++)
        if (strcmp(onnx_field(messages[index]->name), name) == 0)
            return messages[index];
    return NULL;
}

static bool is_reference(const Onnx__Attribute *message)
{
    return *onnx_field(message->ref_attr_name) != 0;
}

/* The message that has the value: this one, a caller's or a function's default. NULL if none. */
static const Onnx__Attribute *resolve(const struct expansion *expansion,
                                      const Onnx__Attribute *message)
{
    if (!message || !is_reference(message))
        return message;
    if (!expansion)
        return NULL;
    const char *name = message->ref_attr_name;
    const Onnx__Node *caller = expansion->caller;
    const Onnx__Function *function = expansion->function;
    const Onnx__Attribute *given =
        resolve(expansion->outer, find(caller->attribute, caller->n_attribute, name));
    return given ? given : find(function->attribute_proto, function->n_attribute_proto, name);
}

static bool check_count(singa_scope *scope, size_t count)
{
    if (count > MAX_ATTRIBUTES)
        singa_fail(scope, SINGA_ERROR_FORMAT, "a node or a function has more than %d attributes",
                   MAX_ATTRIBUTES);
    return !failed(scope);
}

void onnx_check_call(struct builder *builder, const struct expansion *expansion)
{
    const Onnx__Function *function = expansion->function;
    const Onnx__Node *caller = expansion->caller;
    check_count(builder->scope, function->n_attribute + function->n_attribute_proto);
    if (!check_count(builder->scope, caller->n_attribute))
        return;
    for (size_t index = 0; index < caller->n_attribute; index++) {
        const char *name = onnx_field(caller->attribute[index]->name);
        bool is_known = find(function->attribute_proto, function->n_attribute_proto, name);
        for (size_t other = 0; other < function->n_attribute; other++)
            is_known |= strcmp(function->attribute[other], name) == 0;
        if (!is_known)
            onnx_problem(&builder->problems, "%s with the attribute %s", onnx_field(function->name),
                         name);
    }
}

static const char *read_text(struct builder *builder, ProtobufCBinaryData bytes)
{
    char *text = onnx_allocate(builder->scope, builder->model, bytes.len + 1, 1);
    if (text && bytes.len > 0)
        memcpy(text, bytes.data, bytes.len);
    if (text && strlen(text) != bytes.len)
        singa_fail(builder->scope, SINGA_ERROR_FORMAT, "an attribute's text holds a NUL");
    return text;
}

static struct onnx_texts read_texts(struct builder *builder, const Onnx__Attribute *message)
{
    size_t count = message->n_strings;
    const char **values = onnx_allocate(builder->scope, builder->model, count, sizeof *values);
    for (size_t index = 0; values && index < count; index++)
        values[index] = read_text(builder, message->strings[index]);
    return (struct onnx_texts){count, values};
}

static struct onnx_reals read_reals(struct builder *builder, const Onnx__Attribute *message)
{
    size_t count = message->n_floats;
    double *values = onnx_allocate(builder->scope, builder->model, count, sizeof *values);
    for (size_t index = 0; values && index < count; index++)
        values[index] = message->floats[index];
    return (struct onnx_reals){count, values};
}

static struct onnx_integers read_integers(struct builder *builder, const Onnx__Attribute *message)
{
    size_t count = message->n_ints;
    int64_t *values = onnx_allocate(builder->scope, builder->model, count, sizeof *values);
    for (size_t index = 0; values && index < count; index++)
        values[index] = message->ints[index];
    return (struct onnx_integers){count, values};
}

/* A kind that we lack is left without a value, and no rule accepts it. */
static void read_value(const struct place *place, const struct onnx_node *node,
                       const Onnx__Attribute *message, struct onnx_attribute *attribute)
{
    struct builder *builder = place->builder;
    attribute->kind = (enum onnx_kind)message->type;
    if ((message->type == ONNX_TENSOR && !message->t) ||
        (message->type == ONNX_GRAPH && !message->g)) {
        singa_fail(builder->scope, SINGA_ERROR_FORMAT, "the attribute %.200s has no value",
                   attribute->name);
        return;
    }
    switch (attribute->kind) {
    case ONNX_REAL:
        attribute->real = message->f;
        break;
    case ONNX_INTEGER:
        attribute->integer = message->i;
        break;
    case ONNX_TEXT:
        attribute->text = read_text(builder, message->s);
        break;
    case ONNX_TENSOR:
        attribute->tensor = onnx_add_value(builder->scope, builder->model, node->name);
        onnx_build_constant(builder, attribute->tensor, message->t);
        break;
    case ONNX_GRAPH:
        attribute->graph = onnx_build_subgraph(place, message->g);
        break;
    case ONNX_REALS:
        attribute->reals = read_reals(builder, message);
        break;
    case ONNX_INTEGERS:
        attribute->integers = read_integers(builder, message);
        break;
    case ONNX_TEXTS:
        attribute->texts = read_texts(builder, message);
        break;
    }
}

void onnx_build_attributes(const struct place *place, const Onnx__Node *message,
                           struct onnx_node *node)
{
    singa_scope *scope = place->builder->scope;
    check_count(scope, message->n_attribute);
    node->attributes =
        onnx_allocate(scope, place->builder->model, message->n_attribute, sizeof *node->attributes);
    for (size_t index = 0; index < message->n_attribute && !failed(scope); index++) {
        const Onnx__Attribute *own = message->attribute[index];
        const char *name = onnx_field(own->name);
        if (onnx_attribute(node, name))
            singa_fail(scope, SINGA_ERROR_FORMAT, "node \"%.200s\" has the attribute %.200s twice",
                       node->name, name);
        if (is_reference(own) && !place->expansion)
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "node \"%.200s\" takes %.200s from its function, but lies in none",
                       node->name, name);
        const Onnx__Attribute *source = resolve(place->expansion, own);
        if (source) {
            struct onnx_attribute *attribute = &node->attributes[node->attribute_count++];
            attribute->name = name;
            read_value(place, node, source, attribute);
        }
    }
}
