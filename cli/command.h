/* What a subcommand provides, and what it is given. To add one, write a file in commands/ that
 * defines a command, and list it in main.c. */
#ifndef SINGA_CLI_COMMAND_H
#define SINGA_CLI_COMMAND_H

#include "print.h"

#include <singa/optim.h>

enum { EXIT_USAGE = 2, MAX_OPTIONS = 64 };

typedef enum option_kind {
    OPTION_SWITCH,
    OPTION_TEXT,
    OPTION_LIST,    /* text with commas, which a repeat of the option adds to */
    OPTION_INTEGER, /* from `least` to `most` */
    OPTION_REAL,    /* finite, from `least` */
    OPTION_SIZE,    /* bytes, as 64M or 2G */
    OPTION_CHOICE   /* one of `words`, whose place is the integer; or else a name in `catalog` */
} option_kind;

typedef struct option {
    const char *name; /* NULL for a gap in a table */
    const char *placeholder;
    const char *help;
    option_kind kind;
    int64_t least;
    int64_t most;             /* 0 for no limit */
    const char *const *words; /* ending with NULL */
    const char *(*word_at)(
        size_t index); /* what completion offers for a list; NULL past the last */
    singa_catalog catalog;
    bool required;
    bool repeats;           /* otherwise the last value counts */
    const char *short_name; /* such as "-r", or NULL */
} option;

/* All zeros unless the option was given. */
typedef struct option_value {
    bool given;
    const char *text;
    int64_t integer;
    double real;
    const char **texts; /* every value of an option that repeats */
    size_t count;
    char *list; /* owns the text of an OPTION_LIST */
} option_value;

/* The options that every command takes. */
enum { COMMON_BACKEND, COMMON_THREADS, COMMON_JSON, COMMON_HELP, COMMON_VERSION, COMMON_COUNT };

typedef struct command command;

typedef struct invocation {
    const command *command; /* NULL until one has been named */
    const char *operand;
    const char **further; /* the operands after the first */
    size_t further_count;
    option_value common[COMMON_COUNT];
    option_value values[MAX_OPTIONS]; /* in the order of the command's options */
} invocation;

struct command {
    const char *name;
    const char *operand; /* such as "FILE", or NULL if it takes none */
    const char *further; /* more of them, as "OUT" or "NAME FILE"; with "...", any number more */
    const char *summary;
    const char *details; /* for --help */
    const char *example;
    const option *options;
    size_t option_count;
    bool joins_ranks;                   /* under a launcher, its processes work as one */
    int (*run)(const invocation *call); /* returns the exit status */
    /* Instead: commands named as "pool ls", of which the operand chooses one; ending with NULL. */
    const command *const *actions;
};

extern const command cpd_command;
extern const command devices_command, train_command, eval_command, run_command, generate_command,
    inspect_command, convert_command, conform_command;

extern const command pool_command;

/* "ls" of "pool ls". */
const char *last_word(const char *name);

/* `commands` ends with NULL. Returns EXIT_SUCCESS, or EXIT_USAGE after saying what is wrong. */
int parse_arguments(const command *const *commands, char **arguments, invocation *call);
void free_invocation(invocation *call);

/* Prints what may stand in the last of `words`, for a shell. Returns the exit status. */
int complete_arguments(const command *const *commands, char **words);

/* A command's own options, if one is given, and then the common ones. NULL past the last. */
const option *option_at(const command *chosen, size_t index);
/* The values of an OPTION_CHOICE. NULL past the last. */
const char *choice_at(const option *spec, size_t index);

/* The options of a command, if one is given, and then the common ones. */
void print_options(const command *chosen);

/* Says what is wrong and where help is. Returns EXIT_USAGE. */
int usage_error(const invocation *call, const char *format, ...) SINGA_PRINTF(2);

/* EXIT_SUCCESS if the catalog has this name, or else a usage error that calls it a `noun`. */
int check_choice(const invocation *call, singa_catalog catalog, const char *noun, const char *name);

#endif
