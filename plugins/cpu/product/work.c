/* Cuts a product's work into slices, and lays out their scratch memory. */
#include "work.h"

#include <math.h>

static int64_t granules(const grid_axis *axis)
{
    return divide_up(axis->count, axis->granule);
}

static double piece_cost(const grid_axis *axis, int parts)
{
    return (double)slice_range(axis->count, axis->granule, 0, parts).end + axis->overhead;
}

void grid_cut(work_grid *grid, const cpu_device *device, double multiply_adds)
{
    int most = slices_for(device, (int64_t)fmin(multiply_adds / MULTIPLY_ADDS_PER_WORK, 0x1p62));
    grid_axis *axes = grid->axes;
    double least = INFINITY;
    for (int first = (int)smaller(most, granules(&axes[0])); first >= 1; first--) {
        for (int second = (int)smaller(most / first, granules(&axes[1])); second >= 1; second--) {
            int third = (int)smaller(most / (first * second), granules(&axes[2]));
            double cost = piece_cost(&axes[0], first) * piece_cost(&axes[1], second) *
                          piece_cost(&axes[2], third);
            if (cost >= least)
                continue;
            least = cost;
            axes[0].parts = first;
            axes[1].parts = second;
            axes[2].parts = third;
            grid->slices = first * second * third;
        }
    }
}

int grid_part(const work_grid *grid, int axis, int slice)
{
    for (int inner = GRID_AXES - 1; inner > axis; inner--)
        slice /= grid->axes[inner].parts;
    return slice % grid->axes[axis].parts;
}

cpu_range grid_range(const work_grid *grid, int axis, int slice)
{
    const grid_axis *cut = &grid->axes[axis];
    return slice_range(cut->count, cut->granule, grid_part(grid, axis, slice), cut->parts);
}

int64_t block_size(int64_t count, int64_t limit, int64_t granule)
{
    int64_t blocks = divide_up(count, larger(granule, limit / granule * granule));
    return round_up(divide_up(count, blocks), granule);
}

static size_t table_bytes(int64_t count)
{
    return round_up(count * (int64_t)sizeof(int64_t), CACHE_LINE);
}

static size_t array_bytes(int64_t count)
{
    return round_up(count * (int64_t)sizeof(float), CACHE_LINE);
}

size_t workspace_bytes(const workspace_size *size)
{
    return 2 * table_bytes(size->rows) + 2 * table_bytes(size->depth) + array_bytes(size->a) +
           array_bytes(size->b) + array_bytes(size->sums);
}

static void *take(char **next, size_t bytes)
{
    *next += bytes;
    return *next - bytes;
}

workspace workspace_at(void *scratch, const workspace_size *size, int slice)
{
    char *next = (char *)scratch + slice * workspace_bytes(size);
    workspace space;
    space.row_offsets = take(&next, table_bytes(size->rows));
    space.output_rows = take(&next, table_bytes(size->rows));
    space.depth_offsets = take(&next, table_bytes(size->depth));
    space.b_offsets = take(&next, table_bytes(size->depth));
    space.a = take(&next, array_bytes(size->a));
    space.b = take(&next, array_bytes(size->b));
    space.sums = take(&next, array_bytes(size->sums));
    return space;
}
