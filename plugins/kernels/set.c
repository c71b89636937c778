/* Opens and closes the shared kernels on a device, and reads their settings. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

/* Interpreting this many elements costs a CPU a few launches' time, and compiling costs 30,000. */
enum { USUAL_MOST_INTERPRETED = 1024 };

static singa_status read_style(const singa_host *host, device_traits *traits)
{
    const char *style = getenv("SINGA_KERNEL_STYLE");
    if (style && *style) {
        traits->cpu_style = strcmp(style, "cpu") == 0;
        if (!traits->cpu_style && strcmp(style, "gpu") != 0)
            return host->fail(SINGA_ERROR_ARGUMENT,
                              "SINGA_KERNEL_STYLE is \"%s\"; it must be cpu or gpu", style);
    }
    if (!traits->cpu_style)
        traits->vector_width = 1;
    return SINGA_OK;
}

static singa_status read_most_interpreted(const singa_host *host, int64_t *most)
{
    const char *text = getenv("SINGA_KERNEL_INTERPRET");
    *most = USUAL_MOST_INTERPRETED;
    if (!text || !*text)
        return SINGA_OK;
    if (text[strspn(text, "0123456789")])
        return host->fail(SINGA_ERROR_ARGUMENT,
                          "SINGA_KERNEL_INTERPRET is \"%s\"; it must be a number of elements",
                          text);
    *most = strtoll(text, NULL, 10);
    return SINGA_OK;
}

singa_status kernels_open(const kernel_backend *backend, kernel_set **set)
{
    kernel_set *opened = malloc(sizeof *opened);
    if (!opened)
        return backend->host->fail(SINGA_ERROR_MEMORY, "no memory for a device");
    *opened = (kernel_set){.backend = *backend, .lock = PTHREAD_MUTEX_INITIALIZER};
    singa_status status = read_style(backend->host, &opened->backend.traits);
    if (status == SINGA_OK)
        status = read_most_interpreted(backend->host, &opened->most_interpreted);
    if (status == SINGA_OK)
        *set = opened;
    else
        kernels_close(opened);
    return status;
}

void kernels_close(kernel_set *set)
{
    if (!set)
        return;
    programs_free(set);
    pthread_mutex_destroy(&set->lock);
    free(set);
}
