/* Chooses a product's kernel, tile and splits from its shape and the device's limits. */
#include "product.h"

#include <math.h>

enum {
    GPU_LANES = 4,
    CPU_LANES = 16,
    /* The finishing kernel adds the splits one after another. */
    MOST_SPLITS = 256,
    /* A kernel counts a split's steps in 32 bits. */
    LONGEST_SPLIT = 1 << 30
};

int sum_vector_width(const recipe *plan, singa_dtype dtype)
{
    return (int)larger(recipe_device(plan)->vector_width / (dtype == SINGA_FLOAT64 ? 2 : 1), 1);
}

/* How far an index moves in memory when it grows by 1; very far, if it cannot or does not. */
static int64_t nearest_step(const space *within, const position *steps)
{
    int coordinate = 0;
    while (coordinate < COORDINATES - 1 && within->sizes[coordinate].value == 1)
        coordinate++;
    int64_t step = steps[coordinate].offset;
    return within->count < 2 || step == 0 ? INT64_MAX : larger(step, -step);
}

bool runs_along_depth(const product *work, const factor *x, const space *lines)
{
    return nearest_step(&work->shape.depth, x->depth) < nearest_step(lines, x->lines);
}

static int64_t count_tiles(const product_shape *shape, int64_t rows, int64_t columns)
{
    return shape->batch.count * divide_up(shape->rows.count, rows) *
           divide_up(shape->columns.count, columns);
}

/* Splits the depth until there are about `wanted` tasks, while each keeps `least_depth`. */
static tiling share_out(const product_shape *shape, int64_t rows, int64_t columns, int64_t wanted,
                        int64_t least_depth)
{
    int64_t tiles = count_tiles(shape, rows, columns);
    int64_t depth = larger(shape->depth.count, 1);
    int64_t splits = larger(smaller(smaller(wanted / tiles, MOST_SPLITS), depth / least_depth), 1);
    int64_t split_depth = smaller(round_up(divide_up(depth, splits), TILED_DEPTH), LONGEST_SPLIT);
    splits = divide_up(depth, split_depth);
    return (tiling){.tasks = tiles * splits,
                    .column_tiles = divisor_of(divide_up(shape->columns.count, columns)),
                    .row_tiles = divisor_of(divide_up(shape->rows.count, rows)),
                    .splits = divisor_of(splits),
                    .split_depth = split_depth,
                    .tile_rows = (int32_t)rows,
                    .tile_columns = (int32_t)columns};
}

static double outputs_of(const product_shape *shape)
{
    return (double)shape->batch.count * (double)shape->rows.count * (double)shape->columns.count;
}

static bool has_scattered_result(const product *work)
{
    return work->layouts[RESULT].column > 1;
}

static method direct_method(const recipe *plan, const product *work)
{
    /* Short splits also keep what neighbouring tasks share in the cache. */
    enum { TASKS_PER_UNIT = 2048, LEAST_DEPTH = 64 };
    const device_traits *device = recipe_device(plan);
    int lanes = device->cpu_style ? CPU_LANES : GPU_LANES;
    int64_t wanted = (int64_t)device->units * TASKS_PER_UNIT;
    return (method){.kind = DIRECT,
                    .tiles = share_out(&work->shape, 1, lanes, wanted, LEAST_DEPTH),
                    .lanes = lanes,
                    .cost = INFINITY};
}

/* The size of the fewest equal parts that are multiples of `multiple`, and at most `most`. */
static int64_t even_part(int64_t count, int64_t most, int64_t multiple)
{
    return round_up(divide_up(count, divide_up(count, most)), multiple);
}

static method blocked_method(const recipe *plan, const product *work)
{
    enum {
        TASKS_PER_UNIT = 4,
        /* With less, adding the splits up costs more than idle threads do. */
        LEAST_DEPTH = 1024,
        /* Multiplications that are worth waking a thread for. */
        LEAST_WORK = 1 << 19
    };
    const product_shape *shape = &work->shape;
    int64_t units = recipe_device(plan)->units;
    int64_t panel = 2 * (int64_t)sum_vector_width(plan, work->dtype);
    int64_t multiple = larger(panel, CPU_LANES);
    int64_t rows = even_part(shape->rows.count, BLOCKED_ROWS, BLOCKED_STRIP);
    int64_t columns = even_part(shape->columns.count, BLOCKED_COLUMNS, multiple);
    double depth = (double)shape->depth.count;
    tiling tiles = share_out(shape, rows, columns, units * TASKS_PER_UNIT, LEAST_DEPTH);
    while (tiles.tasks < units && larger(rows, columns) > 2 * multiple &&
           (double)(rows * columns) * depth >= 2 * LEAST_WORK) {
        if (rows > columns)
            rows = round_up(rows / 2, BLOCKED_STRIP);
        else
            columns = round_up(columns / 2, multiple);
        tiles = share_out(shape, rows, columns, units * TASKS_PER_UNIT, LEAST_DEPTH);
    }

    /* In cycles: one for a panel's multiplication, and for each element that moves alone. */
    double tile_cost = (double)(rows * divide_up(smaller(columns, shape->columns.count), panel));
    if (runs_along_depth(work, &work->b, &shape->columns))
        tile_cost += (double)smaller(columns, shape->columns.count);
    double cost = (double)count_tiles(shape, rows, columns) * tile_cost * depth;
    if (has_scattered_result(work))
        cost += 4 * outputs_of(shape);
    return (method){.kind = BLOCKED, .tiles = tiles, .lanes = CPU_LANES, .cost = cost};
}

typedef struct tile_form {
    int columns;
    int quads;
    double slowness; /* a work-item with fewer sums reads more local memory for each product */
} tile_form;

static size_t tiled_local_bytes(int64_t rows, int64_t columns, singa_dtype dtype)
{
    enum { TASK_BYTES = 64 };
    size_t number_bytes = singa_dtype_size(singa_dtype_arithmetic(dtype));
    return (rows + columns + 2L * TILED_PADDING) * TILED_DEPTH * number_bytes +
           (rows + columns + 2L * TILED_TABLE) * sizeof(position) + TASK_BYTES;
}

/* Its cost is infinite if the form does not fit the device. */
static method tiled_method(const recipe *plan, const product *work, const tile_form *form)
{
    enum {
        GROUPS_PER_UNIT = 2,
        LEAST_DEPTH = 128,
        /* In steps of k: a group's start and end, and a result that is not coalesced. */
        OVERHEAD = 32,
        SCATTER_OVERHEAD = 128
    };
    const device_traits *device = recipe_device(plan);
    int64_t side = 4L * form->quads;
    int64_t rows = usual_group_size(plan) / (form->columns / side) * side;
    bool spills = work->dtype == SINGA_FLOAT64 && form->quads > 1;
    if (rows == 0 || spills ||
        tiled_local_bytes(rows, form->columns, work->dtype) > device->local_bytes)
        return (method){.cost = INFINITY};

    tiling tiles = share_out(&work->shape, rows, form->columns,
                             (int64_t)device->units * GROUPS_PER_UNIT, LEAST_DEPTH);
    int64_t steps = tiles.split_depth + (has_scattered_result(work) ? SCATTER_OVERHEAD : OVERHEAD);
    double turns = (double)divide_up(tiles.tasks, device->units);
    return (method){.kind = TILED,
                    .tiles = tiles,
                    .lanes = GPU_LANES,
                    .quads = form->quads,
                    .cost = turns * (double)(rows * form->columns * steps) * form->slowness};
}

method choose_method(const recipe *plan, const product *work)
{
    /* With 256 work-items, these are 128 by 128, 64 by 64, and 128 by 32. */
    static const tile_form forms[] = {{128, 2, 1}, {64, 1, 1.5}, {32, 1, 1.6}};
    method best = direct_method(plan, work);
    if (work->a_column_step)
        return best;
    if (recipe_device(plan)->cpu_style)
        return blocked_method(plan, work);
    for (size_t index = 0; index < sizeof forms / sizeof forms[0]; index++) {
        method next = tiled_method(plan, work, &forms[index]);
        if (next.cost < best.cost)
            best = next;
    }
    return best;
}
