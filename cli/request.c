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
    char *checkpoint = run_folder_path(path, RUN_CHECKPOINT);
    /* An unfinished run has no model yet, and the error should name the file that it lacks. */
    bool is_run = access(inside, F_OK) == 0 || access(checkpoint, F_OK) == 0;
    free(checkpoint);
    if (is_run)
        return inside;
    free(inside);
    return text_format("%s", path);
}

static singa_label_kind label_kind_for(const char *loss)
{
    bool is_for_classes = strcmp(loss, "cross-entropy") == 0;
    bool is_for_numbers =
        strcmp(loss, "mse") == 0 || strcmp(loss, "l1") == 0 || strcmp(loss, "huber") == 0;
    if (is_for_numbers)
        return SINGA_LABEL_NUMBERS;
    return is_for_classes ? SINGA_LABEL_CLASSES : SINGA_LABEL_BY_CONTENT;
}

int read_model_request(const invocation *call, model_request *request)
{
    const option_value *values = call->values;
    *request = (model_request){
        .name = call->operand,
        .data = values[DATA].text,
        .weights = values[WEIGHTS].text,
        .loss = values[LOSS].text,
        .reading = read_dataset_options(call),
        .new_head = values[NEW_HEAD].given,
        .normalize = values[NORMALIZE].given,
    };
    request->reading.validation = values[VALIDATION].real;
    request->reading.augment = values[AUGMENT].given;
    request->reading.training_transform = values[TRAINING_TRANSFORM].text;
    if (!values[LABEL_KIND].given && request->loss)
        request->reading.label_kind = label_kind_for(request->loss);

    const char *name = request->name;
    bool is_path = strpbrk(name, "/.") || access(name, F_OK) == 0;
    if (!is_path && check_choice(call, SINGA_MODELS, "model", name) != EXIT_SUCCESS)
        return EXIT_USAGE;
    if (request->normalize && kind_of_model(name) == MODEL_SAVED)
        return usage_error(call, "--normalize is for new models; a saved one keeps its scaling");
    if (request->normalize && singa_zoo_context(name) > 0)
        return usage_error(call, "%s takes tokens, which --normalize cannot scale", name);
    if (request->new_head && !request->weights && kind_of_model(name) != MODEL_SAVED)
        return usage_error(call, "--new-head needs a saved model, or --weights FILE");
    if (values[VALIDATION].real >= 1)
        return usage_error(call, "--validation needs a share below 1, such as 0.1, not %s",
                           values[VALIDATION].text);
    return EXIT_SUCCESS;
}
