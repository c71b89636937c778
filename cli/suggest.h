/* Finding the name that someone meant. */
#ifndef SINGA_CLI_SUGGEST_H
#define SINGA_CLI_SUGGEST_H

#include <singa/types.h>

/* Start from {.typed = NAME} and offer each name that would have been right. */
typedef struct suggestion {
    const char *typed;
    bool is_exact;
    int distance;
    char hint[96]; /* "; did you mean 'NAME'?", or "" if no name is near */
} suggestion;

void suggestion_offer(suggestion *best, const char *name);

#endif
