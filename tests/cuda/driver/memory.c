/* Allocations and copies. Device memory is the host's, so that the other stand-ins can use it. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

/* Poisoning all of a large allocation would make each test touch every page of it. */
enum { ALIGNMENT = 256, MOST_POISONED_BYTES = 1 << 20, POISON = 0xff };

typedef struct allocation {
    object header;
    void *start;
    size_t bytes;
} allocation;

typedef struct transfer {
    char *to;
    const char *from;
    size_t bytes;
    bool is_from_host;
    uint64_t checksum; /* of the host's bytes, when the copy was queued */
} transfer;

static void *pointer_to(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static allocation *find_allocation(object_kind kind, const void *address)
{
    for (object *owned = current_context()->objects; owned; owned = owned->next) {
        allocation *found = (allocation *)owned;
        if (owned->kind == kind && (uintptr_t)address - (uintptr_t)found->start < found->bytes)
            return found;
    }
    return NULL;
}

ptx_range allocation_at(uintptr_t address)
{
    const allocation *found = find_allocation(MEMORY, pointer_to(address));
    return found ? (ptx_range){(uintptr_t)found->start, found->bytes} : (ptx_range){0};
}

static bool lies_in(object_kind kind, const char *start, size_t bytes)
{
    const allocation *found = find_allocation(kind, start);
    return found && bytes <= found->bytes - (start - (char *)found->start);
}

static char *allocate(object_kind kind, size_t bytes)
{
    REQUIRE(bytes > 0);
    allocation *added = new_object(kind, sizeof *added);
    REQUIRE(posix_memalign(&added->start, ALIGNMENT, bytes) == 0);
    added->bytes = bytes;
    return memset(added->start, POISON, bytes < MOST_POISONED_BYTES ? bytes : MOST_POISONED_BYTES);
}

static size_t release(object_kind kind, void *start)
{
    allocation *found = find_allocation(kind, start);
    REQUIRE(found && found->start == start);
    size_t bytes = found->bytes;
    REQUIRE(!any_work_mentions(STREAM, start, bytes) || current_context()->lasting_error);
    free(start);
    free_object(found, kind);
    return bytes;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    BEGIN(IN_CONTEXT | UNSAFE);
    size_t *allocated = &current_context()->allocated_bytes;
    if (*allocated > standin_driver.memory_bytes ||
        bytesize > standin_driver.memory_bytes - *allocated)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *dptr = (uintptr_t)allocate(MEMORY, bytesize);
    *allocated += bytesize;
    return outcome;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    BEGIN(IN_CONTEXT | UNSAFE | ALWAYS_ACTS);
    current_context()->allocated_bytes -= release(MEMORY, pointer_to(dptr));
    return outcome;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    BEGIN(IN_CONTEXT | UNSAFE);
    REQUIRE(Flags == 0);
    *pp = allocate(PINNED, bytesize);
    return outcome;
}

CUresult cuMemFreeHost(void *p)
{
    BEGIN(IN_CONTEXT | UNSAFE | ALWAYS_ACTS);
    release(PINNED, p);
    return outcome;
}

/* It samples long copies, where reuse overwrites far more than a few bytes. */
static uint64_t checksum_of(const char *bytes, size_t count)
{
    enum { MOST_SAMPLES = 4096, MULTIPLIER = 1000003 };
    uint64_t sum = 0;
    for (size_t index = 0; index < count; index += count / MOST_SAMPLES + 1)
        sum = sum * MULTIPLIER + (unsigned char)bytes[index];
    return sum;
}

static void run_transfer(const void *payload)
{
    const transfer *copy = payload;
    bool pinned_memory_was_left_alone =
        !copy->is_from_host || checksum_of(copy->from, copy->bytes) == copy->checksum;
    REQUIRE(pinned_memory_was_left_alone);
    memcpy(copy->to, copy->from, copy->bytes);
}

static bool overlap(const char *first, size_t first_bytes, const char *second, size_t second_bytes)
{
    return (uintptr_t)first < (uintptr_t)second + second_bytes &&
           (uintptr_t)second < (uintptr_t)first + first_bytes;
}

/* Doing work late hides what would go wrong if it were done early, so that is sought here. */
static bool races(const transfer *copy, CUstream stream, const struct CUstream_st *other)
{
    uint64_t count = other->done_count;
    for (const work *item = other->pending.first; item; item = item->next) {
        const transfer *earlier = (const transfer *)item->payload;
        count++;
        bool conflicts = item->run == run_transfer
                             ? overlap(copy->to, copy->bytes, earlier->from, earlier->bytes) ||
                                   overlap(copy->to, copy->bytes, earlier->to, earlier->bytes) ||
                                   overlap(copy->from, copy->bytes, earlier->to, earlier->bytes)
                             : work_mentions(item, copy->to, copy->bytes);
        if (conflicts && !waits_for(stream, other, count))
            return true;
    }
    return false;
}

static void queue_transfer(CUstream stream, transfer copy)
{
    check_object(stream, STREAM);
    REQUIRE(copy.bytes > 0 && !overlap(copy.to, copy.bytes, copy.from, copy.bytes));
    for (object *owned = current_context()->objects; owned; owned = owned->next)
        if (owned->kind == STREAM && (CUstream)owned != stream)
            REQUIRE(!races(&copy, stream, (CUstream)owned));
    queue_work(stream, run_transfer, &copy, sizeof copy);
}

/* From pageable memory the real call may wait, which the plugin must never do. */
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    BEGIN(IN_CONTEXT);
    char *to = pointer_to(dstDevice);
    REQUIRE(lies_in(MEMORY, to, ByteCount) && lies_in(PINNED, srcHost, ByteCount));
    queue_transfer(hStream,
                   (transfer){to, srcHost, ByteCount, true, checksum_of(srcHost, ByteCount)});
    standin_driver.bytes_from_host[hStream->has_launched] += ByteCount;
    return outcome;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    BEGIN(IN_CONTEXT);
    transfer copy = {pointer_to(dstDevice), pointer_to(srcDevice), .bytes = ByteCount};
    REQUIRE(lies_in(MEMORY, copy.to, ByteCount) && lies_in(MEMORY, copy.from, ByteCount));
    queue_transfer(hStream, copy);
    return outcome;
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    BEGIN(IN_CONTEXT);
    REQUIRE(lies_in(MEMORY, pointer_to(srcDevice), ByteCount));
    queue_transfer(hStream, (transfer){dstHost, pointer_to(srcDevice), .bytes = ByteCount});
    return outcome;
}
