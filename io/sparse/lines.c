/* Lines of entries. A quick parser takes the usual ones, and a careful one all that it declines. */
#include "form.h"
#include "table/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { SAFE_DIGITS = 18 }; /* so many cannot overflow */

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static inline int count_indices(const text_form *form)
{
    return form->is_array ? 0 : form->order;
}

int64_t form_block_capacity(const text_form *form)
{
    /* A number takes a digit and what ends it. */
    int numbers = form->is_array ? 1 : form->order + !form->is_pattern;
    return BLOCK_MOST_BYTES / (2 * numbers) + 1;
}

/* ---- The careful parser ---- */

line_words split_line(text_span line)
{
    line_words split = {0};
    line = span_trim(line);
    const char *end = line.text + line.length;
    for (const char *at = line.text; at < end && *at != '#' && (*at != '%' || split.count > 0);) {
        const char *start = at;
        while (at < end && !is_blank(*at) && *at != '#')
            at++;
        if (split.count < (int)COUNT_OF(split.words))
            split.words[split.count] = (text_span){start, at - start};
        split.count++;
        while (at < end && is_blank(*at))
            at++;
    }
    return split;
}

const char *read_whole_number(text_span word, int64_t *number)
{
    const char *end = word.text + word.length;
    const char *at = word.text;
    for (*number = 0; at < end && is_digit(*at); at++) {
        if (*number > (GREATEST_INDEX - (*at - '0')) / 10)
            return "is over the limit of 2^63 - 2";
        *number = *number * 10 + (*at - '0');
    }
    if (at == end)
        return NULL;
    double value;
    if (scan_number(word.text, end, '.', &value) != end || value != floor(value))
        return "is not a whole number";
    if (value < 0)
        return "is negative";
    if (value >= 0x1p53)
        return "may have been rounded; write all its digits, and no point";
    *number = (int64_t)value;
    return NULL;
}

SINGA_PRINTF(2) static bool refuse(entry_block *entries, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(entries->cause, sizeof entries->cause, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_index(const text_form *form, text_span word, int mode, entry_block *entries)
{
    int64_t *index = &entries->indices[mode * entries->capacity + entries->count];
    const char *problem = read_whole_number(word, index);
    if (problem)
        return refuse(entries, "the index \"%s\" of mode %d %s", excerpt_of(word).text, mode + 1,
                      problem);
    if (*index < form->least_index)
        return refuse(entries, "the index of mode %d is 0, but this format counts from 1",
                      mode + 1);
    if (*index > form->greatest_indices[mode])
        return refuse(
            entries, "the index %" PRId64 " is outside mode %d, whose size is %" PRId64 "%s",
            *index, mode + 1, form->sizes[mode],
            form->counts_from_zero ? "; the file has an index 0, so it counts from 0" : "");
    return true;
}

static bool read_value(text_span word, entry_block *entries)
{
    static const char *const signs[] = {"+", "-", NULL};
    static const char *const unbounded[] = {"nan", "inf", "infinity", NULL};
    const char *end = word.text + word.length;
    double *value = &entries->values[entries->count];
    bool is_number = scan_number(word.text, end, '.', value) == end;
    if (is_number && isfinite(*value))
        return true;
    text_span bare = word;
    span_drop_prefix(&bare, signs);
    const char *problem = "is not a number";
    if (is_number)
        problem = "is too large for float64";
    else if (span_is_word(bare, unbounded))
        problem = "is not finite; leave the line out if the entry is unknown";
    else if (memchr(word.text, ',', word.length))
        problem = "is not a number; decimals take a point, and thousands no mark";
    return refuse(entries, "the value \"%s\" %s", excerpt_of(word).text, problem);
}

static bool check_triangle(const text_form *form, entry_block *entries)
{
    int64_t row = entries->indices[entries->count];
    int64_t column = entries->indices[entries->capacity + entries->count];
    if (form->is_lower_only && row < column)
        return refuse(entries,
                      "this entry is above the diagonal and others are below it, but a "
                      "symmetric file stores one triangle; call it general if it has both");
    if (form->mirror < 0 && row == column && entries->values[entries->count] != 0)
        return refuse(entries, "a skew-symmetric matrix has only zeros on its diagonal");
    return true;
}

static bool parse_carefully(const text_form *form, text_span line, entry_block *entries)
{
    line_words split = split_line(line);
    if (split.count == 0)
        return true;
    int indices = count_indices(form);
    if (memchr(line.text, '\0', line.length))
        return refuse(entries, "it holds a zero byte, which is no text");
    if (split.count != indices + !form->is_pattern)
        return refuse(entries, "\"%s\" has %d field%s, but an entry is %d ind%s and %s value",
                      excerpt_of(line).text, split.count, split.count == 1 ? "" : "s", indices,
                      indices == 1 ? "ex" : "ices", form->is_pattern ? "no" : "a");
    for (int mode = 0; mode < indices; mode++)
        if (!read_index(form, split.words[mode], mode, entries))
            return false;
    entries->values[entries->count] = 1;
    if (!form->is_pattern && !read_value(split.words[indices], entries))
        return false;
    if (form->mirror && !form->is_array && !check_triangle(form, entries))
        return false;
    entries->count++;
    return true;
}

/* ---- The quick parser. Each step returns where it stopped, or NULL to decline the line. ---- */

static inline const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

/* Lengths vary at random, so up to seven digits are read with no branch on theirs. */
static inline const char *scan_index(const char *at, int64_t *index)
{
    uint64_t word = load_word(at) ^ EACH_BYTE('0');
    uint64_t others = (word | (word + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
    if (others != 0) {
        int length = __builtin_ctzll(others) / CHAR_BIT;
        if (length == 0)
            return NULL;
        *index = (int64_t)value_of_digits(word << CHAR_BIT * (WORD_BYTES - length));
        return at + length;
    }
    const char *last = at + SAFE_DIGITS;
    *index = (int64_t)value_of_digits(word);
    for (at += WORD_BYTES; at < last && is_digit(*at); at++)
        *index = *index * 10 + (*at - '0');
    return at;
}

static inline const char *scan_value(const char *at, const char *end, double *value)
{
    uint64_t word = load_word(at);
    uint64_t separators = (word - EACH_BYTE(' ' + 1)) & ~word & EACH_BYTE(0x80);
    size_t length = separators ? __builtin_ctzll(separators) / CHAR_BIT : WORD_BYTES;
    if ((unsigned char)at[length] <= ' ' && read_short_number(at, length, '.', value))
        return at + length;
    at = scan_number(at, end, '.', value);
    return at && isfinite(*value) ? at : NULL;
}

static inline const char *parse_quickly(const text_form *form, const char *at, const char *end,
                                        int64_t *indices, int64_t stride, double *value)
{
    for (int mode = 0, count = count_indices(form); mode < count; mode++) {
        int64_t index;
        at = scan_index(skip_blanks(at), &index);
        if (!at || index < form->least_index || index > form->greatest_indices[mode])
            return NULL;
        indices[mode * stride] = index;
        if (is_blank(*at))
            at++;
        else if (!form->is_pattern || mode + 1 < count)
            return NULL;
    }
    *value = 1;
    at = form->is_pattern ? at : scan_value(skip_blanks(at), end, value);
    if (!at)
        return NULL;
    if (*at == '\n')
        return at + 1;
    at = skip_blanks(at);
    return is_line_end(*at) ? at + 1 + (at[0] == '\r' && at[1] == '\n') : NULL;
}

void parse_block(const text_form *form, const text_block *block, entry_block *entries)
{
    /* Copies, which the compiler can see that no store to the entries changes. */
    const text_form own = *form;
    int64_t *indices = entries->indices;
    double *values = entries->values;
    int64_t stride = entries->capacity;
    int64_t count = 0;

    bool has_triangle_rule = !own.is_array && (own.mirror < 0 || own.is_lower_only);
    const char *end = block->text + block->length;
    entries->bad_line = NULL;
    for (const char *at = block->text; at < end;) {
        const char *next = parse_quickly(&own, at, end, indices + count, stride, values + count);
        if (next && !(has_triangle_rule && indices[count] <= indices[stride + count])) {
            at = next;
            count++;
            continue;
        }
        text_span line = next_line(&at);
        entries->count = count;
        if (!parse_carefully(form, line, entries)) {
            entries->bad_line = line.text;
            return;
        }
        count = entries->count;
    }
    entries->count = count;
}
