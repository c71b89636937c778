/* Checkpoints: all that a run needs to go on with the same bits. docs/checkpoints.md has the
 * details. With a trainer on several ranks, all of them save and load, but only rank 0 uses the
 * file. */
#ifndef SINGA_CHECKPOINT_H
#define SINGA_CHECKPOINT_H

#include <singa/train.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_saver singa_saver;

/* What to save or restore. Any part may be left out; the scope's random state is always included.
 */
typedef struct singa_checkpoint {
    size_t size;

    /* A trainer brings its model, its optimizer and its place in the run. */
    singa_trainer *trainer;
    const singa_dataset *data; /* only its description is saved, to be compared */

    /* A loop of the program's own. */
    singa_module *model;
    singa_optimizer *const *optimizers;
    size_t optimizer_count;
    singa_loader *loader;

    /* The program's own state. Loading overwrites each tensor or, where it finds NULL, stores a new
     * one of the saved shape, which the scope owns. */
    singa_named_tensor *tensors;
    size_t tensor_count;
    /* The program's own settings, which must be the same on loading. */
    const singa_metadata *settings;
    size_t setting_count;

    /* For snapshots. Saving and loading first wait for its writes, and loading looks in its pool.
     */
    singa_saver *saver;
} singa_checkpoint;
#define SINGA_CHECKPOINT_DEFAULTS                                                                  \
    SINGA_LITERAL(singa_checkpoint, sizeof(singa_checkpoint), NULL, NULL, NULL, NULL, 0, NULL,     \
                  NULL, 0, NULL, 0, NULL)

/* A checkpoint's path with these endings names the one before it, and a newer one whose writer was
 * killed just before it could be renamed. */
#define SINGA_CHECKPOINT_PREVIOUS ".previous"
#define SINGA_CHECKPOINT_NEXT ".next"

/* Writes a safetensors file, whole or not at all, and keeps the one before. Ruined weights are
 * SINGA_ERROR_NUMERIC, and replace nothing. singa_fit's callback may call it. */
SINGA_API singa_status singa_save_checkpoint(singa_scope *scope, const char *path,
                                             const singa_checkpoint *checkpoint);

/* Restores the newest whole checkpoint, and returns true. Returns false if there is none, or after
 * an error: all are damaged, or it is from a later version or from another run. Nothing changes
 * unless everything fits; but if memory runs out part of the way, load again before training on. */
SINGA_API bool singa_load_checkpoint(singa_scope *scope, const char *path,
                                     const singa_checkpoint *checkpoint);

/* Tests the version and the checksums of this one file. It needs no backend. */
SINGA_API singa_status singa_checkpoint_verify(singa_scope *scope, const char *path);

/* ---- In the background. docs/pool-training.md has the details ---- */

/* A thread, and memory for a copy of the state of one run. Snapshots go into the pool, which must
 * outlive the saver; but the first, and then one every `file_seconds`, goes to the file instead, as
 * all do if `pool` is NULL. Destroying takes NULL, and finishes the writes that may begin. */
SINGA_API singa_saver *singa_saver_create(singa_scope *scope, const singa_checkpoint *checkpoint,
                                          singa_pool *pool, double file_seconds);
SINGA_API void singa_saver_destroy(singa_saver *saver);

/* Copies the state for the checkpoint's saver, and returns. Writing begins once a trainer's next
 * step has shown that the weights are sound, and a snapshot that still waits gives way to this one.
 * If an earlier write has failed, that is this call's error, though the copy has been made. */
SINGA_API singa_status singa_checkpoint_snapshot(singa_scope *scope, const char *path,
                                                 const singa_checkpoint *checkpoint);
/* Returns once the last snapshot is durable, or with the error of a write that failed. */
SINGA_API singa_status singa_saver_wait(singa_scope *scope, singa_saver *saver);

SINGA_END_DECLARATIONS

#endif
