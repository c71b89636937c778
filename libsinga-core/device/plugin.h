/* Finding and loading plugins. Callers hold the registry's lock (see device.h). */
#ifndef CORE_PLUGIN_H
#define CORE_PLUGIN_H

#include "scope/failure.h"

#include <singa/plugin.h>

#include <sys/types.h>

enum { PLUGIN_NAME_BYTES = 64 };

/* Op numbers fit a byte, so that tables can be indexed by them. */
enum { OP_LIMIT = 256 };

/* A struct for a plugin, with room for the fields of later versions. `= {0}` clears all of it. */
#define PADDED(type)                                                                               \
    union {                                                                                        \
        char bytes[SINGA_STRUCT_BYTES];                                                            \
        type fields;                                                                               \
        _Static_assert(sizeof(type) <= SINGA_STRUCT_BYTES, #type " has outgrown its room");        \
    }

/* A loaded plugin, with its tables widened to this core's version. It is never freed. */
struct plugin {
    struct plugin *next;
    void *library;

    uint32_t abi_major;
    uint32_t abi_minor;
    char refusal[256]; /* why it cannot be used, or "" */

    const char *name;
    const char *fallback;
    bool host_memory;
    singa_device_vtable device;
    singa_math_vtable math;
    const singa_known_op *known_ops[OP_LIMIT];

    /* Each has all its slots, or none. */
    singa_packing_extension packing;
    singa_timer_extension timer;
    singa_capture_extension capture;
    singa_queues_extension queues;
    singa_collectives_extension collectives;
};

struct plugin_file {
    char name[PLUGIN_NAME_BYTES];
    char *path;
    const char *hidden_by; /* an earlier file of this name, or NULL */
    dev_t file_system;
    ino_t inode;
};

/* The search path, and the plugin files on it in order of precedence. */
struct plugin_search {
    char **folders;
    size_t folder_count;
    size_t folder_capacity;
    struct plugin_file *files;
    size_t file_count;
    size_t file_capacity;
};

/* Fills a zeroed search. Free it whatever the result. */
bool plugin_search_run(struct failure *failure, struct plugin_search *search);
void plugin_search_free(struct plugin_search *search);
const struct plugin_file *plugin_search_find(struct failure *failure,
                                             const struct plugin_search *search, const char *name);

/* Sets `*plugin` as soon as the file has given its version, even if it is then refused. */
bool plugin_load(struct failure *failure, const struct plugin_file *file,
                 const struct plugin **plugin);

#define NO_BACKEND "none"
const struct plugin *plugin_none(void);

/* Whether the file is whole enough to hand to dlopen. */
bool elf_check(struct failure *failure, const char *path);

/* Gives a plugin that has no memory of its own the host's. */
void host_memory_inherit(singa_device_vtable *vtable);

/* The reason that a slot gave on this thread, once; or a stock phrase. Needs no lock. */
const char *plugin_take_reason(void);
singa_status plugin_give_reason(singa_status status, const char *format, ...) SINGA_PRINTF(2);

#endif
