/* Calls the cpu plugin through its ABI, with no core in between. */
#include "harness.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_THREADS = 3, MOST_ARRAYS = 4096 };

static char failure[256];
static const singa_plugin *plugin;
static void *device;
static void *arrays[MOST_ARRAYS];
static int array_count;

static void require(bool held, const char *what)
{
    if (held)
        return;
    printf("Bail out! %s\n", what);
    exit(1);
}

static SINGA_PRINTF(2) singa_status fail(singa_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    return status;
}

static SINGA_PRINTF(2) void log_message(singa_log_level level, const char *format, ...)
{
    CHECK_THAT(level != SINGA_LOG_WARNING, "the plugin warned: %s", format);
}

static const singa_plugin *load(const char *path)
{
    static const singa_host host = {sizeof host, SINGA_ABI_MAJOR, SINGA_ABI_MINOR, log_message,
                                    fail};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library, library ? "" : dlerror());
    const singa_plugin *(*entry)(const singa_host *);
    *(void **)&entry = dlsym(library, "singa_plugin_entry");
    require(entry, "the plugin has no entry");
    return entry(&host);
}

const singa_plugin *cpu_plugin(void)
{
    static const singa_plugin *loaded;
    if (!loaded)
        loaded = load(PLUGINS "/.libs/singa-cpu.so");
    return loaded;
}

static const singa_plugin *generic_plugin(void)
{
    static const singa_plugin *loaded;
    if (!loaded)
        loaded = load(PLUGINS "/generic16/.libs/singa-cpu.so");
    return loaded;
}

const char *last_failure(void)
{
    return failure;
}

void use_threads(int threads)
{
    if (device)
        plugin->device->close(device);
    singa_open_options options = {.size = sizeof options, .threads = threads};
    require(plugin->device->open(&options, &device) == SINGA_OK, failure);
}

static const char *current_isa;
static void (*current_test)(void);

static void run_on_isa(void)
{
    bool generic = strcmp(current_isa, "generic16") == 0;
    if (generic && tap_is_quick()) {
        tap_skip("a quick run does not build the 16-lane plugin");
        return;
    }
    plugin = generic ? generic_plugin() : cpu_plugin();
    setenv("SINGA_CPU_ISA", generic ? "" : current_isa, 1);
    singa_device_info info = {.size = sizeof info};
    require(plugin->device->enumerate(0, &info) == SINGA_OK, failure);
    if (!strstr(info.name, current_isa)) {
        tap_skip("this machine or compiler lacks the instruction set");
        return;
    }
    use_threads(DEFAULT_THREADS);
    current_test();
    plugin->device->close(device);
    device = NULL;
    while (array_count > 0)
        free(arrays[--array_count]);
}

void run_each_isa(const char *name, void (*test)(void))
{
#if defined(__x86_64__)
    static const char *const isas[] = {"baseline", "avx2", "avx512", "generic16"};
#elif defined(__aarch64__)
    static const char *const isas[] = {"neon", "generic16"};
#else
    static const char *const isas[] = {"baseline", "generic16"};
#endif
    for (size_t i = 0; i < sizeof isas / sizeof *isas; i++) {
        char title[128];
        snprintf(title, sizeof title, "%s on %s", name, isas[i]);
        current_isa = isas[i];
        current_test = test;
        tap_run(title, run_on_isa);
    }
}

array new_array(singa_dtype dtype, int rank, const int64_t *shape, const int64_t *strides)
{
    array x = {.layout = {.size = sizeof x.layout,
                          .dtype = dtype,
                          .rank = rank,
                          .alignment = (uint32_t)singa_dtype_size(dtype),
                          .alias = -1}};
    int64_t span = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t stride = strides ? strides[axis] : span;
        x.layout.shape[axis] = shape[axis];
        x.layout.strides[axis] = shape[axis] == 1 ? 0 : stride;
        span += (shape[axis] - 1) * stride;
    }
    x.data = calloc(span, singa_dtype_size(dtype));
    require(x.data && array_count < MOST_ARRAYS, "no room for an array");
    arrays[array_count++] = x.data;
    return x;
}

array new_vector(singa_dtype dtype, int64_t count)
{
    return new_array(dtype, 1, &count, NULL);
}

int64_t count_of(const array *x)
{
    int64_t count = 1;
    for (int axis = 0; axis < x->layout.rank; axis++)
        count *= x->layout.shape[axis];
    return count;
}

int64_t offset_of(const array *x, int64_t number)
{
    int64_t offset = 0;
    for (int axis = x->layout.rank - 1; axis >= 0; axis--) {
        offset += number % x->layout.shape[axis] * x->layout.strides[axis];
        number /= x->layout.shape[axis];
    }
    return offset;
}

int32_t call_op(singa_op op, const void *parameters, const array *inputs, int input_count,
                const array *output)
{
    const singa_operand *layouts[SINGA_MAX_PROGRAM_INPUTS];
    singa_buffer buffers[SINGA_MAX_PROGRAM_INPUTS];
    for (int i = 0; i < input_count; i++) {
        layouts[i] = &inputs[i].layout;
        buffers[i] = (singa_buffer){inputs[i].data, 0};
    }
    singa_request request = {.size = sizeof request,
                             .op = op,
                             .parameters = parameters,
                             .input_count = input_count,
                             .output_count = 1,
                             .inputs = layouts,
                             .outputs = &(const singa_operand *){&output->layout}};
    singa_prepared prepared = {.size = sizeof prepared};
    require(plugin->math->prepare(device, &request, &prepared) == SINGA_OK, "an op was declined");

    int32_t fault = 0;
    singa_arguments arguments = {.size = sizeof arguments,
                                 .inputs = buffers,
                                 .outputs = &(singa_buffer){output->data, 0},
                                 .fault = {&fault, 0}};
    if (prepared.scratch_bytes > 0) {
        require(
            posix_memalign(&arguments.scratch.handle, SINGA_ALIGNMENT, prepared.scratch_bytes) == 0,
            "no scratch memory");
        memset(arguments.scratch.handle, 0xff, prepared.scratch_bytes);
    }
    CHECK_EQUAL(plugin->math->run(device, NULL, prepared.kernel, &arguments), SINGA_OK);
    free(arguments.scratch.handle);
    plugin->math->release(device, prepared.kernel);
    return fault;
}

void call_function(singa_function function, const array *inputs, const array *output)
{
    int arity = singa_function_arity(function);
    singa_pointwise_parameters program = {.count = arity + 1};
    for (int i = 0; i < arity; i++) {
        program.instructions[i] = (singa_instruction){SINGA_FN_LOAD, SINGA_FLOAT32, {i}, 0};
        program.instructions[arity].arguments[i] = i;
    }
    program.instructions[arity].function = function;
    call_op(SINGA_OP_POINTWISE, &program, inputs, arity, output);
}
