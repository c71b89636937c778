/* Turns a pointwise program into a kernel of its own. Its constants and every layout are arguments.
 */
#include "elementwise.h"

#include <stdio.h>

extern const char elementwise_compiled_source[];

enum {
    ACCESS_BYTES = 16, /* the widest that a GPU's work-item has */
    CPU_LANES = 32,    /* a few vectors, which pay for finding the run */
    NAME_BYTES = 16
};

static int count_lanes(const recipe *plan, const array *const *operands, int count)
{
    if (recipe_device(plan)->cpu_style)
        return CPU_LANES;
    int64_t widest = 2;
    for (int index = 0; index < count; index++)
        widest = larger(widest, (int64_t)singa_dtype_size(operands[index]->dtype));
    return (int)(ACCESS_BYTES / widest);
}

static singa_dtype value_type(const singa_pointwise_parameters *program, int index)
{
    return singa_dtype_arithmetic(program->instructions[index].dtype);
}

static void print_instruction(source *code, const singa_pointwise_parameters *program, int index,
                              const array *const *inputs)
{
    const singa_instruction *next = &program->instructions[index];
    const char *type = dtype_name(value_type(program, index));
    int first = next->arguments[0];
    source_print(code, "    %s_stored v%d = ", type, index);
    if (next->function == SINGA_FN_LOAD) {
        source_print(code, "%s_from_%s(x%d_widen(x%d_run.of[lane]))", type,
                     dtype_name(singa_dtype_arithmetic(inputs[first]->dtype)), first, first);
    } else if (next->function == SINGA_FN_CONSTANT) {
        source_print(code, "constant%d", index);
    } else if (next->function == SINGA_FN_CAST) {
        source_print(code, "%s_widen(%s_from_%s(v%d))", dtype_name(next->dtype),
                     dtype_name(next->dtype), dtype_name(value_type(program, first)), first);
    } else {
        source_print(code, "function%d(v%d", index, first);
        for (int operand = 1; operand < singa_function_arity(next->function); operand++)
            source_print(code, ", v%d", next->arguments[operand]);
        source_print(code, ")");
    }
    source_print(code, "; \\\n");
}

static void print_program(source *code, const singa_pointwise_parameters *program,
                          const array *const *inputs, const array *y)
{
    int count = (int)program->count;
    for (int index = 0; index < count; index++) {
        const singa_instruction *next = &program->instructions[index];
        char name[2 * NAME_BYTES];
        snprintf(name, sizeof name, "function%d", index);
        if (next->function > SINGA_FN_CAST)
            source_function(code, name, next->function, next->dtype);
    }
    source_print(code, "#define EACH_CONSTANT(DO)");
    for (int index = 0; index < count; index++)
        if (program->instructions[index].function == SINGA_FN_CONSTANT)
            source_print(code, " DO(%s_stored, constant%d)", dtype_name(value_type(program, index)),
                         index);
    source_print(code, "\n#define COMPUTE(lane) \\\n");
    for (int index = 0; index < count; index++)
        print_instruction(code, program, index, inputs);
    source_print(code, "    y_run.of[lane] = %s_from_%s(v%d);\n", dtype_name(y->dtype),
                 dtype_name(value_type(program, count - 1)), count - 1);
}

static source *write_source(recipe *plan, const singa_pointwise_parameters *program,
                            const array *const *operands, int count)
{
    source *code = source_create(plan, usual_group_size(plan));
    source_define(code, "LANES", count_lanes(plan, operands, count));
    source_include(code, dialect_axes_source);
    for (int index = 0; index < count; index++) {
        char name[NAME_BYTES] = "y";
        if (index > 0)
            snprintf(name, sizeof name, "x%d", index - 1);
        source_operand(code, name, operands[index]->dtype);
        source_lanes(code, name);
    }
    source_print(code, "#define EACH_INPUT(DO)");
    for (int input = 0; input < count - 1; input++)
        source_print(code, " DO(x%d)", input);
    source_print(code, "\n");
    print_program(code, program, operands + 1, operands[0]);
    source_include(code, elementwise_compiled_source);
    return code;
}

void add_compiled(recipe *plan, const pointwise_job *job)
{
    const singa_pointwise_parameters *program = job->program;
    const array *const *operands = job->operands;
    int count = job->operand_count;
    source *code = write_source(plan, program, operands, count);
    axes shape = job->shape;
    int lanes = count_lanes(plan, operands, count);
    int64_t row_length = shape.sizes[0].value;
    shape.sizes[0] = divisor_of(divide_up(row_length, lanes));
    int64_t runs = axes_count(&shape);
    recipe_launch(plan, code, "pointwise", groups_for(code, runs, lanes * program->count));
    PASS_STRUCT(plan, shape);
    pass_long(plan, runs);
    pass_long(plan, row_length);
    for (int index = 0; index < count; index++) {
        pass_array(plan, operands[index]);
        PASS_STRUCT(plan, job->steps[index]);
    }
    for (int index = 0; index < program->count; index++) {
        const singa_instruction *next = &program->instructions[index];
        if (next->function == SINGA_FN_CONSTANT)
            pass_value(plan, next->dtype, next->constant);
    }
    recipe_name(plan, "compiled");
}
