/* Loads a table of functions from a shared library. */
#include "libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* These libraries start threads and register exit handlers, so none is ever unloaded. */
enum { LOAD_FLAGS = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE };

static void *open_library(const char *file, library_reason *reason)
{
    void *library = dlopen(file, LOAD_FLAGS);
    if (library)
        return library;
    snprintf(reason->text, sizeof reason->text, "%s", dlerror());
    if (strchr(file, '/'))
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", TOOLKIT_FOLDER, file);
    return dlopen(path, LOAD_FLAGS);
}

bool library_load(const char *file, const char *const *names, void *table, library_reason *reason)
{
    void *library = open_library(file, reason);
    if (!library)
        return false;
    size_t index = 0;
    for (; names[index]; index++) {
        void *function = dlsym(library, names[index]);
        if (!function)
            break;
        memcpy((char *)table + index * sizeof function, &function, sizeof function);
    }
    dlclose(library);
    if (names[index])
        snprintf(reason->text, sizeof reason->text, "%s is too old: it lacks %s", file,
                 names[index]);
    return !names[index];
}
