/* What the readers of sparse tensors share. */
#ifndef SINGA_IO_SPARSE_READING_H
#define SINGA_IO_SPARSE_READING_H

#include "form.h"
#include "table/dictionary.h"

#include <singa/nonzeros.h>

typedef struct nonzeros_store {
    singa_nonzeros shown; /* first, so that the caller's pointer leads back here */
    int64_t capacity;     /* of its arrays */
    dictionary ids[SINGA_MAX_RANK];
} nonzeros_store;

/* ---- store.c ---- */

/* Makes the arrays, one for each axis of the shape, hold at least `count` entries. */
bool store_reserve(singa_scope *scope, nonzeros_store *store, int64_t count);
/* Gives a mode 64-bit indices, unless it has them. */
bool store_widen(singa_scope *scope, nonzeros_store *store, int mode);
/* Once the shape is known: gives each mode the width of its size, and frees the spare room. */
void store_finish(singa_scope *scope, nonzeros_store *store);

/* ---- ranks.c: every rank makes these calls, after an error too. `comm` may be NULL. ---- */

/* Gives all ranks the error that lies first in the file, if any has one. Returns whether none has.
 */
bool ranks_agree(singa_scope *scope, singa_comm *comm, uint64_t error_position);
void ranks_reduce(singa_scope *scope, singa_comm *comm, int64_t *numbers, int count,
                  singa_reduction reduction);

/* ---- A reader for each kind of file. Each keeps this rank's share. ---- */

/* Of the three, only this one talks to the other ranks. */
void read_text(singa_scope *scope, const char *path, text_form form, singa_comm *comm,
               nonzeros_store *store);
void read_table(singa_scope *scope, const char *path, const singa_nonzeros_options *options,
                nonzeros_store *store);
/* Its errors name the file. */
void read_dense(singa_scope *scope, const char *path, singa_comm *comm, singa_nonzeros *nonzeros);

#endif
