/* Stands for the cuda plugin's own memory, timer and kernels. */
#include "lender.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const double *lender_clock;

static const singa_plugin *cpu;

static singa_status allocate(void *device, size_t bytes, void **handle)
{
    (void)device;
    if (posix_memalign(handle, SINGA_ALIGNMENT, bytes))
        return SINGA_ERROR_MEMORY;
    memset(*handle, 0, bytes);
    return SINGA_OK;
}

static void release(void *device, void *handle)
{
    (void)device;
    free(handle);
}

static singa_status start_timer(void *device, void *queue, void **timer)
{
    (void)queue;
    singa_status status = allocate(device, sizeof(double), timer);
    if (status == SINGA_OK)
        *(double *)*timer = *lender_clock;
    return status;
}

static singa_status stop_timer(void *device, void *queue, void *timer, double *seconds)
{
    (void)queue;
    *seconds = *lender_clock - *(double *)timer;
    release(device, timer);
    return SINGA_OK;
}

bool open_lender(const singa_host *host, int compute_capability, library_device *lent)
{
    static const singa_device_vtable memory = {sizeof memory, .alloc = allocate, .free = release};
    static const singa_timer_extension timer = {sizeof timer, start_timer, stop_timer};
    static char stream;
    void *file = dlopen(BUILD_FOLDER "/plugins/.libs/singa-cpu.so", RTLD_NOW);
    __typeof__(singa_plugin_entry) *entry = file ? dlsym(file, "singa_plugin_entry") : NULL;
    if (!entry)
        return false;
    cpu = cpu ? cpu : entry(host);
    *lent = (library_device){
        host, compute_capability, cpu->math, .memory = &memory, .timer = &timer, .stream = &stream};
    singa_open_options options = {sizeof options, .threads = 1};
    return cpu->device->open(&options, &lent->kernels_context) == SINGA_OK;
}

void close_lender(library_device *lent)
{
    cpu->device->close(lent->kernels_context);
}
