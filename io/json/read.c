/* Parses JSON, as RFC 8259 has it, into Jansson's values. */
#include "text.h"
#include "utf8.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <singa/extend.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    const char *start;
    const char *at;
    const char *end;
    struct json_flaw *flaw;
};

/* ---- Flaws. Both functions return NULL ---- */

SINGA_PRINTF(2) static void *refuse(struct parser *parser, const char *format, ...)
{
    struct json_flaw *flaw = parser->flaw;
    *flaw = (struct json_flaw){.position = parser->at - parser->start, .line = 1, .column = 1};
    for (const char *at = parser->start; at < parser->at; at++) {
        flaw->line += *at == '\n';
        flaw->column = *at == '\n' ? 1 : flaw->column + ((*at & 0xC0) != 0x80);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(flaw->text, sizeof flaw->text, format, arguments);
    va_end(arguments);
    return NULL;
}

static void *expected(struct parser *parser, const char *what)
{
    if (parser->at == parser->end)
        return refuse(parser, "%s expected, but the text ends", what);
    if (*parser->at > ' ' && *parser->at <= '~')
        return refuse(parser, "%s expected near '%c'", what, *parser->at);
    return refuse(parser, "%s expected near the byte 0x%02x", what, (uint8_t)*parser->at);
}

/* Passes on the result of an allocation, and notes if it failed. */
static void *allocated(struct parser *parser, void *memory)
{
    if (!memory) {
        refuse(parser, "out of host memory");
        parser->flaw->is_out_of_memory = true;
    }
    return memory;
}

/* ---- Scanning ---- */

static bool take(struct parser *parser, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, word, length) != 0)
        return false;
    parser->at += length;
    return true;
}

static bool take_one_of(struct parser *parser, const char *choices)
{
    if (parser->at == parser->end || !*parser->at || !strchr(choices, *parser->at))
        return false;
    parser->at++;
    return true;
}

static bool take_all_of(struct parser *parser, const char *choices)
{
    const char *first = parser->at;
    while (take_one_of(parser, choices))
        continue;
    return parser->at > first;
}

static void skip_space(struct parser *parser)
{
    take_all_of(parser, " \t\n\r");
}

static bool take_token(struct parser *parser, const char *token)
{
    skip_space(parser);
    return take(parser, token);
}

/* From just inside a string: its closing quote, or the end of the text. */
static const char *string_end(const char *at, const char *end)
{
    while (at < end && *at != '"')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at;
}

/* ---- Strings ---- */

static bool take_code_unit(struct parser *parser, uint32_t *unit)
{
    char digits[5] = "";
    for (size_t index = 0; index + 1 < sizeof digits; index++) {
        if (!take_one_of(parser, "0123456789abcdefABCDEF"))
            return false;
        digits[index] = parser->at[-1];
    }
    *unit = strtoul(digits, NULL, 16);
    return true;
}

/* After a backslash: the character that it stands for, or 0 if the escape is bad. */
static uint32_t take_escape(struct parser *parser)
{
    enum { HIGH_HALF = 0xD800, LOW_HALF = 0xDC00, HALF_BITS = 10, HALF_MASK = 0xFC00 };
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    if (take_one_of(parser, letters))
        return (uint8_t)meanings[strchr(letters, parser->at[-1]) - letters];

    uint32_t code;
    if (!take(parser, "u") || !take_code_unit(parser, &code) || (code & HALF_MASK) == LOW_HALF)
        return 0;
    if ((code & HALF_MASK) != HIGH_HALF)
        return code;
    uint32_t low;
    if (!take(parser, "\\u") || !take_code_unit(parser, &low) || (low & HALF_MASK) != LOW_HALF)
        return 0;
    return 0x10000 + ((code - HIGH_HALF) << HALF_BITS) + (low - LOW_HALF);
}

/* Returns the end of what it stored, or NULL. */
static char *copy_character(struct parser *parser, char *out)
{
    if (take(parser, "\\")) {
        uint32_t code = take_escape(parser);
        return code ? put_utf8(out, code) : refuse(parser, "invalid escape, or \\u0000");
    }
    if (parser->at == parser->end || (uint8_t)*parser->at < ' ')
        return expected(parser, "'\"'");
    size_t length = utf8_character_bytes(parser->at, parser->end - parser->at);
    if (length == 0)
        return refuse(parser, "the byte 0x%02x is not UTF-8", (uint8_t)*parser->at);
    parser->at += length;
    return mempcpy(out, parser->at - length, length);
}

/* After the opening quote. The caller frees the text, which is never longer than its source. */
static char *parse_text(struct parser *parser)
{
    char *text = allocated(parser, calloc(string_end(parser->at, parser->end) - parser->at + 1, 1));
    char *out = text;
    while (out && !take(parser, "\""))
        out = copy_character(parser, out);
    if (out)
        return text;
    free(text);
    return NULL;
}

static json_t *parse_string(struct parser *parser)
{
    char *text = parse_text(parser);
    json_t *value = text ? allocated(parser, json_string_nocheck(text)) : NULL;
    free(text);
    return value;
}

/* ---- Numbers ---- */

static json_t *make_integer(struct parser *parser, const char *token)
{
    errno = 0;
    json_int_t value = strtoll(token, NULL, 10);
    if (errno == ERANGE)
        return refuse(parser, "too big integer");
    return allocated(parser, json_integer(value));
}

static json_t *make_real(struct parser *parser, const char *token)
{
    locale_t plain = allocated(parser, newlocale(LC_ALL_MASK, "C", NULL));
    if (!plain)
        return NULL;
    double value = strtod_l(token, NULL, plain);
    freelocale(plain);
    if (isinf(value))
        return refuse(parser, "real number overflow");
    return allocated(parser, json_real(value));
}

static json_t *parse_number(struct parser *parser)
{
    static const char digits[] = "0123456789";
    const char *first = parser->at;
    bool is_negative = take(parser, "-");
    if (!take(parser, "0") && !take_all_of(parser, digits))
        return expected(parser, is_negative ? "a digit" : "a value");
    const char *whole_end = parser->at;
    if (take(parser, ".") && !take_all_of(parser, digits))
        return expected(parser, "a digit");
    if (take_one_of(parser, "eE")) {
        take_one_of(parser, "+-");
        if (!take_all_of(parser, digits))
            return expected(parser, "a digit");
    }

    size_t length = parser->at - first;
    if (length > MAX_JSON_NUMBER_BYTES)
        return refuse(parser, "a number is over the limit of %d characters", MAX_JSON_NUMBER_BYTES);
    char token[MAX_JSON_NUMBER_BYTES + 1];
    memcpy(token, first, length);
    token[length] = '\0';
    return parser->at == whole_end ? make_integer(parser, token) : make_real(parser, token);
}

/* ---- Objects and arrays ---- */

static json_t *parse_value(struct parser *parser);

static bool parse_element(struct parser *parser, json_t *array)
{
    json_t *value = parse_value(parser);
    return value && allocated(parser, json_array_append_new(array, value) == 0 ? array : NULL);
}

static bool is_fit_to_show(const char *key)
{
    for (const char *byte = key; *byte; byte++)
        if ((unsigned char)*byte < ' ')
            return false;
    return strlen(key) < 64;
}

static bool parse_member(struct parser *parser, json_t *object)
{
    char *key = take_token(parser, "\"") ? parse_text(parser) : expected(parser, "a key in quotes");
    if (!key)
        return false;
    json_t *value = NULL;
    if (json_object_get(object, key))
        refuse(parser, "duplicate object key \"%s\"", is_fit_to_show(key) ? key : "...");
    else if (!take_token(parser, ":"))
        expected(parser, "':'");
    else
        value = parse_value(parser);
    bool is_stored = value && json_object_set_new_nocheck(object, key, value) == 0;
    free(key);
    return value && allocated(parser, is_stored ? object : NULL);
}

/* After the opening bracket. Takes over the empty container. */
static json_t *parse_items(struct parser *parser, json_t *container)
{
    if (!allocated(parser, container))
        return NULL;
    bool is_object = json_is_object(container);
    const char *closing = is_object ? "}" : "]";
    if (take_token(parser, closing))
        return container;
    while (is_object ? parse_member(parser, container) : parse_element(parser, container)) {
        if (take_token(parser, closing))
            return container;
        if (!take(parser, ",")) {
            expected(parser, is_object ? "',' or '}'" : "',' or ']'");
            break;
        }
    }
    json_decref(container);
    return NULL;
}

static json_t *parse_value(struct parser *parser)
{
    skip_space(parser);
    if (take(parser, "{"))
        return parse_items(parser, json_object());
    if (take(parser, "["))
        return parse_items(parser, json_array());
    if (take(parser, "\""))
        return parse_string(parser);
    if (take(parser, "true"))
        return json_true();
    if (take(parser, "false"))
        return json_false();
    if (take(parser, "null"))
        return json_null();
    return parse_number(parser);
}

static json_t *parse_root(struct parser *parser)
{
    skip_space(parser);
    if (!take_one_of(parser, "[{"))
        return expected(parser, "'[' or '{'");
    json_t *root = parse_items(parser, parser->at[-1] == '{' ? json_object() : json_array());
    skip_space(parser);
    if (!root || parser->at == parser->end)
        return root;
    json_decref(root);
    return expected(parser, "end of file");
}

/* ---- Whole texts ---- */

bool json_is_within_limits(const char *text, size_t length, struct json_flaw *flaw)
{
    struct parser parser = {text, text, text + length, flaw};
    int64_t depth = 0;
    int64_t values = 1; /* each of the others follows a comma or an opening bracket */
    for (; parser.at < parser.end && depth <= MAX_JSON_DEPTH; parser.at++) {
        char byte = *parser.at;
        bool opens = byte == '[' || byte == '{';
        depth += opens - (byte == ']' || byte == '}');
        values += opens || byte == ',';
        if (byte == '"')
            parser.at = string_end(parser.at + 1, parser.end);
        if (parser.at == parser.end || values > MAX_JSON_VALUES)
            break;
    }
    if (depth > MAX_JSON_DEPTH)
        refuse(&parser, "it nests past the limit of %d levels", MAX_JSON_DEPTH);
    if (values > MAX_JSON_VALUES)
        refuse(&parser, "it is over the limit of %d values", MAX_JSON_VALUES);
    return depth <= MAX_JSON_DEPTH && values <= MAX_JSON_VALUES;
}

json_t *read_json(singa_scope *scope, const char *text, size_t length, struct json_flaw *flaw)
{
    struct json_flaw unwanted;
    struct parser parser = {text, text, text + length, flaw ? flaw : &unwanted};
    *parser.flaw = (struct json_flaw){0};
    json_t *root = json_is_within_limits(text, length, parser.flaw) ? parse_root(&parser) : NULL;
    if (parser.flaw->is_out_of_memory)
        singa_fail(scope, SINGA_ERROR_MEMORY, "%s", parser.flaw->text);
    return root;
}

json_t *read_json_string(singa_scope *scope, const char *text, struct json_flaw *flaw)
{
    return text ? read_json(scope, text, strlen(text), flaw) : read_json(scope, "", 0, flaw);
}
