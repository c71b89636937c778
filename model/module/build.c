/* Making and destroying modules. A module is first declared, and only then given its tensors. */
#include "support.h"
#include "tree.h"

#include <inttypes.h>
#include <singa/autograd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void destroy(singa_module *module)
{
    for (size_t index = 0; index < module->child_count; index++)
        destroy(module->children[index]);
    for (size_t index = 0; index < module->own_count; index++) {
        singa_release(module->members[index].slot->tensor);
        free(module->members[index].slot);
    }
    if (module->imported.model)
        module->imported.destroy(module->imported.model);
    settings_free(&module->type, module->settings);
    module_free_info(module);
    json_decref(module->from);
    json_decref(module->init);
    free(module->sources);
    free(module->children);
    free(module->members);
    free(module);
}

void singa_module_destroy(singa_module *module)
{
    if (module && !module->parent)
        destroy(module);
}

singa_module *module_finish(singa_scope *scope, singa_module *module)
{
    if (!failed(scope))
        return module;
    singa_module_destroy(module);
    return NULL;
}

/* ---- Names ---- */

static bool check_name(singa_scope *scope, const char *name, bool dotted)
{
    static const char allowed[] =
        ".abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!present(scope, name, "name"))
        return false;
    size_t length = strspn(name, dotted ? allowed : allowed + 1);
    if (length == 0 || length > MAX_NAME || name[length])
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the name \"%.*s\" must be 1 to %d letters, digits, '_' or '-'", MAX_NAME, name,
                   MAX_NAME);
    return !failed(scope);
}

singa_module *singa_named(singa_scope *scope, const char *name, singa_module *module)
{
    if (!present(scope, module, "module") || !check_name(scope, name, false))
        return module_finish(scope, module);
    if (module->parent) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a child cannot be renamed to \"%s\"", name);
        return NULL;
    }
    stpcpy(module->name, name);
    module->named = true;
    return module;
}

static void name_children(singa_scope *scope, singa_module *module)
{
    size_t number = 0;
    for (size_t index = 0; index < module->child_count && !failed(scope); index++) {
        singa_module *child = module->children[index];
        if (!child->named)
            snprintf(child->name, sizeof child->name, "%zu", number++);
        for (size_t earlier = 0; earlier < index; earlier++)
            if (strcmp(module->children[earlier]->name, child->name) == 0)
                singa_fail(scope, SINGA_ERROR_ARGUMENT, "two layers have the name \"%s\"",
                           child->name);
        if (child->from && module->type.forward != graph_type.forward)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "its layer \"%s\" has \"from\", which only a graph's layers take",
                       child->name);
    }
}

/* ---- Members ---- */

static bool reserve_members(singa_scope *scope, singa_module *module, size_t more)
{
    if (more == 0)
        return true;
    struct member *members =
        reallocarray(module->members, module->member_count + more, sizeof *members);
    if (!members) {
        out_of_memory(scope);
        return false;
    }
    module->members = members;
    return true;
}

/* The number of values, or more than the limit for a shape that no tensor can have. */
static int64_t count_values(singa_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] < 0 || __builtin_mul_overflow(count, shape.sizes[axis], &count))
            return INT64_MAX;
    return count;
}

static void check_declaration(singa_scope *scope, const singa_module *module, const char *name,
                              singa_shape shape)
{
    if (!module->declaring)
        singa_fail(scope, SINGA_ERROR_STATE, "\"%s\" is declared outside its type's declare", name);
    else if (shape.rank < 0 || shape.rank > SINGA_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" cannot have %d axes", name, shape.rank);
    else if (count_values(shape) > MAX_VALUES - module->value_count)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"%s\" cannot have the shape %s: a model holds at most %" PRId64 " values",
                   name, singa_format_shape(shape).text, MAX_VALUES);
    for (size_t index = 0; index < module->own_count; index++)
        if (strcmp(module->members[index].name, name) == 0)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" is declared twice", name);
}

static struct slot *add_slot(singa_scope *scope, singa_module *module, const char *name,
                             singa_role role, singa_dtype dtype, singa_shape shape)
{
    size_t length = strlen(name);
    size_t room = length > MAX_PATH ? length : MAX_PATH;
    struct slot *slot = allocate(scope, 1, sizeof *slot + room + 1);
    if (!slot || !reserve_members(scope, module, 1)) {
        free(slot);
        return NULL;
    }
    *slot = (struct slot){.role = role, .dtype = dtype, .shape = shape};
    char *stored_name = memcpy(slot->path + room - length, name, length + 1);
    module->members[module->member_count++] = (struct member){stored_name, slot};
    module->own_count++;
    module->value_count += count_values(shape);
    return slot;
}

singa_status singa_module_declare(singa_scope *scope, singa_module *module, const char *name,
                                  singa_role role, singa_dtype dtype, singa_shape shape)
{
    if (!present(scope, module, "module") || !check_name(scope, name, true))
        return singa_scope_status(scope);
    check_declaration(scope, module, name, shape);
    add_slot(scope, module, name, role, dtype, shape);
    return singa_scope_status(scope);
}

void module_adopt_tensor(singa_scope *scope, singa_module *module, const char *name,
                         singa_role role, singa_tensor *tensor)
{
    struct slot *slot =
        add_slot(scope, module, name, role, singa_tensor_dtype(tensor), singa_tensor_shape(tensor));
    if (slot)
        slot->tensor = singa_retain(tensor);
    if (role == SINGA_PARAMETER)
        singa_set_requires_grad(scope, tensor, true);
}

static void list_members_of(singa_scope *scope, singa_module *module, const singa_module *child)
{
    if (failed(scope) || !reserve_members(scope, module, child->member_count))
        return;
    size_t length = strlen(child->name);
    for (size_t index = 0; index < child->member_count; index++) {
        struct member member = child->members[index];
        if (strlen(member.name) + 1 + length > MAX_PATH) {
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the name \"%s.%s\" is over %d bytes long",
                       child->name, member.name, MAX_PATH);
            return;
        }
        member.name -= length + 1;
        memcpy(member.name, child->name, length);
        member.name[length] = '.';
        module->members[module->member_count++] = member;
    }
}

/* ---- Children ---- */

/* Destroys the children that nobody owns. One may be listed twice, so they are chained together
 * through their parent fields before any is freed. */
static void discard(singa_module *const *children, size_t count)
{
    static const singa_module end;
    const singa_module *chain = &end;
    for (size_t index = 0; children && index < count; index++) {
        if (children[index] && !children[index]->parent) {
            children[index]->parent = chain;
            chain = children[index];
        }
    }
    while (chain != &end) {
        singa_module *child = (singa_module *)chain;
        chain = child->parent;
        destroy(child);
    }
}

static void adopt(singa_scope *scope, singa_module *module, singa_module *child)
{
    if (!child || child->parent) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "child %zu %s", module->child_count,
                   child ? "already belongs to a module" : "is NULL");
        return;
    }
    child->parent = module;
    module->children[module->child_count++] = child;
    if (child->depth >= module->depth)
        module->depth = child->depth + 1;
    module->layer_count += child->layer_count;
    module->value_count += child->value_count;
    if (module->depth > MAX_DEPTH || module->layer_count > MAX_LAYERS ||
        module->value_count > MAX_VALUES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "a model nests at most %d deep, and holds at most %d layers and %" PRId64
                   " values",
                   MAX_DEPTH, MAX_LAYERS, MAX_VALUES);
}

/* ---- Declaring ---- */

static void declare(singa_scope *scope, singa_module *module, const void *settings)
{
    const singa_layer_type *type = &module->type;
    if (module->child_count < type->least_children || module->child_count > type->most_children) {
        bool few = module->child_count < type->least_children;
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it takes at %s %zu \"layers\", not %zu",
                   few ? "least" : "most", few ? type->least_children : type->most_children,
                   module->child_count);
    }
    name_children(scope, module);
    module->settings = settings_copy(scope, type, settings);
    if (!failed(scope) && type->declare) {
        module->declaring = true;
        type->declare(scope, module);
        module->declaring = false;
    }
    for (size_t index = 0; index < module->child_count; index++)
        list_members_of(scope, module, module->children[index]);
    module_update_input(module);
}

static singa_module *empty_module(singa_scope *scope, const singa_layer_type *given,
                                  size_t child_count)
{
    singa_layer_type type = {.size = sizeof type};
    singa_merge_options(scope, &type, given);
    if (!type.name || !type.forward)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a layer type needs a name and a forward function");
    singa_module *module = allocate(scope, 1, sizeof *module);
    if (!module)
        return NULL;
    module->type = type;
    module->depth = 1;
    module->layer_count = 1;
    module->info = SINGA_MODULE_INFO_DEFAULTS;
    module->children = allocate(scope, child_count, sizeof *module->children);
    return module_finish(scope, module);
}

singa_module *module_declare(singa_scope *scope, const singa_layer_type *type, const void *settings,
                             singa_module *const *children, size_t child_count)
{
    if (child_count > 0 && !present(scope, children, "array of children")) {
        discard(children, child_count);
        return NULL;
    }
    singa_module *module = empty_module(scope, type, child_count);
    for (size_t index = 0; module && index < child_count && !failed(scope); index++)
        adopt(scope, module, children[index]);
    discard(children, child_count);
    if (!module)
        return NULL;
    if (!failed(scope))
        declare(scope, module, settings);
    singa_fail_context(scope, "%s", module->type.name);
    return module_finish(scope, module);
}

/* ---- Realizing ---- */

static void realize_own(singa_scope *scope, singa_module *module, bool loading)
{
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "a module cannot be made while recording");
    singa_mark mark = singa_scope_mark(scope);
    bool needs_values = !loading;
    for (size_t index = 0; index < module->own_count; index++) {
        struct slot *slot = module->members[index].slot;
        slot->tensor = singa_retain(singa_zeros(scope, slot->dtype, slot->shape));
        needs_values |= slot->role == SINGA_CONSTANT;
    }
    if (!failed(scope) && needs_values && module->type.initialize) {
        bool enabled = singa_set_grad_enabled(scope, false);
        module->type.initialize(scope, module);
        singa_set_grad_enabled(scope, enabled);
    }
    for (size_t index = 0; index < module->own_count; index++)
        if (module->members[index].slot->role == SINGA_PARAMETER)
            singa_set_requires_grad(scope, module->members[index].slot->tensor, true);
    singa_scope_unwind(scope, mark, NULL);
    singa_fail_context(scope, "%s", module->type.name);
}

singa_status module_realize(singa_scope *scope, singa_module *module, bool loading)
{
    for (size_t index = 0; !failed(scope) && index < module->child_count; index++)
        module_realize(scope, module->children[index], loading);
    if (!failed(scope))
        realize_own(scope, module, loading);
    return singa_scope_status(scope);
}

void module_sketch(singa_scope *scope, singa_module *module)
{
    for (size_t index = 0; module && index < module->member_count; index++) {
        struct slot *slot = module->members[index].slot;
        slot->tensor = singa_retain(singa_empty(scope, slot->dtype, slot->shape));
    }
}

singa_module *singa_module_create(singa_scope *scope, const singa_layer_type *type,
                                  const void *settings, singa_module *const *children,
                                  size_t child_count)
{
    singa_module *module = module_declare(scope, type, settings, children, child_count);
    if (module)
        realize_own(scope, module, false);
    return module_finish(scope, module);
}
