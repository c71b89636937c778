/* MATMUL in float32: each thread multiplies a box of the batch's items, rows and columns. */
#include "batch.h"
#include "product.h"
#include "product_ops.h"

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

/* The epilogue has no say. Where OpenBLAS serves it is declined, so that fusing changes no bit. */
static bool blas_is_faster(const matrix_batch *batch)
{
    return smaller(batch->depth, smaller(batch->rows, batch->columns)) >= BLAS_SIZE &&
           blas_can_read(batch);
}

singa_status prepare_matmul(const cpu_device *device, const singa_request *request,
                            singa_prepared *prepared)
{
    const singa_matmul_parameters *parameters = request->parameters;
    /* Tiles of six and four rows cover any even number without waste. */
    matmul_kernel kernel = {.batch = batch_from(device, request, 2, TILE_COLUMNS)};
    const matrix_batch *batch = &kernel.batch;
    if (request->outputs[0]->dtype != SINGA_FLOAT32 || blas_is_faster(batch))
        return prepare_plain_matmul(device, request, prepared);
    if (!can_fuse(parameters->activation))
        return SINGA_ERROR_UNSUPPORTED;
    kernel.layout = (product){.rows = batch->rows,
                              .columns = batch->columns,
                              .depth = batch->depth,
                              .a = layout_of(batch, MATMUL_A),
                              .b = layout_of(batch, MATMUL_B),
                              .output = {.y = layout_of(batch, MATMUL_Y),
                                         .bias = layout_of(batch, SINGA_INPUT_BIAS),
                                         .residual = layout_of(batch, SINGA_INPUT_RESIDUAL),
                                         .gate = layout_of(batch, SINGA_INPUT_GATE),
                                         .relu = parameters->activation == SINGA_FN_RELU}};
    kernel.plan = product_choose(device, kernel.layout);
    prepared->scratch_bytes = batch->grid.slices * workspace_bytes(&kernel.plan.space);
    return kernel_finish(device, prepared, method_name(kernel.plan.method), run_matmul, &kernel,
                         sizeof kernel);
}
