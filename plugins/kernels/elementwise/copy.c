/* COPY, as the shortest pointwise program. */
#include "elementwise.h"

void plan_copy(recipe *plan, const call *request)
{
    singa_pointwise_parameters load = {
        1,
        {{.function = SINGA_FN_LOAD, .dtype = singa_dtype_arithmetic(request->inputs[0]->dtype)}}};
    add_program(plan, &load, request->inputs, 1, request->outputs[0]);
    recipe_name(plan, "strided");
}
