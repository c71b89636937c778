/* Building one product's compressed fibres, and multiplying by them. */
#include "layout.h"

#include <stdlib.h>

/* In the order of the op's factors. Returns their number. */
static int list_factor_modes(const struct layout *layout, int modes[SOURCE_MODES])
{
    const mode_set kinds[] = {layout->setting.shared, layout->factors & ~layout->setting.shared};
    int count = 0;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int mode = 0; mode < SOURCE_MODES; mode++)
            if (kinds[kind] & MODE(mode))
                modes[count++] = mode;
    return count;
}

/* Returns the number of keys. */
static int list_keys(const struct job *job, struct setting setting, struct sort_key *keys)
{
    int count = 0;
    if (setting.tile_bits) {
        keys[count] = key_of_mode(job->source, setting.tiled_mode);
        keys[count++].shift = setting.tile_bits;
    }
    keys[count++] = key_of_mode(job->source, job->mode);
    for (int mode = 0; mode < SOURCE_MODES; mode++)
        if (setting.shared & MODE(mode))
            keys[count++] = key_of_mode(job->source, mode);
    return count;
}

/* The first fibre past the tile of fibre `first`. */
static int64_t end_of_tile(const struct job *job, struct setting setting, const struct runs *fibres,
                           int64_t first)
{
    const int32_t *column = job->source->indices[setting.tiled_mode];
    int64_t end = fibres->count;
    for (int64_t inside = first; setting.tile_bits && inside + 1 < end;) {
        int64_t middle = inside + (end - inside) / 2;
        if ((column[fibres->firsts[middle]] ^ column[fibres->firsts[first]]) >> setting.tile_bits)
            end = middle;
        else
            inside = middle;
    }
    return end;
}

static void cut_tiles(singa_scope *scope, struct layout *layout, const struct job *job,
                      const struct runs *fibres)
{
    struct setting setting = layout->setting;
    int64_t most_tiles =
        1 + (setting.tile_bits ? job->source->sizes[setting.tiled_mode] >> setting.tile_bits : 0);
    layout->tiles = allocate_cleared(scope, most_tiles + 1, sizeof *layout->tiles);
    int32_t *offsets = allocate_array(scope, fibres->count + most_tiles, sizeof *offsets);
    if (!offsets)
        return;
    int64_t written = 0;
    for (int64_t first = 0; first < fibres->count;) {
        int64_t end = end_of_tile(job, setting, fibres, first);
        for (int64_t fibre = first; fibre <= end; fibre++)
            offsets[written++] = fibres->starts[fibre] - fibres->starts[first];
        layout->tiles[++layout->tile_count] = (struct tile){end, fibres->starts[end]};
        first = end;
    }
    layout->vectors[LAYOUT_OFFSETS] = vector_of_array(scope, SINGA_INT32, written, offsets);
}

static singa_tensor *take_indices(singa_scope *scope, struct source *source, int mode,
                                  const int32_t *positions, int64_t count, bool consume)
{
    int32_t *indices = source->indices[mode];
    if (consume && !positions)
        source->indices[mode] = NULL;
    else
        indices = gather_indices(scope, indices, positions, count);
    if (consume)
        source_drop_mode(source, mode);
    return vector_of_array(scope, SINGA_INT32, count, indices);
}

static singa_tensor *take_values(singa_scope *scope, const struct job *job,
                                 const int32_t *positions, bool consume)
{
    struct source *source = job->source;
    void *values = source->values;
    if (consume && !positions && job->dtype == SINGA_FLOAT64)
        source->values = NULL;
    else
        values = gather_values(scope, values, positions, source->count, job->dtype);
    return vector_of_array(scope, job->dtype, source->count, values);
}

singa_status layout_build(singa_scope *scope, struct layout *layout, const struct job *job,
                          struct setting setting, bool consume)
{
    *layout = (struct layout){job->factors, .setting = setting};
    struct source *source = job->source;
    struct sort_key keys[SOURCE_MODES + 1];
    int key_count = list_keys(job, setting, keys);
    int32_t *positions = sort_source(scope, source, keys, key_count);
    struct runs fibres = find_runs(scope, positions, source->count, keys, key_count);
    cut_tiles(scope, layout, job, &fibres);

    int modes[SOURCE_MODES];
    int factor_count = list_factor_modes(layout, modes);
    int shared_count = count_modes(setting.shared);
    singa_tensor **indices = &layout->vectors[LAYOUT_INDICES];
    layout->vectors[LAYOUT_ROWS] =
        take_indices(scope, source, job->mode, fibres.firsts, fibres.count, consume);
    for (int which = 0; which < shared_count; which++)
        indices[which] =
            take_indices(scope, source, modes[which], fibres.firsts, fibres.count, consume);
    free_runs(&fibres);
    for (int which = shared_count; which < factor_count; which++)
        indices[which] =
            take_indices(scope, source, modes[which], positions, source->count, consume);
    layout->vectors[LAYOUT_VALUES] = take_values(scope, job, positions, consume);
    free(positions);
    if (consume)
        source_free(source);
    return singa_scope_status(scope);
}

void layout_free(struct layout *layout)
{
    for (size_t which = 0; which < COUNT_OF(layout->vectors); which++)
        singa_release(layout->vectors[which]);
    free(layout->tiles);
    *layout = (struct layout){0};
}

static void multiply_tile(singa_scope *scope, const struct layout *layout, int64_t tile,
                          singa_tensor *const *factors, singa_tensor *result)
{
    int modes[SOURCE_MODES];
    singa_mttkrp_parameters parameters = {.row_count = singa_tensor_size(result, 0),
                                          .factor_count = list_factor_modes(layout, modes),
                                          .shared_count = count_modes(layout->setting.shared),
                                          .piece_size = layout->setting.piece_size};
    struct tile from = layout->tiles[tile];
    struct tile to = layout->tiles[tile + 1];
    singa_tensor *const *vectors = layout->vectors;
    singa_tensor *values = singa_slice(scope, vectors[LAYOUT_VALUES], 0, from.entry, to.entry, 1);
    singa_tensor *inputs[SINGA_MTTKRP_INDICES + 2 * SINGA_MAX_MTTKRP_FACTORS] = {
        [SINGA_MTTKRP_ROWS] = singa_slice(scope, vectors[LAYOUT_ROWS], 0, from.fibre, to.fibre, 1),
        [SINGA_MTTKRP_OFFSETS] = singa_slice(scope, vectors[LAYOUT_OFFSETS], 0, from.fibre + tile,
                                             to.fibre + tile + 1, 1),
        [SINGA_MTTKRP_VALUES] = singa_cast(scope, values, singa_tensor_dtype(result)),
        [SINGA_MTTKRP_ADDEND] = tile > 0 ? result : NULL};
    for (int which = 0; which < parameters.factor_count; which++) {
        bool shared = which < parameters.shared_count;
        inputs[SINGA_MTTKRP_INDICES + 2 * which] =
            singa_slice(scope, vectors[LAYOUT_INDICES + which], 0, shared ? from.fibre : from.entry,
                        shared ? to.fibre : to.entry, 1);
        inputs[SINGA_MTTKRP_FACTOR + 2 * which] = factors[modes[which]];
    }
    singa_apply(scope, &(singa_call){.size = sizeof(singa_call),
                                     .op = SINGA_OP_MTTKRP,
                                     .parameters = &parameters,
                                     .parameter_size = sizeof parameters,
                                     .input_count = COUNT_OF(inputs),
                                     .output_count = 1,
                                     .inputs = inputs,
                                     .outputs = &result});
}

singa_status layout_multiply(singa_scope *scope, const struct layout *layout,
                             singa_tensor *const *factors, singa_tensor *result)
{
    singa_mark mark = singa_scope_mark(scope);
    if (layout->tile_count == 0)
        singa_assign(scope, result, singa_scalar(scope, 0));
    for (int64_t tile = 0; tile < layout->tile_count; tile++) {
        multiply_tile(scope, layout, tile, factors, result);
        singa_scope_unwind(scope, mark, NULL);
    }
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}
