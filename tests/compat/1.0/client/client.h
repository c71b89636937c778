/* A program written for version 1.0. It uses every struct of options, and needs no other file of
 * the tests. Each part may write files in the working folder. */
#ifndef CLIENT_H
#define CLIENT_H

#include <singa/extend.h>
#include <singa/singa.h>

#include <stdlib.h>
#include <string.h>

extern singa_scope *scope;

/* These end the program unless the scope is free of errors and the expectation holds. */
#define EXPECT(condition) expect(__FILE__, __LINE__, (condition), #condition)
#define EXPECT_NEAR(value, wanted) expect_near(__FILE__, __LINE__, (value), (wanted))
#define EXPECT_VALUES(tensor, ...)                                                                 \
    expect_values(__FILE__, __LINE__, (tensor), (const double[]){__VA_ARGS__},                     \
                  sizeof((const double[]){__VA_ARGS__}) / sizeof(double))
void expect(const char *file, int line, bool held, const char *text);
void expect_near(const char *file, int line, double value, double wanted);
void expect_values(const char *file, int line, singa_tensor *tensor, const double *wanted,
                   size_t count);

#define FLOATS(shape, ...)                                                                         \
    singa_tensor_from(scope, SINGA_FLOAT32, shape, (const float[]){__VA_ARGS__})
#define INTEGERS(shape, ...)                                                                       \
    singa_tensor_from(scope, SINGA_INT64, shape, (const int64_t[]){__VA_ARGS__})

/* 1, 2, 3 and so on, in row-major order. */
singa_tensor *counting(singa_shape shape);
void write_text(const char *path, const char *text);

void use_tensors(void);
void use_layers(void);
void use_a_loop(void);
void use_a_trainer(void);
void use_files(void);
void use_images(void);
void use_onnx(void);
void use_pool(void);

#endif
