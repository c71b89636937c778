/* POINTWISE: each function alone on every kind of value, and random programs. */
#include "trial.h"

typedef struct program {
    singa_pointwise_parameters parameters;
    int input_count;
    singa_dtype types[SINGA_MAX_INSTRUCTIONS]; /* of each value */
    bool exact[SINGA_MAX_INSTRUCTIONS];        /* every kernel gets the same bits for it */
} program;

static int append(program *built, singa_instruction instruction)
{
    int value = (int)built->parameters.count++;
    singa_function function = instruction.function;
    built->parameters.instructions[value] = instruction;
    built->types[value] = singa_dtype_arithmetic(instruction.dtype);
    built->exact[value] = function <= SINGA_FN_CAST || built->types[value] == SINGA_INT64 ||
                          traits_of(function)->roundings == 0;
    for (int index = 0; index < singa_function_arity(function); index++)
        built->exact[value] &= built->exact[instruction.arguments[index]];
    return value;
}

static int append_leaf(conform_trial *trial, program *built, singa_dtype dtype)
{
    static const double constants[] = {0, 1, -1, 2, 0.5, 0.1, -2.75, 3, 1e-3};
    singa_instruction leaf = {.function = SINGA_FN_LOAD, .dtype = dtype};
    if (built->input_count > 0 && one_in(trial, 3)) {
        leaf.function = SINGA_FN_CONSTANT;
        leaf.constant = DRAW_FROM(trial, constants);
    } else if (built->input_count < SINGA_MAX_PROGRAM_INPUTS) {
        leaf.arguments[0] = (uint8_t)built->input_count++;
    } else {
        leaf.arguments[0] = (uint8_t)draw_between(trial, 0, built->input_count - 1);
    }
    return append(built, leaf);
}

/* Arithmetic is favoured, because a run of comparisons would forget the inputs. */
static const function_traits *draw_function(conform_trial *trial, singa_dtype dtype, bool exact)
{
    static const singa_function arithmetic[] = {SINGA_FN_ADD, SINGA_FN_SUB, SINGA_FN_MUL};
    if (one_in(trial, 2))
        return traits_of(DRAW_FROM(trial, arithmetic));
    for (;;) {
        const function_traits *drawn = &DRAW_FROM(trial, functions);
        bool partial = drawn->roundings > DIVISION && !drawn->smooth;
        if ((dtype == SINGA_INT64 ? drawn->integers : exact || drawn->smooth) && !partial)
            return drawn;
    }
}

/* Applies a function to the last value, and to earlier values or new leaves. */
static void extend(conform_trial *trial, program *built)
{
    int last = (int)built->parameters.count - 1;
    singa_dtype dtype = built->types[last];
    if (one_in(trial, 6)) {
        singa_dtype target = built->exact[last] ? draw_dtype(trial) : draw_float_dtype(trial);
        append(built, (singa_instruction){SINGA_FN_CAST, target, {(uint8_t)last}, 0});
        return;
    }
    const function_traits *traits = draw_function(trial, dtype, built->exact[last]);
    singa_instruction instruction = {.function = traits->function, .dtype = dtype};
    int arity = singa_function_arity(traits->function);
    int slot_of_last = (int)draw_between(trial, 0, arity - 1);
    for (int slot = 0; slot < arity; slot++) {
        int value = slot == slot_of_last ? last : (int)draw_between(trial, 0, 2 * last);
        if (value > last || built->types[value] != dtype ||
            !(built->exact[value] || traits->smooth))
            value = append_leaf(trial, built, dtype);
        instruction.arguments[slot] = (uint8_t)value;
    }
    append(built, instruction);
}

static void draw_program(conform_trial *trial, program *built)
{
    enum { LONGEST_STEP = 3 }; /* two leaves and their function */
    int longest = one_in(trial, 4) && !trial->large ? SINGA_MAX_INSTRUCTIONS : 10;
    append_leaf(trial, built, singa_dtype_arithmetic(draw_dtype(trial)));
    do
        extend(trial, built);
    while (built->parameters.count + LONGEST_STEP <= longest);
}

/* In the last of four rounds the later operands are constants, for which kernels have shortcuts. */
static void draw_lone_function(conform_trial *trial, program *built, int index)
{
    static const double constants[] = {0, 1, 2, 3, -1, -2, 0.5, -0.5, 0.1};
    const function_traits *traits = &functions[index % FUNCTION_COUNT];
    int round = index / FUNCTION_COUNT % 4;
    singa_dtype dtype = round == 1 ? SINGA_FLOAT64 : SINGA_FLOAT32;
    if (round == 2 && traits->integers)
        dtype = SINGA_INT64;
    singa_instruction instruction = {.function = traits->function, .dtype = dtype};
    for (int slot = 0; slot < singa_function_arity(traits->function); slot++) {
        singa_instruction leaf = {SINGA_FN_CONSTANT, dtype, {0}, DRAW_FROM(trial, constants)};
        if (slot == 0 || round < 3)
            leaf = (singa_instruction){SINGA_FN_LOAD, dtype, {(uint8_t)built->input_count++}, 0};
        instruction.arguments[slot] = (uint8_t)append(built, leaf);
    }
    append(built, instruction);
}

static void describe_program(conform_trial *trial, const program *built)
{
    for (int value = 0; value < built->parameters.count; value++) {
        const singa_instruction *instruction = &built->parameters.instructions[value];
        singa_function function = instruction->function;
        describe(trial, "%s%d=%s", value ? " " : "", value, singa_function_name(function));
        if (function <= SINGA_FN_CAST)
            describe(trial, ".%s", singa_dtype_name(instruction->dtype));
        if (function == SINGA_FN_CONSTANT) {
            describe(trial, "(%g)", instruction->constant);
            continue;
        }
        for (int slot = 0; slot == 0 || slot < singa_function_arity(function); slot++)
            describe(trial, "%c%d", slot ? ',' : '(', instruction->arguments[slot]);
        describe(trial, ")");
    }
}

static number interpret(const program *built, operand *const *inputs, int64_t position,
                        bool flushes)
{
    number values[SINGA_MAX_INSTRUCTIONS];
    number result = {0};
    for (int value = 0; value < built->parameters.count; value++) {
        const singa_instruction *instruction = &built->parameters.instructions[value];
        singa_dtype dtype = instruction->dtype;
        int first = instruction->arguments[0];
        number operands[3] = {{0}};
        for (int slot = 0; slot < singa_function_arity(instruction->function); slot++)
            operands[slot] = values[instruction->arguments[slot]];
        if (instruction->function == SINGA_FN_LOAD && inputs[first])
            result = convert(inputs[first]->values[position], inputs[first]->form.dtype, dtype);
        else if (instruction->function == SINGA_FN_CONSTANT)
            result = convert(exactly(instruction->constant), SINGA_FLOAT64, dtype);
        else if (instruction->function == SINGA_FN_CAST)
            result = convert(operands[0], built->types[first], dtype);
        else
            result = evaluate(instruction->function, dtype, operands);
        values[value] = flushes ? flushed(result, built->types[value]) : result;
    }
    return result;
}

static void expect_results(conform_trial *trial, const program *built, const request *call)
{
    singa_dtype type = built->types[built->parameters.count - 1];
    operand *y = call->outputs[0];
    y->if_flushed = allocate(trial, y->count, sizeof *y->if_flushed);
    for (int64_t position = 0; position < y->count; position++) {
        number *expected = &y->expected[position];
        *expected = convert(interpret(built, call->inputs, position, false), type, y->form.dtype);
        bool differs = false;
        for (int slot = 0; slot < built->input_count; slot++)
            differs |= may_flush(call->inputs[slot]->values[position].real, type);
        y->if_flushed[position] =
            differs ? convert(interpret(built, call->inputs, position, true), type, y->form.dtype)
                    : *expected;
    }
}

void check_pointwise(conform_trial *trial)
{
    static const char *const names[SINGA_MAX_PROGRAM_INPUTS] = {"x0", "x1", "x2", "x3",
                                                                "x4", "x5", "x6", "x7"};
    program built = {0};
    bool lone = trial->number % 5 != 4;
    /* Splitting the work does not depend on the function, so few of these need to be large. */
    trial->large &= !lone || one_in(trial, 4);
    if (lone)
        draw_lone_function(trial, &built, trial->number - trial->number / 5);
    else
        draw_program(trial, &built);
    describe_program(trial, &built);

    singa_dtype type = built.types[built.parameters.count - 1];
    form shared = {.shape = draw_shape(trial, lone ? 1 : 0, 5)};
    shared.order = one_in(trial, 4) ? CHANNELS_LAST : ROW_MAJOR;
    int aliased = one_in(trial, 4) ? (int)draw_between(trial, 0, built.input_count - 1) : -1;
    request call = {REQUEST(SINGA_OP_POINTWISE, built.parameters)};
    for (int slot = 0; slot < built.input_count; slot++) {
        form wanted = shared;
        wanted.name = names[slot];
        wanted.distinct = slot == aliased;
        wanted.dtype = lone || wanted.distinct || one_in(trial, 2) ? type : draw_dtype(trial);
        if (slot > 0 && !wanted.distinct && one_in(trial, 4))
            wanted.broadcast = (uint32_t)draw_bits(trial);
        call.inputs[slot] = draw_input(trial, wanted);
        if (lone)
            refill_widely(trial, call.inputs[slot]);
        else
            sprinkle(trial, call.inputs[slot]);
    }
    if (lone)
        add_subnormals(trial, call.inputs[draw_between(trial, 0, built.input_count - 1)]);
    shared.name = "y";
    shared.dtype = !lone && one_in(trial, 3) ? draw_dtype(trial) : type;
    operand *y = aliased >= 0 ? overwrite(trial, call.inputs[aliased]) : draw_output(trial, shared);
    call.outputs[0] = y;
    expect_results(trial, &built, &call);
    submit(trial, &call);
}
