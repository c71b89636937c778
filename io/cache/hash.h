/* XXH3, with the widest vectors that the processor has, where the library can choose. */
#ifndef SINGA_IO_CACHE_HASH_H
#define SINGA_IO_CACHE_HASH_H

#include "config.h"

#ifdef HAVE_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#endif
