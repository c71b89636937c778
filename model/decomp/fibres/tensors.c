/* The layouts as plain tensors, and back. The description is a list of int64:
 *     version, order, nonzeros, duplicates, the bits of the squared norm
 * and for each mode its size, its layout, and the size and layout of the pair that it starts.
 * A layout is its factors' modes and, unless there are none, its setting, its number of tiles and
 * the end of each. The layouts' vectors follow in the same order. */
#include "engine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FORMAT_VERSION = 1,
    HEADER_WORDS = 5,
    LAYOUT_WORDS = 7, /* with the size before it, and without its tiles */
    MOST_WORDS = HEADER_WORDS + 2 * FIBRES_MOST_MODES * (LAYOUT_WORDS + 2 * MOST_TILES)
};

struct words {
    int64_t *list;
    int64_t count;
    int64_t next;
    bool damaged;
};

static int count_vectors(const struct layout *layout)
{
    return layout->factors ? LAYOUT_INDICES + count_modes(layout->factors) : 0;
}

static void put(struct words *words, int64_t word)
{
    words->list[words->count++] = word;
}

static void put_layout(struct words *words, int64_t size, const struct layout *layout)
{
    put(words, size);
    put(words, layout->factors);
    if (!layout->factors)
        return;
    put(words, layout->setting.shared);
    put(words, layout->setting.tiled_mode);
    put(words, layout->setting.tile_bits);
    put(words, layout->setting.piece_size);
    put(words, layout->tile_count);
    for (int64_t tile = 1; tile <= layout->tile_count; tile++) {
        put(words, layout->tiles[tile].fibre);
        put(words, layout->tiles[tile].entry);
    }
}

singa_status fibres_describe(singa_scope *scope, struct fibres *fibres)
{
    struct words words = {.list = allocate_array(scope, MOST_WORDS, sizeof(int64_t))};
    if (!words.list)
        return singa_scope_status(scope);
    int64_t norm_bits;
    memcpy(&norm_bits, &fibres->facts.squared_norm, sizeof norm_bits);
    put(&words, FORMAT_VERSION);
    put(&words, fibres->order);
    put(&words, fibres->facts.nonzeros);
    put(&words, fibres->facts.duplicates);
    put(&words, norm_bits);
    for (int mode = 0; mode < fibres->order; mode++) {
        put_layout(&words, fibres->sizes[mode], &fibres->layouts[mode]);
        put_layout(&words, fibres->pairs[mode].size, &fibres->pairs[mode].layout);
    }
    fibres->description = vector_of_array(scope, SINGA_INT64, words.count, words.list);
    return singa_scope_status(scope);
}

singa_tensor *fibres_tensor(const struct fibres *fibres, int index)
{
    if (index-- == 0)
        return fibres->description;
    for (int place = 0; index >= 0 && place < 2 * fibres->order; place++) {
        const struct layout *layout =
            place % 2 ? &fibres->pairs[place / 2].layout : &fibres->layouts[place / 2];
        if (index < count_vectors(layout))
            return layout->vectors[index];
        index -= count_vectors(layout);
    }
    return NULL;
}

/* Gives `least` for a word that is missing or out of range. */
static int64_t get(struct words *words, int64_t least, int64_t most)
{
    bool sound = words->next < words->count && words->list[words->next] >= least &&
                 words->list[words->next] <= most;
    words->damaged |= !sound;
    return sound ? words->list[words->next++] : least;
}

struct reading {
    singa_scope *scope;
    struct words words;
    singa_tensor *const *vectors;
    int vectors_left;
};

/* The op checks the vectors' contents each time that it runs. */
static void get_layout(struct reading *reading, struct layout *layout)
{
    struct words *words = &reading->words;
    layout->factors = (mode_set)get(words, 0, MODE(SOURCE_MODES) - 1);
    if (!layout->factors)
        return;
    layout->setting.shared = (mode_set)get(words, 0, layout->factors);
    layout->setting.tiled_mode = (int32_t)get(words, 0, PAIR_MODE);
    layout->setting.tile_bits = (int32_t)get(words, 0, INT32_MAX);
    layout->setting.piece_size = (int32_t)get(words, 0, INT32_MAX);
    layout->tile_count = get(words, 0, MOST_TILES);
    words->damaged |= layout->setting.shared & ~layout->factors ||
                      count_vectors(layout) > (int)COUNT_OF(layout->vectors) ||
                      count_vectors(layout) > reading->vectors_left;
    struct tile *tiles = layout->tiles =
        allocate_cleared(reading->scope, layout->tile_count + 1, sizeof *tiles);
    if (!tiles || words->damaged)
        return;
    for (int64_t tile = 1; tile <= layout->tile_count; tile++) {
        tiles[tile].fibre = get(words, tiles[tile - 1].fibre + 1, INT32_MAX);
        tiles[tile].entry = get(words, tiles[tile - 1].entry + 1, INT32_MAX);
    }
    for (int which = 0; which < count_vectors(layout); which++)
        layout->vectors[which] = singa_retain(*reading->vectors++);
    reading->vectors_left -= count_vectors(layout);
    struct tile end = tiles[layout->tile_count];
    words->damaged |= singa_tensor_count(layout->vectors[LAYOUT_ROWS]) != end.fibre ||
                      singa_tensor_count(layout->vectors[LAYOUT_VALUES]) != end.entry;
}

static void get_fibres(struct reading *reading, struct fibres *fibres)
{
    struct words *words = &reading->words;
    int64_t version = get(words, 0, INT64_MAX);
    if (version != FORMAT_VERSION) {
        singa_fail(reading->scope, SINGA_ERROR_FORMAT,
                   "the sparse layout has version %" PRId64 ", but this singa reads version %d",
                   version, FORMAT_VERSION);
        return;
    }
    fibres->order = (int)get(words, 2, FIBRES_MOST_MODES);
    fibres->facts.nonzeros = get(words, 0, INT32_MAX);
    fibres->facts.duplicates = get(words, 0, INT32_MAX);
    int64_t norm_bits = get(words, INT64_MIN, INT64_MAX);
    memcpy(&fibres->facts.squared_norm, &norm_bits, sizeof norm_bits);
    for (int mode = 0; mode < fibres->order; mode++) {
        struct pair *pair = &fibres->pairs[mode];
        fibres->sizes[mode] = get(words, 0, INT32_MAX);
        get_layout(reading, &fibres->layouts[mode]);
        pair->size = get(words, 0, fibres->facts.nonzeros);
        get_layout(reading, &pair->layout);
        words->damaged |= !fibres->layouts[mode].factors || pair->layout.factors >> fibres->order;
    }
    if (words->damaged || words->next < words->count || reading->vectors_left > 0)
        singa_fail(reading->scope, SINGA_ERROR_FORMAT,
                   "the sparse layout's description is damaged, or does not match its tensors");
}

struct fibres *fibres_from_tensors(singa_scope *scope, singa_tensor *const *tensors, int count)
{
    if (count < 1 || singa_tensor_dtype(tensors[0]) != SINGA_INT64 ||
        singa_tensor_count(tensors[0]) > MOST_WORDS) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "the first tensor does not describe a sparse layout");
        return NULL;
    }
    struct words words = {.count = singa_tensor_count(tensors[0])};
    words.list = allocate_array(scope, words.count, sizeof(int64_t));
    singa_read(scope, tensors[0], words.list, words.count * sizeof(int64_t));
    struct fibres *fibres = allocate_cleared(scope, 1, sizeof *fibres);
    if (fibres && words.list && !failed(scope)) {
        fibres->description = singa_retain(tensors[0]);
        get_fibres(&(struct reading){scope, words, tensors + 1, count - 1}, fibres);
    }
    free(words.list);
    if (!failed(scope))
        return fibres;
    fibres_destroy(fibres);
    return NULL;
}
