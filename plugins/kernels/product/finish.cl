/* Adds up the splits' partial sums, in order, and applies the epilogue. A task is LANES sums. */
KERNEL void finish_product(RESULT_PARAMETERS, long splits)
{
    outlet to = OUTLET;
    const GLOBAL number *all_partials = to.partials;
    to.partials = 0;
    long columns = shape.columns.count;
    long slab_size = shape.rows.count * columns;
    FOR_EACH(index, tiles.tasks) {
        task own = task_of(&shape, &tiles, index);
        const GLOBAL number *first =
            all_partials + own.slab * splits * slab_size + own.row * columns + own.column;
        int count = (int)min(columns - own.column, (long)LANES);
        number sums[LANES] = {0};
        for (long split = 0; split < splits; split++) {
            number part[LANES];
            partial_load_lanes(first + split * slab_size, 1, count, part);
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += part[lane];
        }
        outlet row = outlet_of_row(to, &shape, &strides_of, &own, own.row);
        deliver(&row, &shape, &strides_of, own.column, sums);
    }
}
