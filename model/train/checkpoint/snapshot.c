/* A copy of a run's state. Training waits only while each tensor's memory is copied as it lies;
 * reordering and checking are left to the thread that writes. */
#include "optim/optim.h"
#include "saver.h"
#include "train/parallel/parallel.h"

#include <inttypes.h>
#include <singa/autograd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    ALIGNMENT = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    SPARE_SHARE = 8 /* a program's own tensors may grow, as a history does */
};

/* What check_weights asks of a tensor. */
enum demand { ANY_VALUES, NO_NAN, FINITE };

struct stored_tensor {
    singa_dtype dtype;
    singa_shape shape;
    int64_t strides[SINGA_MAX_RANK];
    bool is_row_major;
    enum demand demand;
    uint8_t *data;
    size_t bytes;
};

static size_t bytes_of(const singa_tensor *tensor)
{
    return singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
}

/* ---- Memory. A pool's own pages would not do: each sync makes the kernel protect them again, and
 * the faults then cost several times the copy ---- */

static void free_memory(struct snapshot *snapshot)
{
    if (snapshot->memory)
        munmap(snapshot->memory, snapshot->capacity);
    snapshot->memory = NULL;
    snapshot->capacity = 0;
}

/* Returns the bytes that the inventory needs, or 0 after an error. */
static size_t make_room(singa_scope *scope, struct snapshot *snapshot,
                        const struct inventory *inventory)
{
    size_t bytes = ALIGNMENT;
    for (size_t index = 0; index < inventory->count; index++)
        bytes += roundup(bytes_of(inventory->items[index].tensor), ALIGNMENT);
    if (failed(scope) || bytes <= snapshot->capacity)
        return failed(scope) ? 0 : bytes;
    free_memory(snapshot);
    size_t capacity = roundup(bytes + bytes / SPARE_SHARE, HUGE_PAGE_BYTES);
    void *memory = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        out_of_memory(scope);
        return 0;
    }
    (void)madvise(memory, capacity, MADV_HUGEPAGE);
    snapshot->memory = memory;
    snapshot->capacity = capacity;
    return bytes;
}

void snapshot_prepare(singa_scope *scope, struct snapshot *snapshot,
                      const struct inventory *inventory)
{
    size_t bytes = make_room(scope, snapshot, inventory);
    if (bytes > 0)
        memset(snapshot->memory, 0, bytes);
}

static void forget_state(struct snapshot *snapshot)
{
    free(snapshot->path);
    json_decref(snapshot->metadata);
    inventory_free(&snapshot->inventory);
    free(snapshot->tensors);
    *snapshot = (struct snapshot){.memory = snapshot->memory, .capacity = snapshot->capacity};
}

void snapshot_free(struct snapshot *snapshot)
{
    forget_state(snapshot);
    free_memory(snapshot);
}

/* ---- Taking ---- */

static void copy_tensor(singa_scope *scope, singa_tensor *tensor, struct stored_tensor *stored)
{
    singa_axes order = stored_order(tensor);
    int64_t stride = 1;
    stored->is_row_major = true;
    for (int place = order.count - 1; place >= 0; place--) {
        int axis = order.axes[place];
        stored->strides[axis] = stride;
        stride *= stored->shape.sizes[axis];
        stored->is_row_major &= axis == place;
    }
    singa_mark mark = singa_scope_mark(scope);
    if (!stored->is_row_major)
        tensor = singa_permute(scope, singa_detach(scope, tensor), order);
    singa_read(scope, tensor, stored->data, stored->bytes);
    singa_scope_unwind(scope, mark, NULL);
}

/* The inventory is mostly in the order of the calls, so the search starts from the last find. */
static void demand_of(struct snapshot *snapshot, const singa_tensor *tensor, enum demand demand,
                      size_t *last)
{
    const struct inventory *inventory = &snapshot->inventory;
    for (size_t step = 0; step < inventory->count; step++) {
        size_t index = (*last + step) % inventory->count;
        if (inventory->items[index].tensor == tensor) {
            snapshot->tensors[index].demand = demand;
            *last = index;
            return;
        }
    }
}

static void set_demands(struct snapshot *snapshot, const singa_checkpoint *parts)
{
    size_t last = 0;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(parts->model, index)).name; index++)
        if (member.role == SINGA_BUFFER)
            demand_of(snapshot, member.tensor, NO_NAN, &last);
    for (size_t number = 0; number < parts->optimizer_count; number++)
        for (size_t index = 0; index < parts->optimizers[number]->count; index++)
            demand_of(snapshot, parts->optimizers[number]->states[index].tensors[0], FINITE, &last);
}

void snapshot_take(singa_scope *scope, struct snapshot *snapshot, const singa_checkpoint *parts,
                   const char *path, struct inventory inventory, json_t *metadata)
{
    forget_state(snapshot);
    snapshot->inventory = inventory;
    snapshot->metadata = metadata;
    snapshot->step = parts->trainer ? parts->trainer->place.steps : -1;
    snapshot->path = strdup(path);
    if (!snapshot->path)
        out_of_memory(scope);
    snapshot->tensors = allocate(scope, inventory.count, sizeof *snapshot->tensors);
    if (make_room(scope, snapshot, &inventory) == 0)
        return;
    set_demands(snapshot, parts);
    uint8_t *data = snapshot->memory;
    for (size_t index = 0; index < inventory.count; index++) {
        singa_tensor *tensor = inventory.items[index].tensor;
        struct stored_tensor *stored = &snapshot->tensors[index];
        stored->dtype = singa_tensor_dtype(tensor);
        stored->shape = singa_tensor_shape(tensor);
        stored->data = data;
        stored->bytes = bytes_of(tensor);
        copy_tensor(scope, tensor, stored);
        data += roundup(stored->bytes, ALIGNMENT);
        inventory.items[index].tensor = NULL;
    }
}

/* ---- Unpacking, with no backend ---- */

/* Without its sign, an infinity's bits are above all finite numbers', and a NaN's above those. */
static inline bool has_bits_from(const uint8_t *data, size_t bytes, size_t size, uint64_t limit)
{
    uint64_t magnitude = UINT64_MAX >> (65 - 8 * size);
    bool found = false;
    for (size_t offset = 0; offset < bytes; offset += size) {
        uint64_t bits = 0;
        memcpy(&bits, data + offset, size);
        found |= (bits & magnitude) >= limit;
    }
    return found;
}

static bool is_ruined(const struct stored_tensor *stored)
{
    uint64_t past = stored->demand == NO_NAN;
    if (stored->demand == ANY_VALUES)
        return false;
    switch (stored->dtype) {
    case SINGA_FLOAT16:
        return has_bits_from(stored->data, stored->bytes, 2, 0x7c00 + past);
    case SINGA_BFLOAT16:
        return has_bits_from(stored->data, stored->bytes, 2, 0x7f80 + past);
    case SINGA_FLOAT32:
        return has_bits_from(stored->data, stored->bytes, 4, 0x7f800000 + past);
    case SINGA_FLOAT64:
        return has_bits_from(stored->data, stored->bytes, 8, 0x7ff0000000000000 + past);
    default:
        return false;
    }
}

/* Returns the end of what it has written. */
static uint8_t *gather(const struct stored_tensor *stored, int axis, const uint8_t *from,
                       uint8_t *to)
{
    size_t size = singa_dtype_size(stored->dtype);
    size_t step = stored->strides[axis] * size;
    bool is_last = axis == stored->shape.rank - 1;
    for (int64_t left = stored->shape.sizes[axis]; left > 0; left--, from += step) {
        if (!is_last)
            to = gather(stored, axis + 1, from, to);
        else if (size == sizeof(float))
            to = mempcpy(to, from, sizeof(float));
        else
            to = mempcpy(to, from, size);
    }
    return to;
}

static void make_row_major(singa_scope *host, const struct stored_tensor *stored)
{
    uint8_t *ordered = allocate(host, stored->bytes, 1);
    if (!ordered)
        return;
    gather(stored, 0, stored->data, ordered);
    memcpy(stored->data, ordered, stored->bytes);
    free(ordered);
}

void snapshot_unpack(singa_scope *host, struct snapshot *snapshot)
{
    for (size_t index = 0; index < snapshot->inventory.count && !failed(host); index++) {
        const struct stored_tensor *stored = &snapshot->tensors[index];
        singa_named_tensor *item = &snapshot->inventory.items[index];
        if (is_ruined(stored))
            fail_as_ruined(host, stored->demand == NO_NAN ? item->name : NULL);
        if (!stored->is_row_major)
            make_row_major(host, stored);
        item->tensor =
            singa_tensor_wrap(host, stored->dtype, stored->shape, NULL, stored->data, NULL, NULL);
    }
    if (snapshot->step >= 0)
        singa_fail_context(host, "step %" PRId64, snapshot->step);
}
