/* Prints what was running when a signal or a plugin's call of exit ends the program. */
#include "crash.h"

#include "text.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BYTES = 16 << 10, STACK_BYTES = 64 << 10 };

static const struct {
    int number;
    const char *name;
} signals[] = {
    {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGILL, "SIGILL"}, {SIGFPE, "SIGFPE"},
    {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}, {SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"},
};

static struct sigaction earlier_actions[COUNT_OF(signals)];
static bool has_tap_reader;
static char last_words[MOST_BYTES];
static atomic_bool has_last_words;

/* A signal handler may not use stdio. */
static bool say(int file, const char *before, const char *text, const char *after)
{
    return write(file, before, strlen(before)) >= 0 && write(file, text, strlen(text)) >= 0 &&
           write(file, after, strlen(after)) >= 0;
}

static bool say_last_words(const char *cause)
{
    if (!atomic_exchange(&has_last_words, false))
        return false;
    if (has_tap_reader)
        say(STDOUT_FILENO, "Bail out! Ended by ", cause, "\n");
    say(STDERR_FILENO, "singa: ended by ", cause, " ");
    say(STDERR_FILENO, "", last_words, "\n");
    return true;
}

/* The signal then takes its usual course, which leaves a core file or a sanitizer's report. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    size_t row = 0;
    while (signals[row].number != number)
        row++;
    say_last_words(signals[row].name);
    sigaction(number, &earlier_actions[row], NULL);
    bool faults_again = number == SIGSEGV && info->si_code > 0;
    if (!faults_again)
        raise(number);
}

static void on_exit_call(void)
{
    if (say_last_words("a call of exit"))
        _exit(EXIT_FAILURE);
}

void crash_watch(bool speaks_tap)
{
    has_tap_reader = speaks_tap;
    atexit(on_exit_call);

    /* A kernel that has overflowed the stack leaves no room on it for the handler. */
    static char spare_stack[STACK_BYTES];
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);

    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t row = 0; row < COUNT_OF(signals); row++) {
        sigaction(signals[row].number, NULL, &earlier_actions[row]);
        if (earlier_actions[row].sa_handler != SIG_IGN)
            sigaction(signals[row].number, &action, NULL);
    }
}

void crash_expect(const char *lines)
{
    has_last_words = false;
    snprintf(last_words, sizeof last_words, "%s", lines);
    has_last_words = *lines != '\0';
}
