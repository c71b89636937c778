/* Which engines the layer chooses, what it declines and how it takes failure, on the stand-in. */
#include "lender.h"
#include "standins.h"

#include <cudnn_graph.h>
#include <errno.h>
#include <stdlib.h>

static const conv_sizes small = {2, 4, 6, 5, 3, 1, 1, 1, 1, 1};

static standin *state;
static client user;

static void engines_take_no_liberty_unasked(void)
{
    offer call = conv_offer(SINGA_OP_CONV, SINGA_FLOAT32, small);
    CHECK_TAKEN(&user, &call, "cudnn-engine8+copy");
    call.allow_tf32 = true;
    CHECK_TAKEN(&user, &call, "cudnn-engine7+copy");
    call = conv_offer(SINGA_OP_CONV_WEIGHT_GRADIENT, SINGA_FLOAT16, small);
    CHECK_TAKEN(&user, &call, "cudnn-engine6+copy");
    CHECK_EQUAL(warning_count, 0);
}

static void only_narrow_results_get_fused_sums(void)
{
    conv_sizes pointwise = {2, 4, 6, 5, 1, 1, 0, 0, 1, 1};
    offer call = conv_offer(SINGA_OP_CONV, SINGA_BFLOAT16, pointwise);
    add_bias(&call);
    add_residual(&call, false);
    CHECK_TAKEN(&user, &call, "cudnn-engine6");
    call.parameters.conv.activation = SINGA_FN_RELU;
    CHECK_TAKEN(&user, &call, "cudnn-engine6+pointwise");

    call = conv_offer(SINGA_OP_CONV_INPUT_GRADIENT, SINGA_FLOAT32, pointwise);
    add_residual(&call, true);
    CHECK_TAKEN(&user, &call, "cudnn-engine8");
    add_bias(&call);
    CHECK_TAKEN(&user, &call, "cudnn-engine8+pointwise");
}

static void huge_images_are_declined(void)
{
    offer call =
        conv_offer(SINGA_OP_CONV, SINGA_FLOAT32, (conv_sizes){2, 1024, 1, 1024, 1, 1, 0, 0, 1, 1});
    CHECK_CONTAINS(outcome_of(&user, &call), "2^31");
}

static void attention_declines_what_it_cannot_promise(void)
{
    const offer plain = attention_offer(SINGA_FLOAT16, 5, 5, 8);
    CHECK_TAKEN(&user, &plain, "cudnn-engine6");
    offer call = plain;
    call.inputs[SINGA_INPUT_MASK] = call.inputs[0];
    CHECK_CONTAINS(outcome_of(&user, &call), "might see no key");
    call = plain;
    call.parameters.attention = (singa_attention_parameters){1, true, -1};
    CHECK_CONTAINS(outcome_of(&user, &call), "might see no key");
    call.parameters.attention = (singa_attention_parameters){.scale = -1};
    CHECK_CONTAINS(outcome_of(&user, &call), "scale");
    call.parameters.attention.scale = 1e-60;
    CHECK_CONTAINS(outcome_of(&user, &call), "scale");
    call = attention_offer(SINGA_FLOAT32, 5, 5, 8);
    CHECK_CONTAINS(outcome_of(&user, &call), "float16 and bfloat16");
    call = attention_offer(SINGA_FLOAT16, 5, 5, 12);
    CHECK_CONTAINS(outcome_of(&user, &call), "multiple of 8");
    call = attention_offer(SINGA_FLOAT16, 1, 1, 8);
    call.keep_state = true;
    CHECK_CONTAINS(outcome_of(&user, &call), "one query and one key");
    call = attention_gradient_offer(&plain, NULL);
    CHECK_CONTAINS(outcome_of(&user, &call), "needs the state");
}

static void attention_minds_the_gpu_and_the_version(void)
{
    static const struct {
        int capability;
        size_t version;
        int64_t features;
        int64_t keys;
        const char *outcome;
    } cases[] = {{75, 91900, 8, 3, "capability 8.0"}, {80, 91900, 128, 3, "cudnn-engine"},
                 {80, 91900, 136, 3, "up to 128"},    {90, 91900, 256, 3, "cudnn-engine"},
                 {100, 91900, 8, 3, "deterministic"}, {90, 91500, 8, 64, "9.15.1"},
                 {90, 91501, 8, 3, "cudnn-engine"},   {90, 91300, 8, 128, "cudnn-engine"},
                 {90, 91200, 8, 128, "9.13"}};
    size_t usual = state->version;
    for (size_t index = 0; index < LENGTH(cases); index++) {
        client other;
        state->version = cases[index].version;
        if (!CHECK_EQUAL(open_client(&other, &cudnn_library, cases[index].capability), SINGA_OK))
            break;
        offer call = attention_offer(SINGA_BFLOAT16, 3, cases[index].keys, cases[index].features);
        call.keep_state = true;
        CHECK_CONTAINS(outcome_of(&other, &call), cases[index].outcome);
        close_client(&other);
    }
    state->version = usual;
}

static void without_its_own_cublaslt_it_is_not_started(void)
{
    client other;
    if (!CHECK_EQUAL(open_client(&other, &cudnn_library, 90), SINGA_OK))
        return;
    int calls = state->calls;
    state->runtime_version = 99000;
    offer call = conv_offer(SINGA_OP_CONV, SINGA_FLOAT32, small);
    CHECK_CONTAINS(outcome_of(&other, &call), "cuDNN: libcublasLt.so.99: cannot open");
    CHECK_EQUAL(warning_count, 1);
    CHECK_EQUAL(state->calls, calls);
    state->runtime_version = 0;
    close_client(&other);
}

static void the_promised_gradient_needs_no_more_of_cudnn(void)
{
    offer forward = attention_offer(SINGA_BFLOAT16, 3, 7, 8);
    forward.keep_state = true;
    singa_prepared prepared;
    if (!CHECK_EQUAL(prepare_offer(&user, &forward, &prepared), SINGA_OK))
        return;
    CHECK_EQUAL(prepared.state_bytes, sizeof(float[2][4][3]));
    int calls = state->calls;
    offer gradient = attention_gradient_offer(&forward, prepared.kernel);
    CHECK_TAKEN(&user, &gradient, "cudnn-engine6");
    for (size_t slot = 0; slot < LENGTH(gradient.inputs); slot++)
        gradient.inputs[slot].alignment = gradient.outputs[slot % 3].alignment = 2;
    CHECK_TAKEN(&user, &gradient, "cudnn-engine6+copy");
    CHECK_EQUAL(state->calls, calls);
    cudnn_library.math.release(user.context, prepared.kernel);
}

static void threads_take_turns_with_the_handle(void)
{
    offer call = conv_offer(SINGA_OP_CONV, SINGA_FLOAT32, small);
    check_threads(&user, state, &call);
}

static void *try_handle(void *result)
{
    pthread_mutex_t *lock = &((library_context *)user.context)->lock;
    *(int *)result = pthread_mutex_trylock(lock);
    if (*(int *)result == 0)
        pthread_mutex_unlock(lock);
    return NULL;
}

static int try_handle_elsewhere(void)
{
    int result = -1;
    pthread_t thread;
    if (pthread_create(&thread, NULL, try_handle, &result) == 0)
        pthread_join(thread, NULL);
    return result;
}

static void a_capture_keeps_the_handle_until_it_ends(void)
{
    offer call = conv_offer(SINGA_OP_CONV, SINGA_FLOAT32, small);
    singa_prepared prepared;
    if (!CHECK_EQUAL(prepare_offer(&user, &call, &prepared), SINGA_OK))
        return;
    cudnn_library.before_capture(user.context);
    CHECK_EQUAL(run_offer(&user, &call, &prepared, &call), SINGA_OK);
    CHECK_EQUAL(try_handle_elsewhere(), EBUSY);
    cudnn_library.after_capture(user.context);
    CHECK_EQUAL(try_handle_elsewhere(), 0);
    CHECK(state->handle_stream == user.lent.stream);
    cudnn_library.math.release(user.context, prepared.kernel);
}

static void tuning_finds_the_fastest_allowed_engine(void)
{
    client tuned;
    setenv("SINGA_CUDA_TUNE", "yes", true);
    CHECK_EQUAL(open_client(&tuned, &cudnn_library, 90), SINGA_ERROR_ARGUMENT);
    CHECK_CONTAINS(last_failure, "SINGA_CUDA_TUNE is 'yes'");
    setenv("SINGA_CUDA_TUNE", "1", true);
    if (CHECK_EQUAL(open_client(&tuned, &cudnn_library, 90), SINGA_OK)) {
        offer call = conv_offer(SINGA_OP_CONV, SINGA_FLOAT32, small);
        CHECK_TAKEN(&tuned, &call, "cudnn-engine9+copy");
        CHECK(state->stream == tuned.lent.stream);
        call = attention_offer(SINGA_FLOAT16, 3, 5, 8);
        call.keep_state = true;
        CHECK_TAKEN(&tuned, &call, "cudnn-engine9");
        close_client(&tuned);
    }
    CHECK_EQUAL(state->objects, 0);
    unsetenv("SINGA_CUDA_TUNE");
}

static void every_failure_is_named_and_leaks_nothing(void)
{
    offer call = conv_offer(SINGA_OP_CONV, SINGA_FLOAT16, small);
    add_bias(&call);
    CHECK(check_every_failure(&cudnn_library, state, &call,
                              CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
                              "CUDNN_STATUS_INTERNAL_ERROR: as planted") &
          1U << SINGA_ERROR_MEMORY);
    call = attention_offer(SINGA_FLOAT16, 2, 2, 8);
    CHECK_EQUAL(check_every_failure(&cudnn_library, state, &call, CUDNN_STATUS_BAD_PARAM,
                                    "CUDNN_STATUS_BAD_PARAM: as planted"),
                1U << SINGA_OK | 1U << SINGA_ERROR_UNSUPPORTED);
}

int main(void)
{
    unsetenv("SINGA_CUDA_TUNE");
    use_standin("libcublasLt.so");
    state = use_standin("libcudnn.so");
    lender_clock = &state->clock;
    if (open_client(&user, &cudnn_library, 90) != SINGA_OK)
        return 1;
    RUN(engines_take_no_liberty_unasked);
    RUN(only_narrow_results_get_fused_sums);
    RUN(huge_images_are_declined);
    RUN(attention_declines_what_it_cannot_promise);
    RUN(attention_minds_the_gpu_and_the_version);
    RUN(without_its_own_cublaslt_it_is_not_started);
    RUN(the_promised_gradient_needs_no_more_of_cudnn);
    RUN(threads_take_turns_with_the_handle);
    RUN(a_capture_keeps_the_handle_until_it_ends);
    close_client(&user);
    RUN(tuning_finds_the_fastest_allowed_engine);
    RUN(every_failure_is_named_and_leaks_nothing);
    return tap_finish();
}
