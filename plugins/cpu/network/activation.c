/* ACTIVATION_GRADIENT: the slope stays in registers, where a program would store twenty tiles. */
#include "network.h"
#include "product/work.h"
#include "vector_math.h"

enum { WORK_PER_ELEMENT = 4 };

/* Each slope clamps x where it is within 1e-30 of 0 or 1, which keeps the exponential in range. */
ALWAYS_INLINE vector clamped(vector x, float limit)
{
    return vector_min(vector_splat(limit), vector_max(vector_splat(-limit), x));
}

/* The slope of x sigmoid(u), where x_du is x du/dx. */
ALWAYS_INLINE vector gated_slope(vector minus_u, vector x_du)
{
    vector odds = vector_quick_exp(minus_u);
    vector sigmoid = 1 / (odds + 1);
    return vector_fma(x_du * sigmoid, odds * sigmoid, sigmoid);
}

ALWAYS_INLINE vector silu_slope(vector x)
{
    const float limit = 80;
    vector near = clamped(x, limit);
    return vector_keep(~(x < -limit), gated_slope(-near, near));
}

ALWAYS_INLINE vector gelu_tanh_slope(vector x)
{
    const float limit = 9.5F;
    vector near = clamped(x, limit);
    vector square = near * near;
    vector minus_u =
        near * vector_fma(square, vector_splat(-GELU_CUBIC), vector_splat(-GELU_LINEAR));
    vector x_du =
        near * vector_fma(square, vector_splat(3 * GELU_CUBIC), vector_splat(GELU_LINEAR));
    return vector_keep(~(x < -limit), gated_slope(minus_u, x_du));
}

/* The slopes at x and at -x add up to 1. */
ALWAYS_INLINE vector gelu_slope(vector x)
{
    const float limit = 12;
    const float peak_density = (float)(0.5 * M_2_SQRTPI * M_SQRT1_2);
    vector size = vector_min(vector_splat(limit), vector_abs(x));
    vector left = vector_quick_exp(size * size * -0.5F) *
                  vector_fma(size, vector_splat(-peak_density), vector_scaled_tail(size));
    return vector_select(x < 0, vector_keep(x >= -limit, left), 1 - left);
}

typedef struct activation_kernel {
    cpu_kernel base;
    singa_function function;
    int64_t count;
    int slices;
} activation_kernel;

ALWAYS_INLINE void scale_by_slopes(const singa_arguments *arguments, cpu_range range,
                                   vector (*slope)(vector))
{
    const float *dy = input_address(arguments, 0);
    const float *x = input_address(arguments, 1);
    float *dx = output_address(arguments, 0);
    int64_t at = range.begin;
    for (; at + LANES <= range.end; at += LANES)
        vector_store(dx + at, vector_load(dy + at) * slope(vector_load(x + at)));
    int left = (int)(range.end - at);
    if (left > 0)
        vector_store_partial(
            dx + at, vector_load_partial(dy + at, left) * slope(vector_load_partial(x + at, left)),
            left);
}

static void gradient_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const activation_kernel *kernel = call->kernel;
    cpu_range range = slice_range(kernel->count, CACHE_LINE, slice, slices);
    if (kernel->function == SINGA_FN_SILU)
        scale_by_slopes(call->arguments, range, silu_slope);
    else if (kernel->function == SINGA_FN_GELU)
        scale_by_slopes(call->arguments, range, gelu_slope);
    else
        scale_by_slopes(call->arguments, range, gelu_tanh_slope);
}

static void run_gradient(const void *self, const singa_arguments *arguments)
{
    const activation_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->slices, gradient_slice,
                 &(kernel_call){kernel, arguments});
}

singa_status ISA(prepare_activation_gradient)(const cpu_device *device,
                                              const singa_request *request,
                                              singa_prepared *prepared)
{
    const singa_activation_gradient_parameters *parameters = request->parameters;
    const singa_operand *dx = request->outputs[0];
    if (!is_dense(dx) || !is_float_like(request->inputs[0], dx) ||
        !is_float_like(request->inputs[1], dx))
        return SINGA_ERROR_UNSUPPORTED;
    activation_kernel kernel = {.function = parameters->function, .count = element_count(dx)};
    kernel.slices = slices_for(device, kernel.count * WORK_PER_ELEMENT);
    return kernel_finish(device, prepared, "one-pass", run_gradient, &kernel, sizeof kernel);
}
