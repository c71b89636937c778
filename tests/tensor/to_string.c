/* Tensors as text. */
#include "common.h"

#include <locale.h>

static void check_text(singa_tensor *x, const char *expected)
{
    char *text = singa_to_string(scope, x);
    CHECK_THAT(text && strcmp(text, expected) == 0, "got\n%s\nnot\n%s",
               text ? text : singa_scope_error(scope), expected);
    free(text);
}

static singa_tensor *counting(singa_shape shape)
{
    return singa_reshape(scope, singa_arange(scope, SINGA_INT32, 0, (double)count_of(shape), 1),
                         shape);
}

static void each_dtype_has_its_notation(void)
{
    for (singa_dtype dtype = SINGA_FLOAT32; dtype <= SINGA_BFLOAT16; dtype++) {
        check_text(VECTOR(dtype, 1, -20), "[  1. -20.]");
        check_text(VECTOR(dtype, 0.5, -NAN, -INFINITY), "[0.5000    nan   -inf]");
    }
    check_text(VECTOR(SINGA_FLOAT64, 1, -1e300), "[  1.0000e+00 -1.0000e+300]");
    check_text(VECTOR(SINGA_FLOAT32, 2e-5), "[2.0000e-05]");
    check_text(VECTOR(SINGA_UINT8, 255, 0), "[255   0]");
    check_text(VECTOR(SINGA_BOOL, 1, 0), "[ True False]");
    check_text(singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, INTEGERS(-INT64_MAX)),
               "-9223372036854775807");
}

static void axes_nest_and_long_rows_wrap(void)
{
    check_text(ones(SINGA_SHAPE(2, 0)), "[]");
    check_text(singa_transpose(scope, counting(SINGA_SHAPE(2, 2, 2)), 1, 2),
               "[[[0 2]\n  [1 3]]\n\n [[4 6]\n  [5 7]]]");
    check_text(counting(SINGA_SHAPE(26)),
               "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
}

static void large_tensors_show_their_ends(void)
{
    check_text(counting(SINGA_SHAPE(1001)), "[   0    1    2 ...  998  999 1000]");
    check_text(counting(SINGA_SHAPE(600, 2)), "[[   0    1]\n [   2    3]\n [   4    5]\n ...\n "
                                              "[1194 1195]\n [1196 1197]\n [1198 1199]]");
    check_text(singa_expand(scope, ones(SINGA_SHAPE(1)), SINGA_SHAPE(INT64_C(1) << 50)),
               "[1. 1. 1. ... 1. 1. 1.]");
}

static void the_locale_changes_nothing(void)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) {
        tap_skip("the locale de_DE.UTF-8 is not installed");
        return;
    }
    check_text(VECTOR(SINGA_FLOAT32, 1.5), "[1.5000]");
    CHECK_CONTAINS(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
}

static void a_recording_has_nothing_to_print(void)
{
    singa_recording_begin(scope);
    CHECK(!singa_to_string(scope, ones(SINGA_SHAPE(2))));
    singa_recording_end(scope, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "to_string: ");
}

int main(void)
{
    RUN_IN_SCOPE(each_dtype_has_its_notation);
    RUN_IN_SCOPE(axes_nest_and_long_rows_wrap);
    RUN_IN_SCOPE(large_tensors_show_their_ends);
    RUN_IN_SCOPE(the_locale_changes_nothing);
    RUN_IN_SCOPE(a_recording_has_nothing_to_print);
    return tap_finish();
}
