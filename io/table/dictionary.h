/* Distinct texts, numbered in the order of their arrival. */
#ifndef SINGA_IO_TABLE_DICTIONARY_H
#define SINGA_IO_TABLE_DICTIONARY_H

#include "span.h"

typedef struct dictionary_entry {
    text_span word; /* owned, and terminated too */
    int64_t tally;  /* for the caller; 0 at first */
} dictionary_entry;

/* It starts as zeros. */
typedef struct dictionary {
    int64_t count;
    dictionary_entry *entries;
    uint32_t *slots; /* an entry's number plus one, or 0 */
    size_t slot_count;
} dictionary;

/* The word's number, or -1. Adding returns that of a word that is there, and -1 after an error. */
int64_t dictionary_find(const dictionary *words, text_span word);
int64_t dictionary_add(singa_scope *scope, dictionary *words, text_span word);
void dictionary_free(dictionary *words);

#endif
