/* For checking a plugin: poison in a kernel's scratch and saved state, and guard bands round them.
 * No caller can do this, since only the core knows where they are. */
#include "dispatch/launch.h"

#include <stdlib.h>
#include <string.h>

/* A guard keeps the alignment. All ones is NaN in every float type. */
enum { GUARD_BYTES = 4 * SINGA_ALIGNMENT, POISON = 0xff };

size_t guard_bytes(const singa_scope *scope, size_t bytes)
{
    return scope->strict && !scope->recording && bytes ? GUARD_BYTES : 0;
}

static bool poison(singa_scope *scope, singa_buffer place, size_t bytes)
{
    if (!bytes)
        return true;
    size_t total = GUARD_BYTES + bytes + GUARD_BYTES;
    void *ones = malloc(total);
    if (!ones)
        return failure_out_of_memory(&scope->failure);
    memset(ones, POISON, total);
    place.offset -= GUARD_BYTES;
    bool uploaded = device_upload(&scope->failure, scope->device, place, ones, total);
    free(ones);
    return uploaded;
}

static bool check_guards(singa_scope *scope, const struct kernel *kernel, singa_buffer place,
                         size_t bytes, const char *name)
{
    for (int after = 0; bytes && after <= 1; after++) {
        unsigned char guard[GUARD_BYTES];
        singa_buffer start = {place.handle,
                              after ? place.offset + bytes : place.offset - GUARD_BYTES};
        if (!device_download(&scope->failure, scope->device, guard, start, sizeof guard))
            return false;
        for (size_t index = 0; index < sizeof guard; index++)
            if (guard[index] != POISON)
                return failure_set(&scope->failure, SINGA_ERROR_BACKEND,
                                   "%s: a stray write %s the kernel's %zu bytes of %s",
                                   singa_op_name(kernel->op), after ? "after" : "before", bytes,
                                   name);
    }
    return true;
}

bool launch_guarded(singa_scope *scope, const struct step *step, size_t scratch_bytes,
                    size_t saved_bytes)
{
    const singa_arguments *arguments = &step->arguments;
    return poison(scope, arguments->scratch, scratch_bytes) &&
           poison(scope, arguments->state, saved_bytes) && launch(scope, step) &&
           check_guards(scope, step->kernel, arguments->scratch, scratch_bytes, "scratch") &&
           check_guards(scope, step->kernel, arguments->state, saved_bytes, "saved state");
}
