/* FNV-1a, which guards against accidents and not against an adversary. */
#ifndef SINGA_PLUGINS_HASH_H
#define SINGA_PLUGINS_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EMPTY_HASH UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_more(uint64_t hash, const void *bytes, size_t size)
{
    const uint64_t prime = 0x100000001b3;
    for (size_t index = 0; index < size; index++)
        hash = (hash ^ ((const unsigned char *)bytes)[index]) * prime;
    return hash;
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_more(hash, text, strlen(text));
}

#endif
