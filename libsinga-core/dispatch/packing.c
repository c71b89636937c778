/* Inputs in a kernel's own layout. An input that is met twice unchanged keeps its packed copy, so
 * that weights in training and activations, which change between runs, cost no memory. */
#include "dispatch/launch.h"

#include <stdlib.h>

/* Enough for the slices of a fused weight in a few layouts. Any others are packed at each run. */
enum { MOST_COPIES = 16 };

/* A copy lives as long as its storage, so that no thread frees one that another is reading. */
struct packed_copy {
    struct packed_copy *next;
    const struct plugin *plugin;
    uint64_t layout;
    size_t bytes;
    size_t offset;

    uint64_t version; /* of the storage, when it was last met */
    bool is_current;  /* the block holds that version */
    struct block *block;
};

static bool pack(struct failure *failure, void *queue, const struct step *step,
                 singa_buffer destination)
{
    const struct kernel *kernel = step->kernel;
    const struct device *device = kernel->device;
    singa_buffer source = step->arguments.inputs[kernel->prepared.packed_input];
    return device_check(failure, device->plugin, "packing",
                        device->plugin->packing.pack(device->handle, queue, kernel->prepared.kernel,
                                                     source, destination));
}

/* Returns the copy if the input is as it was when last met, and else notes how it is now. */
static struct packed_copy *meet(const struct step *step)
{
    const singa_prepared *prepared = &step->kernel->prepared;
    struct storage *storage = step->packed_source;
    struct packed_copy met = {.next = storage->packed_copies,
                              .plugin = step->kernel->device->plugin,
                              .layout = prepared->packed_layout,
                              .bytes = prepared->packed_bytes,
                              .offset = step->arguments.inputs[prepared->packed_input].offset,
                              .version = storage->version};
    int count = 0;
    for (struct packed_copy *copy = storage->packed_copies; copy; copy = copy->next, count++) {
        if (copy->plugin != met.plugin || copy->layout != met.layout || copy->bytes != met.bytes ||
            copy->offset != met.offset)
            continue;
        if (copy->version == met.version)
            return copy;
        copy->version = met.version;
        copy->is_current = false;
        return NULL;
    }
    struct packed_copy *copy = count < MOST_COPIES ? malloc(sizeof *copy) : NULL;
    if (copy) {
        *copy = met;
        storage->packed_copies = copy;
    }
    return NULL;
}

/* Keeping a copy only saves time, so it is no error that there is no memory for one. */
static void *kept_copy(struct failure *failure, const struct step *step)
{
    struct packed_copy *copy = meet(step);
    if (!copy)
        return NULL;
    struct failure ignored = {0};
    if (!copy->block)
        copy->block = block_acquire(&ignored, step->packed_source->device, copy->bytes);
    if (!copy->block)
        return NULL;
    if (!copy->is_current)
        copy->is_current = pack(failure, NULL, step, (singa_buffer){.handle = copy->block->handle});
    return copy->is_current ? copy->block->handle : NULL;
}

bool pack_input(struct failure *failure, void *queue, const struct step *step, singa_buffer *packed)
{
    /* A captured graph cannot look at a version, so it packs at each launch. */
    struct storage *storage = step->packed_source;
    if (storage && !storage->is_exposed && !queue) {
        pthread_mutex_lock(&storage->device->packing_lock);
        *packed = (singa_buffer){.handle = kept_copy(failure, step)};
        pthread_mutex_unlock(&storage->device->packing_lock);
        if (packed->handle || failure->status != SINGA_OK)
            return packed->handle != NULL;
    }
    if (step->kernel->prepared.packing_is_optional)
        return true;
    *packed = step->arguments.scratch;
    packed->offset += align_bytes(step->kernel->prepared.scratch_bytes);
    return pack(failure, queue, step, *packed);
}

void packed_copies_free(struct storage *storage)
{
    while (storage->packed_copies) {
        struct packed_copy *copy = storage->packed_copies;
        storage->packed_copies = copy->next;
        block_release(storage->device, copy->block);
        free(copy);
    }
}
