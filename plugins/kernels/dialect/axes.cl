/* From an element's number to its offset, for any strides. arrays.h makes these structs. */
#define MOST_AXES 6

typedef struct divisor {
    long value;
    uint multiplier;
    uint shift;
} divisor;

typedef struct axes {
    divisor sizes[MOST_AXES]; /* axis 0 changes fastest */
    long rank;
} axes;

typedef struct strides {
    long of[MOST_AXES];
} strides;

typedef struct coordinates {
    long of[MOST_AXES];
    int rank;
} coordinates;

/* Of a number that is not negative. A GPU has no instruction for division. */
INLINE long quotient(long number, divisor by)
{
    if (number > INT_MAX)
        return number / by.value;
    uint low = (uint)number;
    return (low + (uint)((ulong)low * by.multiplier >> 32)) >> by.shift;
}

INLINE coordinates coordinates_of(const axes *shape, long index)
{
    coordinates point;
    point.rank = (int)shape->rank;
    FOR_UP_TO(axis, point.rank, MOST_AXES) {
        long rest = axis + 1 < point.rank ? quotient(index, shape->sizes[axis]) : 0;
        point.of[axis] = index - rest * shape->sizes[axis].value;
        index = rest;
    }
    return point;
}

INLINE long offset_at(const coordinates *point, const strides *steps)
{
    long offset = 0;
    FOR_UP_TO(axis, point->rank, MOST_AXES)
        offset += point->of[axis] * steps->of[axis];
    return offset;
}

/* For one array. Several should share their coordinates. */
INLINE long offset_of(const axes *shape, const strides *steps, long index)
{
    coordinates point = coordinates_of(shape, index);
    return offset_at(&point, steps);
}

