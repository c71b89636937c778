/* Sparse tensors. Only to_dense turns indices into positions, which a huge shape would overflow. */
#include "compose/compose.h"

#include <singa/sparse.h>

static const singa_sparse nothing;

static singa_sparse conclude_sparse(singa_scope *scope, singa_mark mark, const char *name,
                                    singa_sparse x)
{
    singa_tensor *parts[] = {x.offsets, x.indices, x.values};
    conclude_many(scope, mark, name, parts, COUNT_OF(parts));
    return parts[2] ? (singa_sparse){x.shape, parts[0], parts[1], parts[2]} : nothing;
}

/* ---- Checks ---- */

static bool check_shape_and_values(singa_scope *scope, const char *name, singa_shape shape,
                                   const singa_tensor *values, bool is_matrix)
{
    if (!check_tensor(scope, name, values))
        return false;
    if (shape.rank < 0 || shape.rank > SINGA_MAX_RANK)
        refuse(scope, "%s: the rank is %d, but must be from 0 to %d", name, shape.rank,
               SINGA_MAX_RANK);
    for (int axis = 0; axis < shape.rank && !scope_failed(scope); axis++)
        if (shape.sizes[axis] < 0)
            refuse(scope, "%s: the shape %s has a negative size", name,
                   singa_format_shape(shape).text);
    if (is_matrix && shape.rank != 2)
        refuse(scope, "%s: the shape %s is not a matrix's", name, singa_format_shape(shape).text);
    if (rank_of(values) != 1)
        refuse(scope, "%s: the values must be a vector, but have the shape %s", name,
               SHAPE_TEXT(values));
    return !scope_failed(scope);
}

static bool holds_indices(const singa_tensor *tensor, singa_shape shape)
{
    return dtype_of(tensor) == SINGA_INT64 && shape_equal(&tensor->view.shape, &shape);
}

/* The struct is public, so its parts may have been changed since it was made. */
static bool check_sparse(singa_scope *scope, const char *name, singa_sparse x, bool is_matrix)
{
    if (!check_shape_and_values(scope, name, x.shape, x.values, is_matrix || x.offsets) ||
        !check_tensor(scope, name, x.indices))
        return false;
    int64_t count = size_of(x.values, 0);
    bool fits = x.offsets ? holds_indices(x.indices, SINGA_SHAPE(count)) &&
                                singa_tensor_count(x.offsets) - 1 == x.shape.sizes[0]
                          : holds_indices(x.indices, SINGA_SHAPE(x.shape.rank, count));
    if (!fits)
        refuse(scope, "%s: the indices %s and the values %s do not make a sparse tensor %s", name,
               SHAPE_TEXT(x.indices), SHAPE_TEXT(x.values), singa_format_shape(x.shape).text);
    return fits;
}

/* Of `count` entries, on one axis. */
static void check_indices(singa_scope *scope, const int64_t *indices, int64_t count,
                          singa_shape shape, int axis)
{
    for (int64_t entry = 0; entry < count && !scope_failed(scope); entry++)
        if (indices[entry] < 0 || indices[entry] >= shape.sizes[axis])
            refuse(scope, "entry %" PRId64 " has the index %" PRId64 ", outside axis %d of %s",
                   entry, indices[entry], axis, singa_format_shape(shape).text);
}

static void check_offsets(singa_scope *scope, const int64_t *offsets, int64_t rows, int64_t count)
{
    for (int64_t row = 0; row <= rows && !scope_failed(scope); row++)
        if ((row == 0 ? offsets[0] != 0 : offsets[row] < offsets[row - 1]) ||
            (row == rows && offsets[row] != count))
            refuse(scope,
                   "offset %" PRId64 " is %" PRId64 ", but the offsets must rise from 0 to %" PRId64
                   ", the number of values",
                   row, offsets[row], count);
}

/* ---- Making ---- */

/* One more than there are rows; a number of rows that no tensor can have is left to be refused. */
static singa_shape shape_of_offsets(singa_shape matrix)
{
    return SINGA_SHAPE(matrix.sizes[0] + (matrix.sizes[0] < INT64_MAX));
}

singa_sparse singa_sparse_coo(singa_scope *scope, singa_shape shape, const int64_t *indices,
                              singa_tensor *values)
{
    if (!check_shape_and_values(scope, "sparse_coo", shape, values, false))
        return nothing;
    int64_t count = size_of(values, 0);
    singa_mark mark = singa_scope_mark(scope);
    singa_sparse x = {.shape = shape, .values = values};
    x.indices = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(shape.rank, count), indices);
    for (int axis = 0; indices && x.indices && axis < shape.rank; axis++)
        check_indices(scope, indices + axis * count, count, shape, axis);
    return conclude_sparse(scope, mark, "sparse_coo", x);
}

singa_sparse singa_sparse_csr(singa_scope *scope, singa_shape shape, const int64_t *offsets,
                              const int64_t *columns, singa_tensor *values)
{
    if (!check_shape_and_values(scope, "sparse_csr", shape, values, true))
        return nothing;
    singa_mark mark = singa_scope_mark(scope);
    singa_sparse x = {.shape = shape, .values = values};
    x.offsets = singa_tensor_from(scope, SINGA_INT64, shape_of_offsets(shape), offsets);
    x.indices = singa_tensor_from(scope, SINGA_INT64, shape_of(values), columns);
    check_offsets(scope, offsets, shape.sizes[0], size_of(values, 0));
    check_indices(scope, columns, size_of(values, 0), shape, 1);
    return conclude_sparse(scope, mark, "sparse_csr", x);
}

singa_sparse singa_sparse_from_dense(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "sparse_from_dense", x))
        return nothing;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *chosen = nonzero_positions(scope, x);
    singa_sparse y = {.shape = shape_of(x), .indices = unravel(scope, chosen, shape_of(x))};
    y.values = singa_index_select(scope, singa_flatten(scope, x, 0), 0, chosen);
    return conclude_sparse(scope, mark, "sparse_from_dense", y);
}

singa_sparse singa_sparse_retain(singa_sparse x)
{
    singa_retain(x.offsets);
    singa_retain(x.indices);
    singa_retain(x.values);
    return x;
}

void singa_sparse_release(singa_sparse x)
{
    singa_release(x.offsets);
    singa_release(x.indices);
    singa_release(x.values);
}

/* ---- Converting ---- */

static singa_sparse as_coo(singa_scope *scope, singa_sparse x)
{
    if (!x.offsets)
        return x;
    singa_tensor *axes[] = {rows_of_entries(scope, x.offsets, size_of(x.values, 0)), x.indices};
    return (singa_sparse){x.shape, NULL, singa_stack(scope, axes, COUNT_OF(axes), 0), x.values};
}

/* A stable sort of COO entries by one axis. */
static singa_sparse sort_entries(singa_scope *scope, singa_sparse x, int axis)
{
    singa_tensor *order;
    singa_sort(scope, singa_select(scope, x.indices, 0, axis), 0, false, &order);
    x.indices = singa_index_select(scope, x.indices, 1, order);
    x.values = singa_index_select(scope, x.values, 0, order);
    return x;
}

static singa_sparse as_csr(singa_scope *scope, singa_sparse x)
{
    if (x.offsets)
        return x;
    x = sort_entries(scope, x, 0);
    singa_tensor *next_rows = ADD(singa_select(scope, x.indices, 0, 0), NUMBER(1));
    singa_tensor *counts = singa_zeros(scope, SINGA_INT64, shape_of_offsets(x.shape));
    x.offsets = singa_cumsum(scope, singa_scatter_add(scope, counts, 0, next_rows, NUMBER(1)), 0);
    x.indices = singa_clone(scope, singa_select(scope, x.indices, 0, 1));
    return x;
}

singa_sparse singa_sparse_to_coo(singa_scope *scope, singa_sparse x)
{
    if (!check_sparse(scope, "sparse_to_coo", x, false))
        return nothing;
    singa_mark mark = singa_scope_mark(scope);
    return conclude_sparse(scope, mark, "sparse_to_coo", as_coo(scope, x));
}

singa_sparse singa_sparse_to_csr(singa_scope *scope, singa_sparse x)
{
    if (!check_sparse(scope, "sparse_to_csr", x, true))
        return nothing;
    singa_mark mark = singa_scope_mark(scope);
    return conclude_sparse(scope, mark, "sparse_to_csr", as_csr(scope, x));
}

singa_tensor *singa_sparse_to_dense(singa_scope *scope, singa_sparse x)
{
    if (!check_sparse(scope, "sparse_to_dense", x, false) ||
        !check_layout(scope, "sparse_to_dense", dtype_of(x.values), x.shape))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *steps = MUL(as_coo(scope, x).indices, row_major_strides(scope, x.shape));
    singa_tensor *flat = singa_zeros(scope, dtype_of(x.values), SINGA_SHAPE(shape_count(&x.shape)));
    flat =
        singa_scatter_add(scope, flat, 0, singa_sum(scope, steps, SINGA_AXES(0), false), x.values);
    return conclude(scope, mark, "sparse_to_dense", singa_reshape(scope, flat, x.shape));
}

/* Of sorted indices [rank, Z]: true for each entry whose position is not that of the one before. */
static singa_tensor *starts_of_runs(singa_scope *scope, singa_tensor *indices)
{
    singa_tensor *changes = singa_ne(scope, singa_slice(scope, indices, 1, 1, INT64_MAX, 1),
                                     singa_slice(scope, indices, 1, 0, -1, 1));
    const int64_t first_entry[] = {singa_tensor_size(indices, 1) > 0, 0};
    return singa_pad(scope, singa_any(scope, changes, SINGA_AXES(0), false), first_entry,
                     COUNT_OF(first_entry), SINGA_PAD_CONSTANT, true);
}

singa_sparse singa_sparse_coalesce(singa_scope *scope, singa_sparse x)
{
    if (!check_sparse(scope, "sparse_coalesce", x, false))
        return nothing;
    singa_mark mark = singa_scope_mark(scope);
    x = as_coo(scope, x);
    for (int axis = x.shape.rank - 1; axis >= 0; axis--)
        x = sort_entries(scope, x, axis);
    singa_tensor *starts = starts_of_runs(scope, x.indices);
    singa_tensor *firsts = nonzero_positions(scope, starts);
    singa_tensor *runs = SUB(singa_cumsum(scope, starts, 0), NUMBER(1));
    singa_tensor *sums =
        singa_zeros(scope, singa_tensor_dtype(x.values), singa_tensor_shape(firsts));
    x.values = singa_scatter_add(scope, sums, 0, runs, x.values);
    x.indices = singa_index_select(scope, x.indices, 1, firsts);
    return conclude_sparse(scope, mark, "sparse_coalesce", x);
}

/* ---- Matrices ---- */

singa_sparse singa_sparse_transpose(singa_scope *scope, singa_sparse x)
{
    if (!check_sparse(scope, "sparse_transpose", x, true))
        return nothing;
    singa_mark mark = singa_scope_mark(scope);
    x = as_coo(scope, x);
    x.indices = singa_flip(scope, x.indices, 0);
    x.shape = SINGA_SHAPE(x.shape.sizes[1], x.shape.sizes[0]);
    return conclude_sparse(scope, mark, "sparse_transpose", x);
}

singa_tensor *singa_sparse_matmul(singa_scope *scope, singa_sparse a, singa_tensor *b)
{
    if (!check_sparse(scope, "sparse_matmul", a, true) || !check_tensor(scope, "sparse_matmul", b))
        return NULL;
    if (rank_of(b) < 1 || rank_of(b) > 2 || size_of(b, 0) != a.shape.sizes[1])
        return refuse(scope,
                      "sparse_matmul: cannot multiply %s by %s; the second must be a vector or a "
                      "matrix, with as many rows as the first has columns",
                      singa_format_shape(a.shape).text, SHAPE_TEXT(b));
    singa_mark mark = singa_scope_mark(scope);
    a = as_csr(scope, a);
    singa_sparse_matmul_parameters parameters = {.column_count = a.shape.sizes[1]};
    singa_tensor *matrix = rank_of(b) == 1 ? singa_unsqueeze(scope, b, 1) : b;
    singa_tensor *y = apply_into(scope, SINGA_OP_SPARSE_MATMUL, &parameters,
                                 INPUTS(a.offsets, a.indices, a.values, matrix), NULL);
    /* The op's errors already start with this function's name. */
    return singa_scope_unwind(scope, mark, rank_of(b) == 1 ? singa_squeeze(scope, y, 1) : y);
}
