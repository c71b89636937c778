/* The spy works because a program's own symbols come before those of the libraries that it loads.
 */
#include "harness.h"

#include <singa/extend.h>

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

atomic_int primitives_run;
atomic_int threads_offered;
bool fakes_runtime;

static void *real_function(const char *name)
{
    void *library = dlopen("libdnnl.so.2", RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        library = dlopen("libdnnl.so.3", RTLD_NOW | RTLD_NOLOAD);
    return dlsym(library, name);
}

SINGA_API int dnnl_primitive_execute(const void *primitive, void *stream, int count,
                                     const void *arguments);
int dnnl_primitive_execute(const void *primitive, void *stream, int count, const void *arguments)
{
    int (*real)(const void *, void *, int, const void *);
    *(void **)&real = real_function(__func__);
    primitives_run++;
    threads_offered = omp_get_max_threads();
    return real(primitive, stream, count, arguments);
}

/* Zeros name no runtime. */
SINGA_API const void *dnnl_version(void);
const void *dnnl_version(void)
{
    static const int64_t zeros[8];
    const void *(*real)(void);
    *(void **)&real = real_function(__func__);
    return fakes_runtime ? zeros : real();
}

void reopen_with(const char *variable, const char *value)
{
    singa_scope_destroy(scope);
    setenv(variable, value, true);
    scope = singa_scope_create("onednn");
    unsetenv(variable);
    choices->scope = scope;
    singa_profile_start(scope);
}

static void (*current_test)(void);

static void run_current_test(void)
{
    conform_trial trial = begin_trial(NULL, tap_random());
    choices = &trial;
    reopen_with("SINGA_THREADS", "2");
    if (CHECK_OK(scope)) {
        current_test();
        CHECK_OK(scope);
    }
    end_trial(&trial);
    choices = NULL;
    singa_scope_destroy(scope);
    scope = NULL;
}

void run_on_onednn(const char *name, void (*test)(void))
{
    current_test = test;
    tap_run(name, run_current_test);
}

singa_tensor *noise(singa_shape shape)
{
    int64_t count = count_of(shape);
    float *values = allocate(choices, count, sizeof *values);
    for (int64_t index = 0; index < count; index++)
        values[index] = (float)tap_random_real(-1, 1);
    return singa_tensor_from(scope, SINGA_FLOAT32, shape, values);
}

singa_tensor *image(singa_shape shape)
{
    const int64_t *sizes = shape.sizes;
    singa_tensor *pixels = noise(SINGA_SHAPE(sizes[0], sizes[2], sizes[3], sizes[1]));
    return singa_permute(scope, pixels, SINGA_AXES(0, 3, 1, 2));
}

singa_tensor *wide(singa_tensor *x)
{
    return singa_cast(scope, x, SINGA_FLOAT64);
}

const char *who_ran(singa_op op)
{
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        if (strcmp(row->op, singa_op_name(op)) == 0)
            return row->plugin;
    return "nobody";
}

bool same_bits(singa_tensor *a, singa_tensor *b)
{
    array first = read_array(a);
    array second = read_array(b);
    return first.count == second.count &&
           memcmp(first.values, second.values, first.count * sizeof(double)) == 0;
}
