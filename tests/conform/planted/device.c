/* The entry point, and the Device vtable with its flaws. */
#include "planted.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room on each side of a block, so that a flaw spoils results and not the heap. */
enum { MARGIN = 16 * SINGA_ALIGNMENT, LARGEST_BLOCK = 1 << 30 };

const singa_plugin *cpu;
void *cpu_device;

static const char *flaw;
static bool is_dead;

bool has_flaw(const char *name)
{
    return flaw && strcmp(flaw, name) == 0;
}

void *address_of(singa_buffer buffer)
{
    return (char *)buffer.handle + buffer.offset;
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    snprintf(info->name, sizeof info->name, "Planted \"device\" \xff");
    return index == 0 ? SINGA_OK : SINGA_ERROR_UNSUPPORTED;
}

static singa_status open_device(const singa_open_options *options, void **device)
{
    *device = NULL;
    if (has_flaw("crash on opening"))
        abort();
    return cpu->device->open(options, &cpu_device);
}

static void close_device(void *device)
{
    (void)device;
    drain();
    cpu->device->close(cpu_device);
}

/* A block's size is kept at the start of its margin. */
static size_t lead(void)
{
    return MARGIN + (has_flaw("misaligned memory") ? 2 * sizeof(int64_t) : 0);
}

/* A block starts a little before the end of the one before it. */
static bool allocate_overlapping(size_t bytes, void **handle)
{
    static _Alignas(SINGA_ALIGNMENT) char pool[1 << 20];
    static size_t used;
    if (!has_flaw("overlapping blocks") || used + bytes > sizeof pool)
        return false;
    *handle = pool + used;
    used += bytes > SINGA_ALIGNMENT ? bytes - SINGA_ALIGNMENT : bytes;
    return true;
}

static singa_status allocate(void *device, size_t bytes, void **handle)
{
    (void)device;
    if (has_flaw("size cut to 32 bits"))
        bytes = (uint32_t)bytes;
    if (bytes > LARGEST_BLOCK) {
        is_dead = has_flaw("death by exhaustion");
        return has_flaw("exhaustion as another error") ? SINGA_ERROR_BACKEND : SINGA_ERROR_MEMORY;
    }
    if (allocate_overlapping(bytes, handle))
        return SINGA_OK;
    void *block = NULL;
    if (posix_memalign(&block, SINGA_ALIGNMENT, bytes + MARGIN + MARGIN) != 0)
        return SINGA_ERROR_MEMORY;
    memcpy(block, &bytes, sizeof bytes);
    *handle = (char *)block + lead();
    return SINGA_OK;
}

static void deallocate(void *device, void *handle)
{
    (void)device;
    if (has_flaw("overlapping blocks"))
        return;
    size_t *block = (void *)((char *)handle - lead());
    if (has_flaw("early free"))
        memset(handle, 0, *block);
    enqueue(NULL, &(job){.owned = block});
}

static void copy_bytes(const job *self)
{
    memcpy(self->destination, self->source, self->bytes);
}

static singa_status upload(void *device, void *queue, singa_buffer destination, const void *source,
                           size_t bytes)
{
    enum { STAGING_BYTES = 1 << 20 };
    (void)device;
    if (is_dead)
        return SINGA_ERROR_BACKEND;
    if (has_flaw("upload without offset"))
        destination.offset = 0;
    if (has_flaw("upload of whole words"))
        bytes -= bytes % sizeof(int32_t);
    job copy = {.perform = copy_bytes,
                .destination = address_of(destination),
                .source = source,
                .bytes = bytes};
    if (has_flaw("upload that jumps the queue") || bytes == 0) {
        copy_bytes(&copy);
        return SINGA_OK;
    }
    if (has_flaw("upload that reads late") && bytes >= STAGING_BYTES)
        return enqueue(queue, &copy);
    copy.owned = malloc(bytes);
    if (!copy.owned)
        return SINGA_ERROR_MEMORY;
    copy.source = memcpy(copy.owned, source, bytes);
    return enqueue(queue, &copy);
}

static singa_status download(void *device, void *queue, void *destination, singa_buffer source,
                             size_t bytes)
{
    (void)device;
    (void)queue;
    if (!has_flaw("download that does not wait"))
        drain();
    if (has_flaw("download without offset"))
        source.offset = 0;
    if (has_flaw("download of whole words"))
        bytes += -bytes % sizeof(int32_t);
    memcpy(destination, address_of(source), bytes);
    return SINGA_OK;
}

static singa_status synchronize(void *device, void *queue)
{
    (void)device;
    (void)queue;
    drain();
    return SINGA_OK;
}

static const void *find_extension(const char *name)
{
    if (strcmp(name, SINGA_PACKING_EXTENSION) == 0)
        return &packing_extension;
    if (strcmp(name, SINGA_TIMER_EXTENSION) == 0)
        return &timer_extension;
    return strcmp(name, SINGA_CAPTURE_EXTENSION) == 0 ? &capture_extension : NULL;
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static const singa_device_vtable device = {
        .size = sizeof device,
        .enumerate = enumerate,
        .open = open_device,
        .close = close_device,
        .alloc = allocate,
        .free = deallocate,
        .upload = upload,
        .download = download,
        .sync = synchronize,
    };
    static const singa_device_vtable in_host_memory = {
        .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = close_device};
    static singa_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SINGA_ABI_MAJOR,
        .abi_minor = SINGA_ABI_MINOR,
        .name = "planted",
        .device = &device,
        .math = &planted_math,
        .extension = find_extension,
    };
    flaw = getenv("PLANTED_FLAW");
    void *library = dlopen(CPU_PLUGIN, RTLD_NOW);
    void *symbol = library ? dlsym(library, "singa_plugin_entry") : NULL;
    if (!symbol)
        return NULL;
    const singa_plugin *(*entry)(const singa_host *);
    memcpy(&entry, &symbol, sizeof entry);
    cpu = entry(host);
    planted_math.ops = cpu->math->ops;
    planted_math.op_count = cpu->math->op_count;
    if (has_flaw("no kernels but a fallback")) {
        plugin.device = &in_host_memory;
        plugin.fallback = "cpu";
    }
    return &plugin;
}
