/* Jansson's values to and from text, in place of json_loads and json_dumps.
 *
 * Those ignore some failed allocations: the lexer drops a byte of its token, and then misreads it,
 * overruns it or aborts; the writer drops a part of a key. An allocator that cannot fail would be
 * set for the whole process, whose program may use Jansson too. */
#ifndef SINGA_IO_JSON_TEXT_H
#define SINGA_IO_JSON_TEXT_H

#include <jansson.h>
#include <singa/core.h>

enum {
    MAX_JSON_DEPTH = 256,      /* a net takes two levels for each of its own */
    MAX_JSON_VALUES = 1 << 23, /* a safetensors header takes about eight for each tensor */
    MAX_JSON_NUMBER_BYTES = 400,
    MAX_JSON_BYTES = 8 << 20 /* for parse_json; a description takes about 100 for each layer */
};

struct json_flaw {
    bool is_out_of_memory;
    size_t position; /* the bytes before it */
    int line;        /* from 1 */
    int column;      /* from 1, in characters */
    char text[96];
};

/* An object or an array, in which no key repeats and no string holds a zero; or NULL, with the
 * reason in `flaw`. Only lack of memory becomes the scope's error, so that the caller can word the
 * others. `scope` and `flaw` may be NULL. */
json_t *read_json(singa_scope *scope, const char *text, size_t length, struct json_flaw *flaw);
/* The same for a C string. NULL is taken for an empty one. */
json_t *read_json_string(singa_scope *scope, const char *text, struct json_flaw *flaw);

/* Whether read_json would take the text's depth and its count of values. It allocates nothing. */
bool json_is_within_limits(const char *text, size_t length, struct json_flaw *flaw);

/* As read_json, after any byte-order mark, but every flaw becomes the scope's error. */
json_t *parse_json(singa_scope *scope, const char *text);
/* A file's text for parse_json. The caller frees it, after an error too. */
char *read_json_file(singa_scope *scope, const char *path);

/* Jansson's functions fail alike for text that is not UTF-8 and for lack of memory. */
bool is_utf8(const char *text);

/* As json_copy, which leaves out a key that it has no memory for. NULL if memory runs out. */
json_t *copy_json_object(json_t *object);

/* As json_unpack, but a mismatch or lack of memory becomes the scope's error. */
bool unpack_json(singa_scope *scope, json_t *value, const char *format, ...);

/* As json_dumps, but always for free(). NULL if `value` is, or if memory runs out. */
char *write_json(const json_t *value, size_t flags);

#endif
