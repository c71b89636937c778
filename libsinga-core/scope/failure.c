/* Error messages, and the ones that scopes hold. */
#include "scope/scope.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void failure_format_list(struct failure *failure, singa_status status, const char *format,
                         va_list arguments)
{
    if (failure->status == SINGA_OK) {
        failure->status = status;
        vsnprintf(failure->message, sizeof failure->message, format, arguments);
    }
}

void failure_format(struct failure *failure, singa_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    failure_format_list(failure, status, format, arguments);
    va_end(arguments);
}

void failure_append(struct failure *failure, const char *format, ...)
{
    size_t used = strlen(failure->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message + used, sizeof failure->message - used, format, arguments);
    va_end(arguments);
}

static void failure_clear(struct failure *failure)
{
    failure->status = SINGA_OK;
    failure->message[0] = '\0';
}

void *grow_array(struct failure *failure, void *array, size_t count, size_t *capacity,
                 size_t element_size)
{
    if (count < *capacity)
        return array;
    size_t larger = 2 * *capacity + 16;
    void *moved = reallocarray(array, larger, element_size);
    if (!moved) {
        failure_out_of_memory(failure);
        return NULL;
    }
    *capacity = larger;
    return moved;
}

singa_status singa_scope_status(const singa_scope *scope)
{
    return scope ? scope->failure.status : SINGA_ERROR_MEMORY;
}

const char *singa_scope_error(const singa_scope *scope)
{
    return scope ? scope->failure.message : "out of host memory";
}

void singa_scope_clear_error(singa_scope *scope)
{
    if (scope && scope->device)
        failure_clear(&scope->failure);
}

singa_status singa_fail(singa_scope *scope, singa_status status, const char *format, ...)
{
    if (scope) {
        va_list arguments;
        va_start(arguments, format);
        failure_format_list(&scope->failure, status, format, arguments);
        va_end(arguments);
    }
    return singa_scope_status(scope);
}

singa_status singa_fail_context(singa_scope *scope, const char *format, ...)
{
    if (scope && scope_failed(scope)) {
        struct failure wider = {0};
        va_list arguments;
        va_start(arguments, format);
        failure_format_list(&wider, scope->failure.status, format, arguments);
        va_end(arguments);
        failure_append(&wider, ": %s", scope->failure.message);
        scope->failure = wider;
    }
    return singa_scope_status(scope);
}
