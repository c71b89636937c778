/* Judges what a call did to an operand's memory. */
#include "trial.h"

#include <inttypes.h>
#include <string.h>

static void report_mismatch(conform_trial *trial, const operand *output, int64_t position,
                            number actual)
{
    singa_shape index = index_of(output->form.shape, position);
    number expected = output->expected[position];
    if (singa_dtype_is_float(output->form.dtype))
        conclude(trial, CONFORM_FAILED, "%s%s is %.17g, not within %.3g of %.17g",
                 output->form.name, singa_format_shape(index).text, actual.real, expected.error,
                 expected.real);
    else
        conclude(trial, CONFORM_FAILED, "%s%s is %" PRId64 ", not %" PRId64, output->form.name,
                 singa_format_shape(index).text, actual.whole, expected.whole);
}

static bool is_right(const operand *output, int64_t position, number actual)
{
    singa_dtype dtype = output->form.dtype;
    number expected = output->expected[position];
    if (matches(expected, actual, dtype))
        return true;
    return output->if_flushed && (matches(output->if_flushed[position], actual, dtype) ||
                                  (actual.real == 0 && may_flush(expected.real, dtype)));
}

size_t memory_bytes(const operand *subject)
{
    return (size_t)subject->memory_count * singa_dtype_size(subject->form.dtype);
}

void inspect(conform_trial *trial, const operand *subject)
{
    singa_dtype dtype = subject->form.dtype;
    size_t size = singa_dtype_size(dtype);
    size_t bytes = memory_bytes(subject);
    const unsigned char *before = subject->image;
    unsigned char *after = allocate(trial, subject->memory_count, size);
    if (singa_read(trial->scope, subject->memory, after, bytes) != SINGA_OK) {
        conclude(trial, CONFORM_FAILED, "%s", singa_scope_error(trial->scope));
        return;
    }
    for (int64_t position = 0; subject->expected && position < subject->count; position++) {
        int64_t place = subject->places[position];
        number actual = load_element(after, place, dtype);
        if (!is_right(subject, position, actual)) {
            report_mismatch(trial, subject, position, actual);
            return;
        }
        memcpy(after + place * size, before + place * size, size);
    }
    if (memcmp(after, before, bytes) == 0)
        return;
    size_t byte = 0;
    while (after[byte] == before[byte])
        byte++;
    conclude(trial, CONFORM_FAILED, "a stray write to %s %s, %" PRId64 " elements from its start",
             subject->expected ? "the memory around" : "the input", subject->form.name,
             (int64_t)(byte / size) - subject->offset);
}
