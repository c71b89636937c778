/* Reads a MATMUL request as a batch of matrices. */
#include "batch.h"

#include <string.h>

/* Packing a piece's b costs about as much as this many more rows, and reading its a as this many
 * more columns. A product thinner than that is bound by memory. */
enum { ROW_OVERHEAD = 16, COLUMN_OVERHEAD = 16 };

/* An optimizer's threads take a weight gradient by rows, and whatever another core wrote of them
 * must cross over. So such a product is cut by columns only if it has many more of those. */
enum { GRADIENT_COLUMN_OVERHEAD = 128 };

/* Dividing the depth costs about as much as this much more of it: the sums must be added up, and b
 * is not kept packed. A weight gradient pays less, since each thread then reads its own samples. */
enum { DEPTH_OVERHEAD = 1024, SAMPLES_OVERHEAD = 32, DEPTH_GRANULE = 16 };

static double multiply_adds(const matrix_batch *batch)
{
    return (double)larger(batch->rows, ROW_OVERHEAD) *
           (double)larger(batch->columns, COLUMN_OVERHEAD) * (double)batch->depth;
}

/* As a weight gradient does, whose a is transposed. */
static bool sums_over_samples(const matrix_batch *batch)
{
    return batch_row_stride(batch, MATMUL_A) == 1;
}

matrix_batch batch_from(const cpu_device *device, const singa_request *request, int64_t row_granule,
                        int64_t column_granule)
{
    const singa_operand *y = request->outputs[0];
    int leading = y->rank - 2;
    matrix_batch batch = {.rows = y->shape[leading],
                          .columns = y->shape[leading + 1],
                          .depth = request->inputs[MATMUL_A]->shape[leading + 1],
                          .leading = leading};
    memcpy(batch.shape, y->shape, sizeof batch.shape);
    for (int index = 0; index < MATMUL_OPERANDS; index++) {
        const singa_operand *operand = index == MATMUL_Y ? y : request->inputs[index];
        if (operand)
            memcpy(batch.strides[index], operand->strides, sizeof operand->strides);
    }
    int64_t items = element_count(y) / (batch.rows * batch.columns);
    batch.grid.axes[AXIS_ITEMS] = (grid_axis){.count = items, .granule = 1};
    batch.grid.axes[AXIS_ROWS] =
        (grid_axis){.count = batch.rows, .granule = row_granule, .overhead = ROW_OVERHEAD};
    batch.grid.axes[AXIS_COLUMNS] = (grid_axis){
        .count = batch.columns,
        .granule = column_granule,
        .overhead = sums_over_samples(&batch) ? GRADIENT_COLUMN_OVERHEAD : COLUMN_OVERHEAD};
    grid_cut(&batch.grid, device, (double)items * multiply_adds(&batch));
    return batch;
}

void batch_split_depth(const cpu_device *device, matrix_batch *batch)
{
    if (batch->grid.axes[AXIS_ITEMS].count > 1)
        return;
    work_grid grid = batch->grid;
    grid.axes[AXIS_ITEMS] =
        (grid_axis){.count = batch->depth,
                    .granule = DEPTH_GRANULE,
                    .overhead = sums_over_samples(batch) ? SAMPLES_OVERHEAD : DEPTH_OVERHEAD};
    grid_cut(&grid, device, multiply_adds(batch));
    batch->splits_depth = grid.axes[AXIS_ITEMS].parts > 1;
    if (batch->splits_depth)
        batch->grid = grid;
}

int64_t batch_offset(const matrix_batch *batch, int operand, int64_t item)
{
    int64_t offset = 0;
    for (int axis = batch->leading - 1; axis > 0; axis--) {
        offset += item % batch->shape[axis] * batch->strides[operand][axis];
        item /= batch->shape[axis];
    }
    return offset + item * batch->strides[operand][0];
}
