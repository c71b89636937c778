/* Reads the whole of a file of named tensors. */
#include "archives.h"

#include <singa/io.h>

#include <string.h>

static bool load_entry(singa_scope *scope, singa_archive *archive, const singa_entry *entry)
{
    FUZZ_REQUIRE(singa_archive_find(archive, entry->name) == entry);
    FUZZ_REQUIRE(strlen(entry->stored_type) > 0);
    singa_tensor *tensor = singa_archive_load(scope, archive, entry->name);
    if (!fuzz_accepted(scope))
        return false;
    FUZZ_REQUIRE(entry->loadable && singa_tensor_dtype(tensor) == entry->dtype);
    FUZZ_REQUIRE(singa_tensor_rank(tensor) == entry->shape.rank);
    for (int axis = 0; axis < entry->shape.rank; axis++)
        FUZZ_REQUIRE(singa_tensor_size(tensor, axis) == entry->shape.sizes[axis]);
    return true;
}

bool read_archive(singa_scope *scope, blob file)
{
    singa_archive *archive = singa_archive_open_memory(scope, "input", file.data, file.size);
    FUZZ_REQUIRE(archive || strncmp(singa_scope_error(scope), "input: ", strlen("input: ")) == 0);
    if (!fuzz_accepted(scope))
        return false;
    const singa_metadata *metadata;
    for (size_t index = 0; (metadata = singa_archive_metadata_at(archive, index)); index++)
        FUZZ_REQUIRE(strcmp(singa_archive_metadata(archive, metadata->key), metadata->value) == 0);
    bool loaded = true;
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++)
        loaded = load_entry(scope, archive, entry) && loaded;
    singa_archive_verify(scope, archive);
    FUZZ_REQUIRE(!loaded || singa_scope_status(scope) == SINGA_OK);
    singa_archive_close(archive);
    return loaded;
}
