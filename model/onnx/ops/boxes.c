/* NonMaxSuppression. The size of its result depends on the data, so the host does the choosing. */
#include "onnx/ops/network.h"

enum { BOXES, SCORES, MOST_PER_CLASS, OVERLAP_THRESHOLD, SCORE_THRESHOLD };
enum { BOX_NUMBERS = 4, CHOICE_NUMBERS = 3 };

/* In float32, as the threshold is, so that an overlap that equals it is seen to. */
struct box {
    float low[2];
    float high[2];
};

static struct box read_box(const double *numbers, bool is_centred)
{
    struct box box;
    for (int side = 0; side < 2; side++) {
        float first = (float)numbers[side];
        float second = (float)numbers[2 + side];
        box.low[side] = is_centred ? first - second / 2 : fminf(first, second);
        box.high[side] = is_centred ? first + second / 2 : fmaxf(first, second);
    }
    return box;
}

static float shared_area(const struct box *a, const struct box *b)
{
    float area = 1;
    for (int side = 0; side < 2; side++)
        area *= fmaxf(fminf(a->high[side], b->high[side]) - fmaxf(a->low[side], b->low[side]), 0);
    return area;
}

static bool overlaps_any(const struct box *box, const struct box *others, int64_t count,
                         double threshold)
{
    for (const struct box *other = others; other < others + count; other++) {
        float shared = shared_area(box, other);
        if (shared > 0 &&
            shared / (shared_area(box, box) + shared_area(other, other) - shared) > threshold)
            return true;
    }
    return false;
}

/* Boxes [B, N, 4] and scores [B, C, N] -> (batch, class, box) for each box that is kept. */
static singa_tensor *run_suppression(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *scores = float_input(call, SCORES);
    int64_t classes = singa_tensor_size(scores, 1);
    int64_t count = singa_tensor_size(scores, 2);
    size_t total = (size_t)singa_tensor_count(scores);
    require_rank(scope, scores, "scores", 3, 3);
    require_shape(scope, float_input(call, BOXES), "boxes",
                  SINGA_SHAPE(singa_tensor_size(scores, 0), count, BOX_NUMBERS));
    const double *numbers = onnx_input_reals(call, BOXES).values;
    const double *values = onnx_input_reals(call, SCORES).values;
    int64_t most = onnx_input_integer(call, MOST_PER_CLASS, 0);
    double overlap = onnx_input_real(call, OVERLAP_THRESHOLD, 0);
    double least = onnx_input_real(call, SCORE_THRESHOLD, NAN);
    bool is_centred = onnx_integer(call->node, "center_point_box", 0);

    int64_t *order = onnx_scratch(call, total, sizeof *order);
    int64_t *choices = onnx_scratch(call, total, CHOICE_NUMBERS * sizeof *choices);
    struct box *kept = onnx_scratch(call, total ? (size_t)count : 0, sizeof *kept);
    singa_tensor *positions = NULL;
    singa_sort(scope, scores, 2, true, &positions);
    if (singa_read(scope, positions, order, total * sizeof *order) != SINGA_OK)
        return NULL;

    int64_t chosen = 0;
    for (int64_t row = 0; row * count < (int64_t)total; row++) {
        int64_t kept_count = 0;
        for (int64_t rank = 0; rank < count && kept_count < most; rank++) {
            int64_t index = order[row * count + rank];
            if (values[row * count + index] <= least)
                break;
            struct box box =
                read_box(numbers + (row / classes * count + index) * BOX_NUMBERS, is_centred);
            if (overlaps_any(&box, kept, kept_count, overlap))
                continue;
            kept[kept_count++] = box;
            int64_t *choice = choices + CHOICE_NUMBERS * chosen++;
            choice[0] = row / classes;
            choice[1] = row % classes;
            choice[2] = index;
        }
    }
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(chosen, CHOICE_NUMBERS), choices);
}

const struct onnx_op onnx_box_ops[] = {
    {.name = "NonMaxSuppression",
     .run = run_suppression,
     .inputs = "xxXXX",
     .since = 10,
     .rules = ONNX_RULES({.name = "center_point_box", .kind = ONNX_INTEGER, .choices = "0|1"})},
    {0},
};
