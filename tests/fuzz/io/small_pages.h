/* LMDB files with the smallest pages, where a changed byte is eight times as likely to matter. */
#ifndef SINGA_TESTS_FUZZ_SMALL_PAGES_H
#define SINGA_TESTS_FUZZ_SMALL_PAGES_H

#include "readers.h"
#include "records/lmdb_layout.h"

#include <string.h>

/* liblmdb keeps to the size of page that it finds in a file. */
static inline blob empty_database(uint16_t free_tree_flags)
{
    uint8_t pages[2][SMALLEST_PAGE] = {0};
    for (size_t number = 0; number < COUNT_OF(pages); number++) {
        meta_page meta = {
            .page = {.number = number, .kind = META_PAGE},
            .magic = lmdb_magic,
            .version = DATA_VERSION,
            .trees = {{.page_bytes = SMALLEST_PAGE, .flags = free_tree_flags, .root = UINT64_MAX},
                      {.root = UINT64_MAX}},
            .last_page = 1,
        };
        memcpy(pages[number], &meta, sizeof meta);
    }
    return blob_of(pages, sizeof pages);
}

#endif
