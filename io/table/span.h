/* Pieces of UTF-8 text: trimming and comparing them in any locale, and showing them in messages. */
#ifndef SINGA_IO_TABLE_SPAN_H
#define SINGA_IO_TABLE_SPAN_H

#include "array.h"

#include <string.h>

typedef struct text_span {
    const char *text; /* with no terminator */
    size_t length;
} text_span;

static inline text_span span_of(const char *text)
{
    return (text_span){text, strlen(text)};
}

static inline bool spans_equal(text_span a, text_span b)
{
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

/* Lists of words end with NULL. `span_is_word` ignores the case of ASCII letters. */
bool span_is_word(text_span span, const char *const *lower_case_words);
/* These take off one of the words, if one is there. */
bool span_drop_prefix(text_span *span, const char *const *words);
bool span_drop_suffix(text_span *span, const char *const *words);
/* Without white space, no-break and zero-width spaces or byte-order marks at its ends. */
text_span span_trim(text_span span);

bool span_is_ascii(text_span span);

/* A copy with accents joined to their letters (NFC), which macOS keeps apart. Without utf8proc, or
 * if it is not UTF-8, a plain copy. The caller frees it. */
char *compose_name(singa_scope *scope, text_span name);
/* To end the error for a name that was not found: what to install if accents may be why, or "". */
const char *accent_hint(text_span name);
/* What names that differ only in accents' form, in letter case, or in spaces against underscores,
 * have in common. The caller frees it. */
char *fold_name(singa_scope *scope, text_span name);

/* The start of the text, on one line. Returned by value, to be used in place. */
typedef struct excerpt {
    char text[64];
} excerpt;
excerpt excerpt_of(text_span span);

/* The first few of many items, with commas between them. It starts as zeros. */
typedef struct item_list {
    int64_t count;
    char text[2048];
} item_list;
void list_add(item_list *list, const char *format, ...) SINGA_PRINTF(2);

#endif
