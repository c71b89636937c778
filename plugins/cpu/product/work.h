/* How a product's work is divided among threads, and the scratch memory of each. */
#ifndef SINGA_CPU_WORK_H
#define SINGA_CPU_WORK_H

#include "cpu.h"

/* The context of a task. */
typedef struct kernel_call {
    const void *kernel;
    const singa_arguments *arguments;
} kernel_call;

/* A core does about this many multiply-adds in one unit of slices_for. */
enum { MULTIPLY_ADDS_PER_WORK = 8 };

enum { GRID_AXES = 3 };

typedef struct grid_axis {
    int64_t count;
    int64_t granule;
    double overhead; /* what a piece costs beyond its share of `count`, in the same unit */
    int parts;
} grid_axis;

/* A box of work, cut into one smaller box for each slice. */
typedef struct work_grid {
    grid_axis axes[GRID_AXES];
    int slices;
} work_grid;

/* Sets `parts` and `slices` to the cut whose largest piece costs least. */
void grid_cut(work_grid *grid, const cpu_device *device, double multiply_adds);
/* Which part of an axis a slice has, and what that covers. It is never empty. */
int grid_part(const work_grid *grid, int axis, int slice);
cpu_range grid_range(const work_grid *grid, int axis, int slice);

/* The size of the fewest equal blocks, of about `limit` at most, that cover `count`. */
int64_t block_size(int64_t count, int64_t limit, int64_t granule);

/* The lengths of a workspace's tables and arrays. */
typedef struct workspace_size {
    int64_t rows;
    int64_t depth;
    int64_t a;
    int64_t b;
    int64_t sums;
} workspace_size;

typedef struct workspace {
    int64_t *row_offsets;
    int64_t *output_rows;
    int64_t *depth_offsets;
    int64_t *b_offsets;
    float *a;
    float *b;
    float *sums;
} workspace;

size_t workspace_bytes(const workspace_size *size);
workspace workspace_at(void *scratch, const workspace_size *size, int slice);

/* table[i] = i * step */
static inline void fill_offsets(int64_t *table, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        table[i] = i * step;
}

#endif
