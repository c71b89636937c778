/* MTTKRP. The nonzeros are cut into runs of one length, and a work-item sums a run for LANES
 * columns. Rows never fall, so only a run's first row can be an earlier run's too: that sum goes to
 * a list of carries, which is then summed in runs likewise. No result needs an atomic. */
#define MOST_FACTORS 7
#define EACH_FACTOR(which, count) FOR_UP_TO(which, count, MOST_FACTORS)
#define FACTOR(which) BUFFER(indices##which), BUFFER(factor##which)
#define ADDRESSES(type, name)                                                                      \
    {ADDRESS(type, name##0), ADDRESS(type, name##1), ADDRESS(type, name##2),                       \
     ADDRESS(type, name##3), ADDRESS(type, name##4), ADDRESS(type, name##5),                       \
     ADDRESS(type, name##6)}
#define EACH_LANE(lane, run) for (int lane = 0; lane < (LANES == 1 ? 1 : (run).lanes); lane++)

/* ---- Checks. After a fault the other kernels do nothing, so they need none of their own. ---- */

INLINE void refuse(GLOBAL int *is_bad, GLOBAL int *fault, int op)
{
    report_fault(is_bad, 1);
    report_fault(fault, op);
}

KERNEL void check_indices(BUFFER(is_bad), BUFFER(fault), int op, BUFFER(indices), long count,
                          long limit)
{
    FOR_EACH(place, count) {
        int index = ADDRESS(int, indices)[place];
        if (index < 0 || index >= limit)
            refuse(ADDRESS(int, is_bad), ADDRESS(int, fault), op);
    }
}

/* The last fibre from `low` to `high` that starts at or before the entry. */
INLINE int find_fibre(const GLOBAL int *offsets, int low, int high, long entry)
{
    while (low < high) {
        int middle = high - (high - low) / 2;
        if (offsets[middle] <= entry)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Also finds the fibre in which each tile starts, and after those the last fibre. */
KERNEL void check_fibres(BUFFER(is_bad), BUFFER(fault), int op, BUFFER(rows), BUFFER(offsets),
                         BUFFER(starts), int fibres, long entries, long row_count, long tiles,
                         int tile)
{
    const GLOBAL int *row_of = ADDRESS(int, rows);
    const GLOBAL int *offset_of = ADDRESS(int, offsets);
    FOR_EACH(fibre, (long)fibres + 1) {
        bool is_good = fibre > 0 ? offset_of[fibre] >= offset_of[fibre - 1] : offset_of[0] == 0;
        if (fibre < fibres)
            is_good &= row_of[fibre] >= (fibre > 0 ? row_of[fibre - 1] : 0) &&
                       row_of[fibre] < row_count;
        else
            is_good &= offset_of[fibre] == entries;
        if (!is_good)
            refuse(ADDRESS(int, is_bad), ADDRESS(int, fault), op);
    }
    FOR_EACH(number, tiles + 1)
        ADDRESS(int, starts)[number] = find_fibre(offset_of, 0, fibres - 1, number * tile);
}

/* ---- A run's sums ---- */

typedef struct run_sums {
    GLOBAL y_stored *y; /* both at the run's first column */
    GLOBAL y_stored *carry; /* for its first row, if `has_carry` */
    bool has_carry;
    long width;
    int lanes;
    int row;
    y_value totals[LANES];
} run_sums;

INLINE void begin_run(run_sums *run, GLOBAL y_stored *y, GLOBAL y_stored *carries,
                      GLOBAL int *carry_rows, long number, long column, long width, int row)
{
    run->y = y + column;
    run->carry = carries + number * width + column;
    run->has_carry = number > 0;
    run->width = width;
    run->lanes = (int)min((long)LANES, width - column);
    run->row = row;
    EACH_LANE(lane, *run)
        run->totals[lane] = 0;
    if (column == 0)
        carry_rows[number] = row;
}

INLINE void end_row(run_sums *run, int next_row)
{
    GLOBAL y_stored *to = run->has_carry ? run->carry : run->y + run->row * run->width;
    EACH_LANE(lane, *run) {
        to[lane] = run->has_carry ? run->totals[lane] : to[lane] + run->totals[lane];
        run->totals[lane] = 0;
    }
    run->has_carry = false;
    run->row = next_row;
}

/* ---- The nonzeros ---- */

/* A group copies a tile of runs to local memory, where all of a run's work-items read it. For each
 * nonzero `staged` has its row, complemented if its fibre ends there, and an index for each factor.
 */
KERNEL void multiply_tiles(BUFFER(is_bad), BUFFER(y), BUFFER(carries), BUFFER(carry_rows),
                           long width, int run_length, BUFFER(rows), BUFFER(offsets),
                           BUFFER(values), BUFFER(starts), long entries, int tile, int factor_count,
                           int shared_count, FACTOR(0), FACTOR(1), FACTOR(2), FACTOR(3), FACTOR(4),
                           FACTOR(5), FACTOR(6))
{
    SHARED y_value staged_values[STAGED_VALUES];
    SHARED int staged[STAGED_INDICES];
    const GLOBAL int *indices[MOST_FACTORS] = ADDRESSES(int, indices);
    const GLOBAL y_stored *factors[MOST_FACTORS] = ADDRESSES(y_stored, factor);
    const GLOBAL int *offset_of = ADDRESS(int, offsets);
    long tiles = *ADDRESS(int, is_bad) ? 0 : (entries + tile - 1) / tile;
    long teams = (width + LANES - 1) / LANES;

    FOR_EACH_GROUP(number, tiles) {
        long first = number * tile;
        int length = (int)min((long)tile, entries - first);
        int fibre = ADDRESS(int, starts)[number];
        FOR_EACH_IN_GROUP(place, length) {
            long entry = first + place;
#if CPU_STYLE
            while (offset_of[fibre + 1] <= entry)
                fibre++;
#else
            fibre = find_fibre(offset_of, fibre, ADDRESS(int, starts)[number + 1], entry);
#endif
            int row = ADDRESS(int, rows)[fibre];
            staged[place] = offset_of[fibre + 1] == entry + 1 ? ~row : row;
            staged_values[place] = ADDRESS(y_stored, values)[entry];
            EACH_FACTOR(which, factor_count)
                staged[(which + 1) * tile + place] =
                    indices[which][which < shared_count ? fibre : entry];
        }
        BARRIER();

        FOR_EACH_IN_GROUP(task, (length + run_length - 1) / run_length * teams) {
            int start = (int)(task / teams) * run_length;
            int end = min(start + run_length, length);
            long column = task % teams * LANES;
            run_sums run;
            begin_run(&run, ADDRESS(y_stored, y), ADDRESS(y_stored, carries),
                      ADDRESS(int, carry_rows), (first + start) / run_length, column, width,
                      max(staged[start], ~staged[start]));
            y_value fibre_sums[LANES];
            EACH_LANE(lane, run)
                fibre_sums[lane] = 0;
            for (int place = start; place < end; place++) {
                y_value terms[LANES];
                EACH_LANE(lane, run)
                    terms[lane] = staged_values[place];
                EACH_FACTOR(which, factor_count) {
                    long row = staged[(which + 1) * tile + place];
                    if (which >= shared_count)
                        EACH_LANE(lane, run)
                            terms[lane] *= factors[which][row * width + column + lane];
                }
                EACH_LANE(lane, run)
                    fibre_sums[lane] += terms[lane];
                if (staged[place] >= 0 && place + 1 < end)
                    continue;

                EACH_FACTOR(which, shared_count) {
                    long row = staged[(which + 1) * tile + place];
                    EACH_LANE(lane, run)
                        fibre_sums[lane] *= factors[which][row * width + column + lane];
                }
                int row = max(staged[place], ~staged[place]);
                if (row != run.row)
                    end_row(&run, row);
                EACH_LANE(lane, run) {
                    run.totals[lane] += fibre_sums[lane];
                    fibre_sums[lane] = 0;
                }
            }
            end_row(&run, 0);
        }
        BARRIER();
    }
}

/* ---- The carries. The first run has none, since no run is before it. ---- */

PAIRED_KERNEL void add_carries(BUFFER(is_bad), BUFFER(y), BUFFER(carries), BUFFER(carry_rows),
                               long width, int run_length, BUFFER(terms), BUFFER(rows), long count)
{
    const GLOBAL int *row_of = ADDRESS(int, rows);
    long runs = *ADDRESS(int, is_bad) ? 0 : (count + run_length - 1) / run_length;
    long teams = (width + LANES - 1) / LANES;
    FOR_EACH(task, runs * teams) {
        long start = task / teams * run_length;
        long column = task % teams * LANES;
        run_sums run;
        begin_run(&run, ADDRESS(y_stored, y), ADDRESS(y_stored, carries), ADDRESS(int, carry_rows),
                  task / teams, column, width, row_of[start]);
        for (long place = start; place < min(start + run_length, count); place++) {
            if (row_of[place] != run.row)
                end_row(&run, row_of[place]);
            EACH_LANE(lane, run)
                run.totals[lane] += ADDRESS(y_stored, terms)[place * width + column + lane];
        }
        end_row(&run, 0);
    }
}
