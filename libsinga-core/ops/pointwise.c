/* Pointwise programs: their functions, and the rules that a program must keep. */
#include "ops/op.h"
#include "ops/program.h"

static const struct function_definition functions[] = {
    [SINGA_FN_LOAD] = {"load", RESULT_SAME},
    [SINGA_FN_CONSTANT] = {"constant", RESULT_SAME},
    [SINGA_FN_CAST] = {"cast", RESULT_SAME},
    [SINGA_FN_NEG] = {"neg", RESULT_SAME},
    [SINGA_FN_ABS] = {"abs", RESULT_SAME},
    [SINGA_FN_SIGN] = {"sign", RESULT_SAME},
    [SINGA_FN_NOT] = {"not", RESULT_TRUTH},
    [SINGA_FN_RELU] = {"relu", RESULT_SAME},
    [SINGA_FN_FLOOR] = {"floor", RESULT_ROUNDED},
    [SINGA_FN_CEIL] = {"ceil", RESULT_ROUNDED},
    [SINGA_FN_ROUND] = {"round", RESULT_ROUNDED},
    [SINGA_FN_TRUNC] = {"trunc", RESULT_ROUNDED},
    [SINGA_FN_EXP] = {"exp", RESULT_FLOAT},
    [SINGA_FN_EXPM1] = {"expm1", RESULT_FLOAT},
    [SINGA_FN_LOG] = {"log", RESULT_FLOAT},
    [SINGA_FN_LOG1P] = {"log1p", RESULT_FLOAT},
    [SINGA_FN_SQRT] = {"sqrt", RESULT_FLOAT},
    [SINGA_FN_RSQRT] = {"rsqrt", RESULT_FLOAT},
    [SINGA_FN_RECIPROCAL] = {"reciprocal", RESULT_FLOAT},
    [SINGA_FN_ERF] = {"erf", RESULT_FLOAT},
    [SINGA_FN_SIN] = {"sin", RESULT_FLOAT},
    [SINGA_FN_COS] = {"cos", RESULT_FLOAT},
    [SINGA_FN_TAN] = {"tan", RESULT_FLOAT},
    [SINGA_FN_ASIN] = {"asin", RESULT_FLOAT},
    [SINGA_FN_ACOS] = {"acos", RESULT_FLOAT},
    [SINGA_FN_ATAN] = {"atan", RESULT_FLOAT},
    [SINGA_FN_SINH] = {"sinh", RESULT_FLOAT},
    [SINGA_FN_COSH] = {"cosh", RESULT_FLOAT},
    [SINGA_FN_TANH] = {"tanh", RESULT_FLOAT},
    [SINGA_FN_ASINH] = {"asinh", RESULT_FLOAT},
    [SINGA_FN_ACOSH] = {"acosh", RESULT_FLOAT},
    [SINGA_FN_ATANH] = {"atanh", RESULT_FLOAT},
    [SINGA_FN_SIGMOID] = {"sigmoid", RESULT_FLOAT},
    [SINGA_FN_SILU] = {"silu", RESULT_FLOAT},
    [SINGA_FN_GELU] = {"gelu", RESULT_FLOAT},
    [SINGA_FN_GELU_TANH] = {"gelu_tanh", RESULT_FLOAT},
    [SINGA_FN_ADD] = {"add", RESULT_SAME},
    [SINGA_FN_SUB] = {"sub", RESULT_SAME},
    [SINGA_FN_MUL] = {"mul", RESULT_SAME},
    [SINGA_FN_DIV] = {"div", RESULT_FLOAT},
    [SINGA_FN_FMOD] = {"fmod", RESULT_SAME},
    [SINGA_FN_POW] = {"pow", RESULT_SAME},
    [SINGA_FN_MIN] = {"min", RESULT_SAME},
    [SINGA_FN_MAX] = {"max", RESULT_SAME},
    [SINGA_FN_EQ] = {"eq", RESULT_TRUTH},
    [SINGA_FN_NE] = {"ne", RESULT_TRUTH},
    [SINGA_FN_LT] = {"lt", RESULT_TRUTH},
    [SINGA_FN_LE] = {"le", RESULT_TRUTH},
    [SINGA_FN_AND] = {"and", RESULT_TRUTH},
    [SINGA_FN_OR] = {"or", RESULT_TRUTH},
    [SINGA_FN_XOR] = {"xor", RESULT_TRUTH},
    [SINGA_FN_GATE] = {"gate", RESULT_SAME},
    [SINGA_FN_WHERE] = {"where", RESULT_SAME},
};

const struct function_definition *function_definition_of(singa_function function)
{
    bool known = (size_t)function < COUNT_OF(functions) && functions[function].name;
    return known ? &functions[function] : NULL;
}

const char *singa_function_name(singa_function function)
{
    return function_definition_of(function) ? functions[function].name : NULL;
}

bool is_activation(singa_function function)
{
    return function_definition_of(function) && function != SINGA_FN_CAST &&
           singa_function_arity(function) == 1;
}

bool program_is_exact(const singa_pointwise_parameters *program)
{
    for (int index = 0; index < program->count; index++) {
        singa_function function = (singa_function)program->instructions[index].function;
        bool is_series = function >= SINGA_FN_EXP && function < SINGA_FN_ADD &&
                         function != SINGA_FN_SQRT && function != SINGA_FN_RECIPROCAL;
        if (is_series || function == SINGA_FN_POW)
            return false;
    }
    return true;
}

singa_dtype value_type(const singa_instruction *instruction)
{
    return singa_dtype_arithmetic((singa_dtype)instruction->dtype);
}

int program_append(singa_pointwise_parameters *program, singa_instruction instruction)
{
    if (program->count < SINGA_MAX_INSTRUCTIONS)
        program->instructions[program->count] = instruction;
    return (int)program->count++;
}

static bool exists_for_integers(singa_function function)
{
    enum result_kind result = functions[function].result;
    return result == RESULT_SAME || result == RESULT_TRUTH || function == SINGA_FN_DIV;
}

static const char *instruction_defect(const struct call *call, int position)
{
    const singa_instruction *instructions = call->parameters.pointwise.instructions;
    const singa_instruction *instruction = &instructions[position];
    singa_function function = (singa_function)instruction->function;
    singa_dtype dtype = (singa_dtype)instruction->dtype;
    bool is_cast = function == SINGA_FN_CAST;

    if (!function_definition_of(function))
        return "has an unknown function";
    if (!singa_dtype_size(dtype) || (!is_cast && dtype != value_type(instruction)))
        return "must be float32, float64 or int64";
    if (dtype == SINGA_INT64 && !exists_for_integers(function))
        return "has a function that needs floats";
    if (function == SINGA_FN_LOAD && instruction->arguments[0] >= call->input_count)
        return "loads an input that is not there";
    for (int index = 0; index < singa_function_arity(function); index++) {
        if (instruction->arguments[index] >= position)
            return "reads a value that comes later";
        if (!is_cast && value_type(&instructions[instruction->arguments[index]]) != dtype)
            return "reads a value of another type";
    }
    return NULL;
}

static bool check_pointwise(struct call *call)
{
    const singa_pointwise_parameters *program = &call->parameters.pointwise;
    if (program->count < 1 || program->count > SINGA_MAX_INSTRUCTIONS ||
        call->input_count > SINGA_MAX_PROGRAM_INPUTS)
        return call_fail(call, "a program has 1 to %d instructions and at most %d inputs",
                         SINGA_MAX_INSTRUCTIONS, SINGA_MAX_PROGRAM_INPUTS);
    for (int position = 0; position < program->count; position++) {
        const char *defect = instruction_defect(call, position);
        if (defect)
            return call_fail(call, "instruction %d %s", position, defect);
    }

    const singa_tensor *model = call->outputs[0] ? call->outputs[0] : call->inputs[0];
    if (!model)
        return call_fail(call, "with no inputs, the output must be given");
    for (int slot = 0; slot < call->input_count; slot++)
        if (!expect_operand(call, call->inputs[slot], "an input", dtype_of(call->inputs[slot]),
                            shape_of(model)))
            return false;
    singa_dtype dtype = (singa_dtype)program->instructions[program->count - 1].dtype;
    return call->outputs[0] || expect_output_like(call, 0, dtype, &model->view);
}

const struct op_definition op_pointwise = {
    .name = "pointwise",
    .parameter_size = sizeof(singa_pointwise_parameters),
    .input_count = ANY_COUNT,
    .output_count = 1,
    .aliasing_inputs = ALL_SLOTS,
    .base = true,
    .check = check_pointwise,
};
