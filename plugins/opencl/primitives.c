/* The device-wide primitives as a vendor library. They take long, consecutive lines, which need
 * many groups each; the shared kernels are better at short or strided ones. */
#include "opencl.h"

#include "arrays.h"

#include <stdio.h>
#include <stdlib.h>

/* One group gets through a shorter line sooner than a second launch would start. */
enum { LEAST_LINE = 1 << 15 };

/* Plans are compiled programs. There are few of them, so the device keeps each one. */
typedef struct kept_plan {
    struct kept_plan *next;
    singa_prim_plan_options options;
    singa_prim_plan *plan;
} kept_plan;

typedef struct primitive_kernel {
    singa_op op;
    singa_prim_plan *plan;
    singa_prim_segments lines;
    uint64_t count;
    uint64_t top_count; /* of each line */
    uint64_t scratch_bytes;
    uint64_t top_key_bytes; /* they come first in the scratch, since TOP_K has no output for them */
    size_t input_size;      /* of an element */
    size_t output_size;
} primitive_kernel;

static const singa_prim_type types[] = {
    [SINGA_FLOAT32] = SINGA_PRIM_FLOAT32, [SINGA_FLOAT64] = SINGA_PRIM_FLOAT64,
    [SINGA_FLOAT16] = SINGA_PRIM_FLOAT16, [SINGA_BFLOAT16] = SINGA_PRIM_BFLOAT16,
    [SINGA_INT32] = SINGA_PRIM_INT32,     [SINGA_INT64] = SINGA_PRIM_INT64,
    [SINGA_UINT8] = SINGA_PRIM_UINT8,     [SINGA_BOOL] = SINGA_PRIM_UINT8};

static bool describe_fold(singa_reduction reduction, const array *x, const array *y,
                          singa_prim_plan_options *options)
{
    static const singa_prim_operation operations[] = {[SINGA_REDUCE_SUM] = SINGA_PRIM_SUM,
                                                      [SINGA_REDUCE_PRODUCT] = SINGA_PRIM_PRODUCT,
                                                      [SINGA_REDUCE_MIN] = SINGA_PRIM_MIN,
                                                      [SINGA_REDUCE_MAX] = SINGA_PRIM_MAX};
    if ((unsigned)reduction > SINGA_REDUCE_MAX)
        return false;
    options->operation = operations[reduction];
    options->output = types[y->dtype];
    options->accumulator =
        singa_dtype_is_float(x->dtype) ? types[singa_dtype_arithmetic(x->dtype)] : options->output;
    return true;
}

/* Returns the axes that make a line, or 0 to decline. */
static uint32_t describe(const singa_request *request, const array *x, const array *y,
                         singa_prim_plan_options *options)
{
    options->input = types[x->dtype];
    if (request->op == SINGA_OP_REDUCE) {
        const singa_reduce_parameters *reduce = request->parameters;
        options->algorithm = SINGA_PRIM_REDUCE;
        return describe_fold(reduce->reduction, x, y, options) ? reduce->axes : 0;
    }
    if (request->op == SINGA_OP_ARG_REDUCE) {
        const singa_arg_reduce_parameters *arg = request->parameters;
        bool is_min = arg->reduction == SINGA_REDUCE_MIN;
        options->algorithm = is_min ? SINGA_PRIM_ARG_MIN : SINGA_PRIM_ARG_MAX;
        return is_min || arg->reduction == SINGA_REDUCE_MAX ? 1U << arg->axis : 0;
    }
    if (request->op == SINGA_OP_SCAN) {
        const singa_scan_parameters *scan = request->parameters;
        options->algorithm =
            scan->exclusive ? SINGA_PRIM_EXCLUSIVE_SCAN : SINGA_PRIM_INCLUSIVE_SCAN;
        options->reverse = scan->reverse;
        /* An exclusive minimum of bools would start from 255. */
        bool known = y->dtype != SINGA_BOOL && describe_fold(scan->reduction, x, y, options);
        return known ? 1U << scan->axis : 0;
    }
    options->positions = true;
    if (request->op == SINGA_OP_TOP_K) {
        const singa_top_k_parameters *top = request->parameters;
        options->algorithm = SINGA_PRIM_TOP_K;
        options->descending = top->descending;
        return 1U << top->axis;
    }
    const singa_sort_parameters *sort = request->parameters;
    array positions = array_of_operand(request->outputs[1]);
    options->algorithm = SINGA_PRIM_SORT;
    options->descending = sort->descending;
    return array_is_row_major(&positions) ? 1U << sort->axis : 0;
}

/* 0 unless the lines lie one after another. A reduction of everything takes any order. */
static int64_t line_length(const array *x, const array *y, uint32_t line_axes)
{
    int64_t length = 1;
    for (int axis = 0; axis < x->rank; axis++) {
        if (line_axes >> axis & 1)
            length *= x->shape[axis];
        else if (x->shape[axis] > 1 && length > 1)
            return 0;
    }
    bool consecutive = length == array_count(x) ? array_is_dense(x) : array_is_row_major(x);
    return consecutive && array_is_row_major(y) ? length : 0;
}

static bool same_options(const singa_prim_plan_options *a, const singa_prim_plan_options *b)
{
    return a->algorithm == b->algorithm && a->input == b->input && a->output == b->output &&
           a->operation == b->operation && a->reverse == b->reverse &&
           a->descending == b->descending;
}

static singa_status find_plan(opencl_device *device, const singa_prim_plan_options *options,
                              singa_prim_plan **plan)
{
    for (const kept_plan *kept = device->plans; kept; kept = kept->next) {
        *plan = kept->plan;
        if (same_options(&kept->options, options))
            return SINGA_OK;
    }
    singa_status status =
        opencl_check_prim(singa_prim_plan_create(device->environment, options, plan));
    if (status != SINGA_OK)
        return status;
    kept_plan *kept = malloc(sizeof *kept);
    if (!kept) {
        singa_prim_plan_destroy(*plan);
        return opencl_host->fail(SINGA_ERROR_MEMORY, "no memory for a plan");
    }
    *kept = (kept_plan){device->plans, *options, *plan};
    device->plans = kept;
    return SINGA_OK;
}

void primitives_close(opencl_device *device)
{
    while (device->plans) {
        kept_plan *kept = device->plans;
        device->plans = kept->next;
        singa_prim_plan_destroy(kept->plan);
        free(kept);
    }
}

static singa_status prepare(void *context, const singa_request *request, singa_prepared *prepared)
{
    opencl_device *device = context;
    singa_op op = request->op;
    if (op != SINGA_OP_REDUCE && op != SINGA_OP_ARG_REDUCE && op != SINGA_OP_SCAN &&
        op != SINGA_OP_SORT && op != SINGA_OP_TOP_K)
        return SINGA_ERROR_UNSUPPORTED;
    array x = array_of_operand(request->inputs[0]);
    array y = array_of_operand(request->outputs[0]);
    singa_prim_plan_options options = SINGA_PRIM_PLAN_DEFAULTS;
    int64_t length = line_length(&x, &y, describe(request, &x, &y, &options));
    if (length < LEAST_LINE)
        return SINGA_ERROR_UNSUPPORTED;
    /* A CPU adds up long chunks in order, which in float32 would lose what the cpu plugin keeps. */
    if (options.accumulator == SINGA_PRIM_FLOAT32 && options.operation == SINGA_PRIM_SUM &&
        device->capabilities.is_cpu && device->capabilities.has_float64)
        options.accumulator = SINGA_PRIM_FLOAT64;

    primitive_kernel kernel = {.op = op,
                               .lines = {.count = array_count(&x) / length},
                               .count = array_count(&x),
                               .input_size = singa_dtype_size(x.dtype),
                               .output_size = singa_dtype_size(y.dtype)};
    pthread_mutex_lock(&device->plan_lock);
    singa_status status = find_plan(device, &options, &kernel.plan);
    pthread_mutex_unlock(&device->plan_lock);
    if (status != SINGA_OK)
        return status;
    if (op == SINGA_OP_TOP_K) {
        kernel.top_count = array_count(&y) / kernel.lines.count;
        kernel.top_key_bytes =
            divide_up(array_count(&y) * (int64_t)kernel.input_size, SINGA_ALIGNMENT) *
            SINGA_ALIGNMENT;
    }
    kernel.scratch_bytes =
        singa_prim_scratch_bytes(kernel.plan, kernel.count, kernel.lines.count, kernel.top_count);
    if (kernel.scratch_bytes == UINT64_MAX)
        return SINGA_ERROR_UNSUPPORTED;

    primitive_kernel *copy = malloc(sizeof *copy);
    if (!copy)
        return opencl_host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    *copy = kernel;
    prepared->kernel = copy;
    prepared->scratch_bytes = kernel.top_key_bytes + kernel.scratch_bytes;
    snprintf(prepared->implementation, sizeof prepared->implementation, "device-wide");
    return SINGA_OK;
}

static singa_prim_range range_of(singa_buffer buffer, size_t element_size, uint64_t count)
{
    return SINGA_PRIM_RANGE(buffer.handle, buffer.offset / element_size, count);
}

static singa_status run_top_k(const primitive_kernel *kernel, cl_command_queue queue,
                              const singa_arguments *arguments)
{
    uint64_t winners = kernel->lines.count * kernel->top_count;
    singa_buffer scratch = arguments->scratch;
    scratch.offset += kernel->top_key_bytes;
    return opencl_check_prim(
        singa_prim_top_k(kernel->plan, queue, range_of(scratch, 1, kernel->scratch_bytes),
                         range_of(arguments->inputs[0], kernel->input_size, kernel->count),
                         SINGA_PRIM_NO_RANGE, &kernel->lines, kernel->top_count,
                         range_of(arguments->scratch, kernel->input_size, winners),
                         range_of(arguments->outputs[0], sizeof(int64_t), winners)));
}

static singa_status run(void *context, void *queue, const void *handle,
                        const singa_arguments *arguments)
{
    const primitive_kernel *kernel = handle;
    const singa_prim_segments *lines = &kernel->lines;
    bool reduces = kernel->op == SINGA_OP_REDUCE || kernel->op == SINGA_OP_ARG_REDUCE;
    cl_command_queue target = opencl_queue(context, queue);
    singa_prim_range scratch = range_of(arguments->scratch, 1, kernel->scratch_bytes);
    singa_prim_range x = range_of(arguments->inputs[0], kernel->input_size, kernel->count);
    singa_prim_range y = range_of(arguments->outputs[0], kernel->output_size,
                                  reduces ? lines->count : kernel->count);
    switch (kernel->op) {
    case SINGA_OP_REDUCE:
        return opencl_check_prim(singa_prim_reduce(kernel->plan, target, scratch, x, lines, y));
    case SINGA_OP_ARG_REDUCE:
        return opencl_check_prim(
            singa_prim_arg_reduce(kernel->plan, target, scratch, x, lines, SINGA_PRIM_NO_RANGE, y));
    case SINGA_OP_SCAN:
        return opencl_check_prim(singa_prim_scan(kernel->plan, target, scratch, x, lines, y));
    case SINGA_OP_TOP_K:
        return run_top_k(kernel, target, arguments);
    default:
        return opencl_check_prim(
            singa_prim_sort(kernel->plan, target, scratch, x, SINGA_PRIM_NO_RANGE, lines, y,
                            range_of(arguments->outputs[1], sizeof(int64_t), kernel->count)));
    }
}

static void release(void *context, void *kernel)
{
    (void)context;
    free(kernel);
}

const singa_math_vtable primitives_math = {
    .size = sizeof primitives_math, .prepare = prepare, .run = run, .release = release};
