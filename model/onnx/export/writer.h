/* Puts an ONNX graph together. A value is known by its name. After an error, every function does
 * nothing and returns "", so calls nest. */
#ifndef SINGA_MODEL_ONNX_EXPORT_WRITER_H
#define SINGA_MODEL_ONNX_EXPORT_WRITER_H

#include "onnx/model.h"

struct writer {
    singa_scope *scope;
    struct onnx_problems problems;
    struct writer_block *blocks;
    struct writer_item *last; /* of the nodes and the initializers */
    size_t item_count;
    json_t *known; /* names, under keys that say what they hold */
};

/* Zeroed memory that lasts as long as the writer, or NULL after an error. */
void *writer_allocate(struct writer *writer, size_t count, size_t size);
char *writer_format(struct writer *writer, const char *format, ...) SINGA_PRINTF(2);
void writer_free(struct writer *writer);

/* So that a value is made once. `recall` gives NULL for a new key, and `remember` the name. */
const char *writer_recall(const struct writer *writer, const char *key);
const char *writer_remember(struct writer *writer, const char *key, const char *name);

/* ---- Nodes ---- */

/* `inputs` end with NULL, and "" is an absent one. Returns the node's first output. */
const char *write_node(struct writer *writer, const char *type, const char *const *inputs);
#define NODE(type, ...) write_node(writer, (type), (const char *const[]){__VA_ARGS__, NULL})

/* These add to the latest node. */
const char *add_output(struct writer *writer);
void add_integer(struct writer *writer, const char *name, int64_t value);
void add_integers(struct writer *writer, const char *name, const int64_t *values, size_t count);
void add_real(struct writer *writer, const char *name, double value);
void add_text(struct writer *writer, const char *name, const char *text);
void add_texts(struct writer *writer, const char *name, const char *only_text);

const char *write_cast(struct writer *writer, const char *x, singa_dtype from, singa_dtype to);

/* ---- Constants. They are nodes, so that no importer takes them for weights ---- */

const char *write_data(struct writer *writer, singa_dtype dtype, singa_shape shape,
                       const void *data);
const char *write_number(struct writer *writer, singa_dtype dtype, double number);
const char *write_integers(struct writer *writer, const int64_t *values, size_t count);
#define INTEGERS(...)                                                                              \
    write_integers(writer, (const int64_t[]){__VA_ARGS__}, SINGA_COUNT(__VA_ARGS__))
/* `shape` is the name of a vector of sizes. */
const char *write_filled(struct writer *writer, singa_dtype dtype, const char *shape,
                         double number);
/* An initializer, or a constant if it has no name. The tensor is not read before the end. */
const char *write_tensor(struct writer *writer, const char *name, singa_tensor *tensor);

/* ---- The end ---- */

/* Gives the graph the nodes and initializers that the result needs, and names that `output`. */
void writer_finish(struct writer *writer, Onnx__Graph *graph, const char *result,
                   const char *output);

#endif
