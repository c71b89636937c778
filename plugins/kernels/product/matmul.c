/* MATMUL as a product. */
#include "product.h"

#include <string.h>

/* The arrays of a call, after those that have y's shape. */
enum { A = LAYOUTS, B, OPERANDS };

/* With `transposed`, it is the product of b's transpose and a's, which gives y's. */
static product describe(const array *const *operands, const axes *batch, const strides *steps,
                        bool transposed)
{
    const array *y = operands[RESULT];
    int down = y->rank - (transposed ? 1 : 2);
    int across = y->rank - (transposed ? 2 : 1);
    int left = transposed ? B : A;
    int right = transposed ? A : B;
    const array *a = operands[left];
    const array *b = operands[right];
    product work = {
        .dtype = y->dtype,
        .shape = {space_of(batch->sizes[0].value, batch->sizes[1].value, batch->sizes[2].value),
                  space_of(y->shape[down], 1, 1), space_of(y->shape[across], 1, 1),
                  space_of(a->shape[across], 1, 1)},
        .a = {.lines = {{.offset = a->strides[down]}},
              .depth = {{.offset = a->strides[across]}},
              .height = 1,
              .width = 1},
        .b = {.lines = {{.offset = b->strides[across]}},
              .depth = {{.offset = b->strides[down]}},
              .height = 1,
              .width = 1},
        .a_place = a->place,
        .b_place = b->place};
    memcpy(work.a.batch, steps[left].of, sizeof work.a.batch);
    memcpy(work.b.batch, steps[right].of, sizeof work.b.batch);
    for (int index = 0; index < LAYOUTS; index++) {
        const array *x = operands[index];
        if (!x)
            continue;
        work.places[index] = x->place;
        work.layouts[index] = (layout){.rows = {x->strides[down]}, .column = x->strides[across]};
        memcpy(work.layouts[index].batch, steps[index].of, sizeof work.layouts[index].batch);
    }
    return work;
}

/* For a batch with more axes than a product has coordinates. */
static void add_each_of_first_axis(recipe *plan, const call *request)
{
    for (int64_t index = 0; index < request->outputs[0]->shape[0]; index++) {
        array inputs[SINGA_INPUT_GATE + 1];
        array y = array_select(request->outputs[0], 0, index);
        call part = {.op = request->op, .parameters = request->parameters, .outputs = {&y}};
        for (int slot = 0; slot <= SINGA_INPUT_GATE; slot++) {
            if (!request->inputs[slot])
                continue;
            inputs[slot] = array_select(request->inputs[slot], 0, index);
            part.inputs[slot] = &inputs[slot];
        }
        recipe_add(plan, &part);
    }
}

void plan_matmul(recipe *plan, const call *request)
{
    const singa_matmul_parameters *parameters = request->parameters;
    const array *operands[OPERANDS] = {[RESULT] = request->outputs[0],
                                       [BIAS] = request->inputs[SINGA_INPUT_BIAS],
                                       [RESIDUAL] = request->inputs[SINGA_INPUT_RESIDUAL],
                                       [GATE] = request->inputs[SINGA_INPUT_GATE],
                                       [A] = request->inputs[0],
                                       [B] = request->inputs[1]};
    axes batch;
    strides steps[OPERANDS];
    uint32_t batch_axes = (1U << (operands[RESULT]->rank - 2)) - 1;
    if (!merge_axes(operands, OPERANDS, batch_axes, MEMORY_ORDER, &batch, steps) ||
        batch.rank > COORDINATES) {
        add_each_of_first_axis(plan, request);
        return;
    }
    product work = describe(operands, &batch, steps, false);
    product transposed = describe(operands, &batch, steps, true);
    if (choose_method(plan, &transposed).cost < choose_method(plan, &work).cost)
        work = transposed;
    work.activation = parameters ? parameters->activation : SINGA_FN_NONE;
    add_product(plan, &work);
}
