/* What a command line says about a model and its data. */
#include "request.h"

#include "output_kind.h"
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

const char *advice_for_untrained(const char *name)
{
    if (kind_of_model(name) == MODEL_BUILT_IN && access(name, F_OK) == 0)
        return "for the path of that name, write ./ before it";
    return "name a saved model, or add --weights";
}

char *model_path(const char *path)
{
    char *inside = run_folder_path(path, RUN_MODEL);
    char *checkpoint = run_folder_path(path, RUN_CHECKPOINT);
    /* An unfinished run has no model yet, and the error should name the file that it lacks. */
    bool is_finished = access(inside, F_OK) == 0;
    bool is_unfinished = !is_finished && access(checkpoint, F_OK) == 0;
    static bool has_told;
    if (is_unfinished && !has_told)
        print_note("singa: note: %s is an unfinished run; finish it with --resume, or name %s",
                   path, checkpoint);
    has_told |= is_unfinished;
    free(checkpoint);
    if (is_finished || is_unfinished)
        return inside;
    free(inside);
    return text_format("%s", path);
}

static singa_label_kind label_kind_for(const char *loss)
{
    if (is_loss_of_numbers(loss))
        return SINGA_LABEL_NUMBERS;
    return is_loss_of_classes(loss) ? SINGA_LABEL_CLASSES : SINGA_LABEL_BY_CONTENT;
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

    request->reading.raw_label = is_loss_of_bits(request->loss);
    request->wants_numbers =
        values[LABEL_KIND].given && request->reading.label_kind == SINGA_LABEL_NUMBERS;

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
