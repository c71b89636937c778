/* Checkpoints on the disk: the version, the checksums, and which file is the newest whole one. */
#include "checkpoint.h"
#include "io/json/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { VERSION = 1 };
static const char version_key[] = CHECKPOINT_PREFIX "version";
static const char tensors_key[] = CHECKPOINT_PREFIX "tensors_checksum";
static const char metadata_key[] = CHECKPOINT_PREFIX "metadata_checksum";

static const char *const newest_first[] = {SINGA_CHECKPOINT_NEXT, "", SINGA_CHECKPOINT_PREVIOUS};

static char *with_ending(singa_scope *scope, const char *path, const char *ending)
{
    char *joined = allocate(scope, strlen(path) + strlen(ending) + 1, 1);
    if (joined)
        stpcpy(stpcpy(joined, path), ending);
    return joined;
}

/* ---- Checksums: sums of a CRC-32 for each item, so that their order does not count ---- */

static uint32_t continue_with_text(uint32_t checksum, const char *text)
{
    return crc32_z(checksum, (const Bytef *)text, strlen(text) + 1);
}

static uint32_t checksum_of_pair(const char *key, const char *value)
{
    return continue_with_text(continue_with_text(0, key), value);
}

uint32_t checksum_of_tensor(singa_scope *scope, const char *name, singa_tensor *tensor)
{
    singa_dtype dtype = singa_tensor_dtype(tensor);
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(dtype);
    uint32_t checksum = checksum_of_pair(name, singa_dtype_name(dtype));
    checksum = continue_with_text(checksum, singa_format_shape(singa_tensor_shape(tensor)).text);
    Bytef *data = allocate(scope, bytes, 1);
    if (singa_read(scope, tensor, data, bytes) == SINGA_OK)
        checksum = crc32_z(checksum, data, bytes);
    free(data);
    return checksum;
}

/* The number under a key, or -1. */
static int64_t stored_number(const singa_archive *archive, const char *key)
{
    const char *text = singa_archive_metadata(archive, key);
    bool is_number = text && text[0] && !text[strspn(text, "0123456789")];
    return is_number ? strtoll(text, NULL, 10) : -1;
}

/* ---- Writing ---- */

void files_seal(singa_scope *scope, const struct inventory *inventory, json_t *metadata)
{
    uint32_t sum = 0;
    for (size_t index = 0; index < inventory->count; index++)
        sum +=
            checksum_of_tensor(scope, inventory->items[index].name, inventory->items[index].tensor);
    store_json(scope, metadata, version_key, json_integer(VERSION));
    store_json(scope, metadata, tensors_key, json_integer(sum));
    sum = 0;
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        sum += checksum_of_pair(json_object_iter_key(at),
                                json_string_value(json_object_iter_value(at)));
    store_json(scope, metadata, metadata_key, json_integer(sum));
}

static void move_if_there(singa_scope *scope, const char *from, const char *to)
{
    if (!failed(scope) && rename(from, to) != 0 && errno != ENOENT)
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot rename it to %s: %s", from, to,
                   strerror(errno));
}

/* The new file and its folder are synced before any older one moves. Loading looks under all three
 * names, so it does not matter which of the renames survive a crash. */
void files_write(singa_scope *scope, const char *path, const struct inventory *inventory,
                 json_t *metadata)
{
    char *next = with_ending(scope, path, SINGA_CHECKPOINT_NEXT);
    char *previous = with_ending(scope, path, SINGA_CHECKPOINT_PREVIOUS);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot write it: it is not a regular file", path);
    save_with_metadata(scope, next, inventory->items, inventory->count, metadata);
    if (next && previous) {
        move_if_there(scope, path, previous);
        move_if_there(scope, next, path);
    }
    free(previous);
    free(next);
}

/* ---- Reading ---- */

/* Whether the checksum is that of this metadata under our version, whichever it now claims. */
static bool was_sealed_by_this_version(const singa_archive *archive)
{
    char version[sizeof "2147483647"];
    snprintf(version, sizeof version, "%d", VERSION);
    uint32_t sum = checksum_of_pair(version_key, version);
    const singa_metadata *pair;
    for (size_t index = 0; (pair = singa_archive_metadata_at(archive, index)); index++)
        if (strcmp(pair->key, metadata_key) != 0 && strcmp(pair->key, version_key) != 0)
            sum += checksum_of_pair(pair->key, pair->value);
    return stored_number(archive, metadata_key) == sum;
}

static void check_metadata(singa_scope *scope, const singa_archive *archive, const char *path)
{
    bool is_sealed = was_sealed_by_this_version(archive);
    bool has_version = stored_number(archive, version_key) == VERSION;
    if (!is_sealed && !has_version)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: not a checkpoint: it has no valid %s", path,
                   version_key);
    else if (!is_sealed || !has_version)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: corrupt: the metadata fails its checksum", path);
}

static void check_tensors(singa_scope *scope, singa_archive *archive, const char *path)
{
    uint32_t sum = 0;
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *tensor = singa_archive_load(scope, archive, entry->name);
        sum += checksum_of_tensor(scope, entry->name, tensor);
        singa_scope_unwind(scope, mark, NULL);
    }
    if (stored_number(archive, tensors_key) != sum)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: corrupt: the tensors fail their checksum", path);
}

static bool is_readable_version(singa_scope *scope, const singa_archive *archive, const char *path)
{
    int64_t version = stored_number(archive, version_key);
    /* A flipped bit may spell a later version too. */
    bool is_later = version > VERSION && !was_sealed_by_this_version(archive);
    if (is_later)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "%s: its format is version %" PRId64 ", not %d; a later singa may read it", path,
                   version, VERSION);
    return !is_later;
}

singa_status singa_checkpoint_verify(singa_scope *scope, const char *path)
{
    singa_archive *archive = singa_archive_open(scope, path);
    if (archive && is_readable_version(scope, archive, path)) {
        check_metadata(scope, archive, path);
        check_tensors(scope, archive, path);
    }
    singa_archive_close(archive);
    return singa_scope_status(scope);
}

/* Damage goes into the list. Any other failure is the scope's, and ends the search: training on
 * from an older file would soon overwrite this one. */
singa_archive *keep_if_whole(singa_scope *scope, singa_scope *host, singa_archive *archive,
                             const char *path, struct list *damage)
{
    if (is_readable_version(scope, archive, path)) {
        check_metadata(host, archive, path);
        check_tensors(host, archive, path);
    }
    if (singa_scope_status(host) == SINGA_ERROR_MEMORY)
        out_of_memory(scope);
    else if (failed(host))
        list_add(damage, "%s", singa_scope_error(host));
    if (!failed(host) && !failed(scope))
        return archive;
    singa_archive_close(archive);
    return NULL;
}

static singa_archive *open_if_whole(singa_scope *scope, const char *path, struct list *damage)
{
    struct stat status;
    if (lstat(path, &status) != 0 && errno == ENOENT)
        return NULL;
    singa_scope *host = singa_scope_create("none");
    singa_archive *archive =
        keep_if_whole(scope, host, singa_archive_open(host, path), path, damage);
    singa_scope_destroy(host);
    return archive;
}

struct checkpoint_file files_open(singa_scope *scope, const char *path)
{
    struct checkpoint_file file = {0};
    struct list damage = {0};
    for (size_t index = 0; index < COUNT_OF(newest_first) && !file.archive; index++) {
        file.ending = newest_first[index];
        char *candidate = with_ending(scope, path, file.ending);
        file.archive = candidate ? open_if_whole(scope, candidate, &damage) : NULL;
        free(candidate);
    }
    if (damage.length && file.archive)
        singa_log_message(SINGA_LOG_WARNING, "a checkpoint is damaged (%s); falling back to %s%s",
                          list_text(&damage), path, file.ending);
    else if (damage.length)
        singa_fail(scope, SINGA_ERROR_FORMAT, "every checkpoint is damaged: %s",
                   list_text(&damage));
    return file;
}

void files_close(struct checkpoint_file *file)
{
    singa_archive_close(file->archive);
    singa_pool_release(file->object);
    *file = (struct checkpoint_file){0};
}

/* ---- JSON in the metadata ---- */

void store_json(singa_scope *scope, json_t *metadata, const char *key, json_t *value)
{
    char *text = write_json(value, JSON_ENCODE_ANY);
    if (json_object_set_new(metadata, key, json_string(text)) != 0)
        out_of_memory(scope);
    free(text);
    json_decref(value);
}

json_t *stored_json(singa_scope *scope, const singa_archive *archive, const char *key)
{
    const char *text = singa_archive_metadata(archive, key);
    json_t *object = failed(scope) ? NULL : read_json_string(scope, text, NULL);
    if (json_is_object(object))
        return object;
    singa_fail(scope, SINGA_ERROR_FORMAT, "its %s is missing, or is not a JSON object", key);
    json_decref(object);
    return NULL;
}
