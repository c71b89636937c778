/* singa devices: every plugin found, and its devices or why it is unusable. */
#include "command.h"

#include <stdlib.h>

static void add_backend(void *list, const singa_backend_info *info)
{
    json_t *devices = json_array();
    for (int index = 0; index < info->device_count; index++)
        json_push(devices, json_text(info->devices[index]));
    char *abi = info->abi_major ? text_format("%d.%d", info->abi_major, info->abi_minor) : NULL;
    json_t *item = json_object();
    json_put(item, "backend", json_text(info->name));
    json_put(item, "path", json_text(info->path));
    json_put(item, "abi", json_text(abi));
    json_put(item, "available", json_boolean(info->available));
    json_put(item, "reason", json_text(info->reason));
    json_put(item, "devices", devices);
    json_push(list, item);
    free(abi);
}

static void print_backend(void *count, const singa_backend_info *info)
{
    if ((*(size_t *)count)++ > 0)
        print_result("%s", "");
    print_result("%s%s", info->name, info->available ? "" : " (unavailable)");
    print_result("  plugin    %s", info->path);
    if (info->abi_major)
        print_result("  ABI       %d.%d", info->abi_major, info->abi_minor);
    if (!info->available)
        print_result("  reason    %s", info->reason);
    for (int index = 0; index < info->device_count; index++)
        print_result("  device %-2d %s", index, info->devices[index]);
}

static int run(const invocation *call)
{
    size_t count = 0;
    json_t *list = call->common[COMMON_JSON].given ? must(json_array()) : NULL;
    singa_status status =
        list ? singa_list_backends(add_backend, list) : singa_list_backends(print_backend, &count);
    must(status == SINGA_OK ? &count : NULL);
    if (count + json_array_size(list) == 0)
        print_note("singa: warning: no plugin was found; SINGA_PLUGIN_PATH can name their folder");
    if (list)
        print_json(list);
    return EXIT_SUCCESS;
}

const command devices_command = {
    .name = "devices",
    .summary = "List the backends and their devices.",
    .details = "Every plugin on the search path is loaded, and one that is unusable says why.\n"
               "SINGA_PLUGIN_PATH adds folders to that path.",
    .example = "singa devices --json",
    .run = run,
};
