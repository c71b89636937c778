/* Random programs full of views, casts and writes in place give the same bits replayed, fused and
 * poisoned, as they do eagerly. */
#include "support.h"

enum { PROGRAMS = 400, STATES = 3, OPS = 30, REPLAYS = 2, SIDE = 6, CELLS = SIDE * SIDE };

struct choice {
    int kind;
    int operands[2];
    int variant;
};

static singa_tensor *as_float(singa_scope *scope, singa_tensor *x)
{
    return singa_cast(scope, x, SINGA_FLOAT32);
}

static singa_tensor *some_view(singa_scope *scope, singa_tensor *x, int variant)
{
    singa_shape square = SINGA_SHAPE(SIDE, SIDE);
    if (variant % 3 == 0)
        return singa_transpose(scope, x, 0, 1);
    if (variant % 3 == 1)
        return singa_expand(scope, singa_select(scope, x, 0, variant % SIDE), square);
    singa_tensor *flat = singa_relu(scope, singa_reshape(scope, x, SINGA_SHAPE(4, -1)));
    return singa_reshape(scope, flat, square);
}

static singa_tensor *gate(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    singa_map_parameters parameters = {.function = SINGA_FN_GATE};
    singa_tensor *inputs[] = {a, b};
    return singa_apply_one(scope, SINGA_OP_MAP, &parameters, sizeof parameters, inputs, 2);
}

/* Writes to the whole of `target`, or to some rows. */
static singa_tensor *overwrite(singa_scope *scope, singa_tensor *target, singa_tensor *source,
                               int variant)
{
    if (singa_tensor_stride(target, 0) == 0 || singa_tensor_stride(target, 1) == 0)
        target = singa_clone(scope, target);
    int64_t start = variant % 2 ? 0 : variant % SIDE;
    singa_assign(scope, singa_slice(scope, target, 0, start, SIDE, 1),
                 singa_slice(scope, source, 0, 0, SIDE - start, 1));
    return target;
}

static singa_tensor *apply_choice(singa_scope *scope, const struct choice *choice,
                                  singa_tensor *const *values)
{
    singa_tensor *a = values[choice->operands[0]];
    singa_tensor *b = values[choice->operands[1]];
    singa_batch_norm_options norm = SINGA_BATCH_NORM_DEFAULTS;
    norm.training = true;
    switch (choice->kind) {
    case 0:
    case 1:
        return singa_add(scope, a, b);
    case 2:
        return singa_mul(scope, singa_tanh(scope, a), b);
    case 3:
        return singa_relu(scope, a);
    case 4:
        return gate(scope, a, b);
    case 5:
    case 6:
        return singa_matmul(scope, as_float(scope, a), singa_sin(scope, as_float(scope, b)));
    case 7:
        return singa_cast(scope, a, (singa_dtype)(choice->variant % (SINGA_BOOL + 1)));
    case 8:
        return some_view(scope, a, choice->variant);
    case 9:
        return singa_where(scope, singa_lt(scope, a, b), a, singa_scalar(scope, 0.3));
    case 10:
        return singa_batch_norm(scope, as_float(scope, a), NULL, NULL, NULL, NULL, &norm);
    case 11:
        return singa_dropout(scope, a, 0.25);
    case 12:
        return singa_full_like(scope, a, choice->variant / 4.0);
    default:
        return overwrite(scope, b, a, choice->variant);
    }
}

static void run_program(singa_scope *scope, const struct choice *choices,
                        singa_tensor *const *states)
{
    singa_tensor *values[STATES + OPS];
    memcpy(values, states, STATES * sizeof values[0]);
    for (int index = 0; index < OPS; index++)
        values[STATES + index] = apply_choice(scope, &choices[index], values);
    for (int index = 0; index < STATES; index++)
        singa_assign(scope, states[index], values[STATES + OPS - 1 - 4 * index]);
}

/* Returns how many kernels fusion saved. */
static int64_t evaluate(singa_scope *scope, const struct choice *choices, bool replayed,
                        float results[STATES][CELLS])
{
    singa_seed(scope, 1);
    singa_tensor *states[STATES];
    for (int index = 0; index < STATES; index++)
        states[index] = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(SIDE, SIDE));

    singa_plan *plans[2] = {0};
    for (int fused = 0; replayed && fused < 2; fused++) {
        singa_plan_options options = {.size = sizeof options, .fuse = fused, .poison = true};
        singa_recording_begin(scope);
        run_program(scope, choices, states);
        plans[fused] = singa_recording_end(scope, &options);
    }
    for (int round = 0; round < REPLAYS; round++) {
        if (replayed)
            singa_replay(scope, plans[1]);
        else
            run_program(scope, choices, states);
    }
    for (int index = 0; index < STATES; index++)
        singa_read(scope, states[index], results[index], sizeof results[index]);
    CHECK_OK(scope);

    int64_t saved = singa_plan_statistic(plans[0], SINGA_PLAN_KERNELS) -
                    singa_plan_statistic(plans[1], SINGA_PLAN_KERNELS);
    singa_plan_destroy(plans[0]);
    singa_plan_destroy(plans[1]);
    singa_scope_reset(scope);
    return saved;
}

static void replay_equals_eager(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    int64_t fused_away = 0;
    for (int program = 0; program < PROGRAMS; program++) {
        /* The first operand is usually the latest value, which makes the chains that fuse. */
        struct choice choices[OPS];
        for (int index = 0; index < OPS; index++) {
            int latest = STATES + index - 1;
            choices[index].kind = tap_random_between(0, 14);
            choices[index].operands[0] = tap_random() % 4 ? latest : tap_random_between(0, latest);
            choices[index].operands[1] = tap_random_between(0, latest);
            choices[index].variant = tap_random_between(0, 47);
        }
        float eager[STATES][CELLS] = {0};
        float replayed[STATES][CELLS] = {0};
        evaluate(scope, choices, false, eager);
        fused_away += evaluate(scope, choices, true, replayed);
        for (int cell = 0; cell < STATES * CELLS; cell++)
            if (!CHECK_NEAR(replayed[cell / CELLS][cell % CELLS], eager[cell / CELLS][cell % CELLS],
                            0))
                tap_note("in program %d", program);
    }
    CHECK(fused_away > 3 * PROGRAMS);
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN(replay_equals_eager);
    return tap_finish();
}
