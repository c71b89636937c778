/* The number parser against strtod, and matrices through CSV files. */
#include "../../io/table/number.h"
#include "tables.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool same_bits(double a, double b)
{
    return a == b && signbit(a) == signbit(b);
}

/* The copy has no terminator, so that the sanitizer sees any read past the end. */
static bool agrees_with_strtod(const char *text)
{
    char *stop;
    double expected = strtod(text, &stop);
    size_t length = strlen(text);
    char *copy = malloc(length + (length == 0));
    for (size_t index = 0; index < length; index++)
        copy[index] = text[index];
    double value = 0;
    const char *end = scan_number(copy, copy + length, '.', &value);
    bool agrees = stop == text ? !end : end - copy == stop - text && same_bits(value, expected);
    free(copy);
    return CHECK_THAT(agrees, "%.80s gave %a, not %a", text, value, expected);
}

static void hard_numbers_round_as_strtod_does(void)
{
    static const char *const texts[] = {
        "0",
        "-0",
        "-0.0e5",
        "+3.",
        ".5",
        "",
        "-",
        ".",
        "e5",
        "1e",
        "1e+",
        "1e5x",
        "1.2.3",
        "--1",
        "9007199254740993",
        "9007199254740993.0000000000000000000001",
        "9007199254740992.5",
        "4503599627370496.5",
        "4503599627370497.5",
        "9223372036854775808",
        "9999999999999999999",
        "18446744073709551616",
        "1e22",
        "1e23",
        "8.41e21",
        "9999999999999999999e27",
        "1e-27",
        "0.000000000000000000000001234",
        "1.7976931348623158e308",
        "1.7976931348623159e308",
        "2.2250738585072011e-308",
        "4.9e-324",
        "2.4703282292062327e-324",
        "2.4703282292062328e-324",
        "1e99999999999999999999",
        "1e-99999999999999999999",
        "0e99999999999999999999",
    };
    for (size_t row = 0; row < COUNT_OF(texts); row++)
        agrees_with_strtod(texts[row]);
    agrees_with_strtod(print("9007199254740993.%01000d", 1));
    agrees_with_strtod(print("9007199254740993%01000de-1000", 0));
    agrees_with_strtod(print("0.%01000de1000", 7));
}

static void random_numbers_round_as_strtod_does(void)
{
    for (int trial = 0; trial < (tap_is_quick() ? 5000 : 50000) && !tap_is_failing(); trial++) {
        char text[1024];
        int digits = (int)tap_random_between(1, 22);
        int mark = (int)tap_random_between(0, digits);
        char *to = text;
        for (int index = 0; index < digits; index++) {
            if (index == mark)
                *to++ = '.';
            *to++ = (char)('0' + tap_random_between(0, 9));
        }
        int range = trial % 8 ? 30 : 340;
        snprintf(to, 16, "e%d", (int)tap_random_between(-range, range));
        agrees_with_strtod(text);

        /* Halfway between two doubles, or as near to that as these digits come. */
        double low = ldexp(tap_random_real(1, 2), (int)tap_random_between(-40, 70));
        long double middle = ((long double)low + nextafter(low, INFINITY)) / 2;
        snprintf(text, sizeof text, "%.*Le", trial % 2 ? 18 : 120, -middle);
        agrees_with_strtod(text);
    }
}

/* It may decline a plus sign, an exponent or a long number, and nothing else. */
static void the_short_way_agrees_with_the_long_one(void)
{
    static const char letters[] = "00112233445566778899...,-/:e\xB0\xAE";
    int accepted = 0;
    for (int trial = 0; trial < 50000 && !tap_is_failing(); trial++) {
        char text[32] = "";
        for (size_t index = 0; index + 1 < sizeof text; index++)
            text[index] = letters[tap_random() % (sizeof letters - 1)];
        size_t length = tap_random_between(0, 10);
        char mark = trial % 2 ? '.' : ',';
        double expected = 0;
        double value;
        bool is_short = scan_number(text, text + length, mark, &expected) == text + length &&
                        !memchr(text, 'e', length) && length - (*text == '-') <= WORD_BYTES;
        bool is_read = read_short_number(text, length, mark, &value);
        CHECK_THAT(is_read == is_short && (!is_read || same_bits(value, expected)), "%.*s",
                   (int)length, text);
        accepted += is_read;
    }
    CHECK(accepted > 5000);
}

static void check_matrix(const char *text, int64_t rows, int64_t columns, const double *expected)
{
    singa_tensor *matrix =
        singa_load_csv(scope, write_file("m.csv", text_blob(text)), SINGA_FLOAT64);
    double values[64];
    singa_read(scope, matrix, values, rows * columns * sizeof *values);
    if (CHECK_OK(scope) && CHECK_EQUAL(singa_tensor_shape(matrix).sizes[0], rows))
        for (int64_t index = 0; index < rows * columns; index++)
            CHECK_NEAR(values[index], expected[index], 0);
    singa_scope_reset(scope);
}

static void numbers_are_read_as_people_write_them(void)
{
    check_matrix("a\tb\tc\td\n"
                 "1,234,567.5\t1 234\t1'234.5\t12,34,567\n"
                 "$1,200\t-$5\t(7.5)\t3 €\n"
                 "12.3%\t\u22124\t1e\u22122\t\u00A02\u00A0\n"
                 "TRUE\tfalse\t=\"007\"\t-inf\n"
                 "\tNA\tnan\t-\n",
                 5, 4, (double[]){1234567.5, 1234,      1234.5, 1234567, 1200, -5, -7.5,
                                  3,         0.123,     -4,     0.01,    2,    1,  0,
                                  7,         -INFINITY, NAN,    NAN,     NAN,  NAN});
    check_matrix("1.234,5;2,5 %\n1.234;1\u202F000,25\n", 2, 2,
                 (double[]){1234.5, 0.025, 1234, 1000.25});
    check_matrix("x\n1\n－２．５\n", 2, 1, (double[]){1, -2.5});
    check_matrix("1,2,3\n4,6,9\n", 2, 3, (double[]){1, 2, 3, 4, 6, 9});
    check_matrix("# x y\n 1.0e+00  2.5\n-3 4 \n", 2, 2, (double[]){1, 2.5, -3, 4});

    static const char *const words[] = {"12,34", "1,2345", "0,123.5", "5 kg",
                                        "1e",    "--1",    "$",       "0x1"};
    for (size_t row = 0; row < COUNT_OF(words); row++) {
        const char *text = print("a\tb\n1.5\t1\n2.5\t2\n3.5\t%s\n", words[row]);
        singa_load_csv(scope, write_file("m.csv", text_blob(text)), SINGA_FLOAT32);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "m.csv: line 4, column 2 (b)");
    }
}

static void a_saved_matrix_comes_back_with_the_same_bits(void)
{
    enum { ROWS = 200, COLUMNS = 3 };
    double doubles[ROWS * COLUMNS] = {0.1, -0.0, DBL_MAX, DBL_TRUE_MIN, INFINITY};
    float floats[ROWS * COLUMNS] = {0.1f, -0.0f, FLT_MAX, FLT_TRUE_MIN, INFINITY};
    for (int index = 5; index < ROWS * COLUMNS; index++) {
        doubles[index] = ldexp(tap_random_real(-1, 1), (int)tap_random_between(-100, 100));
        floats[index] = (float)doubles[index];
    }
    const blob originals[] = {blob_of(doubles, sizeof doubles), blob_of(floats, sizeof floats)};
    for (int index = 0; index < 2; index++) {
        singa_dtype dtype = index ? SINGA_FLOAT32 : SINGA_FLOAT64;
        blob back = random_blob(originals[index].size, tap_random);
        singa_shape shape = SINGA_SHAPE(ROWS, COLUMNS);
        singa_save_csv(scope, "m.csv",
                       singa_tensor_from(scope, dtype, shape, originals[index].data), NULL);
        singa_read(scope, singa_load_csv(scope, "m.csv", dtype), back.data, back.size);
        CHECK_OK(scope);
        CHECK(blobs_equal(back, originals[index]));
        CHECK(memcmp(read_file("m.csv").data, "0.1,-0,", 7) == 0);
    }
    singa_scope_reset(scope);
}

static void a_lone_row_of_missing_values_is_no_header(void)
{
    singa_tensor *matrix =
        singa_load_csv(scope, write_file("m.csv", text_blob("nan,nan\n")), SINGA_FLOAT32);
    float values[2] = {0};
    singa_read(scope, matrix, values, sizeof values);
    CHECK_OK(scope);
    CHECK(isnan(values[0]) && isnan(values[1]));
    singa_scope_reset(scope);
}

static void matrices_ignore_the_locale(void)
{
    if (enter_comma_locale())
        a_saved_matrix_comes_back_with_the_same_bits();
    setlocale(LC_ALL, "C");
}

static void text_stays_text(void)
{
    static const char *const names[] = {"a,b", "=1+1", "say \"hi\"", "-1", "@x\ny", "", "é"};
    const int64_t values[] = {INT64_MAX, -2, 3, 4, 5, 6, 7};
    singa_save_csv(scope, "m.csv", singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1, 7), values),
                   names);
    CHECK_OK(scope);
    CHECK(blobs_equal(read_file("m.csv"),
                      BYTES("\"a,b\",'=1+1,\"say \"\"hi\"\"\",-1,\"'@x\ny\",\"\",é\n"
                            "9223372036854775807,-2,3,4,5,6,7\n")));
    CHECK(!singa_csv_cell(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "NULL");
    singa_load_csv(scope, "m.csv", SINGA_INT64);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "float32 or float64");
    singa_scope_reset(scope);
}

void run_numbers(void)
{
    RUN(hard_numbers_round_as_strtod_does);
    RUN(random_numbers_round_as_strtod_does);
    RUN(the_short_way_agrees_with_the_long_one);
    RUN(numbers_are_read_as_people_write_them);
    RUN(a_saved_matrix_comes_back_with_the_same_bits);
    RUN(a_lone_row_of_missing_values_is_no_header);
    RUN(matrices_ignore_the_locale);
    RUN(text_stays_text);
}
