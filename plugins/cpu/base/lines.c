/* Shares out the lines of SCAN, SORT and ARG_REDUCE. */
#include "lines.h"

static void lines_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const lines_kernel *kernel = job->kernel;
    const walk *starts = &kernel->starts;
    void *scratch = slice_scratch(job->arguments, slice, kernel->scratch_bytes);
    walk_block bundle = walk_start(starts, slice_range(starts->count, 1, slice, slices));
    while (walk_next_row(starts, &bundle, BUNDLE)) {
        strided operands[LINE_OPERANDS] = {{0}};
        for (int i = 0; i < starts->operand_count; i++) {
            const void *data =
                i == 0 ? input_address(job->arguments, 0) : output_address(job->arguments, i - 1);
            operands[i] = walk_matrix(starts, &bundle, i, data);
            operands[i].row_stride = operands[i].column_stride;
            operands[i].column_stride = kernel->strides[i];
        }
        kernel->task(kernel, operands, bundle.columns, scratch);
    }
}

static void run_lines(const void *handle, const singa_arguments *arguments)
{
    const lines_kernel *kernel = handle;
    parallel_for(kernel->base.device, kernel->slices, lines_slice, &(base_job){kernel, arguments});
}

singa_status finish_lines(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared, const char *name, lines_kernel *kernel,
                          int axis, int64_t work)
{
    const singa_operand *operands[LINE_OPERANDS] = {request->inputs[0]};
    int count = 1 + request->output_count;
    for (int i = 0; i < count; i++) {
        if (i > 0)
            operands[i] = request->outputs[i - 1];
        kernel->strides[i] = operands[i]->strides[axis];
    }
    kernel->length = operands[0]->shape[axis];
    kernel->starts = walk_plan(operands, count, ~(1U << axis), MEMORY_ORDER);
    int64_t lines = kernel->starts.count;
    kernel->slices = (int)smaller(lines, slices_for(device, lines * kernel->length * work));
    prepared->scratch_bytes = kernel->slices * kernel->scratch_bytes;
    return kernel_finish(device, prepared, name, run_lines, kernel, sizeof *kernel);
}

void read_lines(const lines_kernel *kernel, wide_value *values, strided x, int64_t lines,
                int64_t first, int64_t count)
{
    convert_matrix(kernel->base.device, packed_rows(values, wide_dtype(x.dtype), count),
                   submatrix(x, 0, first), lines, count);
}

void write_lines(const lines_kernel *kernel, strided y, const wide_value *values, int64_t lines,
                 int64_t first, int64_t count)
{
    convert_matrix(kernel->base.device, submatrix(y, 0, first),
                   packed_rows(values, wide_dtype(y.dtype), count), lines, count);
}
