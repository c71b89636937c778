/* Loading an archive's tensors into a module, or saying how they differ from it. */
#include "weights.h"
#include "support.h"
#include "tree.h"

#include <singa/autograd.h>
#include <stdlib.h>
#include <string.h>

/* Any float may stand for another, so that half-precision files load. */
static bool has_usable_type(const singa_entry *entry, const struct slot *slot)
{
    return entry->loadable &&
           singa_dtype_is_float(entry->dtype) == singa_dtype_is_float(slot->dtype);
}

static bool supplies(const singa_archive *archive, const struct member *member)
{
    const singa_entry *entry = singa_archive_find(archive, member->name);
    return member->slot->role != SINGA_CONSTANT && entry && has_usable_type(entry, member->slot) &&
           same_shape(entry->shape, member->slot->shape);
}

/* The last layer that takes a number of outputs, or NULL. */
static const singa_module *find_head(const singa_module *module)
{
    if (module->type.output_key)
        return module;
    const singa_module *head = NULL;
    for (size_t index = module->child_count; !head && index-- > 0;)
        head = find_head(module->children[index]);
    return head;
}

static bool is_part_of(const singa_module *layer, const struct member *member)
{
    for (size_t index = 0; layer && index < layer->member_count; index++)
        if (layer->members[index].slot == member->slot)
            return true;
    return false;
}

static void list_difference(struct list *list, const singa_archive *archive,
                            const struct member *member)
{
    const singa_entry *entry = singa_archive_find(archive, member->name);
    if (!entry)
        list_add(list, "%s is not in the file", member->name);
    else if (!has_usable_type(entry, member->slot))
        list_add(list, "%s is %s in the file but %s in the model", member->name, entry->stored_type,
                 singa_dtype_name(member->slot->dtype));
    else
        list_add(list, "%s is %s in the file but %s in the model", member->name,
                 singa_format_shape(entry->shape).text,
                 singa_format_shape(member->slot->shape).text);
}

/* Lists the differences, and returns how many tensors the archive supplies. Those of the layer
 * `spared`, unless that is NULL, need not match. */
static size_t compare(singa_scope *scope, const singa_module *module, const singa_archive *archive,
                      const singa_module *spared, struct list *differences)
{
    json_t *wanted = json_object(); /* as a set of names */
    size_t supplied = 0;
    for (size_t index = 0; index < module->member_count; index++) {
        const struct member *member = &module->members[index];
        if (member->slot->role == SINGA_CONSTANT)
            continue;
        if (json_object_set_new_nocheck(wanted, member->name, json_null()) != 0)
            out_of_memory(scope);
        if (is_part_of(spared, member))
            continue;
        if (supplies(archive, member))
            supplied++;
        else
            list_difference(differences, archive, member);
    }
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++)
        if (!json_object_get(wanted, entry->name) &&
            strncmp(entry->name, CHECKPOINT_PREFIX, strlen(CHECKPOINT_PREFIX)) != 0)
            list_add(differences, "%s is not in the model", entry->name);
    json_decref(wanted);
    return supplied;
}

static void overwrite(singa_scope *scope, const struct member *member, singa_tensor *values)
{
    bool enabled = singa_set_grad_enabled(scope, false);
    singa_assign(scope, member->slot->tensor, values);
    singa_set_grad_enabled(scope, enabled);
}

void weights_check(singa_scope *scope, const singa_module *module, const singa_archive *archive,
                   const char *path)
{
    struct list differences = {0};
    compare(scope, module, archive, NULL, &differences);
    if (differences.length)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: the tensors do not match the architecture: %s",
                   path, list_text(&differences));
}

singa_status weights_realize(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path)
{
    weights_check(scope, module, archive, path);
    module_realize(scope, module, true);
    for (size_t index = 0; index < module->member_count && !failed(scope); index++) {
        const struct member *member = &module->members[index];
        singa_mark mark = singa_scope_mark(scope);
        if (supplies(archive, member))
            overwrite(scope, member, singa_archive_load(scope, archive, member->name));
        singa_scope_unwind(scope, mark, NULL);
    }
    return singa_scope_status(scope);
}

void weights_refresh(singa_scope *scope, singa_module *module)
{
    if (module->imported.model) {
        module->imported.refresh(scope, module->imported.model);
        module->imported.refreshes++;
    }
    for (size_t index = 0; index < module->child_count; index++)
        weights_refresh(scope, module->children[index]);
}

uint64_t weights_refreshes(const singa_module *module)
{
    uint64_t count = module->imported.refreshes;
    for (size_t index = 0; index < module->child_count; index++)
        count += weights_refreshes(module->children[index]);
    return count;
}

/* Reads everything before it writes anything, so that a damaged file changes nothing. */
static void replace_supplied(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const singa_module *spared)
{
    singa_tensor **loaded = allocate(scope, module->member_count, sizeof *loaded);
    if (!loaded)
        return;
    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; index < module->member_count; index++)
        if (supplies(archive, &module->members[index]) &&
            !is_part_of(spared, &module->members[index]))
            loaded[index] = singa_archive_load(scope, archive, module->members[index].name);
    for (size_t index = 0; index < module->member_count; index++)
        if (loaded[index])
            overwrite(scope, &module->members[index], loaded[index]);
    singa_scope_unwind(scope, mark, NULL);
    free(loaded);
    weights_refresh(scope, module);
}

singa_status weights_replace(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path, const singa_load_options *options)
{
    if (!model_version_is_known(scope, singa_archive_metadata(archive, MODEL_VERSION_KEY)))
        return singa_fail_context(scope, "%s", path);
    const singa_module *head = find_head(module);
    const singa_module *spared = options->new_head ? head : NULL;
    if (options->new_head && !head)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model has no linear or convolutional layer to be its new head");
    struct list differences = {0};
    struct list besides_head = {0};
    size_t supplied = compare(scope, module, archive, spared, &differences);
    compare(scope, module, archive, head, &besides_head);
    if (differences.length && supplied == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: no tensor fits the model: %s", path,
                   list_text(&differences));
    else if (differences.length && !options->partial)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: the weights do not fit the model: %s; %s",
                   path, list_text(&differences),
                   besides_head.length
                       ? "partial loading takes the rest"
                       : "a new head (--new-head), or partial loading, takes the rest");
    replace_supplied(scope, module, archive, spared);
    if (differences.length && !failed(scope))
        singa_log_message(SINGA_LOG_WARNING, "%s: loaded in part: %s", path,
                          list_text(&differences));
    return singa_scope_status(scope);
}

singa_status singa_load_weights(singa_scope *scope, const char *path, singa_module *module,
                                const singa_load_options *options)
{
    singa_load_options merged = SINGA_LOAD_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    singa_archive *archive =
        present(scope, module, "module") ? singa_archive_open(scope, path) : NULL;
    if (archive)
        weights_replace(scope, module, archive, path, &merged);
    singa_archive_close(archive);
    return singa_scope_status(scope);
}
