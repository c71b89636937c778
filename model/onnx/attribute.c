/* Looking up a node's attributes. Import has checked their kinds against the op's rules. */
#include "onnx/graph.h"

#include <string.h>

const struct onnx_attribute *onnx_attribute(const struct onnx_node *node, const char *name)
{
    for (size_t index = 0; index < node->attribute_count; index++)
        if (strcmp(node->attributes[index].name, name) == 0)
            return &node->attributes[index];
    return NULL;
}

static const struct onnx_attribute *find(const struct onnx_node *node, const char *name,
                                         enum onnx_kind kind)
{
    const struct onnx_attribute *attribute = onnx_attribute(node, name);
    return attribute && attribute->kind == kind ? attribute : NULL;
}

int64_t onnx_integer(const struct onnx_node *node, const char *name, int64_t fallback)
{
    const struct onnx_attribute *attribute = find(node, name, ONNX_INTEGER);
    return attribute ? attribute->integer : fallback;
}

double onnx_real(const struct onnx_node *node, const char *name, double fallback)
{
    const struct onnx_attribute *attribute = find(node, name, ONNX_REAL);
    return attribute ? attribute->real : fallback;
}

const char *onnx_text(const struct onnx_node *node, const char *name, const char *fallback)
{
    const struct onnx_attribute *attribute = find(node, name, ONNX_TEXT);
    return attribute ? attribute->text : fallback;
}

struct onnx_integers onnx_integers(const struct onnx_node *node, const char *name)
{
    const struct onnx_attribute *attribute = find(node, name, ONNX_INTEGERS);
    return attribute ? attribute->integers : (struct onnx_integers){0};
}

struct onnx_reals onnx_reals(const struct onnx_node *node, const char *name)
{
    const struct onnx_attribute *attribute = find(node, name, ONNX_REALS);
    return attribute ? attribute->reals : (struct onnx_reals){0};
}

struct onnx_texts onnx_texts(const struct onnx_node *node, const char *name)
{
    const struct onnx_attribute *attribute = find(node, name, ONNX_TEXTS);
    return attribute ? attribute->texts : (struct onnx_texts){0};
}

singa_dtype onnx_dtype(const struct onnx_node *node, const char *name, singa_dtype fallback)
{
    singa_dtype dtype = fallback;
    onnx_to_dtype(onnx_integer(node, name, 0), &dtype);
    return dtype;
}
