/* Softmax along any axis of a dense tensor, cross-entropy, and their gradients. */
#include "network.h"
#include "vector_math.h"

enum {
    WORK_PER_ELEMENT = 8, /* an exponential, in the units of slices_for */
    SUM_BLOCK = 64        /* long sums go in blocks of this many vectors, to stay accurate */
};

/* A run of vectors along the axis. If the axis is innermost in memory, they hold one row and the
 * last may be short. Otherwise each lane has a row of its own, and all may be short. */
typedef struct line {
    bool one_row;
    int64_t vectors;
    int64_t step;  /* from one vector to the next */
    int64_t lanes; /* elements from the start of the first vector to the end of its run in memory */
} line;

ALWAYS_INLINE line row_of(int64_t length)
{
    return (line){true, divide_up(length, LANES), LANES, length};
}

ALWAYS_INLINE int64_t lanes_at(line along, int64_t index)
{
    return along.one_row ? along.lanes - index * LANES : along.lanes;
}

ALWAYS_INLINE vector load_at(line along, const float *data, int64_t index)
{
    return vector_load_up_to(data + index * along.step, lanes_at(along, index));
}

ALWAYS_INLINE void store_at(line along, float *data, int64_t index, vector value)
{
    vector_store_up_to(data + index * along.step, value, lanes_at(along, index));
}

/* Puts `filler` in the lanes past the end. */
ALWAYS_INLINE vector padded(line along, int64_t index, vector value, float filler)
{
    int64_t lanes = lanes_at(along, index);
    if (lanes >= LANES)
        return value;
    return vector_select(vector_lane_numbers() < (int32_t)lanes, value, vector_splat(filler));
}

typedef struct running_sum {
    vector blocks;
    vector recent;
} running_sum;

ALWAYS_INLINE void add_term(running_sum *sum, int64_t index, vector term)
{
    sum->recent += term;
    if (index % SUM_BLOCK == SUM_BLOCK - 1) {
        sum->blocks += sum->recent;
        sum->recent = vector_splat(0);
    }
}

/* This and the next two give each lane the figure of its row. */
ALWAYS_INLINE vector total_of(line along, running_sum sum)
{
    vector total = sum.blocks + sum.recent;
    return along.one_row ? vector_splat(vector_sum(total)) : total;
}

/* A NaN that this misses reaches the result through the sum. */
ALWAYS_INLINE vector largest_of(line along, const float *x)
{
    vector largest = vector_splat(-INFINITY);
    for (int64_t index = 0; index < along.vectors; index++)
        largest = vector_max(largest, padded(along, index, load_at(along, x, index), -INFINITY));
    return along.one_row ? vector_splat(vector_largest(largest)) : largest;
}

/* The sum of exp(x - largest). `terms`, unless NULL, receives its terms. */
ALWAYS_INLINE vector sum_exponentials(line along, const float *x, vector largest, float *terms)
{
    running_sum sum = {0};
    for (int64_t index = 0; index < along.vectors; index++) {
        vector term = vector_exp(padded(along, index, load_at(along, x, index) - largest, 0));
        if (terms)
            store_at(along, terms, index, term);
        add_term(&sum, index, padded(along, index, term, 0));
    }
    return total_of(along, sum);
}

/* y = factor * softmax(x) */
ALWAYS_INLINE void softmax(line along, const float *x, float factor, float *y)
{
    vector scale = factor / sum_exponentials(along, x, largest_of(along, x), y);
    for (int64_t index = 0; index < along.vectors; index++)
        store_at(along, y, index, load_at(along, y, index) * scale);
}

/* The largest value is subtracted first: added to the logarithm, it would round that away. */
ALWAYS_INLINE void log_softmax(line along, const float *x, float *y)
{
    vector largest = largest_of(along, x);
    vector logarithm = vector_log(sum_exponentials(along, x, largest, NULL));
    for (int64_t index = 0; index < along.vectors; index++)
        store_at(along, y, index, (load_at(along, x, index) - largest) - logarithm);
}

/* dx = y * (dy - sum(dy * y)), or for the logarithm dy - exp(y) * sum(dy) */
ALWAYS_INLINE void softmax_gradient(line along, bool logarithm, const float *dy, const float *y,
                                    float *dx)
{
    running_sum sum = {0};
    for (int64_t index = 0; index < along.vectors; index++) {
        vector term = load_at(along, dy, index);
        add_term(&sum, index, logarithm ? term : term * load_at(along, y, index));
    }
    vector total = total_of(along, sum);
    for (int64_t index = 0; index < along.vectors; index++) {
        vector gradient = load_at(along, dy, index);
        vector output = load_at(along, y, index);
        store_at(along, dx, index,
                 logarithm ? gradient - vector_exp(output) * total : output * (gradient - total));
    }
}

typedef struct softmax_job {
    const void *kernel;
    const singa_arguments *arguments;
} softmax_job;

/* Softmax. In memory, the tensor is [outer, length, inner]. */

typedef struct softmax_kernel {
    cpu_kernel base;
    bool gradient;
    bool logarithm;
    int64_t outer;
    int64_t length;
    int64_t inner;
    int slices;
} softmax_kernel;

ALWAYS_INLINE void softmax_line(const softmax_job *job, line along, int64_t start)
{
    const softmax_kernel *kernel = job->kernel;
    const float *input = (const float *)input_address(job->arguments, 0) + start;
    float *output = (float *)output_address(job->arguments, 0) + start;
    if (kernel->gradient) {
        const float *y = (const float *)input_address(job->arguments, 1) + start;
        softmax_gradient(along, kernel->logarithm, input, y, output);
    } else if (kernel->logarithm) {
        log_softmax(along, input, output);
    } else {
        softmax(along, input, 1, output);
    }
}

static void softmax_slice(const void *context, int slice, int slices)
{
    const softmax_job *job = context;
    const softmax_kernel *kernel = job->kernel;
    int64_t across = divide_up(kernel->inner, LANES);
    cpu_range lines = slice_range(kernel->outer * across, 1, slice, slices);
    for (int64_t index = lines.begin; index < lines.end; index++) {
        if (kernel->inner == 1) {
            softmax_line(job, row_of(kernel->length), index * kernel->length);
            continue;
        }
        int64_t column = index % across * LANES;
        line along = {false, kernel->length, kernel->inner, kernel->inner - column};
        softmax_line(job, along, index / across * kernel->length * kernel->inner + column);
    }
}

static void run_softmax(const void *context, const singa_arguments *arguments)
{
    const softmax_kernel *kernel = context;
    softmax_job job = {kernel, arguments};
    parallel_for(kernel->base.device, kernel->slices, softmax_slice, &job);
}

singa_status ISA(prepare_softmax)(const cpu_device *device, const singa_request *request,
                                  singa_prepared *prepared)
{
    const singa_softmax_parameters *parameters = request->parameters;
    const singa_operand *output = request->outputs[0];
    if (output->dtype != SINGA_FLOAT32 || !is_dense(output))
        return SINGA_ERROR_UNSUPPORTED;
    for (int input = 0; input < request->input_count; input++)
        if (!is_float_like(request->inputs[input], output))
            return SINGA_ERROR_UNSUPPORTED;

    int64_t count = element_count(output);
    softmax_kernel kernel = {.gradient = request->op == SINGA_OP_SOFTMAX_GRADIENT,
                             .logarithm = parameters->logarithm,
                             .length = output->rank ? output->shape[parameters->axis] : 1,
                             .inner =
                                 output->rank ? larger(1, output->strides[parameters->axis]) : 1,
                             .slices = slices_for(device, count * WORK_PER_ELEMENT)};
    kernel.outer = count / (kernel.length * kernel.inner);
    return kernel_finish(device, prepared, kernel.inner == 1 ? "rows" : "columns", run_softmax,
                         &kernel, sizeof kernel);
}

/* Cross-entropy. The vectors may have any stride: a mean's gradient is a broadcast. */

typedef struct entropy_kernel {
    cpu_kernel base;
    singa_op op;
    int64_t ignored_label;
    int64_t rows;
    int64_t classes;
    int64_t label_stride;
    int64_t loss_stride;
    int slices;
} entropy_kernel;

/* A row's label, or -1 if the row is to give zeros. */
static int64_t label_of(const softmax_job *job, const int64_t *labels, int64_t row)
{
    const entropy_kernel *kernel = job->kernel;
    int64_t label = labels[row * kernel->label_stride];
    if (label == kernel->ignored_label)
        return -1;
    if (label >= 0 && label < kernel->classes)
        return label;
    report_fault(job->arguments, kernel->op);
    return -1;
}

ALWAYS_INLINE float cross_entropy(line along, const float *logits, int64_t label)
{
    vector largest = largest_of(along, logits);
    return (largest[0] - logits[label]) + logf(sum_exponentials(along, logits, largest, NULL)[0]);
}

static void entropy_slice(const void *context, int slice, int slices)
{
    const softmax_job *job = context;
    const entropy_kernel *kernel = job->kernel;
    const float *logits = input_address(job->arguments, 0);
    const int64_t *labels = input_address(job->arguments, 1);
    float *loss = output_address(job->arguments, 0);
    line along = row_of(kernel->classes);
    cpu_range rows = slice_range(kernel->rows, 1, slice, slices);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t label = label_of(job, labels, row);
        loss[row * kernel->loss_stride] =
            label < 0 ? 0 : cross_entropy(along, logits + row * kernel->classes, label);
    }
}

/* dlogits = dloss * (softmax(logits) - onehot(label)) */
static void entropy_gradient_slice(const void *context, int slice, int slices)
{
    const softmax_job *job = context;
    const entropy_kernel *kernel = job->kernel;
    const float *dloss = input_address(job->arguments, 0);
    const float *logits = input_address(job->arguments, 1);
    const int64_t *labels = input_address(job->arguments, 2);
    line along = row_of(kernel->classes);
    cpu_range rows = slice_range(kernel->rows, 1, slice, slices);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        float *dlogits = (float *)output_address(job->arguments, 0) + row * kernel->classes;
        int64_t label = label_of(job, labels, row);
        if (label < 0) {
            memset(dlogits, 0, kernel->classes * sizeof(float));
            continue;
        }
        float factor = dloss[row * kernel->loss_stride];
        softmax(along, logits + row * kernel->classes, factor, dlogits);
        dlogits[label] -= factor;
    }
}

static void run_cross_entropy(const void *context, const singa_arguments *arguments)
{
    const entropy_kernel *kernel = context;
    softmax_job job = {kernel, arguments};
    cpu_task *task = kernel->op == SINGA_OP_CROSS_ENTROPY ? entropy_slice : entropy_gradient_slice;
    parallel_for(kernel->base.device, kernel->slices, task, &job);
}

singa_status ISA(prepare_cross_entropy)(const cpu_device *device, const singa_request *request,
                                        singa_prepared *prepared)
{
    const singa_cross_entropy_parameters *parameters = request->parameters;
    bool gradient = request->op == SINGA_OP_CROSS_ENTROPY_GRADIENT;
    const singa_operand *logits = request->inputs[gradient ? 1 : 0];
    const singa_operand *labels = request->inputs[gradient ? 2 : 1];
    const singa_operand *loss = gradient ? request->inputs[0] : request->outputs[0];
    if (!is_float_row_major(logits) || (gradient && !is_float_row_major(request->outputs[0])))
        return SINGA_ERROR_UNSUPPORTED;

    entropy_kernel kernel = {.op = request->op,
                             .ignored_label = parameters->ignored_label,
                             .rows = logits->shape[0],
                             .classes = logits->shape[1],
                             .label_stride = labels->strides[0],
                             .loss_stride = loss->strides[0],
                             .slices =
                                 slices_for(device, element_count(logits) * WORK_PER_ELEMENT)};
    return kernel_finish(device, prepared, "rows", run_cross_entropy, &kernel, sizeof kernel);
}
