/* GATHER and SCATTER. A scatter sorts its indices, so it needs no atomics, and adds in one order.
 */
#include "order.h"

extern const char order_index_source[];

enum {
    WIDEST_ELEMENT = 16,
    LEAST_CHUNK_SHIFT = 4 /* shorter chunks would not pay for their launch */
};

/* Kernels that only move bits share the program of float32. */
static source *index_source(recipe *plan, singa_dtype dtype)
{
    source *code = number_source(plan, usual_group_size(plan), dtype);
    source_include(code, order_index_source);
    return code;
}

static void pass_bounds(recipe *plan, int64_t limit, singa_op op)
{
    pass_place(plan, FAULT_WORD);
    pass_long(plan, limit);
    pass_int(plan, op);
}

/* Whether neighbours along `axis`, of `bytes` each, pair up into aligned elements. */
static bool pairs_up(const array *x, int axis, int bytes)
{
    bool fits = x->strides[axis] == 1 && x->shape[axis] % 2 == 0 &&
                array_alignment(x) >= 2 * (uint32_t)bytes;
    for (int other = 0; other < x->rank; other++)
        fits &= other == axis || x->strides[other] % 2 == 0;
    return fits;
}

static void pair_up(array *x, int axis)
{
    for (int other = 0; other < x->rank; other++)
        x->strides[other] /= other == axis ? 1 : 2;
    *x = array_slice(x, axis, 0, x->shape[axis] / 2);
}

static void gather_lines(recipe *plan, const line_operands *operands, const void *options)
{
    (void)options;
    array y = *operands->of[0];
    array x = *operands->of[1];
    const array *index = operands->of[2];
    /* Where whole rows are picked, as from an embedding, they move in wide pieces. */
    int bytes = (int)singa_dtype_size(x.dtype);
    for (int axis = 0; axis < x.rank; axis++) {
        while (axis != operands->axis && index->strides[axis] == 0 && bytes < WIDEST_ELEMENT &&
               pairs_up(&x, axis, bytes) && pairs_up(&y, axis, bytes)) {
            pair_up(&x, axis);
            pair_up(&y, axis);
            bytes *= 2;
        }
    }
    line_operands wide = {operands->axis, 3, {&y, &x, index}};
    lines shape = cut_lines(&wide, 1);
    launch_parts(plan, index_source(plan, SINGA_FLOAT32), "gather", &shape, &wide);
    pass_bounds(plan, x.shape[operands->axis], SINGA_OP_GATHER);
    pass_int(plan, bytes);
}

void plan_gather(recipe *plan, const call *request)
{
    const singa_gather_parameters *gather = request->parameters;
    line_operands operands = {
        gather->axis, 3, {request->outputs[0], request->inputs[0], request->inputs[1]}};
    add_in_slices(plan, gather_lines, &operands, NULL);
    recipe_name(plan, "direct");
}

enum { TERMS, Y, TARGETS, ORIGINS, CARRIES, SCATTER_OPERANDS };

static void replace_in_lines(recipe *plan, const line_operands *operands, const void *options)
{
    (void)options;
    lines shape = cut_lines(operands, 1);
    launch_parts(plan, index_source(plan, SINGA_FLOAT32), "scatter_last", &shape, operands);
    pass_bounds(plan, operands->of[Y]->shape[operands->axis], SINGA_OP_SCATTER);
}

static void add_in_lines(recipe *plan, const line_operands *operands, const void *options)
{
    (void)options;
    const array *y = operands->of[Y];
    source *code = index_source(plan, y->dtype);
    /* With chunks near the root of the length, no work-item adds much more than that. */
    lines shape = cut_lines(operands, 1);
    int shift =
        (int)larger(__builtin_ctzll(power_of_two_from(shape.length)) / 2, LEAST_CHUNK_SHIFT);
    lines chunks = cut_lines(operands, INT64_C(1) << shift);

    line_operands stage = *operands;
    array carries;
    if (chunks.parts.value > 1) {
        carries = scratch_like(plan, operands->of[TERMS], singa_dtype_arithmetic(y->dtype),
                               operands->axis, chunks.parts.value);
        stage.of[CARRIES] = &carries;
        stage.of[Y] = NULL;
        launch_parts(plan, code, "scatter_add", &chunks, &stage);
        pass_bounds(plan, y->shape[operands->axis], SINGA_OP_SCATTER);
        pass_int(plan, shift);
        stage.of[Y] = y;
    }
    launch_parts(plan, code, "scatter_add", &shape, &stage);
    pass_bounds(plan, y->shape[operands->axis], SINGA_OP_SCATTER);
    pass_int(plan, shift);
}

/* Lines that are broadcast are sorted once. */
static void sort_index(recipe *plan, const array *index, int axis, array *targets, array *origins)
{
    array distinct = *index;
    for (int other = 0; other < index->rank; other++)
        if (other != axis && index->strides[other] == 0)
            distinct.shape[other] = 1;
    *targets = scratch_like(plan, &distinct, SINGA_INT64, axis, index->shape[axis]);
    *origins = scratch_like(plan, &distinct, SINGA_INT64, axis, index->shape[axis]);
    recipe_add(plan, &(call){.op = SINGA_OP_SORT,
                             .parameters = &(singa_sort_parameters){.axis = axis},
                             .inputs = {&distinct},
                             .outputs = {targets, origins}});
    for (int other = 0; other < index->rank; other++)
        targets->shape[other] = origins->shape[other] = index->shape[other];
}

void plan_scatter(recipe *plan, const call *request)
{
    const singa_scatter_parameters *scatter = request->parameters;
    const array *index = request->inputs[1];
    line_operands operands = {
        scatter->axis, SCATTER_OPERANDS, {request->inputs[2], request->outputs[0], index}};
    array targets;
    array origins;
    if (index->shape[scatter->axis] > 1) {
        sort_index(plan, index, scatter->axis, &targets, &origins);
        operands.of[TARGETS] = &targets;
        operands.of[ORIGINS] = &origins;
    }
    add_in_slices(plan, scatter->accumulate ? add_in_lines : replace_in_lines, &operands, NULL);
    recipe_name(plan, "sorted");
}
