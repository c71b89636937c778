/* Reading the B-tree of an LMDB file, in the layout of 64-bit machines, checking every offset. */
#include "element.h"
#include "lmdb_file.h"
#include "lmdb_layout.h"
#include "reader.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOT_BITS = 16 }; /* a reader's position is a leaf's place in the list, and then a slot */

typedef struct database {
    lmdb_pin *pin;
    meta_page meta;
    uint32_t page_bytes;
    byte_buffer leaves; /* their numbers, in order */
    uint64_t leaf_count;
    uint64_t loaded; /* the number of the leaf in `page`, or 0 */
    size_t slots;
    uint8_t page[LARGEST_PAGE];
} database;

bool lmdb_begins(const uint8_t *head, size_t bytes)
{
    return bytes >= LMDB_HEAD_BYTES &&
           read_little_endian(head + sizeof(page_header), sizeof lmdb_magic) == lmdb_magic;
}

bool is_lmdb_folder(const char *path)
{
    char inside[PATH_MAX];
    return snprintf(inside, sizeof inside, "%s/" LMDB_DATA_FILE, path) < PATH_MAX &&
           access(inside, F_OK) == 0;
}

/* ---- Pages ---- */

static void fail_page(singa_scope *scope, uint64_t number)
{
    singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: page %" PRIu64 " is damaged", number);
}

static bool is_in_file(singa_scope *scope, const singa_reader *reader, uint64_t page,
                       uint64_t bytes)
{
    const database *base = reader->state;
    uint64_t size = reader->source.size;
    if (page > size / base->page_bytes || bytes > size - page * base->page_bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "truncated or corrupt: it needs page %" PRIu64 ", but has only %" PRIu64
                   " bytes",
                   page, size);
    return !failed(scope);
}

static bool read_at(singa_scope *scope, const singa_reader *reader, uint64_t offset, void *data,
                    size_t bytes)
{
    byte_stream stream = stream_from_range(&reader->source, offset, bytes);
    return stream_read(scope, &stream, data, bytes, "a page");
}

/* Returns how many nodes it has: at least one, or none after an error. */
static size_t read_page(singa_scope *scope, const singa_reader *reader, uint64_t number, int kind,
                        uint8_t *page)
{
    uint32_t page_bytes = ((const database *)reader->state)->page_bytes;
    if (!is_in_file(scope, reader, number, page_bytes) ||
        !read_at(scope, reader, number * page_bytes, page, page_bytes))
        return 0;
    page_header header;
    memcpy(&header, page, sizeof header);
    if (header.number == number && header.kind == kind &&
        header.slots_end >= sizeof header + sizeof(uint16_t) &&
        header.slots_end <= header.nodes_start && header.nodes_start <= page_bytes)
        return (header.slots_end - sizeof header) / sizeof(uint16_t);
    fail_page(scope, number);
    return 0;
}

/* Returns where the node's key ends, which is in the page; or 0 if it is damaged. */
static size_t read_node(const database *base, const uint8_t *page, size_t slot, node_header *node)
{
    size_t start =
        read_little_endian(page + sizeof(page_header) + slot * sizeof(uint16_t), sizeof(uint16_t));
    if (start < sizeof(page_header) || start + sizeof *node > base->page_bytes)
        return 0;
    memcpy(node, page + start, sizeof *node);
    size_t end = start + sizeof *node + node->key_bytes;
    return end <= base->page_bytes ? end : 0;
}

/* Every branch leads to a leaf, so the limit on leaves also ends a walk through shared pages. */
static void list_leaves(singa_scope *scope, singa_reader *reader, uint64_t number, int depth)
{
    database *base = reader->state;
    if (!is_in_file(scope, reader, number, base->page_bytes))
        return;
    if (depth == 1) {
        if (base->leaf_count >= reader->source.size / base->page_bytes)
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its tree has more pages than its file");
        uint64_t *leaves =
            buffer_reserve(scope, &base->leaves, (base->leaf_count + 1) * sizeof *leaves);
        if (leaves)
            leaves[base->leaf_count++] = number;
        return;
    }
    uint8_t *page = allocate_zeroed(scope, base->page_bytes, 1);
    size_t slots = page ? read_page(scope, reader, number, BRANCH_PAGE, page) : 0;
    for (size_t slot = 0; slot < slots && !failed(scope); slot++) {
        node_header node;
        if (read_node(base, page, slot, &node))
            list_leaves(scope, reader, (uint64_t)node.flags << 32 | node.size, depth - 1);
        else
            fail_page(scope, number);
    }
    free(page);
}

/* ---- Opening ---- */

static void read_meta(singa_scope *scope, singa_reader *reader)
{
    database *base = reader->state;
    meta_page metas[2] = {0};
    for (size_t index = 0; index < COUNT_OF(metas); index++) {
        meta_page *meta = &metas[index];
        if (!read_at(scope, reader, index * base->page_bytes, meta, sizeof *meta))
            return;
        uint32_t bytes = base->page_bytes = meta->trees[FREE_TREE].page_bytes;
        if (meta->magic != lmdb_magic)
            singa_fail(scope, SINGA_ERROR_FORMAT, "not an LMDB file of a 64-bit machine");
        else if (meta->version != DATA_VERSION)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                       "LMDB's data version %" PRIu32 " is not supported; %d is", meta->version,
                       DATA_VERSION);
        else if (bytes < SMALLEST_PAGE || bytes > LARGEST_PAGE || (bytes & (bytes - 1)) != 0 ||
                 bytes != metas[0].trees[FREE_TREE].page_bytes)
            fail_page(scope, index);
    }
    base->meta = metas[metas[1].transaction > metas[0].transaction];
}

static void open_tree(singa_scope *scope, singa_reader *reader)
{
    database *base = reader->state;
    const tree_header *tree = &base->meta.trees[MAIN_TREE];
    if (tree->depth > MAX_DEPTH || (tree->depth == 0) != (tree->root == UINT64_MAX) ||
        tree->entries > reader->source.size / sizeof(node_header))
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "truncated or corrupt: its header claims more than the file holds");
    if (tree->depth > 0 && !failed(scope))
        list_leaves(scope, reader, tree->root, tree->depth);
    reader->count = tree->entries;
}

static void open_database(singa_scope *scope, singa_reader *reader)
{
    database *base = reader->state = allocate_zeroed(scope, 1, sizeof *base);
    if (base)
        read_meta(scope, reader);
    if (!base || failed(scope))
        return;
    /* Only now is it safe to show liblmdb the file, and a writer may have moved on since. */
    base->pin = lmdb_pin_create(reader->name);
    read_meta(scope, reader);
    reader->source.size = lseek(reader->source.descriptor, 0, SEEK_END);
    if (!failed(scope))
        open_tree(scope, reader);
}

static void release(void *state)
{
    database *base = state;
    lmdb_pin_destroy(base->pin);
    free(base->leaves.data);
    free(base);
}

/* ---- Records ---- */

static void read_record(singa_scope *scope, singa_reader *reader, size_t slot, bool wanted)
{
    const database *base = reader->state;
    node_header node = {0};
    size_t key_end = read_node(base, base->page, slot, &node);
    bool is_apart = node.flags == VALUE_ON_OWN_PAGES;
    if (node.flags > VALUE_ON_OWN_PAGES)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "it has named databases or several values for a key, which are not supported");
    if (key_end == 0 || key_end + (is_apart ? sizeof(uint64_t) : node.size) > base->page_bytes)
        fail_page(scope, base->loaded);
    if (failed(scope))
        return;
    const uint8_t *value = base->page + key_end;
    reader->record =
        (singa_record){(const char *)value - node.key_bytes, node.key_bytes, value, node.size};
    reader->value_start = base->loaded * base->page_bytes + key_end;
    if (!is_apart)
        return;
    uint64_t first = read_little_endian(value, sizeof first);
    reader->value_start = first * base->page_bytes + sizeof(page_header);
    if (!is_in_file(scope, reader, first, sizeof(page_header) + node.size) || !wanted)
        return;
    size_t available;
    reader->record.value = reader_view(scope, reader, reader->value_start, node.size, &available);
    if (available < node.size)
        singa_fail(scope, SINGA_ERROR_FORMAT, "truncated: the file has shrunk");
}

static bool next(singa_scope *scope, singa_reader *reader, bool wanted)
{
    database *base = reader->state;
    uint64_t leaf = reader->position >> SLOT_BITS;
    size_t slot = reader->position & ((1 << SLOT_BITS) - 1);
    if ((leaf == base->leaf_count) != (reader->index == reader->count))
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "corrupt: its tree does not have the %" PRId64 " records that its header claims",
                   reader->count);
    if (leaf == base->leaf_count || failed(scope))
        return false;
    uint64_t number = ((const uint64_t *)base->leaves.data)[leaf];
    if (number != base->loaded || number == 0) {
        base->slots = read_page(scope, reader, number, LEAF_PAGE, base->page);
        base->loaded = failed(scope) ? 0 : number;
    }
    if (!failed(scope))
        read_record(scope, reader, slot, wanted);
    if (failed(scope))
        return false;
    reader->position = slot + 1 < base->slots ? reader->position + 1 : (leaf + 1) << SLOT_BITS;
    return true;
}

const reader_format lmdb_reader = {
    .id = SINGA_RECORDS_LMDB,
    .unit = "record",
    .open = open_database,
    .next = next,
    .release = release,
};
