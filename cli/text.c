/* Strings: making them, and making those from files and arguments safe to show. */
#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

/* An escape such as \x1b is the longest that one byte becomes. */
enum { GREATEST_GROWTH = 4 };

void *must(void *allocated)
{
    if (!allocated) {
        fputs("singa: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocated;
}

/* The room doubles each time that the count reaches a power of two. */
void *with_room(void *items, size_t count, size_t size)
{
    return powerof2(count) ? must(reallocarray(items, MAX(2 * count, 1), size)) : items;
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *addition = text_format_list(format, arguments);
    va_end(arguments);
    char *longer = text_format("%s%s", *text, addition);
    free(addition);
    free(*text);
    *text = longer;
}

char *text_file_name(const char *path)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    const char *slash = end > 1 ? memrchr(path, '/', end) : NULL;
    const char *start = slash ? slash + 1 : path;
    return text_format("%.*s", (int)(path + end - start), start);
}

char **text_numbers(int64_t count)
{
    char **numbers = must(calloc(count + 1, sizeof *numbers));
    for (int64_t index = 0; index < count; index++)
        numbers[index] = text_format("%" PRId64, index);
    return numbers;
}

void text_list_free(char **list)
{
    for (char **text = list; *text; text++)
        free(*text);
    free(list);
}

bool text_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path);
    return length >= strlen(extension) &&
           strcasecmp(path + length - strlen(extension), extension) == 0;
}

/* Moves past one character and returns it, or past one byte that starts none and returns -1.
 * mbrtowc would follow the locale, but files are UTF-8 in every locale. */
static int32_t next_character(const char **text)
{
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return -1;
    int extra = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t character = bytes[0] & (0x3f >> extra);
    for (int index = 1; index <= extra; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return -1;
        character = character << 6 | (bytes[index] & 0x3f);
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < least[extra] || character > 0x10ffff || is_surrogate)
        return -1;
    *text += extra;
    return character;
}

static bool is_visible(int32_t character)
{
    static const int32_t hidden[][2] = {
        {-1, 0x1f},       /* not UTF-8, and C0 controls */
        {0x7f, 0x9f},     /* delete, and C1 controls */
        {0x2028, 0x202e}, /* line separators and overrides of direction */
        {0x2066, 0x2069}, /* isolates of direction */
        {0xfffe, 0xffff}, /* not allowed in XML */
    };
    for (size_t row = 0; row < COUNT_OF(hidden); row++)
        if (character >= hidden[row][0] && character <= hidden[row][1])
            return false;
    return true;
}

char *text_visible(const char *text)
{
    char *result = must(calloc(strlen(text) + 1, GREATEST_GROWTH));
    char *end = result;
    while (*text) {
        const char *byte = text;
        bool visible = is_visible(next_character(&text));
        for (; byte < text; byte++)
            end += sprintf(end, visible ? "%c" : "\\x%02x", (unsigned char)*byte);
    }
    return result;
}

char *text_valid(const char *text)
{
    char *result = must(calloc(strlen(text) + 1, GREATEST_GROWTH));
    char *end = result;
    while (*text) {
        const char *start = text;
        end = next_character(&text) < 0 ? stpcpy(end, "\uFFFD") : mempcpy(end, start, text - start);
    }
    return result;
}

int text_width(const char *text)
{
    int width = 0;
    while (*text) {
        int columns = wcwidth(next_character(&text));
        width += columns < 0 ? 1 : columns;
    }
    return width;
}

short_text text_count(int64_t count)
{
    short_text digits;
    short_text result = {{0}};
    int length = snprintf(digits.text, sizeof digits.text, "%" PRId64, count);
    char *end = result.text;
    for (int index = 0; index < length; index++) {
        if (index > (count < 0) && (length - index) % 3 == 0)
            *end++ = ',';
        *end++ = digits.text[index];
    }
    return result;
}

short_text text_bytes(int64_t bytes)
{
    static const char prefixes[] = "KMGTPE";
    int power = bytes > 0 ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    short_text result;
    if (power == 0)
        snprintf(result.text, sizeof result.text, "%d B", (int)bytes);
    else
        snprintf(result.text, sizeof result.text, "%.1f %ciB",
                 (double)bytes / (double)(INT64_C(1) << 10 * power), prefixes[power - 1]);
    return result;
}

short_text text_duration(double seconds)
{
    short_text result;
    double whole = round(seconds);
    double hours = floor(whole / 3600);
    double minutes = fmod(floor(whole / 60), 60);
    if (whole < 60)
        snprintf(result.text, sizeof result.text, "%.*f s", whole < 10, seconds);
    else if (hours < 1)
        snprintf(result.text, sizeof result.text, "%.0f:%02.0f", minutes, fmod(whole, 60));
    else
        snprintf(result.text, sizeof result.text, "%.0f:%02.0f:%02.0f", hours, minutes,
                 fmod(whole, 60));
    return result;
}

short_text text_loss(double loss)
{
    short_text result;
    bool is_plain = loss == 0 || (fabs(loss) >= 1e-3 && fabs(loss) < 1e4);
    snprintf(result.text, sizeof result.text, is_plain ? "%.4f" : "%.2e", isnan(loss) ? NAN : loss);
    return result;
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

const char *ellipsis(const char *text)
{
    return strlen(text) > SHOWN_BYTES ? "..." : "";
}
