/* Sliding windows, for convolution and pooling. */
#ifndef CORE_WINDOW_H
#define CORE_WINDOW_H

#include "ops/op.h"

/* Whether every size is in range, so that arithmetic on them cannot overflow. */
bool window_is_valid(const singa_window *window);

/* From the options of a public function. A sum that overflows leaves the window invalid. */
void window_set_padding(singa_window *window, int side, int64_t both, int64_t extra);

/* The cells that a dilated kernel spans on one side: 0 for the height, 1 for the width. */
int64_t window_extent(const singa_window *window, int side);

/* Checks the window, and gives the shapes [N, C, H, W] and [N, C, OH, OW]. */
bool expect_window(const struct call *call, const singa_window *window, bool ceil_mode,
                   int64_t batch, int64_t channels, singa_shape *image, singa_shape *result);

/* image [N, C, H, W] -> patches [N, OH, OW, KH, KW, C], for a result [_, _, OH, OW].
 * Cells outside the image hold `padding`. */
singa_tensor *window_unfold(singa_scope *scope, const singa_window *window, singa_tensor *image,
                            singa_shape result, double padding);

/* The transpose: adds each patch to its place in an image. */
singa_tensor *window_fold(singa_scope *scope, const singa_window *window, singa_tensor *patches);

#endif
