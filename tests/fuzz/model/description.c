/* Fuzzes descriptions of nets, their initializers' patterns and those for freezing. An input is
 * {"net": ..., "input": SHAPE, "tokens": FLAG, "outputs": N, "freeze": PATTERN}, or else a bare
 * description. A net that parses is described and run. */
#include "budget.h"
#include "json_mutator.h"
#include "layer_table.h"
#include "scaling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require_round_trip(singa_scope *scope, const singa_module *net)
{
    budget_begin(scope);
    char *first = singa_module_describe(scope, net);
    singa_module *again = singa_module_parse(scope, first, NULL);
    char *second = singa_module_describe(scope, again);
    FUZZ_REQUIRE(singa_scope_status(scope) == SINGA_ERROR_MEMORY ||
                 (second && strcmp(first, second) == 0));
    fuzz_accepted(scope);
    free(second);
    free(first);
    singa_module_destroy(again);
}

static bool run_net(singa_scope *scope, const char *description, const json_t *request)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = shape_from(json_object_get(request, "input"));
    if (json_is_true(json_object_get(request, "tokens")))
        options.input_dtype = SINGA_INT64;
    options.outputs = json_integer_value(json_object_get(request, "outputs"));
    budget_begin(scope);
    singa_module *net = singa_module_parse(scope, description, &options);
    bool is_accepted = fuzz_accepted(scope);
    FUZZ_REQUIRE(is_accepted == (net != NULL));
    if (net) {
        require_round_trip(scope, net);
        const char *pattern = json_string_value(json_object_get(request, "freeze"));
        if (pattern)
            singa_module_freeze(scope, net, pattern, true);
        fuzz_accepted(scope);
        run_model(scope, net, SINGA_TRAINING);
        fuzz_accepted(scope);
    }
    singa_module_destroy(net);
    budget_end(scope);
    return is_accepted;
}

/* A terminal must not take a part of the table for a command. */
static void require_safe_table(const char *description)
{
    char *table;
    size_t bytes;
    FILE *usual = stdout;
    stdout = open_memstream(&table, &bytes);
    FUZZ_REQUIRE(stdout);
    print_layers(description);
    fclose(stdout);
    stdout = usual;
    FUZZ_REQUIRE(!strchr(table, '\x1b'));
    free(table);
}

static bool run(singa_scope *scope, blob input)
{
    json_t *request = object_from(input);
    json_t *net = json_object_get(request, "net");
    const char *description = fuzz_text(net ? text_of(json_incref(net)) : input);
    bool is_accepted = run_net(scope, description, request);

    /* The command reads descriptions that the library has not checked. */
    double one = 1;
    input_scaling scaling = scaling_described(description);
    scaling_free(&scaling);
    scaling_add(net, &(input_scaling){1, &one, &one});
    require_safe_table(description);
    json_decref(request);
    return is_accepted;
}

/* Single quotes stand for double ones. */
static blob request_of(const char *text)
{
    blob request = blob_of(text, strlen(text));
    for (size_t index = 0; index < request.size; index++)
        if (request.data[index] == '\'')
            request.data[index] = '"';
    return request;
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    static const char *const requests[] = {
        "\xEF\xBB\xBF{'version': 1, 'type': 'linear', 'inputs': 2, 'outputs': 1}",
        "{'input': [3], 'net': {'type': 'sequential', 'layers': [{'type': 'relu'}]}}",
        "{'input': [2, 4], 'net': {'type': 'sequential', 'layers': [{'type': 'tanh'}]}}",
        "{'input': [2, 3, 4], 'net': {'type': 'sequential', 'layers': [{'type': 'gelu'}]}}",
        "{'input': [3], 'outputs': 2, 'freeze': '*.b[i]as', 'net': {'type': 'sequential', 'layers':"
        " [{'type': 'linear', 'init': {'weight': 'orthogonal', '*s': {'type': 'normal'}}}]}}",
        "{'input': [2, 4, 4], 'net': {'type': 'graph', 'init': 'he_normal', 'layers': ["
        " {'type': 'scaling', 'mean': [0.5], 'deviation': [2]},"
        " {'type': 'conv2d', 'name': 'a', 'outputs': 2, 'kernel': 3, 'same': true},"
        " {'type': 'residual', 'name': 'b', 'layers': [{'type': 'batch_norm'}]},"
        " {'type': 'concat', 'from': ['a', 'b', 'input']}]}}",
        "{'input': [3], 'tokens': true, 'net': {'type': 'sequential', 'layers': ["
        " {'type': 'embedding', 'tokens': 3, 'width': 2}, {'type': 'gru', 'hidden': 2},"
        " {'type': 'transformer', 'width': 2, 'heads': 1}]}}",
    };
    for (size_t index = 0; index < COUNT_OF(requests); index++)
        add(request_of(requests[index]));
}

static const char *const words[] = {"\\u0000", "\\ud83d\\ude00", "1e999", "-0", "[[[[[[[[", NULL};

const fuzz_target description_target = {
    .name = "description",
    .run = run,
    .seed = seed,
    .mutate = mutate_json,
    .words = words,
    .backend = "cpu",
    .longest = 1536,
};
