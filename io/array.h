/* Host memory, and row-major arrays in it. */
#ifndef SINGA_IO_ARRAY_H
#define SINGA_IO_ARRAY_H

#include <singa/extend.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct host_array {
    singa_dtype dtype;
    singa_shape shape;
    void *data; /* owned */
} host_array;

static inline bool failed(const singa_scope *scope)
{
    return singa_scope_status(scope) != SINGA_OK;
}

/* Whether the scope is free of errors and `argument` is not NULL; `what` names it in the error. */
bool given(singa_scope *scope, const void *argument, const char *what);

/* These return NULL if the scope has an error, or gets one because memory ran out. */
void *allocate_zeroed(singa_scope *scope, size_t count, size_t size);
char *format_text(singa_scope *scope, const char *format, ...) SINGA_PRINTF(2);

/* Memory that grows and is used again. It starts as zeros, and `data` is for free(). */
typedef struct byte_buffer {
    uint8_t *data;
    size_t capacity;
} byte_buffer;
/* Makes room for `bytes`, keeping what is there. Returns the data, or NULL after an error. */
void *buffer_reserve(singa_scope *scope, byte_buffer *buffer, size_t bytes);

/* The product of the sizes, which must be known not to overflow. */
int64_t shape_count(singa_shape shape);
singa_shape shape_without_first(singa_shape shape);

/* These return an array without data after an error. */
host_array array_create(singa_scope *scope, singa_dtype dtype, singa_shape shape);
host_array array_from_tensor(singa_scope *scope, singa_tensor *tensor);

size_t array_bytes(const host_array *array);
double array_value(const host_array *array, int64_t index);

/* Converts to float32, or to int64 from a dtype that is not a float. */
void array_convert(singa_scope *scope, host_array *array, singa_dtype dtype);

/* From a dtype that is not a float. A value that does not fit is an error. */
void array_to_int32(singa_scope *scope, host_array *array);

/* A row-major copy of data that lies by these strides, which count elements. */
host_array array_gather(singa_scope *scope, const host_array *array, const int64_t *strides);
/* Reorders data that was stored column by column. */
void array_from_column_major(singa_scope *scope, host_array *array);

#endif
