/* COPY and FILL. */
#include "copy.h"
#include "base_ops.h"
#include "loops.h"

enum {
    TRANSPOSED_ROWS = 16, /* slices share out this many at a time, the height of the widest tile */
    RAMP_CHUNK = 512
};

copy_plan plan_copy(const cpu_device *device, const singa_operand *to, const singa_operand *from)
{
    const singa_operand *operands[] = {to, from};
    copy_plan plan = {.elements = walk_plan(operands, 2, EVERY_AXIS, MEMORY_ORDER)};
    plan.transposes = walk_prefer_rows(&plan.elements, 1);
    plan.slices = slices_for(device, plan.elements.count);
    return plan;
}

typedef struct copy_job {
    const cpu_device *device;
    const copy_plan *plan;
    void *to;
    const void *from;
} copy_job;

static void copy_slice(const void *context, int slice, int slices)
{
    const copy_job *job = context;
    const walk *elements = &job->plan->elements;
    int64_t granule = CACHE_LINE;
    if (job->plan->transposes)
        granule = elements->axes[0].size * smaller(elements->axes[1].size, TRANSPOSED_ROWS);
    walk_block block = walk_start(elements, slice_range(elements->count, granule, slice, slices));
    while (walk_next(elements, &block, INT64_MAX))
        convert_matrix(job->device, walk_matrix(elements, &block, 0, job->to),
                       walk_matrix(elements, &block, 1, job->from), block.rows, block.columns);
}

void copy_operand(const cpu_device *device, const copy_plan *plan, void *to, const void *from)
{
    parallel_for(device, plan->slices, copy_slice, &(copy_job){device, plan, to, from});
}

typedef struct copy_kernel {
    cpu_kernel base;
    copy_plan plan;
    singa_fill_parameters fill;
} copy_kernel;

static void run_copy(const void *handle, const singa_arguments *arguments)
{
    const copy_kernel *kernel = handle;
    copy_operand(kernel->base.device, &kernel->plan, output_address(arguments, 0),
                 input_address(arguments, 0));
}

singa_status prepare_copy(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared)
{
    copy_kernel kernel = {.plan = plan_copy(device, request->outputs[0], request->inputs[0])};
    return kernel_finish(device, prepared, kernel.plan.transposes ? "transpose" : "rows", run_copy,
                         &kernel, sizeof kernel);
}

/* A constant is a copy from a source whose strides are all 0. */
static void run_constant(const void *handle, const singa_arguments *arguments)
{
    const copy_kernel *kernel = handle;
    _Alignas(wide_value) char value[sizeof(wide_value)];
    convert_elements(kernel->base.device, value, kernel->plan.elements.dtypes[0],
                     &kernel->fill.start, SINGA_FLOAT64, 1);
    copy_operand(kernel->base.device, &kernel->plan, output_address(arguments, 0), value);
}

static void ramp_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const copy_kernel *kernel = job->kernel;
    const walk *elements = &kernel->plan.elements;
    walk_block block =
        walk_start(elements, slice_range(elements->count, CACHE_LINE, slice, slices));
    while (walk_next_row(elements, &block, RAMP_CHUNK)) {
        double values[RAMP_CHUNK];
        for (int64_t i = 0; i < block.columns; i++)
            values[i] = kernel->fill.start + (double)(block.position + i) * kernel->fill.step;
        convert_matrix(kernel->base.device,
                       walk_matrix(elements, &block, 0, output_address(job->arguments, 0)),
                       packed_rows(values, SINGA_FLOAT64, block.columns), 1, block.columns);
    }
}

static void run_ramp(const void *handle, const singa_arguments *arguments)
{
    const copy_kernel *kernel = handle;
    parallel_for(kernel->base.device, kernel->plan.slices, ramp_slice,
                 &(base_job){kernel, arguments});
}

singa_status prepare_fill(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared)
{
    const singa_operand *y = request->outputs[0];
    copy_kernel kernel = {.plan = plan_copy(device, y, &(singa_operand){.dtype = y->dtype}),
                          .fill = *(const singa_fill_parameters *)request->parameters};
    if (kernel.fill.step == 0)
        return kernel_finish(device, prepared, "constant", run_constant, &kernel, sizeof kernel);
    return kernel_finish(device, prepared, "ramp", run_ramp, &kernel, sizeof kernel);
}
