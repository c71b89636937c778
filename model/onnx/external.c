/* A tensor's data in another file, which must lie in the model's folder or below it. */
#include "onnx/model.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct place {
    const char *location;
    uint64_t offset;
    uint64_t length;
};

static uint64_t read_number(singa_scope *scope, const char *key, const char *text)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the %s \"%.40s\" is no count of bytes", key, text);
    return number;
}

static struct place read_place(singa_scope *scope, const Onnx__Tensor *message, size_t bytes)
{
    struct place place = {.location = "", .length = bytes};
    for (size_t index = 0; index < message->n_external_data; index++) {
        const char *key = onnx_field(message->external_data[index]->key);
        const char *value = onnx_field(message->external_data[index]->value);
        if (strcmp(key, "location") == 0)
            place.location = value;
        else if (strcmp(key, "offset") == 0)
            place.offset = read_number(scope, key, value);
        else if (strcmp(key, "length") == 0)
            place.length = read_number(scope, key, value);
        else
            singa_log_message(SINGA_LOG_WARNING,
                              "\"%.200s\": its external data's %.40s is not used",
                              onnx_field(message->name), key);
    }
    if (place.length != bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT, "its length is %" PRIu64 ", but %zu bytes are needed",
                   place.length, bytes);
    return place;
}

static bool climbs(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", length) == 0)
            return true;
        part += length;
    }
    return false;
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

/* The location's path with every link followed. */
static void resolve(singa_scope *scope, const char *model_path, const char *location,
                    char path[PATH_MAX])
{
    static const char outside[] = "it lies outside the model's folder";
    char folder[PATH_MAX];
    char joined[2 * PATH_MAX];
    if (!*location || strlen(location) >= PATH_MAX) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "that is no location");
    } else if (*location == '/' || climbs(location)) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s", outside);
    } else if (!model_path) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "only a model that is read from a file can have it");
    } else if (snprintf(joined, sizeof joined, "%s", model_path) < 0 ||
               !realpath(dirname(joined), folder) ||
               snprintf(joined, sizeof joined, "%s/%s", folder, location) < 0 ||
               !realpath(joined, path)) {
        singa_fail(scope, SINGA_ERROR_IO, "%s", strerror(errno));
    } else if (!is_inside(path, folder)) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s, through a link; copy the file there", outside);
    }
}

void onnx_load_external(singa_scope *scope, Onnx__Tensor *message, const char *path, size_t bytes)
{
    struct place place = read_place(scope, message, bytes);
    char resolved[PATH_MAX] = "";
    if (!failed(scope))
        resolve(scope, path, place.location, resolved);
    uint64_t size = 0;
    int descriptor = onnx_open(scope, resolved, &size);
    if (place.offset > size || bytes > size - place.offset)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%zu bytes from %" PRIu64 " on are needed, but it has %" PRIu64, bytes,
                   place.offset, size);
    uint8_t *data = onnx_read_range(scope, descriptor, place.offset, bytes);
    if (descriptor >= 0)
        close(descriptor);
    singa_fail_context(scope, "external data \"%.200s\"", place.location);
    if (!data)
        return;
    onnx_drop_data(message);
    message->has_raw_data = true;
    message->raw_data = (ProtobufCBinaryData){bytes, data};
}
