/* RANDOM. An element depends only on its position, so the grid and the strides change nothing. */
#include "elementwise.h"

extern const char elementwise_random_source[];

enum { WORDS = 4, BLOCK_COST = 32 };

void plan_random(recipe *plan, const call *request)
{
    const array *state = request->inputs[0];
    const array *y = request->outputs[0];
    axes shape;
    strides steps;
    if (y->dtype != SINGA_FLOAT32 && y->dtype != SINGA_INT32)
        recipe_decline(plan, "it draws only float32 and int32");
    if (!merge_axes(&y, 1, EVERY_AXIS, ROW_MAJOR_ORDER, &shape, &steps))
        recipe_decline(plan, "it has too many axes");
    source *code = source_create(plan, usual_group_size(plan));
    source_define(code, "LANES", WORDS);
    source_operand(code, "y", SINGA_INT32);
    source_lanes(code, "y");
    source_include(code, dialect_axes_source);
    source_include(code, elementwise_random_source);

    int64_t count = array_count(y);
    recipe_launch(plan, code, "philox", groups_for(code, divide_up(count, WORDS), BLOCK_COST));
    pass_array(plan, state);
    pass_long(plan, state->strides[0]);
    pass_array(plan, y);
    PASS_STRUCT(plan, shape);
    PASS_STRUCT(plan, steps);
    pass_long(plan, count);
    pass_int(plan, y->dtype == SINGA_FLOAT32);
    recipe_name(plan, "philox");
}
