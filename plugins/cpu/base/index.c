/* GATHER and SCATTER. Where one index serves a whole row, as in an embedding, rows move at once. */
#include "base_ops.h"
#include "copy.h"
#include "loops.h"

#include <string.h>

enum {
    /* The operands of the walk. The table is the one that is indexed: x or y. */
    VALUES = 0,
    INDEX = 1,
    TABLE = 2,
    CHUNK = 512,
    SHORTEST_ROW = 8,    /* below this, elements go one by one even if they share an index */
    WORK_PER_ELEMENT = 2 /* in the units of slices_for */
};

typedef struct index_kernel {
    cpu_kernel base;
    singa_op op;
    walk elements; /* with the table's stride along the indexed axis taken out */
    int64_t table_size;
    int64_t table_stride;
    bool by_rows;
    int slices;
    /* The rest is for SCATTER. */
    int split_axis;     /* slices that differ along it never write to one element */
    bool split_indices; /* or else each slice takes the rows that go to its own part of y */
    function_loop *add; /* NULL unless accumulating */
    bool staged;        /* narrow dtypes accumulate in a wider copy of y */
    copy_plan widen;
    copy_plan narrow;
} index_kernel;

static inline bool check_index(const index_kernel *kernel, const singa_arguments *arguments,
                               int64_t index)
{
    if (index >= 0 && index < kernel->table_size)
        return true;
    report_fault(arguments, kernel->op);
    return false;
}

typedef enum action { READ, WRITE, ADD_FLOAT32, ADD_FLOAT64, ADD_INT64 } action;

/* Inlined with a constant action and size. A bad index reads as 0. */
ALWAYS_INLINE void visit_each(const base_job *job, action what, int64_t size, strided values,
                              strided indices, strided table, int64_t count)
{
    const index_kernel *kernel = job->kernel;
    int64_t table_stride = kernel->table_stride;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = ((const int64_t *)indices.data)[i * indices.column_stride];
        void *value = (char *)values.data + i * values.column_stride * size;
        if (!check_index(kernel, job->arguments, index)) {
            if (what == READ)
                memset(value, 0, size);
            continue;
        }
        void *cell = (char *)table.data + (i * table.column_stride + index * table_stride) * size;
        if (what == READ)
            memcpy(value, cell, size);
        else if (what == WRITE)
            memcpy(cell, value, size);
        else if (what == ADD_FLOAT32)
            *(float *)cell += *(const float *)value;
        else if (what == ADD_FLOAT64)
            *(double *)cell += *(const double *)value;
        else
            *(uint64_t *)cell += *(const uint64_t *)value;
    }
}

ALWAYS_INLINE void move_each(const base_job *job, action what, strided values, strided indices,
                             strided table, int64_t count)
{
    size_t size = singa_dtype_size(table.dtype);
    if (size == 1)
        visit_each(job, what, 1, values, indices, table, count);
    else if (size == 2)
        visit_each(job, what, 2, values, indices, table, count);
    else if (size == 4)
        visit_each(job, what, 4, values, indices, table, count);
    else
        visit_each(job, what, 8, values, indices, table, count);
}

/* Finds the table's row that the index names, unless the elements have to go one by one. */
static bool find_row(const index_kernel *kernel, strided table, strided indices, void **row)
{
    int64_t index = *(const int64_t *)indices.data;
    if (!kernel->by_rows || index < 0 || index >= kernel->table_size)
        return false;
    *row = element_at(table.data, table.dtype, index * kernel->table_stride);
    return true;
}

static void gather_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const index_kernel *kernel = job->kernel;
    const walk *elements = &kernel->elements;
    walk_block block =
        walk_start(elements, slice_range(elements->count, CACHE_LINE, slice, slices));
    while (walk_next(elements, &block, INT64_MAX)) {
        strided y =
            walk_matrix(elements, &block, VALUES, present_address(job->arguments->outputs[0]));
        strided indices =
            walk_matrix(elements, &block, INDEX, present_address(job->arguments->inputs[1]));
        strided x =
            walk_matrix(elements, &block, TABLE, present_address(job->arguments->inputs[0]));
        for (int64_t row = 0; row < block.rows; row++) {
            void *found;
            if (find_row(kernel, submatrix(x, row, 0), submatrix(indices, row, 0), &found))
                memcpy(submatrix(y, row, 0).data, found, block.columns * singa_dtype_size(y.dtype));
            else
                move_each(job, READ, submatrix(y, row, 0), submatrix(indices, row, 0),
                          submatrix(x, row, 0), block.columns);
        }
    }
}

static void run_gather(const void *handle, const singa_arguments *arguments)
{
    const index_kernel *kernel = handle;
    parallel_for(kernel->base.device, kernel->slices, gather_slice, &(base_job){kernel, arguments});
}

ALWAYS_INLINE void scatter_row(const base_job *job, strided source, strided indices, strided y,
                               int64_t count)
{
    const index_kernel *kernel = job->kernel;
    _Alignas(CACHE_LINE) char buffer[CHUNK * sizeof(wide_value)];
    if (kernel->staged) {
        strided packed = packed_rows(buffer, y.dtype, count);
        convert_matrix(kernel->base.device, packed, source, 1, count);
        source = packed;
    }
    void *found = NULL;
    bool whole = find_row(kernel, y, indices, &found);
    if (whole && kernel->add)
        kernel->add(found, found, source.data, found, count);
    else if (whole)
        memcpy(found, source.data, count * singa_dtype_size(y.dtype));
    else if (!kernel->add)
        move_each(job, WRITE, source, indices, y, count);
    else if (y.dtype == SINGA_FLOAT32)
        visit_each(job, ADD_FLOAT32, sizeof(float), source, indices, y, count);
    else if (y.dtype == SINGA_FLOAT64)
        visit_each(job, ADD_FLOAT64, sizeof(double), source, indices, y, count);
    else
        visit_each(job, ADD_INT64, sizeof(int64_t), source, indices, y, count);
}

/* Slices of the innermost axis stay a few cache lines wide. */
static int64_t split_granule(int axis)
{
    return axis == 0 ? CACHE_LINE : 1;
}

/* Narrows the walk to one slice's share of an axis, and starts it. */
static walk_block start_share(walk *part, int axis, int slice, int slices)
{
    struct walk_axis *split = &part->axes[axis];
    cpu_range share = slice_range(split->size, split_granule(axis), slice, slices);
    part->count = part->count / split->size * (share.end - share.begin);
    split->size = share.end - share.begin;
    walk_block block = walk_start(part, (cpu_range){0, part->count});
    for (int operand = 0; operand < part->operand_count; operand++)
        block.offsets[operand] = share.begin * split->strides[operand];
    return block;
}

static void scatter_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const index_kernel *kernel = job->kernel;
    void *table = kernel->staged ? present_address(job->arguments->scratch)
                                 : present_address(job->arguments->outputs[0]);
    walk part = kernel->elements;
    walk_block block = kernel->split_indices
                           ? walk_start(&part, (cpu_range){0, part.count})
                           : start_share(&part, kernel->split_axis, slice, slices);
    cpu_range owned = slice_range(kernel->table_size, 1, slice, slices);
    owned.begin = slice == 0 ? INT64_MIN : owned.begin; /* somebody has to meet the bad ones */
    int64_t last_owned = slice == slices - 1 ? INT64_MAX : owned.end - 1;
    while (walk_next(&part, &block, kernel->staged ? CHUNK : INT64_MAX)) {
        strided source =
            walk_matrix(&part, &block, VALUES, present_address(job->arguments->inputs[2]));
        strided indices =
            walk_matrix(&part, &block, INDEX, present_address(job->arguments->inputs[1]));
        strided y = walk_matrix(&part, &block, TABLE, table);
        for (int64_t row = 0; row < block.rows; row++) {
            int64_t index = ((const int64_t *)indices.data)[row * indices.row_stride];
            if (!kernel->split_indices || (index >= owned.begin && index <= last_owned))
                scatter_row(job, submatrix(source, row, 0), submatrix(indices, row, 0),
                            submatrix(y, row, 0), block.columns);
        }
    }
}

static void run_scatter(const void *handle, const singa_arguments *arguments)
{
    const index_kernel *kernel = handle;
    const cpu_device *device = kernel->base.device;
    void *y = present_address(arguments->outputs[0]);
    if (kernel->staged)
        copy_operand(device, &kernel->widen, present_address(arguments->scratch), y);
    parallel_for(device, kernel->slices, scatter_slice, &(base_job){kernel, arguments});
    if (kernel->staged)
        copy_operand(device, &kernel->narrow, y, present_address(arguments->scratch));
}

static void plan_walk(const cpu_device *device, index_kernel *kernel, const singa_operand *values,
                      const singa_operand *index, singa_operand table, int axis)
{
    kernel->table_size = table.shape[axis];
    kernel->table_stride = table.strides[axis];
    table.strides[axis] = 0;
    const singa_operand *operands[] = {[VALUES] = values, [INDEX] = index, [TABLE] = &table};
    kernel->elements = walk_plan(operands, 3, EVERY_AXIS, MEMORY_ORDER);
    const struct walk_axis *inner = &kernel->elements.axes[0];
    kernel->by_rows = inner->strides[INDEX] == 0 && inner->strides[TABLE] == 1 &&
                      inner->strides[VALUES] == 1 && inner->size >= SHORTEST_ROW;
    kernel->slices = slices_for(device, kernel->elements.count * WORK_PER_ELEMENT);
}

singa_status prepare_gather(const cpu_device *device, const singa_request *request,
                            singa_prepared *prepared)
{
    const singa_gather_parameters *parameters = request->parameters;
    index_kernel kernel = {.op = SINGA_OP_GATHER};
    plan_walk(device, &kernel, request->outputs[0], request->inputs[1], *request->inputs[0],
              parameters->axis);
    return kernel_finish(device, prepared, kernel.by_rows ? "rows" : "elements", run_gather,
                         &kernel, sizeof kernel);
}

/* The outermost axis that moves through y and has enough for every slice, or else none. */
static void choose_split(index_kernel *kernel)
{
    const walk *elements = &kernel->elements;
    int64_t most = 1;
    for (int axis = elements->rank - 1; axis >= 0 && most < kernel->slices; axis--) {
        int64_t parts = elements->axes[axis].size / split_granule(axis);
        if (elements->axes[axis].strides[TABLE] != 0 && parts > most) {
            most = parts;
            kernel->split_axis = axis;
        }
    }
    kernel->split_indices =
        kernel->by_rows && kernel->split_axis == 0 && kernel->table_size >= kernel->slices;
    if (!kernel->split_indices)
        kernel->slices = (int)smaller(kernel->slices, most);
}

static singa_operand widened(singa_operand operand)
{
    operand.dtype = singa_dtype_arithmetic(operand.dtype);
    int64_t stride = 1;
    for (int axis = operand.rank - 1; axis >= 0; axis--) {
        operand.strides[axis] = operand.shape[axis] == 1 ? 0 : stride;
        stride *= operand.shape[axis];
    }
    return operand;
}

singa_status prepare_scatter(const cpu_device *device, const singa_request *request,
                             singa_prepared *prepared)
{
    const singa_scatter_parameters *parameters = request->parameters;
    const singa_operand *y = request->outputs[0];
    singa_operand wide = widened(*y);
    index_kernel kernel = {.op = SINGA_OP_SCATTER,
                           .staged = parameters->accumulate && wide.dtype != y->dtype};
    if (parameters->accumulate)
        kernel.add = find_function(device, SINGA_FN_ADD, wide.dtype);
    if (kernel.staged) {
        kernel.widen = plan_copy(device, &wide, y);
        kernel.narrow = plan_copy(device, y, &wide);
        prepared->scratch_bytes = element_count(y) * singa_dtype_size(wide.dtype);
    }
    plan_walk(device, &kernel, request->inputs[2], request->inputs[1], kernel.staged ? wide : *y,
              parameters->axis);
    choose_split(&kernel);
    return kernel_finish(device, prepared, kernel.by_rows ? "rows" : "elements", run_scatter,
                         &kernel, sizeof kernel);
}
