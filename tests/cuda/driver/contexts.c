/* The cards, their primary contexts, and the handles that those own. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Few multiprocessors make for small grids, and so for kernels that must loop. */
enum { MOST_CARDS = 8, MOST_PUSHES = 8, MULTIPROCESSORS = 2 };

static struct CUctx_st cards[MOST_CARDS];
static int card_count;
static _Thread_local CUcontext pushed[MOST_PUSHES];
static _Thread_local int push_count;

CUcontext current_context(void)
{
    return push_count ? pushed[push_count - 1] : NULL;
}

void *new_object(object_kind kind, size_t bytes)
{
    object *added = new_memory(bytes);
    *added = (object){current_context()->objects, kind};
    current_context()->objects = added;
    return added;
}

static object **link_to(const void *handle, object_kind kind)
{
    object **link = &current_context()->objects;
    while (*link && *link != handle)
        link = &(*link)->next;
    bool handle_is_alive_in_this_context = *link && (*link)->kind == kind;
    REQUIRE(handle_is_alive_in_this_context);
    return link;
}

void check_object(const void *handle, object_kind kind)
{
    link_to(handle, kind);
}

void free_object(void *handle, object_kind kind)
{
    object **link = link_to(handle, kind);
    *link = (*link)->next;
    free(handle);
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    BEGIN(0);
    const char *version = getenv("STANDIN_CUDA_VERSION");
    *driverVersion = version ? (int)strtol(version, NULL, 10) : CUDA_VERSION;
    return outcome;
}

CUresult cuInit(unsigned int Flags)
{
    BEGIN(0);
    REQUIRE(Flags == 0);
    const char *list = getenv("STANDIN_CUDA_CARDS");
    char *rest = (char *)(list ? list : "91");
    for (card_count = 0; card_count < MOST_CARDS && *rest && *rest != 'n'; card_count++)
        cards[card_count].capability = (int)strtol(rest + (*rest == ','), &rest, 10);
    return card_count ? outcome : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    BEGIN(0);
    *count = card_count;
    return card_count ? outcome : CUDA_ERROR_NOT_INITIALIZED;
}

/* A handle is not the ordinal, so that mixing them up shows. */
CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    BEGIN(0);
    REQUIRE(ordinal >= 0 && ordinal < card_count);
    *device = MOST_CARDS + ordinal;
    return outcome;
}

static CUcontext card_of(CUdevice device)
{
    REQUIRE(device >= MOST_CARDS && device < MOST_CARDS + card_count);
    return &cards[device - MOST_CARDS];
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    BEGIN(0);
    snprintf(name, len, "Stand-in GPU %d", (int)(card_of(dev) - cards));
    return outcome;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    BEGIN(0);
    card_of(dev);
    *bytes = standin_driver.memory_bytes;
    return outcome;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    BEGIN(0);
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = card_of(dev)->capability / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = card_of(dev)->capability % 10,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = MOST_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MOST_THREADS,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = MULTIPROCESSORS};
    *pi = values[attrib];
    return outcome;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    BEGIN(0);
    *pctx = card_of(dev);
    standin_driver.contexts += (*pctx)->references++ == 0;
    return outcome;
}

/* The last release resets the context. What has leaked stays reachable, but no longer valid. */
CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    static object *abandoned;
    BEGIN(ALWAYS_ACTS);
    CUcontext context = card_of(dev);
    REQUIRE(context->references > 0 && current_context() != context);
    if (--context->references)
        return outcome;
    bool nothing_has_leaked = !context->objects;
    REQUIRE(nothing_has_leaked || context->may_leak);
    while (context->objects) {
        object *leaked = context->objects;
        context->objects = leaked->next;
        leaked->next = abandoned;
        abandoned = leaked;
    }
    *context = (struct CUctx_st){.capability = context->capability};
    standin_driver.contexts--;
    return outcome;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    BEGIN(ALWAYS_ACTS);
    REQUIRE(ctx >= cards && ctx < cards + card_count && ctx->references);
    REQUIRE(push_count < MOST_PUSHES);
    if (outcome == CUDA_SUCCESS)
        pushed[push_count++] = ctx;
    else
        ctx->may_leak = true;
    return outcome;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    BEGIN(ALWAYS_ACTS);
    REQUIRE(push_count > 0);
    *pctx = pushed[--push_count];
    return outcome;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = current_context();
    return CUDA_SUCCESS;
}
