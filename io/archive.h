/* What a format of named tensors provides, and what it is given. To add one, write a file in
 * archives/ that defines an archive_format, and list it in archive.c. */
#ifndef SINGA_IO_ARCHIVE_H
#define SINGA_IO_ARCHIVE_H

#include "element.h"
#include "stream.h"

#include <singa/io.h>

/* Enough of a file to tell its format. A shorter file is padded with zeros. */
enum { HEAD_BYTES = 16 };

typedef struct archive_member {
    singa_entry entry;
    const element_type *type; /* NULL if it is not loadable */
    bool big_endian;
    bool column_major;
    uint64_t location;     /* for the format: where its stream is */
    uint64_t header_bytes; /* in that stream, before the data */
    uint64_t data_bytes;
} archive_member;

typedef struct archive_format {
    const char *name;
    bool may_be_gzipped;
    bool (*recognise)(const uint8_t head[HEAD_BYTES]);
    /* Adds the members and the metadata. `stream` is at the start of the file. */
    void (*scan)(singa_scope *scope, singa_archive *archive, byte_stream *stream);
    /* A stream that ends with the member's data. NULL if that is the whole file. */
    byte_stream (*open)(singa_scope *scope, singa_archive *archive, const archive_member *member);
    void (*release)(void *state);
} archive_format;

extern const archive_format idx_format, npy_format, npz_format, safetensors_format, snapshot_format;

struct singa_archive {
    char *name;
    byte_source source;
    bool gzipped;
    const archive_format *format;
    void *state; /* the format's */
    archive_member *members;
    size_t member_count;
    uint64_t data_bytes; /* of all members */
    const archive_member **by_name;
    singa_metadata *metadata; /* the array is owned; its strings are the format's */
    size_t metadata_count;
};

/* For scan: makes room for all members, then takes them one by one. archive_add wants the shape
 * set, and works out the rest of the entry and, if the type is known, data_bytes. */
bool archive_reserve(singa_scope *scope, singa_archive *archive, size_t count);
archive_member *archive_add(singa_scope *scope, singa_archive *archive, archive_member member,
                            const char *name, notation format, const char *code);
/* For scan: appends an axis to a shape that a header gives. */
bool archive_add_axis(singa_scope *scope, singa_shape *shape, int64_t size);
/* For scan: the stream has just passed the member's header, and only the data may be left. */
void archive_data_follows(singa_scope *scope, archive_member *member, const byte_stream *stream);

/* Whether the file begins as this format does. */
bool archive_file_is(const char *path, const archive_format *format);

/* The entry that singa_archive_load would read, or NULL after the error that it would give. */
const singa_entry *archive_loadable_entry(singa_scope *scope, singa_archive *archive,
                                          const char *name);
/* Reads an entry that has a first axis in pieces along it, so that it need not fit in memory. The
 * visitor may replace a piece's data. */
typedef void (*piece_visitor)(singa_scope *scope, void *user, host_array *piece);
void archive_read_pieces(singa_scope *scope, singa_archive *archive, const char *name,
                         piece_visitor visit, void *user);

/* For writers: whether every tensor is there and has a name. */
bool archive_check_tensors(singa_scope *scope, const singa_named_tensor *tensors, size_t count);

#endif
