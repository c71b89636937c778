/* The status for a failed call of the C library. */
#ifndef SINGA_IO_SYSTEM_STATUS_H
#define SINGA_IO_SYSTEM_STATUS_H

#include <errno.h>
#include <singa/types.h>

/* Callers act on the difference: a checkpoint that cannot be read is passed over for an older one,
 * but not one that memory is lacking for. */
static inline singa_status status_of_errno(void)
{
    return errno == ENOMEM ? SINGA_ERROR_MEMORY : SINGA_ERROR_IO;
}

#endif
