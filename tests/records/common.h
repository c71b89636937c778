/* What the parts of the records test share. Bytes are built from the documented layouts. */
#ifndef SINGA_TESTS_RECORDS_COMMON_H
#define SINGA_TESTS_RECORDS_COMMON_H

#include "../io/files.h"
#include "../support/tap.h"

#include <singa/data.h>
#include <singa/io.h>
#include <singa/records.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern singa_scope *scope;
/* The latest warning. */
extern char warning[512];

blob text_blob(const char *text);
/* One record of a record file. `key` may be NULL. */
blob stored_record(const char *key, blob value);
/* A field of a message that has a length. */
blob message_field(int number, blob content);
blob with_byte(blob file, size_t offset, uint8_t byte);

void put_text(singa_writer *writer, const char *key, const char *value);
bool record_is(const singa_record *record, const char *key, blob value);
/* The values that are left, with a comma after each. It closes the reader. */
const char *values_of(singa_reader *reader);
bool tensor_is(singa_tensor *tensor, singa_dtype dtype, singa_shape shape, blob values);
int count_entries(const char *folder);

/* These skip the running test if the build lacks the library. */
bool has_lmdb(void);
bool has_protobuf(void);

void run_file_tests(void);
void run_stream_tests(void);
void run_lmdb_tests(void);
void run_archive_tests(void);
void run_libsvm_tests(void);
void run_dataset_tests(void);

#endif
