/* LIBSVM text in host memory. */
#ifndef SINGA_IO_LIBSVM_H
#define SINGA_IO_LIBSVM_H

#include "rows.h"

#include <singa/records.h>

typedef struct __attribute__((packed)) libsvm_entry {
    int64_t index; /* as written, since the base is known only at the end */
    float value;
} libsvm_entry;

/* Compressed rows. */
typedef struct libsvm_table {
    int64_t rows;
    int64_t columns; /* that the indices need */
    int base;
    bool has_queries;
    byte_buffer offsets; /* int64 [rows + 1] */
    row_store entries;
    byte_buffer labels;  /* float64 [rows] */
    byte_buffer queries; /* int64 [rows] */
} libsvm_table;

/* `base` is as in singa_libsvm_options. The table is to be freed after an error too. */
libsvm_table libsvm_parse(singa_scope *scope, singa_reader *lines, int base, uint64_t memory_limit);
void libsvm_free(libsvm_table *table);

/* Whether the first sample with a feature looks like LIBSVM's, in the start of a file. */
bool libsvm_begins(const char *text, size_t bytes);

#endif
