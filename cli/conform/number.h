/* The references' arithmetic: values of every dtype, each with a bound on a kernel's error. */
#ifndef SINGA_CONFORM_NUMBER_H
#define SINGA_CONFORM_NUMBER_H

#include <singa/opset.h>

#include <math.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

typedef struct number {
    double real;   /* for an integer, the nearest double */
    int64_t whole; /* integers only */
    /* How far a kernel may be from `real` before it rounds to the output's dtype. With 0 even the
     * sign of zero counts, and with infinity anything goes. */
    double error;
} number;

static inline number exactly(double real)
{
    return (number){.real = real};
}

static inline number integer(int64_t whole)
{
    return (number){.real = (double)whole, .whole = whole};
}

static inline number anything(void)
{
    return (number){.error = INFINITY};
}

/* The spacing at 1 of the type in which `dtype` is computed. */
double epsilon_of(singa_dtype dtype);

/* A value computed in `dtype` with at most that error, or with the loss of underflow. */
number within(double real, double error, singa_dtype dtype);

/* A value whose sign does not count if it is zero. */
number with_either_zero(number value);

/* A value on its way into a matrix product, for which a kernel may round it to a 16-bit dtype. */
number as_factor(number value, singa_dtype dtype);

/* A device may take a subnormal float32 or bfloat16 for zero. */
bool may_flush(double real, singa_dtype dtype);
number flushed(number value, singa_dtype dtype);

/* As by COPY. */
number convert(number value, singa_dtype from, singa_dtype to);

bool matches(number expected, number actual, singa_dtype dtype);

/* Element `index` of an array of `dtype`. Storing rounds or wraps. */
number load_element(const void *array, int64_t index, singa_dtype dtype);
void store_element(void *array, int64_t index, singa_dtype dtype, number value);
void store_bits(void *array, int64_t index, singa_dtype dtype, uint64_t bits);

/* A sum that a kernel may add up in any order. */
typedef struct sum {
    double total;
    double magnitude;
    int64_t terms;
    double inherited; /* the errors that the terms came with */
} sum;

static inline void add_term(sum *running, double term)
{
    running->total += term;
    running->magnitude += fabs(term);
    running->terms++;
}

static inline double product_error(number a, number b)
{
    return fabs(a.real) * b.error + a.error * (fabs(b.real) + b.error);
}

static inline void add_product(sum *running, number a, number b)
{
    add_term(running, a.real * b.real);
    running->inherited += product_error(a, b);
}

/* The error of a sum of so many terms, as a share of the sum of their magnitudes. */
double relative_sum_error(int64_t terms, singa_dtype dtype);
number total_of(sum running, singa_dtype dtype);

number dot(const number *a, int64_t a_step, const number *b, int64_t b_step, int64_t count,
           singa_dtype dtype);

/* For formulas that a kernel may regroup, so that each step is allowed a few roundings. */
number plus(number a, number b, singa_dtype dtype);
number minus(number a, number b, singa_dtype dtype);
number times(number a, number b, singa_dtype dtype);

/* ---- The functions of pointwise programs ---- */

typedef struct function_traits {
    singa_function function;
    bool integers; /* exists for int64 */
    bool smooth;   /* has no jump, pole or edge, so errors in its operands stay small */
    int roundings; /* the relative error allowed, in epsilons; 0 asks for correct rounding */
    double (*unary)(double a);
} function_traits;

/* The roundings of a float32 division or square root. In float64 they are correctly rounded. */
enum { DIVISION = 3 };

enum { FUNCTION_COUNT = 50 };
extern const function_traits functions[FUNCTION_COUNT];
const function_traits *traits_of(singa_function function);

/* In float32, float64 or int64. `operands` has as many values as the function's arity. */
number evaluate(singa_function function, singa_dtype dtype, const number *operands);

#endif
