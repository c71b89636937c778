/* RANDOM: Philox4x32-10, of Salmon, Moraes, Dror and Shaw. */
#define ROUNDS 10

INLINE void philox_block(ulong seed, ulong stream, ulong block, uint *words)
{
    uint key_low = (uint)seed;
    uint key_high = (uint)(seed >> 32);
    words[0] = (uint)block;
    words[1] = (uint)(block >> 32);
    words[2] = (uint)stream;
    words[3] = (uint)(stream >> 32);
    UNROLL
    for (int round = 0; round < ROUNDS; round++) {
        ulong first = (ulong)0xD2511F53U * words[0];
        ulong second = (ulong)0xCD9E8D57U * words[2];
        words[0] = (uint)(second >> 32) ^ words[1] ^ key_low;
        words[1] = (uint)second;
        words[2] = (uint)(first >> 32) ^ words[3] ^ key_high;
        words[3] = (uint)first;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
}

KERNEL void philox(BUFFER(state), long state_stride, BUFFER(y), axes shape, strides steps,
                   long count, int as_fractions)
{
    ulong seed = ADDRESS(ulong, state)[0];
    ulong stream = ADDRESS(ulong, state)[state_stride];
    GLOBAL int *y = ADDRESS(int, y);
    FOR_EACH(block, (count + LANES - 1) / LANES) {
        uint words[LANES];
        philox_block(seed, stream, block, words);
        y_pack drawn;
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            float fraction = (float)(words[lane] >> 8) * 0x1p-24f;
            drawn.of[lane] = as_fractions ? as_int(fraction) : as_int(words[lane]);
        }
        long first = block * LANES;
        int lanes = (int)min(count - first, (long)LANES);
        if (shape.rank == 1) {
            y_store_pack(y + first * steps.of[0], steps.of[0], lanes, &drawn);
            continue;
        }
        FOR_UP_TO(lane, lanes, LANES)
            y[offset_of(&shape, &steps, first + lane)] = drawn.of[lane];
    }
}
