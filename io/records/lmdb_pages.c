/* Checking a file's pages before liblmdb writes to it, since that trusts the file and dies of a
 * damaged one. No page may be in a tree or on the free list twice. */
#include "lmdb_file.h"
#include "lmdb_layout.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <lmdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { META_COUNT = 2 };

typedef struct walk {
    bool is_index;
    const uint8_t *file;
    uint64_t file_bytes;
    uint64_t page_bytes;
    meta_page meta;
    uint8_t *claimed; /* a bit for each page */
    uint64_t claimed_count;
    uint64_t page; /* the last one entered */
    int tree;
    uint64_t entries;
    MDB_val last_key; /* of a branch or a leaf, in the order of the walk */
    bool last_is_leaf;
} walk;

static uint64_t word_at(const void *words, size_t index)
{
    uint64_t word;
    memcpy(&word, (const uint8_t *)words + index * sizeof word, sizeof word);
    return word;
}

static bool claim(walk *state, uint64_t number)
{
    if (number < META_COUNT || number > state->meta.last_page || isset(state->claimed, number))
        return false;
    setbit(state->claimed, number);
    state->claimed_count++;
    return true;
}

static const uint8_t *enter(walk *state, uint64_t number, int kind, page_header *header)
{
    if (number >= state->file_bytes / state->page_bytes || !claim(state, number))
        return NULL;
    const uint8_t *page = state->file + number * state->page_bytes;
    memcpy(header, page, sizeof *header);
    state->page = number;
    return header->number == number && header->kind == kind ? page : NULL;
}

/* Keys rise through the walk, but a leaf's may equal the branch's that leads to it. */
static bool follows(walk *state, MDB_val key, bool is_leaf)
{
    MDB_val last = state->last_key;
    int order;
    if (state->tree == FREE_TREE && key.mv_size != sizeof(uint64_t))
        return false;
    if (!last.mv_data) {
        order = 1;
    } else if (state->tree == FREE_TREE) {
        uint64_t before = word_at(last.mv_data, 0);
        order = (word_at(key.mv_data, 0) > before) - (word_at(key.mv_data, 0) < before);
    } else {
        order = memcmp(key.mv_data, last.mv_data, MIN(key.mv_size, last.mv_size));
        order = order != 0 ? order : (int)key.mv_size - (int)last.mv_size;
    }
    bool may_equal = is_leaf && !state->last_is_leaf;
    state->last_key = key;
    state->last_is_leaf = is_leaf;
    return order > 0 || (order == 0 && may_equal);
}

/* A long value has a run of pages, whose length stands where other pages describe their slots. */
static const uint8_t *long_value(walk *state, uint64_t first, uint64_t bytes)
{
    page_header header;
    const uint8_t *page = enter(state, first, VALUE_PAGE, &header);
    if (!page)
        return NULL;
    uint32_t count;
    memcpy(&count, page + offsetof(page_header, slots_end), sizeof count);
    if (sizeof header + bytes > count * state->page_bytes ||
        first + count > state->file_bytes / state->page_bytes)
        return NULL;
    for (uint64_t index = 1; index < count; index++)
        if (!claim(state, first + index))
            return NULL;
    return page + sizeof header;
}

/* A count, and then that many pages in falling order. */
static bool check_free_list(walk *state, const uint8_t *list, uint64_t bytes)
{
    if (bytes < sizeof(uint64_t) || word_at(list, 0) >= bytes / sizeof(uint64_t))
        return false;
    for (size_t index = 1; index <= word_at(list, 0); index++)
        if (!claim(state, word_at(list, index)) ||
            (index > 1 && word_at(list, index) > word_at(list, index - 1)))
            return false;
    return true;
}

static bool check_value(walk *state, const node_header *node, const uint8_t *value)
{
    state->entries++;
    if (state->is_index && state->tree == MAIN_TREE)
        return node->flags == 0;
    if (node->flags == VALUE_ON_OWN_PAGES)
        value = long_value(state, word_at(value, 0), node->size);
    return value && node->flags <= VALUE_ON_OWN_PAGES &&
           (state->tree == MAIN_TREE || check_free_list(state, value, node->size));
}

static bool check_page(walk *state, uint64_t number, int depth)
{
    bool is_leaf = depth == 1;
    page_header header;
    const uint8_t *page = enter(state, number, is_leaf ? LEAF_PAGE : BRANCH_PAGE, &header);
    size_t fewest = is_leaf || state->tree == FREE_TREE ? 1 : 2;
    if (!page || header.slots_end < sizeof header + fewest * sizeof(uint16_t) ||
        header.slots_end % 2 != 0 || header.slots_end > header.nodes_start ||
        header.nodes_start > state->page_bytes)
        return false;

    uint64_t used = 0;
    for (size_t slot = sizeof header; slot < header.slots_end; slot += sizeof(uint16_t)) {
        uint16_t start;
        node_header node;
        state->page = number;
        memcpy(&start, page + slot, sizeof start);
        if (start < header.nodes_start || start % 2 != 0 || start + sizeof node > state->page_bytes)
            return false;
        memcpy(&node, page + start, sizeof node);
        const uint8_t *key = page + start + sizeof node;
        uint64_t bytes = sizeof node + node.key_bytes;
        if (is_leaf)
            bytes += node.flags == VALUE_ON_OWN_PAGES ? sizeof(uint64_t) : node.size;
        used += roundup(bytes, 2);
        bool has_key = is_leaf || slot > sizeof header;
        if (start + bytes > state->page_bytes ||
            (has_key && !follows(state, (MDB_val){node.key_bytes, (void *)key}, is_leaf)))
            return false;
        if (is_leaf ? !check_value(state, &node, key + node.key_bytes)
                    : !check_page(state, (uint64_t)node.flags << 32 | node.size, depth - 1))
            return false;
    }
    state->page = number;
    return used == state->page_bytes - header.nodes_start;
}

static bool check_tree(walk *state, int which)
{
    const tree_header *tree = &state->meta.trees[which];
    state->tree = which;
    state->entries = 0;
    state->last_key = (MDB_val){0};
    if (tree->depth > MAX_DEPTH || (tree->depth == 0) != (tree->root == UINT64_MAX) ||
        (tree->depth > 0 && !check_page(state, tree->root, tree->depth)))
        return false;
    return state->entries == tree->entries;
}

static bool read_meta(walk *state, int descriptor)
{
    meta_page metas[META_COUNT];
    for (size_t index = 0; index < META_COUNT; index++) {
        meta_page *meta = &metas[index];
        if (pread(descriptor, meta, sizeof *meta, index * state->page_bytes) != sizeof *meta)
            return false;
        uint64_t bytes = state->page_bytes = meta->trees[FREE_TREE].page_bytes;
        if (meta->page.kind != META_PAGE || meta->magic != lmdb_magic ||
            meta->version != DATA_VERSION || bytes < SMALLEST_PAGE || bytes > LARGEST_PAGE ||
            !powerof2(bytes) || bytes != metas[0].trees[FREE_TREE].page_bytes)
            return false;
    }
    uint64_t newest = metas[1].transaction > metas[0].transaction;
    const meta_page *meta = &metas[newest];
    state->meta = *meta;
    /* Another process may be writing, so the size must be no older than the header. */
    struct stat status;
    state->file_bytes = fstat(descriptor, &status) == 0 ? status.st_size : 0;
    /* A page may lie past the end of the file, but then a free list has its number. */
    return meta->transaction % META_COUNT == newest && meta->transaction < INT64_MAX &&
           meta->last_page >= META_COUNT - 1 &&
           meta->last_page < state->file_bytes / sizeof(uint64_t) &&
           (meta->trees[FREE_TREE].flags & ~(MDB_NOSUBDIR | MDB_FIXEDMAP)) == MDB_INTEGERKEY &&
           meta->trees[MAIN_TREE].flags == 0;
}

static bool check_trees(walk *state)
{
    if (!check_tree(state, MAIN_TREE) || !check_tree(state, FREE_TREE))
        return false;
    /* Each commit but the first frees pages, and lists them under its own number. */
    const void *last_key = state->last_key.mv_data;
    uint64_t last_commit = last_key ? word_at(last_key, 0) : MIN(state->meta.transaction, 1);
    if (!state->is_index)
        return last_commit <= state->meta.transaction;
    return last_commit == state->meta.transaction &&
           META_COUNT + state->claimed_count == state->meta.last_page + 1;
}

static bool check_file(singa_scope *scope, walk *state, int descriptor)
{
    void *file = mmap(NULL, state->file_bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    if (file == MAP_FAILED) {
        singa_fail(scope, errno == ENOMEM ? SINGA_ERROR_MEMORY : SINGA_ERROR_IO,
                   "cannot map its pages: %s", strerror(errno));
        return false;
    }
    state->file = file;
    state->claimed = allocate_zeroed(scope, state->meta.last_page / CHAR_BIT + 1, 1);
    bool is_sound = state->claimed && check_trees(state);
    free(state->claimed);
    munmap(file, state->file_bytes);
    return is_sound;
}

void lmdb_check_pages(singa_scope *scope, int descriptor, bool is_index)
{
    walk state = {.is_index = is_index};
    if (read_meta(&state, descriptor) && check_file(scope, &state, descriptor))
        return;
    if (!is_index && state.meta.trees[MAIN_TREE].flags != 0)
        singa_fail(
            scope, SINGA_ERROR_UNSUPPORTED,
            "its keys repeat or are not in the order of their bytes, so it can only be read");
    singa_fail(scope, SINGA_ERROR_FORMAT, "%s is truncated or damaged, near page %" PRIu64,
               is_index ? "its index" : "it", state.page);
}
