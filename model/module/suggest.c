/* Finding the name that someone meant. */
#include <singa/custom.h>

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_NAME = 48,
    SHORTEST_ABBREVIATION = 3,
    LETTERS_AN_EDIT = 3 /* with more edits than one in so many letters, it is another word */
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int best = i + j;
            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void singa_suggestion_offer(singa_suggestion *best, const char *name)
{
    if (!best || !best->typed || !name)
        return;
    best->is_exact |= strcmp(best->typed, name) == 0;
    const char *typed = best->typed + strspn(best->typed, "-");
    const char *bare = name + strspn(name, "-");
    int typed_length = strnlen(typed, LONGEST_NAME);
    int bare_length = strnlen(bare, LONGEST_NAME);
    int distance = edit_distance(typed, typed_length, bare, bare_length);

    int shared = MIN(typed_length, bare_length);
    bool abbreviates = shared >= SHORTEST_ABBREVIATION && strncasecmp(typed, bare, shared) == 0;
    bool is_near = abbreviates || distance <= MAX(typed_length, bare_length) / LETTERS_AN_EDIT;
    if (is_near && (!best->hint[0] || distance < best->distance)) {
        best->distance = distance;
        snprintf(best->hint, sizeof best->hint, "; did you mean '%.*s'?", LONGEST_NAME, name);
    }
}
