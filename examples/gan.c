/* A generative adversarial network learns to draw numbers with mean 3 and deviation 0.5. Both
 * players' moves are recorded as one plan, which draws fresh noise each time it is replayed. */
#include <singa/singa.h>
#include <stdio.h>

enum { NOISE = 4, WIDTH = 32, BATCH = 128, STEPS = 3000, SHOWN = 10000 };

typedef struct player {
    singa_module *net;
    singa_optimizer *optimizer;
    double rate;
} player;

static player create_player(singa_scope *scope, int64_t inputs, double rate)
{
    singa_module *net = singa_sequential(scope, singa_linear_layer(scope, inputs, WIDTH, true),
                                         singa_activation_layer(scope, "tanh"),
                                         singa_linear_layer(scope, WIDTH, 1, true));
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adam";
    recipe.rate = rate;
    recipe.beta1 = 0.5; /* the opponent keeps moving, so old gradients soon mislead */
    return (player){net, singa_optimizer_create(scope, net, &recipe), rate};
}

static void destroy_player(player gone)
{
    singa_optimizer_destroy(gone.optimizer);
    singa_module_destroy(gone.net);
}

static singa_tensor *forge(singa_scope *scope, player forger, int64_t count)
{
    singa_tensor *noise = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(count, NOISE));
    return singa_forward(scope, forger.net, noise, SINGA_TRAINING);
}

/* Adds the gradients that would bring the judge nearer to this verdict on the samples. */
static void argue(singa_scope *scope, player judge, singa_tensor *samples, bool genuine)
{
    singa_tensor *logits = singa_forward(scope, judge.net, samples, SINGA_TRAINING);
    singa_tensor *verdicts = singa_full_like(scope, logits, genuine);
    singa_backward(scope, singa_bce_with_logits_loss(scope, logits, verdicts, NULL));
}

static void play_round(singa_scope *scope, player forger, player judge)
{
    singa_tensor *fakes = forge(scope, forger, BATCH);
    argue(scope, judge, singa_normal(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, 1), 3, 0.5), true);
    argue(scope, judge, singa_detach(scope, fakes), false);
    singa_optimizer_step(scope, judge.optimizer);

    argue(scope, judge, fakes, true);
    singa_optimizer_step(scope, forger.optimizer);
    singa_optimizer_clear_gradients(scope, judge.optimizer);
}

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    player forger = create_player(scope, NOISE, 5e-4);
    player judge = create_player(scope, 1, 5e-3);

    singa_recording_begin(scope);
    play_round(scope, forger, judge);
    singa_plan *plan = singa_recording_end(scope, NULL);
    for (int step = 0; step < STEPS; step++) {
        /* The forger slows to a stop, or the two would circle each other for ever. */
        singa_optimizer_set_rate(scope, forger.optimizer, forger.rate * (STEPS - step) / STEPS);
        singa_replay(scope, plan);
    }
    singa_plan_destroy(plan);

    singa_tensor *fakes = forge(scope, forger, SHOWN);
    printf("mean %.2f\n", singa_item(scope, singa_mean(scope, fakes, SINGA_ALL_AXES, false)));
    printf("deviation %.2f\n",
           singa_item(scope, singa_std(scope, fakes, SINGA_ALL_AXES, 1, false)));
    destroy_player(forger);
    destroy_player(judge);

    int failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed;
}
