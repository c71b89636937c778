/* A LIBSVM file as a data set: kept sparse, and served as dense rows. Its preparation has what
 * another file cannot tell: the width, the index base and the labels that the classes stand for. */
#include "records/libsvm.h"
#include "dataset.h"
#include "stream.h"
#include "table/number.h"
#include "json/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PREPARATION_VERSION = 1,
    HEAD_BYTES = 16 * 1024, /* room for a long comment before the first sample */
    MAX_COLUMNS = 1 << 26,  /* a dense row then takes 256 MiB */
    /* Unless told, whole numbers with more values than this are amounts. */
    MAX_GUESSED_CLASSES = 1000
};

/* Past this a double's neighbours are over 1 apart. */
#define LARGEST_WHOLE_LABEL 0x1p53

static const char kind_name[] = "libsvm";

typedef struct libsvm_source {
    libsvm_table table; /* with classes, its labels become their numbers */
    int64_t columns;
    byte_buffer classes; /* float64, in rising order */
    int64_t class_count;
} libsvm_source;

static void read_sample(singa_scope *scope, const void *state, const sample_request *request,
                        void *sample, void *target)
{
    const libsvm_source *source = state;
    const int64_t *offsets = (const int64_t *)source->table.offsets.data + request->index;
    int64_t count = offsets[1] - offsets[0];
    const libsvm_entry *entries =
        rows_view(scope, &source->table.entries, offsets[0], count, &request->space->stored);
    memset(sample, 0, source->columns * sizeof(float));
    for (int64_t entry = 0; entries && entry < count; entry++) {
        int64_t column = entries[entry].index - source->table.base;
        if (column < source->columns)
            ((float *)sample)[column] = entries[entry].value;
    }
    double label = ((const double *)source->table.labels.data)[request->index];
    if (source->class_count > 0)
        *(int64_t *)target = (int64_t)label;
    else
        *(float *)target = (float)label;
}

static void share(singa_scope *scope, void *state, sample_cache *cache)
{
    rows_share(scope, &((libsvm_source *)state)->table.entries, cache);
}

static void release(void *state)
{
    libsvm_source *source = state;
    libsvm_free(&source->table);
    free(source->classes.data);
    free(source);
}

static const source_methods methods = {.read = read_sample, .share = share, .release = release};

/* ---- Classes ---- */

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool is_whole(double label)
{
    return label == floor(label) && fabs(label) <= LARGEST_WHOLE_LABEL;
}

static void find_classes(singa_scope *scope, libsvm_source *source, singa_label_kind kind)
{
    int64_t rows = source->table.rows;
    double *sorted = buffer_reserve(scope, &source->classes, rows * sizeof *sorted);
    if (!sorted || kind == SINGA_LABEL_NUMBERS || kind == SINGA_LABEL_NONE)
        return;
    qsort(memcpy(sorted, source->table.labels.data, rows * sizeof *sorted), rows, sizeof *sorted,
          compare_numbers);
    int64_t count = 0;
    bool are_whole = true;
    for (int64_t row = 0; row < rows; row++) {
        are_whole &= is_whole(sorted[row]);
        if (count == 0 || sorted[row] != sorted[count - 1])
            sorted[count++] = sorted[row];
    }
    if (are_whole && count <= (kind == SINGA_LABEL_CLASSES ? MAX_CLASSES : MAX_GUESSED_CLASSES))
        source->class_count = count;
    else if (kind == SINGA_LABEL_CLASSES)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "its labels cannot be classes, which are at most %d whole numbers", MAX_CLASSES);
}

static void number_labels(singa_scope *scope, libsvm_source *source)
{
    double *labels = (double *)source->table.labels.data;
    const double *classes = (const double *)source->classes.data;
    for (int64_t row = 0; row < source->table.rows && !failed(scope); row++) {
        const double *found =
            bsearch(&labels[row], classes, source->class_count, sizeof *classes, compare_numbers);
        if (found)
            labels[row] = (double)(found - classes);
        else
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "sample %" PRId64 " has the label %g, which training did not have", row + 1,
                       labels[row]);
    }
}

/* ---- The preparation ---- */

static void read_classes(singa_scope *scope, libsvm_source *source, const json_t *names)
{
    size_t count = json_array_size(names);
    double *classes = buffer_reserve(scope, &source->classes, count * sizeof *classes);
    for (size_t index = 0; classes && index < count && !failed(scope); index++) {
        const char *name = json_string_value(json_array_get(names, index));
        if (!name || !scan_number(name, name + strlen(name), '.', &classes[index]) ||
            !is_whole(classes[index]) || (index > 0 && classes[index] <= classes[index - 1]))
            singa_fail(scope, SINGA_ERROR_FORMAT, "its classes are not whole numbers that rise");
    }
    source->class_count = count;
}

/* Returns the index base, or -1 if there is no preparation. */
static int read_preparation(singa_scope *scope, libsvm_source *source, const char *text)
{
    json_t *root = read_json_string(scope, text, NULL);
    const char *kind = json_string_value(json_object_get(root, "kind"));
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    json_int_t base = -1;
    if (kind && strcmp(kind, kind_name) == 0) {
        base = json_integer_value(json_object_get(root, "base"));
        source->columns = json_integer_value(json_object_get(root, "columns"));
        if (version > PREPARATION_VERSION)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                       "it has version %lld, and this library reads up to %d", version,
                       PREPARATION_VERSION);
        if (version < 1 || base < 0 || base > 1 || source->columns < 1)
            singa_fail(scope, SINGA_ERROR_FORMAT, "it lacks its version, base or columns");
        read_classes(scope, source, json_object_get(root, "classes"));
    } else if (text) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it is not for LIBSVM data");
    }
    singa_fail_context(scope, "the model's preparation");
    json_decref(root);
    return (int)base;
}

static void describe(singa_scope *scope, singa_dataset *dataset, const libsvm_source *source)
{
    json_t *classes = json_array();
    const char **names = allocate_zeroed(scope, source->class_count, sizeof *names);
    for (int64_t index = 0; names && index < source->class_count; index++) {
        int64_t label = (int64_t)((const double *)source->classes.data)[index];
        char *name = format_text(scope, "%" PRId64, label);
        if (json_array_append_new(classes, json_string(name)) != 0)
            singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        names[index] = json_string_value(json_array_get(classes, index));
        free(name);
    }
    if (source->class_count > 0)
        dataset_name_classes(scope, dataset, names, source->class_count);
    free(names);
    json_t *root = json_pack("{s:i, s:s, s:I, s:i, s:o}", "version", PREPARATION_VERSION, "kind",
                             kind_name, "columns", (json_int_t)source->columns, "base",
                             source->table.base, "classes", classes);
    singa_dataset_info *info = &dataset->info;
    info->preparation = write_json(root, JSON_COMPACT);
    json_decref(root);
    if (!info->preparation)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    info->sample_dtype = SINGA_FLOAT32;
    info->sample_shape = SINGA_SHAPE(source->columns);
    info->target_dtype = source->class_count > 0 ? SINGA_INT64 : SINGA_FLOAT32;
    info->target_shape = source->class_count > 0 ? SINGA_SCALAR_SHAPE : SINGA_SHAPE(1);
}

/* ---- Opening ---- */

static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    const char *extension = strrchr(path, '.');
    if (extension && (strcasecmp(extension, ".libsvm") == 0 || strcasecmp(extension, ".svm") == 0))
        return true;
    char head[HEAD_BYTES];
    return libsvm_begins(head, read_file_head(path, head, sizeof head));
}

static void settle(singa_scope *scope, singa_dataset *dataset, libsvm_source *source,
                   const char *path)
{
    libsvm_table *table = &source->table;
    singa_label_kind kind = dataset->options.label_kind;
    if (!dataset->options.preparation)
        source->columns = table->columns;
    if (table->rows == 0 || source->columns == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it has no samples with features");
    else if (source->columns > MAX_COLUMNS)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "it has %" PRId64 " columns, over the limit of %d for dense rows",
                   source->columns, MAX_COLUMNS);
    else if (table->columns > source->columns)
        singa_log_message(SINGA_LOG_WARNING,
                          "%s: features past the %" PRId64 " that training had are left out", path,
                          source->columns);
    if (failed(scope))
        return;
    if (!dataset->options.preparation || dataset->options.new_label) {
        source->class_count = 0;
        find_classes(scope, source, kind);
    }
    if (kind == SINGA_LABEL_NONE)
        memset(table->labels.data, 0, table->rows * sizeof(double));
    else if (source->class_count > 0)
        number_labels(scope, source);
    if (!failed(scope))
        describe(scope, dataset, source);
}

static void open_libsvm(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    libsvm_source *source = allocate_zeroed(scope, 1, sizeof *source);
    if (!source)
        return;
    dataset->sources[SINGA_SPLIT_TRAIN] = (sample_source){.methods = &methods, .state = source};
    int base = read_preparation(scope, source, dataset->options.preparation);
    singa_fail_context(scope, "%s", path);
    singa_reader *lines = singa_reader_open(scope, path, SINGA_RECORDS_LINES);
    source->table = libsvm_parse(scope, lines, base, dataset->options.memory_limit);
    singa_reader_close(lines);
    if (failed(scope))
        return;
    dataset->sources[SINGA_SPLIT_TRAIN].count = source->table.rows;
    dataset->sources[SINGA_SPLIT_TRAIN].is_slow = source->table.entries.on_disk;
    dataset->info.streamed = source->table.entries.on_disk;
    settle(scope, dataset, source, path);
    singa_fail_context(scope, "%s", path);
}

const dataset_format libsvm_format = {
    .name = "libsvm", .recognise = recognise, .open = open_libsvm};
