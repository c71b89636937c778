/* The windows that convolutions and pools slide over x [N, C, ...], one side at a time. */
#ifndef SINGA_MODEL_ONNX_OPS_WINDOW_H
#define SINGA_MODEL_ONNX_OPS_WINDOW_H

#include "onnx/ops/network.h"

enum { MOST_SIDES = 3, FIRST_SIDE_AXIS = 2 };
/* The core's limit on a window's numbers. Products of two of them cannot overflow. */
#define LONGEST_SIDE INT32_MAX
#define WINDOW_LIMITS "more than 3 spatial axes"

#define AUTO_PADS "NOTSET|VALID|SAME_UPPER|SAME_LOWER"
enum auto_pad { PAD_AS_GIVEN, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER };

/* clang-format off */
#define STRIDE_AND_PAD_RULES                                                                       \
    {.name = "pads", .kind = ONNX_INTEGERS}, {.name = "strides", .kind = ONNX_INTEGERS}
#define WINDOW_RULES                                                                               \
    STRIDE_AND_PAD_RULES, {.name = "auto_pad", .kind = ONNX_TEXT, .choices = AUTO_PADS}
/* clang-format on */

struct side {
    int64_t size; /* of the image, before padding */
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    int64_t after;
    bool rounds_up; /* the last window may reach past the padding */
};

/* A side of one cell, which lends a sequence the shape of an image. */
extern const struct side unit_side;

struct window {
    int rank;
    struct side sides[MOST_SIDES];
    enum auto_pad auto_pad;
};

/* At import: the lengths and ranges of the attributes that describe a window. */
void check_window(struct onnx_problems *problems, const struct onnx_node *node);

/* The node's window over an image of that shape, with `auto_pad` applied. `weight` gives the
 * kernel, unless it is NULL. Returns false after an error. */
bool read_window(singa_scope *scope, const struct onnx_node *node, singa_shape image,
                 const singa_shape *weight, struct window *window);

/* The cells that one window spans, and the number of windows. */
int64_t side_extent(const struct side *side);
int64_t side_count(const struct side *side);
/* Shares out padding, of which an odd cell comes last only for SAME_UPPER. */
void split_padding(struct side *side, int64_t total, enum auto_pad auto_pad);

/* int64 [kernel * count]: the cell of the padded side under each tap of each window. */
singa_tensor *tap_places(singa_scope *scope, const struct side *side);
/* [outer, size, inner] -> [outer, kernel, count, inner], where x is its axes before `axis`, that
 * axis, and those after it. */
singa_tensor *unfold_side(singa_scope *scope, singa_tensor *x, int axis, const struct side *side,
                          double padding);
/* The other way, adding up where windows overlap. */
singa_tensor *fold_side(singa_scope *scope, singa_tensor *patches, const struct side *side);

#endif
