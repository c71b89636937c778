/* Tuned settings on disk: a small JSON file for each key, so that processes need no lock. */
#include "io/json/text.h"
#include "tune.h"

#include <singa/io.h>

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FORMAT_VERSION = 1, MOST_FILE_BYTES = 4096 };

/* Sizes within a fifth or so of each other have the same class, and so share an entry. */
static int class_of(double size)
{
    return (int)lround(4 * log2(size + 1));
}

struct cache_key cache_key_of(singa_scope *scope, const struct job *job)
{
    struct source *source = job->source;
    char profile[SOURCE_MODES * sizeof " 8:124,124"] = "";
    int length = 0;
    for (int mode = 0; mode < SOURCE_MODES; mode++)
        if (job->factors & MODE(mode))
            length +=
                snprintf(profile + length, sizeof profile - length, " %d:%d,%d", mode,
                         class_of((double)source->sizes[mode]),
                         class_of(count_distinct(scope, source, MODE(job->mode) | MODE(mode))));
    struct cache_key key;
    snprintf(key.text, sizeof key.text,
             "singa %.16s; %.32s, %.160s, %d threads; %s, rank %" PRId64
             "; nonzeros %d; rows %d:%d; factors%s",
             singa_version(), singa_scope_backend(scope), singa_scope_device(scope),
             singa_scope_threads(scope), singa_dtype_name(job->dtype), job->rank,
             class_of((double)source->count), job->mode, class_of((double)source->sizes[job->mode]),
             profile);
    /* JSON needs UTF-8, which a device's name may not be. */
    for (char *letter = key.text; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    return key;
}

/* In the folder of the compiled kernels, and under their switch. */
static bool find_entry(char path[PATH_MAX], const struct cache_key *key)
{
    const char *bound = secure_getenv("SINGA_CACHE_MB");
    const char *base = secure_getenv("XDG_CACHE_HOME");
    const char *folder = "singa";
    if (!base || base[0] != '/') {
        base = secure_getenv("HOME");
        folder = ".cache/singa";
    }
    if (!base || base[0] != '/' || (bound && strcmp(bound, "0") == 0))
        return false;
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (const char *letter = key->text; *letter; letter++)
        hash = (hash ^ (unsigned char)*letter) * UINT64_C(0x100000001b3);
    return snprintf(path, PATH_MAX, "%s/%s/mttkrp-%016" PRIx64 ".json", base, folder, hash) <
           PATH_MAX;
}

bool cache_load(const struct cache_key *key, struct setting *setting)
{
    char path[PATH_MAX];
    struct stat status;
    if (!find_entry(path, key) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MOST_FILE_BYTES)
        return false;
    singa_scope *scope = singa_scope_create("none"); /* an entry that cannot be read is absent */
    char *text = read_json_file(scope, path);
    json_t *entry = parse_json(scope, text);
    free(text);
    singa_scope_destroy(scope);
    int version;
    const char *stored_key;
    int shared = 0;
    bool found =
        entry &&
        json_unpack(entry, "{s:i, s:s, s:i, s:i, s:i, s:i}", "version", &version, "key",
                    &stored_key, "shared", &shared, "tiled_mode", &setting->tiled_mode, "tile_bits",
                    &setting->tile_bits, "piece_size", &setting->piece_size) == 0 &&
        version == FORMAT_VERSION && strcmp(stored_key, key->text) == 0;
    setting->shared = (mode_set)shared;
    json_decref(entry);
    return found;
}

void cache_store(const struct cache_key *key, struct setting setting)
{
    char path[PATH_MAX];
    if (!find_entry(path, key))
        return;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    json_t *entry =
        json_pack("{s:i, s:s, s:i, s:i, s:i, s:i}", "version", FORMAT_VERSION, "key", key->text,
                  "shared", (int)setting.shared, "tiled_mode", setting.tiled_mode, "tile_bits",
                  setting.tile_bits, "piece_size", setting.piece_size);
    char *text = write_json(entry, JSON_INDENT(2));
    /* A scope of its own keeps a failure from the caller's. */
    singa_scope *scope = singa_scope_create("none");
    singa_output *output = singa_output_begin(scope, path);
    if (text)
        singa_output_print(scope, output, "%s\n", text);
    else
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    if (singa_output_end(scope, output) != SINGA_OK)
        singa_log_message(SINGA_LOG_WARNING, "the tuned setting is not kept: %s",
                          singa_scope_error(scope));
    singa_scope_destroy(scope);
    free(text);
    json_decref(entry);
}
