/* A built-in or described model, made to measure and given any weights. */
#include "new_model.h"

#include <singa/extend.h>
#include <singa/zoo.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Building ---- */

/* The library's own limit. Without one here, a wrong file would be parsed whole to be refused. */
enum { MAX_NET_BYTES = 8 << 20 };

struct net_file {
    FILE *file;
    size_t bytes;
};

static size_t read_within_limit(void *data, size_t room, void *user)
{
    struct net_file *net = user;
    size_t bytes = fread(data, 1, room, net->file);
    net->bytes += bytes;
    return net->bytes > MAX_NET_BYTES ? 0 : bytes;
}

json_t *read_net(const char *path, json_error_t *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return json_load_file(path, 0, error); /* for its account of why */
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char start[sizeof byte_order_mark] = "";
    if (!fgets(start, sizeof start, file) || strcmp(start, byte_order_mark) != 0)
        fseek(file, 0, SEEK_SET);
    struct net_file source = {file, 0};
    json_t *net = json_load_callback(read_within_limit, &source, JSON_REJECT_DUPLICATES, error);
    fclose(file);
    if (source.bytes <= MAX_NET_BYTES)
        return net;
    if (error)
        snprintf(error->text, sizeof error->text, "the JSON is over %d bytes long", MAX_NET_BYTES);
    json_decref(net);
    return NULL;
}

/* Returns the description with a scaling layer, or NULL if it is to be read as it is. */
static char *describe_with_scaling(const char *path, const input_scaling *scaling)
{
    json_t *net = read_net(path, NULL);
    char *text = scaling_add(net, scaling) ? must(json_dumps(net, 0)) : NULL;
    json_decref(net);
    return text;
}

static singa_module *build_described(singa_scope *scope, const char *path, model_measures measures,
                                     const input_scaling *scaling)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = measures.sample_shape;
    options.input_dtype = measures.sample_dtype;
    options.outputs = measures.outputs;
    bool needs_scaling = scaling->channels > 0 || measures.sample_dtype == SINGA_UINT8;
    char *text = needs_scaling ? describe_with_scaling(path, scaling) : NULL;
    if (!text) {
        singa_module *model = singa_load_net(scope, path, &options);
        if (strstr(singa_scope_error(scope), "is uint8"))
            singa_fail_context(scope, "a net for pixels needs floats, so start it with "
                                      "{\"type\": \"scaling\"}");
        return model;
    }
    singa_module *model = singa_module_parse(scope, text, &options);
    singa_fail_context(scope, "%s", path);
    free(text);
    return model;
}

static singa_module *build(singa_scope *scope, const char *name, model_measures measures,
                           const input_scaling *scaling)
{
    if (singa_scope_status(scope) != SINGA_OK)
        return NULL;
    if (kind_of_model(name) == MODEL_DESCRIBED)
        return build_described(scope, name, measures, scaling);
    singa_zoo_options options = SINGA_ZOO_DEFAULTS;
    options.channels = scaling->channels;
    options.means = scaling->means;
    options.deviations = scaling->deviations;
    return singa_zoo_model(scope, name, measures.sample_shape, measures.outputs, &options);
}

/* ---- Scaling, which is not among the weights ---- */

static bool has_scaling(singa_scope *scope, const singa_module *model, const input_scaling *wanted)
{
    char *text = singa_module_describe(scope, model);
    input_scaling own = scaling_described(text);
    bool is_same = scaling_equals(&own, wanted);
    scaling_free(&own);
    free(text);
    return is_same;
}

/* The published weights of torchvision's ResNets all expect ImageNet's scaling. */
static bool expects_imagenet(const model_request *request, const heritage *known,
                             model_measures measures)
{
    bool is_published =
        strcmp(request->name, "resnet18") == 0 || strcmp(request->name, "resnet50") == 0;
    return is_published && known->is_foreign && measures.sample_dtype == SINGA_UINT8 &&
           measures.sample_shape.sizes[0] == 3;
}

singa_module *build_model(singa_scope *scope, const model_request *request, const heritage *known,
                          model_measures measures)
{
    if (!request->normalize && expects_imagenet(request, known, measures)) {
        print_note("scaling  ImageNet's, as published weights expect");
        input_scaling imagenet = {3, (double[]){0.485, 0.456, 0.406},
                                  (double[]){0.229, 0.224, 0.225}};
        return build(scope, request->name, measures, &imagenet);
    }
    if (!request->normalize)
        return build(scope, request->name, measures, &known->scaling);

    input_scaling measured = scaling_measure(scope, measures.data);
    singa_module *model = build(scope, request->name, measures, &measured);
    if (model && !has_scaling(scope, model, &measured))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s: --normalize needs a \"scaling\" layer that has no \"mean\" of its own",
                   request->name);
    scaling_free(&measured);
    return model;
}

/* ---- Weights ---- */

int64_t outputs_of_weights(singa_scope *scope, const model_request *request, const heritage *known,
                           model_measures measures)
{
    singa_module *trial = build(scope, request->name, measures, &known->scaling);
    int64_t outputs = measures.outputs;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(trial, index)).name; index++) {
        const singa_entry *entry = singa_archive_find(known->weights, member.name);
        bool is_weight = entry && entry->shape.rank >= 2;
        if (is_weight && singa_tensor_size(member.tensor, 0) == measures.outputs)
            outputs = entry->shape.sizes[0];
    }
    singa_module_destroy(trial);
    return outputs;
}

void load_weights(singa_scope *scope, const model_request *request, const heritage *known,
                  singa_module *model)
{
    if (!request->weights)
        return;
    char *path = model_path(request->weights);
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.new_head = request->new_head;
    if (singa_load_weights(scope, path, model, &options) == SINGA_OK &&
        known->scaling.channels > 0) {
        if (has_scaling(scope, model, &known->scaling))
            print_note("scaling  as in %s", path);
        else
            print_note("singa: warning: %s was trained with another scaling of its input than this "
                       "model has",
                       path);
    }
    free(path);
}
