/* The text of transforms, and what it tells of their results. */
#include "transform.h"

#include "table/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

static const char spaces[] = " \t\r\n";

/* What a step takes after its colon, in this order. Only a size and moments cannot be left out. */
enum { TAKES_SIZE = 1, TAKES_FRACTION = 2, TAKES_FILTER = 4, TAKES_MOMENTS = 8 };

typedef struct step_grammar {
    const char *name;
    const char *british;
    int takes;
    double fraction; /* its default, which is torchvision's */
    const char *examples;
} step_grammar;

static const step_grammar grammars[] = {
    [RESIZE] = {"resize", NULL, TAKES_SIZE | TAKES_FILTER, 0,
                "resize:256 or resize:240x320,bicubic"},
    [CENTER_CROP] = {"center-crop", "centre-crop", TAKES_SIZE, 0,
                     "center-crop:224 or center-crop:240x320"},
    [RANDOM_CROP] = {"random-crop", NULL, TAKES_SIZE, 0, "random-crop:224 or random-crop:240x320"},
    [RANDOM_RESIZED_CROP] = {"random-resized-crop", NULL,
                             TAKES_SIZE | TAKES_FRACTION | TAKES_FILTER, 0.08,
                             "random-resized-crop:224 or random-resized-crop:224,0.35,bicubic"},
    [PAD] = {"pad", NULL, TAKES_SIZE, 0, "pad:4 or pad:2x4"},
    [MIRROR] = {"mirror", NULL, TAKES_FRACTION, 0.5, "mirror or mirror:0.25"},
    [NORMALIZE] = {"normalize", "normalise", TAKES_MOMENTS, 0,
                   "normalize:0.5/0.25 or, for 3 channels, normalize:0.5,0.4,0.4/0.2,0.2,0.3"},
    [ERASE] = {"erase", NULL, TAKES_FRACTION, 0.5, "erase or erase:0.25"},
};

/* ---- Each of these moves the cursor past what it accepts ---- */

static bool accept(const char **cursor, const char *word)
{
    bool is_there = word && strncmp(*cursor, word, strlen(word)) == 0;
    if (is_there)
        *cursor += strlen(word);
    return is_there;
}

static bool accept_number(const char **cursor, double *number)
{
    const char *end = scan_number(*cursor, *cursor + strcspn(*cursor, spaces), '.', number);
    if (end)
        *cursor = end;
    return end && fabs(*number) <= FLT_MAX;
}

static bool accept_side(const char **cursor, int64_t least, int64_t *side)
{
    double number;
    if (!accept_number(cursor, &number) || number < (double)least || number > MAX_STEP_SIDE)
        return false;
    *side = (int64_t)number;
    return (double)*side == number;
}

static bool accept_size(const char **cursor, transform_step *step)
{
    int64_t least = step->kind == PAD ? 0 : 1;
    if (!accept_side(cursor, least, &step->size.height))
        return false;
    if (accept(cursor, "x"))
        return accept_side(cursor, least, &step->size.width);
    step->size.width = step->size.height;
    step->keeps_aspect = step->kind == RESIZE;
    return true;
}

/* One for all channels, or one for each. */
static bool accept_values(const char **cursor, int64_t channels, float *values)
{
    int64_t count = 0;
    do {
        double number;
        if (count == channels || !accept_number(cursor, &number))
            return false;
        values[count++] = (float)number;
    } while (accept(cursor, ","));
    for (int64_t channel = count; channel < channels; channel++)
        values[channel] = values[0];
    return count == 1 || count == channels;
}

static bool accept_moments(const char **cursor, transform *steps)
{
    bool is_valid = accept_values(cursor, steps->channels, steps->means) && accept(cursor, "/") &&
                    accept_values(cursor, steps->channels, steps->deviations);
    for (int64_t channel = 0; channel < steps->channels; channel++)
        is_valid = is_valid && steps->deviations[channel] > 0;
    return is_valid;
}

static bool accept_arguments(const char **cursor, transform_step *step, transform *steps)
{
    int takes = grammars[step->kind].takes;
    if (!accept(cursor, ":"))
        return takes == TAKES_FRACTION;
    if (takes == TAKES_MOMENTS)
        return accept_moments(cursor, steps);
    if (takes == TAKES_FRACTION)
        return accept_number(cursor, &step->fraction);
    if (!accept_size(cursor, step))
        return false;
    const char *ahead = *cursor;
    if (takes & TAKES_FRACTION && accept(&ahead, ",") && accept_number(&ahead, &step->fraction))
        *cursor = ahead;
    if (takes & TAKES_FILTER && !accept(cursor, ",bilinear") && accept(cursor, ",bicubic"))
        step->filter = BICUBIC;
    return true;
}

static bool accept_name(const char **cursor, transform_step *step)
{
    const char *end = *cursor + strcspn(*cursor, ": \t\r\n");
    for (size_t kind = 0; kind < COUNT_OF(grammars); kind++) {
        const char *ahead = *cursor;
        if ((accept(&ahead, grammars[kind].name) || accept(&ahead, grammars[kind].british)) &&
            ahead == end) {
            *step = (transform_step){.kind = kind, .fraction = grammars[kind].fraction};
            *cursor = end;
            return true;
        }
    }
    return false;
}

/* ---- Transforms ---- */

static void add_step(singa_scope *scope, transform *steps, const char *text, size_t length)
{
    const char *cursor = text;
    transform_step step;
    if (!accept_name(&cursor, &step))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "there is none of that name; the steps are resize, center-crop, random-crop, "
                   "random-resized-crop, pad, mirror, normalize and erase");
    else if (!accept_arguments(&cursor, &step, steps) || cursor != text + length ||
             step.fraction < 0 || step.fraction > 1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "write it as %s%s", grammars[step.kind].examples,
                   grammars[step.kind].takes & TAKES_SIZE ? ", with sides up to 16384" : "");
    else if (steps->count == MAX_STEPS)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it is past the limit of %d steps", MAX_STEPS);
    else if (step.kind < NORMALIZE && steps->count > 0 &&
             steps->steps[steps->count - 1].kind >= NORMALIZE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it must come before normalize and erase");
    else if (step.kind == NORMALIZE && steps->dtype == SINGA_FLOAT32)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the image is normalised already");
    else
        steps->steps[steps->count++] = step;
}

transform transform_parse(singa_scope *scope, const char *text, int64_t channels)
{
    enum { MAX_QUOTED = 80 };
    transform steps = {.channels = channels, .dtype = SINGA_UINT8};
    if (channels != 1 && channels != COLOURS)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "an image has 1 or 3 channels, not %" PRId64,
                   channels);
    if (!given(scope, text, "the transform"))
        return steps;
    for (const char *at = text + strspn(text, spaces); *at; at += strspn(at, spaces)) {
        size_t length = strcspn(at, spaces);
        add_step(scope, &steps, at, length);
        if (failed(scope)) {
            singa_fail_context(scope, "the step \"%.*s\"", (int)MIN(length, MAX_QUOTED), at);
            break;
        }
        at += length;
        step_kind kind = steps.steps[steps.count - 1].kind;
        if (kind < NORMALIZE)
            steps.geometry_length = at - text;
        if (kind == NORMALIZE)
            steps.dtype = SINGA_FLOAT32;
    }
    return steps;
}

extent step_result(const transform_step *step, extent input)
{
    extent size = step->size;
    if (step->kind < PAD && !step->keeps_aspect)
        return size;
    if (step->kind > PAD || input.height == 0)
        return input;
    if (step->kind == PAD)
        return (extent){input.height + 2 * size.height, input.width + 2 * size.width};
    /* The bound keeps a long thin image from overflowing; no picture can be that long. */
    int64_t shorter = MIN(input.height, input.width);
    return (extent){MIN(size.height * input.height / shorter, INT32_MAX),
                    MIN(size.width * input.width / shorter, INT32_MAX)};
}

extent transform_result(const transform *steps, extent input)
{
    for (int index = 0; index < steps->count; index++)
        input = step_result(&steps->steps[index], input);
    return input;
}
