/* Loads, stores and atomics, each checked for its range and its alignment. */
#include "machine.h"

#include <string.h>

static char *in_range(warp *threads, const void *start, size_t size, uint64_t offset, size_t bytes)
{
    if (offset < size && bytes <= size - offset)
        return (char *)start + offset;
    threads->group->outcome = PTX_ILLEGAL_ADDRESS;
    return NULL;
}

static char *locate(instruction *self, warp *threads, uint32_t lane, uint64_t address, size_t bytes)
{
    const ptx_launch *launch = threads->group->launch;
    const ptx_module *module = launch->kernel->module;
    uint64_t offset = as_unsigned(address, WINDOW_SHIFT);
    switch (address >> WINDOW_SHIFT) {
    case SHARED:
        return in_range(threads, threads->group->shared, launch->kernel->shared_bytes, offset,
                        bytes);
    case LOCAL:
        return in_range(threads, threads->local + lane * module->local_bytes, module->local_bytes,
                        offset, bytes);
    case PARAMETERS:
        return in_range(threads, launch->parameters, launch->kernel->parameter_bytes, offset,
                        bytes);
    case TABLES:
        return in_range(threads, module->tables, module->table_bytes, offset, bytes);
    default:
        if (address - self->recent.start >= self->recent.bytes)
            self->recent = launch->allocation_at(address);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return in_range(threads, (char *)self->recent.start, self->recent.bytes,
                        address - self->recent.start, bytes);
    }
}

/* NULL, with the group's outcome set, if the access is not allowed. */
static char *access_of(instruction *self, warp *threads, uint32_t lane, uint64_t base, size_t bytes)
{
    uint64_t address = base + self->offset;
    if (self->is_shared)
        address = address_in(SHARED, (uint32_t)address);
    if ((address & (bytes - 1)) == 0)
        return locate(self, threads, lane, address, bytes);
    threads->group->outcome = PTX_MISALIGNED_ADDRESS;
    return NULL;
}

/* With constant sizes, the copies are single instructions. */
static void copy_element(void *to, const void *from, size_t bytes)
{
    if (bytes == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (bytes == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else
        memcpy(to, from, bytes);
}

static void load(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)
{
    int count = self->operand_count - 1;
    size_t bytes = self->type.bits / 8;
    FOR_LANES(lane, mask)
    {
        const char *place = access_of(self, threads, lane, values[count][lane], count * bytes);
        for (int part = 0; place && part < count; part++) {
            uint64_t value = 0;
            copy_element(&value, place + part * bytes, bytes);
            values[part][lane] = extended(value, self->type);
        }
    }
}

static void store(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)
{
    int count = self->operand_count - 1;
    size_t bytes = self->type.bits / 8;
    FOR_LANES(lane, mask)
    {
        char *place = access_of(self, threads, lane, values[0][lane], count * bytes);
        for (int part = 0; place && part < count; part++)
            copy_element(place + part * bytes, &values[1 + part][lane], bytes);
    }
}

/* In `expression`, `old` is what memory held, and `given` is the operand. */
#define ATOMIC(name, expression)                                                                   \
    static void name(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)     \
    {                                                                                              \
        size_t bytes = self->type.bits / 8;                                                        \
        FOR_LANES(lane, mask)                                                                      \
        {                                                                                          \
            char *place = access_of(self, threads, lane, values[1][lane], bytes);                  \
            if (!place)                                                                            \
                return;                                                                            \
            uint64_t old = 0;                                                                      \
            uint64_t given = values[2][lane];                                                      \
            copy_element(&old, place, bytes);                                                      \
            copy_element(place, &(uint64_t){expression}, bytes);                                   \
            values[0][lane] = old;                                                                 \
        }                                                                                          \
    }

static bool is_less(uint64_t a, uint64_t b, type of)
{
    a = extended(a, of);
    b = extended(b, of);
    return of.kind == SIGNED ? (int64_t)a < (int64_t)b : a < b;
}

ATOMIC(exchange, given)
ATOMIC(add, old + given)
ATOMIC(either, old | given)
ATOMIC(least, is_less(old, given, self->type) ? old : given)
ATOMIC(most, is_less(old, given, self->type) ? given : old)

void pass_argument(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)
{
    FOR_LANES(lane, mask)
    memcpy(locate(self, threads, lane, values[0][lane], self->offset),
           locate(self, threads, lane, values[1][lane], self->offset), self->offset);
}

const operation_row memory_operations[] = {
    {"ld", load, load, load},
    {"st", store, store, store},
    {"atom.exch", .on_integers = exchange},
    {"atom.add", .on_integers = add},
    {"atom.or", .on_integers = either},
    {"atom.min", .on_integers = least},
    {"atom.max", .on_integers = most},
    {0},
};
