/* The list of open devices, and one thin wrapper for each slot of the Device vtable. */
#include "device/device.h"
#include "dispatch/kernel.h"

#include <stdlib.h>
#include <string.h>

/* Recursive, since closing a device releases its fallback. */
static pthread_mutex_t registry = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct device *open_devices;

void registry_lock(void)
{
    pthread_mutex_lock(&registry);
}

void registry_unlock(void)
{
    pthread_mutex_unlock(&registry);
}

bool device_check(struct failure *failure, const struct plugin *plugin, const char *action,
                  singa_status status)
{
    if (status == SINGA_OK)
        return true;
    return failure_set(failure, status == SINGA_ERROR_MEMORY ? status : SINGA_ERROR_BACKEND,
                       "backend %s: %s failed: %s", plugin->name, action, plugin_take_reason());
}

static bool read_fallback_policy(struct failure *failure, enum fallback_policy *policy)
{
    static const char *const names[] = {
        [FALLBACK_WARN] = "warn", [FALLBACK_ERROR] = "error", [FALLBACK_ALLOW] = "allow"};
    const char *text = getenv("SINGA_FALLBACK");
    if (!text || !*text)
        text = names[FALLBACK_WARN];
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcmp(text, names[index]) == 0) {
            *policy = (enum fallback_policy)index;
            return true;
        }
    }
    return failure_set(failure, SINGA_ERROR_ARGUMENT,
                       "SINGA_FALLBACK is \"%s\"; use warn, error or allow", text);
}

static bool start(struct failure *failure, struct device *device)
{
    device->threads = choose_thread_count(failure);
    if (!device->threads || !read_fallback_policy(failure, &device->fallback_policy))
        return false;
    PADDED(singa_open_options) options = {0};
    options.fields = (singa_open_options){
        .size = sizeof options.fields, .index = device->index, .threads = device->threads};
    return device_check(failure, device->plugin, "opening the device",
                        device->plugin->device.open(&options.fields, &device->handle));
}

struct device *device_open(struct failure *failure, const struct plugin *plugin, int index,
                           const singa_device_info *info, struct device *fallback)
{
    for (struct device *device = open_devices; device; device = device->next) {
        if (device->plugin == plugin && device->index == index) {
            device_release(fallback);
            return device_retain(device);
        }
    }

    struct device *device = calloc(1, sizeof *device);
    if (!device) {
        failure_out_of_memory(failure);
        goto release_fallback;
    }
    device->plugin = plugin;
    device->index = index;
    device->info = *info;
    if (!start(failure, device))
        goto free_device;

    device->references = 1;
    device->fallback = fallback;
    pthread_mutex_init(&device->packing_lock, NULL);
    pthread_mutex_init(&device->lock, NULL);
    device->next = open_devices;
    open_devices = device;
    return device;

free_device:
    free(device);
release_fallback:
    device_release(fallback);
    return NULL;
}

static void close_device(struct device *device)
{
    struct device **link = &open_devices;
    while (*link != device)
        link = &(*link)->next;
    *link = device->next;

    kernel_cache_clear(device);
    allocator_trim(device);
    device->plugin->device.close(device->handle);
    device_release(device->host);
    device_release(device->fallback);
    pthread_mutex_destroy(&device->lock);
    pthread_mutex_destroy(&device->packing_lock);
    free(device);
}

struct device *device_retain(struct device *device)
{
    atomic_fetch_add(&device->references, 1);
    return device;
}

void device_release(struct device *device)
{
    if (!device)
        return;
    /* Only the last reference needs the lock, so that nobody finds a device as it closes. */
    long references = atomic_load(&device->references);
    while (references > 1)
        if (atomic_compare_exchange_weak(&device->references, &references, references - 1))
            return;
    registry_lock();
    if (atomic_fetch_sub(&device->references, 1) == 1)
        close_device(device);
    registry_unlock();
}

bool device_upload(struct failure *failure, struct device *device, singa_buffer destination,
                   const void *source, size_t bytes)
{
    const struct plugin *plugin = device->plugin;
    return bytes == 0 ||
           device_check(failure, plugin, "upload",
                        plugin->device.upload(device->handle, NULL, destination, source, bytes));
}

bool device_download(struct failure *failure, struct device *device, void *destination,
                     singa_buffer source, size_t bytes)
{
    const struct plugin *plugin = device->plugin;
    return bytes == 0 ||
           device_check(failure, plugin, "download",
                        plugin->device.download(device->handle, NULL, destination, source, bytes));
}

bool device_sync(struct failure *failure, struct device *device)
{
    const struct plugin *plugin = device->plugin;
    return device_check(failure, plugin, "sync", plugin->device.sync(device->handle, NULL));
}
