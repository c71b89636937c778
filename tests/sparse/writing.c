/* The writers, against printf and strtod. */
#include "sparse.h"

#include <singa/ops.h>

#include <float.h>
#include <locale.h>
#include <math.h>

enum { ROWS = 4000, WIDTH = 10, COUNT = ROWS * WIDTH };

static double doubles[COUNT];
static float floats[COUNT];

/* Any finite bits, everyday numbers, and those beside a power of ten, where the exponent turns. */
static void draw_values(void)
{
    static const double edges[] = {DBL_MAX, -DBL_MIN, DBL_TRUE_MIN, 0, 1e-280, 9.9999999999996};
    for (int index = 0; index < COUNT; index++) {
        uint64_t bits = tap_random() & ~(UINT64_C(1) << tap_random_between(52, 62));
        memcpy(&doubles[index], &bits, sizeof bits);
        uint32_t half = (uint32_t)bits & ~(1U << tap_random_between(23, 30));
        memcpy(&floats[index], &half, sizeof half);
        if (index % 4 == 1)
            doubles[index] = (double)tap_random_between(-99999, 99999) / pow(10, index % 7);
        if (index % 4 == 2)
            doubles[index] = nextafter(pow(10, index / 4 % 601 - 300), index % 3 ? 0 : INFINITY);
        if (index % 4 == 1)
            floats[index] = (float)doubles[index];
    }
    memcpy(doubles, edges, sizeof edges);
}

static singa_tensor *tensor_of(singa_dtype dtype, singa_shape shape)
{
    return singa_tensor_from(scope, dtype, shape,
                             dtype == SINGA_FLOAT64 ? (void *)doubles : floats);
}

static char *text_of(const char *path)
{
    return (char *)concatenate(read_file(path), blob_of("", 1)).data;
}

static void a_factor_has_the_digits_of_printf(void)
{
    draw_values();
    singa_save_factor(scope, "f", tensor_of(SINGA_FLOAT64, SINGA_SHAPE(ROWS, WIDTH)), NULL, ROWS);
    CHECK_OK(scope);
    char *at = text_of("f");
    int near_ties = 0;
    for (int index = 0; index < COUNT && !tap_is_failing(); index++) {
        char expected[32];
        int length =
            snprintf(expected, sizeof expected, doubles[index] ? "%.11e" : "%g", doubles[index]);
        if (strncmp(at, expected, length) != 0) {
            near_ties++;
            CHECK_NEAR((double)(strtold(at, NULL) / doubles[index] - 1), 0, 5.01e-12);
        }
        at += strcspn(at, " \n");
        CHECK_EQUAL(*at++, (index + 1) % WIDTH ? ' ' : '\n');
    }
    CHECK(near_ties < COUNT / 1000);

    singa_save_factor(scope, "f", tensor_of(SINGA_FLOAT32, SINGA_SHAPE(COUNT)), NULL, COUNT);
    at = text_of("f");
    for (int index = 0; index < COUNT && !tap_is_failing(); index++)
        CHECK_NEAR(strtof(at, &at), floats[index], 0);
    CHECK(strcmp(at, "\n") == 0);
}

static singa_tensor *two_rows(int64_t first, int64_t second)
{
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(2), (int64_t[]){first, second});
}

static void absent_rows_are_zeros_and_an_error_keeps_the_old_file(void)
{
    float values[] = {1, -0.25F, 3, 4};
    singa_tensor *factor = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 2), values);
    singa_save_factor(scope, "f", singa_transpose(scope, factor, 0, 1), two_rows(1, 20000), 20002);
    CHECK_OK(scope);
    const char *text = text_of("f");
    static const char head[] = "0 0\n1.00000000e+00 3.00000000e+00\n";
    CHECK(strncmp(text, head, strlen(head)) == 0);
    CHECK(strcmp(text + strlen(head) + 19998 * strlen("0 0\n"),
                 "-2.50000000e-01 4.00000000e+00\n0 0\n") == 0);

    singa_save_factor(scope, "f", factor, two_rows(1, 1), 5);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must rise");
    singa_save_factor(scope, "f", factor, two_rows(1, 5), 5);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "to below 5");
    singa_save_factor(scope, "f", factor, NULL, 1);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "at most 1 rows");
    singa_save_factor(scope, "f", singa_log(scope, factor), NULL, 2);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "NaN or infinite");
    CHECK(strcmp(text_of("f"), text) == 0);
}

static void entries_are_written_to_the_bit(void)
{
    static int64_t indices[COUNT];
    draw_values();
    for (int entry = 0; entry < COUNT; entry++)
        indices[entry] = (int64_t)(tap_random() >> tap_random_between(2, 63));
    for (int is_double = 0; is_double < 2; is_double++) {
        singa_tensor *values =
            tensor_of(is_double ? SINGA_FLOAT64 : SINGA_FLOAT32, SINGA_SHAPE(COUNT));
        singa_save_sparse(scope, "x.tns",
                          singa_sparse_coo(scope, SINGA_SHAPE(INT64_MAX), indices, values));
        CHECK_OK(scope);
        char *at = text_of("x.tns");
        for (int entry = 0; entry < COUNT && !tap_is_failing(); entry++) {
            CHECK_EQUAL(strtoll(at, &at, 10), indices[entry] + 1);
            double value = strtod(at, &at);
            CHECK(is_double ? value == doubles[entry] : (float)value == floats[entry]);
        }
    }
}

static void headers_and_ids_are_written(void)
{
    singa_nonzeros *x = singa_load_nonzeros(
        scope, write_text("r.csv", "who,=what,n\n\"a,b\",-7,0.1\n=1+1,x,0.30000000000000004\n"),
        NULL);
    singa_sparse entries = singa_nonzeros_to_sparse(scope, x, SINGA_FLOAT64);
    singa_save_ids(scope, ".", x);
    singa_save_sparse(scope, "x.sptensor", entries);
    singa_save_sparse(scope, "x.mtx", singa_sparse_to_csr(scope, entries));
    singa_save_factor(scope, "f", entries.values, NULL, 2);
    singa_nonzeros_destroy(x);
    CHECK_OK(scope);
    CHECK(strcmp(text_of("mode1.ids.csv"), "who\n\"a,b\"\n'=1+1\n") == 0);
    CHECK(strcmp(text_of("mode2.ids.csv"), "'=what\n-7\nx\n") == 0);
    CHECK_CONTAINS(text_of("x.sptensor"),
                   "sptensor\n2\n2 2\n2\n1 1 0.1\n2 2 3.0000000000000004e-01\n");
    CHECK_CONTAINS(text_of("x.mtx"),
                   "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.1\n");
    CHECK_CONTAINS(text_of("f"), "1.00000000000e-01\n3.00000000000e-01\n");
    x = singa_load_nonzeros(scope, "x.mtx", NULL);
    CHECK(x && x->values[1] == 0.1 + 0.2);
    singa_nonzeros_destroy(x);
}

static void the_locale_changes_nothing(void)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) {
        tap_skip("the locale de_DE.UTF-8 is not installed");
        return;
    }
    headers_and_ids_are_written();
    setlocale(LC_NUMERIC, "C");
}

void run_writing(void)
{
    RUN(a_factor_has_the_digits_of_printf);
    RUN(absent_rows_are_zeros_and_an_error_keeps_the_old_file);
    RUN(entries_are_written_to_the_bit);
    RUN(headers_and_ids_are_written);
    RUN(the_locale_changes_nothing);
}
