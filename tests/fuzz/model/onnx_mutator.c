/* Mutations of an ONNX graph. New nodes follow the op table, so a new op is fuzzed at once. */
#include "onnx_mutator.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLOAT = 1, INT64 = 7, MOST_VALUES = 64 };

static Onnx__Model *model;
static Onnx__Graph *graph; /* the main graph, or one inside it */

/* ---- Values ---- */

static char *new_name(void)
{
    char *name = fuzz_allocate(sizeof "vffff");
    snprintf(name, sizeof "vffff", "v%x", (unsigned)below(1 << 16) & 0xffff);
    return name;
}

static char *any_value(void)
{
    const Onnx__Graph *home = one_in(4) ? model->graph : graph;
    const Onnx__Node *node = ANY(home, node);
    const Onnx__ValueInfo *input = ANY(home, input);
    const Onnx__Tensor *initializer = ANY(home, initializer);
    char *names[] = {node ? ANY(node, output) : NULL, input ? input->name : NULL,
                     initializer ? initializer->name : NULL};
    size_t first = one_in(2) ? 0 : below(COUNT_OF(names));
    for (size_t step = 0; step < COUNT_OF(names); step++)
        if (names[(first + step) % COUNT_OF(names)])
            return names[(first + step) % COUNT_OF(names)];
    return "";
}

static const char *any_word(void)
{
    static const char *const words[] = {
        "",
        "ai.onnx",
        "local",
        "location",
        "offset",
        "length",
        "data",
        "../data",
        "4",
        "[2, 3]",
        "singa.input_shape",
        "singa.class_names",
        "[\"a\"]",
        "pytorch",
        "PARAMETER",
        ": PARAMETER target='",
        "['weight'",
    };
    return one_in(2) ? ONE_OF(words) : any_value();
}

static int any_type(void)
{
    return onnx_from_dtype((singa_dtype)below(SINGA_BOOL + 1));
}

static int64_t any_size(void)
{
    static const int64_t sizes[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 6};
    if (one_in(10))
        return INT64_C(1) << below(59);
    return one_in(20) ? random_integer() : ONE_OF(sizes);
}

static void set_element(singa_dtype dtype, uint8_t *element, bool is_wild)
{
    int64_t integer = is_wild ? random_integer() : (int64_t)below(3);
    double real = is_wild ? random_real() : (double)below(5) / 2;
    float narrow = (float)real;
    if (dtype == SINGA_FLOAT64)
        memcpy(element, &real, sizeof real);
    else if (dtype == SINGA_FLOAT32)
        memcpy(element, &narrow, sizeof narrow);
    else
        memcpy(element, &integer, singa_dtype_size(dtype));
}

static void refill(Onnx__Tensor *tensor)
{
    singa_dtype dtype = SINGA_FLOAT32;
    onnx_to_dtype(tensor->data_type, &dtype);
    size_t count = 1;
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        count = count * (size_t)tensor->dims[axis];
    count = count > MOST_VALUES * MOST_VALUES ? 0 : count;
    size_t size = singa_dtype_size(dtype);
    tensor->n_float_data = tensor->n_int32_data = tensor->n_int64_data = tensor->n_double_data = 0;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){count * size, fuzz_allocate(count * size)};
    for (size_t index = 0; index < count; index++)
        set_element(dtype, tensor->raw_data.data + index * size, one_in(4 * count));
}

static Onnx__Tensor *new_tensor(int type, size_t rank)
{
    Onnx__Tensor *tensor = NEW(tensor);
    tensor->name = new_name();
    tensor->has_data_type = true;
    tensor->data_type = type;
    for (size_t axis = 0; axis < rank; axis++)
        APPEND(tensor, dims, any_size());
    refill(tensor);
    return tensor;
}

static Onnx__ValueInfo *new_port(char *name, const Onnx__Tensor *like)
{
    Onnx__ValueInfo *port = NEW(value_info);
    port->name = name;
    if (!like)
        return port;
    port->type = NEW(type);
    Onnx__TensorType *type = port->type->tensor_type = NEW(tensor_type);
    type->has_elem_type = true;
    type->elem_type = like->data_type;
    type->shape = NEW(shape);
    for (size_t axis = 0; axis < like->n_dims; axis++) {
        Onnx__Dimension *size = NEW(dimension);
        size->has_dim_value = true;
        size->dim_value = like->dims[axis];
        APPEND(type->shape, dim, size);
    }
    return port;
}

/* Large tensors become inputs, which take no room in the file. */
static char *add_value(Onnx__Tensor *tensor)
{
    if (tensor->raw_data.len > MOST_VALUES || (tensor->data_type == FLOAT && one_in(2)))
        APPEND(model->graph, input, new_port(tensor->name, tensor));
    else
        APPEND(graph, initializer, tensor);
    return tensor->name;
}

/* An op's first input is nearly always data; a later 'x' is often a list of integers. */
static char *operand(char letter, size_t position)
{
    if (one_in(position ? 3 : 2) && *any_value())
        return any_value();
    if (position > 0 && tolower(letter) == 'x' && one_in(2))
        return add_value(new_tensor(INT64, !one_in(3)));
    return add_value(new_tensor(one_in(4) ? any_type() : FLOAT, below(one_in(30) ? 14 : 5)));
}

/* ---- Nodes ---- */

static const struct onnx_op *any_op(void)
{
    static size_t count;
    while (onnx_op_at(count))
        count++;
    return onnx_op_at(below(count));
}

static const struct onnx_op *op_of(const Onnx__Node *node)
{
    int64_t opset = model->n_opset_import ? model->opset_import[0]->version : ONNX_LAST_OPSET;
    return node && node->op_type ? onnx_find_op(node->op_type, (int)opset) : NULL;
}

static char *any_choice(const struct onnx_rule *rule)
{
    static const char *const equations[] = {"ij,jk", "...i->...", "ii", "i,i->", "ab->ba"};
    const char *choices = rule->choices ? rule->choices : ONE_OF(equations);
    const char *start = choices + below(strlen(choices));
    while (start > choices && start[-1] != '|')
        start--;
    return fuzz_text((blob){(uint8_t *)start, strcspn(start, "|")});
}

static int64_t any_integer(const struct onnx_rule *rule)
{
    if (rule->is_type)
        return any_type();
    return rule->choices ? strtoll(any_choice(rule), NULL, 10) : random_integer();
}

static ProtobufCBinaryData any_text(const struct onnx_rule *rule)
{
    char *text = any_choice(rule);
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

/* A body that passes its inputs on, or a branch that passes on a value from outside. */
static Onnx__Graph *new_subgraph(const Onnx__Node *node, bool is_body)
{
    Onnx__Graph *inner = NEW(graph);
    for (size_t index = 0; is_body && index < node->n_input; index++) {
        APPEND(inner, input, new_port(new_name(), NULL));
        if (index > 0 || strcmp(node->op_type, "Loop") != 0)
            APPEND(inner, output, new_port(inner->input[index]->name, NULL));
    }
    for (size_t index = 0; index < node->n_output; index++)
        APPEND(inner, output, new_port(node->n_input ? ANY(node, input) : "", NULL));
    return inner;
}

static void set_attribute(Onnx__Node *node, const struct onnx_rule *rule)
{
    Onnx__Attribute *attribute = NEW(attribute);
    attribute->name = (char *)rule->name;
    attribute->has_type = true;
    attribute->type = (int32_t)rule->kind;
    attribute->has_i = rule->kind == ONNX_INTEGER;
    attribute->i = any_integer(rule);
    attribute->has_f = rule->kind == ONNX_REAL;
    attribute->f = (float)random_real();
    attribute->has_s = rule->kind == ONNX_TEXT;
    attribute->s = any_text(rule);
    if (rule->kind == ONNX_TENSOR)
        attribute->t = new_tensor(any_type(), below(2));
    if (rule->kind == ONNX_GRAPH)
        attribute->g = new_subgraph(node, strcmp(rule->name, "body") == 0);
    for (size_t left = one_in(2) ? 2 : below(7); left > 0; left--) {
        if (rule->kind == ONNX_INTEGERS)
            APPEND(attribute, ints, one_in(3) ? any_integer(rule) : 1 + (int64_t)below(2));
        if (rule->kind == ONNX_REALS)
            APPEND(attribute, floats, (float)random_real());
        if (rule->kind == ONNX_TEXTS)
            APPEND(attribute, strings, any_text(rule));
    }
    for (size_t index = 0; index < node->n_attribute; index++) {
        if (strcmp(onnx_field(node->attribute[index]->name), rule->name) == 0) {
            node->attribute[index] = attribute;
            return;
        }
    }
    APPEND(node, attribute, attribute);
}

static void add_output(Onnx__Node *node)
{
    char *name = new_name();
    APPEND(node, output, name);
    if (graph != model->graph && graph->n_output)
        graph->output[below(graph->n_output)]->name = name;
    else
        APPEND(graph, output, new_port(name, NULL));
}

static void add_node_of(const struct onnx_op *op)
{
    Onnx__Node *node = NEW(node);
    node->op_type = (char *)op->name;
    size_t listed = strcspn(op->inputs, "*");
    for (size_t index = 0; onnx_input_letter(op, index); index++) {
        char letter = onnx_input_letter(op, index);
        if (index >= listed && one_in(2))
            break;
        APPEND(node, input, isupper(letter) && one_in(2) ? "" : operand(letter, index));
    }
    do
        add_output(node);
    while ((int)node->n_output < op->most_outputs && one_in(2));
    for (const struct onnx_rule *rule = op->rules; rule && rule->name; rule++)
        if (rule->is_required || one_in(5))
            set_attribute(node, rule);
    APPEND(graph, node, node);
}

/* ---- Mutations ---- */

static void add_node(void)
{
    add_node_of(any_op());
}

static void start_afresh(void)
{
    const struct onnx_op *op = any_op();
    size_t first = op->since ? op->since : ONNX_FIRST_OPSET;
    size_t last = op->until ? op->until : ONNX_LAST_OPSET;
    model = NEW(model);
    model->has_ir_version = true;
    model->ir_version = ONNX_LAST_IR_VERSION;
    APPEND(model, opset_import, NEW(opset));
    model->opset_import[0]->has_version = true;
    model->opset_import[0]->version = (int64_t)(first + below(last - first + 1));
    graph = model->graph = NEW(graph);
    add_node_of(op);
}

static void change_opset(void)
{
    if (model->n_opset_import)
        model->opset_import[0]->version = ONNX_FIRST_OPSET + (int64_t)below(ONNX_LAST_OPSET - 4);
}

static void change_attribute(void)
{
    Onnx__Node *node = ANY(graph, node);
    const struct onnx_op *op = op_of(node);
    size_t count = 0;
    while (op && op->rules && op->rules[count].name)
        count++;
    if (count)
        set_attribute(node, &op->rules[below(count)]);
}

static void change_listed_integer(void)
{
    Onnx__Node *node = ANY(graph, node);
    Onnx__Attribute *attribute = node ? ANY(node, attribute) : NULL;
    if (attribute && attribute->n_ints)
        attribute->ints[below(attribute->n_ints)] = random_integer();
}

static void change_operand(void)
{
    Onnx__Node *node = ANY(graph, node);
    const struct onnx_op *op = op_of(node);
    if (!op)
        return;
    size_t index = below(node->n_input + 1);
    char letter = onnx_input_letter(op, index);
    if (letter && index == node->n_input)
        APPEND(node, input, "");
    if (letter)
        node->input[index] = isupper(letter) && one_in(3) ? "" : operand(letter, index);
    else if ((int)node->n_output < op->most_outputs)
        add_output(node);
}

static void change_element(void)
{
    Onnx__Tensor *tensor = ANY(graph, initializer);
    singa_dtype dtype;
    if (!tensor || !onnx_to_dtype(tensor->data_type, &dtype))
        return;
    size_t size = singa_dtype_size(dtype);
    if (tensor->raw_data.len < size)
        refill(tensor);
    else
        set_element(dtype, tensor->raw_data.data + below(tensor->raw_data.len / size) * size, true);
}

static void change_form(Onnx__Tensor *tensor)
{
    size_t choice = below(6);
    if (choice == 0)
        tensor->data_type = any_type();
    else if (choice == 1 || tensor->n_dims == 0)
        APPEND(tensor, dims, any_size());
    else if (choice == 2)
        tensor->n_dims--;
    else
        tensor->dims[below(tensor->n_dims)] = any_size();
}

static void change_initializer(void)
{
    Onnx__Tensor *tensor = ANY(graph, initializer);
    if (tensor) {
        change_form(tensor);
        refill(tensor);
    }
}

/* It may become an initializer, whose values can then change and be folded. */
static void change_input(void)
{
    size_t index = below(graph->n_input);
    const Onnx__ValueInfo *port = graph->n_input ? graph->input[index] : NULL;
    const Onnx__TensorType *type = port && port->type ? port->type->tensor_type : NULL;
    if (!type || !type->shape)
        return;
    Onnx__Tensor *tensor = new_tensor(type->elem_type, 0);
    tensor->name = port->name;
    for (size_t axis = 0; axis < type->shape->n_dim; axis++)
        APPEND(tensor, dims, type->shape->dim[axis]->dim_value);
    if (one_in(6)) {
        refill(tensor);
        APPEND(graph, initializer, tensor);
        graph->input[index] = graph->input[--graph->n_input];
    } else {
        change_form(tensor);
        graph->input[index] = new_port(port->name, tensor);
    }
}

/* Operands must agree on their sizes, so one is changed wherever it is declared. */
static void change_size_throughout(void)
{
    int64_t before = 1 + (int64_t)below(6);
    int64_t after = any_size();
    for (size_t index = 0; index < graph->n_input; index++) {
        const Onnx__Type *type = graph->input[index]->type;
        const Onnx__Shape *shape = type && type->tensor_type ? type->tensor_type->shape : NULL;
        for (size_t axis = 0; shape && axis < shape->n_dim; axis++)
            if (shape->dim[axis]->dim_value == before)
                shape->dim[axis]->dim_value = after;
    }
}

static void change_type_throughout(void)
{
    int after = any_type();
    for (size_t index = 0; index < graph->n_input; index++) {
        const Onnx__Type *type = graph->input[index]->type;
        if (type && type->tensor_type && type->tensor_type->elem_type == FLOAT)
            type->tensor_type->elem_type = after;
    }
}

static void move_into_function(void)
{
    size_t index = below(graph->n_node);
    if (!graph->n_node || !model->n_opset_import)
        return;
    Onnx__Node *node = graph->node[index];
    Onnx__Function *function = NEW(function);
    Onnx__Node *call = graph->node[index] = NEW(node);
    call->op_type = function->name = new_name();
    call->domain = function->domain = "local";
    call->input = function->input = node->input;
    call->n_input = function->n_input = node->n_input;
    call->output = function->output = node->output;
    call->n_output = function->n_output = node->n_output;
    if (node->n_attribute) {
        Onnx__Attribute *reference = NEW(attribute);
        reference->name = reference->ref_attr_name = node->attribute[0]->name;
        APPEND(call, attribute, node->attribute[0]);
        APPEND(function, attribute, reference->name ? reference->name : "");
        node->attribute[0] = reference;
    }
    APPEND(function, node, node);
    APPEND(function, opset_import, model->opset_import[0]);
    APPEND(model, functions, function);
}

static void change_any_field(void)
{
    mutate_field(&model->base, any_word);
}

static const struct {
    void (*apply)(void);
    size_t weight;
} mutations[] = {
    {start_afresh, 4},           {add_node, 5},
    {change_opset, 2},           {change_attribute, 10},
    {change_listed_integer, 6},  {change_operand, 6},
    {change_element, 10},        {change_initializer, 4},
    {change_input, 7},           {change_size_throughout, 3},
    {change_type_throughout, 1}, {move_into_function, 1},
    {change_any_field, 7},
};

static void mutate_once(void)
{
    graph = model->graph;
    for (const Onnx__Node *node; !one_in(3) && (node = ANY(graph, node));) {
        const Onnx__Attribute *attribute = ANY(node, attribute);
        graph = attribute && attribute->g ? attribute->g : graph;
    }
    size_t chosen = 0;
    size_t total = 0;
    for (size_t index = 0; index < COUNT_OF(mutations); index++) {
        total += mutations[index].weight;
        if (below(total) < mutations[index].weight)
            chosen = index;
    }
    mutations[chosen].apply();
}

size_t mutate_onnx(blob input, size_t room, unsigned seed)
{
    dice_seed(seed);
    model = one_in(12) ? NULL : unpack_message(&onnx__model__descriptor, input);
    if (!model || !model->graph)
        return 0;
    do
        mutate_once();
    while (model->graph && one_in(3));
    if (protobuf_c_message_get_packed_size(&model->base) > room)
        return 0;
    return protobuf_c_message_pack(&model->base, input.data);
}
