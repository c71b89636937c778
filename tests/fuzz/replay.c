/* Runs each fuzz target without libFuzzer: on its seeds, on damaged copies, and on past findings.
 */
#include "../support/tap.h"
#include "fuzz.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SEEDS = 256, DAMAGED_COPIES = 40 };

static const fuzz_target *target;
static blob seeds[MOST_SEEDS];
static int seed_count;

static void keep_seed(blob input)
{
    if (CHECK(seed_count < MOST_SEEDS && input.size > 0))
        seeds[seed_count++] = blob_of(input.data, input.size);
}

static blob damaged(blob seed)
{
    blob copy = blob_of(seed.data, seed.size);
    size_t place = tap_random_between(0, seed.size - 1);
    if (tap_random() % 2)
        copy.size = place;
    else
        copy.data[place] ^= tap_random_between(1, UINT8_MAX);
    return copy;
}

/* A finding that comes back ends the program, so its name is printed first. */
static void replay_findings(void)
{
    const char *source = getenv("TOP_SRCDIR");
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/tests/fuzz/findings/%s/*", source ? source : "..",
             target->name);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        const char *path = found.gl_pathv[index];
        tap_note("%s", path);
        fflush(stdout);
        bool accepted = fuzz_run(target, read_file(path));
        CHECK_THAT(!accepted || !strstr(basename(path), ".refused"), "it is accepted");
    }
    globfree(&found);
}

static void replay(void)
{
    if (target->absent) {
        tap_skip(target->absent);
        return;
    }
    seed_count = 0;
    fuzz_seed(target, keep_seed);
    if (!CHECK(seed_count > 0))
        return;
    for (int index = 0; index < seed_count; index++)
        CHECK_THAT(fuzz_run(target, seeds[index]), "seed %d is refused; FUZZ_VERBOSE=1 says why",
                   index + 1);
    int refused = 0;
    for (int round = 0; round < DAMAGED_COPIES; round++)
        refused += !fuzz_run(target, damaged(seeds[round % seed_count]));
    CHECK_THAT(refused > 0, "no damage was noticed");
    replay_findings();
}

int main(void)
{
    for (const fuzz_target *const *each = fuzz_targets; *each; each++) {
        target = *each;
        tap_run(target->name, replay);
    }
    return tap_finish();
}
