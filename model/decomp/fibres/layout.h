/* The nonzeros in the order that one product needs: by tile, by row, and by shared indices. */
#ifndef SINGA_MODEL_FIBRES_LAYOUT_H
#define SINGA_MODEL_FIBRES_LAYOUT_H

#include "source.h"

enum { MOST_TILES = 1024 };

/* One product: the mode of its rows, and the modes of its factors. */
struct job {
    struct source *source;
    int mode;
    mode_set factors;
    singa_dtype dtype;
    int64_t rank;
};

/* What may be chosen about a layout. Settings that mean the same have the same bytes. */
struct setting {
    mode_set shared;    /* the modes that are sorted next after the row, and shared by a fibre */
    int32_t tiled_mode; /* 0 without tiles */
    int32_t tile_bits;  /* a tile has 2^tile_bits rows of that mode; 0 asks for no tiles */
    int32_t piece_size;
};

/* Where a tile starts. Its offsets count from its own first nonzero, and have one more element. */
struct tile {
    int64_t fibre;
    int64_t entry;
};

/* The indices of the shared modes come first, and each kind is in the order of the modes. */
enum { LAYOUT_ROWS, LAYOUT_OFFSETS, LAYOUT_VALUES, LAYOUT_INDICES };

struct layout {
    mode_set factors; /* 0 if there is no layout */
    struct setting setting;
    int64_t tile_count;
    struct tile *tiles; /* and one more, for the end */
    singa_tensor *vectors[LAYOUT_INDICES + SINGA_MAX_MTTKRP_FACTORS];
};

static inline int count_modes(mode_set modes)
{
    return __builtin_popcount(modes);
}

/* With `consume`, takes over each array of the source, or frees it as soon as it has been read,
 * to keep the peak of memory down. Free the layout after an error too. */
singa_status layout_build(singa_scope *scope, struct layout *layout, const struct job *job,
                          struct setting setting, bool consume);
void layout_free(struct layout *layout);

/* One MTTKRP for each tile. `factors` has an element for each of the SOURCE_MODES. */
singa_status layout_multiply(singa_scope *scope, const struct layout *layout,
                             singa_tensor *const *factors, singa_tensor *result);

#endif
