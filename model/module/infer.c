/* The sizes that a description leaves to the data. A sketch of the net is run while recording, so
 * that shapes flow through any container, but nothing is allocated or computed. */
#include "reader.h"
#include "support.h"

#include <string.h>

/* With one sample, a layer that mixed the batch with another axis could pass. */
enum { TRACED_BATCH = 2 };

static void set_size(singa_scope *scope, json_t *object, const char *key, int64_t size)
{
    if (!failed(scope) && json_object_set_new(object, key, json_integer(size)) != 0)
        out_of_memory(scope);
}

/* Returns whether it has met the last layer that takes a number of outputs. */
static bool infer_outputs(singa_scope *scope, json_t *object, const singa_load_options *options)
{
    singa_layer_type type = {.size = sizeof type};
    singa_merge_options(scope, &type, find_layer_type(options->types, object));
    if (type.output_key) {
        if (options->new_head || !json_object_get(object, type.output_key))
            set_size(scope, object, type.output_key, options->outputs);
        return true;
    }
    const json_t *layers = json_object_get(object, "layers");
    for (size_t index = json_array_size(layers); index-- > 0;)
        if (infer_outputs(scope, json_array_get(layers, index), options))
            return true;
    return false;
}

/* ---- A layer that waits to see its input ---- */

struct waiting {
    struct reader reader;
    json_t *object;
};

/* Completes the layer's description, and runs a sketch of it in the stand-in's place. */
static singa_tensor *join_waiting(singa_scope *scope, const singa_module *module,
                                  singa_tensor *const *inputs, size_t count, singa_mode mode)
{
    const singa_tensor *x = inputs[0];
    const struct waiting *waiting = singa_module_settings(module);
    const singa_layer_type *type = &module->type;
    int64_t size = singa_tensor_size(x, type->input_axis);
    if (size == 0 || singa_tensor_rank(x) < 2)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input %s gives no size for \"%s\"",
                   singa_format_shape(singa_tensor_shape(x)).text, type->input_key);
    set_size(scope, waiting->object, type->input_key, size);

    struct reader reader = waiting->reader;
    singa_module *layer = read_tree(&reader, waiting->object);
    if (!layer)
        return NULL;
    module_sketch(scope, layer);
    stpcpy(layer->name, module->name);
    layer->parent = module->parent;
    singa_tensor *y = module_run(scope, layer, inputs, count, mode);
    layer->parent = NULL;
    singa_module_destroy(layer);
    return y;
}

static singa_tensor *forward_waiting(singa_scope *scope, const singa_module *module,
                                     singa_tensor *x, singa_mode mode)
{
    return join_waiting(scope, module, &x, 1, mode);
}

static singa_module *stand_in(const struct reader *reader, const singa_layer_type *real,
                              json_t *object)
{
    singa_layer_type type = {
        .size = sizeof type,
        .name = real->name,
        .settings_size = sizeof(struct waiting),
        .forward = forward_waiting,
        .input_key = real->input_key,
        .input_axis = real->input_axis,
        .join = real->join && !json_object_get(object, "layers") ? join_waiting : NULL,
    };
    return module_declare(reader->scope, &type, &(struct waiting){*reader, object}, NULL, 0);
}

/* ---- The trace ---- */

static singa_shape batch_of(singa_scope *scope, singa_shape sample)
{
    singa_shape batch = SINGA_SHAPE(TRACED_BATCH);
    if (sample.rank < 0 || sample.rank >= SINGA_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a sample cannot have %d axes", sample.rank);
    for (int axis = 0; !failed(scope) && axis < sample.rank; axis++)
        batch.sizes[batch.rank++] = sample.sizes[axis];
    return batch;
}

static void trace(singa_scope *scope, json_t *root, const singa_load_options *options)
{
    singa_shape shape = batch_of(scope, options->input_shape);
    struct reader reader = {.scope = scope, .types = options->types, .stand_in = stand_in};
    singa_module *sketch = read_tree(&reader, root);
    if (singa_recording_begin(scope) != SINGA_OK) {
        singa_module_destroy(sketch);
        return;
    }
    module_sketch(scope, sketch);
    singa_predict(scope, sketch, singa_empty(scope, options->input_dtype, shape));
    /* Tensors that outlived the recording would be given memory. */
    singa_module_destroy(sketch);
    singa_plan_destroy(singa_recording_end(scope, NULL));
}

void infer_sizes(singa_scope *scope, json_t *root, const singa_load_options *options)
{
    if (!failed(scope) && options->outputs != 0)
        infer_outputs(scope, root, options);
    if (!failed(scope) && options->input_shape.rank != 0)
        trace(scope, root, options);
}
