/* Distinct texts, in a hash table with open addressing that is at most half full. */
#include "dictionary.h"
#include "number.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 16 };

/* The multiplier is 2^64 over the golden ratio. */
static uint64_t mix(uint64_t hash, uint64_t bits)
{
    hash = (hash ^ bits) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* Pieces overlap, so that no loop runs over single bytes. */
static uint64_t hash_of(text_span word)
{
    const char *end = word.text + word.length;
    uint32_t halves[2] = {0};
    uint64_t hash = word.length;
    for (const char *at = word.text; end - at > WORD_BYTES; at += WORD_BYTES)
        hash = mix(hash, load_word(at));
    if (word.length >= WORD_BYTES)
        return mix(hash, load_word(end - WORD_BYTES));
    if (word.length >= sizeof *halves) {
        memcpy(&halves[0], word.text, sizeof *halves);
        memcpy(&halves[1], end - sizeof *halves, sizeof *halves);
    } else if (word.length > 0) {
        halves[0] = (uint8_t)*word.text << 8 | (uint8_t)word.text[word.length / 2] << 16;
        halves[1] = (uint8_t)end[-1];
    }
    return mix(hash, (uint64_t)halves[1] << 32 | halves[0]);
}

/* The slot that holds the word, or the free one where it belongs. */
static uint32_t *find_slot(const dictionary *words, text_span word)
{
    for (size_t place = mix(hash_of(word), 0);; place++) {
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
