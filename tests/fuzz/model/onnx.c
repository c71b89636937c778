/* Fuzzes ONNX's models, with their external data, and its tensors. A model that loads is run. */
#include "budget.h"
#include "support.h"

#include <singa/onnx.h>

#include <stdio.h>
#include <string.h>

#ifdef FUZZ_ONNX
#include "onnx_mutator.h"

static singa_module *load(singa_scope *scope, blob input, singa_load_options options)
{
    budget_begin(scope);
    if (!memmem(input.data, input.size, "location", strlen("location")))
        return singa_load_model_memory(scope, input.data, input.size, &options);
    fuzz_file("data", (blob){fuzz_allocate(64), 64});
    return singa_load_model(scope, fuzz_file("model.onnx", input), &options);
}

/* Rewriting for inference may round otherwise, but changes no shape. */
static void compare_with_inference(singa_scope *scope, blob input, const singa_module *model)
{
    budget_begin(scope);
    struct outputs plain = run_model(scope, model, SINGA_EVALUATION);
    bool has_run = fuzz_accepted(scope);
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = true;
    singa_module *rewritten = load(scope, input, options);
    struct outputs fast = run_model(scope, rewritten, SINGA_EVALUATION);
    has_run &= fuzz_accepted(scope);
    for (size_t index = 0; has_run && index < plain.count; index++) {
        singa_tensor *tensor = plain.tensors[index];
        FUZZ_REQUIRE(singa_tensor_dtype(tensor) == singa_tensor_dtype(fast.tensors[index]));
        FUZZ_REQUIRE(
            same_shape(singa_tensor_shape(tensor), singa_tensor_shape(fast.tensors[index])));
    }
    singa_module_destroy(rewritten);
}

static void renew_head(singa_scope *scope, blob input)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.new_head = true;
    options.outputs = 3;
    singa_module *model = load(scope, input, options);
    run_model(scope, model, SINGA_TRAINING);
    singa_module_destroy(model);
}

/* What can be saved can be loaded again. */
static void save_and_load(singa_scope *scope, const singa_module *model)
{
    const char *path = fuzz_path("model.safetensors");
    budget_begin(scope);
    if (singa_save_model(scope, path, model) != SINGA_OK)
        return;
    singa_module *again = singa_load_model(scope, path, NULL);
    FUZZ_REQUIRE(again || singa_scope_status(scope) == SINGA_ERROR_MEMORY);
    singa_module_destroy(again);
}

static bool run(singa_scope *scope, blob input)
{
    singa_module *model = load(scope, input, SINGA_LOAD_DEFAULTS);
    bool is_other_kind = singa_scope_status(scope) == SINGA_ERROR_FORMAT;
    bool is_accepted = fuzz_accepted(scope);
    /* Doing all of these for each input would leave time for far fewer inputs. */
    size_t trial = input.size % 8;
    if (is_other_kind)
        is_accepted = singa_load_onnx_tensor(scope, fuzz_file("tensor.pb", input));
    else if (model && trial == 0)
        renew_head(scope, input);
    else if (model && trial == 1)
        save_and_load(scope, model);
    else if (model && trial < 4)
        compare_with_inference(scope, input, model);
    else if (model)
        run_model(scope, model, SINGA_TRAINING);
    fuzz_accepted(scope);
    singa_module_destroy(model);
    budget_end(scope);
    return is_accepted;
}

static blob exported(singa_scope *scope, const char *layers, singa_shape sample)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = sample;
    static const char form[] = "{\"type\": \"sequential\", \"layers\": [%s]}";
    char *description = fuzz_allocate(sizeof form + strlen(layers));
    sprintf(description, form, layers);
    singa_module *model = singa_module_parse(scope, description, &options);
    const char *path = fuzz_path("seed.onnx");
    singa_save_onnx(scope, path, model, NULL);
    singa_module_destroy(model);
    return read_file(path);
}

static Onnx__Entry *property(const char *key, const char *value)
{
    Onnx__Entry *entry = NEW(entry);
    entry->key = (char *)key;
    entry->value = (char *)value;
    return entry;
}

static void annotate(Onnx__Graph *graph, size_t initializer, Onnx__Entry *entry)
{
    Onnx__ValueInfo *info = NEW(value_info);
    info->name = graph->initializer[initializer]->name;
    APPEND(info, metadata_props, entry);
    APPEND(graph, value_info, info);
}

/* With what PyTorch records about parameters, and with its second tensor in another file. */
static blob as_from_pytorch(blob plain)
{
    Onnx__Model *model = unpack_message(&onnx__model__descriptor, plain);
    FUZZ_REQUIRE(model && model->graph->n_initializer >= 2);
    Onnx__Graph *graph = model->graph;
    model->producer_name = "pytorch";
    APPEND(graph, metadata_props,
           property("pkg.torch.export.ExportedProgram.graph_signature",
                    "p_b: PARAMETER target='b'\nx: USER_INPUT"));
    annotate(graph, 0, property("pkg.torch.export.graph_signature.InputSpec.kind", "PARAMETER"));
    annotate(graph, 1, property("pkg.onnxscript.optimizer.folded_from", "['b', 'weight']"));

    Onnx__Tensor *external = graph->initializer[1];
    external->has_raw_data = false;
    external->has_data_location = true;
    external->data_location = 1;
    APPEND(external, external_data, property("location", "data"));
    APPEND(external, external_data, property("offset", "8"));
    blob packed = {.size = onnx__model__get_packed_size(model)};
    packed.data = fuzz_allocate(packed.size);
    onnx__model__pack(model, packed.data);
    return packed;
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    add(exported(
        scope,
        "{\"type\": \"conv2d\", \"outputs\": 2, \"kernel\": 2}, {\"type\": \"batch_norm\"},"
        "{\"type\": \"relu\"}, {\"type\": \"max_pool2d\"}, {\"type\": \"flatten\"},"
        "{\"type\": \"linear\", \"outputs\": 2}",
        SINGA_SHAPE(1, 4, 4)));
    add(exported(scope, "{\"type\": \"layer_norm\"}, {\"type\": \"gelu\"}, {\"type\": \"softmax\"}",
                 SINGA_SHAPE(2, 3)));
    add(exported(scope, "{\"type\": \"lstm\", \"hidden\": 1}", SINGA_SHAPE(3, 2)));
    add(as_from_pytorch(exported(scope, "{\"type\": \"linear\", \"outputs\": 2}", SINGA_SHAPE(2))));
    add(BYTES("\x08\x02\x10\x07\x3a\x02\x01\x02")); /* the int64 tensor [1, 2] */
}
#endif

const fuzz_target onnx_target = {
    .name = "onnx",
    .backend = "cpu",
#ifdef FUZZ_ONNX
    .run = run,
    .seed = seed,
    .mutate = mutate_onnx,
#else
    .absent = "built without protobuf-c",
#endif
};
