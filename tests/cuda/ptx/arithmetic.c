/* The instructions that touch only registers. The caller has set the rounding mode. */
#include "machine.h"

#include <math.h>
#include <string.h>

__extension__ typedef unsigned __int128 huge;
__extension__ typedef __int128 signed_huge;

static float to_float(uint64_t bits)
{
    return (union {
               uint32_t bits;
               float value;
           }){(uint32_t)bits}
        .value;
}

static uint64_t from_float(float value)
{
    return (union {
               float value;
               uint32_t bits;
           }){value}
        .bits;
}

static double to_double(uint64_t bits)
{
    return (union {
               uint64_t bits;
               double value;
           }){bits}
        .value;
}

static uint64_t from_double(double value)
{
    return (union {
               double value;
               uint64_t bits;
           }){value}
        .bits;
}

/* In `expression`, SOURCE(n) is a lane's nth operand and `of` is the instruction's type. The plain
 * loop is for the compiler to vectorise. */
#define SOURCE(number) values[number][lane]
#define OPERATION(name, expression)                                                                \
    static void name(instruction *self, warp *threads, uint32_t mask, uint64_t *const *given)      \
    {                                                                                              \
        uint64_t *const values[] = {given[0], given[1], given[2], given[3], given[4]};             \
        const type of = self->type;                                                                \
        (void)of;                                                                                  \
        (void)threads;                                                                             \
        if (mask == UINT32_MAX) {                                                                  \
            lanes results;                                                                         \
            for (int lane = 0; lane < LANES; lane++)                                               \
                results[lane] = (expression);                                                      \
            memcpy(values[0], results, sizeof results);                                            \
        } else {                                                                                   \
            FOR_LANES(lane, mask)                                                                  \
            values[0][lane] = (expression);                                                        \
        }                                                                                          \
    }

/* ---- Integers ---- */

#define WHOLE(number) extended(SOURCE(number), of)

static int relation_of(uint64_t a, uint64_t b, type of)
{
    uint64_t sign = of.kind == SIGNED ? UINT64_C(1) << 63 : 0;
    a = (a << (64 - of.bits)) ^ sign;
    b = (b << (64 - of.bits)) ^ sign;
    return (a < b) * LESS | (a == b) * EQUAL | (a > b) * GREATER;
}

static uint64_t high_product(uint64_t a, uint64_t b, type of)
{
    huge product = of.kind == SIGNED ? (huge)((signed_huge)(int64_t)a * (int64_t)b) : (huge)a * b;
    return (uint64_t)(product >> of.bits);
}

/* PTX leaves the result of dividing by zero to the machine. */
static uint64_t quotient_of(uint64_t a, uint64_t b, type of)
{
    if (b == 0)
        return UINT64_MAX;
    if (of.kind != SIGNED)
        return a / b;
    return b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t shifted_right(uint64_t a, uint32_t count, type of)
{
    if (of.kind == SIGNED)
        return (int64_t)a >> (count > 63 ? 63 : count);
    return count > 63 ? 0 : a >> count;
}

static uint64_t field_of(uint64_t a, uint8_t start, uint8_t length, type of)
{
    uint64_t moved = shifted_right(a, start, of);
    return length ? extended(moved, (type){of.kind, length > 64 ? 64 : length}) : 0;
}

static uint64_t with_field(uint64_t field, uint64_t base, uint8_t start, uint8_t length)
{
    if (!length || start > 63)
        return base;
    uint64_t bits = as_unsigned(UINT64_MAX, length > 64 ? 64 : length) << start;
    return (base & ~bits) | (field << start & bits);
}

static uint64_t joined(uint64_t low, uint64_t high)
{
    return high << 32 | (uint32_t)low;
}

static uint64_t permuted(uint64_t bytes, uint64_t choices)
{
    uint64_t result = 0;
    for (int place = 0; place < 4; place++, choices >>= 4) {
        uint8_t chosen = bytes >> 8 * (choices & 7);
        result |= (uint64_t)(choices & 8 ? (chosen >> 7) * 0xff : chosen) << 8 * place;
    }
    return result;
}

static uint64_t leading_zeros(uint64_t a, type of)
{
    return a ? __builtin_clzll(a) - (64 - of.bits) : of.bits;
}

/* A difference borrows where a sum carries. */
static uint64_t with_carry(huge total, type of, uint64_t *carry)
{
    *carry = total >> of.bits & 1;
    return (uint64_t)total;
}

#define PLAIN(number) ((huge)as_unsigned(SOURCE(number), of.bits))
#define CARRY_IN threads->registers[CARRY][lane]
#define LOW_PRODUCT ((huge)as_unsigned(SOURCE(1) * SOURCE(2), of.bits))
#define HIGH_PRODUCT ((huge)as_unsigned(high_product(WHOLE(1), WHOLE(2), of), of.bits))

OPERATION(move, SOURCE(1))
OPERATION(choose, SOURCE(3) & 1 ? SOURCE(1) : SOURCE(2))
OPERATION(add, SOURCE(1) + SOURCE(2))
OPERATION(subtract, SOURCE(1) - SOURCE(2))
OPERATION(negate, 0 - SOURCE(1))
OPERATION(magnitude, (int64_t)WHOLE(1) < 0 ? 0 - SOURCE(1) : SOURCE(1))
OPERATION(multiply, SOURCE(1) * SOURCE(2))
OPERATION(multiply_wide, WHOLE(1) * WHOLE(2))
OPERATION(multiply_high, high_product(WHOLE(1), WHOLE(2), of))
OPERATION(multiply_add, SOURCE(1) * SOURCE(2) + SOURCE(3))
OPERATION(multiply_add_wide, WHOLE(1) * WHOLE(2) + SOURCE(3))
OPERATION(divide, quotient_of(WHOLE(1), WHOLE(2), of))
OPERATION(leftover, SOURCE(1) - quotient_of(WHOLE(1), WHOLE(2), of) * SOURCE(2))
OPERATION(least, relation_of(SOURCE(1), SOURCE(2), of) == LESS ? SOURCE(1) : SOURCE(2))
OPERATION(most, relation_of(SOURCE(1), SOURCE(2), of) == LESS ? SOURCE(2) : SOURCE(1))
OPERATION(compare, (relation_of(SOURCE(1), SOURCE(2), of) & self->relations) != 0)
OPERATION(both, SOURCE(1) & SOURCE(2))
OPERATION(either, SOURCE(1) | SOURCE(2))
OPERATION(just_one, SOURCE(1) ^ SOURCE(2))
OPERATION(invert, ~SOURCE(1))
OPERATION(shift_left, (uint32_t)SOURCE(2) > 63 ? 0 : SOURCE(1) << (uint32_t)SOURCE(2))
OPERATION(shift_right, shifted_right(WHOLE(1), SOURCE(2), of))
OPERATION(funnel_left, joined(SOURCE(1), SOURCE(2)) << SOURCE(3) % 32 >> 32)
OPERATION(funnel_right, joined(SOURCE(1), SOURCE(2)) >> SOURCE(3) % 32)
OPERATION(extract, field_of(WHOLE(1), SOURCE(2), SOURCE(3), of))
OPERATION(insert, with_field(SOURCE(1), SOURCE(2), SOURCE(3), SOURCE(4)))
OPERATION(permute, permuted(joined(SOURCE(1), SOURCE(2)), SOURCE(3)))
OPERATION(count_ones, __builtin_popcountll(WHOLE(1)))
OPERATION(count_zeros, leading_zeros(WHOLE(1), of))
OPERATION(add_out, with_carry(PLAIN(1) + PLAIN(2), of, &CARRY_IN))
OPERATION(add_through, with_carry(PLAIN(1) + PLAIN(2) + CARRY_IN, of, &CARRY_IN))
OPERATION(add_in, SOURCE(1) + SOURCE(2) + CARRY_IN)
OPERATION(subtract_out, with_carry(PLAIN(1) - PLAIN(2), of, &CARRY_IN))
OPERATION(subtract_through, with_carry(PLAIN(1) - PLAIN(2) - CARRY_IN, of, &CARRY_IN))
OPERATION(subtract_in, SOURCE(1) - SOURCE(2) - CARRY_IN)
OPERATION(low_out, with_carry(LOW_PRODUCT + PLAIN(3), of, &CARRY_IN))
OPERATION(low_through, with_carry(LOW_PRODUCT + PLAIN(3) + CARRY_IN, of, &CARRY_IN))
OPERATION(high_out, with_carry(HIGH_PRODUCT + PLAIN(3), of, &CARRY_IN))
OPERATION(high_through, with_carry(HIGH_PRODUCT + PLAIN(3) + CARRY_IN, of, &CARRY_IN))
OPERATION(high_in, (uint64_t)HIGH_PRODUCT + SOURCE(3) + CARRY_IN)
OPERATION(window_address, self->is_shared ? address_in(SHARED, (uint32_t)SOURCE(1)) : SOURCE(1))

void pack_register(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)
{
    (void)threads;
    int count = self->operand_count - 1;
    int bits = self->type.bits / count;
    FOR_LANES(lane, mask)
    {
        uint64_t whole = 0;
        for (int part = 0; part < count; part++)
            whole |= as_unsigned(SOURCE(1 + part), bits) << part * bits;
        SOURCE(0) = whole;
    }
}

void unpack_register(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)
{
    (void)threads;
    int count = self->operand_count - 1;
    FOR_LANES(lane, mask)
    for (int part = 0; part < count; part++)
        SOURCE(part) = SOURCE(count) >> part * (self->type.bits / count);
}

/* The operands are the result, the value, the lane, a clamp and the lanes that take part. */
static void shuffle(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values)
{
    (void)threads;
    uint64_t *const *sources = values + self->operand_count - 4;
    lanes offered;
    memcpy(offered, sources[0], sizeof offered);
    FOR_LANES(lane, mask)
    {
        if ((uint32_t)sources[3][lane] != mask || (uint32_t)sources[2][lane] != LANES - 1)
            ptx_stop("a shuffle names other threads than those that reach it", "");
        SOURCE(0) = offered[sources[1][lane] % LANES];
        if (sources > values + 1)
            SOURCE(1) = true;
    }
}

/* ---- Floats ---- */

static int real_relation(double a, double b)
{
    return (a < b) * LESS | (a == b) * EQUAL | (a > b) * GREATER | isunordered(a, b) * UNORDERED;
}

/* A NaN loses, and -0 is less than +0. */
static double real_least(double a, double b)
{
    return isnan(b) || a < b || (a == b && signbit(a)) ? a : b;
}

#define SINGLE(number) to_float(SOURCE(number))
#define DOUBLE(number) to_double(SOURCE(number))
#define REAL_OPERATION(name, formula)                                                              \
    OPERATION(name##_floats, from_float(formula(SINGLE(1), SINGLE(2))))                            \
    OPERATION(name##_doubles, from_double(formula(DOUBLE(1), DOUBLE(2))))

#define SUM(a, b) ((a) + (b))
#define DIFFERENCE(a, b) ((a) - (b))
#define PRODUCT(a, b) ((a) * (b))
#define QUOTIENT(a, b) ((a) / (b))
#define GREATEST(a, b) (-real_least(-(a), -(b)))
#define SIGN_OF_FIRST(a, b) copysign(b, a)
#define NEGATIVE(a, b) (-(a))
#define MAGNITUDE(a, b) fabs(a)
#define RECIPROCAL(a, b) (1 / (a))
#define ROOT(a, b) sqrt(a)
#define RECIPROCAL_ROOT(a, b) (1 / sqrt(a))

REAL_OPERATION(add, SUM)
REAL_OPERATION(subtract, DIFFERENCE)
REAL_OPERATION(multiply, PRODUCT)
REAL_OPERATION(divide, QUOTIENT)
REAL_OPERATION(least, real_least)
REAL_OPERATION(most, GREATEST)
REAL_OPERATION(copy_sign, SIGN_OF_FIRST)
REAL_OPERATION(negate, NEGATIVE)
REAL_OPERATION(magnitude, MAGNITUDE)
REAL_OPERATION(reciprocal, RECIPROCAL)
REAL_OPERATION(root, ROOT)
REAL_OPERATION(reciprocal_root, RECIPROCAL_ROOT)
OPERATION(fuse_floats, from_float(fmaf(SINGLE(1), SINGLE(2), SINGLE(3))))
OPERATION(fuse_doubles, from_double(fma(DOUBLE(1), DOUBLE(2), DOUBLE(3))))
OPERATION(compare_floats, (real_relation(SINGLE(1), SINGLE(2)) & self->relations) != 0)
OPERATION(compare_doubles, (real_relation(DOUBLE(1), DOUBLE(2)) & self->relations) != 0)
OPERATION(power_of_two, from_float(exp2f(SINGLE(1))))
OPERATION(logarithm, from_float(log2f(SINGLE(1))))

/* ---- Conversions ---- */

enum { HALF_FRACTION_BITS = 10, BRAIN_FRACTION_BITS = 7, SHORT_SIGN = 0x8000 };

static int fraction_bits(type of)
{
    return of.kind == BRAIN_FLOAT ? BRAIN_FRACTION_BITS : HALF_FRACTION_BITS;
}

static double read_real(uint64_t bits, type of)
{
    if (of.bits != 16)
        return of.bits == 32 ? to_float(bits) : to_double(bits);
    int places = fraction_bits(of);
    int top = (SHORT_SIGN - 1) >> places;
    int exponent = (int)(bits >> places) & top;
    int fraction = (int)as_unsigned(bits, places);
    double size = exponent ? ldexp(fraction + (1 << places), exponent - top / 2 - places)
                           : ldexp(fraction, 1 - top / 2 - places);
    if (exponent == top)
        size = fraction ? NAN : INFINITY;
    return bits & SHORT_SIGN ? -size : size;
}

static uint64_t write_real(long double value, type of)
{
    if (of.bits != 16)
        return of.bits == 32 ? from_float((float)value) : from_double((double)value);
    if (isnan(value))
        return SHORT_SIGN - 1;
    int places = fraction_bits(of);
    int top = (SHORT_SIGN - 1) >> places;
    double size = fmin(fabs((double)value), ldexp(1, top / 2 + 1));
    int exponent = ilogb(fmax(size, ldexp(1, 1 - top / 2)));
    /* The leading one adds to the exponent's field, as does rounding up past the fraction. */
    uint64_t bits = (uint64_t)(exponent + top / 2 - 1) << places;
    bits += (uint64_t)nearbyint(ldexp(size, places - exponent));
    return bits | (signbit(value) ? SHORT_SIGN : 0);
}

static uint64_t clamped_integer(double value, type to)
{
    int bits = to.bits - (to.kind == SIGNED);
    double limit = ldexp(1, bits);
    if (isnan(value) || (value <= 0 && to.kind != SIGNED))
        return 0;
    if (value >= limit)
        return as_unsigned(UINT64_MAX, bits);
    return value < 0 ? (uint64_t)(int64_t)fmax(value, -limit) : (uint64_t)value;
}

static uint64_t converted(uint64_t bits, const instruction *self)
{
    type from = self->source_type;
    type to = self->type;
    if (from.kind < REAL) {
        bits = extended(bits, from);
        if (to.kind < REAL)
            return extended(bits, to);
        return write_real(from.kind == SIGNED ? (long double)(int64_t)bits : bits, to);
    }
    double value = read_real(bits, from);
    if (self->to_integer)
        value = nearbyint(value);
    if (self->saturates)
        value = fmin(fmax(value, 0), 1);
    return to.kind < REAL ? clamped_integer(value, to) : write_real(value, to);
}

OPERATION(convert, converted(SOURCE(1), self))

#define ANY_TYPE(name) name, name, name
#define REALS(name) name##_floats, name##_doubles

const operation_row arithmetic_operations[] = {
    {"mov", ANY_TYPE(move)},
    {"selp", ANY_TYPE(choose)},
    {"cvt", ANY_TYPE(convert)},
    {"add", add, REALS(add)},
    {"sub", subtract, REALS(subtract)},
    {"neg", negate, REALS(negate)},
    {"abs", magnitude, REALS(magnitude)},
    {"div", divide, REALS(divide)},
    {"min", least, REALS(least)},
    {"max", most, REALS(most)},
    {"setp", compare, REALS(compare)},
    {"mul", NULL, REALS(multiply)},
    {"fma", NULL, REALS(fuse)},
    {"copysign", NULL, REALS(copy_sign)},
    {"rcp", NULL, REALS(reciprocal)},
    {"sqrt", NULL, REALS(root)},
    {"rsqrt", NULL, REALS(reciprocal_root)},
    {"ex2", .on_floats = power_of_two},
    {"lg2", .on_floats = logarithm},
    {"mul.lo", .on_integers = multiply},
    {"mul.wide", .on_integers = multiply_wide},
    {"mul.hi", .on_integers = multiply_high},
    {"mad.lo", .on_integers = multiply_add},
    {"mad.wide", .on_integers = multiply_add_wide},
    {"rem", .on_integers = leftover},
    {"and", .on_integers = both},
    {"or", .on_integers = either},
    {"xor", .on_integers = just_one},
    {"not", .on_integers = invert},
    {"shl", .on_integers = shift_left},
    {"shr", .on_integers = shift_right},
    {"shf.l.wrap", .on_integers = funnel_left},
    {"shf.r.wrap", .on_integers = funnel_right},
    {"bfe", .on_integers = extract},
    {"bfi", .on_integers = insert},
    {"prmt", .on_integers = permute},
    {"popc", .on_integers = count_ones},
    {"clz", .on_integers = count_zeros},
    {"add.cc", .on_integers = add_out},
    {"addc.cc", .on_integers = add_through},
    {"addc", .on_integers = add_in},
    {"sub.cc", .on_integers = subtract_out},
    {"subc.cc", .on_integers = subtract_through},
    {"subc", .on_integers = subtract_in},
    {"mad.lo.cc", .on_integers = low_out},
    {"madc.lo.cc", .on_integers = low_through},
    {"mad.hi.cc", .on_integers = high_out},
    {"madc.hi.cc", .on_integers = high_through},
    {"madc.hi", .on_integers = high_in},
    {"cvta", .on_integers = window_address},
    {"cvta.to", .on_integers = move},
    {"shfl.sync.idx", .on_integers = shuffle},
    {0},
};
