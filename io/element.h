/* The types that files store, what each format calls them, and the dtypes that hold them. */
#ifndef SINGA_IO_ELEMENT_H
#define SINGA_IO_ELEMENT_H

#include "array.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the readers and writers assume a little-endian host"
#endif

typedef enum notation { IN_NUMPY, IN_SAFETENSORS, IN_IDX, NOTATION_COUNT } notation;

typedef struct element_type {
    const char *name;
    const char *codes[NOTATION_COUNT]; /* NULL where a format lacks the type */
    size_t size;
    singa_dtype dtype;
    bool is_signed;
} element_type;

/* NULL if no dtype holds the type with this code. */
const element_type *element_by_code(notation format, const char *code);
const element_type *element_of_dtype(singa_dtype dtype);

/* A readable name for a code that element_by_code does not know, or else the code. */
const char *element_refused_name(const char *code);

/* The array's memory starts with elements as they were stored: turns them into its dtype. */
void element_decode(singa_scope *scope, const element_type *type, bool big_endian,
                    host_array *array);

/* An unsigned integer of up to eight bytes. */
uint64_t read_little_endian(const uint8_t *bytes, size_t size);
uint64_t read_big_endian(const uint8_t *bytes, size_t size);

#endif
