/* The list of libraries, and the life of a library's context. */
#include "context.h"

#include "config.h"

#include <stdlib.h>

const nvidia_library *const nvidia_libraries[] = {
    &cublaslt_library,
#ifdef HAVE_CUDNN
    &cudnn_library,
#endif
#ifdef HAVE_CUB
    &cub_library,
#endif
    NULL,
};

singa_status context_open(const library_device *device, const char *name, size_t bytes,
                          void **context)
{
    library_context *opened = calloc(1, bytes);
    if (!opened)
        return device->host->fail(SINGA_ERROR_MEMORY, "%s: out of host memory", name);
    *opened = (library_context){
        .device = *device, .name = name, .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    *context = opened;
    return SINGA_OK;
}

void context_close(void *context)
{
    library_context *closed = context;
    pthread_mutex_destroy(&closed->lock);
    free(closed);
}

singa_status context_fail(const library_context *context, singa_status status, const char *reason)
{
    return context->device.host->fail(status, "%s: %s", context->name, reason);
}

singa_status context_distrust(const library_context *context, const char *reason)
{
    context->device.host->log(SINGA_LOG_WARNING, "%s failed, so a slower kernel serves: %s",
                              context->name, reason);
    return context_fail(context, SINGA_ERROR_UNSUPPORTED, reason);
}

singa_status context_start(library_context *context,
                           bool (*start)(library_context *context, library_reason *reason))
{
    pthread_mutex_lock(&context->lock);
    if (context->state == UNTRIED) {
        context->state = start(context, &context->absence) ? STARTED : UNUSABLE;
        if (context->state == UNUSABLE)
            context->device.host->log(SINGA_LOG_WARNING,
                                      "%s cannot be used, so slower kernels serve: %s",
                                      context->name, context->absence.text);
    }
    bool started = context->state == STARTED;
    pthread_mutex_unlock(&context->lock);
    return started ? SINGA_OK
                   : context_fail(context, SINGA_ERROR_UNSUPPORTED, context->absence.text);
}
