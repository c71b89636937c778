/* Loads a plugin file once, and applies the version rules to what it offers. */
#include "device/plugin.h"

#include <singa/extend.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct plugin *loaded_plugins;

static _Thread_local char slot_reason[1024];
static _Thread_local bool slot_gave_reason;

singa_status plugin_give_reason(singa_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(slot_reason, sizeof slot_reason, format, arguments);
    va_end(arguments);
    slot_gave_reason = true;
    return status;
}

const char *plugin_take_reason(void)
{
    bool given = slot_gave_reason;
    slot_gave_reason = false;
    return given ? slot_reason : "no reason given";
}

static const PADDED(singa_host) host = {
    .fields.size = sizeof host.fields,
    .fields.abi_major = SINGA_ABI_MAJOR,
    .fields.abi_minor = SINGA_ABI_MINOR,
    .fields.log = singa_log_message,
    .fields.fail = plugin_give_reason,
};

/* Copies a struct that starts with its size into a zeroed one of this version. */
static void widen(void *ours, size_t our_size, const void *theirs)
{
    if (theirs) {
        size_t their_size = *(const size_t *)theirs;
        memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    }
}

/* These three return what the tables lack, or NULL. */
static const char *adopt_collectives(struct plugin *plugin, const singa_plugin *offer)
{
    singa_queues_extension *queues = &plugin->queues;
    singa_collectives_extension *collectives = &plugin->collectives;
    widen(queues, sizeof *queues, offer->extension(SINGA_QUEUES_EXTENSION));
    widen(collectives, sizeof *collectives, offer->extension(SINGA_COLLECTIVES_EXTENSION));
    if (queues->size &&
        !(queues->create && queues->destroy && queues->create_event && queues->destroy_event &&
          queues->record && queues->await && queues->query))
        return "a slot of " SINGA_QUEUES_EXTENSION;
    if (collectives->size && !(collectives->probe && collectives->invite && collectives->join &&
                               collectives->poll && collectives->run && collectives->leave))
        return "a slot of " SINGA_COLLECTIVES_EXTENSION;
    if (collectives->size && !queues->size)
        return SINGA_QUEUES_EXTENSION ", which " SINGA_COLLECTIVES_EXTENSION " needs";
    return NULL;
}

static const char *adopt_extensions(struct plugin *plugin, const singa_plugin *offer)
{
    if (!offer->extension)
        return NULL;
    widen(&plugin->packing, sizeof plugin->packing, offer->extension(SINGA_PACKING_EXTENSION));
    widen(&plugin->timer, sizeof plugin->timer, offer->extension(SINGA_TIMER_EXTENSION));
    widen(&plugin->capture, sizeof plugin->capture, offer->extension(SINGA_CAPTURE_EXTENSION));

    const singa_capture_extension *capture = &plugin->capture;
    if (plugin->packing.size && !plugin->packing.pack)
        return "the slot of " SINGA_PACKING_EXTENSION;
    if (plugin->timer.size && !(plugin->timer.start && plugin->timer.stop))
        return "a slot of " SINGA_TIMER_EXTENSION;
    if (capture->size && !(capture->begin && capture->end && capture->launch && capture->release))
        return "a slot of " SINGA_CAPTURE_EXTENSION;
    return adopt_collectives(plugin, offer);
}

static const char *adopt_tables(struct plugin *plugin, const singa_plugin *offer)
{
    plugin->name = offer->name;
    plugin->fallback = offer->fallback;
    widen(&plugin->device, sizeof plugin->device, offer->device);
    widen(&plugin->math, sizeof plugin->math, offer->math);

    const singa_device_vtable *device = &plugin->device;
    const singa_math_vtable *math = &plugin->math;
    int memory_slots =
        !!device->alloc + !!device->free + !!device->upload + !!device->download + !!device->sync;
    if (!plugin->name)
        return "a name";
    if (!device->enumerate || !device->open || !device->close)
        return "enumerate, open or close";
    if (memory_slots != 0 && memory_slots != 5)
        return "some of alloc, free, upload, download and sync";
    if (!math->prepare || !math->run || !math->release || (math->op_count && !math->ops))
        return "ops, prepare, run or release";

    plugin->host_memory = memory_slots == 0;
    if (plugin->host_memory)
        host_memory_inherit(&plugin->device);
    for (size_t index = 0; index < math->op_count; index++)
        if ((size_t)math->ops[index].op < OP_LIMIT)
            plugin->known_ops[math->ops[index].op] = &math->ops[index];
    return adopt_extensions(plugin, offer);
}

static void examine(struct plugin *plugin, const singa_plugin *theirs)
{
    if (!theirs) {
        snprintf(plugin->refusal, sizeof plugin->refusal, "it refused to start: %.200s",
                 plugin_take_reason());
        return;
    }
    plugin->abi_major = theirs->abi_major;
    plugin->abi_minor = theirs->abi_minor;
    if (plugin->abi_major != SINGA_ABI_MAJOR) {
        snprintf(plugin->refusal, sizeof plugin->refusal,
                 "it was built for ABI %u.%u, but this core has ABI %d.%d and needs the same major "
                 "version; rebuild it",
                 plugin->abi_major, plugin->abi_minor, SINGA_ABI_MAJOR, SINGA_ABI_MINOR);
        return;
    }
    singa_plugin offer = {0};
    widen(&offer, sizeof offer, theirs);
    const char *missing = adopt_tables(plugin, &offer);
    if (missing)
        snprintf(plugin->refusal, sizeof plugin->refusal, "its tables lack %s", missing);
}

static struct plugin *load_once(struct failure *failure, const struct plugin_file *file)
{
    if (!elf_check(failure, file->path))
        return NULL;
    /* Binding now turns a missing symbol into a message, instead of a death at the first call. */
    void *library = dlopen(file->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        failure_set(failure, SINGA_ERROR_BACKEND, "%s", dlerror());
        return NULL;
    }
    /* dlopen gives one handle for a file reached by two paths, and for a path whose file has been
     * replaced since it was loaded. */
    for (struct plugin *loaded = loaded_plugins; loaded; loaded = loaded->next)
        if (loaded->library == library)
            return loaded;

    const singa_plugin *(*entry)(const singa_host *);
    *(void **)&entry = dlsym(library, "singa_plugin_entry");
    struct plugin *plugin = entry ? calloc(1, sizeof *plugin) : NULL;
    if (!plugin) {
        if (entry)
            failure_out_of_memory(failure);
        else
            failure_set(failure, SINGA_ERROR_BACKEND, "it does not export singa_plugin_entry");
        dlclose(library);
        return NULL;
    }
    examine(plugin, entry(&host.fields));
    plugin->library = library;
    plugin->next = loaded_plugins;
    loaded_plugins = plugin;
    return plugin;
}

bool plugin_load(struct failure *failure, const struct plugin_file *file,
                 const struct plugin **plugin)
{
    const struct plugin *found = load_once(failure, file);
    *plugin = found;
    if (!found)
        return false;
    if (found->refusal[0])
        return failure_set(failure, SINGA_ERROR_BACKEND, "%s", found->refusal);
    if (strcmp(found->name, file->name) != 0)
        return failure_set(failure, SINGA_ERROR_BACKEND,
                           "it calls itself \"%s\", so its file must be named singa-%s.so",
                           found->name, found->name);
    return true;
}
