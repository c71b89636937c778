/* MATMUL: as an inner product when b is the transposed weight of a linear layer, which oneDNN may
 * then have packed, and otherwise as a product of the matrices as they lie. */
#include "onednn.h"

/* oneDNN broadcasts a leading axis of size 1. */
static tensor without_repeats(tensor matrices)
{
    for (int axis = 0; axis < matrices.form.rank - 2; axis++)
        if (matrices.form.strides[axis] == 0)
            matrices.form.shape[axis] = 1;
    return matrices;
}

static void transpose(tensor *matrices)
{
    int rank = matrices->form.rank;
    if (is_present(matrices))
        matrices->form = swap_axes(matrices->form, rank - 2, rank - 1);
}

/* A column-major y is the row-major product of the transposes, in the other order. */
static void transpose_product(tensor *a, tensor *b, epilogue *after)
{
    tensor first = *a;
    *a = *b;
    *b = first;
    tensor *all[] = {a, b, &after->y, &after->bias, &after->residual, &after->gate};
    for (size_t index = 0; index < COUNT_OF(all); index++)
        transpose(all[index]);
}

/* A GEMM packs as it goes, so the transposition that it would ask for gains nothing. */
static void offer_packing(kernel *built, problem *posed, const tensor *weight)
{
    problem packing = *posed;
    packing.weights = tagged_layout(built, &weight->form, dnnl_format_tag_any);
    const_dnnl_primitive_desc_t chosen = try_to_choose(built, &packing);
    if (chosen && !uses_gemm(chosen))
        *posed = packing;
}

void build_matmul(kernel *built)
{
    tensor a = without_repeats(input(built, 0));
    tensor b = without_repeats(input(built, 1));
    epilogue after = epilogue_of(built);
    after.bias = input(built, SINGA_INPUT_BIAS);
    if (!is_row_major(&after.y.form))
        transpose_product(&a, &b, &after);
    require(built, is_row_major(&after.y.form), "the result is not dense");
    for (int axis = 0; axis < a.form.rank - 2; axis++)
        require(built, a.form.shape[axis] * b.form.shape[axis] >= after.y.form.shape[axis],
                "both operands are broadcast");

    problem posed = {.kind = MATRIX_PRODUCT, .pass = dnnl_forward_inference};
    posed.source = layout_of(built, &a.form);
    posed.destination = layout_of(built, &after.y.form);
    tensor weight = b;
    transpose(&weight);
    if (a.form.rank == 2 && is_row_major(&a.form) && is_row_major(&weight.form)) {
        posed.kind = INNER_PRODUCT;
        b = weight;
    }
    posed.weights = layout_of(built, &b.form);
    if (posed.kind == INNER_PRODUCT)
        offer_packing(built, &posed, &b);
    argument arguments[] = {
        {DNNL_ARG_SRC, READ, a}, {DNNL_ARG_WEIGHTS, PACK, b}, {DNNL_ARG_DST, WRITE, after.y}, {0}};
    add_with_epilogue(built, &posed, choose(built, &posed), arguments, after);
}
