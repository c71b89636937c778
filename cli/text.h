/* Strings: making them, and making those from files and arguments safe to show. */
#ifndef SINGA_CLI_TEXT_H
#define SINGA_CLI_TEXT_H

#include <singa/types.h>

#include <stdarg.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns its argument, or ends the program if that is NULL because memory ran out. */
void *must(void *allocated) __attribute__((returns_nonnull));
/* For an array that starts as NULL and grows only through this: makes room for one more item. */
void *with_room(void *items, size_t count, size_t size);

/* The caller frees what these return. */
char *text_format(const char *format, ...) SINGA_PRINTF(1);
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
/* The last part of a path, without trailing slashes. */
char *text_file_name(const char *path);
/* Control characters and bytes that are not UTF-8 become escapes, such as \x1b. */
char *text_visible(const char *text);
/* Bytes that are not UTF-8 become U+FFFD. */
char *text_valid(const char *text);

/* "0", "1" and on, ending with NULL. */
char **text_numbers(int64_t count);
void text_list_free(char **list);

/* Capitals count as small letters. */
bool text_has_extension(const char *path, const char *extension);

/* Replaces an allocated text with a longer one. */
void text_append(char **text, const char *format, ...) SINGA_PRINTF(2);

/* Terminal columns taken by visible text. */
int text_width(const char *text);

/* Returned by value, to be used in place: text_count(n).text */
typedef struct short_text {
    char text[32];
} short_text;
short_text text_count(int64_t count);     /* "235,146" */
short_text text_bytes(int64_t bytes);     /* "512 B", "1.5 GiB" */
short_text text_duration(double seconds); /* "0.7 s", "2:05", "1:02:05" */
short_text text_loss(double loss);        /* "0.2531", "1.20e+07" */

/* "s", or "" for one. */
const char *plural(int64_t count);

/* Of a long value, a table shows only the start, and then this: "..." or "". --json has it all. */
enum { SHOWN_BYTES = 160 };
const char *ellipsis(const char *text);

#endif
