/* REDUCE. A group of outputs folds its inputs a short run at a time, into float64 or int64 totals.
 */
#include "base_ops.h"
#include "loops.h"
#include "walk.h"

enum {
    BLOCK = 4096, /* the most elements in a group times a run */
    LARGEST_GROUP = 512,
    /* These two keep every chain of float32 additions to 64 or fewer. */
    LONGEST_RUN_ALONG = 1024,
    LONGEST_RUN_ACROSS = 64,
    SHORTEST_VECTORS = 8,     /* an axis shorter than this is not worth running vectors over */
    OUTPUTS_PER_SLICE = 1024, /* with fewer, slices share out the inputs of each output instead */
    WORK_PER_TOTAL = 8,       /* to merge one from another core's cache; see slices_for */
    X = 0,
    Y = 1
};

typedef struct reduce_kernel {
    cpu_kernel base;
    singa_reduction reduction;
    walk kept;    /* x and y */
    walk reduced; /* x */
    bool along;   /* vectors run over the reduced axis, rather than over the kept one */
    bool staged;  /* x is converted or packed first */
    bool split;   /* each slice folds a part of every output */
    int slices;
    int64_t group;
    int64_t run;
    int64_t slice_bytes;
    fold_loop *fold;
} reduce_kernel;

/* Scratch memory holds one of these for each slice. */
typedef struct workspace {
    wide_value staged[BLOCK];
    wide_value totals[]; /* a group's, or when split every output's */
} workspace;

static void fold_group(const reduce_kernel *kernel, workspace *space, wide_value *totals,
                       strided outputs, int64_t count, cpu_range inputs)
{
    wide_value identity = reduction_identity(kernel->reduction, outputs.dtype);
    for (int64_t i = 0; i < count; i++)
        totals[i] = identity;
    walk_block run = walk_start(&kernel->reduced, inputs);
    while (walk_next_row(&kernel->reduced, &run, kernel->run)) {
        strided x = walk_matrix(&kernel->reduced, &run, X, outputs.data);
        int64_t rows = kernel->along ? count : run.columns;
        int64_t columns = kernel->along ? run.columns : count;
        x.row_stride = kernel->along ? outputs.column_stride : x.column_stride;
        x.column_stride = kernel->along ? x.column_stride : outputs.column_stride;
        if (kernel->staged) {
            strided packed = packed_rows(space->staged, singa_dtype_arithmetic(x.dtype), columns);
            convert_matrix(kernel->base.device, packed, x, rows, columns);
            x = packed;
        }
        kernel->fold(kernel->reduction, totals, x.data, rows, columns, x.row_stride);
    }
}

static void store_totals(const reduce_kernel *kernel, const singa_arguments *arguments,
                         const walk_block *block, const wide_value *totals)
{
    strided y = walk_matrix(&kernel->kept, block, Y, output_address(arguments, 0));
    convert_matrix(kernel->base.device, y, packed_rows(totals, wide_dtype(y.dtype), block->columns),
                   block->rows, block->columns);
}

static void reduce_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const reduce_kernel *kernel = job->kernel;
    workspace *space = slice_scratch(job->arguments, slice, kernel->slice_bytes);
    cpu_range outputs = {0, kernel->kept.count};
    cpu_range inputs = {0, kernel->reduced.count};
    if (kernel->split)
        inputs = slice_range(inputs.end, kernel->run, slice, slices);
    else
        outputs = slice_range(outputs.end, kernel->along ? 1 : CACHE_LINE, slice, slices);
    walk_block group = walk_start(&kernel->kept, outputs);
    while (walk_next_row(&kernel->kept, &group, kernel->group)) {
        wide_value *totals = space->totals + (kernel->split ? group.position : 0);
        strided x = walk_matrix(&kernel->kept, &group, X, input_address(job->arguments, 0));
        fold_group(kernel, space, totals, x, group.columns, inputs);
        if (!kernel->split)
            store_totals(kernel, job->arguments, &group, totals);
    }
}

static fold_loop *choose_fold(const cpu_device *device, singa_dtype dtype, bool along)
{
    if (dtype == SINGA_FLOAT32)
        return along ? device->isa->loops->fold_along : device->isa->loops->fold_across;
    if (dtype == SINGA_FLOAT64)
        return along ? fold_reals_along : fold_reals_across;
    return along ? fold_integers_along : fold_integers_across;
}

/* Folds a share of the other slices' totals into the first's, and stores them. */
static void merge_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const reduce_kernel *kernel = job->kernel;
    workspace *first = slice_scratch(job->arguments, 0, kernel->slice_bytes);
    workspace *second = slice_scratch(job->arguments, 1, kernel->slice_bytes);
    cpu_range share =
        slice_range(kernel->kept.count, CACHE_LINE / sizeof(wide_value), slice, slices);
    fold_loop *fold = choose_fold(kernel->base.device, wide_dtype(kernel->kept.dtypes[X]), false);
    fold(kernel->reduction, first->totals + share.begin, second->totals + share.begin,
         kernel->slices - 1, share.end - share.begin,
         kernel->slice_bytes / (int64_t)sizeof(wide_value));
    walk_block block = walk_start(&kernel->kept, share);
    while (walk_next(&kernel->kept, &block, INT64_MAX))
        store_totals(kernel, job->arguments, &block, first->totals + block.position);
}

static void run_reduce(const void *handle, const singa_arguments *arguments)
{
    const reduce_kernel *kernel = handle;
    const cpu_device *device = kernel->base.device;
    base_job job = {kernel, arguments};
    parallel_for(device, kernel->slices, reduce_slice, &job);
    if (kernel->split)
        parallel_for(device,
                     slices_for(device, kernel->kept.count * kernel->slices * WORK_PER_TOTAL),
                     merge_slice, &job);
}

/* Vectors follow memory, unless the axis that lies that way is too short. */
static bool runs_along(const struct walk_axis *kept, const struct walk_axis *reduced)
{
    if (smaller(kept->size, reduced->size) < SHORTEST_VECTORS)
        return reduced->size > kept->size;
    return kept->strides[X] == 0 ||
           (reduced->strides[X] != 0 && reduced->strides[X] < kept->strides[X]);
}

static void choose_blocks(const cpu_device *device, reduce_kernel *kernel)
{
    const struct walk_axis *kept = &kernel->kept.axes[0];
    const struct walk_axis *reduced = &kernel->reduced.axes[0];
    singa_dtype dtype = kernel->kept.dtypes[X];
    kernel->along = runs_along(kept, reduced);
    if (kernel->along) {
        kernel->run = smaller(reduced->size, LONGEST_RUN_ALONG);
        kernel->group = smaller(BLOCK / kernel->run, LARGEST_GROUP);
    } else {
        kernel->group = smaller(kept->size, LARGEST_GROUP);
        kernel->run = smaller(BLOCK / kernel->group, LONGEST_RUN_ACROSS);
    }
    kernel->staged =
        dtype != singa_dtype_arithmetic(dtype) || (kernel->along ? reduced : kept)->strides[X] != 1;
    kernel->fold = choose_fold(device, singa_dtype_arithmetic(dtype), kernel->along);
}

singa_status prepare_reduce(const cpu_device *device, const singa_request *request,
                            singa_prepared *prepared)
{
    const singa_reduce_parameters *parameters = request->parameters;
    if ((unsigned)parameters->reduction >= REDUCTIONS)
        return SINGA_ERROR_UNSUPPORTED;
    const singa_operand *operands[] = {[X] = request->inputs[0], [Y] = request->outputs[0]};
    reduce_kernel kernel = {.reduction = parameters->reduction,
                            .kept = walk_plan(operands, 2, ~parameters->axes, MEMORY_ORDER),
                            .reduced = walk_plan(operands, 1, parameters->axes, MEMORY_ORDER)};
    choose_blocks(device, &kernel);
    kernel.slices = slices_for(device, kernel.kept.count * kernel.reduced.count);
    kernel.split = kernel.slices > 1 && kernel.kept.count < kernel.slices * OUTPUTS_PER_SLICE &&
                   kernel.reduced.count >= kernel.slices * kernel.run;
    int64_t totals = kernel.split ? kernel.kept.count : kernel.group;
    kernel.slice_bytes = round_up((BLOCK + totals) * (int64_t)sizeof(wide_value), CACHE_LINE);
    prepared->scratch_bytes = kernel.slices * kernel.slice_bytes;
    return kernel_finish(device, prepared, kernel.along ? "along" : "across", run_reduce, &kernel,
                         sizeof kernel);
}
