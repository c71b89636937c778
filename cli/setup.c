/* What the commands that compute have in common: the backend, the model and the scores. */
#include "setup.h"

#include "run_folder.h"
#include "suggest.h"

#include <singa/zoo.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The backend ---- */

static void offer_backend(void *best, const singa_backend_info *info)
{
    suggestion_offer(best, info->name);
}

static void suggest_backend(const char *backend)
{
    char *name = text_format("%.*s", (int)strcspn(backend, ":"), backend);
    suggestion best = {.typed = name};
    singa_list_backends(offer_backend, &best);
    if (!best.is_exact && best.hint[0])
        print_note("singa: unknown backend '%s'%s", name, best.hint);
    free(name);
}

singa_scope *open_backend(const invocation *call)
{
    const option_value *flag = &call->common[COMMON_BACKEND];
    singa_scope *scope = singa_scope_create(flag->text);
    const char *backend = flag->given ? flag->text : getenv("SINGA_BACKEND");
    int threads = singa_scope_threads(scope);
    if (singa_scope_status(scope) == SINGA_OK)
        print_note("backend  %s: %s, %d thread%s", singa_scope_backend(scope),
                   singa_scope_device(scope), threads, plural(threads));
    else if (backend)
        suggest_backend(backend);
    return scope;
}

int close_scope(singa_scope *scope)
{
    bool failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        print_note("singa: %s", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* ---- The model ---- */

bool is_built_in(const char *name)
{
    for (size_t index = 0; singa_catalog_at(SINGA_MODELS, index); index++)
        if (strcmp(singa_catalog_at(SINGA_MODELS, index), name) == 0)
            return true;
    return false;
}

int check_model_request(const invocation *call, const model_request *request)
{
    bool is_path = strpbrk(request->name, "/.") || access(request->name, F_OK) == 0;
    if (!is_path)
        return check_choice(call, SINGA_MODELS, "model", request->name);
    if (request->normalize && !is_built_in(request->name))
        return usage_error(call,
                           "--normalize is for built-in models; a saved one keeps its scaling");
    return EXIT_SUCCESS;
}

char *model_path(const char *path)
{
    char *inside = run_folder_path(path, RUN_MODEL);
    if (access(inside, F_OK) == 0)
        return inside;
    free(inside);
    return text_format("%s", path);
}

static singa_module *build_model(singa_scope *scope, const model_request *request,
                                 const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_describe(data);
    singa_shape target = info->target_shape;
    int64_t outputs = target.rank > 0 ? target.sizes[target.rank - 1] : 1;
    singa_zoo_options options = SINGA_ZOO_DEFAULTS;
    double *moments = NULL;
    if (request->normalize && data) {
        options.channels = info->sample_shape.sizes[0];
        moments = must(calloc(options.channels, 2 * sizeof *moments));
        double *deviations = moments + options.channels;
        singa_dataset_moments(scope, data, moments, deviations, options.channels);
        /* The model divides pixels by 255 first. A constant channel is only shifted. */
        double unit = info->sample_dtype == SINGA_UINT8 ? UINT8_MAX : 1;
        for (int64_t channel = 0; channel < options.channels; channel++) {
            moments[channel] /= unit;
            deviations[channel] = deviations[channel] == 0 ? 1 : deviations[channel] / unit;
        }
        options.means = moments;
        options.deviations = deviations;
    }
    singa_module *model = singa_zoo_model(scope, request->name, info->sample_shape,
                                          info->classes > 0 ? info->classes : outputs, &options);
    free(moments);
    return model;
}

singa_module *open_model(singa_scope *scope, const model_request *request,
                         const singa_dataset *data)
{
    singa_module *model;
    if (is_built_in(request->name)) {
        model = build_model(scope, request, data);
    } else {
        char *path = model_path(request->name);
        model = singa_load_model(scope, path, NULL);
        free(path);
    }
    if (request->weights) {
        char *path = model_path(request->weights);
        singa_load_weights(scope, model, path, NULL);
        free(path);
    }
    return model;
}

/* ---- The scores ---- */

void put_scores(json_t *result, const singa_scores *scores)
{
    json_put(result, "test_loss", json_number(scores->loss));
    json_put(result, "test_accuracy", json_number(scores->accuracy));
    json_put(result, "test_samples", json_integer(scores->samples));
}

void print_scores(const singa_scores *scores)
{
    print_result("test loss      %s", text_loss(scores->loss).text);
    if (!isnan(scores->accuracy))
        print_result("test accuracy  %.4f", scores->accuracy);
}
