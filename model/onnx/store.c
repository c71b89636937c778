/* An imported model on its way out: its graph as text for a model file, or all of it as ONNX. */
#include "module/tree.h"
#include "module/weights.h"
#include "onnx/model.h"

#include <stdlib.h>
#include <string.h>

static bool is_storable(singa_scope *scope, const struct onnx_model *model)
{
    if (model->is_for_inference)
        singa_fail(scope, SINGA_ERROR_STATE,
                   "a model that was loaded for inference cannot be saved");
    return !failed(scope);
}

/* ---- Base 64, as in RFC 4648 ---- */

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *onnx_encode(singa_scope *scope, const struct onnx_model *model)
{
    if (!is_storable(scope, model))
        return NULL;
    size_t bytes;
    uint8_t *data = onnx_pack(scope, model->file, &bytes);
    char *text = allocate(scope, (bytes + 2) / 3 * 4 + 1, 1);
    for (size_t start = 0; text && start < bytes; start += 3) {
        uint32_t group = 0;
        for (size_t index = start; index < start + 3; index++)
            group = group << 8 | (index < bytes ? data[index] : 0);
        for (size_t digit = 0; digit < 4; digit++)
            text[start / 3 * 4 + digit] =
                (char)(start + digit <= bytes ? digits[group >> (18 - 6 * digit) & 63] : '=');
    }
    free(data);
    return text;
}

Onnx__Model *onnx_decode(singa_scope *scope, const char *text)
{
    size_t length = strspn(text, digits);
    if (text[length + strspn(text + length, "=")])
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is not base 64");
    uint8_t *data = allocate(scope, length, 1);
    size_t bytes = 0;
    uint32_t bits = 0;
    for (size_t index = 0; data && index < length; index++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text[index]) - digits);
        if (index % 4 != 0)
            data[bytes++] = (uint8_t)(bits >> (6 - 2 * (index % 4)));
    }
    Onnx__Model *file = onnx_unpack(scope, &onnx__model__descriptor, data, bytes);
    free(data);
    return file;
}

/* ---- As ONNX ---- */

void onnx_check_weight_bytes(singa_scope *scope, double bytes)
{
    if (bytes > ONNX_MAX_FILE_BYTES)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the tensors take %.2f GiB, but an ONNX file holds less than 2 GiB",
                   bytes / (1 << 30));
}

void onnx_fill_tensor(singa_scope *scope, Onnx__Tensor *message, singa_tensor *tensor)
{
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    uint8_t *data = allocate(scope, bytes, 1);
    singa_read(scope, tensor, data, bytes);
    message->has_raw_data = true;
    message->raw_data = (ProtobufCBinaryData){bytes, data};
}

/* The new list of metadata only borrows. */
void onnx_write_with_info(singa_scope *scope, const char *path, Onnx__Model file,
                          const singa_module *module)
{
    static const char prefix[] = "singa.";
    json_t *info = model_info_metadata(scope, module);
    Onnx__Entry *entries = allocate(scope, json_object_size(info), sizeof *entries);
    Onnx__Entry **list =
        allocate(scope, file.n_metadata_props + json_object_size(info), sizeof *list);
    size_t count = 0;
    for (void *at = json_object_iter(info); list && at; at = json_object_iter_next(info, at)) {
        onnx__entry__init(&entries[count]);
        entries[count].key = (char *)json_object_iter_key(at);
        entries[count].value = (char *)json_string_value(json_object_iter_value(at));
        list[count] = &entries[count];
        count++;
    }
    for (size_t index = 0; list && index < file.n_metadata_props; index++)
        if (strncmp(onnx_field(file.metadata_props[index]->key), prefix, strlen(prefix)) != 0)
            list[count++] = file.metadata_props[index];
    file.metadata_props = list;
    file.n_metadata_props = count;

    size_t bytes;
    uint8_t *data = onnx_pack(scope, &file, &bytes);
    singa_output *output = singa_output_begin(scope, path);
    singa_output_write(scope, output, data, bytes);
    singa_output_end(scope, output);
    free(data);
    free((void *)list);
    free(entries);
    json_decref(info);
}

singa_status onnx_write_imported(singa_scope *scope, const char *path, const singa_module *module)
{
    const struct onnx_model *model = module->imported.model;
    Onnx__Model *file = is_storable(scope, model) ? onnx_copy_message(scope, model->file) : NULL;
    if (!file)
        return singa_scope_status(scope);
    double bytes = 0;
    for (size_t index = 0; index < file->graph->n_initializer; index++) {
        const singa_tensor *tensor = model->initializers[index]->tensor;
        bytes +=
            (double)(singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor)));
    }
    onnx_check_weight_bytes(scope, bytes);
    for (size_t index = 0; index < file->graph->n_initializer; index++)
        onnx_fill_tensor(scope, file->graph->initializer[index],
                         model->initializers[index]->tensor);
    onnx_write_with_info(scope, path, *file, module);
    onnx_free_message(file);
    return singa_scope_status(scope);
}
