/* What a model scored, as named figures that print as text or as JSON. */
#ifndef SINGA_CLI_SHEET_H
#define SINGA_CLI_SHEET_H

#include "print.h"

enum { MAX_FIGURES = 12 };

typedef struct score_sheet {
    int64_t samples;
    struct figure {
        const char *key;
        const char *label;
        double value;
    } figures[MAX_FIGURES]; /* the loss comes first */
    size_t count;
    json_t *confusion;  /* rows of counts, or NULL */
    int64_t name_count; /* of its first rows; the names are borrowed */
    const char *const *class_names;
} score_sheet;

void sheet_add(score_sheet *sheet, const char *key, const char *label, double value);

/* Each uses the sheet up. */
void sheet_put(json_t *result, score_sheet sheet);
void sheet_print(score_sheet sheet);

#endif
