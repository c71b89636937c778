/* Files built byte by byte from the formats' specifications, with no help from the library. */
#include "files.h"

#include "../support/tap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static void require(bool held, const char *what)
{
    if (!held) {
        printf("Bail out! %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

/* ---- Blobs ---- */

/* Every block stays on this list, and so is no leak. */
static void *blocks;

blob zero_blob(size_t size)
{
    void **block = calloc(1, sizeof *block + size + 1);
    require(block, "calloc");
    *block = blocks;
    blocks = block;
    return (blob){(uint8_t *)(block + 1), size};
}

const void *blobs_mark(void)
{
    return blocks;
}

void blobs_unwind(const void *mark)
{
    while (blocks != mark) {
        void **block = blocks;
        blocks = *block;
        free(block);
    }
}

blob concatenate(blob first, blob second)
{
    blob both = zero_blob(first.size + second.size);
    if (first.size)
        memcpy(both.data, first.data, first.size);
    if (second.size)
        memcpy(both.data + first.size, second.data, second.size);
    return both;
}

blob blob_of(const void *data, size_t size)
{
    return concatenate((blob){(uint8_t *)data, size}, (blob){0});
}

blob random_blob(size_t size, uint64_t (*random)(void))
{
    blob result = zero_blob(size);
    for (size_t index = 0; index < size; index++)
        result.data[index] = random();
    return result;
}

bool blobs_equal(blob a, blob b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static void put(blob *file, blob more)
{
    *file = concatenate(*file, more);
}

static void put_text(blob *file, const char *text)
{
    put(file, blob_of(text, strlen(text)));
}

/* Little-endian numbers, whose widths in bytes are the digits of `widths`. */
static void put_numbers(blob *file, const char *widths, const uint64_t *numbers)
{
    for (; *widths; widths++, numbers++)
        put(file, blob_of(numbers, *widths - '0'));
}
#define PUT(file, widths, ...) put_numbers(file, widths, (const uint64_t[]){__VA_ARGS__})

/* ---- Formats ---- */

blob idx_file(int type, singa_shape shape, blob data)
{
    blob file = {0};
    PUT(&file, "211", 0, type, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        PUT(&file, "4", __builtin_bswap32(shape.sizes[axis]));
    return concatenate(file, data);
}

blob npy_with_header(int version, const char *header, blob data)
{
    blob file = BYTES("\x93NUMPY");
    PUT(&file, version == 1 ? "112" : "114", version, 0, strlen(header));
    put_text(&file, header);
    return concatenate(file, data);
}

blob npy_file(const char *type, const char *shape, blob data)
{
    char header[256];
    snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }  \n",
             type, shape);
    return npy_with_header(1, header, data);
}

blob safetensors_file(const char *header, blob data)
{
    blob file = {0};
    PUT(&file, "8", strlen(header));
    put_text(&file, header);
    return concatenate(file, data);
}

static blob deflate_blob(blob content, int window_bits)
{
    z_stream stream = {.next_in = content.data, .avail_in = content.size};
    require(deflateInit2(&stream, 9, Z_DEFLATED, window_bits, 9, Z_DEFAULT_STRATEGY) == Z_OK,
            "deflateInit2");
    blob result = zero_blob(deflateBound(&stream, content.size));
    stream.next_out = result.data;
    stream.avail_out = result.size;
    require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "deflate");
    result.size = stream.total_out;
    deflateEnd(&stream);
    return result;
}

blob gzip_file(blob content)
{
    return deflate_blob(content, MAX_WBITS + 16);
}

static void put_zip_item(blob *file, blob *directory, const zip_item *item, int flags)
{
    blob stored = flags & ZIP_DEFLATED ? deflate_blob(item->content, -MAX_WBITS) : item->content;
    bool wide = flags & ZIP_64;
    blob extra = {0};
    if (wide)
        PUT(&extra, "2288", 1, 16, item->content.size, stored.size);
    /* Version, flags, method, time, date, CRC, the two sizes, and the lengths of what follows. */
    blob fields = {0};
    PUT(&fields, "2222244422", 45, 0, flags & ZIP_DEFLATED ? 8 : 0, 0, 33,
        crc32(0, item->content.data, item->content.size), wide ? UINT32_MAX : stored.size,
        wide ? UINT32_MAX : item->content.size, strlen(item->name), extra.size);

    put(directory, concatenate(BYTES("PK\1\2\55\3"), fields));
    PUT(directory, "22244", 0, 0, 0, 0, file->size);
    put_text(directory, item->name);
    put(directory, extra);

    put(file, concatenate(BYTES("PK\3\4"), fields));
    put_text(file, item->name);
    put(file, concatenate(extra, stored));
}

blob zip_file(const zip_item *items, int flags)
{
    blob file = {0};
    blob directory = {0};
    size_t count = 0;
    for (; items[count].name; count++)
        put_zip_item(&file, &directory, &items[count], flags);
    size_t start = file.size;
    put(&file, directory);
    if (flags & ZIP_64) {
        PUT(&file, "4822448888", 0x06064b50, 44, 45, 45, 0, 0, count, count, directory.size, start);
        PUT(&file, "4484", 0x07064b50, 0, start + directory.size, 1);
    }
    PUT(&file, "42222442", 0x06054b50, 0, 0, count, count, directory.size,
        flags & ZIP_64 ? UINT32_MAX : start, 0);
    return file;
}

/* ---- The disk ---- */

static char *scratch;

static void remove_scratch(void)
{
    tap_remove_tree(scratch);
}

void enter_scratch_folder(void)
{
    if (!scratch) {
        const char *parent = getenv("TMPDIR");
        require(asprintf(&scratch, "%s/singa-test-XXXXXX", parent ? parent : "/tmp") > 0 &&
                    mkdtemp(scratch) && atexit(remove_scratch) == 0,
                "making a scratch folder");
    }
    char folder[] = "XXXXXX";
    require(chdir(scratch) == 0 && mkdtemp(folder) && chdir(folder) == 0, "entering a new folder");
}

const char *write_file(const char *path, blob content)
{
    FILE *file = fopen(path, "wb");
    require(file && fwrite(content.data, 1, content.size, file) == content.size &&
                fclose(file) == 0,
            "writing a file");
    return path;
}

blob read_file(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return zero_blob(0);
    blob content = zero_blob(status.st_size);
    content.size = fread(content.data, 1, content.size, file);
    fclose(file);
    return content;
}
