/* What a recurrent layer and its gradient share: the sizes, the saved state and the threads. */
#ifndef SINGA_CPU_RECURRENT_H
#define SINGA_CPU_RECURRENT_H

#include "multiply.h"

#define describe_layer ISA(describe_layer)
#define run_steps ISA(run_steps)

enum {
    MOST_GATES = 4,
    /* A step works on so many sequences and units at once, whose sums stay in the cache. */
    SEQUENCE_BLOCK = 8 * TILE_ROWS,
    UNIT_BLOCK = 64
};

/* A position is a time of one sequence. Private arrays have them in x's order, so that one product
 * serves all. The saved state has a row for each: its gates, and then an LSTM's c or the hidden
 * part of a GRU's new gate. The plain cells save nothing, as y tells all. */
typedef struct recurrent_layer {
    cpu_kernel base;
    singa_cell cell;
    bool reverse;
    bool batch_major;
    int gates;
    int64_t times;
    int64_t batch;
    int64_t features;
    int64_t width;
    int64_t row_floats; /* of the state, and of other arrays of gates */
    operand_strides strides;
    /* Slices own sequences. Only when those are too few do they also divide the hidden units. */
    int batch_parts;
    int unit_parts;
} recurrent_layer;

/* Fails for what the kernels do not handle. */
bool describe_layer(const cpu_device *device, const singa_request *request, recurrent_layer *layer);

/* One slice's share of one step. */
typedef struct step_part {
    const void *kernel;
    const singa_arguments *arguments;
    int slice;
    int64_t step;
    cpu_range sequences; /* at most SEQUENCE_BLOCK */
    cpu_range units;     /* from a multiple of TILE_COLUMNS */
} step_part;

/* Calls `work` for steps 0 to steps - 1. A step may read all units of its sequences' last one. */
void run_steps(const recurrent_layer *layer, const singa_arguments *arguments, int64_t steps,
               void (*work)(const step_part *part));

/* An odd number of cache lines, so that rows spread over all the sets of a cache. */
static inline int64_t spread_row(int64_t floats)
{
    return (divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static inline int64_t time_of(const recurrent_layer *layer, int64_t step)
{
    return layer->reverse ? layer->times - 1 - step : step;
}

static inline int64_t position_of(const recurrent_layer *layer, int64_t time, int64_t sequence)
{
    return layer->batch_major ? sequence * layer->times + time : time * layer->batch + sequence;
}

/* From one position to the next in x or dx, or -1 if that is not the same everywhere. */
static inline int64_t position_stride(const recurrent_layer *layer, const int64_t *strides)
{
    if (layer->times == 1 || layer->batch == 1)
        return strides[0] + strides[1];
    if (layer->batch_major)
        return strides[1] == layer->times * strides[0] ? strides[0] : -1;
    return strides[0] == layer->batch * strides[1] ? strides[1] : -1;
}

static inline bool is_active(const recurrent_layer *layer, const singa_arguments *arguments,
                             int64_t time, int64_t sequence)
{
    const int64_t *lengths = input_address(arguments, SINGA_RECURRENT_LENGTHS);
    int64_t stride = layer->strides.inputs[SINGA_RECURRENT_LENGTHS][0];
    return time >= 0 && time < layer->times && (!lengths || time < lengths[sequence * stride]);
}

/* A row of an operand [T, B, H], or with `second` 0, of an operand [B, H]. */
static inline const float *input_row(const recurrent_layer *layer, const singa_arguments *arguments,
                                     int slot, int64_t first, int64_t second)
{
    const float *data = present_address(arguments->inputs[slot]);
    const int64_t *strides = layer->strides.inputs[slot];
    return data + first * strides[0] + second * strides[1];
}

static inline float *output_row(const recurrent_layer *layer, const singa_arguments *arguments,
                                int slot, int64_t first, int64_t second)
{
    float *data = present_address(arguments->outputs[slot]);
    const int64_t *strides = layer->strides.outputs[slot];
    return data + first * strides[0] + second * strides[1];
}

/* The hidden units of one vector. */
typedef struct unit_lanes {
    int64_t first;
    int64_t count;
    int64_t width; /* from one gate to the next */
} unit_lanes;

ALWAYS_INLINE vector load_gate(const float *row, int gate, unit_lanes at)
{
    return vector_load_up_to(row + gate * at.width + at.first, at.count);
}

ALWAYS_INLINE void store_gate(float *row, int gate, unit_lanes at, vector value)
{
    vector_store_up_to(row + gate * at.width + at.first, value, at.count);
}

/* Once inlined, whole vectors have a loop without tests for the edge. */
ALWAYS_INLINE void for_each_vector(cpu_range units, int64_t width,
                                   void (*work)(const void *rows, unit_lanes at), const void *rows)
{
    int64_t unit = units.begin;
    for (; unit + LANES <= units.end; unit += LANES)
        work(rows, (unit_lanes){unit, LANES, width});
    if (unit < units.end)
        work(rows, (unit_lanes){unit, units.end - unit, width});
}

/* The nth of the blocks of units that a step visits. Odd steps go backwards, and so begin with the
 * weights that the step before left in the cache. */
static inline cpu_range units_in_turn(const step_part *part, int64_t nth, int64_t blocks)
{
    int64_t block = part->step % 2 ? blocks - 1 - nth : nth;
    return range_from(part->units.begin + block * UNIT_BLOCK, UNIT_BLOCK, part->units.end);
}

#endif
