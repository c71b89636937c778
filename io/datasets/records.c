/* Image records in a record file or an LMDB database, or in a folder of them named for their
 * splits. Only each record's place and label are kept; its image is read when it is asked for. */
#include "dataset.h"
#include "folder.h"
#include "records/reader.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct record_place {
    uint64_t start;
    uint32_t bytes;
    int32_t label;
} record_place;

typedef struct record_store {
    singa_reader *reader; /* for its name, its file and, in LMDB, its pin */
    int64_t first;
} record_store;

typedef struct record_split {
    byte_buffer stores;
    size_t store_count;
    byte_buffer places;
    int64_t count;
} record_split;

/* What the records say of their labels. */
typedef struct label_survey {
    byte_buffer names; /* by label; NULL where none was given */
    int64_t count;
    bool has_names;
    bool has_several;
} label_survey;

/* ---- The source ---- */

static const record_store *store_of(const record_split *split, int64_t index)
{
    const record_store *store = (const record_store *)split->stores.data + split->store_count - 1;
    while (store->first > index)
        store--;
    return store;
}

static image_file read_image(singa_scope *scope, const void *state, int64_t index, workspace *space)
{
    const record_split *split = state;
    record_place place = ((const record_place *)split->places.data)[index];
    byte_stream stream =
        stream_from_range(&store_of(split, index)->reader->source, place.start, place.bytes);
    uint8_t *data = buffer_reserve(scope, &space->stored, place.bytes);
    stream_read(scope, &stream, data, place.bytes, "the record");
    singa_image_record *record = singa_image_record_decode(scope, data, place.bytes);
    image_file image = {0};
    if (record)
        image = (image_file){memcpy(data, record->file, record->file_bytes), record->file_bytes,
                             place.label};
    free(record);
    return image;
}

static char *name_image(singa_scope *scope, const void *state, int64_t index)
{
    const record_store *store = store_of(state, index);
    return format_text(scope, "%s: record %" PRId64, store->reader->name, index - store->first + 1);
}

static void release(void *state)
{
    record_split *split = state;
    for (size_t index = 0; index < split->store_count; index++)
        singa_reader_close(((record_store *)split->stores.data)[index].reader);
    free(split->stores.data);
    free(split->places.data);
    free(split);
}

static const source_methods methods = {
    .read_image = read_image,
    .name = name_image,
    .release = release,
};

/* ---- Labels ---- */

static int32_t note_label(singa_scope *scope, label_survey *survey,
                          const singa_image_record *record)
{
    int32_t label = record->label_count > 0 ? record->labels[0] : -1;
    if (record->label_count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it has no label");
    else if (label < 0 || label >= MAX_CLASSES)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "its label is %" PRId32 ", but classes run from 0 to at most %d", label,
                   MAX_CLASSES - 1);
    char **names = buffer_reserve(scope, &survey->names, ((size_t)label + 1) * sizeof *names);
    if (!names)
        return 0;
    while (survey->count <= label)
        names[survey->count++] = NULL;
    survey->has_several |= record->label_count > 1;
    survey->has_names |= record->class_name != NULL;
    if (record->class_name && !names[label])
        names[label] = format_text(scope, "%s", record->class_name);
    else if (record->class_name && strcmp(names[label], record->class_name) != 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it calls class %" PRId32 " \"%s\", but an earlier record calls it \"%s\"",
                   label, record->class_name, names[label]);
    return label;
}

/* A model knows its classes by name, and may have them in another order. */
static void renumber(singa_scope *scope, singa_dataset *dataset, const label_survey *survey)
{
    const singa_dataset_options *options = &dataset->options;
    char *const *names = (char *const *)survey->names.data;
    int32_t *numbers = allocate_zeroed(scope, survey->count, sizeof *numbers);
    for (int64_t label = 0; numbers && label < survey->count; label++) {
        int64_t known = names[label] ? 0 : label;
        while (names[label] && known < options->class_count &&
               strcmp(options->class_names[known], names[label]) != 0)
            known++;
        if (names[label] && known == options->class_count)
            singa_fail(scope, SINGA_ERROR_FORMAT, "the model has no class \"%s\"", names[label]);
        numbers[label] = known;
    }
    for (int index = 0; numbers && index < STORED_SPLITS; index++) {
        record_split *split = dataset->sources[index].state;
        record_place *places = split ? (record_place *)split->places.data : NULL;
        for (int64_t place = 0; places && place < split->count; place++)
            places[place].label = numbers[places[place].label];
    }
    free(numbers);
    dataset_name_classes(scope, dataset, options->class_names, options->class_count);
}

static void settle_classes(singa_scope *scope, singa_dataset *dataset, label_survey *survey)
{
    char **names = (char **)survey->names.data;
    dataset->info.target_dtype = SINGA_INT64;
    dataset->info.classes = survey->count;
    if (survey->has_names && dataset->options.class_count > 0) {
        renumber(scope, dataset, survey);
    } else if (survey->has_names) {
        for (int64_t label = 0; label < survey->count; label++)
            if (!names[label])
                names[label] = format_text(scope, "%" PRId64, label);
        dataset_name_classes(scope, dataset, (const char *const *)names, survey->count);
    }
    for (int64_t label = 0; label < survey->count; label++)
        free(names[label]);
    free(names);
}

/* ---- Opening ---- */

static void add_records(singa_scope *scope, record_split *split, singa_reader *reader,
                        label_survey *survey)
{
    for (const singa_record *record; (record = singa_reader_next(scope, reader));) {
        singa_image_record *image =
            singa_image_record_decode(scope, record->value, record->value_bytes);
        int32_t label = image && survey ? note_label(scope, survey, image) : 0;
        free(image);
        record_place *places =
            buffer_reserve(scope, &split->places, (split->count + 1) * sizeof *places);
        if (places)
            places[split->count++] =
                (record_place){reader->value_start, record->value_bytes, label};
        singa_fail_context(scope, "%s: record %" PRId64, reader->name, reader->index);
    }
}

static void add_store(singa_scope *scope, singa_dataset *dataset, singa_dataset_split which,
                      const char *path, label_survey *survey)
{
    sample_source *source = &dataset->sources[which];
    if (!source->state)
        source->state = allocate_zeroed(scope, 1, sizeof(record_split));
    record_split *split = source->state;
    if (!split)
        return;
    source->methods = &methods;
    source->is_slow = true;
    record_store *stores =
        buffer_reserve(scope, &split->stores, (split->store_count + 1) * sizeof *stores);
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_BY_CONTENT);
    if (!stores || !reader)
        return;
    stores[split->store_count++] = (record_store){reader, split->count};
    add_records(scope, split, reader,
                dataset->options.label_kind == SINGA_LABEL_NONE ? NULL : survey);
    if (split->count == source->count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: it holds no records", path);
    source->count = split->count;
}

/* Visits the stores whose names hold this word, in natural order. `dataset` may be NULL. */
static bool add_named(singa_scope *scope, singa_dataset *dataset, singa_dataset_split which,
                      const char *folder, const char *word, label_survey *survey)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    bool found = false;
    for (int index = 0; index < count; index++) {
        const char *name = entries[index]->d_name;
        char path[PATH_MAX];
        if (name[0] != '.' && strcasestr(name, word) &&
            (which == SINGA_SPLIT_TRAIN || !strcasestr(name, "train")) &&
            snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX &&
            is_record_store(path)) {
            found = true;
            if (dataset)
                add_store(scope, dataset, which, path, survey);
        }
        free(entries[index]);
    }
    free(entries);
    return found;
}

static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    return is_record_store(path) || add_named(NULL, NULL, SINGA_SPLIT_TRAIN, path, "train", NULL) ||
           add_named(NULL, NULL, SINGA_SPLIT_TEST, path, "test", NULL);
}

static void open_records(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    label_survey survey = {0};
    if (is_record_store(path)) {
        add_store(scope, dataset, SINGA_SPLIT_TRAIN, path, &survey);
    } else {
        if (!add_named(scope, dataset, SINGA_SPLIT_TEST, path, "test", &survey))
            add_named(scope, dataset, SINGA_SPLIT_TEST, path, "val", &survey);
        if (dataset_wants_training(dataset) &&
            !add_named(scope, dataset, SINGA_SPLIT_TRAIN, path, "train", &survey))
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "%s: it has no record file or LMDB folder with \"train\" in its name", path);
    }
    if (survey.has_several && !failed(scope))
        singa_log_message(SINGA_LOG_WARNING,
                          "%s: some records have several labels; the first counts", path);
    bool was_sound = !failed(scope);
    settle_classes(scope, dataset, &survey);
    if (was_sound)
        singa_fail_context(scope, "%s", path);
    dataset->info.streamed = true;
}

const dataset_format image_records_format = {
    .name = "records",
    .recognise = recognise,
    .open = open_records,
};
