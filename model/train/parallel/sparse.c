/* Packs the largest values of a bucket into a message, and keeps the rest for a later step. */
#include "parallel.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct entry {
    uint32_t place;
    float value;
};

/* On the host, with room for the longest bucket. */
struct sparse {
    float *values;
    float *residual;
    struct entry *own;
    int64_t *counts; /* of each rank's entries */
    struct entry *received;
    size_t received_capacity;
};

struct sparse *sparse_create(singa_scope *scope, const struct replica *replica)
{
    int64_t longest = 0;
    for (size_t index = 0; index < replica->bucket_count; index++)
        longest = MAX(longest, singa_tensor_count(replica->buckets[index].values));
    if (longest > UINT32_MAX)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "a sparse gradient has at most 2^32 values");
    struct sparse *sparse = allocate(scope, 1, sizeof *sparse);
    if (sparse) {
        sparse->values = allocate(scope, longest, sizeof *sparse->values);
        sparse->residual = allocate(scope, longest, sizeof *sparse->residual);
        sparse->own = allocate(scope, longest, sizeof *sparse->own);
        sparse->counts = allocate(scope, replica->team.size, sizeof *sparse->counts);
    }
    return sparse;
}

void sparse_destroy(struct sparse *sparse)
{
    if (!sparse)
        return;
    free(sparse->values);
    free(sparse->residual);
    free(sparse->own);
    free(sparse->counts);
    free(sparse->received);
    free(sparse);
}

/* ---- Choosing ---- */

/* The bits of |value|, which are in the order of the magnitudes. */
static uint32_t magnitude_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & INT32_MAX;
}

/* Every magnitude above `least` is sent, and the first `ties` that equal it. */
struct cut {
    uint32_t least;
    size_t ties;
};

/* Finds the magnitude of the wanted-th largest value, a digit at a time from the top. */
static struct cut cut_for_largest(const float *values, size_t count, size_t wanted)
{
    enum { DIGIT_BITS = 11, DIGITS = 3, BASE = 1 << DIGIT_BITS };
    uint64_t prefix = 0;
    for (int shift = (DIGITS - 1) * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        uint32_t histogram[BASE] = {0};
        for (size_t index = 0; index < count; index++) {
            uint64_t digit = (magnitude_of(values[index]) >> shift) - prefix * BASE;
            if (digit < BASE)
                histogram[digit]++;
        }
        int digit = BASE - 1;
        while (digit > 0 && histogram[digit] < wanted)
            wanted -= histogram[digit--];
        prefix = prefix * BASE + digit;
    }
    return (struct cut){(uint32_t)prefix, wanted};
}

static struct cut cut_for(const singa_recipe *recipe, const float *values, size_t count)
{
    if (recipe->sparse_share > 0)
        return cut_for_largest(values, count, (size_t)ceil(recipe->sparse_share * (double)count));
    return (struct cut){magnitude_of((float)recipe->sparse_threshold), count};
}

static bool are_finite(const float *values, size_t count)
{
    uint32_t largest = 0;
    for (size_t index = 0; index < count; index++)
        largest = MAX(largest, magnitude_of(values[index]));
    return largest <= magnitude_of(FLT_MAX);
}

/* The residual is free of the loss scale, which changes. An overflow must reach every rank, so that
 * all skip the step, and must stay out of the residual. Returns the number of entries. */
static int64_t pack(struct sparse *sparse, const singa_recipe *recipe, size_t count, float scale)
{
    if (!are_finite(sparse->values, count)) {
        sparse->own[0] = (struct entry){0, NAN};
        return 1;
    }
    float *residual = sparse->residual;
    for (size_t index = 0; index < count; index++)
        residual[index] += sparse->values[index] / scale;

    struct cut cut = cut_for(recipe, residual, count);
    int64_t entries = 0;
    for (size_t index = 0; index < count; index++) {
        uint32_t magnitude = magnitude_of(residual[index]);
        if (magnitude < cut.least || magnitude == 0 || (magnitude == cut.least && cut.ties == 0))
            continue;
        cut.ties -= magnitude == cut.least;
        sparse->own[entries++] = (struct entry){(uint32_t)index, residual[index] * scale};
        residual[index] = 0;
    }
    return entries;
}

/* ---- Summing ---- */

static void make_room(singa_scope *scope, struct sparse *sparse, size_t entries)
{
    if (entries <= sparse->received_capacity)
        return;
    free(sparse->received);
    sparse->received = allocate(scope, entries, sizeof *sparse->received);
    sparse->received_capacity = sparse->received ? entries : 0;
}

/* Every message is as long as the longest. Returns that length. */
static size_t exchange(singa_scope *scope, struct sparse *sparse, struct team *team,
                       int64_t entries, size_t count)
{
    team_gather(scope, team, sparse->counts, &entries, sizeof entries);
    size_t longest = 0;
    for (int rank = 0; rank < team->size; rank++)
        longest = MAX(longest, (size_t)sparse->counts[rank]);
    if (longest > count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "a rank announced more values than a bucket has");
    make_room(scope, sparse, longest * team->size);
    if (longest > 0)
        team_gather(scope, team, sparse->received, sparse->own, longest * sizeof *sparse->own);
    return longest;
}

void sparse_sum(singa_scope *scope, struct bucket *bucket)
{
    struct replica *replica = bucket->replica;
    struct sparse *sparse = replica->sparse;
    size_t count = singa_tensor_count(bucket->values);
    size_t bytes = count * sizeof(float);
    float scale = replica->loss_scale ? (float)singa_item(scope, replica->loss_scale) : 1;
    singa_read(scope, bucket->values, sparse->values, bytes);
    if (singa_read(scope, bucket->residual, sparse->residual, bytes) != SINGA_OK)
        return;
    int64_t entries = pack(sparse, replica->recipe, count, scale);
    singa_write(scope, bucket->residual, sparse->residual, bytes);
    size_t longest = exchange(scope, sparse, &replica->team, entries, count);

    /* In the order of the ranks, so that all get the same bits. */
    memset(sparse->values, 0, bytes);
    for (int rank = 0; rank < replica->team.size && !failed(scope); rank++) {
        for (int64_t index = 0; index < sparse->counts[rank]; index++) {
            struct entry entry = sparse->received[rank * longest + index];
            if (entry.place < count)
                sparse->values[entry.place] += entry.value;
        }
    }
    singa_write(scope, bucket->values, sparse->values, bytes);
}
