/* Finds the part of a line, or of a bundle of lines, that a task stands for. lines.h makes the
 * first two structs. */
typedef struct lines {
    axes shape;
    divisor bundles;
    divisor parts;
    long width;
    long length;
    long part_length;
    int across;
    int team_shift;
} lines;

typedef struct line_steps {
    strides between;
    long along;
    int dtype;
    int bytes;
} line_steps;

typedef struct task {
    coordinates point;
    long bundle;
    long part;
    long first;
    long end;
    bool across;
} task;

/* One operand's line in a task. An absent operand has no start. */
typedef struct line {
    GLOBAL char *start;
    long along;
    long lane_stride;
    int dtype;
    int bytes;
} line;

/* A kernel's parameter for one operand, and the declaration of its line in a task. */
#define LINES(name) BUFFER(name), line_steps name##_steps
#define LINE(name, job) line name = line_of(name##_handle, name##_offset, &name##_steps, job)

/* A CPU's compiler is slow, and one copy of a helper keeps it quick. On a GPU, a call would move
 * the arguments out of registers. */
#if CPU_STYLE
#define HELPER OUTLINED
#else
#define HELPER INLINE
#endif

#define TASK_COUNT(shape) ((shape).bundles.value * (shape).parts.value)

/* Consecutive tasks are neighbours in memory. */
HELPER task task_of(const lines *shape, long index, bool across)
{
    task job;
    if (across) {
        job.part = quotient(index, shape->bundles);
        job.bundle = index - job.part * shape->bundles.value;
    } else {
        job.bundle = quotient(index, shape->parts);
        job.part = index - job.bundle * shape->parts.value;
    }
    job.point = coordinates_of(&shape->shape, job.bundle);
    job.first = job.part * shape->part_length;
    job.end = min(job.first + shape->part_length, shape->length);
    job.across = across;
    return job;
}

HELPER line line_of(GLOBAL char *handle, ulong offset, const line_steps *steps, const task *job)
{
    line found;
    found.start = handle;
    if (handle)
        found.start += offset + offset_at(&job->point, &steps->between) * steps->bytes;
    found.along = steps->along;
    found.lane_stride = job->across ? steps->between.of[0] : steps->along;
    found.dtype = steps->dtype;
    found.bytes = steps->bytes;
    return found;
}

/* For an int64 operand. */
#define INDEX_AT(of, position) (((GLOBAL long *)(of).start)[(position) * (of).along])

/* Copies an element bit for bit. One of 16 bytes is several neighbours. */
HELPER void move_element(const line *to, long to_position, const line *from, long from_position)
{
    long target = to_position * to->along;
    long origin = from_position * from->along;
    if (to->bytes == 16)
        ((GLOBAL four_floats *)to->start)[target] = ((GLOBAL four_floats *)from->start)[origin];
    else if (to->bytes == 8)
        ((GLOBAL ulong *)to->start)[target] = ((GLOBAL ulong *)from->start)[origin];
    else if (to->bytes == 4)
        ((GLOBAL uint *)to->start)[target] = ((GLOBAL uint *)from->start)[origin];
    else if (to->bytes == 2)
        ((GLOBAL ushort *)to->start)[target] = ((GLOBAL ushort *)from->start)[origin];
    else
        to->start[target] = from->start[origin];
}

