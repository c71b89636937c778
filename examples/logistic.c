/* Logistic regression on sparse features: bags of 20 words, from a vocabulary of 1,000. Each word
 * has a hidden leaning, and a bag is positive if its words' leanings sum to more than 0. */
#include <singa/singa.h>
#include <stdio.h>

enum { VOCABULARY = 1000, WORDS = 20, TRAINING_BAGS = 10000, TEST_BAGS = 2000, STEPS = 100 };

/* [bags, VOCABULARY]. A word that is drawn twice counts twice. */
static singa_sparse draw_bags(singa_scope *scope, int64_t bags)
{
    int64_t entries = bags * WORDS;
    return (singa_sparse){
        .shape = SINGA_SHAPE(bags, VOCABULARY),
        .offsets = singa_arange(scope, SINGA_INT64, 0, (double)entries + 1, WORDS),
        .indices = singa_randint(scope, SINGA_SHAPE(entries), 0, VOCABULARY),
        .values = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(entries), 1),
    };
}

static singa_tensor *classify(singa_scope *scope, singa_sparse bags, singa_tensor *weights)
{
    singa_tensor *sums = singa_sparse_matmul(scope, bags, weights);
    return singa_cast(scope, singa_gt(scope, sums, singa_scalar(scope, 0)), SINGA_FLOAT32);
}

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *leanings = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(VOCABULARY));
    singa_sparse bags = draw_bags(scope, TRAINING_BAGS);
    singa_tensor *labels = classify(scope, bags, leanings);

    singa_tensor *weights = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(VOCABULARY));
    singa_set_requires_grad(scope, weights, true);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adagrad";
    recipe.rate = 0.5;
    singa_optimizer *optimizer = singa_optimizer_from_tensors(scope, &weights, 1, &recipe);
    for (int step = 0; step < STEPS; step++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *logits = singa_sparse_matmul(scope, bags, weights);
        singa_backward(scope, singa_bce_with_logits_loss(scope, logits, labels, NULL));
        singa_optimizer_step(scope, optimizer);
        singa_scope_unwind(scope, mark, NULL);
    }
    singa_optimizer_destroy(optimizer);

    singa_sparse unseen = draw_bags(scope, TEST_BAGS);
    singa_tensor *right =
        singa_eq(scope, classify(scope, unseen, weights), classify(scope, unseen, leanings));
    printf("test accuracy %.3f\n",
           singa_item(scope, singa_sum(scope, right, SINGA_ALL_AXES, false)) / TEST_BAGS);

    int failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed;
}
