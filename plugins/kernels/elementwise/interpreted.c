/* Runs a pointwise program that is itself an argument. A model has dozens of ops on scalars and
 * short vectors, and each would otherwise cost a compilation that it never repays. */
#include "elementwise.h"

#include <stdio.h>

extern const char elementwise_interpreted_source[];

enum {
    MOST_CONSTANTS = 12, /* what is left of 1024 bytes of arguments */
    INSTRUCTION_COST = 16,
    NAME_BYTES = 32,
    /* An instruction is a word: its function, its dtype, and three operands. */
    DTYPE_SHIFT = 8,
    OPERANDS_SHIFT = 11,
    OPERAND_BITS = 6
};

typedef struct packed_program {
    uint64_t constants[MOST_CONSTANTS];
    uint32_t instructions[SINGA_MAX_INSTRUCTIONS];
    uint32_t count;
    uint32_t dtypes; /* three bits for each operand */
} packed_program;

/* The math library's functions take most of the time to compile, so only they are left out of an
 * interpreter that does not need them. */
static bool is_from_library(singa_function function)
{
    if (function == SINGA_FN_SQRT || function == SINGA_FN_RSQRT || function == SINGA_FN_RECIPROCAL)
        return false;
    return (function >= SINGA_FN_EXP && function < SINGA_FN_ADD) || function == SINGA_FN_FMOD ||
           function == SINGA_FN_POW;
}

static bool needs_library(const singa_pointwise_parameters *program, singa_dtype dtype)
{
    for (int index = 0; index < program->count; index++) {
        const singa_instruction *next = &program->instructions[index];
        if (next->dtype == dtype && is_from_library(next->function))
            return true;
    }
    return false;
}

static void print_functions(source *code, singa_dtype dtype, bool with_library)
{
    const char *type = dtype_name(dtype);
    for (int pass = 0; pass < 2; pass++) {
        if (pass == 1)
            source_print(code, "#define %s_CASES", type);
        for (int function = SINGA_FN_NEG; function <= SINGA_FN_WHERE; function++) {
            if (!function_exists(function, dtype) || (is_from_library(function) && !with_library))
                continue;
            char name[NAME_BYTES];
            snprintf(name, sizeof name, "%s_function%d", type, function);
            if (pass == 0)
                source_function(code, name, function, dtype);
            else
                source_print(code, " CASE%d(%d, %s)", singa_function_arity(function), function,
                             name);
        }
    }
    source_print(code, "\n");
}

static source *write_source(recipe *plan, const singa_pointwise_parameters *program)
{
    source *code = source_create(plan, usual_group_size(plan));
    source_define(code, "MOST_CONSTANTS", MOST_CONSTANTS);
    source_define(code, "MOST_INSTRUCTIONS", SINGA_MAX_INSTRUCTIONS);
    source_define(code, "LOAD", SINGA_FN_LOAD);
    source_define(code, "CONSTANT", SINGA_FN_CONSTANT);
    source_define(code, "CAST", SINGA_FN_CAST);
    for (singa_dtype dtype = SINGA_FLOAT32; dtype <= SINGA_BOOL; dtype++)
        source_print(code, "#define %s_DTYPE %d\n", dtype_name(dtype), dtype);
    print_functions(code, SINGA_INT64, true);
    print_functions(code, SINGA_FLOAT32, needs_library(program, SINGA_FLOAT32));
    if (recipe_device(plan)->has_float64)
        print_functions(code, SINGA_FLOAT64, needs_library(program, SINGA_FLOAT64));
    source_include(code, dialect_axes_source);
    source_include(code, elementwise_interpreted_source);
    return code;
}

/* A constant's operand is its place among the constants, and a cast's second is the dtype of its
 * first. */
static bool pack_program(const pointwise_job *job, packed_program *packed)
{
    const singa_instruction *instructions = job->program->instructions;
    *packed = (packed_program){.count = (uint32_t)job->program->count};
    for (int index = 0; index < job->operand_count; index++)
        packed->dtypes |= (uint32_t)job->operands[index]->dtype << 3 * index;
    uint32_t constant_count = 0;
    for (uint32_t index = 0; index < packed->count; index++) {
        const singa_instruction *next = &instructions[index];
        uint32_t operands[] = {next->arguments[0], next->arguments[1], next->arguments[2]};
        if (next->function == SINGA_FN_CAST)
            operands[1] = instructions[operands[0]].dtype;
        if (next->function == SINGA_FN_CONSTANT) {
            if (constant_count == MOST_CONSTANTS)
                return false;
            operands[0] = constant_count;
            packed->constants[constant_count++] = value_bits(next->dtype, next->constant);
        }
        uint32_t word = next->function | (uint32_t)next->dtype << DTYPE_SHIFT;
        for (int operand = 0; operand < 3; operand++)
            word |= operands[operand] << (OPERANDS_SHIFT + operand * OPERAND_BITS);
        packed->instructions[index] = word;
    }
    return true;
}

bool add_interpreted(recipe *plan, const pointwise_job *job)
{
    packed_program packed;
    if (!pack_program(job, &packed))
        return false;
    source *code = write_source(plan, job->program);
    int64_t count = axes_count(&job->shape);
    recipe_launch(plan, code, "interpret",
                  groups_for(code, count, packed.count * INSTRUCTION_COST));
    PASS_STRUCT(plan, packed);
    PASS_STRUCT(plan, job->shape);
    PASS_STRUCT(plan, job->steps);
    pass_long(plan, count);
    for (int index = 0; index < MOST_PROGRAM_OPERANDS; index++)
        pass_array(plan, job->operands[index]);
    recipe_name(plan, "interpreted");
    return true;
}
