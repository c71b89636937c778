/* Converting tensors and models. */
#include "convert.h"

#include <singa/csv.h>
#include <singa/extend.h>
#include <singa/io.h>
#include <singa/onnx.h>

#include <stdlib.h>
#include <string.h>

/* For a tensor without a name: a data set's samples have this one. */
static const char usual_name[] = "x";

typedef struct tensor_set {
    singa_archive *archive; /* has the names and the metadata; or NULL */
    singa_named_tensor *tensors;
    size_t count;
} tensor_set;

/* ---- Reading ---- */

static void add(tensor_set *set, const char *name, singa_tensor *tensor)
{
    set->tensors = with_room(set->tensors, set->count, sizeof *set->tensors);
    set->tensors[set->count++] = (singa_named_tensor){*name ? name : usual_name, tensor};
}

static void add_entries(const conversion *job, tensor_set *set)
{
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(set->archive, index)); index++) {
        if (!entry->loadable && singa_archive_at(set->archive, 1)) {
            warn_of_loss(job, "\"%s\" is %s, and is left out", entry->name, entry->stored_type);
            continue;
        }
        add(set, entry->name, singa_archive_load(job->scope, set->archive, entry->name));
        if (entry->loadable && strcmp(entry->stored_type, singa_dtype_name(entry->dtype)) != 0)
            warn_of_loss(job, "\"%s\" is widened from %s to %s", set->tensors[set->count - 1].name,
                         entry->stored_type, singa_dtype_name(entry->dtype));
    }
}

static singa_tensor *load_unnamed(const conversion *job)
{
    if (job->kind == HOLDS_IMAGE)
        return load_image(job);
    if (job->kind == HOLDS_ONNX_TENSOR)
        return singa_load_onnx_tensor(job->scope, job->input);
    return singa_load_csv(job->scope, job->input, SINGA_FLOAT64);
}

static tensor_set load_set(const conversion *job, bool only_one)
{
    const char *chosen = job->call->values[TENSOR].text;
    tensor_set set = {0};
    if (job->kind & (HOLDS_IMAGE | HOLDS_ONNX_TENSOR | HOLDS_DATA)) {
        add(&set, chosen ? chosen : "", load_unnamed(job));
        return set;
    }
    set.archive = singa_archive_open(job->scope, job->input);
    bool is_unnamed = singa_archive_find(set.archive, "") != NULL;
    if (chosen)
        add(&set, chosen, singa_archive_load(job->scope, set.archive, is_unnamed ? "" : chosen));
    else if (only_one && (singa_archive_at(set.archive, 1) || !singa_archive_at(set.archive, 0)))
        singa_fail(job->scope, SINGA_ERROR_ARGUMENT,
                   "%s holds one tensor, so choose one of %s with --tensor NAME", job->output,
                   job->input);
    else
        add_entries(job, &set);
    return set;
}

static void free_set(tensor_set *set)
{
    singa_archive_close(set->archive);
    free(set->tensors);
}

singa_tensor *load_one_tensor(const conversion *job)
{
    tensor_set set = load_set(job, true);
    singa_tensor *tensor = set.count > 0 ? set.tensors[0].tensor : NULL;
    free_set(&set);
    return tensor;
}

/* ---- Writing ---- */

static singa_status save_table(singa_scope *scope, const char *path, singa_tensor *tensor)
{
    return singa_save_csv(scope, path, tensor, NULL);
}

#define BIT(dtype) (1U << (dtype))
enum { SHORT_FLOATS = BIT(SINGA_FLOAT16) | BIT(SINGA_BFLOAT16) };

/* Safetensors keeps everything, and has neither function. */
typedef struct tensor_format {
    const char *name;
    singa_status (*save_one)(singa_scope *scope, const char *path, singa_tensor *tensor);
    singa_status (*save_all)(singa_scope *scope, const char *path,
                             const singa_named_tensor *tensors, size_t count);
    unsigned missing_dtypes;
} tensor_format;

static const tensor_format formats[] = {
    {"npy", singa_save_npy, NULL, BIT(SINGA_BFLOAT16)},
    {"idx", singa_save_idx, NULL, SHORT_FLOATS | BIT(SINGA_INT64) | BIT(SINGA_BOOL)},
    {"csv", save_table, NULL, 0},
    {"npz", NULL, singa_save_npz, BIT(SINGA_BFLOAT16)},
    {"snapshot", NULL, singa_save_snapshot,
     SHORT_FLOATS | BIT(SINGA_INT64) | BIT(SINGA_UINT8) | BIT(SINGA_BOOL)},
    {"safetensors", NULL, NULL, 0},
};

/* A model's metadata describes all its tensors, so it stays behind when one is chosen. */
static void save_with_metadata(const conversion *job, const tensor_set *set, bool keeps_metadata)
{
    singa_metadata *pairs = NULL;
    size_t count = 0;
    for (; keeps_metadata && singa_archive_metadata_at(set->archive, count); count++) {
        pairs = with_room(pairs, count, sizeof *pairs);
        pairs[count] = *singa_archive_metadata_at(set->archive, count);
    }
    singa_save_safetensors(job->scope, job->output, set->tensors, set->count, pairs, count);
    free(pairs);
}

static void warn_of_dtypes(const conversion *job, const tensor_set *set, unsigned missing)
{
    for (size_t index = 0; index < set->count; index++) {
        singa_dtype dtype = singa_tensor_dtype(set->tensors[index].tensor);
        if (missing & BIT(dtype))
            warn_of_loss(job, "it has no %s, so such values are kept in another type",
                         singa_dtype_name(dtype));
        missing &= ~BIT(dtype);
    }
}

void convert_tensors(const conversion *job)
{
    const tensor_format *format = formats;
    while (strcmp(format->name, job->format) != 0)
        format++;
    bool keeps_metadata =
        !format->save_one && !format->save_all && !job->call->values[TENSOR].given;
    tensor_set set = load_set(job, format->save_one != NULL);
    if (format->save_one)
        format->save_one(job->scope, job->output, set.count > 0 ? set.tensors[0].tensor : NULL);
    else if (format->save_all)
        format->save_all(job->scope, job->output, set.tensors, set.count);
    else
        save_with_metadata(job, &set, keeps_metadata);

    warn_of_dtypes(job, &set, format->missing_dtypes);
    if (!keeps_metadata && singa_archive_metadata_at(set.archive, 0))
        warn_of_loss(job, job->kind == HOLDS_MODEL ? "only the weights are kept, not the model"
                                                   : "the metadata is not kept");
    if (format->save_one == save_table && set.count > 0 &&
        singa_tensor_rank(set.tensors[0].tensor) > 2)
        warn_of_loss(job, "the axes after the first become one");
    if (job->kind == HOLDS_DATA)
        warn_of_loss(job, "only the table's numbers are kept, not any header");
    free_set(&set);
}

void convert_model(const conversion *job)
{
    singa_module *model = singa_load_model(job->scope, job->input, NULL);
    if (strcmp(job->format, "onnx") == 0)
        singa_save_onnx(job->scope, job->output, model, NULL);
    else
        singa_save_model(job->scope, job->output, model);
    singa_module_destroy(model);
}
