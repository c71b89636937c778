/* The pages of an LMDB file, as 64-bit machines lay them out. */
#ifndef SINGA_IO_LMDB_LAYOUT_H
#define SINGA_IO_LMDB_LAYOUT_H

#include <stdint.h>

static const uint32_t lmdb_magic = 0xBEEFC0DE;

enum {
    DATA_VERSION = 1,
    SMALLEST_PAGE = 512,
    LARGEST_PAGE = 64 * 1024,
    MAX_DEPTH = 32 /* liblmdb's own limit */
};
enum { FREE_TREE, MAIN_TREE, TREE_COUNT };
enum { BRANCH_PAGE = 1, LEAF_PAGE = 2, VALUE_PAGE = 4, META_PAGE = 8 };
enum { VALUE_ON_OWN_PAGES = 1 };

typedef struct page_header {
    uint64_t number;
    uint16_t padding;
    uint16_t kind;
    uint16_t slots_end; /* the offsets of the nodes follow the header, up to here */
    uint16_t nodes_start;
} page_header;

typedef struct tree_header {
    uint32_t page_bytes; /* in the free tree only */
    uint16_t flags;
    uint16_t depth;
    uint64_t page_counts[3];
    uint64_t entries;
    uint64_t root;
} tree_header;

/* The first two pages. Commits write them in turn. */
typedef struct meta_page {
    page_header page;
    uint32_t magic;
    uint32_t version;
    uint64_t address;
    uint64_t map_bytes;
    tree_header trees[TREE_COUNT];
    uint64_t last_page;
    uint64_t transaction;
} meta_page;

/* The key follows, and in a leaf then the value, or the number of its first page. */
typedef struct node_header {
    uint32_t size;  /* of the value; in a branch, the low bits of the child's number */
    uint16_t flags; /* in a branch, its high bits */
    uint16_t key_bytes;
} node_header;

#endif
