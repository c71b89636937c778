/* Compiled programs, shared by their text. Threads compile different programs side by side. */
#include "../common/hash.h"
#include "internal.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of the programs that no kernel uses. A model needs a few dozen. */
enum { MOST_IDLE_PROGRAMS = 128 };

struct program {
    program *next;
    size_t users;         /* under the set's lock */
    pthread_mutex_t lock; /* over the next two */
    void *handle;
    program_function *functions;
    uint64_t hash;
    char text[]; /* the prelude, and then the source */
};

static void program_free(const kernel_backend *backend, program *unused)
{
    while (unused->functions) {
        program_function *function = unused->functions;
        unused->functions = function->next;
        if (backend->hooks.release_function)
            backend->hooks.release_function(backend->context, function->handle);
        pthread_mutex_destroy(&function->launch_lock);
        free(function);
    }
    if (unused->handle)
        backend->hooks.release_program(backend->context, unused->handle);
    pthread_mutex_destroy(&unused->lock);
    free(unused);
}

static void keep_idle_programs(kernel_set *set, int most)
{
    int idle = 0;
    for (program **link = &set->programs; *link;) {
        program *candidate = *link;
        if (candidate->users == 0 && ++idle > most) {
            *link = candidate->next;
            program_free(&set->backend, candidate);
        } else {
            link = &candidate->next;
        }
    }
}

void programs_free(kernel_set *set)
{
    keep_idle_programs(set, 0);
}

static program *program_create(const char *prelude, const char *text, uint64_t hash)
{
    program *created = malloc(sizeof *created + strlen(prelude) + strlen(text) + 1);
    if (!created)
        return NULL;
    *created = (program){.lock = PTHREAD_MUTEX_INITIALIZER, .hash = hash};
    stpcpy(stpcpy(created->text, prelude), text);
    return created;
}

static program *program_acquire(kernel_set *set, const char *text)
{
    uint64_t hash = hash_text(EMPTY_HASH, text);
    size_t prelude_length = strlen(set->backend.prelude);
    pthread_mutex_lock(&set->lock);
    program **link = &set->programs;
    while (*link && ((*link)->hash != hash || strcmp((*link)->text + prelude_length, text) != 0))
        link = &(*link)->next;
    program *found = *link;
    if (found) {
        *link = found->next;
    } else {
        keep_idle_programs(set, MOST_IDLE_PROGRAMS);
        found = program_create(set->backend.prelude, text, hash);
    }
    if (found) {
        found->users++;
        found->next = set->programs;
        set->programs = found;
    }
    pthread_mutex_unlock(&set->lock);
    return found;
}

static void program_release(kernel_set *set, program *used)
{
    pthread_mutex_lock(&set->lock);
    used->users--;
    pthread_mutex_unlock(&set->lock);
}

/* Without the prelude, so that the other language's compiler can be tried on it. */
static void dump(const kernel_backend *backend, const program *entry, const char *name)
{
    const char *folder = secure_getenv("SINGA_KERNEL_DUMP");
    if (!folder || !*folder)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-%016" PRIx64 ".cl", folder, name, entry->hash);
    FILE *file = fopen(path, "we");
    bool written = file && fputs(entry->text + strlen(backend->prelude), file) >= 0;
    if ((file && fclose(file) != 0) || !written)
        backend->host->log(SINGA_LOG_WARNING, "SINGA_KERNEL_DUMP: cannot write %s", path);
}

static singa_status find_function(const kernel_backend *backend, program *entry, const char *name,
                                  program_function **result)
{
    for (*result = entry->functions; *result; *result = (*result)->next)
        if (strcmp((*result)->name, name) == 0)
            return SINGA_OK;
    if (!entry->handle) {
        dump(backend, entry, name);
        void *handle = NULL;
        singa_status status = backend->hooks.compile(backend->context, entry->text, &handle);
        if (status != SINGA_OK)
            return status;
        entry->handle = handle;
    }
    program_function *function = malloc(sizeof *function + strlen(name) + 1);
    if (!function)
        return backend->host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    *function = (program_function){
        .next = entry->functions, .owner = entry, .launch_lock = PTHREAD_MUTEX_INITIALIZER};
    stpcpy(function->name, name);
    singa_status status =
        backend->hooks.find(backend->context, entry->handle, name, &function->handle);
    if (status != SINGA_OK) {
        free(function);
        return status;
    }
    entry->functions = function;
    *result = function;
    return SINGA_OK;
}

singa_status function_acquire(kernel_set *set, const char *text, const char *name,
                              program_function **function)
{
    program *entry = program_acquire(set, text);
    if (!entry)
        return set->backend.host->fail(SINGA_ERROR_MEMORY, "no memory for a program");
    pthread_mutex_lock(&entry->lock);
    singa_status status = find_function(&set->backend, entry, name, function);
    pthread_mutex_unlock(&entry->lock);
    if (status != SINGA_OK)
        program_release(set, entry);
    return status;
}

void function_release(kernel_set *set, program_function *function)
{
    program_release(set, function->owner);
}
