/* Finds and loads the module, in the folders where the core looks for plugins. */
#include "comm/runtime.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char core_folder[PATH_MAX];

/* At load time, since the core's path may be relative and the working directory may change. The
 * version's text lies in the core, where a function's address may be a stub's in the program. */
__attribute__((constructor)) static void locate_core(void)
{
    Dl_info core;
    if (dladdr(singa_version(), &core) && realpath(core.dli_fname, core_folder))
        *strrchr(core_folder, '/') = '\0';
}

static bool find(char *path, size_t capacity)
{
    const char *entry = secure_getenv("SINGA_PLUGIN_PATH");
    while (entry && *entry) {
        int length = (int)strcspn(entry, ":");
        snprintf(path, capacity, "%.*s/" MODULE_FILE, length, entry);
        /* A relative entry would load whatever lies in the working directory. */
        if (entry[0] == '/' && access(path, F_OK) == 0)
            return true;
        entry += length + (entry[length] == ':');
    }
    snprintf(path, capacity, "%s/singa/" MODULE_FILE, core_folder);
    return access(path, F_OK) == 0;
}

const mpi_module *module_load(singa_scope *scope)
{
    char path[PATH_MAX + sizeof "/singa/" MODULE_FILE];
    if (!find(path, sizeof path)) {
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "several processes need MPI, and there is no %s; install the package "
                   "singa-module-mpi, or build singa with libopenmpi-dev and openmpi-bin",
                   path);
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "cannot load the MPI module: %s; install the MPI that it was built with (on "
                   "Debian, openmpi-bin)",
                   dlerror());
        return NULL;
    }
    const mpi_module *module = dlsym(library, MODULE_SYMBOL);
    if (module && module->version == MODULE_VERSION)
        return module;
    singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
               "%s is not version %d of the MPI module; install the one built with this library",
               path, MODULE_VERSION);
    return NULL;
}
