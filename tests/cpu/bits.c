/* Results that are right to the bit: random words, 16-bit floats, and fused programs. */
#include "harness.h"

#include <math.h>
#include <string.h>

/* Philox4x32-10 as Salmon, Moraes, Dror and Shaw define it (SC 2011), one counter at a time. */
static void philox(uint32_t words[4], uint32_t key0, uint32_t key1)
{
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xD2511F53 * words[0];
        uint64_t second = (uint64_t)0xCD9E8D57 * words[2];
        uint32_t next[] = {(uint32_t)(second >> 32) ^ words[1] ^ key0, (uint32_t)second,
                           (uint32_t)(first >> 32) ^ words[3] ^ key1, (uint32_t)first};
        memcpy(words, next, sizeof next);
        key0 += 0x9E3779B9;
        key1 += 0xBB67AE85;
    }
}

/* Random123's known answers. No tensor is long enough to reach the last two counters, so they check
 * the reference above, which then checks the plugin. */
static void the_reference_gives_the_known_answers(void)
{
    static const struct {
        uint32_t counter[4];
        uint32_t key[2];
        uint32_t answer[4];
    } known[] = {
        {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xa4093822, 0x299f31d0},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        uint32_t words[4];
        memcpy(words, known[i].counter, sizeof words);
        philox(words, known[i].key[0], known[i].key[1]);
        CHECK(memcmp(words, known[i].answer, sizeof words) == 0);
    }
}

static void random_words_are_philox(void)
{
    static const int64_t shape[] = {7, 3001};
    static const int64_t strides[] = {1, 7};
    array state = new_vector(SINGA_INT64, 2);
    array words = new_array(SINGA_INT32, 2, shape, NULL);
    array floats = new_array(SINGA_FLOAT32, 2, shape, strides);
    call_op(SINGA_OP_RANDOM, NULL, &state, 1, &words);
    CHECK_EQUAL(*(uint32_t *)words.data, 0x6627e8d5);

    uint64_t seed = ((uint64_t *)state.data)[0] = tap_random();
    uint64_t stream = ((uint64_t *)state.data)[1] = tap_random();
    call_op(SINGA_OP_RANDOM, NULL, &state, 1, &words);
    call_op(SINGA_OP_RANDOM, NULL, &state, 1, &floats);
    for (int64_t i = 0; i < count_of(&words); i++) {
        uint32_t expected[] = {(uint32_t)(i / 4), 0, (uint32_t)stream, (uint32_t)(stream >> 32)};
        philox(expected, (uint32_t)seed, (uint32_t)(seed >> 32));
        if (!CHECK_EQUAL(((uint32_t *)words.data)[i], expected[i % 4]) ||
            !CHECK(((float *)floats.data)[offset_of(&floats, i)] ==
                   ldexp(expected[i % 4] >> 8, -24)))
            return;
    }
}

enum { PATTERNS = 1 << 16, SIGN = 1 << 15 };

typedef struct format {
    singa_dtype dtype;
    int fraction_bits;
    int infinity;
} format;

static const format formats[] = {{SINGA_FLOAT16, 10, 0x7c00}, {SINGA_BFLOAT16, 7, 0x7f80}};

/* The value of a pattern, with infinity taken for the next power of two. */
static double finite_value(format type, int pattern)
{
    int one = 1 << type.fraction_bits;
    int exponent = pattern % SIGN / one;
    int bias = type.infinity / one / 2;
    double size = ldexp(pattern % one + (exponent ? one : 0),
                        (exponent ? exponent : 1) - bias - type.fraction_bits);
    return pattern & SIGN ? -size : size;
}

static void every_16_bit_float_widens(void)
{
    for (int i = 0; i < 2; i++) {
        array narrow = new_vector(formats[i].dtype, PATTERNS);
        array wide = new_vector(SINGA_FLOAT32, PATTERNS);
        for (int pattern = 0; pattern < PATTERNS; pattern++)
            ((uint16_t *)narrow.data)[pattern] = pattern;
        call_op(SINGA_OP_COPY, NULL, &narrow, 1, &wide);
        for (int pattern = 0; pattern < PATTERNS; pattern++) {
            float actual = ((float *)wide.data)[pattern];
            double expected = finite_value(formats[i], pattern);
            if (pattern % SIGN >= formats[i].infinity)
                expected *= pattern % SIGN == formats[i].infinity ? INFINITY : NAN;
            if (!CHECK_NEAR(actual, expected, 0) || !CHECK(!signbit(actual) == !(pattern & SIGN)))
                return;
        }
    }
}

/* Each value, and the point halfway to the next with its two neighbours in the wide dtype. */
static void check_narrowing(format type, singa_dtype dtype)
{
    array wide = new_vector(dtype, 4 * PATTERNS);
    array narrow = new_vector(type.dtype, 4 * PATTERNS);
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        double value = finite_value(type, pattern);
        double middle = (value + finite_value(type, pattern + 1)) / 2;
        if (pattern % SIGN >= type.infinity)
            value = middle = pattern % SIGN == type.infinity ? value * 1.5 : NAN;
        double doubles[] = {value, nextafter(middle, 0), middle, nextafter(middle, 2 * middle)};
        float floats[] = {(float)value, nextafterf((float)middle, 0), (float)middle,
                          nextafterf((float)middle, (float)(2 * middle))};
        if (dtype == SINGA_FLOAT64)
            memcpy((double *)wide.data + 4 * pattern, doubles, sizeof doubles);
        else
            memcpy((float *)wide.data + 4 * pattern, floats, sizeof floats);
    }
    call_op(SINGA_OP_COPY, NULL, &wide, 1, &narrow);
    for (int i = 0; i < 4 * PATTERNS; i++) {
        int pattern = i / 4;
        int actual = ((uint16_t *)narrow.data)[i];
        bool up = pattern % SIGN < type.infinity && (i % 4 == 3 || (i % 4 == 2 && pattern % 2));
        if (!(pattern % SIGN > type.infinity ? CHECK(actual % SIGN > type.infinity)
                                             : CHECK_EQUAL(actual, pattern + up)))
            return;
    }
}

static void every_16_bit_float_rounds_to_even(void)
{
    for (int i = 0; i < 2; i++) {
        check_narrowing(formats[i], SINGA_FLOAT32);
        check_narrowing(formats[i], SINGA_FLOAT64);
    }
}

static void integers_round_once(void)
{
    array x = new_vector(SINGA_INT64, 2);
    array y = new_vector(SINGA_BFLOAT16, 2);
    /* Just past halfway between 2^60 and the next bfloat16, by less than a double can hold. */
    int64_t value = (INT64_C(1) << 60) + (INT64_C(1) << 52) + 1;
    memcpy(x.data, (int64_t[]){value, -value}, 2 * sizeof value);
    call_op(SINGA_OP_COPY, NULL, &x, 1, &y);
    CHECK_EQUAL(((uint16_t *)y.data)[0], ((127 + 60) << 7) + 1);
    CHECK_EQUAL(((uint16_t *)y.data)[1], ((127 + 60) << 7) + 1 + SIGN);
}

/* f(x * x + x) in one program, and in three calls on single elements. */
static void fusion_and_position_change_no_bit(void)
{
    enum { COUNT = 37 };
    array x = new_vector(SINGA_FLOAT32, COUNT);
    array fused = new_vector(SINGA_FLOAT32, COUNT);
    array one = new_vector(SINGA_FLOAT32, 1);
    array result = new_vector(SINGA_FLOAT32, 1);
    for (int i = 0; i < COUNT; i++)
        ((float *)x.data)[i] = (float)tap_random_real(0, i % 9 ? 1.5 : 3000);
    for (int function = SINGA_FN_NEG; function <= SINGA_FN_GELU_TANH; function++) {
        singa_pointwise_parameters program = {4,
                                              {{SINGA_FN_LOAD, SINGA_FLOAT32, {0}, 0},
                                               {SINGA_FN_MUL, SINGA_FLOAT32, {0, 0}, 0},
                                               {SINGA_FN_ADD, SINGA_FLOAT32, {1, 0}, 0},
                                               {function, SINGA_FLOAT32, {2}, 0}}};
        call_op(SINGA_OP_POINTWISE, &program, &x, 1, &fused);
        for (int i = 0; i < COUNT; i++) {
            *(float *)one.data = ((float *)x.data)[i];
            call_function(SINGA_FN_MUL, (array[]){one, one}, &result);
            call_function(SINGA_FN_ADD, (array[]){result, one}, &result);
            call_function(function, &result, &result);
            CHECK_THAT(*(uint32_t *)result.data == ((uint32_t *)fused.data)[i],
                       "function %d differs at element %d", function, i);
        }
    }
}

int main(void)
{
    RUN(the_reference_gives_the_known_answers);
    RUN_EACH_ISA(random_words_are_philox);
    RUN_EACH_ISA(every_16_bit_float_widens);
    RUN_EACH_ISA(every_16_bit_float_rounds_to_even);
    RUN_EACH_ISA(integers_round_once);
    RUN_EACH_ISA(fusion_and_position_change_no_bit);
    return tap_finish();
}
