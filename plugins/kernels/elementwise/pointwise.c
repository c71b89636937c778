/* POINTWISE: one launch, of the interpreter for a small array and else of a compiled kernel. */
#include "elementwise.h"

static int shortest_axis(const array *x)
{
    int shortest = 0;
    for (int axis = 1; axis < x->rank; axis++)
        if (x->shape[shortest] == 1 || (x->shape[axis] > 1 && x->shape[axis] < x->shape[shortest]))
            shortest = axis;
    return shortest;
}

/* With too many axes for one launch, each slice of the shortest gets its own. */
static void add_launches(recipe *plan, pointwise_job *job, bool interprets)
{
    if (merge_axes(job->operands, job->operand_count, EVERY_AXIS, MEMORY_ORDER, &job->shape,
                   job->steps)) {
        if (!interprets || !add_interpreted(plan, job))
            add_compiled(plan, job);
        return;
    }
    int axis = shortest_axis(job->operands[0]);
    array slices[MOST_PROGRAM_OPERANDS];
    pointwise_job part = *job;
    for (int64_t position = 0; position < job->operands[0]->shape[axis]; position++) {
        for (int index = 0; index < job->operand_count; index++) {
            slices[index] = array_select(job->operands[index], axis, position);
            part.operands[index] = &slices[index];
        }
        add_launches(plan, &part, interprets);
    }
}

void add_program(recipe *plan, const singa_pointwise_parameters *program,
                 const array *const *inputs, const array *y)
{
    pointwise_job job = {.program = program, .operands = {y}, .operand_count = 1};
    for (; *inputs; inputs++)
        job.operands[job.operand_count++] = *inputs;
    add_launches(plan, &job, recipe_interprets(plan, array_count(y)));
}

static bool is_known(const recipe *plan, const singa_instruction *instruction)
{
    singa_function function = instruction->function;
    singa_dtype dtype = instruction->dtype;
    if (singa_dtype_size(dtype) == 0 || function == SINGA_FN_NONE)
        return false;
    if (dtype == SINGA_FLOAT64 && !recipe_device(plan)->has_float64)
        return false;
    return function <= SINGA_FN_CAST || function_exists(function, dtype);
}

void plan_pointwise(recipe *plan, const call *request)
{
    const singa_pointwise_parameters *program = request->parameters;
    for (int index = 0; index < program->count; index++) {
        if (!is_known(plan, &program->instructions[index])) {
            recipe_decline(plan, "the device lacks a function or a dtype of the program");
            return;
        }
    }
    add_program(plan, program, request->inputs, request->outputs[0]);
}
