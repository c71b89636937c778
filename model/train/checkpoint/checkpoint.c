/* Saving the state of a run, and restoring it. */
#include "optim/optim.h"
#include "saver.h"
#include "train/parallel/parallel.h"

#include <math.h>
#include <singa/autograd.h>
#include <stdlib.h>

static const char trainer_key[] = CHECKPOINT_PREFIX "trainer";
static const char loader_key[] = CHECKPOINT_PREFIX "loader";

/* Far beyond any run, and sums of such counts cannot overflow. */
#define MAX_COUNT (INT64_C(1) << 60)

/* ---- The parts ---- */

static void check_lists(singa_scope *scope, const singa_checkpoint *parts)
{
    if (parts->optimizer_count && present(scope, parts->optimizers, "list of optimizers"))
        for (size_t index = 0; index < parts->optimizer_count; index++)
            present(scope, parts->optimizers[index], "optimizer");
    if (parts->tensor_count && present(scope, parts->tensors, "list of tensors"))
        for (size_t index = 0; index < parts->tensor_count; index++)
            present(scope, parts->tensors[index].name, "name of a tensor");
    if (parts->setting_count && present(scope, parts->settings, "list of settings"))
        for (size_t index = 0; index < parts->setting_count; index++)
            if (present(scope, parts->settings[index].key, "key of a setting"))
                present(scope, parts->settings[index].value, "value of a setting");
}

bool read_parts(singa_scope *scope, singa_checkpoint *parts, const singa_checkpoint *given)
{
    *parts = SINGA_CHECKPOINT_DEFAULTS;
    if (present(scope, given, "checkpoint"))
        singa_merge_options(scope, parts, given);
    check_lists(scope, parts);
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "checkpoints cannot be used while recording");
    if (parts->trainer) {
        if (parts->model || parts->optimizer_count)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "a trainer brings its own model and optimizer to a checkpoint");
        parts->model = parts->trainer->model;
        parts->optimizers = &parts->trainer->optimizer;
        parts->optimizer_count = 1;
    }
    return !failed(scope);
}

/* ---- Positions. JSON has no NaN or infinity, so null stands for a loss that is not known ---- */

static json_t *json_of_loss(double loss)
{
    return isfinite(loss) ? json_real(loss) : json_null();
}

static json_t *json_of_place(const struct place *place)
{
    return json_pack("{s:I, s:o, s:f, s:I, s:b, s:I, s:o, s:I}", "steps", (json_int_t)place->steps,
                     "loss", json_of_loss(place->loss), "rate", place->rate, "batch_size",
                     (json_int_t)place->batch_size, "unreported", place->is_unreported,
                     "best_epoch", (json_int_t)place->best_epoch, "best_loss",
                     json_of_loss(place->best_loss), "scored_epoch",
                     (json_int_t)place->scored_epoch);
}

static int64_t count_in(singa_scope *scope, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    json_int_t count = json_is_integer(value) ? json_integer_value(value) : -1;
    if (count < 0 || count > MAX_COUNT)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its \"%s\" is not a count", key);
    return count;
}

static double real_in(const json_t *object, const char *key, double otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : otherwise;
}

static struct place stored_place(singa_scope *scope, const singa_archive *archive)
{
    json_t *object = stored_json(scope, archive, trainer_key);
    struct place place = {
        .steps = count_in(scope, object, "steps"),
        .loss = real_in(object, "loss", NAN),
        .rate = real_in(object, "rate", 0),
        .batch_size = count_in(scope, object, "batch_size"),
        .is_unreported = json_is_true(json_object_get(object, "unreported")),
        .best_epoch = count_in(scope, object, "best_epoch"),
        .best_loss = real_in(object, "best_loss", INFINITY),
        .scored_epoch = count_in(scope, object, "scored_epoch"),
    };
    json_decref(object);
    return place;
}

static void restore_loader(singa_scope *scope, singa_loader *loader, const singa_archive *archive)
{
    json_t *object = stored_json(scope, archive, loader_key);
    singa_loader_position position = {count_in(scope, object, "epoch"),
                                      count_in(scope, object, "batch")};
    json_decref(object);
    singa_loader_seek(scope, loader, position);
}

/* ---- Saving ---- */

static json_t *make_metadata(singa_scope *scope, const singa_checkpoint *parts)
{
    json_t *metadata = parts->model ? model_metadata(scope, parts->model) : json_object();
    settings_store(scope, parts, metadata);
    if (parts->trainer)
        store_json(scope, metadata, trainer_key, json_of_place(&parts->trainer->place));
    if (parts->loader) {
        singa_loader_position position = singa_loader_tell(parts->loader);
        store_json(scope, metadata, loader_key,
                   json_pack("{s:I, s:I}", "epoch", (json_int_t)position.epoch, "batch",
                             (json_int_t)position.batch));
    }
    return metadata;
}

static struct team *team_of(const singa_checkpoint *parts)
{
    return parts->trainer && parts->trainer->replica ? &parts->trainer->replica->team : NULL;
}

/* Takes over the inventory and the metadata. */
typedef void state_keeper(singa_scope *scope, const char *path, const singa_checkpoint *parts,
                          struct inventory inventory, json_t *metadata);

/* Gathers the state of all ranks, and has the first one keep it. */
static singa_status keep_state(singa_scope *scope, const char *path, const singa_checkpoint *parts,
                               state_keeper *keep)
{
    singa_trainer *trainer = parts->trainer;
    for (size_t index = 0; index < parts->tensor_count; index++)
        present(scope, parts->tensors[index].tensor, "tensor to save");
    struct team *team = team_of(parts);
    if (team ? !team_share_error(scope, team) : failed(scope))
        return singa_scope_status(scope);

    if (trainer)
        best_yield_to_program(trainer);
    singa_mark mark = singa_scope_mark(scope);
    struct inventory inventory = inventory_create(scope, parts, trainer ? trainer->latest : NULL,
                                                  trainer ? trainer->best : NULL);
    json_t *metadata = make_metadata(scope, parts);
    if (team)
        ranks_collect(scope, parts, &inventory, metadata);
    if (!failed(scope) && !(team && team->rank > 0)) {
        keep(scope, path, parts, inventory, metadata);
    } else {
        json_decref(metadata);
        inventory_free(&inventory);
    }
    singa_scope_unwind(scope, mark, NULL);
    if (team)
        team_share_error(scope, team);
    return singa_scope_status(scope);
}

static void keep_in_file(singa_scope *scope, const char *path, const singa_checkpoint *parts,
                         struct inventory inventory, json_t *metadata)
{
    files_seal(scope, &inventory, metadata);
    saver_settle(parts->saver);
    files_write(scope, path, &inventory, metadata);
    if (!failed(scope))
        saver_note_file(parts->saver, path);
    json_decref(metadata);
    inventory_free(&inventory);
}

singa_status singa_save_checkpoint(singa_scope *scope, const char *path,
                                   const singa_checkpoint *checkpoint)
{
    singa_checkpoint parts;
    if (!present(scope, path, "checkpoint's path") || !read_parts(scope, &parts, checkpoint))
        return singa_scope_status(scope);
    if (parts.trainer)
        trainer_check_update(scope, parts.trainer);
    else
        check_weights(scope, parts.model, parts.optimizers, parts.optimizer_count);
    return keep_state(scope, path, &parts, keep_in_file);
}

static void keep_in_snapshot(singa_scope *scope, const char *path, const singa_checkpoint *parts,
                             struct inventory inventory, json_t *metadata)
{
    struct snapshot *snapshot = saver_vacancy(parts->saver);
    snapshot_take(scope, snapshot, parts, path, inventory, metadata);
    if (!failed(scope))
        saver_submit(parts->saver, snapshot, parts->trainer);
    saver_report(scope, parts->saver);
}

singa_status singa_checkpoint_snapshot(singa_scope *scope, const char *path,
                                       const singa_checkpoint *checkpoint)
{
    singa_checkpoint parts;
    if (!present(scope, path, "checkpoint's path") || !read_parts(scope, &parts, checkpoint) ||
        !present(scope, parts.saver, "checkpoint's saver"))
        return singa_scope_status(scope);
    return keep_state(scope, path, &parts, keep_in_snapshot);
}

/* ---- Loading ---- */

static void check_fit(singa_scope *scope, const struct inventory *inventory,
                      const singa_archive *archive)
{
    struct list misfits = {0};
    for (size_t index = 0; index < inventory->count; index++) {
        const singa_named_tensor *item = &inventory->items[index];
        const singa_entry *entry = singa_archive_find(archive, item->name);
        singa_dtype dtype = singa_tensor_dtype(item->tensor);
        singa_shape shape = singa_tensor_shape(item->tensor);
        if (!entry)
            list_add(&misfits, "%s is not in the file", item->name);
        else if (item->tensor && (entry->dtype != dtype || !same_shape(entry->shape, shape)))
            list_add(&misfits, "%s was %s %s and is now %s %s", item->name, entry->stored_type,
                     singa_format_shape(entry->shape).text, singa_dtype_name(dtype),
                     singa_format_shape(shape).text);
    }
    if (misfits.length)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "its tensors do not fit: %s", list_text(&misfits));
}

/* Reads everything before it writes anything. */
static void restore_tensors(singa_scope *scope, const singa_checkpoint *parts,
                            const struct inventory *inventory, singa_archive *archive)
{
    singa_tensor **loaded = allocate(scope, inventory->count, sizeof *loaded);
    if (!loaded)
        return;
    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; index < inventory->count; index++)
        loaded[index] =
            singa_retain(singa_archive_load(scope, archive, inventory->items[index].name));
    singa_scope_unwind(scope, mark, NULL);
    if (parts->loader)
        restore_loader(scope, parts->loader, archive);

    bool enabled = singa_set_grad_enabled(scope, false);
    size_t first_own = inventory->count - parts->tensor_count;
    for (size_t index = 0; index < inventory->count; index++) {
        if (inventory->items[index].tensor)
            singa_assign(scope, inventory->items[index].tensor, loaded[index]);
        else if (index >= first_own)
            parts->tensors[index - first_own].tensor = singa_scope_hold(scope, loaded[index]);
        singa_release(loaded[index]);
    }
    singa_set_grad_enabled(scope, enabled);
    free(loaded);
}

static void restore(singa_scope *scope, const singa_checkpoint *parts, singa_archive *archive)
{
    singa_trainer *trainer = parts->trainer;
    struct place place = trainer ? stored_place(scope, archive) : (struct place){0};
    bool has_best = trainer && trainer->recipe.keep_best && place.best_epoch > 0;
    singa_tensor **best = has_best ? copies_create(scope, parts->model) : NULL;

    struct inventory inventory = inventory_create(scope, parts, NULL, best);
    check_fit(scope, &inventory, archive);
    restore_tensors(scope, parts, &inventory, archive);
    inventory_free(&inventory);
    if (trainer && !failed(scope))
        trainer_move(trainer, place, best);
    else
        copies_destroy(parts->model, best);
}

static struct checkpoint_file open_newest(singa_scope *scope, const char *path, singa_saver *saver)
{
    saver_settle(saver);
    struct checkpoint_file file = {0};
    if (saver && saver->pool)
        file = pooled_open(scope, saver->pool, path);
    return file.archive ? file : files_open(scope, path);
}

bool singa_load_checkpoint(singa_scope *scope, const char *path, const singa_checkpoint *checkpoint)
{
    singa_checkpoint parts;
    if (!present(scope, path, "checkpoint's path") || !read_parts(scope, &parts, checkpoint))
        return false;
    bool has_ranks = parts.trainer && parts.trainer->replica;
    struct checkpoint_file file = {0};
    if (!has_ranks || parts.trainer->rank == 0)
        file = open_newest(scope, path, parts.saver);
    struct list changes = {0};
    if (file.archive) {
        settings_compare(scope, &parts, file.archive, &changes);
        ranks_compare(scope, &parts, file.archive, &changes);
        restore(scope, &parts, file.archive);
        singa_fail_context(scope, "%s%s", path, file.ending);
    }
    bool is_restored =
        has_ranks ? ranks_hand_out(scope, &parts, file.archive) : file.archive && !failed(scope);
    files_close(&file);
    if (is_restored && parts.model)
        weights_refresh(scope, parts.model);
    if (!is_restored || failed(scope))
        return false;
    if (changes.length)
        singa_log_message(SINGA_LOG_WARNING, "the run goes on with other settings: %s",
                          list_text(&changes));
    return true;
}
