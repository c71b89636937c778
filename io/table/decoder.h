/* A text file, gzipped or not, as UTF-8. */
#ifndef SINGA_IO_TABLE_DECODER_H
#define SINGA_IO_TABLE_DECODER_H

#include "array.h"

/* A fuzzer's inputs are small, and should still cross from one chunk of text to the next. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { CHUNK_UNIT = 1 };
#else
enum { CHUNK_UNIT = 1024 };
#endif

/* A chunk stays in the cache, and none of its bytes becomes more than three. */
enum { ENCODED_CHUNK_BYTES = 64 * CHUNK_UNIT, DECODED_CHUNK_BYTES = 3 * ENCODED_CHUNK_BYTES };

typedef struct text_decoder text_decoder;

/* Returns NULL after an error. Closing takes NULL. */
text_decoder *decoder_open(singa_scope *scope, const char *path);
void decoder_close(text_decoder *decoder);

/* Writes up to DECODED_CHUNK_BYTES, and none only at the end or after an error. The text before an
 * undecodable byte is delivered first, so that the caller knows where the error lies. */
size_t decoder_read(singa_scope *scope, text_decoder *decoder, char *to);

/* Of what has been read so far. */
const char *decoder_encoding(const text_decoder *decoder);

#endif
