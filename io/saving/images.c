/* A data set's images, as records or as a folder. A stored file stays as it is, unless transforms
 * were asked for; pixels become PNG, which loses nothing. */
#include "folder.h"
#include "image/codec.h"
#include "image/survey.h"
#include "saving.h"
#include "system_status.h"

#include <singa/image.h>
#include <singa/records.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With a number after it, it is still within any file system's 255 bytes. */
enum { MAX_FOLDER_NAME_BYTES = 200 };

static bool holds_images(singa_scope *scope, const saving *job)
{
    const singa_dataset_info *info = &job->dataset->info;
    const singa_shape shape = info->sample_shape;
    if (info->sample_dtype != SINGA_UINT8 || shape.rank != 3 ||
        (shape.sizes[0] != 1 && shape.sizes[0] != 3) || info->classes == 0 ||
        info->target_shape.rank != 0)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "%s: it holds uint8 images with a class each, not %s %s with %s %s; use .npz",
                   job->path, singa_dtype_name(info->sample_dtype), singa_format_shape(shape).text,
                   singa_dtype_name(info->target_dtype),
                   singa_format_shape(info->target_shape).text);
    return !failed(scope);
}

static image_file read_as_file(singa_scope *scope, saving *job, singa_dataset_split split,
                               int64_t index)
{
    const sample_source *source = dataset_source(job->dataset, split);
    const singa_dataset_options *options = &job->dataset->options;
    if (source->methods->read_image && !options->image_size && !options->channels &&
        !options->transform) {
        int64_t place = dataset_locate(job->dataset, split, index);
        image_file file = source->methods->read_image(scope, source->state, place, &job->space);
        if (!failed(scope))
            image_inspect(scope, file.data, file.bytes);
        blame_image(scope, source, place, !options->skip_unreadable);
        return file;
    }
    saving_read(scope, job, split, index);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *png = singa_image_encode(
        scope, singa_tensor_from(scope, SINGA_UINT8, job->sample.shape, job->sample.data), 0);
    size_t bytes = singa_tensor_count(png);
    uint8_t *data = buffer_reserve(scope, &job->space.stored, bytes);
    singa_read(scope, png, data, bytes);
    singa_scope_unwind(scope, mark, NULL);
    return (image_file){data, bytes, *(const int64_t *)job->target.data};
}

/* ---- Records ---- */

static void put_image(singa_scope *scope, singa_writer *writer, const singa_dataset_info *info,
                      image_file file, int64_t index)
{
    image_header header = image_inspect(scope, file.data, file.bytes);
    singa_image_record record = {
        .shape = SINGA_SHAPE(header.size.height, header.size.width, header.is_grey ? 1 : 3),
        .labels = &(int32_t){file.label},
        .label_count = 1,
        .file = file.data,
        .file_bytes = file.bytes,
        .class_name = info->class_names ? info->class_names[file.label] : NULL,
    };
    char key[sizeof "9223372036854775807"];
    size_t key_bytes = snprintf(key, sizeof key, "%010" PRId64, index);
    size_t bytes = 0;
    void *value = singa_image_record_encode(scope, &record, &bytes);
    singa_writer_put(scope, writer, (singa_record){key, key_bytes, value, bytes});
    free(value);
}

static void save_records(singa_scope *scope, saving *job, singa_record_format format)
{
    if (!holds_images(scope, job))
        return;
    const singa_dataset_info *info = &job->dataset->info;
    singa_writer *writer = singa_writer_begin(scope, job->path, format, false);
    for (int64_t index = 0; index < info->sizes[job->split] && !failed(scope); index++) {
        image_file file = read_as_file(scope, job, job->split, index);
        if (!failed(scope))
            put_image(scope, writer, info, file, index);
    }
    singa_writer_end(scope, writer);
}

void save_as_record_file(singa_scope *scope, saving *job)
{
    save_records(scope, job, SINGA_RECORDS_FILE);
}

void save_as_lmdb(singa_scope *scope, saving *job)
{
    save_records(scope, job, SINGA_RECORDS_LMDB);
}

/* ---- A folder ---- */

/* A class's name comes from a file, and must stay one visible folder of its own. */
static char *folder_name(singa_scope *scope, const char *class_name, json_t *taken)
{
    char *name = format_text(scope, "%.*s", MAX_FOLDER_NAME_BYTES, *class_name ? class_name : "_");
    for (char *at = name; at && *at; at++)
        if (*at == '/' || (uint8_t)*at < ' ' || (at == name && *at == '.'))
            *at = '_';
    if (name && json_object_get(taken, name)) {
        char *stem = name;
        name = NULL;
        for (size_t number = 2; !failed(scope) && (!name || json_object_get(taken, name));
             number++) {
            free(name);
            name = format_text(scope, "%s-%zu", stem, number);
        }
        free(stem);
    }
    if (name && json_object_set_new_nocheck(taken, name, json_null()) != 0)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    return name;
}

/* Numbers are padded, since a folder's classes go by the order of their names. */
static char **name_folders(singa_scope *scope, const saving *job)
{
    const singa_dataset_info *info = &job->dataset->info;
    int digits = snprintf(NULL, 0, "%" PRId64, info->classes - 1);
    char **names = allocate_zeroed(scope, info->classes, sizeof *names);
    json_t *taken = json_object();
    bool is_in_order = true;
    for (int64_t label = 0; names && label < info->classes; label++) {
        const char *own = info->class_names ? info->class_names[label] : NULL;
        names[label] =
            own ? folder_name(scope, own, taken) : format_text(scope, "%0*" PRId64, digits, label);
        if (!names[label])
            break;
        if (own && strcmp(own, names[label]) != 0)
            singa_log_message(SINGA_LOG_WARNING, "%s: class \"%s\" becomes \"%s\"", job->path, own,
                              names[label]);
        is_in_order &= label == 0 || strcmp(names[label - 1], names[label]) < 0;
    }
    if (!is_in_order)
        singa_log_message(SINGA_LOG_WARNING, "%s: the order of the classes is not kept", job->path);
    json_decref(taken);
    return names;
}

static bool write_image(const char *folder, const char *path, image_file image)
{
    FILE *file = mkdir(folder, ACCESSPERMS) == 0 || errno == EEXIST ? fopen(path, "wxe") : NULL;
    bool is_written = file && fwrite(image.data, 1, image.bytes, file) == image.bytes;
    return file && fclose(file) == 0 && is_written;
}

static void fail_system(singa_scope *scope, const saving *job)
{
    singa_fail(scope, status_of_errno(), "%s: cannot write it: %s", job->path, strerror(errno));
}

static void write_split(singa_scope *scope, saving *job, singa_dataset_split split,
                        const char *draft, const char *subfolder, char *const *names)
{
    char *root = format_text(scope, "%s/%s", draft, subfolder);
    if (root && *subfolder && mkdir(root, ACCESSPERMS) != 0)
        fail_system(scope, job);
    for (int64_t index = 0; index < job->dataset->info.sizes[split] && !failed(scope); index++) {
        image_file image = read_as_file(scope, job, split, index);
        if (failed(scope))
            break;
        bool is_png = strcmp(singa_image_format(image.data, image.bytes), "PNG") == 0;
        char *folder = format_text(scope, "%s/%s", root, names[image.label]);
        char *path =
            format_text(scope, "%s/%010" PRId64 ".%s", folder, index, is_png ? "png" : "jpg");
        if (path && !write_image(folder, path, image))
            fail_system(scope, job);
        free(path);
        free(folder);
    }
    free(root);
}

/* One call for all the files, where one for each would take minutes. */
static void sync_files(singa_scope *scope, const saving *job, const char *draft)
{
    int descriptor = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 || syncfs(descriptor) != 0)
        fail_system(scope, job);
    if (descriptor >= 0)
        close(descriptor);
}

void save_as_image_folder(singa_scope *scope, saving *job)
{
    const singa_dataset_info *info = &job->dataset->info;
    if (!holds_images(scope, job))
        return;
    folder_require_room(scope, job->path);
    char **names = name_folders(scope, job);
    char *draft = draft_begin(scope, job->path);
    if (draft && names) {
        bool has_both = job->split == SINGA_SPLIT_TRAIN && info->sizes[SINGA_SPLIT_TEST] > 0;
        write_split(scope, job, job->split, draft, has_both ? "train" : "", names);
        if (has_both)
            write_split(scope, job, SINGA_SPLIT_TEST, draft, "test", names);
        if (!failed(scope))
            sync_files(scope, job, draft);
    }
    draft_end(scope, draft, job->path);
    for (int64_t label = 0; names && label < info->classes; label++)
        free(names[label]);
    free(names);
}
