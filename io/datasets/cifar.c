/* CIFAR-10's and CIFAR-100's binary batches. A row is its labels, a byte each, and then the red,
 * green and blue planes of a 32 by 32 image. */
#include "dataset.h"
#include "folder.h"
#include "rows.h"
#include "stream.h"

#include <singa/records.h>

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIDE = 32, PLANES = 3, IMAGE_BYTES = PLANES * SIDE * SIDE };
enum { MAX_BATCHES = 5, MAX_LABELS = 2, MOST_CLASSES = 100 };

typedef struct edition {
    const char *subfolder; /* that its download unpacks to */
    const char *batches[STORED_SPLITS][MAX_BATCHES];
    int label_count; /* the last is the usual one */
    int classes[MAX_LABELS];
    const char *name_files[MAX_LABELS];
} edition;

static const edition editions[] = {
    {"cifar-10-batches-bin",
     {{"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
       "data_batch_5.bin"},
      {"test_batch.bin"}},
     1,
     {10},
     {"batches.meta.txt"}},
    {"cifar-100-binary",
     {{"train.bin"}, {"test.bin"}},
     2,
     {20, MOST_CLASSES},
     {"coarse_label_names.txt", "fine_label_names.txt"}},
};

typedef struct cifar_split {
    const edition *kind;
    int label; /* which of a row's */
    row_store batches[MAX_BATCHES];
    int batch_count;
} cifar_split;

/* ---- The source ---- */

static const row_store *batch_of(const cifar_split *split, int64_t *index)
{
    const row_store *batch = split->batches;
    for (; *index >= batch->count; batch++)
        *index -= batch->count;
    return batch;
}

static void read_sample(singa_scope *scope, const void *state, const sample_request *request,
                        void *sample, void *target)
{
    const cifar_split *split = state;
    int64_t index = request->index;
    const row_store *batch = batch_of(split, &index);
    const uint8_t *row = rows_view(scope, batch, index, 1, &request->space->stored);
    if (!row)
        return;
    *(int64_t *)target = row[split->label];
    memcpy(sample, row + split->kind->label_count, IMAGE_BYTES);
}

static void expect(const void *state, int64_t index)
{
    const row_store *batch = batch_of(state, &index);
    rows_expect(batch, index);
}

static void share(singa_scope *scope, void *state, sample_cache *cache)
{
    cifar_split *split = state;
    for (int index = 0; index < split->batch_count; index++)
        rows_share(scope, &split->batches[index], cache);
}

static void release(void *state)
{
    cifar_split *split = state;
    for (int index = 0; index < split->batch_count; index++)
        rows_free(&split->batches[index]);
    free(split);
}

static const source_methods methods = {
    .read = read_sample, .expect = expect, .share = share, .release = release};

/* ---- Finding ---- */

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return name && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static int64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static bool labels_fit(const edition *kind, const uint8_t *row)
{
    bool fit = true;
    for (int label = 0; label < kind->label_count; label++)
        fit &= row[label] < kind->classes[label];
    return fit;
}

/* There is no magic number, but rows must fill the file, and the first few have labels. */
static bool looks_like(const edition *kind, const char *path)
{
    uint8_t head[4 * (IMAGE_BYTES + MAX_LABELS)];
    size_t row_bytes = IMAGE_BYTES + kind->label_count;
    size_t bytes = read_file_head(path, head, sizeof head);
    bool fits = bytes > 0 && size_of(path) % row_bytes == 0;
    for (size_t start = 0; fits && start + row_bytes <= bytes; start += row_bytes)
        fits = labels_fit(kind, head + start);
    return fits;
}

/* Other data is called train.bin too, so only CIFAR-10's names speak for themselves. */
static const edition *edition_of_file(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".bin") != 0 || is_folder(path))
        return NULL;
    for (size_t row = 0; row < COUNT_OF(editions); row++)
        if (looks_like(&editions[row], path))
            return &editions[row];
    return strstr(basename(path), "_batch") ? &editions[0] : NULL;
}

static bool folder_has(const edition *kind, const char *folder)
{
    char path[PATH_MAX];
    bool found = join(path, folder, kind->name_files[kind->label_count - 1]);
    for (int split = 0; split < STORED_SPLITS; split++)
        found |= join(path, folder, kind->batches[split][0]) && edition_of_file(path) == kind;
    return found;
}

static const edition *edition_of_folder(const char *path, char folder[PATH_MAX])
{
    for (size_t row = 0; row < COUNT_OF(editions); row++) {
        const edition *kind = &editions[row];
        if (!join(folder, path, kind->subfolder))
            snprintf(folder, PATH_MAX, "%s", path);
        if (folder_has(kind, folder))
            return kind;
    }
    return NULL;
}

static bool is_pickled(const char *folder)
{
    char path[PATH_MAX];
    return join(path, folder, "data_batch_1") || join(path, folder, "cifar-10-batches-py") ||
           join(path, folder, "cifar-100-python");
}

static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    char folder[PATH_MAX];
    return edition_of_file(path) || edition_of_folder(path, folder) || is_pickled(path);
}

/* ---- Opening ---- */

static void check_labels(singa_scope *scope, const edition *kind, const row_store *batch)
{
    byte_buffer spare = {0};
    for (int64_t index = 0; index < batch->count && !failed(scope); index++) {
        const uint8_t *row = rows_view(scope, batch, index, 1, &spare);
        if (row && !labels_fit(kind, row))
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "corrupt: image %" PRId64 " has a label that CIFAR lacks", index + 1);
    }
    free(spare.data);
}

static void add_batch(singa_scope *scope, singa_dataset *dataset, singa_dataset_split which,
                      cifar_split blank, const char *path)
{
    sample_source *source = &dataset->sources[which];
    if (!source->state && (source->state = allocate_zeroed(scope, 1, sizeof blank))) {
        source->methods = &methods;
        *(cifar_split *)source->state = blank;
    }
    cifar_split *split = source->state;
    if (!split || failed(scope))
        return;
    int64_t row_bytes = IMAGE_BYTES + split->kind->label_count;
    int64_t size = size_of(path);
    if (size == 0 || size % row_bytes != 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "truncated, or no batch of CIFAR: its %" PRId64
                   " bytes are not whole images of %" PRId64,
                   size, row_bytes);
    int64_t room = dataset->options.memory_limit - source->count * row_bytes;
    row_store *batch = &split->batches[split->batch_count++];
    *batch = rows_of_file(scope, path, 0, row_bytes, size / row_bytes, room > 0 ? room : 0);
    check_labels(scope, split->kind, batch);
    source->count += batch->count;
    source->is_slow |= batch->on_disk;
    dataset->info.streamed |= batch->on_disk;
    singa_fail_context(scope, "%s", path);
}

static void add_split(singa_scope *scope, singa_dataset *dataset, singa_dataset_split which,
                      cifar_split blank, const char *folder)
{
    const char *const *names = blank.kind->batches[which];
    for (int index = 0; index < MAX_BATCHES && names[index] && !failed(scope); index++) {
        char path[PATH_MAX];
        if (join(path, folder, names[index]))
            add_batch(scope, dataset, which, blank, path);
        else if (which == SINGA_SPLIT_TRAIN && index == 0)
            singa_fail(scope, SINGA_ERROR_IO, "%s: it lacks %s", folder, names[index]);
        else if (which == SINGA_SPLIT_TRAIN)
            singa_log_message(SINGA_LOG_WARNING, "%s: it lacks %s", folder, names[index]);
    }
}

static void read_names(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    char *names[MOST_CLASSES];
    int64_t count = 0;
    int64_t found = 0;
    singa_reader *lines = singa_reader_open(scope, path, SINGA_RECORDS_LINES);
    for (const singa_record *line; (line = singa_reader_next(scope, lines));) {
        const char *name = line->value;
        size_t length = line->value_bytes;
        while (length > 0 && (name[length - 1] == ' ' || name[length - 1] == '\t'))
            length--;
        found += length > 0;
        if (length > 0 && length < PATH_MAX && count < MOST_CLASSES)
            names[count++] = format_text(scope, "%.*s", (int)length, name);
    }
    singa_reader_close(lines);
    if (found != dataset->info.classes || count != found)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s: it has %" PRId64 " names for %" PRId64 " classes", path, found,
                   dataset->info.classes);
    dataset_name_classes(scope, dataset, (const char *const *)names, count);
    while (count > 0)
        free(names[--count]);
}

/* A model with as many classes as CIFAR-100 has coarse ones was trained on those. */
static int choose_label(singa_scope *scope, const edition *kind,
                        const singa_dataset_options *options)
{
    int usual = kind->label_count - 1;
    if (!options->label)
        return options->class_count == kind->classes[0] ? 0 : usual;
    if (usual > 0 && strcasecmp(options->label, "coarse") == 0)
        return 0;
    if (usual == 0 || strcasecmp(options->label, "fine") != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "CIFAR has no label \"%s\"; CIFAR-100 has \"fine\" and \"coarse\"",
                   options->label);
    return usual;
}

static void open_cifar(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    char folder[PATH_MAX];
    const edition *of_file = edition_of_file(path);
    const edition *kind = of_file ? of_file : edition_of_folder(path, folder);
    if (!kind) {
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "%s: it is CIFAR's Python version, which is pickled; get the binary version",
                   path);
        return;
    }
    cifar_split blank = {.kind = kind, .label = choose_label(scope, kind, &dataset->options)};
    if (of_file) {
        snprintf(folder, sizeof folder, "%.*s.", (int)(basename(path) - path), path);
        add_batch(scope, dataset, SINGA_SPLIT_TRAIN, blank, path);
    } else {
        add_split(scope, dataset, SINGA_SPLIT_TEST, blank, folder);
        if (dataset_wants_training(dataset))
            add_split(scope, dataset, SINGA_SPLIT_TRAIN, blank, folder);
    }
    dataset->info.sample_dtype = SINGA_UINT8;
    dataset->info.sample_shape = SINGA_SHAPE(PLANES, SIDE, SIDE);
    dataset->info.target_dtype = SINGA_INT64;
    dataset->info.classes = kind->classes[blank.label];
    char names[PATH_MAX];
    if (join(names, folder, kind->name_files[blank.label]))
        read_names(scope, dataset, names);
}

const dataset_format cifar_format = {.name = "cifar", .recognise = recognise, .open = open_cifar};
