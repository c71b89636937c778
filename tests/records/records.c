/* Records, their codecs and their data sets, as one program. */
#include "common.h"
#include "config.h"

#include <singa/extend.h>

#include <dirent.h>

singa_scope *scope;
char warning[512];

blob text_blob(const char *text)
{
    return blob_of(text, strlen(text));
}

static blob counted(blob content)
{
    return concatenate(ARRAY(uint64_t, content.size), content);
}

blob stored_record(const char *key, blob value)
{
    blob head = key ? concatenate(BYTES("sg\1\0"), counted(text_blob(key))) : BYTES("sg\0\0");
    return concatenate(head, counted(value));
}

static blob varint(uint64_t number)
{
    return number < 128 ? ARRAY(uint8_t, number)
                        : concatenate(ARRAY(uint8_t, number | 128), varint(number >> 7));
}

blob message_field(int number, blob content)
{
    return concatenate(concatenate(varint(number << 3 | 2), varint(content.size)), content);
}

blob with_byte(blob file, size_t offset, uint8_t byte)
{
    blob copy = blob_of(file.data, file.size);
    copy.data[offset] = byte;
    return copy;
}

void put_text(singa_writer *writer, const char *key, const char *value)
{
    singa_writer_put(scope, writer,
                     (singa_record){key, key ? strlen(key) : 0, value, strlen(value)});
}

bool record_is(const singa_record *record, const char *key, blob value)
{
    return record && record->key_bytes == strlen(key) &&
           memcmp(record->key, key, record->key_bytes) == 0 &&
           blobs_equal((blob){(uint8_t *)record->value, record->value_bytes}, value);
}

const char *values_of(singa_reader *reader)
{
    blob all = BYTES("");
    for (const singa_record *record; (record = singa_reader_next(scope, reader));)
        all =
            concatenate(concatenate(all, blob_of(record->value, record->value_bytes)), BYTES(","));
    singa_reader_close(reader);
    return (const char *)all.data;
}

bool tensor_is(singa_tensor *tensor, singa_dtype dtype, singa_shape shape, blob values)
{
    blob read = random_blob(values.size, tap_random);
    return tensor && singa_tensor_dtype(tensor) == dtype &&
           strcmp(singa_format_shape(singa_tensor_shape(tensor)).text,
                  singa_format_shape(shape).text) == 0 &&
           singa_read(scope, tensor, read.data, read.size) == SINGA_OK && blobs_equal(read, values);
}

int count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    int count = -2;
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count;
}

bool has_lmdb(void)
{
#ifdef HAVE_LMDB
    return true;
#else
    singa_writer_begin(scope, "base", SINGA_RECORDS_LMDB, false);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "liblmdb-dev");
    tap_skip("built without LMDB");
    return false;
#endif
}

bool has_protobuf(void)
{
#ifdef HAVE_PROTOBUF
    return true;
#else
    singa_image_record_decode(scope, "", 0);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "libprotobuf-c-dev");
    tap_skip("built without protobuf-c");
    return false;
#endif
}

static void keep_warning(void *user, singa_log_level level, const char *message)
{
    (void)user;
    if (level == SINGA_LOG_WARNING)
        snprintf(warning, sizeof warning, "%s", message);
}

int main(void)
{
    scope = singa_scope_create("none");
    singa_set_log(keep_warning, NULL);
    enter_scratch_folder();
    run_file_tests();
    run_stream_tests();
    run_lmdb_tests();
    run_archive_tests();
    run_libsvm_tests();
    run_dataset_tests();
    singa_scope_destroy(scope);
    return tap_finish();
}
