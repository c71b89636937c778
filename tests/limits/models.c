/* Past the limits of described nets and of ONNX models. */
#include "../onnx/message.h"
#include "capped.h"

#include <stdio.h>

#define CONTAINER "{\"type\": \"sequential\", \"layers\": ["
#define LEAF "{\"type\": \"relu\"}"

/* ---- Described nets ---- */

static void load_net(blob description)
{
    singa_load_net(scope, write_file("net.json", description), NULL);
}

static void bytes_of_a_description(void)
{
    load_net(JOIN(repeated(BYTES("        "), 1 << 20), BYTES(LEAF)));
}

static const char *text_of_mebibytes(size_t count)
{
    return (const char *)JOIN(repeated(BYTES("abcdefgh"), count << 17), BYTES("z\0")).data;
}

static void set_info(singa_module_info info)
{
    singa_module *net = singa_relu_layer(scope);
    singa_module_set_info(scope, net, &info);
    singa_module_destroy(net);
}

static void bytes_of_class_names(void)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    const char *name = text_of_mebibytes(8);
    info.class_names = &name;
    info.class_count = 1;
    set_info(info);
}

static void bytes_of_a_preparation(void)
{
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.preparation = text_of_mebibytes(32);
    set_info(info);
}

static void nesting_of_layers(void)
{
    load_net(JOIN(repeated(BYTES(CONTAINER), 33), BYTES(LEAF), repeated(BYTES("]}"), 33)));
}

static void the_count_of_layers(void)
{
    load_net(JOIN(BYTES(CONTAINER), repeated(BYTES(LEAF ","), 10000), BYTES(LEAF "]}")));
}

static blob named(size_t length, blob rest)
{
    return JOIN(BYTES("{\"name\": \""), repeated(BYTES("n"), length), BYTES("\", "), rest);
}

static void the_name_of_a_layer(void)
{
    load_net(JOIN(BYTES(CONTAINER), named(64, BYTES("\"type\": \"relu\"}")), BYTES("]}")));
}

static void the_full_name_of_a_tensor(void)
{
    blob level = named(63, BYTES("\"type\": \"sequential\", \"layers\": ["));
    load_net(JOIN(BYTES(CONTAINER), repeated(level, 4),
                  BYTES("{\"type\": \"linear\", \"inputs\": 1, \"outputs\": 1}"),
                  repeated(BYTES("]}"), 5)));
}

static void values_of_a_net(void)
{
    load_net(BYTES("{\"type\": \"linear\", \"inputs\": 262144, \"outputs\": 262145}"));
}

static void features_of_a_layer(void)
{
    load_net(BYTES("{\"type\": \"linear\", \"inputs\": 2147483648, \"outputs\": 1}"));
}

static void the_window_of_a_layer(void)
{
    load_net(BYTES("{\"type\": \"conv2d\", \"inputs\": 1, \"outputs\": 1, \"kernel\": 65537}"));
}

static void the_depth_of_a_recurrent_layer(void)
{
    singa_rnn_options options = SINGA_RNN_DEFAULTS;
    options.depth = 65;
    singa_rnn_layer(scope, SINGA_CELL_GRU, 1, 1, &options);
}

/* Tracing must get past the two layers with windows at no cost, to refuse the last. */
static void a_net_that_stretches_its_input(void)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = SINGA_SHAPE(2, 1);
    singa_module_parse(scope,
                       CONTAINER "{\"type\": \"resize\", \"size\": 2147483647},"
                                 "{\"type\": \"max_pool1d\", \"stride\": 1},"
                                 "{\"type\": \"separable_conv1d\", \"outputs\": 1, \"kernel\": 1},"
                                 "{\"type\": \"resize\", \"size\": [1, 1]}]}",
                       &options);
}

/* ---- ONNX ---- */

static blob graph_of(blob nodes)
{
    return MODEL(input("x", FLOAT, SINGA_SHAPE(2)), nodes, output("y"));
}

static void bytes_of_an_onnx_file(void)
{
    blob start = graph_of(node("y = Neg x"));
    singa_load_model(scope, write_holed_file("net.onnx", start, INT64_C(2) << 30), NULL);
}

static void parts_of_an_onnx_file(void)
{
    blob empty_nodes = repeated(bytes_field(1, NOTHING), 4);
    load(graph_of(repeated(empty_nodes, 2 << 20)));
}

static void nesting_of_subgraphs(void)
{
    blob branch = JOIN(node("y = Neg x"), output("y"));
    blob nodes = node("y = Neg x");
    for (int level = 0; level < 33; level++)
        nodes = node_with("y = If c", JOIN(graph_attribute("then_branch", JOIN(nodes, output("y"))),
                                           graph_attribute("else_branch", branch)));
    load(graph_of(JOIN(initializer("c", BOOL, SINGA_SCALAR_SHAPE, BYTES("\x01")), nodes)));
}

static blob function_node(const char *line)
{
    return bytes_field(7, node_message(line, NOTHING));
}

static void a_function_that_calls_itself(void)
{
    load(JOIN(graph_of(node("y = local:F x")), function("F", function_node("b = local:F a"))));
}

/* Each of 30 functions calls the next twice. */
static void nodes_once_functions_are_expanded(void)
{
    blob model =
        JOIN(graph_of(node("y = local:F0 x")), function("F30", function_node("b = Neg a")));
    for (int level = 0; level < 30; level++) {
        char name[16];
        char first[32];
        char second[32];
        snprintf(name, sizeof name, "F%d", level);
        snprintf(first, sizeof first, "h = local:F%d a", level + 1);
        snprintf(second, sizeof second, "b = local:F%d h", level + 1);
        model = JOIN(model, function(name, JOIN(function_node(first), function_node(second))));
    }
    load(model);
}

static void attributes_of_a_node(void)
{
    load(graph_of(node_with("y = Neg x", repeated(integer_attribute("a", 1), 257))));
}

void test_model_limits(void)
{
    REFUSES(bytes_of_a_description, "over 8388608 bytes");
    REFUSES(bytes_of_class_names, "class names are over the 8388608 bytes");
    REFUSES(bytes_of_a_preparation, "preparation is over the 33554432 bytes");
    REFUSES(nesting_of_layers, "32 deep");
    REFUSES(the_count_of_layers, "more than 10000");
    REFUSES(the_name_of_a_layer, "1 to 63 letters");
    REFUSES(the_full_name_of_a_tensor, "over 255 bytes");
    REFUSES(values_of_a_net, "at most 68719476736 values");
    REFUSES(features_of_a_layer, "from 1 to 2147483647");
    REFUSES(the_window_of_a_layer, "from 1 to 65536");
    REFUSES(the_depth_of_a_recurrent_layer, "from 1 to 64");
    REFUSES(a_net_that_stretches_its_input, "layer 3 (resize)");

    REFUSES(bytes_of_an_onnx_file, "less than 2 GiB");
    REFUSES(parts_of_an_onnx_file, "more than 8388608 parts");
    REFUSES(nesting_of_subgraphs, "more than 32 deep");
    REFUSES(a_function_that_calls_itself, "more than 32 deep");
    REFUSES_LARGE(nodes_once_functions_are_expanded, "more than 1048576 nodes");
    REFUSES(attributes_of_a_node, "more than 256 attributes");
}
