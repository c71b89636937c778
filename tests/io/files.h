/* Files built byte by byte from the formats' specifications, with no help from the library. */
#ifndef SINGA_TESTS_FILES_H
#define SINGA_TESTS_FILES_H

#include <singa/core.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The memory lasts until the program ends, or unwinds it. */
typedef struct blob {
    uint8_t *data;
    size_t size;
} blob;

#define BYTES(literal) blob_of(literal, sizeof(literal) - 1)
#define ARRAY(type, ...) blob_of((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
blob blob_of(const void *data, size_t size);
blob zero_blob(size_t size);
blob random_blob(size_t size, uint64_t (*random)(void));

blob idx_file(int type, singa_shape shape, blob data);
blob npy_with_header(int version, const char *header, blob data);
/* `shape` is a Python tuple. */
blob npy_file(const char *type, const char *shape, blob data);
blob safetensors_file(const char *header, blob data);
blob gzip_file(blob content);
blob concatenate(blob first, blob second);

typedef struct zip_item {
    const char *name;
    blob content;
} zip_item;
enum { ZIP_STORED = 0, ZIP_DEFLATED = 1, ZIP_64 = 2 };
/* `items` ends with a NULL name. */
blob zip_file(const zip_item *items, int flags);
#define ZIP(flags, ...) zip_file((zip_item[]){__VA_ARGS__, {0}}, flags)

/* Moves to a new empty folder, which is removed when the program ends. */
void enter_scratch_folder(void);
/* Returns the path. */
const char *write_file(const char *path, blob content);
/* Empty if it cannot be read. */
blob read_file(const char *path);
bool blobs_equal(blob a, blob b);

/* For a program that makes blobs without end: frees those made since the mark. */
const void *blobs_mark(void);
void blobs_unwind(const void *mark);

#endif
