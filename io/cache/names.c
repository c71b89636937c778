/* The names of cache entries. */
#include "config.h"

#include "cache.h"
#include "stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

singa_cache_name cache_name(const char *kind, content_hash source)
{
    const content_hash parts[] = {source, hash_of(singa_version(), strlen(singa_version()))};
    content_hash whole = hash_of(parts, sizeof parts);
    singa_cache_name name;
    snprintf(name.text, sizeof name.text, "cache/%d/%s/%016" PRIx64 "%016" PRIx64, CACHE_VERSION,
             kind, whole.high, whole.low);
    return name;
}

/* Each piece is hashed with the hash of all before it, while it is still in the processor's cache.
 */
static content_hash hash_of_file(singa_scope *scope, const char *path, content_hash start)
{
    enum { PIECE_BYTES = 256 << 10 };
    content_hash chain[2] = {start};
    uint8_t *piece = allocate_zeroed(scope, PIECE_BYTES, 1);
    byte_source source = source_from_file(scope, path);
    byte_stream stream = stream_from_range(&source, 0, source.size);
    for (size_t bytes; piece && (bytes = stream_read_some(scope, &stream, piece, PIECE_BYTES));) {
        chain[1] = hash_of(piece, bytes);
        chain[0] = hash_of(chain, sizeof chain);
    }
    stream_close(&stream);
    source_close(&source);
    free(piece);
    return chain[0];
}

singa_cache_name singa_cache_name_of(singa_scope *scope, const char *path, const char *settings)
{
    struct stat status;
    if (!given(scope, path, "the path") || !given(scope, settings, "the settings") ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return (singa_cache_name){0};
#ifndef HAVE_POOL
    singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "this build has no pool");
#endif
    content_hash hash = hash_of_file(scope, path, hash_of(settings, strlen(settings)));
    if (singa_fail_context(scope, "%s", path) != SINGA_OK)
        return (singa_cache_name){0};
    return cache_name("file", hash);
}
