/* FILL with a step. */
KERNEL void ramp(BUFFER(y), long stride, long count, ramp_value start, ramp_value step)
{
    GLOBAL y_stored *y = ADDRESS(y_stored, y);
    FOR_EACH(index, count)
        y[index * stride] = y_from_ramp(start + (ramp_value)index * step);
}
