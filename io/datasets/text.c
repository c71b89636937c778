/* A text file, for modelling its bytes. Samples are windows that lie end to end, and the last tenth
 * is the test split. */
#include "dataset.h"
#include "rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    USUAL_CONTEXT = 128,
    TEST_SHARE = 10,
    BYTE_VALUES = UINT8_MAX + 1,
    /* A tenth of random bytes are stray controls; an old text may have a few. */
    BYTES_PER_STRAY_CONTROL = 50,
    CHECKED_AT_ONCE = 1 << 20
};

typedef struct text_split {
    row_store bytes;
    int64_t context;
    int64_t spare_bytes; /* by which an epoch may shift the windows */
    /* Windows from this one on are for validation. They lie as late as they can, so that no shift
     * brings a training window into them. */
    int64_t first_fixed;
} text_split;

static void read_window(singa_scope *scope, const void *state, const sample_request *request,
                        void *sample, void *target)
{
    const text_split *text = state;
    uint64_t random = request->epoch_seed;
    int64_t shift = random ? (int64_t)random_below(&random, text->spare_bytes + 1) : 0;
    if (request->index >= text->first_fixed)
        shift = text->spare_bytes;
    const uint8_t *window = rows_view(scope, &text->bytes, request->index * text->context + shift,
                                      text->context + 1, &request->space->stored);
    for (int64_t place = 0; window && place < text->context; place++) {
        ((int64_t *)sample)[place] = window[place];
        ((int64_t *)target)[place] = window[place + 1];
    }
}

static void share(singa_scope *scope, void *state, sample_cache *cache)
{
    rows_share(scope, &((text_split *)state)->bytes, cache);
}

static void release(void *state)
{
    rows_free(&((text_split *)state)->bytes);
    free(state);
}

static const source_methods text_methods = {
    .read = read_window, .share = share, .release = release};

/* Only the whole content can tell, so reading decides. */
static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* The stray control characters, of which a zero byte counts for any number. */
static int64_t count_strays(singa_scope *scope, const row_store *text)
{
    byte_buffer spare = {0};
    int64_t strays = 0;
    bool has_zero = false;
    for (int64_t first = 0; first < text->count && !has_zero; first += CHECKED_AT_ONCE) {
        int64_t count = MIN(text->count - first, CHECKED_AT_ONCE);
        const uint8_t *bytes = rows_view(scope, text, first, count, &spare);
        has_zero = !bytes || memchr(bytes, 0, count);
        for (int64_t index = 0; bytes && index < count; index++) {
            uint8_t byte = bytes[index];
            strays += byte < '\a' || (byte > '\r' && byte < ' ' && byte != '\033');
        }
    }
    free(spare.data);
    return has_zero ? INT64_MAX / STORED_SPLITS : strays;
}

static text_split *add_split(singa_scope *scope, singa_dataset *dataset, singa_dataset_split split,
                             const char *path, int64_t start, int64_t bytes)
{
    text_split *text = allocate_zeroed(scope, 1, sizeof *text);
    if (!text)
        return NULL;
    text->bytes = rows_of_file(scope, path, start, 1, bytes, dataset->options.memory_limit);
    text->context = dataset->options.context > 0 ? dataset->options.context : USUAL_CONTEXT;
    /* Training leaves out one window, so that the others can start at any offset. */
    int64_t count =
        split == SINGA_SPLIT_TRAIN ? bytes / text->context - 1 : (bytes - 1) / text->context;
    text->first_fixed = count;
    if (split == SINGA_SPLIT_TRAIN) {
        dataset->validation_tail = (int64_t)ceil(dataset->options.validation * (double)count);
        text->first_fixed -= dataset->validation_tail;
        text->spare_bytes = bytes - 1 - count * text->context;
    }
    dataset->sources[split] = (sample_source){&text_methods, text, count, text->bytes.on_disk};
    dataset->info.streamed |= text->bytes.on_disk;
    return failed(scope) ? NULL : text;
}

static void open_text(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    struct stat status;
    int64_t total = stat(path, &status) == 0 ? status.st_size : 0;
    int64_t test_bytes = total / TEST_SHARE;
    const text_split *train =
        add_split(scope, dataset, SINGA_SPLIT_TRAIN, path, 0, total - test_bytes);
    const text_split *test =
        add_split(scope, dataset, SINGA_SPLIT_TEST, path, total - test_bytes, test_bytes);
    if (train && test) {
        int64_t strays = count_strays(scope, &train->bytes) + count_strays(scope, &test->bytes);
        if (strays > total / BYTES_PER_STRAY_CONTROL)
            singa_fail(scope, SINGA_ERROR_FORMAT, "it is binary, or UTF-16, and " NOT_A_DATA_SET);
        if (test_bytes <= test->context)
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "the text has %" PRId64 " bytes, but a context of %" PRId64 " needs %" PRId64
                       ", for the last tenth must hold a window and the byte after it",
                       total, test->context, TEST_SHARE * (test->context + 1));
        singa_dataset_info *info = &dataset->info;
        info->sample_dtype = SINGA_INT64;
        info->sample_shape = SINGA_SHAPE(test->context);
        info->target_dtype = SINGA_INT64;
        info->target_shape = SINGA_SHAPE(test->context);
        info->classes = BYTE_VALUES;
        info->tokens = BYTE_VALUES;
    }
    singa_fail_context(scope, "%s", path);
}

const dataset_format text_file_format = {
    .name = "text",
    .recognise = recognise,
    .open = open_text,
};
