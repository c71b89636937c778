/* Makes sure that every rank has rank 0's model, recipe and data. */
#include "io/json/text.h"
#include "optim/optim.h"
#include "parallel.h"
#include "train/checkpoint/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Enough to tell most edited copies of a data set apart, and quick even if they are images. */
enum { COMPARED_SAMPLES = 256 };

static json_t *settings_of_first_rank(singa_scope *scope, struct team *team, const json_t *own)
{
    char *own_text = team->rank == 0 ? write_json(own, JSON_COMPACT) : NULL;
    size_t length = own_text ? strlen(own_text) : 0;
    team_broadcast(scope, team, &length, sizeof length, 0);
    char *text = own_text ? own_text : allocate(scope, length, 1);
    team_broadcast(scope, team, text, length, 0);
    json_t *settings = failed(scope) ? NULL : read_json(scope, text, length, NULL);
    if (!settings)
        out_of_memory(scope);
    free(text);
    return settings;
}

/* Takes over `own`. */
static void agree(singa_scope *scope, struct team *team, json_t *own, const char *what)
{
    if (team_share_error(scope, team)) {
        json_t *first = settings_of_first_rank(scope, team, own);
        struct list differences = {0};
        list_differences(&differences, first, own, (struct wording){"is", "on rank 0, but here"});
        if (differences.length)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "its %s is not rank 0's: %s", what,
                       list_text(&differences));
        json_decref(first);
        team_share_error(scope, team);
    }
    json_decref(own);
}

/* Takes over `value`. */
static void put(singa_scope *scope, json_t *settings, const char *key, json_t *value)
{
    if (json_object_set_new(settings, key, value) != 0)
        out_of_memory(scope);
}

static json_t *text_of_checksum(uint32_t checksum)
{
    return json_sprintf("%08x", checksum);
}

static uint32_t with_text(uint32_t checksum, const char *text)
{
    return text ? crc32_z(checksum, (const Bytef *)text, strlen(text) + 1) : checksum;
}

static uint32_t with_real(uint32_t checksum, double value)
{
    return crc32_z(checksum, (const Bytef *)&value, sizeof value);
}

/* The layouts count too, since buckets hold gradients in them. */
static uint32_t checksum_of_model(singa_scope *scope, const singa_module *model)
{
    char *description = singa_module_describe(scope, model);
    uint32_t checksum = with_text(0, description);
    free(description);
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++) {
        checksum = with_text(checksum, member.name);
        checksum = with_text(checksum, singa_dtype_name(singa_tensor_dtype(member.tensor)));
        checksum = with_text(checksum, singa_format_shape(singa_tensor_shape(member.tensor)).text);
        for (int axis = 0; axis < singa_tensor_rank(member.tensor); axis++)
            checksum = with_real(checksum, (double)singa_tensor_stride(member.tensor, axis));
    }
    return checksum;
}

static uint32_t checksum_of_loss(singa_scope *scope, const singa_loss_options *options)
{
    const double values[] = {options->reduction, (double)options->ignored_label, options->delta};
    uint32_t checksum = crc32_z(0, (const Bytef *)values, sizeof values);
    if (options->weight)
        checksum += checksum_of_tensor(scope, "weight", options->weight);
    if (options->positive_weight)
        checksum += checksum_of_tensor(scope, "positive_weight", options->positive_weight);
    return checksum;
}

static uint32_t checksum_of_groups(const singa_optimizer *optimizer)
{
    uint32_t checksum = 0;
    for (size_t index = 0; index < optimizer->count; index++) {
        checksum = with_real(checksum, optimizer->states[index].rate_factor);
        checksum = with_real(checksum, optimizer->states[index].weight_decay);
    }
    return checksum;
}

void agree_on_training(singa_scope *scope, struct team *team, singa_trainer *trainer)
{
    const singa_recipe *recipe = &trainer->recipe;
    singa_checkpoint parts = {.trainer = trainer,
                              .model = trainer->model,
                              .optimizers = &trainer->optimizer,
                              .optimizer_count = 1};
    json_t *own = settings_of(scope, &parts);
    put(scope, own, "model's checksum", text_of_checksum(checksum_of_model(scope, trainer->model)));
    put(scope, own, "checksum of the loss options",
        text_of_checksum(checksum_of_loss(scope, recipe->loss_options)));
    put(scope, own, "checksum of the parameter groups",
        text_of_checksum(checksum_of_groups(trainer->optimizer)));
    put(scope, own, "scoring of the test split", json_string(recipe->evaluate ? "on" : "off"));
    put(scope, own, "loss scale", json_sprintf("%g", recipe->loss_scale));
    put(scope, own, "number of growth steps",
        json_sprintf("%lld", (long long)recipe->growth_steps));
    agree(scope, team, own, "model or recipe");
}

static uint32_t checksum_of_split(singa_scope *scope, const singa_dataset *data,
                                  singa_dataset_split split)
{
    if (singa_dataset_get_info(data)->sizes[split] == 0)
        return 0;
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = 1;
    options.workers = 0;
    singa_loader *loader = singa_loader_create(scope, data, split, &options);
    uint32_t checksum = 0;
    for (int64_t index = 0; index < COMPARED_SAMPLES && index < singa_loader_batches(loader);
         index++) {
        singa_batch batch = singa_loader_next(scope, loader);
        checksum = with_real(checksum, checksum_of_tensor(scope, "samples", batch.samples));
        checksum = with_real(checksum, checksum_of_tensor(scope, "targets", batch.targets));
    }
    singa_loader_destroy(loader);
    return checksum;
}

void agree_on_data(singa_scope *scope, struct team *team, const singa_dataset *data)
{
    json_t *own = settings_of(scope, &(singa_checkpoint){.data = data});
    put(scope, own, "checksum of some training samples",
        text_of_checksum(checksum_of_split(scope, data, SINGA_SPLIT_TRAIN)));
    put(scope, own, "checksum of some test samples",
        text_of_checksum(checksum_of_split(scope, data, SINGA_SPLIT_TEST)));
    agree(scope, team, own, "data set");
}
