/* Fuzzes the command's parser of arguments, one a line, on tables that use all its features. */
#include "command.h"
#include "ranks.h"
#include "small_parsers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const option options[] = {
    {"--switch", .short_name = "-s"},
    {"--text", "T", .kind = OPTION_TEXT, .repeats = true},
    {"--list", "A,B", .kind = OPTION_LIST},
    {0},
    {"--integer", "N", .kind = OPTION_INTEGER, .least = 1, .most = 9, .required = true},
    {"--long", "N", .kind = OPTION_INTEGER, .short_name = "-l"},
    {"--real", "X", .kind = OPTION_REAL},
    {"--size", "SIZE", .kind = OPTION_SIZE},
    {"--word", "W", .kind = OPTION_CHOICE, .words = (const char *const[]){"yes", "no", NULL}},
    {"--loss", "NAME", .kind = OPTION_CHOICE, .catalog = SINGA_LOSSES},
};

static const command plain = {.name = "plain", .operand = "FILE", .further = "OUT"};
static const command action = {
    .name = "group action",
    .operand = "FILE",
    .further = "NAME...",
    .options = options,
    .option_count = COUNT_OF(options),
};
static const command group = {
    .name = "group",
    .example = "group action",
    .actions = (const command *const[]){&action, NULL},
};

/* Stands in for the command's, which would look for a launcher's other processes. */
bool refuse_as_ranks(const char *error, const char *advice)
{
    FUZZ_REQUIRE(error[0] && advice[0]);
    return false;
}

static void require_bounds(const option *spec, const option_value *value)
{
    if (spec->kind == OPTION_INTEGER)
        FUZZ_REQUIRE(value->integer >= spec->least &&
                     (!spec->most || value->integer <= spec->most));
    if (spec->kind == OPTION_REAL)
        FUZZ_REQUIRE(isfinite(value->real) && value->real >= (double)spec->least);
    if (spec->kind == OPTION_SIZE)
        FUZZ_REQUIRE(value->integer > 0);
}

static bool run(singa_scope *scope, blob input)
{
    (void)scope;
    char **arguments = fuzz_allocate((input.size + 2) * sizeof *arguments);
    size_t count = 0;
    for (char *rest = fuzz_text(input); rest;) {
        char *line = strsep(&rest, "\n");
        arguments[count++] = fuzz_text((blob){(uint8_t *)line, strlen(line)});
    }
    invocation call = {0};
    print_mute(true);
    int status = parse_arguments((const command *const[]){&plain, &group, NULL}, arguments, &call);
    for (size_t index = 0; status == EXIT_SUCCESS && index < COUNT_OF(options); index++)
        if (call.values[index].given)
            require_bounds(&options[index], &call.values[index]);
    free_invocation(&call);

    /* Messages quote the arguments, which a terminal must not take for commands. */
    char *visible = text_visible(fuzz_text(input));
    FUZZ_REQUIRE(!strchr(visible, '\x1b'));
    free(visible);
    free(text_valid(fuzz_text(input)));
    return status == EXIT_SUCCESS;
}

const small_parser arguments_parser = {
    .run = run,
    .seed =
        "group\naction\nfile\n-s\n--text=\xc3\xa9\n--integer\n3\n-l\n7\n--real=1e-2\n--size\n2G\n"
        "--word=no\n--loss\nmse\n--\n-name",
};
