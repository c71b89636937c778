/* The index: records in LMDB, by name and, for the byte tier, by offset. */
#ifndef SINGA_IO_POOL_INDEX_H
#define SINGA_IO_POOL_INDEX_H

#include "pool.h"

/* Of address space, not of disk: room for tens of millions of objects. */
#define MAX_INDEX_BYTES (INT64_C(16) << 30)

typedef struct index_totals {
    int64_t objects[2];
    int64_t bytes[2];
    int64_t cache_bytes;
} index_totals;

/* While one lasts no other process commits, and no other thread of this one has any. */
typedef struct transaction {
    singa_pool *pool;
    struct MDB_txn *handle;
    unsigned table;
    int lock;
    bool writes;
    uint64_t serial;
    index_totals totals;
    byte_buffer dead_files; /* the ids of the block files to remove once it has committed */
    size_t dead_count;
} transaction;

void index_create(singa_scope *scope, const char *path, const pool_header *header);
void index_open(singa_scope *scope, singa_pool *pool);

typedef enum index_use {
    INDEX_READ,
    INDEX_CHECK, /* reads, once the pages have been checked */
    INDEX_WRITE
} index_use;

/* If the beginning returns true, the end must be called. It commits unless the scope has an error.
 */
bool index_begin(singa_scope *scope, singa_pool *pool, index_use use, transaction *work);
void index_end(singa_scope *scope, transaction *work);

/* Fails unless the disk will still take the commits that remove objects. */
void index_keep_slack(singa_scope *scope, transaction *work);

/* A record's name lies in the index, and is valid until that changes or the transaction ends. */
bool index_find(singa_scope *scope, transaction *work, const char *name, record *found);

/* These need names that lie elsewhere. Adding overwrites, and leaves it to the caller to take
 * any earlier record off the totals. */
void index_add(singa_scope *scope, transaction *work, const record *entry);
void index_delete(singa_scope *scope, transaction *work, const char *name);

uint64_t record_digest(const record *entry);
void totals_count(index_totals *totals, const record *entry, int sign);

/* A visitor returns whether to go on. Extents come in order, from the last before `offset`. */
typedef bool (*record_visitor)(singa_scope *scope, void *user, const record *entry);
void index_visit_names(singa_scope *scope, transaction *work, const char *prefix,
                       record_visitor visit, void *user);
void index_visit_extents(singa_scope *scope, transaction *work, int64_t offset,
                         record_visitor visit, void *user);

/* Packed copies of records, which outlive their transaction. It starts as zeros. */
typedef struct record_list {
    byte_buffer packed;
    size_t end;
} record_list;
/* A visitor, whose user is the list. */
bool list_append(singa_scope *scope, void *list, const record *entry);
/* Reads the record at `position`, from 0, and advances it. Returns false at the end. */
bool list_next(const record_list *list, size_t *position, record *entry);

#endif
