/* The layers of a net's description, as a table. */
#include "layer_table.h"

#include "print.h"

#include <stdio.h>
#include <stdlib.h>

static char *describe_settings(json_t *layer)
{
    static const char *const structure[] = {"version", "name", "type", "layers"};
    json_t *settings = must(json_copy(layer));
    for (size_t index = 0; index < COUNT_OF(structure); index++)
        json_object_del(settings, structure[index]);
    char *text = text_format("%s", "");
    const char *key;
    json_t *value;
    json_object_foreach(settings, key, value)
    {
        char *shown = must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)));
        text_append(&text, "%s%s %.*s%s", *text ? ", " : "", key, SHOWN_BYTES, shown,
                    ellipsis(shown));
        free(shown);
    }
    json_decref(settings);
    return text;
}

/* Names are joined as in the tensors' names, where children without one are numbered. */
static void add_layer(text_table *table, json_t *layer, const char *path)
{
    json_t *children = json_object_get(layer, "layers");
    const char *type = json_string_value(json_object_get(layer, "type"));
    if (type && (*path || !children)) {
        char *settings = describe_settings(layer);
        table_add(table, "%s", path);
        table_add(table, "%s", type);
        table_add(table, "%s", settings);
        free(settings);
    }
    for (size_t index = 0, number = 0; index < json_array_size(children); index++) {
        json_t *child = json_array_get(children, index);
        const char *name = json_string_value(json_object_get(child, "name"));
        char *child_path = text_format("%s%s", path, *path ? "." : "");
        if (name)
            text_append(&child_path, "%.*s", SHOWN_BYTES, name);
        else
            text_append(&child_path, "%zu", number++);
        add_layer(table, child, child_path);
        free(child_path);
    }
}

bool print_layers(const char *description)
{
    json_t *root = description ? json_loads(description, 0, NULL) : NULL;
    text_table table = {.headings = {"layer", "type", "settings"}};
    add_layer(&table, root, "");
    json_decref(root);
    if (table.count == 0)
        return false;
    putchar('\n');
    table_print(&table);
    return true;
}
