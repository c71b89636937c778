/* One task of each base op. <singa/opset.h> says what they compute. */
#include "example.h"

static void copy(const task *work)
{
    for (int64_t i = 0; i < work->y->length; i++)
        put(*work->y, i, get(*work->x, i));
}

static void fill(const task *work)
{
    singa_fill_parameters ramp = work->parameters->fill;
    for (int64_t i = 0; i < work->y->length; i++) /* adding 0 would turn -0 into 0 */
        put(*work->y, i, REAL(ramp.step == 0 ? ramp.start : ramp.start + (double)i * ramp.step));
}

/* Word `position` of a Philox4x32-10 stream. The constants are part of the algorithm. */
static uint32_t philox(uint64_t seed, uint64_t stream, uint64_t position)
{
    uint32_t words[4] = {position / 4, position / 4 >> 32, stream, stream >> 32};
    for (uint32_t pass = 0; pass < 10; pass++) {
        uint64_t low = (uint64_t)words[0] * 0xd2511f53;
        uint64_t high = (uint64_t)words[2] * 0xcd9e8d57;
        words[0] = (high >> 32) ^ words[1] ^ (seed + pass * 0x9e3779b9);
        words[1] = high;
        words[2] = (low >> 32) ^ words[3] ^ ((seed >> 32) + pass * 0xbb67ae85);
        words[3] = low;
    }
    return words[position % 4];
}

static void randomize(const task *work)
{
    bool whole_words = work->y->operand->dtype == SINGA_INT32;
    for (int64_t i = 0; i < count_on(work->y->operand, ~0U); i++) {
        uint32_t word = philox(get(*work->x, 0).integer, get(*work->x, 1).integer, i);
        put(moved(*work->y, ~0U, i), 0, whole_words ? INTEGER(word) : REAL((word >> 8) * 0x1p-24));
    }
}

static void pointwise(const task *work)
{
    const singa_pointwise_parameters *program = &work->parameters->pointwise;
    number values[SINGA_MAX_INSTRUCTIONS] = {0};
    for (int64_t i = 0; i < work->y->length; i++) {
        for (int k = 0; k < program->count; k++) {
            const singa_instruction *step = &program->instructions[k];
            const uint8_t *from = step->arguments;
            number value = REAL(step->constant);
            if (step->function == SINGA_FN_LOAD)
                value = get(work->x[from[0]], i);
            else if (step->function == SINGA_FN_CAST)
                value = values[from[0]];
            else if (step->function != SINGA_FN_CONSTANT)
                value = evaluate(step->function, values[from[0]], values[from[1]], values[from[2]]);
            values[k] = convert(value, step->dtype);
        }
        put(*work->y, i, values[program->count - 1]);
    }
}

static const struct {
    singa_function function;
    double identity;
} reductions[] = {
    [SINGA_REDUCE_SUM] = {SINGA_FN_ADD, 0},
    [SINGA_REDUCE_PRODUCT] = {SINGA_FN_MUL, 1},
    [SINGA_REDUCE_MIN] = {SINGA_FN_MIN, INFINITY},
    [SINGA_REDUCE_MAX] = {SINGA_FN_MAX, -INFINITY},
};

static number identity(singa_reduction reduction, line x)
{
    return convert(REAL(reductions[reduction].identity), singa_dtype_arithmetic(x.operand->dtype));
}

static void reduce(const task *work)
{
    singa_reduction reduction = work->parameters->reduce.reduction;
    number total = identity(reduction, *work->x);
    for (int64_t part = 0; part < count_on(work->x->operand, work->other_axes); part++) {
        line x = moved(*work->x, work->other_axes, part);
        for (int64_t i = 0; i < x.length; i++)
            total = evaluate(reductions[reduction].function, total, get(x, i), total);
    }
    put(*work->y, 0, total);
}

static void scan(const task *work)
{
    singa_scan_parameters form = work->parameters->scan;
    number total = identity(form.reduction, *work->x);
    for (int64_t done = 0; done < work->x->length; done++) {
        int64_t i = form.reverse ? work->x->length - 1 - done : done;
        number before = total;
        total = evaluate(reductions[form.reduction].function, total, get(*work->x, i), total);
        put(*work->y, i, form.exclusive ? before : total);
    }
}

/* Whether element i goes before element j. NaN is the largest value, and ties keep their order. */
static bool precedes(line x, bool descending, int64_t i, int64_t j)
{
    number a = get(x, descending ? j : i);
    number b = get(x, descending ? i : j);
    if (!a.is_real)
        return a.integer != b.integer ? a.integer < b.integer : i < j;
    bool tied = a.real == b.real || (isnan(a.real) && isnan(b.real));
    return tied ? i < j : a.real < b.real || isnan(b.real);
}

static void arg_reduce(const task *work)
{
    bool largest = work->parameters->arg_reduce.reduction == SINGA_REDUCE_MAX;
    int64_t best = 0;
    bool is_nan = false;
    for (int64_t i = 0; i < work->x->length && !is_nan; i++) {
        is_nan = isnan(convert(get(*work->x, i), SINGA_FLOAT64).real);
        if (is_nan || precedes(*work->x, largest, i, best))
            best = i;
    }
    put(*work->y, 0, INTEGER(best));
}

/* Shell's sort, of the positions: qsort may allocate. */
static void sort(const task *work)
{
    bool descending = work->parameters->sort.descending;
    line x = work->x[0];
    line positions = work->y[1];
    for (int64_t i = 0; i < x.length; i++)
        put(positions, i, INTEGER(i));
    for (int64_t gap = x.length; gap > 1;) {
        gap = gap / 3 + 1;
        for (int64_t i = gap; i < x.length; i++) {
            for (int64_t j = i; j >= gap; j -= gap) {
                number earlier = get(positions, j - gap);
                number later = get(positions, j);
                if (precedes(x, descending, earlier.integer, later.integer))
                    break;
                put(positions, j - gap, later);
                put(positions, j, earlier);
            }
        }
    }
    for (int64_t i = 0; i < x.length; i++)
        put(work->y[0], i, get(x, get(positions, i).integer));
}

/* A queued kernel cannot fail, so it leaves word of a bad index for the next sync. */
static void gather(const task *work)
{
    for (int64_t i = 0; i < work->y->length; i++) {
        int64_t index = get(work->x[1], i).integer;
        if (index < 0 || index >= work->x[0].length)
            *work->fault = SINGA_OP_GATHER;
        else
            put(*work->y, i, get(work->x[0], index));
    }
}

static void scatter(const task *work)
{
    for (int64_t i = 0; i < work->x[1].length; i++) {
        int64_t index = get(work->x[1], i).integer;
        number value = get(work->x[2], i);
        if (index < 0 || index >= work->y->length)
            *work->fault = SINGA_OP_SCATTER;
        else if (work->parameters->scatter.accumulate)
            put(*work->y, index, evaluate(SINGA_FN_ADD, get(*work->y, index), value, value));
        else
            put(*work->y, index, value);
    }
}

/* Copies a few columns of b into the scratch, and runs every row of a past them. */
static void matmul(const task *work)
{
    float(*panel)[PANEL] = work->scratch;
    for (int64_t column = 0; column < work->y->length; column += PANEL) {
        int64_t width = work->y->length - column;
        for (int64_t k = 0; k < work->x[0].length; k++) {
            line b = moved(work->x[1], work->other_axes, k);
            for (int j = 0; j < PANEL; j++)
                panel[k][j] = j < width ? ((float *)b.first)[(column + j) * b.stride] : 0;
        }
        for (int64_t row = 0; row < count_on(work->y->operand, work->other_axes); row++) {
            line a = moved(work->x[0], work->other_axes, row);
            line y = moved(*work->y, work->other_axes, row);
            float sums[PANEL] = {0};
            for (int64_t k = 0; k < a.length; k++)
#pragma GCC unroll PANEL
                for (int j = 0; j < PANEL; j++)
                    sums[j] += ((float *)a.first)[k * a.stride] * panel[k][j];
            for (int j = 0; j < PANEL && j < width; j++)
                ((float *)y.first)[(column + j) * y.stride] = sums[j];
        }
    }
}

void (*const runners[])(const task *) = {
    [SINGA_OP_COPY] = copy,        [SINGA_OP_FILL] = fill,
    [SINGA_OP_RANDOM] = randomize, [SINGA_OP_POINTWISE] = pointwise,
    [SINGA_OP_REDUCE] = reduce,    [SINGA_OP_ARG_REDUCE] = arg_reduce,
    [SINGA_OP_MATMUL] = matmul,    [SINGA_OP_GATHER] = gather,
    [SINGA_OP_SCATTER] = scatter,  [SINGA_OP_SCAN] = scan,
    [SINGA_OP_SORT] = sort,
};
