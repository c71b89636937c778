/* The base ops other than the pointwise program. <singa/opset.h> says what each computes. */
#include "example.h"

#include <math.h>
#include <string.h>

static line input_line(const kernel *self, const singa_arguments *arguments, int slot, int64_t row)
{
    return line_of(&self->inputs[slot], arguments->inputs[slot], self->axis, row);
}

static line output_line(const kernel *self, const singa_arguments *arguments, int slot, int64_t row)
{
    return line_of(&self->outputs[slot], arguments->outputs[slot], self->axis, row);
}

static int64_t row_count(const kernel *self)
{
    return line_count(&self->outputs[0], self->axis);
}

void run_fill(const kernel *self, const singa_arguments *arguments)
{
    singa_fill_parameters fill = self->parameters.fill;
    for (int64_t row = 0; row < row_count(self); row++) {
        line y = output_line(self, arguments, 0, row);
        for (int64_t i = 0; i < y.length; i++) {
            /* Adding 0 would turn -0 into 0. */
            number value = {fill.step == 0 ? fill.start : fill.start + (double)i * fill.step};
            put(&y, i, value, SINGA_FLOAT64);
        }
    }
}

/* Word `position` of a Philox4x32-10 stream. The constants are part of the algorithm. */
static uint32_t philox(uint64_t seed, uint64_t stream, uint64_t position)
{
    uint32_t key[2] = {seed, seed >> 32};
    uint32_t words[4] = {position / 4, position / 4 >> 32, stream, stream >> 32};
    for (int pass = 0; pass < 10; pass++) {
        uint64_t low = (uint64_t)words[0] * 0xd2511f53;
        uint64_t high = (uint64_t)words[2] * 0xcd9e8d57;
        words[0] = (high >> 32) ^ words[1] ^ key[0];
        words[1] = high;
        words[2] = (low >> 32) ^ words[3] ^ key[1];
        words[3] = low;
        key[0] += 0x9e3779b9;
        key[1] += 0xbb67ae85;
    }
    return words[position % 4];
}

void run_random(const kernel *self, const singa_arguments *arguments)
{
    line state = line_of(&self->inputs[0], arguments->inputs[0], 0, 0);
    uint64_t seed = get(&state, 0).integer;
    uint64_t stream = get(&state, 1).integer;
    for (int64_t row = 0; row < row_count(self); row++) {
        line y = output_line(self, arguments, 0, row);
        for (int64_t i = 0; i < y.length; i++) {
            uint32_t word = philox(seed, stream, row * y.length + i);
            put(&y, i, (number){y.dtype == SINGA_INT32 ? word : (word >> 8) * 0x1p-24},
                SINGA_FLOAT64);
        }
    }
}

/* Running totals are float64 or int64. */
static singa_dtype total_dtype(singa_dtype dtype)
{
    return singa_dtype_is_float(dtype) ? SINGA_FLOAT64 : SINGA_INT64;
}

static number combine(singa_reduction reduction, singa_dtype dtype, number total, number value)
{
    static const singa_function functions[] = {
        [SINGA_REDUCE_SUM] = SINGA_FN_ADD,
        [SINGA_REDUCE_PRODUCT] = SINGA_FN_MUL,
        [SINGA_REDUCE_MIN] = SINGA_FN_MIN,
        [SINGA_REDUCE_MAX] = SINGA_FN_MAX,
    };
    return evaluate(functions[reduction], total_dtype(dtype), total, value, value);
}

static number identity(singa_reduction reduction, singa_dtype dtype)
{
    static const int64_t largest[] = {[SINGA_INT32] = INT32_MAX,
                                      [SINGA_INT64] = INT64_MAX,
                                      [SINGA_UINT8] = UINT8_MAX,
                                      [SINGA_BOOL] = 1};
    static const int64_t smallest[] = {
        [SINGA_INT32] = INT32_MIN, [SINGA_INT64] = INT64_MIN, [SINGA_UINT8] = 0, [SINGA_BOOL] = 0};
    if (reduction == SINGA_REDUCE_SUM || reduction == SINGA_REDUCE_PRODUCT)
        return convert((number){reduction == SINGA_REDUCE_PRODUCT}, SINGA_FLOAT64, dtype);
    if (singa_dtype_is_float(dtype))
        return (number){reduction == SINGA_REDUCE_MIN ? INFINITY : -INFINITY};
    return (number){.integer = reduction == SINGA_REDUCE_MIN ? largest[dtype] : smallest[dtype]};
}

/* Each output gathers lines along one of the reduced axes, one line for each position on the rest.
 */
void run_reduce(const kernel *self, const singa_arguments *arguments)
{
    singa_reduce_parameters reduce = self->parameters.reduce;
    const singa_operand *input = &self->inputs[0];
    uint32_t rest = reduce.axes & ~(1U << self->axis);
    int64_t parts = count_over(input, rest);
    int64_t length = count_over(input, reduce.axes) / parts;
    int64_t outputs = count_over(input, ~reduce.axes);
    line x = input_line(self, arguments, 0, 0);
    line y = output_line(self, arguments, 0, 0);
    for (int64_t output = 0; output < outputs; output++) {
        char *first = address_of(arguments->inputs[0]) + offset_of(input, ~reduce.axes, output);
        number total = identity(reduce.reduction, x.dtype);
        for (int64_t part = 0; part < parts; part++) {
            x.first = first + offset_of(input, rest, part);
            for (int64_t i = 0; i < length; i++)
                total = combine(reduce.reduction, x.dtype, total, get(&x, i));
        }
        y.first = address_of(arguments->outputs[0]) + offset_of(&self->outputs[0], ~0U, output);
        put(&y, 0, total, x.dtype);
    }
}

void run_scan(const kernel *self, const singa_arguments *arguments)
{
    singa_scan_parameters scan = self->parameters.scan;
    for (int64_t row = 0; row < row_count(self); row++) {
        line x = input_line(self, arguments, 0, row);
        line y = output_line(self, arguments, 0, row);
        number total = identity(scan.reduction, x.dtype);
        for (int64_t done = 0; done < x.length; done++) {
            int64_t i = scan.reverse ? x.length - 1 - done : done;
            number before = total;
            total = combine(scan.reduction, x.dtype, total, get(&x, i));
            put(&y, i, scan.exclusive ? before : total, x.dtype);
        }
    }
}

static bool is_nan(singa_dtype dtype, number value)
{
    return singa_dtype_is_float(dtype) && isnan(value.real);
}

/* Whether a comes strictly before b, with NaN as the largest value. */
static bool precedes(singa_dtype dtype, bool descending, number a, number b)
{
    number low = descending ? b : a;
    number high = descending ? a : b;
    if (!singa_dtype_is_float(dtype))
        return low.integer < high.integer;
    return low.real < high.real || (isnan(high.real) && !isnan(low.real));
}

void run_arg_reduce(const kernel *self, const singa_arguments *arguments)
{
    bool largest = self->parameters.arg_reduce.reduction == SINGA_REDUCE_MAX;
    for (int64_t row = 0; row < row_count(self); row++) {
        line x = input_line(self, arguments, 0, row);
        line y = output_line(self, arguments, 0, row);
        int64_t best = 0;
        for (int64_t i = 1; i < x.length && !is_nan(x.dtype, get(&x, best)); i++)
            if (is_nan(x.dtype, get(&x, i)) ||
                precedes(x.dtype, largest, get(&x, i), get(&x, best)))
                best = i;
        put(&y, 0, (number){.integer = best}, SINGA_INT64);
    }
}

/* A merge sort of positions in x. qsort is not stable, and may allocate. */
static void sort_positions(const line *x, bool descending, int64_t *positions, int64_t *spare,
                           int64_t count)
{
    if (count < 2)
        return;
    int64_t half = count / 2;
    sort_positions(x, descending, positions, spare, half);
    sort_positions(x, descending, positions + half, spare, count - half);
    memcpy(spare, positions, half * sizeof *spare);
    for (int64_t left = 0, right = half, done = 0; left < half; done++) {
        bool overtakes = right < count && precedes(x->dtype, descending, get(x, positions[right]),
                                                   get(x, spare[left]));
        positions[done] = overtakes ? positions[right++] : spare[left++];
    }
}

void run_sort(const kernel *self, const singa_arguments *arguments)
{
    int64_t *order = (int64_t *)address_of(arguments->scratch);
    for (int64_t row = 0; row < row_count(self); row++) {
        line x = input_line(self, arguments, 0, row);
        line values = output_line(self, arguments, 0, row);
        line positions = output_line(self, arguments, 1, row);
        for (int64_t i = 0; i < x.length; i++)
            order[i] = i;
        sort_positions(&x, self->parameters.sort.descending, order, order + x.length, x.length);
        for (int64_t i = 0; i < x.length; i++) {
            put(&values, i, get(&x, order[i]), x.dtype);
            put(&positions, i, (number){.integer = order[i]}, SINGA_INT64);
        }
    }
}

/* A kernel cannot fail once it is queued, so it leaves word of a bad index for the next sync. */
static bool check_index(const kernel *self, const singa_arguments *arguments, int64_t index,
                        int64_t length)
{
    if (index >= 0 && index < length)
        return true;
    *(int32_t *)address_of(arguments->fault) = self->op;
    return false;
}

void run_gather(const kernel *self, const singa_arguments *arguments)
{
    for (int64_t row = 0; row < row_count(self); row++) {
        line x = input_line(self, arguments, 0, row);
        line indices = input_line(self, arguments, 1, row);
        line y = output_line(self, arguments, 0, row);
        for (int64_t i = 0; i < y.length; i++) {
            int64_t index = get(&indices, i).integer;
            bool valid = check_index(self, arguments, index, x.length);
            put(&y, i, valid ? get(&x, index) : (number){0}, x.dtype);
        }
    }
}

/* Each line is built in the scratch, so that sums of 16-bit floats round only once. */
void run_scatter(const kernel *self, const singa_arguments *arguments)
{
    number *totals = (number *)address_of(arguments->scratch);
    for (int64_t row = 0; row < row_count(self); row++) {
        line indices = input_line(self, arguments, 1, row);
        line source = input_line(self, arguments, 2, row);
        line y = output_line(self, arguments, 0, row);
        for (int64_t i = 0; i < y.length; i++)
            totals[i] = get(&y, i);
        for (int64_t i = 0; i < source.length; i++) {
            int64_t index = get(&indices, i).integer;
            if (!check_index(self, arguments, index, y.length))
                continue;
            number value = get(&source, i);
            if (self->parameters.scatter.accumulate)
                value = combine(SINGA_REDUCE_SUM, y.dtype, totals[index], value);
            totals[index] = value;
        }
        for (int64_t i = 0; i < y.length; i++)
            put(&y, i, totals[i], y.dtype);
    }
}

/* y[column + j] = the sum over k of a[k] * panel[k, j] */
static void multiply_row(const line *a, const double *panel, const line *y, int64_t column)
{
    double sums[PANEL_WIDTH] = {0};
    for (int64_t k = 0; k < a->length; k++) {
        double factor = get(a, k).real;
        for (int j = 0; j < PANEL_WIDTH; j++)
            sums[j] += factor * panel[k * PANEL_WIDTH + j];
    }
    for (int j = 0; j < PANEL_WIDTH && column + j < y->length; j++)
        put(y, column + j, (number){sums[j]}, SINGA_FLOAT64);
}

/* Copies a few columns of b into the scratch, as dense doubles, and runs every row of a past them.
 */
void run_matmul(const kernel *self, const singa_arguments *arguments)
{
    double *panel = (double *)address_of(arguments->scratch);
    int64_t height = self->outputs[0].shape[self->axis - 1];
    int64_t width = self->outputs[0].shape[self->axis];
    int64_t depth = self->inputs[0].shape[self->axis];
    for (int64_t batch = 0; batch < row_count(self) / height; batch++) {
        for (int64_t column = 0; column < width; column += PANEL_WIDTH) {
            for (int64_t k = 0; k < depth; k++) {
                line b = input_line(self, arguments, 1, batch * depth + k);
                for (int j = 0; j < PANEL_WIDTH; j++)
                    panel[k * PANEL_WIDTH + j] = column + j < width ? get(&b, column + j).real : 0;
            }
            for (int64_t row = batch * height; row < (batch + 1) * height; row++) {
                line a = input_line(self, arguments, 0, row);
                line y = output_line(self, arguments, 0, row);
                multiply_row(&a, panel, &y, column);
            }
        }
    }
}
