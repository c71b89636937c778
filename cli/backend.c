/* The scope that a command works in. */
#include "backend.h"

#include <singa/custom.h>

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void offer_backend(void *best, const singa_backend_info *info)
{
    singa_suggestion_offer(best, info->name);
}

static void suggest_backend(const char *backend)
{
    char *name = text_format("%.*s", (int)strcspn(backend, ":"), backend);
    singa_suggestion best = {.typed = name};
    singa_list_backends(offer_backend, &best);
    if (!best.is_exact && strcasecmp(name, "gpu") == 0)
        print_note("singa: note: a backend has the name of its library; singa devices lists them");
    else if (!best.is_exact && best.hint[0])
        print_note("singa: unknown backend '%s'%s", name, best.hint);
    free(name);
}

singa_scope *open_backend(const invocation *call)
{
    const option_value *flag = &call->common[COMMON_BACKEND];
    singa_scope *scope = singa_scope_create(flag->text);
    const char *backend = flag->given ? flag->text : getenv("SINGA_BACKEND");
    int threads = singa_scope_threads(scope);
    if (singa_scope_status(scope) == SINGA_OK)
        print_note("backend  %s: %s, %d thread%s", singa_scope_backend(scope),
                   singa_scope_device(scope), threads, plural(threads));
    else if (backend)
        suggest_backend(backend);
    return scope;
}

int close_scope(singa_scope *scope)
{
    bool failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        print_note("singa: %s", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
