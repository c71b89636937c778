/* ARG_REDUCE. It always looks for the largest value: for the smallest, the order is turned over. */
#if IS_INTEGER
#define TURNED_OVER(value) (~(value))
#define LOWEST LONG_MIN
#else
#define TURNED_OVER(value) (-(value))
#define LOWEST (-INFINITY)
#endif

typedef struct candidate {
    number value;
    long position;
} candidate;

INLINE bool beats(number a, number b)
{
    return (a > b) | ((a != a) & (b == b));
}

INLINE candidate better(candidate a, candidate b)
{
    bool takes_b = beats(b.value, a.value) | (!beats(a.value, b.value) & (b.position < a.position));
    a.value = takes_b ? b.value : a.value;
    a.position = takes_b ? b.position : a.position;
    return a;
}

DEFINE_TEAM_REDUCE(choose_best, candidate, better)

/* Gives each part's best position and, if `best` is present, its value in the turned order.
 * Where x holds such values, `origins` holds their positions. */
KERNEL void arg_reduce(lines shape, LINES(x), LINES(origins), LINES(best), LINES(positions),
                       int smallest)
{
    SHARED candidate scratch[TEAM_SCRATCH];
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(x, &own.job);
        LINE(origins, &own.job);
        LINE(best, &own.job);
        LINE(positions, &own.job);
        number values[LANES];
        candidate found[LANES];
        EACH_LANE(lane) {
            found[lane].value = LOWEST;
            found[lane].position = own.job.first;
        }
        EACH_TURN(position, own) {
            int count = lanes_at(&own, position);
            load_lanes(&x, position, count, values);
            FOR_UP_TO(lane, count, LANES) {
                number value = smallest ? TURNED_OVER(values[lane]) : values[lane];
                if (beats(value, found[lane].value)) {
                    found[lane].value = value;
                    found[lane].position = own.job.across ? position : position + lane;
                }
            }
        }
        choose_best(&own, found, scratch);
        FOR_UP_TO(lane, own.leads ? own.width : 0, LANES) {
            long position = found[lane].position;
            if (origins.start)
                position = (&INDEX_AT(origins, position))[lane * origins.lane_stride];
            (&INDEX_AT(positions, own.job.part))[lane * positions.lane_stride] = position;
            values[lane] = found[lane].value;
        }
        if (own.leads && best.start)
            store_wide(&best, own.job.part, own.width, values);
    }
}
