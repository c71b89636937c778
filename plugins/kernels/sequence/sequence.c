/* What the planners of attention and of recurrent layers share. */
#include "sequence.h"

extern const char sequence_runs_source[];

int run_lanes(const recipe *plan)
{
    const device_traits *device = recipe_device(plan);
    return device->cpu_style ? device->vector_width : 1;
}

source *run_source(recipe *plan, int group_size, singa_dtype dtype)
{
    /* A MATMUL's result has the dtype of its factors, so the core must widen those. */
    if (dtype != singa_dtype_arithmetic(dtype))
        recipe_decline(plan, "its scores or gates need more than 16 bits");
    source *code = source_create(plan, group_size);
    source_define(code, "LANES", run_lanes(plan));
    source_print(code, "#define NUMBER_TYPE %s\n", dtype == SINGA_FLOAT64 ? "double" : "float");
    source_operand(code, "element", dtype);
    source_lanes(code, "element");
    source_include(code, dialect_axes_source);
    source_include(code, sequence_runs_source);
    return code;
}

array state_array(recipe *plan, singa_dtype dtype, int rank, const int64_t *shape)
{
    array result = array_row_major((place){0}, dtype, rank, shape);
    result.place = recipe_state(plan, array_count(&result) * singa_dtype_size(dtype));
    return result;
}

array transposed_matrices(const array *x)
{
    return array_transpose(x, x->rank - 2, x->rank - 1);
}

static call matmul_call(const array *y, const array *a, const array *b)
{
    static const singa_matmul_parameters plain = {SINGA_FN_NONE};
    return (call){.op = SINGA_OP_MATMUL, .parameters = &plain, .inputs = {a, b}, .outputs = {y}};
}

void add_matmul(recipe *plan, const array *y, const array *a, const array *b, const array *bias)
{
    call part = matmul_call(y, a, b);
    array rows;
    if (bias) {
        rows = array_repeat(bias, 0, y->shape[0]);
        part.inputs[SINGA_INPUT_BIAS] = &rows;
    }
    recipe_add(plan, &part);
}

void accumulate_matmul(recipe *plan, const array *y, const array *a, const array *b)
{
    call part = matmul_call(y, a, b);
    part.inputs[SINGA_INPUT_RESIDUAL] = y;
    recipe_add(plan, &part);
}
