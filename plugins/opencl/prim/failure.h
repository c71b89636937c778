/* Errors: a status for the caller, and a message for singa_prim_error. */
#ifndef SINGA_PRIM_FAILURE_H
#define SINGA_PRIM_FAILURE_H

#include <singa/prim.h>

void prim_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Macros, so that the analyzer sees which status comes back. */
#define PRIM_FAIL(status, ...) (prim_set_error(__VA_ARGS__), (status))
#define PRIM_REFUSE(...) PRIM_FAIL(SINGA_PRIM_ERROR_ARGUMENT, __VA_ARGS__)
#define PRIM_OUT_OF_MEMORY() PRIM_FAIL(SINGA_PRIM_ERROR_MEMORY, "host memory ran out")

/* Turns the result of the named OpenCL call into a status. */
singa_prim_status prim_check(cl_int code, const char *call);

/* Copies a struct that starts with its size over `defaults`, which may be longer or shorter. */
singa_prim_status prim_merge_options(void *defaults, const void *given);

/* Whether a caller's struct was started from its DEFAULTS macro. */
singa_prim_status prim_check_struct_size(size_t size);

#endif
