/* A compiled program. compiled.c defines EACH_INPUT, EACH_CONSTANT and COMPUTE. A work-item takes
 * a run of up to LANES elements along axis 0, whose size in `shape` counts such runs. */
#define INPUT_PARAMETERS(x) , BUFFER(x), strides x##_steps
#define CONSTANT_PARAMETER(type, name) , type name
#define LOAD_RUN(x)                                                                                \
    x##_pack x##_run = x##_load_pack(ADDRESS(x##_stored, x) + offset_at(&point, &x##_steps),       \
                                     x##_steps.of[0], lanes);

KERNEL void pointwise(axes shape, long runs, long row_length, BUFFER(y),
                      strides y_steps EACH_INPUT(INPUT_PARAMETERS)
                          EACH_CONSTANT(CONSTANT_PARAMETER))
{
    FOR_EACH(run, runs) {
        coordinates point = coordinates_of(&shape, run);
        point.of[0] *= LANES;
        int lanes = (int)min(row_length - point.of[0], (long)LANES);
        EACH_INPUT(LOAD_RUN)
        y_pack y_run;
        UNROLL_ON_GPU
        for (int lane = 0; lane < LANES; lane++) {
            COMPUTE(lane)
        }
        y_store_pack(ADDRESS(y_stored, y) + offset_at(&point, &y_steps), y_steps.of[0], lanes,
                     &y_run);
    }
}
