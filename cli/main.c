/* The singa command: the table of subcommands, help, and the exit status. */
#include "command.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const command *const commands[] = {
    &train_command,   &eval_command,    &run_command, &generate_command,
    &inspect_command, &convert_command, &cpd_command, &pool_command,
    &devices_command, &conform_command, NULL,
};

static void print_commands(const char *title, const command *const *list)
{
    printf("\n%s:\n", title);
    for (; *list; list++)
        printf("  %-10s%s\n", last_word((*list)->name), (*list)->summary);
}

static void print_overview(void)
{
    puts("Usage: singa COMMAND [OPTIONS]\n\nTrains, scores, runs and inspects neural "
         "networks, and factors tensors.");
    print_commands("Commands", commands);
    print_options(NULL);
    printf("\nExample:\n  %s\n\n'singa COMMAND --help' tells more.\n", commands[0]->example);
}

static void print_help(const command *chosen)
{
    printf("Usage: singa %s", chosen->name);
    if (chosen->operand)
        printf(" %s", chosen->operand);
    if (chosen->further)
        printf(" %s", chosen->further);
    for (size_t index = 0; index < chosen->option_count; index++)
        if (chosen->options[index].required)
            printf(" %s %s", chosen->options[index].name, chosen->options[index].placeholder);
    printf(" [OPTIONS]\n\n%s\n\n%s\n", chosen->summary, chosen->details);
    if (chosen->actions)
        print_commands("Actions, each with its own --help", chosen->actions);
    print_options(chosen);
    printf("\nExample:\n  %s\n", chosen->example);
}

static void print_version(const invocation *call)
{
    if (call->common[COMMON_JSON].given)
        print_json(json_pack("{s:s}", "version", singa_version()));
    else
        print_result("singa %s", singa_version());
}

static int dispatch(const invocation *call)
{
    if (call->common[COMMON_HELP].given && call->command)
        print_help(call->command);
    else if (call->common[COMMON_HELP].given)
        print_overview();
    else if (call->common[COMMON_VERSION].given)
        print_version(call);
    else if (call->command)
        return call->command->run(call);
    else
        return usage_error(call, "name a command, as in: %s", commands[0]->example);
    return EXIT_SUCCESS;
}

static void *allocate_or_exit(size_t bytes)
{
    return must(malloc(bytes ? bytes : 1));
}

int main(int argc, char **argv)
{
    /* Only the widths of characters follow the locale; numbers never do. */
    setlocale(LC_CTYPE, "");
    /* A closed pipe or a limit on file size should fail a write, not end a run unsaved. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Jansson overlooks some failed allocations, and would go on with damaged text. */
    json_set_alloc_funcs(allocate_or_exit, free);
    print_library_messages(SINGA_LOG_WARNING);

    if (argc > 1 && strcmp(argv[1], "--complete") == 0)
        return complete_arguments(commands, argv + 2);

    invocation call = {0};
    int status = parse_arguments(commands, argv + (argc > 0), &call);
    singa_set_threads(call.common[COMMON_THREADS].integer);
    if (status == EXIT_SUCCESS)
        status = dispatch(&call);
    free_invocation(&call);

    int error = print_flush();
    /* A reader that has had enough, such as head, needs no message. */
    if (error && error != EPIPE)
        print_note("singa: cannot write to standard output: %s", strerror(error));
    return error ? EXIT_FAILURE : status;
}
