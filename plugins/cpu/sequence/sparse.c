/* SPARSE_MATMUL. Each slice takes a run of the sparse rows with about the same number of entries.
 */
#include "network/network.h"
#include "sequence.h"

enum { OFFSETS, COLUMNS, VALUES, DENSE };

enum {
    WORK_PER_ENTRY = 8, /* beside its multiply-adds, in the units of slices_for */
    SUM_BLOCK = 256     /* a long row is summed in blocks of so many entries, to stay accurate */
};

typedef struct sparse_kernel {
    cpu_kernel base;
    bool transposed;
    int64_t rows;
    int64_t column_count;
    int64_t entries;
    int64_t width; /* N */
    int64_t dense_stride;
    int64_t y_stride;
    /* When transposed, each part of the rows but the first adds into a copy of y of its own. */
    int row_parts;
    int width_parts;
    int64_t copy_floats;
} sparse_kernel;

/* Some entries of one sparse row. */
typedef struct entry_run {
    const int64_t *columns;
    const float *values;
    cpu_range entries;
    const float *dense;
    float *y;
    int64_t stride; /* of the matrix whose rows the columns choose */
} entry_run;

ALWAYS_INLINE void gather_strip(const void *context, strip at)
{
    const entry_run *run = context;
    vector sums[STRIP_VECTORS] = {0};
    for (int64_t entry = run->entries.begin; entry < run->entries.end; entry++) {
        const float *row = run->dense + run->columns[entry] * run->stride;
        vector value = vector_splat(run->values[entry]);
        EACH_PART (part, at)
            sums[part] = vector_fma(value, load_part(row, at, part), sums[part]);
    }
    EACH_PART (part, at)
        store_part(run->y, at, part, load_part(run->y, at, part) + sums[part]);
}

ALWAYS_INLINE void scatter_strip(const void *context, strip at)
{
    entry_run run = *(const entry_run *)context;
    vector dense[STRIP_VECTORS];
    EACH_PART (part, at)
        dense[part] = load_part(run.dense, at, part);
    for (int64_t entry = run.entries.begin; entry < run.entries.end; entry++) {
        float *row = run.y + run.columns[entry] * run.stride;
        vector value = vector_splat(run.values[entry]);
        EACH_PART (part, at)
            store_part(row, at, part, vector_fma(value, dense[part], load_part(row, at, part)));
    }
}

/* Two sums hide the latency of an addition. */
static void gather_scalars(const entry_run *run)
{
    float even = 0;
    float odd = 0;
    int64_t entry = run->entries.begin;
    for (; entry + 2 <= run->entries.end; entry += 2) {
        even += run->values[entry] * run->dense[run->columns[entry] * run->stride];
        odd += run->values[entry + 1] * run->dense[run->columns[entry + 1] * run->stride];
    }
    if (entry < run->entries.end)
        even += run->values[entry] * run->dense[run->columns[entry] * run->stride];
    *run->y += even + odd;
}

static void scatter_scalars(const entry_run *run)
{
    float factor = *run->dense;
    for (int64_t entry = run->entries.begin; entry < run->entries.end; entry++)
        run->y[run->columns[entry] * run->stride] += run->values[entry] * factor;
}

static bool has_valid_columns(const entry_run *run, int64_t column_count)
{
    bool valid = true;
    for (int64_t entry = run->entries.begin; entry < run->entries.end; entry++)
        valid &= (uint64_t)run->columns[entry] < (uint64_t)column_count;
    return valid;
}

static bool has_valid_offsets(const sparse_kernel *kernel, const int64_t *offsets)
{
    bool valid = offsets[0] == 0 && offsets[kernel->rows] == kernel->entries;
    for (int64_t row = 0; row < kernel->rows; row++)
        valid &= offsets[row] <= offsets[row + 1];
    return valid;
}

/* A row counts as one more entry, so that empty ones are shared out too. */
static int64_t first_row(const sparse_kernel *kernel, const int64_t *offsets, int part)
{
    int64_t target = slice_range(kernel->entries + kernel->rows, 1, part, kernel->row_parts).begin;
    cpu_range rows = {0, kernel->rows};
    while (rows.begin < rows.end) {
        int64_t middle = rows.begin + length_of(rows) / 2;
        if (offsets[middle] + middle < target)
            rows.begin = middle + 1;
        else
            rows.end = middle;
    }
    return rows.begin;
}

static void multiply_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const sparse_kernel *kernel = call->kernel;
    const singa_arguments *arguments = call->arguments;
    const int64_t *offsets = input_address(arguments, OFFSETS);
    int part = slice / kernel->width_parts;
    cpu_range own =
        slice_range(kernel->width, STRIP, slice % kernel->width_parts, kernel->width_parts);
    int64_t width = length_of(own);
    const float *dense = (const float *)present_address(arguments->inputs[DENSE]) + own.begin;
    float *y = (float *)present_address(arguments->outputs[0]) + own.begin;
    entry_run run = {.columns = input_address(arguments, COLUMNS),
                     .values = input_address(arguments, VALUES),
                     .dense = dense,
                     .y = y,
                     .stride = kernel->transposed ? kernel->y_stride : kernel->dense_stride};
    if (kernel->transposed && part > 0)
        run.y = scratch_at(arguments, (part - 1) * kernel->copy_floats + own.begin);
    cpu_range rows = {first_row(kernel, offsets, part), first_row(kernel, offsets, part + 1)};
    cpu_range cleared = kernel->transposed ? (cpu_range){0, kernel->column_count} : rows;
    if (kernel->width_parts == 1)
        clear_floats(run.y + cleared.begin * width, length_of(cleared) * width);
    else
        for (int64_t row = cleared.begin; row < cleared.end; row++)
            clear_floats(run.y + row * kernel->y_stride, width);

    for (int64_t row = rows.begin; row < rows.end; row++) {
        if (kernel->transposed)
            run.dense = dense + row * kernel->dense_stride;
        else
            run.y = y + row * kernel->y_stride;
        for (int64_t first = offsets[row]; first < offsets[row + 1]; first += SUM_BLOCK) {
            run.entries = range_from(first, SUM_BLOCK, offsets[row + 1]);
            if (!has_valid_columns(&run, kernel->column_count))
                report_fault(arguments, SINGA_OP_SPARSE_MATMUL);
            else if (width == 1)
                (kernel->transposed ? scatter_scalars : gather_scalars)(&run);
            else if (kernel->transposed)
                for_each_strip(width, scatter_strip, &run);
            else
                for_each_strip(width, gather_strip, &run);
        }
    }
}

static void merge_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const sparse_kernel *kernel = call->kernel;
    float *y = present_address(call->arguments->outputs[0]);
    cpu_range own = slice_range(kernel->column_count * kernel->width, LINE_FLOATS, slice, slices);
    for (int copy = 0; copy < kernel->row_parts - 1; copy++)
        add_row(y + own.begin, scratch_at(call->arguments, copy * kernel->copy_floats + own.begin),
                1, length_of(own));
}

static void run_sparse(const void *self, const singa_arguments *arguments)
{
    const sparse_kernel *kernel = self;
    if (!has_valid_offsets(kernel, present_address(arguments->inputs[OFFSETS]))) {
        report_fault(arguments, SINGA_OP_SPARSE_MATMUL);
        return;
    }
    kernel_call call = {kernel, arguments};
    int slices = kernel->row_parts * kernel->width_parts;
    parallel_for(kernel->base.device, slices, multiply_slice, &call);
    if (kernel->transposed && kernel->row_parts > 1)
        parallel_for(kernel->base.device, slices, merge_slice, &call);
}

singa_status ISA(prepare_sparse_matmul)(const cpu_device *device, const singa_request *request,
                                        singa_prepared *prepared)
{
    const singa_sparse_matmul_parameters *parameters = request->parameters;
    const singa_operand *const *inputs = request->inputs;
    const singa_operand *y = request->outputs[0];
    int64_t dense_strides[MOST_AXES] = {0};
    if (!is_row_major(inputs[OFFSETS]) || !is_row_major(inputs[COLUMNS]) ||
        !is_float_row_major(inputs[VALUES]) || !read_rows(inputs[DENSE], false, dense_strides) ||
        !is_float_row_major(y))
        return SINGA_ERROR_UNSUPPORTED;
    sparse_kernel kernel = {.transposed = parameters->transposed,
                            .rows = inputs[OFFSETS]->shape[0] - 1,
                            .column_count = parameters->column_count,
                            .entries = inputs[VALUES]->shape[0],
                            .width = y->shape[1],
                            .dense_stride = dense_strides[0],
                            .y_stride = y->shape[1],
                            .width_parts = 1};
    kernel.row_parts =
        slices_for(device, kernel.entries * (kernel.width + WORK_PER_ENTRY) + element_count(y));
    if (kernel.transposed) {
        /* Dividing the width needs no copies. A copy pays only if it gets an entry for each row. */
        kernel.width_parts = (int)smaller(kernel.row_parts, larger(1, kernel.width / STRIP));
        kernel.row_parts = (int)smaller(kernel.row_parts / kernel.width_parts,
                                        larger(1, kernel.entries / kernel.column_count));
        kernel.copy_floats = round_up(element_count(y), LINE_FLOATS);
        prepared->scratch_bytes = (kernel.row_parts - 1) * kernel.copy_floats * sizeof(float);
    }
    return kernel_finish(device, prepared, "rows", run_sparse, &kernel, sizeof kernel);
}
