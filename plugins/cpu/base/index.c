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

/* Points the table at the row that the index names. Returns false if there is none. */
static bool select_row(const index_kernel *kernel, strided *table, strided indices)
{
    int64_t index = *(const int64_t *)indices.data;
    if (!kernel->by_rows || index < 0 || index >= kernel->table_size)
        return false;
    table->data = element_at(table->data, table->dtype, index * kernel->table_stride);
    return true;
}

static void gather_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const index_kernel *kernel = job->kernel;
    const walk *elements = &kernel->elements;
    walk_block row = walk_start(elements, slice_range(elements->count, CACHE_LINE, slice, slices));
    while (walk_next_row(elements, &row, INT64_MAX)) {
        strided y = walk_matrix(elements, &row, VALUES, output_address(job->arguments, 0));
        strided indices = walk_matrix(elements, &row, INDEX, input_address(job->arguments, 1));
        strided x = walk_matrix(elements, &row, TABLE, input_address(job->arguments, 0));
        if (select_row(kernel, &x, indices))
            convert_matrix(kernel->base.device, y, x, 1, row.columns);
        else
            move_each(job, READ, y, indices, x, row.columns);
    }
}

static void run_gather(const void *handle, const singa_arguments *arguments)
{
    const index_kernel *kernel = handle;
    parallel_for(kernel->base.device, kernel->slices, gather_slice, &(base_job){kernel, arguments});
}

static void add_row(const base_job *job, strided source, strided indices, strided y, int64_t count)
{
    const index_kernel *kernel = job->kernel;
    _Alignas(CACHE_LINE) char buffer[CHUNK * sizeof(wide_value)];
    if (source.dtype != y.dtype || (kernel->by_rows && source.column_stride != 1)) {
        strided packed = packed_rows(buffer, y.dtype, count);
        convert_matrix(kernel->base.device, packed, source, 1, count);
        source = packed;
    }
    if (y.column_stride == 1 && select_row(kernel, &y, indices))
        kernel->add(y.data, y.data, source.data, y.data, count);
    else if (y.dtype == SINGA_FLOAT32)
        visit_each(job, ADD_FLOAT32, sizeof(float), source, indices, y, count);
    else if (y.dtype == SINGA_FLOAT64)
        visit_each(job, ADD_FLOAT64, sizeof(double), source, indices, y, count);
    else
        visit_each(job, ADD_INT64, sizeof(int64_t), source, indices, y, count);
}

/* Slices of a row stay a few cache lines wide. */
static int64_t split_granule(int axis)
{
    return axis == 0 ? CACHE_LINE : 1;
}

static void scatter_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const index_kernel *kernel = job->kernel;
    walk part = kernel->elements;
    struct walk_axis *split = &part.axes[kernel->split_axis];
    cpu_range share = slice_range(split->size, split_granule(kernel->split_axis), slice, slices);
    part.count = part.count / split->size * (share.end - share.begin);
    split->size = share.end - share.begin;
    walk_block row = walk_start(&part, (cpu_range){0, part.count});
    for (int operand = 0; operand < part.operand_count; operand++)
        row.offsets[operand] = share.begin * split->strides[operand];

    void *table = kernel->staged ? buffer_address(job->arguments->scratch)
                                 : output_address(job->arguments, 0);
    while (walk_next_row(&part, &row, CHUNK)) {
        strided source = walk_matrix(&part, &row, VALUES, input_address(job->arguments, 2));
        strided indices = walk_matrix(&part, &row, INDEX, input_address(job->arguments, 1));
        strided y = walk_matrix(&part, &row, TABLE, table);
        if (kernel->add)
            add_row(job, source, indices, y, row.columns);
        else if (select_row(kernel, &y, indices))
            convert_matrix(kernel->base.device, y, source, 1, row.columns);
        else
            move_each(job, WRITE, source, indices, y, row.columns);
    }
}

static void run_scatter(const void *handle, const singa_arguments *arguments)
{
    const index_kernel *kernel = handle;
    const cpu_device *device = kernel->base.device;
    void *y = output_address(arguments, 0);
    if (kernel->staged)
        copy_operand(device, &kernel->widen, buffer_address(arguments->scratch), y);
    parallel_for(device, kernel->slices, scatter_slice, &(base_job){kernel, arguments});
    if (kernel->staged)
        copy_operand(device, &kernel->narrow, y, buffer_address(arguments->scratch));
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
    kernel->by_rows =
        inner->strides[INDEX] == 0 && inner->strides[TABLE] != 0 && inner->size >= SHORTEST_ROW;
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
