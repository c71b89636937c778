/* What a trained model hands on to a command. Weights are only a guide, so metadata of theirs that
 * is malformed counts as absent. */
#include "heritage.h"

#include "text.h"

#include <singa/extend.h>

#include <stdlib.h>
#include <string.h>

enum { DESCRIPTION_VERSION = 1 };

static json_t *read_json(const singa_archive *weights, const char *key)
{
    const char *text = singa_archive_metadata(weights, key);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static singa_shape read_input_shape(const singa_archive *weights)
{
    json_t *sizes = read_json(weights, "singa.input_shape");
    singa_shape shape = {.rank = (int)json_array_size(sizes)};
    bool is_valid = shape.rank < SINGA_MAX_RANK;
    for (int axis = 0; is_valid && axis < shape.rank; axis++) {
        shape.sizes[axis] = json_integer_value(json_array_get(sizes, axis));
        is_valid = shape.sizes[axis] > 0;
    }
    json_decref(sizes);
    return is_valid ? shape : SINGA_SCALAR_SHAPE;
}

static void read_class_names(heritage *known)
{
    known->class_list = read_json(known->weights, "singa.class_names");
    size_t count = json_array_size(known->class_list);
    known->class_names = must(calloc(count + 1, sizeof *known->class_names));
    for (size_t index = 0; index < count; index++) {
        known->class_names[index] = json_string_value(json_array_get(known->class_list, index));
        if (!known->class_names[index])
            return;
    }
    known->info.class_count = (int64_t)count;
    known->info.class_names = known->class_names;
}

/* A later description may keep the scaling elsewhere, and it would be lost without a word. */
static void check_description(singa_scope *scope, const singa_archive *weights, const char *path)
{
    json_t *net = read_json(weights, ARCHITECTURE_KEY);
    if (json_integer_value(json_object_get(net, "version")) > DESCRIPTION_VERSION)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "%s: the description's \"version\" is not %d; a later singa may read it", path,
                   DESCRIPTION_VERSION);
    json_decref(net);
}

heritage heritage_read(singa_scope *scope, const singa_module *saved, const char *weights_path)
{
    heritage known = {
        .info = *singa_module_get_info(saved, &SINGA_MODULE_INFO_DEFAULTS),
        .weights = weights_path ? singa_archive_open(scope, weights_path) : NULL,
    };
    check_description(scope, known.weights, weights_path);
    const char *architecture = singa_archive_metadata(known.weights, ARCHITECTURE_KEY);
    known.scaling = scaling_described(architecture);
    known.is_foreign = known.weights && !architecture;
    if (!saved)
        known.info.input_shape = read_input_shape(known.weights);
    /* What the outputs mean goes with the weights, unless those do not say. */
    if (!saved || architecture) {
        known.info.loss = singa_archive_metadata(known.weights, "singa.loss");
        known.info.preparation = singa_archive_metadata(known.weights, "singa.preparation");
        read_class_names(&known);
    }
    return known;
}

void heritage_free(heritage *known)
{
    singa_archive_close(known->weights);
    scaling_free(&known->scaling);
    json_decref(known->class_list);
    free((void *)known->class_names);
}

bool heritage_is_for(const heritage *known, const char *kind)
{
    const char *text = known->info.preparation;
    json_t *preparation = text ? json_loads(text, 0, NULL) : NULL;
    const char *own = json_string_value(json_object_get(preparation, "kind"));
    bool matches = own && strcmp(own, kind) == 0;
    json_decref(preparation);
    return matches;
}

bool heritage_takes_table(const heritage *known)
{
    return known->info.preparation && !heritage_is_for(known, "image");
}
