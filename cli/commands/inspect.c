/* singa inspect: shows any file that we read, by what it holds. */
#include "inspect/inspect.h"
#include "backend.h"
#include "request.h"

#include <stdlib.h>
#include <unistd.h>

enum { OPTION_COUNT = NONZEROS_OPTION_END };

static const option options[OPTION_COUNT] = {
    [DATA] = {"--data", "DATA", "build a described or built-in net for this data",
              .kind = OPTION_TEXT},
    READING_OPTIONS,
    NONZEROS_OPTIONS,
};

static const struct {
    content kinds;
    void (*inspect)(const inspection *job);
} inspectors[] = {
    {HOLDS_TENSORS | HOLDS_MODEL | HOLDS_PAIRS, inspect_archive},
    {HOLDS_ONNX_MODEL, inspect_onnx_model},
    {HOLDS_ONNX_TENSOR, inspect_onnx_tensor},
    {HOLDS_SPARSE, inspect_sparse},
    {HOLDS_IMAGE, inspect_image},
    {HOLDS_RECORDS | HOLDS_IMAGE_RECORDS, inspect_records},
    {HOLDS_DATA, inspect_dataset},
};

json_t *begin_result(const char *path, const char *format)
{
    return must(json_pack("{s:o, s:s}", "path", json_text(path), "format", format));
}

json_t *shape_as_json(singa_shape shape)
{
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        json_push(sizes, json_integer(shape.sizes[axis]));
    return sizes;
}

json_t *tensor_as_json(const char *name, const char *type, singa_shape shape)
{
    return must(json_pack("{s:o, s:o, s:o}", "name", json_text(name), "dtype", json_text(type),
                          "shape", shape_as_json(shape)));
}

static int run(const invocation *call)
{
    model_kind kind = kind_of_model(call->operand);
    if (call->values[DATA].given)
        return inspect_built_net(call);
    if (kind == MODEL_BUILT_IN && access(call->operand, F_OK) != 0)
        return usage_error(call, "%s takes its sizes from the data: add --data DATA",
                           call->operand);

    char *path = model_path(call->operand);
    content held = has_reading_options(call) ? HOLDS_DATA : content_of(path);
    held = has_nonzeros_options(call) ? HOLDS_SPARSE : held;
    inspection job = {held == HOLDS_ONNX_MODEL ? open_backend(call) : singa_scope_create("none"),
                      call, path, call->common[COMMON_JSON].given};
    if (kind == MODEL_DESCRIBED)
        inspect_written_net(&job);
    for (size_t row = 0; row < COUNT_OF(inspectors) && kind != MODEL_DESCRIBED; row++)
        if (inspectors[row].kinds & held)
            inspectors[row].inspect(&job);
    free(path);
    return close_scope(job.scope);
}

const command inspect_command = {
    .name = "inspect",
    .operand = "FILE",
    .summary = "Show what a file or a data set holds.",
    .details = "FILE is any file of tensors, image, record file, data set or model that singa\n"
               "reads, or the folder of a run. All of it is read, so that damage shows. With an\n"
               "option for data, it is shown as train would read it.\n"
               "Only --data and ONNX models need a backend.",
    .example = "singa inspect runs/cnn/model.safetensors",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
