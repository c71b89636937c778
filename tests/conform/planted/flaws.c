/* The kernels' flaws. Most spoil a float32 result after the cpu plugin has worked it out. */
#include "planted.h"

#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>

static int64_t count_of(const singa_operand *layout)
{
    int64_t count = 1;
    for (int axis = 0; axis < layout->rank; axis++)
        count *= layout->shape[axis];
    return count;
}

static float *element(singa_buffer buffer, const singa_operand *layout, int64_t position)
{
    float *found = address_of(buffer);
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        found += position % layout->shape[axis] * layout->strides[axis];
        position /= layout->shape[axis];
    }
    return found;
}

/* ---- Flaws in every element ---- */

static float off_by_roundings(float value)
{
    return value * (1 + 20 * FLT_EPSILON);
}

static float off_by_a_little(float value)
{
    return value * (1 + 0x1p-13F);
}

static float without_nan(float value)
{
    return isnan(value) ? 0 : value;
}

static float without_infinity(float value)
{
    return isinf(value) ? copysignf(FLT_MAX, value) : value;
}

static float without_subnormals(float value)
{
    return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

static void spoil_elements(const kernel *self, singa_buffer y)
{
    static const struct {
        const char *flaw;
        float (*spoil)(float value);
    } spoilers[] = {
        {"20 roundings", off_by_roundings},
        {"one part in 8192", off_by_a_little},
        {"dropped NaN", without_nan},
        {"dropped infinity", without_infinity},
        {"flushed results", without_subnormals},
    };
    for (size_t row = 0; row < sizeof spoilers / sizeof *spoilers; row++) {
        if (!has_flaw(spoilers[row].flaw))
            continue;
        for (int64_t position = 0; position < count_of(&self->y); position++) {
            float *value = element(y, &self->y, position);
            *value = spoilers[row].spoil(*value);
        }
    }
}

/* ---- Flaws in one element, or beside the operands ---- */

static void spoil_ends(const kernel *self, const singa_arguments *arguments, float old_last)
{
    enum { TILE_ELEMENTS = 64 * 64 };
    static int runs;
    float *first = element(arguments->outputs[0], &self->y, 0);
    float *last = element(arguments->outputs[0], &self->y, count_of(&self->y) - 1);
    if (has_flaw("last bit") || (has_flaw("unsteady bit") && runs++ % 3 == 1))
        *first = nextafterf(*first, 0);
    if (has_flaw("unwritten element") ||
        (has_flaw("unwritten tile") && count_of(&self->y) > TILE_ELEMENTS))
        *last = old_last;
    if (has_flaw("output that is read"))
        *last += 0 * old_last;
    if (has_flaw("write before"))
        first[-1] = 0;
    if (has_flaw("write after"))
        last[1] = 0;
    if (has_flaw("changed input") && self->x.dtype == SINGA_FLOAT32 && self->x.size)
        *(float *)address_of(arguments->inputs[0]) = 0.25F;
}

static void stray_from_workspace(const kernel *self, const singa_arguments *arguments)
{
    if (has_flaw("write before scratch") && self->scratch_bytes)
        ((char *)address_of(arguments->scratch))[-1] = 0;
    if (has_flaw("write after scratch") && self->scratch_bytes)
        ((char *)address_of(arguments->scratch))[self->scratch_bytes] = 0;
    if (has_flaw("write after state") && self->state_bytes)
        ((char *)address_of(arguments->state))[self->state_bytes] = 0;
}

static void misplace_input(const kernel *self, singa_buffer *x)
{
    if (has_flaw("input without offset"))
        x->offset = 0;
    /* An aligned load drops the low bits of its address. */
    if (has_flaw("misaligned memory"))
        x->handle = (char *)x->handle - (uintptr_t)address_of(*x) % self->x.alignment;
    if (has_flaw("assumed alignment"))
        x->offset -= x->offset % (4 * sizeof(float));
}

/* A value is kept for as long as the address stays, as a backend might keep packed weights. */
static void run_on_the_past(const kernel *self, const singa_arguments *arguments, singa_buffer *x)
{
    memento *first = self->first_run;
    float *value = address_of(*x);
    if (!first->place.handle || (has_flaw("kept value") && address_of(first->place) != value))
        *first = (memento){*x, *value};
    float current = *value;
    if (has_flaw("kept value"))
        *value = first->value;
    else
        *x = first->place;
    cpu->math->run(cpu_device, NULL, self->inner, arguments);
    *value = current;
}

static void end_the_process(void)
{
    if (has_flaw("crash"))
        raise(SIGBUS);
    if (has_flaw("exit"))
        exit(EXIT_SUCCESS);
}

void run_with_flaw(const kernel *self, singa_arguments *arguments, singa_buffer *inputs)
{
    bool is_float32 = self->y.dtype == SINGA_FLOAT32;
    singa_buffer y = arguments->outputs[0];
    float old_last = is_float32 ? *element(y, &self->y, count_of(&self->y) - 1) : 0;
    float old_scratch = 0;
    if (self->scratch_bytes >= sizeof old_scratch)
        old_scratch = *(float *)address_of(arguments->scratch);
    int32_t unheard = 0;
    if (has_flaw("silent fault"))
        arguments->fault = (singa_buffer){.handle = &unheard};
    if (has_flaw("cleared fault"))
        *(int32_t *)address_of(arguments->fault) = 0;
    if (self->x.size)
        misplace_input(self, &inputs[0]);

    if (self->op == SINGA_OP_CONV && is_float32 &&
        (has_flaw("kept value") || has_flaw("kept address")))
        run_on_the_past(self, arguments, &inputs[0]);
    else
        cpu->math->run(cpu_device, NULL, self->inner, arguments);

    stray_from_workspace(self, arguments);
    if (!is_float32)
        return;
    end_the_process();
    spoil_elements(self, y);
    spoil_ends(self, arguments, old_last);
    if (has_flaw("scratch that is read"))
        *element(y, &self->y, 0) += 0 * old_scratch;
}
