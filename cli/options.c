/* Reading the arguments, and describing the options, from the commands' tables. */
#include "command.h"

#include "ranks.h"

#include <singa/custom.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELP_COLUMN = 26,
    HELP_WIDTH = 80,
    MAX_THREADS = 1024 /* the library's limit */
};

static const option common_options[COMMON_COUNT] = {
    [COMMON_BACKEND] = {"--backend", "NAME[:INDEX]", "where to compute (over SINGA_BACKEND)",
                        .kind = OPTION_TEXT},
    [COMMON_THREADS] = {"--threads", "N", "host threads (over SINGA_THREADS)",
                        .kind = OPTION_INTEGER, .least = 1, .most = MAX_THREADS},
    [COMMON_JSON] = {"--json", .help = "print the result as one JSON value"},
    [COMMON_HELP] = {"--help", .help = "print this help"},
    [COMMON_VERSION] = {"--version", .help = "print the version"},
};

int usage_error(const invocation *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = text_format_list(format, arguments);
    va_end(arguments);
    char *advice = text_format("Try 'singa %s%s--help'.", call->command ? call->command->name : "",
                               call->command ? " " : "");
    if (!call->command || !call->command->joins_ranks || !refuse_as_ranks(message, advice)) {
        print_note("singa: %s", message);
        print_note("%s", advice);
    }
    free(advice);
    free(message);
    return EXIT_USAGE;
}

const option *option_at(const command *chosen, size_t index)
{
    size_t own_count = chosen ? chosen->option_count : 0;
    if (index < own_count)
        return &chosen->options[index];
    return index - own_count < COMMON_COUNT ? &common_options[index - own_count] : NULL;
}

/* ---- Values ---- */

const char *choice_at(const option *spec, size_t index)
{
    return spec->words ? spec->words[index] : singa_catalog_at(spec->catalog, index);
}

static char *list_choices(const option *spec)
{
    char *list = text_format("%s", choice_at(spec, 0));
    for (size_t index = 1; choice_at(spec, index); index++)
        text_append(&list, "%s%s", choice_at(spec, index + 1) ? ", " : " or ",
                    choice_at(spec, index));
    return list;
}

static int parse_choice(const invocation *call, const option *spec, const char *noun,
                        option_value *value)
{
    singa_suggestion best = {.typed = value->text};
    for (value->integer = 0; choice_at(spec, value->integer); value->integer++) {
        singa_suggestion_offer(&best, choice_at(spec, value->integer));
        if (best.is_exact)
            return EXIT_SUCCESS;
    }
    char *choices = list_choices(spec);
    usage_error(call, "unknown %s '%s' (choose %s)%s", noun, value->text, choices, best.hint);
    free(choices);
    return EXIT_USAGE;
}

int check_choice(const invocation *call, singa_catalog catalog, const char *noun, const char *name)
{
    return parse_choice(call, &(option){.catalog = catalog}, noun, &(option_value){.text = name});
}

/* The C library would also take leading blanks, hexadecimal, "inf" and "nan". */
static bool is_made_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static int parse_integer(const invocation *call, const option *spec, option_value *value)
{
    int64_t most = spec->most ? spec->most : INT64_MAX;
    char *end;
    errno = 0;
    value->integer = strtoll(value->text, &end, 10);
    if (*end || !is_made_of(value->text, "+-0123456789"))
        return usage_error(call, "%s needs a whole number, not '%s'", spec->name, value->text);
    if (value->integer < spec->least)
        return usage_error(call, "%s must be at least %" PRId64 ", not %s", spec->name, spec->least,
                           value->text);
    if (errno || value->integer > most)
        return usage_error(call, "%s must be at most %" PRId64 ", not %s", spec->name, most,
                           value->text);
    return EXIT_SUCCESS;
}

static int parse_real(const invocation *call, const option *spec, option_value *value)
{
    char *end;
    errno = 0;
    value->real = strtod(value->text, &end);
    if (*end || !is_made_of(value->text, "+-0123456789.eE"))
        return usage_error(call, "%s needs a number such as 0.01 or 1e-2, not '%s'", spec->name,
                           value->text);
    if (errno)
        return usage_error(call, "%s is out of range: %s", spec->name, value->text);
    if (value->real < (double)spec->least)
        return usage_error(call, "%s must be at least %" PRId64 ", not %s", spec->name, spec->least,
                           value->text);
    return EXIT_SUCCESS;
}

static int parse_size(const invocation *call, const option *spec, option_value *value)
{
    static const char units[] = "KMGT";
    char *end;
    value->integer = strtoll(value->text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)value->text[0]) || (*end && !unit) || value->integer < 1 ||
        value->integer >= INT64_MAX >> shift)
        return usage_error(call, "%s needs a size such as 64M or 2G, not '%s'", spec->name,
                           value->text);
    value->integer <<= shift;
    return EXIT_SUCCESS;
}

static void extend_list(option_value *value)
{
    if (value->list)
        text_append(&value->list, ",%s", value->text);
    else
        value->list = text_format("%s", value->text);
    value->text = value->list;
}

static int parse_value(const invocation *call, const option *spec, option_value *value)
{
    value->given = true;
    if (spec->kind == OPTION_SWITCH)
        return value->text ? usage_error(call, "%s takes no value", spec->name) : EXIT_SUCCESS;
    if (!value->text || !value->text[0])
        return usage_error(call, "%s needs a value: %s %s", spec->name, spec->name,
                           spec->placeholder);
    if (spec->repeats) {
        value->texts = with_room(value->texts, value->count, sizeof *value->texts);
        value->texts[value->count++] = value->text;
    }
    if (spec->kind == OPTION_LIST)
        extend_list(value);
    if (spec->kind == OPTION_INTEGER)
        return parse_integer(call, spec, value);
    if (spec->kind == OPTION_REAL)
        return parse_real(call, spec, value);
    if (spec->kind == OPTION_SIZE)
        return parse_size(call, spec, value);
    if (spec->kind == OPTION_CHOICE)
        return parse_choice(call, spec, spec->name + strlen("--"), value);
    return EXIT_SUCCESS;
}

/* ---- Arguments ---- */

/* Moves `*arguments` to the last one that the option used. */
static int parse_option(invocation *call, char ***arguments)
{
    char *name = **arguments;
    char *equals = strchr(name, '=');
    int length = equals ? equals - name : (int)strlen(name);
    char *typed = text_format("%.*s", length, name);
    singa_suggestion best = {.typed = strcmp(typed, "-h") == 0 ? "--help" : typed};

    const option *spec = NULL;
    option_value *value = NULL;
    size_t own_count = call->command ? call->command->option_count : 0;
    for (size_t index = 0; index < own_count + COMMON_COUNT && !best.is_exact; index++) {
        spec = option_at(call->command, index);
        value = index < own_count ? &call->values[index] : &call->common[index - own_count];
        if (spec->name)
            singa_suggestion_offer(&best, spec->name);
        best.is_exact |= spec->short_name && strcmp(typed, spec->short_name) == 0;
    }
    free(typed);
    if (!best.is_exact)
        return usage_error(call, "unknown option '%.*s'%s", length, name, best.hint);

    const char *next = (*arguments)[1];
    value->text = equals ? equals + 1 : NULL;
    if (!equals && spec->kind != OPTION_SWITCH && next && strncmp(next, "--", 2) != 0)
        value->text = *++*arguments;
    return parse_value(call, spec, value);
}

const char *last_word(const char *name)
{
    const char *space = strrchr(name, ' ');
    return space ? space + 1 : name;
}

static size_t count_words(const char *text)
{
    size_t count = text != NULL;
    for (; text && *text; text++)
        count += *text == ' ';
    return count;
}

static int choose_command(const command *const *commands, invocation *call, const char *argument)
{
    if (strcmp(argument, "help") == 0) {
        call->common[COMMON_HELP].given = true;
        return EXIT_SUCCESS;
    }
    singa_suggestion best = {.typed = argument};
    for (; *commands; commands++) {
        singa_suggestion_offer(&best, last_word((*commands)->name));
        if (best.is_exact) {
            call->command = *commands;
            return EXIT_SUCCESS;
        }
    }
    return usage_error(call, "unknown %s '%s'%s", call->command ? "action" : "command", argument,
                       best.hint);
}

static int parse_operand(const command *const *commands, invocation *call, const char *argument)
{
    if (!call->command || call->command->actions)
        return choose_command(call->command ? call->command->actions : commands, call, argument);
    const char *further = call->operand ? call->command->further : NULL;
    if (further && (call->further_count < count_words(further) || strstr(further, "..."))) {
        call->further = with_room(call->further, call->further_count, sizeof *call->further);
        call->further[call->further_count++] = argument;
        return EXIT_SUCCESS;
    }
    if (!call->command->operand || call->operand)
        return usage_error(call, "unexpected argument '%s'", argument);
    call->operand = argument;
    return EXIT_SUCCESS;
}

static int check_complete(const invocation *call)
{
    const command *chosen = call->command;
    if (chosen->actions)
        return usage_error(call, "name an action, as in: %s", chosen->example);
    if (chosen->operand && !call->operand)
        return usage_error(call, "%s needs a %s", chosen->name, chosen->operand);
    if (call->further_count < count_words(chosen->further))
        return usage_error(call, "%s needs %s %s", chosen->name, chosen->operand, chosen->further);
    for (size_t index = 0; index < chosen->option_count; index++)
        if (chosen->options[index].required && !call->values[index].given)
            return usage_error(call, "%s needs %s %s", chosen->name, chosen->options[index].name,
                               chosen->options[index].placeholder);
    return EXIT_SUCCESS;
}

int parse_arguments(const command *const *commands, char **arguments, invocation *call)
{
    bool options_ended = false;
    for (; *arguments; arguments++) {
        int status = EXIT_SUCCESS;
        if (options_ended || (*arguments)[0] != '-' || (*arguments)[1] == '\0')
            status = parse_operand(commands, call, *arguments);
        else if (strcmp(*arguments, "--") == 0)
            options_ended = true;
        else
            status = parse_option(call, &arguments);
        if (status != EXIT_SUCCESS)
            return status;
    }
    bool only_asks = call->common[COMMON_HELP].given || call->common[COMMON_VERSION].given;
    return call->command && !only_asks ? check_complete(call) : EXIT_SUCCESS;
}

void free_invocation(invocation *call)
{
    for (size_t index = 0; index < MAX_OPTIONS; index++) {
        free(call->values[index].texts);
        free(call->values[index].list);
    }
    free(call->further);
}

/* ---- Help ---- */

/* From HELP_COLUMN on, in as many lines as it needs. */
static void print_wrapped(const char *text)
{
    enum { ROOM = HELP_WIDTH - HELP_COLUMN };
    while (strlen(text) > ROOM) {
        const char *space = memrchr(text, ' ', ROOM + 1);
        if (!space)
            break;
        printf("%.*s\n%*s", (int)(space - text), text, HELP_COLUMN, "");
        text = space + 1;
    }
    puts(text);
}

static void print_option_list(const char *title, const option *options, size_t count)
{
    if (count > 0)
        printf("\n%s:\n", title);
    for (const option *spec = options; count > 0; spec++, count--) {
        if (!spec->name)
            continue;
        int used = spec->short_name ? printf("  %s, ", spec->short_name) : printf("  ");
        used += printf("%s %s", spec->name, spec->placeholder ? spec->placeholder : "");
        char *help = spec->kind == OPTION_CHOICE ? list_choices(spec) : text_format("%s", "");
        text_append(&help, "%s", spec->help);
        printf("%*s", HELP_COLUMN - used, "");
        print_wrapped(help);
        free(help);
    }
}

void print_options(const command *chosen)
{
    if (chosen)
        print_option_list("Options", chosen->options, chosen->option_count);
    print_option_list("Options of every command", common_options, COMMON_COUNT);
}
