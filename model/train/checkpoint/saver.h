/* Checkpoints in the background: snapshot.c copies the state, saver.c has the thread that writes
 * such copies, and pooled.c keeps them in a pool. */
#ifndef SINGA_MODEL_SAVER_H
#define SINGA_MODEL_SAVER_H

#include "checkpoint.h"

#include <pthread.h>

/* ---- snapshot.c ---- */

/* A copy of a run's state in host memory. It starts as zeros, and its memory is used again. */
struct snapshot {
    char *path;
    int64_t step; /* or -1 without a trainer */
    json_t *metadata;
    struct inventory inventory; /* without tensors */
    struct stored_tensor *tensors;
    uint8_t *memory;
    size_t capacity;
};

/* Gets the memory for such a state, and touches it, which takes longer than the copy will. */
void snapshot_prepare(singa_scope *scope, struct snapshot *snapshot,
                      const struct inventory *inventory);
/* Takes over the inventory and the metadata. */
void snapshot_take(singa_scope *scope, struct snapshot *snapshot, const singa_checkpoint *parts,
                   const char *path, struct inventory inventory, json_t *metadata);
/* Checks the weights, and gives the inventory row-major tensors, on a scope of backend "none". */
void snapshot_unpack(singa_scope *host, struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* ---- pooled.c. A snapshot in a pool counts only while the file that it follows is the newest ----
 */

struct pooled_name {
    char text[SINGA_POOL_MAX_NAME + 1];
    int prefix_length; /* of what all snapshots of that path share; 0 if the path has no file */
};

struct pooled_name pooled_name_after(const char *path);
void pooled_write(singa_scope *scope, singa_pool *pool, const struct pooled_name *name,
                  const struct snapshot *sealed);
/* Once a newer file has been written. A failure is at most a warning. */
void pooled_remove_all(singa_pool *pool, const struct pooled_name *name, bool warns);
/* No archive if there is none; and a warning if it is damaged. */
struct checkpoint_file pooled_open(singa_scope *scope, singa_pool *pool, const char *path);

/* ---- saver.c ---- */

struct singa_saver {
    singa_pool *pool;
    double file_seconds;

    /* For the program's thread. */
    singa_trainer *trainer;       /* whose next step will show that the last snapshot is sound */
    struct snapshot *unconfirmed; /* that snapshot */
    const singa_dataset *sampled; /* the last data whose first samples were read... */
    int64_t samples_checksum;     /* ...and what they came to */

    /* For whichever thread writes. */
    struct pooled_name name; /* of a snapshot after the last file that was written */
    double file_time;
    bool has_warned;

    pthread_t thread;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct snapshot snapshots[2];
    struct snapshot *writing;
    struct snapshot *waiting; /* a newer one takes its place */
    singa_scope *failure;     /* holds the first that has not been reported */
    bool stopping;
};

/* The snapshot to fill, which saver_submit must follow. */
struct snapshot *saver_vacancy(singa_saver *saver);
/* With a trainer, writing waits for its next step. */
void saver_submit(singa_saver *saver, struct snapshot *snapshot, singa_trainer *trainer);
/* Gives the scope the failure of an earlier write. */
void saver_report(singa_scope *scope, singa_saver *saver);

/* These take NULL. Settling drops what is not confirmed, waits for the rest and warns of failures,
 * so that the caller may use the files; and it tells of one that it has written. */
void saver_settle(singa_saver *saver);
void saver_note_file(singa_saver *saver, const char *path);

#endif
