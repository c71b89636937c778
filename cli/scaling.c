/* The means and deviations by which a model scales its input. */
#include "scaling.h"

#include "print.h"

#include <stdlib.h>
#include <string.h>

static input_scaling scaling_create(int64_t channels)
{
    double *values = must(calloc(channels + 1, 2 * sizeof *values));
    return (input_scaling){channels, values, values + channels};
}

void scaling_free(input_scaling *scaling)
{
    free(scaling->means);
}

input_scaling scaling_measure(singa_scope *scope, const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    input_scaling scaling = scaling_create(info->sample_shape.sizes[0]);
    singa_dataset_moments(scope, data, scaling.means, scaling.deviations, scaling.channels);
    /* The layer divides pixels by 255 first. A constant channel is only shifted. */
    double unit = info->sample_dtype == SINGA_UINT8 ? UINT8_MAX : 1;
    for (int64_t channel = 0; channel < scaling.channels; channel++) {
        double deviation = scaling.deviations[channel];
        scaling.means[channel] /= unit;
        scaling.deviations[channel] = deviation == 0 ? 1 : deviation / unit;
    }
    return scaling;
}

/* The layer computes in float32. */
bool scaling_equals(const input_scaling *a, const input_scaling *b)
{
    bool is_same = a->channels == b->channels;
    for (int64_t channel = 0; is_same && channel < a->channels; channel++)
        is_same = (float)a->means[channel] == (float)b->means[channel] &&
                  (float)a->deviations[channel] == (float)b->deviations[channel];
    return is_same;
}

/* ---- In descriptions ---- */

static bool has_type(const json_t *layer, const char *type)
{
    const char *own = json_string_value(json_object_get(layer, "type"));
    return own && strcmp(own, type) == 0;
}

static json_t *find_layer(json_t *layer)
{
    if (has_type(layer, "scaling"))
        return layer;
    json_t *children = json_object_get(layer, "layers");
    json_t *found = NULL;
    for (size_t index = 0; !found && index < json_array_size(children); index++)
        found = find_layer(json_array_get(children, index));
    return found;
}

input_scaling scaling_described(const char *description)
{
    json_t *net = description ? json_loads(description, 0, NULL) : NULL;
    json_t *layer = find_layer(net);
    json_t *means = json_object_get(layer, "mean");
    json_t *deviations = json_object_get(layer, "deviation");
    input_scaling scaling = scaling_create((int64_t)json_array_size(means));
    for (int64_t channel = 0; channel < scaling.channels; channel++) {
        scaling.means[channel] = json_number_value(json_array_get(means, channel));
        scaling.deviations[channel] = json_number_value(json_array_get(deviations, channel));
    }
    json_decref(net);
    return scaling;
}

static json_t *list_of(const double *values, int64_t count)
{
    json_t *list = json_array();
    for (int64_t index = 0; index < count; index++)
        json_push(list, json_number(values[index]));
    return list;
}

bool scaling_add(json_t *net, const input_scaling *scaling)
{
    json_t *layer = find_layer(net);
    json_t *children = json_object_get(net, "layers");
    if (!layer && has_type(net, "sequential") && json_is_array(children)) {
        /* With a name, it leaves the numbers of the other layers as they were. */
        layer = json_pack("{s:s, s:s}", "type", "scaling", "name", "input");
        must(json_array_insert_new(children, 0, layer) == 0 ? layer : NULL);
    }
    if (!layer || json_array_size(json_object_get(layer, "mean")) > 0)
        return false;
    json_put(layer, "mean", list_of(scaling->means, scaling->channels));
    json_put(layer, "deviation", list_of(scaling->deviations, scaling->channels));
    return true;
}
