/* Packs all the weights of a product or a convolution. */
#include "weights.h"

/* Rows that are packed at once, whose offsets fit on the stack. */
enum { TABLE_ROWS = 256 };

void offer_packing(const weight_source *source, int64_t floats, singa_prepared *prepared)
{
    const uint64_t odd_multiplier = 0x9e3779b97f4a7c15U;
    uint64_t words[sizeof *source / sizeof(uint64_t)];
    memcpy(words, source, sizeof words);
    uint64_t hash = (uint64_t)floats * TILE_COLUMNS;
    for (size_t index = 0; index < sizeof words / sizeof *words; index++) {
        hash = (hash ^ words[index]) * odd_multiplier;
        hash ^= hash >> 32;
    }
    prepared->packed_input = 1;
    prepared->packed_bytes = floats * sizeof(float);
    prepared->packed_layout = hash;
    prepared->packing_is_optional = true;
}

/* Some rows of the panel that starts at `column` of the group at `weights`. */
static void pack_weight_panel(const weight_source *source, const float *weights, cpu_range depths,
                              int64_t column, float *destination)
{
    int64_t tap[2] = {depths.begin / source->taps[1] % source->taps[0],
                      depths.begin % source->taps[1]};
    int64_t channel = depths.begin / (source->taps[0] * source->taps[1]);
    for (int64_t first = depths.begin; first < depths.end; first += TABLE_ROWS) {
        int64_t offsets[TABLE_ROWS];
        int64_t rows = smaller(TABLE_ROWS, depths.end - first);
        for (int64_t row = 0; row < rows; row++) {
            offsets[row] = source->first + channel * source->channel_stride +
                           tap[0] * source->tap_strides[0] + tap[1] * source->tap_strides[1];
            for (int axis = 1; axis >= 0 && ++tap[axis] == source->taps[axis]; axis--) {
                tap[axis] = 0;
                channel += axis == 0;
            }
        }
        pack_panels(destination + (first - depths.begin) * TILE_COLUMNS, TILE_COLUMNS,
                    weights + column * source->column_stride, offsets, rows, source->column_stride,
                    smaller(TILE_COLUMNS, source->columns - column));
    }
}

typedef struct packing_job {
    const weight_source *source;
    const float *weights;
    float *destination;
} packing_job;

static void pack_slice(const void *context, int slice, int slices)
{
    const packing_job *job = context;
    const weight_source *source = job->source;
    int64_t depth = weight_depth(source);
    int64_t across = divide_up(source->columns, TILE_COLUMNS);
    cpu_range own = slice_range(source->groups * across, 1, slice, slices);
    for (int64_t panel = own.begin; panel < own.end; panel++)
        pack_weight_panel(source, job->weights + panel / across * source->group_stride,
                          (cpu_range){0, depth}, panel % across * TILE_COLUMNS,
                          job->destination + panel * depth * TILE_COLUMNS);
}

void pack_weights(const cpu_device *device, const weight_source *source, const float *weights,
                  float *destination)
{
    parallel_for(device, slices_for(device, source->groups * packed_group_floats(source)),
                 pack_slice, &(packing_job){source, weights, destination});
}
