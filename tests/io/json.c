/* The JSON reader and writer, against Jansson's own. */
#include "../support/tap.h"
#include "io/json/text.h"

#include <stdlib.h>
#include <string.h>

static const char sample[] =
    "{\"a\": [0, -0, 12, -9223372036854775808, 9223372036854775807, 0.5, -1e-320, 1.25E+308],\r\n"
    "\t\"b\": {\"a\": true, \"\": [false, null, {}, []]},\n"
    " \"\\u0063\": \"\\\"\\\\\\/\\b\\f\\n\\r\\t \\u00e9\\u20AC\\ud83d\\uDE00\\udbff\\udfff\",\n"
    " \"d\": \"\xC2\x80 \xE0\xA0\x80 \xED\x9F\xBF \xF0\x90\x80\x80 \xF4\x8F\xBF\xBF [{,\x7F\"}";

/* Returns whether the text is valid. The copy has no terminator, so that an overrun shows. */
static bool check_same_reading(const char *text, size_t length)
{
    char *copy = malloc(length + !length);
    if (!copy)
        abort();
    memcpy(copy, text, length);
    struct json_flaw flaw;
    json_t *own = read_json(NULL, copy, length, &flaw);
    /* Jansson overlooks a zero byte that follows a number or a word. */
    json_t *other =
        memchr(text, 0, length) ? NULL : json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    bool is_valid = own != NULL;
    CHECK_THAT(own ? json_equal(own, other) : !other && flaw.text[0] && flaw.position <= length,
               "%s: %.*s", flaw.text, (int)length, text);
    json_decref(own);
    json_decref(other);
    free(copy);
    return is_valid;
}

static void only_the_whole_sample_is_valid(void)
{
    for (size_t length = 0; length < sizeof sample; length++)
        CHECK_EQUAL(check_same_reading(sample, length), length == strlen(sample));
}

static void damaged_texts_are_read_as_jansson_reads_them(void)
{
    int rounds = tap_is_quick() ? 3000 : tap_is_long() ? 1000000 : 10000;
    int valid = 0;
    for (int round = 0; round < rounds && !tap_is_failing(); round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        size_t length = strlen(sample);
        for (int64_t edits = tap_random_between(1, 3); edits > 0; edits--) {
            size_t place = tap_random() % length;
            int64_t kind = tap_random_between(0, 2);
            if (kind == 0)
                memmove(text + place, text + place + 1, --length - place);
            else
                text[place] =
                    (char)(kind == 1 ? sample[tap_random() % length] : (char)tap_random());
        }
        valid += check_same_reading(text, length);
    }
    CHECK(valid > rounds / 50 && valid < rounds / 2);
}

static void a_flaw_has_its_line_and_column(void)
{
    struct json_flaw flaw;
    CHECK(!read_json_string(NULL, "{\n\"\xC3\xA9\" 1}", &flaw));
    CHECK_EQUAL(flaw.line, 2);
    CHECK_EQUAL(flaw.column, 5);
    CHECK_EQUAL(flaw.position, 7);
    CHECK_CONTAINS(flaw.text, "':' expected near '1'");
}

static void nesting_is_read_up_to_its_limit(void)
{
    char text[2 * (MAX_JSON_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    CHECK(check_same_reading(text + 1, sizeof text - 2));
    struct json_flaw flaw;
    CHECK(!read_json(NULL, text, sizeof text, &flaw));
    CHECK_CONTAINS(flaw.text, "256 levels");
}

static void writing_gives_janssons_text(void)
{
    json_t *value = read_json_string(NULL, sample, NULL);
    char *own = write_json(value, JSON_INDENT(8));
    char *other = json_dumps(value, JSON_INDENT(8));
    CHECK(own && other && strcmp(own, other) == 0);
    CHECK(!write_json(NULL, 0));
    free(own);
    free(other);
    json_decref(value);
}

int main(void)
{
    RUN(only_the_whole_sample_is_valid);
    RUN(damaged_texts_are_read_as_jansson_reads_them);
    RUN(a_flaw_has_its_line_and_column);
    RUN(nesting_is_read_up_to_its_limit);
    RUN(writing_gives_janssons_text);
    return tap_finish();
}
