/* A text file, for modelling its bytes. The last tenth is the test split. */
#include "dataset.h"
#include "stream.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    TEST_SHARE = 10,
    BYTE_VALUES = UINT8_MAX + 1,
    /* A tenth of random bytes are stray controls; an old text may have a few. */
    BYTES_PER_STRAY_CONTROL = 50
};

/* Only the whole content can tell, so reading decides. */
static bool recognise(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static bool is_text(const uint8_t *bytes, uint64_t count)
{
    uint64_t strays = 0;
    for (uint64_t index = 0; index < count; index++) {
        uint8_t byte = bytes[index];
        strays += byte < '\a' || (byte > '\r' && byte < ' ' && byte != '\033');
    }
    return !memchr(bytes, 0, count) && strays <= count / BYTES_PER_STRAY_CONTROL;
}

static host_array read_text(singa_scope *scope, const char *path)
{
    byte_source source = source_from_file(scope, path);
    byte_stream stream = stream_from_range(&source, 0, source.size);
    host_array text = array_create(scope, SINGA_UINT8, SINGA_SHAPE((int64_t)source.size));
    if (stream_read(scope, &stream, text.data, source.size, "the text") &&
        !is_text(text.data, source.size))
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is binary, or UTF-16, and " NOT_A_DATA_SET);
    source_close(&source);
    return text;
}

static void read_split(singa_scope *scope, singa_dataset *dataset, const char *path,
                       singa_split split)
{
    if (!dataset->text.data)
        dataset->text = read_text(scope, path);
    int64_t context = dataset->context;
    int64_t total = dataset->text.shape.sizes[0];
    int64_t test_bytes = total / TEST_SHARE;
    if (test_bytes <= context)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "the text has %" PRId64 " bytes, but a context of %" PRId64 " needs %" PRId64
                   ", for the last tenth must hold a window and the byte after it",
                   total, context, TEST_SHARE * (context + 1));
    if (failed(scope)) {
        singa_fail_context(scope, "%s", path);
        return;
    }

    /* Training leaves out one window, so that the others can start at any offset. */
    singa_dataset_info *info = &dataset->info;
    int64_t training_bytes = total - test_bytes;
    if (split == SINGA_TRAIN) {
        info->sizes[split] = training_bytes / context - 1;
        dataset->spare_bytes = training_bytes - 1 - info->sizes[split] * context;
    } else {
        info->sizes[split] = (test_bytes - 1) / context;
        dataset->starts[split] = training_bytes;
    }
    info->sample_dtype = SINGA_INT64;
    info->sample_shape = SINGA_SHAPE(context);
    info->target_dtype = SINGA_INT64;
    info->target_shape = SINGA_SHAPE(context);
    info->classes = BYTE_VALUES;
    info->tokens = BYTE_VALUES;
}

const dataset_format text_file_format = {
    .name = "text",
    .recognise = recognise,
    .read = read_split,
};
