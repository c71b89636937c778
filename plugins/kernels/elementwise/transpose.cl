/* COPY where y's elements are consecutive along axis 0, the columns, and x's along axis 1, the
 * rows. Both are touched in their own order. `shape` counts tiles along those two axes. */
KERNEL void transpose(BUFFER(y), BUFFER(x), axes shape, strides y_steps, strides x_steps,
                      long tiles, long rows, long columns)
{
    /* The odd length puts the elements of a column in different banks. */
    SHARED y_stored tile[TILE][TILE + 1];
    int line = LOCAL_ID / ITEMS_ACROSS;
    int across = LOCAL_ID % ITEMS_ACROSS;
    FOR_EACH_GROUP(number, tiles) {
        coordinates corner = coordinates_of(&shape, number);
        corner.of[0] *= TILE;
        corner.of[1] *= TILE;
        int width = (int)min(columns - corner.of[0], (long)TILE);
        int height = (int)min(rows - corner.of[1], (long)TILE);
        const GLOBAL x_stored *x = ADDRESS(x_stored, x) + offset_at(&corner, &x_steps);
        GLOBAL y_stored *y = ADDRESS(y_stored, y) + offset_at(&corner, &y_steps);

        for (int column = line; column < width; column += GROUP_SIZE / ITEMS_ACROSS)
            for (int row = across; row < height; row += ITEMS_ACROSS)
                tile[row][column] = y_from_x(x[column * x_steps.of[0] + row]);
        BARRIER();
        for (int row = line; row < height; row += GROUP_SIZE / ITEMS_ACROSS)
            for (int column = across; column < width; column += ITEMS_ACROSS)
                y[row * y_steps.of[1] + column] = tile[row][column];
        BARRIER();
    }
}
