/* Writing a zip of stored members as their bytes come. libzip cannot: it pulls all data when it
 * closes. Sizes and offsets are always zip64's, so small files test the path that large ones take.
 */
#include "zip_writer.h"

#include "output.h"
#include "json/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    ZIP64_VERSION = 45,
    MADE_ON_UNIX = 3 << 8,
    NAME_IS_UTF8 = 1 << 11,
    EARLIEST_DATE = 1 << 5 | 1, /* a fixed date makes equal tensors give equal files */
    ZIP64_FIELD = 1
};
#define READABLE_FILE (UINT32_C(0100644) << 16)

typedef struct __attribute__((packed)) member_fields {
    uint16_t version, flags, method, time, date;
    uint32_t checksum, stored_bytes, bytes;
    uint16_t name_bytes, extra_bytes;
} member_fields;

/* Follows a member's name. Its header has no offset. */
typedef struct __attribute__((packed)) zip64_fields {
    uint16_t id, field_bytes;
    uint64_t bytes, stored_bytes, offset;
} zip64_fields;

typedef struct __attribute__((packed)) member_header {
    char magic[4];
    member_fields fields;
} member_header;

typedef struct __attribute__((packed)) directory_entry {
    char magic[4];
    uint16_t maker;
    member_fields fields;
    uint16_t comment_bytes, disk, internal_attributes;
    uint32_t attributes, offset;
} directory_entry;

typedef struct __attribute__((packed)) zip64_end {
    char magic[4];
    uint64_t rest_bytes;
    uint16_t maker, version;
    uint32_t disk, directory_disk;
    uint64_t members_here, members, directory_bytes, directory_offset;
} zip64_end;

typedef struct __attribute__((packed)) zip64_locator {
    char magic[4];
    uint32_t disk;
    uint64_t end_offset;
    uint32_t disks;
} zip64_locator;

typedef struct __attribute__((packed)) zip_end {
    char magic[4];
    uint16_t disk, directory_disk, members_here, members;
    uint32_t directory_bytes, directory_offset;
    uint16_t comment_bytes;
} zip_end;

struct zip_writer {
    singa_output *output;
    uint64_t written;
    json_t *names; /* as a set, which also checks that they are UTF-8 */
    byte_buffer directory;
    size_t directory_bytes;
    /* The open member. */
    uint64_t header_offset;
    size_t entry_offset;
    uint64_t missing_bytes;
    uint32_t checksum;
};

static void emit(singa_scope *scope, zip_writer *zip, const void *data, size_t bytes)
{
    singa_output_write(scope, zip->output, data, bytes);
    zip->written += bytes;
}

static void list(singa_scope *scope, zip_writer *zip, const void *data, size_t bytes)
{
    if (!buffer_reserve(scope, &zip->directory, zip->directory_bytes + bytes))
        return;
    memcpy(zip->directory.data + zip->directory_bytes, data, bytes);
    zip->directory_bytes += bytes;
}

zip_writer *zip_writer_begin(singa_scope *scope, const char *path)
{
    zip_writer *zip = allocate_zeroed(scope, 1, sizeof *zip);
    if (zip)
        *zip = (zip_writer){.output = singa_output_begin(scope, path), .names = json_object()};
    return zip;
}

void zip_writer_add(singa_scope *scope, zip_writer *zip, const char *name, uint64_t bytes)
{
    if (!zip || failed(scope))
        return;
    size_t name_bytes = strlen(name);
    if (name_bytes > UINT16_MAX || json_object_get(zip->names, name) || !is_utf8(name))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the name \"%.200s\" is repeated or not UTF-8, or is over 64 KiB", name);
    else if (json_object_set_new_nocheck(zip->names, name, json_null()) != 0)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    zip->header_offset = zip->written;
    zip->entry_offset = zip->directory_bytes;
    zip->missing_bytes = bytes;
    zip->checksum = 0;

    member_fields fields = {.version = ZIP64_VERSION,
                            .flags = NAME_IS_UTF8,
                            .date = EARLIEST_DATE,
                            .stored_bytes = UINT32_MAX,
                            .bytes = UINT32_MAX,
                            .name_bytes = name_bytes,
                            .extra_bytes = sizeof(zip64_fields)};
    zip64_fields wide = {ZIP64_FIELD, sizeof wide - offsetof(zip64_fields, bytes), bytes, bytes,
                         zip->header_offset};
    directory_entry entry = {"PK\1\2", MADE_ON_UNIX | ZIP64_VERSION, fields,
                             .attributes = READABLE_FILE, .offset = UINT32_MAX};
    list(scope, zip, &entry, sizeof entry);
    list(scope, zip, name, name_bytes);
    list(scope, zip, &wide, sizeof wide);

    fields.extra_bytes -= sizeof wide.offset;
    wide.field_bytes -= sizeof wide.offset;
    emit(scope, zip, &(member_header){"PK\3\4", fields}, sizeof(member_header));
    emit(scope, zip, name, name_bytes);
    emit(scope, zip, &wide, fields.extra_bytes);
}

void zip_writer_write(singa_scope *scope, zip_writer *zip, const void *data, size_t bytes)
{
    if (!zip || failed(scope) || bytes == 0)
        return;
    emit(scope, zip, data, bytes);
    zip->checksum = crc32_z(zip->checksum, data, bytes);
    zip->missing_bytes -= bytes;
    if (zip->missing_bytes > 0)
        return;
    memcpy(zip->directory.data + zip->entry_offset + offsetof(directory_entry, fields.checksum),
           &zip->checksum, sizeof zip->checksum);
    output_overwrite(scope, zip->output,
                     zip->header_offset + offsetof(member_header, fields.checksum), &zip->checksum,
                     sizeof zip->checksum);
}

/* Readers know a zip without members by its starting with the plain end. */
static void write_directory(singa_scope *scope, zip_writer *zip)
{
    size_t members = json_object_size(zip->names);
    zip_end end = {.magic = "PK\5\6"};
    if (members > 0) {
        zip64_end wide = {.magic = "PK\6\6",
                          .rest_bytes = sizeof wide - offsetof(zip64_end, maker),
                          .maker = MADE_ON_UNIX | ZIP64_VERSION,
                          .version = ZIP64_VERSION,
                          .members_here = members,
                          .members = members,
                          .directory_bytes = zip->directory_bytes,
                          .directory_offset = zip->written};
        emit(scope, zip, zip->directory.data, zip->directory_bytes);
        zip64_locator locator = {"PK\6\7", .end_offset = zip->written, .disks = 1};
        emit(scope, zip, &wide, sizeof wide);
        emit(scope, zip, &locator, sizeof locator);
        end.members_here = end.members = UINT16_MAX;
        end.directory_bytes = end.directory_offset = UINT32_MAX;
    }
    emit(scope, zip, &end, sizeof end);
}

singa_status zip_writer_end(singa_scope *scope, zip_writer *zip)
{
    if (!zip)
        return singa_scope_status(scope);
    write_directory(scope, zip);
    singa_output_end(scope, zip->output);
    json_decref(zip->names);
    free(zip->directory.data);
    free(zip);
    return singa_scope_status(scope);
}
