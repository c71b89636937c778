/* Checked allocation, tables of named things, and lists for messages. */
#include "support.h"

#include <singa/optim.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool present(singa_scope *scope, const void *argument, const char *what)
{
    if (!argument) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s is NULL", what);
        return false;
    }
    return !failed(scope);
}

singa_status out_of_memory(singa_scope *scope)
{
    return singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
}

void *allocate(singa_scope *scope, size_t count, size_t size)
{
    if (failed(scope))
        return NULL;
    void *memory = count && size ? calloc(count, size) : calloc(1, 1);
    if (!memory)
        out_of_memory(scope);
    return memory;
}

void *grow_array(singa_scope *scope, void *array, size_t count, size_t *capacity, size_t size)
{
    enum { FIRST_CAPACITY = 16 };
    if (count < *capacity)
        return array;
    size_t larger = 2 * *capacity + FIRST_CAPACITY;
    void *moved = reallocarray(array, larger, size);
    if (moved)
        *capacity = larger;
    else
        out_of_memory(scope);
    return moved;
}

bool same_shape(singa_shape first, singa_shape second)
{
    return first.rank == second.rank &&
           memcmp(first.sizes, second.sizes, first.rank * sizeof(int64_t)) == 0;
}

bool are_labels_for(const singa_tensor *targets, const singa_tensor *output)
{
    singa_shape rows = singa_tensor_shape(output);
    rows.rank--;
    return !singa_dtype_is_float(singa_tensor_dtype(targets)) &&
           same_shape(singa_tensor_shape(targets), rows);
}

static const char *const *catalog_row(const struct catalog *catalog, size_t index)
{
    return (const void *)((const char *)catalog->rows + index * catalog->row_size);
}

const void *catalog_find(singa_scope *scope, const struct catalog *catalog, const char *name)
{
    if (!present(scope, name, catalog->what))
        return NULL;
    for (size_t index = 0; index < catalog->count; index++)
        if (strcmp(*catalog_row(catalog, index), name) == 0)
            return catalog_row(catalog, index);

    struct list names = {0};
    for (size_t index = 0; index < catalog->count; index++)
        list_add(&names, "%s", *catalog_row(catalog, index));
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "unknown %s \"%s\"; the choices are %s", catalog->what,
               name, list_text(&names));
    return NULL;
}

const char *singa_catalog_at(singa_catalog catalog, size_t index)
{
    static const struct catalog *const catalogs[] = {
        [SINGA_OPTIMIZERS] = &optimizer_catalog, [SINGA_SCHEDULES] = &schedule_catalog,
        [SINGA_LOSSES] = &loss_catalog,          [SINGA_MODELS] = &model_catalog,
        [SINGA_PRECISIONS] = &precision_catalog,
    };
    if (catalog == SINGA_LAYERS)
        return builtin_layer_name(index);
    if ((size_t)catalog >= COUNT_OF(catalogs) || index >= catalogs[catalog]->count)
        return NULL;
    return *catalog_row(catalogs[catalog], index);
}

void list_add(struct list *list, const char *format, ...)
{
    enum { ROOM_FOR_COUNT = 32 };
    char item[sizeof list->text - ROOM_FOR_COUNT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, sizeof item, format, arguments);
    va_end(arguments);

    const char *separator = list->length ? ", " : "";
    if (list->length + strlen(separator) + strlen(item) >= sizeof item) {
        list->left_out++;
        return;
    }
    char *end = stpcpy(stpcpy(list->text + list->length, separator), item);
    list->length = end - list->text;
}

const char *list_text(struct list *list)
{
    if (list->left_out)
        snprintf(list->text + list->length, sizeof list->text - list->length, " and %zu more",
                 list->left_out);
    return list->text;
}
