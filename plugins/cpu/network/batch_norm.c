/* Batch norm and its gradient on channels-last data. Each sums the columns in one pass and writes
 * its result in a second, with every thread on the same rows in both. */
#include "network.h"

enum {
    /* Sums stay in float32 for this many rows, and then move to float64. */
    BLOCK_ROWS = 64,
    /* Folding stops here, before the columns' own bookkeeping costs more than it saves. */
    FOLDED_WIDTH = 512,
    FOLDED_ROWS = 2 * BLOCK_ROWS,
    /* What a channel's square root and divisions cost, and adding one slice's sums of it, in the
     * unit of slices_for. */
    CHANNEL_WORK = 64,
    MERGE_WORK = 8
};

/* The data is a matrix whose column k belongs to channel k % channels: several pixels are folded
 * into one row where that fills more strips. */
typedef struct norm_kernel {
    cpu_kernel base;
    singa_batch_norm_parameters parameters;
    int64_t channels;
    int64_t rows;
    int64_t width;
    int64_t pitch; /* of the tables in scratch memory, which have one entry a column */
    int slices;
    int channel_slices;
} norm_kernel;

/* With d = x - center:   y = d * scale + offset,   dx = (dy - d * slope - offset) * scale */
enum { CENTER, SCALE, OFFSET, SLOPE, COEFFICIENTS };

typedef struct norm_job {
    const norm_kernel *kernel;
    const singa_arguments *arguments;
    const float *x;
    const float *dy;
    const float *residual;
    const float *gate;
    float *result;
    float *tables[COEFFICIENTS];
    /* Two tables a slice: the sums of d and d * d, or for the gradient of dy and dy * d. */
    double *sums;
} norm_job;

/* Some rows of a job. It holds copies, which the compiler knows that no store can change. */
typedef struct norm_rows {
    norm_job job;
    norm_kernel kernel;
    int64_t count;
    int64_t begin; /* in elements */
    int64_t end;
} norm_rows;

static norm_job start_job(const norm_kernel *kernel, const singa_arguments *arguments)
{
    norm_job job = {
        .kernel = kernel, .arguments = arguments, .result = output_address(arguments, 0)};
    float *scratch = buffer_address(arguments->scratch);
    for (int table = 0; table < COEFFICIENTS; table++)
        job.tables[table] = scratch + table * kernel->pitch;
    job.sums = (double *)(scratch + COEFFICIENTS * kernel->pitch);
    return job;
}

/* Repeats the channels' entries over the folded columns, and zeroes the padding. */
static void spread(const norm_job *job, int coefficient)
{
    const norm_kernel *kernel = job->kernel;
    float *table = job->tables[coefficient];
    for (int64_t column = kernel->channels; column < kernel->pitch; column++)
        table[column] = column < kernel->width ? table[column - kernel->channels] : 0;
}

static void set_centers(const norm_job *job, const float *centers)
{
    memcpy(job->tables[CENTER], centers, job->kernel->channels * sizeof(float));
    spread(job, CENTER);
}

ALWAYS_INLINE vector coefficient_at(const norm_job *job, int coefficient, strip at, int part)
{
    return vector_load(job->tables[coefficient] + at.column + part * LANES);
}

ALWAYS_INLINE vector deviation_at(const norm_job *job, int64_t row, strip at, int part)
{
    return load_part(job->x + row, at, part) - coefficient_at(job, CENTER, at, part);
}

ALWAYS_INLINE void apply_gate(const norm_job *job, int64_t row, strip at, vector *values)
{
    if (!job->gate)
        return;
    EACH_PART (part, at)
        values[part] = vector_gate(values[part], load_part(job->gate + row, at, part));
}

ALWAYS_INLINE void load_gradient(const norm_job *job, int64_t row, strip at, vector *dy)
{
    EACH_PART (part, at)
        dy[part] = load_part(job->dy + row, at, part);
    apply_gate(job, row, at, dy);
}

/* Gives `work` the strips of a slice, `height` rows at a time. */
ALWAYS_INLINE void sweep(const norm_job *job, int slice, int slices, int64_t height,
                         void (*work)(const void *rows, strip at))
{
    norm_rows rows = {.job = *job, .kernel = *job->kernel};
    int64_t width = rows.kernel.width;
    cpu_range range = slice_range(rows.kernel.rows, 1, slice, slices);
    for (int64_t row = range.begin; row < range.end; row += height) {
        rows.count = smaller(height, range.end - row);
        rows.begin = row * width;
        rows.end = (row + rows.count) * width;
        for_each_strip(width, work, &rows);
    }
}

/* The first pass */

/* Adds a block's sums about `origin` to the sums about `center`. */
static void merge_moments(double *restrict firsts, double *restrict seconds, vector center,
                          vector origin, vector first, vector second, double count)
{
    for (int lane = 0; lane < LANES; lane++) {
        double shift = (double)origin[lane] - center[lane];
        double sum = first[lane] + count * shift;
        firsts[lane] += sum;
        seconds[lane] += second[lane] + shift * (sum + first[lane]);
    }
}

ALWAYS_INLINE void add_widened(double *sums, vector terms)
{
    for (int lane = 0; lane < LANES; lane++)
        sums[lane] += terms[lane];
}

ALWAYS_INLINE vector median(vector a, vector b, vector c)
{
    return vector_max(vector_min(a, b), vector_min(vector_max(a, b), c));
}

/* A block is summed about the median of three of its rows. That lies near its mean even if one of
 * them is an outlier, so float32 loses nothing to a large mean. */
ALWAYS_INLINE void sum_moments(const void *context, strip at)
{
    const norm_rows *rows = context;
    const norm_job *job = &rows->job;
    int64_t width = rows->kernel.width;
    const float *top = job->x + rows->begin;
    vector origin[STRIP_VECTORS];
    vector first[STRIP_VECTORS];
    vector second[STRIP_VECTORS];
    EACH_PART (part, at) {
        origin[part] =
            median(load_part(top, at, part), load_part(top + rows->count / 2 * width, at, part),
                   load_part(top + (rows->count - 1) * width, at, part));
        first[part] = second[part] = vector_splat(0);
    }
    for (int64_t row = rows->begin; row < rows->end; row += width) {
        EACH_PART (part, at) {
            vector deviation = load_part(job->x + row, at, part) - origin[part];
            first[part] += deviation;
            second[part] = vector_fma(deviation, deviation, second[part]);
        }
    }
    EACH_PART (part, at) {
        double *sums = job->sums + at.column + part * LANES;
        merge_moments(sums, sums + rows->kernel.pitch, coefficient_at(job, CENTER, at, part),
                      origin[part], first[part], second[part], (double)rows->count);
    }
}

ALWAYS_INLINE void sum_gradients(const void *context, strip at)
{
    const norm_rows *rows = context;
    const norm_job *job = &rows->job;
    vector first[STRIP_VECTORS];
    vector second[STRIP_VECTORS];
    EACH_PART (part, at)
        first[part] = second[part] = vector_splat(0);
    for (int64_t row = rows->begin; row < rows->end; row += rows->kernel.width) {
        /* The processor does not foresee the jump to the next strip. */
        if (at.column + STRIP < rows->kernel.width) {
            fetch_strip(job->x, row + STRIP, at);
            fetch_strip(job->dy, row + STRIP, at);
        }
        vector dy[STRIP_VECTORS];
        load_gradient(job, row, at, dy);
        EACH_PART (part, at) {
            first[part] += dy[part];
            second[part] = vector_fma(dy[part], deviation_at(job, row, at, part), second[part]);
        }
    }
    EACH_PART (part, at) {
        double *sums = job->sums + at.column + part * LANES;
        add_widened(sums, first[part]);
        add_widened(sums + rows->kernel.pitch, second[part]);
    }
}

static void sum_slice(const void *context, int slice, int slices)
{
    norm_job job = *(const norm_job *)context;
    job.sums += 2 * slice * job.kernel->pitch;
    memset(job.sums, 0, 2 * job.kernel->pitch * sizeof(double));
    if (job.dy)
        sweep(&job, slice, slices, BLOCK_ROWS, sum_gradients);
    else
        sweep(&job, slice, slices, BLOCK_ROWS, sum_moments);
    const norm_kernel *kernel = job.kernel;
    for (int64_t column = kernel->width - 1; column >= kernel->channels; column--) {
        job.sums[column - kernel->channels] += job.sums[column];
        job.sums[kernel->pitch + column - kernel->channels] += job.sums[kernel->pitch + column];
    }
}

typedef struct channel_sums {
    double first;
    double second;
} channel_sums;

/* Adds in a fixed order, so that every run gives the same bits. */
static channel_sums sums_of(const norm_job *job, int64_t channel)
{
    const norm_kernel *kernel = job->kernel;
    channel_sums total = {0, 0};
    for (int slice = 0; slice < kernel->slices; slice++) {
        const double *sums = job->sums + 2 * slice * kernel->pitch;
        total.first += sums[channel];
        total.second += sums[kernel->pitch + channel];
    }
    return total;
}

static double values_a_channel(const norm_kernel *kernel)
{
    return (double)(kernel->rows * kernel->width) / (double)kernel->channels;
}

/* The second pass, a row at a time */

ALWAYS_INLINE void write_output(const void *context, strip at)
{
    const norm_rows *rows = context;
    const norm_job *job = &rows->job;
    vector y[STRIP_VECTORS];
    EACH_PART (part, at)
        y[part] =
            vector_fma(deviation_at(job, rows->begin, at, part),
                       coefficient_at(job, SCALE, at, part), coefficient_at(job, OFFSET, at, part));
    if (job->residual) {
        EACH_PART (part, at)
            y[part] += load_part(job->residual + rows->begin, at, part);
    }
    if (rows->kernel.parameters.activation == SINGA_FN_RELU) {
        EACH_PART (part, at)
            y[part] = vector_relu(y[part]);
    }
    apply_gate(job, rows->begin, at, y);
    EACH_PART (part, at)
        store_part(job->result + rows->begin, at, part, y[part]);
}

ALWAYS_INLINE void write_gradient(const void *context, strip at)
{
    const norm_rows *rows = context;
    const norm_job *job = &rows->job;
    vector dy[STRIP_VECTORS];
    load_gradient(job, rows->begin, at, dy);
    if (!rows->kernel.parameters.frozen) {
        EACH_PART (part, at)
            dy[part] -= vector_fma(deviation_at(job, rows->begin, at, part),
                                   coefficient_at(job, SLOPE, at, part),
                                   coefficient_at(job, OFFSET, at, part));
    }
    EACH_PART (part, at)
        store_part(job->result + rows->begin, at, part,
                   dy[part] * coefficient_at(job, SCALE, at, part));
}

static void write_slice(const void *context, int slice, int slices)
{
    const norm_job *job = context;
    if (job->dy)
        sweep(job, slice, slices, 1, write_gradient);
    else
        sweep(job, slice, slices, 1, write_output);
}

/* The ops */

static void set_normalization(const norm_job *job, int64_t channel, double mean, double variance)
{
    const float *weight = input_address(job->arguments, 1);
    const float *bias = input_address(job->arguments, SINGA_INPUT_BIAS);
    double scale = weight[channel] / sqrt(variance + job->kernel->parameters.epsilon);
    float center = (float)mean;
    job->tables[CENTER][channel] = center;
    job->tables[SCALE][channel] = (float)scale;
    /* What rounding took from the mean goes into the offset. */
    job->tables[OFFSET][channel] = (float)(bias[channel] - (mean - center) * scale);
}

static void use_given_statistics(const norm_job *job, int64_t channel)
{
    const float *means = input_address(job->arguments, SINGA_INPUT_MEAN);
    const float *variances = input_address(job->arguments, SINGA_INPUT_VARIANCE);
    set_normalization(job, channel, means[channel], variances[channel]);
}

static void use_batch_statistics(const norm_job *job, int64_t channel)
{
    float *means = output_address(job->arguments, 1);
    float *variances = output_address(job->arguments, 2);
    double count = values_a_channel(job->kernel);
    channel_sums sums = sums_of(job, channel);
    double shift = sums.first / count;
    double mean = job->x[channel] + shift;
    double variance = sums.second / count - shift * shift;
    if (variance < 0)
        variance = 0;
    means[channel] = (float)mean;
    variances[channel] = (float)variance;
    set_normalization(job, channel, mean, variance);
}

static void use_gradient_sums(const norm_job *job, int64_t channel)
{
    const float *weight = input_address(job->arguments, 2);
    const float *variances = input_address(job->arguments, 4);
    float *dweight = output_address(job->arguments, 1);
    float *dbias = output_address(job->arguments, 2);
    double count = values_a_channel(job->kernel);
    channel_sums sums = sums_of(job, channel);
    double inverse = 1 / sqrt(variances[channel] + job->kernel->parameters.epsilon);
    dweight[channel] = (float)(sums.second * inverse);
    dbias[channel] = (float)sums.first;
    job->tables[SCALE][channel] = (float)(weight[channel] * inverse);
    job->tables[OFFSET][channel] = (float)(sums.first / count);
    job->tables[SLOPE][channel] = (float)(sums.second / count * inverse * inverse);
}

static void coefficient_slice(const void *context, int slice, int slices)
{
    const norm_job *job = context;
    cpu_range channels =
        slice_range(job->kernel->channels, CACHE_LINE / sizeof(float), slice, slices);
    for (int64_t channel = channels.begin; channel < channels.end; channel++) {
        if (job->dy)
            use_gradient_sums(job, channel);
        else if (job->kernel->parameters.frozen)
            use_given_statistics(job, channel);
        else
            use_batch_statistics(job, channel);
    }
}

/* `centers` are those of the first pass, or NULL if there is none. */
static void run_passes(const norm_job *job, const float *centers)
{
    const norm_kernel *kernel = job->kernel;
    if (centers) {
        set_centers(job, centers);
        parallel_for(kernel->base.device, kernel->slices, sum_slice, job);
    }
    parallel_for(kernel->base.device, kernel->channel_slices, coefficient_slice, job);
    spread(job, job->dy ? SLOPE : CENTER);
    spread(job, SCALE);
    spread(job, OFFSET);
    parallel_for(kernel->base.device, kernel->slices, write_slice, job);
}

static void run_batch_norm(const void *context, const singa_arguments *arguments)
{
    const norm_kernel *kernel = context;
    norm_job job = start_job(kernel, arguments);
    job.x = input_address(arguments, 0);
    job.residual = input_address(arguments, SINGA_INPUT_RESIDUAL);
    job.gate = input_address(arguments, SINGA_INPUT_GATE);
    run_passes(&job, kernel->parameters.frozen ? NULL : job.x);
}

static void run_batch_norm_gradient(const void *context, const singa_arguments *arguments)
{
    norm_job job = start_job(context, arguments);
    job.dy = input_address(arguments, 0);
    job.x = input_address(arguments, 1);
    job.gate = input_address(arguments, SINGA_INPUT_GRADIENT_GATE);
    run_passes(&job, input_address(arguments, 3));
}

/* Each operand is either a vector or an image. */
static bool all_fit(const singa_operand *const *operands, int count)
{
    for (int index = 0; index < count; index++) {
        const singa_operand *operand = operands[index];
        bool is_vector = operand && operand->rank == 1;
        if (!(is_vector ? is_float_row_major(operand) : is_float_channels_last(operand)))
            return false;
    }
    return true;
}

singa_status ISA(prepare_batch_norm)(const cpu_device *device, const singa_request *request,
                                     singa_prepared *prepared)
{
    norm_kernel kernel = {.parameters = *(const singa_batch_norm_parameters *)request->parameters};
    bool forward = request->op == SINGA_OP_BATCH_NORM;
    singa_function activation = kernel.parameters.activation;
    if (forward && activation != SINGA_FN_NONE && activation != SINGA_FN_RELU)
        return SINGA_ERROR_UNSUPPORTED;
    if (!all_fit(request->inputs, request->input_count) ||
        !all_fit(request->outputs, request->output_count))
        return SINGA_ERROR_UNSUPPORTED;

    int64_t count = element_count(request->inputs[0]);
    kernel.channels = kernel.width = request->inputs[0]->shape[1];
    kernel.rows = count / kernel.channels;
    while (kernel.width % STRIP != 0 && kernel.width < FOLDED_WIDTH && kernel.rows % 2 == 0 &&
           kernel.rows > FOLDED_ROWS) {
        kernel.width *= 2;
        kernel.rows /= 2;
    }
    kernel.pitch = round_up(kernel.width, CACHE_LINE / sizeof(float));
    kernel.slices = (int)smaller(slices_for(device, count), kernel.rows);
    kernel.channel_slices =
        slices_for(device, kernel.channels * (CHANNEL_WORK + MERGE_WORK * kernel.slices));
    prepared->scratch_bytes =
        kernel.pitch * (COEFFICIENTS * sizeof(float) + 2 * sizeof(double) * kernel.slices);
    return kernel_finish(device, prepared, "channels-last",
                         forward ? run_batch_norm : run_batch_norm_gradient, &kernel,
                         sizeof kernel);
}
