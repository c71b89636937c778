/* Accesses to any dtype that is computed as a `number`, chosen at run time. */
typedef wide_value number;

INLINE number load_number(const GLOBAL char *start, int dtype, long offset)
{
#if IS_INTEGER
    if (dtype == DTYPE_INT32)
        return ((const GLOBAL int *)start)[offset];
    if (dtype == DTYPE_UINT8 || dtype == DTYPE_BOOL)
        return ((const GLOBAL uchar *)start)[offset];
#else
    if (sizeof(number) == sizeof(float) && dtype == DTYPE_FLOAT16)
        return float16_widen(((const GLOBAL ushort *)start)[offset]);
    if (sizeof(number) == sizeof(float) && dtype == DTYPE_BFLOAT16)
        return bfloat16_widen(((const GLOBAL ushort *)start)[offset]);
#endif
    return ((const GLOBAL number *)start)[offset];
}

INLINE void store_number(GLOBAL char *start, int dtype, long offset, number value)
{
#if IS_INTEGER
    if (dtype == DTYPE_INT32)
        ((GLOBAL int *)start)[offset] = int32_from_int64(value);
    else if (dtype == DTYPE_UINT8)
        ((GLOBAL uchar *)start)[offset] = uint8_from_int64(value);
    else if (dtype == DTYPE_BOOL)
        ((GLOBAL uchar *)start)[offset] = boolean_from_int64(value);
#else
    if (sizeof(number) == sizeof(float) && dtype == DTYPE_FLOAT16)
        ((GLOBAL ushort *)start)[offset] = float16_from_float32((float)value);
    else if (sizeof(number) == sizeof(float) && dtype == DTYPE_BFLOAT16)
        ((GLOBAL ushort *)start)[offset] = bfloat16_from_float32((float)value);
#endif
    else
        ((GLOBAL number *)start)[offset] = value;
}

/* The first is for an operand of the arithmetic type itself. */
#define WIDE_AT(of, position) (((GLOBAL number *)(of).start)[(position) * (of).along])
#define LOAD_AT(of, position) load_number((of).start, (of).dtype, (position) * (of).along)
#define STORE_AT(of, position, value)                                                              \
    store_number((of).start, (of).dtype, (position) * (of).along, value)

/* Integers wrap. */
#if IS_INTEGER
#define SUM_OF(a, b) ((long)((ulong)(a) + (ulong)(b)))
#define PRODUCT_OF(a, b) ((long)((ulong)(a) * (ulong)(b)))
#else
#define SUM_OF(a, b) ((a) + (b))
#define PRODUCT_OF(a, b) ((a) * (b))
#endif

