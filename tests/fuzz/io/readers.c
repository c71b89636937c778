/* Reading all of an archive, a data set or a store of records. */
#include "readers.h"

#include <singa/io.h>

#include <string.h>

/* ---- Archives ---- */

static bool load_entry(singa_scope *scope, singa_archive *archive, const singa_entry *entry)
{
    FUZZ_REQUIRE(singa_archive_find(archive, entry->name) == entry);
    FUZZ_REQUIRE(strlen(entry->stored_type) > 0);
    singa_tensor *tensor = singa_archive_load(scope, archive, entry->name);
    if (!fuzz_accepted(scope))
        return false;
    FUZZ_REQUIRE(entry->loadable && singa_tensor_dtype(tensor) == entry->dtype);
    FUZZ_REQUIRE(singa_tensor_rank(tensor) == entry->shape.rank);
    for (int axis = 0; axis < entry->shape.rank; axis++)
        FUZZ_REQUIRE(singa_tensor_size(tensor, axis) == entry->shape.sizes[axis]);
    return true;
}

bool read_archive(singa_scope *scope, blob file)
{
    singa_archive *archive = singa_archive_open_memory(scope, "input", file.data, file.size);
    FUZZ_REQUIRE(archive || strncmp(singa_scope_error(scope), "input: ", strlen("input: ")) == 0);
    if (!fuzz_accepted(scope))
        return false;
    const singa_metadata *metadata;
    for (size_t index = 0; (metadata = singa_archive_metadata_at(archive, index)); index++)
        FUZZ_REQUIRE(strcmp(singa_archive_metadata(archive, metadata->key), metadata->value) == 0);
    bool loaded = true;
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++)
        loaded = load_entry(scope, archive, entry) && loaded;
    singa_archive_verify(scope, archive);
    FUZZ_REQUIRE(!loaded || singa_scope_status(scope) == SINGA_OK);
    singa_archive_close(archive);
    return loaded;
}

/* ---- Data sets ---- */

/* A sparse file can stand for wide rows, and serving them shows nothing that narrow ones do not. */
enum { MOST_SAMPLE_VALUES = 1 << 14, MOST_BATCHES = 8, BATCH_SIZE = 16 };

singa_dataset_options dataset_options(uint8_t bits)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.test_only = bits & 1;
    options.validation = bits & 2 ? 0.3 : 0;
    options.memory_limit = bits & 4 ? 1 : 1 << 26;
    options.skip_unreadable = bits & 8;
    options.context = 3;
    return options;
}

static int64_t count_of(singa_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

/* A loss would index its logits by these. */
static void check_classes(singa_scope *scope, singa_tensor *targets, int64_t classes)
{
    const int64_t *labels = (const int64_t *)fuzz_values(scope, targets).data;
    for (int64_t index = 0; index < singa_tensor_count(targets); index++)
        FUZZ_REQUIRE(labels[index] >= 0 && labels[index] < classes);
}

static void serve(singa_scope *scope, const singa_dataset *dataset, singa_dataset_split split)
{
    const singa_dataset_info *info = singa_dataset_get_info(dataset);
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = BATCH_SIZE;
    options.workers = 0;
    singa_loader *loader = singa_loader_create(scope, dataset, split, &options);
    for (int index = 0; loader && index < MOST_BATCHES && index < singa_loader_batches(loader);
         index++) {
        singa_batch batch = singa_loader_next(scope, loader);
        if (!batch.samples)
            break;
        FUZZ_REQUIRE(singa_tensor_count(batch.samples) ==
                     batch.size * count_of(info->sample_shape));
        if (info->classes > 0)
            check_classes(scope, batch.targets, info->classes);
    }
    singa_loader_destroy(loader);
}

/* A model must be able to read the data that it was trained on. */
static void reopen_as_trained(singa_scope *scope, const char *path, singa_dataset_options options,
                              const singa_dataset_info *trained)
{
    options.preparation = trained->preparation;
    options.class_names = trained->class_names;
    options.class_count = trained->class_names ? trained->classes : 0;
    singa_dataset *dataset = singa_dataset_open(scope, path, &options);
    FUZZ_REQUIRE(dataset);
    const singa_dataset_info *info = singa_dataset_get_info(dataset);
    FUZZ_REQUIRE(count_of(info->sample_shape) == count_of(trained->sample_shape));
    FUZZ_REQUIRE(info->classes == trained->classes);
    singa_dataset_close(dataset);
}

bool read_dataset(singa_scope *scope, const char *path, singa_dataset_options options)
{
    singa_dataset *dataset = singa_dataset_open(scope, path, &options);
    if (!dataset)
        return fuzz_accepted(scope);
    const singa_dataset_info *info = singa_dataset_get_info(dataset);
    for (int64_t index = 0; info->class_names && index < info->classes; index++)
        FUZZ_REQUIRE(info->class_names[index]);
    if (info->preparation && !options.preparation)
        reopen_as_trained(scope, path, options, info);
    for (size_t split = 0; split < COUNT_OF(info->sizes); split++)
        if (info->sizes[split] > 0 && count_of(info->sample_shape) <= MOST_SAMPLE_VALUES)
            serve(scope, dataset, split);
    singa_dataset_close(dataset);
    return fuzz_accepted(scope);
}

/* ---- Records ---- */

static blob copy_of(const singa_record *record)
{
    return joined(blob_of(record->key, record->key_bytes),
                  blob_of(record->value, record->value_bytes));
}

int64_t read_records(singa_scope *scope, singa_reader *reader, bool is_stream)
{
    int64_t count = 0;
    blob last = {0};
    for (const singa_record *record; (record = singa_reader_next(scope, reader)); count++)
        last = copy_of(record);
    bool accepted = fuzz_accepted(scope);
    if (accepted && !is_stream) {
        FUZZ_REQUIRE(singa_reader_count(scope, reader) == count);
        if (count > 0) {
            singa_reader_seek(scope, reader, count - 1);
            const singa_record *again = singa_reader_next(scope, reader);
            FUZZ_REQUIRE(again && blobs_equal(copy_of(again), last));
        }
    }
    singa_reader_close(reader);
    return accepted ? count : -1;
}

/* ---- Images ---- */

static uint64_t big_endian(const uint8_t *data, int bytes)
{
    uint64_t number = 0;
    for (int index = 0; index < bytes; index++)
        number = number << 8 | data[index];
    return number;
}

bool has_large_image(blob input)
{
    enum { MOST_PIXELS = 1 << 16, LIMIT_OF_PIXELS = 1 << 28, HEADER_BYTES = 12 };
    for (size_t start = 0; start + HEADER_BYTES <= input.size; start++) {
        const uint8_t *here = input.data + start;
        bool is_jpeg_frame = here[0] == 0xff && here[1] >> 4 == 0xc && here[4] == 8;
        uint64_t pixels = is_jpeg_frame ? big_endian(here + 5, 2) * big_endian(here + 7, 2) : 0;
        if (here[0] == 'I' && memcmp(here, "IHDR", 4) == 0)
            pixels = big_endian(here + 4, 4) * big_endian(here + 8, 4);
        if (pixels > MOST_PIXELS && pixels <= LIMIT_OF_PIXELS)
            return true;
    }
    return false;
}

/* ---- Seeds ---- */

blob led_by(int byte, blob rest)
{
    return concatenate(ARRAY(uint8_t, byte), rest);
}

blob joined(blob first, blob second)
{
    return concatenate(concatenate(first, BYTES(FUZZ_SEPARATOR)), second);
}

blob text_blob(const char *text)
{
    return blob_of(text, strlen(text));
}
