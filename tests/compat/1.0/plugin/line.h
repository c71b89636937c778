/* Reading and writing the elements of strided operands, a line at a time. */
#ifndef LINE_H
#define LINE_H

#include <singa/plugin.h>

#include <math.h>

/* A value of any dtype. */
typedef struct number {
    bool is_real;
    union {
        double real;
        int64_t integer;
    };
} number;

#define REAL(value) ((number){.is_real = true, .real = (value)})
#define INTEGER(value) ((number){.integer = (value)})

/* An operand's elements along one axis. */
typedef struct line {
    const singa_operand *operand;
    char *first;
    int64_t stride;
    int64_t length;
} line;

/* The number of positions on some axes. Bit k of `axes` stands for axis k. */
static inline int64_t count_on(const singa_operand *operand, uint32_t axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < operand->rank; axis++)
        count *= axes >> axis & 1 ? operand->shape[axis] : 1;
    return count;
}

/* The line that starts at one of those positions, in row-major order. */
static inline line moved(line x, uint32_t axes, int64_t position)
{
    int64_t element_bytes = singa_dtype_size(x.operand->dtype);
    for (int axis = x.operand->rank - 1; axis >= 0 && position > 0; axis--) {
        if (axes >> axis & 1) {
            x.first += position % x.operand->shape[axis] * x.operand->strides[axis] * element_bytes;
            position /= x.operand->shape[axis];
        }
    }
    return x;
}

static inline int64_t saturate(double value)
{
    if (fabs(value) < 0x1p63)
        return (int64_t)value;
    return isnan(value) ? 0 : value < 0 ? INT64_MIN : INT64_MAX;
}

/* These switches read best as tables. */
/* clang-format off */
static inline number convert(number x, singa_dtype dtype)
{
    switch (dtype) {
    case SINGA_FLOAT32: return REAL(x.is_real ? (float)x.real : (float)x.integer);
    case SINGA_FLOAT64: return REAL(x.is_real ? x.real : (double)x.integer);
    case SINGA_INT64:   return INTEGER(x.is_real ? saturate(x.real) : x.integer);
    case SINGA_INT32:   return INTEGER((int32_t)(x.is_real ? saturate(x.real) : x.integer));
    case SINGA_UINT8:   return INTEGER((uint8_t)(x.is_real ? saturate(x.real) : x.integer));
    default:            return INTEGER(x.is_real ? x.real != 0 : x.integer != 0);
    }
}

static inline number get(line x, int64_t i)
{
    switch (x.operand->dtype) {
    case SINGA_FLOAT32: return REAL(((float *)x.first)[i * x.stride]);
    case SINGA_FLOAT64: return REAL(((double *)x.first)[i * x.stride]);
    case SINGA_INT64:   return INTEGER(((int64_t *)x.first)[i * x.stride]);
    case SINGA_INT32:   return INTEGER(((int32_t *)x.first)[i * x.stride]);
    default:            return INTEGER(((uint8_t *)x.first)[i * x.stride]);
    }
}

static inline void put(line y, int64_t i, number value)
{
    value = convert(value, y.operand->dtype);
    switch (y.operand->dtype) {
    case SINGA_FLOAT32: ((float *)y.first)[i * y.stride] = (float)value.real; break;
    case SINGA_FLOAT64: ((double *)y.first)[i * y.stride] = value.real; break;
    case SINGA_INT64:   ((int64_t *)y.first)[i * y.stride] = value.integer; break;
    case SINGA_INT32:   ((int32_t *)y.first)[i * y.stride] = (int32_t)value.integer; break;
    default:            ((uint8_t *)y.first)[i * y.stride] = (uint8_t)value.integer; break;
    }
}
/* clang-format on */

#endif
