/* Moving bytes through pipes, sockets and callbacks, whatever signals do meanwhile. */
#ifndef SINGA_IO_CHANNEL_H
#define SINGA_IO_CHANNEL_H

#include "array.h"

#include <singa/records.h>

/* Waits for at least one byte. Returns 0 only at the end, or after an error. */
size_t channel_read(singa_scope *scope, const singa_channel *channel, void *data, size_t bytes);
/* Writes them all. A closed other end is an error, and raises no SIGPIPE. */
void channel_write(singa_scope *scope, const singa_channel *channel, const void *data,
                   size_t bytes);

#endif
