/* Fuzzes the entries of the two caches on disk: of compiled kernels, and of tuned settings. */
#include "decomp/fibres/tune.h"
#include "disk_cache.h"
#include "small_parsers.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static void use_scratch_folder(void)
{
    FUZZ_REQUIRE(setenv("XDG_CACHE_HOME", fuzz_path(""), true) == 0);
    unsetenv("SINGA_CACHE_MB");
}

/* The one that has just been stored. */
static const char *path_of_entry(void)
{
    glob_t found;
    FUZZ_REQUIRE(glob(fuzz_path("singa/*"), 0, NULL, &found) == 0 && found.gl_pathc == 1);
    const char *path = fuzz_text((blob){(uint8_t *)*found.gl_pathv, strlen(*found.gl_pathv)});
    globfree(&found);
    return path;
}

static const disk_cache_key kernel_key = {(const char *const[]){"device", "source"}, 2};

static const char *store_kernel(void)
{
    use_scratch_folder();
    disk_cache_store(kernel_key, "binary", sizeof "binary");
    return path_of_entry();
}

static bool run_kernel_cache(singa_scope *scope, blob input)
{
    (void)scope;
    write_file(store_kernel(), input);
    size_t size = 0;
    void *bytes = disk_cache_load(kernel_key, &size);
    if (!bytes)
        return false;
    FUZZ_REQUIRE(size < input.size && memcmp(bytes, input.data + input.size - size, size) == 0);
    free(bytes);
    return true;
}

static blob make_kernel_entry(void)
{
    return read_file(store_kernel());
}

const small_parser kernel_cache_parser = {.run = run_kernel_cache, .make_seed = make_kernel_entry};

/* A setting that is taken from the cache must be one that the search could have stored. */
static bool run_tune_cache(singa_scope *scope, blob input)
{
    (void)scope;
    const struct cache_key key = {"key"};
    use_scratch_folder();
    cache_store(&key, (struct setting){0});
    write_file(path_of_entry(), input);

    static struct source source = {.count = 1 << 20, .sizes = {100, 100000, 1000}};
    struct space space = space_of(&(struct job){&source, 0, MODE(1) | MODE(2), SINGA_FLOAT32, 16});
    struct setting cached;
    if (!cache_load(&key, &cached) || !space_has(&space, cached))
        return false;
    for (struct setting each = {0}; !same_setting(each, cached);)
        FUZZ_REQUIRE(next_setting(&space, &each));
    return describe_setting(cached).text[0];
}

const small_parser tune_cache_parser = {
    .run = run_tune_cache,
    .seed = "{\"version\": 1, \"key\": \"key\", \"shared\": 2, \"tiled_mode\": 1, "
            "\"tile_bits\": 10, \"piece_size\": 256}",
};
