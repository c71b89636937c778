/* What every device-wide kernel starts from. source.c defines the types and the capitalised names.
 *
 * The input is cut into segments, and each segment into `parts` pieces. A work-group takes a run of
 * pieces; on the chunks path, it is one work-item. Groups meet only between kernels. */

/* As in call.h. */
typedef struct prim_numbers {
    ulong starts[6];
    ulong count;
    ulong segments;
    ulong is_ragged;
    ulong parts;
    ulong tasks;
    ulong outputs;
    ulong mode;
    ulong settings[4];
} prim_numbers;

typedef struct prim_job {
    const __global prim_input *input;
    const __global prim_side *side;
    __global prim_output *output;
    __global prim_second *second;
    __global uchar *work;
    const __global ulong *offsets;
    prim_numbers numbers;
} prim_job;

/* Every kernel has the same parameters, and opens with `prim_job job = JOB;`. */
#define KERNEL(name)                                                                               \
    __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void name(                         \
        const __global uchar *input, const __global uchar *side, __global uchar *output,           \
        __global uchar *second, __global uchar *work, const __global uchar *offsets,               \
        prim_numbers numbers)

#define JOB                                                                                        \
    {                                                                                              \
        (const __global prim_input *)(input + numbers.starts[0]),                                  \
            (const __global prim_side *)(side + numbers.starts[1]),                                \
            (__global prim_output *)(output + numbers.starts[2]),                                  \
            (__global prim_second *)(second + numbers.starts[3]), work + numbers.starts[4],        \
            (const __global ulong *)(offsets + numbers.starts[5]), numbers                         \
    }

/* The job must dissolve into registers, or every element pays to read its fields. */
#ifdef NO_INLINING
#define FUNCTION static
#else
#define FUNCTION static inline __attribute__((always_inline))
#endif

#if TILES
#define ITEM ((uint)get_local_id(0))
#define SYNCHRONISE() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define ITEM 0u
#define SYNCHRONISE()
#endif

#define TILE (GROUP * ITEMS)

FUNCTION ulong prim_divide_up(ulong dividend, ulong divisor)
{
    return (dividend + divisor - 1) / divisor;
}

/* The first task of a group, which is also where those of the group before it end. */
FUNCTION ulong prim_first_task(const prim_job *job, ulong group)
{
    return min(group * prim_divide_up(job->numbers.tasks, get_num_groups(0)), job->numbers.tasks);
}

#define EACH_TASK(task, job)                                                                       \
    for (ulong task = prim_first_task(job, get_group_id(0)),                                       \
               task##_end = prim_first_task(job, get_group_id(0) + 1);                             \
         task < task##_end; task++)

typedef struct prim_piece {
    ulong segment;
    ulong part;
    ulong segment_begin;
    ulong segment_end;
    ulong begin;
    ulong end;
} prim_piece;

FUNCTION prim_piece prim_locate(const prim_job *job, ulong number)
{
    prim_piece piece;
    piece.segment = number / job->numbers.parts;
    piece.part = number % job->numbers.parts;
    if (job->numbers.is_ragged) {
        /* The host cannot check offsets, so bad ones are kept inside the range here. */
        piece.segment_end = min(job->offsets[piece.segment + 1], job->numbers.count);
        piece.segment_begin = min(job->offsets[piece.segment], piece.segment_end);
    } else {
        ulong length = job->numbers.count / job->numbers.segments;
        piece.segment_begin = piece.segment * length;
        piece.segment_end = piece.segment_begin + length;
    }
    ulong share = prim_divide_up(piece.segment_end - piece.segment_begin, job->numbers.parts);
    ulong step = prim_divide_up(share, TILE) * TILE;
    piece.begin = min(piece.segment_begin + piece.part * step, piece.segment_end);
    piece.end = min(piece.begin + step, piece.segment_end);
    return piece;
}
