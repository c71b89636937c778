/* A status with its message, for the code that works below scopes. */
#ifndef CORE_FAILURE_H
#define CORE_FAILURE_H

#include <singa/types.h>

#include <stdarg.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Room for a list of mismatched tensors or of the paths tried. Longer messages are cut. */
enum { MESSAGE_BYTES = 4096 };

struct failure {
    singa_status status;
    char message[MESSAGE_BYTES];
};

/* The first failure stays. */
void failure_format(struct failure *failure, singa_status status, const char *format, ...)
    SINGA_PRINTF(3);
void failure_format_list(struct failure *failure, singa_status status, const char *format,
                         va_list arguments) __attribute__((format(printf, 3, 0)));

static inline bool failed(void)
{
    return false;
}

/* These give false, so that `return failure_set(...)` reads well; and visibly, so that static
 * analysis follows no impossible path. */
#define failure_set(...) (failure_format(__VA_ARGS__), failed())

static inline bool failure_out_of_memory(struct failure *failure)
{
    return failure_set(failure, SINGA_ERROR_MEMORY, "out of host memory");
}

void failure_append(struct failure *failure, const char *format, ...) SINGA_PRINTF(2);

/* Makes room for element `count` of an array that holds `*capacity`. Returns the array, which may
 * have moved, or NULL with the old one intact. */
void *grow_array(struct failure *failure, void *array, size_t count, size_t *capacity,
                 size_t element_size);

#endif
