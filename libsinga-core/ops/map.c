/* MAP: one function with PyTorch's broadcasting and dtype promotion, lowered to a program. */
#include "ops/op.h"
#include "ops/program.h"

#include <math.h>

/* An operand's dtype counts against one of a higher rank only if it is of a higher category. */
enum operand_rank { LITERAL, SCALAR_TENSOR, TENSOR };
enum category { BOOLEAN, INTEGER, FLOATING };

static enum category category_of(singa_dtype dtype)
{
    if (dtype == SINGA_BOOL)
        return BOOLEAN;
    return singa_dtype_is_float(dtype) ? FLOATING : INTEGER;
}

static singa_dtype wider_of(singa_dtype a, singa_dtype b)
{
    if (a != b && singa_dtype_size(a) == singa_dtype_size(b))
        return SINGA_FLOAT32; /* neither 16-bit float holds the other */
    return singa_dtype_size(a) > singa_dtype_size(b) ? a : b;
}

static bool is_literal(const singa_tensor *tensor)
{
    return tensor && tensor->view.storage->is_literal;
}

static singa_dtype literal_dtype(double value)
{
    return value == trunc(value) && fabs(value) < 0x1p63 ? SINGA_INT64 : SINGA_FLOAT32;
}

singa_dtype promote_dtypes(singa_tensor *const *operands, size_t count)
{
    singa_dtype result = SINGA_BOOL;
    enum operand_rank result_rank = LITERAL;
    bool only_literals = true;
    for (size_t index = 0; index < count; index++) {
        const singa_tensor *operand = operands[index];
        enum operand_rank rank = rank_of(operand) ? TENSOR : SCALAR_TENSOR;
        singa_dtype dtype = dtype_of(operand);
        if (is_literal(operand)) {
            rank = LITERAL;
            dtype = literal_dtype(operand->view.storage->literal);
        }
        only_literals = only_literals && rank == LITERAL;

        bool same_category = category_of(dtype) == category_of(result);
        if (category_of(dtype) > category_of(result) || (same_category && rank > result_rank)) {
            result = dtype;
            result_rank = rank;
        } else if (same_category && rank == result_rank) {
            result = wider_of(result, dtype);
        }
    }
    return only_literals ? SINGA_FLOAT32 : result;
}

static singa_dtype common_dtype(const struct call *call)
{
    singa_function function = call->parameters.map.function;
    int first = function == SINGA_FN_WHERE ? 1 : 0;
    singa_dtype dtype = promote_dtypes(call->inputs + first, call->input_count - first);
    bool needs_float = function_definition_of(function)->result == RESULT_FLOAT;
    return needs_float && !singa_dtype_is_float(dtype) ? SINGA_FLOAT32 : dtype;
}

static bool check_map(struct call *call)
{
    singa_function function = call->parameters.map.function;
    const struct function_definition *definition = function_definition_of(function);
    if (!definition || function <= SINGA_FN_CAST ||
        call->input_count != singa_function_arity(function))
        return call_fail(call, "the function %d cannot take %d operands", (int)function,
                         call->input_count);
    if (function == SINGA_FN_WHERE && dtype_of(call->inputs[0]) != SINGA_BOOL)
        return call_fail(call, "the condition must be bool");

    singa_shape shape = shape_of(call->inputs[0]);
    for (int slot = 1; slot < call->input_count; slot++)
        if (!shape_broadcast(&shape, &call->inputs[slot]->view.shape))
            return call_fail(call,
                             "the shapes %s and %s do not broadcast; from the right, each pair of "
                             "sizes must be equal or include a 1",
                             singa_format_shape(shape).text, SHAPE_TEXT(call->inputs[slot]));

    singa_dtype dtype = definition->result == RESULT_TRUTH ? SINGA_BOOL : common_dtype(call);
    for (int slot = 0; slot < call->input_count; slot++) {
        const struct view *input = &call->inputs[slot]->view;
        if (shape_equal(&input->shape, &shape) && !view_is_broadcast(input))
            return expect_output_like(call, 0, dtype, input);
    }
    return expect_output(call, 0, dtype, shape, ROW_MAJOR);
}

static void lower_map(struct call *call)
{
    singa_dtype common = common_dtype(call);
    singa_dtype type = singa_dtype_arithmetic(common);
    enum result_kind result = function_definition_of(call->parameters.map.function)->result;
    /* As in PyTorch, 0.1 equals the float16 nearest to it, but multiplies at full precision. */
    bool rounds_literals = result == RESULT_TRUTH && type == SINGA_FLOAT32 && common != type;
    singa_pointwise_parameters program = {0};
    singa_instruction last = {.function = call->parameters.map.function, .dtype = type};
    singa_tensor *inputs[3];
    int input_count = 0;

    for (int slot = 0; slot < call->input_count; slot++) {
        struct view view = call->inputs[slot]->view;
        singa_instruction source = {.function = SINGA_FN_CONSTANT, .dtype = type};
        if (view.storage->is_literal) {
            source.constant = view.storage->literal;
        } else {
            source.function = SINGA_FN_LOAD;
            source.arguments[0] = input_count;
            view_expand(&view, &call->outputs[0]->view.shape);
            inputs[input_count++] = tensor_of_view(call->scope, &view);
        }
        int value = program_append(&program, source);
        if (view.storage->is_literal && rounds_literals)
            value =
                program_append(&program, (singa_instruction){SINGA_FN_CAST, common, {value}, 0});
        last.arguments[slot] = value;
    }
    if (result != RESULT_ROUNDED || type != SINGA_INT64)
        program_append(&program, last);
    apply_into(call->scope, SINGA_OP_POINTWISE, &program, inputs, input_count, call->outputs[0]);
}

const struct op_definition op_map = {
    .name = "map",
    .parameter_size = sizeof(singa_map_parameters),
    .input_count = ANY_COUNT,
    .output_count = 1,
    .aliasing_inputs = ALL_SLOTS,
    .check = check_map,
    .lower = lower_map,
};

static bool is_plain_number(const singa_tensor *tensor)
{
    return is_literal(tensor) && rank_of(tensor) == 0 && !tensor->observer;
}

/* Arithmetic on two literals gives a literal, so that it keeps its precision and stays a constant
 * in programs. */
static bool fold_literals(singa_function function, double a, double b, double *result)
{
    switch (function) {
    case SINGA_FN_ADD:
        *result = a + b;
        return true;
    case SINGA_FN_SUB:
        *result = a - b;
        return true;
    case SINGA_FN_MUL:
        *result = a * b;
        return true;
    case SINGA_FN_DIV:
        *result = a / b;
        return true;
    default:
        return false;
    }
}

singa_tensor *map_into(singa_scope *scope, singa_function function, singa_tensor *a,
                       singa_tensor *b, singa_tensor *c, singa_tensor *output)
{
    if (!output && function == SINGA_FN_NEG && is_plain_number(a))
        return singa_scalar(scope, -a->view.storage->literal);
    double folded;
    if (!output && is_plain_number(a) && is_plain_number(b) &&
        fold_literals(function, a->view.storage->literal, b->view.storage->literal, &folded))
        return singa_scalar(scope, folded);

    singa_map_parameters parameters = {.function = function};
    singa_tensor *inputs[] = {a, b, c};
    return apply_into(scope, SINGA_OP_MAP, &parameters, inputs, singa_function_arity(function),
                      output);
}
