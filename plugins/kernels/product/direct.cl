/* A product without tiles, for columns that share no operand, as in a depthwise convolution.
 * A task is LANES neighbours in one row. */
KERNEL void direct_product(RESULT_PARAMETERS, FACTOR_PARAMETERS, long a_step)
{
    outlet to = OUTLET;
    long b_step = b_factor.lines[0].offset;
    FOR_EACH(index, tiles.tasks) {
        task own = task_of(&shape, &tiles, index);
        int count = (int)min(shape.columns.count - own.column, (long)LANES);
        position a_line = moved(origin_of(&a_factor, own.batch),
                                position_of(point_of(&shape.rows, own.row), a_factor.lines), 1);
        a_line.offset += own.column * a_step;
        long b_line = origin_of(&b_factor, own.batch).offset + own.column * b_step;

        number sums[LANES] = {0};
        for (long k = own.first_k; k < own.end_k; k++) {
            point at = point_of(&shape.depth, k);
            position in_a = moved(a_line, position_of(at, a_factor.depth), 1);
            if (!is_inside(&a_factor, in_a))
                continue;
            long in_b = b_line + position_of(at, b_factor.depth).offset;
            number left[LANES];
            number right[LANES];
            element_load_lanes(ADDRESS(element_stored, a) + in_a.offset, a_step, count, left);
            element_load_lanes(ADDRESS(element_stored, b) + in_b, b_step, count, right);
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] = fma(left[lane], right[lane], sums[lane]);
        }
        outlet row = outlet_of_row(to, &shape, &strides_of, &own, own.row);
        deliver(&row, &shape, &strides_of, own.column, sums);
    }
}
