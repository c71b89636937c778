/* Rows of one size: in memory while they fit a limit, and else on the disk. */
#ifndef SINGA_IO_ROWS_H
#define SINGA_IO_ROWS_H

#include "cache/cache.h"

typedef struct row_store {
    size_t row_bytes;
    int64_t count;
    uint64_t memory_limit;
    byte_buffer memory;        /* all the rows, unless they are on the disk */
    singa_pool_object *shared; /* what that memory lies in, once it is a pool's */
    bool on_disk;
    int descriptor;
    uint64_t start; /* of the first row in the file */
} row_store;

/* An empty store. Past the limit, appending moves it to a file that has no name, in TMPDIR or else
 * /var/tmp. Append many rows at a time, since each call then writes. */
row_store rows_create(size_t row_bytes, uint64_t memory_limit);
void rows_append(singa_scope *scope, row_store *store, const void *rows, int64_t count);

/* The rows that lie end to end in a file, which stay there if they are past the limit. */
row_store rows_of_file(singa_scope *scope, const char *path, uint64_t start, size_t row_bytes,
                       int64_t count, uint64_t memory_limit);

/* Trades rows in memory for the one copy that all processes have. Nothing is appended afterwards.
 */
void rows_share(singa_scope *scope, row_store *store, sample_cache *cache);

/* Threads may share these. `rows_view` gives the rows where they lie or, from the disk, in `spare`;
 * and NULL after an error. */
void rows_read(singa_scope *scope, const row_store *store, int64_t first, int64_t count, void *to);
const void *rows_view(singa_scope *scope, const row_store *store, int64_t first, int64_t count,
                      byte_buffer *spare);
/* Starts to fetch a row that is in memory. */
void rows_expect(const row_store *store, int64_t index);

/* Takes a store of zeros too. */
void rows_free(row_store *store);

#endif
