/* The few types that programs and plugins have in common. */
#ifndef SINGA_TYPES_H
#define SINGA_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SINGA_BEGIN_DECLARATIONS extern "C" {
#define SINGA_END_DECLARATIONS }
#else
#define SINGA_BEGIN_DECLARATIONS
#define SINGA_END_DECLARATIONS
#endif

#define SINGA_API __attribute__((visibility("default")))
#define SINGA_PRINTF(position) __attribute__((format(printf, (position), (position) + 1)))

/* The most axes that a tensor can have. */
#define SINGA_MAX_RANK 12

typedef enum singa_status {
    SINGA_OK = 0,
    SINGA_ERROR_ARGUMENT = 1,    /* a bad shape, dtype, index or option */
    SINGA_ERROR_MEMORY = 2,      /* host or device memory ran out */
    SINGA_ERROR_UNSUPPORTED = 3, /* valid, but nothing here implements it */
    SINGA_ERROR_BACKEND = 4,     /* a plugin is missing, unusable or has failed */
    SINGA_ERROR_IO = 5,          /* the system refused a read or a write */
    SINGA_ERROR_FORMAT = 6,      /* a file is truncated, corrupt or of another kind */
    SINGA_ERROR_STATE = 7,       /* not allowed now, such as a host read while recording */
    SINGA_ERROR_NUMERIC = 8      /* training met a NaN or an infinity */
} singa_status;

typedef enum singa_dtype {
    SINGA_FLOAT32 = 0,
    SINGA_FLOAT64 = 1,
    SINGA_FLOAT16 = 2,
    SINGA_BFLOAT16 = 3,
    SINGA_INT32 = 4,
    SINGA_INT64 = 5,
    SINGA_UINT8 = 6,
    SINGA_BOOL = 7 /* one byte, 0 or 1 */
} singa_dtype;

/* The cells of a recurrent layer, with PyTorch's formulas and order of gates. */
typedef enum singa_cell {
    SINGA_CELL_TANH = 0,
    SINGA_CELL_RELU = 1,
    SINGA_CELL_LSTM = 2, /* input, forget, cell, output */
    SINGA_CELL_GRU = 3   /* reset, update, new */
} singa_cell;

typedef enum singa_log_level {
    SINGA_LOG_WARNING = 1,
    SINGA_LOG_INFO = 2,
    SINGA_LOG_DEBUG = 3
} singa_log_level;

/* Bytes in one element, or 0 for a dtype that this header does not know. */
static inline size_t singa_dtype_size(singa_dtype dtype)
{
    switch (dtype) {
    case SINGA_FLOAT64:
    case SINGA_INT64:
        return 8;
    case SINGA_FLOAT32:
    case SINGA_INT32:
        return 4;
    case SINGA_FLOAT16:
    case SINGA_BFLOAT16:
        return 2;
    case SINGA_UINT8:
    case SINGA_BOOL:
        return 1;
    }
    return 0;
}

static inline bool singa_dtype_is_float(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT32 || dtype == SINGA_FLOAT64 || dtype == SINGA_FLOAT16 ||
           dtype == SINGA_BFLOAT16;
}

static inline int singa_cell_gates(singa_cell cell)
{
    if (cell == SINGA_CELL_LSTM)
        return 4;
    return cell == SINGA_CELL_GRU ? 3 : 1;
}

/* The type in which values of `dtype` are computed: float32, float64 or int64. */
static inline singa_dtype singa_dtype_arithmetic(singa_dtype dtype)
{
    if (!singa_dtype_is_float(dtype))
        return SINGA_INT64;
    return dtype == SINGA_FLOAT64 ? SINGA_FLOAT64 : SINGA_FLOAT32;
}

#endif
