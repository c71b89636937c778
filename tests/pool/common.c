/* The pool's test program, and its helpers. */
#include "config.h"

#include "common.h"

#include <dirent.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

singa_scope *scope;

int by_depth(int quick, int normal, int longest)
{
    const char *depth = getenv("TEST_DEPTH");
    if (depth && strcmp(depth, "long") == 0)
        return longest;
    return tap_is_quick() ? quick : normal;
}

short_text text_of(const char *format, ...)
{
    short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

int count_files(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return -1;
    int count = -2;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

singa_pool *fresh_pool(int64_t byte_size, int64_t cache_quota)
{
    CHECK_OK(scope);
    singa_scope_reset(scope);
    tap_remove_tree("pool");
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = byte_size;
    options.cache_quota = cache_quota;
    singa_pool *pool = singa_pool_create(scope, "pool", &options);
    CHECK_OK(scope);
    return pool;
}

singa_pool_usage usage_of(singa_pool *pool)
{
    singa_pool_usage usage = {.size = sizeof usage};
    singa_pool_get_usage(scope, pool, &usage);
    CHECK_OK(scope);
    return usage;
}

static uint64_t seed_of(const char *name, uint64_t version, int64_t bytes)
{
    uint64_t seed = version << 32 | bytes;
    for (; *name; name++)
        seed = (seed ^ (uint8_t)*name) * 0x100000001B3;
    return seed;
}

void write_object(singa_scope *own, singa_pool_batch *batch, const char *name, int64_t version,
                  int64_t bytes, int flags)
{
    uint64_t *words =
        singa_pool_reserve(own, batch, name, SINGA_INT64, SINGA_SHAPE(bytes / 8), flags);
    if (!words)
        return;
    uint64_t seed = seed_of(name, version, bytes);
    words[0] = version;
    for (int64_t index = 1; index < bytes / 8; index++)
        words[index] = seed + index;
}

void commit_object(singa_pool *pool, const char *name, int64_t version, int64_t bytes, int flags)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    write_object(scope, batch, name, version, bytes, flags);
    singa_pool_end(scope, batch);
}

void remove_object(singa_pool *pool, const char *name)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_remove(scope, batch, name);
    singa_pool_end(scope, batch);
}

int64_t version_of(const singa_pool_object *object)
{
    if (!object)
        return 0;
    const uint64_t *words = object->data;
    uint64_t seed = seed_of(object->name, words[0], object->bytes);
    for (int64_t index = 1; index < object->bytes / 8; index++)
        if (words[index] != seed + index)
            return -1;
    return words[0] > 0 ? (int64_t)words[0] : -1;
}

int64_t stored_version(singa_pool *pool, const char *name)
{
    singa_pool_object *object =
        singa_pool_get(scope, pool, name, SINGA_POOL_OPTIONAL | SINGA_POOL_PEEK);
    int64_t version = version_of(object);
    singa_pool_release(object);
    return version;
}

int stored_tier(singa_pool *pool, const char *name)
{
    singa_pool_object *object =
        singa_pool_get(scope, pool, name, SINGA_POOL_OPTIONAL | SINGA_POOL_PEEK);
    int tier = object ? (int)object->tier : -1;
    singa_pool_release(object);
    return tier;
}

pid_t start_child(void)
{
    fflush(stdout);
    pid_t child = fork();
    if (child < 0) {
        perror("fork");
        exit(1);
    }
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

void end_child(void)
{
    CHECK_OK(scope);
    fflush(stdout);
    _exit(tap_is_failing());
}

int wait_for(pid_t child)
{
    int status = 0;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool force_cache_lines(bool is_forced)
{
    unsetenv("PMEM2_FORCE_GRANULARITY");
#ifdef HAVE_PMEM2
    return !is_forced || setenv("PMEM2_FORCE_GRANULARITY", "CACHE_LINE", 1) == 0;
#else
    return !is_forced;
#endif
}

int main(void)
{
    scope = singa_scope_create("cpu");
    enter_scratch_folder();
    force_cache_lines(false);
    run_object_tests();
    run_placement_tests();
    run_damage_tests();
    run_folder_tests();
    run_process_tests();
    run_kill_tests();
    run_power_tests();
    singa_scope_destroy(scope);
    return tap_finish();
}
