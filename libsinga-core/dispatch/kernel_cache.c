/* A device's bounded cache of prepared kernels, keyed by all that prepare sees. */
#include "dispatch/kernel.h"

#include <stdlib.h>
#include <string.h>

enum {
    HEADER_WORDS = 3,
    PARAMETER_WORDS = SINGA_PARAMETER_BYTES / sizeof(uint64_t),
    OPERAND_WORDS = 1 + 2 * SINGA_MAX_RANK,
    MOST_KEY_WORDS = HEADER_WORDS + PARAMETER_WORDS + MOST_VIEWS * OPERAND_WORDS
};

struct key {
    size_t length;
    uint64_t hash;
    uint64_t words[MOST_KEY_WORDS];
};

static _Atomic uint64_t last_serial;

static void add_word(struct key *key, uint64_t word)
{
    key->words[key->length++] = word;
    key->hash = (key->hash ^ word) * 0x9e3779b97f4a7c15U;
    key->hash ^= key->hash >> 32;
}

/* Each field fits 16 bits. */
static void add_fields(struct key *key, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    add_word(key, a << 48 | b << 32 | c << 16 | d);
}

static void build_key(struct key *key, const struct signature *signature)
{
    const uint64_t *parameters = signature->parameters;
    size_t parameter_words =
        (significant_bytes(parameters, SINGA_PARAMETER_BYTES) + sizeof *parameters - 1) /
        sizeof *parameters;
    key->length = 0;
    key->hash = 0;
    add_fields(key, signature->op, signature->keep_state | signature->allow_tf32 << 1,
               signature->input_count, signature->output_count);
    add_word(key, signature->forward ? signature->forward->serial : 0);
    add_word(key, parameter_words);
    for (size_t index = 0; index < parameter_words; index++) {
        uint64_t word;
        memcpy(&word, parameters + index, sizeof word);
        add_word(key, word);
    }
    for (int index = 0; index < signature->input_count + signature->output_count; index++) {
        if (!signature->views[index]) {
            add_word(key, 0);
            continue;
        }
        singa_operand operand = signature_operand(signature, index);
        add_fields(key, operand.dtype, operand.rank, operand.alignment, operand.alias + 1);
        for (int axis = 0; axis < operand.rank; axis++) {
            add_word(key, operand.shape[axis]);
            add_word(key, operand.strides[axis]);
        }
    }
}

static struct kernel **bucket_of(struct kernel_cache *cache, uint64_t hash)
{
    return &cache->buckets[hash % COUNT_OF(cache->buckets)];
}

static void insert(struct kernel_cache *cache, struct kernel *kernel)
{
    struct kernel **bucket = bucket_of(cache, kernel->hash);
    kernel->next_in_bucket = *bucket;
    *bucket = kernel;

    kernel->newer = NULL;
    kernel->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = kernel;
    cache->newest = kernel;
    cache->count++;
}

static struct kernel *take_out(struct kernel_cache *cache, struct kernel *kernel)
{
    struct kernel **link = bucket_of(cache, kernel->hash);
    while (*link != kernel)
        link = &(*link)->next_in_bucket;
    *link = kernel->next_in_bucket;

    *(kernel->newer ? &kernel->newer->older : &cache->newest) = kernel->older;
    *(kernel->older ? &kernel->older->newer : &cache->oldest) = kernel->newer;
    cache->count--;
    return kernel;
}

static struct kernel *look_up(struct device *device, const struct key *key)
{
    struct kernel_cache *cache = &device->kernels;
    pthread_mutex_lock(&device->lock);
    struct kernel *kernel = *bucket_of(cache, key->hash);
    while (kernel && (kernel->hash != key->hash || kernel->key_length != key->length ||
                      memcmp(kernel->key, key->words, key->length * sizeof key->words[0]) != 0))
        kernel = kernel->next_in_bucket;
    if (kernel)
        insert(cache, take_out(cache, kernel_retain(kernel)));
    pthread_mutex_unlock(&device->lock);
    return kernel;
}

/* Preparing may compile, so it runs outside the lock. Two threads may then add the same kernel,
 * which only costs a place in the cache. */
static struct kernel *add_new(struct failure *failure, struct device *device,
                              const struct signature *signature, const struct key *key)
{
    size_t key_bytes = key->length * sizeof key->words[0];
    struct kernel *kernel = calloc(1, sizeof *kernel + key_bytes);
    if (!kernel) {
        failure_out_of_memory(failure);
        return NULL;
    }
    kernel->references = 1;
    kernel->serial = ++last_serial;
    kernel->device = device;
    kernel->hash = key->hash;
    kernel->key_length = key->length;
    memcpy(kernel->key, key->words, key_bytes);
    if (!kernel_prepare(failure, kernel, signature)) {
        kernel_release(kernel);
        return NULL;
    }

    struct kernel_cache *cache = &device->kernels;
    pthread_mutex_lock(&device->lock);
    struct kernel *evicted =
        cache->count == KERNEL_CACHE_LIMIT ? take_out(cache, cache->oldest) : NULL;
    insert(cache, kernel_retain(kernel));
    pthread_mutex_unlock(&device->lock);
    kernel_release(evicted);
    return kernel;
}

struct kernel *kernel_find(struct failure *failure, struct device *device,
                           const struct signature *signature)
{
    struct key key;
    build_key(&key, signature);
    struct kernel *kernel = look_up(device, &key);
    if (!kernel)
        kernel = add_new(failure, device, signature, &key);
    if (kernel && kernel->declined) {
        kernel_release(kernel);
        return NULL;
    }
    return kernel;
}

struct kernel *kernel_retain(struct kernel *kernel)
{
    if (kernel)
        atomic_fetch_add(&kernel->references, 1);
    return kernel;
}

void kernel_release(struct kernel *kernel)
{
    if (!kernel || atomic_fetch_sub(&kernel->references, 1) != 1)
        return;
    if (!kernel->declined)
        kernel->device->plugin->math.release(kernel->device->handle, kernel->prepared.kernel);
    kernel_release(kernel->forward);
    free(kernel->description);
    free(kernel->operands);
    free(kernel);
}

void kernel_cache_clear(struct device *device)
{
    struct kernel *kernel = device->kernels.newest;
    while (kernel) {
        struct kernel *older = kernel->older;
        kernel_release(take_out(&device->kernels, kernel));
        kernel = older;
    }
}
