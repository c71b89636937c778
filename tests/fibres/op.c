/* The checks of the MTTKRP op. `singa conform` has its values and its faults. */
#include "sample.h"

enum { INPUTS = SINGA_MTTKRP_INDICES + 2 * 2 };

struct operands {
    singa_mttkrp_parameters parameters;
    singa_tensor *inputs[INPUTS];
};

static singa_tensor *pair_of(int32_t first, int32_t second)
{
    return singa_tensor_from(scope, SINGA_INT32, SINGA_SHAPE(2), (int32_t[]){first, second});
}

/* One fibre of two nonzeros in row 1. */
static struct operands sound_operands(void)
{
    singa_tensor *one = singa_full(scope, SINGA_INT32, SINGA_SHAPE(1), 1);
    singa_tensor *factor = singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(2, 3), 2);
    singa_tensor *values = singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(2), 5);
    return (struct operands){
        {.row_count = 4, .factor_count = 2, .shared_count = 1},
        {one, pair_of(0, 2), values, NULL, one, factor, pair_of(1, 0), factor}};
}

static singa_tensor *apply(const struct operands *operands)
{
    singa_tensor *y = singa_apply_one(scope, SINGA_OP_MTTKRP, &operands->parameters,
                                      sizeof operands->parameters, operands->inputs, INPUTS);
    singa_sync(scope);
    return y;
}

static void check_refused(int slot, singa_tensor *input, const char *cause)
{
    struct operands operands = sound_operands();
    operands.inputs[slot] = input;
    apply(&operands);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, cause);
}

static void the_op_names_a_bad_operand(void)
{
    struct operands operands = sound_operands();
    CHECK_NEAR(singa_item(scope, singa_sum(scope, apply(&operands), SINGA_ALL_AXES, false)),
               3 * 2 * (5 * 2 + 5 * 2), 0);
    check_refused(SINGA_MTTKRP_ROWS, singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(1)), "int32");
    check_refused(SINGA_MTTKRP_OFFSETS, operands.inputs[0], "the offsets has the shape [1]");
    check_refused(SINGA_MTTKRP_VALUES, singa_zeros(scope, SINGA_FLOAT16, SINGA_SHAPE(2)),
                  "float32 or float64");
    check_refused(SINGA_MTTKRP_ADDEND, operands.inputs[SINGA_MTTKRP_FACTOR], "must have [4, 3]");
    check_refused(SINGA_MTTKRP_INDICES, pair_of(0, 0), "must have [1]");
    check_refused(SINGA_MTTKRP_FACTOR + 2, singa_zeros(scope, SINGA_FLOAT64, SINGA_SHAPE(2, 4)),
                  "must have [2, 3]");
    check_refused(SINGA_MTTKRP_FACTOR + 2, NULL, "exactly 2 factors");
    check_refused(SINGA_MTTKRP_INDICES + 2, pair_of(0, 2), "outside its matrix");

    operands.parameters.shared_count = 2;
    apply(&operands);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "share from 0 to 1");
    operands.parameters.factor_count = 8;
    apply(&operands);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "from 1 to 7 factors");
}

void run_op_tests(void)
{
    RUN_IN_SCOPE(the_op_names_a_bad_operand);
}
