/* SOFTMAX and SOFTMAX_GRADIENT, along the axis that is innermost in memory. */
#include "onednn.h"

#include <math.h>
#include <string.h>

enum { NARROW_NAN = 0x7fc0 };

static float widen(uint16_t narrow)
{
    uint32_t bits = (uint32_t)narrow << 16;
    float wide;
    memcpy(&wide, &bits, sizeof wide);
    return wide;
}

/* Whether the row holds no NaN or +infinity, and something above -infinity. */
static bool has_softmax(const void *x, singa_dtype dtype, int64_t first, int64_t end)
{
    int too_large = 0;
    int large_enough = 0;
    if (dtype == SINGA_FLOAT32) {
        const float *values = x;
#pragma omp simd reduction(| : too_large, large_enough)
        for (int64_t index = first; index < end; index++) {
            too_large |= !(values[index] < INFINITY);
            large_enough |= values[index] > -INFINITY;
        }
    } else {
        for (int64_t index = first; index < end; index++) {
            float value = widen(((const uint16_t *)x)[index]);
            too_large |= !(value < INFINITY);
            large_enough |= value > -INFINITY;
        }
    }
    return large_enough && !too_large;
}

/* oneDNN's exponential makes a number of NaN, and so would hide it in part of a row. */
static void spoil_rows(void *const *addresses, const extent *size)
{
    void *y = addresses[1];
#pragma omp parallel for schedule(static) if (size->count >= LEAST_PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < size->count; first += size->row_length) {
        int64_t end = first + size->row_length;
        if (has_softmax(addresses[0], size->dtype, first, end))
            continue;
        for (int64_t index = first; index < end; index++) {
            if (size->dtype == SINGA_FLOAT32)
                ((float *)y)[index] = NAN;
            else
                ((uint16_t *)y)[index] = NARROW_NAN;
        }
    }
}

static tensor as_rows(kernel *built, tensor subject)
{
    const singa_softmax_parameters *parameters = built->request->parameters;
    singa_operand *form = &subject.form;
    int64_t length = form->shape[parameters->axis];
    require(built,
            is_dense(form) && form->strides[parameters->axis] <= 1 &&
                same_layout(form, built->request->outputs[0]),
            "the operands are not dense and alike, with the axis innermost");
    *form = split_axis(flattened(*form), 0, element_count(form) / length);
    return subject;
}

static problem pose(kernel *built, const tensor *rows)
{
    const singa_softmax_parameters *parameters = built->request->parameters;
    return (problem){.kind = SOFTMAX,
                     .pass = dnnl_forward_training,
                     .algorithm = parameters->logarithm ? dnnl_softmax_log : dnnl_softmax_accurate,
                     .source = layout_of(built, &rows->form),
                     .axis = 1};
}

void build_softmax(kernel *built)
{
    const singa_softmax_parameters *parameters = built->request->parameters;
    require(built, !parameters->logarithm, "oneDNN's logarithm loses the digits of large logits");
    tensor x = as_rows(built, input(built, 0));
    tensor y = as_rows(built, output(built, 0));
    require(built, x.form.shape[1] <= LONGEST_ROW, "oneDNN's sum of so long a row is inaccurate");
    require(built, x.form.dtype == SINGA_FLOAT32, "oneDNN 2 rounds bfloat16 exponentials twice");
    problem posed = pose(built, &x);
    add_primitive(built, choose(built, &posed),
                  (argument[]){{DNNL_ARG_SRC, READ, x}, {DNNL_ARG_DST, WRITE, y}, {0}});
    extent size = {x.form.dtype, element_count(&x.form), .row_length = x.form.shape[1]};
    add_loop(built, spoil_rows, size, (place[]){x.place, y.place}, 2);
}

void build_softmax_gradient(kernel *built)
{
    tensor dy = as_rows(built, input(built, 0));
    problem posed = pose(built, &dy);
    posed.forward = choose(built, &posed);
    posed.pass = dnnl_backward_data;
    argument arguments[] = {{DNNL_ARG_DIFF_DST, READ, dy},
                            {DNNL_ARG_DST, READ, as_rows(built, input(built, 1))},
                            {DNNL_ARG_DIFF_SRC, WRITE, as_rows(built, output(built, 0))},
                            {0}};
    add_primitive(built, choose(built, &posed), arguments);
}
