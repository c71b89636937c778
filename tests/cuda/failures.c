/* Fails each of the driver's calls in turn, under the core. The failure must be told, no result may
 * be wrong, and nothing may leak, which the stand-in checks at the close. */
#include "harness.h"

#include <cuda.h>
#include <stdio.h>
#include <string.h>

/* The first takes the upload's second stream. */
enum { LARGE = 1 << 15, SMALL = 8, REPLAYS = 3 };

/* Touches every slot of the plugin. Returns the scope's error. */
static const char *exercise(void)
{
    static const float zeros[LARGE];
    static char error[1024];
    singa_scope *scope = singa_scope_create("cuda");
    singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(LARGE), zeros);
    singa_tensor *x = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(SMALL), zeros);
    singa_profile_start(scope);
    singa_tensor *one = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(SMALL), 1);
    singa_profile_stop(scope);

    singa_recording_begin(scope);
    singa_assign(scope, x, singa_add(scope, x, one));
    singa_plan *plan = singa_recording_end(scope, NULL);
    for (int replay = 0; replay < REPLAYS; replay++)
        singa_replay(scope, plan);
    float values[SMALL];
    if (singa_read(scope, x, values, sizeof values) == SINGA_OK)
        CHECK(values[0] == REPLAYS && values[SMALL - 1] == REPLAYS);
    singa_sync(scope);

    snprintf(error, sizeof error, "%s", singa_scope_error(scope));
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
    return error;
}

static void each_failure_is_told(void)
{
    /* Without its context the plugin cannot free a kernel, which LeakSanitizer would report. */
#ifdef __SANITIZE_ADDRESS__
    standin_driver.spared_function = "cuCtxPushCurrent_v2";
#endif
    standin_driver.failure = CUDA_ERROR_UNKNOWN;
    int graph_failures = 0;
    do {
        standin_driver.calls = 0;
        standin_driver.failing_call += tap_is_quick() ? 3 : 1;
        standin_driver.failed_function = NULL;
        const char *error = exercise();
        const char *warnings = take_warnings();
        const char *function = standin_driver.failed_function;
        CHECK_EQUAL(standin_driver.contexts, 0);
        if (!function) {
            CHECK_THAT(!*error && !*warnings, "%s%s", error, warnings);
            continue;
        }
        /* Messages leave out a version, such as _v2. */
        char function_stem[64];
        snprintf(function_stem, sizeof function_stem, "%.*s", (int)strcspn(function, "_"),
                 function);
        /* The core words a failure of its second listing by itself. */
        CHECK_THAT(strstr(error, "has no device 0") || strstr(error, function_stem) ||
                       strstr(warnings, function_stem),
                   "call %d, of %s, gave \"%s\"", standin_driver.failing_call, function, error);
        graph_failures += !*error && strstr(warnings, "kernel by kernel");
    } while (standin_driver.failed_function);
    tap_note("%d calls", standin_driver.calls);
    CHECK(standin_driver.failing_call > standin_driver.calls && graph_failures > 0);
}

static void the_core_frees_its_cache_when_memory_is_exhausted(void)
{
    enum { HALF = 64 << 20 };
    standin_driver.failing_call = 0;
    standin_driver.memory_bytes = 3 * (size_t)HALF;
    singa_scope *scope = singa_scope_create("cuda");
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(HALF));
    singa_scope_reset(scope);
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(HALF + HALF / 2));
    CHECK_OK(scope);
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(HALF));
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "out of memory on backend cuda");
    singa_scope_destroy(scope);
}

int main(void)
{
    start_harness();
    RUN(each_failure_is_told);
    RUN(the_core_frees_its_cache_when_memory_is_exhausted);
    return tap_finish();
}
