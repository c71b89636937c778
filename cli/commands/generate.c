/* singa generate: continues a prompt with bytes drawn from a language model. */
#include "backend.h"
#include "model.h"
#include "progress.h"

#include <singa/extend.h>
#include <singa/sequence.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROMPT, LENGTH, TEMPERATURE, TOP_K, SEED, OPTION_COUNT };
enum { USUAL_LENGTH = 256, BYTE_VALUES = UINT8_MAX + 1 };

static const option options[OPTION_COUNT] = {
    [PROMPT] = {"--prompt", "TEXT", "the text to continue", .kind = OPTION_TEXT, .required = true},
    [LENGTH] = {"--length", "N", "bytes to add (default 256)", .kind = OPTION_INTEGER},
    [TEMPERATURE] = {"--temperature", "X", "higher is wilder; 0 takes the likeliest (default 1)",
                     .kind = OPTION_REAL},
    [TOP_K] = {"--top-k", "N", "draw from so many of the likeliest (default: all)",
               .kind = OPTION_INTEGER},
    [SEED] = {"--seed", "N", "of the draws (default 0)", .kind = OPTION_INTEGER},
};

/* ---- Streaming ---- */

typedef struct byte_printer {
    bool is_terminal;
    char held[sizeof "\U0010FFFF"]; /* a character's first bytes, until it can be judged whole */
    size_t held_count;
} byte_printer;

static void print_held(byte_printer *printer)
{
    printer->held[printer->held_count] = '\0';
    printer->held_count = 0;
    char *visible = text_visible(printer->held);
    fputs(visible, stdout);
    free(visible);
}

static void print_harmless(byte_printer *printer, uint8_t byte)
{
    bool continues = (byte & 0xc0) == 0x80;
    if (!continues)
        print_held(printer);
    if (byte == '\n' || byte == '\t') {
        putchar(byte);
    } else if (byte == '\0') {
        fputs("\\x00", stdout);
    } else {
        printer->held[printer->held_count++] = (char)byte;
        uint8_t first = printer->held[0];
        if (printer->held_count > (size_t)(first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0))
            print_held(printer);
    }
}

/* Stops when nobody reads any more. */
static bool print_token(void *user, int64_t token)
{
    byte_printer *printer = user;
    if (printer->is_terminal)
        print_harmless(printer, (uint8_t)token);
    else
        putchar((int)token);
    return print_flush() == 0;
}

static void stream(singa_scope *scope, singa_decoder *decoder, const char *prompt, int64_t length,
                   const singa_sampling *sampling)
{
    byte_printer printer = {.is_terminal = isatty(STDOUT_FILENO)};
    for (; *prompt; prompt++)
        print_token(&printer, (uint8_t)*prompt);
    singa_generate(scope, decoder, length, sampling, print_token, &printer);
    if (printer.is_terminal)
        print_token(&printer, '\n');
}

/* ---- JSON ---- */

typedef struct byte_list {
    char *bytes;
    size_t count;
} byte_list;

static bool keep_token(void *user, int64_t token)
{
    byte_list *list = user;
    list->bytes = with_room(list->bytes, list->count, 1);
    list->bytes[list->count++] = (char)token;
    return true;
}

static void report_as_json(singa_scope *scope, singa_decoder *decoder, const char *prompt,
                           int64_t length, const singa_sampling *sampling)
{
    byte_list list = {0};
    double started = clock_seconds();
    if (singa_generate(scope, decoder, length, sampling, keep_token, &list) == SINGA_OK) {
        double seconds = clock_seconds() - started;
        json_t *tokens = json_array();
        for (size_t index = 0; index < list.count; index++) {
            json_push(tokens, json_integer((uint8_t)list.bytes[index]));
            /* Many readers of JSON refuse a zero, so it goes the way of invalid bytes. */
            if (list.bytes[index] == '\0')
                list.bytes[index] = '\xff';
        }
        keep_token(&list, '\0');
        json_t *result = json_object();
        json_put(result, "backend", json_text(singa_scope_backend(scope)));
        json_put(result, "prompt", json_text(prompt));
        json_put(result, "text", json_text(list.bytes));
        json_put(result, "tokens", tokens);
        json_put(result, "tokens_per_second", json_number((double)length / seconds));
        print_json(result);
    }
    free(list.bytes);
}

/* ---- The command ---- */

static singa_decoder *read_prompt(singa_scope *scope, const singa_module *model, const char *prompt)
{
    size_t count = strlen(prompt);
    int64_t *tokens = must(calloc(count, sizeof *tokens));
    for (size_t index = 0; index < count; index++)
        tokens[index] = (uint8_t)prompt[index];
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    int64_t classes = singa_tensor_count(singa_decoder_feed(scope, decoder, tokens, count));
    if (singa_sync(scope) == SINGA_OK && classes > BYTE_VALUES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "its %" PRId64 " tokens are not bytes", classes);
    free(tokens);
    return decoder;
}

static int run(const invocation *call)
{
    const option_value *values = call->values;
    if (kind_of_model(call->operand) != MODEL_SAVED)
        return usage_error(call, "%s is untrained; name the model or the folder that train wrote",
                           call->operand);
    singa_sampling sampling = SINGA_SAMPLING_DEFAULTS;
    if (values[TEMPERATURE].given)
        sampling.temperature = values[TEMPERATURE].real;
    sampling.top_k = values[TOP_K].integer;
    sampling.seed = values[SEED].integer;

    singa_scope *scope = open_backend(call);
    char *path = model_path(call->operand);
    singa_module *model = singa_load_model(scope, path, NULL);
    singa_decoder *decoder = read_prompt(scope, model, values[PROMPT].text);
    if (model)
        singa_fail_context(scope, "%s cannot continue the prompt", path);
    if (singa_scope_status(scope) == SINGA_OK)
        (call->common[COMMON_JSON].given ? report_as_json : stream)(
            scope, decoder, values[PROMPT].text,
            values[LENGTH].given ? values[LENGTH].integer : USUAL_LENGTH, &sampling);
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
    free(path);
    return close_scope(scope);
}

const command generate_command = {
    .name = "generate",
    .operand = "MODEL",
    .summary = "Continue a prompt with a language model.",
    .details = "MODEL is a model.safetensors that train wrote from a text file, or its folder.\n"
               "The prompt and the new bytes are printed as they come. A terminal is shown\n"
               "control characters as escapes; a pipe or a file gets every byte unchanged.",
    .example = "singa generate runs/gpt --prompt 'Once upon' --temperature 0.8",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
