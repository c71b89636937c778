/* A container whose children say what they read. Its values are numbered: 0 is its input, and each
 * child's result follows. A child reads only earlier values, so no cycle can form. */
#include "support.h"
#include "tree.h"

#include <singa/layers.h>
#include <stdlib.h>
#include <string.h>

static const char input_name[] = "input";

singa_module *singa_fed_from(singa_scope *scope, const char *names, singa_module *module)
{
    if (!present(scope, module, "module") || !present(scope, names, "list of names"))
        return module_finish(scope, module);
    if (module->parent) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a child cannot be rewired to \"%s\"", names);
        return NULL;
    }
    json_decref(module->from);
    module->from = json_array();
    for (const char *name = names; *(name += strspn(name, " "));) {
        size_t length = strcspn(name, " ");
        if (json_array_append_new(module->from, json_stringn(name, length)) != 0)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"from\" cannot hold \"%s\"", names);
        name += length;
    }
    if (json_array_size(module->from) == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"from\" names no layer");
    return module_finish(scope, module);
}

static size_t source_count(const singa_module *child)
{
    return child->from ? json_array_size(child->from) : 1;
}

/* ---- Wiring ---- */

/* An object from each name to its value's number. */
static json_t *number_names(singa_scope *scope, const singa_module *graph)
{
    json_t *numbers = json_object();
    for (size_t value = 0; value <= graph->child_count; value++) {
        const char *name = value == 0 ? input_name : graph->children[value - 1]->name;
        if (json_object_get(numbers, name))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the name \"%s\" is the graph's own", name);
        if (json_object_set_new(numbers, name, json_integer((json_int_t)value)) != 0)
            out_of_memory(scope);
    }
    return numbers;
}

static size_t find_source(singa_scope *scope, json_t *numbers, const char *name, size_t reader)
{
    const json_t *number = json_object_get(numbers, name);
    if (number && (size_t)json_integer_value(number) < reader)
        return (size_t)json_integer_value(number);
    if (number) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"from\" names \"%s\", which does not come before it; a graph has no cycles, "
                   "and lists each layer after those that it reads",
                   name);
        return 0;
    }
    singa_suggestion meant = {.typed = name};
    for (void *item = json_object_iter(numbers); item; item = json_object_iter_next(numbers, item))
        singa_suggestion_offer(&meant, json_object_iter_key(item));
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"from\" names \"%.*s\", which is not in the graph%s",
               MAX_NAME, name, meant.hint);
    return 0;
}

static void wire(singa_scope *scope, singa_module *child, size_t value, json_t *numbers, bool *used)
{
    size_t count = source_count(child);
    if (count > 1 && (!child->type.join || child->child_count > 0))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"from\" names %zu layers, but it takes one input",
                   count);
    child->sources = allocate(scope, count, sizeof *child->sources);
    for (size_t index = 0; child->sources && index < count && !failed(scope); index++) {
        const char *name = json_string_value(json_array_get(child->from, index));
        child->sources[index] = name ? find_source(scope, numbers, name, value) : value - 1;
        used[child->sources[index]] = true;
    }
    singa_fail_context(scope, "its layer %s (%s)", child->name, child->type.name);
}

static void declare(singa_scope *scope, singa_module *graph)
{
    json_t *numbers = number_names(scope, graph);
    bool *used = allocate(scope, graph->child_count, sizeof *used);
    for (size_t index = 0; used && index < graph->child_count && !failed(scope); index++)
        wire(scope, graph->children[index], index + 1, numbers, used);
    for (size_t value = 1; used && value < graph->child_count; value++)
        if (!used[value])
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "no \"from\" names its layer %s (%s), and only the last is the output",
                       graph->children[value - 1]->name, graph->children[value - 1]->type.name);
    free(used);
    json_decref(numbers);
}

/* ---- Running ---- */

/* A value is released after its last read, as a sequential releases each input. */
struct value {
    singa_tensor *tensor;
    size_t reads_left;
};

static singa_tensor *run_child(singa_scope *scope, const singa_module *child, struct value *values,
                               singa_mode mode)
{
    size_t count = source_count(child);
    singa_tensor **inputs = allocate(scope, count, sizeof *inputs);
    if (!inputs)
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; index < count; index++)
        inputs[index] = values[child->sources[index]].tensor;
    singa_tensor *result = singa_retain(module_run(scope, child, inputs, count, mode));
    singa_scope_unwind(scope, mark, NULL);
    free(inputs);

    for (size_t index = 0; index < count; index++) {
        struct value *source = &values[child->sources[index]];
        if (--source->reads_left == 0) {
            singa_release(source->tensor);
            source->tensor = NULL;
        }
    }
    return result;
}

static singa_tensor *forward(singa_scope *scope, const singa_module *graph, singa_tensor *x,
                             singa_mode mode)
{
    size_t count = graph->child_count;
    struct value *values = allocate(scope, count + 1, sizeof *values);
    if (!values)
        return NULL;
    for (size_t child = 0; child < count; child++)
        for (size_t index = 0; index < source_count(graph->children[child]); index++)
            values[graph->children[child]->sources[index]].reads_left++;

    values[0].tensor = singa_retain(x);
    for (size_t child = 0; child < count; child++)
        values[child + 1].tensor = run_child(scope, graph->children[child], values, mode);
    singa_tensor *y = singa_scope_hold(scope, values[count].tensor);
    for (size_t value = 0; value <= count; value++)
        singa_release(values[value].tensor);
    free(values);
    return y;
}

const singa_layer_type graph_type = {
    .size = sizeof(singa_layer_type),
    .name = "graph",
    .least_children = 1,
    .most_children = SIZE_MAX,
    .declare = declare,
    .forward = forward,
};

singa_module *singa_graph_of(singa_scope *scope, singa_module *const *children, size_t count)
{
    return singa_module_create(scope, &graph_type, NULL, children, count);
}
