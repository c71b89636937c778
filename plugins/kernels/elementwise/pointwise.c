/* POINTWISE: a program becomes one kernel. Its constants and every layout are arguments. */
#include "elementwise.h"

#include <stdio.h>

extern const char elementwise_pointwise_source[];

enum {
    MOST_OPERANDS = 1 + SINGA_MAX_PROGRAM_INPUTS,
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
    source_include(code, elementwise_pointwise_source);
    return code;
}

static int shortest_axis(const array *x)
{
    int shortest = -1;
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] > 1 && (shortest < 0 || x->shape[axis] < x->shape[shortest]))
            shortest = axis;
    return shortest;
}

/* With too many axes for one launch, each slice of the shortest gets its own. */
static void add_launches(recipe *plan, source *code, const singa_pointwise_parameters *program,
                         const array *const *operands, int count)
{
    axes shape;
    strides steps[MOST_OPERANDS];
    if (!merge_axes(operands, count, EVERY_AXIS, MEMORY_ORDER, &shape, steps)) {
        int axis = shortest_axis(operands[0]);
        array slices[MOST_OPERANDS];
        const array *sliced[MOST_OPERANDS];
        for (int64_t position = 0; position < operands[0]->shape[axis]; position++) {
            for (int index = 0; index < count; index++) {
                slices[index] = array_select(operands[index], axis, position);
                sliced[index] = &slices[index];
            }
            add_launches(plan, code, program, sliced, count);
        }
        return;
    }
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
        PASS_STRUCT(plan, steps[index]);
    }
    for (int index = 0; index < program->count; index++) {
        const singa_instruction *next = &program->instructions[index];
        if (next->function == SINGA_FN_CONSTANT)
            pass_value(plan, next->dtype, next->constant);
    }
}

void add_program(recipe *plan, const singa_pointwise_parameters *program,
                 const array *const *inputs, int input_count, const array *y)
{
    const array *operands[MOST_OPERANDS] = {y};
    for (int input = 0; input < input_count; input++)
        operands[1 + input] = inputs[input];
    source *code = write_source(plan, program, operands, 1 + input_count);
    add_launches(plan, code, program, operands, 1 + input_count);
}

void plan_pointwise(recipe *plan, const call *request)
{
    const singa_pointwise_parameters *program = request->parameters;
    for (int index = 0; index < program->count; index++) {
        singa_dtype dtype = program->instructions[index].dtype;
        if (singa_dtype_size(dtype) == 0 ||
            (dtype == SINGA_FLOAT64 && !recipe_device(plan)->has_float64)) {
            recipe_decline(plan, "the device lacks a dtype of the program");
            return;
        }
    }
    int input_count = 0;
    while (request->inputs[input_count])
        input_count++;
    add_program(plan, program, request->inputs, input_count, request->outputs[0]);
    recipe_name(plan, "compiled");
}
