/* The choice of instruction set, and the threads. */
#include "harness.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static singa_device_info describe(const char *cap)
{
    singa_device_info info = {.size = sizeof info};
    setenv("SINGA_CPU_ISA", cap, 1);
    CHECK_EQUAL(cpu_plugin()->device->enumerate(0, &info), SINGA_OK);
    return info;
}

static void the_variable_caps_the_instruction_set(void)
{
#ifdef __aarch64__
    const char *narrowest = "(neon)";
#else
    const char *narrowest = "(baseline)";
#endif
    singa_device_info info = describe("baseline");
    CHECK_CONTAINS(info.name, narrowest);
    info = describe("neon");
    CHECK_CONTAINS(info.name, narrowest);
    info = describe("avx2");
    CHECK(!strstr(info.name, "(avx512)"));
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        CHECK_CONTAINS(info.name, "(avx2)");
#endif
    info = describe("avx512");
    singa_device_info uncapped = describe("");
    CHECK_CONTAINS(info.name, uncapped.name);
}

static void an_unknown_instruction_set_is_an_error(void)
{
    void *device = NULL;
    singa_open_options options = {.size = sizeof options, .threads = 1};
    setenv("SINGA_CPU_ISA", "sse9", 1);
    CHECK_EQUAL(cpu_plugin()->device->open(&options, &device), SINGA_ERROR_ARGUMENT);
    CHECK_CONTAINS(last_failure(), "\"sse9\"");
    CHECK_CONTAINS(last_failure(), "baseline, avx2, avx512 or neon");
}

static void there_is_one_device(void)
{
    singa_device_info info = describe("");
    CHECK(info.memory_bytes > 0);
    CHECK_EQUAL(cpu_plugin()->device->enumerate(1, &info), SINGA_ERROR_UNSUPPORTED);
}

/* Large enough for threads, and with so much cancellation that the order of additions shows. */
static array noise(void)
{
    array x = new_vector(SINGA_FLOAT64, 250000);
    for (int64_t i = 0; i < count_of(&x); i++)
        ((double *)x.data)[i] = tap_random_real(-1, 1) / 3;
    return x;
}

static double sum(const array *x)
{
    array y = new_vector(SINGA_FLOAT64, 1);
    call_op(SINGA_OP_REDUCE, &(singa_reduce_parameters){SINGA_REDUCE_SUM, 1}, x, 1, &y);
    return *(double *)y.data;
}

static void every_run_gives_the_same_bits(void)
{
    array x = noise();
    double first = sum(&x);
    for (int run = 0; run < 20; run++)
        CHECK(sum(&x) == first);
}

/* With no active level allowed, OpenMP grants one thread whatever is asked. */
static void fewer_threads_than_asked_give_the_same_bits(void)
{
    void *runtime = dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!runtime)
        runtime = dlopen("libomp.so.5", RTLD_NOW | RTLD_NOLOAD);
    void (*allow_levels)(int) = NULL;
    if (runtime)
        *(void **)&allow_levels = dlsym(runtime, "omp_set_max_active_levels");
    if (!allow_levels) {
        tap_skip("the plugin has no OpenMP runtime that this test knows");
        return;
    }
    array x = noise();
    double threaded = sum(&x);
    allow_levels(0);
    CHECK(sum(&x) == threaded);
    allow_levels(1);
}

static void a_forked_child_can_use_threads(void)
{
    enum { SECONDS_UNTIL_HUNG = 60 };
    array x = noise();
    double expected = sum(&x);
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_UNTIL_HUNG);
        _exit(sum(&x) != expected);
    }
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
    CHECK(sum(&x) == expected);
}

int main(void)
{
    RUN(the_variable_caps_the_instruction_set);
    RUN(an_unknown_instruction_set_is_an_error);
    RUN(there_is_one_device);
    RUN_EACH_ISA(every_run_gives_the_same_bits);
    RUN_EACH_ISA(fewer_threads_than_asked_give_the_same_bits);
    RUN_EACH_ISA(a_forked_child_can_use_threads);
    return tap_finish();
}
