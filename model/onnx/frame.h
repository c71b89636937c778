/* The values of one run, for the interpreter and for the ops that hand values on whole. */
#ifndef SINGA_MODEL_ONNX_FRAME_H
#define SINGA_MODEL_ONNX_FRAME_H

#include "onnx/op.h"

/* A tensor, on the device or the host or both; or a sequence. It owns what it points to. */
struct onnx_datum {
    singa_tensor *tensor;
    singa_tensor *host;
    singa_tensor **items; /* not NULL for any sequence */
    size_t item_count;
};

struct onnx_frame {
    singa_scope *device;
    singa_scope *host;
    singa_mode mode;
    struct onnx_datum *data; /* by the values' numbers */
};

struct onnx_datum *onnx_datum_of(struct onnx_frame *frame, const struct onnx_value *value);
void onnx_datum_clear(struct onnx_datum *datum);
/* The target lets go of what it had. It may be the source. */
void onnx_datum_copy(struct onnx_frame *frame, struct onnx_datum *target,
                     const struct onnx_datum *source);
/* Borrowed, on one of the frame's two scopes. A sequence is an error. */
singa_tensor *onnx_datum_tensor(struct onnx_frame *frame, struct onnx_datum *datum,
                                singa_scope *scope);
/* From the host if it can, and for the length of the call. `dtype` is int64 or float64. */
const void *onnx_datum_read(struct onnx_call *call, struct onnx_datum *datum, singa_dtype dtype,
                            size_t *count);
/* Makes it a tensor that only the host has. */
void onnx_datum_from(struct onnx_frame *frame, struct onnx_datum *datum, singa_dtype dtype,
                     singa_shape shape, const void *values);

/* Hands any error of the host's scope to the device's, and returns whether there is none. */
bool onnx_frame_is_sound(struct onnx_frame *frame);
void onnx_free_scratch(struct onnx_call *call);
/* Runs the nodes of a graph whose inputs are set. */
void onnx_run_graph(struct onnx_frame *frame, const struct onnx_graph *graph);

#endif
