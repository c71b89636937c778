/* Checkpoints in a pool. Each is the bytes of a checkpoint file, under a name that identifies the
 * file that it follows. So deleting or replacing a run's files disowns its snapshot too. */
#include "saver.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Of a path, whose end is kept; the rest of a name is for the prefix and the numbers. */
enum { LONGEST_PATH = SINGA_POOL_MAX_NAME - 100 };

/* One folder has one spelling, however it was reached. The caller frees it. */
static char *whole_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, slash - path + 1) : strdup(".");
    char *real = folder ? realpath(folder, NULL) : NULL;
    char *whole = NULL;
    if (real && asprintf(&whole, "%s/%s", real, slash ? slash + 1 : path) < 0)
        whole = NULL;
    free(real);
    free(folder);
    return whole;
}

/* A rename keeps the inode and the time, so the name outlasts a crash among the renames. */
struct pooled_name pooled_name_after(const char *path)
{
    struct pooled_name name = {0};
    char next[PATH_MAX];
    snprintf(next, sizeof next, "%s" SINGA_CHECKPOINT_NEXT, path);
    struct stat file;
    char *whole = stat(next, &file) == 0 || stat(path, &file) == 0 ? whole_path(path) : NULL;
    if (!whole)
        return name;
    size_t length = strlen(whole);
    const char *kept = length > LONGEST_PATH ? whole + length - LONGEST_PATH : whole;
    name.prefix_length = snprintf(name.text, sizeof name.text, "checkpoint%s/", kept);
    snprintf(name.text + name.prefix_length, sizeof name.text - name.prefix_length,
             "%" PRIx64 "-%" PRIx64 "-%" PRIx64 ".%lx", (uint64_t)file.st_ino,
             (uint64_t)file.st_size, (uint64_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    free(whole);
    return name;
}

void pooled_write(singa_scope *scope, singa_pool *pool, const struct pooled_name *name,
                  const struct snapshot *sealed)
{
    singa_metadata *pairs = metadata_pairs(scope, sealed->metadata);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_put_safetensors(scope, batch, name->text, sealed->inventory.items,
                               sealed->inventory.count, pairs, json_object_size(sealed->metadata));
    singa_pool_end(scope, batch);
    free(pairs);
}

struct removal {
    singa_scope *scope;
    singa_pool *pool;
    singa_pool_batch *batch; /* once there is something to remove */
};

static void remove_listed(void *user, const singa_pool_object *object)
{
    struct removal *removal = user;
    if (!removal->batch)
        removal->batch = singa_pool_begin(removal->scope, removal->pool);
    singa_pool_remove(removal->scope, removal->batch, object->name);
}

void pooled_remove_all(singa_pool *pool, const struct pooled_name *name, bool warns)
{
    if (name->prefix_length == 0)
        return;
    struct pooled_name prefix = *name;
    prefix.text[name->prefix_length] = '\0';
    struct removal removal = {singa_scope_create("none"), pool, NULL};
    singa_pool_list(removal.scope, pool, prefix.text, remove_listed, &removal);
    if (singa_pool_end(removal.scope, removal.batch) != SINGA_OK && warns)
        singa_log_message(SINGA_LOG_WARNING, "an old snapshot stays in the pool: %s",
                          singa_scope_error(removal.scope));
    singa_scope_destroy(removal.scope);
}

struct checkpoint_file pooled_open(singa_scope *scope, singa_pool *pool, const char *path)
{
    struct checkpoint_file file = {.ending = " (its snapshot in the pool)"};
    struct pooled_name name = pooled_name_after(path);
    if (name.prefix_length == 0 || failed(scope))
        return file;
    singa_scope *host = singa_scope_create("none");
    file.object = singa_pool_get(host, pool, name.text, SINGA_POOL_OPTIONAL | SINGA_POOL_PEEK);
    if (file.object)
        file.archive =
            singa_archive_open_memory(host, name.text, file.object->data, file.object->bytes);
    struct list damage = {0};
    if (file.object || failed(host))
        file.archive = keep_if_whole(scope, host, file.archive, name.text, &damage);
    if (damage.length)
        singa_log_message(SINGA_LOG_WARNING, "a snapshot is damaged (%s); falling back to %s",
                          list_text(&damage), path);
    singa_scope_destroy(host);
    if (!file.archive)
        files_close(&file);
    return file;
}
