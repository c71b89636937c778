/* Who gets room in the byte tier. */
#ifndef SINGA_IO_POOL_PLACEMENT_H
#define SINGA_IO_POOL_PLACEMENT_H

#include "reading.h"

/* Both give writable room, and set the record's tier and offset. The first gives none, and no
 * error, if there is none free. The second moves colder objects down, and fails if it cannot. */
mapping place_in_free_room(singa_scope *scope, singa_pool *pool, int owner, record *entry);
mapping place_by_force(singa_scope *scope, singa_pool *pool, int owner, record *entry);

/* Never fails: the object is good where it is. */
void promote_if_hot(singa_scope *scope, singa_pool *pool, const held_object *held);

#endif
