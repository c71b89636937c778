/* Layer and RMS norm, and their gradient. A row comes from memory once, and then from the cache. */
#include "sequence.h"

enum {
    WORK_PER_ELEMENT = 3,
    WORK_PER_SUM = 8, /* a float64 from another core's cache */
    /* Sums are in float32 over so many elements of a row, or so many rows, and then in float64. */
    ELEMENT_BLOCK = 64 * LANES,
    ROW_BLOCK = 64,
    /* A short row's forward passes each wait for the sums of the one before. So rows go through a
     * pass in groups, as many as fit in this much of the first-level cache, and their waits
     * overlap. */
    GROUP_FLOATS = 2048,
    LARGEST_GROUP = 8
};

enum { FORWARD_X, FORWARD_WEIGHT, FORWARD_BIAS };
enum { GRADIENT_DY, GRADIENT_X, GRADIENT_WEIGHT };

/* The saved state of a row. Its mean is in two parts, so that a large one costs no accuracy. */
typedef struct row_statistics {
    float mean;
    float correction;
    float inverse; /* of the deviation */
} row_statistics;

typedef struct norm_kernel {
    cpu_kernel base;
    bool rms;
    bool saves;
    double epsilon;
    int64_t rows;
    int64_t width;
    int64_t padded_width;
    int64_t group;
    double inverse_width;
    operand_strides strides;
    int slices;
} norm_kernel;

/* The rows of the operands at one index. */
typedef struct norm_row {
    row_statistics statistics;
    const float *x;
    const float *weight;
    const float *bias;
    const float *dy;
    const float *residual;
    const float *gate;
    float *output;
    float offset; /* these two are the gradient's means */
    float slope;
    float *dweight; /* these two are padded to whole vectors */
    float *dbias;
} norm_row;

static const float *input_row(const kernel_call *call, int slot, int64_t row)
{
    const norm_kernel *kernel = call->kernel;
    const float *data = present_address(call->arguments->inputs[slot]);
    return data + row * kernel->strides.inputs[slot][0];
}

static const float *optional_row(const kernel_call *call, int slot, int64_t row)
{
    return input_address(call->arguments, slot) ? input_row(call, slot, row) : NULL;
}

static float *output_row(const kernel_call *call, int64_t row)
{
    const norm_kernel *kernel = call->kernel;
    return (float *)present_address(call->arguments->outputs[0]) +
           row * kernel->strides.outputs[0][0];
}

/* Adds the terms of `count` columns to two sums. Its other lanes must add 0. */
typedef void add_terms(const norm_row *row, int64_t column, int64_t count, vector sums[2]);

ALWAYS_INLINE void row_means(const norm_kernel *kernel, const norm_row *row, add_terms *add,
                             double means[2])
{
    int64_t width = kernel->width;
    double totals[2] = {0};
    for (int64_t column = 0; column < width;) {
        int64_t end = smaller(column + ELEMENT_BLOCK, width);
        vector sums[2] = {0};
        vector odd_sums[2] = {0};
        for (; column + 2 * LANES <= end; column += 2 * LANES) {
            add(row, column, LANES, sums);
            add(row, column + LANES, LANES, odd_sums);
        }
        for (; column < end; column += LANES)
            add(row, column, end - column, sums);
        totals[0] += vector_sum(sums[0] + odd_sums[0]);
        totals[1] += vector_sum(sums[1] + odd_sums[1]);
    }
    means[0] = totals[0] * kernel->inverse_width;
    means[1] = totals[1] * kernel->inverse_width;
}

ALWAYS_INLINE vector first_lanes(vector value, int64_t count)
{
    return count >= LANES ? value : vector_keep(vector_lane_numbers() < (int32_t)count, value);
}

ALWAYS_INLINE vector centred(const norm_row *row, int64_t column, int64_t count)
{
    return first_lanes(vector_load_up_to(row->x + column, count) - row->statistics.mean, count);
}

ALWAYS_INLINE vector normalised(const norm_row *row, int64_t column, int64_t count)
{
    return (centred(row, column, count) - row->statistics.correction) * row->statistics.inverse;
}

ALWAYS_INLINE void add_values(const norm_row *row, int64_t column, int64_t count, vector sums[2])
{
    sums[0] += vector_load_up_to(row->x + column, count);
}

ALWAYS_INLINE void add_moments(const norm_row *row, int64_t column, int64_t count, vector sums[2])
{
    vector value = centred(row, column, count);
    sums[0] += value;
    sums[1] = vector_fma(value, value, sums[1]);
}

ALWAYS_INLINE float rough_mean(const norm_kernel *kernel, const float *x)
{
    double means[2];
    row_means(kernel, &(norm_row){.x = x}, add_values, means);
    return (float)means[0];
}

ALWAYS_INLINE row_statistics measure(const norm_kernel *kernel, const float *x, float mean)
{
    double means[2];
    row_means(kernel, &(norm_row){.statistics.mean = mean, .x = x}, add_moments, means);
    double correction = kernel->rms ? 0 : means[0];
    double variance = means[1] - correction * correction;
    float inverse = 1 / sqrtf((float)((variance < 0 ? 0 : variance) + kernel->epsilon));
    return (row_statistics){mean, (float)correction, inverse};
}

/* Computes `count` columns of the output. */
typedef vector column_rule(const norm_row *row, int64_t column, int64_t count);

ALWAYS_INLINE void store_row(const norm_row *row, int64_t width, column_rule *rule)
{
    int64_t column = 0;
    for (; column + LANES <= width; column += LANES)
        vector_store(row->output + column, rule(row, column, LANES));
    if (column < width)
        vector_store_up_to(row->output + column, rule(row, column, width - column), width - column);
}

ALWAYS_INLINE vector scaled_and_shifted(const norm_row *row, int64_t column, int64_t count)
{
    return vector_fma(normalised(row, column, count),
                      vector_load_up_to(row->weight + column, count),
                      vector_load_up_to(row->bias + column, count));
}

static void normalise_group(const kernel_call *call, int64_t first, int64_t count)
{
    const norm_kernel *kernel = call->kernel;
    const float *x = input_row(call, FORWARD_X, first);
    int64_t stride = kernel->strides.inputs[FORWARD_X][0];
    row_statistics statistics[LARGEST_GROUP];
    for (int64_t index = 0; index < count; index++)
        statistics[index].mean = kernel->rms ? 0 : rough_mean(kernel, x + index * stride);
    for (int64_t index = 0; index < count; index++)
        statistics[index] = measure(kernel, x + index * stride, statistics[index].mean);
    norm_row row = {.weight = input_row(call, FORWARD_WEIGHT, 0),
                    .bias = input_row(call, FORWARD_BIAS, 0)};
    for (int64_t index = 0; index < count; index++) {
        row.statistics = statistics[index];
        row.x = x + index * stride;
        row.output = output_row(call, first + index);
        store_row(&row, kernel->width, scaled_and_shifted);
        if (kernel->saves)
            ((row_statistics *)present_address(call->arguments->state))[first + index] =
                row.statistics;
    }
}

static void forward_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const norm_kernel *kernel = call->kernel;
    cpu_range rows = slice_range(kernel->rows, 1, slice, slices);
    for (int64_t first = rows.begin; first < rows.end; first += kernel->group)
        normalise_group(call, first, smaller(kernel->group, rows.end - first));
}

static void run_forward(const void *self, const singa_arguments *arguments)
{
    const norm_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->slices, forward_slice,
                 &(kernel_call){kernel, arguments});
}

/* The gradient. With g = dy weight: dx = (g - mean(g) - normalised mean(g normalised)) inverse */

/* A slice's sums for dweight and then for dbias, each of the padded width. */
typedef struct column_sums {
    double *totals;
    float *recent;
} column_sums;

static size_t column_sums_bytes(const norm_kernel *kernel)
{
    return 2 * kernel->padded_width * (sizeof(double) + sizeof(float));
}

static column_sums sums_of(const norm_kernel *kernel, const singa_arguments *arguments, int slice)
{
    char *start = (char *)present_address(arguments->scratch) + slice * column_sums_bytes(kernel);
    return (column_sums){(double *)start, (float *)((double *)start + 2 * kernel->padded_width)};
}

ALWAYS_INLINE void add_gradients(const norm_row *row, int64_t column, int64_t count, vector sums[2])
{
    vector dy = vector_load_up_to(row->dy + column, count);
    vector value = normalised(row, column, count);
    vector g = dy * vector_load_up_to(row->weight + column, count);
    sums[0] += g;
    sums[1] = vector_fma(g, value, sums[1]);
    vector_store(row->dweight + column, vector_fma(dy, value, vector_load(row->dweight + column)));
    vector_store(row->dbias + column, dy + vector_load(row->dbias + column));
}

ALWAYS_INLINE vector input_gradient(const norm_row *row, int64_t column, int64_t count)
{
    vector g =
        vector_load_up_to(row->dy + column, count) * vector_load_up_to(row->weight + column, count);
    vector shared = vector_fma(normalised(row, column, count), vector_splat(row->slope),
                               vector_splat(row->offset));
    vector value = (g - shared) * row->statistics.inverse;
    if (row->residual)
        value += vector_load_up_to(row->residual + column, count);
    return row->gate ? vector_gate(value, vector_load_up_to(row->gate + column, count)) : value;
}

static void differentiate_row(const kernel_call *call, int64_t index, float *recent)
{
    const norm_kernel *kernel = call->kernel;
    const row_statistics *saved = present_address(call->arguments->state);
    norm_row row = {.statistics = saved[index],
                    .x = input_row(call, GRADIENT_X, index),
                    .weight = input_row(call, GRADIENT_WEIGHT, 0),
                    .dy = input_row(call, GRADIENT_DY, index),
                    .residual = optional_row(call, SINGA_INPUT_RESIDUAL, index),
                    .gate = optional_row(call, SINGA_INPUT_GATE, index),
                    .output = output_row(call, index),
                    .dweight = recent,
                    .dbias = recent + kernel->padded_width};
    double means[2];
    row_means(kernel, &row, add_gradients, means);
    row.offset = kernel->rms ? 0 : (float)means[0];
    row.slope = (float)means[1];
    store_row(&row, kernel->width, input_gradient);
}

static void gradient_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const norm_kernel *kernel = call->kernel;
    column_sums sums = sums_of(kernel, call->arguments, slice);
    int64_t count = 2 * kernel->padded_width;
    memset(sums.totals, 0, count * sizeof(double));
    cpu_range rows = slice_range(kernel->rows, 1, slice, slices);
    for (int64_t first = rows.begin; first < rows.end; first += ROW_BLOCK) {
        clear_floats(sums.recent, count);
        for (int64_t index = first; index < smaller(first + ROW_BLOCK, rows.end); index++)
            differentiate_row(call, index, sums.recent);
        for (int64_t line = 0; line < count; line += LINE_FLOATS)
            for (int column = 0; column < LINE_FLOATS; column++)
                sums.totals[line + column] += sums.recent[line + column];
    }
}

/* Adds up the slices' sums, a cache line of dweight or dbias at a time. */
static void merge_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const norm_kernel *kernel = call->kernel;
    cpu_range share = slice_range(2 * kernel->padded_width, LINE_FLOATS, slice, slices);
    for (int64_t line = share.begin; line < share.end; line += LINE_FLOATS) {
        double totals[LINE_FLOATS] = {0};
        for (int other = 0; other < kernel->slices; other++)
            for (int column = 0; column < LINE_FLOATS; column++)
                totals[column] += sums_of(kernel, call->arguments, other).totals[line + column];
        float *output = present_address(call->arguments->outputs[1 + line / kernel->padded_width]);
        int64_t first = line % kernel->padded_width;
        for (int64_t column = 0; column < smaller(LINE_FLOATS, kernel->width - first); column++)
            output[first + column] = (float)totals[column];
    }
}

static void run_gradient(const void *self, const singa_arguments *arguments)
{
    const norm_kernel *kernel = self;
    const cpu_device *device = kernel->base.device;
    kernel_call call = {kernel, arguments};
    parallel_for(device, kernel->slices, gradient_slice, &call);
    parallel_for(device, slices_for(device, 2 * kernel->width * kernel->slices * WORK_PER_SUM),
                 merge_slice, &call);
}

singa_status ISA(prepare_layer_norm)(const cpu_device *device, const singa_request *request,
                                     singa_prepared *prepared)
{
    const singa_layer_norm_parameters *parameters = request->parameters;
    const int64_t *shape = request->outputs[0]->shape;
    int slices = slices_for(device, shape[0] * shape[1] * WORK_PER_ELEMENT);
    norm_kernel kernel = {.rms = parameters->rms,
                          .saves = request->keep_state,
                          .epsilon = parameters->epsilon,
                          .rows = shape[0],
                          .width = shape[1],
                          .padded_width = round_up(shape[1], LINE_FLOATS),
                          .group = larger(1, smaller(LARGEST_GROUP, GROUP_FLOATS / shape[1])),
                          .inverse_width = 1 / (double)shape[1],
                          .slices = (int)smaller(slices, shape[0])};
    if (parameters->activation || !read_strides(request, 0, &kernel.strides))
        return SINGA_ERROR_UNSUPPORTED;
    bool gradient = request->op == SINGA_OP_LAYER_NORM_GRADIENT;
    if (gradient)
        prepared->scratch_bytes = kernel.slices * column_sums_bytes(&kernel);
    else if (kernel.saves)
        prepared->state_bytes = kernel.rows * sizeof(row_statistics);
    return kernel_finish(device, prepared, "rows", gradient ? run_gradient : run_forward, &kernel,
                         sizeof kernel);
}
