/* The corners of the elementwise, reducing and arranging ops that ONNX's own suite leaves out. */
#include "message.h"

/* The input x is 0, 1, ..., 5 in two rows, and the output is y. */
#define GRAPH(...) JOIN(input("x", FLOAT, SINGA_SHAPE(2, 3)), __VA_ARGS__, output("y"))
#define LIST(name, ...) integers(name, SINGA_SHAPE(__VA_ARGS__))
#define SCALAR(name, value) initializer(name, INT64, SINGA_SCALAR_SHAPE, ARRAY(int64_t, value))
#define AXIS(axis) integer_attribute("axis", axis)

enum { RECENT_OPSET = 21 };

static singa_tensor *result_in_opset(int opset, blob graph)
{
    singa_module *model = load(model_in_opset(opset, graph));
    singa_tensor *y = singa_predict(scope, model, FLOATS(SINGA_SHAPE(2, 3), 0, 1, 2, 3, 4, 5));
    singa_sync(scope);
    singa_module_destroy(model);
    return y;
}

#define RESULT(...) result_in_opset(RECENT_OPSET, GRAPH(__VA_ARGS__))
#define CHECK_INVALID(part, ...)                                                                   \
    (RESULT(__VA_ARGS__), CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, part))

static void check_integer(singa_tensor *y, int64_t expected)
{
    int64_t value = 0;
    singa_read(scope, y, &value, sizeof value);
    CHECK_OK(scope);
    CHECK_EQUAL(value, expected);
}

static void integers_are_exact(void)
{
    blob operands = JOIN(LIST("a", -7, 7, -7, 6), LIST("b", 2, -2, -2, 3));
    CHECK_VALUES(RESULT(operands, node("y = Div a b")), VALUES(-3, -3, 3, 2), 0);
    CHECK_VALUES(RESULT(operands, node("y = Mod a b")), VALUES(1, -1, -1, 0), 0);
    CHECK_VALUES(RESULT(operands, node("y = BitwiseAnd a b")), VALUES(0, 6, -8, 2), 0);
    CHECK_VALUES(RESULT(LIST("a", -3, -4), node("y = ReduceMean a")), VALUES(-3), 0);

    /* No double holds these. */
    check_integer(RESULT(LIST("a", INT64_MAX - 2), LIST("b", -1), node("y = Div a b")),
                  2 - INT64_MAX);
    check_integer(RESULT(SCALAR("a", INT64_MAX - 2), SCALAR("b", INT64_MAX), SCALAR("c", 2),
                         node("y = Range a b c")),
                  INT64_MAX - 2);
    check_integer(RESULT(LIST("a", 3), LIST("b", 39), node("y = Pow a b")), 4052555153018976267);
}

static void early_opsets_mean_what_they_did(void)
{
    blob column = initializer("c", FLOAT, SINGA_SHAPE(2), ARRAY(float, 10, 20));
    blob by_rows = node_with("y = Add x c", JOIN(integer_attribute("broadcast", 1), AXIS(0)));
    CHECK_VALUES(result_in_opset(6, GRAPH(column, by_rows)), VALUES(10, 11, 12, 23, 24, 25), 0);
    CHECK_REFUSED(model_in_opset(7, GRAPH(column, by_rows)), SINGA_ERROR_UNSUPPORTED, "broadcast");

    blob one_hot = GRAPH(LIST("a", -1), SCALAR("n", 2), LIST("v", 0, 1), node("y = OneHot a n v"));
    CHECK_VALUES(result_in_opset(9, one_hot), VALUES(0, 0), 0);
    CHECK_VALUES(result_in_opset(11, one_hot), VALUES(0, 1), 0);
}

static void slices_and_pads_reach_past_the_ends(void)
{
    blob backwards = JOIN(LIST("start", INT64_MAX), LIST("stop", INT64_MIN), LIST("axes", -1),
                          node("y = Slice x start stop axes step"));
    CHECK_VALUES(RESULT(backwards, LIST("step", -2)), VALUES(2, 0, 5, 3), 0);
    CHECK_VALUES(RESULT(backwards, LIST("step", INT64_MIN)), VALUES(2, 5), 0);
    blob wrap = node_with("y = Pad x pads", text_attribute("mode", "wrap"));
    CHECK_VALUES(RESULT(LIST("pads", -1, 4, 0, -1), wrap), VALUES(3, 4, 3, 4, 3, 4), 0);
    CHECK_VALUES(RESULT(LIST("pads", -1, -4, 0, 2), node("y = Pad x pads")), VALUES(0), 0);
}

static void bad_shapes_and_axes_are_named(void)
{
    CHECK_INVALID("no axis 2", node_with("y = Concat x x", AXIS(2)));
    CHECK_INVALID("no axis", node_with("y = Flatten x", AXIS(INT64_C(1) << 32)));
    CHECK_INVALID("listed twice", LIST("a", 1, -1), node("y = ReduceSum x a"));
    CHECK_INVALID("has not the size 1", LIST("a", 0), node("y = Squeeze x a"));
    CHECK_INVALID("more than 12 axes", LIST("a", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
                  node("y = Unsqueeze x a"));
    CHECK_INVALID("copies axis 2", LIST("a", 2, 3, 0), node("y = Reshape x a"));
    CHECK_INVALID("overflows", LIST("a", INT64_MAX, 2, 3), node("y = Expand x a"));
    CHECK_INVALID("1 repeats", LIST("a", 2), node("y = Tile x a"));
    CHECK_INVALID("3 sizes for 2 outputs", LIST("a", 1, 1, 0), node("y z = Split x a"));
    CHECK_INVALID("differ in number", LIST("a", 0), LIST("b", 1, 1), node("y = Slice x a b"));
    CHECK_INVALID("2 pads for 2 axes", LIST("a", 1, 1), node("y = Pad x a"));
    CHECK_INVALID("out of range", LIST("a", INT64_MAX, 0, 1, 0), node("y = Pad x a"));
    CHECK_INVALID("crops more", LIST("a", -2, 0, -1, 0), node("y = Pad x a"));
    CHECK_INVALID("step is 0", SCALAR("a", 0), node("y = Range a a a"));
    CHECK_INVALID("square matrices", node("y = Det x"));
    CHECK_INVALID("the updates are", LIST("a", 0), node("y = ScatterND x a x"));
}

static void a_position_outside_its_axis_is_an_error(void)
{
    static const char outside[] = "past the end of its axis";
    CHECK_INVALID("index 2 is outside", SCALAR("a", 2), node("y = Gather x a"));
    CHECK_INVALID(outside, LIST("a", 0, -3), node("y = Gather x a"));
    /* In a row, it would be a position of x. */
    CHECK_INVALID(outside, LIST("a", 0, 3), node("y = GatherND x a"));
    CHECK_INVALID(outside, LIST("a", 1, 3, 1), node("y = ReverseSequence x a"));
    CHECK_INVALID(outside, LIST("a", 1, -1, 1), node("y = ReverseSequence x a"));
    CHECK_INVALID("outside a sequence of 1", SCALAR("a", -2), node("s = SequenceConstruct x"),
                  node("y = SequenceAt s a"));
}

void test_tensor_ops(void)
{
    TEST(integers_are_exact);
    TEST(early_opsets_mean_what_they_did);
    TEST(slices_and_pads_reach_past_the_ends);
    TEST(bad_shapes_and_axes_are_named);
    TEST(a_position_outside_its_axis_is_an_error);
}
