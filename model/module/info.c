/* What a model is for: its input's shape, its classes, its loss and its data's preparation. */
#include "io/json/text.h"
#include "support.h"
#include "tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A checkpoint holds it with two layers of escapes, in a header of at most 100 MB. */
enum { MAX_PREPARATION_BYTES = 32 << 20 };

singa_module_info *singa_module_get_info(const singa_module *module, singa_module_info *info)
{
    if (!info)
        return NULL;
    singa_module_info own = module ? module->info : SINGA_MODULE_INFO_DEFAULTS;
    own.size = info->size;
    return memcpy(info, &own, own.size < sizeof own ? own.size : sizeof own);
}

void module_free_info(singa_module *module)
{
    free((void *)module->info.class_names);
    json_decref(module->class_names);
    json_decref(module->loss);
    json_decref(module->preparation);
}

static json_t *copy_text(singa_scope *scope, const char *text, const char *what)
{
    if (!present(scope, text, what))
        return NULL;
    json_t *copy = json_string(text);
    if (!is_utf8(text))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a %s is not UTF-8", what);
    else if (!copy)
        out_of_memory(scope);
    return copy;
}

static void check_info(singa_scope *scope, const singa_module_info *info)
{
    singa_shape shape = info->input_shape;
    bool valid = shape.rank >= 0 && shape.rank < SINGA_MAX_RANK;
    for (int axis = 0; valid && axis < shape.rank; axis++)
        valid = shape.sizes[axis] > 0;
    if (!valid)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "an input shape needs positive sizes, and fewer than %d axes", SINGA_MAX_RANK);
    if (info->class_count < 0 || (info->class_count > 0 && !info->class_names))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%" PRId64 " class names are counted but not given",
                   info->class_count);
    if (info->preparation && strlen(info->preparation) > MAX_PREPARATION_BYTES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the data's preparation is over the %d bytes that a model's file can keep; "
                   "use fewer columns or categories",
                   MAX_PREPARATION_BYTES);
}

/* Now, and not when the model is saved, which would lose its training. */
static void check_length_of_names(singa_scope *scope, const json_t *class_names)
{
    char *text = failed(scope) ? NULL : write_json(class_names, 0);
    if (!text)
        out_of_memory(scope);
    else if (strlen(text) > MAX_JSON_BYTES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the class names are over the %d bytes that a model's file can keep",
                   MAX_JSON_BYTES);
    free(text);
}

singa_status singa_module_set_info(singa_scope *scope, singa_module *module,
                                   const singa_module_info *info)
{
    singa_module_info copy = SINGA_MODULE_INFO_DEFAULTS;
    if (!present(scope, module, "module") || singa_merge_options(scope, &copy, info) != SINGA_OK)
        return singa_scope_status(scope);
    check_info(scope, &copy);

    const char **names = allocate(scope, copy.class_count, sizeof *names);
    json_t *class_names = json_array();
    json_t *loss = copy.loss ? copy_text(scope, copy.loss, "loss") : NULL;
    json_t *preparation =
        copy.preparation ? copy_text(scope, copy.preparation, "preparation") : NULL;
    if (!class_names)
        out_of_memory(scope);
    for (int64_t index = 0; names && !failed(scope) && index < copy.class_count; index++) {
        json_t *name = copy_text(scope, copy.class_names[index], "class name");
        names[index] = json_string_value(name);
        if (json_array_append_new(class_names, name) != 0)
            out_of_memory(scope);
    }
    check_length_of_names(scope, class_names);
    if (failed(scope)) {
        free((void *)names);
        json_decref(class_names);
        json_decref(loss);
        json_decref(preparation);
        return singa_scope_status(scope);
    }

    module_free_info(module);
    module->class_names = class_names;
    module->loss = loss;
    module->preparation = preparation;
    module->info = copy;
    module->info.size = sizeof copy;
    module->info.class_names = names;
    module->info.loss = json_string_value(loss);
    module->info.preparation = json_string_value(preparation);
    module_update_input(module);
    return SINGA_OK;
}
