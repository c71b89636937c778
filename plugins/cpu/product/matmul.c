/* MATMUL in float32: each thread multiplies a box of the batch's items, rows and columns. */
#include "batch.h"
#include "product.h"
#include "product_ops.h"
#include "weights.h"

/* From this size in all three dimensions on, OpenBLAS is the faster. A processor that gets our
 * portable kernels may have wider vectors, which OpenBLAS knows. With AVX-512 it is never asked,
 * since it runs at half the width on a processor that is newer than itself. */
enum { BLAS_SIZE = LANES == 4 && VECTOR_REGISTERS == 16 ? 64 : 2048 };

typedef struct matmul_kernel {
    cpu_kernel base;
    matrix_batch batch;
    product layout; /* without addresses */
    product_plan plan;
    product_plan packed_plan; /* for a run that is given b packed */
    size_t workspace_bytes;   /* of each slice */
    int summing_slices;
} matmul_kernel;

static matrix layout_of(const matrix_batch *batch, int operand)
{
    return (matrix){NULL, batch_row_stride(batch, operand), batch_column_stride(batch, operand)};
}

static int64_t partial_stride(const matrix_batch *batch)
{
    return round_up(batch->columns, CACHE_LINE / sizeof(float));
}

/* The sums over one part of the depth. They follow the workspaces. */
static matrix partial_sums(const kernel_call *call, int part)
{
    const matmul_kernel *kernel = call->kernel;
    const matrix_batch *batch = &kernel->batch;
    char *first = (char *)present_address(call->arguments->scratch) +
                  batch->grid.slices * kernel->workspace_bytes;
    int64_t stride = partial_stride(batch);
    return (matrix){(float *)first + part * batch->rows * stride, stride, 1};
}

static void multiply_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const matmul_kernel *kernel = call->kernel;
    const matrix_batch *batch = &kernel->batch;
    product first = kernel->layout;
    first.a.data = input_address(call->arguments, MATMUL_A);
    first.b.data = input_address(call->arguments, MATMUL_B);
    first.packed_b = buffer_address(call->arguments->packed);
    first.output = output_bound(first.output, call->arguments);
    const product_plan *plan = first.packed_b ? &kernel->packed_plan : &kernel->plan;
    workspace space = workspace_at((char *)present_address(call->arguments->scratch) +
                                       slice * kernel->workspace_bytes,
                                   &plan->space, 0);

    cpu_range items = grid_range(&batch->grid, AXIS_ITEMS, slice);
    if (batch->splits_depth) {
        first.a = matrix_from(first.a, 0, items.begin);
        first.b = matrix_from(first.b, items.begin, 0);
        first.depth = items.end - items.begin;
        first.output =
            (product_output){.y = partial_sums(call, grid_part(&batch->grid, AXIS_ITEMS, slice))};
        items = (cpu_range){0, 1};
    }
    first = product_part(first, grid_range(&batch->grid, AXIS_ROWS, slice),
                         grid_range(&batch->grid, AXIS_COLUMNS, slice));
    for (int64_t item = items.begin; item < items.end; item++) {
        product piece = first;
        matrix *operands[MATMUL_OPERANDS] = {&piece.a,           &piece.b,
                                             &piece.output.bias, &piece.output.residual,
                                             &piece.output.gate, &piece.output.y};
        for (int index = 0; index < MATMUL_OPERANDS; index++)
            if (operands[index]->data)
                operands[index]->data += batch_offset(batch, index, item);
        product_multiply(plan, piece, &space);
    }
}

static void sum_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const matmul_kernel *kernel = call->kernel;
    const matrix_batch *batch = &kernel->batch;
    product_output output = output_bound(kernel->layout.output, call->arguments);
    matrix sums = partial_sums(call, 0);
    cpu_range rows = slice_range(batch->rows, 1, slice, slices);
    for (int64_t row = rows.begin; row < rows.end; row++)
        finish_parts(&output, row, batch->columns, matrix_element(&sums, row, 0),
                     batch->grid.axes[AXIS_ITEMS].parts, batch->rows * sums.row_stride);
}

static void run_matmul(const void *self, const singa_arguments *arguments)
{
    const matmul_kernel *kernel = self;
    kernel_call call = {kernel, arguments};
    parallel_for(kernel->base.device, kernel->batch.grid.slices, multiply_slice, &call);
    if (kernel->batch.splits_depth)
        parallel_for(kernel->base.device, kernel->summing_slices, sum_slice, &call);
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
    return kernel->plan.method == METHOD_TILED && !batch->splits_depth &&
           kernel->layout.output.y.column_stride == 1 && b->row_stride != 0 &&
           b->column_stride != 0 && batch->columns >= TILE_COLUMNS &&
           batch->rows <= MOST_ROWS_TO_KEEP;
}

/* The epilogue has no say. Where OpenBLAS serves it is declined, so that fusing changes no bit. */
static bool blas_is_faster(const matrix_batch *batch)
{
    return LANES < 16 && smaller(batch->depth, smaller(batch->rows, batch->columns)) >= BLAS_SIZE &&
           blas_can_read(batch);
}

/* The largest piece. One that is narrow only by the cut still gets the whole's method. */
static product largest_piece(const matmul_kernel *kernel)
{
    const matrix_batch *batch = &kernel->batch;
    product piece = kernel->layout;
    piece.rows = larger(grid_range(&batch->grid, AXIS_ROWS, 0).end, smaller(batch->rows, LANES));
    piece.columns = grid_range(&batch->grid, AXIS_COLUMNS, 0).end;
    if (batch->splits_depth)
        piece.output = (product_output){.y = {NULL, partial_stride(batch), 1}};
    return piece;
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
    batch_split_depth(device, &kernel.batch);
    kernel.plan = product_choose(device, largest_piece(&kernel));
    kernel.workspace_bytes = workspace_bytes(&kernel.plan.space);
    if (!set_activation(device, request, &kernel.layout.output))
        return SINGA_ERROR_UNSUPPORTED;
    if (gains_by_packed_b(&kernel)) {
        kernel.packed_plan = product_choose_packed(device, largest_piece(&kernel));
        kernel.workspace_bytes =
            larger(kernel.workspace_bytes, workspace_bytes(&kernel.packed_plan.space));
        weight_source weights = b_as_weights(&kernel.layout);
        offer_packing(&weights, packed_group_floats(&weights), prepared);
    }
    prepared->scratch_bytes = batch->grid.slices * kernel.workspace_bytes;
    if (batch->splits_depth) {
        int64_t floats = batch->grid.axes[AXIS_ITEMS].parts * batch->rows * partial_stride(batch);
        kernel.summing_slices = slices_for(device, floats);
        prepared->scratch_bytes += floats * sizeof(float);
    }
    return kernel_finish(device, prepared, method_name(kernel.plan.method), run_matmul, &kernel,
                         sizeof kernel);
}
