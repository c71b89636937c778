/* Lays out a trial's operands, runs it in every configuration and checks the results. */
#include "trial.h"

#include <singa/ops.h>

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BIAS = 1, RESIDUAL = 2, IN_PLACE = 4, RELU = 8, GATE = 16 };

/* One for each thread count. */
static const unsigned epilogues[] = {BIAS | RESIDUAL | IN_PLACE | RELU | GATE, BIAS | RELU,
                                     RESIDUAL | GATE};

typedef struct epilogue_operands {
    array bias;
    array residual;
    array gate;
} epilogue_operands;

static void *allocate(int64_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        puts("Bail out! no memory");
        exit(1);
    }
    return memory;
}

/* How many elements one step of the axis covers. */
static int64_t span_of(singa_shape shape, int axis)
{
    int64_t span = 1;
    for (int inner = axis + 1; inner < shape.rank; inner++)
        span *= shape.sizes[inner];
    return span;
}

array array_zeros(singa_shape shape, layout where)
{
    int64_t count = span_of(shape, -1);
    return (array){shape, where, count, allocate(count, sizeof(double))};
}

array array_random(singa_shape shape, layout where)
{
    array result = array_zeros(shape, where);
    for (int64_t i = 0; i < result.count; i++)
        result.values[i] = (float)tap_random_real(-1, 1);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t span = span_of(shape, axis);
        if (where.repeated >> axis & 1)
            for (int64_t i = 0; i < result.count; i++)
                result.values[i] = result.values[i - i / span % shape.sizes[axis] * span];
    }
    return result;
}

/* A view of `*storage`, which is all NaN. */
static singa_tensor *lay_out(singa_scope *scope, singa_dtype dtype, singa_shape shape, layout where,
                             singa_tensor **storage)
{
    singa_shape stored = shape;
    singa_axes inverse = {.count = shape.rank};
    for (int position = 0; position < shape.rank; position++) {
        int axis = where.order.count ? where.order.axes[position] : position;
        stored.sizes[position] = shape.sizes[axis];
        inverse.axes[axis] = position;
    }
    int64_t step = where.spread ? 2 : 1;
    int64_t length = stored.sizes[shape.rank - 1] * step;
    stored.sizes[shape.rank - 1] = length + where.gap;
    *storage = singa_full(scope, dtype, stored, NAN);
    return singa_permute(scope, singa_slice(scope, *storage, -1, 0, length, step), inverse);
}

static singa_tensor *upload(singa_scope *scope, singa_dtype dtype, const array *source)
{
    singa_tensor *values = singa_tensor_from(scope, SINGA_FLOAT64, source->shape, source->values);
    for (int axis = 0; axis < source->shape.rank; axis++)
        if (source->layout.repeated >> axis & 1)
            values = singa_slice(scope, values, axis, 0, 1, 1);
    singa_tensor *storage;
    singa_tensor *view =
        lay_out(scope, dtype, singa_tensor_shape(values), source->layout, &storage);
    singa_assign(scope, view, values);
    return source->layout.repeated ? singa_expand(scope, view, source->shape) : view;
}

static double *download(singa_scope *scope, singa_tensor *tensor)
{
    int64_t count = singa_tensor_count(tensor);
    double *values = allocate(count, sizeof(double));
    singa_read(scope, singa_cast(scope, tensor, SINGA_FLOAT64), values, count * sizeof(double));
    return values;
}

static bool uses_other(const singa_scope *scope, const trial *one)
{
    return one->on_baseline && strstr(singa_scope_device(scope), "(baseline)");
}

static void run_profiled(singa_scope *scope, const trial *one, singa_tensor **inputs,
                         int input_count, singa_tensor *y)
{
    singa_call call = {.size = sizeof call,
                       .op = one->op,
                       .parameters = one->parameters,
                       .parameter_size = one->parameter_size,
                       .input_count = input_count,
                       .output_count = 1,
                       .inputs = inputs,
                       .outputs = &y};
    singa_profile_start(scope);
    singa_apply(scope, &call);
    singa_profile_stop(scope);
}

/* Checks that the op ran as one kernel, of the expected name. */
static void apply(singa_scope *scope, const trial *one, singa_tensor **inputs, int input_count,
                  singa_tensor *y)
{
    run_profiled(scope, one, inputs, input_count, y);
    const singa_profile_row *row = singa_profile_at(scope, 0);
    bool decomposed = uses_other(scope, one) && input_count > 2;
    if (!CHECK_OK(scope) || !CHECK(row && decomposed == (singa_profile_at(scope, 1) != NULL)))
        return;
    /* The device's name ends with its instruction set, in brackets. */
    const char *isa = getenv("EXPECTED_ISA");
    if (!isa)
        isa = strrchr(singa_scope_device(scope), '(') + 1;
    char name[64];
    snprintf(name, sizeof name, "%s-%.*s",
             uses_other(scope, one) ? one->on_baseline : one->implementation,
             (int)strcspn(isa, ")"), isa);
    CHECK_THAT(strcmp(row->implementation, name) == 0, "%s ran as %s, not %s", row->operands,
               row->implementation, name);
}

static bool check_values(singa_scope *scope, const trial *one, const char *what,
                         const double *actual, const double *expected, double tolerance)
{
    for (int64_t i = 0; i < one->expected.count; i++)
        if (!(fabs(actual[i] - expected[i]) <= tolerance * (2 + fabs(expected[i]) / 2)))
            return CHECK_THAT(
                false, "%s %s of %s by %s, %s, %d threads: [%lld] is %.9g, not %.9g", what,
                singa_op_name(one->op), singa_format_shape(one->inputs[0].shape).text,
                singa_format_shape(one->inputs[1].shape).text, singa_scope_device(scope),
                singa_scope_threads(scope), (long long)i, actual[i], expected[i]);
    return true;
}

static double *check_plain(singa_scope *scope, const trial *one, singa_tensor **inputs)
{
    singa_tensor *storage;
    singa_tensor *y =
        lay_out(scope, one->dtype, one->expected.shape, one->expected.layout, &storage);
    apply(scope, one, inputs, 2, y);
    double *result = download(scope, y);
    /* Each term can cost one rounding of the sum. */
    double epsilon = one->dtype == SINGA_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    check_values(scope, one, "plain", result, one->expected.values,
                 epsilon * (double)(one->depth + 2));

    double *all = download(scope, storage);
    int64_t written = 0;
    for (int64_t i = 0; i < singa_tensor_count(storage); i++)
        written += !isnan(all[i]);
    CHECK_EQUAL(written, one->expected.count);
    free(all);
    return result;
}

/* Turns `plain` into what separate float32 ops would give. */
static void add_epilogue(const trial *one, const epilogue_operands *operands, unsigned parts,
                         double *plain)
{
    int64_t span = span_of(one->expected.shape, one->bias_axis);
    for (int64_t i = 0; i < one->expected.count; i++) {
        float value = (float)plain[i];
        if (parts & BIAS)
            value += (float)operands->bias.values[i / span % operands->bias.count];
        if (parts & RESIDUAL)
            value += (float)operands->residual.values[i];
        if ((parts & RELU && value < 0) || (parts & GATE && operands->gate.values[i] <= 0))
            value = 0;
        plain[i] = value;
    }
}

static void check_fused(singa_scope *scope, const trial *one, const epilogue_operands *operands,
                        unsigned parts, singa_tensor **inputs, double *plain)
{
    singa_shape shape = one->expected.shape;
    singa_tensor *bias = parts & BIAS ? upload(scope, one->dtype, &operands->bias) : NULL;
    inputs[SINGA_INPUT_BIAS] =
        bias && one->op == SINGA_OP_MATMUL ? singa_expand(scope, bias, shape) : bias;
    if (parts & RESIDUAL)
        inputs[SINGA_INPUT_RESIDUAL] = upload(scope, one->dtype, &operands->residual);
    if (parts & GATE)
        inputs[SINGA_INPUT_GATE] = upload(scope, one->dtype, &operands->gate);
    singa_tensor *storage;
    singa_tensor *y = parts & IN_PLACE
                          ? inputs[SINGA_INPUT_RESIDUAL]
                          : lay_out(scope, one->dtype, shape, one->expected.layout, &storage);
    singa_function *activation = one->parameters;
    *activation = parts & RELU ? SINGA_FN_RELU : SINGA_FN_NONE;
    apply(scope, one, inputs, SINGA_INPUT_GATE + 1, y);
    *activation = SINGA_FN_NONE;

    add_epilogue(one, operands, parts, plain);
    double *fused = download(scope, y);
    check_values(scope, one, "fused", fused, plain, 0);
    free(fused);
}

/* The activation of POINTWISE, whether the kernel takes it or leaves it to the core. */
static void check_gelu(singa_scope *scope, const trial *one, singa_tensor **inputs,
                       const double *plain)
{
    singa_tensor *sums = singa_tensor_from(scope, SINGA_FLOAT64, one->expected.shape, plain);
    double *expected = download(scope, singa_gelu(scope, singa_cast(scope, sums, one->dtype)));
    singa_tensor *storage;
    singa_tensor *y =
        lay_out(scope, one->dtype, one->expected.shape, one->expected.layout, &storage);
    singa_function *activation = one->parameters;
    *activation = SINGA_FN_GELU;
    run_profiled(scope, one, inputs, 2, y);
    *activation = SINGA_FN_NONE;
    if (CHECK_OK(scope) && one->fuses_gelu)
        CHECK(!singa_profile_at(scope, 1));
    double *fused = download(scope, y);
    check_values(scope, one, "GELU of", fused, expected, 0);
    free(fused);
    free(expected);
}

static void run_on(singa_scope *scope, const trial *one, const epilogue_operands *operands)
{
    singa_tensor *inputs[SINGA_INPUT_GATE + 1] = {upload(scope, one->dtype, &one->inputs[0]),
                                                  upload(scope, one->dtype, &one->inputs[1])};
    double *plain = check_plain(scope, one, inputs);
    /* From here on, kernels that can read the weights packed whole do so. */
    if (one->bias_axis && singa_scope_threads(scope) == 2)
        check_gelu(scope, one, inputs, plain);
    if (one->bias_axis)
        check_fused(scope, one, operands, epilogues[singa_scope_threads(scope) - 1], inputs, plain);
    free(plain);
}

void trial_run(trial *one)
{
    static const char *const caps[] = {"baseline", "avx2", "avx512"};
    singa_shape shape = one->expected.shape;
    epilogue_operands operands = {
        array_random(SINGA_SHAPE(shape.sizes[one->bias_axis]), (layout){.gap = 0}),
        array_random(shape, one->expected.layout), array_random(shape, one->expected.layout)};
    for (int threads = 1; threads <= 3; threads++) {
        char previous[128] = "";
        singa_set_threads(threads);
        for (size_t cap = 0; cap < sizeof caps / sizeof *caps; cap++) {
            setenv("SINGA_CPU_ISA", caps[cap], 1);
            singa_scope *scope = singa_scope_create("cpu");
            /* On a machine without this instruction set, the previous one comes again. */
            if (CHECK_OK(scope) && CHECK_EQUAL(singa_scope_threads(scope), threads) &&
                strcmp(previous, singa_scope_device(scope)) != 0) {
                snprintf(previous, sizeof previous, "%s", singa_scope_device(scope));
                run_on(scope, one, &operands);
            }
            singa_scope_destroy(scope);
        }
    }
    array *arrays[] = {&one->inputs[0], &one->inputs[1],    &one->expected,
                       &operands.bias,  &operands.residual, &operands.gate};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]->values);
}
