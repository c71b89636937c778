/* SGD and Adam: one pass over all the weights of a call, in one parallel region. */
#include "network.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum {
    ADAM_MOMENTS = 2,
    WORK_PER_ELEMENT = 4, /* up to four streams, in the units of slices_for */
    GRANULE = 1024        /* a weight smaller than this is not worth sharing between threads */
};

typedef struct step_kernel {
    cpu_kernel base;
    singa_sgd_parameters sgd;
    singa_adam_parameters adam;
    int count;
    int moments; /* of each weight */
    int64_t sizes[SINGA_MAX_STEP_WEIGHTS];
    int slices;
} step_kernel;

/* One step's numbers, rounded once. */
typedef struct step_factors {
    float scale; /* of the gradient */
    float decay; /* added to the gradient, times the weight */
    float rate;
    /* SGD */
    float momentum;
    bool nesterov;
    /* Adam */
    float shrink; /* decoupled decay, as a factor on the weight */
    float first_share;
    float second_keep;
    float second_share;
    float root_correction;
    float epsilon;
} step_factors;

typedef struct step_job {
    const step_kernel *kernel;
    const singa_arguments *arguments;
    step_factors factors;
} step_job;

typedef struct step_arrays {
    const float *gradient;
    float *weight;
    float *first;
    float *second;
} step_arrays;

typedef void step_rule(const step_factors *factors, const step_arrays *arrays, int64_t index,
                       int64_t lanes);

ALWAYS_INLINE vector gradient_at(const step_factors *factors, const float *address, vector weight,
                                 int64_t lanes)
{
    vector gradient = vector_load_up_to(address, lanes) * factors->scale;
    if (factors->decay != 0)
        gradient = vector_fma(weight, vector_splat(factors->decay), gradient);
    return gradient;
}

ALWAYS_INLINE void sgd_rule(const step_factors *factors, const step_arrays *arrays, int64_t index,
                            int64_t lanes)
{
    vector weight = vector_load_up_to(arrays->weight + index, lanes);
    vector direction = gradient_at(factors, arrays->gradient + index, weight, lanes);
    if (arrays->first) {
        vector momentum = vector_splat(factors->momentum);
        vector velocity =
            vector_fma(vector_load_up_to(arrays->first + index, lanes), momentum, direction);
        vector_store_up_to(arrays->first + index, velocity, lanes);
        direction = factors->nesterov ? vector_fma(velocity, momentum, direction) : velocity;
    }
    weight = vector_fma(direction, vector_splat(-factors->rate), weight);
    vector_store_up_to(arrays->weight + index, weight, lanes);
}

ALWAYS_INLINE void adam_rule(const step_factors *factors, const step_arrays *arrays, int64_t index,
                             int64_t lanes)
{
    vector weight = vector_load_up_to(arrays->weight + index, lanes);
    vector first = vector_load_up_to(arrays->first + index, lanes);
    vector second = vector_load_up_to(arrays->second + index, lanes);
    vector gradient = gradient_at(factors, arrays->gradient + index, weight, lanes);
    first = vector_fma(gradient - first, vector_splat(factors->first_share), first);
    second = vector_fma(gradient * factors->second_share, gradient, second * factors->second_keep);
    vector divisor = vector_fma(vector_sqrt(second), vector_splat(factors->root_correction),
                                vector_splat(factors->epsilon));
    weight = vector_fma(first / divisor, vector_splat(-factors->rate), weight * factors->shrink);
    vector_store_up_to(arrays->weight + index, weight, lanes);
    vector_store_up_to(arrays->first + index, first, lanes);
    vector_store_up_to(arrays->second + index, second, lanes);
}

/* The moments of a weight that gets no gradient decay to denormals and stick there, and many x86
 * CPUs take a hundred times as long over those. So a step treats them as zero. */
#ifdef __x86_64__
static unsigned flush_denormals(void)
{
    enum { DENORMALS_ARE_ZERO = 1 << 6, FLUSH_TO_ZERO = 1 << 15 };
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | DENORMALS_ARE_ZERO | FLUSH_TO_ZERO);
    return mode;
}

static void restore_denormals(unsigned mode)
{
    _mm_setcsr(mode);
}
#else
static unsigned flush_denormals(void)
{
    return 0;
}

static void restore_denormals(unsigned mode)
{
    (void)mode;
}
#endif

/* A slice takes its share of every weight, as it does in the products that use them. */
ALWAYS_INLINE void step_slice(const step_job *job, int slice, int slices, int moments,
                              step_rule *rule)
{
    const step_kernel *kernel = job->kernel;
    const step_factors factors = job->factors;
    unsigned mode = flush_denormals();
    for (int weight = 0; weight < kernel->count; weight++) {
        step_arrays arrays;
        arrays.gradient = input_address(job->arguments, SINGA_INPUT_GRADIENTS + weight);
        arrays.weight = output_address(job->arguments, weight);
        arrays.first = moments >= 1 ? output_address(job->arguments, kernel->count + weight) : NULL;
        arrays.second = moments == ADAM_MOMENTS
                            ? output_address(job->arguments, 2 * kernel->count + weight)
                            : NULL;
        cpu_range range = slice_range(kernel->sizes[weight], GRANULE, slice, slices);
        int64_t index = range.begin;
        for (; index + LANES <= range.end; index += LANES)
            rule(&factors, &arrays, index, LANES);
        if (index < range.end)
            rule(&factors, &arrays, index, range.end - index);
    }
    restore_denormals(mode);
}

static void sgd_slice(const void *context, int slice, int slices)
{
    const step_job *job = context;
    step_slice(job, slice, slices, job->kernel->moments, sgd_rule);
}

static void adam_slice(const void *job, int slice, int slices)
{
    step_slice(job, slice, slices, ADAM_MOMENTS, adam_rule);
}

static void run_step(const step_kernel *kernel, const singa_arguments *arguments,
                     step_factors factors, cpu_task *task)
{
    const uint8_t *skip = input_address(arguments, SINGA_INPUT_SKIP);
    if (skip && *skip)
        return;
    const float *scale = input_address(arguments, SINGA_INPUT_SCALE);
    factors.scale = scale ? *scale : 1;
    step_job job = {kernel, arguments, factors};
    parallel_for(kernel->base.device, kernel->slices, task, &job);
}

static void run_sgd(const void *context, const singa_arguments *arguments)
{
    const step_kernel *kernel = context;
    step_factors factors = {.decay = (float)kernel->sgd.weight_decay,
                            .rate = *(const float *)input_address(arguments, SINGA_INPUT_RATE),
                            .momentum = (float)kernel->sgd.momentum,
                            .nesterov = kernel->sgd.nesterov};
    run_step(kernel, arguments, factors, sgd_slice);
}

static void run_adam(const void *context, const singa_arguments *arguments)
{
    const step_kernel *kernel = context;
    const singa_adam_parameters *adam = &kernel->adam;
    double rate = *(const float *)input_address(arguments, SINGA_INPUT_RATE);
    double step = (double)*(const int64_t *)input_address(arguments, SINGA_INPUT_STEP);
    step_factors factors = {.decay = adam->decoupled ? 0 : (float)adam->weight_decay,
                            .rate = (float)(rate / (1 - pow(adam->beta1, step))),
                            .shrink = adam->decoupled ? (float)(1 - rate * adam->weight_decay) : 1,
                            .first_share = (float)(1 - adam->beta1),
                            .second_keep = (float)adam->beta2,
                            .second_share = (float)(1 - adam->beta2),
                            .root_correction = (float)(1 / sqrt(1 - pow(adam->beta2, step))),
                            .epsilon = (float)adam->epsilon};
    run_step(kernel, arguments, factors, adam_slice);
}

/* Any order of the axes will do, if a weight, its gradient and its moments share it. */
static singa_status prepare_step(const cpu_device *device, const singa_request *request,
                                 singa_prepared *prepared, step_kernel *kernel, cpu_run *run)
{
    int64_t total = 0;
    for (int index = 0; index < kernel->count; index++) {
        const singa_operand *gradient = request->inputs[SINGA_INPUT_GRADIENTS + index];
        if (gradient->dtype != SINGA_FLOAT32 || !is_dense(gradient))
            return SINGA_ERROR_UNSUPPORTED;
        for (int group = 0; group <= kernel->moments; group++)
            if (!is_float_like(request->outputs[group * kernel->count + index], gradient))
                return SINGA_ERROR_UNSUPPORTED;
        kernel->sizes[index] = element_count(gradient);
        total += kernel->sizes[index];
    }
    kernel->slices = slices_for(device, total * WORK_PER_ELEMENT);
    return kernel_finish(device, prepared, "one-pass", run, kernel, sizeof *kernel);
}

singa_status ISA(prepare_sgd)(const cpu_device *device, const singa_request *request,
                              singa_prepared *prepared)
{
    const singa_sgd_parameters *sgd = request->parameters;
    step_kernel kernel = {.sgd = *sgd, .count = sgd->count, .moments = sgd->momentum != 0};
    return prepare_step(device, request, prepared, &kernel, run_sgd);
}

singa_status ISA(prepare_adam)(const cpu_device *device, const singa_request *request,
                               singa_prepared *prepared)
{
    const singa_adam_parameters *adam = request->parameters;
    step_kernel kernel = {.adam = *adam, .count = adam->count, .moments = ADAM_MOMENTS};
    return prepare_step(device, request, prepared, &kernel, run_adam);
}
