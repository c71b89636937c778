/* What singa train says before a run, and after it. */
#include "profile.h"
#include "scores.h"
#include "training.h"

#include <singa/autograd.h>
#include <singa/extend.h>

#include <math.h>
#include <stdlib.h>

static int64_t count_trainable(const singa_module *model)
{
    int64_t count = 0;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        count += singa_requires_grad(member.tensor) ? singa_tensor_count(member.tensor) : 0;
    return count;
}

void announce_run(const training *run)
{
    const singa_dataset_info *info = singa_dataset_get_info(run->data);
    char *data = text_format("%s training", text_count(info->sizes[SINGA_SPLIT_TRAIN]).text);
    if (info->sizes[SINGA_SPLIT_VALIDATION] > 0)
        text_append(&data, "%s %s validation", info->sizes[SINGA_SPLIT_TEST] > 0 ? "," : " and",
                    text_count(info->sizes[SINGA_SPLIT_VALIDATION]).text);
    if (info->sizes[SINGA_SPLIT_TEST] > 0)
        text_append(&data, " and %s test", text_count(info->sizes[SINGA_SPLIT_TEST]).text);
    text_append(&data, " samples of %s", singa_format_shape(info->sample_shape).text);
    if (info->classes > 0)
        text_append(&data, ", %s classes", text_count(info->classes).text);
    char *recipe = describe_recipe(&run->recipe);
    print_note("data     %s", data);
    print_note("model    %s, %s parameters", run->call->operand,
               text_count(singa_module_parameter_count(run->model)).text);
    if (run->call->values[FREEZE].given)
        print_note("frozen   all but %s parameters", text_count(count_trainable(run->model)).text);
    print_note("recipe   %s", recipe);
    if (run->resumed_steps > 0)
        print_note("resumed  after step %s", text_count(run->resumed_steps).text);
    free(recipe);
    free(data);
}

static double tokens_per_second(const training *run)
{
    return (double)run->samples * (double)run->display.tokens / run->step_seconds;
}

static void put_validation(json_t *result, const singa_trainer_report *report)
{
    json_put(result, "validation_loss", json_number(report->validation->loss));
    json_put(result, "validation_accuracy", json_number(report->validation->accuracy));
    json_put(result, "validation_samples", json_integer(report->validation->samples));
    json_put(result, "best_epoch",
             report->best_epoch ? json_integer(report->best_epoch) : json_null());
    json_put(result, "stopped_early", json_boolean(report->out_of_patience));
}

static void print_validation(const training *run, const singa_trainer_report *report)
{
    const singa_scores *scores = report->validation;
    int64_t patience = run->recipe.patience;
    if (report->out_of_patience)
        print_result("stopped early  after %s epoch%s with no better validation loss",
                     text_count(patience).text, plural(patience));
    if (report->best_epoch > 0)
        print_result("best epoch     %s%s", text_count(report->best_epoch).text,
                     run->recipe.keep_best ? ", whose weights are kept" : "");
    if (isnan(scores->accuracy))
        print_result("validation     loss %s", text_loss(scores->loss).text);
    else
        print_result("validation     loss %s, accuracy %.4f", text_loss(scores->loss).text,
                     scores->accuracy);
}

static void report_as_json(const training *run, const singa_trainer_report *report)
{
    json_t *result = json_object();
    json_put(result, "backend", json_text(singa_scope_backend(run->scope)));
    json_put(result, "device", json_text(singa_scope_device(run->scope)));
    json_put(result, "threads", json_integer(singa_scope_threads(run->scope)));
    json_put(result, "parameters", json_integer(singa_module_parameter_count(run->model)));
    json_put(result, "trainable_parameters", json_integer(count_trainable(run->model)));
    json_put(result, "steps", json_integer(report->steps));
    json_put(result, "loss", json_number(report->loss));
    json_put(result, "step_ms", json_number(1e3 * report->step_seconds));
    json_put(result, "seconds", json_number(run->seconds));
    if (run->display.tokens > 0)
        json_put(result, "tokens_per_second", json_number(tokens_per_second(run)));
    json_put(result, "host_fallbacks",
             json_integer(singa_scope_statistic(run->scope, SINGA_HOST_FALLBACKS)));
    json_put(result, "ranks", json_integer(report->ranks));
    json_put(result, "bytes_sent", json_integer(report->bytes_sent));
    if (run->call->values[RESUME].given)
        json_put(result, "resumed_steps", json_integer(run->resumed_steps));
    if (report->validation)
        put_validation(result, report);
    if (report->test)
        sheet_put(result, sheet_of_scores(report->test, run->display.shows_perplexity));
    if (run->call->values[PROFILE].given)
        json_put(result, "profile", profile_as_json(run->scope));
    print_json(result);
}

static void report_as_text(const training *run, const singa_trainer_report *report)
{
    if (run->call->values[PROFILE].given) {
        print_profile(run->scope);
        print_result("%s", "");
    }
    if (run->resumed_steps > 0)
        print_result("steps          %s, of which %s now in %s", text_count(report->steps).text,
                     text_count(report->steps - run->resumed_steps).text,
                     text_duration(run->seconds).text);
    else
        print_result("steps          %s in %s", text_count(report->steps).text,
                     text_duration(run->seconds).text);
    if (!isnan(report->step_seconds)) {
        print_result("median step    %.3f ms", 1e3 * report->step_seconds);
        if (run->display.tokens > 0)
            print_result("speed          %s tokens/s",
                         text_count(llround(tokens_per_second(run))).text);
    }
    if (report->ranks > 1)
        print_result("sent           %s bytes by the first of %d ranks",
                     text_count(report->bytes_sent).text, report->ranks);
    if (report->steps > 0)
        print_result("last loss      %s", text_loss(report->loss).text);
    if (report->validation)
        print_validation(run, report);
    if (report->test)
        sheet_print(sheet_of_scores(report->test, run->display.shows_perplexity));
    if (run->folder.path)
        print_result("saved in       %s", run->folder.path);
}

void report_run(const training *run, const singa_trainer_report *report)
{
    (run->call->common[COMMON_JSON].given ? report_as_json : report_as_text)(run, report);
}
