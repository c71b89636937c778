/* The inside of checkpoints: tensors.c lists what is saved, settings.c says which run it belongs
 * to, matching.c compares its JSON, files.c keeps it safe on the disk, ranks.c serves several
 * ranks, and checkpoint.c joins them. */
#ifndef SINGA_MODEL_CHECKPOINT_H
#define SINGA_MODEL_CHECKPOINT_H

#include "module/weights.h"
#include "support.h"
#include "train/trainer.h"

#include <singa/checkpoint.h>

/* Checks the caller's, and fills in what a trainer brings. Returns whether all is well. */
bool read_parts(singa_scope *scope, singa_checkpoint *parts, const singa_checkpoint *given);

/* Tensors under their names in the file. The list owns the names. */
struct inventory {
    singa_named_tensor *items;
    size_t count;
    size_t capacity;
};

/* Those of the model are taken from `weights`, unless it is NULL; `best` may be NULL too. The
 * program's own come last. */
struct inventory inventory_create(singa_scope *scope, const singa_checkpoint *parts,
                                  singa_tensor *const *weights, singa_tensor *const *best);
void inventory_add(singa_scope *scope, struct inventory *inventory, singa_tensor *tensor,
                   const char *format, ...) SINGA_PRINTF(4);
void inventory_free(struct inventory *inventory);

/* All of them, as one object of strings. */
json_t *settings_of(singa_scope *scope, const singa_checkpoint *parts);
/* For "the KEY was FIRST and is now SECOND". */
struct wording {
    const char *before_first;
    const char *before_second;
};
void list_differences(struct list *list, json_t *first, json_t *second, struct wording wording);
void settings_store(singa_scope *scope, const singa_checkpoint *parts, json_t *metadata);
/* Fails, naming the differences, unless the archive is from this run. Lists in `changes` those
 * that a run may make. */
void settings_compare(singa_scope *scope, const singa_checkpoint *parts,
                      const singa_archive *archive, struct list *changes);

/* Whether the saved text describes the model. Either may be NULL, for a run that has none. */
bool same_architecture(singa_scope *scope, const singa_module *model, const char *saved);
/* False unless both are JSON. */
bool same_preparation(singa_scope *scope, const char *saved, const char *wanted);

/* Sets a key of the metadata to the text of `value`, which it takes over. */
void store_json(singa_scope *scope, json_t *metadata, const char *key, json_t *value);
/* The object under that key, or NULL after an error. */
json_t *stored_json(singa_scope *scope, const singa_archive *archive, const char *key);

uint32_t checksum_of_tensor(singa_scope *scope, const char *name, singa_tensor *tensor);
/* Adds the version and the checksums to the metadata. */
void files_seal(singa_scope *scope, const struct inventory *inventory, json_t *metadata);
/* Writes what has been sealed, and makes the file the newest. */
void files_write(singa_scope *scope, const char *path, const struct inventory *inventory,
                 json_t *metadata);

struct checkpoint_file {
    singa_archive *archive;    /* NULL if there is none, or after an error */
    const char *ending;        /* of its path */
    singa_pool_object *object; /* what it lies in, unless that is a file */
};
/* The newest whose checksums hold. */
struct checkpoint_file files_open(singa_scope *scope, const char *path);
void files_close(struct checkpoint_file *file);
/* Returns an archive that `host` has opened, or tried to; or closes it, and lists its damage. */
singa_archive *keep_if_whole(singa_scope *scope, singa_scope *host, singa_archive *archive,
                             const char *path, struct list *damage);

/* For a trainer on several ranks, each of which calls these. Collecting adds to rank 0's inventory
 * and metadata, with tensors that the scope owns. Handing out follows rank 0's restoring; `archive`
 * is NULL elsewhere, or if there is no checkpoint. It returns whether there is one. */
void ranks_collect(singa_scope *scope, const singa_checkpoint *parts, struct inventory *inventory,
                   json_t *metadata);
bool ranks_hand_out(singa_scope *scope, const singa_checkpoint *parts, singa_archive *archive);
/* Lists what the archive has of its ranks that this run cannot use. */
void ranks_compare(singa_scope *scope, const singa_checkpoint *parts, const singa_archive *archive,
                   struct list *changes);

#endif
