/* Hands one target to libFuzzer, which passes over these flags since they start with two dashes.
 *   --list            prints the names of the targets
 *   --target=NAME     chooses one
 *   --prepare=FOLDER  writes its seeds in FOLDER/corpus, its dictionary and its flags, and stops
 *   --seconds=N       stops after that much processor time */
#include "fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Processor time, unlike libFuzzer's own -timeout, means the same on a busy machine. */
enum { HANG_SECONDS = 10 };
enum { USUAL_LONGEST = 4096 };

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const fuzz_target *target;
static const char *folder;
static timer_t hang_timer;

static const char *flag_value(char **arguments, const char *flag)
{
    for (; *arguments; arguments++)
        if (strncmp(*arguments, flag, strlen(flag)) == 0)
            return *arguments + strlen(flag);
    return NULL;
}

static FILE *create(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return file;
}

static void write_seed(blob input)
{
    static int count;
    char name[32];
    snprintf(name, sizeof name, "corpus/seed-%d", ++count);
    FILE *file = create(name);
    fwrite(input.data, 1, input.size, file);
    fclose(file);
}

static void write_word(FILE *file, const char *word)
{
    fputc('"', file);
    for (; *word; word++)
        fprintf(file, "\\x%02x", (unsigned char)*word);
    fputs("\"\n", file);
}

static void prepare(void)
{
    fuzz_seed(target, write_seed);
    FILE *file = create("dictionary");
    write_word(file, FUZZ_SEPARATOR);
    for (const char *const *word = target->words; word && *word; word++)
        write_word(file, *word);
    fclose(file);
    file = create("flags");
    fprintf(file, "-max_len=%zu\n", target->longest ? target->longest : USUAL_LONGEST);
    /* The program's custom mutator would otherwise stop inputs from starting short. */
    if (!target->mutate)
        fputs("-len_control=100\n", file);
    fclose(file);
}

static timer_t create_timer(int signal)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    FUZZ_REQUIRE(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
    return timer;
}

static void set_timer(timer_t timer, long seconds)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    bool lists = flag_value(*arguments, "--list");
    const char *name = flag_value(*arguments, "--target=");
    for (const fuzz_target *const *each = fuzz_targets; *each; each++) {
        if (lists && !(*each)->absent)
            puts((*each)->name);
        if (name && strcmp((*each)->name, name) == 0)
            target = *each;
    }
    if (lists)
        exit(EXIT_SUCCESS);
    if (!target || target->absent) {
        fprintf(stderr, "%s\n",
                target ? target->absent : "--target must name one that --list does");
        exit(EXIT_FAILURE);
    }
    folder = flag_value(*arguments, "--prepare=");
    if (folder) {
        prepare();
        exit(EXIT_SUCCESS);
    }
    /* libFuzzer keeps the input on the first signal, and ends in good order on the second. */
    hang_timer = create_timer(SIGABRT);
    const char *seconds = flag_value(*arguments, "--seconds=");
    if (seconds)
        set_timer(create_timer(SIGUSR1), strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    set_timer(hang_timer, HANG_SECONDS);
    fuzz_run(target, (blob){(uint8_t *)data, size});
    set_timer(hang_timer, 0);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    size_t mutated = target->mutate ? target->mutate((blob){data, size}, room, seed) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, room);
}
