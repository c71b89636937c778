/* SPARSE_MATMUL. A transposed matrix is compressed anew, so that its sums need no atomics. */
#include "network.h"

extern const char network_sparse_source[];

typedef struct compressed {
    array offsets;
    array columns;
    array values;
} compressed;

static void pass_fault(recipe *plan)
{
    pass_place(plan, FAULT_WORD);
    pass_int(plan, SINGA_OP_SPARSE_MATMUL);
}

static compressed add_transpose(recipe *plan, source *code, const compressed *matrix,
                                int64_t column_count)
{
    const int64_t *entries = matrix->values.shape;
    int64_t rows = matrix->offsets.shape[0] - 1;
    array sorted = scratch_array(plan, SINGA_INT64, 1, entries);
    array origins = scratch_array(plan, SINGA_INT64, 1, entries);
    recipe_add(plan, &(call){.op = SINGA_OP_SORT,
                             .parameters = &(singa_sort_parameters){0},
                             .inputs = {&matrix->columns},
                             .outputs = {&sorted, &origins}});

    compressed result;
    result.offsets = scratch_array(plan, SINGA_INT64, 1, (int64_t[]){column_count + 1});
    result.columns = scratch_array(plan, SINGA_INT64, 1, entries);
    result.values = scratch_array(plan, matrix->values.dtype, 1, entries);
    line_operands operands = {0,
                              7,
                              {&sorted, &origins, &matrix->offsets, &matrix->values,
                               &result.offsets, &result.columns, &result.values}};
    enum { SEARCH_COST = 64 };
    lines whole = cut_lines(&operands, *entries);
    int64_t most = larger(*entries, larger(rows, column_count));
    recipe_launch(plan, code, "transpose_rows", groups_for(code, most, SEARCH_COST));
    pass_lines(plan, &whole, &operands, 1);
    pass_fault(plan);
    pass_long(plan, rows);
    pass_long(plan, column_count);
    return result;
}

void plan_sparse_matmul(recipe *plan, const call *request)
{
    const singa_sparse_matmul_parameters *sparse = request->parameters;
    const array *dense = request->inputs[3];
    const array *y = request->outputs[0];
    teams work = form_teams(plan, &(line_operands){0, 2, {y, dense}}, y->dtype, ACROSS | IN_PARTS);
    source *code = team_source(plan, &work, network_sparse_source);
    compressed matrix = {*request->inputs[0], *request->inputs[1], *request->inputs[2]};
    if (sparse->transposed)
        matrix = add_transpose(plan, code, &matrix, sparse->column_count);

    array offsets = array_repeat(&matrix.offsets, 1, 1);
    array columns = array_repeat(&matrix.columns, 1, 1);
    array values = array_repeat(&matrix.values, 1, 1);
    launch_teams(plan, code, "multiply_rows", &work,
                 &(line_operands){0, 5, {y, dense, &offsets, &columns, &values}});
    pass_fault(plan);
    pass_long(plan, values.shape[0]);
    pass_long(plan, dense->shape[0]);
    recipe_name(plan, "rows");
}
