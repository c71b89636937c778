/* Kernels for groups.c, in which every work-group function takes a struct that does not commute. */

typedef struct affine {
    uint scale;
    uint shift;
} affine;

static affine compose(affine first, affine second)
{
    affine both = {first.scale * second.scale, first.shift * second.scale + second.shift};
    return both;
}

#ifdef SINGA_PRIM_LANES
/* OpenCL 1.2 has no shuffle, so this one goes through the local memory behind the scratch. */
static affine shuffle_by_memory(affine value, unsigned lane, __local affine *scratch)
{
    __local affine *lanes = scratch + singa_prim_group_size();
    lanes[singa_prim_item()] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = lanes[singa_prim_item() / SINGA_PRIM_LANES * SINGA_PRIM_LANES + lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}
#define SINGA_PRIM_SHUFFLE(value, lane) shuffle_by_memory(value, lane, scratch)
#endif

SINGA_PRIM_DEFINE_TRANSFER(tile, affine)
SINGA_PRIM_DEFINE_REDUCE(reduce, affine, compose)
SINGA_PRIM_DEFINE_SCAN(scan, affine, compose)

#define COUNT 3

/* The output is seven tiles, as groups.c names them. Each scan goes on from the one before. */
__kernel void exercise(const __global affine *input, __global affine *output, uint offset,
                       uint valid, __local affine *scratch)
{
    const affine identity = {1, 0};
    uint size = COUNT * singa_prim_group_size();
    affine running = identity;
    affine items[COUNT];
    input += offset;
    output += offset;

    tile_load_transposed(input, valid, identity, items, COUNT, scratch);
    output[singa_prim_item()] = reduce_items(items, COUNT, scratch);
    scan_inclusive_items(items, COUNT, &running, scratch);
    tile_store_blocked(output + size, valid, items, COUNT);

    tile_load_blocked(input, valid, identity, items, COUNT);
    scan_exclusive_items(items, COUNT, &running, scratch);
    tile_store_transposed(output + 2 * size, valid, items, COUNT, scratch);

    tile_load_striped(input, valid, identity, items, COUNT);
    output[3 * size + singa_prim_item()] = scan_inclusive(items[0], &running, scratch);
    output[4 * size + singa_prim_item()] = running;
    tile_store_blocked(output + 5 * size, size, items, COUNT);
    tile_store_striped(output + 6 * size, valid, items, COUNT);
}
