/* What the stand-ins share. */
#include "standin.h"

#include "../../../../cli/conform/number.h"
#include "../../driver/control.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

standin standin_state = {.version = 91900};

void report_breach(const char *file, int line, const char *rule)
{
    fprintf(stderr, "%s:%d: a caller broke the rule %s\n", file, line, rule);
    abort();
}

int planted_failure(void)
{
    return ++standin_state.calls == standin_state.failing_call ? standin_state.failure : 0;
}

void *new_object(size_t bytes)
{
    void *object = calloc(1, bytes);
    REQUIRE(object);
    standin_state.objects++;
    return object;
}

void free_object(void *object)
{
    REQUIRE(object);
    standin_state.objects--;
    free(object);
}

void queue_run(void *stream, void (*run)(const void *payload), const void *payload, size_t bytes)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(standin_queue) *queue = driver ? dlsym(driver, "standin_queue") : NULL;
    if (queue)
        REQUIRE(queue(stream, run, payload, bytes) == 0);
    else
        run(payload);
    if (driver)
        dlclose(driver);
}

typedef struct span {
    void *start;
    size_t bytes;
} span;

static void overwrite(const void *payload)
{
    const span *workspace = payload;
    memset(workspace->start, 0xff, workspace->bytes);
}

void begin_run(void *stream, void *workspace, size_t needed_bytes)
{
    REQUIRE(stream);
    REQUIRE(is_aligned(workspace, 256) && (workspace || !needed_bytes));
    if (needed_bytes)
        queue_run(stream, overwrite, &(span){workspace, needed_bytes}, sizeof(span));
    standin_state.stream = stream;
    standin_state.runs++;
}

bool is_aligned(const void *address, size_t bytes)
{
    return (uintptr_t)address % bytes == 0;
}

double read_real(const void *array, int64_t index, singa_dtype dtype)
{
    return load_element(array, index, dtype).real;
}

void write_real(void *array, int64_t index, singa_dtype dtype, double value)
{
    store_element(array, index, dtype, convert(exactly(value), SINGA_FLOAT64, dtype));
}

double rounded(double value, singa_dtype dtype)
{
    if (dtype == SINGA_FLOAT32)
        return (float)value;
    return dtype == SINGA_FLOAT64 ? value : convert(exactly(value), SINGA_FLOAT64, dtype).real;
}

double rounded_to_tf32(double value)
{
    enum { SIGNIFICANT_BITS = 11 };
    int exponent = 0;
    double fraction = frexp(value, &exponent);
    return ldexp(rint(ldexp(fraction, SIGNIFICANT_BITS)), exponent - SIGNIFICANT_BITS);
}
