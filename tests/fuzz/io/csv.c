/* Fuzzes CSV files: their encoding, dialect and schema, their cells, and a saved preparation. */
#include "readers.h"

#include <singa/csv.h>

#include <string.h>

/* With GIVEN_PREPARATION or GIVEN_COLUMNS, those come first in the input. */
enum { AS_MATRIX = 1, GZIPPED = 2, GIVEN_PREPARATION = 4, GIVEN_COLUMNS = 8, OPTION_SHIFT = 4 };

static bool read_matrix(singa_scope *scope, const char *path, singa_dtype dtype)
{
    singa_tensor *matrix = singa_load_csv(scope, path, dtype);
    if (!matrix)
        return false;
    singa_save_csv(scope, fuzz_path("saved.csv"), matrix, NULL);
    singa_tensor *again = singa_load_csv(scope, fuzz_path("saved.csv"), dtype);
    /* Without names above it, a first row such as 1,2,3 is refused as one that may be a header. */
    if (!again && strstr(singa_scope_error(scope), "counts up"))
        singa_scope_clear_error(scope);
    else
        FUZZ_REQUIRE(fuzz_same_tensors(scope, matrix, again));
    return true;
}

static const char *take_optional_text(blob *input)
{
    blob part = fuzz_take_part(input);
    return part.size > 0 ? fuzz_text(part) : NULL;
}

static bool run(singa_scope *scope, blob input)
{
    static const char *const classes[] = {"no", "yes"};
    int form = fuzz_take_byte(&input);
    int bits = fuzz_take_byte(&input);
    singa_dataset_options options = dataset_options(form >> OPTION_SHIFT);
    options.label_kind = bits & 3;
    options.missing = (bits >> 2 & 3) % 3;
    options.decimal_mark = "\0.,"[bits >> 4 & 3];
    options.new_label = bits & 64;
    if (form & GIVEN_PREPARATION) {
        options.preparation = take_optional_text(&input);
        options.class_names = bits & 128 ? classes : NULL;
        options.class_count = bits & 128 ? COUNT_OF(classes) : 0;
    }
    if (form & GIVEN_COLUMNS) {
        options.label = take_optional_text(&input);
        options.ignored = take_optional_text(&input);
        options.categorical = take_optional_text(&input);
    }
    const char *path = fuzz_file("table.csv", form & GZIPPED ? gzip_file(input) : input);
    if (form & AS_MATRIX)
        return read_matrix(scope, path, bits & 1 ? SINGA_FLOAT64 : SINGA_FLOAT32);
    return read_dataset(scope, path, options);
}

static blob in_utf16(const char *ascii)
{
    blob text = BYTES("\xff\xfe");
    for (; *ascii; ascii++)
        text = concatenate(text, ARRAY(uint8_t, *ascii, 0));
    return text;
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    blob people = BYTES("id,size,\"colour, main\",when,label\n"
                        "1,1.5,red,2020-01-02,yes\n"
                        "2,NA,\"b\"\"lue\",2020-01-03,no\n"
                        "3,-2e3,red,2020-02-04,yes\n"
                        "4,7,caf\xc3\xa9,2021-01-05,no\n");
    blob tables[] = {
        people,
        BYTES("\xef\xbb\xbfsep=;\r\npreis;anteil;target\r\n1.234,5;3%;0,5\r\n2,25;4%;1,75\r\n"),
        BYTES("# note\nna\xefve\ty\nTRUE\t1\nfalse\t0\n"),
        in_utf16("a|class\n1|x\n2|y\n"),
    };
    for (size_t index = 0; index < COUNT_OF(tables); index++)
        add(led_by(0, led_by(0, tables[index])));
    add(led_by(AS_MATRIX, led_by(1, BYTES("a,b\n1,0.1\n,1e-320\n"))));
    add(led_by(AS_MATRIX | GZIPPED, led_by(0, BYTES("1 2\r3 4\r"))));
    blob columns = joined(joined(BYTES("5"), BYTES("id,WHEN")), BYTES("size"));
    add(led_by(GIVEN_COLUMNS, led_by(0, joined(columns, people))));

    singa_dataset *trained = singa_dataset_open(scope, fuzz_file("table.csv", people), NULL);
    FUZZ_REQUIRE(trained);
    blob preparation = text_blob(singa_dataset_get_info(trained)->preparation);
    add(led_by(GIVEN_PREPARATION, led_by(128, joined(preparation, people))));
    singa_dataset_close(trained);
}

/* clang-format off */
static const char *const words[] = {
    "label", "target", "\"\"", "\r\n", "N/A", "null", "nan", "inf", "#DIV/0!", "1,234.5", "1 234",
    "1e308", "1e39", "12:30", "1/2/2020", "$", "\xe2\x82\xac", "\xe2\x88\x92", "\xc2\xa0",
    "e\xcc\x81", "\xfe\xff", "\x3d\xd8", "Unnamed: 0", "\"ignored\"", "\"category\"", "\"number\"",
    "\"class\"", "true", "false", NULL};
/* clang-format on */

const fuzz_target csv_target = {
    .name = "csv",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 2048,
};
