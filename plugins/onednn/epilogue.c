/* The epilogue: as post-ops where the primitive takes them, and otherwise in one pass of ours.
 * That pass always has the ReLU and the gate, since oneDNN's versions mishandle NaN.
 * Either way the additions come after the sum and in order, so that fusing changes no bit. */
#include "onednn.h"

#include <string.h>

enum { SOURCE, BIAS, RESIDUAL, GATE, DESTINATION, PASS_OPERANDS };

/* Each stage goes over this many elements, which stay in the L1 cache for the next. */
enum { CHUNK_ELEMENTS = 1024 };

/* The bits of bfloat16's -0 and -infinity, between which the negative numbers lie. */
enum { NARROW_MINUS_ZERO = 0x8000, NARROW_MINUS_INFINITY = 0xff80 };

static void add_to(float *y, const float *addend, int64_t count)
{
#pragma omp simd
    for (int64_t index = 0; index < count; index++)
        y[index] += addend[index];
}

static void finish_floats(void *const *at, bool rectify, int64_t first, int64_t count)
{
    float *y = (float *)at[DESTINATION] + first;
    if (at[BIAS])
        add_to(y, at[BIAS], count);
    if (at[RESIDUAL])
        add_to(y, (const float *)at[RESIDUAL] + first, count);
    if (rectify) {
#pragma omp simd
        for (int64_t index = 0; index < count; index++)
            y[index] = y[index] < 0 ? 0 : y[index];
    }
    if (at[GATE]) {
        const float *gate = (const float *)at[GATE] + first;
#pragma omp simd
        for (int64_t index = 0; index < count; index++) {
            float value = y[index];
            y[index] = gate[index] <= 0 ? 0 : value;
        }
    }
}

static bool is_negative(uint16_t narrow)
{
    return narrow > NARROW_MINUS_ZERO && narrow <= NARROW_MINUS_INFINITY;
}

static void finish_narrow(void *const *at, bool rectify, int64_t first, int64_t count)
{
    uint16_t *y = at[DESTINATION];
    const uint16_t *gate = at[GATE];
    for (int64_t index = first; rectify && index < first + count; index++)
        y[index] = is_negative(y[index]) ? 0 : y[index];
    for (int64_t index = first; gate && index < first + count; index++) {
        bool is_shut = gate[index] % NARROW_MINUS_ZERO == 0 || is_negative(gate[index]);
        y[index] = is_shut ? 0 : y[index];
    }
}

static void finish(void *const *at, const extent *size)
{
    size_t bytes = singa_dtype_size(size->dtype);
    int64_t chunk = at[BIAS] ? size->row_length : CHUNK_ELEMENTS;
#pragma omp parallel for schedule(static) if (size->count >= LEAST_PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < size->count; first += chunk) {
        int64_t count = size->count - first < chunk ? size->count - first : chunk;
        if (at[SOURCE])
            memcpy((char *)at[DESTINATION] + first * bytes, (char *)at[SOURCE] + first * bytes,
                   count * bytes);
        (size->dtype == SINGA_FLOAT32 ? finish_floats : finish_narrow)(at, size->rectify, first,
                                                                       count);
    }
}

/* Whether the bias is one vector along y's innermost axis. */
static bool repeats_by_rows(const singa_operand *bias, const singa_operand *y)
{
    for (int axis = 0; axis < y->rank; axis++)
        if (bias->strides[axis] != 0 && (bias->strides[axis] != 1 || y->strides[axis] != 1))
            return false;
    return true;
}

static void require_like(kernel *built, const tensor *part, const tensor *y)
{
    require(built, !is_present(part) || same_layout(&part->form, &y->form),
            "a residual or a gate is not laid out as the result is");
}

/* Its activation is RELU or none. Without a `source` it works in place. */
static void add_pass(kernel *built, place source, epilogue pass)
{
    bool adds = is_present(&pass.bias) || is_present(&pass.residual);
    if (!adds && !pass.activation && !is_present(&pass.gate))
        return;
    const singa_operand *y = &pass.y.form;
    singa_operand vector = distinct_part(pass.bias.form);
    require(built, is_dense(y), "the result has gaps");
    require(built, !adds || y->dtype == SINGA_FLOAT32, "bfloat16 would be rounded twice");
    require(built, !is_present(&pass.bias) || repeats_by_rows(&pass.bias.form, y),
            "the bias is not a row");
    require_like(built, &pass.residual, &pass.y);
    require_like(built, &pass.gate, &pass.y);
    extent size = {y->dtype, element_count(y), element_count(&vector), pass.activation};
    place places[] = {source, pass.bias.place, pass.residual.place, pass.gate.place, pass.y.place};
    add_loop(built, finish, size, places, PASS_OPERANDS);
}

tensor add_gate(kernel *built, tensor source, tensor gate)
{
    if (!is_present(&gate))
        return source;
    tensor gated = reserve_like(built, IN_SCRATCH, source.form);
    add_pass(built, source.place, (epilogue){.y = gated, .gate = gate});
    return gated;
}

static void add_afterwards(kernel *built, epilogue after)
{
    if (after.activation && after.activation != SINGA_FN_RELU) {
        require(built, after.y.form.dtype == SINGA_FLOAT32, "bfloat16 would be rounded twice");
        add_pass(built, (place){0},
                 (epilogue){.y = after.y, .bias = after.bias, .residual = after.residual});
        add_function(built, after.activation, after.y, after.y);
        after = (epilogue){.y = after.y, .gate = after.gate};
    }
    add_pass(built, (place){0}, after);
}

epilogue epilogue_of(const kernel *built)
{
    return (epilogue){.y = output(built, 0),
                      .residual = input(built, SINGA_INPUT_RESIDUAL),
                      .activation = *(const singa_function *)built->request->parameters,
                      .gate = input(built, SINGA_INPUT_GATE)};
}

/* A problem with its post-ops, and the arguments of both. */
typedef struct fusion {
    problem posed;
    argument arguments[MOST_ARGUMENTS];
    int count;
} fusion;

/* oneDNN's own `sum` would start the sum from the addend, which rounds differently. */
static void fuse_addend(kernel *built, fusion *fused, tensor addend, const singa_operand *y)
{
    if (!is_present(&addend))
        return;
    addend.form = distinct_part(addend.form);
    /* Post-ops take any addend to be dense. */
    singa_operand dense = same_layout(&addend.form, y) ? *y : row_major(addend.form);
    int position = fused->posed.post_op_count++;
    fused->posed.post_ops[position] = (post_op){.addend = layout_of(built, &dense)};
    fused->arguments[fused->count++] =
        (argument){DNNL_ARG_ATTR_MULTIPLE_POST_OP(position) | DNNL_ARG_SRC_1, READ, addend};
}

/* The post-ops of a batched product misplace an addend that is broadcast in other ways. */
static bool is_row_or_whole(const singa_operand *addend)
{
    singa_operand distinct = distinct_part(*addend);
    return !is_broadcast(addend) || element_count(&distinct) == distinct.shape[distinct.rank - 1];
}

/* Adds the primitive with what it can take of the epilogue, and leaves the rest in `after`. Returns
 * false, having done nothing, if that is none or would cost the primitive its implementation. */
static bool add_fused(kernel *built, const problem *posed, const char *implementation,
                      const argument *arguments, epilogue *after)
{
    if (!is_row_or_whole(&after->bias.form))
        return false;
    fusion fused = {.posed = *posed};
    for (; arguments[fused.count].name; fused.count++)
        fused.arguments[fused.count] = arguments[fused.count];
    fuse_addend(built, &fused, after->bias, &after->y.form);
    fuse_addend(built, &fused, after->residual, &after->y.form);
    epilogue rest = {.y = after->y, .gate = after->gate};
    if (find_function(built, after->activation, &fused.posed.post_ops[fused.posed.post_op_count]))
        fused.posed.post_op_count++;
    else
        rest.activation = after->activation;
    if (fused.posed.post_op_count == 0)
        return false;
    const_dnnl_primitive_desc_t chosen = try_to_choose(built, &fused.posed);
    if (!chosen || strcmp(name_of(chosen), implementation) != 0)
        return false;
    add_primitive(built, chosen, fused.arguments);
    *after = rest;
    return true;
}

/* Where our pass is needed anyway, it adds faster than post-ops do. */
static bool wants_post_ops(const problem *posed, const_dnnl_primitive_desc_t chosen,
                           const epilogue *after)
{
    /* A convolution by GEMM misplaces its addends. */
    if (posed->kind == CONVOLUTION && uses_gemm(chosen))
        return false;
    bool is_product =
        posed->kind == CONVOLUTION || posed->kind == MATRIX_PRODUCT || posed->kind == INNER_PRODUCT;
    bool needs_pass =
        after->activation == SINGA_FN_RELU || (!after->activation && is_present(&after->gate));
    bool pass_can_add =
        after->y.form.dtype == SINGA_FLOAT32 && repeats_by_rows(&after->bias.form, &after->y.form);
    return is_product && posed->pass == dnnl_forward_inference && !(needs_pass && pass_can_add);
}

void add_with_epilogue(kernel *built, const problem *posed, const_dnnl_primitive_desc_t chosen,
                       const argument *arguments, epilogue after)
{
    require_like(built, &after.residual, &after.y);
    /* The primitive may keep partial sums in y. */
    if (is_present(&after.residual) && after.residual.form.alias >= 0) {
        tensor saved = reserve_like(built, IN_SCRATCH, after.residual.form);
        add_copy(built, after.residual, saved);
        after.residual = saved;
    }
    if (!wants_post_ops(posed, chosen, &after) ||
        !add_fused(built, posed, name_of(chosen), arguments, &after))
        add_primitive(built, chosen, arguments);
    add_afterwards(built, after);
}
