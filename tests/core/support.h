/* What the core's tests share. */
#ifndef SINGA_TESTS_CORE_SUPPORT_H
#define SINGA_TESTS_CORE_SUPPORT_H

#include "../support/tap.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <singa/ops.h>

#include <string.h>

/* How often the profile saw an op run. */
static inline int64_t calls_of(const singa_scope *scope, const char *op)
{
    int64_t calls = 0;
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        if (strcmp(row->op, op) == 0)
            calls += row->calls;
    return calls;
}

#endif
