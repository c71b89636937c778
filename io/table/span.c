/* Pieces of UTF-8 text: trimming and comparing them in any locale, and showing them in messages. */
#include "span.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

enum { LISTED_ITEMS = 12, ITEM_BYTES = 160 };

static const char *const blanks[] = {" ",      "\t",     "\n",     "\r",     "\u00A0", "\u2009",
                                     "\u200B", "\u202F", "\u3000", "\uFEFF", "\x1A",   NULL};

/* tolower and strcasecmp would not pair I with i in a Turkish locale. */
static char lower_case(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool span_is_word(text_span span, const char *const *lower_case_words)
{
    for (; *lower_case_words; lower_case_words++) {
        const char *word = *lower_case_words;
        size_t same = 0;
        while (same < span.length && word[same] && word[same] == lower_case(span.text[same]))
            same++;
        if (same == span.length && !word[same])
            return true;
    }
    return false;
}

bool span_drop_prefix(text_span *span, const char *const *words)
{
    for (; *words && span->length > 0; words++) {
        size_t length = **words == *span->text ? strlen(*words) : SIZE_MAX;
        if (length <= span->length && memcmp(span->text, *words, length) == 0) {
            *span = (text_span){span->text + length, span->length - length};
            return true;
        }
    }
    return false;
}

bool span_drop_suffix(text_span *span, const char *const *words)
{
    for (; *words; words++) {
        size_t length = strlen(*words);
        if (length <= span->length &&
            memcmp(span->text + span->length - length, *words, length) == 0) {
            span->length -= length;
            return true;
        }
    }
    return false;
}

static bool may_be_blank(unsigned char byte)
{
    return byte <= ' ' || byte >= 0x80;
}

text_span span_trim(text_span span)
{
    while (span.length > 0 && may_be_blank(span.text[0]) && span_drop_prefix(&span, blanks))
        continue;
    while (span.length > 0 && may_be_blank(span.text[span.length - 1]) &&
           span_drop_suffix(&span, blanks))
        continue;
    return span;
}

/* Takes a letter off `rest`, and returns the bytes of its lower case. The locale is the thread's.
 */
static size_t fold_letter(text_span *rest, char *to)
{
    wchar_t letter;
    size_t length = 0;
    size_t taken = mbrtowc(&letter, rest->text, rest->length, &(mbstate_t){0});
    if (taken > 1 && taken <= rest->length) {
        length = wcrtomb(to, towlower(towupper(letter)), &(mbstate_t){0});
    } else {
        *to = lower_case(*rest->text);
        length = taken = 1;
    }
    *rest = (text_span){rest->text + taken, rest->length - taken};
    return length;
}

bool span_is_ascii(text_span span)
{
    for (size_t index = 0; index < span.length; index++)
        if ((unsigned char)span.text[index] >= 0x80)
            return false;
    return true;
}

static char *fold_composed(singa_scope *scope, text_span name)
{
    static const char *const joiners[] = {"_", NULL};
    /* A letter of two bytes may have a case of three. */
    char *folded = allocate_zeroed(scope, name.length + 1, 2);
    if (!folded)
        return NULL;
    /* Where the system lacks this locale, only ASCII letters are folded. */
    locale_t unicode = span_is_ascii(name) ? NULL : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(unicode);
    char *to = folded;
    for (text_span rest = span_trim(name); rest.length > 0;) {
        if (!span_drop_prefix(&rest, blanks) && !span_drop_prefix(&rest, joiners))
            to += fold_letter(&rest, to);
        else if (to == folded || to[-1] != ' ')
            *to++ = ' ';
    }
    uselocale(previous);
    if (unicode)
        freelocale(unicode);
    return folded;
}

char *fold_name(singa_scope *scope, text_span name)
{
    char *composed = compose_name(scope, name);
    char *folded = composed ? fold_composed(scope, span_of(composed)) : NULL;
    free(composed);
    return folded;
}

excerpt excerpt_of(text_span span)
{
    excerpt result = {""};
    size_t length = MIN(span.length, sizeof result.text - sizeof "...");
    while (length > 0 && length < span.length && (span.text[length] & 0xC0) == 0x80)
        length--;
    for (size_t index = 0; index < length; index++)
        result.text[index] = (char)((unsigned char)span.text[index] < ' ' ? ' ' : span.text[index]);
    if (length < span.length)
        memcpy(result.text + length, "...", sizeof "...");
    return result;
}

void list_add(item_list *list, const char *format, ...)
{
    static const char more[] = ", and ";
    char *end = list->text + strlen(list->text);
    if (++list->count > LISTED_ITEMS) {
        if (list->count > LISTED_ITEMS + 1)
            end = strrchr(list->text, ',');
        snprintf(end, ITEM_BYTES / 2, "%s%" PRId64 " more", more, list->count - LISTED_ITEMS);
        return;
    }
    if (list->count > 1)
        end = stpcpy(end, ", ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, ITEM_BYTES, format, arguments);
    va_end(arguments);
}
