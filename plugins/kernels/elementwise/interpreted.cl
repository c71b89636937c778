/* The interpreter of pointwise programs. It uses the functions and conversions that compiled
 * programs do, and so gives their bits. interpreted.c defines DTYPE_CASES and packs the program. */
#define OPERANDS 9

typedef struct packed_program {
    ulong constants[MOST_CONSTANTS];
    uint instructions[MOST_INSTRUCTIONS];
    uint count;
    uint dtypes;
} packed_program;

typedef struct operand_strides {
    strides of[OPERANDS];
} operand_strides;

/* Values and stored elements alike travel as their bits, in a ulong. */
#define float32_of(bits) as_float((uint)(bits))
#define float64_of(bits) as_double(bits)
#define float16_of(bits) ((ushort)(bits))
#define bfloat16_of(bits) ((ushort)(bits))
#define int32_of(bits) ((int)(bits))
#define int64_of(bits) ((long)(bits))
#define uint8_of(bits) ((uchar)(bits))
#define boolean_of(bits) ((uchar)(bits))
#define float32_bits(value) ((ulong)as_uint(value))
#define float64_bits(value) as_ulong(value)
#define float16_bits(value) ((ulong)(value))
#define bfloat16_bits(value) ((ulong)(value))
#define int32_bits(value) ((ulong)(value))
#define int64_bits(value) ((ulong)(value))
#define uint8_bits(value) ((ulong)(value))
#define boolean_bits(value) ((ulong)(value))

#if HAS_FLOAT64
#define IF_FLOAT64(text) text
#else
#define IF_FLOAT64(text)
#endif

/* DO(dtype, its arithmetic type, extra) */
#define EACH_DTYPE(DO, extra)                                                                      \
    DO(float32, float32, extra)                                                                    \
    IF_FLOAT64(DO(float64, float64, extra))                                                        \
    DO(float16, float32, extra)                                                                    \
    DO(bfloat16, float32, extra)                                                                   \
    DO(int32, int64, extra)                                                                        \
    DO(int64, int64, extra)                                                                        \
    DO(uint8, int64, extra)                                                                        \
    DO(boolean, int64, extra)

#define READ_CASE(dtype, type, unused)                                                             \
    case dtype##_DTYPE:                                                                            \
        return dtype##_bits(((const GLOBAL dtype##_stored *)start)[offset]);

OUTLINED ulong read_element(const GLOBAL char *start, long offset, uint dtype)
{
    switch (dtype) {
        EACH_DTYPE(READ_CASE, )
    }
    return 0;
}

#define WRITE_CASE(dtype, type, unused)                                                            \
    case dtype##_DTYPE:                                                                            \
        ((GLOBAL dtype##_stored *)start)[offset] = dtype##_of(element);                            \
        break;

OUTLINED void write_element(GLOBAL char *start, long offset, uint dtype, ulong element)
{
    switch (dtype) {
        EACH_DTYPE(WRITE_CASE, )
    }
}

#define WIDEN_CASE(dtype, type, unused)                                                            \
    case dtype##_DTYPE:                                                                            \
        return type##_bits(dtype##_widen(dtype##_of(element)));

OUTLINED ulong widen(ulong element, uint dtype)
{
    switch (dtype) {
        EACH_DTYPE(WIDEN_CASE, )
    }
    return 0;
}

#define NARROW_CASE(dtype, type, from)                                                             \
    case dtype##_DTYPE:                                                                            \
        return dtype##_bits(dtype##_from_##from(from##_of(value)));

/* From a value of the arithmetic type of `from`, to an element of `to`. */
OUTLINED ulong narrow(ulong value, uint from, uint to)
{
    if (from >= int32_DTYPE) {
        switch (to) {
            EACH_DTYPE(NARROW_CASE, int64)
        }
    }
#if HAS_FLOAT64
    if (from == float64_DTYPE) {
        switch (to) {
            EACH_DTYPE(NARROW_CASE, float64)
        }
    }
#endif
    switch (to) {
        EACH_DTYPE(NARROW_CASE, float32)
    }
    return 0;
}

#define CASE1(number, function)                                                                    \
    case number:                                                                                   \
        return function(a);
#define CASE2(number, function)                                                                    \
    case number:                                                                                   \
        return function(a, b);
#define CASE3(number, function)                                                                    \
    case number:                                                                                   \
        return function(a, b, c);

#define DEFINE_APPLY(type)                                                                         \
    INLINE type##_stored type##_apply(uint function, type##_stored a, type##_stored b,             \
                                      type##_stored c)                                             \
    {                                                                                              \
        switch (function) {                                                                        \
            type##_CASES                                                                           \
        }                                                                                          \
        return 0;                                                                                  \
    }
DEFINE_APPLY(float32)
DEFINE_APPLY(int64)
IF_FLOAT64(DEFINE_APPLY(float64))

#define APPLY_AS(type) type##_bits(type##_apply(function, type##_of(a), type##_of(b), type##_of(c)))

OUTLINED ulong apply(uint function, uint dtype, ulong a, ulong b, ulong c)
{
    IF_FLOAT64(if (dtype == float64_DTYPE) return APPLY_AS(float64);)
    return dtype == int64_DTYPE ? APPLY_AS(int64) : APPLY_AS(float32);
}

KERNEL void interpret(packed_program program, axes shape, operand_strides steps, long count,
                      BUFFER(y), BUFFER(x0), BUFFER(x1), BUFFER(x2), BUFFER(x3), BUFFER(x4),
                      BUFFER(x5), BUFFER(x6), BUFFER(x7))
{
    GLOBAL char *starts[OPERANDS] = {ADDRESS(char, y),  ADDRESS(char, x0), ADDRESS(char, x1),
                                     ADDRESS(char, x2), ADDRESS(char, x3), ADDRESS(char, x4),
                                     ADDRESS(char, x5), ADDRESS(char, x6), ADDRESS(char, x7)};
    FOR_EACH(index, count) {
        coordinates point = coordinates_of(&shape, index);
        ulong values[MOST_INSTRUCTIONS];
        ulong result = 0;
        uint dtype = 0;
        /* Unused operands are 0, and are read. */
        values[0] = 0;
        for (uint next = 0; next < program.count; next++) {
            uint word = program.instructions[next];
            uint function = word & 255;
            uint a = word >> 11 & 63;
            uint b = word >> 17 & 63;
            dtype = word >> 8 & 7;
            if (function == CONSTANT) {
                result = program.constants[a];
            } else if (function > CAST) {
                result = apply(function, dtype, values[a], values[b], values[word >> 23]);
            } else {
                uint from = function == LOAD ? program.dtypes >> 3 * (1 + a) & 7 : b;
                if (function == LOAD) {
                    long offset = offset_at(&point, &steps.of[1 + a]);
                    result = widen(read_element(starts[1 + a], offset, from), from);
                } else {
                    result = values[a];
                }
                result = widen(narrow(result, from, dtype), dtype);
            }
            values[next] = result;
        }
        uint to = program.dtypes & 7;
        write_element(starts[0], offset_at(&point, &steps.of[0]), to, narrow(result, dtype, to));
    }
}
