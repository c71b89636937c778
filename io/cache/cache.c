/* Finding entries, and committing new ones in batches on a thread of their own, so that no reader
 * waits for a sync. */
#include "cache.h"
#include "thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    PAGE_BYTES = 4096,           /* the pool counts in these */
    MOST_BATCH_BYTES = 32 << 20, /* enough for the syncs to cost little beside the writes */
    BATCHES_IN_QUOTA = 8,        /* a batch evicts as much as it brings */
    BATCHES_WAITING = 2,         /* past this, readers wait for the disk */
    LINGER_NANOSECONDS = 200 * 1000 * 1000,
    NANOSECONDS = 1000 * 1000 * 1000
};

typedef struct offer {
    struct offer *next;
    singa_cache_name name;
    singa_shape shape;
    uint8_t *data;
} offer;

struct sample_cache {
    singa_pool *pool;
    int64_t batch_bytes;
    /* Of the quota. Writing more would evict what this data set has written, and gain nothing. */
    _Atomic int64_t bytes_left;
    atomic_flag has_warned[2]; /* of reading, and of writing */

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t offered;
    pthread_cond_t taken;
    offer *offers;
    int64_t offered_bytes;
    bool stopping;
    bool has_thread;
    pthread_t thread;
};

static int64_t room_for(singa_shape shape)
{
    return roundup(shape_count(shape), PAGE_BYTES);
}

/* Turns an error into a warning, of which one of each kind is enough. */
static void forgive(singa_scope *scope, sample_cache *cache, bool was_writing)
{
    if (!failed(scope))
        return;
    if (was_writing)
        cache->bytes_left = 0;
    if (!atomic_flag_test_and_set(&cache->has_warned[was_writing]))
        singa_log_message(SINGA_LOG_WARNING, "%s; %s", singa_scope_error(scope),
                          was_writing ? "no more samples are cached"
                                      : "such samples are read from their source");
    singa_scope_clear_error(scope);
}

/* ---- Reading ---- */

singa_pool_object *cache_find(singa_scope *scope, sample_cache *cache, singa_cache_name name,
                              singa_shape shape)
{
    if (failed(scope))
        return NULL;
    singa_pool_object *entry =
        singa_pool_get(scope, cache->pool, name.text, SINGA_POOL_OPTIONAL | SINGA_POOL_VERIFY);
    forgive(scope, cache, false);
    if (entry && entry->dtype == SINGA_UINT8 && entry->bytes == shape_count(shape))
        return entry;
    singa_pool_release(entry);
    return NULL;
}

/* ---- Writing ---- */

static void add_entry(singa_scope *scope, singa_pool_batch *batch, singa_cache_name name,
                      singa_shape shape, const void *data, int flags)
{
    void *room =
        singa_pool_reserve(scope, batch, name.text, SINGA_UINT8, shape, SINGA_POOL_CACHE | flags);
    if (room)
        memcpy(room, data, shape_count(shape));
}

/* Frees the offers too. */
static void commit(sample_cache *cache, offer *offers)
{
    singa_scope *scope = singa_scope_create("none");
    singa_pool_batch *batch = singa_pool_begin(scope, cache->pool);
    while (offers) {
        offer *next = offers->next;
        add_entry(scope, batch, offers->name, offers->shape, offers->data, 0);
        free(offers->data);
        free(offers);
        offers = next;
    }
    singa_pool_end(scope, batch);
    forgive(scope, cache, true);
    singa_scope_destroy(scope);
}

/* Called with the lock. Returns a batch's worth, or fewer once they have waited; NULL to stop. */
static offer *take_offers(sample_cache *cache)
{
    while (!cache->offers && !cache->stopping)
        pthread_cond_wait(&cache->offered, &cache->lock);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + LINGER_NANOSECONDS) / NANOSECONDS;
    deadline.tv_nsec = (deadline.tv_nsec + LINGER_NANOSECONDS) % NANOSECONDS;
    while (cache->offered_bytes < cache->batch_bytes && !cache->stopping)
        if (pthread_cond_timedwait(&cache->offered, &cache->lock, &deadline) != 0)
            break;
    offer *offers = cache->offers;
    cache->offers = NULL;
    cache->offered_bytes = 0;
    pthread_cond_broadcast(&cache->taken);
    return offers;
}

static void *commit_offers(void *user)
{
    sample_cache *cache = user;
    for (;;) {
        pthread_mutex_lock(&cache->lock);
        offer *offers = take_offers(cache);
        pthread_mutex_unlock(&cache->lock);
        if (!offers)
            return NULL;
        commit(cache, offers);
    }
}

bool cache_has_room(const sample_cache *cache, int64_t bytes)
{
    return roundup(bytes, PAGE_BYTES) <= cache->bytes_left;
}

static bool claim_room(sample_cache *cache, singa_shape shape)
{
    int64_t left = cache->bytes_left;
    while (left >= room_for(shape))
        if (atomic_compare_exchange_weak(&cache->bytes_left, &left, left - room_for(shape)))
            return true;
    return false;
}

void cache_offer(sample_cache *cache, singa_cache_name name, singa_shape shape, uint8_t *data)
{
    offer *made = claim_room(cache, shape) ? malloc(sizeof *made) : NULL;
    pthread_mutex_lock(&cache->lock);
    if (!cache->has_thread)
        cache->has_thread = start_background_thread(&cache->thread, commit_offers, cache) == 0;
    if (made && cache->has_thread) {
        while (cache->offered_bytes >= BATCHES_WAITING * cache->batch_bytes)
            pthread_cond_wait(&cache->taken, &cache->lock);
        *made = (offer){cache->offers, name, shape, data};
        cache->offers = made;
        cache->offered_bytes += room_for(shape);
        if (!made->next || cache->offered_bytes >= cache->batch_bytes)
            pthread_cond_signal(&cache->offered);
    } else {
        free(made);
        free(data);
    }
    pthread_mutex_unlock(&cache->lock);
}

singa_pool_object *cache_share(singa_scope *scope, sample_cache *cache, singa_cache_name name,
                               singa_shape shape, const void *data)
{
    singa_pool_object *entry = cache_find(scope, cache, name, shape);
    if (entry || failed(scope))
        return entry;
    if (!claim_room(cache, shape)) {
        if (!atomic_flag_test_and_set(&cache->has_warned[true]))
            singa_log_message(SINGA_LOG_WARNING,
                              "the data is larger than the pool's quota, and is not all shared");
        return NULL;
    }
    /* Of processes that race, the first must win; but a damaged entry has to be replaced. */
    static const int attempts[] = {SINGA_POOL_IF_ABSENT, 0};
    for (size_t attempt = 0; attempt < COUNT_OF(attempts) && !entry; attempt++) {
        singa_pool_batch *batch = singa_pool_begin(scope, cache->pool);
        add_entry(scope, batch, name, shape, data, attempts[attempt]);
        if (singa_pool_end(scope, batch) != SINGA_OK)
            break;
        entry = cache_find(scope, cache, name, shape);
    }
    forgive(scope, cache, true);
    return entry;
}

/* ---- Life ---- */

sample_cache *cache_create(singa_scope *scope, singa_pool *pool)
{
    sample_cache *cache = pool ? allocate_zeroed(scope, 1, sizeof *cache) : NULL;
    if (!cache)
        return NULL;
    singa_pool_usage usage = {.size = sizeof usage};
    singa_pool_get_usage(scope, pool, &usage);
    *cache = (sample_cache){
        .pool = pool,
        .batch_bytes = MAX(MIN(usage.cache_quota / BATCHES_IN_QUOTA, MOST_BATCH_BYTES), 1),
        .bytes_left = usage.cache_quota,
        .has_warned = {ATOMIC_FLAG_INIT, ATOMIC_FLAG_INIT},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .offered = PTHREAD_COND_INITIALIZER,
        .taken = PTHREAD_COND_INITIALIZER,
    };
    forgive(scope, cache, true);
    return cache;
}

void cache_destroy(sample_cache *cache)
{
    if (!cache)
        return;
    pthread_mutex_lock(&cache->lock);
    cache->stopping = true;
    pthread_cond_signal(&cache->offered);
    pthread_mutex_unlock(&cache->lock);
    if (cache->has_thread)
        pthread_join(cache->thread, NULL);
    pthread_cond_destroy(&cache->taken);
    pthread_cond_destroy(&cache->offered);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}
