/* Elementwise functions. As in the core, they compute in float32, float64 or int64. */
#include "onnx/export/translate.h"

#include <math.h>

#define NUMBER(number) write_number(writer, dtype, (number))

enum { MAX_ARITY = 3 };

/* ---- The functions that the opset lacks ---- */

typedef const char *formula(struct writer *writer, singa_dtype dtype, const char *const *x);

static const char *write_relu(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    return dtype == SINGA_INT64 ? NODE("Max", x[0], NUMBER(0)) : NODE("Relu", x[0]);
}

static const char *write_trunc(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    return NODE("Where", NODE("Less", x[0], NUMBER(0)), NODE("Ceil", x[0]), NODE("Floor", x[0]));
}

/* As tanh(x / 2) (e^x + 1), since e^x - 1 would lose the digits of a small result. */
static const char *write_expm1(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    return NODE("Mul", NODE("Tanh", NODE("Mul", x[0], NUMBER(0.5))),
                NODE("Add", NODE("Exp", x[0]), NUMBER(1)));
}

/* Near 0, what the rounding of 1 + x took away is given back. */
static const char *write_log1p(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    const char *sum = NODE("Add", x[0], NUMBER(1));
    const char *lost = NODE("Sub", x[0], NODE("Sub", sum, NUMBER(1)));
    const char *is_small = NODE("Less", NODE("Abs", x[0]), NUMBER(0.5));
    return NODE("Add", NODE("Log", sum), NODE("Where", is_small, lost, NUMBER(0)));
}

static const char *write_rsqrt(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    (void)dtype;
    return NODE("Reciprocal", NODE("Sqrt", x[0]));
}

static const char *write_silu(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    (void)dtype;
    return NODE("Mul", x[0], NODE("Sigmoid", x[0]));
}

/* Both GELUs are spelled as PyTorch spells them, which runtimes know and fuse. */
static const char *write_gelu(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    const char *curve = NODE("Erf", NODE("Div", x[0], NUMBER(M_SQRT2)));
    return NODE("Mul", NODE("Mul", x[0], NODE("Add", curve, NUMBER(1))), NUMBER(0.5));
}

static const char *write_gelu_tanh(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    const char *cube = NODE("Mul", x[0], NODE("Mul", x[0], x[0]));
    const char *inner = NODE("Add", x[0], NODE("Mul", NUMBER(0.044715), cube));
    const char *curve = NODE("Tanh", NODE("Mul", NUMBER(sqrt(M_2_PI)), inner));
    return NODE("Mul", NUMBER(0.5), NODE("Mul", x[0], NODE("Add", NUMBER(1), curve)));
}

static const char *write_fmod(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    (void)dtype;
    const char *y = NODE("Mod", x[0], x[1]);
    add_integer(writer, "fmod", 1);
    return y;
}

static const char *write_unequal(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    (void)dtype;
    return NODE("Not", NODE("Equal", x[0], x[1]));
}

static const char *write_gate(struct writer *writer, singa_dtype dtype, const char *const *x)
{
    return NODE("Where", NODE("LessOrEqual", x[1], NUMBER(0)), NUMBER(0), x[0]);
}

/* ---- The table ---- */

enum kind {
    ARITHMETIC,
    ROUNDING,   /* does nothing to an integer */
    COMPARISON, /* gives bools */
    LOGIC,      /* takes and gives bools */
    CHOICE,     /* takes bools first */
};

static const struct function {
    const char *type;
    enum kind kind;
    formula *write; /* if it has no type */
} functions[] = {
    [SINGA_FN_NEG] = {.type = "Neg"},
    [SINGA_FN_ABS] = {.type = "Abs"},
    [SINGA_FN_SIGN] = {.type = "Sign"},
    [SINGA_FN_NOT] = {.type = "Not", LOGIC},
    [SINGA_FN_RELU] = {.write = write_relu},
    [SINGA_FN_FLOOR] = {.type = "Floor", ROUNDING},
    [SINGA_FN_CEIL] = {.type = "Ceil", ROUNDING},
    [SINGA_FN_ROUND] = {.type = "Round", ROUNDING},
    [SINGA_FN_TRUNC] = {.kind = ROUNDING, .write = write_trunc},
    [SINGA_FN_EXP] = {.type = "Exp"},
    [SINGA_FN_EXPM1] = {.write = write_expm1},
    [SINGA_FN_LOG] = {.type = "Log"},
    [SINGA_FN_LOG1P] = {.write = write_log1p},
    [SINGA_FN_SQRT] = {.type = "Sqrt"},
    [SINGA_FN_RSQRT] = {.write = write_rsqrt},
    [SINGA_FN_RECIPROCAL] = {.type = "Reciprocal"},
    [SINGA_FN_ERF] = {.type = "Erf"},
    [SINGA_FN_SIN] = {.type = "Sin"},
    [SINGA_FN_COS] = {.type = "Cos"},
    [SINGA_FN_TAN] = {.type = "Tan"},
    [SINGA_FN_ASIN] = {.type = "Asin"},
    [SINGA_FN_ACOS] = {.type = "Acos"},
    [SINGA_FN_ATAN] = {.type = "Atan"},
    [SINGA_FN_SINH] = {.type = "Sinh"},
    [SINGA_FN_COSH] = {.type = "Cosh"},
    [SINGA_FN_TANH] = {.type = "Tanh"},
    [SINGA_FN_ASINH] = {.type = "Asinh"},
    [SINGA_FN_ACOSH] = {.type = "Acosh"},
    [SINGA_FN_ATANH] = {.type = "Atanh"},
    [SINGA_FN_SIGMOID] = {.type = "Sigmoid"},
    [SINGA_FN_SILU] = {.write = write_silu},
    [SINGA_FN_GELU] = {.write = write_gelu},
    [SINGA_FN_GELU_TANH] = {.write = write_gelu_tanh},

    [SINGA_FN_ADD] = {.type = "Add"},
    [SINGA_FN_SUB] = {.type = "Sub"},
    [SINGA_FN_MUL] = {.type = "Mul"},
    [SINGA_FN_DIV] = {.type = "Div"},
    [SINGA_FN_FMOD] = {.write = write_fmod},
    [SINGA_FN_POW] = {.type = "Pow"},
    [SINGA_FN_MIN] = {.type = "Min"},
    [SINGA_FN_MAX] = {.type = "Max"},
    [SINGA_FN_EQ] = {.type = "Equal", COMPARISON},
    [SINGA_FN_NE] = {.kind = COMPARISON, .write = write_unequal},
    [SINGA_FN_LT] = {.type = "Less", COMPARISON},
    [SINGA_FN_LE] = {.type = "LessOrEqual", COMPARISON},
    [SINGA_FN_AND] = {.type = "And", LOGIC},
    [SINGA_FN_OR] = {.type = "Or", LOGIC},
    [SINGA_FN_XOR] = {.type = "Xor", LOGIC},
    [SINGA_FN_GATE] = {.write = write_gate},

    [SINGA_FN_WHERE] = {.type = "Where", CHOICE},
};

static enum kind kind_of(singa_function function)
{
    return (size_t)function < COUNT_OF(functions) ? functions[function].kind : ARITHMETIC;
}

static singa_dtype operand_dtype(singa_function function, int slot, singa_dtype dtype)
{
    enum kind kind = kind_of(function);
    return kind == LOGIC || (kind == CHOICE && slot == 0) ? SINGA_BOOL : dtype;
}

/* Computes in `dtype`, on operands of operand_dtype that end with NULL. */
static const char *write_function(struct writer *writer, singa_function function, singa_dtype dtype,
                                  const char *const *x, singa_dtype result)
{
    const struct function *row =
        (size_t)function < COUNT_OF(functions) ? &functions[function] : NULL;
    if (!row || (!row->type && !row->write)) {
        onnx_problem(&writer->problems, "the function %s", singa_function_name(function));
        return "";
    }
    const char *y = x[0];
    if (row->kind != ROUNDING || dtype != SINGA_INT64)
        y = row->type ? write_node(writer, row->type, x) : row->write(writer, dtype, x);
    bool gives_bools = row->kind == COMPARISON || row->kind == LOGIC;
    return write_cast(writer, y, gives_bools ? SINGA_BOOL : dtype, result);
}

/* ---- The ops ---- */

const char *translate_map(struct writer *writer, const struct step *step)
{
    singa_function function = step->parameters.map.function;
    singa_dtype dtype = singa_dtype_arithmetic(step->promoted);
    const char *x[MAX_ARITY + 1] = {0};
    for (int slot = 0; slot < singa_function_arity(function); slot++)
        x[slot] = write_as(writer, step->inputs[slot], operand_dtype(function, slot, dtype));
    return write_function(writer, function, dtype, x, step->outputs[0]->dtype);
}

/* `names` are those of the program's earlier values. */
static const char *write_instruction(struct writer *writer, const struct step *step,
                                     const singa_instruction *instruction, const char *const *names)
{
    singa_function function = instruction->function;
    singa_dtype dtype = instruction->dtype;
    int first = instruction->arguments[0];
    if (function == SINGA_FN_LOAD)
        return write_as(writer, step->inputs[first], dtype);
    if (function == SINGA_FN_CONSTANT)
        return NUMBER(instruction->constant);
    if (function == SINGA_FN_CAST) {
        singa_dtype from = step->parameters.pointwise.instructions[first].dtype;
        const char *rounded = write_cast(writer, names[first], singa_dtype_arithmetic(from), dtype);
        return write_cast(writer, rounded, dtype, singa_dtype_arithmetic(dtype));
    }
    const char *x[MAX_ARITY + 1] = {0};
    for (int slot = 0; slot < singa_function_arity(function); slot++)
        x[slot] = write_cast(writer, names[instruction->arguments[slot]], dtype,
                             operand_dtype(function, slot, dtype));
    return write_function(writer, function, dtype, x, dtype);
}

const char *translate_pointwise(struct writer *writer, const struct step *step)
{
    const singa_pointwise_parameters *program = &step->parameters.pointwise;
    const struct value *y = step->outputs[0];
    const char *names[SINGA_MAX_INSTRUCTIONS] = {0};
    for (int64_t index = 0; index < program->count; index++)
        names[index] = write_instruction(writer, step, &program->instructions[index], names);
    singa_dtype last = singa_dtype_arithmetic(program->instructions[program->count - 1].dtype);
    const char *result = write_cast(writer, names[program->count - 1], last, y->dtype);
    /* A result that reads only constants is a scalar so far. */
    return NODE("Expand", result, write_sizes(writer, y->sizes, y->shape.rank));
}

const char *write_epilogue(struct writer *writer, const struct step *step,
                           singa_function activation, const char *y)
{
    singa_dtype dtype = step->outputs[0]->dtype;
    if (step->inputs[SINGA_INPUT_RESIDUAL])
        y = NODE("Add", y, operand(step, SINGA_INPUT_RESIDUAL));
    if (activation != SINGA_FN_NONE) {
        singa_dtype taken = operand_dtype(activation, 0, dtype);
        const char *x[] = {write_cast(writer, y, dtype, taken), NULL};
        y = write_function(writer, activation, dtype, x, dtype);
    }
    if (step->inputs[SINGA_INPUT_GATE])
        y = write_gate(writer, dtype, (const char *[]){y, operand(step, SINGA_INPUT_GATE)});
    return y;
}
