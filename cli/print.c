/* All that reaches standard output and standard error, made safe for a terminal on its way. */
#include "print.h"

#include <singa/core.h>

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    COLUMN_GAP = 2,
    WIDEST_PADDING = 72, /* one very long name should not push every row aside */
    JSON_DIGITS = 9      /* enough to give any float32 back */
};

/* The library's warnings may come from any thread. */
static atomic_bool status_is_shown;
static atomic_bool is_muted;

void print_mute(bool muted)
{
    is_muted = muted;
}

__attribute__((format(printf, 2, 0))) static void print_line(FILE *file, const char *format,
                                                             va_list arguments)
{
    if (is_muted)
        return;
    char *text = text_format_list(format, arguments);
    char *visible = text_visible(text);
    print_status("");
    fprintf(file, "%s\n", visible);
    free(visible);
    free(text);
}

void print_result(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, format, arguments);
    va_end(arguments);
}

int print_flush(void)
{
    static int first_error;
    errno = EIO;
    if ((fflush(stdout) != 0 || ferror(stdout)) && !first_error)
        first_error = errno;
    return first_error;
}

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, format, arguments);
    va_end(arguments);
}

static void show_message(void *most, singa_log_level level, const char *message)
{
    if (level <= *(singa_log_level *)most)
        print_note("singa: %s%s", level == SINGA_LOG_WARNING ? "warning: " : "", message);
}

void print_library_messages(singa_log_level most)
{
    static singa_log_level shown;
    shown = most;
    singa_set_log(show_message, &shown);
}

void print_status(const char *text)
{
    if (is_muted)
        return;
    if (atomic_exchange(&status_is_shown, *text != '\0') || *text)
        fprintf(stderr, "\r%s\033[K", text);
}

/* ---- Tables ---- */

void table_add(text_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    table->cells = with_room(table->cells, table->count, sizeof *table->cells);
    table->cells[table->count++] = text_visible(text);
    free(text);
}

static void print_row(const text_table *table, const char *const *cells, const int *widths,
                      size_t columns)
{
    int owed = 0; /* spaces are put off, so that none trail */
    for (size_t column = 0; column < columns; column++) {
        int padding = MAX(widths[column] - text_width(cells[column]), 0);
        bool to_right = table->headings[column][0] == '>';
        owed += to_right ? padding : 0;
        if (*cells[column]) {
            printf("%*s%s", owed, "", cells[column]);
            owed = 0;
        }
        owed += COLUMN_GAP + (to_right ? 0 : padding);
    }
    putchar('\n');
}

void table_print(text_table *table)
{
    const char *headings[MAX_COLUMNS];
    int widths[MAX_COLUMNS];
    size_t columns = 0;
    do {
        headings[columns] = table->headings[columns] + (table->headings[columns][0] == '>');
        widths[columns] = text_width(headings[columns]);
    } while (++columns < MAX_COLUMNS && table->headings[columns]);
    for (size_t index = 0; index < table->count; index++) {
        int width = MIN(text_width(table->cells[index]), WIDEST_PADDING);
        widths[index % columns] = MAX(widths[index % columns], width);
    }

    print_row(table, headings, widths, columns);
    for (size_t index = 0; index + columns <= table->count; index += columns)
        print_row(table, (const char *const *)table->cells + index, widths, columns);
    for (size_t index = 0; index < table->count; index++)
        free(table->cells[index]);
    free(table->cells);
}

/* ---- JSON ---- */

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    char *valid = text_valid(text);
    json_t *value = json_string(valid);
    free(valid);
    return value;
}

json_t *json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

void json_put(json_t *object, const char *key, json_t *value)
{
    char *valid = text_valid(key);
    must(json_object_set_new(object, valid, value) == 0 ? object : NULL);
    free(valid);
}

void json_push(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value) == 0 ? array : NULL);
}

void print_json(json_t *value)
{
    if (json_is_object(value))
        json_put(value, "format_version", json_integer(FORMAT_VERSION));
    char *text = must(json_dumps(value, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(JSON_DIGITS)));
    /* Delete is the one control character that Jansson leaves raw. */
    for (const char *at = text; *at; at++) {
        if (*at == '\x7f')
            fputs("\\u007F", stdout);
        else
            putchar(*at);
    }
    putchar('\n');
    free(text);
    json_decref(value);
}
