/* SPARSE_MATMUL. Each row of the result is summed by one work-item for every LANES columns. */
INLINE bool row_is_valid(const line *offsets, long row, long rows, long entries)
{
    long first = INDEX_AT(*offsets, row);
    long end = INDEX_AT(*offsets, row + 1);
    return first >= 0 && first <= end && end <= entries && (row > 0 || first == 0) &&
           (row + 1 < rows || end == entries);
}

KERNEL void multiply_rows(lines shape, LINES(y), LINES(dense), LINES(offsets), LINES(columns),
                          LINES(values), BUFFER(fault), int op, long entries, long column_count)
{
    EACH_ROUND(round, shape) {
        share own = share_of(&shape, round);
        LINE(y, &own.job);
        LINE(dense, &own.job);
        LINE(offsets, &own.job);
        LINE(columns, &own.job);
        LINE(values, &own.job);
        EACH_TURN(row, own) {
            number totals[LANES];
            fill_lanes(totals, 0);
            bool is_valid = row_is_valid(&offsets, row, shape.length, entries);
            long end = INDEX_AT(offsets, row + 1);
            for (long entry = INDEX_AT(offsets, row); is_valid && entry < end; entry++) {
                long column = INDEX_AT(columns, entry);
                number factor = LOAD_AT(values, entry);
                number terms[LANES];
                is_valid = (ulong)column < (ulong)column_count;
                load_lanes(&dense, is_valid ? column : 0, own.width, terms);
                EACH_LANE(lane)
                    totals[lane] += factor * terms[lane];
            }
            if (!is_valid)
                report_fault(ADDRESS(int, fault), op);
            store_lanes(&y, row, own.width, totals);
        }
    }
}

/* How many of a rising line's `count` numbers are below `limit`. */
HELPER long count_below(const line *rising, long count, long limit)
{
    long low = 0;
    while (low < count) {
        long middle = low + (count - low) / 2;
        if (INDEX_AT(*rising, middle) < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Compresses the transpose, given the sorted columns and their origins. A bad column leaves
 * offsets that multiply_rows refuses. */
KERNEL void transpose_rows(lines shape, LINES(sorted), LINES(origins), LINES(offsets),
                           LINES(values), LINES(new_offsets), LINES(new_columns), LINES(new_values),
                           BUFFER(fault), int op, long rows, long column_count)
{
    task whole = task_of(&shape, 0, false);
    LINE(sorted, &whole);
    LINE(origins, &whole);
    LINE(offsets, &whole);
    LINE(values, &whole);
    LINE(new_offsets, &whole);
    LINE(new_columns, &whole);
    LINE(new_values, &whole);
    FOR_EACH(row, rows) {
        if (!row_is_valid(&offsets, row, rows, shape.length))
            report_fault(ADDRESS(int, fault), op);
    }
    FOR_EACH(column, column_count + 1)
        INDEX_AT(new_offsets, column) = count_below(&sorted, shape.length, column);
    FOR_EACH(entry, shape.length) {
        long origin = INDEX_AT(origins, entry);
        INDEX_AT(new_columns, entry) = count_below(&offsets, rows, origin + 1) - 1;
        move_element(&new_values, entry, &values, origin);
    }
}
