/* singa --complete WORD...: what may stand in the last word, from the commands' tables.
 * The first line names the paths that may: "files", "folders" or "none". Words follow. */
#include "command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How far the finished words have come. */
typedef struct position {
    const command *command;
    const command *const *choices; /* the commands or actions, while one is yet to be named */
    const option *awaited;         /* the option that lacks its value */
    size_t operands;
    bool options_ended;
} position;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void offer(const char *typed, const char *word)
{
    if (word && starts_with(word, typed))
        puts(word);
}

static const option *find_option(const command *chosen, const char *word)
{
    size_t length = strcspn(word, "=");
    const option *spec;
    for (size_t index = 0; (spec = option_at(chosen, index)); index++) {
        if (spec->name && strlen(spec->name) == length && starts_with(word, spec->name))
            return spec;
        if (spec->short_name && strcmp(word, spec->short_name) == 0)
            return spec;
    }
    return NULL;
}

static void pass_command(position *at, const char *word)
{
    for (const command *const *choice = at->choices; *choice; choice++)
        if (strcmp(word, last_word((*choice)->name)) == 0) {
            at->command = *choice;
            at->choices = at->command->actions;
            return;
        }
}

static void pass_word(position *at, const char *word)
{
    bool is_value = at->awaited && !starts_with(word, "--");
    at->awaited = NULL;
    if (is_value)
        return;
    if (!at->options_ended && word[0] == '-' && word[1]) {
        const option *spec = find_option(at->command, word);
        if (spec && spec->kind != OPTION_SWITCH && !strchr(word, '='))
            at->awaited = spec;
        at->options_ended = strcmp(word, "--") == 0;
    } else if (at->choices) {
        pass_command(at, word);
    } else {
        at->operands++;
    }
}

/* The paths that a placeholder of the help stands for. It ends at a space or at "...". */
static const char *paths_of(const char *placeholder)
{
    static const char *const files[] = {"DATA",  "FILE", "IN",   "INPUT",
                                        "MODEL", "OUT",  "POOL", "TENSOR"};
    size_t length = strcspn(placeholder, " .");
    for (size_t index = 0; index < COUNT_OF(files); index++)
        if (strlen(files[index]) == length && starts_with(placeholder, files[index]))
            return "files";
    return strcmp(placeholder, "DIR") == 0 ? "folders" : "none";
}

static void offer_backend(void *typed, const singa_backend_info *info)
{
    if (info->available)
        offer(typed, info->name);
}

static void complete_value(const option *spec, char *typed)
{
    puts(spec && spec->kind == OPTION_TEXT ? paths_of(spec->placeholder) : "none");
    if (!spec)
        return;
    for (size_t index = 0; spec->kind == OPTION_CHOICE && choice_at(spec, index); index++)
        offer(typed, choice_at(spec, index));
    for (size_t index = 0; spec->word_at && spec->word_at(index); index++)
        offer(typed, spec->word_at(index));
    if (spec == option_at(NULL, COMMON_BACKEND))
        singa_list_backends(offer_backend, typed);
}

static void complete_option(const command *chosen, const char *typed)
{
    puts("none");
    const option *spec;
    for (size_t index = 0; (spec = option_at(chosen, index)); index++)
        offer(typed, spec->name);
}

/* NULL past the last operand. */
static const char *placeholder_at(const command *chosen, size_t operand)
{
    if (operand == 0)
        return chosen->operand;
    const char *rest = chosen->further;
    for (; rest && operand > 1; operand--) {
        const char *space = strchr(rest, ' ');
        if (!space)
            return strstr(rest, "...") ? rest : NULL;
        rest = space + 1;
    }
    return rest;
}

static void complete_operand(const position *at, const char *typed)
{
    const char *placeholder = placeholder_at(at->command, at->operands);
    if (!placeholder) {
        if (at->options_ended)
            puts("none");
        else
            complete_option(at->command, typed);
        return;
    }
    puts(paths_of(placeholder));
    /* A built-in model is of use only to a command that can give it weights. */
    if (strcmp(placeholder, "MODEL") == 0 && find_option(at->command, "--weights"))
        for (size_t index = 0; singa_catalog_at(SINGA_MODELS, index); index++)
            offer(typed, singa_catalog_at(SINGA_MODELS, index));
}

int complete_arguments(const command *const *commands, char **words)
{
    position at = {.choices = commands};
    for (; words[0] && words[1]; words++)
        pass_word(&at, *words);
    char *typed = *words ? *words : "";
    bool is_option = !at.options_ended && typed[0] == '-';
    char *equals = strchr(typed, '=');

    if (at.awaited && !starts_with(typed, "--")) {
        complete_value(at.awaited, typed);
    } else if (is_option && equals) {
        complete_value(find_option(at.command, typed), equals + 1);
    } else if (is_option) {
        complete_option(at.command, typed);
    } else if (at.choices) {
        puts("none");
        for (; *at.choices; at.choices++)
            offer(typed, last_word((*at.choices)->name));
    } else if (at.command) {
        complete_operand(&at, typed);
    }
    return EXIT_SUCCESS;
}
