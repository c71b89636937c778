/* How an image becomes a model's input. */
#include "preparation.h"

#include "json/text.h"

#include <inttypes.h>
#include <string.h>

enum { PREPARATION_VERSION = 1 };

/* ImageNet's models are scored on the middle 224 pixels of 256. */
enum { USUAL_SIDE_WITH_BORDER = 256 };

bool preparation_is_for_images(singa_scope *scope, const char *json)
{
    json_t *root = read_json_string(scope, json, NULL);
    const char *kind = json_string_value(json_object_get(root, "kind"));
    bool is_for_images = kind && strcmp(kind, "image") == 0;
    json_decref(root);
    return is_for_images;
}

image_preparation preparation_read(singa_scope *scope, const char *json)
{
    if (failed(scope))
        return (image_preparation){0};
    json_t *root = read_json_string(scope, json, NULL);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    json_int_t channels = json_integer_value(json_object_get(root, "channels"));
    const char *text = json_string_value(json_object_get(root, "transform"));
    if (root && !preparation_is_for_images(scope, json))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it is not for images");
    else if (version > PREPARATION_VERSION)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "it has version %lld, and this library reads up to %d", version,
                   PREPARATION_VERSION);
    else if (version < 1 || !text)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it is not a JSON object with a version, channels and a transform");
    transform steps = transform_parse(scope, text, channels);
    if (transform_result(&steps, (extent){0}).height == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "its transform does not give all images one size");
    singa_fail_context(scope, "the model's preparation");
    image_preparation preparation = {channels, format_text(scope, "%s", text ? text : "")};
    json_decref(root);
    return preparation;
}

char *preparation_write(singa_scope *scope, image_preparation preparation)
{
    if (failed(scope))
        return NULL;
    json_t *root =
        json_pack("{s:i, s:s, s:I, s:s}", "version", PREPARATION_VERSION, "kind", "image",
                  "channels", (json_int_t)preparation.channels, "transform", preparation.transform);
    char *json = write_json(root, JSON_COMPACT);
    json_decref(root);
    if (!json)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    return json;
}

char *usual_fitting(singa_scope *scope, extent size, bool is_photograph)
{
    if (size.height != size.width)
        return format_text(scope, "resize:%" PRId64 "x%" PRId64, size.height, size.width);
    int64_t side = size.height;
    int64_t shorter =
        is_photograph ? (side * USUAL_SIDE_WITH_BORDER + USUAL_SIDE / 2) / USUAL_SIDE : side;
    return format_text(scope, "resize:%" PRId64 " center-crop:%" PRId64, shorter, side);
}
