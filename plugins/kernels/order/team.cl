/* A team of work-items walks one task, each member with LANES values at a time.
 *
 * Along a line, the lanes are consecutive positions and the team is the whole group. Across lines,
 * the lanes are neighbouring lines, and the teams of a group are interleaved. Either way
 * neighbouring work-items touch neighbouring memory, and a kernel reads the same. */
typedef struct share {
    task job;
    long first; /* this member's first position */
    int stride;
    int width; /* the lines in the bundle */
    bool leads;
} share;

/* A constant where it can be, or PoCL would inline every function that asks. */
#if GROUP_SIZE > 1
#define ITEM LOCAL_ID
#else
#define ITEM 0
#endif

#define EACH_LANE(lane) UNROLL_ON_GPU for (int lane = 0; lane < LANES; lane++)

/* Every work-item of a group makes the same rounds, so a round may hold barriers. */
#define EACH_ROUND(round, shape)                                                                   \
    FOR_EACH_GROUP(round, ((TASK_COUNT(shape) - 1) >> (shape).team_shift) + 1)
#define EACH_TURN(position, own)                                                                   \
    for (long position = (own).first; position < (own).job.end; position += (own).stride)

/* A team past the last task gets that task's lines, and no turns. */
HELPER share share_of(const lines *shape, long round)
{
    bool across = GROUP_SIZE > 1 ? ACROSS : shape->across;
    int shift = ACROSS ? shape->team_shift : 0;
    int member = ITEM >> shift;
    long index = (round << shift) + (ITEM - (member << shift));
    bool is_idle = index >= TASK_COUNT(*shape);

    share own;
    own.job = task_of(shape, is_idle ? TASK_COUNT(*shape) - 1 : index, across);
    own.first = is_idle ? own.job.end : own.job.first + (across ? member : member * LANES);
    own.stride = across ? GROUP_SIZE >> shift : GROUP_SIZE * LANES;
    own.leads = member == 0 && !is_idle;
    own.width = 1;
    if (across) {
        own.job.point.of[0] *= LANES;
        own.width = (int)min(shape->width - own.job.point.of[0], (long)LANES);
    }
    return own;
}

INLINE int lanes_at(const share *own, long position)
{
    return own->job.across ? own->width : (int)min(own->job.end - position, (long)LANES);
}

/* ---- Accesses. A load fills the lanes past `count` with copies of the first. ---- */

HELPER void load_any(const GLOBAL char *first, int dtype, long stride, int count, number *values)
{
    number leading = load_number(first, dtype, 0);
    EACH_LANE(lane)
        values[lane] = leading;
    if (stride != 0) {
        FOR_UP_TO(lane, count, LANES)
            values[lane] = load_number(first, dtype, lane * stride);
    }
}

HELPER void store_any(GLOBAL char *first, int dtype, long stride, int count, const number *values)
{
    FOR_UP_TO(lane, count, LANES)
        store_number(first, dtype, lane * stride, values[lane]);
}

INLINE bool is_fast(const line *of, int count)
{
    return (!ANY_DTYPE || of->dtype == FAST_DTYPE) &&
           (!CPU_STYLE || (of->lane_stride == 1 && count == LANES));
}

HELPER void load_lanes(const line *from, long position, int count, number *values)
{
    long offset = position * from->along;
    if (is_fast(from, count))
        fast_load_lanes((GLOBAL fast_stored *)from->start + offset, from->lane_stride, count,
                        values);
    else
        load_any(from->start + offset * from->bytes, from->dtype, from->lane_stride, count, values);
}

HELPER void store_lanes(const line *to, long position, int count, const number *values)
{
    long offset = position * to->along;
    if (is_fast(to, count))
        fast_store_lanes((GLOBAL fast_stored *)to->start + offset, to->lane_stride, count, values);
    else
        store_any(to->start + offset * to->bytes, to->dtype, to->lane_stride, count, values);
}

/* For an operand of the arithmetic type itself. */
#if CPU_STYLE
#define load_wide load_lanes
#define store_wide store_lanes
#else
INLINE void load_wide(const line *from, long position, int count, number *values)
{
    wide_load_lanes((GLOBAL number *)from->start + position * from->along, from->lane_stride, count,
                    values);
}

INLINE void store_wide(const line *to, long position, int count, const number *values)
{
    wide_store_lanes((GLOBAL number *)to->start + position * to->along, to->lane_stride, count,
                     values);
}
#endif

INLINE void fill_lanes(number *values, number value)
{
    EACH_LANE(lane)
        values[lane] = value;
}

HELPER void pad_lanes(number *values, int count, number padding)
{
    if (count < LANES) {
        EACH_LANE(lane)
            values[lane] = lane < count ? values[lane] : padding;
    }
}

/* ---- Reduction ----
 *
 *     void NAME(const share *own, type *values, LOCAL type *scratch)
 *
 * gives each lane of each member the result for its line. `combine` must commute, and the whole
 * group must call it. `scratch` holds TEAM_SCRATCH elements. */
#define TEAM_SCRATCH (ACROSS ? LANES * GROUP_SIZE : GROUP_SIZE)

#if ACROSS

/* The teams fold in two steps, the first of which leaves this many values to each. */
#define TEAM_FOLDS 8

#define DEFINE_TEAM_REDUCE(name, type, combine)                                                    \
    SINGA_PRIM_DEFINE_FOLD(name, type, combine)                                                    \
                                                                                                   \
    INLINE void name##_onto(LOCAL type *scratch, int kept, int count)                              \
    {                                                                                              \
        BARRIER();                                                                                 \
        for (int slot = LOCAL_ID; kept < count && slot < LANES * kept; slot += GROUP_SIZE)         \
            name##_fold(scratch + slot / kept * GROUP_SIZE, slot % kept, count, kept);             \
    }                                                                                              \
                                                                                                   \
    INLINE void name(const share *own, type *values, LOCAL type *scratch)                          \
    {                                                                                              \
        int teams = GROUP_SIZE / own->stride;                                                      \
        int halfway = min(teams * TEAM_FOLDS, GROUP_SIZE);                                         \
        EACH_LANE(lane)                                                                            \
            scratch[lane * GROUP_SIZE + LOCAL_ID] = values[lane];                                  \
        name##_onto(scratch, halfway, GROUP_SIZE);                                                 \
        name##_onto(scratch, teams, halfway);                                                      \
        BARRIER();                                                                                 \
        EACH_LANE(lane)                                                                            \
            values[lane] = scratch[lane * GROUP_SIZE + (LOCAL_ID & (teams - 1))];                  \
        BARRIER();                                                                                 \
    }

#else

#if GROUP_SIZE > 1
#define DEFINE_GROUP_REDUCE SINGA_PRIM_DEFINE_REDUCE
#else
#define DEFINE_GROUP_REDUCE(name, type, combine)                                                   \
    INLINE type name(type value, LOCAL type *scratch)                                              \
    {                                                                                              \
        return value;                                                                              \
    }
#endif

#define DEFINE_TEAM_REDUCE(name, type, combine)                                                    \
    DEFINE_GROUP_REDUCE(name##_in_group, type, combine)                                            \
                                                                                                   \
    HELPER void name(const share *own, type *values, LOCAL type *scratch)                          \
    {                                                                                              \
        if (GROUP_SIZE == 1 && own->job.across)                                                    \
            return;                                                                                \
        type total = values[0];                                                                    \
        FOR_UP_TO(lane, LANES - 1, LANES - 1)                                                      \
            total = combine(total, values[lane + 1]);                                              \
        total = name##_in_group(total, scratch);                                                   \
        EACH_LANE(lane)                                                                            \
            values[lane] = total;                                                                  \
    }

#endif

