/* Inspecting described, built-in and ONNX models. */
#include "backend.h"
#include "inspect.h"
#include "layer_table.h"
#include "model.h"

#include <singa/extend.h>

#include <stdio.h>
#include <stdlib.h>

static void show_net(const invocation *call, const char *description, const singa_module *model)
{
    int64_t parameters = singa_module_parameter_count(model);
    if (call->common[COMMON_JSON].given) {
        json_t *result = begin_result(call->operand, "net");
        json_put(result, "parameters", model ? json_integer(parameters) : json_null());
        json_put(result, "architecture", json_loads(description, 0, NULL));
        print_json(result);
        return;
    }
    if (model)
        print_result("%s: net, %s parameter%s", call->operand, text_count(parameters).text,
                     plural(parameters));
    else
        print_result("%s: net, as written; --data DATA checks it and infers its sizes",
                     call->operand);
    print_layers(description);
}

int inspect_built_net(const invocation *call)
{
    model_request request;
    if (read_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;
    singa_scope *scope = open_backend(call);
    model_and_data pair = open_model_and_data(scope, &request);
    char *description = singa_module_describe(scope, pair.model);
    if (description)
        show_net(call, description, pair.model);
    free(description);
    close_model_and_data(&pair);
    return close_scope(scope);
}

void inspect_written_net(const inspection *job)
{
    singa_scope *scope = job->scope;
    const invocation *call = job->call;
    json_error_t error;
    json_t *net = read_net(call->operand, &error);
    if (!net && error.line > 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "line %d: %s", error.line, error.text);
    else if (!net)
        singa_fail(scope, SINGA_ERROR_IO, "%s", error.text);
    else if (!json_is_string(json_object_get(net, "type")))
        singa_fail(scope, SINGA_ERROR_FORMAT, "not a net, which is an object with a \"type\"");
    if (singa_fail_context(scope, "%s", call->operand) == SINGA_OK) {
        char *description = must(json_dumps(net, 0));
        show_net(call, description, NULL);
        free(description);
    }
    json_decref(net);
}

/* ---- ONNX ---- */

/* Adds it to the list if there is one, and else to the table. */
static void add_tensor(json_t *list, text_table *table, const char *role, singa_port tensor)
{
    const char *type = singa_dtype_name(tensor.dtype);
    bool has_shape = tensor.shape.rank >= 0;
    if (list) {
        json_t *item = tensor_as_json(tensor.name, type, tensor.shape);
        if (!has_shape)
            json_put(item, "shape", json_null());
        json_push(list, item);
        return;
    }
    table_add(table, "%s", role);
    table_add(table, "%s", tensor.name);
    table_add(table, "%s", type);
    table_add(table, "%s", has_shape ? singa_format_shape(tensor.shape).text : "any");
}

static json_t *new_list(json_t *result, const char *key)
{
    if (result)
        json_put(result, key, json_array());
    return json_object_get(result, key);
}

void inspect_onnx_model(const inspection *job)
{
    singa_module *model = singa_load_model(job->scope, job->path, NULL);
    if (!model)
        return;
    json_t *result = job->as_json ? begin_result(job->path, "onnx") : NULL;
    text_table table = {.headings = {"role", "name", "type", "shape"}};
    json_t *list = new_list(result, "inputs");
    for (size_t index = 0; singa_module_input(model, index); index++)
        add_tensor(list, &table, "input", *singa_module_input(model, index));
    list = new_list(result, "outputs");
    for (size_t index = 0; singa_module_output(model, index); index++)
        add_tensor(list, &table, "output", *singa_module_output(model, index));
    list = new_list(result, "tensors");
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        add_tensor(list, &table, member.role == SINGA_PARAMETER ? "parameter" : "constant",
                   (singa_port){member.name, singa_tensor_dtype(member.tensor),
                                singa_tensor_shape(member.tensor)});

    int64_t parameters = singa_module_parameter_count(model);
    if (result) {
        json_put(result, "parameters", json_integer(parameters));
        print_json(result);
    } else {
        print_result("%s: onnx, %s parameter%s", job->path, text_count(parameters).text,
                     plural(parameters));
        putchar('\n');
        table_print(&table);
    }
    singa_module_destroy(model);
}
