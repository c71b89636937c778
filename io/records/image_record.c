/* Apache SINGA's image record: a shape, labels and a whole image file, as one message. */
#include "array.h"
#include "messages.pb-c.h"

#include <singa/records.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool fits_a_message(singa_scope *scope, const singa_image_record *record)
{
    bool fits = record->shape.rank >= 0 && record->shape.rank <= SINGA_MAX_RANK;
    for (int axis = 0; fits && axis < record->shape.rank; axis++)
        fits = record->shape.sizes[axis] >= 0 && record->shape.sizes[axis] <= INT32_MAX;
    if (!fits || record->file_bytes > INT32_MAX)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "an image record's sizes, and its file's, must be from 0 to %d", INT32_MAX);
    return given(scope, record->file, "the image's file") &&
           (record->label_count == 0 || given(scope, record->labels, "the list of labels"));
}

void *singa_image_record_encode(singa_scope *scope, const singa_image_record *record, size_t *bytes)
{
    if (!given(scope, record, "the image record") || !given(scope, bytes, "`bytes`") ||
        !fits_a_message(scope, record))
        return NULL;
    int32_t shape[SINGA_MAX_RANK];
    for (int axis = 0; axis < record->shape.rank; axis++)
        shape[axis] = record->shape.sizes[axis];
    Stored__Image message = STORED__IMAGE__INIT;
    message.n_shape = record->shape.rank;
    message.shape = shape;
    message.n_labels = record->label_count;
    message.labels = (int32_t *)record->labels;
    message.has_file = true;
    message.file = (ProtobufCBinaryData){record->file_bytes, (uint8_t *)record->file};
    message.class_name = (char *)record->class_name;
    uint8_t *data = allocate_zeroed(scope, stored__image__get_packed_size(&message), 1);
    *bytes = data ? stored__image__pack(&message, data) : 0;
    return data;
}

/* A snapshot's strides have this field's number, so its content must tell the two apart. */
static bool holds_an_image(const Stored__Image *message)
{
    return message->n_shape <= SINGA_MAX_RANK && message->file.len >= strlen("\x89PNG") &&
           (memcmp(message->file.data, "\xff\xd8", 2) == 0 ||
            memcmp(message->file.data, "\x89PNG", 4) == 0);
}

static singa_image_record *copy_to_block(singa_scope *scope, const Stored__Image *message)
{
    size_t label_bytes = message->n_labels * sizeof *message->labels;
    size_t name_bytes = message->class_name ? strlen(message->class_name) + 1 : 0;
    singa_image_record *record =
        allocate_zeroed(scope, sizeof *record + label_bytes + message->file.len + name_bytes, 1);
    if (!record)
        return NULL;
    for (; (size_t)record->shape.rank < message->n_shape; record->shape.rank++)
        record->shape.sizes[record->shape.rank] = message->shape[record->shape.rank];
    char *rest = (char *)(record + 1);
    record->label_count = message->n_labels;
    record->labels = label_bytes ? memcpy(rest, message->labels, label_bytes) : NULL;
    record->file_bytes = message->file.len;
    record->file = memcpy(rest + label_bytes, message->file.data, record->file_bytes);
    if (name_bytes)
        record->class_name =
            memcpy(rest + label_bytes + record->file_bytes, message->class_name, name_bytes);
    return record;
}

singa_image_record *singa_image_record_decode(singa_scope *scope, const void *data, size_t bytes)
{
    if (failed(scope) || (bytes > 0 && !given(scope, data, "the record's value")))
        return NULL;
    errno = 0;
    Stored__Image *message = bytes <= INT32_MAX ? stored__image__unpack(NULL, bytes, data) : NULL;
    singa_image_record *record = NULL;
    if (message && holds_an_image(message))
        record = copy_to_block(scope, message);
    else if (!message && errno == ENOMEM)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    else
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "not an image record of Apache SINGA, which holds a JPEG or a PNG");
    if (message)
        stored__image__free_unpacked(message, NULL);
    return record;
}
