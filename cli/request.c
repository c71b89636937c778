/* What a command line says about a model and its data. */
#include "request.h"

#include "run_folder.h"

#include <singa/zoo.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

model_kind kind_of_model(const char *name)
{
    for (size_t index = 0; singa_catalog_at(SINGA_MODELS, index); index++)
        if (strcmp(singa_catalog_at(SINGA_MODELS, index), name) == 0)
            return MODEL_BUILT_IN;
    return text_has_extension(name, ".json") ? MODEL_DESCRIBED : MODEL_SAVED;
}

char *model_path(const char *path)
{
    char *inside = run_folder_path(path, RUN_MODEL);
    if (access(inside, F_OK) == 0)
        return inside;
    free(inside);
    return text_format("%s", path);
}

int read_model_request(const invocation *call, model_request *request)
{
    const option_value *values = call->values;
    *request = (model_request){
        .name = call->operand,
        .data = values[DATA].text,
        .weights = values[WEIGHTS].text,
        .loss = values[LOSS].text,
        .context = values[CONTEXT].integer,
        .normalize = values[NORMALIZE].given,
    };
    const char *name = request->name;
    bool is_path = strpbrk(name, "/.") || access(name, F_OK) == 0;
    if (!is_path && check_choice(call, SINGA_MODELS, "model", name) != EXIT_SUCCESS)
        return EXIT_USAGE;
    if (request->normalize && kind_of_model(name) == MODEL_SAVED)
        return usage_error(call, "--normalize is for new models; a saved one keeps its scaling");
    if (request->normalize && singa_zoo_context(name) > 0)
        return usage_error(call, "%s takes tokens, which --normalize cannot scale", name);
    return EXIT_SUCCESS;
}
