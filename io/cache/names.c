/* The names of cache entries. */
#include "config.h"

#include "cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#ifdef HAVE_POOL
#include "hash.h"

content_hash hash_of(const void *data, size_t bytes)
{
    XXH128_hash_t hash = XXH3_128bits(data, bytes);
    return (content_hash){hash.low64, hash.high64};
}
#else
/* No pool can be opened, so nothing is ever named. */
content_hash hash_of(const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    return (content_hash){0};
}
#endif

/* Raise it when the same source would give other bytes. */
enum { CACHE_VERSION = 1 };

entry_name cache_name(const char *kind, content_hash source)
{
    const content_hash parts[] = {source, hash_of(singa_version(), strlen(singa_version()))};
    content_hash whole = hash_of(parts, sizeof parts);
    entry_name name;
    snprintf(name.text, sizeof name.text, "cache/%d/%s/%016" PRIx64 "%016" PRIx64, CACHE_VERSION,
             kind, whole.high, whole.low);
    return name;
}
