/* Distinct texts, in a hash table with open addressing that is at most half full. */
#include "dictionary.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 16 };

/* The slot that holds the word, or the free one where it belongs. The hash is FNV-1a. */
static uint32_t *find_slot(const dictionary *words, text_span word)
{
    uint64_t hash = 0xCBF29CE484222325u;
    for (size_t index = 0; index < word.length; index++)
        hash = (hash ^ (unsigned char)word.text[index]) * 0x100000001B3u;
    for (size_t place = hash ^ hash >> 32;; place++) {
        uint32_t *slot = &words->slots[place & (words->slot_count - 1)];
        if (*slot == 0 || spans_equal(words->entries[*slot - 1].word, word))
            return slot;
    }
}

int64_t dictionary_find(const dictionary *words, text_span word)
{
    return words->count > 0 ? (int64_t)*find_slot(words, word) - 1 : -1;
}

static bool grow(singa_scope *scope, dictionary *words)
{
    dictionary grown = {.count = words->count};
    grown.slot_count = words->slot_count ? 2 * words->slot_count : FIRST_SLOTS;
    grown.entries = allocate_zeroed(scope, grown.slot_count / 2, sizeof *grown.entries);
    grown.slots = allocate_zeroed(scope, grown.slot_count, sizeof *grown.slots);
    if (!grown.entries || !grown.slots) {
        free(grown.entries);
        free(grown.slots);
        return false;
    }
    for (int64_t number = 0; number < words->count; number++) {
        grown.entries[number] = words->entries[number];
        *find_slot(&grown, grown.entries[number].word) = number + 1;
    }
    free(words->entries);
    free(words->slots);
    *words = grown;
    return true;
}

int64_t dictionary_add(singa_scope *scope, dictionary *words, text_span word)
{
    int64_t number = dictionary_find(words, word);
    if (number >= 0)
        return number;
    if ((size_t)words->count == words->slot_count / 2 && !grow(scope, words))
        return -1;
    char *copy = allocate_zeroed(scope, word.length + 1, 1);
    if (!copy)
        return -1;
    memcpy(copy, word.text, word.length);
    words->entries[words->count] = (dictionary_entry){.word = {copy, word.length}};
    *find_slot(words, word) = words->count + 1;
    return words->count++;
}

void dictionary_free(dictionary *words)
{
    for (int64_t number = 0; number < words->count; number++)
        free((char *)words->entries[number].word.text);
    free(words->entries);
    free(words->slots);
    *words = (dictionary){0};
}
