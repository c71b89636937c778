/* Models that are malformed, unsupported or damaged, and external data in and out of bounds. */
#include "message.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define X input("x", FLOAT, SINGA_SHAPE(2))
#define Y output("y")

static void bad_names_are_errors(void)
{
    const singa_status format = SINGA_ERROR_FORMAT;
    CHECK_REFUSED(MODEL(X, node("y = Add x ghost"), Y), format, "\"ghost\" is read");
    CHECK_REFUSED(MODEL(X, node("z = Relu x"), Y), format, "\"y\" is read");
    CHECK_REFUSED(MODEL(X, node("y = Relu x"), node("y = Neg x"), Y), format, "the name \"y\"");
    CHECK_REFUSED(MODEL(X, X, node("y = Relu x"), Y), format, "the name \"x\"");
    CHECK_REFUSED(MODEL(X, node("x = Relu x"), output("x")), format, "the name \"x\"");
    blob w = weights("w", SINGA_SHAPE(2));
    CHECK_REFUSED(MODEL(X, w, w, node("y = Add x w"), Y), format, "the name \"w\"");
    CHECK_REFUSED(MODEL(X, node("y = Relu x")), format, "no output");
    blob alpha = real_attribute("alpha", 1);
    CHECK_REFUSED(MODEL(X, node_with("y = Elu x", JOIN(alpha, alpha)), Y), format, "alpha twice");
}

static blob choice(const char *line, blob branch)
{
    blob other = graph_attribute("else_branch", output("x"));
    return node_with(line, JOIN(graph_attribute("then_branch", branch), other));
}

static void cycles_are_errors(void)
{
    const singa_status format = SINGA_ERROR_FORMAT;
    CHECK_REFUSED(MODEL(X, node("y = Add x y"), Y), format, "cycle");
    CHECK_REFUSED(MODEL(X, node("a = Relu y"), node("y = Add x a"), Y), format, "cycle");
    CHECK_REFUSED(MODEL(X, node("y = Relu x"), node("a = Neg b"), node("b = Neg a"), Y), format,
                  "cycle");
    blob c = input("c", BOOL, SINGA_SCALAR_SHAPE);
    CHECK_REFUSED(MODEL(X, c, choice("y = If c", JOIN(node("z = Neg y"), output("z"))), Y), format,
                  "cycle");
}

static blob with_tensor(enum element type, singa_shape shape, blob data)
{
    return MODEL(bytes_field(5, JOIN(tensor_head("y", type, shape), data)), Y);
}

static void wrong_sizes_are_errors(void)
{
    const singa_status format = SINGA_ERROR_FORMAT;
    blob two = ARRAY(float, 1, 2);
    CHECK_REFUSED(with_tensor(FLOAT, SINGA_SHAPE(3), bytes_field(9, two)), format,
                  "\"y\": float32 [3] needs 12 bytes, but has 8");
    CHECK_REFUSED(with_tensor(FLOAT, SINGA_SHAPE(1), bytes_field(4, two)), format, "but has 2");
    CHECK_REFUSED(with_tensor(FLOAT, SINGA_SHAPE(1 << 20, 1 << 20), NOTHING), format, "but has 0");
    CHECK_REFUSED(with_tensor(FLOAT, SINGA_SHAPE(-2, -1), bytes_field(9, two)), format,
                  "impossible");
    CHECK_REFUSED(with_tensor(FLOAT, SINGA_SHAPE(INT64_C(1) << 62, 4), NOTHING), format,
                  "impossible");
    CHECK_REFUSED(
        with_tensor(FLOAT, SINGA_SHAPE(2), JOIN(bytes_field(4, two), bytes_field(9, two))), format,
        "both raw and typed");
    CHECK_REFUSED(with_tensor(UINT8, SINGA_SHAPE(1), number_field(5, 256)), format,
                  "256 is no uint8");
    CHECK_REFUSED(with_tensor(FLOAT, SINGA_SHAPE(0), bytes_field(3, two)), SINGA_ERROR_UNSUPPORTED,
                  "in segments");
}

/* An empty tensor may have vast axes, whose products with other sizes must not overflow. */
static void vast_empty_tensors_are_errors(void)
{
    const int64_t groups = INT64_C(1) << 40;
    enum { KERNEL = 1 << 15 };
    blob attributes = JOIN(integer_attribute("offset_group", groups),
                           integers_attribute("pads", SINGA_SHAPE(KERNEL - 1, KERNEL - 1, 0, 0)));
    CHECK_REFUSED(
        model_in_opset(19, JOIN(initializer("x", FLOAT, SINGA_SHAPE(0, groups, 1, 1), NOTHING),
                                initializer("w", FLOAT, SINGA_SHAPE(0, 0, KERNEL, KERNEL), NOTHING),
                                initializer("shifts", FLOAT, SINGA_SHAPE(0), NOTHING),
                                node_with("y = DeformConv x w shifts", attributes), Y)),
        SINGA_ERROR_ARGUMENT, "overflows");
}

static void typed_data_loads(void)
{
    const struct {
        enum element type;
        blob data;
        double second;
    } cases[] = {
        {FLOAT, bytes_field(4, ARRAY(float, 1, -2.5F)), -2.5},
        {INT64, JOIN(number_field(7, 1), number_field(7, -3)), -3},
        {UINT8, JOIN(number_field(5, 1), number_field(5, 255)), 255},
        {FLOAT16, JOIN(number_field(5, 0x3C00), number_field(5, 0xC000)), -2},
        {BOOL, bytes_field(9, BYTES("\x07\x00")), 0},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        singa_module *model =
            load(with_tensor(cases[index].type, SINGA_SHAPE(2), cases[index].data));
        CHECK_VALUES(singa_module_tensor(model, "y"), VALUES(1, cases[index].second), 0);
        singa_module_destroy(model);
    }
}

static void one_message_lists_all_that_is_unsupported(void)
{
    blob sparse = bytes_field(15, bytes_field(1, tensor_head("sparse", FLOAT, SINGA_SHAPE(0))));
    CHECK(!load(model_in_opset(
        1000, JOIN(X, input("words", STRING, SINGA_SHAPE(1)), sparse,
                   initializer("small", INT8, SINGA_SHAPE(1), BYTES("a")),
                   node("a = Blur x sparse"), node("b = Blur a"), node("c = com.example:Sharpen b"),
                   node_with("d = Relu c", real_attribute("slope", 1)),
                   node_with("e = DepthToSpace d", JOIN(integer_attribute("blocksize", 1),
                                                        text_attribute("mode", "RDC"))),
                   node_with("f = Cast e", integer_attribute("to", 14)),
                   node_with("g = Elu f", integer_attribute("alpha", 1)), node("h = Concat g"),
                   node("i = Add h"), node("y = Neg i i"), Y))));
    static const char *const parts[] = {
        "opset 1000",
        "the type string",
        "the type int8",
        "sparse initializers",
        "the op Blur; the op com.example.Sharpen",
        "Relu with the attribute slope",
        "DepthToSpace with mode = RDC",
        "Cast with to = complex64",
        "Elu with the wrong kind of value for alpha",
        "Concat with no axis",
        "Add with no input 1",
        "Neg with 2 inputs",
    };
    for (size_t index = 0; index < COUNT_OF(parts); index++)
        CHECK_CONTAINS(singa_scope_error(scope), parts[index]);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "not supported");
}

static blob rounded_up_average(int64_t dilation)
{
    blob attributes =
        JOIN(integers_attribute("kernel_shape", SINGA_SHAPE(2)),
             integers_attribute("strides", SINGA_SHAPE(2)),
             integers_attribute("dilations", SINGA_SHAPE(dilation)),
             integer_attribute("ceil_mode", 1), integer_attribute("count_include_pad", 1));
    return model_in_opset(19, JOIN(input("x", FLOAT, SINGA_SHAPE(1, 1, 3)),
                                   node_with("y = AveragePool x", attributes), Y));
}

static void an_average_with_an_unsettled_divisor_is_refused(void)
{
    CHECK_REFUSED(rounded_up_average(2), SINGA_ERROR_UNSUPPORTED, "AveragePool with dilations");
    singa_module *model = load(rounded_up_average(1));
    singa_tensor *x = FLOATS(SINGA_SHAPE(1, 1, 3), 1, 2, 8);
    CHECK_VALUES(singa_predict(scope, model, x), VALUES(1.5, 8), 0);
    singa_module_destroy(model);
}

static blob nested_graphs(int depth)
{
    blob graph = JOIN(node("y = Neg x"), Y);
    for (int level = 0; level < depth; level++)
        graph = JOIN(choice("y = If c", graph), Y);
    return MODEL(X, initializer("c", BOOL, SINGA_SCALAR_SHAPE, BYTES("\x01")), graph);
}

static void nesting_is_bounded(void)
{
    singa_module *model = load(nested_graphs(32));
    CHECK_VALUES(singa_predict(scope, model, FLOATS(SINGA_SHAPE(2), 1, 2)), VALUES(-1, -2), 0);
    singa_module_destroy(model);
    CHECK_REFUSED(nested_graphs(33), SINGA_ERROR_FORMAT, "more than 32 deep");

    /* Deep enough to overflow the stack of a parser that only recurses. Lengths take four bytes. */
    enum { LEVELS = 300000, HEAD = 5 };
    static const uint8_t fields[] = {6, 1, 5}; /* an attribute's graph, its node, its attribute */
    uint8_t *data = malloc((size_t)LEVELS * HEAD);
    for (size_t level = 0; level < LEVELS; level++) {
        size_t length = (LEVELS - 1 - level) * HEAD;
        data[level * HEAD] = (level ? fields[level % 3] : 7) << 3 | 2;
        for (int part = 0; part < 4; part++)
            data[level * HEAD + 1 + part] = (length >> 7 * part & 0x7F) | (part < 3 ? 0x80 : 0);
    }
    CHECK_REFUSED(JOIN(number_field(1, 8), (blob){data, (size_t)LEVELS * HEAD}), SINGA_ERROR_FORMAT,
                  "more than 32 deep");
    free(data);

    blob endless = function("F", bytes_field(7, node_message("b = local:F a", NOTHING)));
    CHECK_REFUSED(JOIN(MODEL(X, node("y = local:F x"), Y), endless), SINGA_ERROR_FORMAT,
                  "more than 32 deep");
}

/* Each of 30 functions calls the next twice. */
static void expansion_is_bounded(void)
{
    if (tap_is_quick()) {
        tap_skip("it makes a million nodes");
        return;
    }
    blob model = MODEL(X, node("y = local:F0 x"), Y);
    for (int level = 0; level < 30; level++) {
        char name[16];
        char lines[2][32];
        snprintf(name, sizeof name, "F%d", level);
        snprintf(lines[0], sizeof lines[0], "h = local:F%d a", level + 1);
        snprintf(lines[1], sizeof lines[1], "b = local:F%d h", level + 1);
        model = JOIN(model, function(name, JOIN(bytes_field(7, node_message(lines[0], NOTHING)),
                                                bytes_field(7, node_message(lines[1], NOTHING)))));
    }
    model = JOIN(model, function("F30", bytes_field(7, node_message("b = Neg a", NOTHING))));
    CHECK_REFUSED(model, SINGA_ERROR_UNSUPPORTED, "more than 1048576 nodes");
}

static void every_truncation_is_an_error(void)
{
    blob model = classifier();
    for (size_t size = 1; size < model.size; size++) {
        uint8_t *exact = memcpy(malloc(size), model.data, size);
        CHECK_THAT(!load((blob){exact, size}), "%zu bytes load", size);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "the model in memory");
        free(exact);
    }
}

/* Loads and runs, or says why not; the fixture sees that nothing leaks. */
static void changed_bytes_do_no_harm(void)
{
    blob body = JOIN(input("i", INT64, SINGA_SCALAR_SHAPE), input("go", BOOL, SINGA_SCALAR_SHAPE),
                     input("v", FLOAT, SINGA_SHAPE(2)), node("u = local:F v"), node("t = Mul u w"),
                     output("go"), output("t"), output("u"));
    blob model = JOIN(MODEL(X, weights("w", SINGA_SHAPE(2)), integers("zero", SINGA_SHAPE(0)),
                            node("s = Shape x"), node("n = Gather s zero"),
                            node_with("l all = Loop n - x", graph_attribute("body", body)),
                            node("y = MatMul all l"), Y),
                      function("F", bytes_field(7, node_message("b = Tanh a", NOTHING))));
    singa_tensor *x = FLOATS(SINGA_SHAPE(2), 1, 2);
    int survivors = 0;
    int trials = tap_is_quick() ? 600 : 4000;
    for (int trial = 0; trial < trials; trial++) {
        size_t position = tap_random_between(0, (int64_t)model.size - 1);
        uint8_t change = trial % 2 ? 1 << trial / 2 % 8 : (uint8_t)tap_random_between(1, 255);
        model.data[position] ^= change;
        singa_module *module = load(model);
        singa_predict(scope, module, x);
        survivors += singa_sync(scope) == SINGA_OK;
        CHECK(singa_scope_status(scope) == SINGA_OK || strlen(singa_scope_error(scope)) > 10);
        singa_scope_clear_error(scope);
        singa_module_destroy(module);
        model.data[position] ^= change;
    }
    CHECK(survivors > 0 && survivors < trials / 2);
}

/* ---- External data ---- */

static blob entry(const char *key, const char *value)
{
    return bytes_field(13, JOIN(text_field(1, key), text_field(2, value)));
}

static blob external_model(const char *location, blob more)
{
    return with_tensor(FLOAT, SINGA_SHAPE(2),
                       JOIN(entry("location", location), more, number_field(14, 1)));
}

static singa_module *load_external(const char *location, blob more)
{
    return singa_load_model(scope, write_file("home/model", external_model(location, more)), NULL);
}

static void external_data_stays_in_the_folder(void)
{
    blob data = ARRAY(float, 1, 2, 3);
    char absolute[PATH_MAX];
    CHECK(mkdir("home", 0700) == 0 && mkdir("home/deep", 0700) == 0 && mkdir("home2", 0700) == 0);
    write_file("home/deep/data", data);
    CHECK(realpath(write_file("home2/data", data), absolute));
    CHECK(symlink("deep/data", "home/near") == 0 && symlink("../home2/data", "home/far") == 0 &&
          symlink("../home2", "home/door") == 0 && mkfifo("home/pipe", 0600) == 0);

    const char *const inside[] = {"deep/data", "./deep//data", "near"};
    for (size_t index = 0; index < COUNT_OF(inside); index++) {
        singa_module *model =
            load_external(inside[index], JOIN(entry("offset", "4"), entry("length", "8")));
        CHECK_VALUES(singa_module_tensor(model, "y"), VALUES(2, 3), 0);
        singa_module_destroy(model);
    }
    const char *const outside[] = {"../home2/data", "deep/../../home2/data", absolute, "far",
                                   "door/data"};
    for (size_t index = 0; index < COUNT_OF(outside); index++) {
        CHECK(!load_external(outside[index], NOTHING));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "outside the model's folder");
    }
    const struct {
        const char *location;
        blob more;
        singa_status status;
        const char *part;
    } faults[] = {
        {"near", entry("offset", "8"), SINGA_ERROR_FORMAT, "but it has 12"},
        {"near", entry("offset", "18446744073709551615"), SINGA_ERROR_FORMAT, "but it has 12"},
        {"near", entry("offset", "-4"), SINGA_ERROR_FORMAT, "no count of bytes"},
        {"near", entry("length", "12"), SINGA_ERROR_FORMAT, "8 bytes are needed"},
        {"", NOTHING, SINGA_ERROR_FORMAT, "no location"},
        {"lost", NOTHING, SINGA_ERROR_IO, "\"lost\": No such file"},
        {"pipe", NOTHING, SINGA_ERROR_IO, "not a regular file"},
    };
    for (size_t index = 0; index < COUNT_OF(faults); index++) {
        CHECK(!load_external(faults[index].location, faults[index].more));
        CHECK_FAILS(scope, faults[index].status, faults[index].part);
    }
    CHECK_REFUSED(external_model("home2/data", NOTHING), SINGA_ERROR_ARGUMENT, "from a file");
}

void test_damage(void)
{
    TEST(bad_names_are_errors);
    TEST(cycles_are_errors);
    TEST(wrong_sizes_are_errors);
    TEST(vast_empty_tensors_are_errors);
    TEST(typed_data_loads);
    TEST(one_message_lists_all_that_is_unsupported);
    TEST(an_average_with_an_unsettled_divisor_is_refused);
    TEST(nesting_is_bounded);
    TEST(expansion_is_bounded);
    TEST(every_truncation_is_an_error);
    TEST(changed_bytes_do_no_harm);
    TEST(external_data_stays_in_the_folder);
}
