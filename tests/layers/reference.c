/* Each layer's definition in plain float64. */
#include "reference.h"

#include <math.h>

static int64_t size_of(singa_shape shape, int axis)
{
    return axis < shape.rank ? shape.sizes[axis] : 1;
}

static int64_t or_one(int64_t value)
{
    return value ? value : 1;
}

/* The row-major position, or -1 outside the shape. */
static int64_t locate(singa_shape shape, const int64_t *index)
{
    int64_t position = 0;
    for (int axis = 0; axis < 4; axis++) {
        if (index[axis] < 0 || index[axis] >= size_of(shape, axis))
            return -1;
        position = position * size_of(shape, axis) + index[axis];
    }
    return position;
}

/* 0 outside the array, or if it is absent. */
static double at(array source, int64_t first, int64_t second, int64_t third, int64_t fourth)
{
    int64_t position = locate(source.shape, (int64_t[]){first, second, third, fourth});
    return source.values && position >= 0 ? source.values[position] : 0;
}

/* With one entry of the index replaced. */
static double along(array source, const int64_t *index, int axis, int64_t place)
{
    int64_t moved[] = {index[0], index[1], index[2], index[3]};
    moved[axis] = place;
    return at(source, moved[0], moved[1], moved[2], moved[3]);
}

static double here(array source, const int64_t *index)
{
    return along(source, index, 0, index[0]);
}

static double affine(const array *operands, double value, int64_t position)
{
    double scale = operands[WEIGHT].values ? operands[WEIGHT].values[position] : 1;
    return value * scale + (operands[BIAS].values ? operands[BIAS].values[position] : 0);
}

/* ---- Activations ---- */

double each_of(const example *row, const array *operands, const int64_t *index)
{
    return row->function(here(operands[X], index));
}

double prelu_of(const example *row, const array *operands, const int64_t *index)
{
    (void)row;
    double x = here(operands[X], index);
    return x > 0 ? x : x * operands[WEIGHT].values[index[1] % operands[WEIGHT].count];
}

double softmax_of(const example *row, const array *operands, const int64_t *index)
{
    double total = 0;
    for (int64_t place = 0; place < row->input.sizes[row->axis]; place++)
        total += exp(along(operands[X], index, row->axis, place));
    double share = exp(here(operands[X], index)) / total;
    return row->kind == LOGARITHM ? log(share) : share;
}

double linear_of(const example *row, const array *operands, const int64_t *index)
{
    int last = row->input.rank - 1;
    double total = at(operands[BIAS], index[last], 0, 0, 0);
    for (int64_t place = 0; place < row->input.sizes[last]; place++)
        total +=
            along(operands[X], index, last, place) * at(operands[WEIGHT], index[last], place, 0, 0);
    return total;
}

/* ---- Windows ---- */

/* The input position that a window's tap reads. */
static int64_t tap(const example *row, int side, int64_t window, int64_t offset)
{
    return window * or_one(row->stride[side]) + offset * or_one(row->dilation[side]) -
           row->before[side];
}

static double correlate(const example *row, array x, array weight, int64_t groups,
                        const int64_t *index)
{
    int64_t width = weight.shape.sizes[1];
    int64_t first = index[1] / (weight.shape.sizes[0] / groups) * width;
    double total = 0;
    for (int64_t channel = 0; channel < width; channel++)
        for (int64_t down = 0; down < size_of(weight.shape, 2); down++)
            for (int64_t across = 0; across < size_of(weight.shape, 3); across++)
                total += at(weight, index[1], channel, down, across) *
                         at(x, index[0], first + channel, tap(row, 0, index[2], down),
                            tap(row, 1, index[3], across));
    return total;
}

double conv_of(const example *row, const array *operands, const int64_t *index)
{
    return correlate(row, operands[X], operands[WEIGHT], or_one(row->groups), index) +
           at(operands[BIAS], index[1], 0, 0, 0);
}

double transposed_of(const example *row, const array *operands, const int64_t *index)
{
    array weight = operands[WEIGHT];
    int64_t inputs = weight.shape.sizes[0] / or_one(row->groups);
    int64_t first = index[1] / weight.shape.sizes[1] * inputs;
    double total = at(operands[BIAS], index[1], 0, 0, 0);
    for (int64_t down = 0; down < size_of(weight.shape, 2); down++) {
        for (int64_t across = 0; across < size_of(weight.shape, 3); across++) {
            int64_t y = index[2] - tap(row, 0, 0, down);
            int64_t x = index[3] - tap(row, 1, 0, across);
            if (y % or_one(row->stride[0]) != 0 || x % or_one(row->stride[1]) != 0)
                continue;
            for (int64_t channel = first; channel < first + inputs; channel++)
                total += at(weight, channel, index[1] % weight.shape.sizes[1], down, across) *
                         at(operands[X], index[0], channel, y / or_one(row->stride[0]),
                            x / or_one(row->stride[1]));
        }
    }
    return total;
}

double separable_of(const example *row, const array *operands, const int64_t *index)
{
    double total = at(operands[THIRD], index[1], 0, 0, 0);
    for (int64_t filter = 0; filter < operands[WEIGHT].shape.sizes[0]; filter++)
        total += at(operands[WEIGHT + 1], index[1], filter, 0, 0) *
                 correlate(row, operands[X], operands[WEIGHT], row->input.sizes[1],
                           (int64_t[]){index[0], filter, index[2], index[3]});
    return total;
}

double pool_of(const example *row, const array *operands, const int64_t *index)
{
    double largest = -INFINITY;
    double total = 0;
    double count = 0;
    for (int64_t down = 0; down < row->kernel[0]; down++) {
        for (int64_t across = 0; across < or_one(row->kernel[1]); across++) {
            int64_t cell[] = {index[0], index[1], tap(row, 0, index[2], down),
                              tap(row, 1, index[3], across)};
            bool inside = locate(row->input, cell) >= 0;
            largest = inside ? fmax(largest, here(operands[X], cell)) : largest;
            total += here(operands[X], cell);
            count += inside || row->kind == AVERAGE;
        }
    }
    return row->kind == MAXIMUM ? largest : total / count;
}

/* One window, from floor(i * in / out) to ceil((i + 1) * in / out). */
double adaptive_of(const example *row, const array *operands, const int64_t *index)
{
    example window = {.input = row->input, .kind = row->kind};
    for (int side = 0; side < 2; side++) {
        int64_t in = size_of(row->input, 2 + side);
        int64_t out = size_of(row->output, 2 + side);
        int64_t start = index[2 + side] * in / out;
        window.before[side] = -start;
        window.kernel[side] = ((index[2 + side] + 1) * in + out - 1) / out - start;
    }
    return pool_of(&window, operands, (int64_t[]){index[0], index[1], 0, 0});
}

/* ---- Norms ---- */

/* Among the run of `length` neighbours in memory that holds the position. */
static double standardize(const example *row, array x, int64_t position, int64_t length)
{
    const double *run = x.values + position / length * length;
    double mean = 0;
    for (int64_t place = 0; row->kind == CENTRED && place < length; place++)
        mean += run[place] / (double)length;
    double variance = 0;
    for (int64_t place = 0; place < length; place++)
        variance += pow(run[place] - mean, 2) / (double)length;
    return (x.values[position] - mean) / sqrt(variance + row->number);
}

double norm_of(const example *row, const array *operands, const int64_t *index)
{
    int64_t length = 1;
    for (int axis = row->axis; axis < row->input.rank; axis++)
        length *= row->input.sizes[axis];
    int64_t position = locate(row->input, index);
    return affine(operands, standardize(row, operands[X], position, length), position % length);
}

double group_norm_of(const example *row, const array *operands, const int64_t *index)
{
    int64_t length = operands[X].count / row->input.sizes[0] / row->groups;
    return affine(operands, standardize(row, operands[X], locate(row->input, index), length),
                  index[1]);
}

/* With alpha 0.5, beta 0.6 and k 2. */
double response_of(const example *row, const array *operands, const int64_t *index)
{
    int64_t size = row->kernel[0];
    double total = 0;
    for (int64_t offset = 0; offset < size; offset++)
        total += pow(along(operands[X], index, 1, index[1] - size / 2 + offset), 2);
    return here(operands[X], index) / pow(2 + 0.5 * total / (double)size, 0.6);
}

/* ---- Shapes ---- */

double same_order_of(const example *row, const array *operands, const int64_t *index)
{
    return operands[X].values[locate(row->output, index)];
}

/* The order 0, 2, 3, 1. */
double swapped_of(const example *row, const array *operands, const int64_t *index)
{
    (void)row;
    return at(operands[X], index[0], index[3], index[1], index[2]);
}

double slice_of(const example *row, const array *operands, const int64_t *index)
{
    return along(operands[X], index, row->axis, tap(row, 0, index[row->axis], 0));
}

double pad_of(const example *row, const array *operands, const int64_t *index)
{
    int64_t cell[] = {index[0], index[1], 0, 0};
    for (int side = 0; side < 2; side++) {
        int64_t last = size_of(row->input, 2 + side) - 1;
        int64_t place = index[2 + side] - row->before[side];
        int64_t nearest = (int64_t)fmin(fmax((double)place, 0), (double)last);
        int64_t places[] = {[CONSTANT] = place,
                            [REFLECT] = 2 * nearest - place,
                            [REPLICATE] = nearest,
                            [CIRCULAR] = (place + last + 1) % (last + 1)};
        cell[2 + side] = places[row->kind];
    }
    return locate(row->input, cell) < 0 ? row->number : here(operands[X], cell);
}

static double source_position(const example *row, int axis, int64_t place)
{
    double in = (double)size_of(row->input, axis);
    double out = (double)size_of(row->output, axis);
    if (row->kind == NEAREST)
        return floor((double)place * in / out);
    if (row->kind == ALIGNED)
        return (double)place * (in - 1) / fmax(out - 1, 1);
    return fmin(fmax(((double)place + 0.5) * in / out - 0.5, 0), in - 1);
}

double resize_of(const example *row, const array *operands, const int64_t *index)
{
    double y = source_position(row, 2, index[2]);
    double x = source_position(row, 3, index[3]);
    double total = 0;
    for (int64_t down = (int64_t)y; down <= (int64_t)y + 1; down++)
        for (int64_t across = (int64_t)x; across <= (int64_t)x + 1; across++)
            total += (1 - fabs(y - (double)down)) * (1 - fabs(x - (double)across)) *
                     at(operands[X], index[0], index[1], down, across);
    return total;
}

/* ---- Containers ---- */

/* x, and then tanh(x). */
double concat_of(const example *row, const array *operands, const int64_t *index)
{
    int64_t place = index[row->axis] - row->input.sizes[row->axis];
    return place < 0 ? here(operands[X], index) : tanh(along(operands[X], index, row->axis, place));
}

/* function(tanh(linear(x)) + the second linear(x), or x without one) */
double residual_of(const example *row, const array *operands, const int64_t *index)
{
    array shortcut[] = {operands[X], operands[THIRD], operands[FOURTH]};
    double skipped =
        operands[THIRD].values ? linear_of(row, shortcut, index) : here(operands[X], index);
    return row->function(tanh(linear_of(row, operands, index)) + skipped);
}

/* The first half of the channels, times the sigmoid of the second. */
double gate_of(const example *row, const array *operands, const int64_t *index)
{
    double gate = along(operands[X], index, 1, index[1] + row->output.sizes[1]);
    return here(operands[X], index) / (1 + exp(-gate));
}
