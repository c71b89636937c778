/* What the targets for libsinga-io share. Each reader takes all of its input, checks what it gets,
 * and returns whether it was accepted. */
#ifndef SINGA_TESTS_FUZZ_READERS_H
#define SINGA_TESTS_FUZZ_READERS_H

#include "../fuzz.h"
#include "config.h"

#include <singa/data.h>
#include <singa/records.h>

/* A seed's first byte, which tells its target how to take the rest. */
blob led_by(int byte, blob rest);
/* Two parts for fuzz_take_part. */
blob joined(blob first, blob second);
blob text_blob(const char *text);

bool read_archive(singa_scope *scope, blob file);

/* Four bits of a byte choose the options that all kinds of data set have. */
singa_dataset_options dataset_options(uint8_t bits);
bool read_dataset(singa_scope *scope, const char *path, singa_dataset_options options);

/* Closes the reader. Returns the count of records, or -1 if they were refused. */
int64_t read_records(singa_scope *scope, singa_reader *reader, bool is_stream);

/* Whether it may hold an image that is within the limits, but would take too long to decode. */
bool has_large_image(blob input);

#endif
