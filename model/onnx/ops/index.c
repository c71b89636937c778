/* Gathering and scattering. A position outside its axis is reported by the kernel that meets it. */
#include "onnx/ops/tensor.h"

/* Appends the sizes of x from axis `start`, short of `stop`. */
static void append_sizes(singa_scope *scope, singa_shape *shape, const singa_tensor *x, int start,
                         int stop)
{
    if (shape->rank + stop - start > SINGA_MAX_RANK)
        invalid(scope, "the result would have more than %d axes", SINGA_MAX_RANK);
    for (int axis = start; axis < stop && !failed(scope); axis++)
        shape->sizes[shape->rank++] = singa_tensor_size(x, axis);
}

static singa_tensor *run_gather(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *index = onnx_input(call, 1);
    int axis = axis_of(call, x, 0);
    singa_shape shape = {0};
    append_sizes(scope, &shape, x, 0, axis);
    append_sizes(scope, &shape, index, 0, singa_tensor_rank(index));
    append_sizes(scope, &shape, x, axis + 1, singa_tensor_rank(x));

    if (onnx_is_known(call, 1) && singa_tensor_count(index) == 1 && !holds_floats(index))
        return singa_reshape(scope, singa_select(scope, x, axis, onnx_input_integer(call, 1, 0)),
                             shape);
    index = from_start(scope, singa_flatten(scope, index, 0), singa_tensor_size(x, axis));
    return singa_reshape(scope, singa_index_select(scope, x, axis, index), shape);
}

static singa_tensor *run_gather_elements(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = axis_of(call, x, 0);
    singa_tensor *index = from_start(scope, onnx_input(call, 1), singa_tensor_size(x, axis));
    return singa_gather(scope, x, axis, index);
}

/* Indexing by tuples, as indexing of rows. */
struct rows {
    singa_tensor *x;     /* [batch, rows, width] */
    singa_tensor *index; /* [batch, tuples, width], the same along the width */
    singa_shape shape;   /* of the addressed elements, as the op sees them */
};

static struct rows as_rows(singa_scope *scope, singa_tensor *x, singa_tensor *tuples,
                           int64_t batch_rank)
{
    struct rows rows = {0};
    int rank = singa_tensor_rank(x);
    int last = singa_tensor_rank(tuples) - 1;
    int64_t length = singa_tensor_size(tuples, -1);
    bool fits = batch_rank >= 0 && batch_rank <= last && batch_rank + length <= rank;
    for (int axis = 0; fits && axis < batch_rank; axis++)
        fits = singa_tensor_size(x, axis) == singa_tensor_size(tuples, axis);
    if (!fits) {
        invalid(scope, "the indices %s do not address %s past %" PRId64 " batch axes",
                SHAPE_TEXT(tuples), SHAPE_TEXT(x), batch_rank);
        return rows;
    }
    int first = (int)batch_rank;
    int stop = first + (int)length;
    append_sizes(scope, &rows.shape, tuples, 0, last);
    append_sizes(scope, &rows.shape, x, stop, rank);

    int64_t batch = cells_between(x, 0, first);
    int64_t count = cells_between(tuples, first, last);
    int64_t width = cells_between(x, stop, rank);
    tuples = RESHAPE(tuples, batch, count, length);
    singa_tensor *row = singa_zeros(scope, SINGA_INT64, SINGA_SCALAR_SHAPE);
    for (int axis = first; axis < stop; axis++) {
        int64_t size = singa_tensor_size(x, axis);
        singa_tensor *position = singa_slice(scope, tuples, 2, axis - first, axis - first + 1, 1);
        position = from_start(scope, position, size);
        /* A bad position must not carry into another row. A negative row stays negative. */
        singa_tensor *inside = singa_logical_and(scope, singa_ge(scope, position, NUMBER(0)),
                                                 singa_lt(scope, position, NUMBER(size)));
        row = WHERE(inside, ADD(MUL(row, NUMBER(size)), position), NUMBER(-1));
    }
    rows.x = RESHAPE(x, batch, cells_between(x, first, stop), width);
    rows.index = singa_expand(scope, row, SINGA_SHAPE(batch, count, width));
    return rows;
}

static singa_tensor *run_gather_tuples(singa_scope *scope, struct onnx_call *call)
{
    struct rows rows = as_rows(scope, onnx_input(call, 0), onnx_input(call, 1),
                               onnx_integer(call->node, "batch_dims", 0));
    return singa_reshape(scope, singa_gather(scope, rows.x, 1, rows.index), rows.shape);
}

/* ---- Scattering ---- */

/* Sorting brings each target's updates together, a scan combines them, and the last one wins. */
static singa_tensor *scatter_by(singa_scope *scope, binary_function *combine, singa_tensor *x,
                                int axis, singa_tensor *index, singa_tensor *updates)
{
    singa_tensor *order;
    index = singa_sort(scope, index, axis, false, &order);
    updates = scan_by(scope, combine, singa_gather(scope, updates, axis, order), axis, index);
    updates = combine(scope, singa_gather(scope, x, axis, index), updates);
    return singa_scatter(scope, x, axis, index, updates);
}

static singa_tensor *scatter_mean(singa_scope *scope, singa_tensor *x, int axis,
                                  singa_tensor *index, singa_tensor *updates)
{
    singa_tensor *ones = singa_full(scope, SINGA_INT64, singa_tensor_shape(x), 1);
    singa_tensor *count = singa_scatter_add(scope, ones, axis, index, NUMBER(1));
    singa_tensor *counts = singa_gather(scope, count, axis, index);
    x = as_arithmetic(scope, x);
    updates = as_arithmetic(scope, updates);
    /* Each term is divided first, since their sum may overflow where their mean does not. */
    if (holds_floats(x))
        return singa_scatter_add(scope, DIV(x, count), axis, index, DIV(updates, counts));
    singa_tensor *whole = singa_scatter_add(scope, singa_floor_divide(scope, x, count), axis, index,
                                            singa_floor_divide(scope, updates, counts));
    singa_tensor *rest = singa_scatter_add(scope, singa_remainder(scope, x, count), axis, index,
                                           singa_remainder(scope, updates, counts));
    return ADD(whole, singa_floor_divide(scope, rest, count));
}

/* index and updates have x's shape, but for the axis. */
static singa_tensor *scatter(singa_scope *scope, const struct onnx_call *call, singa_tensor *x,
                             int axis, singa_tensor *index, singa_tensor *updates)
{
    static const struct {
        const char *name;
        binary_function *combine;
    } reductions[] = {
        {"add", singa_add}, {"mul", singa_mul}, {"max", singa_maximum}, {"min", singa_minimum}};

    if (says(call, "reduction", "add") && singa_tensor_dtype(x) != SINGA_BOOL)
        return singa_scatter_add(scope, x, axis, index, updates);
    if (says(call, "reduction", "mean"))
        return cast_like(scope, scatter_mean(scope, x, axis, index, updates), x);
    for (size_t row = 0; row < COUNT_OF(reductions); row++)
        if (says(call, "reduction", reductions[row].name))
            return scatter_by(scope, reductions[row].combine, x, axis, index, updates);
    return singa_scatter(scope, x, axis, index, updates);
}

/* The index may cover only a corner of x, and the rest stays as it is. */
static singa_tensor *scatter_in_corner(singa_scope *scope, const struct onnx_call *call,
                                       singa_tensor *x, int axis, singa_tensor *index,
                                       singa_tensor *updates)
{
    for (int other = 0; other < singa_tensor_rank(x); other++) {
        int64_t covered = singa_tensor_size(index, other);
        if (other == axis || covered >= singa_tensor_size(x, other))
            continue;
        singa_tensor *corner = singa_slice(scope, x, other, 0, covered, 1);
        singa_tensor *parts[] = {scatter_in_corner(scope, call, corner, axis, index, updates),
                                 singa_slice(scope, x, other, covered, INT64_MAX, 1)};
        return singa_concat(scope, parts, COUNT_OF(parts), other);
    }
    return scatter(scope, call, x, axis, index, updates);
}

static singa_tensor *updates_of(singa_scope *scope, struct onnx_call *call, singa_shape shape)
{
    singa_tensor *updates = onnx_input(call, 2);
    if (!same_shape(singa_tensor_shape(updates), shape))
        return invalid(scope, "the updates are %s, but the indices address %s", SHAPE_TEXT(updates),
                       singa_format_shape(shape).text);
    return updates;
}

static singa_tensor *run_scatter_elements(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = axis_of(call, x, 0);
    singa_tensor *index = from_start(scope, onnx_input(call, 1), singa_tensor_size(x, axis));
    singa_tensor *updates = updates_of(scope, call, singa_tensor_shape(index));
    if (singa_tensor_rank(index) != singa_tensor_rank(x))
        return invalid(scope, "the indices %s differ in rank from %s", SHAPE_TEXT(index),
                       SHAPE_TEXT(x));
    return scatter_in_corner(scope, call, x, axis, index, updates);
}

static singa_tensor *run_scatter_tuples(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    struct rows rows = as_rows(scope, x, onnx_input(call, 1), 0);
    singa_tensor *updates =
        singa_reshape(scope, updates_of(scope, call, rows.shape), singa_tensor_shape(rows.index));
    return singa_reshape(scope, scatter(scope, call, rows.x, 1, rows.index, updates),
                         singa_tensor_shape(x));
}

/* ---- By a position for each sample ---- */

/* A vector of integers as int64, shaped to meet that axis of x. */
static singa_tensor *for_each_sample(singa_scope *scope, singa_tensor *vector,
                                     const singa_tensor *x, int axis)
{
    if (holds_floats(vector) ||
        !same_shape(singa_tensor_shape(vector), SINGA_SHAPE(singa_tensor_size(x, axis))))
        return invalid(scope, "%s is not a vector of integers as long as axis %d of %s",
                       SHAPE_TEXT(vector), axis, SHAPE_TEXT(x));
    return aligned(scope, as_arithmetic(scope, vector), axis, singa_tensor_rank(x));
}

static singa_tensor *positions_along(singa_scope *scope, const singa_tensor *x, int axis)
{
    return aligned(scope, counting(scope, singa_tensor_size(x, axis)), axis, singa_tensor_rank(x));
}

static singa_tensor *run_write_cache(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *cache = onnx_input(call, 0);
    singa_tensor *update = onnx_input(call, 1);
    int axis = axis_of(call, cache, -2);
    int64_t size = singa_tensor_size(cache, axis);
    if (axis == 0 || singa_tensor_size(update, axis) > size)
        return invalid(scope, "%s cannot be written along axis %d of %s", SHAPE_TEXT(update), axis,
                       SHAPE_TEXT(cache));
    singa_tensor *index = positions_along(scope, update, axis);
    if (onnx_has_input(call, 2))
        index = ADD(index, for_each_sample(scope, onnx_input(call, 2), update, 0));
    if (says(call, "mode", "circular"))
        index = singa_remainder(scope, index, NUMBER(size));
    index = singa_expand(scope, index, singa_tensor_shape(update));
    return singa_scatter(scope, cache, axis, index, update);
}

static void check_reverse(struct onnx_problems *problems, const struct onnx_node *node)
{
    if (onnx_integer(node, "batch_axis", 1) == onnx_integer(node, "time_axis", 0))
        onnx_refuse(problems, node, "one axis for both batch and time");
}

static singa_tensor *run_reverse(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = (int)onnx_integer(call->node, "time_axis", 0);
    if (singa_tensor_rank(x) < 2)
        return invalid(scope, "%s lacks an axis for batch or time", SHAPE_TEXT(x));
    singa_tensor *lengths = for_each_sample(scope, onnx_input(call, 1), x, 1 - axis);
    singa_tensor *time = positions_along(scope, x, axis);
    /* A negative length gives a negative position, which is an error too. */
    singa_tensor *index = WHERE(singa_lt(scope, time, singa_abs(scope, lengths)),
                                SUB(SUB(lengths, NUMBER(1)), time), time);
    return singa_gather(scope, x, axis, singa_expand(scope, index, singa_tensor_shape(x)));
}

static const struct onnx_rule axis_rule[] = {{"axis", ONNX_INTEGER}, {0}};
static const struct onnx_rule scatter_rules[] = {
    {"axis", ONNX_INTEGER},
    {"reduction", ONNX_TEXT, "none|add|mul|max|min|mean", .since = 16},
    {0}};

/* A table of floats that Gather reads is an embedding. */
const struct onnx_op onnx_indexing_ops[] = {
    {"Gather", run_gather, "wx", .rules = axis_rule},
    {"GatherElements", run_gather_elements, "px", .since = 11, .rules = axis_rule},
    {"GatherND", run_gather_tuples, "px", .since = 11,
     .rules = ONNX_RULES({"batch_dims", ONNX_INTEGER, .since = 12})},
    {"ReverseSequence", run_reverse, "px", .since = 10,
     .rules = ONNX_RULES({FLAG("batch_axis")}, {FLAG("time_axis")}), .check = check_reverse},
    {"Scatter", run_scatter_elements, "xxx", .since = 9, .rules = axis_rule},
    {"ScatterElements", run_scatter_elements, "xxx", .since = 11, .rules = scatter_rules},
    {"ScatterND", run_scatter_tuples, "xxx", .since = 11, .rules = scatter_rules + 1},
    {"TensorScatter", run_write_cache, "xxX", .since = 24,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {"mode", ONNX_TEXT, "linear|circular"})},
    {0},
};
