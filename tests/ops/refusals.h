/* Checks that a bad call fails with the right message, and that the scope lives on. */
#ifndef SINGA_TESTS_REFUSALS_H
#define SINGA_TESTS_REFUSALS_H

#include "arrays.h"

#define ZEROS(...) singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(__VA_ARGS__))

/* The message must contain every one of the parts. */
#define CHECK_ERROR(status, ...)                                                                   \
    check_error(__FILE__, __LINE__, status, (const char *[]){__VA_ARGS__, NULL})
#define CHECK_REFUSED(call, ...) (CHECK(!(call)), CHECK_ERROR(SINGA_ERROR_ARGUMENT, __VA_ARGS__))

static inline void check_error(const char *file, int line, singa_status status,
                               const char *const *parts)
{
    tap_equal(file, line, "the status", singa_scope_status(scope), status);
    for (; *parts; parts++)
        tap_contains(file, line, singa_scope_error(scope), *parts);
    singa_scope_clear_error(scope);
    singa_tensor *total = singa_sum(scope, VECTOR(SINGA_FLOAT32, 1, 2), SINGA_ALL_AXES, false);
    tap_near(file, line, "a later sum", singa_item(scope, total), 3, 0);
}

#endif
