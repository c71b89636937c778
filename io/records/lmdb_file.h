/* LMDB databases. liblmdb writes them and keeps their locks. It maps a file and trusts it, and so
 * dies of a truncated or damaged one: reading goes through our own checks instead. */
#ifndef SINGA_IO_LMDB_FILE_H
#define SINGA_IO_LMDB_FILE_H

#include "array.h"

#define LMDB_DATA_FILE "data.mdb"

enum { LMDB_HEAD_BYTES = 20, LMDB_MAX_KEY_BYTES = 511 };

bool lmdb_begins(const uint8_t *head, size_t bytes);
bool is_lmdb_folder(const char *path);

/* Fails unless every page that liblmdb could follow is sound. It needs at least a reader's lock. A
 * pool's index, which only we write, must also account for every page and hold no long value. */
void lmdb_check_pages(singa_scope *scope, int descriptor, bool is_index);

/* While a pin lasts, no writer reuses the pages that the database has now. NULL if its lock cannot
 * be had, as in a read-only folder. */
typedef struct lmdb_pin lmdb_pin;
lmdb_pin *lmdb_pin_create(const char *path);
void lmdb_pin_destroy(lmdb_pin *pin);

#endif
