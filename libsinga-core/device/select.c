/* From a backend's name, or none, to an open device; and the list of all backends. */
#include "device/device.h"

#include <singa/extend.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the listing of a plugin that never says that it has no more. */
enum { MOST_DEVICES = 256 };

/* Where a backend is named without one. */
enum { NO_INDEX = -1 };

/* A plugin that is ready to open. */
struct candidate {
    const struct plugin *plugin;
    const struct plugin *fallback;
    singa_device_info info;
};

static bool describe(const struct plugin *plugin, int index, singa_device_info *info)
{
    PADDED(singa_device_info) answer = {0};
    answer.fields.size = sizeof answer.fields;
    bool found = plugin->device.enumerate(index, &answer.fields) == SINGA_OK;
    *info = answer.fields;
    info->name[sizeof info->name - 1] = '\0';
    return found;
}

static int count_devices(const struct plugin *plugin)
{
    singa_device_info info;
    int count = 0;
    while (count < MOST_DEVICES && describe(plugin, count, &info))
        count++;
    plugin_take_reason();
    return count;
}

/* The ranks on a host take turns at the first device and those after it that are as fast. */
static int device_of_this_rank(const struct plugin *plugin)
{
    int rank = find_neighbours().rank;
    singa_device_info first;
    singa_device_info info;
    if (rank == 0 || !describe(plugin, 0, &first))
        return 0;
    int count = 1;
    while (count < MOST_DEVICES && describe(plugin, count, &info) && info.speed == first.speed)
        count++;
    plugin_take_reason();
    return rank % count;
}

static bool load_fallback(struct failure *failure, const struct plugin_search *search,
                          struct candidate *candidate)
{
    const char *name = candidate->plugin->fallback;
    struct failure cause = {0};
    const struct plugin_file *file = plugin_search_find(&cause, search, name);
    if (!file)
        return failure_set(failure, cause.status, "it needs the %s backend: %s", name,
                           cause.message);
    if (!plugin_load(&cause, file, &candidate->fallback))
        return failure_set(failure, cause.status, "it needs the %s backend (%s): %s", name,
                           file->path, cause.message);
    if (!candidate->plugin->host_memory || !candidate->fallback->host_memory ||
        candidate->fallback->fallback)
        return failure_set(failure, SINGA_ERROR_BACKEND,
                           "it cannot fall back on %s: both must compute in host memory, and %s "
                           "must need no other backend",
                           name, name);
    return true;
}

static bool load_candidate(struct failure *failure, const struct plugin_search *search,
                           const struct plugin_file *file, struct candidate *candidate)
{
    *candidate = (struct candidate){0};
    if (file->hidden_by)
        return failure_set(failure, SINGA_ERROR_BACKEND, "it is hidden by %s", file->hidden_by);
    if (!plugin_load(failure, file, &candidate->plugin))
        return false;
    if (!describe(candidate->plugin, 0, &candidate->info))
        return failure_set(failure, SINGA_ERROR_BACKEND, "it has no device: %s",
                           plugin_take_reason());
    return !candidate->plugin->fallback || load_fallback(failure, search, candidate);
}

static struct device *open_plugin(struct failure *failure, const struct plugin *plugin, int index,
                                  const struct plugin *fallback_plugin)
{
    if (index == NO_INDEX)
        index = device_of_this_rank(plugin);
    singa_device_info info;
    if (!describe(plugin, index, &info)) {
        failure_set(failure, SINGA_ERROR_BACKEND,
                    "backend %s has no device %d: it has %d, numbered from 0", plugin->name, index,
                    count_devices(plugin));
        return NULL;
    }
    struct device *fallback = NULL;
    if (fallback_plugin) {
        fallback = open_plugin(failure, fallback_plugin, 0, NULL);
        if (!fallback)
            return NULL;
    }
    return device_open(failure, plugin, index, &info, fallback);
}

static bool parse_backend(struct failure *failure, const char *text, char name[PLUGIN_NAME_BYTES],
                          int *index)
{
    size_t length = strcspn(text, ":/");
    const char *rest = text + length;
    *index = NO_INDEX;
    if (*rest == ':') {
        size_t digits = strspn(rest + 1, "0123456789");
        if (digits >= 1 && digits <= 6) {
            *index = (int)strtol(rest + 1, NULL, 10);
            rest += 1 + digits;
        }
    }
    if (length == 0 || length >= PLUGIN_NAME_BYTES || *rest)
        return failure_set(failure, SINGA_ERROR_ARGUMENT,
                           "\"%s\" is not a backend; write NAME or NAME:INDEX, such as cpu:0",
                           text);
    memcpy(name, text, length);
    name[length] = '\0';
    return true;
}

static struct device *open_named(struct failure *failure, const struct plugin_search *search,
                                 const char *backend)
{
    char name[PLUGIN_NAME_BYTES];
    int index;
    if (!parse_backend(failure, backend, name, &index))
        return NULL;
    if (strcmp(name, NO_BACKEND) == 0)
        return open_plugin(failure, plugin_none(), index, NULL);
    const struct plugin_file *file = plugin_search_find(failure, search, name);
    if (!file)
        return NULL;
    struct candidate candidate;
    struct failure cause = {0};
    if (!load_candidate(&cause, search, file, &candidate)) {
        failure_set(failure, cause.status, "backend %s (%s) cannot be used: %s", name, file->path,
                    cause.message);
        return NULL;
    }
    return open_plugin(failure, candidate.plugin, index, candidate.fallback);
}

static struct candidate *fastest_of(struct candidate *candidates, size_t count)
{
    struct candidate *fastest = NULL;
    for (size_t index = 0; index < count; index++)
        if (candidates[index].plugin &&
            (!fastest || candidates[index].info.speed > fastest->info.speed))
            fastest = &candidates[index];
    return fastest;
}

static struct device *open_fastest(struct failure *failure, const struct plugin_search *search)
{
    struct candidate *candidates = calloc(search->file_count + 1, sizeof *candidates);
    if (!candidates) {
        failure_out_of_memory(failure);
        return NULL;
    }
    struct failure reasons = {0};
    for (size_t index = 0; index < search->file_count; index++) {
        struct failure cause = {0};
        if (!load_candidate(&cause, search, &search->files[index], &candidates[index])) {
            candidates[index].plugin = NULL;
            failure_append(&reasons, "; %s: %s", search->files[index].path, cause.message);
        }
    }

    struct device *device = NULL;
    struct candidate *candidate;
    while (!device && failure->status == SINGA_OK &&
           (candidate = fastest_of(candidates, search->file_count))) {
        struct failure cause = {0};
        device = open_plugin(&cause, candidate->plugin, NO_INDEX, candidate->fallback);
        candidate->plugin = NULL;
        /* A bad setting would fail every other backend in the same way. */
        if (cause.status == SINGA_ERROR_ARGUMENT) {
            *failure = cause;
        } else if (!device) {
            singa_log_message(SINGA_LOG_WARNING, "%s", cause.message);
            failure_append(&reasons, "; %s", cause.message);
        }
    }
    free(candidates);

    if (device) {
        singa_log_message(SINGA_LOG_INFO, "chose backend %s: %s", device->plugin->name,
                          device->info.name);
    } else if (failure->status == SINGA_OK) {
        failure_set(failure, SINGA_ERROR_BACKEND, "no usable backend in");
        for (size_t index = 0; index < search->folder_count; index++)
            failure_append(failure, "%s %s", index ? "," : "", search->folders[index]);
        failure_append(failure,
                       "%s; install a plugin, such as the package singa-plugin-cpu, or add its "
                       "folder to SINGA_PLUGIN_PATH",
                       reasons.message);
    }
    return device;
}

struct device *device_select(struct failure *failure, const char *backend)
{
    if (!backend)
        backend = getenv("SINGA_BACKEND");
    struct plugin_search search = {0};
    struct device *device = NULL;
    registry_lock();
    if (plugin_search_run(failure, &search))
        device = backend && *backend ? open_named(failure, &search, backend)
                                     : open_fastest(failure, &search);
    registry_unlock();
    plugin_search_free(&search);
    return device;
}

struct device *device_host(struct failure *failure, struct device *device)
{
    if (!device->host) {
        registry_lock();
        if (!device->host)
            device->host = device_select(failure, HOST_BACKEND);
        registry_unlock();
    }
    return device->host;
}

static singa_status visit_file(const struct plugin_search *search, const struct plugin_file *file,
                               singa_backend_visitor visit, void *user)
{
    singa_device_info *devices = calloc(MOST_DEVICES, sizeof *devices);
    if (!devices)
        return SINGA_ERROR_MEMORY;
    const char *names[MOST_DEVICES];
    struct failure cause = {0};
    singa_backend_info info = {
        .name = file->name, .path = file->path, .reason = cause.message, .devices = names};

    struct candidate candidate;
    registry_lock();
    info.available = load_candidate(&cause, search, file, &candidate);
    if (info.available)
        info.device_count = count_devices(candidate.plugin);
    for (int index = 0; index < info.device_count; index++) {
        describe(candidate.plugin, index, &devices[index]);
        names[index] = devices[index].name;
    }
    registry_unlock();

    if (candidate.plugin) {
        info.abi_major = (int)candidate.plugin->abi_major;
        info.abi_minor = (int)candidate.plugin->abi_minor;
    }
    visit(user, &info);
    free(devices);
    return SINGA_OK;
}

singa_status singa_list_backends(singa_backend_visitor visit, void *user)
{
    if (!visit)
        return SINGA_ERROR_ARGUMENT;
    struct failure failure = {0};
    struct plugin_search search = {0};
    plugin_search_run(&failure, &search);
    singa_status status = failure.status;
    for (size_t index = 0; index < search.file_count && status == SINGA_OK; index++)
        status = visit_file(&search, &search.files[index], visit, user);
    plugin_search_free(&search);
    return status;
}
