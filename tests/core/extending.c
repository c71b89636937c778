/* What <singa/extend.h> offers to other libraries: observers, notes and places. */
#include "support.h"

#include <stddef.h>

static int calls_seen;

static void count_call(singa_scope *scope, const singa_call *call)
{
    (void)scope;
    (void)call;
    calls_seen++;
}

/* A note is the count of its releases. */
static void count_release(void *note)
{
    ++*(int *)note;
}

static const singa_observer counter = {sizeof counter, count_call, count_release};

static singa_tensor *pair_of(singa_scope *scope, double value)
{
    return singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(2), value);
}

static void a_call_may_not_mix_observers(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = pair_of(scope, 2);
    singa_tensor *weight = pair_of(scope, 3);
    int releases = 0;
    singa_tensor_set_note(x, &counter, &releases);
    singa_set_requires_grad(scope, weight, true);

    singa_profile_start(scope);
    CHECK(!singa_mul(scope, x, weight));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "mul: the inputs have notes of different observers");
    CHECK(!singa_mul(scope, weight, x));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "different observers");
    CHECK(!singa_profile_at(scope, 0));
    CHECK_EQUAL(calls_seen, 0);

    CHECK(singa_mul(scope, x, x));
    CHECK(singa_profile_at(scope, 0));
    CHECK_EQUAL(calls_seen, 1);
    CHECK(singa_requires_grad(singa_mul(scope, singa_detach(scope, x), weight)));
    singa_scope_set_observed(scope, false);
    CHECK(singa_mul(scope, x, weight));
    CHECK_EQUAL(calls_seen, 1);
    CHECK_OK(scope);
    singa_scope_destroy(scope);
}

static void a_tensor_has_one_note(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = pair_of(scope, 2);
    int releases = 0;
    singa_set_requires_grad(scope, x, true);
    singa_tensor_set_note(x, &counter, &releases);
    CHECK(!singa_requires_grad(x));
    singa_set_requires_grad(scope, x, true);
    CHECK(!singa_tensor_note(x, &counter));
    CHECK_EQUAL(releases, 1);
    singa_scope_destroy(scope);
}

static void a_note_for_a_failed_result_is_released(void)
{
    int releases = 0;
    singa_tensor_set_note(NULL, NULL, NULL);
    singa_tensor_set_note(NULL, &counter, &releases);
    CHECK_EQUAL(releases, 1);
}

static void a_place_is_filled_as_far_as_its_size(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = pair_of(scope, 2);
    singa_place place = {.size = offsetof(singa_place, device), .device = &place};
    CHECK_EQUAL(singa_tensor_place(scope, x, false, &place), SINGA_OK);
    CHECK_EQUAL(place.size, offsetof(singa_place, device));
    CHECK(place.handle && place.in_host_memory && place.is_row_major);
    CHECK(place.device == &place && !place.take_reason);

    singa_tensor_place(scope, x, false, &(singa_place){0});
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "has no size");
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN(a_call_may_not_mix_observers);
    RUN(a_tensor_has_one_note);
    RUN(a_note_for_a_failed_result_is_released);
    RUN(a_place_is_filled_as_far_as_its_size);
    return tap_finish();
}
