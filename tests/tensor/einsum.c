/* einsum against a loop over every combination of labels. */
#include "common.h"

#include <stdio.h>

enum { LABELS = 5, MOST_OPERANDS = 4 };

static int64_t position_for(array x, const char *term, singa_shape labels)
{
    singa_shape index = {.rank = x.shape.rank};
    for (int axis = 0; axis < index.rank; axis++)
        index.sizes[axis] = labels.sizes[term[axis] - 'a'];
    return position_of(x.shape, index);
}

/* `sizes` belong to the labels a, b, ..., and are 1 for those not in use. */
static array sum_of_products(const array *operands, char terms[][LABELS + 1], int count,
                             const char *output, singa_shape sizes)
{
    singa_shape shape = {.rank = (int)strlen(output)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = sizes.sizes[output[axis] - 'a'];
    array y = new_array(shape);
    for (int64_t combination = 0; combination < count_of(sizes); combination++) {
        singa_shape labels = index_of(sizes, combination);
        double product = 1;
        for (int index = 0; index < count; index++)
            product *= operands[index].values[position_for(operands[index], terms[index], labels)];
        y.values[position_for(y, output, labels)] += product;
    }
    return y;
}

/* Labels may repeat, and some have size 1, to broadcast. Grows `sizes` to what it uses. */
static array draw_operand(char *term, singa_shape full, singa_shape *sizes)
{
    singa_shape shape = {.rank = (int)tap_random_between(0, 4)};
    int64_t broadcast = tap_random_between(-LABELS, LABELS - 1);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t label = tap_random_between(0, LABELS - 1);
        term[axis] = (char)('a' + label);
        shape.sizes[axis] = label == broadcast ? 1 : full.sizes[label];
        if (label != broadcast)
            sizes->sizes[label] = full.sizes[label];
    }
    return random_reals(shape);
}

static void random_equations_match_the_loop(void)
{
    for (int trial = 0; trial < 10 * TRIALS; trial++) {
        singa_shape full = random_shape(LABELS, LABELS, 4);
        singa_shape sizes = SINGA_SHAPE(1, 1, 1, 1, 1);
        int count = (int)tap_random_between(1, MOST_OPERANDS);
        char terms[MOST_OPERANDS][LABELS + 1] = {0};
        array operands[MOST_OPERANDS];
        singa_tensor *tensors[MOST_OPERANDS];
        char equation[64] = "";
        size_t length = 0;
        for (int index = 0; index < count; index++) {
            operands[index] = draw_operand(terms[index], full, &sizes);
            tensors[index] = operands[index].tensor;
            length += (size_t)snprintf(equation + length, sizeof equation - length, "%s%s",
                                       index ? "," : "", terms[index]);
        }
        char output[LABELS + 1] = "";
        for (int attempt = 0; attempt < LABELS; attempt++) {
            char label = (char)tap_random_between('a', 'a' + LABELS - 1);
            if (strchr(equation, label) && !strchr(output, label))
                output[strlen(output)] = label;
        }
        snprintf(equation + length, sizeof equation - length, " -> %s", output);
        if (!CHECK_ARRAY(singa_einsum(scope, equation, tensors, (size_t)count),
                         sum_of_products(operands, terms, count, output, sizes), 1e-11))
            tap_note("for %s", equation);
    }
}

static singa_tensor *einsum(const char *equation, singa_tensor *a, singa_tensor *b)
{
    return singa_einsum(scope, equation, (singa_tensor *[]){a, b}, b ? 2 : 1);
}

static void short_forms_mean_their_long_ones(void)
{
    static const char *const forms[][2] = {
        {"...ij,...jk", "abij,bjk->abik"}, {"...ij,...jk->k...", "abij,bjk->kab"},
        {"...ij,...jk->i", "abij,bjk->i"}, {"zbYj,bjA", "zbYj,bjA->AYz"},
        {"a...j,bjk", "acij,bjk->ciabk"},  {"abij...,bjk", "abij,bjk->aik"},
    };
    singa_tensor *a = random_reals(SINGA_SHAPE(2, 3, 4, 5)).tensor;
    singa_tensor *b = random_reals(SINGA_SHAPE(3, 5, 6)).tensor;
    for (size_t index = 0; index < LENGTH(forms); index++)
        CHECK_ARRAY(einsum(forms[index][0], a, b), read_array(einsum(forms[index][1], a, b)),
                    1e-12);
    singa_tensor *matrix = strided(SINGA_INT64, SINGA_SHAPE(2, 2), VALUES(1, 2, 3, 4));
    CHECK_VALUES(einsum("ii", matrix, NULL), SINGA_SCALAR_SHAPE, 5);
    CHECK_VALUES(einsum("ij,jk", ones(SINGA_SHAPE(1, 0)), ones(SINGA_SHAPE(0, 2))),
                 SINGA_SHAPE(1, 2), 0, 0);
}

static void no_outer_product_is_formed(void)
{
    enum { SIDE = 200 };
    singa_tensor *matrix = ones(SINGA_SHAPE(SIDE, SIDE));
    int64_t matrix_bytes = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    singa_scope_trim(scope);
    singa_tensor *y =
        singa_einsum(scope, "ab,cd,bc->ad", (singa_tensor *[]){matrix, matrix, matrix}, 3);
    CHECK_EQUAL((int64_t)singa_item(scope, singa_min(scope, y, SINGA_ALL_AXES, false)),
                (int64_t)SIDE * SIDE);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_PEAK) < SIDE / 4 * matrix_bytes);
}

static void errors_quote_the_equation(void)
{
    singa_tensor *x = ones(SINGA_SHAPE(2, 3));
    REFUSED(einsum("ij,jk", x, x), "einsum: \"ij,jk\": axis 0 of [2, 3] differs in size");
    REFUSED(einsum("ii", ones(SINGA_SHAPE(1, 3)), NULL), "axis 1 of [1, 3] differs in size");
    REFUSED(einsum("ijk", x, NULL), "the term \"ijk\" does not fit the shape [2, 3]");
    REFUSED(einsum("ijk...", x, NULL), "does not fit");
    REFUSED(einsum("ij", x, x), "one term for each of 2 operands");
    REFUSED(einsum("ij,ij", x, NULL), "one term for each of 1 operands");
    REFUSED(einsum("ij->k", x, NULL), "the output's label k");
    REFUSED(einsum("ij->ii", x, NULL), "the output's label i");
    REFUSED(einsum("i.j", x, NULL), "only letters and one ellipsis");
    REFUSED(einsum("......", x, NULL), "only letters and one ellipsis");
    REFUSED(einsum("abcdefghijklm", x, NULL), "more than 12 axes");
    REFUSED(einsum("i,i", VECTOR(SINGA_INT64, 1, 2), VECTOR(SINGA_INT64, 1, 2)),
            "must hold floats");
    REFUSED(einsum(NULL, x, NULL), "einsum: it needs an equation");
}

int main(void)
{
    RUN_IN_SCOPE(random_equations_match_the_loop);
    RUN_IN_SCOPE(short_forms_mean_their_long_ones);
    RUN_IN_SCOPE(no_outer_product_is_formed);
    RUN_IN_SCOPE(errors_quote_the_equation);
    return tap_finish();
}
