/* A run is LANES neighbours in a row: a vector on a CPU, whose exp and tanh are slow one at a time,
 * and one number on a GPU. Formulas read the same for both. */
typedef NUMBER_TYPE number;

typedef struct row {
    GLOBAL number *start;
    long stride;
} row;

INLINE row row_at(GLOBAL number *start, long stride)
{
    row found;
    found.start = start;
    found.stride = stride;
    return found;
}

#if LANES == 1
typedef number run;
#define run_of_lanes(lanes) ((lanes)[0])
#define lanes_of_run(value, lanes) ((lanes)[0] = (value))
#else
typedef JOIN(NUMBER_TYPE, LANES) run;
#define run_of_lanes(lanes) JOIN(vload, LANES)(0, lanes)
#define lanes_of_run(value, lanes) JOIN(vstore, LANES)(value, 0, lanes)
#endif

/* How many lanes of the run at `column` come before `end`, given that the first does. */
INLINE int lanes_before(long end, long column)
{
    return LANES == 1 ? 1 : (int)min(end - column, (long)LANES);
}

/* The lanes past `count` repeat the first. */
INLINE run load_run(row from, long column, int count)
{
#if LANES == 1
    return from.start[column * from.stride];
#else
    number lanes[LANES];
    element_load_lanes(from.start + column * from.stride, from.stride, count, lanes);
    return run_of_lanes(lanes);
#endif
}

INLINE void store_run(row to, long column, int count, run value)
{
#if LANES == 1
    to.start[column * to.stride] = value;
#else
    number lanes[LANES];
    lanes_of_run(value, lanes);
    element_store_lanes(to.start + column * to.stride, to.stride, count, lanes);
#endif
}
