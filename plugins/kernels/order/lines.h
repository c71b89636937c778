/* The skeleton of the ops along an axis. Their operands are sets of lines, which it shares out
 * among teams of work-items; lines.cl and team.cl are its device side. See docs/kernels.md. */
#ifndef KERNELS_LINES_H
#define KERNELS_LINES_H

#include "recipe.h"

extern const char order_lines_source[];

static inline int64_t power_of_two_from(int64_t least)
{
    int64_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

/* The structs of lines.cl. */
typedef struct lines {
    axes shape; /* of the bundles */
    divisor bundles;
    divisor parts;
    int64_t width; /* the lines along axis 0 of the shape */
    int64_t length;
    int64_t part_length;
    int32_t across;
    int32_t team_shift; /* a group has 2^team_shift teams */
} lines;

typedef struct line_steps {
    strides between;
    int64_t along;
    int32_t dtype;
    int32_t bytes;
} line_steps;

/* More would pass the 1024 bytes of arguments that OpenCL promises. */
enum { MOST_LINE_OPERANDS = 9 };

/* Arrays that agree in every size but that of `axis`. The first gives the length of the lines and
 * their order. Any other may be NULL. */
typedef struct line_operands {
    int axis;
    int count;
    const array *of[MOST_LINE_OPERANDS];
} line_operands;

/* Calls `add` once or, with more axes than a kernel takes, once for each of several slices. */
typedef void line_planner(recipe *plan, const line_operands *operands, const void *options);
void add_in_slices(recipe *plan, line_planner *add, const line_operands *operands,
                   const void *options);

/* Dense scratch with the shape and the order of axes of `model`, but `size` on one axis. */
array scratch_like(recipe *plan, const array *model, singa_dtype dtype, int axis, int64_t size);

/* ---- One work-item for each part of a line ---- */

/* Neighbours take neighbouring lines if that is nearer in memory. */
lines cut_lines(const line_operands *operands, int64_t part_length);
/* For a kernel that starts with `lines shape` and a LINES parameter for each operand. */
void pass_lines(recipe *plan, const lines *shape, const line_operands *operands, int lanes);
/* Launches such a kernel with a work-item for each task, and passes those arguments. */
void launch_parts(recipe *plan, source *code, const char *kernel, const lines *shape,
                  const line_operands *operands);

/* ---- One team for each part of a bundle of lines ---- */

enum {
    ALONG = 1,       /* a bundle is one line, whatever the layout */
    ACROSS = 2,      /* a bundle is several lines, whatever the layout */
    IN_PARTS = 4,    /* lines may be cut, to fill the device and to keep sums short */
    IN_SEQUENCE = 8, /* across lines, a team is one work-item */
    MIXED = 16       /* load_lanes and store_lanes meet several dtypes */
};

typedef struct teams {
    lines shape;
    singa_dtype fast_dtype; /* the one that moves in wide accesses */
    bool any_dtype;
    int lanes;
    int group_size;
} teams;

/* Without a shape, for a kernel that wants only load_lanes and store_lanes. */
teams lanes_for(const recipe *plan, singa_dtype dtype);
teams form_teams(const recipe *plan, const line_operands *operands, singa_dtype dtype, int rules);
/* Has `number`, which is the arithmetic type of `dtype`, with load_number and store_number. */
source *number_source(recipe *plan, int group_size, singa_dtype dtype);
/* Has team.cl too, and then `file`. */
source *team_source(recipe *plan, const teams *work, const char *file);
/* As launch_parts. The operands may be others than the teams were formed for, with equal lines. */
void launch_teams(recipe *plan, source *code, const char *kernel, const teams *work,
                  const line_operands *operands);

#endif
