/* Moves `count` elements, from 1 to LANES, between memory and a private array of LANES. A full,
 * consecutive and aligned run moves in accesses of up to 16 bytes on a GPU. LANES is a power of
 * two. A load leaves no lane undefined. */
#if CPU_STYLE
#define SLOW_PATH OUTLINED
#define PACK_BYTES sizeof(NAMED(stored))
#else
#define SLOW_PATH INLINE
#define PACK_BYTES (LANES * sizeof(NAMED(stored)) < 16 ? LANES * sizeof(NAMED(stored)) : 16)
#endif

typedef struct ALIGNED(PACK_BYTES) NAMED(pack) {
    NAMED(stored) of[LANES];
} NAMED(pack);

INLINE bool NAMED(is_pack)(const GLOBAL NAMED(stored) * first, long stride, int count)
{
    return stride == 1 && count == LANES && (size_t)first % PACK_BYTES == 0;
}

SLOW_PATH void NAMED(gather)(const GLOBAL NAMED(stored) * first, long stride, int count,
                             NAMED(pack) * pack)
{
    NAMED(stored) leading = *first;
    UNROLL_ON_GPU
    for (int lane = 0; lane < LANES; lane++)
        pack->of[lane] = leading;
    if (stride != 0) {
        FOR_UP_TO(lane, count, LANES)
            pack->of[lane] = first[lane * stride];
    }
}

SLOW_PATH void NAMED(scatter)(GLOBAL NAMED(stored) * first, long stride, int count,
                              const NAMED(pack) * pack)
{
    FOR_UP_TO(lane, count, LANES)
        first[lane * stride] = pack->of[lane];
}

INLINE NAMED(pack) NAMED(load_pack)(const GLOBAL NAMED(stored) * first, long stride, int count)
{
    if (NAMED(is_pack)(first, stride, count))
        return *(const GLOBAL NAMED(pack) *)first;
    NAMED(pack) pack;
    NAMED(gather)(first, stride, count, &pack);
    return pack;
}

INLINE void NAMED(store_pack)(GLOBAL NAMED(stored) * first, long stride, int count,
                              const NAMED(pack) * pack)
{
    if (NAMED(is_pack)(first, stride, count))
        *(GLOBAL NAMED(pack) *)first = *pack;
    else
        NAMED(scatter)(first, stride, count, pack);
}

INLINE void NAMED(load_lanes)(const GLOBAL NAMED(stored) * first, long stride, int count,
                              NAMED(value) * values)
{
    NAMED(pack) pack = NAMED(load_pack)(first, stride, count);
    UNROLL_ON_GPU
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = NAMED(widen)(pack.of[lane]);
}

INLINE void NAMED(store_lanes)(GLOBAL NAMED(stored) * first, long stride, int count,
                               const NAMED(value) * values)
{
    NAMED(pack) pack;
    UNROLL_ON_GPU
    for (int lane = 0; lane < LANES; lane++)
        pack.of[lane] = NAMED(narrow)(values[lane]);
    NAMED(store_pack)(first, stride, count, &pack);
}
#undef PACK_BYTES
#undef SLOW_PATH
