/* What a path holds, as inspect and convert need to know. */
#include "content.h"

#include "model.h"

#include <singa/image.h>
#include <singa/records.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* An ONNX model has no magic number, but starts with the key of its version. */
enum { HEAD_BYTES = 32, ONNX_FIRST_BYTE = 0x08 };

static const struct {
    const char *ending;
    content kind;
} endings[] = {
    {".tns", HOLDS_SPARSE},      {".tns.gz", HOLDS_SPARSE},       {".mtx", HOLDS_SPARSE},
    {".mtx.gz", HOLDS_SPARSE},   {".sptensor", HOLDS_SPARSE},     {".sptensor.gz", HOLDS_SPARSE},
    {".onnx", HOLDS_ONNX_MODEL}, {".pb", HOLDS_ONNX_TENSOR},      {".npy", HOLDS_TENSORS},
    {".npz", HOLDS_TENSORS},     {".safetensors", HOLDS_TENSORS}, {".gz", HOLDS_TENSORS},
    {".zip", HOLDS_TENSORS},     {".idx", HOLDS_TENSORS},         {"-ubyte", HOLDS_TENSORS},
    {".pt", HOLDS_TENSORS},      {".pth", HOLDS_TENSORS},         {".pkl", HOLDS_TENSORS},
    {".jpg", HOLDS_IMAGE},       {".jpeg", HOLDS_IMAGE},          {".png", HOLDS_IMAGE},
    {".bin", HOLDS_DATA},
};

static const char *const sparse_openings[] = {"%%MatrixMarket", "sptensor"};

static content probe_records(singa_scope *scope, const char *path)
{
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_BY_CONTENT);
    content kind = 0;
    if (reader && singa_reader_format(reader) != SINGA_RECORDS_LINES) {
        const singa_record *first = singa_reader_next(scope, reader);
        singa_image_record *image =
            first ? singa_image_record_decode(scope, first->value, first->value_bytes) : NULL;
        kind = image ? HOLDS_IMAGE_RECORDS : HOLDS_RECORDS;
        free(image);
    }
    singa_reader_close(reader);
    singa_scope_clear_error(scope);
    return kind;
}

static content probe_tensors(singa_scope *scope, const char *path)
{
    singa_archive *archive = singa_archive_open(scope, path);
    content kind = singa_archive_metadata(archive, ARCHITECTURE_KEY) ? HOLDS_MODEL : HOLDS_TENSORS;
    if (strcmp(singa_archive_format(archive), "npz") == 0 &&
        (singa_archive_find(archive, "y") || singa_archive_find(archive, "y_train")))
        kind = HOLDS_PAIRS;
    singa_archive_close(archive);
    return singa_scope_status(scope) == SINGA_OK ? kind : 0;
}

static content guess(const char *path)
{
    uint8_t head[HEAD_BYTES] = {0};
    FILE *file = fopen(path, "rbe");
    size_t bytes = file ? fread(head, 1, sizeof head, file) : 0;
    if (file)
        fclose(file);
    if (singa_image_format(head, bytes))
        return HOLDS_IMAGE;
    for (size_t row = 0; row < COUNT_OF(sparse_openings); row++)
        if (strncasecmp((char *)head, sparse_openings[row], strlen(sparse_openings[row])) == 0)
            return HOLDS_SPARSE;
    for (size_t row = 0; row < COUNT_OF(endings); row++)
        if (text_has_extension(path, endings[row].ending))
            return endings[row].kind;
    return head[0] == ONNX_FIRST_BYTE ? HOLDS_ONNX_MODEL : HOLDS_DATA;
}

content content_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return HOLDS_TENSORS;
    singa_scope *scope = singa_scope_create("none");
    content records = probe_records(scope, path);
    content tensors = records == HOLDS_IMAGE_RECORDS ? 0 : probe_tensors(scope, path);
    singa_scope_destroy(scope);
    if (tensors || records)
        return tensors ? tensors : records;
    return S_ISDIR(status.st_mode) ? HOLDS_DATA : guess(path);
}

bool may_hold_records(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return S_ISFIFO(status.st_mode);
    singa_scope *scope = singa_scope_create("none");
    bool holds = probe_records(scope, path) != 0;
    singa_scope_destroy(scope);
    return holds;
}

const char *content_name(content kind)
{
    static const char *const names[] = {
        "tensors",    "a model",         "an ONNX model", "an ONNX tensor",
        "an image",   "records",         "image records", "the arrays of a data set",
        "a data set", "a sparse tensor",
    };
    return names[__builtin_ctz(kind)];
}

bool has_reading_options(const invocation *call)
{
    bool any = false;
    for (int index = 0; index < READING_OPTION_COUNT; index++)
        any |= call->values[index].given;
    return any;
}
