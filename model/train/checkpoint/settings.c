/* The settings that say which run a checkpoint belongs to, and how another run differs. */
#include "io/json/text.h"
#include "optim/optim.h"
#include "saver.h"

#include <inttypes.h>
#include <singa/autograd.h>
#include <stdlib.h>
#include <string.h>

static const char fixed_key[] = CHECKPOINT_PREFIX "fixed";
static const char adjustable_key[] = CHECKPOINT_PREFIX "adjustable";
static const char architecture_key[] = "singa.architecture";
static const char preparation_key[] = "preparation of the data";

enum {
    LONGEST_SHOWN = 48,  /* a longer value would crowd the others out of a message */
    COMPARED_SAMPLES = 8 /* few, as every save reads them */
};

/* Two objects of strings, whose keys read well in a message. */
struct settings {
    json_t *fixed;
    json_t *adjustable;
};

/* ---- Describing this run ---- */

/* Takes over both, which are NULL if Jansson refused them. */
static void put_under(singa_scope *scope, json_t *object, json_t *key, json_t *value)
{
    if (json_object_set_new(object, json_string_value(key), value) != 0)
        singa_fail(scope, SINGA_ERROR_MEMORY, "a setting is not UTF-8, or host memory ran out");
    json_decref(key);
}

static void put(singa_scope *scope, json_t *object, const char *key, const char *text)
{
    if (text)
        put_under(scope, object, json_string(key), json_string(text));
}

static void put_count(singa_scope *scope, json_t *object, const char *key, uint64_t count)
{
    put_under(scope, object, json_string(key), json_sprintf("%" PRIu64, count));
}

/* Jansson's numbers ignore the locale, and 15 digits show 0.1 as it was typed. */
static json_t *text_of_real(double value)
{
    json_t *number = json_real(value);
    char *digits = write_json(number, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_t *text = json_string(digits);
    free(digits);
    json_decref(number);
    return text;
}

static void describe_optimizer(singa_scope *scope, struct settings settings,
                               const singa_recipe *recipe, size_t number)
{
    const struct {
        json_t *object;
        const char *name;
        json_t *value;
    } rows[] = {
        {settings.fixed, "optimizer", json_string(recipe->optimizer)},
        {settings.fixed, "precision", json_string(recipe->precision)},
        {settings.fixed, "momentum", text_of_real(recipe->momentum)},
        {settings.fixed, "beta1", text_of_real(recipe->beta1)},
        {settings.fixed, "beta2", text_of_real(recipe->beta2)},
        {settings.fixed, "alpha", text_of_real(recipe->alpha)},
        {settings.fixed, "centering", json_string(recipe->centered ? "on" : "off")},
        {settings.adjustable, "epsilon", text_of_real(recipe->epsilon)},
        {settings.adjustable, "learning rate", text_of_real(recipe->rate)},
        {settings.adjustable, "weight decay", text_of_real(recipe->weight_decay)},
        {settings.adjustable, "clipping norm", text_of_real(recipe->clip)},
        {settings.adjustable, "clipping value", text_of_real(recipe->clip_value)},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++)
        put_under(scope, rows[row].object,
                  number ? json_sprintf("%s (%zu)", rows[row].name, number)
                         : json_string(rows[row].name),
                  rows[row].value);
}

/* Only those in use, so that a single process's checkpoint has none. */
static void describe_sending(singa_scope *scope, json_t *adjustable, const singa_recipe *recipe)
{
    if (transfer_dtype(scope, recipe) != SINGA_FLOAT32)
        put(scope, adjustable, "transfer type", recipe->transfer);
    if (recipe->sparse_threshold > 0)
        put_under(scope, adjustable, json_string("sparse threshold"),
                  text_of_real(recipe->sparse_threshold));
    if (recipe->sparse_share > 0)
        put_under(scope, adjustable, json_string("sparse share"),
                  text_of_real(recipe->sparse_share));
    if (recipe->average_every > 0)
        put_count(scope, adjustable, "number of steps between averages", recipe->average_every);
}

static void describe_run(singa_scope *scope, struct settings settings, const singa_recipe *recipe)
{
    put_count(scope, settings.fixed, "batch size", recipe->batch_size);
    put_count(scope, settings.fixed, "accumulation", recipe->accumulate);
    put_count(scope, settings.fixed, "seed", recipe->seed);
    put(scope, settings.fixed, "shuffling", recipe->shuffle ? "on" : "off");
    put(scope, settings.fixed, "keeping of the best", recipe->keep_best ? "on" : "off");
    put(scope, settings.fixed, "loss", recipe->custom_loss ? "custom" : recipe->loss);

    put(scope, settings.adjustable, "schedule", recipe->schedule);
    put_count(scope, settings.adjustable, "number of decay steps", recipe->decay_steps);
    put_count(scope, settings.adjustable, "patience", recipe->patience);
    if (recipe->steps < 0)
        put_count(scope, settings.adjustable, "number of epochs", recipe->epochs);
    else
        put_count(scope, settings.adjustable, "number of steps", recipe->steps);
    put_under(scope, settings.adjustable, json_string("warm-up"), text_of_real(recipe->warmup));
    put_under(scope, settings.adjustable, json_string("decay"), text_of_real(recipe->decay));
    put_under(scope, settings.adjustable, json_string("label smoothing"),
              text_of_real(recipe->loss_options->label_smoothing));
    describe_sending(scope, settings.adjustable, recipe);
}

static void describe_data(singa_scope *scope, struct settings settings,
                          const singa_dataset_info *info)
{
    json_t *fixed = settings.fixed;
    /* An image that proves corrupt must not cost the run, so those that are skipped count too. */
    const int64_t *left_out = info->left_out;
    put_count(scope, fixed, "number of training samples",
              info->sizes[SINGA_SPLIT_TRAIN] + left_out[SINGA_SPLIT_TRAIN]);
    put_count(scope, fixed, "number of validation samples",
              info->sizes[SINGA_SPLIT_VALIDATION] + left_out[SINGA_SPLIT_VALIDATION]);
    if (left_out[SINGA_SPLIT_TRAIN] + left_out[SINGA_SPLIT_VALIDATION] > 0)
        put_count(scope, settings.adjustable, "number of images that are left out",
                  left_out[SINGA_SPLIT_TRAIN] + left_out[SINGA_SPLIT_VALIDATION]);
    /* No weight depends on them. */
    put_count(scope, settings.adjustable, "number of test samples", info->sizes[SINGA_SPLIT_TEST]);
    put_count(scope, fixed, "number of classes", info->classes);
    put(scope, fixed, "sample shape", singa_format_shape(info->sample_shape).text);
    put(scope, fixed, "sample type", singa_dtype_name(info->sample_dtype));
    put(scope, fixed, "target shape", singa_format_shape(info->target_shape).text);
    put(scope, fixed, "target type", singa_dtype_name(info->target_dtype));
    put(scope, fixed, preparation_key, info->preparation);
    for (int64_t index = 0; info->class_names && index < info->classes; index++)
        put_under(scope, fixed, json_sprintf("name of class %" PRId64, index),
                  json_string(info->class_names[index]));
}

/* -1 if they can no longer be read, so that the run that they end can still be saved. */
static int64_t checksum_of_samples(singa_scope *scope, const singa_dataset *data)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = COMPARED_SAMPLES;
    options.shuffle = false;
    options.augment = false;
    options.workers = 0;
    singa_scope *host = singa_scope_create("none");
    singa_loader *loader = singa_loader_create(host, data, SINGA_SPLIT_TRAIN, &options);
    singa_batch batch = singa_loader_next(host, loader);
    uint32_t sum = checksum_of_tensor(host, "samples", batch.samples) +
                   checksum_of_tensor(host, "targets", batch.targets);
    if (singa_scope_status(host) == SINGA_ERROR_MEMORY)
        out_of_memory(scope);
    bool is_known = !failed(host);
    singa_loader_destroy(loader);
    singa_scope_destroy(host);
    return is_known ? (int64_t)sum : -1;
}

/* Tells apart data of equal sizes. It may change, since another decoder may round otherwise. */
static void describe_samples(singa_scope *scope, json_t *adjustable, const singa_checkpoint *parts)
{
    singa_saver *saver = parts->saver;
    bool is_known = saver && saver->sampled == parts->data;
    int64_t sum = is_known ? saver->samples_checksum : checksum_of_samples(scope, parts->data);
    if (sum < 0)
        return;
    put_count(scope, adjustable, "checksum of the data's first samples", sum);
    if (saver) {
        saver->sampled = parts->data;
        saver->samples_checksum = sum;
    }
}

static void describe_frozen(singa_scope *scope, json_t *fixed, const singa_module *model)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        if (member.role == SINGA_PARAMETER && !singa_requires_grad(member.tensor))
            put_under(scope, fixed, json_sprintf("freezing of %s", member.name), json_string("on"));
}

static struct settings describe(singa_scope *scope, const singa_checkpoint *parts)
{
    struct settings settings = {json_object(), json_object()};
    if (!settings.fixed || !settings.adjustable)
        out_of_memory(scope);
    for (size_t index = 0; index < parts->setting_count; index++)
        put_under(scope, settings.fixed, json_sprintf("setting %s", parts->settings[index].key),
                  json_string(parts->settings[index].value));
    if (parts->trainer)
        describe_run(scope, settings, &parts->trainer->recipe);
    for (size_t index = 0; index < parts->optimizer_count; index++)
        describe_optimizer(scope, settings, &parts->optimizers[index]->recipe, index);
    if (parts->loader)
        put_count(scope, settings.fixed, "number of batches", singa_loader_batches(parts->loader));
    if (parts->data) {
        describe_data(scope, settings, singa_dataset_get_info(parts->data));
        describe_samples(scope, settings.adjustable, parts);
    }
    describe_frozen(scope, settings.fixed, parts->model);
    return settings;
}

json_t *settings_of(singa_scope *scope, const singa_checkpoint *parts)
{
    struct settings settings = describe(scope, parts);
    if (json_object_update_new(settings.fixed, settings.adjustable) != 0)
        out_of_memory(scope);
    return settings.fixed;
}

void settings_store(singa_scope *scope, const singa_checkpoint *parts, json_t *metadata)
{
    struct settings settings = describe(scope, parts);
    store_json(scope, metadata, fixed_key, settings.fixed);
    store_json(scope, metadata, adjustable_key, settings.adjustable);
}

/* ---- Comparing ---- */

static void list_difference(struct list *list, const char *key, json_t *saved, json_t *wanted,
                            struct wording wording)
{
    const char *before = json_string_value(json_object_get(saved, key));
    const char *now = json_string_value(json_object_get(wanted, key));
    if (before && now && strcmp(before, now) == 0)
        return;
    before = before ? before : "unset";
    now = now ? now : "unset";
    if (strlen(before) > LONGEST_SHOWN || strlen(now) > LONGEST_SHOWN)
        list_add(list, "the %s differs", key);
    else
        list_add(list, "the %s %s %s %s %s", key, wording.before_first, before,
                 wording.before_second, now);
}

void list_differences(struct list *list, json_t *first, json_t *second, struct wording wording)
{
    for (void *at = json_object_iter(first); at; at = json_object_iter_next(first, at))
        list_difference(list, json_object_iter_key(at), first, second, wording);
    for (void *at = json_object_iter(second); at; at = json_object_iter_next(second, at))
        if (!json_object_get(first, json_object_iter_key(at)))
            list_difference(list, json_object_iter_key(at), first, second, wording);
}

/* Takes over `wanted`. */
static void compare(singa_scope *scope, const singa_archive *archive, const char *key,
                    json_t *wanted, struct list *list)
{
    json_t *saved = stored_json(scope, archive, key);
    if (same_preparation(scope, json_string_value(json_object_get(saved, preparation_key)),
                         json_string_value(json_object_get(wanted, preparation_key)))) {
        json_object_del(saved, preparation_key);
        json_object_del(wanted, preparation_key);
    }
    list_differences(list, saved, wanted, (struct wording){"was", "and is now"});
    json_decref(saved);
    json_decref(wanted);
}

void settings_compare(singa_scope *scope, const singa_checkpoint *parts,
                      const singa_archive *archive, struct list *changes)
{
    struct list differences = {0};
    if (!same_architecture(scope, parts->model, singa_archive_metadata(archive, architecture_key)))
        list_add(&differences, "the model's architecture or input scaling differs");
    struct settings settings = describe(scope, parts);
    compare(scope, archive, fixed_key, settings.fixed, &differences);
    compare(scope, archive, adjustable_key, settings.adjustable, changes);
    if (differences.length)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it is from another run: %s",
                   list_text(&differences));
}
