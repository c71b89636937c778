/* The forms of a sparse tensor in text: what a header says, and the lines of entries after it. */
#ifndef SINGA_IO_SPARSE_FORM_H
#define SINGA_IO_SPARSE_FORM_H

#include "blocks.h"

#include <limits.h>

/* So that a size, which may be one more, fits too. */
#define GREATEST_INDEX (INT64_MAX - 1)

typedef struct text_form {
    const char *format; /* NULL if the text is none of these forms */
    uint64_t body;      /* where the header ends */
    int order;
    bool has_sizes;
    int64_t sizes[SINGA_MAX_RANK];
    int64_t count;   /* of the lines of entries, or -1 if it is not stated */
    int least_index; /* 1 if the form counts from 1; 0 if that is open */
    int64_t greatest_indices[SINGA_MAX_RANK];
    /* Matrix Market's kinds. */
    bool is_array;   /* a line has no indices */
    bool is_pattern; /* a line has no value, and counts 1 */
    int mirror;      /* 1 if it is symmetric, -1 if skew-symmetric, or 0 */
    /* For a second reading, which finds the line of a contradiction that the first has shown. */
    bool counts_from_zero;
    bool is_lower_only;
} text_form;

/* ---- header.c ---- */

/* With `is_frostt`, text that is no other form is taken for that one whatever it starts with. */
text_form form_read(singa_scope *scope, const char *path, bool is_frostt);

/* ---- lines.c ---- */

/* A line's first words, up to any comment, and how many it has in all. */
typedef struct line_words {
    int count;
    text_span words[SINGA_MAX_RANK + 1];
} line_words;
line_words split_line(text_span line);

/* From 0 to GREATEST_INDEX; also as 3.0 or 3e0, which NumPy writes. Returns what is wrong with the
 * word, to follow it in a sentence, or NULL. */
const char *read_whole_number(text_span word, int64_t *number);

/* A block's entries, with the file's own indices. */
typedef struct entry_block {
    int64_t count;
    int64_t capacity;
    int64_t *indices; /* [order, capacity] */
    double *values;
    const char *bad_line; /* the first, where parsing stopped; or NULL */
    char cause[256];
} entry_block;

/* The most entries that a block of text can hold. */
int64_t form_block_capacity(const text_form *form);
void parse_block(const text_form *form, const text_block *block, entry_block *entries);

#endif
