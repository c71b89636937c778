/* Gradients that a program defines for itself. */
#include "node.h"

struct custom {
    singa_gradient_function function;
    void *user;
};

static void custom_backward(const struct pass *pass)
{
    const struct custom *custom = pass->parameters;
    custom->function(pass->scope, custom->user, pass->gradient, pass->inputs, pass->outputs[0],
                     pass->results);
    for (int slot = 0; slot < MOST_RULE_OPERANDS; slot++) {
        if (!pass->sources[slot] || !pass->results[slot])
            continue;
        singa_shape shape = singa_tensor_shape(pass->results[slot]);
        if (!same_shape(shape, pass->sources[slot]->shape))
            singa_fail(pass->scope, SINGA_ERROR_ARGUMENT,
                       "the gradient of input %d has the shape %s, but the input has %s", slot,
                       singa_format_shape(shape).text,
                       singa_format_shape(pass->sources[slot]->shape).text);
    }
}

static const struct rule rule_custom = {.backward = custom_backward,
                                        .needs_of = needs_inputs_and_result};

singa_tensor *singa_with_gradient(singa_scope *scope, singa_tensor *result,
                                  singa_tensor *const *inputs, size_t count,
                                  singa_gradient_function function, void *user)
{
    if (!function || !inputs || count > MOST_RULE_OPERANDS) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "with_gradient: it needs a function, and an array of at most %d inputs",
                   MOST_RULE_OPERANDS);
        return NULL;
    }
    singa_tensor *view = singa_detach(scope, result);
    bool wanted = false;
    for (size_t slot = 0; slot < count; slot++)
        wanted = wanted || singa_requires_grad(inputs[slot]);

    bool enabled = singa_set_grad_enabled(scope, false);
    if (view && enabled && wanted) {
        struct custom custom = {function, user};
        singa_call call = {.size = sizeof call,
                           .parameters = &custom,
                           .parameter_size = sizeof custom,
                           .inputs = inputs,
                           .input_count = (int)count,
                           .outputs = &view,
                           .output_count = 1};
        node_record(scope, &call, "a custom gradient", &rule_custom);
    }
    singa_set_grad_enabled(scope, enabled);
    return failed(scope) ? NULL : view;
}
