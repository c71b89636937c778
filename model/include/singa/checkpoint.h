/* Checkpoints: all that a run needs to go on with the same bits. docs/checkpoints.md has the
 * details. With a trainer on several ranks, all of them save and load, but only rank 0 uses the
 * file. */
#ifndef SINGA_CHECKPOINT_H
#define SINGA_CHECKPOINT_H

#include <singa/train.h>

SINGA_BEGIN_DECLARATIONS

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
} singa_checkpoint;
#define SINGA_CHECKPOINT_DEFAULTS                                                                  \
    SINGA_LITERAL(singa_checkpoint, sizeof(singa_checkpoint), NULL, NULL, NULL, NULL, 0, NULL,     \
                  NULL, 0, NULL, 0)

/* A checkpoint's path with these endings names the one before it, and a newer one whose writer was
 * killed just before it could be renamed. */
#define SINGA_CHECKPOINT_PREVIOUS ".previous"
#define SINGA_CHECKPOINT_NEXT ".next"

/* Writes a safetensors file, whole or not at all, and keeps the one before. Ruined weights are
 * SINGA_ERROR_NUMERIC, and replace nothing. singa_fit's callback may call it. */
SINGA_API singa_status singa_checkpoint_save(singa_scope *scope, const char *path,
                                             const singa_checkpoint *checkpoint);

/* Restores the newest whole checkpoint, and returns true. Returns false if there is none, or after
 * an error: all are damaged, or it is from a later version or from another run. Nothing changes
 * unless everything fits. */
SINGA_API bool singa_checkpoint_load(singa_scope *scope, const char *path,
                                     const singa_checkpoint *checkpoint);

/* Tests the version and the checksums of this one file. It needs no backend. */
SINGA_API singa_status singa_checkpoint_verify(singa_scope *scope, const char *path);

SINGA_END_DECLARATIONS

#endif
