/* From a safetensors file to its outline, and back. */
#include "outline.h"
#include "budget.h"
#include "train/checkpoint/checkpoint.h"

#include <math.h>
#include <string.h>

static json_t *outline_of_tensor(singa_scope *scope, singa_tensor *tensor)
{
    json_t *sizes = json_array();
    for (int axis = 0; axis < singa_tensor_rank(tensor); axis++)
        json_array_append_new(sizes, json_integer(singa_tensor_size(tensor, axis)));
    blob values = fuzz_values(scope, singa_cast(scope, tensor, SINGA_FLOAT64));
    double first = values.size ? *(double *)values.data : 0;
    return json_pack("[i, o, f]", singa_tensor_dtype(tensor), sizes, isfinite(first) ? first : 0);
}

json_t *outline_of(singa_scope *scope, const char *path)
{
    singa_archive *archive = singa_archive_open(scope, path);
    json_t *metadata = json_object();
    const singa_metadata *pair;
    for (size_t index = 0; (pair = singa_archive_metadata_at(archive, index)); index++) {
        json_t *value = json_loads(pair->value, JSON_DECODE_ANY, NULL);
        if (!strstr(pair->key, "_checksum"))
            json_object_set_new(metadata, pair->key,
                                value ? json_incref(value) : json_string(pair->value));
        json_decref(value);
    }
    json_t *tensors = json_object();
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++)
        json_object_set_new(
            tensors, entry->name,
            outline_of_tensor(scope, singa_archive_load(scope, archive, entry->name)));
    singa_archive_close(archive);
    return json_pack("{s:o, s:o}", "metadata", metadata, "tensors", tensors);
}

static singa_tensor *tensor_from(singa_scope *scope, const json_t *outline)
{
    singa_dtype dtype = (singa_dtype)(json_integer_value(json_array_get(outline, 0)) & SINGA_BOOL);
    const json_t *first = json_array_get(outline, 2);
    double value = json_is_number(first) ? json_number_value(first) : NAN;
    singa_shape shape = shape_from(json_array_get(outline, 1));
    return singa_cast(scope, singa_full(scope, SINGA_FLOAT64, shape, value), dtype);
}

const char *outline_write(singa_scope *scope, json_t *outline, bool seal)
{
    const char *key;
    json_t *value;
    json_t *metadata = json_object();
    json_object_foreach(json_object_get(outline, "metadata"), key, value)
    {
        json_object_set_new(metadata, key,
                            json_is_string(value)
                                ? json_incref(value)
                                : json_string((char *)text_of(json_incref(value)).data));
    }
    struct inventory inventory = {0};
    budget_begin(scope);
    json_object_foreach(json_object_get(outline, "tensors"), key, value)
    {
        inventory_add(scope, &inventory, tensor_from(scope, value), "%s", key);
    }
    if (seal)
        files_seal(scope, &inventory, metadata);
    const char *path = fuzz_path("file.safetensors");
    save_with_metadata(scope, path, inventory.items, inventory.count, metadata);
    inventory_free(&inventory);
    json_decref(metadata);
    return path;
}
