/* The types that files store, what each format calls them, and the dtypes that hold them. */
#include "element.h"

#include <inttypes.h>
#include <string.h>

/* The first row with a dtype is that dtype itself; later ones are widened to it. */
static const element_type types[] = {
    {"float32", {"f4", "F32", "0D"}, 4, SINGA_FLOAT32, true},
    {"float64", {"f8", "F64", "0E"}, 8, SINGA_FLOAT64, true},
    {"float16", {"f2", "F16", NULL}, 2, SINGA_FLOAT16, true},
    {"bfloat16", {NULL, "BF16", NULL}, 2, SINGA_BFLOAT16, true},
    {"int32", {"i4", "I32", "0C"}, 4, SINGA_INT32, true},
    {"int64", {"i8", "I64", NULL}, 8, SINGA_INT64, true},
    {"uint8", {"u1", "U8", "08"}, 1, SINGA_UINT8, false},
    {"bool", {"b1", "BOOL", NULL}, 1, SINGA_BOOL, false},
    {"int8", {"i1", "I8", "09"}, 1, SINGA_INT32, true},
    {"int16", {"i2", "I16", "0B"}, 2, SINGA_INT32, true},
    {"uint16", {"u2", "U16", NULL}, 2, SINGA_INT32, false},
    {"uint32", {"u4", "U32", NULL}, 4, SINGA_INT64, false},
    {"uint64", {"u8", "U64", NULL}, 8, SINGA_INT64, false},
};

static const struct {
    const char *prefix;
    const char *name;
} refused[] = {
    {"c8", "complex64"}, {"C64", "complex64"}, {"c16", "complex128"}, {"f16", "float128"},
    {"M8", "datetime"},  {"m8", "timedelta"},  {"O", "object"},       {"S", "bytes"},
    {"U", "string"},     {"V", "structure"},
};

const element_type *element_by_code(notation format, const char *code)
{
    for (size_t row = 0; row < COUNT_OF(types); row++)
        if (types[row].codes[format] && strcmp(types[row].codes[format], code) == 0)
            return &types[row];
    return NULL;
}

const element_type *element_of_dtype(singa_dtype dtype)
{
    size_t row = 0;
    while (types[row].dtype != dtype)
        row++;
    return &types[row];
}

const char *element_refused_name(const char *code)
{
    for (size_t row = 0; row < COUNT_OF(refused); row++)
        if (strncmp(refused[row].prefix, code, strlen(refused[row].prefix)) == 0)
            return refused[row].name;
    return code;
}

uint64_t read_little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t index = size; index-- > 0;)
        value = value << 8 | bytes[index];
    return value;
}

uint64_t read_big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t index = 0; index < size; index++)
        value = value << 8 | bytes[index];
    return value;
}

/* Runs backwards, so that a widened element covers only ones that have been read. */
static void swap_and_widen(const element_type *type, bool big_endian, uint8_t *data, int64_t count)
{
    size_t wide = singa_dtype_size(type->dtype);
    uint64_t sign = type->is_signed ? 0x80 : 0;
    for (size_t byte = 1; byte < type->size; byte++)
        sign <<= 8;
    for (int64_t index = count; index-- > 0;) {
        const uint8_t *stored = data + index * type->size;
        uint64_t bits = big_endian ? read_big_endian(stored, type->size)
                                   : read_little_endian(stored, type->size);
        bits = (bits ^ sign) - sign; /* extends the sign */
        memcpy(data + index * wide, &bits, wide);
    }
}

void element_decode(singa_scope *scope, const element_type *type, bool big_endian,
                    host_array *array)
{
    int64_t count = shape_count(array->shape);
    if ((big_endian && type->size > 1) || type->size < singa_dtype_size(type->dtype))
        swap_and_widen(type, big_endian, array->data, count);

    if (type->dtype == SINGA_BOOL) {
        uint8_t *values = array->data;
        for (int64_t index = 0; index < count; index++)
            values[index] = values[index] != 0;
    } else if (type->size == sizeof(uint64_t) && !type->is_signed) {
        const uint64_t *values = array->data;
        for (int64_t index = 0; index < count && !failed(scope); index++)
            if (values[index] > INT64_MAX)
                singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                           "the uint64 value %" PRIu64 " does not fit in int64", values[index]);
    }
}
