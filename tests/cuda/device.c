/* The plugin's slots, called as the core would, on the stand-in driver. */
#include "harness.h"

#include <singa/plugin.h>

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILLED = 100, MEBIBYTE = 1 << 20 };

static const singa_plugin *plugin;
static const singa_device_vtable *slots;
static _Thread_local char reason[1024];
static int warning_count;

SINGA_PRINTF(2) static void count_warning(singa_log_level level, const char *format, ...)
{
    (void)format;
    warning_count += level == SINGA_LOG_WARNING;
}

SINGA_PRINTF(2) static singa_status keep_reason(singa_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    return status;
}

#define SUCCEEDS(call) CHECK_THAT((call) == SINGA_OK, "%s: %s", #call, reason)

/* A card with some memory, and a kernel that writes FILLED sevens. */
typedef struct bench {
    void *device;
    singa_buffer memory;
    void *fill;
} bench;

static bench open_bench(int index, size_t bytes)
{
    const singa_operand y = {sizeof y, SINGA_FLOAT32, 1, {FILLED}, {1}, sizeof(float), -1};
    const union {
        singa_fill_parameters fill;
        char padding[SINGA_PARAMETER_BYTES];
    } parameters = {{.start = 7}};
    singa_request request = {sizeof request, SINGA_OP_FILL, .parameters = &parameters,
                             .output_count = 1, .outputs = (const singa_operand *const[]){&y}};
    singa_open_options options = {sizeof options, index, 1};
    singa_prepared prepared = {.size = sizeof prepared};
    bench made = {0};
    if (!SUCCEEDS(slots->open(&options, &made.device)) ||
        !SUCCEEDS(slots->alloc(made.device, bytes, &made.memory.handle)) ||
        !SUCCEEDS(plugin->math->prepare(made.device, &request, &prepared)))
        exit(EXIT_FAILURE);
    made.fill = prepared.kernel;
    return made;
}

static void close_bench(bench used)
{
    plugin->math->release(used.device, used.fill);
    slots->free(used.device, used.memory.handle);
    slots->close(used.device);
}

static singa_status fill_at(bench used, void *queue, size_t offset)
{
    singa_buffer y = {used.memory.handle, offset};
    singa_arguments arguments = {.size = sizeof arguments, .outputs = &y};
    return plugin->math->run(used.device, queue, used.fill, &arguments);
}

static float read_at(bench used, size_t offset)
{
    float value = 0;
    singa_buffer place = {used.memory.handle, offset};
    SUCCEEDS(slots->download(used.device, NULL, &value, place, sizeof value));
    return value;
}

static bool is_loaded(const char *file)
{
    return dlopen(file, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

static void listing_makes_no_context_and_loads_no_library(void)
{
    char nvrtc[32];
    snprintf(nvrtc, sizeof nvrtc, "libnvrtc.so.%d", CUDA_VERSION / 1000);
    singa_device_info info = {.size = sizeof info};
    SUCCEEDS(slots->enumerate(1, &info));
    CHECK_CONTAINS(info.name, "Stand-in GPU 1");
    CHECK_EQUAL(info.memory_bytes, standin_driver.memory_bytes);
    CHECK_EQUAL(slots->enumerate(2, &info), SINGA_ERROR_UNSUPPORTED);
    CHECK_CONTAINS(reason, "there is no GPU 2: the driver sees 2");
    CHECK_EQUAL(standin_driver.contexts, 0);
    CHECK(!is_loaded(nvrtc));

    setenv("SINGA_CUDA_LIBRARIES", "", true);
    close_bench(open_bench(0, 1));
    setenv("SINGA_CUDA_LIBRARIES", "none", true);
    CHECK(is_loaded(nvrtc));
    CHECK(!is_loaded("libcudnn.so.9"));
}

static void cards_are_apart_and_the_callers_context_stays(void)
{
    bench first = open_bench(0, MEBIBYTE);
    bench second = open_bench(1, MEBIBYTE);
    CHECK_EQUAL(standin_driver.contexts, 2);

    CUdevice card = 0;
    CUcontext own = NULL;
    CUcontext current = NULL;
    CHECK(!cuDeviceGet(&card, 0) && !cuDevicePrimaryCtxRetain(&own, card) &&
          !cuCtxPushCurrent(own));
    SUCCEEDS(fill_at(second, NULL, 0));
    CHECK(read_at(second, 0) == 7);
    CHECK(read_at(first, 0) != 7);
    CHECK(!cuCtxPopCurrent(&current) && current == own && !cuDevicePrimaryCtxRelease(card));
    CHECK(!cuCtxGetCurrent(&current) && !current);
    close_bench(first);
    close_bench(second);
    CHECK_EQUAL(standin_driver.contexts, 0);
}

static void an_upload_returns_at_once_beside_kernels_and_keeps_its_turn(void)
{
    static float ones[MEBIBYTE / sizeof(float)];
    for (size_t index = 0; index < sizeof ones / sizeof ones[0]; index++)
        ones[index] = 1;
    bench used = open_bench(0, MEBIBYTE);
    size_t beside = standin_driver.bytes_from_host[0];
    SUCCEEDS(fill_at(used, NULL, 0));
    SUCCEEDS(slots->upload(used.device, NULL, used.memory, ones, sizeof ones));
    memset(ones, 0, sizeof ones);
    SUCCEEDS(fill_at(used, NULL, sizeof(float)));
    CHECK_EQUAL(standin_driver.queued_work, 5);
    CHECK_EQUAL(standin_driver.bytes_from_host[0] - beside, sizeof ones);
    CHECK(read_at(used, 0) == 1);
    CHECK(read_at(used, sizeof(float)) == 7);
    CHECK(read_at(used, MEBIBYTE - sizeof(float)) == 1);
    close_bench(used);
}

/* The stand-in aborts if a slot is overwritten before it has been copied. */
static void uploads_go_round_the_ring_of_slots(void)
{
    enum { BYTES = 20 * MEBIBYTE, SENT_BYTES = 150 * MEBIBYTE };
    bench used = open_bench(0, BYTES);
    char *expected = calloc(2, BYTES);
    if (!expected)
        exit(EXIT_FAILURE);
    char *other = expected + BYTES;
    SUCCEEDS(slots->upload(used.device, NULL, used.memory, expected, BYTES));
    for (size_t sent = 0; sent < SENT_BYTES;) {
        size_t bytes = tap_random_between(1, BYTES >> tap_random_between(0, 20));
        singa_buffer place = {used.memory.handle, tap_random_between(0, (int64_t)(BYTES - bytes))};
        memset(other, (int)tap_random_between(0, UINT8_MAX), bytes);
        other[bytes / 2] ^= 1;
        memcpy(expected + place.offset, other, bytes);
        SUCCEEDS(slots->upload(used.device, NULL, place, other, bytes));
        sent += bytes;
    }
    SUCCEEDS(slots->download(used.device, NULL, other, used.memory, BYTES));
    CHECK(memcmp(other, expected, BYTES) == 0);
    free(expected);
    close_bench(used);
}

static void freeing_and_closing_wait_for_queued_work(void)
{
    bench used = open_bench(0, MEBIBYTE);
    SUCCEEDS(fill_at(used, NULL, 0));
    CHECK_EQUAL(standin_driver.queued_work, 1);
    close_bench(used);
    CHECK_EQUAL(standin_driver.queued_work, 0);
}

/* The stand-in's clock gives each launch a quarter of a millisecond. */
static void the_timer_spans_what_was_queued_since_its_start(void)
{
    const singa_timer_extension *timer = plugin->extension(SINGA_TIMER_EXTENSION);
    bench used = open_bench(0, MEBIBYTE);
    void *running = NULL;
    double seconds = 0;
    SUCCEEDS(fill_at(used, NULL, 0));
    SUCCEEDS(timer->start(used.device, NULL, &running));
    SUCCEEDS(fill_at(used, NULL, 0));
    SUCCEEDS(fill_at(used, NULL, 0));
    SUCCEEDS(timer->stop(used.device, NULL, running, &seconds));
    CHECK_NEAR(seconds, 0.0005, 1e-9);
    close_bench(used);
}

static void *use_the_device(void *argument)
{
    const bench *used = argument;
    void *more = NULL;
    SUCCEEDS(slots->alloc(used->device, MEBIBYTE, &more));
    SUCCEEDS(fill_at(*used, NULL, MEBIBYTE / 2));
    CHECK(read_at(*used, MEBIBYTE / 2) == 7);
    slots->free(used->device, more);
    return NULL;
}

static void a_capture_runs_nothing_and_lets_other_threads_go_on(void)
{
    const singa_capture_extension *capture = plugin->extension(SINGA_CAPTURE_EXTENSION);
    bench used = open_bench(0, MEBIBYTE);
    void *queue = NULL;
    void *graph = NULL;
    pthread_t other;
    SUCCEEDS(capture->begin(used.device, &queue));
    SUCCEEDS(fill_at(used, queue, 0));
    CHECK(!pthread_create(&other, NULL, use_the_device, &used) && !pthread_join(other, NULL));
    SUCCEEDS(fill_at(used, queue, FILLED * sizeof(float)));
    SUCCEEDS(capture->end(used.device, queue, &graph));
    CHECK(read_at(used, 0) != 7);

    SUCCEEDS(capture->launch(used.device, NULL, graph));
    capture->release(used.device, graph);
    CHECK(read_at(used, 0) == 7);
    CHECK(read_at(used, FILLED * sizeof(float)) == 7);
    close_bench(used);
}

static void exhausted_memory_has_its_own_status(void)
{
    bench used = open_bench(0, MEBIBYTE);
    size_t all = standin_driver.memory_bytes;
    CHECK_EQUAL(slots->alloc(used.device, all, &(void *){NULL}), SINGA_ERROR_MEMORY);
    CHECK_CONTAINS(reason, "memory is exhausted; nvidia-smi");
    close_bench(used);

    singa_open_options options = {sizeof options, 0, 1};
    standin_driver.memory_bytes = MEBIBYTE;
    CHECK_EQUAL(slots->open(&options, &(void *){NULL}), SINGA_ERROR_MEMORY);
    CHECK_EQUAL(standin_driver.contexts, 0);
    standin_driver.memory_bytes = all;
}

static void expect_loss(size_t offset, const char *error)
{
    bench used = open_bench(0, MEBIBYTE);
    SUCCEEDS(fill_at(used, NULL, offset));
    CHECK_EQUAL(slots->sync(used.device, NULL), SINGA_ERROR_BACKEND);
    CHECK_CONTAINS(reason, error);
    CHECK_EQUAL(fill_at(used, NULL, 0), SINGA_ERROR_BACKEND);
    CHECK_CONTAINS(reason, "a kernel that was queued earlier failed");
    close_bench(used);
}

/* This also shows that the stand-in sees bad accesses. */
static void a_kernels_fault_is_explained_and_warned_of_once(void)
{
    CHECK_EQUAL(warning_count, 0);
    expect_loss(MEBIBYTE - (FILLED - 1) * sizeof(float), "CUDA_ERROR_ILLEGAL_ADDRESS");
    expect_loss(2, "CUDA_ERROR_MISALIGNED_ADDRESS");
    CHECK_EQUAL(warning_count, 1);
}

int main(void)
{
    static const singa_host host = {sizeof host, SINGA_ABI_MAJOR, SINGA_ABI_MINOR, count_warning,
                                    keep_reason};
    start_harness();
    void *file = dlopen(BUILD_FOLDER "/plugins/.libs/singa-cuda.so", RTLD_NOW);
    __typeof__(singa_plugin_entry) *entry = file ? dlsym(file, "singa_plugin_entry") : NULL;
    if (!entry) {
        printf("Bail out! %s\n", dlerror());
        return EXIT_FAILURE;
    }
    plugin = entry(&host);
    slots = plugin->device;
    RUN(listing_makes_no_context_and_loads_no_library);
    RUN(cards_are_apart_and_the_callers_context_stays);
    RUN(an_upload_returns_at_once_beside_kernels_and_keeps_its_turn);
    RUN(uploads_go_round_the_ring_of_slots);
    RUN(freeing_and_closing_wait_for_queued_work);
    RUN(the_timer_spans_what_was_queued_since_its_start);
    RUN(a_capture_runs_nothing_and_lets_other_threads_go_on);
    RUN(exhausted_memory_has_its_own_status);
    RUN(a_kernels_fault_is_explained_and_warned_of_once);
    return tap_finish();
}
