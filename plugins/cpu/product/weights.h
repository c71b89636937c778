/* Weights that are packed whole, once, for as long as the core sees them unchanged. */
#ifndef SINGA_CPU_WEIGHTS_H
#define SINGA_CPU_WEIGHTS_H

#include "tile.h"

#define offer_packing ISA(offer_packing)
#define pack_weights ISA(pack_weights)

/* With more rows to multiply, packing at each run costs under 1%, and a copy is not worth its
 * memory. */
enum { MOST_ROWS_TO_KEEP = 4096 };

/* For each group, a matrix [depth, columns], whose depth runs over channels and then taps. */
typedef struct weight_source {
    int64_t groups;
    int64_t channels;
    int64_t taps[2];
    int64_t columns;
    int64_t first; /* in elements, as are the strides, which may be negative */
    int64_t group_stride;
    int64_t channel_stride;
    int64_t tap_strides[2];
    int64_t column_stride;
} weight_source;

static inline int64_t weight_depth(const weight_source *source)
{
    return source->channels * source->taps[0] * source->taps[1];
}

/* One group's share of the packed form: panels that span the depth. */
static inline int64_t packed_group_floats(const weight_source *source)
{
    return weight_depth(source) * round_up(source->columns, TILE_COLUMNS);
}

/* Panels that span `depth`, from row `k` and a multiple of TILE_COLUMNS on. */
static inline panels packed_panels(const float *packed, int64_t depth, int64_t k, int64_t column)
{
    return (panels){packed + column * depth + k * TILE_COLUMNS, TILE_COLUMNS, depth * TILE_COLUMNS};
}

/* What is read after a block of `columns` that ends at row `k`: the next rows, or the next block,
 * which may be the end. */
static inline const float *packed_after(const float *block, int64_t depth, int64_t k,
                                        int64_t columns)
{
    return block + (k < depth ? k * TILE_COLUMNS : round_up(columns, TILE_COLUMNS) * depth);
}

/* Tells the core that the kernel would like input 1 in `floats` floats. Kernels with equal sources
 * and equal sizes share one copy. */
void offer_packing(const weight_source *source, int64_t floats, singa_prepared *prepared);

void pack_weights(const cpu_device *device, const weight_source *source, const float *weights,
                  float *destination);

#endif
