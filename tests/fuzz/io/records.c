/* Fuzzes record files and lines, and what record files hold: snapshots and image records. */
#include "readers.h"

#include <singa/image.h>
#include <singa/io.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* With FRAMED, the input is keys and values in turn, so that their lengths are always right. */
enum { AS_RECORDS, AS_SNAPSHOT, AS_IMAGE, AS_DATASET, USE_BITS = 3, FRAMED = 4, OPTION_SHIFT = 4 };

static blob counted(blob part)
{
    return concatenate(ARRAY(uint64_t, part.size), part);
}

static blob frame(blob input)
{
    blob file = zero_blob(0);
    while (input.size > 0) {
        blob key = fuzz_take_part(&input);
        blob start = key.size ? concatenate(BYTES("sg\1\0"), counted(key)) : BYTES("sg\0\0");
        file = concatenate(file, concatenate(start, counted(fuzz_take_part(&input))));
    }
    return file;
}

/* A few bytes at a time, as a socket may give them. */
static ptrdiff_t trickle(void *user, void *data, size_t bytes)
{
    blob *rest = user;
    bytes = MIN(MIN(bytes, 7), rest->size);
    memcpy(data, rest->data, bytes);
    *rest = (blob){rest->data + bytes, rest->size - bytes};
    return (ptrdiff_t)bytes;
}

static void append_one(singa_scope *scope, const char *path, int64_t count)
{
    singa_writer *writer = singa_writer_begin(scope, path, SINGA_RECORDS_FILE, true);
    singa_writer_put(scope, writer, (singa_record){"key", 3, "value", 5});
    singa_writer_end(scope, writer);
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_FILE);
    FUZZ_REQUIRE(reader && read_records(scope, reader, false) == count + 1);
}

static bool read_file_and_stream(singa_scope *scope, blob file)
{
    const char *path = fuzz_file("records", file);
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_BY_CONTENT);
    singa_record_format format = reader ? singa_reader_format(reader) : SINGA_RECORDS_BY_CONTENT;
    int64_t count = read_records(scope, reader, false);
    singa_channel channel = {.read = trickle, .user = &file};
    reader = singa_reader_attach(scope, "stream", SINGA_RECORDS_BY_CONTENT, channel);
    FUZZ_REQUIRE(read_records(scope, reader, true) == count || format == SINGA_RECORDS_LMDB);
    if (count >= 0 && format == SINGA_RECORDS_FILE)
        append_one(scope, path, count);
    return count >= 0;
}

static bool read_image_record(singa_scope *scope, blob value)
{
    singa_image_record *record = singa_image_record_decode(scope, value.data, value.size);
    if (!record)
        return false;
    size_t bytes;
    void *encoded = singa_image_record_encode(scope, record, &bytes);
    if (fuzz_accepted(scope)) {
        singa_image_record *again = singa_image_record_decode(scope, encoded, bytes);
        FUZZ_REQUIRE(again && again->label_count == record->label_count);
        FUZZ_REQUIRE(blobs_equal(blob_of(again->file, again->file_bytes),
                                 blob_of(record->file, record->file_bytes)));
        free(again);
    }
    free(encoded);
    free(record);
    return true;
}

static bool run(singa_scope *scope, blob input)
{
    int form = fuzz_take_byte(&input);
    if (form & FRAMED)
        input = frame(input);
    singa_dataset_options options = dataset_options(form >> OPTION_SHIFT);
    options.image_size = 4;
    switch (form & USE_BITS) {
    case AS_RECORDS:
        return read_file_and_stream(scope, input);
    case AS_SNAPSHOT:
        return read_archive(scope, input);
    case AS_IMAGE:
        return read_image_record(scope, input);
    default:
        return !has_large_image(input) && read_dataset(scope, fuzz_file("train", input), options);
    }
}

#if HAVE_PROTOBUF
static void seed_snapshots(singa_scope *scope, void (*add)(blob input))
{
    singa_named_tensor tensors[] = {
        {"w", singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 2), (float[]){1, 2, 3, 4})},
        {"b", singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SHAPE(1), (double[]){5})},
        {"n", singa_tensor_from(scope, SINGA_INT32, SINGA_SHAPE(1, 2, 1), (int32_t[]){6, -7})},
    };
    const char *path = fuzz_path("snapshot.bin");
    singa_save_snapshot(scope, path, tensors, COUNT_OF(tensors));
    add(led_by(AS_SNAPSHOT, read_file(path)));
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_FILE);
    for (const singa_record *record; (record = singa_reader_next(scope, reader));)
        add(led_by(AS_SNAPSHOT | FRAMED,
                   joined(BYTES("t"), blob_of(record->value, record->value_bytes))));
    singa_reader_close(reader);
}
#endif

#if HAVE_PROTOBUF && HAVE_PNG
static blob image_record(singa_scope *scope, int32_t label, const char *class_name)
{
    singa_tensor *image = singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(1, 2, 2), "abcd");
    blob file = fuzz_values(scope, singa_image_encode(scope, image, 0));
    singa_image_record record = {SINGA_SHAPE(2, 2, 1), &label, 1, file.data, file.size, class_name};
    size_t bytes = 0;
    void *encoded = singa_image_record_encode(scope, &record, &bytes);
    blob value = blob_of(encoded, bytes);
    free(encoded);
    return value;
}
#endif

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    blob pairs = joined(joined(BYTES("key"), BYTES("value")), joined(BYTES(""), BYTES("keyless")));
    add(led_by(AS_RECORDS, frame(pairs)));
    add(led_by(AS_RECORDS, BYTES("\xef\xbb\xbfone\r\n\ntwo\nthree")));
#if HAVE_PROTOBUF
    seed_snapshots(scope, add);
#endif
#if HAVE_PROTOBUF && HAVE_PNG
    add(led_by(AS_IMAGE, image_record(scope, 3, "cat")));
    add(led_by(AS_DATASET | FRAMED, joined(joined(BYTES("a"), image_record(scope, 0, NULL)),
                                           joined(BYTES("b"), image_record(scope, 2, "dog")))));
#endif
}

static const char *const words[] = {"SINGA_VERSION", "sg", "\xff\xff\xff\xff\x0f", NULL};

const fuzz_target records_target = {
    .name = "records",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 1024,
};
