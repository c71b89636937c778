/* Stands in for the plugin at the path COUNTED_PLUGIN. If that one captures graphs, the process
 * ends by saying how many it launched. */
#include <singa/plugin.h>

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const singa_plugin *real;
static const singa_capture_extension *real_capture;
static atomic_long launches;

static singa_status launch(void *device, void *queue, void *graph)
{
    singa_status status = real_capture->launch(device, queue, graph);
    launches += status == SINGA_OK;
    return status;
}

__attribute__((destructor)) static void report(void)
{
    if (real_capture)
        fprintf(stderr, "graph launches: %ld\n", (long)launches);
}

static const void *find_extension(const char *name)
{
    static singa_capture_extension counting;
    const void *found = real->extension ? real->extension(name) : NULL;
    if (!found || strcmp(name, SINGA_CAPTURE_EXTENSION) != 0)
        return found;
    real_capture = found;
    counting = *real_capture;
    counting.launch = launch;
    return &counting;
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static singa_plugin plugin;
    const char *path = getenv("COUNTED_PLUGIN");
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    const singa_plugin *(*entry)(const singa_host *);
    *(void **)&entry = library ? dlsym(library, "singa_plugin_entry") : NULL;
    if (!entry) {
        host->fail(SINGA_ERROR_BACKEND, "%s", path ? dlerror() : "COUNTED_PLUGIN is not set");
        return NULL;
    }
    real = entry(host);
    if (!real)
        return NULL;
    plugin = *real;
    plugin.extension = find_extension;
    return &plugin;
}
