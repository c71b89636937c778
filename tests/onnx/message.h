/* ONNX models built byte by byte, with no help from the library or from protobuf-c. */
#ifndef SINGA_TESTS_ONNX_MESSAGE_H
#define SINGA_TESTS_ONNX_MESSAGE_H

#include "../io/files.h"
#include "../model/fixture.h"

enum element { FLOAT = 1, UINT8 = 2, INT8 = 3, INT64 = 7, STRING = 8, BOOL = 9, FLOAT16 = 10 };

/* ---- Fields. A message is its fields, joined ---- */

blob join(const blob *parts, size_t count);
#define JOIN(...) join((blob[]){__VA_ARGS__}, sizeof((blob[]){__VA_ARGS__}) / sizeof(blob))
#define NOTHING ((blob){0})
blob number_field(int field, int64_t value);
blob bytes_field(int field, blob content);
blob text_field(int field, const char *text);

/* A tensor's name, type and sizes, to be joined with its data. */
blob tensor_head(const char *name, enum element type, singa_shape shape);

/* ---- Fields of a node ---- */

blob integer_attribute(const char *name, int64_t value);
blob integers_attribute(const char *name, singa_shape values);
blob real_attribute(const char *name, float value);
blob text_attribute(const char *name, const char *text);
blob graph_attribute(const char *name, blob graph);
blob reference_attribute(const char *name, const char *function_attribute);

/* ---- Fields of a graph ---- */

/* `line` is "OUTPUT... = OP INPUT...", where "-" is an absent value and OP may be "DOMAIN:NAME". */
blob node_message(const char *line, blob attributes);
blob node_with(const char *line, blob attributes);
blob node(const char *line);
/* A size of -1 is dynamic. */
blob input(const char *name, enum element type, singa_shape shape);
blob output(const char *name);
blob output_of(const char *name, enum element type, singa_shape shape);
blob initializer(const char *name, enum element type, singa_shape shape, blob raw_data);
/* Of float32, uniform in [-1, 1]. */
blob weights(const char *name, singa_shape shape);
/* A vector of int64. */
blob integers(const char *name, singa_shape values);

/* ---- Models ---- */

enum { OPSET = 17 };
blob model_in_opset(int opset, blob graph);
#define MODEL(...) model_in_opset(OPSET, JOIN(__VA_ARGS__))
/* A field of a model: the function "local:NAME", from "a" to "b". */
blob function(const char *name, blob fields);

singa_module *load(blob model);
/* Checks that loading fails so. */
#define CHECK_REFUSED(model, status, part) (CHECK(!load(model)), CHECK_FAILS(scope, status, part))
#define FLOATS(shape, ...) singa_tensor_from(scope, SINGA_FLOAT32, shape, (float[]){__VA_ARGS__})
#define VALUES(...) (&(struct values){COUNT_OF(((double[]){__VA_ARGS__})), {__VA_ARGS__}})

/* A classifier of the fixture's images, with the shape arithmetic that exporters leave. */
blob classifier(void);

void test_damage(void);
void test_rewriting(void);
void test_running(void);
void test_tensor_ops(void);
void test_tuning(void);

#endif
