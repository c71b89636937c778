/* Running a module, and looking into its tree. */
#include "support.h"
#include "tree.h"

#include <singa/autograd.h>
#include <string.h>

singa_tensor *singa_forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                            singa_mode mode)
{
    if (!present(scope, module, "module") || !present(scope, x, "input"))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = module->type.forward(scope, module, x, mode);
    if (!present(scope, y, "output") && module->parent)
        singa_fail_context(scope, "layer %s (%s)", module->name, module->type.name);
    return singa_scope_unwind(scope, mark, y);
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

singa_member singa_module_at(const singa_module *module, size_t index)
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

int64_t singa_module_parameters(const singa_module *module)
{
    int64_t count = 0;
    for (size_t index = 0; module && index < module->member_count; index++)
        if (module->members[index].slot->role == SINGA_PARAMETER)
            count += singa_tensor_count(module->members[index].slot->tensor);
    return count;
}
