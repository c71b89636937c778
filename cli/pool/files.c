/* singa pool put and get: between files and objects. */
#include "content.h"
#include "pool.h"

#include <singa/extend.h>
#include <singa/io.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ---- put ---- */

enum { EACH, RAW, AS_CACHE, PIN, PUT_OPTION_COUNT };

static const option put_options[PUT_OPTION_COUNT] = {
    [EACH] = {"--each", .help = "store each tensor as NAME/TENSOR, all at once"},
    [RAW] = {"--raw", .help = "store the file's bytes, whatever it holds"},
    [AS_CACHE] = {"--cache", .help = "let it be evicted, under the quota"},
    [PIN] = {"--pin", .help = "put it in the byte tier, and keep it there"},
};

typedef struct putting {
    singa_scope *scope;
    singa_pool_batch *batch;
    const char *name;
    const char *path;
    int flags;
} putting;

static void put_bytes(const putting *job)
{
    singa_scope *scope = job->scope;
    FILE *file = fopen(job->path, "rbe");
    struct stat status = {0};
    if (!file || fstat(fileno(file), &status) != 0)
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot open it: %s", job->path, strerror(errno));
    else if (!S_ISREG(status.st_mode))
        singa_fail(scope, SINGA_ERROR_IO, "%s: it is not a regular file", job->path);
    size_t bytes = status.st_size;
    void *room = singa_pool_reserve(scope, job->batch, job->name, SINGA_UINT8,
                                    SINGA_SHAPE(status.st_size), job->flags);
    if (room && file && (fread(room, 1, bytes, file) != bytes || fgetc(file) != EOF))
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot read it: %s", job->path,
                   ferror(file) ? strerror(errno) : "its size has changed");
    if (file)
        fclose(file);
}

static void put_entry(const putting *job, singa_archive *archive, const singa_entry *entry,
                      const char *name)
{
    singa_mark mark = singa_scope_mark(job->scope);
    singa_tensor *tensor = singa_archive_load(job->scope, archive, entry->name);
    if (tensor && strcmp(entry->stored_type, singa_dtype_name(entry->dtype)) != 0)
        print_note("singa: warning: %s is widened from %s to %s", name, entry->stored_type,
                   singa_dtype_name(entry->dtype));
    singa_pool_put(job->scope, job->batch, name, tensor, job->flags);
    singa_scope_unwind(job->scope, mark, NULL);
}

/* Returns how many they were. */
static int64_t put_each(const putting *job, singa_archive *archive)
{
    int64_t count = 0;
    for (const singa_entry *entry; (entry = singa_archive_at(archive, count)); count++) {
        char *name = text_format("%s%s%s", job->name, *entry->name ? "/" : "", entry->name);
        put_entry(job, archive, entry, name);
        free(name);
    }
    return count;
}

/* Otherwise the file's bytes are kept, since an object could not hold all that it has. */
static bool is_one_tensor(const singa_archive *archive)
{
    return singa_archive_at(archive, 0) && !singa_archive_at(archive, 1) &&
           !singa_archive_metadata_at(archive, 0);
}

static void put_file(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    const option_value *values = call->values;
    putting job = {scope, singa_pool_begin(scope, pool), call->further[0], call->further[1],
                   (values[AS_CACHE].given ? SINGA_POOL_CACHE : 0) |
                       (values[PIN].given ? SINGA_POOL_PINNED : 0)};
    bool reads_tensors =
        values[EACH].given || (!values[RAW].given && content_of(job.path) == HOLDS_TENSORS);
    singa_archive *archive = reads_tensors ? singa_archive_open(scope, job.path) : NULL;
    int64_t count = 0;
    if (values[EACH].given)
        count = put_each(&job, archive);
    else if (is_one_tensor(archive))
        put_entry(&job, archive, singa_archive_at(archive, 0), job.name);
    else
        put_bytes(&job);
    singa_archive_close(archive);
    if (singa_pool_end(scope, job.batch) != SINGA_OK)
        return;
    if (!values[EACH].given)
        report_object(scope, pool, call, job.name);
    else if (call->common[COMMON_JSON].given)
        print_json(json_pack("{s:I}", "stored", (json_int_t)count));
    else
        print_result("stored %s tensor%s", text_count(count).text, plural(count));
}

static int put(const invocation *call)
{
    if (call->values[EACH].given && call->values[RAW].given)
        return usage_error(call, "give --each or --raw, not both");
    return with_pool(call, put_file);
}

const command pool_put_command = {
    .name = "pool put",
    .operand = "POOL",
    .further = "NAME FILE",
    .summary = "Store a file's tensor under a name.",
    .details = "A file of one tensor, such as .npy, is stored as that tensor; any other, as a\n"
               "vector of its bytes. It replaces an object of that name.",
    .example = "singa pool put /scratch/pool embeddings embeddings.npy",
    .options = put_options,
    .option_count = PUT_OPTION_COUNT,
    .run = put,
};

/* ---- get ---- */

/* NULL if the path's extension asks for none. */
static const char *format_of(const char *path)
{
    static const char *const extensions[] = {".npy", ".npz", ".safetensors", ".idx"};
    for (size_t row = 0; row < COUNT_OF(extensions); row++)
        if (text_has_extension(path, extensions[row]))
            return extensions[row] + 1;
    return NULL;
}

/* Whether the object is the bytes of a file, and of that format if one is asked for. */
static bool is_file(const singa_pool_object *object, const char *format)
{
    bool is_bytes = object->dtype == SINGA_UINT8 && object->shape.rank == 1;
    if (!is_bytes || !format)
        return is_bytes;
    singa_scope *aside = singa_scope_create("none");
    singa_archive *archive = singa_archive_open_memory(aside, "", object->data, object->bytes);
    bool fits = archive && strcmp(singa_archive_format(archive), format) == 0;
    singa_archive_close(archive);
    singa_scope_destroy(aside);
    return fits;
}

static void save_tensor(singa_scope *scope, const char *path, const char *format,
                        singa_named_tensor named)
{
    if (strcmp(format, "safetensors") == 0) {
        singa_save_safetensors(scope, path, &named, 1, NULL, 0);
        return;
    }
    if (singa_tensor_dtype(named.tensor) == SINGA_BFLOAT16)
        print_note("singa: warning: %s: it has no bfloat16, so the values are float32", path);
    if (strcmp(format, "npz") == 0)
        singa_save_npz(scope, path, &named, 1);
    else if (strcmp(format, "idx") == 0)
        singa_save_idx(scope, path, named.tensor);
    else
        singa_save_npy(scope, path, named.tensor);
}

static void get_file(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    const char *path = call->further[1];
    const char *format = format_of(path);
    singa_pool_object *object = singa_pool_get(scope, pool, call->further[0], SINGA_POOL_VERIFY);
    if (!object)
        return;
    json_t *result = json_of_object(object);
    if (is_file(object, format)) {
        format = "bytes";
        singa_output *output = singa_output_begin(scope, path);
        singa_output_write(scope, output, object->data, object->bytes);
        singa_output_end(scope, output);
        singa_pool_release(object);
    } else {
        format = format ? format : "npy";
        char *name = text_valid(object->name);
        save_tensor(scope, path, format,
                    (singa_named_tensor){name, singa_pool_tensor(scope, object)});
        free(name);
    }
    json_put(result, "output", json_text(path));
    json_put(result, "format", json_text(format));
    if (singa_scope_status(scope) == SINGA_OK && call->common[COMMON_JSON].given)
        print_json(json_incref(result));
    else if (singa_scope_status(scope) == SINGA_OK)
        print_result("%s: %s", path, format);
    json_decref(result);
}

static int get(const invocation *call)
{
    return with_pool(call, get_file);
}

const command pool_get_command = {
    .name = "pool get",
    .operand = "POOL",
    .further = "NAME FILE",
    .summary = "Test an object's checksum, and write it to a file.",
    .details = "A tensor is written as .npz, .safetensors or .idx if FILE ends so, and else as\n"
               ".npy. A file that was stored as its bytes comes back as it was.",
    .example = "singa pool get /scratch/pool embeddings copy.npy",
    .run = get,
};
