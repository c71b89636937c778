/* Pixels of image files, kept as planes in a data set's cache. An entry goes by the file's bytes,
 * since a path, a size and a time can all outlast a change. */
#include "cached.h"

#include <stdlib.h>

enum {
    /* A smaller file is decoded in less time than it takes to find an entry. */
    LEAST_FILE_PIXELS = 64 * 64,
    MOST_ENTRY_PIXELS = 1 << 24
};

cached_image cached_image_of(sample_cache *cache, const image_header *file, rendering how)
{
    if (!cache || file->size.height * file->size.width < LEAST_FILE_PIXELS ||
        how.rows.count > MOST_ENTRY_PIXELS / how.columns.count)
        return (cached_image){0};
    struct {
        content_hash file;
        rendering how;
    } source = {hash_of(file->data, file->bytes), how};
    int64_t planes = file->is_grey ? 1 : how.channels;
    return (cached_image){cache, cache_name("image", hash_of(&source, sizeof source)),
                          SINGA_SHAPE(planes, how.rows.count, how.columns.count)};
}

picture cached_image_read(singa_scope *scope, const cached_image *image, region part,
                          byte_buffer *buffer)
{
    singa_pool_object *entry =
        image->cache ? cache_find(scope, image->cache, image->name, image->shape) : NULL;
    if (!entry)
        return (picture){0};
    picture pixels = picture_from_part(scope, entry->data, image->shape, part, buffer);
    singa_pool_release(entry);
    return pixels;
}

bool cached_image_is_wanted(const cached_image *image)
{
    return image->cache && cache_has_room(image->cache, shape_count(image->shape));
}

void cached_image_offer(const cached_image *image, picture whole)
{
    uint8_t *planes = whole.origin ? malloc(shape_count(image->shape)) : NULL;
    if (!planes)
        return;
    picture_to_planes(whole, image->shape.sizes[0], planes);
    cache_offer(image->cache, image->name, image->shape, planes);
}
