/* What a recurrent layer and its gradient share: the sizes, the saved state and the threads. */
#ifndef SINGA_CPU_RECURRENT_H
#define SINGA_CPU_RECURRENT_H

#include "panel.h"

#define describe_layer ISA(describe_layer)
#define run_steps ISA(run_steps)
#define put_state ISA(put_state)
#define take_state ISA(take_state)
#define plan_projection ISA(plan_projection)
#define run_projection ISA(run_projection)
#define pack_gate_columns ISA(pack_gate_columns)
#define pack_gate_rows ISA(pack_gate_rows)
#define pack_bias ISA(pack_bias)
#define multiply_by_dots ISA(multiply_by_dots)
#define plan_gradient_products ISA(plan_gradient_products)
#define run_gradient_products ISA(run_gradient_products)

enum {
    MOST_GATES = 4,
    /* The sums of so many sequences stay in the cache until their cells read them. */
    SEQUENCE_BLOCK = 8 * PANEL_TILE_ROWS
};

/* The two products that feed a cell. Only in a GRU do their gradients differ. */
enum { INPUT_SIDE, HIDDEN_SIDE, SIDES };

/* Sequences go through time in groups, each on one thread. A position is a step of one sequence,
 * and they are numbered by group, then by step, then by sequence, so that a thread's lie together.
 * A matrix of gates has a row for each. Its columns are a vector of units for each gate, then the
 * next such vectors, so a panel of units has whole panels of gates. */
typedef struct recurrent_layer {
    cpu_kernel base;
    singa_cell cell;
    bool reverse;
    int gates;
    int64_t times;
    int64_t batch;
    int64_t positions;
    int64_t features;
    int64_t width;
    int64_t gate_columns;
    operand_strides strides;

    /* The saved state: the gates, and an LSTM's c before each step and after the last, or the
     * hidden part of a GRU's new gate. The plain cells save nothing, as y tells all. */
    panel_place saved_gates;
    panel_place saved_inner;
    int64_t saved_floats;

    /* Slices own groups. Only where that pays for meeting after each step do they also divide
     * the hidden units. */
    int64_t group; /* sequences in each but the last */
    int batch_parts;
    int unit_parts;
} recurrent_layer;

/* Fails for what the kernels do not handle. */
bool describe_layer(const cpu_device *device, const singa_request *request, recurrent_layer *layer);

/* ---- Rows and columns ---- */

static inline int64_t time_of(const recurrent_layer *layer, int64_t step)
{
    return layer->reverse ? layer->times - 1 - step : step;
}

static inline bool is_active(const recurrent_layer *layer, const singa_arguments *arguments,
                             int64_t time, int64_t sequence)
{
    const int64_t *lengths = input_address(arguments, SINGA_RECURRENT_LENGTHS);
    int64_t stride = layer->strides.inputs[SINGA_RECURRENT_LENGTHS][0];
    return !lengths || time < lengths[sequence * stride];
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

static inline cpu_range group_from(const recurrent_layer *layer, int64_t sequence)
{
    return range_from(sequence, layer->group, layer->batch);
}

/* A group's first row at a step, in a matrix that has `steps` rows for each sequence. */
static inline int64_t first_row(cpu_range group, int64_t step, int64_t steps)
{
    return group.begin * steps + step * length_of(group);
}

/* The same in a matrix of what is carried from step to step, with rows for an even step and an odd
 * one. Groups are a page apart, or one thread's hardware prefetches would take another's lines. */
static inline int64_t carried_row(const recurrent_layer *layer, int64_t first, int64_t step)
{
    enum { GAP_ROWS = 4096 / sizeof(float[PANEL_COLUMNS]) };
    return 2 * first + divide_up(first, layer->group) * GAP_ROWS + step % 2 * layer->group;
}

static inline panel_place reserve_carried(const recurrent_layer *layer, int64_t *block_floats)
{
    return reserve_panels(block_floats, carried_row(layer, round_up(layer->batch, layer->group), 0),
                          layer->width);
}

/* Walks through the positions in order. */
typedef struct position_walk {
    cpu_range group;
    int64_t step;
    int64_t sequence;
} position_walk;

static inline position_walk walk_from(const recurrent_layer *layer, int64_t position)
{
    int64_t first = smaller(position / layer->times, layer->batch - 1);
    cpu_range group = group_from(layer, first - first % layer->group);
    int64_t within = position - group.begin * layer->times;
    return (position_walk){group, within / length_of(group),
                           group.begin + within % length_of(group)};
}

/* Returns the position that it leaves. */
static inline position_walk walk_on(const recurrent_layer *layer, position_walk *walk)
{
    position_walk left = *walk;
    if (++walk->sequence < walk->group.end)
        return left;
    if (++walk->step == layer->times)
        *walk = (position_walk){.group = group_from(layer, walk->group.end)};
    walk->sequence = walk->group.begin;
    return left;
}

/* Whether an active step begins with the y of the step before, and not with the first h. */
static inline bool follows_a_step(const recurrent_layer *layer, const singa_arguments *arguments,
                                  int64_t step, int64_t sequence)
{
    return step > 0 && is_active(layer, arguments, time_of(layer, step - 1), sequence);
}

/* For the gradient, which has y among its inputs. */
static inline const float *h_before_step(const recurrent_layer *layer,
                                         const singa_arguments *arguments, int64_t step,
                                         int64_t sequence)
{
    if (!follows_a_step(layer, arguments, step, sequence))
        return input_row(layer, arguments, SINGA_RECURRENT_H, sequence, 0);
    return input_row(layer, arguments, SINGA_RECURRENT_Y, time_of(layer, step - 1), sequence);
}

/* The columns of the gates of units that begin with a vector. */
static inline cpu_range columns_of(const recurrent_layer *layer, cpu_range units)
{
    return (cpu_range){units.begin * layer->gates, round_up(units.end, LANES) * layer->gates};
}

/* The rows of a weight that the vector of gates at `column` stands for. */
static inline cpu_range weight_rows_of(const recurrent_layer *layer, int64_t column)
{
    int64_t gate = column / LANES % layer->gates;
    int64_t unit = column / LANES / layer->gates * LANES;
    return range_from(gate * layer->width + unit, LANES, (gate + 1) * layer->width);
}

/* Where each gate of one vector of units starts. */
typedef struct gate_vectors {
    float *of[MOST_GATES];
} gate_vectors;

static inline gate_vectors gates_at(const recurrent_layer *layer, panel_matrix gates, int64_t unit)
{
    gate_vectors result = {{0}};
    for (int gate = 0; gate < layer->gates; gate++)
        result.of[gate] = panel_cell(gates, 0, unit * layer->gates + gate * LANES);
    return result;
}

ALWAYS_INLINE vector load_row(const float *first, int64_t row)
{
    return vector_load(first + row * PANEL_COLUMNS);
}

ALWAYS_INLINE void store_row(float *first, int64_t row, vector value)
{
    vector_store(first + row * PANEL_COLUMNS, value);
}

/* ---- recurrent_steps.c ---- */

/* One slice's share of one step, for one panel of units. */
typedef struct step_part {
    const void *kernel;
    const singa_arguments *arguments;
    int64_t step;
    cpu_range sequences; /* a group */
    cpu_range units;
    fetch_queue *queue;
} step_part;

/* A step may read all units of its group's last one. Before step 0 comes `begin`, and after the
 * last comes `end`, which sees the number of steps as its own. These two get a slice's units at
 * once. */
typedef struct step_work {
    int64_t steps;
    void (*begin)(const step_part *part);
    void (*step)(const step_part *part);
    void (*end)(const step_part *part);
} step_work;

void run_steps(const recurrent_layer *layer, const singa_arguments *arguments,
               const step_work *work);

/* Copy the part's share of an input [B, H] to its group's rows, or those to an output. */
void put_state(const step_part *part, panel_matrix rows, int slot);
void take_state(const step_part *part, panel_matrix rows, int slot);

static inline panel_matrix carried_rows(const step_part *part, panel_place place, int64_t step)
{
    return rows_after(panels_in(part->arguments->scratch, place),
                      carried_row(part->kernel, part->sequences.begin, step));
}

/* ---- recurrent_weights.c: each function does the gates in `columns`, of one side ---- */

/* The weight with a column for each gate and unit, with a row for each, and the bias as one row. */
void pack_gate_columns(const recurrent_layer *layer, const singa_arguments *arguments, int side,
                       cpu_range columns, panel_matrix packed);
void pack_gate_rows(const recurrent_layer *layer, const singa_arguments *arguments, int side,
                    cpu_range columns, panel_matrix packed);
void pack_bias(const recurrent_layer *layer, const singa_arguments *arguments, int side,
               cpu_range columns, panel_matrix packed);

/* One row of a side's product with its bias, from the weight as it lies. The first of the columns
 * goes to column 0 of `sums`. */
void multiply_by_dots(const recurrent_layer *layer, const singa_arguments *arguments, int side,
                      cpu_range columns, const float *operand, panel_matrix sums);

static inline int64_t depth_of(const recurrent_layer *layer, int side)
{
    return side == INPUT_SIDE ? layer->features : layer->width;
}

/* ---- recurrent_products.c: the products over all positions ---- */

/* A grid of rows and columns, whose slices each have a matrix for a block of rows. */
typedef struct product_shares {
    work_grid grid;
    int64_t row_block;
    panel_place block; /* the first slice's */
    int64_t block_floats;
    int64_t claims; /* where the rows are positions: a counter for each slice */
} product_shares;

/* gates = x weight + bias. Where the packed weight's data is NULL, it takes dot products. */
typedef struct projection {
    panel_matrix weight;
    panel_matrix bias;
    panel_matrix gates;
} projection;

product_shares plan_projection(const cpu_device *device, const recurrent_layer *layer,
                               int64_t *scratch_floats);
void run_projection(const recurrent_layer *layer, const singa_arguments *arguments,
                    const product_shares *shares, projection operands);

/* The gradients of x, the weights and the biases, from those of the gates. */
typedef struct gradient_products {
    panel_place dgates[SIDES];
    panel_place input_weight; /* as pack_gate_rows leaves it */
    panel_place dweights[SIDES];
    product_shares to_x;
    product_shares to_weight[SIDES];
} gradient_products;

gradient_products plan_gradient_products(const cpu_device *device, const recurrent_layer *layer,
                                         int64_t *scratch_floats);
void run_gradient_products(const recurrent_layer *layer, const singa_arguments *arguments,
                           const gradient_products *products);

#endif
