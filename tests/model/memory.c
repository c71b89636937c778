/* Memory: nothing is allocated once warm, and running out of it is an error that leaks nothing. */
#include "fixture.h"

#include <errno.h>
#include <malloc.h>
#include <singa/onnx.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* ---- The process's allocation functions, replaced by ones that count and can fail ---- */

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define REAL(name) __asm__("__interceptor_" #name)
#endif
#endif
#if !defined(REAL) && defined(__SANITIZE_ADDRESS__)
#define REAL(name) __asm__("__interceptor_" #name)
#elif !defined(REAL)
#define REAL(name) __asm__("__libc_" #name)
#endif

void *real_malloc(size_t size) REAL(malloc);
void *real_calloc(size_t count, size_t size) REAL(calloc);
void *real_realloc(void *memory, size_t size) REAL(realloc);
void *real_memalign(size_t alignment, size_t size) REAL(memalign);

/* They run before a sanitizer has set itself up. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

static atomic_long calls;
static atomic_long failing_call = -1;

UNCHECKED static bool granted(void)
{
    if (calls++ != failing_call)
        return true;
    errno = ENOMEM;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names. */
SINGA_API UNCHECKED void *malloc(size_t size)
{
    return granted() ? real_malloc(size) : NULL;
}

SINGA_API UNCHECKED void *calloc(size_t count, size_t size)
{
    return granted() ? real_calloc(count, size) : NULL;
}

SINGA_API UNCHECKED void *realloc(void *memory, size_t size)
{
    return granted() ? real_realloc(memory, size) : NULL;
}

SINGA_API UNCHECKED void *memalign(size_t alignment, size_t size)
{
    return granted() ? real_memalign(alignment, size) : NULL;
}

SINGA_API UNCHECKED void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

SINGA_API UNCHECKED int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The leak checker excuses the loader's thread-local blocks by their stacks, and its quick unwinder
 * stops at the functions above. */
/* NOLINTBEGIN(*-reserved-identifier): the sanitizer chose the name. */
SINGA_API const char *__asan_default_options(void);
SINGA_API UNCHECKED const char *__asan_default_options(void)
{
    return "fast_unwind_on_malloc=0";
}
/* NOLINTEND(*-reserved-identifier) */

/* ---- Tests ---- */

struct counts {
    int64_t host;
    int64_t device;
    int64_t kernels;
};

static struct counts count_now(void)
{
    return (struct counts){calls, singa_scope_statistic(scope, SINGA_ALLOCATIONS),
                           singa_scope_statistic(scope, SINGA_KERNELS_PREPARED)};
}

static void check_nothing_between(struct counts first, struct counts last)
{
    CHECK_EQUAL(last.host - first.host, 0);
    CHECK_EQUAL(last.device - first.device, 0);
    CHECK_EQUAL(last.kernels - first.kernels, 0);
}

enum { EPOCHS = 3 };

static bool count_at_epochs(void *user, const singa_progress *progress)
{
    ((struct counts *)user)[progress->epoch] = count_now();
    return true;
}

static singa_recipe busy_recipe(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adamw";
    recipe.schedule = "cosine";
    recipe.clip = 1;
    recipe.epochs = EPOCHS;
    recipe.batch_size = 16;
    return recipe;
}

static void a_fit_allocates_nothing_after_its_first_epoch(void)
{
    singa_dataset *data = striped_dataset(16 * 3 + 5, 16 + 3);
    singa_recipe recipe = busy_recipe();
    singa_module *nets[] = {
        small_net(1, CLASSES),
        singa_zoo_model(scope, "cnn", SINGA_SHAPE(1, SIDE, SIDE), CLASSES, NULL),
        small_net(1, CLASSES),
    };
    for (size_t index = 0; index < COUNT_OF(nets); index++) {
        if (index == 2) {
            recipe.optimizer = "rmsprop";
            recipe.accumulate = 2;
            recipe.precision = "f16";
        }
        singa_trainer *trainer = singa_trainer_create(scope, nets[index], &recipe);
        struct counts counts[1 + EPOCHS] = {count_now()};
        singa_fit(scope, trainer, data, count_at_epochs, counts);
        CHECK(counts[1].host > counts[0].host && counts[1].device > counts[0].device);
        check_nothing_between(counts[1], counts[EPOCHS]);
        singa_trainer_destroy(trainer);
        singa_module_destroy(nets[index]);
    }
    singa_dataset_close(data);
}

static void steps_on_new_tensors_allocate_nothing(void)
{
    singa_recipe recipe = busy_recipe();
    recipe.steps = 4;
    singa_module *net = small_net(1, CLASSES);
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    for (int step = 0; step < recipe.steps; step++) {
        singa_batch batch = striped_images(8);
        struct counts before = count_now();
        singa_train_step(scope, trainer, batch.samples, batch.targets);
        if (step > 0)
            check_nothing_between(before, count_now());
    }
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

static void build_and_describe(void)
{
    singa_module *net = small_net(1, CLASSES);
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.class_count = 2;
    info.class_names = (const char *const[]){"one", "two"};
    singa_module_set_info(scope, net, &info);
    singa_recipe recipe = busy_recipe();
    recipe.precision = "f16";
    singa_trainer_destroy(singa_trainer_create(scope, net, &recipe));
    singa_metrics_destroy(singa_metrics_for_classes(scope, CLASSES, NULL));
    singa_metrics_destroy(singa_metrics_for_regression(scope, 1));
    free(singa_module_describe(scope, net));
    singa_module_destroy(net);
}

/* Host leaks show in the AddressSanitizer run. */
static void fail_each_allocation(void (*work)(void))
{
    work();
    int64_t in_use = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    int failures = 0;
    bool reached = true;
    bool held = true;
    for (long skipped = 0; reached && held; skipped++) {
        failing_call = calls + skipped;
        work();
        reached = calls > failing_call;
        failing_call = -1;
        singa_status status = singa_scope_status(scope);
        failures += status != SINGA_OK;
        bool is_named =
            status == SINGA_ERROR_MEMORY ||
            (status == SINGA_ERROR_IO && strstr(singa_scope_error(scope), strerror(ENOMEM)));
        held = CHECK_THAT(status == SINGA_OK || is_named, "%s", singa_scope_error(scope)) &&
               CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_IN_USE), in_use);
        singa_scope_clear_error(scope);
    }
    CHECK(failures > 100);
}

static void each_allocation_of_building_a_net_can_fail(void)
{
    fail_each_allocation(build_and_describe);
}

static void build_and_export(void)
{
    singa_module *net = singa_sequential(scope, singa_embedding_layer(scope, 3, 2, -1),
                                         singa_rnn_layer(scope, SINGA_CELL_GRU, 2, 2, NULL));
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(4);
    singa_module_set_info(scope, net, &info);
    singa_save_onnx(scope, scratch_path("net.onnx"), net, NULL);
    singa_module_destroy(net);
}

static void each_allocation_of_an_export_can_fail(void)
{
    build_and_export();
    if (singa_scope_status(scope) == SINGA_ERROR_UNSUPPORTED &&
        strstr(singa_scope_error(scope), "protobuf")) {
        singa_scope_clear_error(scope);
        tap_skip("built without protobuf-c");
    } else if (tap_is_quick()) {
        tap_skip("too slow for a quick run");
    } else {
        fail_each_allocation(build_and_export);
    }
}

int main(void)
{
    TEST(a_fit_allocates_nothing_after_its_first_epoch);
    TEST(steps_on_new_tensors_allocate_nothing);
    TEST(each_allocation_of_building_a_net_can_fail);
    TEST(each_allocation_of_an_export_can_fail);
    return tap_finish();
}
