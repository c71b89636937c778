/* Fuzzes our reader and writer of JSON against Jansson's. */
#include "io/json/text.h"
#include "small_parsers.h"

#include <stdlib.h>
#include <string.h>

static bool run(singa_scope *scope, blob input)
{
    const char *text = (const char *)input.data;
    struct json_flaw flaw;
    json_t *ours = read_json(scope, text, input.size, &flaw);
    json_t *theirs = json_loadb(text, input.size, JSON_REJECT_DUPLICATES, NULL);
    bool is_accepted = ours;
    if (ours) {
        FUZZ_REQUIRE(json_equal(ours, theirs) && json_is_within_limits(text, input.size, &flaw));
        char *written = write_json(ours, 0);
        char *expected = json_dumps(theirs, 0);
        FUZZ_REQUIRE(strcmp(written, expected) == 0);
        free(expected);
        free(written);
    } else {
        FUZZ_REQUIRE(flaw.text[0] && flaw.position <= input.size);
        /* Jansson lacks our limits, and takes a zero byte after a number for nothing. */
        FUZZ_REQUIRE(!theirs || input.size > MAX_JSON_NUMBER_BYTES || memchr(text, 0, input.size));
    }
    json_decref(theirs);
    json_decref(ours);
    return is_accepted;
}

const small_parser json_parser = {
    .run = run,
    .seed = "{\"a\": [1, -2.5e-3, true, false, null], \"\\u00e9\\n\": {\"b\": \"\\ud83d\\ude00\"}}",
};
