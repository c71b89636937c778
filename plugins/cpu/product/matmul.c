/* MATMUL in float32: each thread multiplies a box of the batch's items, rows and columns. */
#include "batch.h"
#include "product.h"
#include "product_ops.h"
#include "weights.h"

/* From this size in all three dimensions on, OpenBLAS is the faster. A processor that gets our
 * portable kernels may have wider vectors, which OpenBLAS knows. */
enum { BLAS_SIZE = LANES == 4 && VECTOR_REGISTERS == 16 ? 64 : 2048 };

typedef struct matmul_kernel {
    cpu_kernel base;
    matrix_batch batch;
    product layout; /* without addresses */
    product_plan plan;
} matmul_kernel;

static matrix layout_of(const matrix_batch *batch, int operand)
{
    return (matrix){NULL, batch_row_stride(batch, operand), batch_column_stride(batch, operand)};
}

static void multiply_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const matmul_kernel *kernel = call->kernel;
    const matrix_batch *batch = &kernel->batch;
    workspace space =
        workspace_at(buffer_address(call->arguments->scratch), &kernel->plan.space, slice);
    product first = kernel->layout;
    first.a.data = input_address(call->arguments, MATMUL_A);
    first.b.data = input_address(call->arguments, MATMUL_B);
    first.packed_b = buffer_address(call->arguments->packed);
    first.output = output_bound(first.output, call->arguments);
    first = product_part(first, grid_range(&batch->grid, AXIS_ROWS, slice),
                         grid_range(&batch->grid, AXIS_COLUMNS, slice));

    cpu_range items = grid_range(&batch->grid, AXIS_ITEMS, slice);
    for (int64_t item = items.begin; item < items.end; item++) {
        product piece = first;
        matrix *operands[MATMUL_OPERANDS] = {&piece.a,           &piece.b,
                                             &piece.output.bias, &piece.output.residual,
                                             &piece.output.gate, &piece.output.y};
        for (int index = 0; index < MATMUL_OPERANDS; index++)
            if (operands[index]->data)
                operands[index]->data += batch_offset(batch, index, item);
        product_multiply(&kernel->plan, piece, &space);
    }
}

static void run_matmul(const void *self, const singa_arguments *arguments)
{
    const matmul_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->batch.grid.slices, multiply_slice,
                 &(kernel_call){kernel, arguments});
}

static weight_source b_as_weights(const product *layout)
{
    return (weight_source){.groups = 1,
                           .channels = layout->depth,
                           .taps = {1, 1},
                           .columns = layout->columns,
                           .channel_stride = layout->b.row_stride,
                           .column_stride = layout->b.column_stride};
}

static void pack_b(const void *self, const float *source, float *destination)
{
    const matmul_kernel *kernel = self;
    weight_source weights = b_as_weights(&kernel->layout);
    pack_weights(kernel->base.device, &weights, source, destination);
}

static bool gains_by_packed_b(const matmul_kernel *kernel)
{
    const matrix_batch *batch = &kernel->batch;
    for (int axis = 0; axis < batch->leading; axis++)
        if (batch->strides[MATMUL_B][axis] != 0)
            return false;
    /* The copy of a broadcast or narrow b could be many times its size. */
    const matrix *b = &kernel->layout.b;
    return kernel->plan.method == METHOD_TILED && !kernel->plan.transpose && b->row_stride != 0 &&
           b->column_stride != 0 && batch->columns >= TILE_COLUMNS &&
           batch->rows <= MOST_ROWS_TO_KEEP;
}

/* The epilogue has no say. Where OpenBLAS serves it is declined, so that fusing changes no bit. */
static bool blas_is_faster(const matrix_batch *batch)
{
    return smaller(batch->depth, smaller(batch->rows, batch->columns)) >= BLAS_SIZE &&
           blas_can_read(batch);
}

singa_status prepare_matmul(const cpu_device *device, const singa_request *request,
                            singa_prepared *prepared)
{
    /* Tiles of six and four rows cover any even number without waste. */
    matmul_kernel kernel = {.base.pack = pack_b,
                            .batch = batch_from(device, request, 2, TILE_COLUMNS)};
    const matrix_batch *batch = &kernel.batch;
    if (request->outputs[0]->dtype != SINGA_FLOAT32 || blas_is_faster(batch))
        return prepare_plain_matmul(device, request, prepared);
    kernel.layout = (product){.rows = batch->rows,
                              .columns = batch->columns,
                              .depth = batch->depth,
                              .a = layout_of(batch, MATMUL_A),
                              .b = layout_of(batch, MATMUL_B),
                              .output = {.y = layout_of(batch, MATMUL_Y),
                                         .bias = layout_of(batch, SINGA_INPUT_BIAS),
                                         .residual = layout_of(batch, SINGA_INPUT_RESIDUAL),
                                         .gate = layout_of(batch, SINGA_INPUT_GATE)}};
    kernel.plan = product_choose(device, kernel.layout);
    if (!set_activation(device, request, &kernel.layout.output))
        return SINGA_ERROR_UNSUPPORTED;
    if (gains_by_packed_b(&kernel)) {
        weight_source weights = b_as_weights(&kernel.layout);
        offer_packing(&weights, packed_group_floats(&weights), prepared);
    }
    prepared->scratch_bytes = batch->grid.slices * workspace_bytes(&kernel.plan.space);
    return kernel_finish(device, prepared, method_name(kernel.plan.method), run_matmul, &kernel,
                         sizeof kernel);
}
