/* Records, which are values with optional keys, and the codecs of what they hold.
 *
 * Errors go to the scope and name the file. Readers and writers belong to the caller, and serve one
 * thread at a time. docs/records.md has the details. */
#ifndef SINGA_RECORDS_H
#define SINGA_RECORDS_H

#include <singa/sparse.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_reader singa_reader;
typedef struct singa_writer singa_writer;

typedef enum singa_record_format {
    SINGA_RECORDS_BY_CONTENT = 0, /* for readers: LMDB, a record file, or else lines */
    SINGA_RECORDS_FILE = 1,       /* Apache SINGA's record file */
    SINGA_RECORDS_LINES = 2,      /* a value a line, without its line end; no keys */
    SINGA_RECORDS_LMDB = 3        /* the unnamed database of a folder, in the order of its keys */
} singa_record_format;

/* Neither part ends with a zero byte. A record without a key has a key of no bytes. */
typedef struct singa_record {
    const char *key;
    size_t key_bytes;
    const void *value;
    size_t value_bytes;
} singa_record;

/* A stream of bytes: a callback if there is one, or else a descriptor, which stays open. Callbacks
 * act as read(2) and write(2) do: they may move fewer bytes than asked, or fail and set errno. */
typedef struct singa_channel {
    int descriptor;
    ptrdiff_t (*read)(void *user, void *data, size_t bytes);
    ptrdiff_t (*write)(void *user, const void *data, size_t bytes);
    void *user;
} singa_channel;

/* ---- Reading ---- */

/* On a channel, `name` stands for the path in errors. Closing takes NULL. */
SINGA_API singa_reader *singa_reader_open(singa_scope *scope, const char *path,
                                          singa_record_format format);
SINGA_API singa_reader *singa_reader_attach(singa_scope *scope, const char *name,
                                            singa_record_format format, singa_channel channel);
SINGA_API void singa_reader_close(singa_reader *reader);

SINGA_API singa_record_format singa_reader_format(const singa_reader *reader);

/* The next record, valid until the next call on the reader; or NULL at the end or after an error.
 * An error does not move the reader. */
SINGA_API const singa_record *singa_reader_next(singa_scope *scope, singa_reader *reader);

/* How many records there are in all, or -1 after an error. A stream cannot tell. */
SINGA_API int64_t singa_reader_count(singa_scope *scope, singa_reader *reader);
/* Makes this record, counted from 0, the next. A stream only goes forward. */
SINGA_API singa_status singa_reader_seek(singa_scope *scope, singa_reader *reader, int64_t index);

/* ---- Writing ---- */

/* A new file or database takes the place of any earlier one at the end, whole or not at all. An
 * append never harms the records that are there; if there is no file, it makes one. */
SINGA_API singa_writer *singa_writer_begin(singa_scope *scope, const char *path,
                                           singa_record_format format, bool append);
/* Each record leaves as it is put. */
SINGA_API singa_writer *singa_writer_attach(singa_scope *scope, const char *name,
                                            singa_record_format format, singa_channel channel);

/* LMDB refuses a key that it has, and gives a record without one its number, in ten digits. */
SINGA_API singa_status singa_writer_put(singa_scope *scope, singa_writer *writer,
                                        singa_record record);

/* Must always be called, and takes NULL. If the scope has an error, it takes back what it can. */
SINGA_API singa_status singa_writer_end(singa_scope *scope, singa_writer *writer);

/* ---- Apache SINGA's image record ---- */

typedef struct singa_image_record {
    singa_shape shape; /* as its writer gave it; ours is [height, width, channels] */
    const int32_t *labels;
    size_t label_count;
    const void *file; /* a whole JPEG or PNG */
    size_t file_bytes;
    const char *class_name; /* of the first label, or NULL; Apache SINGA passes over it */
} singa_image_record;

/* Each returns one block for free(), or NULL after an error. */
SINGA_API void *singa_image_record_encode(singa_scope *scope, const singa_image_record *record,
                                          size_t *bytes);
SINGA_API singa_image_record *singa_image_record_decode(singa_scope *scope, const void *data,
                                                        size_t bytes);

/* ---- LIBSVM text ---- */

typedef struct singa_libsvm_options {
    size_t size;
    int base;        /* the first column's index: 0 or 1; or -1 for 1, unless an index is 0 */
    int64_t columns; /* 0 for as many as the indices need */
} singa_libsvm_options;
#define SINGA_LIBSVM_DEFAULTS                                                                      \
    SINGA_LITERAL(singa_libsvm_options, sizeof(singa_libsvm_options), -1, 0)

/* The scope owns the tensors, which are NULL after an error. */
typedef struct singa_libsvm {
    singa_sparse samples;  /* float32 [rows, columns], in compressed rows */
    singa_tensor *labels;  /* float64 [rows] */
    singa_tensor *queries; /* int64 [rows], from "qid:"; NULL if there are none */
} singa_libsvm;

/* Reads the rest of a reader of lines. `options` may be NULL. */
SINGA_API singa_libsvm singa_libsvm_read(singa_scope *scope, singa_reader *lines,
                                         const singa_libsvm_options *options);

SINGA_END_DECLARATIONS

#endif
