/* The host logic that the GPU plugins share, on a made-up device that only keeps records. */
#include "../support/tap.h"

#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { VENDOR_SCRATCH = 1000, VENDOR_STATE = 24 };

static struct records {
    int compiled;
    int programs; /* alive */
    int launches;
    bool compiler_fails;
    int vendor_kernels; /* alive */
    int vendor_runs;
    singa_request request;
    singa_operand first_input;
    singa_buffer input;
    singa_buffer scratch;
    singa_buffer state;
} seen;

static singa_status fail(singa_status status, const char *format, ...)
{
    (void)format;
    return status;
}

static singa_status compile(void *context, const char *text, void **compiled)
{
    CHECK(strncmp(text, "prelude", strlen("prelude")) == 0);
    if (seen.compiler_fails)
        return SINGA_ERROR_BACKEND;
    seen.compiled++;
    seen.programs++;
    *compiled = context;
    return SINGA_OK;
}

static singa_status find(void *context, void *compiled, const char *name, void **function)
{
    CHECK(compiled == context && name[0]);
    *function = compiled;
    return SINGA_OK;
}

static singa_status launch(void *context, void *queue, const kernel_launch *given)
{
    CHECK(given->function == context && queue == &seen);
    seen.launches++;
    return SINGA_OK;
}

static void release_program(void *context, void *compiled)
{
    CHECK(compiled == context);
    seen.programs--;
}

/* It takes the op that its context names, and the pool's gradient. */
static singa_status vendor_prepare(void *context, const singa_request *request,
                                   singa_prepared *prepared)
{
    if (request->op != *(singa_op *)context && request->op != SINGA_OP_POOL_GRADIENT)
        return SINGA_ERROR_UNSUPPORTED;
    seen.vendor_kernels++;
    seen.request = *request;
    seen.first_input = *request->inputs[0];
    *prepared = (singa_prepared){.kernel = context,
                                 .scratch_bytes = VENDOR_SCRATCH,
                                 .state_bytes = request->keep_state ? VENDOR_STATE : 0,
                                 .implementation = "vendor"};
    return SINGA_OK;
}

static singa_status vendor_run(void *context, void *queue, const void *kernel,
                               const singa_arguments *arguments)
{
    CHECK(kernel == context && queue == &seen);
    seen.vendor_runs++;
    seen.input = arguments->inputs[0];
    seen.scratch = arguments->scratch;
    seen.state = arguments->state;
    return SINGA_OK;
}

static void vendor_release(void *context, void *kernel)
{
    CHECK(kernel == context);
    seen.vendor_kernels--;
}

static singa_op vendor_ops[] = {SINGA_OP_SORT, SINGA_OP_POOL};
static kernel_set *set;

static void open_set(void)
{
    static const singa_host host = {.size = sizeof host, .fail = fail};
    static const singa_math_vtable vendor = {
        .prepare = vendor_prepare, .run = vendor_run, .release = vendor_release};
    kernel_backend backend = {
        .host = &host,
        .traits = {.units = 4,
                   .most_group_size = 100,
                   .local_bytes = 32768,
                   .argument_bytes = 1024},
        .prelude = "prelude",
        .hooks = {compile, find, launch, NULL, release_program},
        .context = &set,
        .libraries = {{&vendor, &vendor_ops[0]}, {NULL, NULL}, {&vendor, &vendor_ops[1]}}};
    seen = (struct records){0};
    if (kernels_open(&backend, &set) != SINGA_OK)
        abort();
}

static void close_set(void)
{
    kernels_close(set);
    CHECK_EQUAL(seen.programs, 0);
    CHECK_EQUAL(seen.vendor_kernels, 0);
}

/* An op from one vector to another. Its parameters are those of a pointwise program. */
static singa_status prepare(singa_request request, singa_dtype dtype, int64_t count,
                            singa_prepared *prepared)
{
    singa_operand x = {sizeof x, dtype, 1, {count}, {1}, SINGA_ALIGNMENT, -1};
    const singa_operand *operands[] = {&x};
    request.size = sizeof request;
    request.input_count = request.output_count = 1;
    request.inputs = request.outputs = operands;
    *prepared = (singa_prepared){.size = sizeof *prepared};
    return kernels_math.prepare(&set, &request, prepared);
}

static singa_status run(const void *kernel)
{
    singa_buffer input = {&seen.input, 1000};
    singa_arguments arguments = {.size = sizeof arguments,
                                 .inputs = &input,
                                 .outputs = &input,
                                 .scratch = {&seen.scratch, 512},
                                 .state = {&seen.state, 256}};
    return kernels_math.run(&set, &seen, kernel, &arguments);
}

/* The bits of `number` choose its functions, and so its text. */
static singa_status prepare_program(int number, int64_t count, singa_prepared *prepared)
{
    singa_pointwise_parameters chain = {.count = 10, .instructions = {{.function = SINGA_FN_LOAD}}};
    for (int index = 1; index < chain.count; index++)
        chain.instructions[index] =
            (singa_instruction){.function = number >> (index - 1) & 1 ? SINGA_FN_ABS : SINGA_FN_NEG,
                                .arguments = {index - 1}};
    singa_request request = {.op = SINGA_OP_POINTWISE, .parameters = &chain};
    return prepare(request, SINGA_FLOAT32, count, prepared);
}

static void programs_are_shared_and_idle_ones_are_bounded(void)
{
    enum { PROGRAMS = 400, COUNT = 5000 };
    open_set();
    singa_prepared held;
    CHECK_EQUAL(prepare_program(0, COUNT, &held), SINGA_OK);
    for (int number = 0; number < PROGRAMS; number++) {
        singa_prepared other;
        if (CHECK_EQUAL(prepare_program(number, COUNT + number + 1, &other), SINGA_OK))
            kernels_math.release(&set, other.kernel);
    }
    CHECK_EQUAL(seen.compiled, PROGRAMS);
    CHECK(seen.programs < PROGRAMS / 2);
    CHECK_EQUAL(run(held.kernel), SINGA_OK);
    CHECK_EQUAL(seen.launches, 1);
    kernels_math.release(&set, held.kernel);
    close_set();
}

static void a_failed_build_is_an_error_and_can_be_tried_again(void)
{
    open_set();
    singa_prepared prepared;
    seen.compiler_fails = true;
    CHECK_EQUAL(prepare_program(0, 1, &prepared), SINGA_ERROR_BACKEND);
    seen.compiler_fails = false;
    if (CHECK_EQUAL(prepare_program(0, 1, &prepared), SINGA_OK))
        kernels_math.release(&set, prepared.kernel);
    close_set();
}

static void a_device_without_float64_declines_it(void)
{
    open_set();
    singa_prepared prepared;
    singa_pointwise_parameters wide = {1, {{SINGA_FN_LOAD, SINGA_FLOAT64, {0}, 0}}};
    singa_request request = {.op = SINGA_OP_POINTWISE, .parameters = &wide};
    CHECK_EQUAL(prepare(request, SINGA_FLOAT32, 9, &prepared), SINGA_ERROR_UNSUPPORTED);
    request.op = SINGA_OP_SORT;
    CHECK_EQUAL(prepare(request, SINGA_FLOAT64, 9, &prepared), SINGA_ERROR_UNSUPPORTED);
    CHECK_EQUAL(seen.compiled, 0);
    close_set();
}

/* The first library would take the gradient too, were it asked. */
static void a_gradient_goes_to_the_library_of_its_forward_op(void)
{
    open_set();
    singa_prepared forward;
    singa_prepared gradient;
    singa_request request = {.op = SINGA_OP_POOL, .keep_state = true, .allow_tf32 = true};
    CHECK_EQUAL(prepare(request, SINGA_FLOAT32, 9, &forward), SINGA_OK);
    CHECK(seen.request.keep_state && seen.request.allow_tf32);
    CHECK_EQUAL(forward.state_bytes, VENDOR_STATE);
    CHECK_EQUAL(forward.scratch_bytes, VENDOR_SCRATCH);
    CHECK_CONTAINS(forward.implementation, "vendor");

    request = (singa_request){.op = SINGA_OP_POOL_GRADIENT, .forward = forward.kernel};
    CHECK_EQUAL(prepare(request, SINGA_FLOAT32, 9, &gradient), SINGA_OK);
    CHECK(seen.request.forward == &vendor_ops[1]);
    CHECK(((recipe *)gradient.kernel)->whole->prepared.kernel == &vendor_ops[1]);
    CHECK_EQUAL(run(gradient.kernel), SINGA_OK);
    CHECK(seen.state.handle == &seen.state && seen.state.offset == 256);
    kernels_math.release(&set, gradient.kernel);
    kernels_math.release(&set, forward.kernel);
    close_set();
}

static void equal_parts_share_a_vendor_kernel_and_their_scratch(void)
{
    enum { ROWS = 8, COLUMNS = 32 };
    open_set();
    recipe *plan = calloc(1, sizeof *plan);
    if (!plan)
        abort();
    plan->set = set;
    place start = {.area = IN_INPUT, .alignment = SINGA_ALIGNMENT};
    array x = array_row_major(start, SINGA_FLOAT32, 2, (int64_t[]){ROWS, COLUMNS});
    array y = scratch_array(plan, SINGA_FLOAT32, 1, (int64_t[]){COLUMNS});
    for (int index = 0; index < ROWS; index++) {
        array row = array_select(&x, 0, index);
        recipe_add(plan, &(call){.op = SINGA_OP_SORT, .inputs = {&row}, .outputs = {&y}});
    }
    CHECK(!recipe_try(plan, &(call){.op = SINGA_OP_MAP, .inputs = {&y}, .outputs = {&y}}));
    recipe_compile(plan);
    CHECK(!recipe_failed(plan));
    /* Even rows are aligned to 256 bytes, and odd ones to 128. */
    CHECK_EQUAL(seen.vendor_kernels, 2);
    CHECK_EQUAL(seen.first_input.alignment, 128);
    CHECK_EQUAL(plan->made.scratch_bytes, SINGA_ALIGNMENT + VENDOR_SCRATCH);

    CHECK_EQUAL(run(plan), SINGA_OK);
    CHECK_EQUAL(seen.vendor_runs, ROWS);
    CHECK_EQUAL(seen.input.offset, 1000 + sizeof(float) * (ROWS - 1) * COLUMNS);
    CHECK(seen.scratch.handle == &seen.scratch && seen.scratch.offset == 512 + SINGA_ALIGNMENT);
    recipe_free(plan);
    close_set();
}

/* The formula is that of `quotient` in dialect/axes.cl. */
static void divisors_divide(void)
{
    for (int trial = 0; trial < 100000 && !tap_is_failing(); trial++) {
        int64_t value = tap_random_between(1, INT64_C(1) << tap_random_between(0, 33));
        int64_t last = INT32_MAX / value * value;
        int64_t numbers[] = {0, tap_random_between(0, INT32_MAX), last, larger(last - 1, 0)};
        divisor by = divisor_of(value);
        uint32_t low = (uint32_t)numbers[trial % 4];
        CHECK_EQUAL((low + (uint32_t)((uint64_t)low * by.multiplier >> 32)) >> by.shift,
                    low / value);
    }
}

int main(void)
{
    RUN(programs_are_shared_and_idle_ones_are_bounded);
    RUN(a_failed_build_is_an_error_and_can_be_tried_again);
    RUN(a_device_without_float64_declines_it);
    RUN(a_gradient_goes_to_the_library_of_its_forward_op);
    RUN(equal_parts_share_a_vendor_kernel_and_their_scratch);
    RUN(divisors_divide);
    return tap_finish();
}
