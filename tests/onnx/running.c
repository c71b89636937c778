/* Running imported models: ports, plans, folding, functions and control flow. */
#include "message.h"

#include <stdio.h>
#include <string.h>

#define X input("x", FLOAT, SINGA_SHAPE(-1))
#define Y output("y")
#define PAIR(first, second) FLOATS(SINGA_SHAPE(2), first, second)

static void check_result(blob file, singa_tensor *x, const struct values *expected)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    for (int for_inference = 0; for_inference < 2; for_inference++) {
        options.for_inference = for_inference;
        singa_module *model = singa_load_model_memory(scope, file.data, file.size, &options);
        CHECK_VALUES(singa_predict(scope, model, x), expected, 1e-6);
        singa_module_destroy(model);
    }
}

static void nodes_may_come_in_any_order(void)
{
    blob file = MODEL(X, node("y = Sub a b"), node("b = Neg a"), node("a = Add x x"), Y);
    check_result(file, PAIR(1, 2), VALUES(4, 8));
}

static void a_model_has_ports(void)
{
    singa_module *model = load(
        MODEL(X, input("k", INT64, SINGA_SHAPE(1)), input("w", FLOAT, SINGA_SHAPE(1)),
              initializer("w", FLOAT, SINGA_SHAPE(1), ARRAY(float, 10)), node("y = Gather x k"),
              node("z = Mul x w"), Y, output_of("z", FLOAT, SINGA_SHAPE(-1)), output("w")));
    if (!CHECK_OK(scope))
        return;
    const singa_port *k = singa_module_input(model, 1);
    CHECK(strcmp(k->name, "k") == 0 && k->dtype == SINGA_INT64 && k->shape.sizes[0] == 1);
    CHECK(!singa_module_input(model, 2) && !singa_module_output(model, 3));
    CHECK_EQUAL(singa_module_output(model, 0)->shape.rank, -1);
    CHECK_EQUAL(singa_module_output(model, 1)->shape.sizes[0], -1);

    singa_tensor *inputs[] = {PAIR(3, 4), singa_full(scope, SINGA_INT64, SINGA_SHAPE(1), 1)};
    singa_tensor *outputs[4];
    for (int run = 0; run < 2; run++) {
        singa_forward_all(scope, model, inputs, 2, outputs, 3, SINGA_EVALUATION);
        CHECK_VALUES(outputs[0], VALUES(4), 0);
        CHECK_VALUES(outputs[1], VALUES(30, 40), 0);
        singa_assign(scope, outputs[2], singa_scalar(scope, 0));
    }
    CHECK(!singa_predict(scope, model, inputs[0]));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "takes 2 inputs (x, k), not 1");
    singa_forward_all(scope, model, inputs, 2, outputs, 4, SINGA_EVALUATION);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "cannot give 4 outputs");
    inputs[1] = inputs[0];
    singa_forward_all(scope, model, inputs, 2, outputs, 1, SINGA_EVALUATION);
    CHECK(!outputs[0]);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"k\" must be int64, not float32");
    singa_module_destroy(model);
}

static void our_own_models_have_ports_too(void)
{
    singa_module *model = singa_zoo_model(scope, "lstm", SINGA_SHAPE(5), 7, NULL);
    const singa_port *port = singa_module_input(model, 0);
    if (!CHECK_OK(scope))
        return;
    CHECK_EQUAL(port->dtype, SINGA_INT64);
    CHECK_CONTAINS(singa_format_shape(port->shape).text, "[-1, 5]");
    CHECK(!singa_module_input(model, 1) && !singa_module_output(model, 1));
    singa_tensor *x = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(2, 5));
    singa_tensor *y;
    singa_forward_all(scope, model, &x, 1, &y, 1, SINGA_EVALUATION);
    CHECK(same_bits(y, singa_predict(scope, model, x)));
    singa_module_destroy(model);
}

static void a_wrong_input_is_named(void)
{
    singa_module *model = load(MODEL(input("x", FLOAT, SINGA_SHAPE(1, 2)), node("y = Neg x"), Y));
    singa_predict(scope, model, random_tensor(SINGA_SHAPE(4, 2)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "fixed batch size: its input \"x\" must be [1, 2]");
    singa_predict(scope, model, random_tensor(SINGA_SHAPE(1, 3)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must be [1, 2], not [1, 3]");
    singa_tensor *pixels = singa_full(scope, SINGA_UINT8, SINGA_SHAPE(1, 2), 51);
    CHECK_VALUES(singa_predict(scope, model, pixels), VALUES(-0.2, -0.2), 1e-6);
    singa_module_destroy(model);

    model = load(MODEL(X, weights("w", SINGA_SHAPE(3)), node("y = Add x w"), Y));
    singa_predict(scope, model, PAIR(1, 2));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "node \"y\" (Add)");
    singa_module_destroy(model);
}

/* The classifier, written on the public ops. */
static singa_tensor *classify(const singa_module *model, singa_tensor *x)
{
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.same = true;
    x = singa_conv2d(scope, x, singa_module_tensor(model, "onnx::Conv_7"), NULL, &options);
    x = singa_flatten(scope, singa_mul(scope, singa_relu(scope, x), singa_scalar(scope, 0.25)), 1);
    return singa_linear(scope, x, singa_module_tensor(model, "fc.weight"),
                        singa_module_tensor(model, "fc.bias"));
}

static void shape_arithmetic_records_for_any_batch(void)
{
    singa_module *model = load(classifier());
    for (int64_t batch = 1; batch <= 7; batch += 3) {
        singa_shape shape = SINGA_SHAPE(batch, 1, SIDE, SIDE);
        singa_tensor *x = singa_empty(scope, SINGA_FLOAT32, shape);
        singa_recording_begin(scope);
        singa_tensor *y = singa_retain(singa_predict(scope, model, x));
        singa_plan *plan = singa_recording_end(scope, NULL);
        for (int replay = 0; replay < 2; replay++) {
            singa_assign(scope, x, random_tensor(shape));
            singa_replay(scope, plan);
            struct values expected = values_of(classify(model, x));
            CHECK_VALUES(y, &expected, 1e-5);
        }
        singa_release(y);
        singa_plan_destroy(plan);
    }
    singa_module_destroy(model);
}

static void constants_fold_once_and_follow_new_weights(void)
{
    singa_module *model =
        load(MODEL(X, initializer("bound", FLOAT, SINGA_SHAPE(2), ARRAY(float, 4, 9)),
                   node("root = Sqrt bound"), node("square = Mul root root"),
                   node("cube = Mul square root"), node("y = Div x cube"), Y));
    singa_tensor *x = PAIR(8, 54);
    singa_recording_begin(scope);
    singa_predict(scope, model, x);
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_RECORDED_KERNELS), 1);
    singa_plan_destroy(plan);
    CHECK_VALUES(singa_predict(scope, model, x), VALUES(1, 2), 1e-6);

    singa_save_npz(scope, "bound.npz", &(singa_named_tensor){"bound", PAIR(1, 1)}, 1);
    singa_load_weights(scope, "bound.npz", model, NULL);
    CHECK_VALUES(singa_predict(scope, model, x), VALUES(8, 54), 1e-6);
    singa_module_destroy(model);
}

static void a_value_dies_after_its_last_read(void)
{
    enum { LENGTH = 40, COUNT = 1 << 16 };
    blob graph = JOIN(input("v0", FLOAT, SINGA_SHAPE(-1)), output("v40"));
    for (int index = 0; index < LENGTH; index++) {
        char line[32];
        snprintf(line, sizeof line, "v%d = Neg v%d", index + 1, index);
        graph = JOIN(graph, node(line));
    }
    singa_module *model = load(MODEL(graph));
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(COUNT));
    singa_scope_trim(scope);
    singa_predict(scope, model, x);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_PEAK) < (int64_t)sizeof(float) * 5 * COUNT);
    singa_module_destroy(model);
}

static void functions_take_attributes_from_their_callers(void)
{
    /* A node's attribute, as a function's default: only the field's number differs. */
    blob half = real_attribute("slope", 0.5F);
    half.data[0] = 11 << 3 | 2;
    blob leaky = node_message("b = LeakyRelu a", reference_attribute("alpha", "slope"));
    blob call = node_message("b = local:Inner a", reference_attribute("slope", "steepness"));
    blob functions =
        JOIN(function("Inner", JOIN(bytes_field(7, leaky), half)),
             function("Outer", JOIN(bytes_field(7, call), text_field(6, "steepness"))));
    blob given = node_with("a = local:Outer x", real_attribute("steepness", 3));
    check_result(JOIN(MODEL(X, given, node("y = local:Outer a"), Y), functions), PAIR(-2, 2),
                 VALUES(-3, 2));

    blob unknown = node_with("y = local:Outer x", real_attribute("slope", 3));
    CHECK_REFUSED(JOIN(MODEL(X, unknown, Y), functions), SINGA_ERROR_UNSUPPORTED,
                  "Outer with the attribute slope");
    blob prying = function("F", bytes_field(7, node_message("b = Add a x", NOTHING)));
    CHECK_REFUSED(JOIN(MODEL(X, node("y = local:F x"), Y), prying), SINGA_ERROR_FORMAT,
                  "function F: \"x\" is read");
}

static blob loop_inputs(void)
{
    return JOIN(input("i", INT64, SINGA_SCALAR_SHAPE), input("go", BOOL, SINGA_SCALAR_SHAPE),
                input("p", FLOAT, SINGA_SHAPE(1)), input("q", FLOAT, SINGA_SHAPE(1)));
}

/* Fibonacci's numbers while they are under 10, where one carried value takes the other's place. */
static void a_loop_ends_on_its_data(void)
{
    blob body =
        JOIN(loop_inputs(), node("sum = Add p q"), node("more = Less sum limit"), output("more"),
             output("q"), output("sum"), output_of("p", FLOAT, SINGA_SHAPE(1)));
    blob file = MODEL(X, initializer("limit", FLOAT, SINGA_SHAPE(1), ARRAY(float, 10)),
                      node("start = Less x limit"),
                      node_with("- - y = Loop - start x x", graph_attribute("body", body)), Y);
    check_result(file, FLOATS(SINGA_SHAPE(1), 1), VALUES(1, 1, 2, 3, 5));
    singa_module *model = load(file);
    singa_tensor *none = singa_predict(scope, model, FLOATS(SINGA_SHAPE(1), 20));
    CHECK_CONTAINS(singa_format_shape(singa_tensor_shape(none)).text, "[0, 1]");
    singa_module_destroy(model);
}

static void a_scan_goes_along_any_axis_either_way(void)
{
    blob body = JOIN(input("total", FLOAT, SINGA_SHAPE(2)), input("column", FLOAT, SINGA_SHAPE(2)),
                     node("sum = Add total column"), output("sum"), output("sum"));
    blob attributes = JOIN(graph_attribute("body", body), integer_attribute("num_scan_inputs", 1),
                           integers_attribute("scan_input_axes", SINGA_SHAPE(-1)),
                           integers_attribute("scan_input_directions", SINGA_SHAPE(1)),
                           integers_attribute("scan_output_axes", SINGA_SHAPE(1)),
                           integers_attribute("scan_output_directions", SINGA_SHAPE(1)));
    blob file = MODEL(input("x", FLOAT, SINGA_SHAPE(2, 3)),
                      initializer("zero", FLOAT, SINGA_SHAPE(2), ARRAY(float, 0, 0)),
                      node_with("- y = Scan zero x", attributes), Y);
    check_result(file, FLOATS(SINGA_SHAPE(2, 3), 1, 2, 3, 4, 5, 6), VALUES(6, 5, 3, 15, 11, 6));
}

/* The branch that is not taken squeezes an axis that does not exist. */
static void a_choice_by_shape_records(void)
{
    blob branches =
        JOIN(graph_attribute("then_branch", JOIN(node("t = Neg x"), output("t"))),
             graph_attribute("else_branch", JOIN(node("e = Squeeze two two"), output("e"))));
    singa_module *model = load(MODEL(X, integers("two", SINGA_SHAPE(2)), node("n = Shape x"),
                                     node("c = Equal n two"), node_with("y = If c", branches), Y));
    singa_tensor *x = PAIR(1, 2);
    singa_recording_begin(scope);
    singa_tensor *y = singa_retain(singa_predict(scope, model, x));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_VALUES(y, VALUES(-1, -2), 0);
    singa_predict(scope, model, FLOATS(SINGA_SHAPE(1), 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "(If): node \"e\" (Squeeze)");
    singa_release(y);
    singa_plan_destroy(plan);
    singa_module_destroy(model);
}

void test_running(void)
{
    TEST(nodes_may_come_in_any_order);
    TEST(a_model_has_ports);
    TEST(our_own_models_have_ports_too);
    TEST(a_wrong_input_is_named);
    TEST(shape_arithmetic_records_for_any_batch);
    TEST(constants_fold_once_and_follow_new_weights);
    TEST(a_value_dies_after_its_last_read);
    TEST(functions_take_attributes_from_their_callers);
    TEST(a_loop_ends_on_its_data);
    TEST(a_scan_goes_along_any_axis_either_way);
    TEST(a_choice_by_shape_records);
}
