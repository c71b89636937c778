/* Allocation functions that pass their calls to the C library's, or to AddressSanitizer's. */
#include "heap.h"

#include <errno.h>
#include <malloc.h>
#include <singa/types.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <unwind.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define IS_SANITIZED
#endif
#endif
#if defined(IS_SANITIZED) || defined(__SANITIZE_ADDRESS__)
#define REAL(name) __asm__("__interceptor_" #name)
size_t sanitizers_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");
#define IN_USE (long)sanitizers_bytes() /* its strdup and the like do not come through here */
/* It allocates in each thread that starts, and aborts if it cannot. */
#define IS_SPARED (gettid() != getpid())
const bool heap_is_sanitized = true;
#else
#define REAL(name) __asm__("__libc_" #name)
#define IN_USE blocks
#define IS_SPARED false
const bool heap_is_sanitized = false;
#endif

void *real_malloc(size_t size) REAL(malloc);
void *real_calloc(size_t count, size_t size) REAL(calloc);
void *real_realloc(void *memory, size_t size) REAL(realloc);
void *real_memalign(size_t alignment, size_t size) REAL(memalign);
void real_free(void *memory) REAL(free);

/* They run before a sanitizer has set itself up. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

static atomic_long calls;
static atomic_long blocks;
static atomic_long first_failing;
static atomic_long end_of_failing;
static struct heap_stack *kept_stack;

long heap_calls(void)
{
    return calls;
}

long heap_in_use(void)
{
    return IN_USE;
}

void heap_fail(long first, long end)
{
    end_of_failing = 0;
    first_failing = first;
    end_of_failing = end;
}

void heap_keep_stack(struct heap_stack *stack)
{
    kept_stack = stack;
}

/* For the unwinder itself, since backtrace() allocates. */
static _Unwind_Reason_Code keep_frame(struct _Unwind_Context *frame, void *user)
{
    struct heap_stack *stack = user;
    stack->frames[stack->depth++] = (void *)_Unwind_GetIP(frame);
    return stack->depth < HEAP_STACK_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

UNCHECKED static bool granted(void)
{
    long number = calls++;
    if (number >= end_of_failing || number < first_failing || IS_SPARED)
        return true;
    if (number == first_failing && kept_stack)
        _Unwind_Backtrace(keep_frame, kept_stack);
    errno = ENOMEM;
    return false;
}

UNCHECKED static void *counted(void *memory)
{
    blocks += memory != NULL;
    return memory;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names. */
SINGA_API UNCHECKED void *malloc(size_t size)
{
    return granted() ? counted(real_malloc(size)) : NULL;
}

SINGA_API UNCHECKED void *calloc(size_t count, size_t size)
{
    return granted() ? counted(real_calloc(count, size)) : NULL;
}

SINGA_API UNCHECKED void *realloc(void *memory, size_t size)
{
    if (!memory)
        return malloc(size);
    if (size == 0) {
        free(memory);
        return NULL;
    }
    return granted() ? real_realloc(memory, size) : NULL;
}

SINGA_API UNCHECKED void *memalign(size_t alignment, size_t size)
{
    return granted() ? counted(real_memalign(alignment, size)) : NULL;
}

SINGA_API UNCHECKED void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

SINGA_API UNCHECKED int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}

SINGA_API UNCHECKED void free(void *memory)
{
    blocks -= memory != NULL;
    real_free(memory);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
