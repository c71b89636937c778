/* MTTKRP: a sparse tensor in compressed fibres times the Khatri-Rao product of dense factors. */
#include "ops/op.h"

enum {
    ROWS = SINGA_MTTKRP_ROWS,
    OFFSETS = SINGA_MTTKRP_OFFSETS,
    VALUES = SINGA_MTTKRP_VALUES,
    ADDEND = SINGA_MTTKRP_ADDEND
};

static singa_tensor *indices_at(const struct call *call, int which)
{
    return call->inputs[SINGA_MTTKRP_INDICES + 2 * which];
}

static singa_tensor *factor_at(const struct call *call, int which)
{
    return call->inputs[SINGA_MTTKRP_FACTOR + 2 * which];
}

static bool check_counts(const struct call *call)
{
    const singa_mttkrp_parameters *mttkrp = &call->parameters.mttkrp;
    if (mttkrp->factor_count < 1 || mttkrp->factor_count > SINGA_MAX_MTTKRP_FACTORS)
        return call_fail(call, "takes from 1 to %d factors, not %d", SINGA_MAX_MTTKRP_FACTORS,
                         mttkrp->factor_count);
    if (mttkrp->shared_count < 0 || mttkrp->shared_count >= mttkrp->factor_count)
        return call_fail(call, "a fibre can share from 0 to %d of the %d factors, not %d",
                         mttkrp->factor_count - 1, mttkrp->factor_count, mttkrp->shared_count);
    if (mttkrp->row_count < 0 || mttkrp->piece_size < 0)
        return call_fail(call, "the row count and the piece size must not be negative");
    for (int which = 0; which < SINGA_MAX_MTTKRP_FACTORS; which++) {
        bool wanted = which < mttkrp->factor_count;
        if (wanted != (factor_at(call, which) != NULL) ||
            wanted != (indices_at(call, which) != NULL))
            return call_fail(call, "needs exactly %d factors, each after its indices",
                             mttkrp->factor_count);
    }
    return true;
}

static bool check_mttkrp(struct call *call)
{
    const singa_mttkrp_parameters *mttkrp = &call->parameters.mttkrp;
    const singa_tensor *rows = call->inputs[ROWS];
    const singa_tensor *values = call->inputs[VALUES];
    if (!check_counts(call) || !expect_rank(call, rows, "the rows", 1) ||
        !expect_rank(call, values, "the values", 1) ||
        !expect_operand(call, rows, "the rows", SINGA_INT32, shape_of(rows)) ||
        !expect_operand(call, call->inputs[OFFSETS], "the offsets", SINGA_INT32,
                        SINGA_SHAPE(size_of(rows, 0) + 1)))
        return false;
    singa_dtype dtype = dtype_of(values);
    if (dtype != SINGA_FLOAT32 && dtype != SINGA_FLOAT64)
        return call_fail(call, "the values are %s, but must be float32 or float64; cast them first",
                         singa_dtype_name(dtype));
    for (int which = 0; which < mttkrp->factor_count; which++) {
        const singa_tensor *factor = factor_at(call, which);
        if (!expect_rank(call, factor, "a factor", 2) ||
            !expect_operand(call, factor, "a factor", dtype,
                            SINGA_SHAPE(size_of(factor, 0), size_of(factor_at(call, 0), 1))) ||
            !expect_operand(call, indices_at(call, which), "a factor's indices", SINGA_INT32,
                            shape_of(which < mttkrp->shared_count ? rows : values)))
            return false;
    }
    singa_shape result = SINGA_SHAPE(mttkrp->row_count, size_of(factor_at(call, 0), 1));
    return expect_operand(call, call->inputs[ADDEND], "the addend", dtype, result) &&
           expect_output(call, 0, dtype, result, ROW_MAJOR);
}

/* The rows as int64, with -1, which is a fault wherever it is used, for one that falls. */
static singa_tensor *rising_rows(singa_scope *scope, singa_tensor *given)
{
    singa_tensor *rows = singa_cast(scope, given, SINGA_INT64);
    singa_tensor *parts[] = {singa_slice(scope, rows, 0, 0, 1, 1),
                             singa_slice(scope, rows, 0, 0, -1, 1)};
    singa_tensor *falls = singa_lt(scope, rows, singa_concat(scope, parts, COUNT_OF(parts), 0));
    return singa_where(scope, falls, singa_full(scope, SINGA_INT64, SINGA_SHAPE(1), -1), rows);
}

/* Multiplies each row of `terms` by its rows of the factors from `first` up to `end`. */
static singa_tensor *times_factors(const struct call *call, singa_tensor *terms, int first, int end)
{
    singa_scope *scope = call->scope;
    singa_mark mark = singa_scope_mark(scope);
    for (int which = first; which < end; which++) {
        singa_tensor *chosen =
            singa_index_select(scope, factor_at(call, which), 0, indices_at(call, which));
        terms = singa_scope_unwind(scope, mark, singa_mul(scope, terms, chosen));
    }
    return terms;
}

static singa_tensor *add_rows(singa_scope *scope, singa_tensor *start, singa_tensor *rows,
                              singa_tensor *terms)
{
    singa_tensor *index =
        singa_expand(scope, singa_unsqueeze(scope, rows, 1), singa_tensor_shape(terms));
    return singa_scatter_add(scope, start, 0, index, terms);
}

static void decompose_mttkrp(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_mttkrp_parameters *mttkrp = &call->parameters.mttkrp;
    singa_tensor *values = call->inputs[VALUES];
    singa_tensor *y = call->outputs[0];
    singa_tensor *offsets = singa_cast(scope, call->inputs[OFFSETS], SINGA_INT64);
    singa_tensor *fibres = rows_of_entries(scope, offsets, size_of(values, 0));

    singa_tensor *terms = times_factors(call, singa_unsqueeze(scope, values, 1),
                                        mttkrp->shared_count, mttkrp->factor_count);
    singa_shape sums_shape = SINGA_SHAPE(size_of(call->inputs[ROWS], 0), size_of(y, 1));
    singa_tensor *sums =
        add_rows(scope, singa_zeros(scope, dtype_of(y), sums_shape), fibres, terms);
    sums = times_factors(call, sums, 0, mttkrp->shared_count);

    singa_tensor *start = call->inputs[ADDEND];
    if (!start)
        start = singa_zeros(scope, dtype_of(y), shape_of(y));
    singa_assign(scope, y, add_rows(scope, start, rising_rows(scope, call->inputs[ROWS]), sums));
}

const struct op_definition op_mttkrp = {
    .name = "mttkrp",
    .parameter_size = sizeof(singa_mttkrp_parameters),
    .input_count = SINGA_MTTKRP_INDICES + 2 * SINGA_MAX_MTTKRP_FACTORS,
    .output_count = 1,
    .optional_inputs = ~(SLOT(ROWS) | SLOT(OFFSETS) | SLOT(VALUES)),
    .aliasing_inputs = SLOT(ADDEND),
    .fault = "a row or an index is outside its matrix, the rows fall, or the offsets do not rise "
             "from 0 to the number of values",
    .check = check_mttkrp,
    .decompose = decompose_mttkrp,
};
