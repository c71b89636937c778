/* The inverse of a small symmetric matrix, on the host in float64. */
#include "decomp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* matrix = lower lower^T, where the rows of `lower` form a triangle when taken in `order`. */
struct cholesky {
    int64_t n;
    int64_t columns; /* the matrix's numerical rank */
    double *lower;   /* [n, n] */
    int64_t *order;
    bool keeps_order; /* no pivoting */
    double pivot_ratio;
};

static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += a[at] * b[at];
    return sum;
}

/* Taking the largest pivot first leaves what is singular to the end, where it can be dropped. */
static void eliminate(struct cholesky *factor, const double *matrix, double tolerance,
                      double *pivots)
{
    int64_t n = factor->n;
    int64_t *order = factor->order;
    double first_pivot = 0;
    for (int64_t row = 0; row < n; row++) {
        order[row] = row;
        pivots[row] = matrix[row * n + row];
        first_pivot = fmax(first_pivot, pivots[row]);
    }
    for (int64_t column = 0; column < n; column++) {
        int64_t best = column;
        for (int64_t at = column + 1; at < n && !factor->keeps_order; at++)
            if (pivots[order[at]] > pivots[order[best]])
                best = at;
        int64_t chosen = order[best];
        if (!(pivots[chosen] > tolerance * first_pivot))
            return;
        order[best] = order[column];
        order[column] = chosen;
        factor->columns = column + 1;
        factor->pivot_ratio = pivots[chosen] / first_pivot;

        double *chosen_row = factor->lower + chosen * n;
        chosen_row[column] = sqrt(pivots[chosen]);
        for (int64_t at = column + 1; at < n; at++) {
            double *row = factor->lower + order[at] * n;
            row[column] = (matrix[chosen * n + order[at]] - dot(row, chosen_row, column)) /
                          chosen_row[column];
            pivots[order[at]] -= row[column] * row[column];
        }
    }
}

/* It has no columns after an error. */
static struct cholesky cholesky_of(singa_scope *scope, const double *matrix, int64_t n,
                                   double tolerance, bool keeps_order)
{
    struct cholesky factor = {.n = n, .keeps_order = keeps_order, .pivot_ratio = 1};
    factor.lower = allocate(scope, n * n, sizeof *factor.lower);
    factor.order = allocate(scope, n, sizeof *factor.order);
    double *pivots = allocate(scope, n, sizeof *pivots);
    if (factor.lower && factor.order && pivots)
        eliminate(&factor, matrix, tolerance, pivots);
    free(pivots);
    return factor;
}

static void cholesky_free(struct cholesky *factor)
{
    free(factor->lower);
    free(factor->order);
}

/* root = lower^-T, into zeros. */
static void invert_triangle(const struct cholesky *factor, double *root)
{
    int64_t n = factor->n;
    for (int64_t first = 0; first < factor->columns; first++) {
        double *solution = root + factor->order[first] * n;
        for (int64_t at = first; at < factor->columns; at++) {
            const double *row = factor->lower + factor->order[at] * n;
            solution[at] =
                ((at == first) - dot(row + first, solution + first, at - first)) / row[at];
        }
    }
}

/* For L of full column rank, the pseudo-inverse of L L^T has the root L (L^T L)^-1. */
static void pseudo_invert(singa_scope *scope, const struct cholesky *factor, double *root)
{
    int64_t n = factor->n;
    int64_t k = factor->columns;
    double *gram = allocate(scope, k * k, sizeof *gram);
    double *gram_root = allocate(scope, k * k, sizeof *gram_root);
    double *halfway = allocate(scope, k, sizeof *halfway);
    if (gram && gram_root && halfway) {
        for (const double *row = factor->lower; row < factor->lower + n * n; row += n)
            for (int64_t i = 0; i < k; i++)
                for (int64_t j = 0; j < k; j++)
                    gram[i * k + j] += row[i] * row[j];
        struct cholesky inner = cholesky_of(scope, gram, k, 0, false);
        invert_triangle(&inner, gram_root);
        cholesky_free(&inner);

        for (int64_t row = 0; row < n; row++) {
            memset(halfway, 0, k * sizeof *halfway);
            for (int64_t i = 0; i < k; i++)
                for (int64_t j = 0; j < k; j++)
                    halfway[j] += factor->lower[row * n + i] * gram_root[i * k + j];
            for (int64_t i = 0; i < k; i++)
                root[row * n + i] = dot(halfway, gram_root + i * k, k);
        }
    }
    free(halfway);
    free(gram_root);
    free(gram);
}

double inverse_root(singa_scope *scope, const double *matrix, int64_t n, double tolerance,
                    double *root)
{
    memset(root, 0, n * n * sizeof *root);
    struct cholesky factor = cholesky_of(scope, matrix, n, tolerance, false);
    if (factor.columns == n)
        invert_triangle(&factor, root);
    else if (factor.columns > 0)
        pseudo_invert(scope, &factor, root);
    cholesky_free(&factor);
    return factor.pivot_ratio;
}

bool triangular_inverse_root(singa_scope *scope, const double *matrix, int64_t n, double tolerance,
                             double *root)
{
    memset(root, 0, n * n * sizeof *root);
    struct cholesky factor = cholesky_of(scope, matrix, n, tolerance, true);
    if (factor.columns == n)
        invert_triangle(&factor, root);
    cholesky_free(&factor);
    return factor.columns == n;
}
