/* Running a module, and looking into its tree. */
#include "support.h"
#include "tree.h"

#include <fnmatch.h>
#include <singa/autograd.h>
#include <string.h>

static char *write_path(char *end, const singa_module *module)
{
    if (!module->parent)
        return end;
    if (module->parent->parent)
        end = stpcpy(write_path(end, module->parent), ".");
    return stpcpy(end, module->name);
}

struct layer_path module_path(const singa_module *module)
{
    struct layer_path path = {0};
    write_path(path.text, module);
    return path;
}

void module_blame(singa_scope *scope, const singa_module *module)
{
    static const char word[] = "layer ";
    if (failed(scope) && module->parent &&
        strncmp(singa_scope_error(scope), word, strlen(word)) != 0)
        singa_fail_context(scope, "%s%.*s (%s)", word, MAX_PATH, module_path(module).text,
                           module->type.name);
}

singa_tensor *module_run(singa_scope *scope, const singa_module *module,
                         singa_tensor *const *inputs, size_t count, singa_mode mode)
{
    if (!present(scope, module, "module") || !present(scope, inputs[0], "input"))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = count == 1 ? module->type.forward(scope, module, inputs[0], mode)
                                 : module->type.join(scope, module, inputs, count, mode);
    if (!present(scope, y, "output"))
        module_blame(scope, module);
    return singa_scope_unwind(scope, mark, y);
}

singa_tensor *singa_forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                            singa_mode mode)
{
    return module_run(scope, module, &x, 1, mode);
}

singa_tensor *singa_predict(singa_scope *scope, const singa_module *module, singa_tensor *x)
{
    bool enabled = singa_set_grad_enabled(scope, false);
    singa_tensor *y = singa_forward(scope, module, x, SINGA_EVALUATION);
    singa_set_grad_enabled(scope, enabled);
    return y;
}

const void *singa_module_settings(const singa_module *module)
{
    return module ? module->settings : NULL;
}

singa_member singa_module_member(const singa_module *module, size_t index)
{
    if (!module || index >= module->member_count)
        return (singa_member){0};
    const struct member *member = &module->members[index];
    return (singa_member){member->name, member->slot->tensor, member->slot->role};
}

singa_tensor *singa_module_tensor(const singa_module *module, const char *name)
{
    for (size_t index = 0; module && name && index < module->member_count; index++)
        if (strcmp(module->members[index].name, name) == 0)
            return module->members[index].slot->tensor;
    return NULL;
}

singa_module *singa_module_child(const singa_module *module, size_t index)
{
    return module && index < module->child_count ? module->children[index] : NULL;
}

const char *singa_module_name(const singa_module *module)
{
    return module ? module->name : "";
}

int64_t singa_module_parameter_count(const singa_module *module)
{
    int64_t count = 0;
    for (size_t index = 0; module && index < module->member_count; index++)
        if (module->members[index].slot->role == SINGA_PARAMETER)
            count += singa_tensor_count(module->members[index].slot->tensor);
    return count;
}

bool is_matching_parameter(const struct member *member, const char *pattern)
{
    return member->slot->role == SINGA_PARAMETER && fnmatch(pattern, member->name, 0) == 0;
}

void check_pattern(singa_scope *scope, const singa_module *module, const char *pattern)
{
    struct list names = {0};
    for (size_t index = 0; index < module->member_count; index++) {
        if (is_matching_parameter(&module->members[index], pattern))
            return;
        if (module->members[index].slot->role == SINGA_PARAMETER)
            list_add(&names, "%s", module->members[index].name);
    }
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "no parameter matches \"%.*s\"; there are %s", MAX_PATH,
               pattern, names.length ? list_text(&names) : "none");
}

singa_status singa_module_freeze(singa_scope *scope, singa_module *module, const char *pattern,
                                 bool frozen)
{
    if (!present(scope, module, "module") || !present(scope, pattern, "pattern"))
        return singa_scope_status(scope);
    check_pattern(scope, module, pattern);
    for (size_t index = 0; index < module->member_count; index++)
        if (is_matching_parameter(&module->members[index], pattern))
            singa_set_requires_grad(scope, module->members[index].slot->tensor, !frozen);
    return singa_scope_status(scope);
}
