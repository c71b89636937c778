/* SGD_STEP, or ADAM_STEP. The weights are cut into chunks, which are numbered through all slots. */
typedef real_value real;

#if IS_ADAM
#define SETTINGS                                                                                   \
    real decay, real decoupled_decay, real first_share, real log_beta1, real beta2,                \
        real second_share, real log_beta2, real epsilon
#else
#define SETTINGS real decay, real momentum, real nesterov
#endif

#define SLOT_PARAMETERS(slot)                                                                      \
    , long size##slot, BUFFER(gradient##slot), BUFFER(weight##slot), BUFFER(first##slot),          \
        BUFFER(second##slot)

/* The last slot that starts at or before the chunk has it. */
#define TRY_SLOT(slot)                                                                             \
    if (rest >= 0) {                                                                               \
        start = rest;                                                                              \
        size = size##slot;                                                                         \
        gradients = ADDRESS(real, gradient##slot);                                                 \
        weights = ADDRESS(real, weight##slot);                                                     \
        firsts = ADDRESS(real, first##slot);                                                       \
        seconds = ADDRESS(real, second##slot);                                                     \
        rest -= (size + CHUNK - 1) & -CHUNK;                                                       \
    }

KERNEL void update(BUFFER(rate), BUFFER(scale), BUFFER(skip), BUFFER(step), long chunks,
                   SETTINGS EACH_SLOT(SLOT_PARAMETERS))
{
    if (PRESENT(skip) && *ADDRESS(uchar, skip))
        return;
    real scale = PRESENT(scale) ? *ADDRESS(float, scale) : 1;
    real rate = *ADDRESS(float, rate);
#if IS_ADAM
    /* 1 - beta^step would cancel in float32. */
    real steps = (real)*ADDRESS(long, step);
    real root_correction = sqrt(-expm1(steps * log_beta2));
    real shrink = 1 - rate * decoupled_decay;
    rate /= -expm1(steps * log_beta1);
#endif

    FOR_EACH_GROUP(chunk, chunks) {
        long rest = chunk * CHUNK;
        long start = 0;
        long size = 0;
        GLOBAL real *gradients = 0;
        GLOBAL real *weights = 0;
        GLOBAL real *firsts = 0;
        GLOBAL real *seconds = 0;
        EACH_SLOT(TRY_SLOT)
        long end = min(start + CHUNK, size);
        for (long index = start + LOCAL_ID * LANES; index < end; index += GROUP_SIZE * LANES) {
            int lanes = (int)min(end - index, (long)LANES);
            real_pack gradient = real_load_pack(gradients + index, 1, lanes);
            real_pack weight = real_load_pack(weights + index, 1, lanes);
            real_pack first = gradient;
            if (firsts)
                first = real_load_pack(firsts + index, 1, lanes);
#if IS_ADAM
            real_pack second = real_load_pack(seconds + index, 1, lanes);
#endif
            UNROLL_ON_GPU
            for (int lane = 0; lane < LANES; lane++) {
                real slope = gradient.of[lane] * scale;
                slope = decay != 0 ? fma(weight.of[lane], decay, slope) : slope;
#if IS_ADAM
                first.of[lane] = fma(slope - first.of[lane], first_share, first.of[lane]);
                second.of[lane] = fma(slope * second_share, slope, second.of[lane] * beta2);
                slope = first.of[lane] / (sqrt(second.of[lane]) / root_correction + epsilon);
                weight.of[lane] *= shrink;
#else
                first.of[lane] = firsts ? fma(first.of[lane], momentum, slope) : slope;
                slope = firsts && nesterov != 0 ? fma(first.of[lane], momentum, slope)
                                                : first.of[lane];
#endif
                weight.of[lane] = fma(slope, -rate, weight.of[lane]);
            }
            real_store_pack(weights + index, 1, lanes, &weight);
            if (firsts)
                real_store_pack(firsts + index, 1, lanes, &first);
#if IS_ADAM
            real_store_pack(seconds + index, 1, lanes, &second);
#endif
        }
    }
}
