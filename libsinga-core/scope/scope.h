/* What a scope holds. */
#ifndef CORE_SCOPE_H
#define CORE_SCOPE_H

#include "scope/failure.h"

#include <singa/extend.h>

struct singa_scope {
    struct device *device; /* NULL if the backend could not be had */

    singa_tensor **tensors; /* a stack, of which a mark is a height */
    size_t tensor_count;
    size_t tensor_capacity;

    singa_tracer tracer;
    void *tracer_user;
    bool observed;
    bool strict;
    bool allow_tf32;
    singa_dtype autocast;

    struct block *fault;  /* the word that kernels report bad indices in */
    bool fault_unchecked; /* a kernel that can set it has run since it was last read */
    singa_tensor *random_state;
    struct block *arena; /* shared by the plans replayed here */
    size_t arena_bytes;
    struct recording *recording;

    bool profiling;
    struct profile_entry **profile;
    size_t profile_count;
    size_t profile_capacity;

    struct failure failure;
};

static inline bool scope_failed(const singa_scope *scope)
{
    return !scope || scope->failure.status != SINGA_OK;
}

/* Like singa_scope_hold, but takes over the caller's reference, even when it fails. */
singa_tensor *scope_adopt(singa_scope *scope, singa_tensor *tensor);

/* The length of `data` without its trailing zeros. */
size_t significant_bytes(const void *data, size_t size);

#endif
