/* The thread that makes snapshots durable. It writes one while another may wait, so training never
 * waits for the disk. */
#include "saver.h"
#include "clock.h"
#include "io/thread.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void move_error(singa_scope *to, singa_scope *from)
{
    if (failed(from))
        singa_fail(to, singa_scope_status(from), "%s", singa_scope_error(from));
    singa_scope_clear_error(from);
}

/* ---- Writing ---- */

void saver_note_file(singa_saver *saver, const char *path)
{
    if (!saver || !saver->pool)
        return;
    saver->name = pooled_name_after(path);
    saver->file_time = seconds_now();
    pooled_remove_all(saver->pool, &saver->name, !saver->has_warned);
}

/* Whether the newest file at that path is one that this saver knows to be of its run. */
static bool can_use_pool(const singa_saver *saver, const char *path)
{
    return saver->name.prefix_length > 0 &&
           strcmp(pooled_name_after(path).text, saver->name.text) == 0;
}

static bool write_to_pool(singa_saver *saver, const struct snapshot *snapshot)
{
    singa_scope *aside = singa_scope_create("none");
    pooled_write(aside, saver->pool, &saver->name, snapshot);
    bool is_written = !failed(aside);
    if (!is_written && !saver->has_warned)
        singa_log_message(SINGA_LOG_WARNING, "a snapshot does not go into the pool: %s",
                          singa_scope_error(aside));
    saver->has_warned = !is_written;
    singa_scope_destroy(aside);
    return is_written;
}

/* The pool and the file each stand in for the other when it fails. */
static void write_snapshot(singa_scope *host, singa_saver *saver, struct snapshot *snapshot)
{
    snapshot_unpack(host, snapshot);
    files_seal(host, &snapshot->inventory, snapshot->metadata);
    if (failed(host))
        return;
    bool is_file_due = seconds_now() - saver->file_time >= saver->file_seconds;
    if (!is_file_due && can_use_pool(saver, snapshot->path) && write_to_pool(saver, snapshot))
        return;
    files_write(host, snapshot->path, &snapshot->inventory, snapshot->metadata);
    if (!failed(host))
        saver_note_file(saver, snapshot->path);
    else if (is_file_due && can_use_pool(saver, snapshot->path))
        write_to_pool(saver, snapshot);
}

static void *write_snapshots(void *user)
{
    singa_saver *saver = user;
    pthread_mutex_lock(&saver->lock);
    while (saver->writing || !saver->stopping) {
        struct snapshot *snapshot = saver->writing;
        if (!snapshot) {
            pthread_cond_wait(&saver->changed, &saver->lock);
            continue;
        }
        pthread_mutex_unlock(&saver->lock);
        singa_scope *host = singa_scope_create("none");
        write_snapshot(host, saver, snapshot);
        pthread_mutex_lock(&saver->lock);
        move_error(saver->failure, host);
        singa_scope_destroy(host);
        saver->writing = saver->waiting;
        saver->waiting = NULL;
        pthread_cond_broadcast(&saver->changed);
    }
    pthread_mutex_unlock(&saver->lock);
    return NULL;
}

/* ---- Handing snapshots over ---- */

void saver_forget_trainer(singa_saver *saver)
{
    if (!saver)
        return;
    if (saver->trainer)
        saver->trainer->saver = NULL;
    saver->trainer = NULL;
    saver->unconfirmed = NULL;
}

void saver_confirm(singa_saver *saver)
{
    if (!saver)
        return;
    pthread_mutex_lock(&saver->lock);
    if (saver->unconfirmed)
        *(saver->writing ? &saver->waiting : &saver->writing) = saver->unconfirmed;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    saver_forget_trainer(saver);
}

struct snapshot *saver_vacancy(singa_saver *saver)
{
    saver_forget_trainer(saver);
    pthread_mutex_lock(&saver->lock);
    saver->waiting = NULL;
    struct snapshot *vacant = saver->snapshots + (saver->writing == saver->snapshots);
    pthread_mutex_unlock(&saver->lock);
    return vacant;
}

/* Finite weights can still be too large to use, and the next step shows that for nothing. */
void saver_submit(singa_saver *saver, struct snapshot *snapshot, singa_trainer *trainer)
{
    if (trainer)
        saver_forget_trainer(trainer->saver);
    saver->unconfirmed = snapshot;
    if (trainer && trainer->unchecked_use) {
        saver->trainer = trainer;
        trainer->saver = saver;
    } else {
        saver_confirm(saver);
    }
}

/* ---- Waiting, and failures ---- */

void saver_report(singa_scope *scope, singa_saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    if (!failed(scope))
        move_error(scope, saver->failure);
    pthread_mutex_unlock(&saver->lock);
}

static void wait_for_writes(singa_saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    while (saver->writing)
        pthread_cond_wait(&saver->changed, &saver->lock);
    pthread_mutex_unlock(&saver->lock);
}

void saver_settle(singa_saver *saver)
{
    if (!saver)
        return;
    saver_forget_trainer(saver);
    wait_for_writes(saver);
    if (failed(saver->failure))
        singa_log_message(SINGA_LOG_WARNING, "a snapshot was not saved: %s",
                          singa_scope_error(saver->failure));
    singa_scope_clear_error(saver->failure);
}

singa_status singa_saver_wait(singa_scope *scope, singa_saver *saver)
{
    if (!present(scope, saver, "saver"))
        return singa_scope_status(scope);
    if (saver->trainer)
        trainer_check_update(scope, saver->trainer);
    if (!failed(scope))
        saver_confirm(saver);
    wait_for_writes(saver);
    saver_report(scope, saver);
    return singa_scope_status(scope);
}

/* ---- Life ---- */

static void start_thread(singa_scope *scope, singa_saver *saver)
{
    int error = start_background_thread(&saver->thread, write_snapshots, saver);
    if (error)
        singa_fail(scope, SINGA_ERROR_MEMORY, "cannot start a thread for checkpoints: %s",
                   strerror(error));
}

static void free_saver(singa_saver *saver)
{
    for (size_t index = 0; index < COUNT_OF(saver->snapshots); index++)
        snapshot_free(&saver->snapshots[index]);
    singa_scope_destroy(saver->failure);
    pthread_cond_destroy(&saver->changed);
    pthread_mutex_destroy(&saver->lock);
    free(saver);
}

singa_saver *singa_saver_create(singa_scope *scope, const singa_checkpoint *checkpoint,
                                singa_pool *pool, double file_seconds)
{
    singa_checkpoint parts;
    if (isnan(file_seconds) || file_seconds < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the time between files must be 0 or more, not %g",
                   file_seconds);
    singa_saver *saver =
        read_parts(scope, &parts, checkpoint) ? allocate(scope, 1, sizeof *saver) : NULL;
    if (!saver)
        return NULL;
    *saver = (singa_saver){
        .pool = pool,
        .file_seconds = file_seconds,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .failure = singa_scope_create("none"),
    };
    move_error(scope, saver->failure);
    if (!parts.trainer || parts.trainer->rank == 0) {
        struct inventory inventory = inventory_create(scope, &parts, NULL, NULL);
        snapshot_prepare(scope, saver->snapshots, &inventory);
        inventory_free(&inventory);
    }
    /* So that the first snapshot need not wait for the data's first samples. */
    parts.saver = saver;
    json_decref(settings_of(scope, &parts));
    if (!failed(scope))
        start_thread(scope, saver);
    if (!failed(scope))
        return saver;
    free_saver(saver);
    return NULL;
}

void singa_saver_destroy(singa_saver *saver)
{
    if (!saver)
        return;
    saver_settle(saver);
    pthread_mutex_lock(&saver->lock);
    saver->stopping = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    pthread_join(saver->thread, NULL);
    free_saver(saver);
}
