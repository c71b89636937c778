/* How often names are read: a table of fixed size, in which the coldest give way. Two processes
 * that count at once may lose a count, which costs less than a lock would. */
#include "heat.h"
#include "tiers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    /* Heat halves whenever this many times the byte tier's size has been read. */
    HALF_LIFE = 16,
    ONE_READ = 16, /* in a slot's units, so that halving keeps a fraction */
    HOTTEST = 1024 * ONE_READ,
    WAYS = 4, /* slots that a name may take */
    SLOTS_A_GRAIN = 2,
    FEWEST_SLOTS = 1 << 11,
    MOST_SLOTS = 1 << 22,
    FIELD_BITS = 20, /* a slot is a tag, the period of its last read, and the heat then */
    FIELD_MASK = (1 << FIELD_BITS) - 1,
    TAG_SHIFT = 2 * FIELD_BITS
};

static size_t file_bytes(const singa_pool *pool)
{
    return sizeof(heat_file) + pool->heat_slots * sizeof(uint64_t);
}

/* These three return 0 or an errno. */
static int map_heat(singa_pool *pool, int flags, int descriptor)
{
    void *file = mmap(NULL, file_bytes(pool), PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (file == MAP_FAILED)
        return errno;
    pool->heat = file;
    return 0;
}

/* A handle that may only read counts by itself, on from the file's counters if there are any. */
static int copy_counters(singa_pool *pool)
{
    int code = map_heat(pool, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    int descriptor = openat(pool->folder, HEAT_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return code;
    if (code == 0 && read(descriptor, pool->heat, sizeof(heat_file)) < 0)
        code = errno;
    close(descriptor);
    return code;
}

static int share_file(singa_pool *pool)
{
    int descriptor = openat(pool->folder, HEAT_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                            pool->header.mode);
    int code = descriptor < 0 ? errno : reserve_blocks(descriptor, (int64_t)file_bytes(pool));
    if (code == 0) {
        fchmod(descriptor, pool->header.mode); /* against the umask; only its owner can, or need */
        code = map_heat(pool, MAP_SHARED, descriptor);
    }
    if (descriptor >= 0)
        close(descriptor);
    return code;
}

void heat_open(singa_scope *scope, singa_pool *pool)
{
    int64_t slots = pool->header.byte_size / GRAIN * SLOTS_A_GRAIN;
    pool->heat_slots = MIN(MAX(slots, FEWEST_SLOTS), MOST_SLOTS);
    int code = pool->write_refusal ? copy_counters(pool) : share_file(pool);
    if (code != 0)
        fail_to(scope, "open its heat file", code);
    else
        pool->opening_serial = heat_last_commit(pool);
}

void heat_close(singa_pool *pool)
{
    if (pool->heat)
        munmap(pool->heat, file_bytes(pool));
}

static uint64_t period_now(const singa_pool *pool)
{
    return pool->heat->traffic / (HALF_LIFE * pool->header.byte_size) & FIELD_MASK;
}

static uint64_t faded(uint64_t slot, uint64_t period)
{
    uint64_t age = (period - (slot >> FIELD_BITS)) & FIELD_MASK;
    if (age == FIELD_MASK)
        age = 0; /* another process has just moved the clock on */
    return age < FIELD_BITS ? (slot & FIELD_MASK) >> age : 0;
}

/* Returns the name's heat, and gives its slot, or else the coldest that it may take. */
static uint64_t look_up(const singa_pool *pool, uint64_t hash, uint64_t period,
                        _Atomic uint64_t **found)
{
    _Atomic uint64_t *slots = pool->heat->slots + hash % (pool->heat_slots / WAYS) * WAYS;
    *found = slots;
    for (int way = 0; way < WAYS; way++) {
        uint64_t slot = slots[way];
        if (slot >> TAG_SHIFT == hash >> TAG_SHIFT) {
            *found = &slots[way];
            return faded(slot, period);
        }
        if (faded(slot, period) < faded(**found, period))
            *found = &slots[way];
    }
    return 0;
}

double heat_of(const singa_pool *pool, const char *name)
{
    _Atomic uint64_t *slot;
    uint64_t heat = look_up(pool, XXH3_64bits(name, strlen(name)), period_now(pool), &slot);
    return (double)heat / ONE_READ;
}

void heat_count_hit(singa_pool *pool, const singa_pool_object *object)
{
    pool->heat->hits[object->tier]++;
    pool->heat->traffic += MIN(footprint(object->bytes), pool->header.byte_size);
    _Atomic uint64_t *slot;
    uint64_t hash = XXH3_64bits(object->name, strlen(object->name));
    uint64_t period = period_now(pool);
    uint64_t heat = look_up(pool, hash, period, &slot) + ONE_READ;
    *slot = hash >> TAG_SHIFT << TAG_SHIFT | period << FIELD_BITS | MIN(heat, HOTTEST);
}

/* The number shares its word with a hash of itself, so that a damaged one is ignored. */
static uint64_t tagged(const singa_pool *pool, uint64_t serial)
{
    return XXH3_64bits_withSeed(&serial, sizeof serial, pool->header.identity) << TAG_SHIFT |
           serial;
}

uint64_t heat_last_commit(const singa_pool *pool)
{
    uint64_t word = pool->heat->last_commit;
    uint64_t serial = word & ((UINT64_C(1) << TAG_SHIFT) - 1);
    return word == tagged(pool, serial) ? serial : 0;
}

void heat_note_commit(singa_pool *pool, uint64_t serial)
{
    pool->heat->last_commit = tagged(pool, serial);
}
