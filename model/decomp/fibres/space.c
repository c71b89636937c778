/* The settings that make sense for a job, and the steps between them. */
#include "tune.h"

#include <stdio.h>
#include <string.h>

enum {
    LEAST_TILE_BYTES = 32 << 10,  /* a first-level cache, or a GPU's local memory */
    LEAST_TILE_NONZEROS = 1 << 12 /* on average: a call for fewer is mostly overhead */
};

/* The first leaves it to the backend. */
static const int32_t piece_sizes[] = {0, 256, 4096, 65536};

struct space space_of(const struct job *job)
{
    struct space space = {.factors = job->factors};
    double row_bytes = (double)job->rank * (double)singa_dtype_size(job->dtype);
    int64_t most_tiles = least_of(MOST_TILES, job->source->count / LEAST_TILE_NONZEROS);
    for (int mode = 0; mode < SOURCE_MODES; mode++) {
        int64_t size = job->factors & MODE(mode) ? job->source->sizes[mode] : 0;
        int least = 1;
        while (least < 31 &&
               (row_bytes * (1 << least) < LEAST_TILE_BYTES || most_tiles << least < size))
            least++;
        space.least_tile_bits[mode] = least;
        while (INT64_C(2) << space.most_tile_bits[mode] < size)
            space.most_tile_bits[mode]++;
    }
    return space;
}

/* Its place in the list, or the length of the list. */
static size_t find_piece_size(int32_t size)
{
    size_t place = 0;
    while (place < COUNT_OF(piece_sizes) && piece_sizes[place] != size)
        place++;
    return place;
}

bool space_has(const struct space *space, struct setting setting)
{
    if (setting.shared & ~space->factors || setting.shared == space->factors ||
        find_piece_size(setting.piece_size) == COUNT_OF(piece_sizes))
        return false;
    if (setting.tile_bits == 0)
        return setting.tiled_mode == 0;
    return setting.tiled_mode >= 0 && setting.tiled_mode < SOURCE_MODES &&
           setting.tile_bits >= space->least_tile_bits[setting.tiled_mode] &&
           setting.tile_bits <= space->most_tile_bits[setting.tiled_mode];
}

static bool next_tiling(const struct space *space, struct setting *setting)
{
    for (; setting->tiled_mode < SOURCE_MODES; setting->tiled_mode++) {
        int least = space->least_tile_bits[setting->tiled_mode];
        setting->tile_bits = setting->tile_bits ? setting->tile_bits + 1 : least;
        if (setting->tile_bits <= space->most_tile_bits[setting->tiled_mode])
            return true;
        setting->tile_bits = 0;
    }
    setting->tiled_mode = 0;
    return false;
}

bool next_setting(const struct space *space, struct setting *setting)
{
    setting->piece_size =
        piece_sizes[(find_piece_size(setting->piece_size) + 1) % COUNT_OF(piece_sizes)];
    if (setting->piece_size || next_tiling(space, setting))
        return true;
    setting->shared = (setting->shared - space->factors) & space->factors; /* the next subset */
    return setting->shared != space->factors;
}

static int draw_mode(mode_set modes, uint64_t random)
{
    for (uint64_t skipped = random % count_modes(modes); skipped > 0; skipped--)
        modes &= modes - 1;
    return __builtin_ctz(modes);
}

struct setting vary_setting(const struct space *space, struct setting setting, uint64_t random)
{
    enum { SHARE, EXCHANGE, RESIZE_TILES, TILE_AFRESH, SPLIT, MOVES };
    /* Separate bits of the number make the three choices. */
    int move = (int)((uint16_t)random % MOVES);
    int mode = draw_mode(space->factors, (uint16_t)(random >> 16));
    uint32_t choice = (uint32_t)(random >> 32);
    int tile_sizes = space->most_tile_bits[mode] - space->least_tile_bits[mode] + 1;
    if (move == SHARE) {
        setting.shared ^= MODE(mode);
    } else if (move == EXCHANGE && setting.shared) {
        setting.shared ^= MODE(draw_mode(setting.shared, choice));
        setting.shared |= MODE(mode);
    } else if (move == RESIZE_TILES && setting.tile_bits) {
        setting.tile_bits += choice % 2 ? 1 : -1;
    } else if (move == SPLIT) {
        setting.piece_size = piece_sizes[choice % COUNT_OF(piece_sizes)];
    } else if (tile_sizes > 0) {
        int size = (int)(choice % (tile_sizes + 1));
        setting.tiled_mode = size < tile_sizes ? mode : 0;
        setting.tile_bits = size < tile_sizes ? space->least_tile_bits[mode] + size : 0;
    }
    return setting;
}

bool same_setting(struct setting first, struct setting second)
{
    return memcmp(&first, &second, sizeof first) == 0;
}

struct setting_text describe_setting(struct setting setting)
{
    char shared[4 * SOURCE_MODES] = " none";
    int length = 0;
    for (int mode = 0; mode < SOURCE_MODES; mode++)
        if (setting.shared & MODE(mode))
            length += snprintf(shared + length, sizeof shared - length, " %d", mode + 1);
    char tiles[48] = "no tiles";
    if (setting.tile_bits)
        snprintf(tiles, sizeof tiles, "tiles of %d rows of mode %d", 1 << setting.tile_bits,
                 setting.tiled_mode + 1);
    char pieces[24] = "";
    if (setting.piece_size)
        snprintf(pieces, sizeof pieces, ", pieces of %d", setting.piece_size);
    struct setting_text result;
    snprintf(result.text, sizeof result.text, "shared modes%s, %s%s", shared, tiles, pieces);
    return result;
}
