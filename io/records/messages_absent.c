/* Without protobuf-c, snapshots and image records say what to install. */
#include "archive.h"
#include "record_file.h"

#include <singa/records.h>

static singa_status refuse(singa_scope *scope)
{
    return singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                      "this build has no support for Apache SINGA's snapshots and image records; "
                      "install libprotobuf-c-dev and protobuf-c-compiler, and build again");
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    return record_file_begins(head) && !safetensors_format.recognise(head);
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    (void)archive;
    (void)stream;
    refuse(scope);
}

const archive_format snapshot_format = {.name = "snapshot", .recognise = recognise, .scan = scan};

singa_status singa_save_snapshot(singa_scope *scope, const char *path,
                                 const singa_named_tensor *tensors, size_t count)
{
    (void)path;
    (void)tensors;
    (void)count;
    return refuse(scope);
}

void *singa_image_record_encode(singa_scope *scope, const singa_image_record *record, size_t *bytes)
{
    (void)record;
    (void)bytes;
    refuse(scope);
    return NULL;
}

singa_image_record *singa_image_record_decode(singa_scope *scope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    refuse(scope);
    return NULL;
}
